"""All that an expression could read, for when it cannot be traced."""

from collections.abc import Iterable, Iterator

from sqlglot import exp

from governance.sql import functions, queries
from governance.sql.scopes import Context, Scope
from governance.sql.values import Unbounded, Untraceable, Use, Value


def reach(node: exp.Expr, reason: str, scope: Scope) -> Value:
    try:
        values = list(_named_by(node, scope))
    except Untraceable as error:
        raise Unbounded(str(error)) from None
    return of(values, reason, scope.context)


def of(values: Iterable[Value], reason: str, context: Context) -> Value:
    if reason not in context.untraced_expressions[-1:]:
        context.untraced_expressions.append(reason)
    sources = (source for value in values for source in value.all_sources())
    return Value(frozenset(source._replace(use=Use.UNTRACED) for source in sources), open=True)


def _named_by(node: exp.Expr, scope: Scope) -> Iterator[Value]:
    """A column of the query around it can be read only by name. A table is taken whole."""
    own_tables = {cte.alias.lower() for cte in node.find_all(exp.CTE)}
    for each in node.walk():
        scope.context.spend(1)
        if isinstance(each, exp.Column):
            yield from _column([part.name for part in each.parts], scope)
        elif isinstance(each, exp.Table):
            yield from _table(each, own_tables, scope)
        elif isinstance(each, exp.Anonymous) and not isinstance(each.parent, exp.Table):
            # Its arguments are named here, but its body may read a table too.
            call = exp.Anonymous(this=each.name, expressions=[exp.Null() for _ in each.expressions])
            yield functions.result(_full_name(each), call, scope)
        elif isinstance(each, exp.Star) and isinstance(each.parent, exp.Anonymous):
            yield scope.row
        elif isinstance(each, exp.CurrentDate | exp.CurrentDatetime | exp.CurrentTime | exp.CurrentTimestamp):
            yield from _column([each.sql_name()], scope)


def _full_name(call: exp.Anonymous) -> str:
    """After a minus sign, as in 1-d.f(x), the parser leaves the dataset outside the call."""
    dot = call.parent
    if not isinstance(dot, exp.Dot) or dot.expression is not call:
        return call.name
    return ".".join(each.name for each in (*dot.this.find_all(exp.Identifier, bfs=False), call))


def _column(path: list[str], scope: Scope) -> Iterator[Value]:
    for end in range(len(path), 0, -1):
        found = scope.find(path[:end]) if path[end - 1] != "*" else None
        if found:
            yield found
            return


def _table(table: exp.Table, own_tables: set[str], scope: Scope) -> Iterator[Value]:
    name = table.name.lower()
    is_own = len(table.parts) == 1 and (name in own_tables or name.startswith("`"))
    if not is_own or scope.cte(name) or name in scope.context.temporary:
        yield queries.from_item(table, scope)
