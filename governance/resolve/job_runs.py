"""What one run of a job wrote, given what the tables held then."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from functools import partial

from governance.jobs import NO_DATASET, Job
from governance.model import ColumnRef, DeclaredTable, LiveTable, TableRef
from governance.resolve.declarations import Declarations
from governance.resolve.graph import Graph
from governance.resolve.layout import named_by_position
from governance.resolve.nodes import TableNode
from governance.resolve.past_definitions import Definitions
from governance.resolve.past_node import PastNode
from governance.resolve.routines import reads_no_table
from governance.resolve.shards import covers, is_wildcard
from governance.resolve.timeline import Span, Write
from governance.sql.effects import Action, paths_after
from governance.sql.set_up import Surroundings, WholeScript
from governance.sql.text import in_dataset, table_ref
from governance.sql.traces import Trace
from governance.sql.values import Source, Untraceable, Use, Value, table_row


class JobRuns:
    def __init__(
        self,
        graph: Graph,
        declarations: Declarations,
        definitions: Definitions,
        content: Callable[[TableRef, Span], TableNode],
    ) -> None:
        self._graph = graph
        self._declarations = declarations
        self._definitions = definitions
        self._content = content
        self._named: dict[tuple[str, TableRef], list[TableRef]] = {}
        self._scripts: dict[tuple[str, TableRef], WholeScript] = {}
        self._called: dict[tuple[str, TableRef], list[TableRef]] = {}

    def copy(self, node: PastNode, write: Write) -> None:
        origins = [self._content(ref, write.span) for ref in write.copied]
        changes = write.effect.columns
        node.outputs.is_complete = all(origin.is_complete for origin in origins)
        if write.effect.action is Action.EMPTY:
            node.outputs.add_empty(origins[0].leaf_paths())
            return
        node.reads += (origin.ref for origin in origins)
        node.rest.update(node.reads)
        for origin in origins:
            paths = origin.leaf_paths()
            if not origin.is_complete:
                known = {_top_level(path).lower() for path in paths}
                paths += (change.old for change in changes if change.old and change.old.lower() not in known)
            for path, name in paths_after(paths, [changes]).items():
                node.copy_as(name, origin, path)
        columns = {_top_level(key) for key in node.outputs.columns}
        added = (change.new for change in changes if change.new and not change.old)
        node.outputs.add_empty(name for name in added if name.lower() not in columns)
        if write.table is None:
            node.exported = frozenset().union(*(output.sources for output in node.outputs.columns.values()))

    def trace_view(self, node: PastNode, sql: str, span: Span, live: LiveTable | None) -> None:
        """`live` is the view, if this is its definition today."""
        named = [self._content(ref, span) for ref in self.named_in(sql, node.table)]
        node.behind = {ref for each in named for ref in _tables_behind(each)}
        node.api_views = {node.table} if live else set()
        node.routines = set(self._declarations.routines.reached_from([(sql, node.table)]))
        node.take_definitions(named)

        def follow(is_open: bool) -> Trace:
            trace = self._graph.trace([sql], node.table, partial(self._row, node, span, is_open), node.table)
            if trace.row and live and live.names_view_columns:
                return named_by_position(trace, trace.row, live)
            return trace

        if not self._fill(node, follow, None):
            node.untraced = [each.ref for each in named]
        read = (self._graph.nodes[ref] for ref in node.reads)
        node.stand_ins = {ref for each in read if isinstance(each, PastNode) for ref in each.stand_ins}

    def trace_job(self, node: PastNode, write: Write, job: Job, live: LiveTable | None) -> None:
        """`live` is the table, if it still has the columns that this job made it with."""
        sql = in_dataset(job.sql or "", job.home)
        target = table_ref(write.effect.name, job.home) if write.effect.name else job.home
        listed = ListedTables(job.all_reads)
        read_by_name: dict[TableRef, Span] = {}

        def read(span: Span, is_open: bool, name: TableRef) -> Value:
            ref = write.table if write.table and name == target else listed.spelt(name)
            read_by_name[ref] = span
            return self._row(node, span, is_open, ref)

        def follow(is_open: bool) -> Trace:
            within = self._surroundings(write, job, listed, partial(read, write.script_span, is_open))
            return self._graph.trace([sql], target, partial(read, write.span, is_open), job.home, within=within)

        is_traced = self._fill(node, follow, live) and not self._used_other_definitions(node, sql, job)
        others = ((ref, span) for ref, span in read_by_name.items() if ref != write.table)
        if not is_traced or any(self._is_out_of_sight(ref, span, listed) for ref, span in others):
            unseen: Iterable[TableRef] = job.all_reads
            node.untraced += node.reads
        else:
            named = {*read_by_name, *filter(None, [job.destination])}
            if not named.issuperset(job.reads):
                named |= self._named_by_job(job, listed)
            unseen = self._not_accounted_for(job.reads, named, write.span)
        node.untraced += (self._content(ref, write.script_span).ref for ref in unseen)

    def _used_other_definitions(self, node: PastNode, sql: str, job: Job) -> bool:
        """Whether a view or a routine may have said something else then. The pipeline's tables go by today's."""
        today = self._graph.nodes.get(node.table)
        if today and today.is_built:
            return False
        read = [each for each in map(self._graph.nodes.get, node.reads) if isinstance(each, PastNode)]
        views = {ref for each in read for ref in each.api_views}
        routines = {ref for each in read for ref in each.routines}
        routines.update(self._declarations.routines.reached_from([(sql, job.home)]))
        has_changed_view = any(self._definitions.view_may_have_changed(ref, job.started) for ref in views)
        return has_changed_view or self._may_have_changed(routines, job.started)

    def _may_have_changed(self, routines: Iterable[TableRef], since: datetime) -> bool:
        unchecked = (ref for ref in routines if not self._reads_no_table(ref))
        return any(self._definitions.routine_may_have_changed(ref, since) for ref in unchecked)

    def named_in(self, sql: str, home: TableRef) -> list[TableRef]:
        if (sql, home) not in self._named:
            found = self._declarations.sql.mentioned_through_routines(DeclaredTable(home, sql=(sql,)))
            self._named[sql, home] = [each.ref for each in found if each.likely and each.ref != home]
        return self._named[sql, home]

    def _named_by_job(self, job: Job, listed: ListedTables) -> set[TableRef]:
        texts = [in_dataset(sql, job.home) for sql in (job.sql or "", job.script.sql if job.script else "")]
        return {listed.spelt(ref) for sql in texts for ref in self.named_in(sql, job.home)}

    def _surroundings(
        self, write: Write, job: Job, listed: ListedTables, read: Callable[[TableRef], Value]
    ) -> Surroundings | None:
        if not job.script:
            return None
        key = (job.script.sql, job.home)
        if key not in self._scripts:
            sql = in_dataset(job.script.sql, job.home)
            self._scripts[key] = WholeScript(sql)
            self._called[key] = list(self._declarations.routines.reached_from([(sql, job.home)]))
        span = write.script_span
        unseen = self._not_accounted_for(job.script.reads, self._named_by_job(job, listed), span)
        if self._may_have_changed(self._called[key], job.script.started):
            unseen = list(job.script.reads)
        nodes = (self._content(ref, span) for ref in unseen)
        columns = (ColumnRef(each.ref, path) for each in nodes for path in ("", *each.leaf_paths()))
        sources = frozenset(Source(each, Use.UNTRACED) for each in columns)
        return Surroundings(
            self._scripts[key], read, sources, tuple(ref for ref in job.reads if ref in job.script.reads)
        )

    def _fill(self, node: PastNode, follow: Callable[[bool], Trace], live: LiveTable | None) -> bool:
        """Whether all was traced. A table may have lost columns since, so a second try lets it have any."""
        try:
            trace = follow(False)
            _add_trace(node, trace, live)
            lacks_columns = live and not all(leaf.key in node.outputs.columns for leaf in live.leaves)
            if trace.gaps or lacks_columns:
                trace = follow(True)
                _add_trace(node, trace, live)
        except Untraceable:
            return False
        if trace.gaps:
            node.outputs.is_complete = False
        is_seen_to_write = trace.row is not None or (node.write is not None and node.write.table is None)
        return is_seen_to_write and not trace.gaps and all(map(self._reads_no_table, trace.unseen_functions))

    def _reads_no_table(self, function: TableRef) -> bool:
        return reads_no_table(function, self._declarations.checked_functions)

    def _row(self, node: PastNode, span: Span, is_open: bool, ref: TableRef) -> Value:
        source = self._content(ref, span)
        node.reads.append(source.ref)
        return table_row(source.ref, source.paths(), complete=False) if is_open else self._graph.row(source.ref)

    def _is_out_of_sight(self, ref: TableRef, span: Span, listed: ListedTables) -> bool:
        """BigQuery lists the tables that a job reads. So one that it leaves out was a view or a temporary table."""
        source = self._content(ref, span)
        stand_ins = source.stand_ins if isinstance(source, PastNode) else ()
        return ref.dataset == NO_DATASET or not all(map(listed.has, stand_ins))

    def _not_accounted_for(self, reads: Iterable[TableRef], named: set[TableRef], span: Span) -> list[TableRef]:
        """Those of the tables that BigQuery says were read, and that neither the SQL nor its views are seen to name."""
        unnamed = [ref for ref in reads if ref not in named]
        if not unnamed:
            return []
        behind = ListedTables({table for ref in named for table in _tables_behind(self._content(ref, span))})
        return [ref for ref in unnamed if not behind.has(ref)]


class ListedTables:
    """The tables that BigQuery says a job read."""

    def __init__(self, tables: Collection[TableRef]) -> None:
        self._tables = set(tables)
        self._by_lower: dict[tuple[str, ...], list[TableRef]] = {}
        for ref in self._tables:
            self._by_lower.setdefault(ref.lower(), []).append(ref)
            self._by_lower.setdefault((ref.name.lower(),), []).append(ref)
        self._wildcards = [ref.lower() for ref in self._tables if is_wildcard(ref)]

    def spelt(self, name: TableRef) -> TableRef:
        """BigQuery's own name for the table, where the SQL has it in another letter case or with no dataset."""
        key = (name.name.lower(),) if name.dataset == NO_DATASET else name.lower()
        fitting = [ref for ref in self._by_lower.get(key, ()) if ref.dataset != NO_DATASET]
        return fitting[0] if len(fitting) == 1 and name not in self._tables else name

    def has(self, ref: TableRef) -> bool:
        """BigQuery may list a wildcard, or its shards."""
        ref = ref.lower()
        if ref in self._by_lower or any(covers(wildcard, ref) for wildcard in self._wildcards):
            return True
        return is_wildcard(ref) and any(covers(ref, each.lower()) for each in self._tables)


def _add_trace(node: PastNode, trace: Trace, live: LiveTable | None) -> None:
    node.exported |= trace.exported | trace.sent
    sources = node.exported
    if trace.row:
        node.outputs.add_row(trace.row, live, None)
        node.outputs.add_matches(trace.row, trace.matches)
        node.rest.update(source.column.table for source in trace.row.sources)
        sources = sources.union(trace.row.all_sources(), *(value.all_sources() for _, value in trace.matches))
    # A script's variables can bring values from tables that the statement did not ask for.
    node.reads = list(dict.fromkeys([*node.reads, *sorted({source.column.table for source in sources})]))


def _tables_behind(node: TableNode) -> set[TableRef]:
    if not isinstance(node, PastNode):
        return {node.ref, *node.reads} if node.kind.is_view else {node.ref}
    parts = (part.behind for part in node.parts if isinstance(part, PastNode))
    return node.behind.union([node.table], *parts)


def _top_level(path: str) -> str:
    return path.partition(".")[0]
