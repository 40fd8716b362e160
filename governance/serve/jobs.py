"""The jobs that events have named. They are kept for a while, since a copy is often made from another."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from threading import Lock
from typing import NamedTuple

from governance.bigquery.api import BigQuery
from governance.bigquery.job_details import JobName, NoSuchJob, get_statements
from governance.jobs import Job, Links
from governance.model import TableRef
from governance.reach import reachable
from governance.resolve.shards import covers, is_wildcard
from governance.resolve.timeline import writes_of

_MOST_JOBS = 2_000
_MOST_RESULTS = 50_000


class _Known(NamedTuple):
    job: Job
    reads: frozenset[TableRef]
    writes: frozenset[TableRef]


@dataclass
class PartialJobLog:
    known: list[Job]
    is_whole: bool = False

    def jobs(self, hiding: Collection[TableRef], links: Links) -> list[Job]:
        return self.known


class RecentJobs:
    """Safe to share between threads."""

    def __init__(self, api: BigQuery) -> None:
        self._api = api
        self._lock = Lock()
        self._known: OrderedDict[str, _Known] = OrderedDict()
        self._results: OrderedDict[TableRef, JobName] = OrderedDict()
        self._regions: dict[str, list[str]] = {}

    def note_query(self, name: JobName, results: TableRef) -> None:
        """Most queries' results are only looked at, so the job is fetched only if another reads them."""
        with self._lock:
            self._results[results] = name
            if len(self._results) > _MOST_RESULTS:
                self._results.popitem(last=False)

    def fetch(self, name: JobName) -> set[TableRef]:
        """Gives the tables to look at: what the job wrote or exported, and any copies whose events came first."""
        found = [_known(job) for job in self._statements(name)]
        for ref in {ref for each in found for ref in each.reads}:
            query = self._results.get(ref)
            found += map(_known, self._statements(query) if query else ())
        with self._lock:
            self._known |= {each.job.id: each for each in found if each.reads or each.writes}
            while len(self._known) > _MOST_JOBS:
                self._known.popitem(last=False)
            known = list(self._known.values())

        def made_from(ref: TableRef) -> Iterator[TableRef]:
            return (table for each in known if ref in each.reads for table in each.writes)

        written = reachable((ref for each in found for ref in each.writes), made_from)
        exported = (ref for each in found if not each.writes for ref in each.reads)
        return {ref for ref in (*written, *exported) if not is_wildcard(ref)}

    def leading_to(self, refs: Collection[TableRef]) -> PartialJobLog | None:
        """An export is given once, since no repair can undo it."""
        with self._lock:
            exports = [each for each in self._known.values() if not (each.writes or each.reads.isdisjoint(refs))]
            for each in exports:
                del self._known[each.job.id]
            writers: dict[TableRef, list[_Known]] = {}
            for each in self._known.values():
                for ref in each.writes:
                    writers.setdefault(ref, []).append(each)

        def sources(ref: TableRef) -> Iterator[TableRef]:
            if is_wildcard(ref):
                return (shard for shard in writers if covers(ref, shard))
            return (table for each in writers.get(ref, ()) for table in each.reads)

        found = [*exports, *(each for ref in reachable(refs, sources) for each in writers.get(ref, ()))]
        return PartialJobLog(list({each.job.id: each.job for each in found}.values())) if found else None

    def _statements(self, name: JobName) -> list[Job]:
        """An entry about a table does not say where its job ran, and jobs.get must be told."""
        if name.region is None and name.project not in self._regions:
            self._regions[name.project] = sorted(set(self._api.list_datasets(name.project).locations.values()))
        for region in [name.region] if name.region else self._regions[name.project]:
            with suppress(NoSuchJob):
                return get_statements(self._api, name._replace(region=region))
        self._regions.pop(name.project, None)  # The project may have a dataset in a new one.
        return []


def _known(job: Job) -> _Known:
    writes = writes_of([job], lambda ref: ref)
    if not writes:
        return _Known(job, frozenset(), frozenset())
    reads = frozenset(job.all_reads).union(*(write.copied for write in writes))
    return _Known(job, reads, frozenset(filter(None, (write.table for write in writes))))
