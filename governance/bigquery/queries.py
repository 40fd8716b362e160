"""Read-only queries, under one cap on bytes billed for the whole run."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from threading import Condition
from typing import Any, TypeVar, cast
from urllib.parse import quote
from uuid import uuid4

from google.api_core.exceptions import BadRequest, Conflict
from google.cloud.bigquery import ArrayQueryParameter, QueryJob, QueryJobConfig, ScalarQueryParameter, SchemaField
from google.cloud.bigquery.table import RowIterator

from governance.bigquery.api import NO_RETRY, BigQuery
from governance.bigquery.failures import RATE_LIMITS, is_passing
from governance.codes import queries as codes
from governance.findings import ServiceError

T = TypeVar("T")
Parameter = str | int | bool | list[str]

MAX_SQL_CHARACTERS = 1_000_000

_MEBIBYTE = 2**20
_LEAST_BILL_A_TABLE = 10 * _MEBIBYTE
_LABELS = {"tool": "pipeline-governance"}
_TYPES = {str: "STRING", int: "INT64", bool: "BOOL"}
_ATTEMPTS = 3
_PASSING = ("backendError", "internalError", "jobBackendError", "jobInternalError")
_OVER_ALLOWANCE = "bytesBilledLimitExceeded"


class _Budget:
    """A running query holds an allowance, which BigQuery enforces. Spent and held never add up to more than the cap."""

    def __init__(self, cap: int) -> None:
        self._cap, self.spent, self._held = cap, 0, 0
        self._changed = Condition()

    def hold(self, needed: int, wanted: int) -> int:
        with self._changed:
            while True:
                left = self._cap - self.spent
                if needed > left:
                    break
                allowance = min(wanted, left)
                if allowance <= left - self._held:
                    self._held += allowance
                    return allowance
                self._changed.wait()
        raise ServiceError(
            codes.QUERY_OVER_BUDGET(
                f"A query would bill {size(needed)} or more, and {size(left)} of the {size(self._cap)} cap is left.",
                "Raise max_bytes_billed, or ask for fewer tables or days.",
            )
        )

    def release(self, allowance: int, billed: int) -> None:
        with self._changed:
            self._held -= allowance
            self.spent += billed
            self._changed.notify_all()


class QueryRunner:
    """Safe to share between threads. A failure is a ServiceError whose words hold no value from a table."""

    def __init__(
        self, bigquery: BigQuery, billing_project: str, max_bytes_billed: int, timeout_seconds: float = 600
    ) -> None:
        self._bigquery, self._project, self._timeout = bigquery, billing_project, timeout_seconds
        self._cap, self._budget = max_bytes_billed, _Budget(max_bytes_billed)

    @property
    def bytes_billed(self) -> int:
        """So far. A query whose end was not seen counts with all that it was allowed."""
        return self._budget.spent

    def estimate(self, sql: str, location: str | None = None) -> int:
        """The bytes that the query would bill, by a free dry run."""
        return _bill(self._dry_run(sql, location, []))

    def run(self, sql: str, location: str | None = None) -> list[dict[str, Any]]:
        return list(self.stream(sql, location))

    def stream(
        self, sql: str, location: str | None = None, parameters: Mapping[str, Parameter] | None = None
    ) -> Iterator[dict[str, Any]]:
        """Runs the query now, and fetches each later page of rows when it is reached."""
        values = [_parameter(name, value) for name, value in (parameters or {}).items()]
        dry_run = self._dry_run(sql, location, values)
        location = location or dry_run.location
        # Twice the estimate leaves room for a table that is growing, and for other threads' queries.
        needed = _bill(dry_run)
        wanted = 2 * needed
        reason = None
        for attempt in range(_ATTEMPTS):
            if reason in RATE_LIMITS:
                time.sleep(2 ** (attempt - 1))
            billed = allowance = self._budget.hold(needed, wanted)
            try:
                job = self._finished(self._submit(sql, location, values, allowance))
                # Row-level security hides a job's statistics, so that only its allowance is known.
                if job.total_bytes_billed is not None or job.error_result:
                    billed = job.total_bytes_billed or 0
            finally:
                self._budget.release(allowance, billed)
            if not job.error_result:
                return self._rows(job)
            reason = job.error_result.get("reason")
            if reason == _OVER_ALLOWANCE:
                # A dry run knows nothing of external tables, or of those with row-level security.
                needed, wanted = allowance + 1, self._cap
            elif reason not in (*_PASSING, *RATE_LIMITS):
                break
        raise self._failure(job.job_id, reason)

    def _dry_run(self, sql: str, location: str | None, values: list[Any]) -> QueryJob:
        if len(sql) > MAX_SQL_CHARACTERS:
            message = f"A query has {len(sql):,} characters; the limit is {MAX_SQL_CHARACTERS:,}."
            raise ServiceError(codes.QUERY_FAILED(message, "Ask for fewer tables or columns at once."))
        # A dry run reads no rows, so its error can be shown in full.
        insert = partial(self._insert, sql, location, None, dry_run=True, query_parameters=values)
        job = self._bigquery.call("jobs.insert", "check a query", insert)
        # Emulators may leave the type out.
        if job.statement_type not in ("SELECT", None):
            raise ServiceError(codes.QUERY_FAILED(f"Only SELECT is run, and this is {job.statement_type}."))
        return job

    def _submit(self, sql: str, location: str | None, values: list[Any], allowance: int) -> QueryJob:
        # With an id of our own, a retry after a lost reply finds the first job and does not pay for a second.
        job_id = f"governance_{uuid4().hex}"

        def insert(timeout: float) -> QueryJob:
            limits = {"maximum_bytes_billed": allowance, "job_timeout_ms": int(self._timeout * 1000)}
            try:
                return self._insert(sql, location, job_id, timeout, query_parameters=values, **limits)
            except Conflict:
                job = self._bigquery.client.get_job(job_id, self._project, location, NO_RETRY, timeout)
                return cast(QueryJob, job)

        return self._call("jobs.insert", job_id, insert)

    def _insert(self, sql: str, location: str | None, job_id: str | None, timeout: float, **options: Any) -> QueryJob:
        return self._bigquery.client.query(
            sql,
            QueryJobConfig(use_legacy_sql=False, labels=_LABELS, **options),
            job_id=job_id,
            location=location,
            project=self._project,
            retry=NO_RETRY,
            timeout=timeout,
            job_retry=None,
        )

    def _finished(self, job: QueryJob) -> QueryJob:
        deadline, pause = time.monotonic() + self._timeout, 0.05
        while job.state != "DONE":
            if time.monotonic() > deadline:
                # If this fails too, the job's own timeout stops it.
                with suppress(ServiceError):
                    self._call("jobs.cancel", job.job_id, partial(job.cancel, retry=NO_RETRY))
                message = f"A query was stopped after {self._timeout:g} seconds (job {job.job_id})."
                raise ServiceError(codes.QUERY_FAILED(message, "Ask for fewer tables or days."))
            pause = min(1.5 * pause, 2)
            time.sleep(pause)
            self._call("jobs.get", job.job_id, partial(job.reload, retry=NO_RETRY))
        return job

    def _rows(self, job: QueryJob) -> Iterator[dict[str, Any]]:
        # Not job.result(): it waits two minutes for a page whatever the timeout, and its retries are not paced.
        client = self._bigquery.client

        def fetch(**request: Any) -> Any:
            return self._call("jobs.getQueryResults", job.job_id, partial(client._connection.api_request, **request))

        path = f"/projects/{quote(self._project, safe=':')}/queries/{job.job_id}"
        options = {"location": job.location, "formatOptions.useInt64Timestamp": True}
        first = fetch(method="GET", path=path, query_params=options)
        schema = [SchemaField.from_api_repr(field) for field in first["schema"]["fields"]]
        rows = RowIterator(client, fetch, path, schema, extra_params=options, first_page_response=first)
        return (dict(row.items()) for row in rows)

    def _call(self, method: str, job_id: str, function: Callable[..., T]) -> T:
        try:
            return self._bigquery.call(method, "run a query", function)
        except ServiceError as error:
            if isinstance(error.__cause__, BadRequest) and not is_passing(error.__cause__):
                raise self._failure(job_id, "invalidQuery") from None
            raise

    def _failure(self, job_id: str, reason: str | None) -> ServiceError:
        return ServiceError(
            codes.QUERY_FAILED(
                f"A query failed while running ({reason}). BigQuery's message is left out, as it can quote a value.",
                f"Read it in the job history of {self._project}, under {job_id}.",
            )
        )


def _parameter(name: str, value: Parameter) -> ArrayQueryParameter | ScalarQueryParameter:
    if isinstance(value, list):
        return ArrayQueryParameter(name, "STRING", value)
    return ScalarQueryParameter(name, _TYPES[type(value)], value)


def size(number_of_bytes: int) -> str:
    """In the binary units that BigQuery bills by."""
    for power, unit in ((40, "TiB"), (30, "GiB"), (20, "MiB")):
        if number_of_bytes >= 2**power:
            return f"{number_of_bytes / 2**power:,.1f} {unit}"
    return f"{number_of_bytes:,} bytes"


def _bill(dry_run: QueryJob) -> int:
    """Never 0, which as maximumBytesBilled would mean no limit."""
    whole_mebibytes = math.ceil((dry_run.total_bytes_processed or 0) / _MEBIBYTE) * _MEBIBYTE
    return max(whole_mebibytes, _LEAST_BILL_A_TABLE * max(1, len(dry_run.referenced_tables)))
