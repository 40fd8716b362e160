"""Which stored columns a query must be allowed to read, through any views."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from governance.model import ColumnRef, TableRef
from governance.resolve.job_runs import ListedTables
from governance.resolve.reader import TableReader
from governance.resolve.shards import covers, is_wildcard
from governance.sql.scopes import Reads
from governance.sql.text import mentions, mentions_word
from governance.sql.values import ANY_COLUMNS, ROWS, Source, Value, merge_by_name, table_row

# The tracer follows only the values of these, and not their conditions.
_HAS_OTHER_CONDITIONS = re.compile(r"\|>|\b(?:UPDATE|DELETE|MERGE|PIVOT)\b", re.IGNORECASE)
_STAR = re.compile(r"(?:\bSELECT\s+(?:DISTINCT\s+)?|[.,]\s*)\*", re.IGNORECASE)


class Needed(NamedTuple):
    """Columns go by key."""

    columns: frozenset[ColumnRef]
    join_keys: frozenset[ColumnRef]


class _View(NamedTuple):
    row: Value
    reads: Reads


class ColumnReads:
    def __init__(self, reader: TableReader, wanted: Iterable[TableRef]) -> None:
        """Only the columns of the `wanted` tables are sure to be found."""
        self._reader = reader
        self._wanted = set(wanted)
        self._views: dict[TableRef, _View] = {}

    def of(self, sql: Iterable[str], home: TableRef, listed: Collection[TableRef] = ()) -> Needed:
        """For a job, `listed` are the tables that BigQuery says it read."""
        reads = Reads()
        row = self._trace(tuple(sql), home, reads, listed)
        return Needed(_keys(row.all_sources() | reads.filtered | reads.joined), _keys(reads.joined))

    def _trace(self, sql: tuple[str, ...], home: TableRef, reads: Reads, listed: Collection[TableRef]) -> Value:
        from governance.sql.script import trace  # sqlglot is slow to load.

        spelt = ListedTables(listed).spelt

        def read(name: TableRef) -> Value:
            return self._row(spelt(name), reads)

        traced = trace(sql, home, read, reads=reads)
        text = "\n".join(sql)
        if reads.has_gaps or _HAS_OTHER_CONDITIONS.search(text):
            for ref in {each.ref for each in mentions(text, home) if each.likely}.union(listed):
                for path, value in read(ref).leaves():
                    if mentions_word(text, path.rpartition(".")[2]) or (reads.has_gaps and _STAR.search(text)):
                        reads.filtered |= value.sources
        return traced.row or ANY_COLUMNS

    def _row(self, ref: TableRef, reads: Reads) -> Value:
        if is_wildcard(ref):
            row = ANY_COLUMNS
            for shard in sorted(each for each in self._wanted if covers(ref, each)):
                row = merge_by_name(row, self._row(shard, reads))
            return row
        live = self._reader.read([ref]).get(ref)
        if live is None:
            return ANY_COLUMNS
        if not live.view_query:
            return table_row(ref, (column.path for column in live.columns.values()), complete=True)
        if ref not in self._views:
            self._views[ref] = _View(ANY_COLUMNS, Reads())  # For a view that reads itself.
            own = Reads()
            self._views[ref] = _View(self._trace((live.view_query,), ref, own, ()), own)
        row, own = self._views[ref]
        reads.filtered |= own.filtered | own.joined
        return row


def _keys(sources: Iterable[Source]) -> frozenset[ColumnRef]:
    return frozenset(ColumnRef(source.column.table, source.column.path.lower()) for source in sources) - {ROWS}
