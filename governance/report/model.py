"""The result of a command, which every format renders."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from governance.config import DEFAULT_NAME
from governance.findings import Finding, Severity
from governance.plan.access import AccessChange
from governance.plan.changes import Change
from governance.printable import one_line
from governance.report.checklist import Check
from governance.report.impact import Impact
from governance.report.inventory import Inventory
from governance.report.queue import Queue


@dataclass(frozen=True)
class BarChart:
    """Stacked bars: for each label, a count for each segment."""

    title: str
    bars: Mapping[str, Mapping[str, int]]


@dataclass(frozen=True)
class LineChart:
    """A series against its expected values, with some points marked."""

    title: str
    labels: tuple[str, ...]
    values: tuple[float, ...]
    expected: tuple[float, ...]
    marked: tuple[int, ...]
    unit: str = ""


@dataclass(frozen=True)
class Report:
    command: str
    headline: str
    """One sentence on the outcome. Text output ends with it."""
    findings: tuple[Finding, ...] = ()
    changes: tuple[Change, ...] = ()
    """Planned or, if `applied`, made."""
    applied: bool = False
    summary: Mapping[str, int] = field(default_factory=dict)
    """Counts, by snake_case name."""
    body: str | None = None
    """Plain text to show as it is, such as SQL or suggested config."""
    data: Mapping[str, Any] = field(default_factory=dict)
    """Further keys of the JSON object."""
    charts: tuple[BarChart | LineChart, ...] = ()
    waived: tuple[tuple[Finding, str], ...] = ()
    """Findings that the config waives, each with its reason."""
    needs_action: bool = False
    """Exit with 1 even without an error: pending changes, or unprotected columns."""
    needs_review: bool = False
    """It passes, but shows a change that a person should look at."""
    stop_status: int | None = None
    """The exit status of a command that ended early."""
    config_file: str = DEFAULT_NAME
    """Where to point a finding that has no file of its own."""
    coverage: tuple[str, ...] = ()
    """Sentences on what the run covered, and on what it did not look at."""
    inventory: Inventory | None = None
    access_changes: tuple[AccessChange, ...] = ()
    """To taxonomies, their tags and their readers."""
    impacts: tuple[Impact, ...] = ()
    queue: Queue | None = None
    """Some of the findings again, as the terminal and the HTML page lay them out."""
    checks: tuple[Check, ...] = ()
    """A checklist. It holds all the findings, and the terminal shows it in their place."""

    @property
    def stopped(self) -> bool:
        """If so, the lack of a finding means nothing."""
        return self.stop_status is not None

    @property
    def exit_status(self) -> int:
        if self.stop_status:
            return self.stop_status
        if any(finding.code.incomplete for finding in self.findings):
            return 3
        return int(self.needs_action or any(finding.severity is Severity.ERROR for finding in self.findings))

    def raise_for_status(self) -> None:
        """For a scheduler's task, which fails only by raising."""
        if self.exit_status:
            errors = (f"{each.code.name}: {each.message}" for each in self.findings if each.severity is Severity.ERROR)
            raise RuntimeError("\n".join(map(one_line, [self.headline, *errors])))

    @property
    def ordered_findings(self) -> list[Finding]:
        """Most serious first, and otherwise as they were found."""
        return sorted(self.findings, key=lambda finding: list(Severity).index(finding.severity))

    @property
    def unqueued_findings(self) -> list[Finding]:
        queued = set(self.queue.findings) if self.queue else set()
        return [finding for finding in self.ordered_findings if finding not in queued]

    def without_repeats(self) -> "Report":
        """For a format that lists an inventory's columns, less the findings that say the same again."""
        if self.inventory is None:
            return self
        # By code and message, since a team's own severity makes the findings unequal.
        stated = {(each.code, each.message) for each in self.inventory.stated}
        findings = tuple(each for each in self.findings if (each.code, each.message) not in stated)
        waived = tuple((each, reason) for each, reason in self.waived if (each.code, each.message) not in stated)
        return replace(self, findings=findings, waived=waived)
