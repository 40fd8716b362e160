"""What names mean at one point of a query, and what a whole trace has to remember."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

from governance.model import ColumnRef, TableRef
from governance.sql.nesting import LEVELS_A_STACK, MAX_NESTING, on_new_stack
from governance.sql.shapes import RowKey
from governance.sql.values import CLEAN, Merge, Source, Unbounded, Untraceable, Value, merge

if TYPE_CHECKING:
    from sqlglot import exp

    from governance.sql.row_tests import Filter

MAX_STEPS = 2_000_000


class TraceGap(NamedTuple):
    """Why a trace may have missed a source."""

    reason: str
    needs_schema: bool = False
    hides_reads: bool = False
    """It runs SQL that is kept elsewhere, so not even the tables that it reads are known."""
    escapes: bool = False
    """It may put values in a table that the SQL does not name plainly."""
    bare_table: str = ""
    """The table that it reads without naming a dataset, if that is the reason."""


@dataclass
class Reads:
    """What a statement reads besides the values that it gives."""

    filtered: set[Source] = field(default_factory=set)
    joined: set[Source] = field(default_factory=set)
    has_gaps: bool = False


class Names(NamedTuple):
    """What the names in a statement mean when it runs. A later statement may change that."""

    home: TableRef
    variables: dict[str, Value]
    temporary: dict[str, Value]
    temporary_filters: dict[str, list[Filter]]


@dataclass
class Context:
    home: TableRef
    """The table whose SQL this is. It completes names that lack a project or a dataset."""
    table: Callable[[TableRef], Value]
    table_function: Callable[[TableRef], Value | None]
    routine: Callable[[TableRef], str | None]
    """The statement, anywhere in the project, that defines a persistent function."""
    row_keys: Callable[[TableRef], tuple[RowKey, ...]]
    temporary: dict[str, Value] = field(default_factory=dict)
    temporary_filters: dict[str, list[Filter]] = field(default_factory=dict)
    """Those of the statements that fill each temporary table, or delete from it."""
    names: Names | None = None
    """Of the statement that is being traced."""
    created: dict[TableRef, Value] = field(default_factory=dict)
    variables: dict[str, Value] = field(default_factory=dict)
    temporary_functions: dict[str, exp.Create] = field(default_factory=dict)
    functions: dict[TableRef, exp.Create] = field(default_factory=dict)
    unseen_functions: dict[TableRef, None] = field(default_factory=dict)
    """Those that are called, but whose bodies are not at hand."""
    sent: set[Source] = field(default_factory=set)
    """The sources of the arguments of remote functions."""
    may_send: bool = False
    """The text calls a function with a dot in its name, as any that leaves BigQuery has."""
    join_keys: set[ColumnRef] = field(default_factory=set)
    """The stored columns that any query so far holds equal to others."""
    row_counts: frozenset[Source] = frozenset()
    """What the number of rows is computed from, in any query so far that is not part of an expression."""
    row_tables: frozenset[TableRef] = frozenset()
    """The stored tables that those queries take their rows from. Any other is only looked up."""
    unseen_table_functions: set[TableRef] = field(default_factory=set)
    """Table functions whose bodies are not at hand, each of which is a gap already."""
    gaps: list[TraceGap] = field(default_factory=list)
    untraced_expressions: list[str] = field(default_factory=list)
    """Why each expression that gave Use.UNTRACED sources could not be traced."""
    table_rows: dict[int, Value] = field(default_factory=dict)
    """By id: the rows that are one table's, unchanged."""
    filters: dict[int, Filter] = field(default_factory=dict)
    """By the id of each query so far."""
    ranks: dict[int, Value] = field(default_factory=dict)
    """By id: the columns that are a row's rank."""
    has_null_by: bool = False
    """Some value holds tests that are still to be traced, and so holds this context."""
    elements: Iterator[int] = field(default_factory=lambda: count(1))
    reads: Reads | None = None
    """Given one, a value has as sources all the columns that it names, and the other clauses are noted there."""
    merge_branches: Merge = merge
    """Makes one column of a union from that of each side."""
    steps: int = 0
    depth: int = 0

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise Unbounded(f"it is past the limit of {MAX_STEPS:,} steps")

    @contextmanager
    def looking_up(self) -> Iterator[None]:
        """For a query whose rows are not those of any table."""
        around = self.row_counts, self.row_tables
        self.row_counts = frozenset()
        try:
            yield
        finally:
            self.row_counts, self.row_tables = around

    def forget(self) -> None:
        """Drop all that may refer back to it."""
        for held in (
            self.filters,
            self.temporary_filters,
            self.temporary,
            self.created,
            self.variables,
            self.table_rows,
        ):
            held.clear()
        self.names = None

    def note_names(self, words: Sequence[str]) -> None:
        """As a statement with these words starts."""
        self.names = Names(
            self.home,
            {word: self.variables[word] for word in words if word in self.variables},
            {word: self.temporary[word] for word in words if word in self.temporary},
            {word: self.temporary_filters[word] for word in words if word in self.temporary_filters},
        )

    @contextmanager
    def recalling(self, names: Names | None) -> Iterator[None]:
        """For a part of an earlier statement that is traced only now."""
        now = self.names, self.home, self.variables, self.temporary, self.temporary_filters
        if names and names is not self.names:
            self.names, self.home, self.temporary_filters = names, names.home, names.temporary_filters
            self.variables = self.variables | names.variables
            self.temporary = self.temporary | names.temporary
        try:
            yield
        finally:
            self.names, self.home, self.variables, self.temporary, self.temporary_filters = now

    def note_gap(self, reason: str, *, needs_schema: bool = False, hides_reads: bool = False) -> None:
        self.gaps.append(TraceGap(reason, needs_schema, hides_reads))


