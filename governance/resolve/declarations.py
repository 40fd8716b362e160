"""What the config says of any table: by name, by rule, by family or by mirror."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property

from governance.model import BIGQUERY, INLINED, DatasetRef, DeclaredColumn, DeclaredTable, Ruled, TableRef
from governance.resolve.earlier import EarlierTables
from governance.resolve.mirrors import mirror_table_of, origin_of
from governance.resolve.pipeline_sql import PipelineSql
from governance.resolve.project import Project
from governance.resolve.reader import Offline, TableReader
from governance.resolve.routines import Routines
from governance.resolve.rules import Rule, Rules, names_in_production
from governance.resolve.shards import Families, covers, family_of, is_wildcard, joined, overlay, wildcards_over

_TELLS_DATES_APART = re.compile(r"[\d?[]")


class Declarations:
    def __init__(self, project: Project, reader: TableReader) -> None:
        self.tables = {ref: table for ref, table in project.tables.items() if table.platform == BIGQUERY}
        renamed = (replace(table, ref=ref._replace(name=ref.name + INLINED)) for ref, table in project.inlined.items())
        self.inlined = {table.ref: table for table in renamed}
        self.families = Families(self.tables)
        self.mirrors = project.config.mirrors
        self.environment = project.config.environment
        self.copies = project.config.copies
        self.checked_functions = project.config.lineage.checked_functions
        self._event_tables = {stream.table for stream in project.streams}
        self._settings: dict[TableRef, DeclaredTable | None] = {}
        self._rules = Rules(project.config)
        self._reader = reader
        self.expects_side_tables = isinstance(reader, Offline) and reader.expects_side_tables
        self._listings: dict[DatasetRef, set[str]] = {}
        self._ruled_families: dict[TableRef, DeclaredTable | None] = {}
        self._by_lower = {str(ref).lower(): ref for ref in self.tables}
        self.tracer = project.tracer
        self.routines = Routines(project, reader)
        self.sql = PipelineSql(project, self.tables, self.families, self.routines)
        self._with_side_tables = {ref: table.side_suffixes for ref, table in self.tables.items() if table.side_suffixes}

    @cached_property
    def earlier(self) -> EarlierTables:
        return EarlierTables(self.tables, self.sql, self.mirrors, has_environment=self.environment is not None)

    @cached_property
    def written(self) -> list[TableRef]:
        """The tables with writers, less the optional ones that do not exist.

        Any of thousands of tests may store its failures.
        """
        outputs = self.sql.optional_outputs
        optional = {ref for ref, script in outputs if not (self.expects_side_tables and script.is_expected)}
        optional -= self.earlier.with_predecessors
        return [ref for ref in self.sql.writers if ref not in optional or self.is_listed(ref)]

    def is_listed(self, ref: TableRef) -> bool:
        """Whether it exists, at the cost of one listing for its whole dataset."""
        dataset = ref.dataset_ref
        if dataset not in self._listings:
            self._listings[dataset] = {each.name.lower() for each in self._reader.tables(*dataset)}
        return ref.name.lower() in self._listings[dataset]

    def listed_for_side_tables(self, counts: Callable[[TableRef], bool]) -> set[TableRef]:
        """As project.dataset.*, the datasets listed for no other reason. `counts` says whose predecessors matter."""
        datasets = {*self._listings, *(ref.dataset_ref for ref in self._with_side_tables)}
        datasets |= self.earlier.datasets(filter(counts, self.earlier.with_predecessors), self._reader)
        with_shards = {ref.dataset_ref for ref in self.tables if is_wildcard(family_of(ref))}
        return set() if self.mirrors else {TableRef(*dataset, "*") for dataset in datasets - with_shards}

    def declared(self, ref: TableRef, *, exists: bool) -> DeclaredTable | None:
        """Rules also hold for a table that no source declares, if it or the other side of its mirror is known."""
        own = self.tables.get(ref) or self.inlined.get(ref)
        declared_family = self.families.family(ref)
        rules = self._rules.matching(ref, self.tables) if own is None else []
        if rules and (exists or self.mirrors_declared_table(ref) or any(map(self.is_listed, self.mirror_tables(ref)))):
            own = self._rules.describe(ref, rules, declared_family)
        for family, join in ((self._ruled_family(ref), overlay), (declared_family, joined)):
            if family:
                own = join(family, own or DeclaredTable(ref, kind=family.kind, optional=True))
        return own

    def settings_of(self, ref: TableRef) -> DeclaredTable | None:
        """Only what is hidden or exempt, in a table that need not exist. A temporary copy has its main table's."""
        if ref not in self._settings:
            main = None if ref in self.tables else self.main_table(ref)
            table = self.declared(main or ref, exists=True)
            self._settings[ref] = table and DeclaredTable(ref, columns=_protection(table), optional=True)
        return self._settings[ref]

    def hides_in(self, ref: TableRef) -> bool:
        settings = self.settings_of(ref)
        return settings is not None and settings.hides_something

    def goes_by_settings(self, ref: TableRef) -> bool:
        """Whether its keys' `hidden` settings say what it holds, whatever SQL has filled it."""
        return ref in self._event_tables or (ref in self.tables and self.tables[ref].skip_sql_lineage)

    def may_tag_copy(self, ref: TableRef) -> bool:
        is_in_environment = self.environment is None or self.environment.lists(ref)
        return is_in_environment and self.copies is not None and self.copies.protects(ref)

    def _ruled_family(self, ref: TableRef) -> DeclaredTable | None:
        family = family_of(ref)
        if family == ref or not self.is_in_scope(ref):
            return None
        if family not in self._ruled_families:
            self._ruled_families[family] = self._describe_family(family)
        return self._ruled_families[family]

    def _describe_family(self, family: TableRef) -> DeclaredTable | None:
        """A rule for some shards holds for their whole family, except where it would leave a column readable."""
        # Most rules can be ruled out without listing the dataset.
        candidates = {rule.position for rule in self._rules.all if _may_pick_shards(rule, family)}
        if not candidates:
            return None
        shards = (ref for ref in self._reader.tables(*family.dataset_ref) if family_of(ref) == family)
        picking = candidates & {rule.position for ref in shards for rule in self._rules.matching(ref)}
        if not picking:
            return None
        table = self._rules.describe(family, (self._rules.all[position] for position in sorted(picking)))
        columns = {key: replace(each, hidden=each.hidden or None, not_pii=None) for key, each in table.columns.items()}
        return replace(table, columns=columns)

    def is_in_scope(self, ref: TableRef) -> bool:
        """Whether a run can ever write to the table, told without asking BigQuery."""
        return self.is_named(ref) or bool(self.origins(ref))

    def is_named(self, ref: TableRef) -> bool:
        """Whether it is in scope for any other reason than being a mirror table."""
        is_declared = ref in self.tables or self.families.has_family(ref)
        return is_declared or ref in self.sql.writers or self.is_side_table(ref) or self.is_ruled_origin(ref)

    def builds_namesake(self, ref: TableRef) -> bool:
        """As a dev target does for each of production's tables."""
        return ref.name.lower() in self._built_names

    def ruled_by_name(self, ref: TableRef) -> set[Ruled]:
        """By the rules that name the table in full."""
        return {each for rule in self._rules.matching(ref) if rule.written.declares for each in rule.gives}

    @cached_property
    def _built_names(self) -> set[str]:
        return {name for table in self.tables.values() if table.is_built for name in names_in_production(table)}

    def is_side_table(self, ref: TableRef) -> bool:
        """Whether only a script writes to it or a build leaves it, and nothing declares it."""
        if ref in self.tables or self.families.has_family(ref) or self.origins(ref):
            return False
        writers = self.sql.writers.get(ref)
        is_script_output = writers is not None and not any(writer.ref in self.tables for writer in writers)
        return is_script_output or self.main_table(ref) is not None or bool(self.earlier.successors(ref))

    def main_table(self, ref: TableRef) -> TableRef | None:
        """The declared table of which this is a temporary copy or a backup."""
        if self._with_side_tables and not self._is_built(ref):
            for end in range(len(ref.name) - 1, 0, -1):
                main = ref._replace(name=ref.name[:end])
                if any(fnmatchcase(ref.name[end:], suffix) for suffix in self._with_side_tables.get(main, ())):
                    return main
        return None

    def _is_built(self, ref: TableRef) -> bool:
        return ref in self.tables and self.tables[ref].is_built

    def side_tables(self, refs: Iterable[TableRef]) -> list[TableRef]:
        """The temporary copies, backups and predecessors of these tables that exist."""
        mains = (self._with_side_tables.keys() | self.earlier.with_predecessors).intersection(refs)
        datasets = {main.dataset_ref for main in mains} | self.earlier.datasets(mains, self._reader)
        listed = self._reader.tables_in(sorted(datasets))
        earlier = [ref for ref in listed if not mains.isdisjoint(self.earlier.successors(ref))]
        views = {view for dataset in {ref.dataset_ref for ref in earlier} for view in self._reader.views(*dataset)}
        return [ref for ref in listed if self.main_table(ref) in mains] + [ref for ref in earlier if ref not in views]

    def is_ruled_origin(self, ref: TableRef) -> bool:
        """A mirror's origin that exists only in BigQuery is left alone, unless a rule speaks of it."""
        return bool(self.mirror_tables(ref) and self._rules.matching(ref))

    def case_variant(self, ref: TableRef) -> TableRef:
        """The declared table of this name in any letter case, which some datasets ignore. Failing that, this one."""
        if ref in self.tables:
            return ref
        return self._by_lower.get(str(ref).lower()) or self.families.case_variant(ref)

    def origins(self, ref: TableRef) -> list[TableRef]:
        return list(filter(None, (origin_of(mirror, ref) for mirror in self.mirrors)))

    def mirror_tables(self, ref: TableRef) -> list[TableRef]:
        return list(filter(None, (mirror_table_of(mirror, ref) for mirror in self.mirrors)))

    def mirrors_declared_table(self, ref: TableRef) -> bool:
        return any(origin in self.tables for origin in self.origins(ref))

    def wider_wildcards(self, wildcard: TableRef) -> list[TableRef]:
        """The declared ones, as events_* is for events_intraday_*."""
        return [each for each in wildcards_over(wildcard) if each != wildcard and each in self.tables]

    def under(self, wildcard: TableRef) -> list[TableRef]:
        """The tables that a query on a wildcard reads, newest first."""
        candidates = {*self._reader.tables(*wildcard.dataset_ref), *self._by_dataset.get(wildcard.dataset_ref, ())}
        return sorted((ref for ref in candidates if covers(wildcard, ref)), reverse=True)

    @cached_property
    def _by_dataset(self) -> dict[DatasetRef, list[TableRef]]:
        found: dict[DatasetRef, list[TableRef]] = {}
        for ref in self.tables:
            found.setdefault(ref.dataset_ref, []).append(ref)
        return found


def _protection(table: DeclaredTable) -> dict[str, DeclaredColumn]:
    return {
        key: replace(column, description=None, optional=True, meta={}, tags=())
        for key, column in table.columns.items()
        if column.has_setting
    }


def _may_pick_shards(rule: Rule, family: TableRef) -> bool:
    name = rule.table_pattern.lower()
    start = re.split(r"[*?[]", name)[0]
    stem = family.name.lower().removesuffix("*")
    fits = start.startswith(stem) or stem.startswith(start)
    return fits and not rule.written.declares and bool(_TELLS_DATES_APART.search(name))
