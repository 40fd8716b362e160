"""One JSON object."""

import json
from typing import Any

from governance.findings import Finding
from governance.plan.changes import Change
from governance.printable import many_lines, one_line, safe_json
from governance.report.cells import finding_fields
from governance.report.model import Report
from governance.storage.formats import access_change_as_json, change_as_json


def render(report: Report) -> str:
    document = {
        "command": report.command,
        "headline": one_line(report.headline),
        "coverage": list(map(one_line, report.coverage)),
        "summary": report.summary,
        "findings": [_finding(finding) for finding in report.ordered_findings],
        "waived": [_finding(finding) | {"waiver": one_line(reason)} for finding, reason in report.waived],
        "changes": [_change(change) for change in sorted(report.changes, key=lambda change: not change.protects)],
    }
    if report.access_changes:
        document["access_changes"] = list(map(access_change_as_json, report.access_changes))
    if report.impacts:
        document["impact"] = [impact.as_json() for impact in report.impacts]
    if report.body:
        document["text"] = many_lines(report.body)
    return safe_json(json.dumps({**document, **report.data}, indent=2, default=str)) + "\n"


def _finding(finding: Finding) -> dict[str, Any]:
    fields = finding_fields(finding)
    given = {key: value for key, value in fields.items() if value is not None}
    return given | {key: value for key, value in finding.details.items() if key not in fields}


def _change(change: Change) -> dict[str, Any]:
    inherited = {"inherited_from": list(map(str, change.chain))} if change.chain else {}
    return change_as_json(change) | inherited
