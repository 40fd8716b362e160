"""What DataHub should say about one table or container."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from governance.catalogue import facts
from governance.catalogue.aspects import deprecation
from governance.catalogue.facts import Fact, Facts
from governance.catalogue.meta import Mapped
from governance.catalogue.meta_values import as_text
from governance.catalogue.proposals import Json
from governance.catalogue.urns import Naming, column_key, field_urn, is_on_platform, unparsed_records, urn
from governance.config import Config
from governance.model import (
    BIGQUERY,
    AnyConfiguredTable,
    AnyTable,
    Decision,
    Definition,
    LiveTable,
    Owner,
    Provenance,
    ResolvedColumn,
    ResolvedTable,
    Ruled,
    TableRef,
)
from governance.plan.descriptions import is_in_sync
from governance.resolve.conventions import owner_ids
from governance.resolve.resolution import Resolution
from governance.tag_names import parse_tag

UNNAMED_POLICY_TAG = "Protected"
"""The column tag where the policy tag's display name is not known, as for a resource name without BigQuery."""


@dataclass
class Description:
    facts: Facts = field(default_factory=dict)
    fields: dict[str, Facts] = field(default_factory=dict)
    """By the URN of a schema field, which is an entity of its own."""
    shown: set[Fact] = field(default_factory=set)
    """Column descriptions that DataHub's schema shows already."""


@dataclass(frozen=True)
class Describer:
    config: Config
    naming: Naming
    tables: Mapping[TableRef, AnyConfiguredTable]
    """For the platforms and column names of upstream tables."""
    resolution: Resolution

    def table(self, table: ResolvedTable, mapped: Mapped, entity: str, schema: Json) -> Description:
        """The schema is DataHub's own, whose field paths are used wherever it has them."""
        settings, live = self.config.datahub, self.resolution.live.get(table.ref)
        made = Description({Fact(facts.PROPERTY, key): as_text(value) for key, value in settings.properties.items()})
        made.facts |= _properties(table, live)
        made.facts |= dict.fromkeys(self._pipeline_tags(facts.TAG, table.tags), "")
        if table.description and table.description.strip():
            made.facts[Fact(facts.DESCRIPTION)] = table.description
        if table.deprecation_date:
            made.facts[Fact(facts.DEPRECATION)] = deprecation(table.deprecation_date)
        fields = _by_column(schema)
        expected_path = self._expected_paths(live or table, entity)
        for column, policy_tag in _columns(table, live, fields):
            key = column.key
            known = fields.get(key, {})
            exact_path = known.get("fieldPath") or expected_path(column)
            # DataHub's page finds a tag or a term by the column's name, and all else only by its exact path.
            path = exact_path or self.naming.plain_path(column.path)
            self._describe_column(made, column if exact_path else replace(column, description=None), policy_tag, path)
            if known and _is_shown(column, table, known.get("description")):
                made.shown.add(Fact(facts.FIELD_DESCRIPTION, on=path))
            for fact, value in mapped.columns.get(key, {}).items():
                if fact.kind == facts.PROPERTY:
                    made.facts[Fact(facts.PROPERTY, f"{column.path}.{fact.name}")] = value
                elif fact.kind == facts.STRUCTURED:
                    if exact_path:
                        made.fields.setdefault(field_urn(entity, path), {})[fact] = value
                else:
                    made.facts[Fact(facts.ON_FIELD[fact.kind], fact.name, path)] = value
        made.facts |= mapped.facts
        # A dbt entity's lineage is among dbt entities, and the stock source draws it.
        if is_on_platform(entity, table.platform):
            made.facts |= dict.fromkeys(self._lineage(table, entity), "")
        return made

    def documentation_tag(self, table: ResolvedTable, schema: Json) -> Facts:
        settings, live = self.config.datahub.documentation, self.resolution.live.get(table.ref)
        if not settings.enabled:
            return {}
        if live:
            described = {column.key: bool(column.description) for column in live.columns.values()}
        else:
            described = {key: bool(known.get("description")) for key, known in _by_column(schema).items()}
        for key, column in table.columns.items():
            if key in described or not (live or column.optional):
                described[key] = described.get(key, False) or bool(column.description and column.description.strip())
        covered = bool(described) and 100 * sum(described.values()) >= settings.threshold * len(described)
        has_description = table.description or (live and live.description)
        good_tag, poor_tag = documentation_tags(self.config)
        return {good_tag if covered and has_description else poor_tag: ""}

    def _expected_paths(self, table: AnyTable, entity: str) -> Callable[[ResolvedColumn], str | None]:
        """Where the entity's own source will list each column. The dbt source uses plain paths on any warehouse."""
        if not is_on_platform(entity, BIGQUERY):
            return lambda column: self.naming.plain_path(column.path)
        unparsed = unparsed_records(table.columns)
        return lambda column: self.naming.field_path(column, table.columns, unparsed)

    def _describe_column(self, made: Description, column: ResolvedColumn, policy_tag: str | None, path: str) -> None:
        if column.description and column.description.strip():
            made.facts[Fact(facts.FIELD_DESCRIPTION, on=path)] = column.description
        if policy_tag:
            title = self.resolution.tag_title(policy_tag)
            if not title:
                title = UNNAMED_POLICY_TAG if parse_tag(policy_tag) else policy_tag
            made.facts[Fact(facts.FIELD_TAG, urn("tag", title.rpartition("/")[2].strip()), path)] = ""
        if column.tags:
            made.facts |= dict.fromkeys(self._pipeline_tags(facts.FIELD_TAG, column.tags, path), "")

    def _pipeline_tags(self, kind: str, tags: Iterable[str], on: str = "") -> Iterator[Fact]:
        settings, opt_in = self.config.datahub, self.config.conventions.catalogue_tag.lower()
        if not settings.pipeline_tags:
            return
        for tag in tags:
            name = settings.tag_prefix + tag.strip()
            if tag.strip() and opt_in not in (name.lower(), tag.strip().lower().removeprefix("urn:li:tag:")):
                yield Fact(kind, urn("tag", name), on)

    def _lineage(self, table: ResolvedTable, entity: str) -> Iterator[Fact]:
        sources = [
            (column, source.column)
            for column in table.columns.values()
            for source in column.sources
            if source.use != "untraced" and source.column.table not in table.guessed_inputs
        ]
        refs = dict.fromkeys((*table.upstreams, *(source.table for _, source in sources)))
        urns = {ref: self.naming.dataset(ref, self.tables.get(ref, table).platform) for ref in refs}
        yield from (Fact(facts.UPSTREAM, upstream) for upstream in urns.values() if upstream != entity)
        schemas = {ref: self.resolution.live.get(ref) or self.tables.get(ref) for ref in (*refs, table.ref)}
        for column, source in sources:
            if urns[source.table] != entity:
                upstream = self._field(urns[source.table], schemas[source.table], source.path)
                yield Fact(facts.FIELD_UPSTREAM, upstream, self._field(entity, schemas[table.ref], column.path))

    def _field(self, entity: str, table: AnyTable | None, path: str) -> str:
        """Spelt as in the stock source's schema, where only the top level keeps its letter case."""
        column = table and table.columns.get(path.lower())
        spelt = column.path if column else path
        if "." in spelt:
            top, _, children = spelt.partition(".")
            spelt = f"{top}.{children.lower()}"
        return field_urn(entity, self.naming.plain_path(spelt))


