"""Tags, carried from each column to those that are made from it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush

from governance.model import ColumnRef, Decision, Reason, Status, TableRef, ancestors
from governance.resolve.decisions import decide
from governance.resolve.event_keys import EventKeys
from governance.resolve.joins import follow_joins
from governance.resolve.nodes import NO_FLOW, CarriedTag, ColumnFlow, Nodes, TableNode
from governance.resolve.tag_order import TagOrder
from governance.sql.values import Source, Use

MAX_CHAIN = 32


@dataclass(frozen=True)
class Propagation:
    nodes: Nodes
    event_keys: EventKeys
    tag_order: TagOrder
    default_tag: str | None
    exempts_hashes: bool

    def run(self, order: Sequence[TableNode]) -> None:
        """Visit each table once, and again whenever something that it reads changes, as it can in a cycle."""
        self.run_again(order, [order])

    def run_again(self, order: Sequence[TableNode], batches: Iterable[Sequence[TableNode]]) -> None:
        """Start from the tables that have changed. Each batch comes to rest before the next is asked for."""
        positions = {node.ref: index for index, node in enumerate(order)}
        readers: dict[TableRef, set[int]] = {}

        def note_inputs(nodes: Iterable[TableNode]) -> None:
            for node in nodes:
                for ref in node.inputs:
                    readers.setdefault(ref, set()).add(positions[node.ref])

        note_inputs(order)
        for changed in batches:
            note_inputs(changed)
            waiting = {positions[node.ref] for node in changed}
            pending = sorted(waiting)
            while pending:
                index = heappop(pending)
                waiting.remove(index)
                if self._visit(order[index]):
                    for reader in readers.get(order[index].ref, set()) - waiting:
                        waiting.add(reader)
                        heappush(pending, reader)

    def _visit(self, node: TableNode) -> bool:
        """Whether what the table passes on has changed."""
        self.event_keys.follow(node, self.nodes)
        starts = {key: column.path for key, column in node.declared_columns.items() if column.is_hidden}
        starts |= {key: column.path for key, column in node.live_columns.items() if column.is_marked}
        if not starts and not any(self.nodes[ref].flows or self.nodes[ref].event_arrays for ref in node.inputs):
            return False
        if node.outputs.matched:
            follow_joins(node.outputs, self._carried_by, self.tag_order)
        changed = False
        for key, path in self._in_reach(node, starts):
            flow = self._inflow(node, key)
            old, new = node.flow(key).outgoing, self._outflow(node, path, flow)
            if old and new:
                # Protection only ever gets stronger, so a cycle comes to rest.
                best = self._ranked([old, new], node, key)[0]
                new = best._replace(
                    enforced=old.enforced or new.enforced,
                    being_removed=old.being_removed and new.being_removed,
                    only_by=new.only_by and old.only_by,
                )
            changed |= new != old or bool(node.past_of and _tags(flow) != _tags(node.flow(key)))
            if new or flow != NO_FLOW:
                node.flows[key] = flow._replace(outgoing=new)
        return changed

    def _in_reach(self, node: TableNode, starts: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        """The keys and paths of its columns, less the many that are in no record and have only plain, clear sources."""
        outputs = node.outputs
        held = self.nodes[node.held].flows if node.held else ()
        open_records = (output.path for output in outputs.open_records.values())
        paths = {path.lower(): path for path in (*starts.values(), *open_records, *node.paths())}
        for key, path in paths.items():
            if key in starts or key in held or "." in key or "__" in key:
                yield key, path
                continue
            output = outputs.columns.get(key) or outputs.open_records.get(key)
            for source in output.sources if output else ():
                table, name = source.column
                if "." in name or "__" in name or name.lower() in self.nodes[table].flows:
                    yield key, path
                    break

    def _inflow(self, node: TableNode, key: str) -> ColumnFlow:
        output = node.output(key)
        if output is None and node.held is None:
            return NO_FLOW
        carried, untraced = list[CarriedTag](), list[CarriedTag]()
        is_copy = reads_enforced = False
        for source in sorted(output.sources if output else (), key=lambda each: (each.column, each.use)):
            is_itself = (source.column.table, source.column.path.lower()) == (node.ref, key)
            tags = [] if is_itself else list(self._carried_by(source))
            if source.use is Use.UNTRACED:
                untraced += tags
                continue
            reads_enforced |= any(each.enforced for each in tags) and node.serves(key, source)
            is_copy |= bool(tags) and source.is_same_value
            if source.use not in (Use.HASHED, Use.CONDITION):
                carried += tags
            elif not (source.use is Use.HASHED and self.exempts_hashes):
                carried += (each._replace(only_by=source.use) for each in tags)
        left_by_jobs = self._left_by_jobs(node, key)
        carried += left_by_jobs
        is_copy |= any(each.only_by is None for each in left_by_jobs)
        # The plainest way in is the one to show.
        carried.sort(key=lambda each: (each.only_by is Use.CONDITION, each.only_by is Use.HASHED))
        return ColumnFlow(
            tuple(self._ranked(carried, node, key)),
            tuple(untraced),
            is_copy=is_copy,
            only_by=carried[0].only_by if carried else None,
            reads_enforced=reads_enforced,
            being_removed=all(each.being_removed for each in carried),
        )

    def _left_by_jobs(self, node: TableNode, key: str) -> list[CarriedTag]:
        """Less the column's own tag, which its past has from it."""
        if node.held is None:
            return []
        found = []
        for carried in self._carried_by(Source(ColumnRef(node.held, key))):
            chain = carried.chain
            if not _is_same_column(chain[0], ColumnRef(node.ref, key)):
                is_itself = _is_same_column(chain[-1], ColumnRef(node.ref, key))
                found.append(carried._replace(chain=chain[:-1] if is_itself else chain))
        return found

    def _outflow(self, node: TableNode, path: str, flow: ColumnFlow) -> CarriedTag | None:
        here = ColumnRef(node.table, path)
        decision = decide(node, path.lower(), flow)
        if decision.status is Status.EXEMPT:
            return None if node.is_exempt(path.lower()) else self._passed_on(node, here, NO_FLOW, decision)
        if not decision.is_hidden or decision.reason not in (Reason.DECLARED, Reason.RECORD):
            return self._passed_on(node, here, flow, decision)
        tag = decision.tag or self.default_tag
        if node.is_in_scope:
            return CarriedTag(tag, (here,), node.kind.holds_tags or flow.reads_enforced or decision.protected_upstream)
        # No run will tag this column, so a glob's tag only stands in where there is no other.
        return self._passed_on(node, here, flow, decision) or CarriedTag(tag, (here,), enforced=False)

    def _passed_on(self, node: TableNode, here: ColumnRef, flow: ColumnFlow, decision: Decision) -> CarriedTag | None:
        """The column's live tag, or the one that reaches it."""
        own = None
        live = node.live_columns.get(here.path.lower())
        if live and live.is_marked and node.kind.holds_tags:
            being_removed = decision.removes_tag and not live.other_protection and node.may_untag(live.key)
            own = CarriedTag(live.policy_tag or self.default_tag, (here,), being_removed=being_removed)
        if not flow.incoming or decision.removes_tag:
            return own
        winner = flow.incoming[0]
        if own and self.tag_order.is_stricter(own.tag, winner.tag):
            return own
        chain = winner.chain if _is_same_column(winner.chain[-1], here) else (*winner.chain, here)
        if len(chain) > MAX_CHAIN:
            chain = (chain[0], *chain[1 - MAX_CHAIN :])
        enforced = node.stores_values or flow.reads_enforced
        return CarriedTag(winner.tag, chain, enforced, flow.being_removed, flow.only_by)

    def reaching(self, source: Source) -> list[CarriedTag]:
        """The tags of the values that may come this way."""
        return [] if source.use is Use.HASHED and self.exempts_hashes else list(self._carried_by(source))

    def _carried_by(self, source: Source) -> Iterator[CarriedTag]:
        node, key = self.nodes[source.column.table], source.column.path.lower()
        flow = _flow_from(node, key)
        whole = flow.outgoing
        picked = self.event_keys.picked(source, self.nodes)
        if whole and (picked is None or None in picked):
            yield whole
            # Tags that met in the past are reported where the values are now, unless the config chose one.
            setting = node.setting(key) if node.past_of else None
            if node.past_of and not (setting and setting.is_hidden):
                yield from flow.incoming[1:]
        for event_key in picked or ():
            if event_key and event_key.hidden:
                array = whole or CarriedTag(self.default_tag, (source.column,), enforced=False)
                yield array._replace(tag=event_key.policy_tag or array.tag)

    def _ranked(self, tags: Sequence[CarriedTag], node: TableNode, key: str) -> list[CarriedTag]:
        live = node.live_columns.get(key)
        return self.tag_order.ranked(tags, live.policy_tag if live else None)


def _tags(flow: ColumnFlow) -> set[str | None]:
    return {each.tag for each in flow.incoming}


def _is_same_column(one: ColumnRef, other: ColumnRef) -> bool:
    return one.table == other.table and one.path.lower() == other.path.lower()


def _flow_from(node: TableNode, key: str) -> ColumnFlow:
    """A query can name a field that nothing lists, if its record's schema is not at hand."""
    for each in (key, *ancestors(key)):
        if each in node.flows or each in node.live_columns or each in node.outputs.columns:
            return node.flow(each)
        setting = node.setting(each)
        if setting and setting.key not in ancestors(each):
            return node.flow(setting.key)
    return NO_FLOW
