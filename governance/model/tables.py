"""What all three types of table have."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from sys import intern
from typing import Generic, Literal, TypeVar, dataclass_transform

from governance.model.refs import Location, TableRef

T = TypeVar("T")


class Kind(StrEnum):
    TABLE = "table"
    VIEW = "view"
    MATERIALIZED_VIEW = "materialized view"
    EXTERNAL = "external table"
    BIGLAKE = "BigLake table"
    SNAPSHOT = "snapshot"

    @property
    def is_view(self) -> bool:
        return self in _VIEWS

    @property
    def holds_tags(self) -> bool:
        return not self.is_view and self is not Kind.EXTERNAL


_VIEWS = (Kind.VIEW, Kind.MATERIALIZED_VIEW)


@dataclass(frozen=True, slots=True)
class Owner:
    id: str
    role: Literal["business", "technical"] = "business"
    is_group: bool = False


@dataclass(frozen=True, slots=True)
class ForeignKey:
    columns: tuple[str, ...]
    parent: TableRef
    parent_columns: tuple[str, ...]
    name: str | None = field(default=None, compare=False)
    declared_at: Location | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return f"({', '.join(self.columns)}) -> {self.parent}({', '.join(self.parent_columns)})"


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def column_class(cls: type[T]) -> type[T]:
    """Frozen for the type checker only. There are millions, and a frozen dataclass is several times slower to make."""
    return dataclass(slots=True, unsafe_hash=True)(cls)


@column_class
class Column:
    """One field, at any depth. A record has an entry of its own, as does each of its fields."""

    path: str
    description: str | None = None
    type: str | None = None
    """GoogleSQL's word on BigQuery (INT64, STRUCT); for an array, the type of its elements."""
    repeated: bool = False
    is_sized: bool = field(default=False, kw_only=True)
    """Its type has a length or a precision, as STRING(8) has."""
    may_repeat: bool = field(default=False, kw_only=True)
    """It is known as a record only from its fields, so it could be an array of them."""

    @property
    def key(self) -> str:
        """BigQuery ignores the case of column names."""
        return self.path.lower()

    @property
    def is_record(self) -> bool:
        return self.type == "STRUCT"


C = TypeVar("C", bound=Column, covariant=True)


def by_key(columns: Iterable[C]) -> dict[str, C]:
    """Most names recur in many tables, which then share one copy."""
    return {intern(column.key): column for column in columns}


def ancestors(key: str, separator: str = ".") -> Iterator[str]:
    """The keys of the records around a field, nearest first."""
    while key := key.rpartition(separator)[0]:
        yield key


@dataclass(frozen=True, slots=True)
class Table(Generic[C]):
    ref: TableRef
    kind: Kind = Kind.TABLE
    description: str | None = None
    columns: Mapping[str, C] = field(default_factory=dict)
    """By Column.key, in schema order."""
    primary_key: tuple[str, ...] | None = None
    foreign_keys: tuple[ForeignKey, ...] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    retention_days: int | None = None
    """Partition expiry."""

    def column(self, path: str) -> C | None:
        return self.columns.get(path.lower())

    @property
    def leaves(self) -> list[C]:
        return [column for column in self.columns.values() if not column.is_record]


AnyTable = Table[Column]