def documentation_tags(config: Config) -> tuple[Fact, Fact]:
    settings = config.datahub.documentation
    return Fact(facts.TAG, urn("tag", settings.good_tag)), Fact(facts.TAG, urn("tag", settings.poor_tag))


def _columns(
    table: ResolvedTable, live: LiveTable | None, fields: Mapping[str, Json]
) -> Iterator[tuple[ResolvedColumn, str | None]]:
    """Those that exist, each with the policy tag to show on it."""
    present = live.columns if live else fields
    for key, column in table.columns.items():
        if key in present or not (live or column.optional):
            yield column, _policy_tag(column.decision, live, key)
    for key in present:
        policy_tag = None if key in table.columns else _policy_tag(table.decision(key), live, key)
        if policy_tag:
            yield ResolvedColumn(key), policy_tag


def _is_shown(column: ResolvedColumn, table: ResolvedTable, in_schema: str | None) -> bool:
    """Whether the warehouse's own text will do. Ours would be shown in its place."""
    if not (column.description and in_schema):
        return False
    may_replace = table.may_replace(Ruled("description", column.key)) and not column.description_inherited
    return not may_replace or is_in_sync(column.description, in_schema, table)


def _policy_tag(decision: Decision, live: LiveTable | None, key: str) -> str | None:
    if decision.needs_protection and (decision.tag or not live):
        return decision.tag or UNNAMED_POLICY_TAG
    # A hidden column that BigQuery could not protect must not be shown as protected.
    column = live.columns.get(key) if live else None
    return column.policy_tag if column and not decision.removes_tag else None


def container_as_table(ref: TableRef, config: Config) -> ResolvedTable:
    """What the `containers` rules say of a table's dataset, in a form that meta mapping can read."""
    table = ResolvedTable(
        TableRef(ref.project, ref.dataset, "*"), definition=Definition(Provenance.READ), catalogue=False
    )
    for index, rule in enumerate(config.datahub.containers):
        if rule.fits(ref):
            table = replace(
                table,
                description=rule.description or table.description,
                owners=tuple(map(Owner, owner_ids(rule.owner) or rule.owner)) or table.owners,
                tags=(*table.tags, *rule.tags),
                meta={**table.meta, **rule.meta},
                declared_at=config.where("datahub", "containers", index),
            )
    return table


def rolled_up(held: Iterable[Fact], opt_in: Fact, patterns: tuple[str, ...]) -> tuple[str, ...]:
    """The tags that a table with these facts gives to its container."""
    tags = {fact.name for fact in held if fact.kind == facts.TAG}
    if opt_in.name not in tags:
        return ()
    wanted = (tag for tag in tags if any(fnmatchcase(tag, urn("tag", pattern)) for pattern in patterns))
    return tuple(sorted({opt_in.name, *wanted}))


def _by_column(schema: Json) -> dict[str, Json]:
    return {column_key(known["fieldPath"]): known for known in schema.get("fields", ())}


def _properties(table: ResolvedTable, live: LiveTable | None) -> Facts:
    inferred = tuple(key for key in table.inferred_foreign_keys if key not in table.foreign_keys)
    retention = table.retention_days or (live and live.retention_days)
    values = {
        "primary_key": ", ".join(table.primary_key or ()),
        "foreign_keys": "; ".join(map(str, table.foreign_keys)),
        "inferred_primary_key": "" if table.primary_key else ", ".join(table.inferred_primary_key or ()),
        "inferred_foreign_keys": "; ".join(map(str, inferred)),
        "retention_days": str(retention or ""),
    }
    return {Fact(facts.PROPERTY, key): value for key, value in values.items() if value}
