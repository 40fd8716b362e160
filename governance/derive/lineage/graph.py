"""The tables that a run needs, each traced after those that it reads."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from governance.derive.lineage.declarations import Declarations
from governance.derive.lineage.outputs import Output, Outputs
from governance.derive.shards import is_wildcard
from governance.model import ColumnRef, EventStream, Kind, LiveTables, Table, TableRef
from governance.sql.scopes import TraceGap
from governance.sql.values import Source, Untraceable, Value, record, table_row


@dataclass
class Node:
    ref: TableRef
    declared: Table | None
    live: Table | None
    scripts: list[tuple[Table, TableRef]] = field(default_factory=list)
    """The tables whose SQL fills this one, and what that SQL calls it."""
    copies: list[TableRef] = field(default_factory=list)
    """Tables whose columns it has by name: a mirror's origin, or what a wildcard covers."""
    reads: list[TableRef] = field(default_factory=list)
    outputs: Outputs = field(default_factory=Outputs)
    doubts: list[TraceGap] = field(default_factory=list)
    unseen_functions: list[TableRef] = field(default_factory=list)
    row: Value | None = None
    """As its readers see it. None until it has been traced."""

    @property
    def exists(self) -> bool:
        return bool(self.live or self.declared or self.scripts)

    @property
    def kind(self) -> Kind:
        known = self.live or self.declared
        return known.kind if known else Kind.TABLE

    @property
    def stores_values(self) -> bool:
        return not self.kind.is_view and not is_wildcard(self.ref)

    @property
    def lacks_sql(self) -> bool:
        """It is built from other tables, in a way that is not at hand."""
        table = self.declared
        if table is None or table.flags_rule or table.sql or (self.live and self.live.sql):
            return False
        return bool(table.upstreams) and not self.copies

    def paths(self) -> list[str]:
        """Every column known from anywhere, in the live order if there is one."""
        declared = self.declared.columns.values() if self.declared else ()
        paths = [column.path for column in (self.live.columns.values() if self.live else ())]
        paths += (output.path for output in self.outputs.columns.values())
        # A rule for many tables names columns that this one may not have.
        is_complete = bool(self.live and self.live.columns) or self.outputs.is_complete
        return paths + [each.path for each in declared if not is_complete or not (each.optional or self.live)]


