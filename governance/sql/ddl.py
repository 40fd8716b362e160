"""What a BigQuery script does to tables: which it fills, and which keys it gives them."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from governance.model import ForeignKey, TableRef

if TYPE_CHECKING:
    from sqlglot import exp

_STRING = (
    r"""'''(?:[^\\]|\\.)*?(?:'''|\Z)|\"\"\"(?:[^\\]|\\.)*?(?:\"\"\"|\Z)|'(?:[^'\\\n]|\\.)*'?|"(?:[^"\\\n]|\\.)*"?"""
)
_OPAQUE = re.compile(rf"(?P<comment>--[^\n]*|\#[^\n]*|/\*.*?(?:\*/|\Z))|`[^`\n]*`|(?P<string>{_STRING})", re.S)
_ACTION = re.compile(
    r"\b(?:(?P<alter>ALTER\s+TABLE(?:\s+IF\s+EXISTS)?)"
    r"|(?P<create>CREATE\s+(?:OR\s+REPLACE\s+)?(?P<view>(?:MATERIALIZED\s+)?VIEW)?(?(view)|(?:EXTERNAL\s+)?TABLE)"
    r"(?:\s+IF\s+NOT\s+EXISTS)?)"
    r"|(?:INSERT|MERGE)(?:\s+INTO)?|UPDATE)(?:\s+|(?=`))(?P<name>(?:`[^`\n]+`|[\w.:-])+)",
    re.I,
)
_IMMEDIATE = re.compile(r"\bEXECUTE\s+IMMEDIATE\b", re.I)
_QUERY = re.compile(r"\s*+(?:BEGIN\s++)?(?:SELECT|WITH)\b", re.I)
_READS = re.compile(r"\b(?:FROM|USING|CLONE|COPY|MERGE)\b", re.I)
_ADDS_KEY = re.compile(r"(?<!DROP )\bPRIMARY KEY\b|\bREFERENCES [\w`]")


@dataclass(frozen=True)
class Statement:
    sql: str
    table: TableRef
    writes: bool
    adds_keys: bool
    creates_view: bool


@dataclass(frozen=True)
class Keys:
    primary: tuple[str, ...] | None = None
    foreign: tuple[ForeignKey, ...] = ()


def table_named(name: str, beside: TableRef) -> TableRef:
    """A name as SQL writes it. The parts that it leaves out are those of the table beside it."""
    parts = re.sub(r'[`"\[\]]', "", name).strip().rsplit(".", 2)
    return TableRef(*beside[: 3 - len(parts)], *parts)


def mentions_keys(sql: str) -> bool:
    return bool(_ADDS_KEY.search(" ".join(sql.upper().split())))


def mentions_functions(sql: str) -> bool:
    return "FUNCTION" in sql.upper()


def masked(script: str) -> str:
    """Comments and strings become filler of the same length, so that offsets hold."""
    return _OPAQUE.sub(_blank, script)


def reads_tables(script: str) -> bool:
    outline = masked(script)
    return bool(_READS.search(outline) or _IMMEDIATE.search(outline))


def statements(script: str, beside: TableRef) -> Iterator[Statement]:
    """Those that alter or fill a table, at any depth of BEGIN, IF or LOOP, which sqlglot does not parse."""
    outline = masked(script)
    for piece in re.finditer(r"[^;]+", outline):
        start, end = piece.span()
        if immediate := _IMMEDIATE.search(outline, start, end):
            yield from _immediate(script[immediate.end() : end].strip(), beside)
        elif action := _ACTION.search(outline, start, end):
            is_ddl = bool(action["alter"] or action["create"])
            yield Statement(
                sql=script[action.start() : end].strip(),
                table=table_named(action["name"], beside),
                # A name with no dataset is a temporary table.
                writes=not action["alter"] and "." in action["name"],
                adds_keys=is_ddl and mentions_keys(outline[action.end() : end]),
                creates_view=bool(action["view"]),
            )


def without_queries(script: str) -> str:
    """Leave out each bare SELECT: in an operation it fills nothing, but among a table's SQL it would seem to."""
    pieces = re.finditer(r"[^;]+;?", masked(script))
    return "".join(script[slice(*piece.span())] for piece in pieces if not _QUERY.match(piece[0])).strip()


def _immediate(argument: str, beside: TableRef) -> Iterator[Statement]:
    literal = _OPAQUE.match(argument)
    if literal and literal["string"] == argument:
        quotes = 3 if argument[:3] in ("'''", '"""') else 1
        yield from statements(argument[quotes:-quotes].replace("\\n", "\n"), beside)
    else:
        # Built at run time. Passing it on lets whoever parses it say that it could not be read.
        writes = any(not action["alter"] for action in _ACTION.finditer(argument))
        yield Statement(f"EXECUTE IMMEDIATE {argument}", beside, writes, mentions_keys(argument), False)


def _blank(found: re.Match[str]) -> str:
    return (" " if found["comment"] else "'") * len(found[0]) if found.lastgroup else found[0]


def parse_keys(sql: str, table: TableRef) -> Keys | None:
    """The keys that one ALTER TABLE or CREATE TABLE adds; None if it cannot be understood."""
    from sqlglot import exp, parse_one
    from sqlglot.errors import SqlglotError

    try:
        with _quiet_sqlglot():
            tree = parse_one(_as_definition(sql), read="bigquery")
    except (SqlglotError, RecursionError):
        return None

    primary = [_names(key.expressions) for key in tree.find_all(exp.PrimaryKey)]
    primary += [_own_columns(key) for key in tree.find_all(exp.PrimaryKeyColumnConstraint)]
    foreign = [_foreign_key(reference, table) for reference in tree.find_all(exp.Reference, bfs=False)]
    understood = tuple(key for key in foreign if key)
    if not (primary or foreign) or not all(primary) or len(understood) < len(foreign):
        return None
    return Keys(primary[0] if primary else None, understood)


def _as_definition(sql: str) -> str:
    """sqlglot gives up on an ALTER TABLE with several kinds of action, but reads the same clauses in a CREATE TABLE."""
    sql = _OPAQUE.sub(lambda found: " " if found["comment"] else found[0], sql)
    sql = re.sub(r"\bNOT\s+ENFORCED\b|\bIF\s+NOT\s+EXISTS\b", " ", sql, flags=re.I)
    action = _ACTION.match(sql)
    if not (action and action["alter"]):
        return sql
    clauses = re.split(r"(?:^|,)\s*(?:ADD\b|(?=(?:DROP|ALTER|RENAME|SET)\s))", sql[action.end() :], flags=re.I)
    return f"CREATE TABLE t ({', '.join(filter(mentions_keys, clauses))})"


def _foreign_key(reference: exp.Reference, table: TableRef) -> ForeignKey | None:
    from sqlglot import exp

    parent = reference.find(exp.Table)
    key = reference.find_ancestor(exp.ForeignKey)
    columns = _names(key.expressions) if key else _own_columns(reference)
    parent_columns = _names(reference.this.expressions)
    if not parent or not columns or len(columns) != len(parent_columns):
        return None
    constraint = reference.find_ancestor(exp.Constraint)
    name = ".".join(part.name for part in parent.parts)
    return ForeignKey(columns, table_named(name, table), parent_columns, constraint.name if constraint else None)


def _own_columns(constraint: exp.Expr) -> tuple[str, ...]:
    from sqlglot import exp

    column = constraint.find_ancestor(exp.ColumnDef)
    return (column.name,) if column else ()


def _names(columns: list[exp.Expr]) -> tuple[str, ...]:
    return tuple(column.name for column in columns)


@contextmanager
def _quiet_sqlglot() -> Iterator[None]:
    """It logs each statement that it does not know. We report those ourselves."""

    def drop(record: logging.LogRecord) -> bool:
        return False

    logger = logging.getLogger("sqlglot")
    logger.addFilter(drop)
    try:
        yield
    finally:
        logger.removeFilter(drop)
