"""BigQuery's job methods, for queries only."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha1
from threading import Lock
from typing import TYPE_CHECKING
from uuid import uuid4

from governance.model import TableRef
from governance.sandbox.faults import Faults
from governance.sandbox.protocol import ApiCall, Json, Refusal, duplicate, invalid, not_found, page
from governance.sandbox.warehouse import TableStore

if TYPE_CHECKING:
    from governance.sandbox.engine import Engine

_MAX_QUERY_CHARACTERS = 1024 * 1024


@dataclass
class _QueryJob:
    resource: Json
    polls_left: int = 0
    rows: list[Json] = field(default_factory=list)
    failure: Refusal | None = None

    def describe(self) -> Json:
        if self.polls_left:
            return {**self.resource, "statistics": {}, "status": {"state": "RUNNING"}}
        status: Json = {"state": "DONE"}
        if self.failure:
            error = {"reason": self.failure.reason, "message": self.failure.message}
            status |= {"errorResult": error, "errors": [error]}
        return {**self.resource, "status": status}


class Jobs:
    def __init__(self, warehouse: TableStore, faults: Faults) -> None:
        self.polls_before_done = 0
        """How many times a new job is reported as still running."""
        self.failures: list[str] = []
        """The error reasons, such as backendError, with which the next jobs end."""
        self.default_time_zone = "UTC"
        """Of every project."""
        self.row_filters: dict[str, str] = {}
        """Row-level security: by project.dataset.table, the condition on the rows that the account may see."""
        self.bytes_billed = 0
        """By all the queries so far."""
        self._warehouse, self._faults = warehouse, faults
        self._jobs: dict[tuple[str, str], _QueryJob] = {}
        self._lock = Lock()

    def insert(self, call: ApiCall, project: str) -> Json:
        configuration, reference = call.body["configuration"], call.body.get("jobReference", {})
        if "query" not in configuration or "destinationTable" in configuration["query"]:
            raise invalid("The sandbox is read-only: it runs only queries, with no destination table.")
        return self._start(project, reference.get("jobId"), reference.get("location"), configuration).describe()

    def query(self, call: ApiCall, project: str) -> Json:
        request = call.body
        configuration = {"query": request, "dryRun": request.get("dryRun"), "labels": request.get("labels", {})}
        # A repeated requestId is answered from the first request's job.
        job = self._jobs.get((project, request.get("requestId", "")))
        if job is None:
            job = self._start(project, request.get("requestId"), request.get("location"), configuration)
        return self._results(job, request)

    def get(self, call: ApiCall, project: str, job_id: str) -> Json:
        return self._poll(project, job_id).describe()

    def get_query_results(self, call: ApiCall, project: str, job_id: str) -> Json:
        return self._results(self._poll(project, job_id), call.params)

    def cancel(self, call: ApiCall, project: str, job_id: str) -> Json:
        job = self._poll(project, job_id)
        if job.polls_left:
            job.polls_left, job.failure = 0, Refusal(400, "stopped", "Job execution was cancelled.")
        return {"job": job.describe()}

    def _start(self, project: str, job_id: str | None, location: str | None, configuration: Json) -> _QueryJob:
        self._faults.require(project, "bigquery.jobs.create")
        request, job_id = configuration["query"], job_id or uuid4().hex
        if request.get("useLegacySql", True):
            raise invalid("The sandbox does not run legacy SQL. Set useLegacySql to false.")
        if len(request["query"]) > _MAX_QUERY_CHARACTERS:
            raise invalid("The query is too large. The maximum standard SQL query length is 1024.00K characters.")
        with self._lock:
            if (project, job_id) in self._jobs:
                raise duplicate(f"Job {project}:{job_id}")
            prepared = self._engine.prepare(project, location, request["query"], self.default_time_zone)
            statistics = {
                "statementType": "SELECT",
                "schema": {"fields": prepared.fields},
                "referencedTables": list(prepared.tables.values()),
                "totalBytesProcessed": str(prepared.bytes_processed),
                "totalBytesBilled": "0",
            }
            reference = {"projectId": project, "jobId": job_id, "location": prepared.location or "US"}
            resource = {"jobReference": reference, "configuration": configuration, "statistics": {"query": statistics}}
            job = _QueryJob(resource)
            if configuration.get("dryRun"):
                return job
            try:
                if self.failures:
                    raise Refusal(400, self.failures.pop(0), "The job failed.")
                _check_cap(prepared.bytes_billed, request.get("maximumBytesBilled"))
                job.rows = self._engine.rows(prepared)
                statistics["totalBytesBilled"] = str(prepared.bytes_billed)
                self.bytes_billed += prepared.bytes_billed
                self._cache_result(project, reference["location"], prepared.fields)
            except Refusal as failure:
                job.failure = failure
            job.polls_left = self.polls_before_done
            self._jobs[project, job_id] = job
            return job

    def _cache_result(self, project: str, location: str, fields: list[Json]) -> None:
        """BigQuery keeps results in an anonymous dataset. Here only the newest one's schema is kept."""
        dataset = "_" + sha1(location.lower().encode(), usedforsecurity=False).hexdigest()
        self._warehouse.create_table(TableRef(project, dataset, "anon"), fields, location=location)

    @cached_property
    def _engine(self) -> Engine:
        try:
            from governance.sandbox.engine import Engine
        except ModuleNotFoundError as error:
            raise invalid("The sandbox needs DuckDB to run SQL: install pipeline-governance[sandbox-sql].") from error
        return Engine(self._warehouse, self._faults, self.row_filters)

    def _poll(self, project: str, job_id: str) -> _QueryJob:
        job = self._jobs.get((project, job_id))
        if job is None:
            raise not_found(f"Job {project}:{job_id}")
        job.polls_left = max(0, job.polls_left - 1)
        return job

    def _results(self, job: _QueryJob, options: Json) -> Json:
        reply = {"jobReference": job.resource["jobReference"], "jobComplete": not job.polls_left}
        if job.polls_left:
            return reply
        if job.failure and job.failure.reason == "rateLimitExceeded":
            raise Refusal(400, "jobRateLimitExceeded", job.failure.message)
        if job.failure:
            raise job.failure
        reply |= job.resource["statistics"]["query"] | {"totalRows": str(len(job.rows))}
        size = min(int(options.get("maxResults", self._warehouse.page_size)), self._warehouse.page_size)
        if size:
            reply["rows"], token = page(job.rows, options.get("pageToken"), size)
            if token:
                reply["pageToken"] = token
        return reply


def _check_cap(billed: int, cap: str | None) -> None:
    # BigQuery takes 0 to mean no cap.
    if 0 < int(cap or 0) < billed:
        message = f"Query exceeded limit for bytes billed: {cap}. {billed} or higher required."
        raise Refusal(400, "bytesBilledLimitExceeded", message)
