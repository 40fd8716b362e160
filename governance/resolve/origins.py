"""Tags flow downstream only, so a hidden value can still be readable in the column that it is copied from."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from governance.codes.lineage import INPUTS_EXPOSED, LINEAGE_UNSEEN, ORIGIN_EXPOSED
from governance.findings import Finding, Severity, first_few
from governance.model import INLINED, VISIBLE, ColumnRef, Decision, LiveColumn, Provenance, Reason, TableRef
from governance.reach import reachable
from governance.resolve import remedies
from governance.resolve.graph import Graph
from governance.resolve.inputs import Decide, Inputs
from governance.resolve.nodes import TableNode, unexempt
from governance.resolve.shards import family_of
from governance.resolve.shared_files import SharedFiles
from governance.resolve.tag_order import TagOrder
from governance.sql.text import mentions_word
from governance.sql.values import Source, Use

_STARTS_HERE = (Reason.DECLARED, Reason.RECORD)


class Link(NamedTuple):
    """From a column to the hidden one that it fills."""

    hidden: ColumnRef
    is_copy: bool
    """Otherwise the hidden value is computed from it alone, and may be only a part of it."""


class Origins:
    """Columns are named here by key."""

    def __init__(
        self, graph: Graph, decide: Decide, order: Sequence[TableNode], tag_order: TagOrder, *, offline: bool
    ) -> None:
        self._tag_order = tag_order
        self._nodes = graph.nodes
        self._inputs = Inputs(graph, decide, self._readable_at)
        self._order = order
        self._offline = offline
        self._files = SharedFiles(node.live for node in order if node.live)
        self._starts = {
            ColumnRef(node.ref, key): Link(ColumnRef(node.ref, column.path), is_copy=True)
            for node in order
            if node.resolved and node.flows and (offline or not _is_gone(node))
            for key, column in node.resolved.columns.items()
            if column.decision is not VISIBLE and _starts_protection(node, column.decision)
        }
        self._links = self._filling_hidden()
        position = {node.ref: index for index, node in enumerate(order)}
        self._bare = sorted(filter(self._is_bare, self._links), key=lambda column: position[column.table])
        self._direct_copies = self._copies(self._bare)

    @property
    def copies_of_bare(self) -> frozenset[ColumnRef]:
        """A finding names only a few of them."""
        return frozenset(self._with_copies(self._bare))

    @property
    def bare_tags(self) -> dict[ColumnRef, str | None]:
        """Each readable origin, with the tag of the hidden column that it fills."""
        return {column: self._tag(column) for column in self._bare}

    @property
    def tagged_by_hand(self) -> frozenset[ColumnRef]:
        """The origins, inputs and undeclared columns that only someone else's tag protects."""
        inputs = (each for column in self._links | self._starts for each in self._inputs.of(column))
        tables = ((column, self._nodes[column.table].resolved) for column in (*self._links, *inputs))
        by_hand = (each for each, table in tables if table and table.decision(each.path).reason is Reason.LIVE)
        undeclared = (ColumnRef(node.ref, leaf.key) for node, leaf in self._hidden_undeclared() if leaf.is_protected)
        return frozenset((*by_hand, *undeclared))

    def findings(self, made_from: Mapping[ColumnRef, Sequence[ColumnRef]]) -> Iterator[Finding]:
        """`made_from` has the readable columns that would take a tag if an origin were hidden."""
        yield from self._hidden_but_undeclared()
        yield from self._with_readable_inputs()
        if not self._offline:
            yield from self._with_unknown_origins()
        reported: set[ColumnRef] = set()
        for origin in self._bare:
            if in_family(origin) not in reported:
                _, *copies = filter(self._is_bare, self._with_copies([origin]))
                further = (each for column in (origin, *copies) for each in made_from.get(in_family(column), ()))
                others = list(dict.fromkeys([*copies, *further]))
                reported.update(map(in_family, (origin, *copies)))
                yield self._exposed(origin, others)

    def _with_copies(self, columns: Iterable[ColumnRef]) -> list[ColumnRef]:
        return reachable(columns, lambda column: self._direct_copies.get(column, ()))

    def _filling_hidden(self) -> dict[ColumnRef, Link]:
        """Each column from which a hidden value can be had: it is copied from it, or computed from it alone."""
        pending = list(self._starts.items())
        found: dict[ColumnRef, Link] = {}
        for column, link in pending:
            steps = [(source, link) for source in self._copied_from(column)]
            steps += ((source, link._replace(is_copy=False)) for source in self._computed_from(column))
            for source, step in steps:
                if source not in found or (step.is_copy and not found[source].is_copy):
                    found[source] = step
                    pending.append((source, step))
        return found

    def _copied_from(self, column: ColumnRef) -> Iterator[ColumnRef]:
        node = self._nodes[column.table]
        output = node.outputs.columns.get(column.path)
        if node.live and node.live.files:
            yield from self._unexempt(map(Source, self._files.same_columns(column)))
        if output:
            # One key of an array is not the array.
            yield from self._unexempt(each for each in output.sources if each.is_same_value and each.keys is None)
        elif node.lacks_sql or node.gaps:
            # With no SQL to go by, an input's column of the same name is taken for the origin.
            inputs = (ref for ref in node.reads if ref != node.ref and self._has(ColumnRef(ref, column.path)))
            yield from self._unexempt(Source(ColumnRef(ref, column.path)) for ref in inputs)

    def _computed_from(self, column: ColumnRef) -> list[ColumnRef]:
        """The one column that it takes to work this one out, as with DATE(x)."""
        sources = self._nodes[column.table].outputs.sources_outside(column)
        if any(source.keys for source in sources):
            # A key that is hidden comes in only one of the arrays that are searched for it.
            is_hidden_key = bool(self._nodes[column.table].flow(column.path).incoming)
            return [] if is_hidden_key else self._unexempt(source for source in sources if source.keys)
        if len({source.column for source in sources}) != 1:
            return []
        return self._unexempt(source for source in sources if source.use is Use.COMPUTED and not source.is_whole)

    def _with_readable_inputs(self) -> Iterator[Finding]:
        """Where a value has no one origin, as with a sum, a hash or a test, anyone can still run its SQL again."""
        reported: set[ColumnRef] = set()
        for column, link in (self._links | self._starts).items():
            enough = [] if self._computed_from(column) else self._inputs.enough_for(column)
            if enough and in_family(link.hidden) not in reported:
                reported.add(in_family(link.hidden))
                yield self._recomputable(link.hidden, enough)

    def _with_unknown_origins(self) -> Iterator[Finding]:
        """One for each table that cannot be traced, and one for all those that only want compiling."""
        doubts: dict[TableRef | None, dict[ColumnRef, ColumnRef]] = {}
        for column in self._links | self._starts:
            node = self._nodes[column.table]
            origin = self._possible_origin(column) if node.lacks_sql or node.gaps else None
            if origin:
                is_uncompiled = node.lacks_sql and node.declared and node.declared.definition.needs_compiling
                doubts.setdefault(None if is_uncompiled else node.ref, {})[
                    column._replace(path=node.live_columns[column.path].path)
                ] = origin
        for ref, origins in doubts.items():
            yield self._unknown_origin(origins, is_uncompiled=ref is None)

    def _possible_origin(self, column: ColumnRef) -> ColumnRef | None:
        """A readable input that may fill it under another name. One of its own name, or a hidden one, explains it."""
        node = self._nodes[column.table]
        output = node.outputs.columns.get(column.path)
        if column.path not in node.live_columns or self._is_bare(column) or (output and output.sources):
            return None
        sql = " ".join(text for table, _ in node.scripts for text in table.sql)
        inputs = (self._nodes[ref] for ref in node.reads if ref != node.ref)
        columns = [ColumnRef(each.ref, path.lower()) for each in inputs for path in each.leaf_paths()]
        if any(each.path == column.path for each in columns):
            return None
        named = [each for each in columns if not sql or mentions_word(sql, each.path.rpartition(".")[2])]
        if any(self._nodes[table].flow(key).outgoing for table, key in named):
            return None
        # A column that the table also has under its own name is the least likely.
        likely = sorted(self._unexempt(map(Source, named)), key=lambda each: each.path in node.live_columns)
        return next(filter(None, map(self._readable_at, likely)), None)

    def _unknown_origin(self, origins: Mapping[ColumnRef, ColumnRef], *, is_uncompiled: bool) -> Finding:
        first, *others = origins
        why, remedy = "Its code cannot be traced", "Hide the origin. If it has none, or that is not personal, say so."
        if is_uncompiled:
            why = "The dbt manifest has no compiled SQL for it"
            remedy = (
                "Run `dbt compile`, or give --state the folder with production's full manifest. Or check, and say so."
            )
        also = f" The same goes for {first_few(others, 5)}." if others else ""
        finding = LINEAGE_UNSEEN(
            f"{first} is hidden, and may be a copy of a readable column, such as {origins[first]}. {why}.{also}",
            remedy + remedies.waive_each(LINEAGE_UNSEEN, dict.fromkeys(each.table for each in origins)),
            table=first.table,
            column=first.path,
            at=self._nodes[first.table].declared_at,
        )
        return replace(finding, also=tuple(others))

    def _readable_at(self, column: ColumnRef) -> ColumnRef | None:
        """The column itself, or one that it copies. A hidden column's readable origin has its own finding."""
        if self._is_readable(column):
            return column
        _, *behind = reachable([column], self._copied_from)
        return next((each for each in behind if each not in self._links and self._is_bare(each)), None)

    def _recomputable(self, hidden: ColumnRef, inputs: list[ColumnRef]) -> Finding:
        table, path = hidden
        return INPUTS_EXPOSED(
            f"{_shown(hidden)} is hidden, but anyone can work it out who may read {first_few(inputs, 5)}.",
            "Hide the inputs that give it away. If they give nothing away, say so."
            + remedies.waive(INPUTS_EXPOSED, table, path),
            table=table,
            column=path,
            at=self._nodes[hidden.table].declared_at,
            # Whoever builds an input may have tagged it.
            severity=Severity.WARNING if self._offline else None,
        )

    def _unexempt(self, sources: Iterable[Source]) -> list[ColumnRef]:
        return unexempt(sources, self._nodes)

    def _has(self, column: ColumnRef) -> bool:
        return column.path in map(str.lower, self._nodes[column.table].paths())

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
        is_there = self._offline or column.path in node.live_columns
        # Offline, a table that nothing declares may as well be a view.
        return is_there and node.exists and node.stores_values and self._is_readable(column)

    def _is_readable(self, column: ColumnRef) -> bool:
        node = self._nodes[column.table]
        live = node.live_columns.get(column.path)
        is_hidden = node.resolved is None or node.resolved.decision(column.path).is_hidden
        return not (is_hidden or (live and live.is_protected))

    def _tag(self, origin: ColumnRef) -> str | None:
        table, path = self._links[origin].hidden
        resolved = self._nodes[table].resolved
        return resolved.decision(path).tag if resolved else None

    def _exposed(self, origin: ColumnRef, others: list[ColumnRef]) -> Finding:
        node = self._nodes[origin.table]
        known = node.live_columns.get(origin.path) or node.declared_columns.get(origin.path)
        path = known.path if known else origin.path
        hidden, is_copy = self._links[origin]
        how = "a copy of" if is_copy else "computed from"
        if is_copy and origin in self._files.same_columns(hidden._replace(path=hidden.path.lower())):
            how = "read from the same files as"
        tag = self._tag_order.unless_default(self._tag(origin))
        also = f" Nor is what else is made from it: {first_few(others, 5)}." if others else ""
        cover = " A waiver must cover the others too." if others else ""
        remedy = (
            f"Hide the origin, and its copies will follow. If it is not personal there, give it not_pii instead.{cover}"
            + remedies.hide(node.ref, path, tag)
        )
        if origin.path in node.event_arrays:
            remedy = "Hide the key in the dfe-analytics call, and in the app that sends it."
        finding = ORIGIN_EXPOSED(
            f"{_shown(hidden)} is hidden, but it is {how} {node.ref}.{path}, which is not.{also}",
            remedy,
            table=node.ref,
            column=path,
            at=node.declared_at or self._nodes[hidden.table].declared_at,
            # Whoever builds the origin may have tagged it.
            severity=Severity.WARNING if self._offline and not node.is_built else None,
        )
        return replace(finding, also=tuple(others))

    def _hidden_undeclared(self) -> Iterator[tuple[TableNode, LiveColumn]]:
        """The columns that a glob or a clone's base table hides in inputs that nothing declares."""
        for node in self._order:
            if node.is_in_scope or node.made_by:
                continue
            if not (node.flows and node.live and node.resolved and node.stores_values):
                continue
            # In a dataset that ignores case, it is a table that is tagged under another spelling.
            if any(self._nodes[ref].live_columns == node.live_columns for ref in node.copies if ref != node.base):
                continue
            yield from ((node, leaf) for leaf in node.live.leaves if node.resolved.decision(leaf.key).needs_protection)

    def _hidden_but_undeclared(self) -> Iterator[Finding]:
        reported: set[ColumnRef] = set()
        for node, leaf in self._hidden_undeclared():
            column = in_family(ColumnRef(node.ref, leaf.key))
            if node.resolved and not leaf.is_protected and column not in reported:
                reported.add(column)
                decision = node.resolved.decision(leaf.key)
                tag = self._tag_order.unless_default(decision.tag)
                is_cloned = node.base and decision.reason is Reason.INHERITED
                otherwise = f"drop this copy of {node.base}" if is_cloned else "narrow the rule"
                yield ORIGIN_EXPOSED(
                    f"{node.ref}.{leaf.path} is hidden, but no run tags it: the pipeline reads the table "
                    "without declaring it.",
                    f"Name the table in full, or {otherwise}." + remedies.hide(node.ref, leaf.path, tag),
                    table=node.ref,
                    column=leaf.path,
                    at=decision.declared_at,
                )


