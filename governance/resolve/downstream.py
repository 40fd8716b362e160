"""A resolution gives each column's sources. This turns them round, to give each column's copies."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from governance.model import (
    Column,
    ColumnRef,
    ColumnSource,
    Decision,
    LiveColumn,
    LiveTable,
    ResolvedColumn,
    ResolvedTable,
    Status,
    TableRef,
    ancestors,
)
from governance.resolve.resolution import Resolution
from governance.resolve.shards import is_wildcard

EXTRACTED = "extracted"
"""The use of an event's array by a dfe-analytics column that holds one of its keys."""
UNTRACED = "untraced"

_HIDDEN_ARRAY = "hidden_data.value"


class Leaf(NamedTuple):
    """A column that is not a record, as it is resolved and as it is in BigQuery."""

    table: ResolvedTable
    decision: Decision
    live_table: LiveTable | None
    live: LiveColumn | None

    @property
    def stores_values(self) -> bool:
        return not self.table.kind.is_view and not is_wildcard(self.table.ref)


class Link(NamedTuple):
    source: ColumnSource
    copy: ColumnRef


class ColumnGraph:
    """Every known column of a resolution. Each has one spelling here, which is BigQuery's if it has one."""

    def __init__(self, resolution: Resolution) -> None:
        self._by_key: dict[TableRef, dict[str, ColumnRef]] = {}
        self._sources: dict[ColumnRef, list[ColumnSource]] = {}
        self._copies: dict[ColumnRef, list[Link]] = {}
        self.leaves: dict[ColumnRef, Leaf] = {}
        tables = [*resolution.tables.values(), *resolution.upstreams.values()]
        for table in tables:
            self._add_leaves(table, resolution.live.get(table.ref))
        for table in tables:
            self._add_links(table)

    def find(self, column: ColumnRef) -> ColumnRef | None:
        """A query can name a field that nothing lists, and then its record stands for it."""
        known = self._by_key.get(column.table, {})
        key = column.path.lower()
        return known.get(key) or next((known[each] for each in ancestors(key) if each in known), None)

    def sources(self, column: ColumnRef) -> Sequence[ColumnSource]:
        return self._sources.get(column, ())

    def copies(self, column: ColumnRef) -> Sequence[Link]:
        return self._copies.get(column, ())

    def _add_leaves(self, table: ResolvedTable, live: LiveTable | None) -> None:
        known = self._by_key[table.ref] = {}
        for key, path in _leaf_paths(table, live).items():
            known[key] = ColumnRef(table.ref, path)
            self.leaves[known[key]] = Leaf(table, table.decision(key), live, live.columns.get(key) if live else None)

    def _add_links(self, table: ResolvedTable) -> None:
        in_reach = self._in_reach_of_gap(table)
        for key, copy in self._by_key[table.ref].items():
            column = table.columns.get(key) or table.unbuilt_columns.get(key)
            sources = list(column.all_sources) if column else []
            if table.skip_sql_lineage and self.leaves[copy].decision.is_hidden:
                sources += self._package_sources(table, key)
            if in_reach and self.leaves[copy].decision.status is Status.UNKNOWN:
                sources += in_reach
            for source in sources:
                found = self.find(source.column)
                if found:
                    link = Link(source if found == source.column else source._replace(column=found), copy)
                    self._sources.setdefault(copy, []).append(link.source)
                    self._copies.setdefault(found, []).append(link)

    def _in_reach_of_gap(self, table: ResolvedTable) -> list[ColumnSource]:
        """SQL that cannot be traced may use any hidden column of the tables that it reads."""
        spot = table.blind_spot
        if not (spot and spot.hidden_input):
            return []
        inputs = (ref for ref in dict.fromkeys((spot.hidden_input, *table.upstreams)) if ref != table.ref)
        columns = (column for ref in inputs for column in self._by_key.get(ref, {}).values())
        return [ColumnSource(column, UNTRACED) for column in columns if self.leaves[column].decision.is_hidden]

    def _package_sources(self, table: ResolvedTable, key: str) -> list[ColumnSource]:
        """Its SQL is not traced. dfe-analytics passes a column on under its name, or takes it from an event's array."""
        copied = [ColumnSource(each, "copied") for each in self._hidden_upstream(table, key)]
        use = "copied" if key.endswith(_HIDDEN_ARRAY) else EXTRACTED
        return copied or [ColumnSource(each, use) for each in self._hidden_upstream(table, _HIDDEN_ARRAY)]

    def _hidden_upstream(self, table: ResolvedTable, key: str) -> Iterator[ColumnRef]:
        for ref in table.upstreams:
            column = self._by_key.get(ref, {}).get(key)
            if column and self.leaves[column].decision.is_hidden:
                yield column


def _leaf_paths(table: ResolvedTable, live: LiveTable | None) -> dict[str, str]:
    """By key. A record whose fields are not known counts as a leaf."""
    columns: dict[str, Column] = dict(live.columns) if live else {}
    resolved: Mapping[str, ResolvedColumn] = {**table.columns, **table.unbuilt_columns}
    for key, column in resolved.items():
        # A rule for many tables also names columns that this one lacks.
        if key not in columns and (column.is_output or column.must_exist or not table.has_all_columns):
            columns[key] = column
    records = {record for key in columns if "." in key for record in ancestors(key)}
    return {key: column.path for key, column in columns.items() if key not in records}
