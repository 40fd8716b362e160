"""`governance check`: everything that can be known without credentials or a network."""

from dataclasses import replace
from os.path import getsize, isfile
from pathlib import Path

from governance.checks.catalogue import check_catalogue
from governance.checks.documentation import Coverage, check_coverage
from governance.checks.keys import check_keys
from governance.checks.masks import check_mask_types, check_masked_accounts
from governance.checks.personal_data import PersonalData
from governance.checks.places import once
from governance.checks.tags import check_tag_names
from governance.checks.verdicts import CachedClassifier
from governance.codes.checks import KEY_TO_NOWHERE
from governance.codes.config import BAD_USAGE
from governance.codes.lineage import LINEAGE_UNKNOWN
from governance.collector import leave_to_collector
from governance.config import Config
from governance.findings import Finding, InputError, Severity, count
from governance.model import ResolvedTable
from governance.plan.limits import table_faults
from governance.report.model import BarChart, Report
from governance.report.waivers import Waivers, apply_waivers
from governance.resolve.cache_file import open_cache
from governance.resolve.project import Project
from governance.resolve.resolution import Resolution
from governance.resolve.resolver import Preview
from governance.resolve.run import resolve
from governance.sql.workers import Workers
from governance.workflow.coverage import with_coverage
from governance.workflow.project import load_project

_MANIFEST_BYTES_A_CHARACTER = 20


def run_checks(config: Config) -> Report:
    workers = Workers()
    with workers:
        workers.expect(_new_sql(config))  # They then load on idle cores, while the sources are read.
        project = load_project(config)
        project.tracer.workers = workers
        resolution = resolve(project, preview=_classifying_ahead(project))
    leave_to_collector(project, resolution)
    return checked(project, resolution)


def _new_sql(config: Config) -> int:
    """A low guess, in characters. With any cache, most of it has probably been traced."""
    paths = (config.resolve(source.path) for source in config.sources if source.type == "dbt")
    size = sum(map(getsize, filter(isfile, paths)))
    cache = open_cache(config) if size else None
    return 0 if cache and cache.has_entries() else size // _MANIFEST_BYTES_A_CHARACTER


def _classifying_ahead(project: Project) -> Preview:
    """What it judges while the workers are tracing is in the cache when the checks ask."""
    cache = project.tracer.cache
    classifier = CachedClassifier(project.config.scan, cache)

    def preview(tables: list[ResolvedTable]) -> None:
        classifier.classify(tables)
        cache.save()  # With the traces so far, which would otherwise be written while the other cores stand idle.

    return preview


def for_check(config: Config, previous: Path | None) -> Config:
    _refuse_remote_sources(config)
    return _compared_with(previous, config) if previous else config


def checked(project: Project, resolution: Resolution) -> Report:
    config = project.config
    tables = resolution.tables
    personal, coverage = PersonalData(tables, config, project.tracer.cache), Coverage.of(tables)
    findings = [
        *map(_before_merge, (*project.findings, *resolution.findings)),
        *personal.findings(Waivers(config)),
        *once(check_tag_names(tables)),
        *once(check_keys(tables)),
        *once(fault for table in tables.values() for fault in table_faults(table)),
        *check_masked_accounts(config),
        *check_mask_types(resolution, config),
        *check_catalogue(tables, config),
        *check_coverage(coverage, config),
    ]
    certain = [column for table in tables.values() for column in table.columns.values() if not column.optional]
    columns = [column for column in certain if not column.is_record]
    summary = {
        "tables": len(tables),
        "columns": len(columns),
        "hidden_columns": sum(column.decision.needs_protection for column in columns),
        "percent_described": coverage.percent,
    }
    charts = (
        BarChart("Declared columns that look personal", dict(sorted(personal.by_category.items()))),
        BarChart("Descriptions by dataset", dict(sorted(coverage.by_dataset.items()))),
    )
    report = apply_waivers(
        Report("check", "", tuple(sorted(findings, key=_place)), summary=summary, charts=charts), config
    )
    report = with_coverage(report, project, resolution, offline=True)
    outcome = "errors" if report.exit_status else "no errors"
    return replace(report, headline=f"Checked {count(len(tables), 'table')}, and found {outcome}.")


def _before_merge(finding: Finding) -> Finding:
    """Two findings weigh differently in a pull request than after a deploy."""
    if finding.code is LINEAGE_UNKNOWN and finding.table is None:
        # A whole manifest without SQL is no fault here, since `dbt compile` needs credentials.
        return replace(finding, severity=Severity.WARNING)
    # A reader lets `sync` pass without such a key. This is the time to mend it.
    return replace(finding, severity=Severity.ERROR) if finding.code is KEY_TO_NOWHERE else finding


def _place(finding: Finding) -> tuple[str, int]:
    return (finding.at.file, finding.at.line or 0) if finding.at else ("", 0)


def _refuse_remote_sources(config: Config) -> None:
    for index, source in enumerate(config.sources):
        if source.type == "dataform" and source.compilation_result:
            raise InputError(
                BAD_USAGE(
                    "check uses no network, so it cannot fetch a compilation result.",
                    "Run `dataform compile --json > graph.json`, and check a config that has `path: graph.json`.",
                    at=config.where("sources", index, "compilation_result"),
                )
            )


def _compared_with(previous: Path, config: Config) -> Config:
    trees = [source for source in config.sources if source.type == "event-schema"]
    if len(trees) != 1:
        remedy = "Set `previous` on each source instead." if trees else "Leave the option out."
        raise InputError(BAD_USAGE(f"--previous needs one event-schema source, and there are {len(trees)}.", remedy))
    compared = trees[0].model_copy(update={"previous": str(previous.absolute())})
    return config.model_copy(
        update={"sources": tuple(compared if each is trees[0] else each for each in config.sources)}
    )
