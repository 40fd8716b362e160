"""A decile or a rank is a band of what its window is ordered by."""

from sqlglot import exp

from governance.sql import expressions, groups, queries, row_tests
from governance.sql.names import path_of
from governance.sql.scopes import Scope
from governance.sql.values import CLEAN, Value, as_condition, record

BANDS = (exp.Ntile, exp.PercentRank, exp.CumeDist, exp.Rank, exp.DenseRank)
_FIRST = exp.Literal.number(1)


def of_window(window: exp.Window, scope: Scope) -> Value:
    select = window.parent_select
    order = groups.window_clause(window, "order", select) if select else None
    if not order:
        return CLEAN
    rank = as_condition([expressions.evaluate(each.this, scope) for each in order.expressions])
    if rank.sources:
        scope.context.ranks[id(rank)] = rank
    return rank


def without_fixed(row: Value, select: exp.Expr, scope: Scope) -> Value:
    """After `QUALIFY rank = 1`, the rank is the same in every row."""
    if not scope.context.ranks:
        return row
    tests = row_tests.conjuncts(map(select.args.get, ("where", "qualify")))
    columns = (test.this for test in tests if type(test) is exp.EQ and test.expression == _FIRST)
    fixed = {id(_only_value(each, row, scope)) for each in columns if type(each) is exp.Column}
    fixed &= scope.context.ranks.keys()
    if not (fixed and row.fields):
        return row
    return record(((name, Value(literal="1") if id(value) in fixed else value) for name, value in row.fields), [row])


def _only_value(column: exp.Expr, row: Value, scope: Scope) -> Value | None:
    """None in a self-join, where the same value also stands for another row's."""
    sees_selected = column.find_ancestor(exp.Qualify)
    value = (queries.with_selected(scope, row) if sees_selected else scope).find(path_of(column))
    having = [item for item in scope.ranges.values() if any(each is value for _, each in item.fields or ())]
    return value if len(having) < 2 else None
