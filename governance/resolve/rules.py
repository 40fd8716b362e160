"""What governance.yaml adds to the tables that the sources declare."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import NamedTuple, Self

from governance.codes import config as codes
from governance.config import Config
from governance.config.rules import ColumnRule, TableRule, is_glob
from governance.findings import Finding, InputError, first_few
from governance.model import (
    BIGQUERY,
    AnyConfiguredTable,
    ColumnRef,
    DatasetRef,
    DeclaredColumn,
    DeclaredTable,
    DeclaredTables,
    Definition,
    ForeignKey,
    Location,
    Owner,
    Provenance,
    Ruled,
    TableRef,
)
from governance.resolve.conventions import owner_ids, owner_in
from governance.resolve.reader import TableReader
from governance.resolve.shards import is_wildcard


class Rule(NamedTuple):
    position: int
    written: TableRule
    owners: tuple[Owner, ...] | None
    at: Location
    column_lines: dict[str, Location]
    gives: frozenset[Ruled]

    @property
    def table_pattern(self) -> str:
        """The last part of its `match`, without the project and dataset."""
        return self.written.match.rpartition(".")[2]

    @property
    def dataset_pattern(self) -> tuple[str, str]:
        """The project and dataset of its `match`, with * for one that is left out."""
        project, dataset, _ = ["*", "*", *self.written.match.rsplit(".", 2)][-3:]
        return project, dataset

    @property
    def reaches_undeclared(self) -> bool:
        """It is for the tables in some project or dataset, and not just for the pipeline's."""
        return self.dataset_pattern != ("*", "*") and not (self.written.declares or self.written.where)

    @property
    def hidden_paths(self) -> list[str]:
        columns = self.written.columns
        return [path for path, column in columns.items() if column and (column.hidden or column.policy_tag)]

    def names(self, ref: TableRef) -> bool:
        """Of a table that it fits. Spelling out a declared wildcard is no glob."""
        match = self.written.match
        return not is_glob(match) or f".{ref}".lower().endswith(f".{match.lower()}")

    def without_unhiding(self, paths: Collection[str]) -> Self:
        columns = dict(self.written.columns)
        for path in paths:
            column = columns[path]
            columns[path] = column and column.model_copy(update={"hidden": None, "not_pii": None})
        gives = self.gives - {Ruled(aspect, path.lower()) for path in paths for aspect in ("policy tag", "exemption")}
        return self._replace(written=self.written.model_copy(update={"columns": columns}), gives=gives)


