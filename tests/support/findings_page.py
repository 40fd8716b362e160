"""Writes docs/findings.md from the codes themselves."""

from governance import codes

INTRODUCTION = """\
# Findings

Every command reports in findings. Each has a stable code, a severity, a message and, where they apply, a remedy, a
table, a column, a file and a line.

| Exit status | Meaning |
|---|---|
| 0 | Done and clean. There may be warnings |
| 1 | An error-level finding; for `plan`, pending changes; for `scan`, an unprotected column |
| 2 | Bad config or usage. Nothing was written |
| 3 | A service failed, so the work is incomplete. Run again |

A team can [set a code's severity, or waive it with a reason](check.md), unless it is marked *fixed* or *exit 3* below.
An error that *needs a reason* can be waived, but not lowered.
`make docs` writes this page from `governance/codes/`.
"""


def _mark(code):
    marks = {", exit 3": code.incomplete, ", fixed": code.fixed, ", needs a reason": code.needs_reason}
    return next((mark for mark, holds in marks.items() if holds), "")


def findings_page():
    sections = [INTRODUCTION]
    for module, declared in codes.by_part().items():
        rows = [f"| `{code.name}` | {code.severity}{_mark(code)} | {code.summary} |" for code in declared]
        title = module.__doc__.splitlines()[0].rstrip(".")
        sections.append("\n".join([f"## {title}", "", "| Code | Severity | Meaning |", "|---|---|---|", *rows, ""]))
    return "\n".join(sections)


if __name__ == "__main__":
    print(findings_page(), end="")
