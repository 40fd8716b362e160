"""The bodies of functions and procedures: the pipeline's own, or else those that are stored in BigQuery."""

from collections.abc import Iterable
from functools import cached_property

from governance.model import TableRef
from governance.resolve.project import Project
from governance.resolve.reader import TableReader
from governance.sql.text import routine_definitions

PUBLIC_FUNCTIONS = "bqutil.*.*"
"""Google's own, which read no table of ours."""

Sql = tuple[str, TableRef]
"""A text, and the table or routine whose name completes the partial names in it."""


def reads_no_table(function: TableRef, checked_functions: Iterable[str]) -> bool:
    """Whether it is Google's own, or the config vouches for it."""
    return any(map(function.matches, (PUBLIC_FUNCTIONS, *checked_functions)))


class Routines:
    def __init__(self, project: Project, reader: TableReader) -> None:
        self._project = project
        self._reader = reader
        self._stored: dict[TableRef, str | None] = {}

    def definition(self, ref: TableRef) -> str | None:
        """The statement that creates it. None if there is none, or it cannot be read."""
        self._fetch([ref])
        return self._own.get(ref) or self._stored[ref]

    def is_defined(self, ref: TableRef) -> bool:
        """By the pipeline itself."""
        return ref in self._own

    def reached_from(self, texts: Iterable[Sql]) -> dict[TableRef, str | None]:
        """All that these call, at any depth, with their definitions. Each depth is fetched in one batch."""
        found: dict[TableRef, str | None] = {}
        called_by = self._project.tracer.called_by
        while wave := dict.fromkeys(ref for text in texts for ref in called_by(*text) if ref not in found):
            self._fetch(wave)
            found |= {ref: self.definition(ref) for ref in wave}
            texts = [(found[ref] or "", ref) for ref in wave]
        return found

    def _fetch(self, refs: Iterable[TableRef]) -> None:
        new = [ref for ref in refs if ref not in self._own and ref not in self._stored]
        self._stored |= dict.fromkeys(new)
        wanted = [ref for ref in new if not ref.matches(PUBLIC_FUNCTIONS)]
        if wanted:
            self._stored |= self._reader.routines(wanted)

    @cached_property
    def _own(self) -> dict[TableRef, str]:
        homes = {sql: ref for ref, table in self._project.tables.items() for sql in (*table.routines, *table.sql)}
        homes |= {sql: script.home for script in self._project.scripts for sql in script.sql}
        return dict(found for sql, home in homes.items() for found in routine_definitions(sql, home))
