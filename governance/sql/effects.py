"""What the one statement of a job does to its table."""

import re
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from governance.sql.lexer import CREATE, DELETE, FLAGS, PATH, Statement, StatementKind, blanked, statements

_COLUMN = r"(?:\w++|`++)"
_EXISTS = r"(?P<condition>\s++IF\s++(?:NOT\s++)?EXISTS\b)?\s*+"
_DROP = re.compile(
    rf"DROP\s++(?:(?:SNAPSHOT|EXTERNAL|MATERIALIZED)\s++)?(?:TABLE|VIEW)\b{_EXISTS}(?P<name>{PATH})\s*+", FLAGS
)
_TRUNCATE = re.compile(rf"TRUNCATE\s++TABLE\b\s*+(?P<name>{PATH})\s*+", FLAGS)
_DELETE_ALL = re.compile(rf"{DELETE}\s*+WHERE\s++(?:TRUE|1\s*+=\s*+1)\s*+", FLAGS)
_ALTER = re.compile(rf"ALTER\s++TABLE\b{_EXISTS}(?P<name>{PATH})", FLAGS)
_RENAME = re.compile(rf"\s*+RENAME\s++TO\b\s*+(?P<name>{PATH})", FLAGS)
_COLUMN_CHANGE = re.compile(
    rf"\b(?P<verb>ADD|DROP|RENAME)\s++COLUMN\b{_EXISTS}(?P<name>{_COLUMN})(?:\s*+TO\b\s*+(?P<new>{_COLUMN}))?", FLAGS
)
_VIEW = re.compile(rf"{CREATE}(?:MATERIALIZED\s++)?VIEW\b", FLAGS)
_IF_NOT_EXISTS = re.compile(r"\bIF\s++NOT\s++EXISTS\b", FLAGS)
# The last is a decorator, as in table@-3600000.
_TIME_TRAVEL = re.compile(r"\bFOR\s++SYSTEM[\s_]++TIME\b|\b(?:APPENDS|CHANGES)\s*+\(|\w@-?\d", FLAGS)


class Action(Enum):
    QUERY = auto()
    """It fills the job's destination."""
    CHANGE = auto()
    """It adds rows or sets values."""
    CREATE = auto()
    VIEW = auto()
    EMPTY = auto()
    DROP = auto()
    RENAME = auto()
    ALTER = auto()
    """It adds, drops or renames columns."""
    EXPORT = auto()
    NONE = auto()


class ColumnChange(NamedTuple):
    old: str | None
    new: str | None
    is_conditional: bool = False
    """It has IF EXISTS or IF NOT EXISTS, so it may have changed nothing."""

    def undone(self) -> "ColumnChange":
        return ColumnChange(None, None) if self.is_conditional else ColumnChange(self.new, self.old)


class Effect(NamedTuple):
    action: Action
    name: str | None = None
    """Of its table, as written."""
    new_name: str | None = None
    columns: tuple[ColumnChange, ...] = ()
    if_not_exists: bool = False
    if_exists: bool = False
    """Only for a rename, which may then have done nothing."""
    reads_past: bool = False


def effect_of(sql: str) -> Effect:
    """Temporary functions may come before the statement."""
    *_, statement = Statement.of(""), *statements(sql)
    return _effect(statement)._replace(reads_past=travels_in_time(sql))


@lru_cache(maxsize=16)  # Each statement of a script asks about the whole of it.
def travels_in_time(sql: str) -> bool:
    return bool(_TIME_TRAVEL.search(blanked(sql, keep=("name",))))


def paths_after(paths: Sequence[str], alterations: Iterable[Sequence[ColumnChange]]) -> dict[str, str]:
    """For each path that these ALTER TABLE statements keep, what it is then."""
    parts = {path: path.partition(".") for path in paths}
    names = {column: column for column, _, _ in parts.values()}
    for changes in alterations:
        after = _names_after(names.values(), changes)
        names = {column: after[name] for column, name in names.items() if name in after}
    return {path: names[column] + dot + field for path, (column, dot, field) in parts.items() if column in names}


def _names_after(columns: Iterable[str], changes: Sequence[ColumnChange]) -> dict[str, str]:
    """One statement's changes are made in turn, so that two columns can be swapped by way of a third name."""
    names = {column: column for column in columns}
    for old, new, _ in changes:
        fitting = [column for column, name in names.items() if old and name.lower() == old.lower()]
        if not fitting:
            continue
        column = min(fitting, key=lambda each: names[each] != each)
        if new:
            names[column] = new
        else:
            del names[column]
    return names


def _effect(statement: Statement) -> Effect:
    outline, kind, target = statement.outline, statement.kind, statement.target
    for action, pattern in ((Action.DROP, _DROP), (Action.EMPTY, _TRUNCATE), (Action.EMPTY, _DELETE_ALL)):
        found = pattern.fullmatch(outline)
        if found:
            return Effect(action, statement.name(found))
    altered = _ALTER.match(outline)
    if altered:
        return _alteration(statement, altered)
    if kind is StatementKind.EXPORT:
        return Effect(Action.EXPORT)
    if kind is StatementKind.WRITE and target:
        if target.is_temporary:
            return Effect(Action.NONE)
        if not target.is_created:
            return Effect(Action.CHANGE, target.name)
        action = Action.VIEW if _VIEW.match(outline) else Action.CREATE
        return Effect(action, target.name, if_not_exists=bool(_IF_NOT_EXISTS.search(outline, 0, target.end)))
    # What is not recognised may fill the job's destination too, and its trace will have a gap.
    return Effect(Action.QUERY if kind in (StatementKind.QUERY, StatementKind.UNRECOGNISED) else Action.NONE)


def _alteration(statement: Statement, altered: re.Match[str]) -> Effect:
    name = statement.name(altered)
    renamed = _RENAME.match(statement.outline, altered.end())
    if renamed:
        return Effect(Action.RENAME, name, statement.name(renamed), if_exists=bool(altered["condition"]))
    changes = []
    for found in _COLUMN_CHANGE.finditer(statement.outline, altered.end()):
        column, is_conditional = statement.name(found), bool(found["condition"])
        if found["verb"].upper() == "ADD":
            changes.append(ColumnChange(None, column, is_conditional))
        else:
            new = statement.name(found, "new") if found["new"] else None
            changes.append(ColumnChange(column, new, is_conditional))
    return Effect(Action.ALTER if changes else Action.NONE, name, columns=tuple(changes))
