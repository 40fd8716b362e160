"""A script as a flat list of statements. sqlglot is slow to load, and does not parse BEGIN, IF or LOOP."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from governance.model import TableRef
from governance.sql.values import UNPARSABLE, Untraceable

MAX_SQL_CHARACTERS = 1024 * 1024
"""BigQuery's own limit on a query."""
_MAX_EXECUTE_DEPTH = 64

FLAGS = re.IGNORECASE | re.DOTALL | re.VERBOSE
CREATE = r"CREATE\s++(?:OR\s++REPLACE\s++)?"
WRITE = rf"""(?:(?:INSERT|MERGE)(?:\s++INTO)?|UPDATE|LOAD\s++DATA\s++(?:INTO|OVERWRITE)
    |{CREATE}(?:(?:EXTERNAL\s++|SNAPSHOT\s++)?TABLE|(?:MATERIALIZED\s++)?VIEW)(?:\s++IF\s++NOT\s++EXISTS)?)"""
"""The words before the name of a table that is written to."""
PATH = r"(?:`++|[\w:-]++)(?:\s*+\.\s*+(?:`++|[\w:-]++))*+"
"""A name in an outline, with or without dots."""
DELETE = rf"DELETE\b(?:\s++FROM\b)?\s*+(?P<name>{PATH})"
_EXECUTE = re.compile(r"\bEXECUTE\s++IMMEDIATE\b", FLAGS)

# Each alternative also ends at the end of the text, so that an unclosed one is not scanned twice.
_NAME = r"`[^`\n]*+`?"
_STRING = r"""'''(?:[^'\\]++|\\.|'(?!''))*+(?:''')? | \"\"\"(?:[^"\\]++|\\.|"(?!""))*+(?:\"\"\")?
    | '(?:[^'\\\n]++|\\.)*+'? | "(?:[^"\\\n]++|\\.)*+"?"""
_COMMENT = r"--[^\r\n]*+ | \#[^\r\n]*+ | /\*.*?(?:\*/|\Z)"
# With no groups, the search skips straight to a character that can start one.
_QUOTED_OR_COMMENT = re.compile(f"{_NAME}|{_STRING}|{_COMMENT}", FLAGS)
_BY_FIRST_CHARACTER = {"`": "name", "'": "string", '"': "string", "-": "comment", "#": "comment", "/": "comment"}
_FILLERS = {"name": "`", "string": "?", "comment": " "}
_ESCAPE = re.compile(r"""\\(?:(?P<itself>[`?])|[abfnrtv\\'"]|[0-3][0-7]{2}|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4})""")
_LITERAL = re.compile(r"(?P<raw>r?)(?P<string>\?++)\s*+", FLAGS)
_QUOTE = re.compile(r'[`"\[\]]')
_DECORATOR = re.compile(r"[$@].*")
_SPACED_DOT = re.compile(r"\s*+\.\s*+")
_OPENER = re.compile(
    r"""\s*+(?:(?:\w++|`++)\s*+:\s*+)?(?P<word>
        (?:BEGIN\b(?!\s*+(?:TRANSACTION\b|$))|ELSE|LOOP|REPEAT)
      | (?P<condition>IF|ELSEIF|CASE|WHEN|EXCEPTION)
      | (?P<loop>WHILE|FOR(?=\s++(?P<variable>\w++|`++)\s++IN\b(?P<query>))))\b""",
    FLAGS,
)
_BRACKETS = r"(?P<open>[(\[]|(?<![\w.])CASE\b)|(?P<close>[)\]]|(?<![\w.])END\b)"
_PIPED_WRITE = re.compile(r"\|>\s*+(?:INSERT|CREATE|EXPORT)\b", FLAGS)
_TARGET = re.compile(
    rf"""(?:(?P<temporary>(?:{CREATE}|LOAD\s++DATA\s++\w++\s++)TEMP(?:ORARY)?\s++TABLE(?:\s++IF\s++NOT\s++EXISTS)?)
      | {WRITE} | ALTER\s++TABLE(?:\s++IF\s++EXISTS)?)\b\s*+(?P<name>{PATH})""",
    FLAGS,
)
_DELETE = re.compile(DELETE, FLAGS)
_ASSERT = re.compile(r"(?:ASSERT|UNTIL)\b", FLAGS)
_END_REPEAT = re.compile(r"\bEND\s++REPEAT\b", FLAGS)
_KIND = re.compile(
    rf"""(?P<EXPORT>EXPORT\s++DATA|{CREATE}MODEL)\b
      | (?P<NO_FLOW>(?:GRANT|REVOKE|DROP|UNDROP|DELETE|TRUNCATE|ASSERT|BEGIN|COMMIT|ROLLBACK|END|RAISE|RETURN
        |EXPORT\s++(?:MODEL|TABLE\s++METADATA)|SET\s++@@(?!dataset_|project_id)\w++|BREAK|LEAVE|CONTINUE|ITERATE|UNTIL
        |CALL\s++BQ(?=\s*+\.)|ALTER(?!.*\bRENAME\s++(?:TO|COLUMN)\b)
        |{CREATE}(?:(?:EXTERNAL\s++)?SCHEMA|(?:SEARCH|VECTOR)\s++INDEX|ROW\s++ACCESS|PROPERTY\s++GRAPH
          |CAPACITY|RESERVATION|ASSIGNMENT|CONNECTION|DATA_POLICY))\b|$)
      | (?P<INDIRECT>CALL|EXECUTE\s++IMMEDIATE)\b
      | (?P<QUERY>[(\s]*+(?:SELECT|WITH|FROM|GRAPH))\b
      | (?P<VARIABLE>DECLARE|SET)\b
      | (?P<FUNCTION>{CREATE}(?:(?:TEMP|TEMPORARY|TABLE|AGGREGATE)\s++)*+FUNCTION)\b
      | (?P<PROCEDURE>{CREATE}PROCEDURE)\b
      | (?P<WRITE>{WRITE}|{CREATE}TEMP(?:ORARY)?\s++TABLE|ALTER\s++TABLE)\b""",
    FLAGS,
)


