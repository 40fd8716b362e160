"""The words for a report's values, shared by the formats that lay them out in rows."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from governance.findings import Finding, Severity, count
from governance.plan.access import AccessChange
from governance.plan.changes import Change, Value
from governance.printable import one_line, remedy_lines
from governance.report.model import Report

IMPACT_TITLE = "What will break"
_SEVERITY_NOUNS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.INFO: "note"}


def value_text(value: Value) -> str:
    if value is None:
        return ""
    return f"({', '.join(value)})" if isinstance(value, tuple) else str(value)


def new_text(change: Change) -> str:
    return change.tag_title or value_text(change.new)


def action(change: Change) -> str:
    if change.removes:
        return f"remove {change.aspect}"
    return f"add {change.aspect}" if change.old is None else f"replace {change.aspect}"


def origin(change: Change) -> str:
    """The way by which a column inherits its tag."""
    return " → ".join(map(str, change.chain))


def split_changes(report: Report) -> tuple[list[Change], list[Change]]:
    """Those that protect a readable column, and the rest. Of the rest, those that take a tag away come first."""
    protecting = [change for change in report.changes if change.protects]
    others = [change for change in report.changes if not change.protects]
    return protecting, sorted(others, key=lambda each: not each.untags)


def access_changes(report: Report) -> list[AccessChange]:
    """Grants first, since they widen access."""
    return sorted(report.access_changes, key=lambda change: not change.grants)


def access_title(report: Report) -> str:
    return "Access that was changed" if report.applied else "Access to change"


def access_subject(change: AccessChange) -> str:
    return f"{change.title} ({change.place.project}, {change.place.location})"


def change_titles(report: Report) -> tuple[str, str]:
    """The headings for the two lists of split_changes."""
    if report.applied:
        protecting, rest = "Hidden columns that were protected", "changes made"
    else:
        protecting, rest = "Hidden columns that are readable now", "planned changes"
    if any(change.protects for change in report.changes):
        return protecting, f"Other {rest}"
    return protecting, rest.capitalize()


def detail_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(detail_text, value))
    if isinstance(value, dict | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value)


def pieces(text: str) -> list[tuple[str, bool]]:
    """A headline or a remedy in pieces, each with whether it is `code`."""
    # Code that holds a backtick stands between two.
    parts = re.split("(``.+?``|`[^`]+`)", text)
    return [(part.strip("`"), True) if index % 2 else (part, False) for index, part in enumerate(parts)]


def label(name: str) -> str:
    return name.replace("_", " ")


def tally(findings: Iterable[Finding]) -> dict[Severity, str]:
    """Such as "2 errors", for each severity that they have."""
    counts = Counter(finding.severity for finding in findings)
    return {severity: count(counts[severity], noun) for severity, noun in _SEVERITY_NOUNS.items() if counts[severity]}


def outcome(report: Report) -> str:
    if report.stopped:
        return "Stopped"
    if report.needs_review and report.exit_status == 0:
        return "Needs review"
    return {0: "Passed", 1: "Needs action", 3: "Incomplete"}[report.exit_status]


def finding_fields(finding: Finding) -> dict[str, Any]:
    """By the names that JSON and CSV give them."""
    return {
        "code": finding.code.name,
        "severity": finding.severity.value,
        "message": one_line(finding.message),
        "remedy": "\n".join(remedy_lines(finding.remedy)) or None,
        "table": finding.table and str(finding.table),
        "column": finding.column,
        "file": finding.at and finding.at.file,
        "line": finding.at and finding.at.line,
    }


def subject(finding: Finding) -> str:
    """The full name of the table or column that a finding is about, if it has one."""
    return ".".join(str(part) for part in (finding.table, finding.column) if part)


def shards_note(finding: Finding) -> str | None:
    details = finding.details
    if "shards" not in details:
        return None
    return f"Bare in {details['shards_exposed']:,} of {count(details['shards'], 'date shard')}."
