"""The tests that a row has passed, in its own query and in the CTEs and subqueries before that.

Few queries turn them into a value, so they are traced only when one does.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlglot import exp

from governance.reach import reachable
from governance.sql import expressions, flags, keys, queries
from governance.sql.homes import certain_home
from governance.sql.names import lower_path_of, path_of, range_name, unwrapped
from governance.sql.scopes import Names, Scope
from governance.sql.values import CLEAN, Value, as_condition

Conditions = Iterable[exp.Expr | None]

_CONNECTIVES = (exp.Where, exp.Having, exp.Qualify, exp.Paren, exp.And, exp.Or, exp.Not)
_LATE = ("having", "qualify")
_EQUALITIES = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ)
_BLANK = exp.Literal.string("")


@dataclass(eq=False)
class RowTest:
    """One condition that a row must meet."""

    condition: exp.Expr
    scope: Scope
    names: Names | None
    where: exp.Expr | None = None
    """The whole clause, which may pick the key of a value that is tested."""
    _value: Value | None = None

    def value(self) -> Value:
        # No cached_property: its lock would stop a deep trace, which goes on in a new thread.
        if self._value is None:
            with self.scope.context.recalling(self.names):
                tested = tested_by(tests_in([self.condition], self.scope), self.scope)
                self._value = keys.picked_by(self.where, tested, self.scope)
        return self._value


class Filter:
    """What one select, pipe operator or statement asks of its rows."""

    def __init__(
        self,
        scope: Scope,
        clauses: exp.Expr | None,
        joins: Sequence[exp.Expr] = (),
        *,
        before: Sequence[Filter] = (),
        condition: exp.Expr | None = None,
    ) -> None:
        """`clauses` has its FROM, WHERE, HAVING and QUALIFY. `condition` is one that stands elsewhere."""
        self.scope = scope
        self.clauses = clauses
        self.row = CLEAN
        """What is selected, once that is known. HAVING and QUALIFY may name it."""
        self._names = scope.context.names
        self._condition = condition
        self._joins = [join for join in joins if _drops_rows(join, self._clause("where"), scope)]
        first = self._clause("from_")
        items = [first.this, *(join.this for join in self._joins)] if first else []
        self.inputs = [*before, *(each for item in items for each in of_item(item, scope))]

    @property
    def is_one_row(self) -> bool:
        return isinstance(self.clauses, exp.Select) and not self._clause("from_") and not self._clause("pipes")

    def _clause(self, name: str) -> exp.Expr | None:
        return self.clauses.args.get(name) if self.clauses else None

    @cached_property
    def tests(self) -> list[RowTest]:
        where = self._clause("where")
        early = [where, self._condition, *(join.args.get("on") for join in self._joins)]
        late = list(filter(None, map(self._clause, _LATE)))
        with self.scope.context.recalling(self._names):
            found = among(early, self.scope, where)
            if late:
                found += among(late, queries.with_selected(self.scope, self.row))
        return found


def among(conditions: Conditions, scope: Scope, where: exp.Expr | None = None) -> list[RowTest]:
    tests = (each for each in conjuncts(conditions) if tests_in([each], scope))
    return [RowTest(each, scope, scope.context.names, where) for each in tests]


def conjuncts(conditions: Conditions) -> Iterator[exp.Expr]:
    return unwrapped(conditions, (exp.Where, exp.Having, exp.Qualify, exp.Paren, exp.And))


def _drops_rows(join: exp.Expr, where: exp.Expr | None, scope: Scope) -> bool:
    """An outer join does so only through a WHERE that names its optional side."""
    if not join.args.get("side"):
        return True
    alias = range_name(join.this)
    homes = (certain_home(lower_path_of(each), scope) for each in columns_in(where, scope)) if where else ()
    return any(home and home.aliases == (alias,) for home in homes)


def of_query(query: exp.Expr, scope: Scope) -> list[Filter]:
    """Of one that has been traced: its own, or that of each branch."""
    found, pending = [], [query]
    while pending:  # A long chain of unions is a deep tree.
        node = pending.pop()
        if id(node) in scope.context.filters:
            found.append(scope.context.filters[id(node)])
        elif isinstance(node, exp.SetOperation | exp.Subquery | exp.Paren):
            pending += filter(None, (node.this, node.expression))
    return found


def of_item(item: exp.Expr, scope: Scope) -> list[Filter]:
    """Of an item of a FROM clause. A stored table or a view has none, since anyone can list its rows."""
    if not isinstance(item, exp.Table):
        return of_query(item, scope)
    if item.db.upper() not in ("", "_SESSION"):
        return []
    cte = scope.cte_query(item.name)
    return of_query(cte, scope) if cte else scope.context.temporary_filters.get(item.name.lower(), [])


def note_temporary(name: str, filters: Sequence[Filter], scope: Scope) -> None:
    """Of a statement that fills a temporary table, or deletes from it."""
    noted = scope.context.temporary_filters
    earlier = noted.get(name)
    # Each refers to the last, and does not repeat all before it.
    noted[name] = [Filter(scope, None, before=[*earlier, *filters])] if earlier else list(filters)


def upstream(filters: Iterable[Filter], scope: Scope) -> list[RowTest]:
    """The tests of these, and of all before them."""
    found = reachable(filters, lambda each: each.inputs)
    scope.context.spend(len(found) // 10)
    return [test for each in found for test in each.tests]


def only_in(filters: Iterable[Filter], others: Iterable[Filter], scope: Scope) -> list[RowTest]:
    own = upstream(filters, scope)
    return not_among(own, upstream(others, scope)) if own else []


def not_among(tests: Iterable[RowTest], others: Sequence[RowTest]) -> list[RowTest]:
    """A test that both sides have passed does not tell them apart, even if each has it written out."""
    shared = set(others)
    alike = {each.condition: each for each in others}

    def is_repeated(test: RowTest) -> bool:
        other = alike.get(test.condition)
        return other is not None and other.value() == test.value()

    return [each for each in tests if each not in shared and not is_repeated(each)]


def passed(tests: Iterable[RowTest]) -> Value:
    return as_condition([each.value() for each in tests])


def tests_in(conditions: Conditions, scope: Scope) -> list[exp.Expr]:
    """Less the joins, and the commonest filters, which say nothing of a value."""
    return [part for part in parts(conditions) if not (_says_nothing(part, scope) or is_join(part, scope))]


def _says_nothing(test: exp.Expr, scope: Scope) -> bool:
    left, right = test.args.get("this"), test.args.get("expression")
    if isinstance(test, exp.Is) and isinstance(right, exp.Null) and type(left) is exp.Column:
        return not flags.is_chosen(left, scope)
    if isinstance(test, exp.NEQ) and right == _BLANK:
        column = left.this if isinstance(left, exp.Coalesce | exp.Trim) else left
        return type(column) is exp.Column and _is_as_stored(column, scope) and not flags.is_chosen(column, scope)
    return isinstance(left, exp.Window) and isinstance(right, exp.Literal) and _drops_repeats(left)


def _drops_repeats(window: exp.Window) -> bool:
    """A filter on it keeps the first rows of each partition, most often each one's latest version."""
    is_rank = isinstance(window.this, exp.Rank | exp.DenseRank) and bool(window.args.get("partition_by"))
    return isinstance(window.this, exp.RowNumber) or (is_rank and isinstance(window.parent, exp.EQ))


