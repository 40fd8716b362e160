"""A checklist, and its lines for the terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import groupby
from typing import Any

from governance.findings import Finding, Severity
from governance.printable import Line, remedy_lines

_OF_A_KIND = 8
_INDENT = " " * 10
_THEN = "Then run"


class Result(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    NOTE = "note"
    UNCHECKED = "not checked"


_MARKS = {
    Result.PASSED: ("ok", "green"),
    Result.FAILED: ("FAIL", "bold red"),
    Result.NOTE: ("note", "yellow"),
    Result.UNCHECKED: ("--", "dim"),
}


@dataclass(frozen=True)
class Check:
    section: str
    title: str
    findings: tuple[Finding, ...] = ()
    """Each has a command. Several checks may share one."""
    unchecked: str | None = None
    """Why it could not be made, or not in full."""
    detail: str | None = None

    @property
    def result(self) -> Result:
        if any(finding.severity is Severity.ERROR for finding in self.findings):
            return Result.FAILED
        if self.findings:
            return Result.NOTE
        return Result.UNCHECKED if self.unchecked else Result.PASSED

    @property
    def remark(self) -> str | None:
        return f"not checked: {self.unchecked}" if self.result is Result.UNCHECKED else self.detail

    def as_json(self) -> dict[str, Any]:
        names = {"section": self.section, "title": self.title, "result": self.result.value}
        return names | {"remark": self.remark, "codes": [finding.code.name for finding in self.findings]}


def with_command(finding: Finding, advice: str, command: str) -> Finding:
    """The terminal gives the command a line of its own. Every other format has it in the remedy, before any YAML."""
    return _with_step(finding, advice, _run(command), command)


def then_run(finding: Finding, advice: str, command: str) -> Finding:
    """For a command that is of use only once the advice has been followed."""
    return _with_step(finding, advice, _run(command, _THEN), command)


def _with_step(finding: Finding, advice: str, step: str, command: str) -> Finding:
    sentence, line_break, yaml = advice.partition("\n")
    remedy = f"{sentence} {step}".lstrip() + line_break + yaml
    return replace(finding, remedy=remedy, details={**finding.details, "command": command})


def _run(command: str, verb: str = "Run") -> str:
    fence = "``" if "`" in command else "`"
    return f"{verb} {fence}{command}{fence}."


def paragraphs(checks: Sequence[Check], *, verbose: bool) -> Iterator[list[Line]]:
    shown: set[Finding] = set()
    for section, group in groupby(checks, lambda check: check.section):
        lines: list[Line] = [((section, "bold"),)]
        results: Counter[Result] = Counter()
        left_out: Counter[Result] = Counter()
        for check in group:
            results[check.result] += 1
            if results[check.result] > _OF_A_KIND and shown.issuperset(check.findings) and not verbose:
                left_out[check.result] += 1
                continue
            remark = f"  ({check.remark})" if check.remark else ""
            lines.append((_mark(check.result), (check.title, ""), (remark, "dim")))
            lines += _faults(check, shown)
            shown.update(check.findings)
        for result, number in left_out.items():
            lines.append((_mark(result), (f"and {number:,} more; --verbose lists them", "dim")))
        yield lines


def as_text(checks: Sequence[Check]) -> str:
    sections = (["".join(text for text, _ in line) for line in each] for each in paragraphs(checks, verbose=False))
    return "\n\n".join(map("\n".join, sections))


def _mark(result: Result) -> tuple[str, str]:
    word, style = _MARKS[result]
    return f"  {word:<6}", style


def _faults(check: Check, shown: set[Finding]) -> Iterator[Line]:
    if check.findings and shown.issuperset(check.findings):
        yield ((f"{_INDENT}The same cause as above.", "dim"),)
    for finding in (each for each in check.findings if each not in shown):
        place = f"{finding.at}: " if finding.at else ""
        command = finding.details["command"]
        yield from (((_INDENT + text, ""),) for text in (place + finding.message, *_advice(finding, command)))
        yield ((f"{_INDENT}  {command}", "bold cyan"),)


def _advice(finding: Finding, command: str) -> list[str]:
    """The lines of the remedy, without its command."""
    remedy, follow_up = finding.remedy or "", _run(command, _THEN)
    if follow_up in remedy:
        return [*remedy_lines(remedy.replace(f" {follow_up}", "")), f"{_THEN}:"]
    lines = remedy_lines(remedy.replace(f" {_run(command)}", "").removeprefix(_run(command)))
    has_yaml = len(lines) > 1
    return [*lines, "Run:"] if has_yaml else lines
