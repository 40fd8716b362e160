"""A gap matters only where the values behind it go. So it travels with them, as a source that stands for it."""

from collections.abc import Iterable

from governance.model import ColumnRef, TableRef
from governance.sql.scopes import TraceGap
from governance.sql.values import Source, Use, Value, record

_NO_TABLE = TableRef("", "", "")


class GapSources:
    def __init__(self) -> None:
        self._paths: dict[TraceGap, str] = {}

    def standing_for(self, gaps: Iterable[TraceGap]) -> frozenset[Source]:
        paths = (self._paths.setdefault(gap, str(len(self._paths))) for gap in gaps)
        return frozenset(Source(ColumnRef(_NO_TABLE, path), Use.COMPUTED) for path in paths)

    def gaps_in(self, value: Value) -> list[TraceGap]:
        if not self._paths:
            return []
        paths = {source.column.path for source in value.all_sources() if source.column.table == _NO_TABLE}
        return [gap for gap, path in self._paths.items() if path in paths]

    def without(self, value: Value) -> Value:
        return value.only(lambda source: source.column.table != _NO_TABLE) if self._paths else value


def with_sources(value: Value, sources: frozenset[Source]) -> Value:
    """The same shape, with these in every field as well."""
    if not sources:
        return value
    rest = Value(value.sources | sources, open=value.open, null_by=value.null_by)
    if value.fields is None:
        return rest
    return record(((name, with_sources(each, sources)) for name, each in value.fields), [rest])
