"""What a run covered and what it did not look at, so that a clean result is not taken for more than it is."""

from dataclasses import replace

from governance.findings import count, first_few
from governance.model import BIGQUERY, Decision, Reason, Status
from governance.report.model import Report
from governance.resolve.project import Project
from governance.resolve.resolution import Resolution


def with_coverage(report: Report, project: Project, resolution: Resolution, *, offline: bool = False) -> Report:
    tables = [table for table in resolution.in_bigquery if offline or table.ref in resolution.live]
    decisions: list[Decision] = []
    for table in tables:
        known = resolution.live.get(table.ref) or table
        decisions += (table.decision(leaf.key) for leaf in known.leaves)
    hidden = [decision for decision in decisions if decision.needs_protection]
    inherited = sum(decision.reason is Reason.INHERITED for decision in hidden)
    unknown = sum(decision.status is Status.UNKNOWN for decision in decisions)
    sure_to_run = [script for script in project.scripts if script.writes is None]
    scripts = sum(not script.unreadable for script in sure_to_run)
    covered = (
        f"Covered {count(len(tables), 'table')} and {count(scripts, 'script')}, "
        f"with {count(len(hidden), 'hidden column')}, {inherited:,} of them inherited."
    )

    declared = (ref for ref, table in project.tables.items() if table.platform == BIGQUERY)
    unselected = sum(ref not in resolution.tables and not ref.name.endswith("*") for ref in declared)
    unreadable = len(resolution.in_bigquery) - len(tables) - len(resolution.missing)
    untraced = [table.ref for table in tables if table.blind_spot]
    counted = [
        (unknown, "column", "that could not be traced"),
        (sum(bool(each.unreadable) and each.reads != () for each in sure_to_run), "script", "that could not be read"),
        (len(untraced), "table", f"whose SQL is missing or not all traced ({first_few(untraced, 3)})"),
        (len(resolution.missing), "table", "not in BigQuery"),
        (unreadable, "table", "that could not be read"),
        (unselected, "table", "not selected"),
        (len(resolution.tables) - len(resolution.in_bigquery), "table", "on another platform"),
    ]
    left_out = [f"{count(number, noun)} {why}" for number, noun, why in counted if number]
    if offline:
        left_out.append("anything in BigQuery")
    left_out.append("copies made outside the pipeline")
    coverage = covered, f"Not covered: {'; '.join(left_out)}."
    return replace(report, coverage=coverage, summary={**report.summary, "unknown_columns": unknown})
