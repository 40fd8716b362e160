"""What one run of a job wrote, given what the tables held then."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from governance.jobs import NO_DATASET, Job
from governance.model import DeclaredTable, LiveTable, TableRef
from governance.resolve.declarations import Declarations
from governance.resolve.graph import Graph, named_by_position
from governance.resolve.nodes import TableNode
from governance.resolve.past_node import PastNode
from governance.resolve.shards import covers, is_wildcard
from governance.resolve.timeline import Span, Write
from governance.sql.effects import Action, ColumnChange
from governance.sql.text import in_dataset, table_ref
from governance.sql.values import Untraceable, Value, table_row

if TYPE_CHECKING:
    from governance.sql.script import Trace


@dataclass(frozen=True)
class JobRuns:
    graph: Graph
    declarations: Declarations
    content: Callable[[TableRef, Span], TableNode]

    def copy(self, node: PastNode, write: Write) -> None:
        origins = [self.content(ref, write.span) for ref in write.copied]
        changes = write.effect.columns
        node.outputs.is_complete = all(origin.is_complete for origin in origins)
        if write.effect.action is Action.EMPTY:
            node.outputs.add_empty(origins[0].leaf_paths())
            return
        node.reads += (origin.ref for origin in origins)
        node.rest.update(node.reads)
        for origin in origins:
            paths = origin.leaf_paths()
            names = {path.lower().partition(".")[0] for path in paths}
            paths += (old for old, _ in changes if old and old.lower() not in names)
            for path in paths:
                name = _changed(path, changes)
                if name:
                    node.copy_as(name, origin, path)
        node.outputs.add_empty(new for old, new in changes if new and not old)
        if write.table is None:
            node.exported = frozenset().union(*(output.sources for output in node.outputs.columns.values()))

    def trace_view(self, node: PastNode, sql: str, span: Span, live: LiveTable | None) -> None:
        """`live` is the view, if this is its definition today."""
        named = [self.content(ref, span) for ref in self.named_in(sql, node.table)]
        node.behind = {ref for each in named for ref in _tables_behind(each)}

        def follow(is_open: bool) -> Trace:
            read = partial(self._row, node, span, is_open)
            trace = self.graph.trace([sql], node.table, read, node.table)
            return (
                named_by_position(trace, trace.row, live) if trace.row and live and live.names_view_columns else trace
            )

        if not self._place(node, follow, None):
            node.untraced = [each.ref for each in named]

    def trace_job(self, node: PastNode, write: Write, job: Job, live: LiveTable | None) -> None:
        """`live` is the table, if it still has the columns that this job made it with."""
        span = write.span
        target = table_ref(write.effect.name, job.home) if write.effect.name else job.home
        read_by_name: set[TableRef] = set()

        def read(span: Span, is_open: bool, name: TableRef) -> Value:
            ref = write.table if write.table and name == target else _as_listed(name, job)
            read_by_name.add(ref)
            return self._row(node, span, is_open, ref)

        def follow(is_open: bool) -> Trace:
            from governance.sql.script import Surroundings

            within = None
            if job.script:
                since = span._replace(start=min(span.start, job.script.started))
                within = Surroundings(in_dataset(job.script.sql, job.home), partial(read, since, is_open))
            sql = in_dataset(job.sql or "", job.home)
            return self.graph.trace([sql], target, partial(read, span, is_open), job.home, within)

        is_traced = self._place(node, follow, live)
        unlisted = (ref for ref in read_by_name - {write.table} if not _is_among(ref, job.all_reads))
        if not is_traced or any(self._may_have_been_view(ref, span) for ref in unlisted):
            unseen: Iterable[TableRef] = job.all_reads
            node.untraced += node.reads
        else:
            unseen = self._not_accounted_for(job, span, read_by_name)
        start = min(span.start, job.script.started) if job.script else span.start
        node.untraced += (self.content(ref, Span(start, span.end)).ref for ref in unseen)

    def named_in(self, sql: str, home: TableRef) -> list[TableRef]:
        found = self.declarations.mentioned_through_routines(DeclaredTable(home, sql=(sql,)))
        return [each.ref for each in found if each.likely and each.ref != home and each.ref.dataset != NO_DATASET]

    def _place(self, node: PastNode, follow: Callable[[bool], Trace], live: LiveTable | None) -> bool:
        """Whether all was traced. A table may have lost columns since, so a second try lets it have any."""
        try:
            trace = follow(False)
            _add(node, trace, live)
            lacks_columns = live and not all(leaf.key in node.outputs.columns for leaf in live.leaves)
            if trace.gaps or lacks_columns:
                trace = follow(True)
                _add(node, trace, live)
        except Untraceable:
            return False
        if trace.gaps:
            node.outputs.is_complete = False
        return not trace.gaps

    def _row(self, node: PastNode, span: Span, is_open: bool, ref: TableRef) -> Value:
        source = self.content(ref, span)
        if source.ref not in node.reads:
            node.reads.append(source.ref)
        return table_row(source.ref, source.paths(), complete=False) if is_open else self.graph.row(source.ref)

    def _may_have_been_view(self, ref: TableRef, span: Span) -> bool:
        """BigQuery lists the tables that a job reads, so one that it leaves out was a view, and is gone."""
        source = self.content(ref, span)
        return isinstance(source, PastNode) and source.has_own_values and not source.reads

    def _not_accounted_for(self, job: Job, span: Span, read_by_name: Collection[TableRef]) -> list[TableRef]:
        """The tables that BigQuery says it read, and that neither its SQL nor its views' is seen to name."""
        if set(job.reads) <= {*read_by_name, job.destination}:
            return []
        texts = [in_dataset(sql, job.home) for sql in (job.sql or "", job.script.sql if job.script else "")]
        named = {*read_by_name, *(_as_listed(ref, job) for sql in texts for ref in self.named_in(sql, job.home))}
        behind = {table for ref in named for table in _tables_behind(self.content(ref, span))}
        return [ref for ref in job.reads if not _is_among(ref, behind)]


