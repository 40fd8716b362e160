"""All that a trace can learn of a table that it reads."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple

from governance.model import TableRef, ancestors
from governance.sql.values import Value, record, table_row


@dataclass(frozen=True)
class Shape:
    ref: TableRef
    paths: tuple[str, ...] = ()
    is_complete: bool = False
    json: tuple[str, ...] = ()
    """The keys of its columns of type JSON."""
    open_columns: tuple[str, ...] = ()
    """The keys of the records of which only some fields are known."""

    @cached_property
    def digest(self) -> str:
        return digest_of(self._parts)

    @cached_property
    def row(self) -> Value:
        row = table_row(self.ref, self.paths, complete=self.is_complete, json=set(self.json))
        if row.open or not self.open_columns:
            return row
        open_row = table_row(self.ref, self.paths, complete=False)
        pairs = zip(row.fields or (), open_row.fields or (), strict=True)
        return record(opened if closed[0].lower() in self.open_columns else closed for closed, opened in pairs)

    @property
    def _parts(self) -> tuple[object, ...]:
        return self.ref, self.paths, self.is_complete, self.json, self.open_columns

    def __reduce__(self) -> tuple[object, ...]:
        """A worker builds the row sooner than it would receive it."""
        return Shape, self._parts


class RowKey(NamedTuple):
    """Columns that pick out one row of their table, or of one that it is made from. Paths are in lower case."""

    copies: tuple[tuple[str, ...], ...]
    """For each column of the key, those that have its value."""
    row_columns: tuple[str, ...] | None = None
    """The columns that are made from that row. None for all."""

    def picks(self, path: str) -> bool:
        return self.row_columns is None or any(each in self.row_columns for each in (path, *ancestors(path)))


def function_row(row: Value) -> Value:
    """What a table function gives that picks rows of a table, and may add columns."""
    return record(row.fields or (), [Value(row.sources, open=True)])


def digest_of(value: object) -> str:
    return sha256(repr(value).encode()).hexdigest()[:32]
