"""Which item of a FROM clause a column is from. Without the tables' schemas, a bare name can have several."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from governance.sql.names import PSEUDO_COLUMNS
from governance.sql.scopes import Scope
from governance.sql.values import CLEAN, Value


class Home(NamedTuple):
    level: int
    """How many queries out it is, from a subquery."""
    aliases: tuple[str, ...]
    """Those that it may be from. Empty if its item has no alias, or it is no column."""
    path: tuple[str, ...]

    def scope(self, innermost: Scope) -> Scope:
        return next(islice(innermost.outwards(), self.level, None))

    def value(self, innermost: Scope) -> Value:
        alias = self.aliases if len(self.aliases) == 1 else ()
        return self.scope(innermost).find([*alias, *self.path]) or CLEAN

    def is_beside(self, other: Home) -> bool:
        """Whether they are columns of one item."""
        return (self.level, self.aliases) == (other.level, other.aliases)


def certain_home(names: tuple[str, ...], scope: Scope, excluded: Sequence[Home] = ()) -> Home | None:
    """By its alias or by a schema. The names are in lower case."""
    for level, each in enumerate(scope.outwards()):
        if names[0] in each.ranges:
            return Home(level, names[:1], names[1:])
        for alias, item in each.ranges.items():
            if item.listed(names[0]) and Home(level, (alias,), names) not in excluded:
                return Home(level, (alias,), names)
        if each.row.listed(names[0]):
            return Home(level, (), names)
    return None


def likely_home(names: tuple[str, ...], scope: Scope, opposite: Sequence[Home]) -> Home:
    """`opposite` are on the other side of an equality, which seldom has one item on both."""
    certain = certain_home(names, scope, opposite)
    if certain and certain.aliases:
        return certain
    is_no_column = names[0] in scope.context.variables or names[0] in PSEUDO_COLUMNS
    is_using = any(each.path == names for each in opposite)
    if is_no_column or (certain and not is_using):
        return certain or Home(0, (), names)
    taken = {(each.level, alias) for each in opposite for alias in each.aliases}
    for level, each in enumerate(scope.outwards()):
        aliases = tuple(alias for alias in _may_have(names[0], each) if (level, alias) not in taken)
        if aliases:
            return Home(level, aliases, names)
    return certain or Home(0, _may_have(names[0], scope), names)


def _may_have(name: str, scope: Scope) -> tuple[str, ...]:
    return tuple(alias for alias, item in scope.ranges.items() if item.open and not item.listed(name))
