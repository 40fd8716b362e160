"""apply: the taxonomies, and then the tables."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from governance.bigquery.access_writer import AccessWriter
from governance.bigquery.history import open_history
from governance.bigquery.warehouse import Warehouse
from governance.bigquery.writer import Writer
from governance.config import Config
from governance.findings import Finding
from governance.jobs import JobLog
from governance.model import TableRef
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
    mask_findings,
    not_in_use,
    plan_access,
    tags_not_ready,
    without_echoes,
    without_tags,
)
from governance.workflow.coverage import with_coverage
from governance.workflow.outcome import all_findings, applied_report, check_protection, summary_of, tally

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DeployOptions:
    select: Sequence[str] = ()
    allow_untag: bool = False
    allow_mass_removal: bool = False
    remove_readers: bool = False
    repair: Collection[TableRef] = ()
    """Take just these tables, and only set what they lack."""
    jobs: JobLog | None = None
    """For a repair, in place of the whole history."""
    waiting: Callable[[set[str]], set[str]] | None = None
    """For a repair, which plans no grant: those of some tags, by tag_identity, that must wait for their readers."""

    def for_diff(self, config: Config) -> DiffOptions:
        limit = 100 if self.allow_mass_removal else config.max_removal_percent
        return DiffOptions(
            config.bigquery.label_prefix,
            limit,
            self.allow_untag,
            fill_only=bool(self.repair),
            tag_order=config.lineage.tag_order,
        )


def deploy(
    project: Project, options: DeployOptions, journal: Journal | None, warehouse: Warehouse | None = None
) -> tuple[Report, Resolution]:
    """The report, before waivers, and the resolution with the live tables as they are afterwards."""
    config = project.config
    warehouse = warehouse or Warehouse.connect(config.bigquery)
    # A repair answers for its own tables alone.
    history = None if options.repair else open_history(warehouse, config)
    access = AccessPlan() if options.repair else plan_access(config, warehouse, remove_readers=options.remove_readers)
    # Before any write, since a broken input stops the run.
    jobs = history or options.jobs
    resolution = resolve(
        project, warehouse, select=options.select, only=options.repair, history=jobs, looks_up_tags=False
    )

    access_writer = AccessWriter(warehouse, journal)
    access_writer.write(access.changes)
    resolution = look_up_tags(resolution, warehouse, config)
    if options.waiting:
        held = options.waiting(not_in_use(set(resolution.tags), warehouse))
    else:
        held = tags_not_ready(access.waiting, access_writer.left, warehouse)
    resolution = without_tags(resolution, held)

    plan = make_plan(resolution, options.for_diff(config))
    _log.debug("Planned %s.", tally(plan.changes))
    writer = Writer(warehouse, journal)
    writer.write(plan.changes, plan.changes_for)
    if len(resolution.tables) > 1 and not options.repair:
        plan = _repair_rebuilt(project, plan, warehouse, writer, held)
    plan = replace(plan, resolution=_as_of_now(plan.resolution, warehouse))

    if options.repair:
        exposed = check_protection(plan.resolution.in_bigquery, warehouse, checks_readers=False)
        findings = [*missing_tables(plan.resolution), *exposed]
    else:
        findings = [
            *access.findings,
            *access_writer.findings,
            *missing_tables(plan.resolution, unbuilt_datasets(project, plan.resolution, warehouse)),
            *check_protection(tables_to_judge(plan.resolution), warehouse),
            *mask_findings(project, plan.resolution, history),
        ]
    report = _report(project, plan, warehouse, (writer, access_writer), findings)
    if not options.repair:  # serve tells from each table's own errors whether to try it again.
        report = replace(report, findings=without_echoes(report.findings))
    return report, plan.resolution


def _repair_rebuilt(project: Project, plan: Plan, warehouse: Warehouse, writer: Writer, held: set[str]) -> Plan:
    """A long run can be overtaken by the pipeline, which wipes the tags of tables that are already done."""
    resolution = plan.resolution
    rebuilt = warehouse.reread_rebuilt({table.ref for table in resolution.in_bigquery if table.needs_protection})
    new = [live.ref for live in rebuilt if live.ref in resolution.missing]
    if new:
        # Their tags could not be looked up while they had no location.
        late = without_tags(resolve(project, warehouse, only=new), held)
        resolution = replace(
            resolution, tables={**resolution.tables, **late.tables}, tags={**late.tags, **resolution.tags}
        )
    plan = replace(plan, resolution=_as_of_now(resolution, warehouse))
    writer.write([change for live in rebuilt for change in plan.changes_for(live)], plan.changes_for)
    return plan


def _as_of_now(resolution: Resolution, warehouse: Warehouse) -> Resolution:
    return replace(resolution, live=warehouse.live, missing=frozenset(warehouse.missing & resolution.tables.keys()))


def _report(
    project: Project, plan: Plan, warehouse: Warehouse, writers: tuple[Writer, AccessWriter], more: list[Finding]
) -> Report:
    writer, _ = writers
    failed = dict.fromkeys(finding.table for finding in writer.findings)
    left = [
        change for ref in failed if ref and ref in warehouse.live for change in plan.changes_for(warehouse.live[ref])
    ]
    findings = all_findings(project, plan, [*writer.findings, *more, *plan.resolution.relevant(warehouse.failures)])
    report = applied_report("apply", *writers, left, findings)
    report = replace(report, summary=summary_of(plan.resolution, warehouse, report.changes) | dict(report.summary))
    return with_coverage(report, project, plan.resolution)


def open_journal(config: Config, folder: Path | None) -> Journal:
    return Journal(folder or config.resolve(".governance/journals"))
