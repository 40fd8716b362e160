"""What can be told from SQL without parsing it: the tables, functions and words that it names."""

import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from governance.model import TableRef
from governance.sql.lexer import (
    CREATE,
    FLAGS,
    PATH,
    WRITE,
    StatementKind,
    blanked,
    find_execute,
    plain_name,
    split,
    statements,
)
from governance.sql.lexer import table_ref as table_ref
from governance.sql.routines import called_name
from governance.sql.steps import Definition, Run, flattened
from governance.sql.strings import UNKNOWN
from governance.sql.walk import possible_steps, steps

BUILT_IN_NAMESPACES = frozenset({"AEAD", "AI", "BQ", "HLL_COUNT", "KEYS", "KLL_QUANTILES", "ML", "NET", "OBJ"})

_PART = r"(?:`[^`\n]++`|[\w-]++\*?)"
_PATH = rf"(?:(?<![\w`-])|(?<=\w)(?=`))(?:{_PART}(?:\s*+\.\s*+{_PART})++|`[^`\n]++`)"
_OTHER_TEXT = r"\w++[^\w`-]*+|[^\w`-]++"
"""Matched, with every group empty, so that a search moves on by a word at a time and not by a character."""
_NAME = re.compile(
    rf"""(?:\b(?:(?P<write>{WRITE})|(?P<read>FROM|JOIN|USING|TABLE|CLONE|COPY))\b\s*+)?
      (?P<path>{_PATH})(?P<call>\s*+\()? | {_OTHER_TEXT}""",
    FLAGS,
)
_VALID_NAME = re.compile(r"""[\w.:-]+\.\w+\.[^%'"{}|\\.]+""")
_UNQUALIFIED = re.compile(
    r"\b(?:FROM|JOIN|USING|CLONE|COPY)\b\s*+(?P<name>`[^`.\n]++`|[\w-]++\*?)(?!\s*+[.(])|\b(?P<cte>\w++)\s++AS\s*+\(",
    FLAGS,
)
_MAY_CALL = re.compile(r"\.\s*+`?\w++`?\s*+[(/#-]")
_DOTTED_CALL = re.compile(r"\.\s*+`?\w++`?\s*+\(")
_CALL = re.compile(
    rf"""(?P<no_call>\b(?:{WRITE}|REFERENCES|MODEL|FUNCTION|PROCEDURE|EXISTS|INDEX\s[\w\s`]{{1,200}}?\sON)\b\s*+)?
      (?P<path>{_PATH})\s*+\( | {_OTHER_TEXT}""",
    FLAGS,
)
_CHANGES_NAMES = ("EXECUTE", "@@DATASET_ID", "@@DATASET_PROJECT_ID", "PROCEDURE", "RENAME", "REPLICA")
"""Without one of these, a script's names mean just what they say."""
_NO_PROJECT = TableRef("_", "", "")
_BARE_QUERY = re.compile(r"\s*+(?:BEGIN\s++)?(?:SELECT|WITH)\b", FLAGS)
_STARTS_AS_QUERY = re.compile(r"(?:\s++|--[^\r\n]*+|/\*.*?\*/)*+(?:SELECT|WITH)\s", FLAGS)
_READS = re.compile(r"\b(?:FROM|USING|CLONE|COPY|MERGE)\b", FLAGS)
_GROUP_BY = re.compile(r"^[ ]*GROUP BY ([\w`, ]+)$", re.MULTILINE)
_CREATE_MODEL = re.compile(rf"{CREATE}MODEL\b\s*+(?:IF\s++NOT\s++EXISTS\b\s*+)?(?P<name>{PATH})", FLAGS)


class TableMention(NamedTuple):
    ref: TableRef
    certain: bool
    """It is written as only a table is: quoted, in full, after FROM or the like."""
    likely: bool
    """It stands where a table could, or is named in full within the same project."""
    written: bool


def is_metadata(name: str) -> bool:
    return "INFORMATION_SCHEMA." in name.upper() or name.endswith(("__TABLES__", "__TABLES_SUMMARY__"))


@lru_cache(maxsize=8)  # Each search of a text asks.
def may_build_names(sql: str) -> bool:
    """If so, the names that are found in it may come from its strings."""
    return _has_any(sql, _CHANGES_NAMES)