class Graph:
    def __init__(
        self,
        declarations: Declarations,
        streams: Iterable[EventStream],
        live: LiveTables,
        wants_tracing: Callable[[TableRef], bool] = lambda ref: True,
    ) -> None:
        self.nodes: dict[TableRef, Node] = {}
        self.order: list[Node] = []
        """Each after those that it reads, except within a cycle."""
        self._declarations = declarations
        self._live = live
        self._wants_tracing = wants_tracing
        self._entered: set[TableRef] = set()
        self._needs: dict[TableRef, list[TableRef]] = {}
        # dfe-analytics makes a function for each entity that gives the rows of its version table at some time.
        self._functions = {
            ref._replace(name=f"{ref.name.removesuffix(suffix)}_at_{stream.name}"): ref
            for stream in streams
            for ref in stream.outputs
            if ref.name.endswith(suffix := f"_version_{stream.name}")
        }

    def add(self, refs: Iterable[TableRef], known: Iterable[Table] = ()) -> None:
        """Read and trace these tables and all that they need. Those in `known` have been read already."""
        refs = list(refs)
        self._load(refs, {table.ref: table for table in known})
        # A stack of its own, because a chain of models can be longer than Python's.
        stack: list[tuple[Node | None, Iterator[TableRef]]] = [(None, iter(refs))]
        while stack:
            node, needs = stack[-1]
            if ref := next((each for each in needs if each not in self._entered), None):
                self._entered.add(ref)
                stack.append((self.nodes[ref], iter(self._needs.pop(ref))))
            elif node and (unforeseen := self._trace(node)):
                self._load(unforeseen, {})
                stack[-1] = (node, iter(unforeseen))
            else:
                stack.pop()
                self.order += [node] if node else []

    def _load(self, refs: list[TableRef], known: dict[TableRef, Table]) -> None:
        """Read in waves, each one batch, going by what the text of the SQL is sure to name."""
        while wave := self._with_declared_needs(refs):
            live = {**self._live.read(ref for ref in wave if not is_wildcard(ref) and ref not in known), **known}
            refs = []
            for ref in wave:
                node = self.nodes[ref] = self._node(ref, live.get(ref))
                self._needs[ref] = [*node.copies, *self._foreseen(node)]
                refs += self._needs[ref]

    def _with_declared_needs(self, refs: Iterable[TableRef]) -> list[TableRef]:
        """The new ones of these, and all that the config says they read, so that a long chain is still one wave."""
        found = [ref for ref in dict.fromkeys(refs) if ref not in self.nodes]
        seen = set(found)
        for ref in found:
            needs = (
                self._foreseen(self._node(ref, None))
                if (table := self._declarations.tables.get(ref)) and table.sql
                else ()
            )
            new = [each for each in dict.fromkeys(needs) if each not in seen and each not in self.nodes]
            seen.update(new)
            found += new
        return found

    def _node(self, ref: TableRef, live: Table | None) -> Node:
        declarations = self._declarations
        node = Node(ref, declarations.families.declared(ref), live)
        table = node.declared
        if not (table and table.flags_rule) and self._wants_tracing(ref):
            if table and table.sql:
                author = declarations.families.author(ref)
                node.scripts.append((declarations.tables.get(author, table), author))
            # Until the next build, a view gives what its live definition says.
            if live and live.kind.is_view and live.sql and not (table and _words(live) == _words(table)):
                node.scripts.append((live, ref))
            node.scripts += ((writer, ref) for writer in declarations.writers.get(ref, ()))
        if is_wildcard(ref):
            node.copies = declarations.under(ref)
        elif node.exists or any(origin in declarations.tables for origin in declarations.origins(ref)):
            node.copies = declarations.origins(ref)
        if (namesake := declarations.namesake(ref)) and namesake != ref:
            node.copies.append(namesake)
        return node

    def _foreseen(self, node: Node) -> Iterator[TableRef]:
        if node.declared and node.lacks_sql:
            yield from node.declared.upstreams
        for table, _ in node.scripts:
            found = self._declarations.mentioned_by(table)
            yield from (each.ref for each in found if each.certain or each.ref in self._declarations.tables)

    def _trace(self, node: Node) -> list[TableRef]:
        """Trace a table, or else say which tables must come first."""
        reads = dict.fromkeys(node.copies)
        if node.declared and node.lacks_sql:
            reads |= dict.fromkeys(node.declared.upstreams)

        def read(ref: TableRef) -> Value:
            reads[ref] = None
            return self._row(ref)

        def function(ref: TableRef) -> Value | None:
            row = read(self._functions[ref]) if ref in self._functions else None
            return row and record(row.fields or (), [Value(row.sources, open=True)])

        traced, doubts, unseen = [], list[TraceGap](), list[TableRef]()
        for table, name in node.scripts:
            from governance.sql.script import trace

            row, own_gaps, functions = trace(
                table.sql, name, read, home=table.ref, table_function=function, routine=self._declarations.routine
            )
            traced += [row] if row else []
            unseen += functions
            is_unfilled = row is None and not own_gaps and table.ref == name and table.upstreams
            if is_unfilled and not self._declarations.routine(name):
                own_gaps = (TraceGap("none of its statements is seen to fill it"),)
            if own_gaps:
                doubts += own_gaps
                reads |= dict.fromkeys([*table.upstreams, *self._may_read(table)])
        if unforeseen := [ref for ref in reads if ref not in self._entered]:
            return unforeseen
        node.reads, node.doubts, node.unseen_functions = list(reads), doubts, unseen
        try:
            self._place(node, traced)
        except Untraceable as error:
            node.doubts.append(TraceGap(str(error)))
        return []

    def _may_read(self, table: Table) -> Iterator[TableRef]:
        for each in self._declarations.through_functions(self._declarations.mentioned_by(table)):
            if each.likely or self._declarations.namesake(each.ref):
                yield each.ref

    def _place(self, node: Node, rows: list[Value]) -> None:
        for row in rows:
            node.outputs.add_row(row, node.live, node.declared)
        for ref in node.copies:
            origin = self.nodes[ref]
            node.outputs.add_copies(self._copied(origin, node))
        if is_wildcard(node.ref):
            node.outputs.is_complete = any(self.nodes[ref].live for ref in node.copies)
        if node.doubts:
            node.outputs.is_complete = False
        node.row = None

    def _copied(self, origin: Node, node: Node) -> Iterator[Output]:
        paths = {path.lower(): path for path in origin.paths()}
        if origin.declared and node.live:
            # The origin may have dropped a hidden column that its copy still has.
            paths |= {key: each.path for key, each in origin.declared.columns.items() if key in node.live.columns}
        records = {key.rpartition(".")[0] for key in paths}
        # A record that is hidden whole covers fields that only the copy has.
        for leaf in node.live.leaves if node.live else ():
            if "." in leaf.key and leaf.key.partition(".")[0] in paths:
                paths.setdefault(leaf.key, leaf.path)
        for key, path in paths.items():
            own = node.live and node.live.columns.get(key)
            if key not in records and not (own and own.is_record):
                yield Output(own.path if own else path, frozenset([Source(ColumnRef(origin.ref, path))]))

    def _row(self, ref: TableRef) -> Value:
        node = self.nodes.get(ref)
        if node is None:
            return table_row(ref, (), complete=False)
        if node.row is None:
            is_complete = bool(node.live and node.live.columns) or node.outputs.is_complete
            node.row = table_row(ref, node.paths(), complete=is_complete)
        return node.row


def _words(table: Table) -> list[str]:
    return " ".join(table.sql).split()
