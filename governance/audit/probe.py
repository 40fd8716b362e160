"""What every check is made of."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any, NamedTuple

from governance.audit.sql import AuditTable, Query, Unchecked, Window
from governance.codes import audit as codes
from governance.config import Config
from governance.events import EventStream
from governance.findings import Code, Finding, Severity
from governance.model import DeclaredTables, Location, TableRef
from governance.report.model import LineChart
from governance.resolve.reader import TableReader
from governance.resolve.resolver import Resolver

Row = Mapping[str, Any]

NEEDS_READER = "Run it as an account with the Fine-Grained Reader role on the column's tag."
LOOKS_MASKED = 10
"""From this many rows on, a protected key that is wrong in every one is more likely masked than false."""


class Measured(NamedTuple):
    """Figures that are worth having even when nothing is wrong."""

    line: str
    figures: Mapping[str, Any]


Outcome = Finding | LineChart | Measured


@dataclass(frozen=True)
class Probe:
    """Queries, and the judge of their rows. The judge raises Unchecked if the rows settle nothing."""

    subject: str
    window: Window | None
    queries: Sequence[Query]
    judge: Callable[[list[Row]], Iterable[Outcome]]
    reads_protected: bool = False
    """It counts the values of a protected column, which the account may rightly be refused."""
    if_refused: "Probe | None" = None
    """A narrower probe, for an account that may not run this one."""
    is_small: bool = False
    """It is one query on small tables, and gives only counts, so it may share a query with others."""

    @property
    def table(self) -> TableRef:
        return self.queries[0].table.live.ref


@dataclass(frozen=True)
class Gap:
    """Something that was not checked."""

    subject: str
    reason: Unchecked
    table: TableRef | None = None
    at: Location | None = None
    severity: Severity | None = None
    code: Code = codes.NOT_CHECKED

    @property
    def finding(self) -> Finding:
        return self.code(
            f"Not checked: {self.subject}. {self.reason}",
            self.reason.remedy,
            table=self.table,
            at=self.at,
            severity=self.severity or self.reason.severity,
        )


@dataclass(frozen=True)
class AuditRun:
    """What a run has to work with."""

    config: Config
    declared: DeclaredTables
    resolver: Resolver
    streams: Sequence[EventStream]
    live: TableReader
    resources: Mapping[TableRef, Mapping[str, Any]]
    """The raw resource of each table that `live` has read."""
    today: date
    until: date | None = None
    whole_tables: bool = False
    select: Sequence[str] = ()
    _tables: dict[TableRef, AuditTable] = field(default_factory=dict, init=False)

    def window(self, days: int, *, with_today: bool = False) -> Window:
        """Whole UTC days. Today is unfinished, so it is added only where a part of a day does not mislead."""
        last = self.until or self.today - timedelta(1)
        return Window(last - timedelta(days - 1), self.today if with_today and not self.until else last)

    def selects(self, *refs: TableRef) -> bool:
        return not self.select or any(ref.matches(pattern) for ref in refs for pattern in self.select)

    def table(self, ref: TableRef) -> AuditTable:
        if ref not in self._tables:
            self._tables[ref] = self._resolved(ref)
        return self._tables[ref]

    def _resolved(self, ref: TableRef) -> AuditTable:
        live = self.live.read([ref]).get(ref)
        if live is None:
            raise Unchecked(f"{ref} does not exist, or cannot be read.")
        _, resolution = next(self.resolver.each([live]))
        return AuditTable(live, resolution.table(ref), self.resources[ref])


def percent(part: float, whole: float) -> str:
    """Never rounded to none or to all, unless it is."""
    value = 100 * part / whole
    if 99.9 < value < 100:
        return "over 99.9%"
    return "under 0.001%" if 0 < value < 0.001 else f"{value:.3g}%"
