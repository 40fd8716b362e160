"""The bodies of functions and procedures: the pipeline's own, or else those that are stored in BigQuery."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from governance.model import Script, TableRef
from governance.resolve.project import Project
from governance.resolve.reader import TableReader
from governance.sql.lexer import StatementKind, statements
from governance.sql.routines import call_from_outside
from governance.sql.text import mentions, mentions_word, routine_definitions

PUBLIC_FUNCTIONS = "bqutil.*.*"
"""Google's own, which read no table of ours."""
_MOVES_EVENT_KEYS = "migrate_historic_*_hidden_pii_configuration"
"""dfe-analytics' own. It moves each key to the array that its `hidden` setting says, which no trace could tell."""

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

    def calls_from_outside(self, scripts: Sequence[Script]) -> Iterator[Script]:
        """A procedure that the pipeline deploys and does not call is for a scheduler or a person to call.

        One that names no table does only what its caller says, and is traced with that caller.
        """
        texts = ((sql, script.home) for script in scripts for sql in script.sql if mentions_word(sql, "call"))
        called = {ref for text in texts for ref in self._project.tracer.called_by(*text)}
        for script in scripts:
            for ref, sql in (found for text in script.sql for found in routine_definitions(text, script.home)):
                head = next(statements(sql))
                is_idle = head.kind is StatementKind.PROCEDURE and ref not in called
                if is_idle and not ref.matches(_MOVES_EVENT_KEYS) and self._names_a_table(sql, ref):
                    call = call_from_outside(str(ref), head)
                    yield Script(f"The procedure {ref}", ref, (call,), declared_at=script.declared_at)

    def _names_a_table(self, sql: str, home: TableRef) -> bool:
        """Itself, or in a routine that it calls."""
        bodies = {home: sql} | self.reached_from([(sql, home)])
        return any(each.likely for ref, body in bodies.items() for each in mentions(body or "", ref))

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
