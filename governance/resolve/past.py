"""What each table held at each time, as further nodes of the graph. Only those that bear on today are made."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from governance.jobs import NO_DATASET, is_anonymous
from governance.model import LiveTable, TableRef
from governance.reach import reachable
from governance.resolve.declarations import Declarations
from governance.resolve.graph import Graph
from governance.resolve.job_runs import JobRuns
from governance.resolve.nodes import TableNode
from governance.resolve.past_node import PastNode
from governance.resolve.shards import covers, is_wildcard
from governance.resolve.timeline import Span, Timeline, Write
from governance.sql.effects import Action

# For fewer tables of one dataset, it is quicker to ask for each than to list those that still exist.
_WORTH_LISTING = 100
_NOWHERE = TableRef("", "", "")


class State(NamedTuple):
    table: TableRef
    number: int


class Past:
    def __init__(self, graph: Graph, declarations: Declarations, writes: Iterable[Write]) -> None:
        self.order: list[PastNode] = []
        self.states: dict[State, PastNode] = {}
        self._graph = graph
        self._declarations = declarations
        self._job_runs = JobRuns(graph, declarations, self._content)
        self._runs: dict[Write, PastNode] = {}
        self._repeated: list[tuple[PastNode, Write]] = []
        self._combined: dict[tuple[object, ...], PastNode] = {}
        self._views_in_hand: set[TableRef] = set()
        self._timelines: dict[TableRef, Timeline] = {}
        self._exports: list[Write] = []
        self._writes: dict[TableRef, list[Write]] = {}
        for write in writes:
            if write.table is None:
                self._exports.append(write)
            elif not declarations.goes_by_settings(write.table):
                self._writes.setdefault(write.table, []).append(write)
        sizes = Counter(ref[:2] for ref in self._writes)
        self._listed = {dataset for dataset, size in sizes.items() if size >= _WORTH_LISTING}

    @property
    def tables(self) -> list[TableRef]:
        """In the order of their first writes."""
        return list(self._writes)

    def trace(self) -> None:
        """Each table that still exists comes to hold its last state."""
        self._load(self._writes)
        last = [State(ref, len(self._timeline(ref).writes)) for ref in self._writes if self._may_store_values(ref)]
        needed = self._needed(last)
        # Oldest first, so that no call waits on a long chain of others.
        for state in sorted((each for each in needed if each.number and not self._views(each)), key=self._since):
            self._state(state)
        for state in last:
            self._graph.nodes[state.table].held = self._state(state).ref
        for write in self._exports:
            self._run(write)
        for node, write in self._repeated:
            self._fill(node, write)
        for node in self.order if self._repeated else ():
            node.copy_parts()

    def _needed(self, last: list[State]) -> list[State]:
        """As far as BigQuery's lists of what each job read foretell. Their tables are fetched in one batch."""
        exported = (state for write in self._exports for state in self._read_by(write))
        needed = reachable([*last, *exported], self._sources)
        writes = (write for state in needed for write in self._timeline(state.table).new_in(state.number))
        jobs = filter(None, (write.job for write in (*writes, *self._exports)))
        named = (ref for job in jobs if job.sql for ref in self._job_runs.named_in(job.sql, job.home))
        self._load([*(state.table for state in needed), *named])
        return needed

    def _sources(self, state: State) -> Iterator[State]:
        timeline = self._timeline(state.table)
        if timeline.adds_to_previous(state.number):
            yield State(state.table, state.number - 1)
        for write in timeline.new_in(state.number):
            yield from self._read_by(write)

    def _read_by(self, write: Write) -> Iterator[State]:
        reads = map(self._declarations.case_variant, write.job.all_reads) if write.job else ()
        for ref in (*write.copied, *reads):
            yield from (State(ref, number) for number in self._timeline(ref).states(write.span))

    def _load(self, refs: Iterable[TableRef]) -> None:
        self._graph.add(
            [ref for ref in dict.fromkeys(refs) if ref not in self._graph.nodes and self._may_exist(ref)], {}
        )

    def _may_exist(self, ref: TableRef) -> bool:
        declarations, writes = self._declarations, self._writes.get(ref)
        if ref.dataset == NO_DATASET or is_anonymous(ref):
            return False
        if not writes or declarations.is_in_scope(ref):
            return True
        is_gone = ref[:2] in self._listed and not self._graph.reader.may_exist(ref)
        return not is_gone and writes[-1].effect.action is not Action.DROP

    def _may_store_values(self, ref: TableRef) -> bool:
        live = self._live(ref)
        if live:
            return not live.kind.is_view
        return ref in self._graph.reader.denied and self._writes[ref][-1].effect.action is not Action.VIEW

    def _live(self, ref: TableRef) -> LiveTable | None:
        node = self._graph.nodes.get(ref)
        return node.live if node else None

    def _timeline(self, ref: TableRef) -> Timeline:
        if ref not in self._timelines:
            self._timelines[ref] = Timeline(self._writes.get(ref, []), self._live(ref))
        return self._timelines[ref]

    def _since(self, state: State) -> datetime:
        return self._timeline(state.table).writes[state.number - 1].at

    def _views(self, state: State) -> list[str]:
        """The definitions that it may have had, if it was a view then."""
        timeline = self._timeline(state.table)
        if not any(write.effect.action is Action.VIEW for write in timeline.new_in(state.number)):
            return []
        jobs = (write.job for write in timeline.held_in(state.number) if write.effect.action is Action.VIEW)
        return [job.sql for job in jobs if job and job.sql]

    def _content(self, ref: TableRef, span: Span) -> TableNode:
        """All that a query on this name may have read in this time."""
        ref = self._declarations.case_variant(ref)
        self._load([ref])
        if self._declarations.goes_by_settings(ref):
            return self._graph.nodes[ref]
        if is_wildcard(ref) and ref in self._graph.nodes:
            written = [self._content(shard, span) for shard in self._writes if covers(ref, shard)]
            return self._together(ref, [self._graph.nodes[ref], *written])
        states = (State(ref, number) for number in self._timeline(ref).states(span))
        return self._together(ref, [node for state in states for node in self._content_in(state, span)])

    def _content_in(self, state: State, span: Span) -> list[TableNode]:
        ref, live = state.table, self._live(state.table)
        definitions = self._views(state)
        views = [self._view(ref, sql, span, None) for sql in definitions]
        # A view can be changed through the API too, which takes no job.
        today_s = live.view_query if live and state.number == len(self._timeline(ref).writes) else None
        if today_s and not any(today_s in sql for sql in definitions):
            views.append(self._view(ref, today_s, span, live))
        if views:
            return views
        return [self._graph.nodes[ref] if live and ref not in self._writes else self._state(state)]

    def _together(self, table: TableRef, nodes: list[TableNode]) -> TableNode:
        if len(nodes) == 1:
            return nodes[0]
        key = (table, *(node.ref for node in nodes))
        if key not in self._combined:
            self._combined[key] = self._node(table)
            self._combined[key].hold(sorted(nodes, key=lambda each: not each.is_complete))
        return self._combined[key]

    def _view(self, ref: TableRef, sql: str, span: Span, live: LiveTable | None) -> TableNode:
        """A view reads its tables when it is queried, so it has a node for each state of those."""
        if ref in self._views_in_hand:
            return self._state(State(ref, 0))
        self._views_in_hand.add(ref)
        key = (ref, sql, *(self._content(each, span).ref for each in self._job_runs.named_in(sql, ref)))
        if key not in self._combined:
            self._combined[key] = self._node(ref)
            self._job_runs.trace_view(self._combined[key], sql, span, live)
        self._views_in_hand.remove(ref)
        return self._combined[key]

    def _state(self, state: State) -> PastNode:
        timeline = self._timeline(state.table)
        start = state.number
        while State(state.table, start) not in self.states and timeline.adds_to_previous(start):
            start -= 1
        for number in range(start, state.number + 1):
            if State(state.table, number) not in self.states:
                self._add_state(State(state.table, number), timeline)
        return self.states[state]

    def _add_state(self, state: State, timeline: Timeline) -> None:
        parts: list[TableNode] = [self._run(write) for write in timeline.new_in(state.number)]
        if timeline.adds_to_previous(state.number):
            parts.insert(0, self.states[State(state.table, state.number - 1)])
        node = self.states[state] = self._node(state.table)
        if parts:
            node.hold(parts)
        else:
            self._start_from_live(node, timeline.writes)
        # The pipeline's SQL holds for all times, since its jobs may be too old, or be billed elsewhere.
        today = self._graph.nodes.get(state.table)
        if today and (today.copies or today.lacks_sql or self._declarations.has_sql(today.ref)):
            node.reads.append(today.ref)
            paths = today.leaf_paths()
            node.copy(today, [path for path in paths if path.lower() in node.outputs.columns or not node.is_complete])

    def _start_from_live(self, node: PastNode, later: list[Write]) -> None:
        """Its columns are taken to have been as they are now, where no job is seen to have changed them."""
        live = self._live(node.table)
        changes = [change for write in later for change in write.effect.columns]
        added = {new.lower() for old, new in changes if new and not old}
        leaves = live.leaves if live else ()
        node.outputs.add_empty(leaf.path for leaf in leaves if leaf.key.partition(".")[0] not in added)
        node.outputs.is_complete = bool(live) and not any(old for old, _ in changes)
        node.has_own_values = True

    def _run(self, write: Write) -> PastNode:
        if write not in self._runs:
            node = self._runs[write] = self._node(write.table or _NOWHERE)
            node.write = write
            if write.is_repeated:  # It reads states that come after its own.
                self._repeated.append((node, write))
            else:
                self._fill(node, write)
        return self._runs[write]

    def _fill(self, node: PastNode, write: Write) -> None:
        if write.copied:
            self._job_runs.copy(node, write)
        elif write.job is None or write.job.sql is None:
            self._start_from_live(node, self._timeline(node.table).after(write))
        elif write.effect.action is not Action.DROP:
            is_today_s = write.replaces and self._timeline(node.table).keeps_columns_after(write)
            self._job_runs.trace_job(node, write, write.job, self._live(node.table) if is_today_s else None)

    def _node(self, table: TableRef) -> PastNode:
        ref = table._replace(name=f"{table.name}@{len(self.order)}")
        settings = self._declarations.settings_of(table)
        node = PastNode(ref, settings, None, self._declarations.is_named(table), past_of=table)
        self._graph.add_node(node)
        self.order.append(node)
        return node
