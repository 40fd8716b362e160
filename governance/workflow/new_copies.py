"""Copies that jobs have made since a plan was saved, and that it therefore leaves readable."""

from collections.abc import Iterator
from datetime import datetime

from governance.bigquery.history import open_history
from governance.bigquery.warehouse import Warehouse
from governance.codes.bigquery import PLAN_STALE
from governance.findings import Finding, first_few
from governance.model import LiveColumn, LiveTable, ResolvedTable
from governance.resolve.project import Project
from governance.storage.saved_plan import SavedPlan
from governance.workflow.outcome import is_readable
from governance.workflow.reading import resolve_live


def new_copies(project: Project, warehouse: Warehouse, plan: SavedPlan, since: datetime) -> Iterator[Finding]:
    resolution = resolve_live(project, warehouse, history=open_history(warehouse, project.config))
    reported = {error.message for error in plan.errors}
    yield from (each for each in resolution.findings if _is_of_later_job(each, since) and each.message not in reported)

    planned = {table.ref: table for table in plan.hidden}
    for table in resolution.in_bigquery:
        live = resolution.live.get(table.ref)
        is_new = table.made_by is not None and table.made_by.at >= since
        # A selection may have left out the others.
        is_covered = is_new or (plan.outline is not None and table.ref in plan.outline.seen)
        if live is None or not is_covered:
            continue
        known = planned.get(table.ref, ResolvedTable(table.ref))
        unplanned = (leaf for leaf in _filled_by_jobs(table, live) if not known.decision(leaf.key).needs_protection)
        paths = [leaf.path for leaf in unplanned if is_readable(leaf, warehouse)]
        if paths:
            yield PLAN_STALE(
                f"A job has put hidden values in {table.ref} since the plan was saved: {first_few(paths, 5)}.",
                "Make a new plan, or run `governance sync`.",
                table=table.ref,
                column=paths[0],
            )


def _filled_by_jobs(table: ResolvedTable, live: LiveTable) -> Iterator[LiveColumn]:
    for leaf in live.leaves:
        column = table.column(leaf.key)
        has_own_finding = table.is_read_only_copy and not leaf.policy_tag
        if column and column.job_sources and column.decision.needs_protection and not has_own_finding:
            yield leaf


def _is_of_later_job(finding: Finding, since: datetime) -> bool:
    made_at = finding.details.get("made_at")
    return made_at is not None and datetime.fromisoformat(made_at) >= since.replace(microsecond=0)
