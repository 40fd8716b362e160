"""Cuts a query's text into statements, and names each one's type as BigQuery does.

Blocks, loops, transactions, CALL, EXECUTE IMMEDIATE, and the DDL of routines and materialized views, are refused.
"""

import re
from typing import NamedTuple

from sqlglot import exp

from governance.sandbox.dialect import bad_query, parse, without_quotes_and_comments

_TYPES: dict[type[exp.Expr], str] = {
    exp.Insert: "INSERT",
    exp.Update: "UPDATE",
    exp.Delete: "DELETE",
    exp.Merge: "MERGE",
    exp.TruncateTable: "TRUNCATE_TABLE",
    exp.Export: "EXPORT_DATA",
    exp.Declare: "DECLARE",
    exp.Set: "SET",
}
_DDL_TYPES = (
    *("CREATE_TABLE", "CREATE_VIEW", "CREATE_SCHEMA"),
    *("DROP_TABLE", "DROP_VIEW", "DROP_SCHEMA", "ALTER_TABLE"),
)
_SNAPSHOT = re.compile(r"^(CREATE|DROP)\s+SNAPSHOT\b", re.I)
# Forms that sqlglot does not read, each with one that it does.
_RESPELLINGS = {
    _SNAPSHOT: r"\1",
    re.compile(r"^DELETE\b(?!\s+FROM\b)", re.I): "DELETE FROM ",
    re.compile(r"^(CREATE\s[^(]+)(\s(?:CLONE|COPY)\s+\S+)(\s+OPTIONS\s*\(.*)", re.I | re.S): r"\1\3\2",
}


class Statement(NamedTuple):
    text: str
    type: str
    tree: exp.Expr


def split(sql: str) -> list[Statement]:
    """A statement's text has neither the comments before it nor its semicolon."""
    pieces = re.finditer(r"[^;\s][^;]*", without_quotes_and_comments(sql))
    statements = [_statement(sql[piece.start() : piece.end()].rstrip()) for piece in pieces]
    if not statements:
        raise bad_query("Syntax error: Unexpected end of script")
    return statements


def _statement(text: str) -> Statement:
    readable = text
    for form, respelling in _RESPELLINGS.items():
        readable = form.sub(respelling, readable)
    tree = parse(readable)
    if _SNAPSHOT.match(text):
        return Statement(text, _type(tree).replace("_", "_SNAPSHOT_", 1), tree)
    return Statement(text, _type(tree), tree)


def _type(tree: exp.Expr) -> str:
    if isinstance(tree, exp.Query) and not tree.find(exp.Into, exp.DML, exp.DDL):
        return "SELECT"
    if type(tree) in _TYPES:
        return _TYPES[type(tree)]
    ddl = f"{tree.key}_{tree.args.get('kind')}".upper()
    if ddl not in _DDL_TYPES or tree.find(exp.MaterializedProperty, exp.ExternalProperty):
        raise bad_query("The sandbox does not run this kind of statement.")
    if ddl == "CREATE_TABLE" and tree.expression:
        return "CREATE_TABLE_AS_SELECT"
    return ddl
