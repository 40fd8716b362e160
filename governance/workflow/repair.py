"""Put back what some tables lack, and replace nothing. A repair answers for its own tables alone."""

from collections.abc import Callable, Collection
from dataclasses import replace

from governance.bigquery.access_writer import AccessWriter
from governance.bigquery.warehouse import Warehouse
from governance.bigquery.writer import Writer
from governance.jobs import JobLog
from governance.model import TableRef
from governance.plan.planning import make_plan
from governance.report.model import Report
from governance.resolve.project import Project
from governance.resolve.run import missing_tables, resolve
from governance.storage.journal import Journal
from governance.workflow.access import not_in_use, without_tags
from governance.workflow.deploy import DeployOptions, as_of_now, report_of
from governance.workflow.outcome import check_protection

Waiting = Callable[[set[str]], set[str]]
"""Gives those of some tags, by tag_identity, that must wait for their readers."""


def repair_tables(
    project: Project,
    refs: Collection[TableRef],
    warehouse: Warehouse,
    journal: Journal | None,
    jobs: JobLog | None,
    waiting: Waiting | None,
) -> Report:
    """Before waivers. Faults in the config that concern other tables are for `check` and `sync`."""
    project = replace(project, findings=tuple(each for each in project.findings if each.table in refs and each.column))
    resolution = resolve(project, warehouse, only=refs, history=jobs)
    if waiting:
        resolution = without_tags(resolution, waiting(not_in_use(set(resolution.tags), warehouse)))
    plan = make_plan(resolution, replace(DeployOptions().for_diff(project.config), fill_only=True))
    writer = Writer(warehouse, journal)
    writer.write(plan.changes, plan.changes_for)

    plan = replace(plan, resolution=as_of_now(plan.resolution, warehouse))
    exposed = check_protection(plan.resolution.in_bigquery, warehouse, checks_readers=False)
    findings = [*missing_tables(plan.resolution), *exposed]
    return report_of(project, plan, warehouse, writer, AccessWriter(warehouse, journal), findings)