def _add(node: PastNode, trace: Trace, live: LiveTable | None) -> None:
    node.exported |= trace.exported | trace.sent
    if trace.row:
        node.outputs.add_row(trace.row, live, None)
        node.rest.update(source.column.table for source in trace.row.sources)


def _tables_behind(node: TableNode) -> set[TableRef]:
    if not isinstance(node, PastNode):
        return {node.ref, *node.reads} if node.kind.is_view else {node.ref}
    parts = (part.behind for part in node.parts if isinstance(part, PastNode))
    return node.behind.union([node.table], *parts)


def _as_listed(name: TableRef, job: Job) -> TableRef:
    """BigQuery's own name for the table, where the SQL has it in another letter case or with no dataset."""
    if name in job.all_reads:
        return name
    parts = slice(2, 3) if name.dataset == NO_DATASET else slice(3)
    fitting = {ref for ref in job.all_reads if ref.lower()[parts] == name.lower()[parts]}
    return fitting.pop() if len(fitting) == 1 else name


def _is_among(ref: TableRef, tables: Collection[TableRef]) -> bool:
    """BigQuery may list a wildcard, or its shards."""
    ref = ref.lower()
    return any(ref == each or _covers(each, ref) or _covers(ref, each) for each in map(TableRef.lower, tables))


def _covers(wildcard: TableRef, ref: TableRef) -> bool:
    return is_wildcard(wildcard) and covers(wildcard, ref)


def _changed(path: str, changes: Iterable[ColumnChange]) -> str | None:
    """None if the column is dropped."""
    column, dot, field = path.partition(".")
    for old, new in changes:
        if old and old.lower() == column.lower():
            return new and new + dot + field
    return path


class ListedTables:
    def __init__(self, tables: Collection[TableRef]) -> None:
        self._tables = tables

    def spelt(self, name: TableRef) -> TableRef:
        return name
