"""What DataHub should say about one table or container."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from governance.catalogue import facts
from governance.catalogue.facts import Fact, Facts
from governance.catalogue.meta import Mapped
from governance.catalogue.meta_values import as_text
from governance.catalogue.proposals import Json
from governance.catalogue.urns import Naming, column_key, field_urn, urn
from governance.config import Config
from governance.derive.conventions import owner_ids
from governance.model import BIGQUERY, Column, Owner, Table, TableRef, Tables
from governance.tag_names import parse_tag, tag_identity

UNNAMED_POLICY_TAG = "Protected"
"""The column tag where the policy tag's display name is not known, as for a resource name without BigQuery."""

_ON_FIELD = {facts.TAG: facts.FIELD_TAG, facts.TERM: facts.FIELD_TERM}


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
    tables: Tables
    """For the platforms and column names of upstream tables."""
    live: Tables
    tag_titles: Mapping[str, str]

    def table(self, table: Table, mapped: Mapped, entity: str, schema: Json) -> Description:
        """The schema is DataHub's own, whose field paths are used wherever it has them."""
        settings, live = self.config.datahub, self.live.get(table.ref)
        made = Description({Fact(facts.PROPERTY, key): as_text(value) for key, value in settings.properties.items()})
        made.facts |= _properties(table, live)
        made.facts |= dict.fromkeys(self._pipeline_tags(facts.TAG, table.tags), "")
        if table.description and table.description.strip():
            made.facts[Fact(facts.DESCRIPTION)] = table.description
        fields = _by_column(schema)
        for column in self._columns(table, live, fields):
            known = fields.get(column.key, {})
            if table.platform == BIGQUERY:
                path = known.get("fieldPath") or self.naming.field_path(column, (live or table).columns)
            else:
                path = known.get("fieldPath") or self.naming.plain_path(column.path)
            self._describe_column(made, column, path, known.get("description") or "")
            for fact, value in mapped.columns.get(column.key, {}).items():
                if fact.kind == facts.PROPERTY:
                    made.facts[Fact(facts.PROPERTY, f"{column.path}.{fact.name}")] = value
                elif fact.kind == facts.STRUCTURED:
                    made.fields.setdefault(field_urn(entity, path), {})[fact] = value
                else:
                    made.facts[Fact(_ON_FIELD[fact.kind], fact.name, path)] = value
        made.facts |= mapped.facts
        # A dbt entity's lineage is among dbt entities, and the stock source draws it.
        if entity.startswith(f"urn:li:dataset:({urn('dataPlatform', table.platform)},"):
            made.facts |= dict.fromkeys(self._lineage(table, entity), "")
        return made

    def documentation_tag(self, table: Table, schema: Json) -> Facts:
        settings, live = self.config.datahub.documentation, self.live.get(table.ref)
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
        good = covered and (table.description or (live and live.description))
        return {Fact(facts.TAG, urn("tag", settings.good_tag if good else settings.poor_tag)): ""}

    def _columns(self, table: Table, live: Table | None, fields: Mapping[str, Json]) -> Iterator[Column]:
        """Those that exist, each with the policy tag that covers it."""
        present = live.columns if live else fields
        covering: dict[str, str] = {}
        for key in present:
            parent = key
            while parent := parent.rpartition(".")[0]:
                if (record := table.columns.get(parent)) and record.policy_tag:
                    covering.setdefault(key, record.policy_tag)
        for key, column in live.columns.items() if live else ():
            declared = table.columns.get(key)
            if column.policy_tag and not (declared and declared.hidden is False):
                covering[key] = column.policy_tag
        for key, column in table.columns.items():
            tag = covering.pop(key, None)
            if key not in present and (live or column.optional):
                continue
            if not column.policy_tag and (tag or (live and column.hidden)):
                # With no tag here, it is hidden but BigQuery could not protect it, and we must not say that it did.
                column = replace(column, policy_tag=tag, hidden=None)
            yield column
        yield from (Column(key, policy_tag=tag) for key, tag in covering.items())

    def _describe_column(self, made: Description, column: Column, path: str, shown: str) -> None:
        if column.description and column.description.strip():
            fact = Fact(facts.FIELD_DESCRIPTION, on=path)
            made.facts[fact] = column.description
            if column.description.strip() in shown or (shown and column.description_inherited):
                made.shown.add(fact)
        if column.policy_tag or column.hidden:
            name = column.policy_tag or ""
            title = self.tag_titles.get(tag_identity(name), "" if parse_tag(name) else name)
            made.facts[
                Fact(facts.FIELD_TAG, urn("tag", title.rpartition("/")[2].strip() or UNNAMED_POLICY_TAG), path)
            ] = ""
        if column.tags:
            made.facts |= dict.fromkeys(self._pipeline_tags(facts.FIELD_TAG, column.tags, path), "")

    def _pipeline_tags(self, kind: str, tags: Iterable[str], on: str = "") -> Iterator[Fact]:
        settings, opt_in = self.config.datahub, self.config.conventions.catalogue_tag.lower()
        for tag in tags if settings.pipeline_tags else ():
            name = settings.tag_prefix + tag.strip()
            if tag.strip() and opt_in not in (name.lower(), tag.strip().lower().removeprefix("urn:li:tag:")):
                yield Fact(kind, urn("tag", name), on)

    def _lineage(self, table: Table, entity: str) -> Iterator[Fact]:
        sources = [(column, source) for column in table.columns.values() for source in column.sources]
        refs = dict.fromkeys((*table.upstreams, *(source.table for _, source in sources)))
        urns = {ref: self.naming.dataset(ref, self.tables.get(ref, table).platform) for ref in refs}
        yield from (Fact(facts.UPSTREAM, upstream) for upstream in urns.values() if upstream != entity)
        schemas = {ref: self.live.get(ref) or self.tables.get(ref) for ref in (*refs, table.ref)}
        for column, source in sources:
            if urns[source.table] != entity:
                upstream = self._field(urns[source.table], schemas[source.table], source.path)
                yield Fact(facts.FIELD_UPSTREAM, upstream, self._field(entity, schemas[table.ref], column.path))

    def _field(self, entity: str, table: Table | None, path: str) -> str:
        """Spelt as in the stock source's schema, where only the top level keeps its letter case."""
        column = table and table.columns.get(path.lower())
        top, dot, children = (column.path if column else path).partition(".")
        return field_urn(entity, self.naming.plain_path(top + dot + children.lower()))


def container_as_table(ref: TableRef, config: Config) -> Table:
    """What the `containers` rules say of a table's dataset, in a form that meta mapping can read."""
    table = Table(TableRef(ref.project, ref.dataset, "*"), role="declaration", catalogue=False)
    for index, rule in enumerate(config.datahub.containers):
        if table.ref.matches(f"{rule.match}.*"):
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


def _properties(table: Table, live: Table | None) -> Facts:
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
