"""The result of resolving, which commands read and never work out again."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from types import MappingProxyType
from typing import Self

from governance.findings import Finding
from governance.model import (
    BIGQUERY,
    ColumnRef,
    Decision,
    LiveColumn,
    LiveTable,
    LiveTables,
    ResolvedTable,
    ResolvedTables,
    TableRef,
)
from governance.tag_names import TagInfo, tag_identity


@dataclass(frozen=True)
class Resolution:
    tables: ResolvedTables
    """Those that the run is about."""
    upstreams: ResolvedTables = field(default_factory=dict)
    """The others that they read, at any distance."""
    live: LiveTables = field(default_factory=dict)
    missing: frozenset[TableRef] = frozenset()
    """Those of `tables` that are known not to exist."""
    tags: Mapping[str, TagInfo] = field(default_factory=dict)
    """The policy tags that `tables` have or should have, by tag_identity."""
    findings: tuple[Finding, ...] = ()
    partial: bool = False
    """Only some tables were selected, or some could not be read."""
    irrelevant: frozenset[TableRef] = frozenset()
    """Tables that a script writes to, and that no hidden value reaches. They may be another organisation's.

    Where nothing is hidden, also each dataset that was listed only to find such tables, as project.dataset.*.
    """
    has_history: bool = False
    """The whole of the job history that the config names was read."""
    copies_of_bare_origins: frozenset[ColumnRef] = frozenset()
    """By key: each readable column that a hidden one is copied from, and all of its copies."""
    made_from_bare_origins: tuple[tuple[ResolvedTable, LiveTable], ...] = ()
    """The tables that only jobs have made from those columns. No run writes to them until the origin is hidden."""
    tagged_by_hand: frozenset[ColumnRef] = frozenset()
    """By key: the origins of hidden columns, and undeclared hidden columns, that only someone else's tag protects."""
    drifted: frozenset[ColumnRef] = frozenset()
    """By key: each readable column of a shard that may be a hidden one under another name."""

    def __post_init__(self) -> None:
        # Copied, since a reader's dictionaries change as tables are written.
        for each in fields(self):
            value = getattr(self, each.name)
            if isinstance(value, dict):
                object.__setattr__(self, each.name, MappingProxyType(dict(value)))

    def table(self, ref: TableRef) -> ResolvedTable:
        return self.tables.get(ref) or self.upstreams.get(ref) or ResolvedTable(ref)

    @property
    def in_bigquery(self) -> list[ResolvedTable]:
        return [table for table in self.tables.values() if table.platform == BIGQUERY]

    def with_live(self, tables: LiveTables) -> Self:
        return replace(self, live={**self.live, **tables}) if tables else self

    def with_every_copy(self) -> Self:
        """For listing the copies, and not for judging or changing them."""
        tables = {table.ref: table for table, _ in self.made_from_bare_origins}
        live = {table.ref: table for _, table in self.made_from_bare_origins}
        return replace(self.with_live(live), upstreams={**tables, **self.upstreams})

    def relying_on(self, tagged: Mapping[ColumnRef, LiveTable]) -> Self:
        """With more columns whose tags must be seen to protect them."""
        widened = self.with_live({column.table: live for column, live in tagged.items()})
        return replace(widened, tagged_by_hand=self.tagged_by_hand.union(tagged))

    def is_copy_of_bare_origin(self, column: ColumnRef) -> bool:
        bare = self.copies_of_bare_origins
        return bool(bare) and ColumnRef(column.table, column.path.lower()) in bare

    def holds_hidden(self, column: ColumnRef, decision: Decision, live: LiveColumn | None) -> bool:
        # An exemption by a glob does not hold for such a copy.
        return decision.holds_hidden(live) or self.is_copy_of_bare_origin(column)

    def relevant(self, failures: Iterable[Finding]) -> list[Finding]:
        return [finding for finding in failures if finding.table not in self.irrelevant]

    def tag_title(self, name: str) -> str | None:
        info = self.tags.get(tag_identity(name))
        return info.title if info else None
