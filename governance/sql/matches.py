"""The sources that a value takes from the other side of a join. They count only if they are hidden."""

from collections import Counter
from collections.abc import Set

from governance.sql.scopes import Context
from governance.sql.values import COMPUTED, COPIED, Field, Match, Source, Use, Value

_MATCHED_AS = {
    COPIED: Use.MATCHED,
    COMPUTED: Use.MATCHED,
    Use.MATCHED: Use.MATCHED,
    Use.HASHED: Use.MATCHED_HASH,
    Use.MATCHED_HASH: Use.MATCHED_HASH,
}
_FINISHED_AS = {Use.MATCHED: Use.CONDITION, Use.MATCHED_HASH: Use.HASHED}


def as_matched(value: Value, *, is_hashed: bool = False) -> frozenset[Source]:
    """What it gives to the other side."""
    return frozenset(
        Source(column, Use.MATCHED_HASH if is_hashed else _MATCHED_AS[use], element, keys, entities)
        for column, use, element, keys, entities, *_ in value.sources
        if use in _MATCHED_AS
    )


def note_key(value: Value, context: Context) -> None:
    context.join_keys.update(source.column for source in value.sources if source.use not in _FINISHED_AS)


def only_matches(row: Value) -> list[Field]:
    """Those of its columns that a join holds equal to others, with only those for sources."""
    columns = ((name, value.only(lambda source: source.use in _FINISHED_AS)) for name, value in row.fields or ())
    return [(name, value) for name, value in columns if value.all_sources()]


def without_matches(row: Value, context: Context) -> tuple[Value, tuple[Match, ...]]:
    """The row less its matched sources, and those that tell anything, by the position of their field."""
    sources = row.all_sources()
    matches = {source for source in sources if source.use in _FINISHED_AS}
    if not matches:
        return row, ()
    telling = _telling(matches, sources, context)
    fields, found = list(row.fields or ()), []
    for position, (name, value) in enumerate(fields):
        own = value.all_sources()
        if not matches.isdisjoint(own):
            fields[position] = name, value.only((own - matches).__contains__)
        if not telling.isdisjoint(own):
            found.append((position, value.only(telling.__contains__).changed(_finished)))
    plain = Value(row.sources - matches, row.fields and tuple(fields), row.open, row.size, row.depth)
    return plain, tuple(found)


def with_telling_matches(sources: frozenset[Source], context: Context) -> frozenset[Source]:
    """For values that leave BigQuery, and so have no columns to keep apart."""
    matches = {source for source in sources if source.use in _FINISHED_AS}
    return (sources - matches).union(map(_finished, _telling(matches, sources, context))) if matches else sources


def _telling(matches: Set[Source], sources: Set[Source], context: Context) -> set[Source]:
    """A table that gives nothing else, and has no other key, only filters. Nothing then says whose a value is."""
    keys = Counter(column.table for column in context.join_keys)
    giving = {source.column.table for source in sources - matches}
    return {source for source in matches if source.column.table in giving or keys[source.column.table] > 1}


def _finished(source: Source) -> Source:
    return source._replace(use=_FINISHED_AS[source.use])
