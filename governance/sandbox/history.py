"""The jobs that have run, and their rows in INFORMATION_SCHEMA.JOBS.

As in BigQuery, the view has no write disposition, default dataset or copy source: jobs.get has them. Google documents
little of these columns, so they are assumptions:

- parent_job_id: a script has a child for each statement. DECLARE and SET have one only if they read a table.
- destination_table: the target of DDL and DML, under its old name for RENAME TO. A plain SELECT has an anonymous table,
  and a temporary table has a random name in a _script dataset.
- referenced_tables: for queries only. It has the tables behind views, a wildcard as it is written, and the target of
  DML other than TRUNCATE TABLE. It lacks the source of LIKE, COPY or CLONE.
"""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from governance.model import TableRef
from governance.sandbox.job import Job, now
from governance.sandbox.protocol import Json, Refusal

JOB_VIEWS = ("JOBS", "JOBS_BY_PROJECT")
RETENTION_DAYS = 180

_TABLE = "STRUCT<project_id STRING, dataset_id STRING, table_id STRING>"
JOB_COLUMNS = {
    **dict.fromkeys(("creation_time", "start_time", "end_time"), "TIMESTAMP"),
    **dict.fromkeys(
        ("project_id", "job_id", "parent_job_id", "transaction_id", "user_email", "principal_subject"), "STRING"
    ),
    **dict.fromkeys(("job_type", "statement_type", "state", "query"), "STRING"),
    **dict.fromkeys(("total_bytes_processed", "total_bytes_billed"), "INT64"),
    "cache_hit": "BOOLEAN",
    "error_result": "STRUCT<reason STRING, location STRING, debug_info STRING, message STRING>",
    "destination_table": _TABLE,
    "referenced_tables": f"ARRAY<{_TABLE}>",
    "labels": "ARRAY<STRUCT<key STRING, value STRING>>",
    "dml_statistics": "STRUCT<inserted_row_count INT64, deleted_row_count INT64, updated_row_count INT64>",
    "session_info": "STRUCT<session_id STRING>",
    "query_info": "STRUCT<query_hashes STRUCT<normalized_literals STRING>>",
}


class History:
    def __init__(self) -> None:
        self._by_id: dict[tuple[str, str], Job] = {}
        self._by_region: defaultdict[tuple[str, str], list[Job]] = defaultdict(list)

    def add(self, job: Job) -> None:
        self._by_id[job.project, job.id] = job
        self._by_region[job.project, job.region.lower()].append(job)

    @contextmanager
    def running(self, job: Job) -> Iterator[None]:
        """Keep the job when the block ends. A refusal in the block is the job's failure."""
        try:
            yield
        except Refusal as failure:
            job.failure = failure
        job.ended = now()
        self.add(job)
        # Times have no finer unit, and must put jobs in the order in which they ran.
        time.sleep(0.001)

    def find(self, project: str, job_id: str) -> Job | None:
        return self._by_id.get((project, job_id))

    def in_project(self, project: str) -> list[Job]:
        return [job for job in list(self._by_id.values()) if job.project == project]

    def in_region(self, project: str, region: str) -> list[Job]:
        """Jobs are only ever added, at the end."""
        return self._by_region[project, region.lower()]


def job_row(job: Job) -> Json:
    """Ready for JSON. DuckDB needs every key, even for a null."""
    created = _time(job.created)
    return {
        "creation_time": created,
        "start_time": created,
        "end_time": _time(job.ended),
        "project_id": job.project,
        "job_id": job.id,
        "parent_job_id": job.parent,
        "user_email": job.user,
        "principal_subject": job.principal,
        "job_type": job.kind.upper(),
        "statement_type": job.statement_type,
        "state": "DONE",
        "query": job.configuration.get("query", {}).get("query"),
        "total_bytes_processed": job.bytes_processed,
        "total_bytes_billed": job.bytes_billed,
        "cache_hit": job.cache_hit,
        "error_result": job.error and job.error | {"location": None, "debug_info": None},
        "destination_table": _table(job.destination) if job.destination else None,
        "referenced_tables": [_table(table) for table in job.referenced],
        "labels": [{"key": key, "value": value} for key, value in job.configuration.get("labels", {}).items()],
        "dml_statistics": _dml_statistics(job),
        "transaction_id": job.transaction,
        "session_info": job.session and {"session_id": job.session},
        "query_info": None,
    }


def _dml_statistics(job: Job) -> Json | None:
    counts = job.statistics.get("dmlStats")
    if counts is None:
        return None
    return {f"{change}_row_count": int(counts[f"{change}RowCount"]) for change in ("inserted", "deleted", "updated")}


def _table(table: TableRef) -> Json:
    return {"project_id": table.project, "dataset_id": table.dataset, "table_id": table.name}


def _time(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds / 1000, UTC).isoformat()