def mentions(sql: str, home: TableRef) -> Iterator[TableMention]:
    """Every dotted name, since any of them may be a table, and the names that the script puts together."""
    if not may_build_names(sql):
        yield from _dotted_names(blanked(sql, ("name",)), home)
        return
    found = list(_mentioned_in_turn(_runs(sql, home)))
    if find_execute(sql):  # Any of its strings may be part of SQL that could not be worked out.
        found += (each._replace(written=False) for each in _dotted_names(blanked(sql, ("name", "string")), home))
    yield from dict.fromkeys(found)


def names_without_project(sql: str) -> set[tuple[str, str]]:
    """The dataset and table of each name that has only those two parts. Its strings may be SQL too."""
    found = _dotted_names(blanked(sql, ("name", "string")), _NO_PROJECT)
    return {each.ref[1:] for each in found if each.ref.project == _NO_PROJECT.project}


def mentioned_when_run(
    scripts: Sequence[str], home: TableRef, routine: Callable[[TableRef], str | None]
) -> Iterator[TableMention]:
    """The names that no one text shows, as they come from a procedure's caller or from an earlier script."""
    if any(_has_any(sql, ("CALL", *_CHANGES_NAMES)) for sql in scripts):
        every_step = flattened(steps(scripts, home, routine))
        yield from _mentioned_in_turn(step for step in every_step if isinstance(step, Run))


def _mentioned_in_turn(runs: Iterable[Run]) -> Iterator[TableMention]:
    temporary: set[str] = set()
    for run in runs:
        target = run.statement.target
        if target and target.is_temporary:
            temporary.add(target.name.lower())
        yield from mentioned_in(run, temporary)


def mentioned_in(run: Run, temporary: Container[str]) -> Iterator[TableMention]:
    """The same for one statement, given the temporary tables in lower case."""
    code = blanked(run.statement.sql, ("name",))
    yield from _dotted_names(code, run.home)
    names: list[tuple[str, bool]] = []
    if run.has_dataset:
        found = _UNQUALIFIED.findall(code)
        ctes = {cte for _, cte in found}
        names += ((plain_name(name), False) for name, _ in found if name and name not in ctes)
    target = run.statement.target
    if target and run.statement.kind is StatementKind.WRITE and (run.has_dataset or "." in target.name):
        names.append((target.name, True))
    for name, written in names:
        ref = table_ref(name, run.home)
        if name.lower() not in temporary and _is_table(ref):
            yield TableMention(ref, certain=False, likely=True, written=written)


def _dotted_names(code: str, home: TableRef) -> Iterator[TableMention]:
    dataset = home._replace(name="")
    found = dict.fromkeys(_NAME.findall(_dotted_parts(code)))
    return filter(None, [_mention(match, dataset) for match in found if "." in match[2]])


@lru_cache(maxsize=1 << 12)  # Most are columns with an alias, such as o.id, which many queries have.
def _mention(match: tuple[str, str, str, str], home: TableRef) -> TableMention | None:
    write, read, path, call = match
    name = plain_name(path)
    ref = _dotted_ref(name, home)
    if not _is_table(ref) or is_metadata(name):
        return None
    in_full = name.count(".") >= 2
    placed = bool(read and not call)
    likely = placed or (in_full and not call and (ref.project == home.project or path.count("`") == 2))
    return TableMention(ref, placed and in_full and path[0] == "`", likely, bool(write))


def _dotted_parts(code: str) -> str:
    """Less to search. No name goes past a comma, unless it is in quotes."""
    parts = code.split(",")
    if any(part.count("`") % 2 for part in parts if "`" in part):
        return code
    return ",".join(dict.fromkeys([part.lstrip() for part in parts if "." in part]))


def _dotted_ref(name: str, home: TableRef) -> TableRef:
    ref = table_ref(name, home)
    if "-" in ref.dataset:  # As in 1-d.f(x).
        return ref._replace(dataset=ref.dataset.rpartition("-")[2])
    return ref


def _is_table(ref: TableRef) -> bool:
    name = str(ref)
    return bool(_VALID_NAME.fullmatch(name)) and UNKNOWN not in name and ref.dataset.upper() != "_SESSION"


def _has_any(sql: str, words: Iterable[str]) -> bool:
    text = sql.upper()
    return any(word in text and re.search(rf"{word}\b", text) for word in words)


def _runs(sql: str, home: TableRef) -> Iterator[Run]:
    return (step for step in possible_steps(sql, home) if isinstance(step, Run))


