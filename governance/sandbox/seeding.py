"""Jobs for the history that never ran."""

from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from uuid import uuid4

from governance.model import TableRef
from governance.sandbox.job import Job, now
from governance.sandbox.protocol import Json, Refusal, to_reference

# A long history names the same tables again and again.
_table = lru_cache(maxsize=10_000)(TableRef.parse)


def past_job(
    query: str | None,
    *,
    user: str = "analyst@example.org",
    at: datetime | None = None,
    job_type: str = "QUERY",
    statement_type: str = "SELECT",
    destination: str | None = None,
    referenced: Iterable[str] = (),
    write_disposition: str | None = None,
    default_dataset: str | None = None,
    error: str | None = None,
    cache_hit: bool = False,
    parent: str | None = None,
    session: str | None = None,
    transaction: str | None = None,
    labels: dict[str, str] | None = None,
    project: str = "acme",
    location: str = "europe-west2",
) -> Job:
    """A finished job, by default one that ran just now.

    `job_type` is QUERY, COPY, EXTRACT or LOAD, and `error` the reason with which it failed. Tables are written as
    project.dataset.table. For a copy or an extract, `referenced` gives the sources, which the view does not show.
    `parent` is the id of a recorded SCRIPT job, and `session` and `transaction` are ids too.
    """
    tables = [_table(name) for name in referenced]
    settings: Json = {"writeDisposition": write_disposition} if write_disposition else {}
    job = Job(project, uuid4().hex, user, {job_type.lower(): settings, "labels": labels or {}}, location, parent)
    job.session, job.transaction = session, transaction
    job.created = job.ended = round(at.timestamp() * 1000) if at else now()
    job.destination = _table(destination) if destination else None
    job.failure = Refusal(400, error, "The job failed.") if error else None
    if job.kind == "query":
        settings |= {"query": query, "useLegacySql": False}
        job.statement_type = statement_type
        job.statistics = {"cacheHit": True} if cache_hit else {}
        job.referenced = [] if cache_hit else tables
    if job.kind == "copy":
        settings["sourceTables"] = [to_reference(table) for table in tables]
    if job.kind == "extract":
        settings["sourceTable"] = to_reference(tables[0])
    if default_dataset:
        owner, _, dataset = default_dataset.rpartition(".")
        settings["defaultDataset"] = {"projectId": owner or project, "datasetId": dataset}
    return job
