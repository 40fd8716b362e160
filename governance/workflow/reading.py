"""How a run reads its tables: ahead of need and, in a large project, in bulk."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

from governance.bigquery.bulk import FEWEST_TABLES, read_in_bulk
from governance.bigquery.history import JobHistory
from governance.bigquery.warehouse import Warehouse
from governance.findings import Finding
from governance.model import (
    BIGQUERY,
    ColumnRef,
    DeclaredTable,
    DeclaredTables,
    LiveTable,
    ResolvedTable,
    Status,
    TableRef,
)
from governance.plan.planning import Plan
from governance.reach import reachable
from governance.resolve.past import worth_listing
from governance.resolve.project import Project
from governance.resolve.resolution import Resolution
from governance.resolve.run import resolve
from governance.resolve.shards import family_of, is_wildcard
from governance.resolve.tags import look_up_tags
from governance.sql.text import mentions_word


def resolve_live(
    project: Project, warehouse: Warehouse, select: Sequence[str] = (), history: JobHistory | None = None
) -> Resolution:
    """For a run that changes nothing in BigQuery."""
    with reading(project, warehouse, select, history) as tables:
        return look_up_tags(tables.resolution(), warehouse, project.config)


@contextmanager
def reading(
    project: Project, warehouse: Warehouse, select: Sequence[str] = (), history: JobHistory | None = None
) -> Iterator[Reading]:
    tables = [table for table in project.tables.values() if table.platform == BIGQUERY]
    if not select:
        warehouse.list_ahead(
            table.ref.dataset_ref for table in tables if table.side_suffixes or is_wildcard(family_of(table.ref))
        )
    if any(table.hides_something for table in tables):
        warehouse.connect_ahead()
    try:
        yield Reading(project, warehouse, select, history)
    finally:
        warehouse.stop_reading_ahead()


class Reading:
    def __init__(
        self, project: Project, warehouse: Warehouse, select: Sequence[str], history: JobHistory | None
    ) -> None:
        self._project, self._warehouse, self._select, self._history = project, warehouse, select, history
        self._has_started = False
        self.on_batch: Callable[[Resolution], bool] = lambda _: False
        """Given some tables as soon as they are resolved. It says whether it has put any to use."""

    def resolution(self) -> Resolution:
        """Before its tags are looked up. Each table that bears on protection is as tables.get gave it."""
        while True:
            resolution = resolve(
                self._project,
                self._warehouse,
                select=self._select,
                history=self._history,
                looks_up_tags=False,
                progress=self,
            )
            self._warehouse.confirm(_bearing_on_protection(resolution, self._warehouse.bulk.unconfirmed))
            if not self._warehouse.bulk.was_stale():
                return resolution.with_live(self._warehouse.bulk.confirmed)

    def confirmed(self, resolution: Resolution, plan_for: Callable[[Resolution], Plan]) -> Plan:
        """Nothing is changed or reported on the word of a bulk read, so the tables that differ are fetched."""
        while True:
            plan = plan_for(resolution)
            if not self._warehouse.confirm(_differing(plan)):
                return plan
            is_outdated = self._warehouse.bulk.was_stale()
            resolution = self.resolution() if is_outdated else resolution.with_live(self._warehouse.bulk.confirmed)

    def expect(self, refs: Sequence[TableRef]) -> None:
        if self._has_started:
            return
        self._has_started = True
        self._start_reading([ref for ref in refs if not is_wildcard(ref)])
        if self._history and not self._select:
            self._start_history(self._history, refs)

    def resolved(self, batch: Resolution) -> bool:
        self._warehouse.read_ahead(_bearing_on_protection(batch, self._warehouse.bulk.unconfirmed))
        return self.on_batch(batch)

    def _start_history(self, history: JobHistory, refs: Sequence[TableRef]) -> None:
        """A small pipeline is read before the history's first queries are answered, so it gains nothing by this."""
        declared = [self._project.tables[ref] for ref in refs if ref in self._project.tables]
        if len(declared) >= FEWEST_TABLES:
            hiding = [table.ref for table in declared if table.hides_something]
            history.start(hiding, _readers(declared), self._read_copies_ahead)

    def _read_copies_ahead(self, refs: Sequence[TableRef]) -> None:
        """The pipeline's own tables are under way already, or are left to the bulk read."""
        copies = [ref for ref in refs if ref not in self._project.tables]
        listed = worth_listing(copies)
        may_exist = [ref for ref in copies if ref.dataset_ref not in listed or self._warehouse.may_exist(ref)]
        self._warehouse.read_ahead(may_exist)

    def _start_reading(self, refs: list[TableRef]) -> None:
        settings, declared = self._project.config.bigquery, self._project.tables
        if not (settings.read_in_bulk and len(refs) >= FEWEST_TABLES):
            self._warehouse.read_ahead(refs)
            return
        # These will be fetched whatever the query shows, so the quota is used while it runs.
        hiding = _likely_hiding(refs, declared)
        self._warehouse.read_ahead(hiding)
        others = {ref: None for ref in refs if ref not in hiding}
        if len(others) < FEWEST_TABLES:
            self._warehouse.read_ahead(others)
            return
        api = self._warehouse.api
        self._warehouse.bulk.start(lambda: self._trusted(others, read_in_bulk(api, others, settings.billing_project)))

    def _trusted(self, refs: Collection[TableRef], shown: dict[TableRef, LiveTable]) -> dict[TableRef, LiveTable]:
        """Those that seem clean and in sync. The rest are fetched from now on."""
        declared = self._project.tables
        inputs = {ref for table in declared.values() for ref in table.upstreams}
        trusted = {
            ref: live
            for ref, live in shown.items()
            if not _may_start_protection(live, declared.get(ref), is_input=ref in inputs)
            and not _seems_out_of_sync(live, declared.get(ref))
        }
        self._warehouse.read_ahead(ref for ref in refs if ref not in trusted)
        return trusted


