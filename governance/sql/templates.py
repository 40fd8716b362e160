"""What can be told from SQL that a template has left gaps in."""

import re
from enum import Flag, auto
from functools import lru_cache

from governance.model import TableRef
from governance.sql.lexer import CREATE, FLAGS, WRITE, blanked, split
from governance.sql.strings import UNKNOWN
from governance.sql.text import mentions, mentions_word

GAP = "__jinja__"
"""Stands for text that only a run of the pipeline can give."""

_FILLS = re.compile(
    rf"""\b(?:INSERT\s++(?:INTO\b|[`{{%]|{GAP}|[\w-]++\.)|MERGE\s|EXPORT\s++(?:DATA|MODEL|TABLE)\b|LOAD\s++DATA\b
      |{CREATE}(?:\S++\s++){{0,2}}?(?:TABLE|MODEL|MATERIALIZED)\b(?!\s++FUNCTION))""",
    FLAGS,
)
_READS = re.compile(
    rf"""(?<!DELETE\s)\b(?:FROM|JOIN|CLONE|COPY)(?=[\s`(]|$)(?!\s*+(?:UNNEST\b|\S*(?:INFORMATION_SCHEMA|__TABLES__)))
      | \bMERGE\s | \(\s*+TABLE\s | \bAS[\s(]++{GAP}""",
    FLAGS,
)
_MOVES = re.compile(
    r"""\b(?:EXECUTE\s++IMMEDIATE\b|CALL\s++[\w`.{}%-]++(?:\s*+[(.]|\s*+$)|RENAME\s++(?:TO|COLUMN)\b
      |UPDATE\s(?:\s*+\S++){0,8}?\s++SET\b)""",
    FLAGS,
)
_GAP_FOR_PROJECT = re.compile(rf"`{GAP}(\.[^`]++)`")
_INDIRECT = re.compile(r"\b(?:EXECUTE|CALL)\b", FLAGS)
_BUILDS_NAMES = re.compile(r"\bEXECUTE\s++IMMEDIATE\b|\bSET\s++@@", FLAGS)
_OPENING = r"\s*+(?:(?:BEGIN|ELSE|LOOP|(?:IF|ELSEIF)\b.*?\bTHEN)\s++)*+"
_STORES_NOTHING = re.compile(
    rf"""{_OPENING}(?:GRANT|REVOKE|DROP|DELETE|TRUNCATE|ASSERT|SELECT|ALTER
      |{CREATE}(?:SCHEMA|SEARCH|VECTOR|VIEW|ROW\s++ACCESS))\b""",
    FLAGS,
)
_GAP = re.compile(GAP, FLAGS)
_WHOLE_GAP = re.compile(rf"(?<![\w`.]){GAP}(?![\w`.])", FLAGS)
_MERGE_CONDITION = re.compile(r"\bWHEN\s++(?:NOT\s++)?MATCHED\b.*?\bTHEN\b", FLAGS)
_TARGET = re.compile(rf"{_OPENING}{WRITE}\b\s*+(?P<name>[\w`.:-]++)", FLAGS)
_GAP_FOR_SOURCE = re.compile(
    rf"""(?:^{_OPENING}|\b(?:FROM|JOIN|USING|CLONE|COPY|CALL|UPDATE|MERGE(?:\s++INTO)?|ALTER\s++TABLE|AS)\b)
      [\s(]*+[\w`.:-]{{0,300}}?{GAP}(?![\w`.-]*(?:INFORMATION_SCHEMA|__TABLES__))""",
    FLAGS,
)
_NAMES_ITS_SOURCE = re.compile(r"\b(?:SELECT|VALUES|SET|DECLARE|FROM|CLONE|COPY|LIKE)\b|\bTABLE\s++[^(]++\(", FLAGS)
_FROM_LIST = re.compile(rf"\bFROM\s++(?:[\w`.-]++(?:\s++\w++){{0,2}}\s*+,\s*+){{1,20}}[\w`.-]{{0,300}}?{GAP}", FLAGS)


class Effect(Flag):
    NONE = 0
    FILLS = auto()
    READS = auto()
    COPIES = FILLS | READS


