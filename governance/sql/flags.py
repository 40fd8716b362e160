"""Flags and bands that are made without IF or CASE. Each tells how one row's value fared in a test."""

from collections.abc import Iterator
from typing import TypeGuard

from sqlglot import exp

from governance.sql import expressions, groups, keys, queries
from governance.sql.homes import certain_home
from governance.sql.names import path_of
from governance.sql.scopes import Scope
from governance.sql.values import CLEAN, Value, as_condition

_BANDS = (exp.Ntile, exp.PercentRank, exp.CumeDist)
_CONNECTIVES = (exp.Where, exp.Paren, exp.And, exp.Or, exp.Not)


def of_subquery(test: exp.Exists | exp.In, scope: Scope) -> Value:
    """EXISTS or IN, where each row of the query around it has its own answer."""
    query = test.this if isinstance(test, exp.Exists) else test.args.get("query")
    select = query.unnest() if query else None
    if not isinstance(select, exp.Select) or "from_" not in select.args or "pipes" in select.args:
        return CLEAN
    where = select.args.get("where")
    if not any(_tests(where)):
        return CLEAN
    inner = queries.scope_of(select, scope)
    if isinstance(test, exp.Exists) and not _is_correlated(select, inner):
        return CLEAN
    return keys.picked_by(where, tested_by(where, inner), inner)


def of_assignment(value: exp.Expr, conditions: list[exp.Expr | None], scope: Scope) -> Value:
    """SET x = TRUE WHERE ... is SET x = IF(..., TRUE, x)."""
    if not isinstance(value, exp.Literal | exp.Boolean):
        return CLEAN
    return as_condition(tested_by(each, scope) for each in conditions)


def of_window(window: exp.Window, scope: Scope) -> Value:
    """A decile is a band of what the window is ordered by."""
    select = window.parent_select
    if not (select and isinstance(window.this, _BANDS)):
        return CLEAN
    order = groups.window_clause(window, "order", select)
    return as_condition([expressions.evaluate(each.this, scope) for each in order.expressions]) if order else CLEAN


def tested_by(condition: exp.Expr | None, scope: Scope) -> Value:
    return as_condition(
        of_subquery(test, scope) if _has_subquery(test) else expressions.evaluate(test, scope)
        for test in _tests(condition)
    )


def _tests(condition: exp.Expr | None) -> Iterator[exp.Expr]:
    """Less those that compare columns with each other, as a join does."""
    pending = [condition] if condition else []
    while pending:
        test = pending.pop()
        if isinstance(test, _CONNECTIVES):
            pending += test.iter_expressions()
        elif _has_subquery(test) or sum(map(_has_column, test.iter_expressions())) < 2:
            yield test


def _has_subquery(test: exp.Expr) -> TypeGuard[exp.Exists | exp.In]:
    return isinstance(test, exp.Exists) or (isinstance(test, exp.In) and bool(test.args.get("query")))


def _has_column(operand: exp.Expr) -> bool:
    return operand.find(exp.Column) is not None


def _is_correlated(select: exp.Select, inner: Scope) -> bool:
    if queries.gives_values(select.args["from_"].this, inner):
        return True
    columns = (each for each in select.find_all(exp.Column) if not each.is_star)
    homes = (certain_home(tuple(map(str.lower, path_of(each))), inner) for each in columns)
    return any(home.level for home in homes if home)