def called_by(sql: str, home: TableRef) -> tuple[TableRef, ...]:
    """The persistent functions and procedures that this SQL calls, or that a routine which it defines does."""
    if not may_build_names(sql):
        return tuple(dict.fromkeys(_calls(sql, home)))
    found: list[TableRef] = []
    for run in _runs(sql, home):
        found += _calls(run.statement.sql, run.home)
        procedure = called_name(run.statement)
        if procedure and run.has_dataset:
            found.append(table_ref(procedure, run.home))
    return tuple(dict.fromkeys(filter(_is_table, found)))


def _calls(sql: str, home: TableRef) -> Iterator[TableRef]:
    if not _MAY_CALL.search(sql):
        return
    for no_call, path in dict.fromkeys(_CALL.findall(_dotted_parts(blanked(sql, ("name",))))):
        parts = plain_name(path).split(".")
        first = parts[0].rpartition("-")[2].upper()
        if first == "SAFE":
            del parts[0]
            first = parts[0].upper() if parts else ""
        is_built_in = first == "BQ" or (len(parts) == 2 and first in BUILT_IN_NAMESPACES)
        if no_call or len(parts) < 2 or is_built_in:
            continue
        ref = _dotted_ref(".".join(parts), home)
        if _is_table(ref):
            yield ref


def in_dataset(sql: str, home: TableRef) -> str:
    """The script, with the dataset of `home` as its default."""
    return f"SET @@dataset_id = '{home.dataset}';{sql}"


def is_part_of(sql: str, script: str) -> bool:
    """Whether the script has each of these statements written out, and not in a string."""
    written = blanked(script, keep=("name",))
    return all(blanked(each.sql, keep=("name",)).strip() in written for each in split(sql))


def has_dotted_call(sql: str) -> bool:
    return bool(_DOTTED_CALL.search(sql))


def may_call_model(sql: str) -> bool:
    return has_dotted_call(sql) and mentions_word(sql, "ai")


def mentions_functions(sql: str) -> bool:
    """Whether it may define a function or a procedure."""
    text = sql.upper()
    return "FUNCTION" in text or "PROCEDURE" in text


def routine_definitions(sql: str, home: TableRef) -> Iterator[tuple[TableRef, str]]:
    """Each persistent function and procedure that this script defines, with the whole statement that does."""
    if not mentions_functions(sql):
        return
    for step in possible_steps(sql, home):
        if isinstance(step, Definition) and UNKNOWN not in step.sql:
            yield step.ref, step.sql


def trained_models(sql: str, home: TableRef) -> Iterator[TableRef]:
    for statement in statements(sql):
        created = _CREATE_MODEL.match(statement.outline)
        if created:
            yield table_ref(statement.name(created), home)


@lru_cache(maxsize=50_000)  # `serve` asks about every model at each event.
def only_queries(sql: str) -> bool:
    """Whether it is nothing but bare queries, and statements that move no value."""
    if _STARTS_AS_QUERY.match(sql) and not (";" in sql or "|>" in sql or find_execute(sql)):
        return True
    return all(each.kind in (StatementKind.QUERY, StatementKind.NO_FLOW) for each in statements(sql))


def reads_tables(script: str) -> bool:
    code = blanked(script, keep=("name",))
    return bool(_READS.search(code) or find_execute(code))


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


def may_be_query(sql: str) -> bool:
    """In pipe syntax, one needs no SELECT."""
    return mentions_word(sql, "select") or mentions_word(sql, "from")


def may_count(sql: str) -> bool:
    lower = sql.lower()
    return any(word in lower for word in ("count", "sum", "avg", "pivot"))


def gives_alias(sql: str, name: str) -> bool:
    return bool(re.search(rf"\bAS\s++`?{re.escape(name)}\b", sql, re.IGNORECASE))


def redefine_cte(sql: str, names: Iterable[str], query: str) -> str:
    """Make `query` the body of each CTE that is written `name as (`. Its old body stays, under an unused name."""
    definition = re.compile(rf"({'|'.join(map(re.escape, names))}) as \(")
    return definition.sub(lambda cte: f"{cte[0]}{query}), {cte[1]}__unused AS (", sql)


def line_of_column(file: str, path: str) -> int | None:
    """Where a model's source, Jinja and all, most likely gives a column: its last alias, or else its last mention."""
    name = rf"`?{re.escape(path.rpartition('.')[2])}`?(?!\w)"
    code = re.sub(r"--.*", "", file)
    for pattern in (rf"\bAS\s++{name}", rf"(?<!\w){name}", r"(?<![(/])\*(?![)/])"):
        ends = [found.end() for found in re.finditer(pattern, code, re.IGNORECASE)]
        if ends:
            return code.count("\n", 0, ends[-1]) + 1
    return None
