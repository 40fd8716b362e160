"""A rule for production's name of a table misses the same table where another target builds it."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property

from governance.codes import config as codes
from governance.config.rules import is_glob
from governance.findings import Finding, first_few
from governance.model import BIGQUERY, ColumnRef, Provenance, ResolvedTable, Ruled, Status, TableRef
from governance.resolve import remedies
from governance.resolve.mirrors import mirror_table_of, origin_of
from governance.resolve.project import Project
from governance.resolve.reader import TableReader
from governance.resolve.resolution import Resolution
from governance.resolve.rules import Rule, Rules, datasets_fitting, names_in_production
from governance.resolve.tag_order import TagOrder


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
            yield _finding(rule, missed, target.project_out_of_sight(rule))


class _Target:
    """The tables as this run's sources name them."""

    def __init__(self, project: Project, rules: Rules, resolution: Resolution, reader: TableReader) -> None:
        self._project, self._rules, self._resolution, self._reader = project, rules, resolution, reader
        self._by_name: dict[str, list[ResolvedTable]] = {}
        for table in filter(_may_be_a_copy, (*resolution.tables.values(), *resolution.upstreams.values())):
            for name in names_in_production(table):
                self._by_name.setdefault(name, []).append(table)
        settings = project.config
        self._tag_order = TagOrder(settings.lineage.tag_order, settings.policy_tags.hidden, reader)

    def missed_by(self, rule: Rule) -> list[ColumnRef]:
        alike = self._named_like(rule)
        bare = [column for table in alike for column in self._left_bare(rule, table)]
        if not bare:
            return []
        if "." not in rule.written.match:
            return [each for each in bare if not _stages_another(self._resolution.table(each.table), rule)]
        fitting = self._fitting.get(rule.position, [])
        if not is_glob(rule.written.match):
            return [each for each in bare if self._stands_in(self._resolution.table(each.table), rule, fitting)]
        built = [table for table in alike if _is_built(table)]
        bare = [each for each in bare if _is_built(self._resolution.table(each.table))]
        if not (bare and (fitting or self._project.config.mirrors)) or self.project_out_of_sight(rule):
            return bare
        missed = self._missed_beside(rule, fitting, built, bare)
        return [each for each in bare if each in missed or self._will_fit_in_production(rule, each.table)]

    def _stands_in(self, table: ResolvedTable, rule: Rule, fitting: list[TableRef]) -> bool:
        """For the one table that the rule names. Some other query may name that outright on every target."""
        read = {source.column.table for column in table.columns.values() for source in column.sources}
        if any(ref in self._project.pipeline_tables or ref in read for ref in fitting):
            return False
        named = rule.written.declares
        # A name that BigQuery lacks is reported as a typo.
        return _is_built(table) or bool(named and self._reader.read([named]))

    def _missed_beside(
        self, rule: Rule, fitting: list[TableRef], alike: list[ResolvedTable], bare: list[ColumnRef]
    ) -> set[ColumnRef]:
        """The rule may be meant for the `fitting` tables alone. It is not, if it also fits production's beside them."""
        neighbours = self._neighbours(rule, fitting or [table.ref for table in alike])
        twins = {
            table.ref: [twin for name in names_in_production(table) for twin in neighbours.get(name, ())]
            for table in alike
        }
        live = self._reader.read(twin for column in bare for twin in twins[column.table])
        is_other_target = sum(map(bool, twins.values())) > len(alike) / 2

        def is_missed(column: ColumnRef) -> bool:
            # Production does not have a new model or column yet.
            if is_other_target or _would_fit_but_for_its_project(rule, column.table, fitting):
                return True
            in_production = (live[twin] for twin in twins[column.table] if twin in live)
            return any(twin.column(column.path) for twin in in_production)

        return set(filter(is_missed, bare))

    def project_out_of_sight(self, rule: Rule) -> str | None:
        """Where production's dataset may be, unseen. A listing leaves out those that the account may not see."""
        if not is_glob(rule.dataset_pattern[1]):
            return None
        projects = sorted({ref.project for ref in self._fitting.get(rule.position, ())})
        return next((each for each in projects if self._reader.may_hide_datasets(each)), None)

    def _will_fit_in_production(self, rule: Rule, ref: TableRef) -> bool:
        """For a new model, by where production has the others of its dataset."""
        datasets = self._in_production.get(ref[:2], ())
        names = names_in_production(self._resolution.table(ref))
        return any(TableRef(*dataset, name).matches(rule.written.match) for dataset in datasets for name in names)

    @cached_property
    def _in_production(self) -> dict[tuple[str, str], set[tuple[str, str]]]:
        datasets: dict[tuple[str, str], set[tuple[str, str]]] = {}
        for ref, table in self._project.tables.items():
            if table.definition.in_production:
                datasets.setdefault(ref[:2], set()).add(table.definition.in_production[:2])
        return datasets

    def _named_like(self, rule: Rule) -> list[ResolvedTable]:
        pattern, where = rule.table_pattern.lower(), rule.written.where
        names = [name for name in self._by_name if fnmatchcase(name, pattern)] if is_glob(pattern) else [pattern]
        tables = {table.ref: table for name in names for table in self._by_name.get(name, ())}
        missed = (table for table in tables.values() if not table.ref.matches(rule.written.match))
        return [table for table in missed if not where or where.fits(table)]

    def _left_bare(self, rule: Rule, table: ResolvedTable) -> Iterator[ColumnRef]:
        """The columns that have less protection than the rule would give them."""
        columns = self._resolution.live.get(table.ref) or table
        for path in filter(columns.column, rule.hidden_paths):
            if not (self._is_as_strict(rule, table, path) or self._is_exempt_from(rule, table, path)):
                yield ColumnRef(table.ref, path)

    def _is_as_strict(self, rule: Rule, table: ResolvedTable, path: str) -> bool:
        decision, setting = table.decision(path), rule.written.columns[path]
        held, wanted = decision.tag, setting and setting.policy_tag
        if not (decision.is_hidden and held and wanted):
            return decision.is_hidden
        return self._tag_order.covers(held, wanted) or not self._tag_order.can_compare(held, wanted)

    def _is_exempt_from(self, rule: Rule, table: ResolvedTable, path: str) -> bool:
        """In production, the rule would overrule an earlier glob."""
        declared = self._project.tables.get(table.ref)
        column = declared.column(path) if declared else None
        if not (column and column.exempt_by_glob):
            return table.decision(path).status is Status.EXEMPT
        later = (
            each for each in self._rules.matching(table.ref, self._project.tables) if each.position > rule.position
        )
        return any(Ruled("exemption", column.key) in each.gives for each in later)

    @cached_property
    def _fitting(self) -> dict[int, list[TableRef]]:
        """By a rule's position, the tables that it fits, of those that the pipeline builds or reads."""
        tables, tracer = self._project.pipeline_tables, self._project.tracer
        read = {each.ref for ref, table in tables.items() for sql in table.sql for each in tracer.mentions(sql, ref)}
        return self._rules.tables_by_rule(read.union(tables), self._project.tables)

    def _neighbours(self, rule: Rule, known: list[TableRef]) -> dict[str, list[TableRef]]:
        """By name, the other tables that the rule fits, in the projects of these."""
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


