"""A scan's findings as a work queue: each origin once, with its copies, and the most urgent table first."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlencode

from governance.findings import Finding, count
from governance.model import TableRef


class Rule(NamedTuple):
    """One column's line in governance.yaml. Each part is YAML already."""

    match: str
    column: str
    setting: str


@dataclass(frozen=True)
class Item:
    """What takes one decision."""

    finding: Finding
    copies: tuple[Finding, ...]
    noun: str
    """Its category in words."""
    is_known: bool
    """It is hidden already and only lacks its tag, so there is nothing to decide."""
    remedy: str | None
    """Unless it is the queue's own."""
    to_hide: tuple[Rule, ...]
    """Empty if no rule can protect it."""
    to_exempt: tuple[Rule, ...]
    """Without a setting, since that is the person's reason."""

    @property
    def findings(self) -> tuple[Finding, ...]:
        return (self.finding, *self.copies)

    @property
    def certainty(self) -> str:
        return "known" if self.is_known else str(self.finding.details["confidence"])


@dataclass(frozen=True)
class QueuedTable:
    ref: TableRef
    newest: TableRef
    """For a family of shards, the one to open."""
    owners: tuple[str, ...]
    rows: int | None
    items: tuple[Item, ...]

    @property
    def console_url(self) -> str:
        project, dataset, name = self.newest
        query = urlencode({"p": project, "d": dataset, "t": name, "page": "table"}, errors="replace")
        return f"https://console.cloud.google.com/bigquery?{query}"

    @property
    def facts(self) -> list[str]:
        size = [count(self.rows, "row")] if self.rows is not None else []
        return size + ([f"owned by {', '.join(self.owners)}"] if self.owners else [])


@dataclass(frozen=True)
class Queue:
    tables: tuple[QueuedTable, ...]
    remedy: str
    default_tag: tuple[str, ...]
    """The lines of governance.yaml that `hidden: true` needs."""

    @property
    def findings(self) -> Iterator[Finding]:
        return (finding for table in self.tables for item in table.items for finding in item.findings)
