"""The columns that a query holds equal. Each shows the values of the others, so it takes their sources as matched."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from sqlglot import exp

from governance.reach import reachable
from governance.sql import bands, expressions, json_values
from governance.sql.homes import Home, certain_home, likely_home, using_homes
from governance.sql.matches import as_matched, note_key
from governance.sql.names import PSEUDO_COLUMNS, lower_path_of, range_name
from governance.sql.scopes import Scope
from governance.sql.values import Value, record

_Path = tuple[str, ...]


class _Key(NamedTuple):
    """A column on one side of an equality."""

    home: Home
    member: _Path = ()
    """Within its JSON."""
    is_hashed: bool = False


class _Named(NamedTuple):
    """The same, as the query writes it."""

    names: _Path
    member: _Path
    is_hashed: bool


def equal_sides(
    joins: Sequence[exp.Expr], where: exp.Expr | None, *, or_may_be: bool = False
) -> Iterator[tuple[exp.Expr, exp.Expr]]:
    """In ON and WHERE. With `or_may_be`, those under an OR too."""
    pending = list(filter(None, (where, *(join.args.get("on") for join in joins))))
    while pending:
        test = pending.pop()
        if isinstance(test, exp.EQ | exp.NullSafeEQ):
            yield test.this, test.expression
        elif isinstance(test, exp.Where | exp.Paren | exp.And) or (or_may_be and isinstance(test, exp.Or)):
            pending += test.iter_expressions()


def matched(row: Value, joins: Sequence[exp.Expr], where: exp.Expr | None, scope: Scope) -> Value:
    """The row of a FROM clause, given these conditions. The scope's aliases are changed to agree."""
    if scope.context.reads:
        return row
    equal = _equal_keys(joins, where, scope)
    values = {key: _value(key, scope) for key in equal}
    joined = [key.home for key, others in equal.items() if not all(key.home.is_same_item(each.home) for each in others)]
    row = bands.banded(row, joins, where, joined, scope)
    for key, own in values.items():
        note_key(own, scope.context)
        # Two keys of one table, as in COALESCE(a, b) = x, need not equal each other.
        reached = reachable([key], equal.__getitem__)
        others = [each for each in reached if not each.home.is_same_item(key.home) or each in equal[key]]
        shown = Value(frozenset().union(*(as_matched(values[each], is_hashed=each.is_hashed) for each in others)))
        scope.context.spend(len(others) + len(shown.sources))
        if not shown.sources or own.fields is not None:
            continue
        owner = key.home.scope(scope)
        if owner is scope:
            row = _with_shown(row, key, own, shown, scope)
        else:  # A correlated subquery is joined to the query around it.
            owner.row = _with_shown(owner.row, key, own, shown, owner)
            owner.is_joined_to_subquery = True
    return row


def _equal_keys(joins: Sequence[exp.Expr], where: exp.Expr | None, scope: Scope) -> dict[_Key, list[_Key]]:
    equal: dict[_Key, list[_Key]] = {}
    for one, other in _pairs(joins, where, scope):
        equal.setdefault(one, []).append(other)
        equal.setdefault(other, []).append(one)
    return equal


def _pairs(joins: Sequence[exp.Expr], where: exp.Expr | None, scope: Scope) -> Iterator[tuple[_Key, _Key]]:
    for join in joins:
        for column in join.args.get("using") or ():
            one, other = using_homes(column.name.lower(), range_name(join.this), scope)
            yield _Key(one), _Key(other)
    for left_side, right_side in equal_sides(joins, where, or_may_be=True):
        right = list(_columns(right_side))
        left = list(_columns(left_side)) if right else []
        if left:
            others = _keys(right, _certain_homes(left, scope), scope)
            yield from product(_keys(left, [each.home for each in others], scope), others)


def _columns(side: exp.Expr) -> Iterator[_Named]:
    """Those whose values it is computed from, and not those that it only tests."""
    pending: list[tuple[exp.Expr, _Path, bool]] = [(side, (), False)]
    while pending:
        node, member, is_hashed = pending.pop()
        if type(node) is exp.Column and not node.is_star:
            yield _Named(lower_path_of(node), member, is_hashed)
        elif not isinstance(node, exp.Query | exp.Predicate):
            member = json_values.member_of_operand(node, member)
            is_hashed |= isinstance(node, expressions.HASHES)
            pending += ((each, member, is_hashed) for each in node.iter_expressions())


def _certain_homes(columns: list[_Named], scope: Scope) -> list[Home]:
    return list(filter(None, (certain_home(each.names, scope) for each in columns)))


def _keys(columns: list[_Named], opposite: list[Home], scope: Scope) -> list[_Key]:
    return [_Key(likely_home(names, scope, opposite), member, is_hashed) for names, member, is_hashed in columns]


def _value(key: _Key, scope: Scope) -> Value:
    value = key.home.value(scope)
    for name in key.member:
        if value.json or value.fields:
            value = value.get(name) or value
    return value


def _with_shown(row: Value, key: _Key, own: Value, shown: Value, scope: Scope) -> Value:
    home = key.home
    if not home.aliases:
        return _added(row, home.path, key.member, shown) if row.listed(home.path[0]) else row
    if len(home.aliases) > 1:
        scope.matched_names |= {(alias, *home.path): shown for alias in home.aliases}
        return _added(row, home.path, key.member, shown)
    row = _in_item(row, home, key.member, shown, scope)
    if key.member:
        return row
    [alias] = home.aliases
    for name in _same_as(own, scope.ranges[alias]):
        if not scope.ranges[alias].listed(name):  # A star may or may not give it.
            scope.matched_names |= {(alias, name): shown, (name,): shown}
        elif (name,) != home.path:
            row = _in_item(row, home._replace(path=(name,)), (), shown, scope)
    return row


def _same_as(key: Value, item: Value) -> list[str]:
    """A CTE often keeps a column beside the tidied or renamed copy that it is joined on."""
    if len(key.sources) != 1:
        return []
    [stored] = key.sources
    if not stored.is_same_value:
        return []
    path = stored.column.path
    unlisted = [(path, item.unlisted(path))] if item.open and not item.listed(path) else []
    return [
        name.lower()
        for name, value in (*(item.fields or ()), *unlisted)
        for source in value.sources
        if source.column == stored.column and source.is_same_value and source.keys == stored.keys
    ]


def _in_item(row: Value, home: Home, member: _Path, shown: Value, scope: Scope) -> Value:
    """Add to a column of one item of the FROM clause, and to the same column of the whole row."""
    [alias] = home.aliases
    item = scope.ranges[alias] = _added(scope.ranges[alias], home.path, member, shown)
    name, *rest = home.path or home.aliases  # An UNNEST of plain values has its alias for the name of its column.
    if row.listed(name) or home.is_guess:
        return _added(row, (name, *rest), member, shown)
    column = item.listed(name)
    if column and row.open and name not in PSEUDO_COLUMNS:
        return record([*(row.fields or ()), (name, column)], [row])
    return row


def _added(value: Value, path: _Path, member: _Path, shown: Value) -> Value:
    is_no_record = value.fields is None and (value.json or not value.open)
    if is_no_record or not path:  # Any names that are left are within its JSON.
        return json_values.with_member(value, (*path, *member), shown)
    name, rest = path[0], path[1:]
    listed = value.listed(name)
    if listed:
        return value.with_field(name, _added(listed, rest, member, shown))
    if value.open:
        return record([*(value.fields or ()), (name, _added(value.unlisted(name), rest, member, shown))], [value])
    return value
