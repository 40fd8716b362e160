"""Flags that an outer join makes. Its optional side is NULL wherever a row has failed a test.

A column with values of its own is a lookup. One with nothing else to show is a flag: a constant, one person's count,
or the key of the join. A test for NULL makes a flag of any.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple

from sqlglot import exp

from governance.sql import equalities, groups, literals, row_tests
from governance.sql.names import is_star, lower_path_of, range_name
from governance.sql.scopes import Scope
from governance.sql.values import CLEAN, Value, record

_ASK_IF_NULL = (exp.Is, exp.Count, exp.Distinct)
_ALL = "*"


class Side(NamedTuple):
    aliases: Sequence[str]
    filters: Sequence[row_tests.Filter]


class _Change(NamedTuple):
    """To a column of the optional side."""

    tests: tuple[row_tests.RowTest, ...]
    shown: Value
    """What its own values show of them."""

    def of(self, column: Value) -> Value:
        is_flag = self.shown.sources and column.fields is None
        flag = literals.as_flag(column, self.shown) if is_flag else column
        return replace(flag, null_by=(*column.null_by, *self.tests))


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
    own = row_tests.among([join.args.get("on")], scope.as_it_stands())
    tests = (*own, *row_tests.only_in(optional.filters, kept.filters, scope))
    if not tests:
        return row
    scope.context.has_null_by = True
    shared = {each.name.lower() for each in join.args.get("using") or ()}
    same: dict[tuple[str, int], Value] = {}
    by_name: dict[str, _Change] = {}
    keys = Uses([side for pair in equalities.equal_sides([join], None) for side in pair])
    for alias in filter(scope.ranges.__contains__, optional.aliases):
        item = scope.ranges[alias]
        taken = uses.names(alias, shared, scope)
        flags = _flags(item, taken, shared | keys.names(alias, set(), scope), tests, scope)
        used = (taken | uses.names(alias, shared, scope, is_asked=True)) - {_ALL}
        changes = {name: _Change(tests, flags.get(name, CLEAN)) for name in sorted(used)}
        changed = scope.ranges[alias] = _changed(item, changes)
        scope.context.spend(item.size)
        for name in used - shared:
            listed = item.listed(name)
            if listed:
                same[name, id(listed)] = changed.listed(name) or listed
            if listed or name == alias:
                by_name[name] = changes[name]
    return _in_row(row, same, by_name)


def _in_row(row: Value, same: dict[tuple[str, int], Value], by_name: dict[str, _Change]) -> Value:
    """A column that is an item's own stays the same as the item's. After a USING or a pipe's SET, it is not."""
    listings = Counter(row.names)
    fields = []
    for name, column in row.fields or ():
        key = name.lower()
        if (key, id(column)) in same:
            fields.append((name, same[key, id(column)]))
        elif key in by_name and listings[key] == 1:
            fields.append((name, by_name[key].of(column)))
        else:
            fields.append((name, column))
    return record(fields, [row])


def _flags(
    item: Value, taken: set[str], keys: set[str], tests: Sequence[row_tests.RowTest], scope: Scope
) -> dict[str, Value]:
    """Those of the item's columns whose values show the tests, each with what it shows."""
    listed = {name: item.listed(name) for name in taken}
    constants = {name for name, value in listed.items() if value and value.literal is not None}
    counts = {name for name, value in listed.items() if value and value.is_plain} - constants
    is_lookup = bool(taken - keys - constants)
    flags = constants if is_lookup else taken
    picked = groups.keys_in(record(("", item.get(key) or CLEAN) for key in sorted(keys)), scope) if counts else []
    if not (flags or picked):
        return {}
    tested = row_tests.passed(tests)
    return dict.fromkeys(counts, groups.of_one_row(tested, picked)) | dict.fromkeys(flags, tested)


def _changed(whole: Value, changes: dict[str, _Change]) -> Value:
    if whole.fields is None:  # An UNNEST of plain values is its own column.
        return reduce(lambda value, change: change.of(value), changes.values(), whole)
    unlisted = [(name, whole.unlisted(name)) for name in changes if whole.open and not whole.listed(name)]
    fields = []
    for name, column in (*whole.fields, *unlisted):
        change = changes.get(name.lower())
        fields.append((name, change.of(column) if change else column))
    return replace(record(fields, [whole]), is_struct=whole.is_struct)
