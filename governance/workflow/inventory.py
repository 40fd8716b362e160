"""inventory: a dated statement of every hidden value. It writes nothing to BigQuery."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path

from governance.bigquery.history import open_history
from governance.bigquery.warehouse import Warehouse
from governance.codes.config import BAD_USAGE
from governance.codes.copies import COPY_EXPOSED
from governance.files import write_text
from governance.findings import InputError, count
from governance.report.inventory import Inventory, Protection, inventory_json, tally, tally_text
from governance.report.model import Report
from governance.report.waivers import apply_waivers
from governance.resolve.downstream import ColumnGraph
from governance.resolve.project import Project
from governance.resolve.resolution import Resolution
from governance.workflow.inventory_findings import blind_spots, protection_findings
from governance.workflow.inventory_origins import make_entries
from governance.workflow.inventory_status import Judge
from governance.workflow.outcome import READABLE
from governance.workflow.outputs import refuse_input
from governance.workflow.reading import resolve_live

_FORMATS = {".html": "html", ".csv": "csv", ".json": "json", ".md": "markdown", ".sarif": "sarif"}


def take_inventory(project: Project, select: Sequence[str], *, save_to: Path | None) -> Report:
    config = project.config
    if save_to:
        _require_format(save_to)
        refuse_input(save_to, config)
    # Taken first, so that nothing in the statement is older than its date.
    as_of = datetime.now(UTC)
    warehouse = Warehouse.connect(config.bigquery)
    resolution = resolve_live(project, warehouse, select, open_history(warehouse, config))
    findings = protection_findings(project, resolution, warehouse)
    resolution = resolution.with_every_copy()
    graph = ColumnGraph(resolution)
    judge = Judge(graph, resolution, warehouse, config, findings)
    entries = make_entries(graph, judge.verdicts())
    findings = list(dict.fromkeys([*findings, *resolution.relevant(warehouse.failures)]))  # Masks have been read since.

    exposed = [finding for finding in findings if finding.code in READABLE]
    exposed += (finding for finding in findings if finding.code is COPY_EXPOSED and finding.table in resolution.live)
    spots = sorted(blind_spots(project, resolution, findings), key=lambda spot: not spot.needs_action)
    stated = frozenset((*exposed, *judge.own_findings))
    inventory = Inventory(as_of, config.environment_name, tuple(select), entries, tuple(spots), stated)
    report = replace(_report(inventory, resolution), findings=(*findings, *judge.own_findings))
    report = apply_waivers(report, config)
    if save_to:
        renderer = import_module(f"governance.report.{_FORMATS[save_to.suffix.lower()]}")
        write_text(save_to, renderer.render(report))
    return report


def _require_format(file: Path) -> None:
    if file.suffix.lower() not in _FORMATS:
        remedy = f"End it with one of {', '.join(_FORMATS)}."
        raise InputError(BAD_USAGE(f"The name {file.name} does not say which format to write.", remedy))


def _report(inventory: Inventory, resolution: Resolution) -> Report:
    columns = inventory.columns
    counts = tally(entry.verdict.status for entry in columns)
    summary = {
        "readable_columns": counts.get(Protection.READABLE, 0),
        "unknown_columns": counts.get(Protection.UNKNOWN, 0),
        "exempt_columns": counts.get(Protection.EXEMPT, 0),
        "protected_columns": counts.get(Protection.PROTECTED, 0),
        "origins": len({origin for entry in columns for origin in entry.origins}),
        "blind_spots": len(inventory.blind_spots),
    }
    return Report(
        "inventory",
        _headline(inventory, counts),
        summary=summary,
        data=inventory_json(inventory),
        needs_action=inventory.needs_action,
        coverage=(_scope(inventory, resolution),),
        inventory=inventory,
    )


def _headline(inventory: Inventory, counts: dict[Protection, int]) -> str:
    others = dict(reversed(counts.items()))
    readable = others.pop(Protection.READABLE, 0)
    unsettled = sum(spot.needs_action for spot in inventory.blind_spots)
    sentences = ["No hidden value is seen to be readable." if counts else "No hidden value was found in BigQuery."]
    if readable:
        sentences = [f"Hidden values are readable in {count(readable, 'column')}."]
    if others:
        sentences.append(f"{'Other columns' if readable else 'Columns'}: {tally_text(others)}.")
    if unsettled:
        sentences.append(f"{count(unsettled, 'blind spot needs', 'blind spots need')} action.")
    return " ".join(sentences)


def _scope(inventory: Inventory, resolution: Resolution) -> str:
    read = sum(ref in resolution.tables or ref in resolution.upstreams for ref in resolution.live)
    scope = f"As of {inventory.as_of:%Y-%m-%d %H:%M} UTC, from {count(read, 'table')} in BigQuery"
    if inventory.environment:
        scope += f', for the environment "{inventory.environment}"'
    if inventory.select:
        scope += f", selected by {', '.join(inventory.select)}"
    return f"{scope}."
