"""What it takes to work a column out again, by running its SQL."""

from collections.abc import Callable, Iterable, Iterator

from governance.model import ColumnRef, TableRef
from governance.resolve.graph import Graph
from governance.resolve.nodes import TableNode, unexempt
from governance.resolve.outputs import Outputs
from governance.sql.scopes import Reads
from governance.sql.text import mentions_word, reads_tables
from governance.sql.values import ROWS, Source, Use, Value, merge, merge_by_name

Decide = Callable[[Graph], object]
"""Decides the tables that have been added to a graph."""


class Inputs:
    """Columns are named here by key."""

    def __init__(self, graph: Graph, decide: Decide, readable_at: Callable[[ColumnRef], ColumnRef | None]) -> None:
        """`readable_at` says where anyone can get a column's values, if anywhere."""
        self._graph = graph
        self._decide = decide
        self._readable_at = readable_at
        self._reads: dict[TableRef, tuple[Outputs, Reads]] = {}
        self._readable_branches: dict[TableRef, Outputs] = {}

    def of(self, column: ColumnRef) -> list[ColumnRef]:
        node = self._graph.nodes[column.table]
        sources = node.outputs.sources_outside(column)
        return self._columns(_less_copies(sources) if sources else self._counted(node, column))

    def enough_for(self, column: ColumnRef) -> list[ColumnRef]:
        """Readable columns that give it, or the rows that one branch of a union puts in it. Empty if none do."""
        node = self._graph.nodes[column.table]
        places = list(map(self._readable_at, self.of(column)))
        if any(places) and not all(places) and _has_union(node):
            in_branch = _less_copies(self._by_readable_branch(node).sources_outside(column))
            places = list(map(self._readable_at, self._columns(in_branch)))
        return list(filter(None, places)) if all(places) else []

    def _counted(self, node: TableNode, column: ColumnRef) -> list[Source]:
        """What it counts or tests for NULL. Those pass on no tag, so the ordinary trace leaves them out."""
        if not (column.path in node.outputs.columns and any(reads_tables(sql) for sql in _texts(node))):
            return []
        if node.ref not in self._reads:
            # The ordinary trace also passes over a table that only filters.
            self._graph.add([ref for table, _ in node.scripts for ref in self._graph.may_read(table)], {})
            self._decide(self._graph)
            reads = Reads()
            self._reads[node.ref] = self._graph.traced_again(node, reads=reads), reads
        outputs, reads = self._reads[node.ref]
        sources = outputs.sources_outside(column)
        if any(source.column == ROWS for source in sources):
            sources += reads.filtered | reads.joined
        return [source for source in sources if source.column.table != node.ref]

    def _by_readable_branch(self, node: TableNode) -> Outputs:
        if node.ref not in self._readable_branches:
            self._readable_branches[node.ref] = self._graph.traced_again(node, merge_branches=self._readable_side)
        return self._readable_branches[node.ref]

    def _readable_side(self, one: Value, other: Value) -> Value:
        for side in (one, other):
            inputs = self._columns(_less_copies(list(side.sources)))
            if side.fields is None and inputs and all(map(self._readable_at, inputs)):
                return side
        if one.fields and other.fields and one.names == other.names:
            return merge_by_name(one, other, self._readable_side)
        return merge(one, other)

    def _columns(self, sources: Iterable[Source]) -> list[ColumnRef]:
        """A second trace can meet names that are not tables of the graph, as ROWS is not."""
        nodes = self._graph.nodes
        return unexempt((source for source in sources if source.column.table in nodes), nodes)


def _less_copies(sources: list[Source]) -> list[Source]:
    """Less any test that only chooses between copies, too. A copy's origin has a finding of its own."""
    inputs = [source for source in sources if not source.is_same_value]
    if len(inputs) < len(sources):
        return [source for source in inputs if source.use is not Use.CONDITION]
    return inputs


def _has_union(node: TableNode) -> bool:
    return any(mentions_word(sql, "union") for sql in _texts(node))


def _texts(node: TableNode) -> Iterator[str]:
    return (sql for table, _ in node.scripts for sql in table.sql)
