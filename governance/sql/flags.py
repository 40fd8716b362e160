"""Flags and bands that are made without IF or CASE. Each shows whether one row's value passed a test."""

from collections.abc import Iterable, Iterator
from functools import partial

from sqlglot import exp

from governance.sql import expressions, groups, keys, queries
from governance.sql.gaps import with_sources
from governance.sql.homes import certain_home
from governance.sql.names import lower_path_of
from governance.sql.scopes import Scope
from governance.sql.values import CLEAN, Value, as_condition

Conditions = Iterable[exp.Expr | None]

_BANDS = (exp.Ntile, exp.PercentRank, exp.CumeDist)
_AROUND_A_LIST = (exp.Subquery, exp.SetOperation, exp.Array, exp.Unnest)
_CONNECTIVES = (exp.Where, exp.Having, exp.Qualify, exp.Paren, exp.And, exp.Or, exp.Not)
_EQUALITIES = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ)
_NO_FLAGS = (exp.Column, exp.Null, exp.CurrentDate, exp.CurrentDatetime, exp.CurrentTime, exp.CurrentTimestamp)


def of_exists(test: exp.Exists, scope: Scope) -> Value:
    """Only where each row of the query around it has its own answer."""
    return _of_subquery(test.this, scope, if_correlated=True)


def in_list(select: exp.Select, row: Value, scope: Scope) -> Value:
    """The row of a select. If that is the list of an IN, its tests decide the answer."""
    whole: exp.Expr = select
    while isinstance(whole.parent, _AROUND_A_LIST):
        whole = whole.parent
    if not (isinstance(whole.parent, exp.In) and whole.arg_key in ("query", "unnest")):
        return row
    tests = tested_by(_conditions(select), scope)
    late_tests = tested_by(map(select.args.get, ("having", "qualify")), queries.with_selected(scope, row))
    return with_sources(row, tests.sources | late_tests.sources)


def of_window(window: exp.Window, scope: Scope) -> Value:
    """A decile is a band of what the window is ordered by."""
    select = window.parent_select if isinstance(window.this, _BANDS) else None
    order = groups.window_clause(window, "order", select) if select else None
    return as_condition([expressions.evaluate(each.this, scope) for each in order.expressions]) if order else CLEAN


def is_flag(assigned: exp.Expr) -> bool:
    """SET x = TRUE WHERE ... is SET x = IF(..., TRUE, x). Erasing a value, or noting the time, is not taken so."""
    return assigned.find(*_NO_FLAGS) is None


def tested_by(conditions: Conditions, scope: Scope) -> Value:
    return as_condition(_tested(part, scope) for part in _parts(conditions) if not _is_join(part, scope))


def _tested(test: exp.Expr, scope: Scope) -> Value:
    if isinstance(test, exp.In) and test.args.get("query"):
        return _of_subquery(test.args["query"], scope)  # Its left side is only joined to the list.
    return expressions.evaluate(test, scope)


def _of_subquery(query: exp.Expr, scope: Scope, *, if_correlated: bool = False) -> Value:
    select = query.unnest()
    if isinstance(select, exp.SetOperation):
        branches = (select.this, select.expression)
        rule = partial(_of_subquery, if_correlated=if_correlated)
        inner = queries.with_ctes(select, scope)
        return as_condition(inner.deeper(rule, each) for each in branches)
    if not isinstance(select, exp.Select) or "from_" not in select.args or "pipes" in select.args:
        return CLEAN
    conditions = _conditions(select)
    if all(_is_join(part, scope) for part in _parts(conditions)):
        return CLEAN
    inner = queries.scope_of(select, scope)
    if if_correlated and not _is_correlated(select, inner):
        return CLEAN
    return keys.picked_by(select.args.get("where"), tested_by(conditions, inner), inner)


def _conditions(select: exp.Select) -> list[exp.Expr | None]:
    return [select.args.get("where"), *(join.args.get("on") for join in select.args.get("joins") or ())]


def _parts(conditions: Conditions) -> Iterator[exp.Expr]:
    pending = list(filter(None, conditions))
    while pending:
        part = pending.pop()
        if isinstance(part, _CONNECTIVES):
            pending += part.iter_expressions()
        else:
            yield part


def _is_join(test: exp.Expr, scope: Scope) -> bool:
    """Whether it only asks if two columns are equal."""
    return isinstance(test, _EQUALITIES) and all(_has_column(side, scope) for side in test.iter_expressions())


def _has_column(side: exp.Expr, scope: Scope) -> bool:
    parts = side.walk(prune=lambda node: isinstance(node, exp.Query))
    return any(isinstance(part, exp.Column) and part.name.lower() not in scope.context.variables for part in parts)


def _is_correlated(select: exp.Select, inner: Scope) -> bool:
    if queries.gives_values(select.args["from_"].this, inner):
        return True
    homes = [certain_home(lower_path_of(each), inner) for each in select.find_all(exp.Column) if not each.is_star]
    if any(home.level for home in homes if home):
        return True
    # Without schemas, a bare name in an equality may be the outer query's.
    return not all(homes) and any(_is_join(part, inner) for part in _parts([select.args.get("where")]))
