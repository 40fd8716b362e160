"""A name with no project is in the project that runs the job, which need not be that of the table that it fills."""

import re
from dataclasses import replace

from governance.model import Script, TableRef
from governance.sql.lexer import FLAGS
from governance.sql.text import mentions_word, only_queries

_MAY_LACK_PROJECT = re.compile(
    r"(?:FROM|JOIN|,)\s*+`?\w++`?\.`?[\w*-]++`?+(?!\.) | \.`?\w++`?\s*+\( | @@",
    FLAGS,
)
"""Enough for a query, and quick. A table that it misses is reported as not found."""


def run_in(project: str | None, sql: tuple[str, ...], home: TableRef, *, is_view: bool = False) -> tuple[str, ...]:
    """The texts of one job, each of which says where it runs, since each is also searched by itself.

    A view's query has the view's own project.
    """
    if project is None or project == home.project:
        return sql
    setting = f"SET @@project_id = '{project}';SET @@dataset_project_id = '{project}';"
    texts = []
    for text in sql:
        is_unaffected = only_queries(text) and (is_view or not _MAY_LACK_PROJECT.search(text))
        texts.append(text if is_unaffected else setting + text)
        if mentions_word(text, "dataset_project_id"):  # The script has made its own choice.
            setting = ""
    return tuple(texts)


def script_in(project: str | None, script: Script) -> Script:
    sql = run_in(project, script.sql, script.home)
    if sql == script.sql and script.writes is not None:  # Most are tests, which need no more.
        return script
    return replace(script, sql=sql, has_known_project=project is not None)
