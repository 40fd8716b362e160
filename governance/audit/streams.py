"""The raw events tables of dfe-analytics."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from governance.audit.probe import AuditRun
from governance.audit.sql import AuditTable, Window
from governance.bigquery.sql import literal
from governance.events import EventStream
from governance.model import Location, TableRef

TIME = "occurred_at"
ENTITY_EVENTS = ("create_entity", "update_entity", "delete_entity", "import_entity")
MANUAL_EVENTS = ("import_entity", "import_entity_table_check", "initialise_analytics")
"""Sent when somebody runs a backfill or deploys, so they have no usual volume."""
BUILT_IN = (*ENTITY_EVENTS, *MANUAL_EVENTS, "entity_table_check", "web_request")


class Feed(NamedTuple):
    """The calls that read the same events. What one of them configures is not unknown."""

    table: TableRef
    namespace: str | None
    streams: Sequence[EventStream]
    declared_at: Location | None

    def rows(self, table: AuditTable, window: Window) -> str:
        within = table.within(window, TIME)
        return f"{within} AND {table.value('namespace')} = {literal(self.namespace)}" if self.namespace else within

    def __str__(self) -> str:
        return f"{self.table} ({self.namespace})" if self.namespace else str(self.table)


def feeds(run: AuditRun) -> list[Feed]:
    grouped: dict[tuple[TableRef, str | None], list[EventStream]] = defaultdict(list)
    for stream in run.streams:
        if run.selects(stream.table):
            grouped[stream.table, stream.namespace].append(stream)
    return [Feed(*key, streams, streams[0].declared_at) for key, streams in grouped.items()]


def one_of(column: str, names: Sequence[str]) -> str:
    return f"{column} IN ({', '.join(map(literal, dict.fromkeys(names)))})"
