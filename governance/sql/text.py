"""What can be told from SQL without parsing it: its statements, its depth and the tables that it may name."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from governance.model import TableRef
from governance.sql.values import Untraceable

MAX_SQL_CHARACTERS = 1024 * 1024
"""BigQuery's own limit on a query."""
MAX_NESTING = 64

# Each alternative also ends at the end of the text, so that an unclosed one is not scanned twice.
_QUOTED_OR_COMMENT = re.compile(
    r"""(?=[`'"\#/-])(?:
      (?P<name>`[^`\n]*+`?)
    | (?P<text>'''(?:[^'\\]++|\\.|'(?!''))*+(?:''')? | \"\"\"(?:[^"\\]++|\\.|"(?!""))*+(?:\"\"\")?
              | '(?:[^'\\\n]++|\\.)*+'? | "(?:[^"\\\n]++|\\.)*+"?)
    | (?:--|\#)[^\r\n]*+ | /\*.*?(?:\*/|\Z))""",
    re.VERBOSE | re.DOTALL,
)
_PART = r"(?:`[^`\n]++`|[\w-]++\*?)"
_PATH = rf"(?<![\w`-])(?:{_PART}(?:\s*+\.\s*+{_PART})++|`[^`\n]++`)"
_NAME = re.compile(
    rf"""(?:\b(?:
        (?P<write>INSERT(?:\s++INTO)?|MERGE(?:\s++INTO)?|UPDATE
          |CREATE\s++(?:OR\s++REPLACE\s++)?(?:TABLE|(?:MATERIALIZED\s++)?VIEW)(?:\s++IF\s++NOT\s++EXISTS)?)
        |(?P<read>FROM|JOIN|USING|TABLE|CLONE|COPY))\b\s*+)?
      (?P<path>{_PATH})(?P<call>\s*+\()?""",
    re.VERBOSE | re.IGNORECASE,
)
_VALID_NAME = re.compile(r"""[\w.:-]+\.\w+\.[^%'"{}|\\.]+""")
_SPACED_DOT = re.compile(r"\s*+\.\s*+")
_DECORATOR = re.compile(r"[$@].*")
_DYNAMIC = re.compile(r"EXECUTE\s+IMMEDIATE\b")
_FUNCTION = re.compile(
    r"\bCREATE\s++(?:OR\s++REPLACE\s++)?(?:(?:TABLE|AGGREGATE)\s++)?FUNCTION\b\s*+(?:IF\s++NOT\s++EXISTS\s*+)?"
    r"(?P<name>[\w?.-]++)",
    re.IGNORECASE,
)
_BRACKET = re.compile(
    r"[(\[]|\bCASE\b|\b(?:ARRAY|STRUCT|RANGE|TABLE|MAP|LIST|NULLABLE|OBJECT|FILE|UNION)\s*+<"  # The parser's types.
    r"|(?P<close>[)\]]|\bEND\b)|(?P<angle>>)",
    re.IGNORECASE,
)


class TableMention(NamedTuple):
    ref: TableRef
    certain: bool
    """It is written as only a table is: quoted, in full, after FROM or the like."""
    likely: bool
    """It stands where a table could, or is named in full within the same project."""
    written: bool


def table_ref(parts: list[str], home: TableRef) -> TableRef:
    """The table that one, two or three names mean in the SQL of `home`."""
    names = ".".join(parts).rsplit(".", 2)
    project, dataset, name = *home[: 3 - len(names)], *names
    return TableRef(project, dataset, _DECORATOR.sub("", name))


def is_metadata(name: str) -> bool:
    return "INFORMATION_SCHEMA." in name.upper() or name.endswith(("__TABLES__", "__TABLES_SUMMARY__"))


@lru_cache(maxsize=50_000)  # `serve` asks about every model at each event.
def written_by(sql: str, home: TableRef) -> tuple[TableRef, ...]:
    """The other tables that this SQL may write to."""
    text = sql.upper()
    if not any(word in text and re.search(rf"{word}\b", text) for word in ("INSERT", "MERGE", "UPDATE", "CREATE")):
        return ()
    return tuple(each.ref for each in mentions(sql, home) if each.written and each.ref != home)


def mentions(sql: str, home: TableRef) -> Iterator[TableMention]:
    """Every dotted name, since any of them may be a table. In a script that runs strings, those in its strings too."""
    kept = ("name", "text") if _DYNAMIC.search(sql.upper()) else ("name",)
    for write, read, path, call in dict.fromkeys(_NAME.findall(_blanked(sql, kept))):
        if "." not in path:
            continue
        name = _SPACED_DOT.sub(".", path).replace("`", "")
        ref = table_ref([name], home)
        ref = ref._replace(dataset=ref.dataset.rpartition("-")[2]) if "-" in ref.dataset else ref  # As in 1-d.f(x).
        if not _VALID_NAME.fullmatch(str(ref)) or is_metadata(name) or ref.dataset.upper() == "_SESSION":
            continue
        in_full, placed = name.count(".") >= 2, bool(read and not call)
        likely = placed or (in_full and not call and (ref.project == home.project or path.count("`") == 2))
        yield TableMention(ref, placed and in_full and path[0] == "`", likely, bool(write))


def statements(sql: str) -> Iterator[tuple[str, str]]:
    """Each statement, and the same with comments and quoted text blanked, character for character."""
    if len(sql) > MAX_SQL_CHARACTERS:
        raise Untraceable(f"its SQL is past the limit of {MAX_SQL_CHARACTERS:,} characters")
    sql = sql.removeprefix("\ufeff")
    start = 0
    for outline in _blanked(sql).split(";"):
        if outline.strip():
            _check_nesting(outline)
            yield sql[start : start + len(outline)], outline
        start += len(outline) + 1


def function_definitions(sql: str, home: TableRef) -> Iterator[tuple[TableRef, str]]:
    """Each persistent function that this script defines, with the statement that does."""
    if "FUNCTION" in sql.upper():
        with suppress(Untraceable):  # Past a limit, a function is one whose body is not at hand.
            for statement, outline in statements(sql):
                if found := _FUNCTION.search(outline):
                    name = statement[found.start("name") : found.end("name")].replace("`", "")
                    yield table_ref([name], home), statement[found.start() :]


def _blanked(sql: str, kept: tuple[str, ...] = ()) -> str:
    def blank(found: re.Match[str]) -> str:
        if found.lastgroup in kept:
            return found[0]
        return ("?" if found.lastgroup else " ") * len(found[0])

    return _QUOTED_OR_COMMENT.sub(blank, sql)


def _check_nesting(outline: str) -> None:
    if sum(map(outline.upper().count, ("(", "[", "<", "CASE"))) <= MAX_NESTING:
        return
    opened: list[str] = []
    for found in _BRACKET.finditer(outline):
        if found.lastgroup is None:
            opened.append(found[0][-1])
            if len(opened) > MAX_NESTING:
                raise Untraceable(f"its SQL is nested past the limit of {MAX_NESTING} levels")
        elif opened and (found["close"] or opened[-1] == "<"):
            opened.pop()