@dataclass
class Scope:
    context: Context
    outer: Scope | None = None
    ctes: dict[str, Value] = field(default_factory=dict)
    ranges: dict[str, Value] = field(default_factory=dict)
    """By the alias of each item of the FROM clause."""
    row: Value = field(default_factory=lambda: Value(fields=(), depth=1))
    """What * gives."""
    hides_outer: bool = True
    cte_queries: dict[str, exp.Expr | None] = field(default_factory=dict)
    value_columns: dict[str, set[str]] = field(default_factory=dict)
    """By the alias of each pipe subquery, the columns that are rows of value tables. * gives their fields."""
    matched_names: dict[tuple[str, ...], Value] = field(default_factory=dict)
    """What a join holds equal to a column whose table is not known, by each qualified name that it may have."""
    is_joined_to_subquery: bool = False
    lengths: Value = field(default_factory=Value)
    """What the number of rows is computed from, where the FROM clause has an array like GENERATE_ARRAY(1, x)."""

    def deeper(self, rule: Callable[[Any, Scope], Value], node: exp.Expr) -> Value:
        """Trace what is nested one level further in."""
        context = self.context
        if context.depth >= MAX_NESTING:
            raise Untraceable(f"its SQL is nested past the limit of {MAX_NESTING:,} levels")
        context.depth += 1
        try:
            return rule(node, self) if context.depth % LEVELS_A_STACK else on_new_stack(partial(rule, node, self))
        finally:
            context.depth -= 1

    def for_ctes(self) -> Scope:
        """For a query that sees the same CTEs as this one, but none of its columns."""
        return Scope(self.context, self.outer)

    def with_cte(self, name: str, row: Value, query: exp.Expr | None) -> Scope:
        """A new scope, since a filter that is traced later must see only the CTEs before its own."""
        queries = {**self.cte_queries, name: query}
        return Scope(self.context, self.outer, {**self.ctes, name: row}, cte_queries=queries)

    def as_it_stands(self) -> Scope:
        """For a test that is traced after later joins or pipe operators have changed this scope."""
        return replace(self, ranges=dict(self.ranges))

    def inner(self) -> Scope:
        return Scope(self.context, self)

    def for_subquery(self) -> Scope:
        """For a subquery in the FROM clause, which sees its neighbours only in some kinds of join."""
        return Scope(
            self.context, self.outer, self.ctes, self.ranges, self.row, hides_outer=False, cte_queries=self.cte_queries
        )

    def outwards(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    def cte(self, name: str) -> Value | None:
        scope = self._with_cte(name.lower())
        return scope.ctes[name.lower()] if scope else None

    def cte_query(self, name: str) -> exp.Expr | None:
        scope = self._with_cte(name.lower())
        return scope.cte_queries.get(name.lower()) if scope else None

    def _with_cte(self, key: str) -> Scope | None:
        return next((scope for scope in self.outwards() if key in scope.ctes), None)

    def parameter(self, name: str) -> Value | None:
        """An argument of the function whose body this is."""
        *_, outermost = self.outwards()
        return outermost.ranges.get(name.lower())

    def has_column(self, name: str) -> bool:
        return any(scope.row.listed(name) for scope in self.outwards())

    def has_record(self, name: str) -> bool:
        """Whether a path in a FROM clause that starts with this name leads to an array, not to a table."""
        for scope in self.outwards():
            if name.lower() in scope.ranges or (scope.row.listed(name) or CLEAN).fields:
                return True
        return False

    def find(self, path: list[str]) -> Value | None:
        """What a dotted name means. Where a row is open, that is everything that it could mean."""
        key = path[0].lower()
        if len(path) == 1 and self.hides_outer and key not in self.ranges:
            column = self.row.listed(key)
            if column:
                return column  # Most names, quickly.
        if len(path) == 2 and self.hides_outer and key in self.ranges:
            column = self.ranges[key].listed(path[1])
            if column:
                return column
        found = None
        for candidate, is_certain in self._candidates(key, path[0]):
            value: Value | None = candidate
            for name in path[1:]:
                value = value and value.get(name)
            if value:
                found = merge(found, value) if found else value
                if is_certain:
                    break
        return found

    def _fields_of_values(self, name: str) -> Iterator[Value]:
        """After a join, a field of one of `value_columns` can be named bare."""
        for column in set().union(*self.value_columns.values()):
            row = self.row.listed(column) or CLEAN
            found = row.get(name) if row.fields or row.open else None
            if found:
                yield found

    def _candidates(self, key: str, name: str) -> Iterator[tuple[Value, bool]]:
        for scope in self.outwards():
            # BigQuery prefers a range variable to a column of the same name.
            if key in scope.ranges:
                yield scope.ranges[key], scope.hides_outer
            listed = scope.row.listed(key)
            if listed:
                yield listed, scope.hides_outer
            elif scope.row.open:
                yield scope.row.unlisted(name), False
            if not listed and scope.value_columns:
                yield from ((each, False) for each in scope._fields_of_values(name))
        if key in self.context.variables:
            yield self.context.variables[key], True
