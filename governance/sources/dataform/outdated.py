"""The files that have changed since a graph was compiled from them, told by their content and not their times."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from governance.model import DeclaredTables
from governance.sources.dataform.actions import PREPARED, Action
from governance.sources.dataform.places import ActionPlace, ProjectFiles
from governance.sources.dfe_analytics.engine import built_sql
from governance.sources.dfe_analytics.repository import settings_or_defaults


def outdated_files(actions: list[Action], tables: DeclaredTables, places: ProjectFiles) -> Iterator[str]:
    """Those with a tag, or SQL as it is written, that the graph lacks."""
    return (each.file for each in actions if _is_outdated(each, tables, places.of(each.file, each.ref.name)))


def _is_outdated(action: Action, tables: DeclaredTables, place: ActionPlace) -> bool:
    tagged = (tables[action.ref].column(path) for path in place.tagged_columns if action.role)
    if not all(column and column.is_hidden for column in tagged):
        return True
    compiled = _compiled(action)
    return bool(compiled) and place.has_other_sql(compiled)


def outdated_scripts(actions: list[Action], root: Path, settings: Mapping[str, Any]) -> Iterator[str]:
    """Those whose JavaScript, run with the graph's own settings, builds SQL that the graph lacks."""
    if not (root / "definitions").is_dir():
        return
    by_name: dict[str, list[str]] = {}
    by_file: dict[str, list[str]] = {}
    for action in actions:
        by_name.setdefault(action.name, []).extend(_compiled(action))
        by_file.setdefault(action.file, []).extend(_compiled(action))
    for built in built_sql(root, {**settings_or_defaults(root), **settings}):
        compiled = by_file.get(built.file) if built.action is None else by_name.get(built.action)
        if compiled and not _has_words_of(built.text, "\n".join(compiled)):
            yield built.file


def _compiled(action: Action) -> list[str]:
    if action.role in PREPARED:
        return []
    return [*action.sql, *(sql for script in action.scripts for sql in script.sql)]


def _has_words_of(built: str, compiled: str) -> bool:
    """In order. Compiling adds words, such as a dataset's name, and digits may come from the day's date."""
    remaining = iter(_words(compiled))
    return all(word in remaining for word in _words(built))


def _words(sql: str) -> list[str]:
    return re.findall(r"[A-Za-z]+|\*", sql)
