"""SARIF 2.1.0, as code scanning services and editors read it."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from governance.codes.checks import TAG_PENDING
from governance.findings import Code, Finding, Severity
from governance.model import Location
from governance.printable import one_line, remedy_lines, safe_json
from governance.report import cells
from governance.report.model import Report

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.INFO: "note"}


def render(report: Report) -> str:
    # Waived findings are left out, not marked as suppressed: GitHub opens alerts for suppressed results too.
    findings = [*_pending_tags(report), *report.ordered_findings]
    codes = {finding.code.name: finding.code for finding in findings}
    index = {name: position for position, name in enumerate(codes)}
    tool = {"name": "pipeline-governance", "version": version("pipeline-governance")}
    run = {
        "tool": {"driver": tool | {"rules": [_rule(code) for code in codes.values()]}},
        # Without a category of its own, one command's upload would close the alerts of another.
        "automationDetails": {"id": f"governance-{report.command}/"},
        "invocations": [{"executionSuccessful": not report.stopped and report.exit_status != 3}],
        "results": [
            {
                "ruleId": finding.code.name,
                "ruleIndex": index[finding.code.name],
                "level": _LEVELS[finding.severity],
                "message": {"text": _message(finding)},
                "locations": [_location(finding, report.config_file)],
                "partialFingerprints": {"primaryLocationLineHash": fingerprint},
                "properties": {"details": dict(finding.details)},
            }
            for finding, fingerprint in zip(findings, _fingerprints(findings), strict=True)
        ],
        "properties": {
            "headline": one_line(report.headline),
            "summary": dict(report.summary),
            "waived": len(report.waived),
        },
    }
    document = {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}
    return safe_json(json.dumps(document, indent=2, default=str)) + "\n"


def _pending_tags(report: Report) -> Iterator[Finding]:
    """SARIF has no place for a plan's changes, and a plan that leaves a hidden column readable must not look clean."""
    for change in report.changes:
        if change.protects and not report.applied:
            message = f"{change.table}.{change.target} is hidden, but has no policy tag in BigQuery."
            yield TAG_PENDING(message, "Run governance apply.", table=change.table, column=change.target)


def _rule(code: Code) -> dict[str, Any]:
    summary = {"text": code.summary}
    return {
        "id": code.name,
        "name": code.name.title().replace("-", ""),
        "shortDescription": summary,
        "fullDescription": summary,
        "help": summary,
        "defaultConfiguration": {"level": _LEVELS[code.severity]},
    }


def _message(finding: Finding) -> str:
    """In SARIF's plain text, {0} is a placeholder and [text](target) is a link."""
    text = "\n".join([one_line(finding.message), *remedy_lines(finding.remedy)]).replace("{", "{{").replace("}", "}}")
    return re.sub(r"[\\\[\]]", r"\\\g<0>", text) if "](" in text else text


def _location(finding: Finding, config_file: str) -> dict[str, Any]:
    # GitHub refuses a result that has no file. The config is where a rule or a waiver for it would go.
    file, line = finding.at or Location(config_file)
    if Path(file).is_absolute():
        artifact = {"uri": Path(file).as_uri()}
    else:
        artifact = {"uri": quote(file, errors="replace"), "uriBaseId": "%SRCROOT%"}
    location: dict[str, Any] = {"physicalLocation": {"artifactLocation": artifact, "region": {"startLine": line or 1}}}
    if finding.table:
        name = finding.column or finding.table.name
        kind = "column" if finding.column else "table"
        location["logicalLocations"] = [{"name": name, "fullyQualifiedName": cells.subject(finding), "kind": kind}]
    return location


def _fingerprints(findings: list[Finding]) -> Iterator[str]:
    """From what a finding is about, so that an alert outlives moved lines, changed counts and a new severity."""
    seen: Counter[str] = Counter()
    for finding in findings:
        about = cells.subject(finding).lower() or re.sub(r"\d[\d,]*", "", finding.message)
        digest = sha256(f"{finding.code.name} {about}".encode(errors="replace")).hexdigest()[:16]
        seen[digest] += 1
        yield f"{digest}:{seen[digest]}"
