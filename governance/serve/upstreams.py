"""What serve knows of the tables that repairs read, so that each repair need fetch only its own."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from threading import Lock

from governance.bigquery.warehouse import Warehouse
from governance.model import LiveTable, LiveTables, TableRef

TRUSTED_SECONDS = 600
"""A table's event says when it has changed. One that has been relied on is read again after this, in case none came."""
_MOST_TABLES = 50_000


@dataclass
class _Known:
    table: LiveTable
    read_at: float
    is_relied_on: bool = False


class Upstreams:
    """Safe to share between threads."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._known: dict[TableRef, _Known] = {}
        self._relied_on: dict[TableRef, set[TableRef]] = {}
        """For a table, the known ones that its last repair took on trust."""

    def __contains__(self, ref: TableRef) -> bool:
        return ref in self._known

    def start_repair(self, refs: Collection[TableRef]) -> set[TableRef]:
        """Gives the set to pass to `get`."""
        relied_on: set[TableRef] = set()
        with self._lock:
            self._relied_on |= dict.fromkeys(refs, relied_on)
            _trim(self._relied_on)
        return relied_on

    def get(self, ref: TableRef, relied_on: set[TableRef]) -> LiveTable | None:
        with self._lock:
            known = self._known.get(ref)
            if known is None:
                return None
            known.is_relied_on = True
            relied_on.add(ref)
            return known.table

    def keep(self, tables: LiveTables, gone: Iterable[TableRef]) -> set[TableRef]:
        """Gives the tables to repair again, as their last repair relied on one that has changed."""
        changed = set()
        with self._lock:
            for ref in gone:
                self._known.pop(ref, None)
            for ref, table in tables.items():
                known = self._known.get(ref)
                if known and _is_older(table, known.table):
                    continue
                if known and _lineage_of(table) != _lineage_of(known.table):
                    changed.add(ref)
                self._known[ref] = _Known(table, time.monotonic())
            _trim(self._known)
            readers = self._relied_on.items() if changed else ()
            return {ref for ref, relied_on in readers if not changed.isdisjoint(relied_on)}

    def due(self) -> list[TableRef]:
        oldest = time.monotonic() - TRUSTED_SECONDS
        with self._lock:
            return [ref for ref, known in self._known.items() if known.is_relied_on and known.read_at < oldest]


class RepairWarehouse(Warehouse):
    """The tables under repair are always fetched, since their protection is judged."""

    def rely_on(self, upstreams: Upstreams, own: Collection[TableRef]) -> None:
        self._upstreams = upstreams
        self._own = {ref.lower() for ref in own}
        self._relied_on = upstreams.start_repair(own)

    def _remembered(self, ref: TableRef) -> LiveTable | None:
        if ref in self.live or ref.lower() in self._own:
            return self.live.get(ref)
        return self._upstreams.get(ref, self._relied_on)


def _is_older(table: LiveTable, known: LiveTable) -> bool:
    """Answers can arrive out of order."""
    return bool(table.modified and known.modified and table.modified < known.modified)


def _lineage_of(table: LiveTable) -> tuple[object, ...]:
    """All that decides the tags of its copies."""
    columns = [replace(column, description=None) for column in table.columns.values()]
    return table.kind, table.view_query, table.names_view_columns, table.base, columns


def _trim(tables: dict[TableRef, _Known] | dict[TableRef, set[TableRef]]) -> None:
    while len(tables) > _MOST_TABLES:
        del tables[next(iter(tables))]
