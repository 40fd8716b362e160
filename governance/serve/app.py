"""The HTTP side: pushes, health and metrics."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from governance.bigquery.failures import may_pass
from governance.bigquery.job_details import JobName, StillRunning
from governance.bigquery.pool import WORKERS
from governance.findings import Stop
from governance.jobs import is_anonymous
from governance.model import TableRef
from governance.serve.bursts import Bursts
from governance.serve.current import CurrentProject
from governance.serve.events import Event, read_event
from governance.serve.repair import Repairer

_log = logging.getLogger(__name__)
# Cloud Logging's largest entry, in base64, is well under half of this.
MAX_BODY_BYTES = 2 * 1024 * 1024
MAX_WAITING_TABLES = 5_000
_BODY_SECONDS = 30
# A table's repair waits this long for its job's details, so that it need not be done twice.
_JOB_SECONDS = 1
# Pub/Sub takes 204 as an acknowledgement, and delivers again after any of the others.
_STATUS = {
    "done": 204,
    "ignored": 204,
    "unprotected": 204,
    "malformed": 400,
    "refused": 401,
    "too_large": 413,
    "busy": 429,
    "failed": 503,
}


class Endpoints:
    def __init__(self, current: CurrentProject, repairer: Repairer, accepts: Callable[[str], bool] | None) -> None:
        """`accepts` judges an Authorization header; None lets everyone in."""
        self._current, self._repairer, self._accepts = current, repairer, accepts
        self._bursts = Bursts(repairer.repair)
        self._job_readers = ThreadPoolExecutor(WORKERS)
        self._jobs_waiting = 0
        self._outcomes = Counter(dict.fromkeys(_STATUS, 0))
        push = Route("/", self._push, methods=["POST"])
        self.app = Starlette(routes=[push, Route("/health", self._health), Route("/metrics", self._metrics)])

    async def _push(self, request: Request) -> Response:
        try:
            outcome = await self._handle(request)
        except ConnectionError as error:
            _log.error("%s", error)
            outcome = "failed"
        except asyncio.CancelledError:
            outcome = "failed"  # The server is stopping, and has waited long enough.
        self._outcomes[outcome] += 1
        return Response(status_code=_STATUS[outcome])

    async def _handle(self, request: Request) -> str:
        if self._accepts and not await asyncio.to_thread(self._accepts, request.headers.get("authorization", "")):
            return "refused"
        body = bytearray()
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > MAX_BODY_BYTES:
                        return "too_large"
            event = read_event(bytes(body))
        except (ValueError, TimeoutError, ClientDisconnect):
            return "malformed"
        job = self._job_to_fetch(event)
        if not (event.tables or job):
            return "ignored"
        if len(self._bursts) + self._jobs_waiting >= MAX_WAITING_TABLES:
            return "busy"
        return await self._follow(job, event.tables) if job else await self._repair(event.tables)

    def _job_to_fetch(self, event: Event) -> JobName | None:
        settings = self._current.project.config.copies
        if not (event.job and settings and event.job.project in settings.projects):
            return None
        if len(event.tables) == 1 and is_anonymous(*event.tables):
            self._repairer.recent_jobs.note_query(event.job, *event.tables)
            return None
        return event.job

    async def _follow(self, job: JobName, tables: set[TableRef]) -> str:
        """Whatever becomes of the job, the event's own tables are repaired."""
        fetching = asyncio.wrap_future(self._job_readers.submit(self._repairer.recent_jobs.fetch, job))
        self._jobs_waiting += 1
        try:
            done, _ = await asyncio.wait([fetching], timeout=_JOB_SECONDS)
            if not done:
                await self._repair(tables)
            written = await fetching
        except StillRunning:
            is_worth_retrying = True
        except Stop as error:
            _log.error("Job %s was not followed. %s %s", job.id, error, error.findings[0].remedy or "")
            is_worth_retrying = may_pass(error.findings[0])
        else:
            return await self._repair(tables | written)
        finally:
            self._jobs_waiting -= 1
        outcome = await self._repair(tables)
        return "failed" if is_worth_retrying or outcome == "failed" else "unprotected"

    async def _repair(self, refs: set[TableRef]) -> str:
        if not await self._bursts.repaired(refs):
            return "failed"
        return "unprotected" if any(ref in self._repairer.unprotected for ref in refs) else "done"

    async def _health(self, _: Request) -> Response:
        """Always 200: with a config that does not load, a restart would leave nothing running."""
        current = self._current
        return JSONResponse(
            {"config": "stale" if current.is_stale else "current", "tables": len(current.project.tables)}
        )

    async def _metrics(self, _: Request) -> Response:
        metrics = {
            "events_total": {f'{{outcome="{outcome}"}}': number for outcome, number in self._outcomes.items()},
            **{f"{name}_total": {"": number} for name, number in self._repairer.totals.items()},
            "tables_waiting": {"": len(self._bursts)},
            "tables_unprotected": {"": len(self._repairer.unprotected)},
            "config_stale": {"": int(self._current.is_stale)},
        }
        lines = []
        for name, samples in metrics.items():
            lines.append(f"# TYPE governance_{name} {'counter' if name.endswith('_total') else 'gauge'}\n")
            lines += (f"governance_{name}{labels} {number}\n" for labels, number in samples.items())
        return PlainTextResponse("".join(lines), media_type="text/plain; version=0.0.4")
