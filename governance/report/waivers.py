"""A team's own severities and waivers, which are applied once, to the finished report."""

from dataclasses import replace
from fnmatch import fnmatchcase

from governance.config import Config
from governance.config.findings import Waiver
from governance.findings import Finding, Severity
from governance.model import TableRef
from governance.report.model import Report


class Waivers:
    def __init__(self, config: Config) -> None:
        self._levels = config.findings.severity
        self._by_code: dict[str, list[Waiver]] = {}
        for waiver in config.findings.waive:
            self._by_code.setdefault(waiver.code, []).append(waiver)

    def reason(self, finding: Finding) -> str | None:
        waivers = self._by_code.get(finding.code.name, ())
        if not all(any(_covers(each, *column) for each in waivers) for column in finding.also):
            return None
        return next((each.reason for each in waivers if _covers(each, finding.table, finding.column)), None)

    def severity(self, finding: Finding) -> Severity | None:
        """None if the finding is waived or turned off."""
        level = self._levels.get(finding.code.name, finding.severity)
        if finding.code.needs_reason and finding.severity is Severity.ERROR:
            level = finding.severity
        return None if level == "off" or self.reason(finding) else Severity(level)


def apply_waivers(report: Report, config: Config) -> Report:
    waivers = Waivers(config)
    kept, waived = [], []
    for finding in dict.fromkeys(report.findings):
        reason, severity = waivers.reason(finding), waivers.severity(finding)
        if reason:
            waived.append((finding, reason))
        elif severity:
            kept.append(replace(finding, severity=severity))
    return replace(report, findings=tuple(kept), waived=(*waived, *report.waived), config_file=config.where().file)


def _covers(waiver: Waiver, table: TableRef | None, column: str | None) -> bool:
    if waiver.table and not (table and table.matches(waiver.table)):
        return False
    return not waiver.column or bool(column and fnmatchcase(column.lower(), waiver.column.lower()))
