"""Each origin's flow to its copies, as a tree that stays small however wide or deep the flow is."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from governance.findings import count
from governance.model import ColumnRef
from governance.report.inventory import URGENCY, Entry, Inventory, Protection, Verdict, tally
from governance.resolve.shards import family_of

DEEPEST = 6
"""Past this, a copy is drawn beside its source and not under it."""
_MOST_IN_A_FLOW = 24
_FEWEST_IN_A_FLOW = 4
_MOST_IN_ALL = 15_000
_HOW = {"condition": "chosen by", "untraced": "perhaps from"}


class _Key(NamedTuple):
    """Shards that have the same verdict are drawn as one."""

    family: ColumnRef
    verdict: Verdict


@dataclass
class Node:
    entries: list[Entry]
    source: Node | None = None
    use: str = ""
    skipped: int = 0
    """How many copies between it and the node above it are not drawn."""
    is_under_source: bool = True
    children: list[Node] = field(default_factory=list)

    @property
    def column(self) -> ColumnRef:
        column = self.entries[0].column
        return column._replace(table=family_of(column.table)) if len(self.entries) > 1 else column

    @property
    def verdict(self) -> Verdict:
        return self.entries[0].verdict

    @property
    def notes(self) -> list[str]:
        """What kind of thing it is, and how the value gets there."""
        first = self.entries[0]
        notes = [] if first.kind == "table" else [first.kind]
        if len(self.entries) > 1:
            notes.append(count(len(self.entries), "shard"))
        if self.source is None:
            return ["origin", *notes]
        if self.is_under_source:
            notes.append(self.use if self.use != "condition" else "through a condition")
        else:
            notes.append(f"{how_from(self.use)} {self.source.column.table.name}.{self.source.column.path}")
        if self.skipped:
            notes.append(f"after {count(self.skipped, 'step')} not drawn")
        if len(first.origins) > 1:
            notes.append(f"has {count(len(first.origins) - 1, 'other origin')}")
        return notes


@dataclass(frozen=True)
class Flow:
    origin: ColumnRef
    roots: list[Node]
    """Several, if the origin is a family whose shards differ."""
    counts: dict[Protection, int]
    """Of the origin and all its copies, most urgent first."""
    left_out: dict[Protection, int]

    @property
    def status(self) -> Protection:
        return next(iter(self.counts))

    @property
    def is_urgent(self) -> bool:
        return self.status in (Protection.READABLE, Protection.UNKNOWN)

    @property
    def copies(self) -> int:
        return sum(self.counts.values()) - sum(len(root.entries) for root in self.roots)

    def walk(self) -> Iterator[tuple[int, Node]]:
        """Each node with its depth, in reading order."""
        pending = [(0, root) for root in reversed(self.roots)]
        while pending:
            depth, node = pending.pop()
            yield depth, node
            pending += ((depth + 1, child) for child in reversed(node.children))


def how_from(use: str) -> str:
    return _HOW.get(use, f"{use} from")


def lay_out_flows(inventory: Inventory, *, in_full: bool = False) -> list[Flow]:
    """Those with most readable columns first."""
    members: dict[ColumnRef, list[Entry]] = {}
    for entry in inventory.entries:
        for origin in entry.origins:
            members.setdefault(origin, []).append(entry)
    share = _MOST_IN_ALL // max(len(members), 1)
    limit = None if in_full else max(_FEWEST_IN_A_FLOW, min(_MOST_IN_A_FLOW, share))
    keys = {
        entry.column: _Key(entry.column._replace(table=family_of(entry.column.table)), entry.verdict)
        for entry in inventory.entries
    }
    flows = [_flow(origin, entries, keys, limit) for origin, entries in members.items()]
    return sorted(flows, key=_order)


def _order(flow: Flow) -> tuple[int, int, int, ColumnRef]:
    # An exemption is settled, so it does not come before a larger flow that is protected.
    rank = URGENCY[Protection.PROTECTED if flow.status is Protection.EXEMPT else flow.status]
    return rank, -flow.counts.get(Protection.READABLE, 0), -flow.copies, flow.origin


def _flow(origin: ColumnRef, entries: list[Entry], keys: dict[ColumnRef, _Key], limit: int | None) -> Flow:
    nodes = _spanning_tree(entries, keys)
    # The sort is stable, so of equally urgent copies the nearest are drawn.
    by_urgency = sorted(nodes, key=lambda node: (node.source is not None, URGENCY[node.verdict.status]))
    drawn, left_out = by_urgency[:limit], by_urgency[len(by_urgency[:limit]) :]
    roots = _attach(nodes, drawn)
    return Flow(origin, roots, _tally(nodes), _tally(left_out))


def _spanning_tree(entries: list[Entry], keys: dict[ColumnRef, _Key]) -> list[Node]:
    """Nearest first. Each column is under the first source that reaches it, and a wildcard is passed through."""
    copies: dict[ColumnRef, list[tuple[Entry, str]]] = {}
    for entry in entries:
        for source, use in entry.sources:
            copies.setdefault(source, []).append((entry, use))
    nodes: dict[tuple[_Key, bool], Node] = {}
    pending: list[tuple[Entry, Node | None, str]] = [(entry, None, "") for entry in entries if entry.is_origin]
    seen = {entry.column for entry, _, _ in pending}
    for entry, source_node, use in pending:
        node = source_node
        if not entry.is_wildcard:
            node = nodes.setdefault((keys[entry.column], source_node is None), Node([], source_node, use))
            node.entries.append(entry)
        for copy, copy_use in copies.get(entry.column, ()):
            if copy.column not in seen:
                seen.add(copy.column)
                pending.append((copy, node, copy_use))
    return list(nodes.values())


def _attach(nodes: list[Node], drawn: list[Node]) -> list[Node]:
    """Put each drawn node under the nearest one that is drawn above it. Returns the roots."""
    is_drawn = set(map(id, drawn))
    # For each node: where its copies go, how deep that is, and how many steps are not drawn on the way.
    places: dict[int, tuple[Node | None, int, int]] = {id(None): (None, 0, 0)}
    roots: list[Node] = []
    for node in nodes:
        parent, depth, skipped = places[id(node.source)]
        if id(node) not in is_drawn:
            places[id(node)] = parent, depth, skipped + 1
            continue
        node.skipped = skipped
        node.is_under_source = parent is node.source
        siblings = parent.children if parent else roots
        siblings.append(node)
        places[id(node)] = (node, depth + 1, 0) if depth < DEEPEST else (parent, depth, 0)
    return roots


def _tally(nodes: Iterable[Node]) -> dict[Protection, int]:
    return tally(entry.verdict.status for node in nodes for entry in node.entries)