class Rules:
    def __init__(self, config: Config) -> None:
        self.all = [_read_rule(position, config) for position in range(len(config.tables))]
        self._default_tag = config.policy_tags.hidden
        self._unhiding = {rule.position: paths for rule in self.all if (paths := _half_unhidden(rule))}
        # Indexed by table name, so that one rule for each table is not quadratic.
        self._by_name: dict[str, list[Rule]] = {}
        for rule in self.all:
            name = rule.table_pattern.lower()
            self._by_name.setdefault("*" if is_glob(name) else name, []).append(rule)

    def matching(self, ref: TableRef, known: Mapping[TableRef, AnyConfiguredTable] | None = None) -> list[Rule]:
        """In order. A full name that is among the `known` tables means that one, and not its case variants."""
        known = known or {}
        table = known.get(ref)
        in_production = table.definition.in_production if table else None
        names = ["*", ref.name.lower(), *([in_production.name.lower()] if in_production else ())]
        candidates = {rule.position: rule for name in names for rule in self._by_name.get(name, ())}
        found = []
        for _, rule in sorted(candidates.items()):
            match, named, where = rule.written.match, rule.written.declares, rule.written.where
            is_named = ref.matches(match) and (named == ref or named not in known)
            is_named |= in_production is not None and in_production.matches(match)
            if is_named and (not where or (table and where.fits(table))):
                found.append(rule)
        return found

    def tables_by_rule(
        self, refs: Iterable[TableRef], known: Mapping[TableRef, AnyConfiguredTable]
    ) -> dict[int, list[TableRef]]:
        """By a rule's position, those of the tables that it fits."""
        fitting: dict[int, list[TableRef]] = {}
        for ref in refs:
            for rule in self.matching(ref, known):
                fitting.setdefault(rule.position, []).append(ref)
        return fitting

    def apply(self, pipeline_tables: DeclaredTables) -> dict[TableRef, DeclaredTable]:
        """Add the tables that only a rule names, apply each rule in turn, and give every hidden column its tag."""
        tables = {**pipeline_tables, **self._declared_by_rule(pipeline_tables)}
        matches = {ref: self.matching(ref, tables) for ref in tables}
        reach = Counter(rule.position for rules in matches.values() for rule in rules)
        for ref, rules in matches.items():
            table = tables[ref]
            for rule in self._allowed(rules, table):
                is_for_one_table = reach[rule.position] == 1 and not is_glob(rule.written.match)
                table = _apply(rule, table, columns_must_exist=is_for_one_table)
            tables[ref] = with_default_tag(table, self._default_tag)
        require_tags(tables.values())
        return tables

    def applied_to(self, table: DeclaredTable, *, is_name_unique: bool = True) -> DeclaredTable:
        """For a table that may never be declared. It gives no column the default tag."""
        for rule in self._allowed(self.matching(table.ref, {table.ref: table}), table):
            table = _apply(rule, table, columns_must_exist=is_name_unique and not is_glob(rule.written.match))
        return table

    def describe(self, ref: TableRef, rules: Iterable[Rule], family: DeclaredTable | None = None) -> DeclaredTable:
        """What these rules say of a table that nothing declares."""
        table = DeclaredTable(ref, optional=True)
        for rule in self._allowed(list(rules), replace(table, columns=family.columns) if family else table):
            is_for_one_table = "." in rule.written.match and not is_glob(rule.written.match)
            table = _apply(rule, table, columns_must_exist=is_for_one_table)
        return with_default_tag(table, self._default_tag)

    def unhidden_by_globs(self, before: DeclaredTables, after: DeclaredTables) -> Iterator[Finding]:
        """The globs that were refused, where no later rule has its own say."""
        columns: dict[tuple[int, str], list[ColumnRef]] = {}
        for ref, table in after.items() if self._unhiding else ():
            if table.optional and not is_wildcard(ref):  # It is disabled, or left over.
                continue
            rules = self.matching(ref, after)
            last_say = {
                each.target: rule.position for rule in rules for each in rule.gives if each.aspect == "policy tag"
            }
            for position, paths in self._refused(rules, before.get(ref) or DeclaredTable(ref)).items():
                for path in paths:
                    if last_say.get(path.lower()) == position and table.hides(path.lower()):
                        columns.setdefault((position, path), []).append(ColumnRef(ref, path))
        return (_glob_unhides(self.all[position], found) for (position, _), found in columns.items())

    def _allowed(self, rules: list[Rule], table: DeclaredTable) -> list[Rule]:
        refused = self._refused(rules, table) if self._unhiding else None
        return [rule.without_unhiding(refused.get(rule.position, ())) for rule in rules] if refused else rules

    def _refused(self, rules: list[Rule], table: DeclaredTable) -> dict[int, list[str]]:
        """By a rule's position, the paths that it may not unhide.

        A glob also fits tables that its author never saw, so without both settings it overrules only other globs.
        """
        globs = [rule.position for rule in rules if rule.position in self._unhiding and not rule.names(table.ref)]
        for rule in rules if globs else ():
            if rule.names(table.ref):
                table = _apply(rule, table, columns_must_exist=False)
        paths = {each: [path for path in self._unhiding[each] if table.hides(path.lower())] for each in globs}
        return {position: found for position, found in paths.items() if found}

    def _declared_by_rule(self, pipeline_tables: DeclaredTables) -> dict[TableRef, DeclaredTable]:
        in_production = (table.definition.in_production for table in pipeline_tables.values())
        known = {str(ref).lower() for ref in (*pipeline_tables, *filter(None, in_production))}
        tables: dict[TableRef, DeclaredTable] = {}
        for rule in self.all:
            ref = rule.written.declares
            if ref and str(ref).lower() not in known:
                tables.setdefault(ref, DeclaredTable(ref, definition=Definition(Provenance.RULE), declared_at=rule.at))
        return tables


