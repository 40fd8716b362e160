"""Keys, followed through the pipeline. A copy of a person's key still picks out that person's values after a join."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

from governance.model import TableRef
from governance.resolve.nodes import Nodes, TableNode
from governance.resolve.outputs import Outputs
from governance.sql.shapes import RowKey
from governance.sql.values import Source

DeclaredKey = Callable[[TableRef], tuple[str, ...]]
_ByColumn = dict[str, set[str]]
"""For each column of an input, some of the columns that it fills. All are in lower case."""


def row_keys(ref: TableRef, nodes: Nodes, declared: DeclaredKey) -> tuple[RowKey, ...]:
    """Worked out on demand, since few queries ask."""
    if ref not in nodes:
        return tuple(_own(declared(ref)))
    for node in _inputs_first(nodes[ref], nodes):
        inputs = {each: nodes[each].row_keys or () for each in _inputs(node, nodes)}
        node.row_keys = (*_own(declared(node.table)), *_inherited(node, inputs))
    return nodes[ref].row_keys or ()


def _own(key: tuple[str, ...]) -> Iterator[RowKey]:
    if key:
        yield RowKey(tuple((path.lower(),) for path in key))


def _inputs_first(start: TableNode, nodes: Nodes) -> Iterator[TableNode]:
    """Those whose keys are not known yet. A chain of models can be longer than Python's stack."""
    entered = set()
    stack = [(start, False)]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            yield node
        elif node.row_keys is None and node.ref not in entered:
            entered.add(node.ref)
            stack.append((node, True))
            stack += ((nodes[ref], False) for ref in _inputs(node, nodes))


def _inputs(node: TableNode, nodes: Nodes) -> list[TableRef]:
    tables = {source.column.table for output in node.outputs.columns.values() for source in output.sources}
    return sorted(ref for ref in tables if ref in nodes and ref != node.ref)


def _inherited(node: TableNode, inputs: Mapping[TableRef, tuple[RowKey, ...]]) -> Iterator[RowKey]:
    if not any(inputs.values()):
        return
    copies = _by_source(_copied(node.outputs))
    outputs = (*node.outputs.columns.items(), *node.outputs.matched.items())
    filled = _by_source((source, key) for key, output in outputs for source in output.sources)
    found: dict[tuple[tuple[str, ...], ...], set[str]] = {}
    for table, keys in inputs.items():
        for key in keys:
            parts = tuple(_made_from(part, copies[table]) for part in key.copies)
            if not all(parts):
                continue
            picked = filled[table] if key.row_columns is None else key.row_columns
            columns = found.setdefault(parts, set())
            columns.update(_made_from(picked, filled[table]))
            if table == node.only_input:
                columns.update(_looked_up(filled, table, key))
    for parts, columns in found.items():
        yield RowKey(parts, tuple(sorted(columns)))


def _looked_up(filled: Mapping[TableRef, _ByColumn], table: TableRef, key: RowKey) -> set[str]:
    """The columns from other tables. If the key picks a whole row, it picks what is looked up for that row."""
    if not all(map(key.picks, filled[table])):
        return set()
    return {each for other in filled.keys() - {table} for columns in filled[other].values() for each in columns}


def _copied(outputs: Outputs) -> Iterator[tuple[Source, str]]:
    """A copy of one side of a join is as good as one of the other."""
    for key, output in outputs.columns.items():
        copied = [source for source in output.sources if source.is_same_value]
        matched = outputs.matched[key].sources if copied and key in outputs.matched else ()
        columns = {source.column for source in (*copied, *matched)}
        # In a self-join, as of staff to their managers, it may be another row's key.
        if len(columns) == len({column.table for column in columns}):
            yield from ((source, key) for source in (*copied, *matched))


def _by_source(pairs: Iterable[tuple[Source, str]]) -> dict[TableRef, _ByColumn]:
    found: dict[TableRef, _ByColumn] = defaultdict(dict)
    for source, key in pairs:
        found[source.column.table].setdefault(source.column.path.lower(), set()).add(key)
    return found


def _made_from(paths: Iterable[str], columns: _ByColumn) -> tuple[str, ...]:
    return tuple(sorted({key for path in paths for key in columns.get(path, ())}))
