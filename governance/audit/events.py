"""The tables of an `audit.events` entry."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from governance.audit.probe import AuditRun, Gap
from governance.audit.screening import NOT_A_VERSION, screened
from governance.audit.sql import AuditTable, Query, Unchecked
from governance.bigquery.sql import literal
from governance.config.audit import EventTable
from governance.config.rules import is_glob
from governance.model import Location, TableRef

NO_TEXT = "''"


class EventTables(NamedTuple):
    settings: EventTable
    ref: TableRef
    """Its name may be a glob."""
    at: Location

    def name(self, table: AuditTable) -> str:
        if self.settings.name is None:
            return literal(table.live.ref.name)
        return f"COALESCE({screened(table.label(self.settings.name))}, '(no name)')"

    def platform(self, table: AuditTable) -> str:
        column = self.settings.platform
        return f"COALESCE({screened(table.label(column))}, '')" if column else NO_TEXT

    def version(self, table: AuditTable) -> str:
        column = self.settings.version
        return f"COALESCE({screened(table.label(column), pattern=NOT_A_VERSION)}, '')" if column else NO_TEXT


def entries(run: AuditRun) -> Iterator[EventTables]:
    for index, settings in enumerate(run.config.audit.events):
        entry = EventTables(settings, TableRef.parse(settings.table), run.config.where("audit", "events", index))
        if not run.select or run.selects(*_refs(run, entry)):
            yield entry


def entry_queries(run: AuditRun, entry: EventTables, sql: Callable[[AuditTable], str]) -> tuple[list[Query], list[Gap]]:
    """A query for each of the entry's tables. One that lacks a column does not stop the others."""
    refs = _refs(run, entry)
    run.live.read(refs)
    if not refs:
        return [], [Gap(str(entry.ref), Unchecked("No table has such a name."), at=entry.at)]
    queries, gaps = [], []
    for ref in refs:
        try:
            table = run.table(ref)
            queries.append(Query(table, sql(table)))
        except Unchecked as reason:
            gaps.append(Gap(f"the events in {ref}", reason, ref, entry.at))
    return queries, gaps


def _refs(run: AuditRun, entry: EventTables) -> list[TableRef]:
    if not is_glob(entry.ref.name):
        return [entry.ref]
    found = (ref for ref in run.live.tables(*entry.ref.dataset_ref) if ref.matches(entry.ref.name))
    return sorted(ref for ref in found if not any(map(ref.matches, entry.settings.exclude)))
