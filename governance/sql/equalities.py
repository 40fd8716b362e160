"""The columns that a query holds equal, by its joins and its WHERE."""

from collections.abc import Iterable, Iterator

from sqlglot import exp

from governance.sql.names import path_of
from governance.sql.scopes import Scope
from governance.sql.values import CLEAN, Source

_KEEP_VALUE = (exp.Lower, exp.Upper, exp.Trim, exp.Cast, exp.Paren, exp.Coalesce)


def equal_sides(joins: Iterable[exp.Expr], where: exp.Expr | None) -> Iterator[tuple[exp.Expr, exp.Expr]]:
    conditions = [where.this] if where else []
    for join in joins:
        for name in join.args.get("using") or ():
            yield exp.column(name.name), exp.column(name.name, join.this.alias_or_name)
        conditions += filter(None, [join.args.get("on")])
    for condition in (each.unnest() for each in conditions):
        for test in condition.flatten() if isinstance(condition, exp.And) else [condition]:
            if isinstance(test, exp.EQ | exp.NullSafeEQ):
                yield test.this, test.expression


def note_matches(joins: Iterable[exp.Expr], where: exp.Expr | None, scope: Scope) -> None:
    """Either side of a join's key shows the values of the other."""
    for sides in equal_sides(joins, where):
        one, other = (_stored_values(side, scope) for side in sides)
        if one and other and one != other:
            scope.context.matches[one, other] = None


def _stored_values(side: exp.Expr, scope: Scope) -> frozenset[Source]:
    while isinstance(side, _KEEP_VALUE):
        side = side.this
    if not isinstance(side, exp.Column) or side.is_star:
        return frozenset()
    value = scope.find(path_of(side)) or CLEAN
    return frozenset(source for source in value.sources if source.is_same_value)
