"""A join to the range, area or pattern that a value falls in. Each column of the row that it finds is a band of it.

An item that is also joined with = may be a lookup instead, most often of the version of a row at some time.
"""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from governance.sql import queries, row_tests
from governance.sql.homes import Home, certain_home, likely_home
from governance.sql.matches import as_matched, note_key
from governance.sql.names import lower_path_of, range_name
from governance.sql.scopes import Scope
from governance.sql.values import CLEAN, Source, Value

_IN_PATTERN = (exp.Like, exp.StartsWith, exp.EndsWith, exp.RegexpLike)
_BAND_FIRST = {"ST_CONTAINS", "ST_COVERS", "RANGE_CONTAINS"}
_VALUE_FIRST = {"ST_WITHIN", "ST_COVEREDBY"}
_EITHER_FIRST = {"ST_INTERSECTS", "ST_DWITHIN"}
_TIME = re.compile(
    r"valid|effective|active|(?:date|time|stamp)$|(?<![a-z])(?:date|time|at|on|ts|dt|day|until)(?![a-z])"
)
"""In the name of a column. The tracer has no types to go by."""


class _Fall(NamedTuple):
    value: exp.Expr
    bounds: tuple[exp.Expr, ...]
    is_mutual: bool = False
    """Two places are near each other, so either may be the band."""


def banded(row: Value, joins: Sequence[exp.Expr], where: exp.Expr | None, keys: Sequence[Home], scope: Scope) -> Value:
    """The row of a FROM clause, given these conditions and the keys of its joins. The scope's aliases change too."""
    if not (joins or where) or sum(len(each.ranges) for each in scope.outwards()) < 2:
        return row
    for fall in _falls([where, *(join.args.get("on") for join in joins)]):
        value, bounds, _ = fall
        certain = list(filter(None, (certain_home(names, scope) for names in _paths([value], scope))))
        limits = [likely_home(names, scope, certain) for names in _paths(bounds, scope)]
        if not (limits and _are_of_one_item(limits)) or _is_one_row(limits[0], value, scope):
            continue
        own_keys = {key.path[:1] for key in keys if key.is_same_item(limits[0])}
        if not (own_keys and _is_lookup(fall, scope)):
            homes = [likely_home(names, scope, limits) for names in _paths([value], scope)]
            row = _with_band(row, limits[0], own_keys, homes, scope)
    return row


def _is_lookup(fall: _Fall, scope: Scope) -> bool:
    """For an item that is also joined with =. A table of bands, such as one for each year, stores their bounds."""
    if fall.is_mutual or not all(type(each) is exp.Column for each in fall.bounds):
        return True
    names = (path[-1] for path in _paths([fall.value, *fall.bounds], scope))
    return bool(fall.value.find(exp.Date, exp.Timestamp, exp.Datetime)) or any(map(_TIME.search, names))


def _are_of_one_item(homes: Sequence[Home]) -> bool:
    first = homes[0]
    return first.level == 0 and len(first.aliases) == 1 and all(map(first.is_same_item, homes))


def _is_one_row(band: Home, compared: exp.Expr, scope: Scope) -> bool:
    """A select with no FROM, as of a report's parameters, only filters."""
    select = compared.parent_select
    items = [select.args["from_"], *queries.joins_of(select)] if select and "from_" in select.args else []
    own = (item.this for item in items if (range_name(item.this),) == band.aliases)
    filters = [each for item in own for each in row_tests.of_item(item, scope)]
    return len(filters) == 1 and filters[0].is_one_row


def _paths(expressions: Sequence[exp.Expr], scope: Scope) -> list[tuple[str, ...]]:
    columns = (column for each in expressions for column in row_tests.columns_in(each, scope))
    return [lower_path_of(column) for column in columns]


def _falls(conditions: Sequence[exp.Expr | None]) -> Iterator[_Fall]:
    """Each value that is held between two bounds, or inside something."""
    lower: list[tuple[exp.Expr, exp.Expr]] = []
    for test in row_tests.parts(conditions):
        if isinstance(test, exp.Between):
            yield _Fall(test.this, (test.args["low"], test.args["high"]))
        elif isinstance(test, _IN_PATTERN):
            yield _Fall(test.this, (test.expression,))
        elif isinstance(test, exp.LT | exp.LTE):
            lower.append((test.this, test.expression))
            if isinstance(test.this, exp.StDistance):
                yield from _both_ways(test.this.this, test.this.expression)
        elif isinstance(test, exp.GT | exp.GTE):
            lower.append((test.expression, test.this))
        elif isinstance(test, exp.Anonymous) and len(test.expressions) > 1:
            one, other, *_ = test.expressions
            if test.name.upper() in _BAND_FIRST:
                yield _Fall(other, (one,))
            if test.name.upper() in _VALUE_FIRST:
                yield _Fall(one, (other,))
            if test.name.upper() in _EITHER_FIRST:
                yield from _both_ways(one, other)
    above = {_spelling(value): high for value, high in lower} if len(lower) > 1 else {}
    for low, value in lower:
        if above and _spelling(value) in above:
            yield _Fall(value, (low, above[_spelling(value)]))


def _both_ways(one: exp.Expr, other: exp.Expr) -> tuple[_Fall, _Fall]:
    return _Fall(other, (one,), is_mutual=True), _Fall(one, (other,), is_mutual=True)


def _spelling(value: exp.Expr) -> exp.Expr | str:
    """A column may be named once with its alias and once without."""
    return value.name.lower() if isinstance(value, exp.Column) else value


def _with_band(row: Value, band: Home, keys: Container[tuple[str, ...]], homes: Sequence[Home], scope: Scope) -> Value:
    """Its keys only repeat the other side's."""
    [alias] = band.aliases
    item = scope.ranges[alias]
    # A table that is compared with itself, or with one of its own arrays, has no bands.
    own = {source.column.table for source in item.all_sources()}
    values = [home.value(scope) for home in homes if not home.is_same_item(band)]
    matched = (source for value in values for source in as_matched(value))
    shown = frozenset(source for source in matched if source.column.table not in own)
    if not shown:
        return row
    for value in values:
        note_key(value, scope.context)
    scope.context.spend(item.size * len(shown))
    changed = _with_shown(item, shown)
    for name, value in item.fields or ():
        if (name.lower(),) in keys:
            changed = changed.with_field(name.lower(), value)
    scope.ranges[alias] = changed
    columns = ((name, changed.get(name) if each is item.listed(name) else each) for name, each in row.fields or ())
    return replace(row, fields=tuple((name, each or CLEAN) for name, each in columns), _by_name=None)


def _with_shown(value: Value, shown: frozenset[Source]) -> Value:
    """In every field. A flag stays one, so that its sum is still a count."""
    fields = value.fields and tuple((name, _with_shown(each, shown)) for name, each in value.fields)
    sources = value.sources | shown if value.fields is None or value.open else value.sources
    return replace(value, sources=sources, fields=fields, _by_name=None)
