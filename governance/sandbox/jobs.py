"""BigQuery's job methods.

Jobs run one at a time, and take effect before the reply, even if they are then reported as running or are cancelled.
"""

from __future__ import annotations

from functools import cached_property
from threading import Lock
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from governance.sandbox import transfers
from governance.sandbox.audit_log import job_push
from governance.sandbox.column_access import ColumnAccess
from governance.sandbox.faults import Faults
from governance.sandbox.history import History
from governance.sandbox.job import Job, now
from governance.sandbox.protocol import (
    READ_ONLY_USER,
    ApiCall,
    Json,
    Refusal,
    duplicate,
    invalid,
    not_found,
    page,
    without_empty,
)
from governance.sandbox.queries import QueryRun, read_only
from governance.sandbox.seeding import past_job
from governance.sandbox.warehouse import TableStore

if TYPE_CHECKING:
    from governance.sandbox.engine import Engine

_MAX_QUERY_CHARACTERS = 1024 * 1024
_QUERY_SETTINGS = ("query", "useLegacySql", "defaultDataset", "queryParameters", "parameterMode", "maximumBytesBilled")


class Jobs:
    def __init__(self, warehouse: TableStore, faults: Faults, access: ColumnAccess) -> None:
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
        self._warehouse, self._faults, self._access = warehouse, faults, access
        self._history = History()
        self._lock = Lock()

    def record(self, query: str | None = None, **facts: Any) -> str:
        """Add a finished job to the history, and return its id. No table changes, and the query is not parsed.

        `facts` are the keywords of `seeding.past_job`, such as user, at, statement_type, destination and referenced.
        """
        job = past_job(query, **facts)
        if job.parent:
            self._find(job.project, job.parent).children += 1
        self._history.add(job)
        return job.id

    def push(self, job_id: str, project: str = "acme") -> Json:
        """The body that Pub/Sub posts for the job's jobChange entry in the audit log."""
        return job_push(self._find(project, job_id))

    def insert(self, call: ApiCall, project: str) -> Json:
        reference = call.body.get("jobReference", {})
        job_id = reference.get("jobId") or uuid4().hex
        job = Job(project, job_id, call.user, call.body["configuration"], reference.get("location"))
        return self._start(job, call.upload).describe()

    def query(self, call: ApiCall, project: str) -> Json:
        request = call.body
        job_id = request.get("requestId") or uuid4().hex
        # A repeated requestId is answered from the first request's job.
        job = self._history.find(project, job_id)
        if job is None:
            settings = {key: request[key] for key in _QUERY_SETTINGS if key in request}
            configuration = {"query": settings, "dryRun": request.get("dryRun"), "labels": request.get("labels", {})}
            job = self._start(Job(project, job_id, call.user, configuration, request.get("location")))
        return self._results(job, request)

    def get(self, call: ApiCall, project: str, job_id: str) -> Json:
        job = self._poll(call, project, job_id)
        if job.user != call.user:
            self._faults.require(project, "bigquery.jobs.get")
            if "location" not in call.params and job.region.upper() not in ("US", "EU"):
                raise not_found(f"Job {project}:{job_id}")
        return job.describe()

    def get_query_results(self, call: ApiCall, project: str, job_id: str) -> Json:
        return self._results(self._poll(call, project, job_id), call.params)

    def cancel(self, call: ApiCall, project: str, job_id: str) -> Json:
        job = self._poll(call, project, job_id)
        if job.polls_left:
            job.polls_left, job.failure = 0, Refusal(400, "stopped", "Job execution was cancelled.")
        return {"job": job.describe()}

    def list_jobs(self, call: ApiCall, project: str) -> Json:
        self._faults.require(project, "bigquery.jobs.list")
        jobs = [job for job in self._history.in_project(project) if _is_listed(job, call)]
        jobs.sort(key=lambda job: job.created, reverse=True)
        size = min(int(call.params.get("maxResults", 50)), self._warehouse.page_size)
        shown, token = page(jobs, call.params.get("pageToken"), size)
        sees_all = self._faults.allows("bigquery.jobs.listAll", project)
        listed = [_listed(job, call, sees_all) for job in shown]
        return without_empty({"kind": "bigquery#jobList", "jobs": listed, "nextPageToken": token})

    def _start(self, job: Job, upload: bytes | None = None) -> Job:
        self._faults.require(job.project, "bigquery.jobs.create")
        if job.kind == "query":
            _check_query(job.configuration["query"])
        elif job.user == READ_ONLY_USER:
            raise read_only()
        with self._lock:
            if self._history.find(job.project, job.id):
                raise duplicate(f"Job {job.project}:{job.id}")
            # It may have waited for the lock, and the times must give the order in which jobs took effect.
            job.created = now()
            if job.configuration.get("dryRun"):
                self._run_query(job)
                return job
            with self._history.running(job):
                self._run(job, upload)
            self.bytes_billed += job.bytes_billed
            job.polls_left = self.polls_before_done
            return job

    def _run(self, job: Job, upload: bytes | None) -> None:
        if self.failures:
            raise Refusal(400, self.failures.pop(0), "The job failed.")
        match job.kind:
            case "query":
                self._run_query(job)
            case "copy":
                transfers.copy(self._warehouse, self._access, job)
            case "extract":
                transfers.extract(self._warehouse, self._access, job)
            case "load":
                transfers.load(self._warehouse, job, upload)

    def _run_query(self, job: Job) -> None:
        QueryRun(self._warehouse, self._engine, self._history, job, self.default_time_zone).run()

    @cached_property
    def _engine(self) -> Engine:
        from governance.sandbox.engine import Engine  # DuckDB is slow to load, and most runs send no query.

        return Engine(self._warehouse, self._faults, self.row_filters, self._history, self._access)

    def _find(self, project: str, job_id: str) -> Job:
        job = self._history.find(project, job_id)
        if job is None:
            raise not_found(f"Job {project}:{job_id}")
        return job

    def _poll(self, call: ApiCall, project: str, job_id: str) -> Job:
        job = self._find(project, job_id)
        if call.params.get("location", job.region).lower() != job.region.lower():
            raise not_found(f"Job {project}:{job_id}")
        job.polls_left = max(0, job.polls_left - 1)
        return job

    def _results(self, job: Job, options: Json) -> Json:
        reply = {"jobReference": job.reference, "jobComplete": not job.polls_left}
        if job.polls_left:
            return reply
        if job.failure and job.failure.reason == "rateLimitExceeded":
            raise Refusal(400, "jobRateLimitExceeded", job.failure.message)
        if job.failure:
            raise job.failure
        reply |= job.query_statistics() | {"totalRows": str(len(job.rows))}
        size = min(int(options.get("maxResults", self._warehouse.page_size)), self._warehouse.page_size)
        if size:
            reply["rows"], token = page(job.rows, options.get("pageToken"), size)
            if token:
                reply["pageToken"] = token
        return reply


def _check_query(request: Json) -> None:
    if request.get("useLegacySql", True):
        raise invalid("The sandbox does not run legacy SQL. Set useLegacySql to false.")
    if len(request["query"]) > _MAX_QUERY_CHARACTERS:
        raise invalid("The query is too large. The maximum standard SQL query length is 1024.00K characters.")


def _is_listed(job: Job, call: ApiCall) -> bool:
    params = call.params
    state = "running" if job.polls_left else "done"
    return (
        job.parent == params.get("parentJobId")
        and (job.user == call.user or params.get("allUsers", "").lower() == "true")
        and int(params.get("minCreationTime", 0)) <= job.created <= int(params.get("maxCreationTime", job.created))
        and params.get("stateFilter", state).lower() == state
    )


def _listed(job: Job, call: ApiCall, sees_all: bool) -> Json:
    resource = job.describe()
    resource["state"] = resource["status"]["state"]
    if job.failure:
        resource["errorResult"] = job.error
    if job.user != call.user and not sees_all:
        return {key: resource[key] for key in ("kind", "id", "jobReference", "state")}
    if call.params.get("projection", "").lower() != "full":
        del resource["configuration"]
    return resource
