"""The order in which workers trace: each table as soon as those that it reads are done."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from math import ceil
from queue import SimpleQueue

from governance.model import TableRef
from governance.resolve.tracer import Tracer
from governance.sql.recordings import Recording
from governance.sql.worker import Job

_MAX_TABLES_A_MESSAGE = 16
_MESSAGES_A_WORKER = 3
"""Enough to keep it busy while the caller works on the tables that are done."""


def trace_ahead(
    needs: Mapping[TableRef, Iterable[TableRef]],
    jobs_of: Callable[[TableRef], list[Job]],
    finish: Callable[[TableRef], None],
    tracer: Tracer,
) -> None:
    """Gives the tracer the recordings of each table's jobs. Then calls `finish` on it."""
    inputs = {ref: [each for each in needs[ref] if each in needs and each != ref] for ref in needs}
    sorter = TopologicalSorter(inputs)
    with suppress(CycleError):  # The tables in a cycle and below it never become ready.
        sorter.prepare()
    running: dict[Future[list[Recording]], tuple[list[TableRef], list[Job]]] = {}
    answered: SimpleQueue[Future[list[Recording]]] = SimpleQueue()
    ready: deque[TableRef] = deque()
    while sorter.is_active():
        ready += sorter.get_ready()
        # The rest wait, so that they go in full messages.
        while ready and len(running) < _MESSAGES_A_WORKER * tracer.workers.count:
            size = min(ceil(len(ready) / tracer.workers.count), _MAX_TABLES_A_MESSAGE)
            refs = [ready.popleft() for _ in range(size)]
            jobs = [job for ref in refs for job in jobs_of(ref)]
            future = tracer.workers.submit(jobs)
            running[future] = (refs, jobs)
            future.add_done_callback(answered.put)
        future = answered.get()
        refs, jobs = running.pop(future)
        for job, recording in zip(jobs, future.result(), strict=False):
            tracer.keep(job.request, recording)
        for ref in refs:
            finish(ref)
        sorter.done(*refs)
