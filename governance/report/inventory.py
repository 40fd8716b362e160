"""A dated statement of where hidden values are, and the words that its formats share."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from governance.access import Readers
from governance.findings import Finding, first_few
from governance.model import ColumnRef, Location, MadeBy, TableRef
from governance.printable import one_line


class Protection(StrEnum):
    """Most urgent first."""

    READABLE = "readable"
    UNKNOWN = "unknown"
    EXEMPT = "exempt"
    PROTECTED = "protected"
    ABSENT = "absent"
    """The column is not in BigQuery, so it holds nothing."""


WILDCARD = "wildcard"
URGENCY = {status: rank for rank, status in enumerate(Protection)}


class Exemption(StrEnum):
    """The setting that gives the reason."""

    NOT_PII = "not_pii"
    HASH = "exempt_hashes"
    WAIVER = "waiver"


_EXEMPTION_WORDS = {
    Exemption.NOT_PII: "Not personal data",
    Exemption.HASH: "A hash",
    Exemption.WAIVER: "Waived",
}


class Verdict(NamedTuple):
    status: Protection
    reason: str
    """A sentence on why. For an exemption, the reason that the config gives."""
    tag: str | None = None
    """The policy tag that it has in BigQuery, by display name where that is known."""
    exemption: Exemption | None = None
    waiver: str | None = None
    """For an unknown column, the reason why the config accepts that."""
    remedy: str | None = None
    readers: Readers | None = None
    """Those of its policy tag."""

    @property
    def needs_action(self) -> bool:
        return self.status is Protection.READABLE or (self.status is Protection.UNKNOWN and not self.waiver)


class Step(NamedTuple):
    source: ColumnRef
    use: str


@dataclass(frozen=True, slots=True)
class Entry:
    """One column that holds a hidden value, may hold one, or is exempt."""

    column: ColumnRef
    kind: str
    """Of its table: table, view, wildcard and so on."""
    verdict: Verdict
    sources: tuple[Step, ...] = ()
    """The columns of the inventory that fill it, one step up."""
    origins: tuple[ColumnRef, ...] = ()
    """Where its hidden values start, which may be here. Several date shards go by their family's name."""
    is_origin: bool = False
    declared_at: Location | None = None
    made_by: MadeBy | None = None

    @property
    def is_wildcard(self) -> bool:
        """It only stands for its shards. Where they could not be listed, it is all that is known of them."""
        return self.kind == WILDCARD and not self.is_origin


class BlindSpot(NamedTuple):
    """Something that the statement cannot vouch for."""

    message: str
    finding: Finding | None = None
    waiver: str | None = None
    needs_action: bool = False


@dataclass(frozen=True)
class Inventory:
    as_of: datetime
    environment: str | None
    select: tuple[str, ...]
    entries: tuple[Entry, ...]
    """Most urgent first. Wildcards and absent columns are here too, since values pass through them."""
    blind_spots: tuple[BlindSpot, ...]
    stated: frozenset[Finding] = frozenset()
    """The findings that only repeat an entry."""

    @property
    def columns(self) -> list[Entry]:
        """Those that exist, or may."""
        return [each for each in self.entries if each.verdict.status is not Protection.ABSENT and not each.is_wildcard]

    @property
    def absent(self) -> list[Entry]:
        return [each for each in self.entries if each.verdict.status is Protection.ABSENT and not each.is_wildcard]

    @property
    def readers(self) -> dict[str, Readers]:
        """By tag. One display name can stand for a tag in each location."""
        found: dict[str, Readers] = {}
        for tag, readers in dict.fromkeys((each.verdict.tag, each.verdict.readers) for each in self.columns):
            if tag and readers is not None:
                known = found.get(tag, readers)
                both = tuple(dict.fromkeys((*known.found, *readers.found)))
                found[tag] = Readers(both, known.is_whole and readers.is_whole)
        return dict(sorted(found.items()))

    def having(self, status: Protection) -> list[Entry]:
        return [entry for entry in self.columns if entry.verdict.status is status]

    @property
    def needs_action(self) -> bool:
        is_open = any(entry.verdict.needs_action for entry in self.columns)
        return is_open or any(spot.needs_action for spot in self.blind_spots)


