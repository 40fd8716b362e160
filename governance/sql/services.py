"""Calls that send their arguments out of BigQuery. They do so from any clause, even one that gives no column."""

from collections.abc import Iterable, Iterator
from functools import partial

from sqlglot import exp

from governance.sql import expressions, functions, queries
from governance.sql.scopes import Scope
from governance.sql.values import Value

_BY_SELECTED_NAMES = ("group", "having", "qualify", "order")


def note_calls(select: exp.Expr, row: Value, scope: Scope) -> None:
    """Tracing a call notes what it sends."""
    if not scope.context.may_send:
        return
    conditions = [select.args.get("where"), *(join.args.get("on") for join in select.args.get("joins") or ())]
    note_calls_in([*select.expressions, *conditions], scope)
    later = list(filter(None, map(select.args.get, _BY_SELECTED_NAMES)))
    if later:
        note_calls_in(later, queries.with_selected(scope, row))


def note_calls_in(clauses: Iterable[exp.Expr | None], scope: Scope) -> None:
    for clause in filter(None, clauses) if scope.context.may_send else ():
        for node in _outermost(clause, scope):
            expressions.evaluate(node, scope)


def _has_own_names(node: exp.Expr) -> bool:
    return isinstance(node, exp.Select) or bool(node.args.get("with_"))


def _outermost(clause: exp.Expr, scope: Scope) -> Iterator[exp.Expr]:
    """Each such call, or the subquery that it is in, if that has not been traced."""
    sends = partial(functions.sends, context=scope.context)
    for node in clause.walk(prune=lambda each: _has_own_names(each) or sends(each)):
        is_untraced_query = _has_own_names(node) and id(node) not in scope.context.filters
        if sends(node) or (is_untraced_query and any(map(sends, node.walk()))):
            yield node
