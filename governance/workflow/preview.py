"""plan: what apply would do, and what that would break."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from governance.bigquery.history import open_history
from governance.bigquery.warehouse import Warehouse
from governance.findings import count
from governance.model import LiveTable, ResolvedTable
from governance.report.model import Report
from governance.report.waivers import apply_waivers
from governance.resolve.project import Project
from governance.resolve.run import missing_tables
from governance.resolve.views import tables_to_judge
from governance.storage.saved_plan import save_plan
from governance.workflow.access import plan_access, tags_not_ready
from governance.workflow.access_replay import saved_access
from governance.workflow.appeared import make_outline
from governance.workflow.coverage import with_coverage
from governance.workflow.deploy import DeployOptions, plan_with_tags
from governance.workflow.impact import impacts
from governance.workflow.outcome import (
    all_findings,
    check_protection,
    count_readable,
    mask_findings,
    summary_of,
    tally,
    without_repeated_exposures,
)
from governance.workflow.outputs import refuse_input
from governance.workflow.reading import reading
from governance.workflow.suggest import suggest_tags


def show_plan(project: Project, options: DeployOptions, *, save_to: Path | None, suggest: bool) -> Report:
    config = project.config
    if save_to:
        config.require_environment()
        refuse_input(save_to, config)
    warehouse = Warehouse.connect(config.bigquery)
    began = datetime.now(UTC)
    history = open_history(warehouse, config)
    with reading(project, warehouse, options.select, history) as tables:
        access = plan_access(project, warehouse, remove_readers=options.remove_readers)
        resolution = tables.resolution()
        not_ready = tags_not_ready(access.waiting, (), warehouse)
        plan = tables.confirmed(
            resolution, partial(plan_with_tags, config, options.for_diff(config), warehouse, not_ready)
        )
    resolution = plan.resolution
    judged = tables_to_judge(resolution)
    exposed = check_protection(judged, warehouse, coming=plan.changes)
    breaking = impacts(project, resolution, plan.changes, access.changes, warehouse, history)

    readable = sum(change.protects for change in plan.changes) + count_readable([*exposed, *resolution.findings])
    summary = summary_of(resolution, warehouse, plan.changes) | {"exposed_columns": readable}
    has_changes = bool(plan.changes or access.changes)
    headline = f"Nothing to change in {count(summary['tables'], 'table')}."
    if has_changes:
        headline = f"{tally(plan.changes, access.changes)} to make."
    if readable:
        headline += f" {count(readable, 'hidden column is', 'hidden columns are')} readable now."
    findings = [*access.findings, *missing_tables(resolution), *exposed, *mask_findings(project, resolution, history)]
    report = Report(
        "plan",
        headline,
        without_repeated_exposures(all_findings(project, plan, [*findings, *resolution.relevant(warehouse.failures)])),
        plan.changes,
        summary=summary,
        body=suggest_tags(resolution.tables, project.pipeline_tables) if suggest else None,
        needs_action=has_changes,
        access_changes=access.changes,
        impacts=tuple(breaking),
    )
    report = apply_waivers(with_coverage(report, project, resolution), config)
    if save_to:
        hidden = [_to_judge_again(table, resolution.live.get(table.ref)) for table in judged]
        outline = make_outline(project, resolution, warehouse)
        saved = saved_access(access, plan.changes, warehouse)
        history_read_at = began if history else None
        save_plan(save_to, plan.changes, hidden, report.findings, outline, saved, history_read_at)
    return report


def _to_judge_again(table: ResolvedTable, live: LiveTable | None) -> ResolvedTable:
    """The untagged columns of a read-only copy are among the plan's errors, or have been waived."""
    if not table.is_read_only_copy:
        return table
    tagged = {leaf.key for leaf in live.leaves if leaf.policy_tag} if live else set()
    return replace(table, columns={key: column for key, column in table.columns.items() if key in tagged})
