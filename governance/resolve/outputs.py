"""From a traced row to the columns of the table that it fills."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from operator import itemgetter
from sys import intern
from typing import NamedTuple

from governance.model import ColumnRef, DeclaredTable, LiveTable
from governance.sql.values import Field, Match, Source, Value, computed, record, table_row


class OutputColumn(NamedTuple):
    path: str
    sources: tuple[Source, ...]
    """Each once. As sets, those of a large project would take four times the room."""


_output_column = partial(tuple.__new__, OutputColumn)
"""From both its fields, in half the time of its own constructor."""


@dataclass
class Outputs:
    columns: dict[str, OutputColumn] = field(default_factory=dict)
    """Each leaf that the SQL gives, whether or not the table has it yet, by key."""
    open_records: dict[str, OutputColumn] = field(default_factory=dict)
    """The records of which only some fields are known, each with the sources of its other fields."""
    is_complete: bool = False
    """The SQL gives no other column."""
    matched: dict[str, OutputColumn] = field(default_factory=dict)
    """By key, the columns that a join holds equal to others, with those for sources."""

    def add_row(self, row: Value, live: LiveTable | None, declared: DeclaredTable | None) -> None:
        self.is_complete |= not row.open
        if live and live.columns:
            shape = table_row(live.ref, (column.path for column in live.columns.values()), complete=True)
            self._place(row, shape, "")
            return
        self._place(row, Value(fields=()), "")
        if row.open and declared:
            for column in declared.leaves:
                if "." not in column.path and not row.listed(column.path):
                    self._add(column.path, row.unlisted(column.path))

    def add_matches(self, row: Value, matches: Iterable[Match]) -> None:
        fields = _with_names(row.fields or (), is_nested=False)
        for path, value in record((fields[position][0], value) for position, value in matches).leaves():
            _extend(self.matched, path, value.sources)

    def add_copy(self, path: str, source: Source, *, is_record: bool) -> None:
        _extend(self.open_records if is_record else self.columns, path, frozenset([source]))

    def add_sources(self, path: str, sources: frozenset[Source]) -> None:
        _extend(self.columns, path, sources)

    def add_empty(self, paths: Iterable[str]) -> None:
        for path in paths:
            _extend(self.columns, path, frozenset())

    def sources_outside(self, column: ColumnRef) -> list[Source]:
        """Those of one of these columns, less any in its own table."""
        output = self.columns.get(column.path)
        return [source for source in output.sources if source.column.table != column.table] if output else []

    def _place(self, value: Value, shape: Value, prefix: str) -> None:
        fields = _with_names(value.fields or (), is_nested=bool(prefix))
        unlisted = [(name, part) for name, part in fields if not shape.listed(name)] if shape.fields else fields
        named = Value(value.sources, value.fields and tuple(fields), value.open)
        for name, wanted in shape.fields or ():
            found = named.get(name)
            if prefix and unlisted and not named.listed(name):
                # The table's record has other names than the query's, so any may be this one.
                found = computed([found or Value(), *(each for _, each in unlisted)])
            if found and wanted.fields:
                self._place(found, wanted, f"{prefix}{name}.")
            elif found:
                self._add(prefix + name, found)
        for name, part in unlisted:
            if part.fields:
                self._place(part, Value(fields=()), f"{prefix}{name}.")
                if part.open:
                    _extend(self.open_records, prefix + name, part.sources)
            else:
                _extend(self.columns, prefix + name, part.sources)

    def _add(self, path: str, value: Value) -> None:
        sources = computed([value]).sources if value.fields else value.sources
        _extend(self.columns, path, sources)


def _with_names(fields: Sequence[Field], *, is_nested: bool) -> Sequence[Field]:
    """A field that has none gets the name that BigQuery gives it."""
    if all(map(itemgetter(0), fields)):
        return fields
    unnamed = count()
    named = []
    for position, (name, part) in enumerate(fields, 1):
        if not name:
            name = f"_field_{position}" if is_nested else f"f{next(unnamed)}_"
        named.append((name, part))
    return named


def _extend(outputs: dict[str, OutputColumn], path: str, sources: frozenset[Source]) -> None:
    key = intern(path.lower())
    earlier = outputs.get(key)
    if earlier:
        path, sources = earlier.path, sources.union(earlier.sources)
    outputs[key] = _output_column((path, tuple(sources)))