def _would_fit_but_for_its_project(rule: Rule, built: TableRef, fitting: list[TableRef]) -> bool:
    pattern = rule.dataset_pattern[1]
    is_elsewhere = bool(fitting) and all(ref.project != built.project for ref in fitting)
    # A target puts its own prefix or suffix on the name of production's dataset.
    return is_elsewhere and is_glob(pattern) and fnmatchcase(built.dataset.lower(), f"*{pattern.lower()}*")


def _is_built(table: ResolvedTable) -> bool:
    return table.definition.provenance is Provenance.BUILT


def _may_be_a_copy(table: ResolvedTable) -> bool:
    """Each target may have its own copy of an input too."""
    is_declared = table.definition.provenance in (Provenance.BUILT, Provenance.READ) and table.platform == BIGQUERY
    return is_declared and table.definition.in_production is None


def _stages_another(table: ResolvedTable, rule: Rule) -> bool:
    """dbt's style guide has stg_SOURCE__NAME, which is its name on every target."""
    own_name = table.definition.own_name or table.ref.name
    is_staging = own_name.lower().startswith(("stg_", "int_", "base_"))
    return is_staging and not table.ref._replace(name=own_name).matches(rule.table_pattern)


def _finding(rule: Rule, missed: list[ColumnRef], out_of_sight: str | None) -> Finding:
    table, path = missed[0]
    column = rule.written.columns[path]
    name = rule.table_pattern
    pattern = next(filter(table.matches, (name, f"*{name}")), table.name)
    unseen = f" The account may not see every dataset of {out_of_sight}, so it cannot tell." if out_of_sight else ""
    return codes.RULE_MISSES_COPY(
        f'The rule for "{rule.written.match}" seems meant for tables that this target has under other names, '
        f"and does not protect {first_few(missed, 5)}.{unseen}",
        "If that is another table altogether, give the column not_pii. If it is this target's copy, "
        "give --state production's dbt manifest, or match the table on every target."
        + remedies.hide(pattern, path, column.policy_tag if column else None),
        table=table,
        column=path,
        at=rule.at,
    )
