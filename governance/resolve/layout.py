"""From what a table's SQL gives to its columns, and to how its readers see it."""

from collections.abc import Iterable

from governance.model import ColumnRef, LiveTable
from governance.resolve.nodes import Nodes, TableNode
from governance.resolve.shards import is_wildcard
from governance.sql.scopes import TraceGap
from governance.sql.shapes import Shape
from governance.sql.traces import Trace
from governance.sql.values import Source, Value, record


def place_rows(node: TableNode, rows: Iterable[Value], nodes: Nodes) -> None:
    node.shape = node.row_keys = None
    for row in rows:
        node.outputs.add_row(row, node.live, node.declared)
    for ref in node.copies:
        _copy_columns(nodes[ref], node)
    if is_wildcard(node.ref):
        node.outputs.is_complete = any(nodes[ref].live for ref in node.copies)
    if node.gaps:
        node.outputs.is_complete = False


def named_by_position(trace: Trace, row: Value, view: LiveTable) -> Trace:
    names = [column.path for column in view.columns.values() if "." not in column.path]
    if row.open or len(row.fields or ()) != len(names):
        gap = TraceGap("its query's columns cannot be lined up with its list of names")
        return trace._replace(row=None, gaps=(*trace.gaps, gap))
    return trace._replace(row=record(zip(names, (value for _, value in row.fields or ()), strict=True)))


def shape_of(node: TableNode) -> Shape:
    json = tuple(key for key, column in node.live_columns.items() if column.type == "JSON")
    open_records = () if node.live_columns else node.outputs.open_records
    open_columns = tuple(key.partition(".")[0] for key in open_records)
    return Shape(node.ref, tuple(dict.fromkeys(node.paths())), node.is_complete, json, open_columns)


def _copy_columns(origin: TableNode, node: TableNode) -> None:
    live = node.live_columns
    paths = {path.lower(): path for path in origin.paths()}
    # The origin may have dropped a hidden column that its copy still has.
    paths |= {key: column.path for key, column in origin.declared_columns.items() if key in live}
    records = {key.rpartition(".")[0] for key in paths}
    # A record that is hidden whole covers fields that only the copy has.
    for key, column in live.items():
        if "." in key and not column.is_record and key.partition(".")[0] in paths:
            paths.setdefault(key, column.path)
    if origin.ref == node.base:
        # A clone does not gain the columns that its base table does.
        paths = {key: path for key, path in paths.items() if key in live}
    for key, path in paths.items():
        own = live.get(key)
        is_record = key in records or bool(own and own.is_record)
        if not is_record or not (live or origin.live_columns):
            node.outputs.add_copy(own.path if own else path, Source(ColumnRef(origin.ref, path)), is_record=is_record)
