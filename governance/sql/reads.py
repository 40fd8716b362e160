"""The columns that a statement needs access to. That is more than those whose values it passes on."""

from collections.abc import Iterable

from sqlglot import exp

from governance.sql import counts, expressions, queries
from governance.sql.scopes import Scope
from governance.sql.values import CLEAN, ROWS, Source, Value, computed

_NUMBER_OF_ROWS = Value(frozenset([Source(ROWS)]))
_CLAUSES = ("where", "group", "having", "qualify", "order", "windows")
# These keep their own rules, so that an unused field of a record or a subquery is not read.
_STRUCTURAL = (exp.Column, exp.Star, exp.Dot, exp.Paren, exp.Alias, exp.Struct, exp.Subquery, exp.Select, exp.Bracket)


def is_structural(node: exp.Expr) -> bool:
    return isinstance(node, (*_STRUCTURAL, exp.SetOperation, exp.Unnest))


def all_in(node: exp.Expr, scope: Scope) -> Value:
    """Every column in an expression, even one that it only counts or tests."""
    parts, pending = [], [node]
    while pending:
        each = pending.pop()
        if isinstance(each, exp.Exists):
            queries.rows(each.this, scope)
            parts.append(_NUMBER_OF_ROWS)
        elif isinstance(each, counts.COUNTS):
            parts.append(_NUMBER_OF_ROWS)
            if not isinstance(each.this, exp.Star):
                pending += each.iter_expressions()
        elif is_structural(each):
            parts.append(expressions.evaluate(each, scope))
        else:
            pending += each.iter_expressions()
    return computed(parts, open=any(part.open or part.fields for part in parts))


def note_clauses(select: exp.Select, row: Value, scope: Scope) -> None:
    """Those that choose, group or order its rows. They may name what it selects, or give its position."""
    reads = scope.context.reads
    assert reads
    scope = queries.with_selected(scope, row)
    for name in _CLAUSES:
        clause = select.args.get(name)
        for part in clause if isinstance(clause, list) else filter(None, [clause]):
            reads.filtered |= all_in(part, scope).sources | _by_position(part, row).sources
    group = select.args.get("group")
    if group and group.args.get("all"):
        grouped = (item for item in select.expressions if not item.find(exp.AggFunc, exp.Window))
        reads.filtered |= computed(all_in(item, scope) for item in grouped if not item.is_star).sources
    if select.args.get("distinct"):
        reads.filtered |= row.all_sources()


def note_join(join: exp.Join, sides: Iterable[Value], scope: Scope) -> None:
    reads = scope.context.reads
    assert reads
    if join.args.get("on"):
        reads.joined |= all_in(join.args["on"], scope).sources
    shared = [side.get(column.name) or CLEAN for side in sides for column in join.args.get("using") or ()]
    reads.joined |= computed(shared).sources


def _by_position(clause: exp.Expr, row: Value) -> Value:
    if not isinstance(clause, exp.Group | exp.Order):
        return CLEAN
    values = [value for _, value in row.fields or ()]
    items = (each.this if isinstance(each, exp.Ordered) else each for each in clause.expressions)
    return computed(value for each in items if each.is_int for value in values[each.to_py() - 1 : each.to_py()])
