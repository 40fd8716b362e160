"""apply: the taxonomies, and then the tables."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from governance.bigquery.access_writer import AccessWriter
from governance.bigquery.history import open_history
from governance.bigquery.warehouse import Warehouse
from governance.bigquery.writer import Writer
from governance.config import Config
from governance.findings import Finding
from governance.plan.diff import DiffOptions
from governance.plan.planning import Plan, make_plan
from governance.report.model import Report
from governance.resolve.project import Project
from governance.resolve.resolution import Resolution
from governance.resolve.run import missing_tables, resolve, unbuilt_datasets
from governance.resolve.tags import look_up_tags
from governance.resolve.views import tables_to_judge
from governance.storage.journal import Journal
from governance.workflow.access import (
    AccessPlan,
    plan_access,
    tags_not_ready,
    without_tags,
)
from governance.workflow.coverage import with_coverage
from governance.workflow.early_writes import early_writes
from governance.workflow.outcome import (
    all_findings,
    applied_report,
    check_protection,
    mask_findings,
    summary_of,
    tally,
    without_repeated_exposures,
)
from governance.workflow.reading import reading

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DeployOptions:
    select: Sequence[str] = ()
    allow_untag: bool = False
    allow_mass_removal: bool = False
    remove_readers: bool = False

    def for_diff(self, config: Config) -> DiffOptions:
        limit = 100 if self.allow_mass_removal else config.max_removal_percent
        return DiffOptions(config.bigquery.label_prefix, limit, self.allow_untag, tag_order=config.lineage.tag_order)


def deploy(project: Project, options: DeployOptions, journal: Journal) -> tuple[Report, Resolution]:
    """The report, before waivers, and the resolution with the live tables as they are afterwards."""
    config = project.config
    warehouse = Warehouse.connect(config.bigquery)
    writer, access_writer = Writer(warehouse, journal), AccessWriter(warehouse, journal)
    diff_options = options.for_diff(config)
    history = open_history(warehouse, config)
    with (
        reading(project, warehouse, options.select, history) as tables,
        early_writes(config, diff_options, warehouse, writer) as early,
    ):
        access = plan_access(project, warehouse, remove_readers=options.remove_readers)
        if _may_write_early(config, options, access):
            tables.on_batch = early.start
        # Before the other writes, since a broken input stops the run.
        resolution = tables.resolution()
        access_writer.write(access.changes)
        not_ready = tags_not_ready(access.waiting, access_writer.left, warehouse)
        plan = tables.confirmed(resolution, partial(plan_with_tags, config, diff_options, warehouse, not_ready))
        warehouse.tags.look_up_ahead({str(change.new) for change in plan.changes if change.protects})
    _log.debug("Planned %s.", tally(plan.changes))
    writer.write(plan.changes, plan.changes_for)
    if len(plan.resolution.tables) > 1:
        plan = _repair_rebuilt(project, plan, warehouse, writer, not_ready)
    plan = replace(plan, resolution=as_of_now(plan.resolution, warehouse))

    findings = [
        *access.findings,
        *access_writer.findings,
        *missing_tables(plan.resolution, unbuilt_datasets(project, plan.resolution, warehouse)),
        *check_protection(tables_to_judge(plan.resolution), warehouse),
        *mask_findings(project, plan.resolution, history),
    ]
    report = report_of(project, plan, warehouse, writer, access_writer, findings)
    return replace(report, findings=without_repeated_exposures(report.findings)), plan.resolution


def _may_write_early(config: Config, options: DeployOptions, access: AccessPlan) -> bool:
    """Not while a tag may have to wait for its readers, or a later table may show the input to be broken."""
    rules = (column for rule in config.tables for column in rule.columns.values() if column)
    may_lack_tag = config.policy_tags.hidden is None and any(each.hidden and not each.policy_tag for each in rules)
    return not (access.changes or access.waiting or options.select or may_lack_tag)


def plan_with_tags(
    config: Config, options: DiffOptions, warehouse: Warehouse, not_ready: set[str], resolution: Resolution
) -> Plan:
    """The tags that are `not_ready` must wait for their readers."""
    return make_plan(without_tags(look_up_tags(resolution, warehouse, config), not_ready), options)


def _repair_rebuilt(project: Project, plan: Plan, warehouse: Warehouse, writer: Writer, not_ready: set[str]) -> Plan:
    """A long run can be overtaken by the pipeline, which wipes the tags of tables that are already done."""
    resolution = plan.resolution
    rebuilt = warehouse.reread_rebuilt({table.ref for table in resolution.in_bigquery if table.needs_protection})
    new = [live.ref for live in rebuilt if live.ref in resolution.missing]
    if new:
        # Their tags could not be looked up while they had no location.
        late = without_tags(resolve(project, warehouse, only=new), not_ready)
        resolution = replace(
            resolution, tables={**resolution.tables, **late.tables}, tags={**late.tags, **resolution.tags}
        )
    plan = replace(plan, resolution=as_of_now(resolution, warehouse))
    writer.write([change for live in rebuilt for change in plan.changes_for(live)], plan.changes_for)
    return plan


def as_of_now(resolution: Resolution, warehouse: Warehouse) -> Resolution:
    return replace(resolution, live=warehouse.live, missing=frozenset(warehouse.missing & resolution.tables.keys()))


def report_of(
    project: Project, plan: Plan, warehouse: Warehouse, writer: Writer, access_writer: AccessWriter, more: list[Finding]
) -> Report:
    failed = dict.fromkeys(finding.table for finding in writer.findings)
    left = [
        change for ref in failed if ref and ref in warehouse.live for change in plan.changes_for(warehouse.live[ref])
    ]
    findings = all_findings(project, plan, [*writer.findings, *more, *plan.resolution.relevant(warehouse.failures)])
    report = applied_report("apply", writer, access_writer, left, findings)
    report = replace(report, summary=summary_of(plan.resolution, warehouse, report.changes) | dict(report.summary))
    return with_coverage(report, project, plan.resolution)


def open_journal(config: Config, folder: Path | None) -> Journal:
    return Journal(folder or config.resolve(".governance/journals"))
