"""Tags flow downstream only, so a hidden value can still be readable in the column that it is copied from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from governance.codes.lineage import ORIGIN_EXPOSED
from governance.findings import Finding, Severity, first_few
from governance.model import ColumnRef, Reason, TableRef
from governance.reach import reachable
from governance.resolve import remedies
from governance.resolve.nodes import Nodes, TableNode
from governance.resolve.shards import family_of
from governance.resolve.tag_order import TagOrder

_STARTS_HERE = (Reason.DECLARED, Reason.RECORD)


class Origins:
    """Columns are named here by key."""

    def __init__(self, nodes: Nodes, order: Sequence[TableNode], tag_order: TagOrder, *, offline: bool) -> None:
        self._tag_order = tag_order
        self._nodes = nodes
        self._order = order
        self._offline = offline
        self.copies_of_bare: frozenset[ColumnRef] = frozenset()
        """Known once the findings are. A finding names only a few of them."""

    def findings(self) -> Iterator[Finding]:
        yield from self._hidden_by_glob_alone()
        copied = self._copied_into_hidden()
        position = {node.ref: index for index, node in enumerate(self._order)}
        bare = sorted(filter(self._is_bare, copied), key=lambda column: position[column.table])
        copies = self._copies(bare)
        self.copies_of_bare = frozenset(reachable(bare, lambda column: copies.get(column, ())))
        reported: set[ColumnRef] = set()
        for origin in bare:
            if _in_family(origin) not in reported:
                _, *reached = reachable([origin], lambda column: copies.get(column, ()))
                others = list(filter(self._is_bare, reached))
                reported.update(map(_in_family, (origin, *others)))
                yield self._exposed(origin, copied[origin], others)

    def _copied_into_hidden(self) -> dict[ColumnRef, ColumnRef]:
        """Each column that reaches a hidden one unchanged, or only cast, tidied or chosen, with that hidden one."""
        pending = [
            (ColumnRef(node.ref, key), ColumnRef(node.ref, column.path))
            for node in self._order
            if node.resolved and node.flows and node.stores_values
            for key, column in node.resolved.columns.items()
            if column.decision.reason in _STARTS_HERE and column.decision.is_hidden
        ]
        found: dict[ColumnRef, ColumnRef] = {}
        for column, hidden in pending:
            for source in self._copied_from(column):
                if source not in found:
                    found[source] = hidden
                    pending.append((source, hidden))
        return found

    def _copied_from(self, column: ColumnRef) -> Iterator[ColumnRef]:
        output = self._nodes[column.table].outputs.columns.get(column.path)
        if output is None:
            return
        for source in sorted(output.sources, key=lambda each: each.column):
            table, key = source.column.table, source.column.path.lower()
            # One key of an event's array is not the array.
            if source.is_same_value and key and source.keys is None and not self._nodes[table].is_exempt(key):
                yield ColumnRef(table, key)

    def _copies(self, origins: Iterable[ColumnRef]) -> dict[ColumnRef, list[ColumnRef]]:
        """The direct copies of these columns, and of their copies in turn."""
        copies: dict[ColumnRef, list[ColumnRef]] = {}
        reached: dict[TableRef, set[str]] = {}
        for table, key in origins:
            reached.setdefault(table, set()).add(key)
        for node in self._order:
            keys = {key for ref in node.reads for key in reached.get(ref, ())}
            for copy in _filled_from(node, keys):
                for source in self._copied_from(copy):
                    if source.path in reached.get(source.table, ()):
                        copies.setdefault(source, []).append(copy)
                        reached.setdefault(node.ref, set()).add(copy.path)
        return copies

    def _is_bare(self, column: ColumnRef) -> bool:
        node = self._nodes[column.table]
        live = node.live_columns.get(column.path)
        is_readable = self._offline or (live is not None and not live.is_protected)
        is_hidden = node.resolved is None or node.resolved.decision(column.path).is_hidden
        # Offline, a table that nothing declares may as well be a view.
        return is_readable and node.exists and node.stores_values and not is_hidden

    def _exposed(self, origin: ColumnRef, hidden: ColumnRef, others: list[ColumnRef]) -> Finding:
        node = self._nodes[origin.table]
        known = node.live_columns.get(origin.path) or node.declared_columns.get(origin.path)
        path = known.path if known else origin.path
        copy = self._nodes[hidden.table].resolved
        tag = self._tag_order.unless_default(copy.decision(hidden.path).tag) if copy else None
        also = f" So are its other copies: {first_few(others, 5)}." if others else ""
        cover = " A waiver must cover those copies too." if others else ""
        finding = ORIGIN_EXPOSED(
            f"{hidden} is hidden, but it is a copy of {node.ref}.{path}, which is not.{also}",
            f"Hide the origin, and its copies will follow. If it is not personal there, give it not_pii instead.{cover}"
            + remedies.hide(node.ref, path, tag),
            table=node.ref,
            column=path,
            at=node.declared_at or self._nodes[hidden.table].declared_at,
            # Whoever builds the origin may have tagged it.
            severity=Severity.WARNING if self._offline and not node.is_built else None,
        )
        return replace(finding, also=tuple(others))

    def _hidden_by_glob_alone(self) -> Iterator[Finding]:
        reported: set[ColumnRef] = set()
        for node in self._order:
            if node.is_in_scope or node.made_by:
                continue
            if not (node.flows and node.live and node.resolved and node.stores_values):
                continue
            # In a dataset that ignores case, it is a table that is tagged under another spelling.
            if any(self._nodes[ref].live_columns == node.live_columns for ref in node.copies):
                continue
            for leaf in node.live.leaves:
                decision = node.resolved.decision(leaf.key)
                column = _in_family(ColumnRef(node.ref, leaf.key))
                if decision.needs_protection and not leaf.is_protected and column not in reported:
                    reported.add(column)
                    tag = self._tag_order.unless_default(decision.tag)
                    yield ORIGIN_EXPOSED(
                        f"{node.ref}.{leaf.path} is hidden, but no run tags it: the pipeline reads the table "
                        "without declaring it.",
                        "Name the table in full, or narrow the rule." + remedies.hide(node.ref, leaf.path, tag),
                        table=node.ref,
                        column=leaf.path,
                        at=decision.declared_at,
                    )


def _filled_from(node: TableNode, keys: set[str]) -> Iterator[ColumnRef]:
    """Its columns that have a source of one of these names, in whichever table."""
    if not keys:
        return
    for key, output in node.outputs.columns.items():
        for source in output.sources:
            if source.column.path.lower() in keys and not node.is_exempt(key):
                yield ColumnRef(node.ref, key)
                break


def _in_family(column: ColumnRef) -> ColumnRef:
    """A rule for one shard holds for its family, so one finding does too."""
    return column._replace(table=family_of(column.table))
