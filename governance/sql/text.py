"""What can be told from SQL without parsing it: the tables, functions and words that it names."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from governance.model import TableRef
from governance.sql.lexer import CREATE, FLAGS, WRITE, blanked, find_execute, parsable_statements, split
from governance.sql.values import Untraceable

_PART = r"(?:`[^`\n]++`|[\w-]++\*?)"
_PATH = rf"(?<![\w`-])(?:{_PART}(?:\s*+\.\s*+{_PART})++|`[^`\n]++`)"
_NAME = re.compile(
    rf"""(?:\b(?:(?P<write>{WRITE})|(?P<read>FROM|JOIN|USING|TABLE|CLONE|COPY))\b\s*+)?
      (?P<path>{_PATH})(?P<call>\s*+\()?""",
    FLAGS,
)
_VALID_NAME = re.compile(r"""[\w.:-]+\.\w+\.[^%'"{}|\\.]+""")
_SPACED_DOT = re.compile(r"\s*+\.\s*+")
_QUOTE = re.compile(r'[`"\[\]]')
_DECORATOR = re.compile(r"[$@].*")
_FUNCTION = re.compile(
    rf"\b{CREATE}(?:(?:TABLE|AGGREGATE)\s++)?FUNCTION\b\s*+(?:IF\s++NOT\s++EXISTS\s*+)?(?P<name>[\w`.-]++)", FLAGS
)
_BARE_QUERY = re.compile(r"\s*+(?:BEGIN\s++)?(?:SELECT|WITH)\b", FLAGS)
_READS = re.compile(r"\b(?:FROM|USING|CLONE|COPY|MERGE)\b", FLAGS)
_TEMPLATE_FILLS = re.compile(rf"\b(?:INSERT|MERGE|{CREATE}TABLE)\s", FLAGS)
_TEMPLATE_READS = re.compile(r"\b(?:FROM|USING|CLONE|COPY)\s", FLAGS)
_GROUP_BY = re.compile(r"^[ ]*GROUP BY ([\w`, ]+)$", re.MULTILINE)


class TableMention(NamedTuple):
    ref: TableRef
    certain: bool
    """It is written as only a table is: quoted, in full, after FROM or the like."""
    likely: bool
    """It stands where a table could, or is named in full within the same project."""
    written: bool


def table_ref(name: str, home: TableRef) -> TableRef:
    """The table that a name means in the SQL of `home`, which gives any parts that it leaves out."""
    *parents, table = _QUOTE.sub("", name).strip().rsplit(".", 2)
    project, dataset = *home[: 2 - len(parents)], *parents
    return TableRef(project, dataset, _DECORATOR.sub("", table))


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
    kept = ("name", "string") if find_execute(sql) else ("name",)
    for write, read, path, call in dict.fromkeys(_NAME.findall(blanked(sql, kept))):
        if "." not in path:
            continue
        name = _SPACED_DOT.sub(".", path).replace("`", "")
        ref = table_ref(name, home)
        if "-" in ref.dataset:  # As in 1-d.f(x).
            ref = ref._replace(dataset=ref.dataset.rpartition("-")[2])
        if not _VALID_NAME.fullmatch(str(ref)) or is_metadata(name) or ref.dataset.upper() == "_SESSION":
            continue
        in_full = name.count(".") >= 2
        placed = bool(read and not call)
        likely = placed or (in_full and not call and (ref.project == home.project or path.count("`") == 2))
        yield TableMention(ref, placed and in_full and path[0] == "`", likely, bool(write))


def mentions_functions(sql: str) -> bool:
    return "FUNCTION" in sql.upper()


def function_definitions(sql: str, home: TableRef) -> Iterator[tuple[TableRef, str]]:
    """Each persistent function that this script defines, with the statement that does."""
    if not mentions_functions(sql):
        return
    with suppress(Untraceable):  # Past a limit, a function is one whose body is not at hand.
        for statement in parsable_statements(sql):
            found = _FUNCTION.search(statement.outline)
            if found:
                name = statement.sql[slice(*found.span("name"))]
                yield table_ref(name, home), statement.sql[found.start() :]


def reads_tables(script: str) -> bool:
    code = blanked(script, keep=("name",))
    return bool(_READS.search(code) or find_execute(code))


def template_copies_data(template: str) -> bool:
    """Whether it may fill a table from a query. A template can keep SQL in strings, so nothing is blanked."""
    return bool(_TEMPLATE_FILLS.search(template) and _TEMPLATE_READS.search(template))


def without_queries(script: str) -> str:
    """Leave out each bare SELECT: in an operation it fills nothing, but among a table's SQL it would seem to."""
    *ended, last = split(script)
    kept = [f"{piece.sql};" for piece in ended if piece.sql and not _BARE_QUERY.match(piece.outline)]
    if not _BARE_QUERY.match(last.outline):
        kept.append(last.sql)
    return "".join(kept).strip()


def group_by_columns(query: str) -> tuple[str, ...]:
    """Those of a generated query, whose GROUP BY has a line to itself."""
    found = _GROUP_BY.search(query)
    return tuple(column.strip("` ") for column in found[1].split(",")) if found else ()


def mentions_word(sql: str, word: str) -> bool:
    """In any letter case, and anywhere: comments and strings count."""
    return bool(re.search(rf"\b{re.escape(word)}\b", sql, re.IGNORECASE))


def redefine_cte(sql: str, names: Iterable[str], query: str) -> str:
    """Make `query` the body of each CTE that is written `name as (`. Its old body stays, under an unused name."""
    definition = re.compile(rf"({'|'.join(map(re.escape, names))}) as \(")
    return definition.sub(lambda cte: f"{cte[0]}{query}), {cte[1]}__unused AS (", sql)
