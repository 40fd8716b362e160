"""doctor: whether this account can sync this config, found out without writing anything."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from governance.bigquery.access_api import AccessApi
from governance.bigquery.account import sign_in
from governance.bigquery.api import BigQuery
from governance.bigquery.emulators import is_bigquery_emulated
from governance.bigquery.policy_tags import PolicyTags
from governance.bigquery.warehouse import Warehouse
from governance.catalogue.job import Job
from governance.config import Config, Source
from governance.config.dataform import DataformSource
from governance.findings import InputError, Severity, count
from governance.report.checklist import Check, Result, as_text
from governance.report.model import Report
from governance.report.waivers import Waivers, apply_waivers
from governance.resolve.project import Project
from governance.resolve.undeclared import rules_for_undeclared
from governance.workflow.doctor import commands
from governance.workflow.doctor.checklist import CREDENTIALS, QUOTA_PROJECT, Checklist, Section, Subject
from governance.workflow.doctor.datahub import check_datahub
from governance.workflow.doctor.google import TABLE_VIEWER, Api, Role
from governance.workflow.doctor.needs import Needs, add_found_tables, declared_needs, live_needs
from governance.workflow.doctor.outputs import check_journal
from governance.workflow.doctor.projects import check_bulk_reading, check_data_policies, check_history
from governance.workflow.doctor.sources import for_config
from governance.workflow.doctor.tables import check_tables
from governance.workflow.doctor.tags import check_tags
from governance.workflow.doctor.taxonomies import check_taxonomies
from governance.workflow.project import load_config, load_project

_PIPELINE = Subject(Section.PIPELINE, "Read the sources")
_SAMPLED = "Only a few tables of each dataset were tried, so a grant or a tag that is set on one table may be missed."


class _Pipeline(NamedTuple):
    project: Project
    job: Job
    needs: Needs


def run_doctor(path: Path, env: str | None, journal_dir: Path | None) -> Report:
    config = _load_config(path, env)
    checklist = Checklist(config)
    compiled_in = _dataform_projects(config)
    # The account comes first if a source needs it, so that a grant can name it.
    reads_from_google = bool(compiled_in) or any(_is_in_google_bucket(source) for source in config.sources)
    if compiled_in:
        checklist.google.home_project = compiled_in[0]
    if reads_from_google:
        _check_account(checklist, config)
    pipeline = _check_pipeline(checklist, config, compiled_in)
    needs = pipeline.needs if pipeline else {}

    # A pipeline on another warehouse needs nothing of Google's.
    if needs or config.taxonomies or config.copies or config.mirrors or not pipeline:
        checklist.google.home_project = _home_project(config, needs) or checklist.google.home_project
        if not reads_from_google:
            _check_account(checklist, config)
        _check_google(checklist, config, pipeline)
        check_journal(checklist, config, journal_dir)
    checklist.close_apis()
    check_datahub(checklist, config, pipeline.job if pipeline else None)
    return _report(checklist, config)


def _load_config(path: Path, env: str | None) -> Config:
    try:
        config = load_config(path, env)
        config.require_environment()
    except InputError as error:
        raise InputError(*(for_config(finding, path, env) for finding in error.findings)) from error
    return config


def _check_pipeline(checklist: Checklist, config: Config, compiled_in: list[str]) -> _Pipeline | None:
    if compiled_in:
        viewer = Role("roles/dataform.viewer", compiled_in[0])
        pipeline = checklist.attempt(_PIPELINE, partial(_load, config), Api.DATAFORM, viewer)
    else:
        pipeline = checklist.attempt(_PIPELINE, partial(_load, config))
    if pipeline:
        checklist.add(_PIPELINE, detail=count(len(pipeline.project.tables), "table"))
    else:
        checklist.add(Subject(Section.TABLES, "Permissions and tags"), unchecked="needs the pipeline")
    return pipeline


def _load(config: Config) -> _Pipeline:
    project = load_project(config)
    resolution, needs = declared_needs(project)
    return _Pipeline(project, Job(config, project.tables, resolution), needs)


def _is_in_google_bucket(source: Source) -> bool:
    return (source.path or "").lower().startswith("gs://")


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
        checklist.google.account = account
        checklist.add(CREDENTIALS, detail=account.member or "they do not name their account")


def _check_google(checklist: Checklist, config: Config, pipeline: _Pipeline | None) -> None:
    settings = config.bigquery
    policy_tags, access = PolicyTags(settings), AccessApi(settings)
    warehouse = Warehouse(partial(BigQuery, settings), policy_tags, access)
    needs = live_needs(pipeline.project, pipeline.needs, warehouse) if pipeline else {}
    is_listed = config.mirrors or (config.copies and config.copies.protect) or rules_for_undeclared(config)
    if pipeline and is_listed:
        listing = Subject(Section.TABLES, "List the datasets of mirrors, copies and globs")
        viewer = Role(TABLE_VIEWER, checklist.google.home_project)
        checklist.attempt(listing, partial(add_found_tables, pipeline.project, needs, warehouse), Api.BIGQUERY, viewer)
    regions, policies = check_tables(checklist, needs, warehouse)
    check_bulk_reading(checklist, settings, needs, access)
    check_taxonomies(checklist, config, warehouse)
    check_tags(checklist, config, needs, regions, warehouse, policy_tags)
    check_data_policies(checklist, policies, warehouse)
    if config.copies:
        check_history(checklist, config.copies, access)
    quota_project = checklist.google.account.quota_project
    if quota_project and checklist.answered:
        checklist.add(QUOTA_PROJECT, detail=quota_project)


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
        data={"account": checklist.google.account.member, "checks": [check.as_json() for check in checks]},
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
        return f"{count(faults, 'fault')} to fix. {tally}. Afterwards, run `{again}` again."
    return f"No fault found. {tally}. Next, run `{commands.governance('plan', config)}`."
