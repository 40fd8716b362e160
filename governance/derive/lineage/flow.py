"""Protection, carried from each column to those that are made from it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from heapq import heappop, heappush
from typing import NamedTuple

from governance.config import Config
from governance.derive.lineage.declarations import Declarations
from governance.derive.lineage.event_keys import EventKeys
from governance.derive.lineage.graph import Graph, Node
from governance.model import Column, ColumnRef, EventStream, LiveTables, Table, TableRef
from governance.sql.values import Source, Use

MAX_CHAIN = 32


class Protection(NamedTuple):
    tag: str | None
    """None for a data policy or a governance tag, if there is no default tag to stand in for it."""
    chain: tuple[ColumnRef, ...]
    """From the protected origin to this column."""
    enforced: bool = True
    """False if it is only declared, on something that cannot hold a tag."""
    lifted: bool = False
    """Its origin is declared visible, and keeps its tag only until that is allowed to go."""


@dataclass(slots=True)
class Verdict:
    """What holds for one column."""

    outgoing: Protection | None = None
    """What its copies get."""
    incoming: tuple[Protection, ...] = ()
    """One for each tag that reaches it, the winner first."""
    hashed: tuple[Protection, ...] = ()
    inherits: bool = False
    """It is hidden because of `incoming`."""
    reads_enforced: bool = False


_CLEAR = Verdict()


class Flow:
    def __init__(
        self, graph: Graph, streams: Iterable[EventStream], config: Config, identity: Callable[[str], str]
    ) -> None:
        self.verdicts: dict[TableRef, dict[str, Verdict]] = {}
        """Only for columns that protection touches."""
        self._graph = graph
        self._keys = EventKeys(streams)
        self._default = config.policy_tags.hidden
        self._order = config.lineage.tag_order
        self._identity = cache(identity)
        self._settle()

    def verdict(self, ref: TableRef, key: str) -> Verdict:
        return self.verdicts.get(ref, {}).get(key, _CLEAR)

    def is_protected(self, ref: TableRef) -> bool:
        """Whether it has a protected column. A rule for many tables names some that this one lacks."""
        keys = {path.lower() for path in self._graph.nodes[ref].paths()} if self.verdicts.get(ref) else set()
        return any(self.verdict(ref, key).outgoing for key in keys)

    def is_same(self, one: str | None, other: str | None) -> bool:
        return one == other or bool(one and other and self._identity(one) == self._identity(other))

    def rank(self, tag: str | None) -> int | None:
        """Its place in lineage.tag_order."""
        return next((index for index, each in enumerate(self._order) if self.is_same(each, tag)), None)

    def is_stricter(self, one: str | None, other: str | None) -> bool:
        first, second = self.rank(one), self.rank(other)
        return first is not None and second is not None and first < second

    def _settle(self) -> None:
        """Visit each table once, and again whenever something that it reads changes, as it can in a cycle."""
        order = self._graph.order
        readers: dict[TableRef, list[int]] = {}
        for index, node in enumerate(order):
            for ref in node.reads:
                readers.setdefault(ref, []).append(index)
        pending = list(range(len(order)))
        waiting = set(pending)
        while pending:
            waiting.remove(index := heappop(pending))
            if self._visit(order[index]):
                for reader in set(readers.get(order[index].ref, ())) - waiting:
                    waiting.add(reader)
                    heappush(pending, reader)

    def _visit(self, node: Node) -> bool:
        self._keys.follow(node)
        known = [column for table in (node.declared, node.live) if table for column in table.columns.values()]
        protected = {column.key: column.path for column in known if column.is_protected}
        if not protected and not any(self.verdicts.get(ref) or self._keys.has_arrays(ref) for ref in node.reads):
            return False
        paths = {path.lower(): path for path in (*protected.values(), *node.paths())}
        verdicts, changed = self.verdicts.setdefault(node.ref, {}), False
        for key, path in paths.items():
            if key not in protected and self._is_plainly_clear(node, key):
                continue
            old, new = verdicts.get(key, _CLEAR).outgoing, self._decide(node, path)
            if old and new.outgoing:
                # Protection only ever gets stronger, so a cycle comes to rest.
                best = self._ranked([old, new.outgoing], _live_tag(node, key))[0]
                new.outgoing = best._replace(
                    enforced=old.enforced or new.outgoing.enforced, lifted=old.lifted and new.outgoing.lifted
                )
            changed |= new.outgoing != old
            if new != _CLEAR:
                verdicts[key] = new
        return changed

    def _is_plainly_clear(self, node: Node, key: str) -> bool:
        """A quick answer for most columns: it is in no record, and nor are its sources, which have no verdict."""
        if "." in key or "__" in key:
            return False
        output = node.outputs.columns.get(key)
        for source in output.sources if output else ():
            table, path = source.column
            if "." in path or path.lower() in self.verdicts.get(table, ()):
                return False
        return True

    def _decide(self, node: Node, path: str) -> Verdict:
        key, here = path.lower(), ColumnRef(node.ref, path)
        output = node.outputs.columns.get(key)
        carried, hashed = list[Protection](), list[Protection]()
        for source in sorted(output.sources, key=lambda each: each.column) if output else ():
            if (source.column.table, source.column.path.lower()) != (node.ref, key):
                (hashed if source.use is Use.HASHED else carried).extend(self._brought_by(source))
        said, live = declaration(node.declared, key), node.live and node.live.columns.get(key)
        verdict = Verdict(
            incoming=tuple(self._ranked(carried, _live_tag(node, key))),
            hashed=tuple(hashed),
            reads_enforced=any(each.enforced for each in (*carried, *hashed)),
        )
        if said and said.is_protected:
            enforced = node.kind.holds_tags or verdict.reads_enforced or said.protected_upstream
            verdict.outgoing = Protection(said.policy_tag or self._default, (here,), enforced)
            return verdict
        if said and said.not_pii:
            return verdict
        is_visible = bool(said and said.hidden is False)
        if live and live.is_protected and node.kind.holds_tags:
            lifted = is_visible and not live.other_protection
            verdict.outgoing = Protection(live.policy_tag or self._default, (here,), lifted=lifted)
        lifted = all(each.lifted for each in carried)
        if carried and not (is_visible and lifted):
            winner, verdict.inherits = verdict.incoming[0], True
            if not (verdict.outgoing and self.is_stricter(verdict.outgoing.tag, winner.tag)):
                chain = (*winner.chain, here)
                chain = chain if len(chain) <= MAX_CHAIN else (chain[0], *chain[1 - MAX_CHAIN :])
                enforced = node.stores_values or verdict.reads_enforced
                verdict.outgoing = Protection(winner.tag, chain, enforced, lifted)
        return verdict

    def _brought_by(self, source: Source) -> Iterator[Protection]:
        verdicts, key = self.verdicts.get(source.column.table, {}), source.column.path.lower()
        whole = verdicts.get(key, _CLEAR).outgoing
        if key not in verdicts and not self._is_listed(source.column):
            # A field of a record whose schema is not at hand.
            whole = next((verdicts[each].outgoing for each in _ancestors(key) if each in verdicts), None)
        configured = self._keys.picked(source)
        if whole and (configured is None or None in configured):
            yield whole
        for each in configured or ():
            if each and each.hidden:
                tag = each.policy_tag or (whole.tag if whole else self._default)
                yield whole._replace(tag=tag) if whole else Protection(tag, (source.column,), enforced=False)

    def _is_listed(self, column: ColumnRef) -> bool:
        node, key = self._graph.nodes.get(column.table), column.path.lower()
        return node is not None and any(table and key in table.columns for table in (node.live, node.declared))

    def _ranked(self, protections: Sequence[Protection], live_tag: str | None) -> list[Protection]:
        """One for each tag. Where the order is silent the column keeps its tag, so that a second run agrees."""
        if len({each.tag for each in protections}) < 2:
            return list(protections[:1])

        def strictness(each: Protection) -> tuple[bool, int, bool, str]:
            rank = self.rank(each.tag)
            place = len(self._order) if rank is None else rank
            return each.tag is None, place, not self.is_same(each.tag, live_tag), self._identity(each.tag or "")

        by_tag: dict[str, Protection] = {}
        for each in sorted(protections, key=strictness):
            by_tag.setdefault(self._identity(each.tag or ""), each)
        return list(by_tag.values())


def declaration(table: Table | None, key: str) -> Column | None:
    """The column, or else the nearest record around it, that says whether it is hidden."""
    if table is None:
        return None
    for each in (key, *_ancestors(key)) if "." in key else (key,):
        column = table.columns.get(each)
        if column and (column.is_protected or column.not_pii or column.hidden is False):
            return column
    # A table may hold a record flattened, with user__email for user.email.
    for each in _ancestors(key, "__") if "__" in key else ():
        column = table.columns.get(each)
        if column and column.is_record and column.is_protected:
            return column
    return None


def _ancestors(key: str, separator: str = ".") -> Iterator[str]:
    while key := key.rpartition(separator)[0]:
        yield key


def _live_tag(node: Node, key: str) -> str | None:
    column = node.live and node.live.columns.get(key)
    return column.policy_tag if column else None


class ViewProtection(NamedTuple):
    protected: set[str]
    """The keys of the columns that read a protected column."""
    sources: dict[str, tuple[ColumnRef, ...]]
    unknown: str | None


def protected_columns(views: Iterable[Table], live: LiveTables) -> dict[TableRef, ViewProtection]:
    """What the live tags of their base tables protect in these live views."""
    views = list(views)
    graph = Graph(Declarations({}, (), live), (), live)
    graph.add((view.ref for view in views), known=views)
    flow = Flow(graph, (), Config(), str)
    return {
        node.ref: ViewProtection(
            {key for key, verdict in flow.verdicts.get(node.ref, {}).items() if verdict.reads_enforced},
            {key: output.columns(node.ref) for key, output in node.outputs.columns.items()},
            node.doubts[0].reason if node.doubts else None,
        )
        for node in (graph.nodes[view.ref] for view in views)
    }
