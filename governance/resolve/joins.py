"""A join on a hidden column shows its values in the column that it is matched to."""

from collections.abc import Callable, Iterator

from governance.model import ColumnRef
from governance.reach import reachable
from governance.resolve.outputs import Outputs
from governance.sql.values import Source, Use

_Key = tuple[ColumnRef, frozenset[str] | None]
"""A column, and the keys that are picked from it."""


def follow_joins(outputs: Outputs, is_hidden: Callable[[Source], bool]) -> None:
    """Add the hidden side of each join to the columns that are made from its readable side."""
    matched: dict[Source, list[Source]] = {}
    for one, other in outputs.matches:
        for side, opposite in ((one, other), (other, one)):
            for source in side:
                matched.setdefault(source, []).extend(opposite - side)
    shown: dict[_Key, list[Source]] = {}
    for hidden in filter(is_hidden, matched):
        equal = reachable([hidden], matched.__getitem__)
        if not _only_filters(hidden, outputs, matched.keys() - equal):
            for bare in (each for each in equal if not is_hidden(each)):
                shown.setdefault(_key(bare), []).append(hidden)
    for output in list(outputs.columns.values()) if shown else ():
        outputs.add_sources(output.path, frozenset(_given_away(output.sources, shown)))


def _only_filters(hidden: Source, outputs: Outputs, other_keys: set[Source]) -> bool:
    """Nothing else is taken from its table, so the result does not say whose each value is."""
    table = hidden.column.table
    selected = (source for output in outputs.columns.values() for source in output.sources)
    return not any(source.column.table == table for source in (*other_keys, *selected))


def _given_away(sources: tuple[Source, ...], shown: dict[_Key, list[Source]]) -> Iterator[Source]:
    for source in sources:
        use = source.use if source.use in (Use.HASHED, Use.UNTRACED) else Use.CONDITION
        yield from (hidden._replace(use=use, is_whole=False) for hidden in shown.get(_key(source), ()))


def _key(source: Source) -> _Key:
    return source.column, source.keys
