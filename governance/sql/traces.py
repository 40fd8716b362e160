"""The result of a trace, and its form in JSON."""

from sys import intern
from typing import Any, NamedTuple

from governance.model import ColumnRef, TableRef
from governance.sql.scopes import TraceGap
from governance.sql.values import Source, Use, Value

_USES = {use.value: use for use in Use}
_PLAIN_COPY = tuple(Source._field_defaults.values())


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


class Encoder:
    """Lists each table, source and value once, and refers to it by position. Many columns share the same few.

    A value's `json` and `is_flag` are left out. They matter only while tracing, and the first can hold literals.
    """

    def __init__(self, trace: Trace) -> None:
        self._tables: dict[TableRef, int] = {}
        self._sources: dict[Source, int] = {}
        self._positions: dict[int, int] = {}
        self._values: list[object] = []
        row = self._value(trace.row) if trace.row else None
        whole = (row, *trace[1:4], self._listed(trace.exported), self._listed(trace.sent))
        sources = [self._source(source) for source in self._sources]
        self.data = (list(self._tables), sources, self._values, whole)
        has_literals = any(source.keys or source.entities for source in self._sources)
        self.quotes_sql = bool(has_literals or trace.gaps or trace.untraced_expressions)

    def _listed(self, sources: frozenset[Source]) -> list[int]:
        return [self._sources.setdefault(source, len(self._sources)) for source in sources]

    def _source(self, source: Source) -> tuple[object, ...]:
        table = self._tables.setdefault(source.column.table, len(self._tables))
        if source[1:] == _PLAIN_COPY:
            return table, source.column.path, None
        _, use, element, keys, entities, *flags = source
        return table, source.column.path, (use, element, _as_list(keys), _as_list(entities), *flags)

    def _value(self, value: Value) -> int:
        identity = id(value)
        if identity not in self._positions:
            record = None
            if value.fields is not None:
                record = ([(name, self._value(each)) for name, each in value.fields], value.size, value.depth)
            self._positions[identity] = len(self._values)
            self._values.append((self._listed(value.sources), value.open, record))
        return self._positions[identity]


def decoded(data: Any) -> Trace:
    names, listed_sources, listed_values, (row, gaps, functions, expressions, exported, sent) = data
    tables = [TableRef(*map(intern, name)) for name in names]
    sources = [_source(ColumnRef(tables[table], intern(path)), rest) for table, path, rest in listed_sources]
    source_at = sources.__getitem__
    values: list[Value] = []
    for positions, is_open, record in listed_values:
        value = Value(frozenset(map(source_at, positions)), None, is_open)
        if record:
            fields, value.size, value.depth = record
            value.fields = tuple([(intern(name), values[each]) for name, each in fields])
        values.append(value)
    return Trace(
        None if row is None else values[row],
        tuple(TraceGap(*gap) for gap in gaps),
        tuple(TableRef(*name) for name in functions),
        tuple(expressions),
        frozenset(map(source_at, exported)),
        frozenset(map(source_at, sent)),
    )


def _source(column: ColumnRef, rest: list[Any] | None) -> Source:
    if rest is None:
        return Source(column)
    use, element, keys, entities, *flags = rest
    return Source(column, _USES[use], element, _as_set(keys), _as_set(entities), *flags)


def _as_list(literals: frozenset[str] | None) -> list[str] | None:
    return None if literals is None else list(literals)


def _as_set(literals: list[str] | None) -> frozenset[str] | None:
    return None if literals is None else frozenset(literals)
