"""doctor: whether this account can sync this config, found out without writing anything."""

from collections import Counter
from dataclasses import replace
from functools import partial

from governance.bigquery.access_api import AccessApi
from governance.bigquery.account import sign_in
from governance.bigquery.api import BigQuery
from governance.bigquery.emulators import is_bigquery_emulated
from governance.bigquery.policy_tags import PolicyTags
from governance.bigquery.warehouse import Warehouse
from governance.catalogue.job import Job
from governance.config import Config
from governance.config.dataform import DataformSource
from governance.findings import InputError, Severity, count
from governance.report.checklist import Check, Result, as_text
from governance.report.model import Report
from governance.report.waivers import Waivers, apply_waivers
from governance.workflow.doctor import commands
from governance.workflow.doctor.checklist import CREDENTIALS, QUOTA_PROJECT, Api, Checklist, Role, Section, Subject
from governance.workflow.doctor.datahub import check_datahub
from governance.workflow.doctor.needs import Needs, add_found_tables, declared_needs
from governance.workflow.doctor.projects import check_bulk_reading, check_history
from governance.workflow.doctor.tables import check_tables
from governance.workflow.doctor.tags import check_tags
from governance.workflow.doctor.taxonomies import check_taxonomies
from governance.workflow.project import load_project

_PIPELINE = Subject(Section.PIPELINE, "Read the sources")
_SAMPLED = "Only a few tables of each dataset were tried, so a grant or a tag that is set on one table may be missed."


def run_doctor(config: Config) -> Report:
    checklist = Checklist()
    compiled_in = _dataform_projects(config)
    if compiled_in:
        checklist.home_project = compiled_in[0]
        _check_account(checklist, config)
        viewer = Role("roles/dataform.viewer", compiled_in[0])
        loaded = checklist.attempt(_PIPELINE, partial(_load, config), Api.DATAFORM, viewer)
    else:
        loaded = checklist.attempt(_PIPELINE, partial(_load, config))
    job, needs = loaded or (None, {})
    if job:
        checklist.add(_PIPELINE, detail=count(len(job.declared), "table"))
    else:
        checklist.add(Subject(Section.TABLES, "Permissions and tags"), unchecked="needs the pipeline")

    # A pipeline on another warehouse needs nothing of Google's.
    if needs or config.taxonomies or config.copies or config.mirrors or not job:
        checklist.home_project = _home_project(config, needs) or checklist.home_project
        if not compiled_in:
            _check_account(checklist, config)
        _check_google(checklist, config, needs, has_pipeline=bool(job))
    checklist.close_apis()
    check_datahub(checklist, config, job)
    return _report(checklist, config)


def _load(config: Config) -> tuple[Job, Needs]:
    project = load_project(config)
    resolution, needs = declared_needs(project)
    return Job(config, project.tables, resolution), needs


def _dataform_projects(config: Config) -> list[str]:
    names = (source.compilation_result for source in config.sources if isinstance(source, DataformSource))
    return [name.split("/")[1] for name in names if name]


def _home_project(config: Config, needs: Needs) -> str | None:
    written = sorted(project for (project, _), own in needs.items() if own.written)
    read = sorted(project for project, _ in needs)
    return next(iter([*written, *(each.project for each in config.taxonomies), *read]), None)


def _check_account(checklist: Checklist, config: Config) -> None:
    if is_bigquery_emulated():
        checklist.add(CREDENTIALS, unchecked="BIGQUERY_EMULATOR_HOST is set, so none are used")
        return
    account = checklist.attempt(CREDENTIALS, partial(sign_in, config.bigquery))
    if account:
        checklist.account = account
        checklist.add(CREDENTIALS, detail=account.member or "they do not name their account")


def _check_google(checklist: Checklist, config: Config, needs: Needs, *, has_pipeline: bool) -> None:
    settings = config.bigquery
    policy_tags, access = PolicyTags(settings), AccessApi(settings)
    warehouse = Warehouse(partial(BigQuery, settings), policy_tags, access)
    if has_pipeline and (config.mirrors or (config.copies and config.copies.protect)):
        listing = Subject(Section.TABLES, "List the datasets of mirrors and copies")
        checklist.attempt(listing, partial(add_found_tables, config, needs, warehouse), Api.BIGQUERY)
    regions = check_tables(checklist, needs, warehouse)
    check_bulk_reading(checklist, settings, needs, access)
    check_taxonomies(checklist, config, warehouse)
    check_tags(checklist, config, needs, regions, warehouse, policy_tags)
    if config.copies:
        check_history(checklist, config.copies, access)
    if checklist.account.quota_project and checklist.answered:
        checklist.add(QUOTA_PROJECT, detail=checklist.account.quota_project)


def _report(checklist: Checklist, config: Config) -> Report:
    findings = tuple(finding for check in checklist.checks for finding in check.findings)
    report = apply_waivers(Report("doctor", "", findings), config)
    checks = tuple(_with_waivers(check, Waivers(config)) for check in checklist.checks)
    results = Counter(check.result for check in checks)
    faults = sum(finding.severity is Severity.ERROR for finding in report.findings)
    return replace(
        report,
        headline=_headline(faults, results, config),
        summary={result.replace(" ", "_"): results[result] for result in Result},
        checks=checks,
        coverage=(_SAMPLED,) if Api.BIGQUERY in checklist.answered else (),
        body=as_text(checks),
        data={"account": checklist.account.member, "checks": [check.as_json() for check in checks]},
        stop_status=InputError.exit_status if checklist.has_bad_input else None,
    )


def _with_waivers(check: Check, waivers: Waivers) -> Check:
    """A fault that is waived is not thereby a pass."""
    severities = {finding: waivers.severity(finding) for finding in check.findings}
    kept = tuple(replace(finding, severity=severity) for finding, severity in severities.items() if severity)
    if check.findings and not kept:
        return replace(check, findings=(), unchecked="its finding is waived or turned off")
    return replace(check, findings=kept)


def _headline(faults: int, results: Counter[Result], config: Config) -> str:
    tally = f"{count(results[Result.PASSED], 'check')} passed"
    if results[Result.UNCHECKED]:
        tally += f", and {results[Result.UNCHECKED]:,} could not be made"
    if faults:
        again = commands.governance("doctor", config)
        return f"{count(faults, 'fault')} to mend. {tally}. Afterwards, run `{again}` again."
    return f"No fault found. {tally}. Next, run `{commands.governance('plan', config)}`."