def _readers(tables: Iterable[DeclaredTable]) -> dict[TableRef, list[TableRef]]:
    readers: dict[TableRef, list[TableRef]] = {}
    for table in tables:
        for ref in table.upstreams:
            readers.setdefault(ref, []).append(table.ref)
    return readers


def _likely_hiding(refs: Sequence[TableRef], declared: DeclaredTables) -> dict[TableRef, None]:
    """Those that hide a column, and those whose SQL names one of a table that they read. Only the trace can tell."""
    readers = _readers(declared.values())

    def named_by_readers(column: ColumnRef) -> Iterator[ColumnRef]:
        for ref in readers.get(column.table, ()):
            if any(mentions_word(sql, column.path) for sql in declared[ref].sql):
                yield ColumnRef(ref, column.path)

    hidden = (
        ColumnRef(ref, key) for ref, table in declared.items() for key, each in table.columns.items() if each.is_hidden
    )
    likely = {column.table for column in reachable(hidden, named_by_readers)}
    return {ref: None for ref in refs if ref in likely}


def _may_start_protection(live: LiveTable, declared: DeclaredTable | None, *, is_input: bool) -> bool:
    """Someone else may have just tagged an input, or edited a view."""
    is_built = declared is not None and declared.is_built
    if not is_built and (is_input or live.kind.is_view):
        return True
    return any(column.policy_tag for column in live.columns.values())


def _seems_out_of_sync(live: LiveTable, declared: DeclaredTable | None) -> bool:
    """A quick guess that it will be written to, which lets its read overlap the other work."""
    if declared is None:
        return False
    if (declared.description and not live.description) or (declared.owners and not live.labels):
        return True
    is_described = any(column.description for column in declared.columns.values())
    return is_described and not any(column.description for column in live.columns.values())


def _bearing_on_protection(resolution: Resolution, refs: Collection[TableRef]) -> list[TableRef]:
    tables = (*resolution.tables.values(), *resolution.upstreams.values())
    return [table.ref for table in tables if table.ref in refs and may_hold_hidden_values(table)]


def may_hold_hidden_values(table: ResolvedTable) -> bool:
    """A hidden column counts even if the table is not seen to have it, as it may have just been added."""
    if table.blind_spot and table.blind_spot.may_hide:
        return True
    return any(column.decision.status in (Status.HIDDEN, Status.UNKNOWN) for column in table.columns.values())


def _differing(plan: Plan) -> list[TableRef]:
    """With the parents of their keys."""
    findings: tuple[Finding, ...] = (*plan.findings, *plan.resolution.findings)
    refs = {*(change.table for change in plan.changes), *filter(None, (finding.table for finding in findings))}
    parents = {key.parent for ref in refs for key in plan.resolution.table(ref).foreign_keys}
    return sorted(refs | parents)
