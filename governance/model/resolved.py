"""A table as it should be."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from typing import Any, NamedTuple

from governance.model.decisions import UNKNOWN, VISIBLE, Decision, Reason
from governance.model.declared import ConfiguredColumn, ConfiguredTable, Ruled
from governance.model.live import LiveTable
from governance.model.refs import ColumnRef, TableRef
from governance.model.tables import ancestors, column_class


class Access(Enum):
    """How far a run may change a table."""

    KEEP = auto()
    """It is the table's keeper, and may replace and remove values."""
    FILL = auto()
    """It sets tags and fills gaps. Only a value that a rule gives replaces another."""
    NONE = auto()
    """The table belongs to another environment. It is judged, and never written."""

    def may_replace(self, ruled: frozenset[Ruled], values: Iterable[Ruled]) -> bool:
        return self is Access.KEEP or (self is Access.FILL and not ruled.isdisjoint(values))


class ColumnSource(NamedTuple):
    column: ColumnRef
    use: str
    """Copied, computed, hashed, condition or untraced."""
    keys: tuple[str, ...] = ()
    """The literal keys that the query picks from a key and value array."""
    is_served: bool = True
    """False if a view should read it, but its live definition does not."""


class MadeBy(NamedTuple):
    """A job in BigQuery's history."""

    at: datetime
    account: str
    id: str

    @property
    def details(self) -> dict[str, Any]:
        """For JSON."""
        return {"account": self.account, "made_at": self.at.isoformat(timespec="seconds"), "job": self.id}

    def __str__(self) -> str:
        return f"{self.account} at {self.at:%Y-%m-%d %H:%M} UTC"


class BlindSpot(NamedTuple):
    """Why a table's values could not all be traced."""

    reason: str
    may_hide: bool = False
    """Hidden values may reach the table this way."""
    hidden_input: TableRef | None = None


@column_class
class ResolvedColumn(ConfiguredColumn):
    decision: Decision = VISIBLE
    sources: tuple[ColumnSource, ...] = ()
    """Where its values come from, one step up."""
    is_output: bool = False
    """The table's SQL gives it."""
    description_inherited: bool = False
    """An inherited description only fills a gap, or replaces the outdated one."""
    outdated_description: str | None = None
    """Its live text, if that is what its source said before an edit."""
    tag_alias: str | None = None
    pii_marker: str | None = None
    """How the pipeline calls it personal without hiding it, such as "its meta has contains_pii"."""
    job_sources: tuple[ColumnSource, ...] = ()
    """The hidden columns that jobs have filled it from. A table between that has since gone is passed over."""
    copied_from: tuple[ColumnRef, ...] = field(default=(), kw_only=True)
    """For a scan only: the sources whose very values it has, at most cast, tidied or chosen."""
    is_accounted_for: bool = field(default=False, kw_only=True)
    """For a scan only: all its values come from `sources`. With none, it is a count or a constant."""

    @property
    def all_sources(self) -> tuple[ColumnSource, ...]:
        """Each column once, though the history also has the pipeline's own jobs."""
        known = {source.column for source in self.sources} if self.job_sources else ()
        return (*self.sources, *(source for source in self.job_sources if source.column not in known))

    @property
    def must_exist(self) -> bool:
        """If the table lacks a column that is hidden by name, the name is likely a typo for one that is readable."""
        is_by_name = self.decision.reason not in (Reason.RECORD, Reason.INHERITED)
        return self.decision.needs_protection and is_by_name and not self.optional


@dataclass(frozen=True, slots=True)
class ResolvedTable(ConfiguredTable[ResolvedColumn]):
    """What is declared, with what lineage and mirrors add, and a decision for each column."""

    unbuilt_columns: Mapping[str, ResolvedColumn] = field(default_factory=dict)
    """Those that its SQL gives, but that nothing else mentions and the live table lacks."""
    blind_spot: BlindSpot | None = None
    is_in_scope: bool = True
    """False for a table that no run writes to."""
    access: Access = Access.KEEP
    has_all_columns: bool = False
    """BigQuery or its SQL shows that it has no other columns."""
    made_by: MadeBy | None = None
    """For a copy that nothing declares, the job that put hidden values in it."""
    guessed_inputs: tuple[TableRef, ...] = ()
    """It takes their tags because of its name alone, which is no lineage."""

    @property
    def is_read_only_copy(self) -> bool:
        """A job made it where no run may set a tag. One finding then names all its untagged columns."""
        return self.made_by is not None and self.access is Access.NONE

    def may_replace(self, *values: Ruled) -> bool:
        """Whether someone else's value may be replaced or removed. With FILL, a rule must give one of `values`."""
        return self.access.may_replace(self.ruled, values)

    def decision(self, path: str) -> Decision:
        """For any column. One that is not listed, such as a field added since, has its record's."""
        key = path.lower()
        if key in self.columns:
            return self.columns[key].decision
        for each in ancestors(key):
            if each in self.columns:
                return self.columns[each].decision
        # A table may hold a record flattened, with user__email for user.email.
        for each in ancestors(key, "__"):
            record = self.columns.get(each)
            if record and record.is_record and record.decision.is_hidden:
                return record.decision
        return UNKNOWN if self.blind_spot and self.blind_spot.may_hide else VISIBLE

    def columns_with(self, live: LiveTable) -> Iterator[ResolvedColumn]:
        """Its own columns, and any others of the live table that a record decides for, as after a rebuild."""
        yield from self.columns.values()
        for key, column in live.columns.items():
            if key not in self.columns and ("." in key or "__" in key):
                yield ResolvedColumn(column.path, optional=True, decision=self.decision(key))

    @property
    def needs_protection(self) -> bool:
        return any(column.decision.needs_protection for column in self.columns.values())


ResolvedTables = Mapping[TableRef, ResolvedTable]
