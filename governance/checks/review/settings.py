"""Settings that let more pass than the base's did."""

from collections.abc import Iterator

from governance import codes as all_codes
from governance.codes import review as codes
from governance.config import Config
from governance.config.copies import CopySettings
from governance.findings import Finding, Severity, count

_LEVELS = ("off", "info", "warning", "error")


def loosened_settings(base: Config, head: Config) -> Iterator[Finding]:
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
    for mirror in base.mirrors:
        if mirror not in head.mirrors:
            message = (
                f'The mirror from "{mirror.from_}" to "{mirror.to}" has changed or gone, so its tables may lose tags.'
            )
            yield codes.NEW_EXEMPTION(message, at=head.where("mirrors"))
    for change in _narrowed_copies(base.copies, head.copies):
        yield codes.NEW_EXEMPTION(f"The search for copies {change}.", at=head.where("copies"))
    if head.lineage.exempt_hashes and not base.lineage.exempt_hashes:
        message = f'All hashes are newly exempt, because "{head.lineage.exempt_hashes}"'
        yield codes.NEW_EXEMPTION(message, at=head.where("lineage", "exempt_hashes"))


def _narrowed_copies(old: CopySettings | None, new: CopySettings | None) -> Iterator[str]:
    """A narrower `protect` hides nothing, since a copy that may not be tagged is an error."""
    if old is None:
        return
    if new is None:
        yield "is turned off"
        return
    dropped = [project for project in old.projects if project not in new.projects]
    if dropped:
        yield f"no longer reads the jobs of {', '.join(dropped)}"
    if new.days < old.days:
        yield f"looks back {count(new.days, 'day')}, in place of {old.days}"
