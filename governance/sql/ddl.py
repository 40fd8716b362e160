"""What a BigQuery script does to tables: which it fills, and which keys it gives them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from governance.model import ForeignKey, TableRef
from governance.sql.lexer import FLAGS, WRITE, StatementKind, blanked, parsable_statements, statements, table_ref
from governance.sql.values import Untraceable

if TYPE_CHECKING:
    from sqlglot import exp

_CHANGE = re.compile(
    rf"""\b(?:(?P<alter>ALTER\s++TABLE(?:\s++IF\s++EXISTS)?)|(?P<write>{WRITE}))(?:\s++|(?=`))
      (?P<name>[\w`:-]++(?:\s*+\.\s*+[\w`:-]*+)*+)""",
    FLAGS,
)
_ADDS_KEY = re.compile(r"(?<!DROP )\bPRIMARY KEY\b|\bREFERENCES [\w`]")
_COLUMN_PATH = re.compile(r"[^\W\d][\w.]*")
_TYPE_ALIASES = {
    **dict.fromkeys(("INT", "INTEGER", "SMALLINT", "BIGINT", "TINYINT", "BYTEINT"), "INT64"),
    "FLOAT": "FLOAT64",
    "BOOLEAN": "BOOL",
    "DECIMAL": "NUMERIC",
    "BIGDECIMAL": "BIGNUMERIC",
    "RECORD": "STRUCT",
    "TEXT": "STRING",
}


@dataclass(frozen=True)
class TableChange:
    sql: str
    table: TableRef
    writes: bool
    adds_keys: bool
    creates_view: bool = False


@dataclass(frozen=True)
class Keys:
    primary: tuple[str, ...] | None = None
    foreign: tuple[ForeignKey, ...] = ()


def mentions_keys(sql: str) -> bool:
    return bool(_ADDS_KEY.search(" ".join(sql.upper().split())))


def table_changes(script: str, home: TableRef) -> Iterator[TableChange]:
    """What the statements that alter or fill a table do."""
    for statement in statements(script):
        sql, outline, _ = statement
        if statement.kind is StatementKind.INDIRECT and outline.upper().startswith("EXECUTE"):
            # Built at run time. Passing it on lets whoever parses it say that it could not be read.
            writes = any(change["write"] for change in _CHANGE.finditer(sql))
            yield TableChange(sql.strip(), home, writes, mentions_keys(sql))
            continue
        # Not only at the start, where there may be the head of a procedure, or what is left of a template.
        change = _CHANGE.search(outline)
        if not change:
            continue
        verb = (change["alter"] or change["write"]).upper()
        written = blanked(sql[slice(*change.span("name"))], keep=("name",))
        name = ".".join(part.strip() for part in written.split("."))
        yield TableChange(
            sql=sql[change.start() :].strip(),
            table=table_ref(name, home),
            # A name with no dataset is a temporary table.
            writes=not change["alter"] and "." in name,
            adds_keys=verb.startswith(("ALTER", "CREATE")) and mentions_keys(outline[change.end() :]),
            creates_view="VIEW" in verb,
        )


def is_column_path(expression: str) -> bool:
    return bool(_COLUMN_PATH.fullmatch(expression))


@lru_cache(maxsize=1024)
def column_type(written: str) -> tuple[str | None, bool]:
    """GoogleSQL's word for a type, or for an array's elements, and whether it is an array."""
    words = [_TYPE_ALIASES.get(word, word) for word in re.findall(r"\w+", written.upper())]
    repeated = words[:1] in (["ARRAY"], ["REPEATED"])
    if repeated:
        words = words[1:]
    return next(iter(words), None), repeated


def split_reference(clause: str, template: str) -> tuple[str, str] | None:
    """The table and the columns that follow REFERENCES. `template` is a pattern for what may stand for the table."""
    table = rf'{template}|(?:`[^`]+`|"[^"]+"|[\w.:-])+'
    found = re.fullmatch(rf"(?:references )?({table}) ?(?:\(([^()]*)\))?(?: ?not enforced)?", clause, re.IGNORECASE)
    return (found[1], found[2] or "") if found else None


def parse_keys(sql: str, table: TableRef) -> Keys | None:
    """The keys that one ALTER TABLE or CREATE TABLE adds; None if it cannot be understood."""
    from sqlglot import exp

    from governance.sql.parsing import parse

    try:
        (definition,) = parsable_statements(_as_definition(sql))
        tree = parse(definition.sql)
    except (Untraceable, RecursionError, ValueError):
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
    sql = blanked(sql, keep=("name", "string"))
    sql = re.sub(r"\bNOT\s+ENFORCED\b|\bIF\s+NOT\s+EXISTS\b", " ", sql, flags=re.I)
    change = _CHANGE.match(blanked(sql))
    if not (change and change["alter"]):
        return sql
    clauses = re.split(r"(?:^|,)\s*(?:ADD\b|(?=(?:DROP|ALTER|RENAME|SET)\s))", sql[change.end() :], flags=re.I)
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
    return ForeignKey(columns, table_ref(name, table), parent_columns, constraint.name if constraint else None)


def _own_columns(constraint: exp.Expr) -> tuple[str, ...]:
    from sqlglot import exp

    column = constraint.find_ancestor(exp.ColumnDef)
    return (column.name,) if column else ()


def _names(columns: list[exp.Expr]) -> tuple[str, ...]:
    return tuple(column.name for column in columns)
