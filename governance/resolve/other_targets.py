"""A rule for production's name of a table misses the same table where another target builds it."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property

from governance.codes import config as codes
from governance.config.rules import is_glob
from governance.findings import Finding, first_few
from governance.model import BIGQUERY, ColumnRef, Provenance, ResolvedTable, Status, TableRef
from governance.resolve import remedies
from governance.resolve.mirrors import mirror_table_of, origin_of
from governance.resolve.project import Project
from governance.resolve.reader import TableReader
from governance.resolve.resolution import Resolution
from governance.resolve.rules import Rule, Rules, datasets_fitting


def missed_copies(project: Project, resolution: Resolution, reader: TableReader) -> Iterator[Finding]:
    """An error and not a tag, since a table of the same name may as well be unrelated."""
    rules = Rules(project.config)
    hiding = [rule for rule in rules.all if rule.hidden_paths]
    if not hiding:
        return
    target = _Target(project, rules, resolution, reader)
    for rule in hiding:
        missed = target.missed_by(rule)
        if missed:
            yield _finding(rule, missed)


class _Target:
    """The tables as this run's sources name them."""

    def __init__(self, project: Project, rules: Rules, resolution: Resolution, reader: TableReader) -> None:
        self._project, self._rules, self._resolution, self._reader = project, rules, resolution, reader
        self._built_by_name: dict[str, list[ResolvedTable]] = {}
        for table in filter(_may_be_a_copy, resolution.tables.values()):
            for name in _names_in_production(table):
                self._built_by_name.setdefault(name, []).append(table)

    def missed_by(self, rule: Rule) -> list[ColumnRef]:
        alike = self._named_like(rule)
        bare = [column for table in alike for column in self._left_readable(rule, table)]
        if not bare:
            return []
        if "." not in rule.written.match:
            return [each for each in bare if _is_renamed_from(self._resolution.tables[each.table], rule)]
        fitting = self._fitting.get(rule.position, [])
        may_be_for_mirrors = self._project.config.mirrors and is_glob(rule.written.match)
        if not (fitting or may_be_for_mirrors):
            return bare
        # The rule may be meant for those tables alone. It is not, if it also fits production's, which lie beside them.
        neighbours = self._neighbours(rule, fitting or [table.ref for table in alike])
        twins = {
            table.ref: [twin for name in _names_in_production(table) for twin in neighbours.get(name, ())]
            for table in alike
        }
        live = self._reader.read(twin for column in bare for twin in twins[column.table])
        is_other_target = sum(map(bool, twins.values())) > len(alike) / 2

        def is_missed(column: ColumnRef) -> bool:
            if fitting and not _production_is_in_sight(rule, column.table, fitting):
                return True
            if not twins[column.table]:
                return is_other_target  # A new model has no twin in production yet.
            return any(live[twin].column(column.path) for twin in twins[column.table] if twin in live)

        return list(filter(is_missed, bare))

    def _named_like(self, rule: Rule) -> list[ResolvedTable]:
        pattern, where = rule.table_pattern.lower(), rule.written.where
        names = [name for name in self._built_by_name if fnmatchcase(name, pattern)] if is_glob(pattern) else [pattern]
        tables = {table.ref: table for name in names for table in self._built_by_name.get(name, ())}
        missed = (table for table in tables.values() if not table.ref.matches(rule.written.match))
        return [table for table in missed if not where or where.fits(table)]

    def _left_readable(self, rule: Rule, table: ResolvedTable) -> Iterator[ColumnRef]:
        columns = self._resolution.live.get(table.ref) or table
        for path in rule.hidden_paths:
            if columns.column(path) and table.decision(path).status not in (Status.HIDDEN, Status.EXEMPT):
                yield ColumnRef(table.ref, path)

    @cached_property
    def _fitting(self) -> dict[int, list[TableRef]]:
        """By a rule's position, the tables that it fits, of those that the pipeline builds or reads."""
        tables, tracer = self._project.pipeline_tables, self._project.tracer
        read = {each.ref for ref, table in tables.items() for sql in table.sql for each in tracer.mentions(sql, ref)}
        return self._rules.tables_by_rule(read.union(tables), self._project.tables)

    def _neighbours(self, rule: Rule, known: list[TableRef]) -> dict[str, list[TableRef]]:
        """By name, the other tables that the rule fits, in the projects of these."""
        if not is_glob(rule.written.match):
            return {}
        datasets = datasets_fitting(rule, {ref[:2] for ref in known}, self._reader)
        others = set(self._reader.tables_in(datasets)).difference(known)
        mirrors = self._project.config.mirrors
        unmirrored = (
            ref for ref in others if not any(mirror_table_of(each, ref) or origin_of(each, ref) for each in mirrors)
        )
        by_name: dict[str, list[TableRef]] = {}
        for ref in sorted(unmirrored):
            if ref.matches(rule.written.match):
                by_name.setdefault(ref.name.lower(), []).append(ref)
        return by_name


def _production_is_in_sight(rule: Rule, built: TableRef, fitting: list[TableRef]) -> bool:
    """A listing leaves out the datasets that an account may not see, as is usual outside the project it builds in."""
    return not is_glob(rule.dataset_pattern[1]) or any(ref.project == built.project for ref in fitting)


def _may_be_a_copy(table: ResolvedTable) -> bool:
    is_built = table.definition.provenance is Provenance.BUILT and table.platform == BIGQUERY
    return is_built and table.definition.in_production is None


def _names_in_production(table: ResolvedTable) -> set[str]:
    """Many projects call a model FOLDER__NAME, and drop the folder only in production."""
    names = {table.ref.name.lower(), (table.definition.own_name or table.ref.name).lower()}
    return names | {name.rpartition("__")[2] for name in names}


def _is_renamed_from(table: ResolvedTable, rule: Rule) -> bool:
    own_name = table.definition.own_name
    return own_name is not None and table.ref._replace(name=own_name).matches(rule.table_pattern)


def _finding(rule: Rule, missed: list[ColumnRef]) -> Finding:
    table, path = missed[0]
    column = rule.written.columns[path]
    name = rule.table_pattern
    pattern = next(filter(table.matches, (name, f"*{name}")), table.name)
    return codes.RULE_MISSES_COPY(
        f'The rule for "{rule.written.match}" seems meant for tables that this target builds under other names, '
        f"and leaves {first_few(missed, 5)} readable.",
        "If that is another table altogether, give the column not_pii. If it is this target's copy, "
        "give --state production's dbt manifest, or match the table on every target."
        + remedies.hide(pattern, path, column.policy_tag if column else None),
        table=table,
        column=path,
        at=rule.at,
    )
