"""A traced value: which columns it comes from and, for a row or a record, the same for each field.

An array is traced as its element, since BigQuery tags it so.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from governance.model import ColumnRef, TableRef

if TYPE_CHECKING:
    from governance.sql.row_tests import RowTest

MAX_FIELDS = 20_000
MAX_RECORD_DEPTH = 32
UNPARSABLE = "its SQL cannot be parsed"


class Untraceable(Exception):
    """The message completes "It cannot be traced: ..."."""


class Unbounded(Untraceable):
    """Not even what an expression could read is known, so the fault is the whole statement's."""


class Use(StrEnum):
    COPIED = "copied"
    COMPUTED = "computed"
    HASHED = "hashed"
    CONDITION = "condition"
    """It only chooses between other values, as in CASE WHEN."""
    MATCHED = "matched"
    """A join holds it equal to the value. No finished trace has this, or the next."""
    MATCHED_HASH = "matched hash"
    UNTRACED = "untraced"
    """It is in reach of an expression that cannot be traced, which may or may not use it."""


COPIED, COMPUTED, CONDITION = Use.COPIED, Use.COMPUTED, Use.CONDITION
"""For work on every source. Looking a member up on its class is several times slower."""
UNBOUND = 0
MIXED = -1
ROWS = ColumnRef(TableRef("", "", ""), "*")
"""Among the columns that a statement reads, it stands for which rows there are, as a count and EXISTS ask."""


class Source(NamedTuple):
    column: ColumnRef
    use: Use = Use.COPIED
    element: int = UNBOUND
    """Equal and positive for fields of one array element, so that a test of its key says what its value is."""
    keys: frozenset[str] | None = None
    """The literal keys that the query picks from a key and value array."""
    entities: frozenset[str] | None = None
    """The literal entities or event types that the query picks rows of."""
    sets_length: bool = False
    """The length of an array is computed from it, so to count that array is to read it."""
    in_json: bool = False
    """It is in a value of type JSON, which can have a member of any name."""
    is_whole: bool = False
    """It is computed, but only cast, tidied or chosen from others, so the result is still that value."""

    @property
    def is_same_value(self) -> bool:
        return self.use is COPIED or self.is_whole


Field = tuple[str, "Value"]
Match = tuple[int, "Value"]
"""The position of a field in a row, and the sources that joins hold equal to it."""


