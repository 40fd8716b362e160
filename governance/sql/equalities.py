"""The columns that a query holds equal. Each shows the values of the others, so it takes their sources as matched."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlglot import exp

from governance.reach import reachable
from governance.sql import expressions
from governance.sql.matches import as_matched, note_key
from governance.sql.names import path_of
from governance.sql.scopes import Member, Scope
from governance.sql.values import CLEAN, Source, Value, merge, record


class _Key(NamedTuple):
    """A column on one side of an equality."""

    alias: str
    """Of its item in the FROM clause. Empty if that is not known."""
    path: tuple[str, ...]
    member: Member | None = None
    """What picks one member of its JSON."""
    is_hashed: bool = False


def equal_sides(
    joins: Sequence[exp.Expr], where: exp.Expr | None, *, or_may_be: bool = False
) -> Iterator[tuple[exp.Expr, exp.Expr]]:
    """With `or_may_be`, those under an OR too."""
    for join in joins:
        for name in join.args.get("using") or ():
            yield exp.column(name.name), exp.column(name.name, join.this.alias_or_name)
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
    for key, own in values.items():
        note_key(own, scope.context)
        # Two keys of one table, as in COALESCE(a, b) = x, need not equal each other.
        others = [each for each in reachable([key], equal.__getitem__) if each.alias != key.alias or each in equal[key]]
        shown = frozenset().union(*(as_matched(values[each], is_hashed=each.is_hashed) for each in others))
        scope.context.spend(len(others) + len(shown))
        if shown and key.member:
            scope.matched_members[key.member] = Value(shown)
        elif shown and own.fields is None:
            _show_outside(key, shown, scope)
            for each in (key, *_same_as(key, own, scope)):
                row = _with_shown(row, each, shown, scope)
    return row


def _equal_keys(joins: Sequence[exp.Expr], where: exp.Expr | None, scope: Scope) -> dict[_Key, list[_Key]]:
    equal: dict[_Key, list[_Key]] = {}
    for left, right in equal_sides(joins, where, or_may_be=True):
        others = list(_keys(right, scope))
        for one in _keys(left, scope) if others else ():
            if one in others:  # The left side of a USING has no alias.
                one = one._replace(alias="")
            equal.setdefault(one, []).extend(others)
            for other in others:
                equal.setdefault(other, []).append(one)
    return equal


def _keys(side: exp.Expr, scope: Scope) -> Iterator[_Key]:
    """The columns whose values it is computed from, and not those that it only tests."""
    pending: list[tuple[exp.Expr, exp.Expr | None, bool]] = [(side, None, False)]
    while pending:
        node, member, is_hashed = pending.pop()
        if type(node) is exp.Column and not node.is_star:
            names = path_of(node)
            yield _Key(*_place(names, scope), member or _dotted_member(names, scope), is_hashed)
        elif not isinstance(node, exp.Query | exp.Predicate):
            member = member or (node if expressions.is_json_call(node) else None)
            is_hashed |= isinstance(node, expressions.HASHES)
            pending += ((each, member, is_hashed) for each in node.iter_expressions())


def _dotted_member(names: list[str], scope: Scope) -> Member | None:
    """As in payload.postcode, where payload is JSON and not a record."""
    around = scope.find(names[:-1]) if len(names) > 1 else None
    return tuple(names) if around and around.fields is None and not around.open else None


def _place(names: Sequence[str], scope: Scope) -> tuple[str, tuple[str, ...]]:
    """The alias that a column is from, and its path there."""
    first, *rest = map(str.lower, names)
    if first in scope.ranges:
        return first, tuple(rest)
    return next((alias for alias, row in scope.ranges.items() if row.listed(first)), ""), (first, *rest)


def _value(key: _Key, scope: Scope) -> Value:
    return scope.find([key.alias, *key.path] if key.alias else list(key.path)) or CLEAN


def _same_as(key: _Key, own: Value, scope: Scope) -> Iterable[_Key]:
    """A CTE often keeps a column beside the tidied or renamed copy that it is joined on."""
    if len(own.sources) != 1 or not key.alias:
        return ()
    [stored] = own.sources
    if not stored.is_same_value:
        return ()
    fields = scope.ranges[key.alias].fields or ()
    return [
        _Key(key.alias, (name.lower(),))
        for name, value in fields
        for source in value.sources
        if source.column == stored.column and source.is_same_value and source.keys == stored.keys
        if (name.lower(),) != key.path
    ]


def _show_outside(key: _Key, shown: frozenset[Source], scope: Scope) -> None:
    """A correlated subquery is joined to the query around it."""
    if key.alias or scope.row.listed(key.path[0]):
        return
    for outer in scope.outwards():
        place = _Key(*_place(key.path, outer))
        if place.alias:
            outer.row = _with_shown(outer.row, place, shown, outer)
            outer.is_joined_to_subquery = True
            return


def _with_shown(row: Value, key: _Key, shown: frozenset[Source], scope: Scope) -> Value:
    if key.alias:
        scope.ranges[key.alias] = _added(scope.ranges[key.alias], key.path, shown)
    # An UNNEST of plain values has its alias for the name of its column.
    path = key.path or (key.alias,)
    return _added(row, path, shown) if row.listed(path[0]) else row


def _added(value: Value, path: tuple[str, ...], shown: frozenset[Source]) -> Value:
    if not path:
        return merge(value, Value(shown))
    name, rest = path[0], path[1:]
    listed = value.listed(name)
    if listed:
        return value.with_field(name, _added(listed, rest, shown))
    if value.open:
        return record([*(value.fields or ()), (name, _added(value.unlisted(name), rest, shown))], [value])
    return value
