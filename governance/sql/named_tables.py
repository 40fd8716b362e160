"""The tables that a statement may read, by its text alone, for when it cannot be traced."""

from collections.abc import Callable

from governance.model import TableRef
from governance.sql.lexer import StatementKind
from governance.sql.scopes import Context
from governance.sql.steps import Run
from governance.sql.text import called_by, mentioned_in, mentions


def tables_named(run: Run, context: Context, routine: Callable[[TableRef], str | None]) -> list[TableRef]:
    """By the statement, or by the functions that it calls. Notes those functions that are out of sight."""
    found = list(mentioned_in(run, context.temporary))
    is_call = run.statement.kind is StatementKind.INDIRECT
    called = {} if is_call else _called_from(run, routine)
    for ref, body in called.items():
        found += mentions(body or "", ref)
        is_known = body is not None or ref in context.functions or context.table_function(ref)
        if not is_known and ref not in context.unseen_table_functions:
            context.unseen_functions[ref] = None
    return list(dict.fromkeys(each.ref for each in found if each.likely and not each.written))


def _called_from(run: Run, routine: Callable[[TableRef], str | None]) -> dict[TableRef, str | None]:
    """Each routine that it calls, at any depth, with its definition."""
    found: dict[TableRef, str | None] = {}
    pending = [(run.statement.sql, run.home)]
    while pending:
        for ref in called_by(*pending.pop()):
            if ref not in found:
                found[ref] = routine(ref)
                pending.append((found[ref] or "", ref))
    return found