@dataclass(slots=True)
class Value:
    sources: frozenset[Source] = frozenset()
    """For an open record, these stand for the fields that are not listed."""
    fields: tuple[Field, ...] | None = None
    """None if it is not known to be a record. A field with no name has ""."""
    open: bool = False
    """It may have fields that are not listed, because its schema or its type is not at hand."""
    size: int = field(default=1, compare=False)
    depth: int = field(default=0, compare=False)
    json: Value | None = field(default=None, compare=False)
    """The value that this is exactly the JSON of. Any change to this one forgets it."""
    is_flag: bool = field(default=False, compare=False)
    """It is one or nought, or a count, so to add it up is to count. Any change forgets this too."""
    is_struct: bool = field(default=False, compare=False)
    """It is known to be one record and not an array of them, so a subscript picks a field."""
    _by_name: dict[str, Value] | None = field(default=None, compare=False, repr=False)
    literal: str | None = field(default=None, compare=False, repr=False)
    """The constant that a select list gives it in every row."""
    null_by: tuple[RowTest, ...] = field(default=(), compare=False, repr=False)
    """An outer join leaves it NULL where a row has failed one of these. Any change forgets this."""

    def listed(self, name: str) -> Value | None:
        if self._by_name is None:
            by_name: dict[str, Value] = {}
            for own, value in self.fields or ():
                key = own.lower()
                by_name[key] = merge(by_name[key], value) if key in by_name else value
            self._by_name = by_name  # Only now, as another thread may be reading the same row.
        return self._by_name.get(name.lower())

    def get(self, name: str) -> Value | None:
        """A field, or None if this record certainly has none of that name."""
        found = self.listed(name)
        if found:
            return found
        member = self.json and self.json.get(name)
        if member:
            return as_json(member)
        if self.open:
            return self.unlisted(name)
        return computed([self]) if self.fields is None else None  # A member of a JSON value.

    def unlisted(self, name: str) -> Value:
        return Value(frozenset([_within(source, name) for source in self.sources]), open=True)

    @property
    def is_plain(self) -> bool:
        """It has no sources and no shape, as a literal has none."""
        return not self.sources and self.fields is None and not self.open

    @property
    def names(self) -> list[str]:
        return [name.lower() for name, _ in self.fields or ()]

    def all_sources(self) -> frozenset[Source]:
        if not self.fields:
            return self.sources
        return self.sources.union(*[value.all_sources() if value.fields else value.sources for _, value in self.fields])

    def leaves(self, prefix: str = "") -> Iterator[Field]:
        for name, value in self.fields or ():
            if value.fields:
                yield from value.leaves(f"{prefix}{name}.")
            else:
                yield prefix + name, value

    def with_field(self, key: str, new: Value) -> Value:
        """In place of a listed one of the same shape. A name that is listed twice cannot be used, so it stays."""
        old = self.listed(key)
        fields = [(name, new if value is old and name.lower() == key else value) for name, value in self.fields or ()]
        by_name = {**(self._by_name or {}), key: new}
        return Value(
            self.sources, tuple(fields), self.open, self.size, self.depth, None, False, self.is_struct, by_name
        )

    def only(self, is_kept: Callable[[Source], bool]) -> Value:
        """The same shape, with only some of its sources."""
        fields = self.fields and tuple((name, value.only(is_kept)) for name, value in self.fields)
        return Value(frozenset(filter(is_kept, self.sources)), fields, self.open, self.size, self.depth)

    def detached(self) -> Value:
        """Its shape and its sources, without the tests that hold a whole trace's context."""
        return self.only(lambda _: True)

    def changed(self, change: Callable[[Source], Source]) -> Value:
        sources = frozenset(map(change, self.sources))
        fields = self.fields and tuple((name, value.changed(change)) for name, value in self.fields)
        return Value(sources, fields, self.open, self.size, self.depth, is_struct=self.is_struct)


CLEAN = Value()
ANY_COLUMNS = Value(fields=(), open=True)
"""A row whose columns are not known, and come from nowhere."""


def record(fields: Iterable[Field], rests: Iterable[Value] = ()) -> Value:
    """A record of these fields, and of the unlisted fields of those `rests` that are open."""
    listed = tuple(fields)
    size = 1 + sum([value.size for _, value in listed])
    depth = 1 + max([value.depth for _, value in listed], default=0)
    if size > MAX_FIELDS or depth > MAX_RECORD_DEPTH:
        raise Untraceable(f"a row is past the limit of {MAX_FIELDS:,} fields or {MAX_RECORD_DEPTH} levels")
    unlisted = [rest.sources for rest in rests if rest.open]
    return Value(frozenset().union(*unlisted), listed, bool(unlisted), size, depth)


def as_struct(value: Value) -> Value:
    return replace(value, is_struct=True) if value.fields else value


def as_array(element: Value) -> Value:
    return replace(element, is_struct=False) if element.is_struct else element


def table_row(ref: TableRef, paths: Iterable[str], *, complete: bool, json: Container[str] = ()) -> Value:
    """A row of a table with these dotted paths, each a copy of itself. `json` has the keys of its JSON columns."""
    tree: dict[str, dict[str, str]] = {"": {}}
    for path in dict.fromkeys(paths):
        parent = ""
        for name in path.split("."):
            key = f"{parent}.{name.lower()}" if parent else name.lower()
            tree.setdefault(parent, {}).setdefault(key, name)
            parent = key
    return _stored(ref, tree, "", "", not complete, json)


def _stored(
    ref: TableRef, tree: dict[str, dict[str, str]], key: str, path: str, open: bool, json: Container[str]
) -> Value:
    """The tree gives the fields of each record: their keys, with their names."""
    itself = Value(frozenset([Source(ColumnRef(ref, path), in_json=key in json)]), None, open)
    if key not in tree:
        return itself
    prefix = f"{path}." if path else ""
    fields = [(name, _stored(ref, tree, child, prefix + name, open, json)) for child, name in tree[key].items()]
    return record(fields, [itself])


