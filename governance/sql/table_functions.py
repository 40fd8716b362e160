"""The row that a table function gives."""

from sqlglot import exp

from governance.sql import expressions, functions, queries
from governance.sql.lexer import table_ref
from governance.sql.scopes import Scope
from governance.sql.values import ANY_COLUMNS, CLEAN, Value, record

_CHANGE_COLUMNS = {
    "APPENDS": ("_CHANGE_TYPE", "_CHANGE_TIMESTAMP"),
    "CHANGES": ("_CHANGE_TYPE", "_CHANGE_TIMESTAMP", "_CHANGE_IS_FOR_UPDATE"),
}


def rows(node: exp.Expr, scope: Scope) -> Value:
    call = node.this if isinstance(node, exp.Table) else node
    if isinstance(node, exp.Table) and isinstance(call, exp.Anonymous):
        name = ".".join(part.name for part in node.parts)
        if name.upper() == "EXTERNAL_QUERY":
            return ANY_COLUMNS  # Its rows come from another database.
        if name.upper() in _CHANGE_COLUMNS:
            changes = record((column, CLEAN) for column in _CHANGE_COLUMNS[name.upper()])
            return queries.beside(expressions.evaluate(call.expressions[0], scope), changes)
        ref = table_ref(name, scope.context.home)
        row = functions.rows(ref, call, scope)
        if row:
            return row
        scope.context.unseen_table_functions.add(ref)
    else:
        name = call.sql_name() if isinstance(call, exp.Func) else node.key.upper()
    scope.context.note_gap(f"it reads from the table function {name}", hides_reads=isinstance(call, exp.Anonymous))
    return ANY_COLUMNS
