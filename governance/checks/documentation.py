"""How much of what is declared has a description."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

from governance.checks.places import declaration
from governance.codes import checks as codes
from governance.config import Config
from governance.findings import Finding, count
from governance.model import ResolvedColumn, ResolvedTable, ResolvedTables


def columns_to_describe(table: ResolvedTable) -> list[ResolvedColumn]:
    """Those that are declared and certain to exist. A record is described by its fields."""
    if table.definition.described_by_package:
        return []
    theirs = table.definition.columns_described_by_package
    records = {key.rpartition(".")[0] for key in table.columns if "." in key}
    return [
        column
        for key, column in table.columns.items()
        if column.declared_at and not column.optional and key not in records and key not in theirs
    ]


@dataclass(frozen=True)
class Coverage:
    """Tables and columns together, each counted once however many tables are generated from it."""

    by_dataset: dict[str, Counter[str]]
    gaps: list[tuple[ResolvedTable, ResolvedColumn | None]]
    total: int

    @classmethod
    def of(cls, tables: ResolvedTables) -> "Coverage":
        items: dict[Hashable, tuple[ResolvedTable, ResolvedColumn | None]] = {}
        ours = (table for table in tables.values() if not table.definition.described_by_package)
        for table in sorted(ours, key=lambda each: not each.definition.is_main_output):
            for column in (None, *columns_to_describe(table)):
                items.setdefault(declaration(table, column), (table, column))
        by_dataset = defaultdict[str, Counter[str]](lambda: Counter(described=0, undescribed=0))
        gaps = []
        for table, group in groupby(items.values(), itemgetter(0)):
            listed = list(group)
            bare = [(table, column) for _, column in listed if not (column or table).description]
            counts = by_dataset[f"{table.ref.project}.{table.ref.dataset}"]
            counts["described"] += len(listed) - len(bare)
            counts["undescribed"] += len(bare)
            gaps += bare
        return cls(dict(by_dataset), gaps, len(items))

    @property
    def percent(self) -> int:
        """Rounded down, so that 100 means all."""
        return 100 * (self.total - len(self.gaps)) // self.total if self.total else 100


def check_coverage(coverage: Coverage, config: Config) -> Iterator[Finding]:
    """A figure that a team can watch, and then hold with check.min_coverage."""
    if not coverage.gaps:
        return
    described, least = coverage.total - len(coverage.gaps), config.check.min_coverage
    too_low = 100 * described < least * coverage.total
    ((worst, gaps),) = Counter(table.ref for table, _ in coverage.gaps).most_common(1)
    code = codes.COVERAGE_TOO_LOW if too_low else codes.COVERAGE
    minimum = f", and check.min_coverage is {least:g}%" if too_low else ""
    yield code(
        f"Descriptions cover {coverage.percent}% of the declared tables and columns "
        f"({described:,} of {coverage.total:,}){minimum}.",
        f"Start with {worst}, which lacks {count(gaps, 'description')}.",
        at=next((column or table).declared_at for table, column in coverage.gaps if table.ref == worst),
    )