def computed(values: Iterable[Value], *, open: bool = False) -> Value:
    """One value made from all of these."""
    return Value(frozenset([as_computed(source) for value in values for source in value.all_sources()]), open=open)


def as_computed(source: Source) -> Source:
    return Source(source.column, COMPUTED, *source[2:-1]) if source.is_same_value else source


def converted(value: Value, others: Sequence[Value] = (), *, open: bool = False) -> Value:
    """The same value in another form, which the others may shape."""
    sources = frozenset(map(as_converted, value.all_sources()))
    if others:
        sources |= computed(others).sources
    return Value(sources, open=open)


def as_converted(source: Source) -> Source:
    return Source(source.column, COMPUTED, *source[2:-1], True) if source.use is COPIED else source


def as_condition(values: Iterable[Value]) -> Value:
    """What these give to a value that they only choose."""
    sources = [_used_as(CONDITION, source) for value in values for source in value.all_sources()]
    return Value(frozenset(sources)) if sources else CLEAN


def as_hash(value: Value) -> Value:
    sources = set(map(_hashed, value.all_sources()))
    # A test of what is hashed anyway, as in MD5(IF(x = '', NULL, x)), adds nothing.
    hashed = {(each.column, each.keys, each.entities) for each in sources if each.use is Use.HASHED}
    tests = {
        each for each in sources if each.use is Use.CONDITION and (each.column, each.keys, each.entities) in hashed
    }
    return Value(frozenset(sources - tests))


def as_json(value: Value) -> Value:
    return Value(computed([value]).sources, open=value.open or bool(value.fields), json=value.json or value)


def merge(one: Value, other: Value) -> Value:
    """A value that is either of two. Records line up by position, as BigQuery coerces them."""
    if one is other or other.is_plain:
        return one
    if one.is_plain:
        return other
    if one.fields is None and other.fields is None:
        return Value(one.sources | other.sources, open=one.open or other.open)
    if one.fields is None or other.fields is None or one.open or other.open:
        return merge_by_name(one, other)
    if len(one.fields) != len(other.fields):
        return computed([one, other], open=True)
    fields = []
    for (name, left), (other_name, right) in zip(one.fields, other.fields, strict=True):
        value = merge(left, right)
        # Either side may give the result its names.
        if name and name.lower() != other_name.lower():
            value = merge(value, other.listed(name) or CLEAN)
        fields.append((name or other_name, value))
    merged = record(fields)
    return as_struct(merged) if one.is_struct and other.is_struct else merged


Merge = Callable[[Value, Value], Value]


def merge_by_name(one: Value, other: Value, either: Merge = merge) -> Value:
    names: dict[str, str] = {}
    for name, _ in (*(one.fields or ()), *(other.fields or ())):
        names.setdefault(name.lower(), name)
    fields = ((name, either(one.get(name) or CLEAN, other.get(name) or CLEAN)) for name in names.values())
    return record(fields, [one, other])


def shaped_like(value: Value, shape: Value) -> Value:
    """The value as it is after a cast or an assignment, which name a record's fields by position."""
    if shape.fields is None or shape.open:
        return value
    if value.fields is None or value.open or len(value.fields) != len(shape.fields):
        whole = computed([value])
        return record((name, shaped_like(whole, part)) for name, part in shape.fields)
    pairs = zip(value.fields, shape.fields, strict=True)
    return record((name, shaped_like(own, part)) for (_, own), (name, part) in pairs)


def _used_as(use: Use, source: Source) -> Source:
    return Source(source.column, use, *source[2:-1]) if source.use in (COPIED, COMPUTED) else source


def _hashed(source: Source) -> Source:
    return source._replace(use=Use.MATCHED_HASH) if source.use is Use.MATCHED else _used_as(Use.HASHED, source)


def _within(source: Source, name: str) -> Source:
    if source.use is not COPIED:
        return source
    table, path = source.column
    return Source(ColumnRef(table, f"{path}.{name}" if path else name), *source[1:])
