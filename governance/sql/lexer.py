"""A script as a flat list of statements. sqlglot is slow to load, and does not parse BEGIN, IF or LOOP."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from governance.sql.values import Untraceable

MAX_SQL_CHARACTERS = 1024 * 1024
"""BigQuery's own limit on a query."""
_MAX_EXECUTE_DEPTH = 64

FLAGS = re.IGNORECASE | re.DOTALL | re.VERBOSE
CREATE = r"CREATE\s++(?:OR\s++REPLACE\s++)?"
WRITE = rf"""(?:(?:INSERT|MERGE)(?:\s++INTO)?|UPDATE
    |{CREATE}(?:(?:EXTERNAL\s++|SNAPSHOT\s++)?TABLE|(?:MATERIALIZED\s++)?VIEW)(?:\s++IF\s++NOT\s++EXISTS)?)"""
"""The words before the name of a table that is written to."""
_EXECUTE = re.compile(r"\bEXECUTE\s++IMMEDIATE\b", FLAGS)

# Each alternative also ends at the end of the text, so that an unclosed one is not scanned twice.
_QUOTED_OR_COMMENT = re.compile(
    r"""(?=[`'"\#/-])(?:
      (?P<name>`[^`\n]*+`?)
    | (?P<string>'''(?:[^'\\]++|\\.|'(?!''))*+(?:''')? | \"\"\"(?:[^"\\]++|\\.|"(?!""))*+(?:\"\"\")?
              | '(?:[^'\\\n]++|\\.)*+'? | "(?:[^"\\\n]++|\\.)*+"?)
    | (?P<comment>(?:--|\#)[^\r\n]*+ | /\*.*?(?:\*/|\Z)))""",
    FLAGS,
)
_FILLERS: dict[str | None, str] = {"name": "`", "string": "?", "comment": " "}
_ESCAPE = re.compile(r"""\\(?:(?P<itself>[`?])|[abfnrtv\\'"]|[0-3][0-7]{2}|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4})""")
_LITERAL = re.compile(r"(?P<raw>r?)(?P<string>\?++)\s*+", FLAGS)
_OPENER = re.compile(
    r"""\s*+(?:\w++\s*+:\s*+)?(?:
        (?:BEGIN\b(?!\s*+TRANSACTION\b)|ELSE|LOOP|REPEAT)
      | (?P<condition>IF|ELSEIF|CASE|WHEN|EXCEPTION)
      | (?P<loop>WHILE|FOR\s++(?P<variable>\w++)\s++IN))\b""",
    FLAGS,
)
_LANDMARK = re.compile(r"[()]|(?<![\w.])(?:CASE|END|THEN|DO)\b", FLAGS)
_DEPTH = {"(": 1, "CASE": 1, ")": -1, "END": -1}
_KIND = re.compile(
    rf"""(?P<NO_FLOW>(?:GRANT|REVOKE|DROP|DELETE|TRUNCATE|ASSERT|BEGIN|COMMIT|ROLLBACK|END|RAISE|RETURN|EXPORT
        |SET\s++@@\w++|BREAK|LEAVE|CONTINUE|ITERATE|UNTIL
        |ALTER(?!.*\bRENAME\b)|{CREATE}(?:SCHEMA|SEARCH|VECTOR|ROW\s++ACCESS))\b|$)
      | (?P<INDIRECT>CALL|EXECUTE\s++IMMEDIATE)\b
      | (?P<QUERY>[(\s]*+(?:SELECT|WITH|FROM))\b
      | (?P<VARIABLE>DECLARE|SET)\b
      | (?P<FUNCTION>{CREATE}(?:(?:TEMP|TEMPORARY|TABLE|AGGREGATE)\s++)*+FUNCTION)\b
      | (?P<WRITE>{WRITE}|{CREATE}TEMP(?:ORARY)?\s++TABLE)\b""",
    FLAGS,
)


class StatementKind(Enum):
    QUERY = auto()
    WRITE = auto()
    VARIABLE = auto()
    FUNCTION = auto()
    NO_FLOW = auto()
    """It puts no value in any table."""
    INDIRECT = auto()
    """It runs SQL that is built at run time, or kept in a procedure."""
    UNRECOGNISED = auto()


