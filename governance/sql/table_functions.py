"""The row that a table function gives."""

from collections.abc import Callable

from sqlglot import exp

from governance.sql import expressions, functions, keys, queries
from governance.sql.lexer import table_ref
from governance.sql.scopes import Scope
from governance.sql.values import ANY_COLUMNS, CLEAN, Untraceable, Value, as_computed, computed, record


def rows(node: exp.Expr, scope: Scope) -> Value:
    call = node.this if isinstance(node, exp.Table) else node
    if not (isinstance(node, exp.Table) and isinstance(call, exp.Anonymous)):
        name = call.sql_name() if isinstance(call, exp.Func) else node.key.upper()
        return _not_traced(name, scope, hides_reads=isinstance(call, exp.Anonymous))
    name = ".".join(part.name for part in node.parts).removeprefix("`")
    if name.upper() in _BUILT_IN:
        return _BUILT_IN[name.upper()](call, scope)
    ref = table_ref(name, scope.context.home)
    row = functions.rows(ref, call, scope)
    if row:
        return row
    scope.context.unseen_table_functions.add(ref)
    return _not_traced(name, scope, hides_reads=True)


def _not_traced(name: str, scope: Scope, *, hides_reads: bool) -> Value:
    scope.context.note_gap(f"it reads from the table function {name}", hides_reads=hides_reads)
    return ANY_COLUMNS


def _appends(call: exp.Anonymous, scope: Scope) -> Value:
    added = record([("_CHANGE_TYPE", CLEAN), ("_CHANGE_TIMESTAMP", CLEAN)])
    return queries.beside(_table(call.expressions[0], scope), added)


def _changes(call: exp.Anonymous, scope: Scope) -> Value:
    return queries.beside(_appends(call, scope), record([("_CHANGE_IS_FOR_UPDATE", CLEAN)]))


def _gap_fill(call: exp.Anonymous, scope: Scope) -> Value:
    """It gives some of its table's columns, in an order of its own. So they are matched only by name."""
    table = keys.mixed(_table(call.expressions[0], scope)).changed(as_computed)
    return record(table.fields or (), [table, ANY_COLUMNS])


def _range_sessionize(call: exp.Anonymous, scope: Scope) -> Value:
    table = _table(call.expressions[0], scope)
    session = computed([_column(table, call.expressions[1])])
    return queries.beside(table, record([("session_range", session)]))


def _vector_search(call: exp.Anonymous, scope: Scope) -> Value:
    positional = [each for each in call.expressions if not isinstance(each, exp.Kwarg)]
    arguments = dict(zip(("base", "column", "query", "query_column_to_search"), positional, strict=False))
    arguments |= {each.name.lower(): each.expression for each in call.expressions if isinstance(each, exp.Kwarg)}
    base = _table(arguments["base"], scope)
    searched = _column(base, arguments["column"])
    if "query_value" in arguments:
        wanted = expressions.evaluate(arguments["query_value"], scope)
        return record([("base", base), ("distance", computed([searched, wanted]))])
    query = _table(arguments["query"], scope)
    wanted = _column(query, arguments.get("query_column_to_search", arguments["column"]))
    return record([("query", query), ("base", base), ("distance", computed([searched, wanted]))])


def _table(argument: exp.Expr, scope: Scope) -> Value:
    """`TABLE t` has been rewritten as a subquery, and a subquery before a comma as a call of COALESCE."""
    query = argument.this if isinstance(argument, exp.Coalesce) else argument
    if not isinstance(query, exp.Query):
        raise Untraceable("it gives a table function a kind of table that is not supported")
    return queries.rows(query, scope)


def _column(table: Value, name: exp.Expr) -> Value:
    """The column that an argument names, or the whole row if that is not sure."""
    found = table.get(name.name) if name.is_string and name.name.isidentifier() else None
    return found or table


_BUILT_IN: dict[str, Callable[[exp.Anonymous, Scope], Value]] = {
    "APPENDS": _appends,
    "CHANGES": _changes,
    "EXTERNAL_QUERY": lambda call, scope: ANY_COLUMNS,  # Its rows come from another database.
    "GAP_FILL": _gap_fill,
    "RANGE_SESSIONIZE": _range_sessionize,
    "VECTOR_SEARCH": _vector_search,
}
