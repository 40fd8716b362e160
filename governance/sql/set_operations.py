"""UNION, INTERSECT and EXCEPT."""

from __future__ import annotations

from sqlglot import exp

from governance.sql import literals, queries, row_tests, services
from governance.sql.scopes import Scope
from governance.sql.tokens import LEFT_COLUMNS
from governance.sql.values import CLEAN, Value, merge_by_name, record


def rows(node: exp.SetOperation, scope: Scope) -> Value:
    first = _operations(node)[0].this
    row = queries.rows(first, scope)
    return combined(
        node, literals.Branch(row, row_tests.of_query(first, scope)), scope, are_values=queries.is_value_table(first)
    )


def _operations(node: exp.Expr) -> list[exp.Expr]:
    """From left to right. A loop, because a long chain of unions is a deep tree."""
    chain = [node]
    while isinstance(chain[-1].this, exp.SetOperation) and not chain[-1].this.args.get("with_"):
        chain.append(chain[-1].this)
    return chain[::-1]


def combined(node: exp.Expr, first: literals.Branch, scope: Scope, *, are_values: bool) -> Value:
    """The row of a chain of set operations, given its first operand."""
    row, branches = first.row, [first]
    is_by_name = False
    for operation in _operations(node):
        by_name = operation.args.get("by_name")
        if isinstance(operation, exp.Except) and not by_name:
            _note_filter(operation, scope)
            continue
        other = queries.rows(operation.expression, scope)
        is_by_name |= bool(by_name)
        if isinstance(operation, exp.Union):
            branches.append(literals.Branch(other, row_tests.of_query(operation.expression, scope)))
        if isinstance(operation, exp.Except):
            other = record(((name, CLEAN) for name, _ in other.fields or ()), [Value(open=other.open)])
        row = _by_name(operation, row, other, scope) if by_name else _by_position(row, other, are_values, scope)
        scope.context.spend(row.size)
    return row if scope.context.reads else literals.in_union(row, branches, scope, by_name=is_by_name)


def _note_filter(operation: exp.Except, scope: Scope) -> None:
    """The right side of an EXCEPT only filters."""
    before = row_tests.of_query(operation.this, scope)
    scope.context.filters[id(operation)] = row_tests.Filter(scope, None, before=before, condition=operation)
    services.note_calls_in([operation.expression], scope)


def _by_name(operation: exp.Expr, left: Value, right: Value, scope: Scope) -> Value:
    row = merge_by_name(left, right, scope.context.merge_branches)
    listed = [each.name for each in operation.args.get("on") or ()]
    if listed == [LEFT_COLUMNS]:
        return record((each for each in row.fields or () if left.get(each[0])), [row])
    if listed:
        return record((name, row.get(name) or CLEAN) for name in listed)
    if operation.text("kind").upper() == "INNER":
        return record((each for each in row.fields or () if left.get(each[0]) and right.get(each[0])), [row])
    return row


def _by_position(left: Value, right: Value, are_values: bool, scope: Scope) -> Value:
    either = scope.context.merge_branches
    if are_values or left.fields is None or right.fields is None:
        return either(left, right)
    if left.open or right.open or len(left.fields) != len(right.fields):
        scope.context.note_gap("the columns of a UNION cannot be lined up", needs_schema=True)
        return merge_by_name(left, right, either)
    pairs = zip(left.fields, right.fields, strict=True)
    return record((name, either(ours, theirs)) for (name, ours), (_, theirs) in pairs)
