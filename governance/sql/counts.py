"""Counts, which say how many values there are and not what they are."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from sqlglot import exp

from governance.sql import expressions, groups, row_tests
from governance.sql.names import path_of
from governance.sql.scopes import Scope
from governance.sql.values import CLEAN, Use, Value, as_condition, computed, merge

_TESTS = (exp.Predicate, exp.Not, exp.And, exp.Or, exp.RegexpLike, exp.StartsWith, exp.EndsWith, exp.Contains)
_NULL_BY_VALUE = (exp.Nullif, exp.And, exp.Or)
"""Whether these give NULL depends on their operands' values."""
COUNTS = (exp.Count, exp.CountIf, exp.ApproxDistinct)
_SUMS = (exp.Sum, exp.Avg)
MAY_COUNT = (*COUNTS, *_SUMS)
_MAY_MAKE_FLAG = (exp.If, exp.Case, exp.Paren, exp.Coalesce, exp.Cast, exp.Sub, exp.Window, *_TESTS, *MAY_COUNT)
"""Any other select item is passed over, for speed."""


def is_count(node: exp.Expr, scope: Scope) -> bool:
    """A SUM of flags is a COUNTIF, and their AVG is one count over another."""
    if isinstance(node, COUNTS):
        return True
    return isinstance(node, _SUMS) and all(_is_flag(term, scope) for term in _terms(node.this))


def _terms(total: exp.Expr) -> Iterable[exp.Expr]:
    total = total.unnest()
    return total.flatten() if isinstance(total, exp.Add) else [total]


def result(count: exp.Expr, scope: Scope) -> Value:
    """Where each group has one row of a table, to count under a condition is to test that row."""
    keys = groups.grouped_keys(count, scope) if _is_conditional(count, scope) else []
    if not keys:
        return scope.lengths
    return merge(scope.lengths, groups.of_one_row(tested(count, scope), keys))


def _is_conditional(count: exp.Expr, scope: Scope) -> bool:
    if isinstance(count, (exp.CountIf, *_SUMS)):
        return True
    for column in count.find_all(exp.Column):
        value = scope.find(path_of(column)) if not column.is_star else None
        if value and (value.null_by or any(source.use is Use.CONDITION for source in value.sources)):
            return True
    return count.find(exp.If, exp.Case, *_NULL_BY_VALUE) is not None


def tested(count: exp.Expr, scope: Scope) -> Value:
    """What decides whether it counts a row."""
    if not _is_conditional(count, scope):
        return CLEAN
    counted = expressions.evaluate(count.this, scope)
    if isinstance(count, (exp.CountIf, *_SUMS)):
        return as_condition([counted])
    # COUNT asks only whether the chosen value is NULL, so all that it gives away is what chose it.
    choices = Value(frozenset(each for each in counted.all_sources() if each.use is Use.CONDITION))
    # A test of a hash is marked as hashed, and so is not among those.
    conditions = (expressions.evaluate(each, scope) for each in _conditions(count.this))
    return as_condition([choices, row_tests.passed(counted.null_by), *conditions])


def _conditions(counted: exp.Expr) -> Iterator[exp.Expr | None]:
    """Those of an IF or a CASE, at any depth of its branches."""
    pending = [counted]
    while pending:
        node = pending.pop()
        if isinstance(node, exp.If | exp.Case):
            yield node.this
            pending += (each for each in node.iter_expressions() if each is not node.this)
        elif isinstance(node, _NULL_BY_VALUE):
            yield node
        elif isinstance(node, exp.Distinct | exp.Paren):
            pending += node.iter_expressions()


def as_selected(item: exp.Expr, value: Value, scope: Scope) -> Value:
    """Mark a select item that is a flag, since a later query may add it up."""
    expression = item.this if type(item) is exp.Alias else item
    if isinstance(expression, _MAY_MAKE_FLAG) and _is_flag(expression, scope):
        return replace(value, is_flag=True)
    return value


def as_length(value: Value) -> Value:
    """An array such as GENERATE_ARRAY(1, x), whose length gives x away."""
    return value.changed(lambda source: source._replace(sets_length=True))


def length_of(array: Value) -> Value:
    return computed([Value(frozenset(source for source in array.sources if source.sets_length))])


def _is_flag(expression: exp.Expr, scope: Scope) -> bool:
    """Whether it can only be one or nought, true or false, or NULL. A count is one too, since their sum is a count."""
    pending: list[exp.Expr | None] = [expression]
    while pending:
        node = pending.pop()
        if node is None:
            continue
        if isinstance(node, exp.Column) and isinstance(node.this, exp.Identifier):
            column = scope.find(path_of(node))
            if not (column and column.is_flag):
                return False
        elif isinstance(node, exp.If):
            pending += (node.args["true"], node.args.get("false"))
        elif isinstance(node, exp.Case):
            pending += (*node.args["ifs"], node.args.get("default"))
        elif isinstance(node, (exp.Paren, exp.Coalesce)):
            pending += node.iter_expressions()
        elif isinstance(node, (exp.Cast, exp.Nullif, exp.Window)):
            pending.append(node.this)
        elif isinstance(node, MAY_COUNT):
            if scope.lengths.sources or not is_count(node, scope):
                return False
        elif isinstance(node, exp.Sub) and _is_number(node.this, (1,)):
            pending.append(node.expression)
        elif not isinstance(node, (exp.Null, exp.Boolean, *_TESTS)) and not _is_number(node, (0, 1)):
            return False
    return True


def _is_number(node: exp.Expr, numbers: tuple[int, ...]) -> bool:
    return node.is_number and node.to_py() in numbers