class Statement(NamedTuple):
    sql: str
    outline: str
    """The same with comments and quoted text blanked, character for character."""
    lines_before: int = 0

    @property
    def kind(self) -> StatementKind:
        found = _KIND.match(self.outline)
        return StatementKind[str(found.lastgroup)] if found else StatementKind.UNRECOGNISED

    def part(self, start: int, end: int | None = None) -> Statement:
        """A slice, less the white space and comments that it starts with."""
        start = len(self.outline) - len(self.outline[start:].lstrip())
        lines_before = self.lines_before + self.sql.count("\n", 0, start)
        return Statement(self.sql[start:end], self.outline[start:end], lines_before)


def blanked(sql: str, keep: tuple[str, ...] = ()) -> str:
    """Each "comment", "string" and quoted "name" as filler of the same length, so that offsets hold."""

    def blank(found: re.Match[str]) -> str:
        return found[0] if found.lastgroup in keep else _FILLERS[found.lastgroup] * len(found[0])

    return _QUOTED_OR_COMMENT.sub(blank, sql)


def find_execute(sql: str) -> re.Match[str] | None:
    return _EXECUTE.search(sql) if "EXECUTE" in sql.upper() else None  # The test is much quicker than the search.


def split(script: str) -> Iterator[Statement]:
    """The script exactly as it is written, cut at each semicolon."""
    script = script.removeprefix("\ufeff")
    start = 0
    for outline in blanked(script).split(";"):
        yield Statement(script[start : start + len(outline)], outline)
        start += len(outline) + 1


def statements(script: str, depth: int = 0) -> Iterator[Statement]:
    """Every statement, whatever its size: those in blocks too, and those in a literal EXECUTE IMMEDIATE."""
    pieces = (piece for piece in split(script) if piece.outline.strip())
    for statement in (each for piece in pieces for each in _without_blocks(piece)):
        execute = find_execute(statement.outline)
        if not execute:
            yield statement
            continue
        if execute.start():  # Such as the head of a procedure.
            yield statement.part(0, execute.start())
        literal = _string_value(statement.part(execute.end()))
        if literal is None or depth == _MAX_EXECUTE_DEPTH:
            yield statement.part(execute.start())
        else:
            yield from statements(literal, depth + 1)


def parsable_statements(script: str) -> Iterator[Statement]:
    """The same, but raises if the script is too long."""
    if len(script) > MAX_SQL_CHARACTERS:
        raise Untraceable(f"its SQL is past the limit of {MAX_SQL_CHARACTERS:,} characters")
    return statements(script)


def _without_blocks(piece: Statement) -> Iterator[Statement]:
    """Conditions only choose what runs, so they carry nothing. A FOR loop also sets a variable."""
    start = 0
    while opener := _OPENER.match(piece.outline, start):
        if not (opener["condition"] or opener["loop"]):
            start = opener.end()
            continue
        closer = _closer(piece.outline, opener.end(), "DO" if opener["loop"] else "THEN")
        if closer is None:
            break
        if opener["variable"]:
            query = slice(opener.end(), closer.start())
            assign = f"DECLARE {opener['variable']} DEFAULT (SELECT AS STRUCT * FROM "
            yield Statement(f"{assign}{piece.sql[query]})", f"{assign}{piece.outline[query]})")
        start = closer.end()
    yield piece.part(start)


def _closer(outline: str, start: int, word: str) -> re.Match[str] | None:
    depth = 0
    for found in _LANDMARK.finditer(outline, start):
        if depth == 0 and found[0].upper() == word:
            return found
        depth += _DEPTH.get(found[0].upper(), 0)
    return None


def _string_value(expression: Statement) -> str | None:
    """None unless the expression is one whole string literal."""
    literal = _LITERAL.fullmatch(expression.outline)
    if not literal:
        return None
    string = expression.sql[slice(*literal.span("string"))]
    quote = string[:3] if string.startswith(("'''", '"""')) else string[0]
    if not (_QUOTED_OR_COMMENT.fullmatch(string) and string.endswith(quote, len(quote))):
        return None
    body = string[len(quote) : -len(quote)]
    if literal["raw"]:
        return body
    return _ESCAPE.sub(lambda escape: escape["itself"] or codecs.decode(escape[0], "unicode_escape"), body)
