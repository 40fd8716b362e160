"""Where production may keep a table whose name there is not known."""

from fnmatch import fnmatchcase
from functools import cached_property

from governance.config.environments import in_datasets
from governance.config.rules import is_glob
from governance.model import BIGQUERY, DatasetRef, LiveTables, Provenance, ResolvedTable, TableRef
from governance.resolve.mirrors import mirror_table_of, origin_of
from governance.resolve.project import Project
from governance.resolve.reader import TableReader
from governance.resolve.resolution import Resolution
from governance.resolve.rules import Rule, Rules, datasets_fitting, names_in_production


class Target:
    """The tables as this run's sources name them."""

    def __init__(self, project: Project, rules: Rules, resolution: Resolution) -> None:
        self.project, self.resolution, self._rules = project, resolution, rules
        tables = list(filter(_may_be_a_copy, (*resolution.tables.values(), *resolution.upstreams.values())))
        self._with_any_name = [table for table in tables if table.definition.may_be_renamed]
        self._by_column: dict[str, list[ResolvedTable]] = {}
        self._by_name: dict[str, list[ResolvedTable]] = {}
        for table in tables:
            for name in names_in_production(table):
                self._by_name.setdefault(name, []).append(table)

    def named_like(self, rule: Rule) -> list[ResolvedTable]:
        """Those that the rule misses here, though its last part may fit their name in production."""
        pattern, where, named = rule.table_pattern.lower(), rule.written.where, rule.written.declares
        names = [name for name in self._by_name if fnmatchcase(name, pattern)] if is_glob(pattern) else [pattern]
        tables = {table.ref: table for name in names for table in self._by_name.get(name, ())}
        if self._with_any_name and (named is None or self.may_be_built_by_another(named)):
            tables |= {table.ref: table for path in rule.hidden_paths for table in self._with_any_name_and(path)}
        missed = (table for table in tables.values() if not table.ref.matches(rule.written.match))
        return [table for table in missed if not where or where.fits(table)]

    def _with_any_name_and(self, path: str) -> list[ResolvedTable]:
        if path not in self._by_column:
            live = self.resolution.live
            self._by_column[path] = [each for each in self._with_any_name if (live.get(each.ref) or each).column(path)]
        return self._by_column[path]

    def may_be_built_by_another(self, ref: TableRef) -> bool:
        """An environment builds only in its own datasets."""
        if ref in self.project.pipeline_tables:
            return False
        return not self._other_datasets or in_datasets(ref, self._other_datasets)

    @cached_property
    def _other_datasets(self) -> tuple[str, ...]:
        return self.project.config.other_environments_datasets

    @cached_property
    def fitting(self) -> dict[int, list[TableRef]]:
        """By a rule's position, the tables that it fits, of those that the pipeline builds or reads."""
        tables, tracer = self.project.pipeline_tables, self.project.tracer
        read = {each.ref for ref, table in tables.items() for sql in table.sql for each in tracer.mentions(sql, ref)}
        return self._rules.tables_by_rule(read.union(tables), self.project.tables)

    @cached_property
    def datasets_in_production(self) -> dict[DatasetRef, set[DatasetRef]]:
        """For each of this target's datasets, where production is known to have some of its tables."""
        datasets: dict[DatasetRef, set[DatasetRef]] = {}
        for ref, table in self.project.tables.items():
            if table.definition.in_production:
                datasets.setdefault(ref.dataset_ref, set()).add(table.definition.in_production.dataset_ref)
        return datasets


