"""One self-contained HTML page, for every command. It loads nothing, and runs no script but its own."""

import json
from base64 import b64encode
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from importlib.metadata import version
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from governance.findings import Finding, count, first_few
from governance.model import TableRef
from governance.plan.changes import Change
from governance.printable import many_lines, safe_json, split_remedy
from governance.report import cells
from governance.report.charts import lay_out_bars, lay_out_lines
from governance.report.flows import Flow, lay_out_flows
from governance.report.inventory import Entry, Inventory, Protection, by_table, tally_text, why
from governance.report.model import BarChart, LineChart, Report
from governance.report.queue import Item, Queue, QueuedTable

_MAX_CHOICE_LENGTH = 40
"""A detail with longer values is prose, which the search box serves better than a menu."""
_MAX_DETAIL_CHOICES = 100
_IN_OWN_ORDER = ("severity", "status", "worst_status")
_MEANINGS = {
    Protection.READABLE: "Anyone who may query the table can read the hidden value.",
    Protection.UNKNOWN: "It may hold a hidden value, and could not be traced or checked.",
    Protection.EXEMPT: "It needs no protection, for a reason that the team has given.",
    Protection.PROTECTED: "BigQuery shows the value only to those who are granted access.",
}


@dataclass(frozen=True)
class _Filter:
    name: str
    choices: dict[str, int] | None
    """How many rows have each value. None for a number, which is filtered by its least value."""


@dataclass(frozen=True)
class _Listing:
    rows: list[tuple[Any, list[Any]]]
    """Each item, with its value for each filter."""
    filters: list[_Filter]


def render(report: Report) -> str:
    report = report.without_repeats()
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=_printable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_function"] = lambda value, **options: safe_json(json.dumps(value, **options))
    style, script = _template("page.css"), _template("page.js")
    if report.inventory:
        style += _template("inventory.css")
    if report.queue:
        style += _template("queue.css")
        script += _template("queue.js")
    protecting, others = cells.split_changes(report)
    findings = report.unqueued_findings
    details = _filterable_details(findings)
    return environment.get_template("page.html").render(
        report=report,
        cells=cells,
        split_remedy=split_remedy,
        shown_details=_shown_details,
        style=style,
        script=script,
        policy=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'",
        findings=_listing([(each, _finding_facets(each, details)) for each in findings]),
        protecting=_listing([(each, _change_facets(each) | {"tag": cells.new_text(each)}) for each in protecting]),
        others=_listing([(each, _change_facets(each)) for each in others]),
        waived=_listing([(each, {"code": each[0].code.name}) for each in report.waived]),
        bar_charts=[lay_out_bars(chart) for chart in report.charts if isinstance(chart, BarChart) and chart.bars],
        line_charts=[lay_out_lines(chart) for chart in report.charts if isinstance(chart, LineChart) and chart.values],
        access=_listing([(each, {}) for each in cells.access_changes(report)]),
        impacts=_listing([(each, {"dataset": _dataset(each.column.table)}) for each in report.impacts]),
        queue=_listing(list(_queue_rows(report.queue)) if report.queue else []),
        tally=cells.tally(findings),
        version=version("pipeline-governance"),
        now=datetime.now(UTC),
        **(_inventory_parts(report.inventory) if report.inventory else {}),
    )


def _template(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text("utf-8")


def _inventory_parts(inventory: Inventory) -> dict[str, Any]:
    readable = by_table(inventory.having(Protection.READABLE))
    exempt = inventory.having(Protection.EXEMPT)
    return {
        "count": count,
        "first_few": first_few,
        "tally_text": tally_text,
        "why": why,
        "meanings": _MEANINGS,
        "readable": _listing([(each, {"dataset": _dataset(each.table)}) for each in readable]),
        "flows": _listing([(each, _flow_facets(each)) for each in lay_out_flows(inventory)]),
        "readers": _listing([(each, {}) for each in inventory.readers.items()]),
        "blind_spots": _listing([(each, {}) for each in inventory.blind_spots]),
        "exemptions": _listing([(each, {"setting": each.verdict.exemption}) for each in exempt]),
        "columns": _listing([(each, _entry_facets(each)) for each in (*inventory.columns, *inventory.absent)]),
    }


def _queue_rows(queue: Queue) -> Iterator[tuple[tuple[QueuedTable, Item], dict[str, Any]]]:
    for table in queue.tables:
        for item in table.items:
            details = item.finding.details
            facets = {
                "category": details["category"],
                "special_category": "yes" if details["special_category"] else "no",
                "confidence": item.certainty,
                "dataset": _dataset(table.ref),
                "owner": ", ".join(table.owners) or None,
            }
            yield (table, item), facets


def _flow_facets(flow: Flow) -> dict[str, Any]:
    return {"worst_status": flow.status, "dataset": _dataset(flow.origin.table)}


def _entry_facets(entry: Entry) -> dict[str, Any]:
    return {"status": entry.verdict.status, "dataset": _dataset(entry.column.table), "tag": entry.verdict.tag}


def _printable(value: Any) -> Any:
    """What is marked as HTML already, such as the page's own script, stays as it is."""
    return many_lines(value) if isinstance(value, str) and not hasattr(value, "__html__") else value


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"


def _listing(items: list[tuple[Any, dict[str, Any]]]) -> _Listing:
    """Offer a filter for each facet that tells some rows from others."""
    filters = []
    for name in dict.fromkeys(name for _, facets in items for name in facets):
        values = Counter(facets.get(name) for _, facets in items)
        if len(values) > 1:
            del values[None]
            is_number = all(isinstance(value, int | float) for value in values)
            choices = values.items() if name in _IN_OWN_ORDER else sorted(values.items(), key=lambda each: str(each[0]))
            filters.append(_Filter(name, None if is_number else {str(value): rows for value, rows in choices}))
    return _Listing([(item, [facets.get(each.name) for each in filters]) for item, facets in items], filters)


def _filterable_details(findings: list[Finding]) -> set[str]:
    """Numbers, and short words from a short list."""
    words: defaultdict[str, set[str]] = defaultdict(set)
    for finding in findings:
        for name, value in finding.details.items():
            words[name].add("" if _is_number(value) else cells.detail_text(value))
    return {
        name
        for name, values in words.items()
        if len(values) <= _MAX_DETAIL_CHOICES and max(map(len, values)) <= _MAX_CHOICE_LENGTH
    }


def _finding_facets(finding: Finding, details: set[str]) -> dict[str, Any]:
    facets = {"severity": finding.severity, "code": finding.code.name, "dataset": _dataset(finding.table)}
    for name, value in finding.details.items():
        if name in details:
            facets.setdefault(name, value if _is_number(value) else cells.detail_text(value) or None)
    return facets


def _change_facets(change: Change) -> dict[str, Any]:
    return {"change": cells.action(change), "dataset": _dataset(change.table)}


def _shown_details(finding: Finding) -> dict[str, str]:
    """All but what is false, and the prose that the message already holds."""
    shown = {}
    for name, value in finding.details.items():
        text = cells.detail_text(value)
        repeats_message = text.count(" ") > 2 and text in finding.message
        if text and value is not False and not repeats_message:
            shown[cells.label(name)] = text
    return shown


def _dataset(table: TableRef | None) -> str | None:
    return f"{table.project}.{table.dataset}" if table else None


def _is_number(value: Any) -> bool:
    # By its size too, since JSON has no word for infinity or NaN.
    return type(value) in (int, float) and abs(value) < 1e300
