"""Findings: everything that the tool has to tell a person, in one shape."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import Any

from governance.model import ColumnRef, Location, TableRef
from governance.printable import one_line


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    INFO = "info"


class Cause(Enum):
    """Tells apart the findings of one code that `doctor` has different remedies for."""

    UNSET_VARIABLE = auto()
    """About the variable."""
    VARIABLE_NOT_A_URL = auto()
    """About the variable."""
    MISSING_EXTRA = auto()
    """About the name of this package's extra."""
    UNCOMPILED_RELEASE = auto()
    """About the resource name of Dataform's release configuration."""
    UNDECLARED_TAG = auto()
    """About the tag's display name."""

    # What a wrong file is.
    DATAFORM_GRAPH = auto()
    DBT_MANIFEST = auto()
    OTHER_DBT_FILE = auto()

    # DataHub's faults.
    UNSENDABLE_HEADER = auto()
    UNTRUSTED_CERTIFICATE = auto()
    NOT_METADATA_SERVICE = auto()
    TOO_OLD_TO_PATCH = auto()
    LISTING_REFUSED = auto()
    OTHER_RECORD_FORMAT = auto()


@dataclass(frozen=True, slots=True)
class Code:
    """A kind of finding. Call it to make one."""

    name: str
    severity: Severity
    summary: str
    incomplete: bool = False
    """A service failed, so the work is incomplete: exit status 3."""
    fixed: bool = False
    """It can be neither waived nor given another severity."""
    needs_reason: bool = False
    """As an error, it means that a hidden value may be readable. Only a waiver settles that, and no severity."""

    @property
    def is_adjustable(self) -> bool:
        """Whether the config may name it under `findings`."""
        return not (self.fixed or self.incomplete)

    def __call__(
        self,
        message: str,
        remedy: str | None = None,
        *,
        table: TableRef | None = None,
        column: str | None = None,
        at: Location | None = None,
        severity: Severity | None = None,
        cause: Cause | None = None,
        about: str = "",
        **details: Any,
    ) -> Finding:
        return Finding(self, severity or self.severity, message, remedy, table, column, at, details, (), cause, about)


@dataclass(frozen=True, slots=True)
class Finding:
    code: Code
    severity: Severity
    message: str
    remedy: str | None = None
    table: TableRef | None = None
    column: str | None = None
    at: Location | None = None
    details: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """Further JSON values, such as a scan's category and confidence."""
    also: tuple[ColumnRef, ...] = field(default=(), compare=False)
    """Other columns that it is about. It is waived only if they all are."""
    cause: Cause | None = field(default=None, compare=False)
    about: str = field(default="", compare=False)
    """The name of what is at fault, for a remedy to use. Unlike `details`, no report shows it or the cause."""


class Stop(Exception):
    """The run cannot go on, for these reasons."""

    exit_status: int
    headline: str

    def __init__(self, *findings: Finding) -> None:
        lines = (f"{each.at}: {each.message}" if each.at else each.message for each in findings)
        super().__init__("\n".join(map(one_line, lines)))
        self.findings = findings


class InputError(Stop):
    """Bad config or usage."""

    exit_status = 2
    headline = "Stopped. Nothing was written."


class ServiceError(Stop):
    """A service failed."""

    exit_status = 3
    headline = "Stopped. The work is incomplete."


def first_few(items: Sequence[object], most: int) -> str:
    named = ", ".join(map(str, items[:most]))
    return f"{named} and {len(items) - most:,} more" if len(items) > most else named


def count(number: int, noun: str, plural: str | None = None) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {plural or noun + 's'}"
