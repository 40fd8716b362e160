"""The Python interface: a function for each command, which takes its options as keywords and returns its report.

Each imports its work when it is called, since Google's and DataHub's libraries take seconds to load.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from datetime import date
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, ParamSpec

from governance.codes.config import BAD_USAGE
from governance.config import DEFAULT_NAME, Config
from governance.findings import InputError, Stop
from governance.jobs import JobLog
from governance.model import TableRef
from governance.report.model import Report
from governance.report.waivers import apply_waivers
from governance.resolve.project import Project
from governance.resolve.run import missing_tables, resolve
from governance.workflow.coverage import with_coverage
from governance.workflow.project import load_config, load_config_or_defaults, load_project

if TYPE_CHECKING:
    from governance.bigquery.warehouse import Warehouse
    from governance.catalogue.job import Job
    from governance.workflow.repair import Waiting

__all__ = [
    "Report",
    "apply",
    "audit",
    "check",
    "doctor",
    "emit",
    "explain",
    "init",
    "inventory",
    "plan",
    "rollback",
    "scan",
    "sync",
]

File = str | os.PathLike[str]
Names = str | Iterable[str] | None
P = ParamSpec("P")

_log = logging.getLogger(__name__)


def command(work: Callable[P, Report]) -> Callable[P, Report]:
    """Bad input and a failed service end in a report too, with exit status 2 or 3."""

    @wraps(work)
    def run(*args: P.args, **options: P.kwargs) -> Report:
        try:
            report = work(*args, **options)
        except Stop as stop:
            report = Report(work.__name__, stop.headline, stop.findings, stop_status=stop.exit_status)
        _log.debug("%s ended with exit status %d.", report.command, report.exit_status)
        return report

    return run


@command
def init(config: File = DEFAULT_NAME, *, hidden_tag: str | None = None) -> Report:
    """Find the pipeline in the config's folder, and write a config for it."""
    from governance.workflow import init as workflow

    return workflow.init(Path(config), hidden_tag)


@command
def check(
    config: File = DEFAULT_NAME, *, env: str | None = None, state: File | None = None, previous: File | None = None
) -> Report:
    """Lint the config, with no credentials. With `state`, report only what differs from that base."""
    from governance.workflow.check import for_check, run_checks

    settings = for_check(_config(config, env), _path(previous))
    if not state:
        return run_checks(settings)
    from governance.workflow.review import review

    return review(settings, os.fspath(state))


@command
def doctor(config: File = DEFAULT_NAME, *, env: str | None = None, journal_dir: File | None = None) -> Report:
    """Check the credentials, APIs, permissions, tags and DataHub token that `sync` will need. Nothing is written."""
    from governance.workflow.doctor import run_doctor

    return run_doctor(Path(config), env, _path(journal_dir))


@command
def plan(
    config: File = DEFAULT_NAME,
    *,
    env: str | None = None,
    state: File | None = None,
    out: File | None = None,
    suggest: bool = False,
    select: Names = None,
    allow_untag: bool = False,
    allow_mass_removal: bool = False,
    remove_readers: bool = False,
) -> Report:
    """Work out how BigQuery differs from the config."""
    project = load_project(_config(config, env, state))
    from governance.workflow.deploy import DeployOptions
    from governance.workflow.preview import show_plan

    options = DeployOptions(_names(select), allow_untag, allow_mass_removal, remove_readers)
    return show_plan(project, options, save_to=_path(out), suggest=suggest)


