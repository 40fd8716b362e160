"""EXECUTE IMMEDIATE: its clauses, and what the unknown parts of the SQL that it runs may stand for."""

from __future__ import annotations

import re
from itertools import count
from typing import NamedTuple

from governance.sql.lexer import CREATE, FLAGS, PATH, Statement, StatementKind, blanked, substituted
from governance.sql.strings import LITERAL, UNKNOWN

_VERB = re.compile(r"EXECUTE\s++IMMEDIATE\b", FLAGS)
_ALIAS = re.compile(r"\bAS\s++(?P<name>\w++|`++)$", FLAGS)
_REPLACEABLE = rf"""(?<!@)@(?P<named>\w++|`\w++`) | (?P<positional>\?) | (?<![\w.-])(?P<literal>{LITERAL})(?![\w.-])
    | \b(?P<prefix>(?:DATE|DATETIME|TIME|TIMESTAMP|NUMERIC|BIGNUMERIC|JSON)\s*+|[rb]{{1,2}})
      (?=['"]{{1,3}}[^'"\n]*?{UNKNOWN})"""
_FROM_FILES = re.compile(rf"LOAD\b|{CREATE}EXTERNAL\b", FLAGS)
_PLACED_NAME = re.compile(
    rf"""(?P<operand>(?:[=<>]|\b(?:WHERE|AND|OR|ON|LIMIT|INTERVAL|BETWEEN|LIKE|IN\s*+\())\s*+{UNKNOWN}(?![\w.]))
      | (?P<table>\b(?:FROM|JOIN|USING|CLONE|COPY)\s++)?(?P<name>{PATH})""",
    FLAGS,
)


class Execute(NamedTuple):
    expression: Statement
    into: list[str]
    using: dict[str, Statement]
    """By the parameter's name in lower case, or by its position."""


def parse_execute(statement: Statement) -> Execute | None:
    verb = _VERB.match(statement.outline)
    if not verb:
        return None
    rest = statement.part(verb.end())
    using = {}
    clause = rest.find("USING")
    if clause:
        for position, item in enumerate(rest.part(clause.end()).cut(",")):
            alias = _ALIAS.search(item.outline)
            value = item.part(0, alias.start() if alias else None)
            name = item.name(alias) if alias else item.sql
            using[str(position)] = value
            using[name.lower()] = value
        rest = rest.part(0, clause.start())
    clause = rest.find("INTO")
    if not clause:
        return Execute(rest, [], using)
    return Execute(rest.part(0, clause.start()), [each.sql for each in rest.part(clause.end()).cut(",")], using)


def bound(statement: Statement, parameters: dict[str, str], spliced: str) -> Statement:
    """With a call of the function named for each parameter, and of `spliced` for each literal made at run time."""
    positions = count()

    def replace(found: re.Match[str]) -> str:
        if found["prefix"]:
            return ""
        function = None
        if found["named"]:
            function = parameters.get(found["named"].strip("`").lower())
        elif found["positional"]:
            function = parameters.get(str(next(positions)))
        elif found["literal"] or (UNKNOWN in (found["string"] or "") and found[0][0] == found[0][-1]):
            function = spliced
        return f" {function}()" if function else found[0]

    return Statement.of(substituted(statement.sql, _REPLACEABLE, replace))


def has_unknown_code(statement: Statement) -> bool:
    """Whether an unknown part may be any SQL at all, because it does not stand where a name or an operand does."""
    if UNKNOWN not in blanked(statement.sql, keep=("name",)) or reads_no_table(statement):
        return False
    target = statement.target if statement.kind is StatementKind.WRITE else None
    for found in _PLACED_NAME.finditer(statement.outline, target.end if target else 0):
        name = found["name"] or ""
        if UNKNOWN in name and not found["table"] and "." not in name:
            return True
    return False


def reads_no_table(statement: Statement) -> bool:
    """Whether it fills a table from files, or makes an empty one whose columns are not known."""
    if _FROM_FILES.match(statement.outline):
        return True
    target = statement.target
    if not (target and target.is_created and UNKNOWN in statement.sql):
        return False
    has_columns = statement.part(target.end).outline.startswith("(")
    return has_columns and not any(statement.outside_brackets(rf"\b(?:AS|CLONE|COPY)\b|{UNKNOWN}", target.end))


def may_rename(statement: Statement) -> bool:
    """Whether it is an ALTER whose action is not known."""
    outline = statement.outline
    if UNKNOWN not in outline or not re.match(rf"ALTER\s++(?:TABLE\b|{UNKNOWN})", outline, FLAGS):
        return False
    return not statement.find("ADD|DROP|SET|ALTER|RENAME", len("ALTER"))
