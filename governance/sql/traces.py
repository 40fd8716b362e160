"""The result of a trace, and its form in JSON."""

from collections import defaultdict
from itertools import count, repeat
from operator import add
from sys import intern
from typing import Any, NamedTuple

from governance.model import ColumnRef, TableRef
from governance.sql.scopes import TraceGap
from governance.sql.values import Match, Source, Use, Value

_USES = {use.value: use for use in Use}

_Literals = frozenset[str] | None


class Trace(NamedTuple):
    row: Value | None
    """What the statements put in the table, if anything."""
    gaps: tuple[TraceGap, ...]
    """Those that bear on the table or on an export, and all that escape. With any, the row may lack sources."""
    unseen_functions: tuple[TableRef, ...]
    untraced_expressions: tuple[str, ...] = ()
    exported: frozenset[Source] = frozenset()
    """The sources of the values that leave BigQuery's tables, by EXPORT DATA or as a model's training data."""
    sent: frozenset[Source] = frozenset()
    """The same for the arguments of remote functions, and for what sets the number of rows in a table."""
    matches: tuple[Match, ...] = ()
    unplaced: frozenset[Source] = frozenset()
    """The sources of the values that go to a table whose name a template has left out."""
    only_input: TableRef | None = None
    """The table that all its rows are from, if there is one. It only looks values up in any others."""


class Encoder:
    """Lists each table, manner, source and value once, and refers to it by position. Many columns share the same few.

    A manner is all that a source says besides its column. What a value knows besides its sources and its shape
    is left out. That matters only while tracing, and can quote the SQL.
    """

    def __init__(self, trace: Trace) -> None:
        self._sources: dict[Source, int] = _positions()
        self._positions: dict[int, int] = {}
        self._values: list[Value] = []
        self._records: list[object] = []
        row = self._value(trace.row) if trace.row else None
        matches = [(position, self._value(value)) for position, value in trace.matches]
        values = ([self._listed(value.sources) for value in self._values], [value.open for value in self._values])
        leaving = [self._listed(each) for each in (trace.exported, trace.sent, trace.unplaced)]
        whole = (row, *trace[1:4], *leaving, matches, trace.only_input)
        tables, manners = _positions(), _positions()
        sources = (
            [tables[source.column.table] for source in self._sources],
            [source.column.path for source in self._sources],
            [manners[source[1:]] for source in self._sources],
        )
        self.data = (list(tables), [_encoded_manner(*each) for each in manners], sources, values, self._records, whole)
        has_literals = any(keys or entities for _, _, keys, entities, *_ in manners)
        self.quotes_sql = bool(has_literals or trace.gaps or trace.untraced_expressions)

    def _listed(self, sources: frozenset[Source]) -> list[int]:
        return list(map(self._sources.__getitem__, sources))

    def _value(self, value: Value) -> int:
        identity = id(value)
        if identity not in self._positions:
            position = self._positions[identity] = len(self._values)
            self._values.append(value)
            if value.fields is not None:
                names = [name for name, _ in value.fields]
                parts = [self._value(part) for _, part in value.fields]
                self._records.append((position, names, parts, value.size, value.depth))
        return self._positions[identity]


def _positions() -> dict[Any, int]:
    """Gives each new key the next number."""
    return defaultdict(count().__next__)


def decoded(data: Any) -> Trace:
    tables, manners, listed_sources, listed_values, records, whole = data
    row, gaps, functions, expressions, exported, sent, unplaced, matches, only_input = whole
    source_at = _decoded_sources(tables, manners, *listed_sources).__getitem__
    values = [
        Value(frozenset(map(source_at, positions)), None, is_open)
        for positions, is_open in zip(*listed_values, strict=True)
    ]
    for position, names, parts, size, depth in records:
        value = values[position]
        value.fields = tuple(zip(map(intern, names), map(values.__getitem__, parts), strict=True))
        value.size, value.depth = size, depth
    return Trace(
        None if row is None else values[row],
        tuple(TraceGap(*gap) for gap in gaps),
        tuple(TableRef(*name) for name in functions),
        tuple(expressions),
        frozenset(map(source_at, exported)),
        frozenset(map(source_at, sent)),
        tuple((position, values[value]) for position, value in matches),
        frozenset(map(source_at, unplaced)),
        only_input and TableRef(*only_input),
    )


def _decoded_sources(names: Any, listed_manners: Any, table_at: Any, paths: Any, manner_at: Any) -> list[Source]:
    """A named tuple's own constructor would take twice as long."""
    tables = [TableRef(*map(intern, name)) for name in names]
    manners = [_decoded_manner(*each) for each in listed_manners]
    pairs = zip(map(tables.__getitem__, table_at), map(intern, paths), strict=True)
    columns = map(tuple.__new__, repeat(ColumnRef), pairs)
    fields = map(add, zip(columns), map(manners.__getitem__, manner_at))
    return list(map(tuple.__new__, repeat(Source), fields))


def _encoded_manner(use: Use, element: int, keys: _Literals, entities: _Literals, *flags: bool) -> tuple[Any, ...]:
    return use, element, _as_list(keys), _as_list(entities), *flags


def _decoded_manner(use: str, element: int, keys: Any, entities: Any, *flags: bool) -> tuple[Any, ...]:
    return _USES[use], element, _as_set(keys), _as_set(entities), *flags


def _as_list(literals: _Literals) -> list[str] | None:
    return None if literals is None else list(literals)


def _as_set(literals: list[str] | None) -> _Literals:
    return None if literals is None else frozenset(literals)