class TableColumns(NamedTuple):
    """The columns of one table that have the same verdict."""

    table: TableRef
    verdict: Verdict
    made_by: MadeBy | None
    paths: list[str]


def by_table(entries: Iterable[Entry]) -> list[TableColumns]:
    grouped: dict[tuple[TableRef, Verdict, MadeBy | None], list[str]] = {}
    for entry in entries:
        grouped.setdefault((entry.column.table, entry.verdict, entry.made_by), []).append(entry.column.path)
    return [TableColumns(*shared, paths) for shared, paths in grouped.items()]


def tally(statuses: Iterable[Protection]) -> dict[Protection, int]:
    counts = Counter(statuses)
    return {status: counts[status] for status in Protection if counts[status]}


def tally_text(counts: dict[Protection, int]) -> str:
    return ", ".join(f"{number:,} {status}" for status, number in counts.items())


def why_and_by_whom(verdict: Verdict, made_by: MadeBy | None) -> str:
    return f"{why(verdict)} Made by {made_by}." if made_by else why(verdict)


def why(verdict: Verdict) -> str:
    """The reason, with the setting or the waiver that stands behind it."""
    if verdict.exemption:
        return f"{_EXEMPTION_WORDS[verdict.exemption]}: {verdict.reason}"
    return f"{verdict.reason} Waived: {verdict.waiver}" if verdict.waiver else verdict.reason


def in_brief(verdict: Verdict) -> str:
    """For a protected column its tag says enough."""
    return verdict.tag if verdict.status is Protection.PROTECTED and verdict.tag else why(verdict)


def readers_text(readers: Readers, most: int = 50) -> str:
    if not readers.found:
        return "nobody that can be seen" if readers.is_whole else "not checked"
    return first_few(readers.found, most) + ("" if readers.is_whole else "; not all were checked")


def readers_json(readers: Readers) -> list[dict[str, str]]:
    return [{"member": each.member, "access": each.level, "through": each.through} for each in readers.found]


def inventory_json(inventory: Inventory) -> dict[str, Any]:
    return {
        "as_of": inventory.as_of.isoformat(timespec="seconds"),
        "environment": inventory.environment,
        "select": list(inventory.select),
        "columns": list(map(entry_json, inventory.columns)),
        "absent_columns": list(map(entry_json, inventory.absent)),
        "blind_spots": list(map(blind_spot_json, inventory.blind_spots)),
    }


def entry_json(entry: Entry) -> dict[str, Any]:
    verdict, at = entry.verdict, entry.declared_at
    return column_json(entry.column) | {
        "status": verdict.status.value,
        "reason": one_line(verdict.reason),
        "tag": verdict.tag,
        "readers": verdict.readers and readers_json(verdict.readers),
        "exemption": verdict.exemption,
        "waiver": verdict.waiver and one_line(verdict.waiver),
        "remedy": verdict.remedy,
        "table_type": entry.kind,
        "is_origin": entry.is_origin,
        "origins": list(map(column_json, entry.origins)),
        "sources": [column_json(source) | {"use": use} for source, use in entry.sources],
        **(entry.made_by.details if entry.made_by else dict.fromkeys(("account", "made_at", "job"))),
        "file": at and at.file,
        "line": at and at.line,
    }


def blind_spot_json(spot: BlindSpot) -> dict[str, Any]:
    finding = spot.finding
    return {
        "message": one_line(spot.message),
        "code": finding and finding.code.name,
        "table": finding and finding.table and str(finding.table),
        "column": finding and finding.column,
        "waiver": spot.waiver and one_line(spot.waiver),
        "needs_action": spot.needs_action,
    }


def column_json(column: ColumnRef) -> dict[str, Any]:
    return {"table": str(column.table), "column": column.path}
