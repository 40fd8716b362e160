"""`governance check --state`: only what differs from the base, for a pull request's reviewers."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace

from governance import codes as all_codes
from governance.checks.review import Review, Side
from governance.codes import review as codes
from governance.config import Config
from governance.config.dbt import DbtSourceUnderReview
from governance.findings import Finding, InputError, Severity, count
from governance.model import TableRef
from governance.report.model import Report
from governance.report.waivers import apply_waivers
from governance.resolve.run import resolve
from governance.workflow.check import checked
from governance.workflow.project import load_project
from governance.workflow.state import base_config, with_state

_LEVELS = ("off", "info", "warning", "error")


def review(config: Config, state: str) -> Report:
    head = _side(with_state(config, state))
    try:
        base = _side(base_config(config, state))
    except InputError as error:
        error.headline = f"Stopped. The base, in {state}, cannot be read."
        raise
    changes = Review(base, head)
    before, after = checked(base.project, base.resolution), checked(head.project, head.resolution)

    known = Counter(_identity(each, each.table and changes.in_head(each.table)) for each in before.findings)
    new = []
    for finding in after.findings:
        known[_identity(finding, finding.table)] -= 1
        if known[_identity(finding, finding.table)] < 0:
            new.append(finding)
    own = (*changes.findings(), *_loosened(base.project.config, config))
    report = apply_waivers(Report("check", "", own), config)

    made = Counter(finding.code for finding in (*report.findings, *(finding for finding, _ in report.waived)))
    summary = {
        "new_copies": made[codes.NEW_COPY] + made[codes.NEW_COPY_PROTECTED],
        "protections_removed": made[codes.PROTECTION_REMOVED],
        "new_exemptions": made[codes.NEW_EXEMPTION],
        "new_findings": len(new),
        "findings_in_base": len(after.findings) - len(new),
    }
    findings = (*report.findings, *new)
    report = replace(report, needs_review=any(each.severity is not Severity.INFO for each in findings))
    return replace(report, headline=_headline(summary), findings=findings, summary=summary, coverage=after.coverage)


def _side(config: Config) -> Side:
    sources = (
        DbtSourceUnderReview.model_construct(**dict(each)) if each.type == "dbt" else each for each in config.sources
    )
    project = load_project(config.model_copy(update={"sources": tuple(sources)}))
    return Side(project, resolve(project))


def _identity(finding: Finding, table: TableRef | None) -> Hashable:
    """Not its message or its line, which change with edits elsewhere."""
    return finding.code, finding.severity, table, (finding.column or "").lower(), finding.details.get("key")


def _loosened(base: Config, head: Config) -> Iterator[Finding]:
    """Waivers and severities that let more pass than they did."""
    known = {(each.code, each.table, each.column) for each in base.findings.waive}
    for index, waiver in enumerate(head.findings.waive):
        if (waiver.code, waiver.table, waiver.column) not in known:
            where = ".".join(filter(None, (waiver.table, waiver.column))) or "every table"
            message = f'{waiver.code} is newly waived for {where}, because "{waiver.reason}"'
            yield codes.NEW_EXEMPTION(message, at=head.where("findings", "waive", index))
    for name in sorted({*base.findings.severity, *head.findings.severity}):
        default: Severity = all_codes.by_name()[name].severity
        old, new = (config.findings.severity.get(name, default.value) for config in (base, head))
        if _LEVELS.index(new) < _LEVELS.index(old):
            message = f"The severity of {name} is lowered from {old} to {new}."
            yield codes.NEW_EXEMPTION(message, at=head.where("findings", "severity", name))
    for index, function in enumerate(head.lineage.checked_functions):
        if function not in base.lineage.checked_functions:
            message = f"{function} is newly trusted to read no hidden value."
            yield codes.NEW_EXEMPTION(message, at=head.where("lineage", "checked_functions", index))
    if head.lineage.exempt_hashes and not base.lineage.exempt_hashes:
        message = f'All hashes are newly exempt, because "{head.lineage.exempt_hashes}"'
        yield codes.NEW_EXEMPTION(message, at=head.where("lineage", "exempt_hashes"))


def _headline(summary: dict[str, int]) -> str:
    counted = [
        (summary["protections_removed"], "protection removed", "protections removed"),
        (summary["new_copies"], "new copy of a hidden value", "new copies of hidden values"),
        (summary["new_exemptions"], "new exemption", "new exemptions"),
        (summary["new_findings"], "new finding", "new findings"),
    ]
    changes = ", ".join(count(*each) for each in counted if each[0])
    return f"Against the base: {changes or 'no new copy, lost protection, exemption or finding'}."
