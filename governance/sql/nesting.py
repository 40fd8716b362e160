"""The compiled parser overflows its stack instead of raising, so depth is checked first."""

import re

from governance.sql.lexer import FLAGS, blanked
from governance.sql.values import Untraceable

MAX_NESTING = 64

_BRACKET = re.compile(
    r"[(\[]|\bCASE\b|\b(?:ARRAY|STRUCT|RANGE|TABLE|MAP|LIST|NULLABLE|OBJECT|FILE|UNION)\s*+<"  # The parser's types.
    r"|(?P<close>[)\]]|\bEND\b)|(?P<angle>>)",
    FLAGS,
)


def check_nesting(sql: str) -> None:
    if sum(map(sql.upper().count, ("(", "[", "<", "CASE"))) <= MAX_NESTING:
        return
    opened: list[str] = []
    for found in _BRACKET.finditer(blanked(sql)):
        if found.lastgroup is None:
            opened.append(found[0][-1])
            if len(opened) > MAX_NESTING:
                raise Untraceable(f"its SQL is nested past the limit of {MAX_NESTING} levels")
        elif opened and (found["close"] or opened[-1] == "<"):
            opened.pop()
