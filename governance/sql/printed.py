"""Types, options and keys, as INFORMATION_SCHEMA prints them."""

import re
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from governance.model import ForeignKey, TableRef
from governance.sql.ddl import column_type
from governance.sql.lexer import Statement, string_value, table_ref

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_TYPE_TOKEN = re.compile(r"`[^`]*+`|[<>(),]|[^\s<>(),`]++")
_SIZED = re.compile(r"(?:ARRAY<)?\w++\(")
_KEY = re.compile(r"KEY\s*+\((?P<columns>[^()]*+)\)(?:\s*+REFERENCES(?P<parent>[^()]++)\((?P<theirs>[^()]*+)\))?")


class PrintedType(NamedTuple):
    name: str | None
    """For an array, that of its elements."""
    is_repeated: bool
    is_sized: bool


@lru_cache(maxsize=1024)
def type_of(printed: str) -> PrintedType:
    return PrintedType(*column_type(printed), bool(_SIZED.match(printed)))


def member_names(printed: str) -> list[str]:
    """Of a STRUCT, or an ARRAY of them."""
    tokens = _TYPE_TOKEN.findall(printed.removeprefix("ARRAY<"))
    names, depth = [], 0
    for token, following in pairwise(tokens):
        depth += (token in ("<", "(")) - (token in (">", ")"))
        if depth == 1 and token in ("<", ","):
            names.append(following.strip("`"))
    return names


def strings_in(option: str) -> list[str]:
    return [string_value(Statement.of(literal)) or "" for literal in _STRING.findall(option)]


def keys_in(clauses: str, home: TableRef) -> tuple[tuple[str, ...] | None, tuple[ForeignKey, ...]]:
    """The primary key and the foreign keys."""
    primary, foreign = None, []
    for key in _KEY.finditer(clauses):
        if key["parent"]:
            parent = table_ref(key["parent"].strip(), home)
            foreign.append(ForeignKey(_names(key["columns"]), parent, _names(key["theirs"])))
        else:
            primary = _names(key["columns"])
    return primary, tuple(foreign)


def _names(listed: str) -> tuple[str, ...]:
    return tuple(name.strip(" `") for name in listed.split(","))