def _half_unhidden(rule: Rule) -> list[str]:
    columns = rule.written.columns.items() if is_glob(rule.written.match) else ()
    return [path for path, column in columns if column and _half_unhides(column, path)]


def _half_unhides(column: ColumnRule, path: str) -> bool:
    """A glob needs both `hidden: false` and a reason. A reason alone could unhide only a field of a record."""
    if column.hidden is False:
        return not column.not_pii
    may_be_field = "." in path or "__" in path
    return bool(column.not_pii) and may_be_field and not (column.hidden or column.policy_tag)


def _glob_unhides(rule: Rule, columns: list[ColumnRef]) -> Finding:
    """With no column, since a repair would take that for one that is unprotected."""
    return codes.GLOB_UNHIDES(
        f'The rule for "{rule.written.match}" gives no reason to unhide these, so they stay hidden: '
        f"{first_few(columns, 5)}.",
        "Narrow the rule, or add `not_pii: REASON` beside its `hidden: false`.",
        table=columns[0].table,
        at=rule.at,
    )


def with_default_tag(table: DeclaredTable, tag: str | None) -> DeclaredTable:
    tagged = {
        key: replace(column, hidden=True, policy_tag=column.policy_tag or tag)
        for key, column in table.columns.items()
        if column.is_hidden and not (column.hidden and column.policy_tag)
    }
    return replace(table, columns={**table.columns, **tagged}) if tagged else table


def names_in_production(table: AnyConfiguredTable) -> set[str]:
    """In lower case. Many projects call a model FOLDER__NAME, and drop the folder only in production."""
    names = {table.ref.name.lower(), (table.definition.own_name or table.ref.name).lower()}
    if not table.is_built:
        return names
    return names | {name.rpartition("__")[2] for name in names}


def datasets_fitting(rule: Rule, known: Collection[DatasetRef], reader: TableReader) -> list[DatasetRef]:
    """Of the `known` ones, and of those that can be listed in the rule's project or else in theirs."""
    project_pattern, dataset_pattern = rule.dataset_pattern
    projects = {project for project, _ in known} if is_glob(project_pattern) else {project_pattern.lower()}
    fitting = (project for project in sorted(projects) if fnmatchcase(project.lower(), project_pattern.lower()))
    listed = ((project, dataset) for project in fitting for dataset in reader.datasets(project))
    found = {
        each for each in (*known, *listed) if TableRef(*each, "").matches(f"{project_pattern}.{dataset_pattern}.*")
    }
    # A listing leaves out the datasets that the account may not see.
    is_one_dataset = not any(map(is_glob, rule.dataset_pattern))
    return [rule.dataset_pattern] if is_one_dataset and not found else sorted(found)


def _read_rule(position: int, config: Config) -> Rule:
    written = config.tables[position]
    at = config.where("tables", position)
    column_lines = {path: config.where("tables", position, "columns", path) for path in written.columns}
    # A rule may name its owners in any way that the pipeline's meta may.
    named = owner_in(written.meta, config.conventions) if written.owner is None else written.owner
    gives = frozenset(_values_given(written, has_owner=bool(named) or written.owner is not None))
    if not named:
        return Rule(position, written, None if written.owner is None else (), at, column_lines, gives)
    ids = owner_ids(named)
    if not ids:
        remedy = "Write a user's id or email address as text, or a list of them."
        raise InputError(codes.CONFIG_INVALID(f'The rule for "{written.match}" does not name an owner.', remedy, at=at))
    return Rule(position, written, tuple(map(Owner, dict.fromkeys(ids))), at, column_lines, gives)


