"""The pieces of SQL that the checks share: columns, and windows of partitions."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, NamedTuple

from governance.bigquery.partitions import every_partition, required_filter_column
from governance.bigquery.sql import day_start, quote_name, quote_table, uncollated
from governance.findings import Severity
from governance.hints import did_you_mean
from governance.model import Column, LiveTable, ResolvedTable, ancestors

MAX_ROWS = 200_000
LIMIT = f"LIMIT {MAX_ROWS + 1}"

_SMALL_BYTES = 2**30
_INGESTION = "_PARTITIONTIME"
_TIMES = ("TIMESTAMP", "DATETIME", "DATE")


class Unchecked(Exception):
    """Why something cannot be checked."""

    def __init__(self, reason: str, remedy: str | None = None, severity: Severity | None = None) -> None:
        super().__init__(reason)
        self.remedy, self.severity = remedy, severity


class Window(NamedTuple):
    first: date
    last: date

    @property
    def days(self) -> list[date]:
        return [self.first + timedelta(index) for index in range((self.last - self.first).days + 1)]

    def __str__(self) -> str:
        return str(self.last) if self.first == self.last else f"{self.first} to {self.last}"


@dataclass(frozen=True)
class AuditTable:
    """A live table, which every query calls `t`."""

    live: LiveTable
    resolved: ResolvedTable
    resource: Mapping[str, Any]

    @property
    def source(self) -> str:
        return f"{quote_table(self.live.ref)} AS t"

    @property
    def needs_partition_filter(self) -> bool:
        return required_filter_column(self.live, self.resource) is not None

    @property
    def is_small(self) -> bool:
        """The size of a view or an external table says nothing of what a query on it reads."""
        return self.resource.get("type") == "TABLE" and int(self.resource.get("numBytes", 0)) <= _SMALL_BYTES

    def column(self, path: str) -> Column:
        column = self.live.column(path)
        if column is None:
            paths = (each.path for each in self.live.columns.values())
            raise Unchecked(f'{self.live.ref} has no column "{path}".', did_you_mean(path, paths))
        return column

    def value(self, path: str) -> str:
        """A column that has one value in each row."""
        column = self.column(path)
        parts = map(self.column, (path, *ancestors(path)))
        if column.type in ("STRUCT", "JSON", "GEOGRAPHY") or any(each.repeated for each in parts):
            raise Unchecked(f"{self.live.ref}.{column.path} does not hold one plain value in each row.")
        return reference("t", column.path)

    def label(self, path: str) -> str:
        """A column whose values come back as names."""
        value = self.value(path)
        if self.protects(path):
            raise Unchecked(f"{self.live.ref}.{path} is protected, and its values would be shown as names.")
        return uncollated(value) if self.column(path).type == "STRING" else f"SAFE_CAST({value} AS STRING)"

    def protects(self, path: str) -> bool:
        """By a tag that it has, or one that it ought to have."""
        column = self.live.column(path)
        return self.resolved.decision(path).is_hidden or bool(column and column.is_marked)

    def day(self, time: str | None) -> str:
        value, kind = self._time(time)
        if kind == "TIMESTAMP":
            return f"DATE({value}, 'UTC')"
        return value if kind == "DATE" else f"DATE({value})"

    def within(self, window: Window, time: str | None = None) -> str:
        """The rows whose time is in the window, in a form by which BigQuery prunes partitions."""
        partition, end = self.live.partition_column, window.last + timedelta(1)
        if partition is None and self.needs_partition_filter:
            return f"{self._between(time, window.first, end)} AND {self.everything()}"
        if time is None or partition is None or time.lower() == partition.lower():
            return self._between(time, window.first, end)
        # A row is stored when it arrives, which may be a day either side of when it says that it happened.
        stored = self._between(None, window.first - timedelta(1), end + timedelta(1))
        return f"{self._between(time, window.first, end)} AND {stored}"

    def recent(self, window: Window) -> str:
        """The window's partitions, and the one for rows with no time, where tables of versions keep current rows."""
        return f"({self.within(window)} OR {self._time(None)[0]} IS NULL)"

    def everything(self) -> str:
        return every_partition(self.live, self.resource, "t") or "TRUE"

    def _between(self, time: str | None, first: date, end: date) -> str:
        value, kind = self._time(time)
        if value.endswith(_INGESTION):
            # It holds the start of its partition, not the time of the row.
            unit = self.resource["timePartitioning"].get("type")
            first = {"MONTH": first.replace(day=1), "YEAR": first.replace(month=1, day=1)}.get(unit, first)
        return f"{value} >= {day_start(first, kind)} AND {value} < {day_start(end, kind)}"

    def _time(self, time: str | None) -> tuple[str, str]:
        path = time or self.live.partition_column
        if path is None:
            raise Unchecked(f"{self.live.ref} is not partitioned by time.", "Name the column as `time` under `audit`.")
        if path == self.live.partition_column == _INGESTION:
            return f"t.{_INGESTION}", "TIMESTAMP"
        kind = self.column(path).type
        if kind not in _TIMES:
            raise Unchecked(f"{self.live.ref}.{path} is {kind}, not a time.", "Name another `time` column.")
        return self.value(path), kind


class Query(NamedTuple):
    table: AuditTable
    sql: str


def reference(alias: str, path: str) -> str:
    return ".".join([alias, *map(quote_name, path.split("."))])
