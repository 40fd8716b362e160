"""CSV: one row for each finding and each change, safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

from governance.printable import many_lines, one_line
from governance.report import cells
from governance.report.model import Report

_COLUMNS = ("kind", "severity", "code", "table", "column", "message", "remedy", "file", "line")

# Where the list separator is a semicolon, Excel also starts a cell after each one, and after each line break.
_CELL = re.compile(r"[^;\n]+")
_FORMULA = re.compile(r'[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20]')


def render(report: Report) -> str:
    rows = list(_rows(report))
    columns = list(dict.fromkeys([*_COLUMNS, *(name for row in rows for name in row)]))
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(map(_escape_formula, columns))
    writer.writerows([_escape_formula(row.get(name)) for name in columns] for row in rows)
    return output.getvalue()


def _rows(report: Report) -> Iterator[dict[str, Any]]:
    for finding in report.ordered_findings:
        yield {**finding.details, **cells.finding_fields(finding), "kind": "finding"}
    for changes in cells.split_changes(report):
        for change in changes:
            yield {
                "kind": "applied" if report.applied else "planned",
                "table": str(change.table),
                "message": cells.action(change),
                "target": change.target,
                "before": cells.value_text(change.old),
                "after": cells.new_text(change),
                "inherited_from": cells.origin(change),
            }
    for finding, reason in report.waived:
        yield {**finding.details, **cells.finding_fields(finding), "kind": "waived", "waived_because": one_line(reason)}


def _escape_formula(value: Any) -> str:
    """A leading apostrophe makes a spreadsheet show a formula instead of running it."""
    text = cells.detail_text(value)
    if isinstance(value, int | float):
        return text
    return _CELL.sub(lambda cell: f"'{cell[0]}" if _FORMULA.match(cell[0]) else cell[0], many_lines(text))
