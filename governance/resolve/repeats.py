"""A repeated job reads states that come after its own, so what it wrote is known only once all those are."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from governance.model import TableRef
from governance.reach import reachable
from governance.resolve.outputs import Outputs
from governance.resolve.past_node import PastNode


class _Layout(NamedTuple):
    keys: list[str]
    is_complete: bool


def fill_repeated(
    repeated: Sequence[PastNode],
    order: Sequence[PastNode],
    fill: Callable[[PastNode], None],
    new_node: Callable[[TableRef], PastNode],
) -> None:
    """Until now, each has had only the columns of its first run. Filling one can add to both sequences."""
    if not repeated:
        return
    assumed = {}
    for node in repeated:
        assumed[node.ref] = _layout(node)
        node.outputs = Outputs()
        fill(node)
    holders: dict[TableRef, list[TableRef]] = {}
    readers: dict[TableRef, list[PastNode]] = {}
    for node in order:
        node.copy_parts()
        for part in node.parts:
            holders.setdefault(part.ref, []).append(node.ref)
        if not node.parts:
            for ref in node.reads:
                readers.setdefault(ref, []).append(node)
    for node in (each for each in repeated if _layout(each) != assumed[each.ref]):
        states = reachable([node.ref], lambda ref: holders.get(ref, ()))
        misled = [reader for state in states for reader in readers.get(state, ())]
        _mark_untraced(misled, node, assumed[node.ref], new_node(node.table))


def _mark_untraced(readers: list[PastNode], node: PastNode, assumed: _Layout, further: PastNode) -> None:
    """They were traced without the job's further columns, or with some out of place."""
    layout, count = _layout(node), len(assumed.keys)
    has_only_grown = _Layout(layout.keys[:count], layout.is_complete) == assumed
    further.outputs.is_complete = True
    further.reads.append(node.ref)
    further.copy(node, layout.keys[count:])
    for reader in readers:
        reader.untraced += [further.ref] if has_only_grown else reader.reads


def _layout(node: PastNode) -> _Layout:
    return _Layout(list(node.outputs.columns), node.is_complete)
