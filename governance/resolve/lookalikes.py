"""A table that seems to hold another's hidden values. Only its name and shape say so, which is too little for a tag."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from governance.codes.config import UNDECLARED_EXPOSED
from governance.findings import Finding, first_few
from governance.model import ColumnRef, LiveColumn, Reason, TableRef
from governance.resolve import remedies
from governance.resolve.declarations import Declarations
from governance.resolve.nodes import Nodes, TableNode
from governance.resolve.reader import TableReader
from governance.resolve.shards import family_of
from governance.resolve.tag_order import TagOrder


def doubtful_tables(nodes: Nodes, declarations: Declarations, reader: TableReader) -> list[tuple[TableRef, TableRef]]:
    """Each table with hidden values, and one that may be its predecessor."""

    def hides(ref: TableRef) -> bool:
        return ref in nodes and nodes[ref].passes_on_tags

    return declarations.earlier.doubtful(hides, reader)


def earlier_table_findings(
    nodes: Nodes, declarations: Declarations, reader: TableReader, order: TagOrder
) -> Iterator[Finding]:
    readable: dict[TableRef, list[ColumnRef]] = {}
    for successor, ref in doubtful_tables(nodes, declarations, reader):
        for leaf in _readable_beside(nodes[successor], nodes[ref]) if ref in nodes else ():
            readable.setdefault(successor, []).append(ColumnRef(ref, leaf.path))
    for successor, columns in readable.items():
        first, *others = columns
        carried = nodes[successor].flow(first.path.lower()).outgoing
        finding = UNDECLARED_EXPOSED(
            f"{first.table} seems to be an earlier table of {successor}, and what is hidden there is readable in "
            f"{first_few(columns, 5)}.",
            "Drop the table, or hide each such column. If it has other values, give it not_pii."
            + remedies.hide(first.table, first.path, order.unless_default(carried.tag if carried else None)),
            table=first.table,
            column=first.path,
            at=nodes[successor].declared_at,
        )
        yield replace(finding, also=tuple(others))


def _readable_beside(successor: TableNode, node: TableNode) -> Iterator[LiveColumn]:
    if not (node.live and node.stores_values):
        return
    # This year's table may be still to come, and then only its SQL shows its shape.
    keys = (successor.live_columns or successor.outputs.columns).keys()
    if not node.live.shares_most_of(keys):
        return
    for leaf in node.live.leaves:
        flow, output = successor.flow(leaf.key), successor.outputs.columns.get(leaf.key)
        # The origin of a column that the config hides has its own finding.
        is_origin = not flow.incoming and output and any(each.column.table == node.ref for each in output.sources)
        if flow.outgoing and leaf.key in keys and _is_open(node, leaf) and not is_origin:
            yield leaf


def bare_shard_findings(managed: Iterable[TableNode], order: TagOrder) -> Iterator[Finding]:
    """A shard arrives bare, and nothing carries a tag that was set by hand from one to the next."""
    tables = [node for node in managed if node.live and node.stores_values]
    by_hand: dict[TableRef, dict[str, str | None]] = {}
    for node in tables:
        for key in node.flows:
            decision = node.resolved and node.resolved.decision(key)
            if decision and decision.reason is Reason.LIVE and family_of(node.ref) != node.ref:
                by_hand.setdefault(family_of(node.ref), {})[key] = decision.tag
    bare: dict[TableRef, list[ColumnRef]] = {}
    for node in tables if by_hand else ():
        family = family_of(node.ref)
        leaves = filter(None, map(node.live_columns.get, by_hand.get(family, ())))
        for leaf in leaves:
            if _is_open(node, leaf):
                bare.setdefault(family, []).append(ColumnRef(node.ref, leaf.path))
    for family, (first, *others) in bare.items():
        finding = UNDECLARED_EXPOSED(
            f"Some shards of {family} have a protected column that nothing hides, so it is readable in "
            f"{first_few([first, *others], 5)}.",
            "Hide each such column in the whole family, or give it not_pii."
            + remedies.hide(family, first.path, order.unless_default(by_hand[family][first.path.lower()])),
            table=first.table,
            column=first.path,
            at=next(node.declared_at for node in tables if node.ref == first.table),
        )
        yield replace(finding, also=tuple(others))


def _is_open(node: TableNode, leaf: LiveColumn) -> bool:
    """Nothing protects it or is about to, and the config does not speak of it."""
    return not (leaf.is_protected or node.flow(leaf.key).outgoing or node.setting(leaf.key))