class StatementKind(Enum):
    QUERY = auto()
    WRITE = auto()
    VARIABLE = auto()
    FUNCTION = auto()
    PROCEDURE = auto()
    EXPORT = auto()
    """It puts values where no tag can follow: in files, in another database, or in a model that it trains."""
    NO_FLOW = auto()
    """It puts no value in any table."""
    INDIRECT = auto()
    """It runs SQL that is built at run time, or kept in a procedure."""
    UNRECOGNISED = auto()


class Target(NamedTuple):
    name: str
    is_temporary: bool
    """The statement itself says so."""
    is_created: bool
    end: int


class Opener(NamedTuple):
    """The start of a block or of a branch. Its condition only chooses what runs, so it carries nothing."""

    word: str
    first: Statement | None = None
    """What a FOR loop does to its variable, or an ASSERT of a condition that may call a service."""


class Statement(NamedTuple):
    sql: str
    outline: str
    """The same with comments and quoted text blanked, character for character."""
    lines_before: int = 0

    @classmethod
    def of(cls, sql: str) -> Statement:
        return cls(sql, blanked(sql)).part(0)

    @property
    def kind(self) -> StatementKind:
        found = _KIND.match(self.outline)
        if not found or _PIPED_WRITE.search(self.outline):
            return StatementKind.UNRECOGNISED
        return StatementKind[str(found.lastgroup)]

    @property
    def target(self) -> Target | None:
        """The table that a statement of the kind WRITE writes to."""
        found = _TARGET.match(self.outline)
        if not found:
            return None
        return Target(self.name(found), bool(found["temporary"]), found[0].upper().startswith("CREATE"), found.end())

    @property
    def deleted_from(self) -> Target | None:
        found = _DELETE.match(self.outline)
        return Target(self.name(found), False, False, found.end()) if found else None

    @property
    def asserted(self) -> Statement | None:
        """The condition of an ASSERT, or of the UNTIL that ends a loop."""
        found = _ASSERT.match(self.outline)
        if not found:
            return None
        end = self.find("AS") or _END_REPEAT.search(self.outline)
        return self.part(found.end(), end.start() if end else None)

    def name(self, found: re.Match[str], group: str = "name") -> str:
        """The name that a group of a match in the outline stands for."""
        return plain_name(blanked(self.sql[slice(*found.span(group))], keep=("name",)))

    def outside_brackets(self, pattern: str, start: int = 0) -> Iterator[re.Match[str]]:
        """Each match that is in no brackets and no CASE expression."""
        depth = 0
        for found in re.compile(rf"{_BRACKETS}|{pattern}", FLAGS).finditer(self.outline, start):
            if found["open"]:
                depth += 1
            elif found["close"]:
                depth -= 1
            elif depth == 0:
                yield found

    def find(self, words: str, start: int = 0) -> re.Match[str] | None:
        """The first of these keywords that is outside brackets."""
        return next(self.outside_brackets(rf"(?<![\w.@])(?:{words})\b", start), None)

    def cut(self, separator: str) -> list[Statement]:
        """The parts between those separators that are outside brackets. An empty statement has none."""
        parts, start = [], 0
        for found in self.outside_brackets(separator):
            parts.append(Statement(self.sql[start : found.start()], self.outline[start : found.start()]).trimmed())
            start = found.end()
        last = self.part(start).trimmed()
        return [*parts, last] if parts or last.sql else []

    def bracketed(self, start: int) -> tuple[Statement, Statement]:
        """What is in the brackets that open at `start`, and what follows them."""
        depth = 0
        for found in re.compile(r"[()\[\]]").finditer(self.outline, start):
            depth += 1 if found[0] in "([" else -1
            if depth == 0:
                return self.part(start + 1, found.start()), self.part(found.end())
        raise Untraceable(UNPARSABLE)

    def words(self) -> list[str]:
        """Each once, in lower case. Those in quotes and comments count, since a name may be quoted."""
        return list(dict.fromkeys(re.findall(r"\w++", self.sql.lower())))

    def trimmed(self) -> Statement:
        return self.part(0, len(self.outline.rstrip()))

    def part(self, start: int, end: int | None = None) -> Statement:
        """A slice, less the white space and comments that it starts with."""
        start = len(self.outline) - len(self.outline[start:].lstrip())
        lines_before = self.lines_before + self.sql.count("\n", 0, start)
        return Statement(self.sql[start:end], self.outline[start:end], lines_before)


