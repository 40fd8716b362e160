"""Flags that an outer join makes. Its optional side is NULL wherever a row has failed a test.

A column with values of its own is a lookup. One with nothing else to show is a flag: a constant, the key of the join,
or a column that is only counted or tested for NULL.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from sqlglot import exp

from governance.sql import equalities, literals, row_tests
from governance.sql.names import is_star, lower_path_of, range_name
from governance.sql.scopes import Scope
from governance.sql.values import Value, as_condition, record

_ASK_IF_NULL = (exp.Is, exp.Count, exp.Distinct)


class Side(NamedTuple):
    aliases: Sequence[str]
    filters: Sequence[row_tests.Filter]


def side_of(items: Sequence[exp.Expr], scope: Scope) -> Side:
    filters = [each for item in items for each in row_tests.of_item(item, scope)]
    return Side(list(map(range_name, items)), filters)


def with_flags(select: exp.Select, joins: Sequence[exp.Expr], scope: Scope) -> Value:
    """The row of its FROM clause. The scope's aliases are changed to agree."""
    row = scope.row
    if not any(join.args.get("side") for join in joins):
        return row
    left = side_of([select.args["from_"].this], scope)
    for join in joins:
        right = side_of([join.this], scope)
        row = joined(row, join, left, right, select.expressions, scope)
        is_optional = join.args.get("side") in ("LEFT", "FULL")
        left = Side([*left.aliases, *right.aliases], left.filters if is_optional else [*left.filters, *right.filters])
    return row


def joined(row: Value, join: exp.Expr, left: Side, right: Side, uses: Sequence[exp.Expr], scope: Scope) -> Value:
    """The same for one join, given the expressions that use its columns."""
    kind = None if scope.context.reads else join.args.get("side")
    if kind in ("LEFT", "FULL"):
        row = _flagged(row, join, right, left, uses, scope)
    if kind in ("RIGHT", "FULL"):
        row = _flagged(row, join, left, right, uses, scope)
    return row


def _flagged(row: Value, join: exp.Expr, optional: Side, kept: Side, uses: Sequence[exp.Expr], scope: Scope) -> Value:
    tests = row_tests.tests_in([join.args.get("on")], scope)
    filters = row_tests.only_in(optional.filters, kept.filters, scope)
    if not (tests or filters):
        return row
    shared = {each.name.lower() for each in join.args.get("using") or ()}
    for alias in filter(scope.ranges.__contains__, optional.aliases):
        flags, asked = _showing(alias, shared | _keys(join, alias, scope), uses, scope)
        if not (flags or asked):
            continue
        tested = as_condition([row_tests.tested_by(tests, scope), row_tests.passed(filters)])
        for name in sorted(flags | asked) if tested.sources else ():
            change = partial(_with_tested, tested=tested, is_flag=name in flags)
            item = scope.ranges[alias]
            if name not in shared and (item.listed(name) or name == alias):
                row = _in_column(row, name, change) if row.listed(name) else row
            scope.ranges[alias] = change(item) if item.fields is None else _in_column(item, name, change)
    return row


def _keys(join: exp.Expr, alias: str, scope: Scope) -> set[str]:
    sides = (side for pair in equalities.equal_sides([join], None) for side in pair)
    return {_name_in(side, alias, scope) for side in sides if type(side) is exp.Column}


def _showing(alias: str, keys: set[str], uses: Sequence[exp.Expr], scope: Scope) -> tuple[set[str], set[str]]:
    """The names of the optional side's flags, and of the columns that make one if they are tested for NULL."""
    item = scope.ranges[alias]
    constants = {name.lower() for name, value in item.fields or () if value.literal is not None}
    asked, taken = set[str](), set[str]()
    for column in (each for use in uses for each in use.find_all(exp.Column, exp.Star)):
        if not is_star(column):
            (asked if isinstance(column.parent, _ASK_IF_NULL) else taken).add(_name_in(column, alias, scope))
        elif _gives_all_of(column, alias):
            taken.update(item.names, ["*"] if item.open else [])
    taken.discard("")
    looked_up = taken - keys - constants
    flags = taken & constants if looked_up else taken
    return flags, (asked | taken) - looked_up - {""}


def _gives_all_of(star: exp.Expr, alias: str) -> bool:
    if isinstance(star, exp.Column):
        return star.table.lower() == alias
    return not isinstance(star.parent, exp.Column | exp.Dot | exp.Count)


def _name_in(column: exp.Expr, alias: str, scope: Scope) -> str:
    """Empty if it is another item's. An alias by itself is its own name, as that of an UNNEST is."""
    first, *rest = lower_path_of(column)
    if first == alias:
        return rest[0] if rest else alias
    return first if first not in scope.ranges and scope.ranges[alias].listed(first) else ""


def _in_column(row: Value, name: str, change: Callable[[Value], Value]) -> Value:
    listed = row.listed(name)
    if listed:
        return row.with_field(name, change(listed))
    return record([*(row.fields or ()), (name, change(row.unlisted(name)))], [row]) if row.open else row


def _with_tested(value: Value, tested: Value, is_flag: bool) -> Value:
    flag = literals.as_flag([value], tested) if is_flag and value.fields is None else value
    return replace(flag, null_by=value.null_by | tested.sources)
