"""The SQL that a repository's JavaScript builds, compared with what a graph has."""

import re
from collections.abc import Iterable, Iterator

from governance.sources import KnownAction
from governance.sources.dfe_analytics.engine import BuiltSql


def outdated_scripts(actions: Iterable[KnownAction], built_sql: Iterable[BuiltSql]) -> Iterator[str]:
    """The files that build SQL which these actions lack."""
    by_name: dict[str, list[str]] = {}
    by_file: dict[str, list[str]] = {}
    for action in actions:
        by_name.setdefault(action.name, []).extend(action.sql)
        by_file.setdefault(action.file, []).extend(action.sql)
    for built in built_sql:
        compiled = by_file.get(built.file) if built.action is None else by_name.get(built.action)
        if compiled and not _has_words_of(built.text, "\n".join(compiled)):
            yield built.file


def _has_words_of(built: str, compiled: str) -> bool:
    """In order. Compiling adds words, such as a dataset's name, and digits may come from the day's date."""
    remaining = iter(_words(compiled))
    return all(word in remaining for word in _words(built))


def _words(sql: str) -> list[str]:
    return re.findall(r"[A-Za-z]+|\*", sql)
