"""The resolution of one run."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from governance.codes import bigquery as codes
from governance.codes.config import NOTHING_DECLARED
from governance.findings import Finding, Severity, first_few
from governance.jobs import JobLog
from governance.model import DatasetRef, ResolvedTable, TableRef
from governance.resolve.authorised import with_authorised
from governance.resolve.batches import Progress
from governance.resolve.other_targets import missed_copies
from governance.resolve.project import Project
from governance.resolve.reader import BigQueryReader, Offline
from governance.resolve.resolution import Resolution
from governance.resolve.resolver import Preview, Resolver
from governance.resolve.rules import unmatched_columns, unmatched_rules
from governance.resolve.tags import look_up_tags
from governance.resolve.typos import typos
from governance.resolve.undeclared import with_undeclared

_log = logging.getLogger(__name__)


def resolve(
    project: Project,
    reader: BigQueryReader | None = None,
    *,
    select: Sequence[str] = (),
    only: Collection[TableRef] = (),
    expects_side_tables: bool = False,
    history: JobLog | None = None,
    looks_up_tags: bool = True,
    progress: Progress | None = None,
    preview: Preview | None = None,
) -> Resolution:
    """With no reader, from the declared tables alone. A caller that has tags to create looks them up afterwards."""
    config = project.config
    resolver = Resolver(project, reader or Offline(expects_side_tables=expects_side_tables), preview=preview)
    resolution = resolver.managed_tables(select, only, history, progress)
    findings: list[Finding] = []
    if reader:
        resolution = _with_key_parents(resolution, reader)
        if looks_up_tags:
            resolution = look_up_tags(resolution, reader, config)
        if not only:
            findings += typos(project, resolution, reader)
        if not (only or select):
            resolution = with_undeclared(project, resolution, reader)
        if not only:
            resolution = with_authorised(project, resolution, reader)
    findings += missed_copies(project, resolution, reader if reader and not only else Offline())
    # Offline, a rule may be for a mirror table that exists only in BigQuery.
    if not resolution.partial and (reader or not config.mirrors):
        findings += unmatched_rules(resolution.tables, resolution.live, config)
        if not (resolution.tables or resolution.findings or findings):
            remedy = "Add a source or a table, or run `governance init`."
            findings.append(
                NOTHING_DECLARED("No table is declared, so nothing is protected.", remedy, at=config.where())
            )
    elif select and reader and not config.mirrors:
        findings += unmatched_columns(project.tables, resolution.tables, resolution.live, config)
    _log.debug("Resolved %d tables, which read %d others.", len(resolution.tables), len(resolution.upstreams))
    return replace(resolution, findings=(*resolution.findings, *findings))


def _with_key_parents(resolution: Resolution, reader: BigQueryReader) -> Resolution:
    tables = resolution.in_bigquery
    parents = [key.parent for table in tables for key in table.foreign_keys]
    live = reader.read([*(table.ref for table in tables), *parents])
    return replace(
        resolution,
        live={**live, **resolution.live},
        missing=frozenset(reader.missing & resolution.tables.keys()),
        partial=resolution.partial or bool(reader.unreadable - resolution.irrelevant),
    )


def missing_tables(resolution: Resolution, unbuilt: Collection[DatasetRef] = ()) -> Iterator[Finding]:
    """Apart from the other findings, since tables come and go during a run. `unbuilt` datasets are errors."""
    tables = resolution.in_bigquery
    missing = [table for table in tables if table.ref in resolution.missing]
    declared = Counter(table.ref.dataset_ref for table in tables)
    for dataset, number in Counter(table.ref.dataset_ref for table in missing).items():
        name = ".".join(dataset)
        remedy = "If the pipeline has run, it writes somewhere else: set the source's project and dataset."
        if dataset in unbuilt:
            message = f"None of the tables that the pipeline builds in {name} exists, and some have hidden columns."
            yield codes.DATASET_EMPTY(message, remedy, table=TableRef(*dataset, "*"), severity=Severity.ERROR)
        elif number == declared[dataset] > 1:
            message = f"None of the {number:,} tables declared in {name} exists, so nothing there is protected."
            yield codes.DATASET_EMPTY(message, remedy, table=TableRef(*dataset, "*"))
    for table in missing:
        if not table.optional:
            yield _not_built(table)


def _not_built(table: ResolvedTable) -> Finding:
    message = f"{table.ref} does not exist yet."
    tags = {each.path: each.decision.tag for each in table.leaves if each.decision.needs_protection}
    if not (tags and table.kind.holds_tags):
        return codes.TABLE_MISSING(message, table=table.ref, at=table.declared_at)
    by_tag: dict[str | None, list[str]] = {}
    for path, tag in tags.items():
        by_tag.setdefault(tag, []).append(path)
    coming = "; ".join(f"{first_few(paths, 20)} ({tag or 'no tag is named'})" for tag, paths in by_tag.items())
    message += f" Once it is built, these are tagged: {coming}."
    return codes.TABLE_MISSING(message, table=table.ref, at=table.declared_at, tags=tags)


def unbuilt_datasets(project: Project, resolution: Resolution, reader: BigQueryReader) -> set[DatasetRef]:
    """Those where hidden columns are due, but that hold nothing of the pipeline's. Their values may be elsewhere."""
    built = project.built
    due = (resolution.tables[ref] for ref in resolution.missing & built)
    datasets = {table.ref.dataset_ref for table in due if table.needs_protection and not table.optional}
    datasets -= {ref.dataset_ref for ref in built if ref in resolution.live or ref in reader.unreadable}
    if resolution.partial:
        return {dataset for dataset in datasets if built.isdisjoint(reader.tables(*dataset))}
    return datasets