def _is_as_stored(column: exp.Expr, scope: Scope) -> bool:
    return all(source.is_same_value for source in (scope.find(path_of(column)) or CLEAN).sources)


def tested_by(tests: Iterable[exp.Expr], scope: Scope) -> Value:
    return as_condition(_tested(test, scope) for test in tests)


def _tested(test: exp.Expr, scope: Scope) -> Value:
    if isinstance(test, exp.In) and test.args.get("query") and any(columns_in(test.this, scope)):
        return scope.deeper(flags.of_subquery, test.args["query"])  # Its left side is only joined to the list.
    if isinstance(test, exp.Except):
        return scope.deeper(flags.of_subquery, test.expression)
    return expressions.evaluate(test, scope)


def parts(conditions: Conditions) -> Iterator[exp.Expr]:
    return unwrapped(conditions, _CONNECTIVES)


def is_join(test: exp.Expr, scope: Scope) -> bool:
    """Whether it only asks if two columns are equal."""
    return isinstance(test, _EQUALITIES) and all(any(columns_in(side, scope)) for side in test.iter_expressions())


def columns_in(expression: exp.Expr, scope: Scope) -> Iterator[exp.Column]:
    """Less variables, and those of its subqueries."""
    for part in expression.walk(prune=lambda node: isinstance(node, exp.Query)):
        if isinstance(part, exp.Column) and not part.is_star and part.name.lower() not in scope.context.variables:
            yield part
