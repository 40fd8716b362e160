"""Whether a view or a routine said what it says today when a job used it."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from governance.jobs import Job
from governance.model import Kind, TableRef
from governance.resolve.graph import Graph
from governance.sql.text import routine_definitions


class _Definition(NamedTuple):
    job: Job
    words: list[str]


class Definitions:
    def __init__(self, graph: Graph, jobs: Iterable[Job]) -> None:
        self._graph = graph
        self._by_routine: dict[TableRef, list[_Definition]] = {}
        for job in jobs:
            for ref, sql in routine_definitions(job.sql or "", job.home):
                self._by_routine.setdefault(ref, []).append(_Definition(job, sql.split()))

    def view_may_have_changed(self, ref: TableRef, since: datetime) -> bool:
        """For a view that no job is seen to have defined. BigQuery does not say which part of it was edited."""
        live = self._graph.nodes[ref].live
        modified = self._graph.reader.view_modified(ref) if live and live.kind is Kind.VIEW else None
        return modified is not None and modified > since

    def routine_may_have_changed(self, ref: TableRef, since: datetime) -> bool:
        modified = self._graph.reader.routine_modified(ref)
        if modified is None or modified <= since:
            return False
        # Pipelines make their routines again at each run, mostly with the same text.
        definitions = self._by_routine.get(ref, [])
        earlier = [each.job.ended for each in definitions if each.job.ended <= since]
        if not earlier or all(each.job.ended < modified for each in definitions):
            return True
        first, *others = (each.words for each in definitions if each.job.ended >= max(earlier))
        return any(words != first for words in others)
