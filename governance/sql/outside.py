"""Values from outside any table. In a trace they have no source, and so look like constants."""

import re

from governance.sql.lexer import FLAGS, StatementKind, statements

# Looked for in quoted text too, since a name may be quoted.
_OUTSIDE = re.compile(r"EXTERNAL_QUERY|INFORMATION_SCHEMA|SESSION_USER|_FILE_NAME", FLAGS)
_PARAMETER = re.compile(r"@\w")
_ONLY_READ = (StatementKind.QUERY, StatementKind.VARIABLE, StatementKind.FUNCTION, StatementKind.NO_FLOW)


def may_take_outside_values(sql: str) -> bool:
    """A statement that writes counts too: it may fill only part of a table that something else loads."""
    if _OUTSIDE.search(sql):
        return True
    return any(each.kind not in _ONLY_READ or _PARAMETER.search(each.outline) for each in statements(sql))
