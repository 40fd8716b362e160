"""Flags that an outer join makes. Its optional side is NULL wherever a row has failed a test.

A column with values of its own is a lookup. One with nothing else to show is a flag: a constant, one person's count,
or the key of the join. A test for NULL makes a flag of any that is not also looked up.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

from sqlglot import exp

from governance.sql import equalities, groups, literals, row_tests
from governance.sql.names import is_star, lower_path_of, range_name
from governance.sql.scopes import Scope
from governance.sql.values import CLEAN, Value, as_condition, record

_ASK_IF_NULL = (exp.Is, exp.Count, exp.Distinct)
_ALL = "*"


class Side(NamedTuple):
    aliases: Sequence[str]
    filters: Sequence[row_tests.Filter]


class _Used(NamedTuple):
    """The names of an optional item's columns, by what the query does with them."""

    keys: set[str]
    taken: set[str]
    asked: set[str]


@dataclass
class Uses:
    """What a select list does with the columns of its FROM clause."""

    items: Sequence[exp.Expr]

    def names(self, alias: str, shared: Set[str], scope: Scope, *, is_asked: bool = False) -> set[str]:
        """Those of one item's columns whose values it takes, or else that it counts or tests for NULL.

        A bare name that USING has `shared` is not the item's own. A star's unlisted columns are one name.
        """
        item, paths = scope.ranges[alias], self._paths[is_asked]
        every = {*item.names, *([_ALL] if item.open else [])}
        qualified = paths.get(alias, set())
        if _ALL in qualified:
            return every | (qualified - {_ALL})
        bare = every if _ALL in paths else (every & paths.keys()) - scope.ranges.keys()
        return qualified | (bare - shared)

    @cached_property
    def _paths(self) -> dict[bool, dict[str, set[str]]]:
        """Those taken and those asked about: by the first part of a name, its last of two."""
        paths: dict[bool, dict[str, set[str]]] = {False: defaultdict(set), True: defaultdict(set)}
        for column in (each for item in self.items for each in item.find_all(exp.Column, exp.Star)):
            if isinstance(column, exp.Column) and not _fills_in(column):
                path = (column.table.lower(), _ALL) if is_star(column) else lower_path_of(column)[:2]
                paths[isinstance(column.parent, _ASK_IF_NULL)][path[0]].add(path[-1])
            elif isinstance(column, exp.Star) and not isinstance(column.parent, exp.Column | exp.Dot | exp.Count):
                paths[False][_ALL].add(_ALL)
        return paths


def _fills_in(column: exp.Column) -> bool:
    """As in COALESCE(a.id, b.id), which does not show which side has the row."""
    either = column.parent
    return isinstance(either, exp.Coalesce) and all(isinstance(each, exp.Column) for each in either.iter_expressions())


def side_of(item: exp.Expr, scope: Scope) -> Side:
    return Side([range_name(item)], row_tests.of_item(item, scope))


def with_flags(select: exp.Select, joins: Sequence[exp.Expr], scope: Scope) -> Value:
    """The row of its FROM clause. The scope's aliases are changed to agree."""
    row = scope.row
    if not any(join.args.get("side") for join in joins):
        return row
    uses, left = Uses(select.expressions), side_of(select.args["from_"].this, scope)
    for join in joins:
        right = side_of(join.this, scope)
        row = joined(row, join, left, right, uses, scope)
        is_optional = join.args.get("side") in ("LEFT", "FULL")
        left = Side([*left.aliases, *right.aliases], left.filters if is_optional else [*left.filters, *right.filters])
    return row


def joined(row: Value, join: exp.Expr, left: Side, right: Side, uses: Uses, scope: Scope) -> Value:
    """The same for one join."""
    kind = None if scope.context.reads else join.args.get("side")
    if kind in ("LEFT", "FULL"):
        row = _flagged(row, join, right, left, uses, scope)
    if kind in ("RIGHT", "FULL"):
        row = _flagged(row, join, left, right, uses, scope)
    return row


def _flagged(row: Value, join: exp.Expr, optional: Side, kept: Side, uses: Uses, scope: Scope) -> Value:
    tests = row_tests.tests_in([join.args.get("on")], scope)
    earlier = row_tests.only_in(optional.filters, kept.filters, scope)
    if not (tests or earlier):
        return row

    def tested() -> Value:
        return as_condition([row_tests.tested_by(tests, scope), row_tests.passed(earlier)])

    shared = {each.name.lower() for each in join.args.get("using") or ()}
    for alias in filter(scope.ranges.__contains__, optional.aliases):
        used = _Used(
            keys=shared | _keys(join, alias, scope),
            taken=uses.names(alias, shared, scope),
            asked=uses.names(alias, shared, scope, is_asked=True),
        )
        for name, change in _changes(scope.ranges[alias], used, tested, scope):
            item = scope.ranges[alias]
            is_in_row = name not in shared and (item.listed(name) or name == alias) and row.listed(name)
            row = _in_column(row, name, change) if is_in_row else row
            scope.ranges[alias] = change(item) if item.fields is None else _in_column(item, name, change)
    return row


def _keys(join: exp.Expr, alias: str, scope: Scope) -> set[str]:
    sides = (side for pair in equalities.equal_sides([join], None) for side in pair)
    return Uses(list(sides)).names(alias, set(), scope)


def _changes(
    item: Value, used: _Used, trace_tests: Callable[[], Value], scope: Scope
) -> Iterator[tuple[str, Callable[[Value], Value]]]:
    """For each of the item's columns that shows the tests. They are traced only if there is one."""
    keys, taken, asked = used
    listed = {name: item.listed(name) for name in taken}
    constants = {name for name, value in listed.items() if value and value.literal is not None}
    counted = {name for name, value in listed.items() if value and value.is_plain} - constants
    looked_up = taken - keys - constants
    flags = constants if looked_up else taken
    nullable = (asked | taken) - looked_up
    picked = groups.keys_in(record(("", item.get(key) or CLEAN) for key in sorted(keys)), scope) if counted else []
    tested = trace_tests() if nullable or picked else CLEAN
    if not tested.sources:
        return
    for name in sorted(nullable):
        yield name, partial(_with_tested, tested=tested, is_flag=name in flags)
    for name in sorted(counted):
        yield name, partial(_with_count, tested=groups.of_one_row(tested, picked))


def _in_column(row: Value, name: str, change: Callable[[Value], Value]) -> Value:
    listed = row.listed(name)
    if listed:
        return row.with_field(name, change(listed))
    return record([*(row.fields or ()), (name, change(row.unlisted(name)))], [row]) if row.open else row


def _with_tested(value: Value, tested: Value, is_flag: bool) -> Value:
    flag = literals.as_flag(value, tested) if is_flag and value.fields is None else value
    return replace(flag, null_by=value.null_by | tested.sources)


def _with_count(value: Value, tested: Value) -> Value:
    return Value(value.sources | tested.sources, is_flag=True) if tested.sources else value
