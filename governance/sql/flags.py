"""Flags and bands that are made without IF or CASE. Each shows whether one row's value passed a test."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from sqlglot import exp

from governance.sql import counts, equalities, expressions, groups, queries, row_tests
from governance.sql.gaps import with_sources
from governance.sql.homes import certain_home
from governance.sql.names import is_star, lower_path_of, path_of
from governance.sql.scopes import Scope
from governance.sql.values import CLEAN, CONDITION, Value, as_condition, merge, record

_AROUND_A_LIST = (exp.Subquery, exp.SetOperation, exp.Array, exp.Unnest)
_AROUND_A_TABLE = (exp.From, exp.Join, exp.CTE, exp.Create, exp.Insert, exp.Merge, exp.Exists, type(None))
_NO_FLAGS = (exp.Column, exp.Null, exp.CurrentDate, exp.CurrentDatetime, exp.CurrentTime, exp.CurrentTimestamp)


def of_exists(test: exp.Exists, scope: Scope) -> Value:
    """Only where each row of the query around it has its own answer."""
    return of_subquery(test.this, scope, if_correlated=True)


def of_subquery(query: exp.Expr, scope: Scope, *, if_correlated: bool = False) -> Value:
    """What decides whether it has rows."""
    select = query.unnest()
    if isinstance(select, exp.SetOperation):
        branches = (select.this, select.expression)
        rule = partial(of_subquery, if_correlated=if_correlated)
        inner = queries.with_ctes(select, scope)
        return as_condition(inner.deeper(rule, each) for each in branches)
    if "pipes" in select.args:
        return _of_pipe(select, scope)
    if not isinstance(select, exp.Select) or "from_" not in select.args or _only_joins_tables(select, scope):
        return CLEAN
    own = row_tests.Filter(queries.scope_of(select, scope), select, queries.joins_of(select))
    if if_correlated and not _is_correlated(select, own.scope):
        return CLEAN
    if select.args.get("having") or select.args.get("qualify"):
        with scope.context.looking_up():
            own.row = queries.selected(select, own.scope)
    return _passed(select, own)


def _of_pipe(query: exp.Expr, scope: Scope) -> Value:
    """One that cannot be traced leaves no filter, and may have tested anything in its reach."""
    value = expressions.evaluate(query, scope)
    own = scope.context.filters.get(id(query))
    return _passed(query, own) if own else value


def _only_joins_tables(select: exp.Select, scope: Scope) -> bool:
    """Then its tables need not be looked up."""
    joins = queries.joins_of(select)
    items = [select.args["from_"].this, *(join.this for join in joins)]
    conditions = [*map(select.args.get, ("where", "having", "qualify")), *(join.args.get("on") for join in joins)]
    are_stored = all(isinstance(item, exp.Table) and item.db for item in items)
    return are_stored and not row_tests.tests_in(conditions, scope)


def _passed(select: exp.Expr, own: row_tests.Filter) -> Value:
    """Less what every row of the query around it has passed too."""
    around = own.scope.context.filters.get(id(select.parent_select))
    return row_tests.passed(row_tests.only_in([own], around.inputs if around else (), own.scope))


def in_expression(select: exp.Expr, own: row_tests.Filter) -> Value:
    """The row of a select, with its tests wherever an expression around it can show them."""
    whole: exp.Expr = select
    while isinstance(whole.parent, _AROUND_A_LIST):
        whole = whole.parent
    user = whole.parent
    if isinstance(user, _AROUND_A_TABLE):
        return own.row
    is_list = isinstance(user, exp.In) and whole.arg_key in ("query", "unnest")
    if is_list or (isinstance(user, exp.Is) and _is_correlated(select, own.scope)):
        return with_sources(own.row, _passed(select, own).sources)
    if isinstance(user, exp.ArraySize) and _is_correlated(select, own.scope):
        return with_sources(own.row, counts.as_length(_passed(select, own)).sources)
    return _with_flags(select, own)


def _with_flags(select: exp.Expr, own: row_tests.Filter) -> Value:
    """The row of a subquery whose value is taken."""
    if own.row.fields is None or any(map(is_star, select.expressions)):
        return own.row
    shown = [_shown_by(item, select, own) for item in select.expressions]
    if not any(each.sources for each in shown):
        return own.row
    if queries.is_value_table(select) and len(shown) == 1:
        return with_sources(own.row, shown[0].sources)
    pairs = zip(own.row.fields, shown, strict=True)
    return record((name, with_sources(value, each.sources)) for (name, value), each in pairs)


def _shown_by(item: exp.Expr, select: exp.Expr, own: row_tests.Filter) -> Value:
    """What an item of a subquery shows of its tests, if it is a constant or a count."""
    aggregates = (each for each in item.find_all(*counts.MAY_COUNT) if each.parent_select is select)
    counted = [each for each in aggregates if counts.is_count(each, own.scope)]
    if not (counted or is_constant(item)) or not _is_correlated(select, own.scope):
        return CLEAN
    tested = as_condition([_passed(select, own), *(counts.tested(each, own.scope) for each in counted)])
    if not counted or "from_" not in select.args or queries.gives_values(select.args["from_"].this, own.scope):
        return tested
    return groups.of_one_row(tested, groups.keys_in(_picked_columns(select, own.scope), own.scope))


def _picked_columns(select: exp.Expr, inner: Scope) -> Value:
    """Those that its WHERE holds equal to another column. They pick its rows as a GROUP BY would."""
    pairs = equalities.equal_sides((), select.args.get("where"))
    sides = [side for pair in pairs if all(isinstance(each, exp.Column) for each in pair) for side in pair]
    return record(("", inner.find(path_of(side)) or CLEAN) for side in sides if not _is_outer(side, inner))


def of_null_test(operand: exp.Expr, scope: Scope) -> Value:
    """Whether a value is missing says nothing of it, but shows any test of another column that left it out."""
    if type(operand) is exp.Column:  # Most, quickly. An unknown column is no gap here.
        value = scope.find(path_of(operand)) or CLEAN
        return _chosen_by(value) if not value.null_by or _has_default(operand) else _left_out_by(value)
    if operand.find(exp.If, exp.Case, exp.Query):
        return _left_out_by(expressions.evaluate(operand, scope))
    return as_condition(of_null_test(each, scope) for each in operand.find_all(exp.Column) if not each.is_star)


def is_chosen(column: exp.Expr, scope: Scope) -> bool:
    """Whether a test of another column may have left it NULL."""
    value = scope.find(path_of(column)) or CLEAN
    return bool(value.null_by or _chosen_by(value).sources)


def _has_default(column: exp.Expr) -> bool:
    """As in IF(x IS NULL, 0, x), which is a COALESCE."""
    choice = column.find_ancestor(exp.If, exp.Select)
    if not isinstance(choice, exp.If):
        return False
    otherwise = choice.parent.args.get("default") if isinstance(choice.parent, exp.Case) else choice.args.get("false")
    results = filter(None, (choice.args.get("true"), otherwise))
    return any(each == column for result in results for each in result.find_all(exp.Column))


def _left_out_by(value: Value) -> Value:
    return merge(_chosen_by(value), row_tests.passed(value.null_by))


def _chosen_by(value: Value) -> Value:
    """Less a test of the value itself, which mostly turns blanks into NULL."""
    tests = [source for source in value.sources if source.use is CONDITION]
    if not tests:
        return CLEAN
    given = {source.column for source in value.sources if source.use is not CONDITION}
    return Value(frozenset(source for source in tests if source.column not in given))


def is_constant(assigned: exp.Expr) -> bool:
    """SET x = TRUE WHERE ... is SET x = IF(..., TRUE, x). Erasing a value, or noting the time, is not taken so."""
    return assigned.find(*_NO_FLAGS) is None


def of_conditions(conditions: Sequence[exp.Expr | None], items: Sequence[exp.Expr], scope: Scope) -> Value:
    """What decides whether an UPDATE or a MERGE sets a row."""
    sources = (each for item in items for each in row_tests.of_item(item, scope))
    own = row_tests.tested_by(row_tests.tests_in(conditions, scope), scope)
    return merge(own, row_tests.passed(row_tests.upstream(sources, scope)))


def _is_correlated(select: exp.Expr, inner: Scope) -> bool:
    if "from_" not in select.args:
        return "pipes" in select.args or "where" in select.args
    if queries.gives_values(select.args["from_"].this, inner):
        return True
    columns = [each for each in select.find_all(exp.Column) if not each.is_star]
    if any(_is_outer(each, inner) for each in columns):
        return True
    # Without schemas, a bare name in an equality may be the outer query's.
    are_placed = all(certain_home(lower_path_of(each), inner) for each in columns)
    tests = row_tests.parts([select.args.get("where")])
    return not are_placed and any(row_tests.is_join(each, inner) for each in tests)


def _is_outer(column: exp.Expr, inner: Scope) -> bool:
    home = certain_home(lower_path_of(column), inner)
    return bool(home and home.level)
