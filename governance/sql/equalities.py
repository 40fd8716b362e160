"""The columns that a query holds equal. Each shows the values of the others, so it takes their sources as MATCHED."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from sqlglot import exp

from governance.model import TableRef
from governance.reach import reachable
from governance.sql.names import path_of
from governance.sql.scopes import Context, Scope
from governance.sql.values import CLEAN, COMPUTED, COPIED, MATCHED, Match, Source, Value, merge, record


class _Column(NamedTuple):
    alias: str
    """Of its item in the FROM clause. Empty if that is not known."""
    path: tuple[str, ...]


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
    equal: dict[_Column, list[_Column]] = {}
    for sides in equal_sides(joins, where, or_may_be=True):
        one, other = (_only_column(side, scope) for side in sides)
        if one and other:
            if one == other:  # The left side of a USING has no alias.
                one = one._replace(alias="")
            equal.setdefault(one, []).append(other)
            equal.setdefault(other, []).append(one)
    values = {column: _value(column, scope) for column in equal}
    for column, own in values.items():
        scope.context.join_keys.update(source.column for source in own.sources if source.use is not MATCHED)
        _, *others = reachable([column], equal.__getitem__)
        shown = frozenset(_shown(values[each] for each in others))
        scope.context.spend(len(others) + len(shown))
        if shown and own.fields is None:
            row = _with_shown(row, column, shown, scope)
    return row


def without_matches(row: Value, context: Context) -> tuple[Value, tuple[Match, ...]]:
    """The row less its matched sources, and those that tell anything, by the position of their field."""
    if not context.join_keys:
        return row, ()
    sources = row.all_sources()
    matches = {source for source in sources if source.use is MATCHED}
    if not matches:
        return row, ()
    tables = {source.column.table for source in sources - matches} | _joined_twice(context)
    telling = {source for source in matches if source.column.table in tables}
    fields, found = list(row.fields or ()), []
    for position, (name, value) in enumerate(fields):
        own = value.all_sources()
        if not matches.isdisjoint(own):
            fields[position] = name, value.only((own - matches).__contains__)
        if not telling.isdisjoint(own):
            found.append((position, value.only(telling.__contains__)))
    plain = Value(row.sources - matches, row.fields and tuple(fields), row.open, row.size, row.depth)
    return plain, tuple(found)


def _joined_twice(context: Context) -> set[TableRef]:
    """Any other table that gives the row nothing only filters it, so the row does not say whose each value is."""
    tables = sorted(column.table for column in context.join_keys)
    return {table for table, following in pairwise(tables) if table == following}


def _only_column(side: exp.Expr, scope: Scope) -> _Column | None:
    """The one that an expression such as LOWER(x) is computed from."""
    columns = [side] if type(side) is exp.Column else list(side.find_all(exp.Column, exp.Query))
    if len(columns) != 1 or type(columns[0]) is not exp.Column or columns[0].is_star:
        return None
    first, *rest = map(str.lower, path_of(columns[0]))
    if first in scope.ranges:
        return _Column(first, tuple(rest))
    alias = next((alias for alias, row in scope.ranges.items() if row.listed(first)), "")
    return _Column(alias, (first, *rest))


def _value(column: _Column, scope: Scope) -> Value:
    return scope.find([column.alias, *column.path] if column.alias else list(column.path)) or CLEAN


def _shown(values: Iterator[Value]) -> Iterator[Source]:
    for value in values:
        for column, use, element, keys, entities, *_ in value.sources:
            if use is COPIED or use is COMPUTED or use is MATCHED:
                yield Source(column, MATCHED, element, keys, entities)


def _with_shown(row: Value, column: _Column, shown: frozenset[Source], scope: Scope) -> Value:
    if column.alias:
        scope.ranges[column.alias] = _added(scope.ranges[column.alias], column.path, shown)
    # An UNNEST of plain values has its alias for the name of its column.
    path = column.path or (column.alias,)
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
