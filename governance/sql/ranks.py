"""A decile or a rank is a band of what its window is ordered by."""

from sqlglot import exp

from governance.sql import expressions, groups, queries
from governance.sql.names import path_of, unwrapped
from governance.sql.scopes import Scope
from governance.sql.values import CLEAN, Value, as_condition, record

BANDS = (exp.Ntile, exp.PercentRank, exp.CumeDist, exp.Rank, exp.DenseRank)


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
    clauses = map(select.args.get, ("where", "qualify"))
    tests = (each for each in unwrapped(clauses, (exp.Where, exp.Qualify, exp.Paren, exp.And)) if type(each) is exp.EQ)
    columns = [test.this for test in tests if type(test.this) is exp.Column and test.expression.is_int]
    if not (columns and row.fields):
        return row
    # WHERE cannot name what is selected.
    scopes = (queries.with_selected(scope, row) if each.find_ancestor(exp.Qualify) else scope for each in columns)
    values = (own.find(path_of(column)) for own, column in zip(scopes, columns, strict=True))
    fixed = set(map(id, values)) & scope.context.ranks.keys()
    if not fixed:
        return row
    return record(((name, Value(literal="1") if id(value) in fixed else value) for name, value in row.fields), [row])
