"""What the resolver concludes of one column."""

from __future__ import annotations

from enum import StrEnum

from governance.model.live import LiveColumn
from governance.model.refs import ColumnRef, Location
from governance.model.tables import column_class


class Status(StrEnum):
    HIDDEN = "hidden"
    VISIBLE = "visible"
    EXEMPT = "exempt"
    UNKNOWN = "unknown"


_HIDDEN = Status.HIDDEN
"""Every column is tested for it many times. Looking a member up on its class is several times slower."""


class Reason(StrEnum):
    DEFAULT = "default"
    DECLARED = "declared"
    RECORD = "record"
    """The config says so of a record around it."""
    INHERITED = "inherited"
    READ_THROUGH = "read through"
    """It shows hidden values without storing them, as a view does."""
    LIVE = "live"
    """Someone protected it in BigQuery, and the config does not ask for that."""
    UNDER_VIEW = "under view"
    """A hidden column of a view relies on its protection."""
    ORIGIN = "origin"
    """A hidden column is a copy of it, and only someone else's tag protects it."""
    UNTRACED = "untraced"


@column_class
class Decision:
    """Whether a column is hidden, and why."""

    status: Status = Status.VISIBLE
    reason: Reason = Reason.DEFAULT
    tag: str | None = None
    """A resource name once it has been looked up. None if there is no tag that the column can take."""
    chain: tuple[ColumnRef, ...] = ()
    """From the column where the decision starts to this column's nearest source, or to its record."""
    declared_at: Location | None = None
    exemption: str | None = None
    removes_tag: bool = False
    protected_upstream: bool = False
    """On a view: it reads a hidden column, whose tag BigQuery enforces through the view."""
    only_by: str | None = None
    """For an inherited tag: "condition" or "hashed", if hidden values reach the column in no other way."""

    @property
    def is_hidden(self) -> bool:
        return self.status is _HIDDEN

    @property
    def needs_protection(self) -> bool:
        """Whether a run that leaves the column readable has failed."""
        return self.status is _HIDDEN and self.reason not in (Reason.READ_THROUGH, Reason.LIVE)

    def holds_hidden(self, live: LiveColumn | None) -> bool:
        """As it is today: a column that is declared visible passes its tag on until that is removed."""
        if self.is_hidden:
            return True
        return self.status is not Status.EXEMPT and bool(live and live.is_marked)


VISIBLE = Decision()
UNKNOWN = Decision(Status.UNKNOWN, Reason.UNTRACED)