def plain_name(written: str) -> str:
    return _SPACED_DOT.sub(".", written).replace("`", "")


def table_ref(name: str, home: TableRef) -> TableRef:
    """The table that a name means in the SQL of `home`, which gives any parts that it leaves out."""
    *parents, table = _QUOTE.sub("", name).strip().rsplit(".", 2)
    project, dataset = *home[: 2 - len(parents)], *parents
    return TableRef(project, dataset, _DECORATOR.sub("", table))


def blanked(sql: str, keep: tuple[str, ...] = ()) -> str:
    """Each "comment", "string" and quoted "name" as filler of the same length, so that offsets hold."""

    def blank(found: re.Match[str]) -> str:
        text = found[0]
        kind = _BY_FIRST_CHARACTER[text[0]]
        return text if kind in keep else _FILLERS[kind] * len(text)

    return _QUOTED_OR_COMMENT.sub(blank, sql)


def substituted(sql: str, pattern: str, replace: Callable[[re.Match[str]], str]) -> str:
    """Replace the pattern in code. `replace` is also given each whole "comment", "string" and quoted "name"."""
    quoted_or_comment = f"(?P<name>{_NAME})|(?P<string>{_STRING})|(?P<comment>{_COMMENT})"
    return re.sub(f"{pattern}|{quoted_or_comment}", replace, sql, flags=FLAGS)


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
    for statement in (each for piece in pieces for each in openers_and_rest(piece) if isinstance(each, Statement)):
        execute = find_execute(statement.outline)
        if not execute:
            yield statement
            continue
        if execute.start():  # Such as the head of a procedure.
            yield statement.part(0, execute.start())
        literal = string_value(statement.part(execute.end()))
        if literal is None or depth == _MAX_EXECUTE_DEPTH:
            yield statement.part(execute.start())
        else:
            yield from statements(literal, depth + 1)


def parsable_statements(script: str) -> Iterator[Statement]:
    """The same, but raises if the script is too long."""
    check_size(script)
    return statements(script)


def check_size(sql: str) -> None:
    if len(sql) > MAX_SQL_CHARACTERS:
        raise Untraceable(f"its SQL is past the limit of {MAX_SQL_CHARACTERS:,} characters")


def openers_and_rest(piece: Statement) -> Iterator[Opener | Statement]:
    """The blocks that a piece of a script opens, and then its statement."""
    start = 0
    while True:
        opener = _OPENER.match(piece.outline, start)
        if not opener:
            break
        word = opener["word"].upper()
        if not (opener["condition"] or opener["loop"]):
            yield Opener(word)
            start = opener.end()
            continue
        closer = piece.find("DO" if opener["loop"] else "THEN", opener.end())
        if closer is None:
            break
        first = None
        if opener["variable"]:
            variable = piece.sql[slice(*opener.span("variable"))]
            query = piece.sql[opener.end("query") : closer.start()]
            first = Statement.of(f"DECLARE {variable} DEFAULT (SELECT AS STRUCT * FROM {query})")
        elif "(" in piece.outline[opener.end() : closer.start()]:
            head = "CASE" if word == "CASE" else "CASE WHEN"
            first = Statement.of(f"ASSERT {head} {piece.sql[opener.end() : closer.start()]} THEN TRUE END")
        yield Opener(word, first)
        start = closer.end()
    yield _unpiped(piece.part(start))


def _unpiped(statement: Statement) -> Statement:
    """From `query |> INSERT t` to `INSERT t query`, and likewise for CREATE TABLE and EXPORT DATA."""
    if not _PIPED_WRITE.search(statement.outline):
        return statement
    *operators, last = statement.cut(r"\|>")
    if not operators or operators[0].kind is not StatementKind.QUERY:
        return statement
    if last.kind not in (StatementKind.WRITE, StatementKind.EXPORT):
        return statement
    joint = "" if last.outline.upper().startswith("INSERT") else "AS"
    return Statement.of(f"{last.sql} {joint} ({' |> '.join(each.sql for each in operators)})")


def string_value(expression: Statement) -> str | None:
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