@command
def apply(
    config: File = DEFAULT_NAME,
    *,
    env: str | None = None,
    state: File | None = None,
    file: File | None = None,
    select: Names = None,
    allow_untag: bool = False,
    allow_mass_removal: bool = False,
    remove_readers: bool = False,
    journal_dir: File | None = None,
) -> Report:
    """Apply the plan that is saved in `file` to BigQuery, or plan and apply."""
    from governance.workflow import deploy, replay

    options = deploy.DeployOptions(_names(select), allow_untag, allow_mass_removal, remove_readers)
    if not file:
        project = read_project(config, env, state)
        report, _ = deploy.deploy(project, options, deploy.open_journal(project.config, _path(journal_dir)))
        return apply_waivers(report, project.config)

    if options.select or state or allow_mass_removal:
        raise InputError(
            BAD_USAGE("A saved plan is applied as it is.", "Give --select, --state and --allow-mass-removal to `plan`.")
        )
    settings, warnings = load_config_or_defaults(Path(config), env)
    settings.require_environment()
    journal = deploy.open_journal(settings, _path(journal_dir))
    report = replay.apply_saved(Path(file), settings, journal, allow_untag=allow_untag, remove_readers=remove_readers)
    return apply_waivers(replace(report, findings=(*warnings, *report.findings)), settings)


@command
def emit(
    config: File = DEFAULT_NAME,
    *,
    env: str | None = None,
    state: File | None = None,
    out: File | None = None,
    live: bool = False,
    select: Names = None,
    verify: bool = False,
    allow_mass_removal: bool = False,
) -> Report:
    """Send owners, tags and lineage to DataHub, or to a file."""
    from governance.workflow.emit import choose_sink, deliver

    settings = _config(config, env, state)
    settings.require_environment()
    sink = choose_sink(settings, _path(out), verify=verify)
    project = load_project(settings)
    job = catalogue_job(project, live=live, select=_names(select), allow_mass_removal=allow_mass_removal)
    report = with_coverage(deliver(job, sink, verify=verify), project, job.resolution, offline=not live)
    return apply_waivers(replace(report, findings=(*job.resolution.findings, *report.findings)), settings)


@command
def sync(
    config: File = DEFAULT_NAME,
    *,
    env: str | None = None,
    state: File | None = None,
    select: Names = None,
    allow_untag: bool = False,
    allow_mass_removal: bool = False,
    remove_readers: bool = False,
    journal_dir: File | None = None,
    verify: bool = False,
) -> Report:
    """The post-deploy job: apply, then emit."""
    from governance.workflow.deploy import DeployOptions, open_journal
    from governance.workflow.sync import deploy_and_emit

    project = read_project(config, env, state)
    options = DeployOptions(_names(select), allow_untag, allow_mass_removal, remove_readers)
    journal = open_journal(project.config, _path(journal_dir))
    return apply_waivers(deploy_and_emit(project, options, journal, verify=verify), project.config)


@command
def scan(
    projects: str | Iterable[str],
    *,
    config: File = DEFAULT_NAME,
    env: str | None = None,
    state: File | None = None,
    include: Names = None,
    exclude: Names = None,
    min_confidence: str | None = None,
    classifier: str | None = None,
    baseline: File | None = None,
    update_baseline: bool = False,
    suggest: bool = False,
    sample: bool = False,
    information_schema: bool = False,
    billing_project: str | None = None,
    max_bytes_billed: int | None = None,
) -> Report:
    """Find unprotected columns that look like personal data."""
    from governance.workflow.scan import ScanOptions, scan_projects, with_scan_settings

    settings = _config(config, env, state, required=False)
    settings = with_scan_settings(
        settings,
        include=_names(include),
        exclude=(*settings.scan.exclude, *_names(exclude)),
        min_confidence=min_confidence,
        classifier=classifier,
        billing_project=billing_project,
        max_bytes_billed=max_bytes_billed,
    )
    options = ScanOptions(information_schema, sample, suggest, _path(baseline), update_baseline)
    return scan_projects(settings, _names(projects), options)


@command
def explain(
    column: str,
    *,
    config: File = DEFAULT_NAME,
    env: str | None = None,
    state: File | None = None,
    offline: bool = False,
) -> Report:
    """Show where the values of TABLE.COLUMN come from and go to, and why it is or is not hidden."""
    from governance.workflow.explain import explain_column

    project = load_project(_config(config, env, state))
    warehouse = None if offline else _connect(project)
    return apply_waivers(explain_column(project, column, warehouse), project.config)


