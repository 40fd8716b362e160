"""Which item of a FROM clause a column is from. Without the tables' schemas, a bare name can have several."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import islice, takewhile
from typing import NamedTuple

from governance.sql.names import PSEUDO_COLUMNS
from governance.sql.scopes import Scope
from governance.sql.values import CLEAN, Value


class Home(NamedTuple):
    level: int
    """How many queries out it is, from a subquery."""
    aliases: tuple[str, ...]
    """Those that it may be from. Empty if it is no item's, as after a pipe's SELECT."""
    path: tuple[str, ...]
    is_guess: bool = False

    def scope(self, innermost: Scope) -> Scope:
        return next(islice(innermost.outwards(), self.level, None))

    def value(self, innermost: Scope) -> Value:
        alias = self.aliases if len(self.aliases) == 1 else ()
        return self.scope(innermost).find([*alias, *self.path]) or CLEAN

    def is_same_item(self, other: Home) -> bool:
        return (self.level, self.aliases) == (other.level, other.aliases)


def certain_home(names: tuple[str, ...], scope: Scope) -> Home | None:
    """By its alias or by a schema. The names are in lower case."""
    for level, each in enumerate(scope.outwards()):
        if names[0] in each.ranges:
            return Home(level, names[:1], names[1:])
        aliases = _that_list(names[0], each.ranges)
        if aliases or each.row.listed(names[0]):
            return Home(level, aliases[:1], names)
    return None


def likely_home(names: tuple[str, ...], scope: Scope, opposite: Iterable[Home]) -> Home:
    """`opposite` are on the other side of an equality, which seldom has one item on both."""
    certain = certain_home(names, scope)
    if certain or names[0] in scope.context.variables or names[0] in PSEUDO_COLUMNS:
        return certain or Home(0, (), names)
    taken = {(each.level, alias) for each in opposite for alias in each.aliases}
    for level, each in enumerate(scope.outwards()):
        aliases = tuple(alias for alias in _open(each.ranges) if (level, alias) not in taken)
        if aliases:
            return Home(level, aliases, names, is_guess=True)
    return Home(0, _open(scope.ranges), names, is_guess=True)


def using_homes(name: str, right: str, scope: Scope) -> tuple[Home, Home]:
    """Of the two sides of a USING. The left is among the items before the right."""
    earlier = dict(takewhile(lambda item: item[0] != right, scope.ranges.items()))
    left = _that_list(name, earlier)[:1] or _open(earlier)
    return Home(0, left, (name,)), Home(0, (right,), (name,))


def _that_list(name: str, items: Mapping[str, Value]) -> tuple[str, ...]:
    return tuple(alias for alias, item in items.items() if item.listed(name))


def _open(items: Mapping[str, Value]) -> tuple[str, ...]:
    return tuple(alias for alias, item in items.items() if item.open)