@lru_cache(maxsize=1024)  # One hook can be rendered for every model.
def effects(text: str) -> Effect:
    """What it may do. A template can keep SQL in strings and in pieces, so nothing is blanked."""
    if _MOVES.search(text):
        return Effect.COPIES
    fills = Effect.FILLS if _FILLS.search(text) else Effect.NONE
    return fills | (Effect.READS if _READS.search(text) else Effect.NONE)


def is_one_statement(sql: str) -> bool:
    return ";" not in sql or ";" not in blanked(sql)


def may_fill(script: str, table: TableRef) -> bool:
    """Whether it stores something, and names the table or runs SQL that could."""
    names_it = table.name.lower() in script.lower() or _INDIRECT.search(script)
    return bool(names_it) and Effect.FILLS in effects(script)


def without_gaps(script: str) -> str | None:
    """The script less its statements that have a gap and store nothing. None if a gap may change what is stored."""
    if GAP not in script.lower():
        return script
    if _BUILDS_NAMES.search(script):
        return None
    kept = []
    for statement in split(script):
        code = _code(statement.sql)
        if GAP not in code.lower():
            kept.append(statement.sql)
        elif not _stores_nothing(code) or _may_pass_through_view(code, script):
            return None
    return ";".join(kept)


def with_unknown_targets(script: str) -> str:
    """Each gap in the name of a table that it fills, as a name that the tracer takes for unknown."""
    kept = []
    for sql in (statement.sql for statement in split(script)):
        code = _code(sql)
        target = None if _stores_nothing(code) else _TARGET.match(code)
        if target:
            sql = sql[: target.start("name")] + _GAP.sub(UNKNOWN, target["name"]) + sql[target.end() :]
        kept.append(sql)
    return ";".join(kept)


def with_null_in_merge_conditions(script: str) -> str | None:
    """NULL for each gap between WHEN and THEN. None if a MERGE has one among its values, or in place of its actions."""
    kept = []
    for statement in split(script):
        sql = statement.sql
        if mentions_word(statement.outline, "merge") and _GAP.search(_code(sql)):
            conditions = list(_MERGE_CONDITION.finditer(statement.outline))
            for found in reversed(conditions):
                sql = sql[: found.start()] + _WHOLE_GAP.sub("NULL", sql[slice(*found.span())]) + sql[found.end() :]
            if not conditions or _GAP.search(_code(sql), conditions[0].start()):
                return None
        kept.append(sql)
    return ";".join(kept)


def with_projects_of(compiled: str, sql: str) -> str:
    """Fills the gap in each `GAP.dataset.table`, if the compiled SQL names that table in just one project."""

    def filled(name: re.Match[str]) -> str:
        found = set(re.findall(rf"`[\w-]++{re.escape(name[1])}`", compiled))
        return found.pop() if len(found) == 1 else name[0]

    return _GAP_FOR_PROJECT.sub(filled, sql)


def tables_read(script: str, home: TableRef) -> tuple[TableRef, ...] | None:
    """Every table that it can read. None if a gap may stand for one, or for a query."""
    if GAP in script.lower() and _BUILDS_NAMES.search(script):
        return None
    for code in (_code(statement.sql) for statement in split(script)):
        if GAP not in code.lower() or _stores_nothing(code):
            continue
        if _GAP_FOR_SOURCE.search(code) or _FROM_LIST.search(code) or not _NAMES_ITS_SOURCE.search(code):
            return None
    if not effects(script) & Effect.READS:
        return ()
    named = (each.ref for each in mentions(script, home) if each.likely or each.written)
    return tuple(dict.fromkeys(ref for ref in named if GAP not in str(ref).lower()))


def _stores_nothing(code: str) -> bool:
    return bool(_STORES_NOTHING.match(code)) and Effect.FILLS not in effects(code)


def _may_pass_through_view(code: str, script: str) -> bool:
    """Whether it makes a view from a query with a gap, which the script may copy and then drop."""
    view = _TARGET.match(code)
    return bool(view and _GAP.search(code, view.end())) and Effect.FILLS in effects(script)


def _code(sql: str) -> str:
    return blanked(sql, keep=("name",))