@command
def inventory(
    config: File = DEFAULT_NAME,
    *,
    env: str | None = None,
    state: File | None = None,
    select: Names = None,
    out: File | None = None,
) -> Report:
    """State where every hidden value is, and whether it is protected. The suffix of `out` gives that file's format."""
    project = load_project(_config(config, env, state))
    from governance.workflow.inventory import take_inventory

    return take_inventory(project, _names(select), save_to=_path(out))


@command
def rollback(
    journal: File,
    *,
    config: File = DEFAULT_NAME,
    env: str | None = None,
    dry_run: bool = False,
    allow_untag: bool = False,
    journal_dir: File | None = None,
) -> Report:
    """Undo one apply, where its values still stand."""
    from governance.workflow import deploy, replay

    settings, warnings = load_config_or_defaults(Path(config), env)
    if not dry_run:
        settings.require_environment()
    new_journal = deploy.open_journal(settings, _path(journal_dir))
    report = replay.roll_back(Path(journal), settings, new_journal, allow_untag=allow_untag, dry_run=dry_run)
    return apply_waivers(replace(report, findings=(*warnings, *report.findings)), settings)


@command
def audit(
    config: File = DEFAULT_NAME,
    *,
    env: str | None = None,
    checks: Names = None,
    select: Names = None,
    until: date | None = None,
    dry_run: bool = False,
    whole_tables: bool = False,
    max_bytes_billed: str | None = None,
) -> Report:
    """Check the data against the config, with read-only SQL."""
    from governance.workflow.audit import run_audit

    return run_audit(
        _config(config, env),
        checks=_names(checks),
        select=_names(select),
        until=until,
        dry_run=dry_run,
        whole_tables=whole_tables,
        max_bytes_billed=max_bytes_billed,
    )


# The rest is for `serve` and the DataHub plug-ins, which load a project once and then use it for long.


def read_project(config: File, env: str | None = None, state: File | None = None) -> Project:
    """For a run that writes."""
    settings = _config(config, env, state)
    settings.require_environment()
    return load_project(settings)


def catalogue_job(project: Project, *, live: bool, allow_mass_removal: bool, select: tuple[str, ...] = ()) -> Job:
    """Its resolution's findings include those of the sources, and whatever could not be read."""
    from governance.catalogue.job import Job

    warehouse = _connect(project) if live else None
    if warehouse:
        from governance.workflow.reading import resolve_live

        resolution = resolve_live(project, warehouse, select)
    else:
        resolution = resolve(project, select=select)
    failures = resolution.relevant(warehouse.failures) if warehouse else ()
    findings = (*project.findings, *resolution.findings, *failures, *missing_tables(resolution))
    return Job(project.config, project.tables, replace(resolution, findings=findings), allow_mass_removal)


def repair(
    project: Project,
    tables: Collection[TableRef],
    warehouse: Warehouse,
    journal_dir: Path | None,
    jobs: JobLog | None = None,
    waiting: Waiting | None = None,
) -> Report:
    """Put back what these tables lack."""
    from governance.workflow.deploy import open_journal
    from governance.workflow.repair import repair_tables

    journal = open_journal(project.config, journal_dir) if journal_dir else None
    return apply_waivers(repair_tables(project, tables, warehouse, journal, jobs, waiting), project.config)


def _config(path: File, env: str | None, state: File | None = None, *, required: bool = True) -> Config:
    return load_config(Path(path), env, os.fspath(state) if state else None, required=required)


def _connect(project: Project) -> Warehouse:
    from governance.bigquery.warehouse import Warehouse

    return Warehouse.connect(project.config.bigquery)


def _path(file: File | None) -> Path | None:
    return None if file is None else Path(file)


def _names(given: Names) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given or ())