class Production:
    """What can be told of the tables that one rule fits there. BigQuery is asked only as a last resort."""

    def __init__(self, rule: Rule, tables: list[ResolvedTable], target: Target, reader: TableReader) -> None:
        """`tables` are those that are named like the rule."""
        self._rule, self._tables, self._target, self._reader = rule, tables, target, reader
        self._is_glob = is_glob(rule.written.match)

    def may_fit(self, table: ResolvedTable, path: str) -> bool:
        may_be_for_mirrors = self._is_glob and self._target.project.config.mirrors
        if not (self._fitting or may_be_for_mirrors):
            # Inputs often share a name, and a full name that BigQuery lacks is reported as a typo.
            named = self._rule.written.declares
            return table.is_built or named is None or bool(self._reader.read([named]))
        return self._fits_in_a_likely_dataset(table) or self._may_have_counterpart(table, path)

    @property
    def _fitting(self) -> list[TableRef]:
        return self._target.fitting.get(self._rule.position, [])

    def _fits_in_a_likely_dataset(self, table: ResolvedTable) -> bool:
        """Its own, one that has others of its dataset, or one that is named like its own in the rule's project."""
        datasets = {table.ref.dataset_ref, *self._target.datasets_in_production.get(table.ref.dataset_ref, ())}
        refs = (TableRef(project, dataset, name) for project, dataset in datasets for name in _likely_names(table))
        if any(ref.matches(self._rule.written.match) and not self._is_taken(ref, table) for ref in refs):
            return True
        pattern = self._rule.dataset_pattern[1].lower()
        is_elsewhere = bool(self._fitting) and all(ref.project != table.ref.project for ref in self._fitting)
        # A target puts its own prefix or suffix on the name of production's dataset.
        return is_elsewhere and self._spans_datasets(table) and fnmatchcase(table.ref.dataset.lower(), f"*{pattern}*")

    def _is_taken(self, ref: TableRef, table: ResolvedTable) -> bool:
        """Whether another model has that name in the rule's only dataset. The versions of one share their own name."""
        other = self._target.project.pipeline_tables.get(ref)
        if not (other and other.is_built and _has_dataset(self._rule)) or _has_glob_on_datasets(self._rule):
            return False
        return other.definition.own_name != table.definition.own_name

    def _spans_datasets(self, table: ResolvedTable) -> bool:
        """Whether the rule has a glob on datasets, and would fit this built table in one of them."""
        has_name = any(fnmatchcase(name, self._rule.table_pattern.lower()) for name in names_in_production(table))
        return _has_glob_on_datasets(self._rule) and table.is_built and has_name

    def _may_have_counterpart(self, table: ResolvedTable, path: str) -> bool:
        """Whether the rule fits a table outside the pipeline that may be production's build of this one."""
        if not self._is_looked_for(table):
            return False
        if self._spans_datasets(table) and self.project_out_of_sight:
            return True
        if any(each.column(path) for each in self._reader.read(self._counterparts[table.ref]).values()):
            return True
        # Production does not have a new model or column yet, so it is enough that most of the others are there.
        return sum(map(bool, self._counterparts.values())) > len(self._counterparts) / 2

    def _is_looked_for(self, table: ResolvedTable) -> bool:
        """A rule with no dataset is judged by the table's names alone, where those are known."""
        if not _has_dataset(self._rule):
            return table.definition.may_be_renamed
        return table.is_built or not self._is_glob

    @cached_property
    def project_out_of_sight(self) -> str | None:
        """Where production's dataset may be, unseen. A listing leaves out those that the account may not see."""
        if not _has_glob_on_datasets(self._rule):
            return None
        projects = sorted({ref.project for ref in self._fitting})
        return next(filter(self._reader.may_hide_datasets, projects), None)

    @cached_property
    def _counterparts(self) -> dict[TableRef, list[TableRef]]:
        return {table.ref: self._counterparts_of(table) for table in filter(self._is_looked_for, self._tables)}

    def _counterparts_of(self, table: ResolvedTable) -> list[TableRef]:
        """By name, or by their columns if it may have any name. A table is not a build of one that it reads."""
        found = [ref for name in names_in_production(table) for ref in self._outsiders.get(name, ())]
        if table.definition.may_be_renamed and self._outsiders:
            own = self._target.resolution.live.get(table.ref)
            found += (ref for ref, other in self._live_outsiders.items() if own and own.is_shaped_like(other))
        if not found:
            return []
        read = {source.column.table for column in table.columns.values() for source in column.sources}
        return [ref for ref in found if ref not in read]

    @cached_property
    def _outsiders(self) -> dict[str, list[TableRef]]:
        """By name, the tables that the rule fits and the pipeline neither declares nor mirrors."""
        project = self._target.project
        refs = set(self._fitting)
        if self._is_glob or not _has_dataset(self._rule):
            known = {ref.dataset_ref for ref in refs or (table.ref for table in self._tables)}
            refs.update(self._reader.tables_in(datasets_fitting(self._rule, known, self._reader)))
        by_name: dict[str, list[TableRef]] = {}
        for ref in sorted(refs.difference(project.pipeline_tables)):
            is_mirrored = any(mirror_table_of(each, ref) or origin_of(each, ref) for each in project.config.mirrors)
            if ref.matches(self._rule.written.match) and not is_mirrored:
                by_name.setdefault(ref.name.lower(), []).append(ref)
        return by_name

    @cached_property
    def _live_outsiders(self) -> LiveTables:
        refs = (ref for named in self._outsiders.values() for ref in named)
        return self._reader.read(filter(self._target.may_be_built_by_another, refs))


def _may_be_a_copy(table: ResolvedTable) -> bool:
    """Each target may have its own copy of an input too."""
    is_declared = table.definition.provenance in (Provenance.BUILT, Provenance.READ) and table.platform == BIGQUERY
    return is_declared and table.definition.in_production is None


def _likely_names(table: ResolvedTable) -> set[str]:
    """dbt's style guide has stg_SOURCE__NAME, which is its name on every target."""
    own_name = table.definition.own_name or table.ref.name
    return {own_name} if own_name.lower().startswith(("stg_", "int_", "base_")) else names_in_production(table)


def _has_dataset(rule: Rule) -> bool:
    return "." in rule.written.match


def _has_glob_on_datasets(rule: Rule) -> bool:
    return _has_dataset(rule) and is_glob(rule.dataset_pattern[1])
