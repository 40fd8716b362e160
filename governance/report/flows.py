"""Each origin's flow to its copies, as a tree that stays small however wide or deep the flow is."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from governance.findings import count
from governance.model import ColumnRef
from governance.report.inventory import URGENCY, Entry, Inventory, Protection, Verdict, tally
from governance.resolve.downstream import UNTRACED
from governance.resolve.shards import family_of

_DEEPEST = 6
"""Past this, a copy is drawn beside its source and not under it."""
_MOST_IN_A_FLOW = 24
_FEWEST_IN_A_FLOW = 4
_MOST_IN_ALL = 15_000
_USES = {"condition": "through a condition", "untraced": "perhaps a copy"}
_HOW = {"condition": "chosen by", "untraced": "perhaps from"}


class _Key(NamedTuple):
    """Columns with the same key are drawn as one."""

    name: ColumnRef
    verdict: Verdict


@dataclass(eq=False)
class Node:
    key: _Key
    entries: list[Entry]
    source: Node | None = None
    use: str = ""
    distance: int = 0
    """In steps from the origin."""
    skipped: int = 0
    """How many copies between it and the node above it are not drawn."""
    is_under_source: bool = True
    children: list[Node] = field(default_factory=list)

    @property
    def column(self) -> ColumnRef:
        return self.key.name if len(self.entries) > 1 else self.entries[0].column

    @property
    def verdict(self) -> Verdict:
        return self.key.verdict

    @property
    def notes(self) -> list[str]:
        """What kind of thing it is, and how the value gets there."""
        first = self.entries[0]
        notes = [] if first.kind == "table" else [first.kind]
        if len(self.entries) > 1:
            notes.append(count(len(self.entries), "column" if self.column.path == "*" else "shard"))
        if self.source is None:
            return ["origin", *notes]
        if self.is_under_source:
            notes.append(_USES.get(self.use, self.use))
        else:
            notes.append(f"{how_from(self.use)} {self.source.column.table.name}.{self.source.column.path}")
        if first.made_by and len(self.entries) == 1:
            notes.append(f"by {first.made_by}")
        if self.skipped:
            notes.append(f"after {count(self.skipped, 'step')} not drawn")
        if len(first.origins) > 1 and self.use != UNTRACED:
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
        return any(node.verdict.needs_action for _, node in self.walk())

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
    keys = {entry.column: _key(entry) for entry in inventory.entries}
    flows = [_flow(origin, entries, keys, limit) for origin, entries in members.items()]
    return sorted(flows, key=_order)


def _key(entry: Entry) -> _Key:
    """Shards are alike, and so are all the columns of a table that cannot be traced."""
    table, path = entry.column
    is_untraced = entry.verdict.status is Protection.UNKNOWN and any(step.use == UNTRACED for step in entry.sources)
    return _Key(ColumnRef(family_of(table), "*" if is_untraced else path), entry.verdict)


def _order(flow: Flow) -> tuple[bool, int, int, ColumnRef]:
    return not flow.is_urgent, -flow.counts.get(Protection.READABLE, 0), -flow.copies, flow.origin


def _flow(origin: ColumnRef, entries: list[Entry], keys: dict[ColumnRef, _Key], limit: int | None) -> Flow:
    nodes = _spanning_tree(entries, keys)
    drawn = set(_most_telling(nodes, limit) if limit and len(nodes) > limit else nodes)
    roots = _attach(nodes, drawn)
    _put_urgent_first(nodes, roots)
    return Flow(origin, roots, _tally(nodes), _tally(node for node in nodes if node not in drawn))


def _most_telling(nodes: list[Node], limit: int) -> list[Node]:
    """The origin, then the most urgent copies. Of those that are settled, only the nearest."""
    candidates = [node for node in nodes if node.distance < _DEEPEST or node.verdict.needs_action]
    return sorted(candidates, key=lambda node: (node.distance > 0, URGENCY[node.verdict.status]))[:limit]


def _spanning_tree(entries: list[Entry], keys: dict[ColumnRef, _Key]) -> list[Node]:
    """Nearest first. Each column is under the first source that reaches it, and a wildcard is passed through."""
    copies: dict[ColumnRef, list[tuple[Entry, str]]] = {}
    for entry in entries:
        for source, use in entry.sources:
            copies.setdefault(source, []).append((entry, use))
    nodes: dict[tuple[_Key, bool], Node] = {}
    # What reads a whole family goes under its protected shards, so that a bare one stands alone.
    starts = [entry for entry in reversed(entries) if entry.is_origin]
    pending: list[tuple[Entry, Node | None, str]] = [(entry, None, "") for entry in starts]
    seen = {entry.column for entry, _, _ in pending}
    for entry, source_node, use in pending:
        node = source_node
        if not entry.is_wildcard:
            key = keys[entry.column]
            distance = source_node.distance + 1 if source_node else 0
            node = nodes.setdefault((key, source_node is None), Node(key, [], source_node, use, distance))
            node.entries.append(entry)
        for copy, copy_use in copies.get(entry.column, ()):
            if copy.column not in seen:
                seen.add(copy.column)
                pending.append((copy, node, copy_use))
    return list(nodes.values())


def _attach(nodes: list[Node], drawn: set[Node]) -> list[Node]:
    """Put each drawn node under the nearest one that is drawn above it. Returns the roots."""
    # For each node: where its copies go, how deep that is, and how many steps are not drawn on the way.
    places: dict[Node | None, tuple[Node | None, int, int]] = {None: (None, 0, 0)}
    roots: list[Node] = []
    for node in nodes:
        parent, depth, skipped = places[node.source]
        if node not in drawn:
            places[node] = parent, depth, skipped + 1
            continue
        node.skipped = skipped
        node.is_under_source = parent is node.source
        siblings = parent.children if parent else roots
        siblings.append(node)
        places[node] = (node, depth + 1, 0) if depth < _DEEPEST else (parent, depth, 0)
    return roots


def _put_urgent_first(nodes: list[Node], roots: list[Node]) -> None:
    """A branch that leads to a readable copy comes first. Copies that are drawn side by side stay in their order."""
    worst: dict[Node, int] = {}
    for node in reversed(nodes):
        worst[node] = min([URGENCY[node.verdict.status], *(worst[child] for child in node.children)])
        node.children.sort(key=lambda child: worst[child] if child.is_under_source else len(URGENCY))
    roots.sort(key=lambda root: URGENCY[root.verdict.status])


def _tally(nodes: Iterable[Node]) -> dict[Protection, int]:
    return tally(entry.verdict.status for node in nodes for entry in node.entries)
