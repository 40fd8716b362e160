"""Permissions that count only on a whole project: for the job history, bulk reading and data policies."""

from collections import Counter
from functools import partial

from governance.bigquery.access_api import AccessApi
from governance.bigquery.bulk import FEWEST_TABLES
from governance.bigquery.warehouse import Warehouse
from governance.config import BigQuerySettings
from governance.config.copies import CopySettings
from governance.workflow.doctor.checklist import Checklist, Section, Subject
from governance.workflow.doctor.google import POLICY_ADMIN, TABLE_VIEWER, Api, Role
from governance.workflow.doctor.needs import Needs, PolicyNeeds

_JOB_USER = "roles/bigquery.jobUser"
_JOB_VIEWER = "roles/bigquery.resourceViewer"
_PERMISSIONS = {
    POLICY_ADMIN: ("bigquery.dataPolicies.attach",),
    _JOB_USER: ("bigquery.jobs.create",),
    _JOB_VIEWER: ("bigquery.jobs.listAll", "bigquery.jobs.get"),
    TABLE_VIEWER: ("bigquery.datasets.get", "bigquery.routines.get", "bigquery.tables.get", "bigquery.tables.list"),
}


def check_history(checklist: Checklist, copies: CopySettings, access: AccessApi) -> None:
    require = partial(_require, checklist, access)
    for project in copies.projects:
        require(Subject(Section.COPIES, f"Read the job history of {project}"), Role(_JOB_VIEWER, project))
        require(Subject(Section.COPIES, f"See every table of {project}"), Role(TABLE_VIEWER, project))
    billing = copies.billing_project or copies.projects[0]
    require(Subject(Section.COPIES, f"Run queries in {billing}"), Role(_JOB_USER, billing))


def check_bulk_reading(checklist: Checklist, settings: BigQuerySettings, needs: Needs, access: AccessApi) -> None:
    sizes: Counter[str] = Counter()
    for (project, _), own in needs.items():
        sizes[project] += len(own.read)
    for project in sorted(sizes):
        if settings.read_in_bulk and sizes[project] >= FEWEST_TABLES:
            subject = Subject(Section.TABLES, f"Read {project} in bulk", "tables are read one by one, which is slower")
            _require(checklist, access, subject, Role(TABLE_VIEWER, project))
            _require(checklist, access, subject, Role(_JOB_USER, settings.billing_project or project))


def check_data_policies(checklist: Checklist, policies: PolicyNeeds, warehouse: Warehouse) -> None:
    for project in sorted(policies.attached_from):
        subject = Subject(Section.TAGS, f"Change the columns of tables that have data policies of {project}")
        _require(checklist, warehouse.taxonomies.api, subject, Role(POLICY_ADMIN, project))
    for project, region in sorted(policies.listed_in):
        subject = Subject(Section.TAGS, f"See the data policies of governance tags in {project}, {region}")
        listing = partial(warehouse.api.data_policies, project, region)
        checklist.attempt(subject, listing, Api.DATA_POLICIES, Role("roles/bigquerydatapolicy.viewer", project))


def _require(checklist: Checklist, access: AccessApi, subject: Subject, role: Role) -> None:
    ask = partial(access.held_permissions, f"projects/{role.project}")
    checklist.require(subject, Api.RESOURCE_MANAGER, ask, _PERMISSIONS[role.name], role)
