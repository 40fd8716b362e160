"""What each table held at each time, as further nodes of the graph. Only those that bear on today are made."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import NamedTuple

from governance.jobs import NO_DATASET, Job, is_anonymous
from governance.model import DatasetRef, DeclaredTable, LiveTable, TableRef
from governance.reach import reachable
from governance.resolve.declarations import Declarations
from governance.resolve.graph import Graph
from governance.resolve.job_runs import JobRuns
from governance.resolve.nodes import TableNode
from governance.resolve.other_builds import OtherBuilds
from governance.resolve.past_definitions import Definitions
from governance.resolve.past_node import PastNode
from governance.resolve.past_shards import ShardReader, Shards
from governance.resolve.repeats import fill_repeated
from governance.resolve.shards import covers, is_wildcard
from governance.resolve.spelling import Spelling
from governance.resolve.timeline import Span, Timeline, Write, writes_of
from governance.sql.effects import Action, ColumnChange, paths_after, travels_in_time

# For fewer tables of one dataset, it is quicker to ask for each than to list those that still exist.
_WORTH_LISTING = 100
_NOWHERE = TableRef("", "", "")


class State(NamedTuple):
    table: TableRef
    number: int


def worth_listing(refs: Iterable[TableRef]) -> set[DatasetRef]:
    sizes = Counter(ref.dataset_ref for ref in refs)
    return {dataset for dataset, size in sizes.items() if size >= _WORTH_LISTING}


class Past:
    def __init__(self, graph: Graph, declarations: Declarations, jobs: Sequence[Job]) -> None:
        self.order: list[PastNode] = []
        self.states: dict[State, PastNode] = {}
        self._graph = graph
        self._declarations = declarations
        self._other_builds = OtherBuilds(declarations.tables)
        self._job_runs = JobRuns(graph, declarations, Definitions(graph, jobs), self._content)
        self._spelling = Spelling(declarations, graph.reader)
        self._runs: dict[Write, PastNode] = {}
        self._repeated: list[PastNode] = []
        self._combined: dict[tuple[object, ...], PastNode] = {}
        self._shards: dict[TableRef, Shards | None] = {}
        self._views_being_traced: set[TableRef] = set()
        self._timelines: dict[TableRef, Timeline] = {}
        self._exports: list[Write] = []
        self._writes: dict[TableRef, list[Write]] = {}
        for write in map(self._respelt, writes_of(jobs, declarations.case_variant)):
            if write.table is None:
                self._exports.append(write)
            elif not declarations.goes_by_settings(write.table):
                self._writes.setdefault(write.table, []).append(write)
        self._listed = worth_listing(self._writes)

    def _respelt(self, write: Write) -> Write:
        table = write.table and self._spelling.of_written(write.table)
        return replace(write, table=table, copied=tuple(map(self._spelling.of, write.copied)))

    @property
    def tables(self) -> list[TableRef]:
        """In the order of their first writes."""
        return list(self._writes)

    def trace(self) -> None:
        """Each table that still exists comes to hold its last state."""
        self._graph.filled_by_jobs = self._writes
        self._load(self._writes)
        last = [State(ref, len(self._timeline(ref).writes)) for ref in self._writes if self._may_store_values(ref)]
        needed = self._needed(last)
        written = (state for state in needed if state.number and not self._views(state))
        # Oldest first, so that no call waits on a long chain of others.
        for state in sorted(written, key=self._since):
            self._state(state)
        for state in last:
            self._graph.nodes[state.table].held = self._state(state).ref
        for write in self._exports:
            self._run(write)
        fill_repeated(self._repeated, self.order, self._fill, self._node)

    def _needed(self, last: list[State]) -> list[State]:
        """As far as BigQuery's lists of what each job read foretell. Their tables are fetched in one batch."""
        exported = (state for write in self._exports for state in self._read_by(write))
        needed = reachable([*last, *exported], self._sources)
        writes = (write for state in needed for write in self._timeline(state.table).new_in(state.number))
        jobs = filter(None, (write.job for write in (*writes, *self._exports)))
        named = (ref for job in jobs if job.sql for ref in self._job_runs.named_in(job.sql, job.home))
        self._load([*(state.table for state in needed), *map(self._spelling.of, named)])
        return needed

    def _sources(self, state: State) -> Iterator[State]:
        timeline = self._timeline(state.table)
        if is_wildcard(state.table):
            for shard in self._written_shards(state.table):
                yield from (State(shard, number) for number in range(len(self._timeline(shard).writes) + 1))
        if timeline.needs_previous(state.number):
            yield State(state.table, state.number - 1)
        for write in timeline.new_in(state.number):
            yield from self._read_by(write)

    def _read_by(self, write: Write) -> Iterator[State]:
        reads = map(self._spelling.of, write.job.all_reads) if write.job else ()
        span = write.script_span
        for ref in (*write.copied, *reads):
            yield from (State(ref, number) for number in self._timeline(ref).states(span))

    def _written_shards(self, wildcard: TableRef) -> list[TableRef]:
        return [ref for ref in self._writes if covers(wildcard, ref)]

    def _load(self, refs: Iterable[TableRef]) -> None:
        new = [ref for ref in dict.fromkeys(refs) if ref not in self._graph.nodes]
        self._graph.add(list(filter(self._may_exist, new)), {})

    def _may_exist(self, ref: TableRef) -> bool:
        declarations, writes = self._declarations, self._writes.get(ref)
        if ref.dataset == NO_DATASET or is_anonymous(ref):
            return False
        if not writes or declarations.is_in_scope(ref):
            return True
        is_gone = ref.dataset_ref in self._listed and not self._graph.reader.may_exist(ref)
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
        ref = self._spelling.of(ref)
        self._load([ref])
        if self._declarations.goes_by_settings(ref):
            return self._graph.nodes[ref]
        if is_wildcard(ref) and ref in self._graph.nodes:
            return self._under(ref, span)
        states = (State(ref, number) for number in self._timeline(ref).states(span))
        return self._together(ref, [node for state in states for node in self._content_in(state, span)])

    def _under(self, wildcard: TableRef, span: Span) -> TableNode:
        today = self._graph.nodes[wildcard]
        if wildcard not in self._shards:
            refs = list(dict.fromkeys([*today.copies, *self._written_shards(wildcard)]))
            together = partial(self._together, wildcard)
            reader = ShardReader(lambda ref: self._timeline(ref).times, self._content, together)
            self._shards[wildcard] = Shards(refs, reader) if refs else None
        shards = self._shards[wildcard]
        return shards.content(span) if shards else today

    def _content_in(self, state: State, span: Span) -> list[TableNode]:
        ref, live = state.table, self._live(state.table)
        definitions = self._views(state)
        views = [self._view(ref, sql, span, None) for sql in definitions]
        # A view can be changed through the API too, which takes no job.
        live_query = live.view_query if live and state.number == len(self._timeline(ref).writes) else None
        if live_query and not any(live_query in sql for sql in definitions):
            views.append(self._view(ref, live_query, span, live))
        # While a job makes the view again and again, another may make a table of its name.
        actions = {write.effect.action for write in self._timeline(ref).new_in(state.number)}
        if views and (not definitions or actions == {Action.VIEW}):
            return views
        if live and ref not in self._writes:
            return [*views, self._graph.nodes[ref]]
        return [*views, self._state(state)]

    def _together(self, table: TableRef, nodes: list[TableNode]) -> TableNode:
        if len(nodes) == 1 and nodes[0].table == table:
            return nodes[0]
        key = (table, *(node.ref for node in nodes))
        if key not in self._combined:
            node = self._combined[key] = self._node(table)
            node.hold(nodes, sorted(nodes, key=lambda each: not each.is_complete))
            node.take_definitions(nodes)
            views = (each for each in nodes if isinstance(each, PastNode) and each.behind)
            node.stand_ins = {ref for view in views for ref in view.stand_ins}
        return self._combined[key]

    def _view(self, ref: TableRef, sql: str, span: Span, live: LiveTable | None) -> TableNode:
        """A view reads its tables when it is queried, so it has a node for each state of those."""
        if ref in self._views_being_traced:
            return self._state(State(ref, 0))
        self._views_being_traced.add(ref)
        span = span.with_time_travel() if travels_in_time(sql) else span
        key = (ref, sql, *(self._content(each, span).ref for each in self._job_runs.named_in(sql, ref)))
        if key not in self._combined:
            self._combined[key] = self._node(ref, [sql])
            self._job_runs.trace_view(self._combined[key], sql, span, live)
        self._views_being_traced.remove(ref)
        return self._combined[key]

    def _state(self, state: State) -> PastNode:
        timeline = self._timeline(state.table)
        start = state.number
        while State(state.table, start) not in self.states and timeline.needs_previous(start):
            start -= 1
        for number in range(start, state.number + 1):
            if State(state.table, number) not in self.states:
                self._add_state(State(state.table, number), timeline)
        return self.states[state]

    def _add_state(self, state: State, timeline: Timeline) -> None:
        runs = [self._run(write) for write in timeline.new_in(state.number)]
        node = self.states[state] = self._node(state.table)
        if runs:
            self._hold(node, runs, state)
        else:
            self._start_from_live(node, state=0)
        today = self._graph.nodes.get(state.table)
        if today and runs and not timeline.is_remade_after(state.number):
            self._add_unseen_columns(node, today, state.number)
        if today:
            self._take_from_today(node, today, timeline.changes_after(state.number))
        if not (runs or node.reads):
            node.stand_ins = {state.table}

    def _hold(self, node: PastNode, runs: list[PastNode], state: State) -> None:
        timeline = self._timeline(state.table)
        parts: list[TableNode] = [*runs]
        layouts: list[TableNode] = [run for run in runs if run.write and run.write.may_set_columns]
        if timeline.needs_previous(state.number):
            layouts.insert(0, self.states[State(state.table, state.number - 1)])
        if timeline.adds_to_previous(state.number):
            parts.insert(0, layouts[0])
        node.hold(parts, layouts)
        node.outputs.is_complete &= parts[0].is_complete

    def _add_unseen_columns(self, node: PastNode, today: TableNode, state: int) -> None:
        """The API can add a column with no job. One that is hidden is taken to have been there all along."""
        may_be_our_tag = self._declarations.may_tag_copy(today.ref)
        for path, then in self._live_paths_in(node.table, state).items():
            setting = today.setting(path.lower())
            is_tagged = today.live_columns[path.lower()].is_marked and not may_be_our_tag
            if is_tagged or (setting and setting.is_hidden):
                node.outputs.add_empty([then])

    def _live_paths_in(self, ref: TableRef, state: int) -> dict[str, str]:
        """For each of today's columns that no later job has added, what it was called in this state."""
        live, later = self._live(ref), self._timeline(ref).changes_after(state)
        undoing = [[change.undone() for change in reversed(changes)] for changes in reversed(later)]
        return paths_after([leaf.path for leaf in live.leaves] if live else [], undoing)

    def _take_from_today(self, node: PastNode, today: TableNode, later: list[tuple[ColumnChange, ...]]) -> None:
        # The pipeline's SQL holds for all times, since its jobs may be too old, or be billed elsewhere.
        if today.copies or today.lacks_sql or self._declarations.sql.has_sql(today.ref):
            node.reads.append(today.ref)
            paths = today.leaf_paths()
            node.copy(today, [path for path in paths if path.lower() in node.outputs.columns or not node.is_complete])
        # A column that is hidden under its new name was hidden under its old one.
        renamed = paths_after(node.leaf_paths(), later) if later else {}
        node.former_paths = {new.lower(): old for old, new in renamed.items() if new != old}
        for key, old in node.former_paths.items():
            setting = today.setting(key)
            if setting and setting.is_hidden:
                node.reads.append(today.ref)
                node.copy_as(old, today, renamed[old])

    def _start_from_live(self, node: PastNode, state: int) -> None:
        """Its columns are taken to have been as they are now, less what jobs are seen to have changed."""
        live, timeline = self._live(node.table), self._timeline(node.table)
        later = timeline.changes_after(state)
        node.outputs.add_empty(self._live_paths_in(node.table, state).values())
        # Nothing shows where a dropped column stood.
        is_unsure = any(change.old and (change.is_conditional or not change.new) for each in later for change in each)
        # The tables of a pipeline are made again and again with the same columns, and those of a person are not.
        is_remade = timeline.is_remade_after(state) and not self._declarations.is_in_scope(node.table)
        node.outputs.is_complete = bool(live) and not (is_unsure or is_remade)
        node.has_own_values = True

    def _run(self, write: Write) -> PastNode:
        if write in self._runs:
            return self._runs[write]
        node = self._runs[write] = self._node(write.table or _NOWHERE, write.job.texts if write.job else ())
        node.write = write
        if not write.is_repeated:
            self._fill(node)
            return node
        self._repeated.append(node)
        if write.table:
            node.take_layout([self._run(write.first_run())])
        return node

    def _fill(self, node: PastNode) -> None:
        write, timeline = node.write, self._timeline(node.table)
        assert write
        state = timeline.state_after(write)
        if write.copied:
            self._job_runs.copy(node, write)
        elif write.job is None or write.job.sql is None:
            node.has_own_values = True
            # Rows that are loaded into a table bring no columns of the one that later takes its place.
            if write.replaces or not timeline.is_remade_after(state):
                self._start_from_live(node, state)
        elif write.effect.action is not Action.DROP:
            made_live_columns = write.replaces and timeline.has_last_columns(state)
            self._job_runs.trace_job(node, write, write.job, self._live(node.table) if made_live_columns else None)

    def _node(self, table: TableRef, sql: Sequence[str] = ()) -> PastNode:
        """`sql` is what fills it, if that is one job or one view."""
        ref = table._replace(name=f"{table.name}@{len(self.order)}")
        settings = self._declarations.settings_of(table)
        exemptions = self._other_builds.exemptions(table, sql)
        if exemptions:
            own = settings.columns if settings else {}
            hidden = {key: column for key, column in own.items() if column.is_hidden}
            settings = DeclaredTable(table, columns={**own, **exemptions, **hidden}, optional=True)
        node = PastNode(ref, settings, None, self._declarations.is_named(table) or bool(exemptions), past_of=table)
        self._graph.add_node(node)
        self.order.append(node)
        return node
