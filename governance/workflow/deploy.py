"""plan and apply."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from governance.bigquery.history import open_history
from governance.bigquery.warehouse import Warehouse
from governance.bigquery.writer import Writer
from governance.codes import bigquery as codes
from governance.codes.copies import COPY_EXPOSED
from governance.config import Config
from governance.findings import Finding, Severity, count
from governance.jobs import JobLog
from governance.model import BIGQUERY, Access, ResolvedTable, TableRef
from governance.plan.changes import Change
from governance.plan.diff import DiffOptions
from governance.plan.planning import Plan, make_plan
from governance.plan.protection import exposures, hidden_columns
from governance.report.model import Report
from governance.report.waivers import apply_waivers
from governance.resolve.project import Project
from governance.resolve.resolution import Resolution
from governance.resolve.run import missing_tables, resolve, unbuilt_datasets
from governance.resolve.views import tables_to_judge
from governance.storage.journal import Journal
from governance.storage.saved_plan import save_plan
from governance.workflow.appeared import make_outline
from governance.workflow.coverage import with_coverage
from governance.workflow.outputs import refuse_input
from governance.workflow.suggest import suggest_tags

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DeployOptions:
    select: Sequence[str] = ()
    allow_untag: bool = False
    allow_mass_removal: bool = False
    repair: Collection[TableRef] = ()
    """Take just these tables, and only set what they lack."""
    jobs: JobLog | None = None
    """For a repair, in place of the whole history."""

    def for_diff(self, config: Config) -> DiffOptions:
        limit = 100 if self.allow_mass_removal else config.max_removal_percent
        return DiffOptions(
            config.bigquery.label_prefix,
            limit,
            self.allow_untag,
            fill_only=bool(self.repair),
            tag_order=config.lineage.tag_order,
        )


def show_plan(project: Project, options: DeployOptions, *, save_to: Path | None, suggest: bool) -> Report:
    if save_to:
        project.config.require_environment()
        refuse_input(save_to, project.config)
    warehouse = Warehouse.connect(project.config.bigquery)
    resolution = resolve(project, warehouse, select=options.select, history=open_history(warehouse, project.config))
    plan = make_plan(resolution, options.for_diff(project.config))
    judged = tables_to_judge(resolution)
    exposed = check_protection(judged, warehouse, coming=plan.changes)

    readable = sum(change.protects for change in plan.changes) + _count_readable([*exposed, *resolution.findings])
    summary = _summary(resolution, warehouse, plan.changes) | {"exposed_columns": readable}
    headline = f"Nothing to change in {count(summary['tables'], 'table')}."
    if plan.changes:
        headline = f"{_tally(plan.changes)} to make."
    if readable:
        headline += f" {count(readable, 'hidden column is', 'hidden columns are')} readable now."
    report = Report(
        "plan",
        headline,
        _findings(project, plan, [*missing_tables(resolution), *exposed, *resolution.relevant(warehouse.failures)]),
        plan.changes,
        summary=summary,
        body=suggest_tags(resolution.tables, project.pipeline_tables) if suggest else None,
        needs_action=bool(plan.changes),
    )
    report = apply_waivers(with_coverage(report, project, resolution), project.config)
    if save_to:
        # A copy that may not be tagged is among the plan's errors, or has been waived.
        judged = [table for table in judged if not (table.made_by and table.access is Access.NONE)]
        save_plan(save_to, plan.changes, judged, report.findings, make_outline(project, resolution, warehouse))
    return report


def deploy(
    project: Project, options: DeployOptions, journal: Journal | None, warehouse: Warehouse | None = None
) -> tuple[Report, Resolution]:
    """The report, before waivers, and the resolution with the live tables as they are afterwards."""
    warehouse = warehouse or Warehouse.connect(project.config.bigquery)
    history = options.jobs if options.repair else open_history(warehouse, project.config)
    resolution = resolve(project, warehouse, select=options.select, only=options.repair, history=history)
    plan = make_plan(resolution, options.for_diff(project.config))
    _log.debug("Planned %s.", _tally(plan.changes))
    writer = Writer(warehouse, journal)
    writer.write(plan.changes, plan.changes_for)
    if len(resolution.tables) > 1 and not options.repair:
        plan = _repair_rebuilt(project, plan, warehouse, writer)
    plan = replace(plan, resolution=_as_of_now(plan.resolution, warehouse))
    # A repair answers for its own tables alone.
    judged = plan.resolution.in_bigquery if options.repair else tables_to_judge(plan.resolution)
    exposed = check_protection(judged, warehouse)
    unbuilt = () if options.repair else unbuilt_datasets(project, plan.resolution, warehouse)
    findings = [*missing_tables(plan.resolution, unbuilt), *exposed]
    return _deploy_report(project, plan, warehouse, writer, findings), plan.resolution


def check_protection(
    tables: Iterable[ResolvedTable], warehouse: Warehouse, coming: Iterable[Change] = ()
) -> list[Finding]:
    """Judge protection by what BigQuery last answered, never by what was sent to it."""
    columns = list(hidden_columns(tables, warehouse.live, coming))
    tags = {column.tag: warehouse.verify_tag(column.tag) for column in columns if column.tag}
    return list(exposures(columns, tags))


def _repair_rebuilt(project: Project, plan: Plan, warehouse: Warehouse, writer: Writer) -> Plan:
    """A long run can be overtaken by the pipeline, which wipes the tags of tables that are already done."""
    resolution = plan.resolution
    rebuilt = warehouse.reread_rebuilt({table.ref for table in resolution.in_bigquery if table.needs_protection})
    new = [live.ref for live in rebuilt if live.ref in resolution.missing]
    if new:
        # Their tags could not be looked up while they had no location.
        late = resolve(project, warehouse, only=new)
        resolution = replace(
            resolution, tables={**resolution.tables, **late.tables}, tags={**late.tags, **resolution.tags}
        )
    plan = replace(plan, resolution=_as_of_now(resolution, warehouse))
    writer.write([change for live in rebuilt for change in plan.changes_for(live)], plan.changes_for)
    return plan


def _as_of_now(resolution: Resolution, warehouse: Warehouse) -> Resolution:
    return replace(resolution, live=warehouse.live, missing=frozenset(warehouse.missing & resolution.tables.keys()))


def _deploy_report(project: Project, plan: Plan, warehouse: Warehouse, writer: Writer, more: list[Finding]) -> Report:
    failed = dict.fromkeys(finding.table for finding in writer.findings)
    left = [
        change for ref in failed if ref and ref in warehouse.live for change in plan.changes_for(warehouse.live[ref])
    ]
    findings = _findings(project, plan, [*writer.findings, *more, *plan.resolution.relevant(warehouse.failures)])
    report = applied_report("apply", writer, left, findings)
    report = replace(report, summary=_summary(plan.resolution, warehouse, report.changes) | dict(report.summary))
    return with_coverage(report, project, plan.resolution)


def applied_report(command: str, writer: Writer, left: Sequence[Change], findings: Sequence[Finding]) -> Report:
    made, journal = writer.made, writer.journal
    protected = sum(change.protects for change in made)
    readable = _count_readable(findings)
    if made:
        headline = f"Made {_tally(made)}."
    elif any(finding.severity is Severity.ERROR for finding in findings):
        headline = "Nothing was changed."
    else:
        headline = "Nothing to change."
    if protected:
        headline += f" Protected {count(protected, 'column')}."
    if left:
        headline += f" Left to do: {_tally(left)}."
    if readable:
        headline += f" {count(readable, 'hidden column is', 'hidden columns are')} still readable."
    return Report(
        command,
        headline,
        tuple(findings),
        tuple(made),
        applied=True,
        summary={"changes": len(made), "changes_left": len(left), "exposed_columns": readable},
        data={"journal": str(journal.path) if journal and journal.started else None},
    )


def open_journal(config: Config, folder: Path | None) -> Journal:
    return Journal(folder or config.resolve(".governance/journals"))


def _findings(project: Project, plan: Plan, more: Iterable[Finding]) -> tuple[Finding, ...]:
    resolution = plan.resolution
    return (*project.findings, *resolution.findings, *more, *plan.findings, *other_platforms(resolution))


def other_platforms(resolution: Resolution) -> Iterator[Finding]:
    hiding = (table for table in resolution.tables.values() if table.platform != BIGQUERY and table.needs_protection)
    for platform, number in Counter(table.platform for table in hiding).items():
        message = f"The hidden columns of {count(number, 'table')} on {platform} are not protected here."
        remedy = f"Protect them on {platform}, and waive this finding with a reason that says how."
        yield codes.OTHER_PLATFORM(message, remedy)


def _summary(resolution: Resolution, warehouse: Warehouse, changes: Sequence[Change]) -> dict[str, int]:
    return {
        "tables": len(resolution.tables.keys() & resolution.live.keys()),
        "tables_missing": len(resolution.missing),
        "tables_unreadable": len(warehouse.unreadable - resolution.irrelevant),
        "tables_changed": len({change.table for change in changes}),
        "changes": len(changes),
    }


def _count_readable(findings: Sequence[Finding]) -> int:
    columns = sum(finding.code in (codes.HIDDEN_COLUMN_EXPOSED, codes.TAG_UNENFORCED) for finding in findings)
    return columns + sum(
        len(finding.details.get("columns", ())) for finding in findings if finding.code is COPY_EXPOSED
    )


def _tally(changes: Sequence[Change]) -> str:
    return f"{count(len(changes), 'change')} in {count(len({change.table for change in changes}), 'table')}"
