"""From a traced row to the columns of the table that it fills."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from governance.model import ColumnRef, Table, TableRef
from governance.sql.values import Source, Value, computed, table_row


class Output(NamedTuple):
    path: str
    sources: frozenset[Source]

    def columns(self, table: TableRef) -> tuple[ColumnRef, ...]:
        """Its sources, less itself, which an incremental table reads."""
        found = {source.column for source in self.sources if source.column.path}
        return tuple(sorted(each for each in found if each.table != table or each.path.lower() != self.path.lower()))


@dataclass
class Outputs:
    columns: dict[str, Output] = field(default_factory=dict)
    """Each leaf that the SQL gives, whether or not the table has it yet, by key."""
    is_complete: bool = False
    """The SQL gives no other column."""

    def add_row(self, row: Value, live: Table | None, declared: Table | None) -> None:
        self.is_complete |= not row.open
        if live and live.columns:
            shape = table_row(live.ref, (column.path for column in live.columns.values()), complete=True)
            self._place(row, shape, "")
            return
        self._place(row, Value(fields=()), "")
        if row.open and declared:
            for column in declared.leaves:
                if "." not in column.path and not row.listed(column.path) and (value := row.get(column.path)):
                    self._add(column.path, value)

    def add_copies(self, outputs: Iterable[Output]) -> None:
        for path, sources in outputs:
            self._add(path, Value(sources))

    def _place(self, value: Value, shape: Value, prefix: str) -> None:
        unnamed = count()
        fields = [
            (name or (f"_field_{index + 1}" if prefix else f"f{next(unnamed)}_"), part)
            for index, (name, part) in enumerate(value.fields or ())
        ]
        strays = [(name, part) for name, part in fields if not shape.listed(name)]
        named = Value(value.sources, value.fields and tuple(fields), value.open)
        for name, wanted in shape.fields or ():
            part = named.get(name)
            if prefix and strays and not named.listed(name):
                # The table's record has other names than the query's, so any may be this one.
                part = computed([part or Value(), *(each for _, each in strays)])
            if part and wanted.fields:
                self._place(part, wanted, f"{prefix}{name}.")
            elif part:
                self._add(prefix + name, part)
        for name, part in strays:
            if part.fields:
                self._place(part, Value(fields=()), f"{prefix}{name}.")
            else:
                self._add(prefix + name, part)

    def _add(self, path: str, value: Value) -> None:
        sources = computed([value]).sources if value.fields else value.sources
        if earlier := self.columns.get(path.lower()):
            path, sources = earlier.path, earlier.sources | sources
        self.columns[path.lower()] = Output(path, sources)
