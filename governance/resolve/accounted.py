"""Whether lineage accounts for all that a column holds. Only then can it show that the column is clean."""

from governance.model import ColumnRef
from governance.resolve.nodes import TableNode
from governance.resolve.outputs import OutputColumn
from governance.resolve.shards import is_wildcard
from governance.sql.outside import may_take_outside_values
from governance.sql.values import Use


def accounts_for_table(node: TableNode) -> bool:
    """A stored table that reads no other has its rows typed in, as a seed has, or is filled later."""
    if is_wildcard(node.ref):
        return True
    if node.stores_values and all(ref == node.ref for ref in node.reads):
        return False
    if not node.scripts or node.gaps or node.untraced_expressions or node.unseen_functions:
        return False
    return not any(may_take_outside_values(sql) for table, _ in node.scripts for sql in table.sql)


def accounts_for_column(node: TableNode, key: str) -> bool:
    """One that reads only its own earlier values may hold anything."""
    output = node.outputs.columns.get(key)
    if output is None or any(source.use is Use.UNTRACED or not source.column.path for source in output.sources):
        return False
    read = {(source.column.table, source.column.path.lower()) for source in output.sources}
    return read != {(node.ref, key)}


def copied_from(output: OutputColumn) -> tuple[ColumnRef, ...]:
    """One key of an event's array is not the array."""
    return tuple(sorted({each.column for each in output.sources if each.is_same_value and each.keys is None}))
