"""Single jobs, from jobs.get. Only that shows a job's write disposition, its default dataset, or a copy's source."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from google.cloud.bigquery import CopyJob, ExtractJob, LoadJob, QueryJob, TableReference

from governance.bigquery.api import NO_RETRY, BigQuery
from governance.bigquery.failures import is_not_found
from governance.findings import ServiceError
from governance.jobs import NO_DATASET, Job, JobScript, is_temporary
from governance.model import TableRef
from governance.sql.effects import Action, effect_of
from governance.sql.text import in_dataset, mentions, mentions_word, table_ref

_NO_PROJECT = "no-default-project"
_REPLACING = ("WRITE_TRUNCATE", "WRITE_TRUNCATE_DATA", "WRITE_EMPTY")


class JobName(NamedTuple):
    project: str
    region: str | None
    id: str


class StillRunning(Exception):
    pass


class NoSuchJob(ServiceError):
    pass


def default_home(project: str) -> TableRef:
    return TableRef(project, NO_DATASET, "_result")


def get_job(api: BigQuery, name: JobName) -> Job | None:
    """None if it changed no table. It is not given its script."""
    return _to_job(_get(api, name))


def get_statements(api: BigQuery, name: JobName) -> list[Job]:
    """A finished job or, for a script, each of its statements."""
    found = _get(api, name)
    if found.state != "DONE":
        raise StillRunning
    parent = _get(api, name._replace(id=found.parent_job_id)) if found.parent_job_id else found
    if not (isinstance(parent, QueryJob) and (found.parent_job_id or found.num_child_jobs)):
        return list(filter(None, [_to_job(found)]))

    def children(timeout: float) -> list[Any]:
        return list(
            api.client.list_jobs(
                name.project, parent_job=parent.job_id, all_users=True, retry=NO_RETRY, timeout=timeout
            )
        )

    listed = api.call("jobs.list", f"list the statements of job {parent.job_id}", children)
    reads = (ref for each in listed if isinstance(each, QueryJob) for ref in _listed_reads(each))
    script = JobScript(parent.query, parent.created, tuple(dict.fromkeys(reads)))
    own = listed if found is parent else [found]
    return [replace(job, script=script) for job in filter(None, map(_to_job, own))]


def _get(api: BigQuery, name: JobName) -> Any:
    def get(timeout: float) -> Any:
        return api.client.get_job(name.id, name.project, name.region, NO_RETRY, timeout)

    try:
        return api.call("jobs.read", f"read job {name.id} of {name.project}", get)
    except ServiceError as error:
        if is_not_found(error):
            raise NoSuchJob(*error.findings) from None
        raise


def _to_job(found: Any) -> Job | None:
    if found.error_result or found.state != "DONE":
        return None
    ended = found.ended or datetime.now(UTC)
    job = Job(found.job_id, found.user_email or "", found.started or ended, ended, default_home(found.project))
    if isinstance(found, ExtractJob):
        return _with_sources(job, [found.source]) if isinstance(found.source, TableReference) else None
    if not isinstance(found, CopyJob | LoadJob | QueryJob):
        return None
    destination = found.destination
    if destination:
        # With a decorator, only one partition is replaced.
        is_whole = "$" not in destination.table_id
        job = replace(job, destination=_ref(destination), replaces=is_whole and found.write_disposition in _REPLACING)
        job = replace(job, keeps_columns=job.replaces and found.write_disposition != "WRITE_TRUNCATE")
    if isinstance(found, CopyJob):
        return _with_sources(job, found.sources)
    return _as_query(job, found) if isinstance(found, QueryJob) else job


def _with_sources(job: Job, sources: list[TableReference]) -> Job:
    reads_past = any("@" in source.table_id for source in sources)
    return replace(job, reads=tuple(map(_ref, sources)), reads_past=reads_past)


def _as_query(job: Job, found: QueryJob) -> Job | None:
    if found.ddl_operation_performed == "SKIP" or (job.destination and is_temporary(job.destination)):
        return None
    default = found.default_dataset
    # A statement has a disposition too, which means nothing.
    replaces = job.replaces if found.statement_type == "SELECT" else found.ddl_operation_performed == "CREATE"
    job = replace(
        job,
        home=job.home._replace(project=default.project, dataset=default.dataset_id) if default else job.home,
        reads=tuple(_listed_reads(found)),
        sql=found.query,
        replaces=replaces,
        in_transaction=found.transaction_info is not None,
    )
    return with_named_reads(job)


def _listed_reads(found: QueryJob) -> Iterator[TableRef]:
    return (ref for ref in map(_ref, found.referenced_tables) if not is_temporary(ref))


def with_named_reads(job: Job, *, knows_defaults: bool = True) -> Job:
    """BigQuery may list no table for a clone or a view. Then those that the statement names stand in.

    Only a job's details give its default dataset. Until then, a name with no project could be that of a table anywhere.
    """
    if job.reads or not job.sql or not any(mentions_word(job.sql, word) for word in ("clone", "copy", "view")):
        return job
    if effect_of(job.sql).action not in (Action.CREATE, Action.VIEW):
        return job
    home = job.home if knows_defaults else job.home._replace(project=_NO_PROJECT)
    named = (each.ref for each in mentions(in_dataset(job.sql, home), home) if each.likely and not each.written)
    reads = (job.home._replace(name=ref.name) if ref.project == _NO_PROJECT else ref for ref in named)
    return replace(job, reads=tuple(dict.fromkeys(reads)))


def _ref(table: TableReference) -> TableRef:
    return table_ref(table.table_id, TableRef(table.project, table.dataset_id, ""))