def _values_given(rule: TableRule, has_owner: bool) -> Iterator[Ruled]:
    given = {
        "description": _text(rule.description),
        "owner": has_owner,
        "catalogue": rule.catalogue is not None,
        "primary key": rule.primary_key,
    }
    yield from (Ruled(aspect) for aspect, value in given.items() if value)
    yield from (Ruled.foreign_key(key.columns) for key in rule.foreign_keys)
    yield from (Ruled("meta", key) for key in rule.meta)
    for path, column in rule.columns.items():
        if column and _text(column.description):
            yield Ruled("description", path.lower())
        if column and (column.policy_tag or column.hidden is not None):
            yield Ruled("policy tag", path.lower())
        if column and column.not_pii:
            yield Ruled("exemption", path.lower())


def _apply(rule: Rule, table: DeclaredTable, *, columns_must_exist: bool) -> DeclaredTable:
    written = rule.written
    columns = dict(table.columns)
    for path, column_rule in written.columns.items():
        if column_rule:
            # A rule for many tables speaks of a column wherever it occurs.
            column = columns.get(path.lower()) or DeclaredColumn(path, optional=True)
            ruled = _apply_to_column(column_rule, column, rule.column_lines[path], columns_must_exist)
            if column_rule.not_pii:
                ruled = replace(ruled, exempt_by_glob=is_glob(written.match) and not column.is_exempt_by_name)
            if column_rule.not_pii or column_rule.hidden is False:
                ruled = replace(ruled, unhidden_by_glob=not (rule.names(table.ref) or column.is_unhidden_by_name))
            columns[column.key] = ruled
    owners = table.owners
    if rule.owners is not None:
        owners = (*rule.owners, *(each for each in owners if each.role != "business"))
    keys = [
        ForeignKey(key.columns, TableRef.parse(key.table), key.references, None, rule.at)
        for key in written.foreign_keys
    ]
    by_columns = {key.columns: key for key in (*table.foreign_keys, *keys)}
    return replace(
        table,
        description=_text(written.description) or table.description,
        columns=columns,
        primary_key=written.primary_key or table.primary_key,
        foreign_keys=tuple(by_columns.values()) if keys else table.foreign_keys,
        owners=owners,
        catalogue=table.catalogue if written.catalogue is None else written.catalogue,
        meta={**table.meta, **written.meta} if written.meta else table.meta,
        ruled=table.ruled | rule.gives if table.ruled else rule.gives,
    )


def _text(description: str | None) -> str | None:
    return description if description and description.strip() else None


def _apply_to_column(rule: ColumnRule, column: DeclaredColumn, at: Location, must_exist: bool) -> DeclaredColumn:
    column = replace(
        column,
        description=_text(rule.description) or column.description,
        meta={**column.meta, **rule.meta},
        optional=column.optional and not must_exist,
        declared_at=column.declared_at or at,
    )
    if rule.policy_tag:
        return replace(column, hidden=True, policy_tag=rule.policy_tag, tag_alias=None, not_pii=None, declared_at=at)
    if rule.hidden:
        return replace(column, hidden=True, not_pii=None, declared_at=at)
    if rule.hidden is False:
        reason = rule.not_pii or column.not_pii
        return replace(column, hidden=False, policy_tag=None, tag_alias=None, not_pii=reason, declared_at=at)
    # An exemption does not unhide what the pipeline hides: only `hidden: false` does that.
    if rule.not_pii and not column.is_hidden:
        return replace(column, not_pii=rule.not_pii)
    return column


def require_tags(tables: Iterable[DeclaredTable]) -> None:
    """Raises InputError if a column is hidden with no tag to give it, once for each line that does so."""
    errors: dict[tuple[Location | None, str], Finding] = {}
    for table in tables:
        for key, column in table.columns.items():
            if column.hidden and not column.policy_tag and table.platform == BIGQUERY:
                at = column.declared_at or table.declared_at
                message = f"{table.ref}.{column.path} is hidden, but no policy tag is named for it."
                remedy = (
                    "Set policy_tags.hidden in governance.yaml. If there is no tag yet, declare one under `taxonomies`."
                )
                error = codes.HIDDEN_WITHOUT_TAG(message, remedy, table=table.ref, column=column.path, at=at)
                errors.setdefault((at, key), error)
    if errors:
        raise InputError(*errors.values())
