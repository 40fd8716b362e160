"""SET and DECLARE. The parser reads only some expressions in them, and takes a bare variable for a keyword."""

import re
from typing import NamedTuple

from governance.sql.lexer import FLAGS, Statement

_SET = re.compile(r"SET\b(?P<names>[^=]++)=", FLAGS)
_DECLARE = re.compile(r"DECLARE\b(?P<names>(?:\s*+(?:\w++|`++)\s*+,)*+\s*+(?:\w++|`++))", FLAGS)


class Assignment(NamedTuple):
    names: list[str]
    """In lower case."""
    expression: Statement | None
    is_declaration: bool = False
    type: str = ""
    """As a declaration writes it, if it does."""
    unpacks: bool = False
    """Each name takes one field, as in SET (a, b) = x."""


def parse_assignment(statement: Statement) -> Assignment | None:
    found = _SET.match(statement.outline)
    if found:
        unpacks = found["names"].lstrip().startswith("(")
        return Assignment(_names(statement, found), statement.part(found.end()), unpacks=unpacks)
    found = _DECLARE.match(statement.outline)
    if not found:
        return None
    default = statement.find("DEFAULT", found.end())
    expression = statement.part(default.end()) if default else None
    kind = statement.part(found.end(), default.start() if default else None).trimmed()
    return Assignment(_names(statement, found), expression, is_declaration=True, type=kind.sql)


def _names(statement: Statement, found: re.Match[str]) -> list[str]:
    return re.findall(r"[@\w.]++", statement.name(found, "names").lower())
