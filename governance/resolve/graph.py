"""The tables that a run needs, each traced after those that it reads."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace

from governance.events import EventStream
from governance.model import DeclaredTable, LiveTable, LiveTables, TableRef
from governance.reach import reachable
from governance.resolve.access import own_access
from governance.resolve.ahead import trace_ahead
from governance.resolve.declarations import Declarations
from governance.resolve.layout import named_by_position, place_rows, shape_of
from governance.resolve.nodes import Nodes, TableNode
from governance.resolve.outputs import Outputs
from governance.resolve.reader import Offline, TableReader
from governance.resolve.row_keys import row_keys
from governance.resolve.shards import is_wildcard
from governance.sql.recordings import Lookups, Request
from governance.sql.scopes import Reads, TraceGap
from governance.sql.set_up import Surroundings
from governance.sql.shapes import RowKey, Shape, function_row
from governance.sql.text import may_count, trained_models
from governance.sql.traces import Trace
from governance.sql.values import ANY_COLUMNS, Merge, Untraceable, Value, merge
from governance.sql.worker import Job

OnEarly = Callable[[TableNode], None]
_Loaded = tuple[TableNode, list[TableRef]]
"""A node, and the tables that it is foreseen to need."""


class Graph:
    def __init__(
        self,
        declarations: Declarations,
        streams: Iterable[EventStream],
        reader: TableReader,
        finished: Nodes,
        to_trace: Container[TableRef] | None = None,
    ) -> None:
        """`finished` are from an earlier graph. With `to_trace`, the SQL of other tables is left unread."""
        self.nodes = dict(finished)
        self.order: list[TableNode] = []
        """The new nodes, each after those that it reads, except within a cycle."""
        self._declarations = declarations
        self._tracer = declarations.tracer
        self.reader = reader
        self._is_offline = isinstance(reader, Offline)
        self._to_trace = to_trace
        self._entered = set(finished)
        self._needs: dict[TableRef, list[TableRef]] = {}
        self._traced_early: set[TableRef] = set()
        self._bases: set[TableRef] = set()
        self.filled_by_jobs: Container[TableRef] = ()
        """For a clone among these, the job history shows what its base table held at the time."""
        self._functions = _version_functions(streams)

    def add(self, refs: list[TableRef], already_read: LiveTables, on_early: OnEarly | None = None) -> None:
        """Read and trace these tables and all that they need.

        `on_early` is given those that are done while workers trace others, each after all that it reads.
        """
        with self._tracer.workers:
            self._load(refs, already_read)
            self._trace_on_workers(refs, on_early)
        self._trace_in_order(refs)
        self._tracer.cache.save()

    def _trace_in_order(self, refs: list[TableRef]) -> None:
        # A stack of its own, because a chain of models can be longer than Python's.
        stack: list[tuple[TableNode | None, Iterator[TableRef]]] = [(None, iter(refs))]
        while stack:
            node, needs = stack.pop()
            ref = next((each for each in needs if each not in self._entered), None)
            if ref:
                self._entered.add(ref)
                stack += [(node, needs), (self.nodes[ref], iter(self._needs.pop(ref)))]
            elif node:
                unforeseen = [] if node.ref in self._traced_early else self._trace(node, self._entered)
                if unforeseen:
                    self._load(unforeseen, {})
                    stack.append((node, iter(unforeseen)))
                else:
                    self.order.append(node)

    def _trace_on_workers(self, refs: list[TableRef], on_early: OnEarly | None) -> None:
        """On a draft of the graph. That only leaves recordings with the tracer, so it cannot change the result."""
        requests = [request for ref in self._needs for request in _requests(self.nodes[ref])]
        new = (sql for request in self._tracer.unseen(requests) for sql in request.sql)
        if not self._tracer.workers.are_worth_using(sum(map(len, new))):
            return
        due = reachable(refs, lambda ref: self._needs.get(ref, ()))
        needs = {ref: self._needs[ref] for ref in due if ref in self._needs}
        draft = copy(self)
        draft.nodes = dict(self.nodes)

        def finish(ref: TableRef) -> None:
            if not self._trace_early(self.nodes[ref]):
                draft.nodes[ref] = replace(self.nodes[ref], outputs=Outputs())
                draft._draft_columns(ref)
            elif on_early:
                on_early(self.nodes[ref])

        trace_ahead(needs, draft._jobs, finish, self._tracer)

    def _trace_early(self, node: TableNode) -> bool:
        """While the workers go on. If all that it reads was foreseen and is done, its turn would give the same."""
        needs = set(self._needs[node.ref]) - {node.ref}
        if not all(ref in self._entered or ref in self._traced_early for ref in needs):
            return False
        unforeseen = self._trace(node, needs | {node.ref})
        if not unforeseen:
            self._traced_early.add(node.ref)
        return not unforeseen

    def _jobs(self, ref: TableRef) -> list[Job]:
        jobs = []
        for request in self._tracer.unseen(_requests(self.nodes[ref])):
            tables = {each: self._shape(each) for each in (ref, *self._needs[ref])}
            routines = self._declarations.routines.reached_from((sql, request.home) for sql in request.sql)
            functions = {each: self._shape(self._functions[each]) for each in routines if each in self._functions}
            keys = {each: self._row_keys(each) for each in tables} if any(map(may_count, request.sql)) else {}
            jobs.append(Job(request, tables, functions, routines, keys))
        return jobs

    def _draft_columns(self, ref: TableRef) -> None:
        node = self.nodes[ref]
        traces = [self._trace_sql(table, name, node, {}) for table, name in node.scripts]
        node.gaps = [gap for trace in traces for gap in trace.gaps]
        with suppress(Untraceable):
            place_rows(node, [trace.row for trace in traces if trace.row], self.nodes)

    def add_node(self, node: TableNode) -> None:
        """One that is traced elsewhere."""
        self.nodes[node.ref] = node

    def _load(self, refs: list[TableRef], already_read: LiveTables) -> None:
        """Read in waves, each one batch, going by what the text of the SQL is sure to name."""
        while wave := self._with_declared_needs(refs):
            live = self.reader.read(ref for ref in wave if not is_wildcard(ref) and ref not in already_read)
            refs = []
            for ref, unbuilt in wave.items():
                table = already_read.get(ref) or live.get(ref)
                self.nodes[ref], self._needs[ref] = self._with_needs(ref, table) if table or not unbuilt else unbuilt
                refs += self._needs[ref]
            refs += self._link_clones(self.nodes[ref] for ref in wave)
            if not self._is_offline:
                self._declarations.sql.fetch_routines(table for ref in wave for table, _ in self.nodes[ref].scripts)

    def _link_clones(self, nodes: Iterable[TableNode]) -> list[TableRef]:
        """Gives their base tables, less any that the account may not read. A clone starts with its base's tags."""
        bases = ((node, _base_of(node)) for node in nodes if node.live and node.ref not in self.filled_by_jobs)
        clones = [(node, base) for node, base in bases if base]
        undeclared = {base for _, base in clones if base not in self._declarations.tables}
        refused = self.reader.refused(undeclared) if undeclared else ()
        for node, base in clones:
            node.closed_base = base if base in refused else None
        linked = [(node, base) for node, base in clones if base not in refused]
        for node, base in linked:
            node.base = base
            node.copies.append(base)
            self._needs[node.ref].append(base)
            self._bases.add(base)
        return [base for _, base in linked]

    def _with_declared_needs(self, refs: Iterable[TableRef]) -> dict[TableRef, _Loaded | None]:
        """The new ones of these, and all that the config says they read, so that a long chain is still one wave.

        Each one with SQL comes as it would be if BigQuery lacked it.
        """
        pending = [ref for ref in dict.fromkeys(refs) if ref not in self.nodes]
        found: dict[TableRef, _Loaded | None] = dict.fromkeys(pending)
        declared = filter(None, map(self._declarations.tables.get, pending))
        self._tracer.read_names_ahead(table for table in declared if not self._goes_by_upstreams(table))
        for ref in pending:
            table = self._declarations.tables.get(ref)
            if table and table.sql:
                node = self._node(ref, None)
                foreseen = list(self._foreseen(node))
                found[ref] = node, [*node.copies, *foreseen]
                new = dict.fromkeys(each for each in foreseen if each not in found and each not in self.nodes)
                found |= new
                pending += new
        return found

    def _with_needs(self, ref: TableRef, live: LiveTable | None) -> _Loaded:
        node = self._node(ref, live)
        return node, [*node.copies, *self._foreseen(node)]

    def _node(self, ref: TableRef, live: LiveTable | None) -> TableNode:
        declarations = self._declarations
        # The rules for a base table that has gone still hold for its clones.
        table = declarations.declared(ref, exists=live is not None or ref in self._bases)
        node = TableNode(ref, table, live, declarations.is_named(ref), declarations.is_side_table(ref))
        if table:
            node.access = own_access(table, declarations)
        if not (table and table.skip_sql_lineage) and (self._to_trace is None or ref in self._to_trace):
            self._add_scripts(node)
        if is_wildcard(ref):
            node.copies = declarations.under(ref) or declarations.wider_wildcards(ref)
        elif node.exists or declarations.mirrors_declared_table(ref):
            node.copies = declarations.origins(ref)
        successors = declarations.earlier.successors(ref) if node.stores_values else ()
        main = declarations.main_table(ref)
        node.originals = (main, *successors) if main else tuple(successors)
        node.copies += (each for each in (declarations.case_variant(ref), *node.originals) if each != ref)
        return node

    def _add_scripts(self, node: TableNode) -> None:
        """All the SQL that fills it."""
        declarations, ref, table, live = self._declarations, node.ref, node.declared, node.live
        declared_sql = table.sql if table else ()
        live_sql = live.view_query if live else None
        is_as_declared = live_sql is not None and live_sql.split() == " ".join(declared_sql).split()
        # Until the next build, a view gives what its live definition says.
        if live and live_sql and (live.names_view_columns or not is_as_declared):
            node.live_definition = DeclaredTable(ref, sql=(live_sql,))
            node.scripts.append((node.live_definition, ref))
        if table and declared_sql and not (is_as_declared and node.live_definition):
            author = declarations.families.author(ref)
            node.scripts.append((declarations.tables.get(author, table), author))
        node.scripts += ((writer, ref) for writer in declarations.sql.writers.get(ref, ()))

    def _foreseen(self, node: TableNode) -> Iterator[TableRef]:
        declared = self._declarations.tables
        yield from _untraced_inputs(node)
        for table, _ in node.scripts:
            if self._goes_by_upstreams(table):
                # Some are there only to order the build, and may read this table.
                yield from (ref for ref in table.upstreams if any(f"{ref.name}`" in sql for sql in table.sql))
                continue
            found = self._declarations.sql.mentioned_by(table)
            yield from [each.ref for each in found if each.certain or each.ref in declared]

    def _goes_by_upstreams(self, table: DeclaredTable) -> bool:
        """Offline, a table that is not foreseen costs no call, so the SQL is not worth searching for more."""
        return self._is_offline and bool(table.upstreams)

    def _trace(self, node: TableNode, ready: Container[TableRef]) -> list[TableRef]:
        """Trace a table, or else say which tables must come first."""
        reads = dict.fromkeys([*node.copies, *_untraced_inputs(node)])
        traces = [(table, self._trace_sql(table, name, node, reads)) for table, name in node.scripts]
        for table, trace in traces:
            if trace.gaps:
                reads |= dict.fromkeys([*table.upstreams, *self.may_read(table)])
        unforeseen = [ref for ref in reads if ref not in ready]
        if unforeseen:
            return unforeseen
        node.reads = list(reads)
        node.is_in_scope |= any(self.nodes[ref].exists for ref in self._declarations.origins(node.ref) if ref in reads)
        for _, trace in traces:
            node.gaps += trace.gaps
            node.sent |= trace.sent
            if trace.row and trace.matches:
                node.outputs.add_matches(trace.row, trace.matches)
            node.unseen_functions += trace.unseen_functions
            node.untraced_expressions += trace.untraced_expressions
        rows = [trace.row for _, trace in traces if trace.row]
        only_inputs = {trace.only_input for _, trace in traces if trace.row}
        node.only_input = only_inputs.pop() if len(only_inputs) == 1 else None
        live_trace = next((trace for table, trace in traces if table is node.live_definition), None)
        try:
            place_rows(node, rows, self.nodes)
            if live_trace and live_trace.row and not live_trace.gaps and (len(rows) > 1 or node.copies):
                node.served = Outputs()
                node.served.add_row(live_trace.row, node.live, node.declared)
        except Untraceable as error:
            node.gaps.append(TraceGap(str(error)))
        return []

    def _trace_sql(self, table: DeclaredTable, name: TableRef, node: TableNode, reads: dict[TableRef, None]) -> Trace:
        """What one table's or script's SQL puts in the node, which it knows by this name."""
        trace = self._follow(_request(table, name, node), reads)
        if trace.row and node.live and node.live.names_view_columns and table is node.live_definition:
            return named_by_position(trace, trace.row, node.live)
        is_own_sql = table.ref == name and bool(table.upstreams)
        if is_own_sql and not (trace.row or trace.gaps or self._is_no_table(table)):
            return trace._replace(gaps=(TraceGap("none of its statements is seen to fill it"),))
        return trace

    def _is_no_table(self, output: DeclaredTable) -> bool:
        """An operation's output can be a routine, or a trained model."""
        is_model = any(output.ref in trained_models(sql, output.ref) for sql in output.sql)
        return is_model or self._declarations.routines.is_defined(output.ref)

    def trace_script(self, script: DeclaredTable, *, with_schemas: bool) -> Trace:
        while True:
            reads: dict[TableRef, None] = {}
            trace = self._follow(Request(script.sql, script.ref, script.ref), reads, with_schemas)
            unforeseen = [ref for ref in reads if ref not in self._entered]
            if not (with_schemas and unforeseen):
                self._tracer.cache.save()
                return trace
            self.add(unforeseen, {})

    def _follow(self, request: Request, reads: dict[TableRef, None], with_schemas: bool = True) -> Trace:
        def read(ref: TableRef) -> Shape:
            reads[ref] = None
            return self._shape(ref) if with_schemas else Shape(ref)

        def function(ref: TableRef) -> Shape | None:
            return read(self._functions[ref]) if ref in self._functions else None

        lookups = Lookups(read, function, self._declarations.routines.definition, self._row_keys)
        return self._tracer.trace(request, lookups)

    def trace(
        self,
        sql: Iterable[str],
        target: TableRef,
        read: Callable[[TableRef], Value],
        home: TableRef,
        *,
        within: Surroundings | None = None,
        reads: Reads | None = None,
        merge_branches: Merge = merge,
    ) -> Trace:
        """Nothing is kept of it, as the job history requires."""
        from governance.sql.script import trace  # sqlglot is slow to load, and some projects have no SQL.

        def function(ref: TableRef) -> Value | None:
            return function_row(read(self._functions[ref])) if ref in self._functions else None

        routine = self._declarations.routines.definition
        return trace(
            sql,
            target,
            read,
            home=home,
            table_function=function,
            routine=routine,
            row_keys=self._row_keys,
            within=within,
            reads=reads,
            merge_branches=merge_branches,
        )

    def traced_again(self, node: TableNode, *, reads: Reads | None = None, merge_branches: Merge = merge) -> Outputs:
        """With a question that few tables raise, so the answer is not cached."""
        outputs = Outputs()
        for table, name in node.scripts:
            row = self.trace(table.sql, name, self.row, table.ref, reads=reads, merge_branches=merge_branches).row
            with suppress(Untraceable):
                outputs.add_row(row or ANY_COLUMNS, node.live, node.declared)
        return outputs

    def may_read(self, table: DeclaredTable) -> Iterator[TableRef]:
        """By the text alone, for SQL that cannot be traced in full."""
        declarations = self._declarations
        for each in declarations.sql.mentioned_through_routines(table):
            if each.likely or declarations.case_variant(each.ref) in declarations.tables:
                yield each.ref

    def row(self, ref: TableRef) -> Value:
        return self._shape(ref).row

    def _row_keys(self, ref: TableRef) -> tuple[RowKey, ...]:
        return row_keys(ref, self.nodes, self._declared_key)

    def _declared_key(self, ref: TableRef) -> tuple[str, ...]:
        table = self._declarations.declared(ref, exists=True)
        return (table.primary_key or table.inferred_primary_key or ()) if table else ()

    def _shape(self, ref: TableRef) -> Shape:
        node = self.nodes.get(ref)
        if node is None:
            return Shape(ref)
        if node.shape is None:
            node.shape = shape_of(node)
        return node.shape


