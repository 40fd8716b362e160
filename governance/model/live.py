"""A table as it is in BigQuery."""

from __future__ import annotations

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from governance.model.refs import DatasetRef, TableRef
from governance.model.tables import Column, Table, column_class


@column_class
class LiveColumn(Column):
    policy_tag: str | None = None
    other_protection: Literal["data policy", "governance tag"] | None = None
    """A governance tag counts only once a data policy is seen to name it."""
    governance_tag: str | None = None
    """As parent/key/value, whether or not it denies access."""
    data_policies: tuple[str, ...] = ()
    """The resource names of those on the column itself."""

    @property
    def is_protected(self) -> bool:
        return bool(self.policy_tag or self.other_protection)

    @property
    def is_marked(self) -> bool:
        """Someone has marked its values as sensitive, so its copies inherit."""
        return self.is_protected or bool(self.governance_tag)


@dataclass(frozen=True, slots=True)
class LiveTable(Table[LiveColumn]):
    view_query: str | None = None
    names_view_columns: bool = False
    """The view has a list of column names, which take its query's columns by position."""
    region: str | None = None
    partition_column: str | None = None
    range_column: str | None = None
    """The column of a table that is partitioned by ranges of integers."""
    clustering: tuple[str, ...] = ()
    is_iceberg: bool = False
    """BigQuery writes its rows to files in a bucket."""
    base: TableRef | None = None
    """The table of which it is a clone or a snapshot."""
    files: tuple[str, ...] = ()
    """An external table's source URIs, each with at most one star."""
    is_csv: bool = False
    created: datetime | None = field(default=None, compare=False)
    modified: datetime | None = field(default=None, compare=False)
    """A bulk read does not show it."""

    def is_shaped_like(self, other: LiveTable) -> bool:
        return self.shares_most_of(other.columns.keys())

    def shares_most_of(self, keys: Set[str]) -> bool:
        """Whether most of its columns have these keys, and most of these are its columns'."""
        return 2 * len(self.columns.keys() & keys) > max(len(self.columns), len(keys))


LiveTables = Mapping[TableRef, LiveTable]


class Authorised(NamedTuple):
    """What may read a dataset on behalf of people who may not."""

    views: tuple[TableRef, ...] = ()
    routines: tuple[TableRef, ...] = ()
    datasets: tuple[DatasetRef, ...] = ()
    """All the views in each."""