def _is_gone(node: TableNode) -> bool:
    """It could have been left over from an earlier build, and was not."""
    return node.live is None and node.declared is not None and node.declared.definition.provenance is Provenance.SIDE


def _starts_protection(node: TableNode, decision: Decision) -> bool:
    """A view's column that reads no hidden one is an error already."""
    is_judged_here = node.stores_values or decision.protected_upstream
    is_tagged_over_files = decision.reason is Reason.LIVE and bool(node.live and node.live.files)
    return decision.is_hidden and (decision.reason in _STARTS_HERE or is_tagged_over_files) and is_judged_here


def _shown(column: ColumnRef) -> str:
    name = column.table.name
    return f"{name.removesuffix(INLINED)}.{column.path}" if name.endswith(INLINED) else str(column)


def _filled_from(node: TableNode, keys: set[str]) -> Iterator[ColumnRef]:
    """Its columns that have a source of one of these names, in whichever table."""
    if not keys:
        return
    for key, output in node.outputs.columns.items():
        for source in output.sources:
            if source.column.path.lower() in keys and not node.is_exempt(key):
                yield ColumnRef(node.ref, key)
                break


def in_family(column: ColumnRef) -> ColumnRef:
    """A rule for one shard holds for its family, so one finding does too."""
    return column._replace(table=family_of(column.table))
