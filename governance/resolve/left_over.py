"""Columns that a table keeps from an earlier build, which today's SQL cannot account for."""

from collections.abc import Iterator, Mapping, Sequence

from governance.model import BlindSpot, LiveColumn, Reason, TableRef
from governance.reach import reachable
from governance.resolve.decisions import decide
from governance.resolve.nodes import Nodes, TableNode
from governance.resolve.renames import TEXT_TYPES, stand_ins


def left_over_spot(node: TableNode, nodes: Nodes) -> BlindSpot | None:
    """If such a column may hold hidden values. Ask it of each live table, upstream first."""
    protected = node.protected_names = _protected_names(node, nodes)
    leaves = _left_over(node, nodes)
    if not leaves:
        return None
    if not node.stores_values:
        node.dropped = frozenset(leaf.key for leaf in leaves if leaf.key in protected)
    reason = _from_older_sql(node, leaves) if node.outputs.is_complete else _from_older_original(node, leaves, nodes)
    if reason:
        return BlindSpot(reason)
    giver = "its SQL" if node.outputs.is_complete else node.copies[0]
    for leaf in leaves:
        holder = protected.get(leaf.key, node.ref)
        # A view's schema can be out of date, but it keeps no values from further back than its inputs.
        if holder != node.ref and (node.stores_values or any(nodes[ref].flow(leaf.key).outgoing for ref in node.reads)):
            reason = f"{giver} no longer gives its column {leaf.path}, which is named like a protected one"
            return BlindSpot(reason, may_hide=True, hidden_input=holder)
    return None


def _left_over(node: TableNode, nodes: Nodes) -> list[LiveColumn]:
    """Less those that are protected, or that the config speaks of."""
    is_copy = bool(node.copies) and not node.gaps
    if node.live is None or not (node.outputs.is_complete or is_copy):
        return []
    given = node.outputs.columns.keys() - _from_dropped(node, nodes)
    return [
        leaf
        for leaf in node.live.leaves
        if leaf.key not in given
        and not leaf.key.startswith("dbt_")  # dbt adds these to a snapshot.
        and not (leaf.is_protected or node.setting(leaf.key))
    ]


def _from_dropped(node: TableNode, nodes: Nodes) -> Iterator[str]:
    """The columns that its SQL only seems to give, as a star does that goes by a view's old schema."""
    if any(nodes[ref].dropped for ref in node.reads):
        for key, output in node.outputs.columns.items():
            columns = (source.column for source in output.sources)
            if key not in node.flows and any(path.lower() in nodes[table].dropped for table, path in columns):
                yield key


def _from_older_sql(node: TableNode, leaves: Sequence[LiveColumn]) -> str | None:
    if node.declared and node.declared.definition.sql_may_be_stale:
        return f"the SQL from --state does not give its column {leaves[0].path}, so it needs `dbt compile`"
    texts = [leaf.path for leaf in leaves if leaf.type in TEXT_TYPES]
    if texts and node.declared and node.declared.definition.may_quote_values:
        return f"its column {texts[0]} is not from its SQL, and may quote the values of a row"
    for key, output in node.outputs.columns.items():
        is_inherited = decide(node, key, node.flow(key)).reason in (Reason.INHERITED, Reason.READ_THROUGH)
        if is_inherited and key not in node.live_columns:
            return f"its SQL gives {output.path}, which it lacks, and does not give its column {leaves[0].path}"
    return None


def _from_older_original(node: TableNode, leaves: Sequence[LiveColumn], nodes: Nodes) -> str | None:
    """A backup, a clone or a mirror table keeps a column's old name."""
    for original in (nodes[ref] for ref in node.copies):
        if not _is_surely_related(node, original):
            continue
        for key, column in original.live_columns.items():
            if original.flow(key).outgoing and not column.is_record:
                for leaf in stand_ins(column, node.live_columns, leaves):
                    return f"its column {leaf.path} may be the old name of {column.path}"
    return None


def _is_surely_related(node: TableNode, original: TableNode) -> bool:
    """An unrelated table may happen to have a model's old name, or another date."""
    if original.ref == node.base or node.ref.name.startswith(original.ref.name):
        return True
    return bool(node.live and original.live and node.live.is_shaped_like(original.live))


def _protected_names(node: TableNode, nodes: Nodes) -> Mapping[str, TableRef]:
    """The walk ends at tables that have theirs, so it is one step, except in a cycle or past an unbuilt table."""

    def inputs(ref: TableRef) -> list[TableRef]:
        return nodes[ref].reads if ref == node.ref or nodes[ref].protected_names is None else []

    _, *upstream = (nodes[ref] for ref in reachable([node.ref], inputs))
    known = [_own_names(each) if each.protected_names is None else each.protected_names for each in upstream]
    names = _own_names(node)
    for each in reversed(known):
        names.update(each)
    # A table downstream that keeps such a column has the values that someone has found safe.
    for key in node.declared_columns.keys() & names.keys():
        if node.is_exempt(key):
            del names[key]
    # Most tables add no name, and can share an input's.
    return next((each for each in known if each.keys() == names.keys()), names)


def _own_names(node: TableNode) -> dict[str, TableRef]:
    return {key: node.ref for key, flow in node.flows.items() if flow.outgoing} if node.passes_on_tags else {}
