"""CSV: one row for each finding and each change, safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

from governance.findings import first_few
from governance.printable import many_lines, one_line
from governance.report import cells
from governance.report.inventory import Inventory, blind_spot_json, entry_json, readers_text
from governance.report.model import Report

_COLUMNS = ("kind", "severity", "code", "table", "column", "message", "remedy", "file", "line")
_MOST_NAMED = 100
"""A spreadsheet's cell holds 32,767 characters."""

# Where the list separator is a semicolon, Excel also starts a cell after each one, and after each line break.
_CELL = re.compile(r"[^;\n]+")
_FORMULA = re.compile(r'[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20]')


def render(report: Report) -> str:
    rows = list(_rows(report.without_repeats()))
    columns = list(dict.fromkeys([*_COLUMNS, *(name for row in rows for name in row)]))
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(map(_escape_formula, columns))
    writer.writerows([_escape_formula(row.get(name)) for name in columns] for row in rows)
    return output.getvalue()


def _rows(report: Report) -> Iterator[dict[str, Any]]:
    if report.inventory:
        yield from _inventory_rows(report.inventory)
    for access in cells.access_changes(report):
        yield {"kind": "access change", "message": f"{cells.access_subject(access)}: {access.action}"}
    for impact in report.impacts:
        table, column = impact.column
        yield {"kind": "impact", "table": str(table), "column": column, "message": " ".join(impact.sentences())}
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


def _inventory_rows(inventory: Inventory) -> Iterator[dict[str, Any]]:
    """Each has the date, since rows get copied out of a sheet."""
    dated = {"as_of": inventory.as_of.isoformat(timespec="seconds")}
    for entry in (*inventory.columns, *inventory.absent):
        row = entry_json(entry)
        row["message"] = row.pop("reason")
        row["waived_because"] = row.pop("waiver")
        row["readers"] = entry.verdict.readers and readers_text(entry.verdict.readers, _MOST_NAMED)
        row["origins"] = first_few(entry.origins, _MOST_NAMED)
        row["sources"] = first_few([step.source for step in entry.sources], _MOST_NAMED)
        yield {"kind": "column", **row, **dated}
    for spot in inventory.blind_spots:
        row = blind_spot_json(spot)
        row["waived_because"] = row.pop("waiver")
        yield {"kind": "blind spot", **row, **dated}


def _escape_formula(value: Any) -> str:
    """A leading apostrophe makes a spreadsheet show a formula instead of running it."""
    text = cells.detail_text(value)
    if isinstance(value, int | float):
        return text
    return _CELL.sub(lambda cell: f"'{cell[0]}" if _FORMULA.match(cell[0]) else cell[0], many_lines(text))