def _version_functions(streams: Iterable[EventStream]) -> dict[TableRef, TableRef]:
    """dfe-analytics makes a function for each entity that gives the rows of its version table at some time."""
    functions = {}
    for stream in streams:
        for ref in stream.outputs:
            entity = ref.name.removesuffix(f"_version_{stream.name}")
            if entity != ref.name:
                functions[ref._replace(name=f"{entity}_at_{stream.name}")] = ref
    return functions


def _base_of(node: TableNode) -> TableRef | None:
    """A model goes by its own SQL. It may have been filled again since `dbt clone` copied it from production."""
    base, table = node.live and node.live.base, node.declared
    if not base or base == node.ref or base in node.copies:
        return None
    is_model = node.is_built or (table and (table.sql or table.upstreams or table.skip_sql_lineage))
    return None if is_model else base


def _untraced_inputs(node: TableNode) -> tuple[TableRef, ...]:
    """The tables that it reads through SQL that is missing or, for a view, skipped."""
    table = node.declared
    if table and (node.lacks_sql or (table.skip_sql_lineage and node.kind.is_view)):
        return table.upstreams
    return ()


def _request(table: DeclaredTable, name: TableRef, node: TableNode) -> Request:
    return Request(table.sql, name, table.ref, is_live=node.live is not None)


def _requests(node: TableNode) -> list[Request]:
    return [_request(table, name, node) for table, name in node.scripts]
