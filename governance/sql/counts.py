"""Counts, which say how many values there are and not what they are."""

from dataclasses import replace

from sqlglot import exp

from governance.sql import expressions
from governance.sql.scopes import Scope
from governance.sql.values import Value, computed

_TESTS = (exp.Predicate, exp.Not, exp.And, exp.Or, exp.RegexpLike, exp.StartsWith, exp.EndsWith, exp.Contains)
_MAY_MAKE_FLAG = (exp.If, exp.Case, exp.Paren, exp.Coalesce, exp.Cast, exp.Sub, *_TESTS)
"""Any other select item is passed over, for speed."""


def is_count(node: exp.Expr, scope: Scope) -> bool:
    """A SUM of flags is a COUNTIF, and their AVG is one count over another."""
    if isinstance(node, exp.Count | exp.CountIf | exp.ApproxDistinct):
        return True
    return isinstance(node, exp.Sum | exp.Avg) and _is_flag(node.this, scope)


def as_selected(item: exp.Expr, value: Value, scope: Scope) -> Value:
    """Mark a select item that is a flag, since a later query may add it up."""
    expression = item.unalias()
    if type(expression) is exp.Column:
        return value  # Most items, quickly.
    if isinstance(expression, _MAY_MAKE_FLAG) and value.sources and _is_flag(expression, scope):
        return replace(value, is_flag=True)
    return value


def as_length(value: Value) -> Value:
    """An array such as GENERATE_ARRAY(1, x), whose length gives x away."""
    return value.changed(lambda source: source._replace(sets_length=True))


def length_of(array: Value) -> Value:
    return computed([Value(frozenset(source for source in array.sources if source.sets_length))])


def _is_flag(expression: exp.Expr, scope: Scope) -> bool:
    """Whether it can only be one or nought, true or false, or NULL."""
    pending: list[exp.Expr | None] = [expression]
    while pending:
        node = pending.pop()
        if node is None:
            continue
        if isinstance(node, exp.Column) and isinstance(node.this, exp.Identifier):
            column = scope.find(expressions.path_of(node))
            if not (column and column.is_flag):
                return False
        elif isinstance(node, exp.If):
            pending += (node.args["true"], node.args.get("false"))
        elif isinstance(node, exp.Case):
            pending += (*node.args["ifs"], node.args.get("default"))
        elif isinstance(node, (exp.Paren, exp.Coalesce)):
            pending += node.iter_expressions()
        elif isinstance(node, (exp.Cast, exp.Nullif)):
            pending.append(node.this)
        elif isinstance(node, exp.Sub) and _is_number(node.this, (1,)):
            pending.append(node.expression)
        elif not isinstance(node, (exp.Null, exp.Boolean, *_TESTS)) and not _is_number(node, (0, 1)):
            return False
    return True


def _is_number(node: exp.Expr, numbers: tuple[int, ...]) -> bool:
    return node.is_number and node.to_py() in numbers
