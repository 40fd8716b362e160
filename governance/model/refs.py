"""How files, tables and columns are named."""

from __future__ import annotations

from fnmatch import fnmatchcase
from typing import NamedTuple

INLINED = "@ephemeral"
"""A suffix that no table can have. It tells an inlined model from the table that is left from when it was built."""

DatasetRef = tuple[str, str]
"""A project and a dataset. A plain tuple, as one is made for many a look-up, and a named one is slow to make."""


class Location(NamedTuple):
    """Where a person would go to edit something."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class TableRef(NamedTuple):
    project: str
    dataset: str
    name: str

    @classmethod
    def parse(cls, text: str) -> TableRef:
        # From the right, because a domain-scoped project id holds dots.
        parts = text.rsplit(".", 2)
        if len(parts) != 3 or not all(parts):
            raise ValueError(f'"{text}" is not a full table name (project.dataset.table)')
        return cls(*parts)

    @property
    def dataset_ref(self) -> DatasetRef:
        return self.project, self.dataset

    def matches(self, pattern: str) -> bool:
        """Whether a glob on table, dataset.table or project.dataset.table fits, in any letter case."""
        parts = pattern.lower().rsplit(".", 2)
        own_parts = self[-len(parts) :]
        return all(fnmatchcase(own.lower(), part) for own, part in zip(own_parts, parts, strict=True))

    def lower(self) -> TableRef:
        return TableRef(*map(str.lower, self))

    def __str__(self) -> str:
        return ".".join(self)


class ColumnRef(NamedTuple):
    table: TableRef
    path: str

    def __str__(self) -> str:
        return f"{self.table}.{self.path}"
