"""A literal subscript, which picks a field of a struct or an element of an array."""

from sqlglot import exp

from governance.sql import json_values
from governance.sql.gaps import with_sources
from governance.sql.values import Value, computed, record

_FIRST_POSITIONS = {"OFFSET": 0, "SAFE_OFFSET": 0, "ORDINAL": 1, "SAFE_ORDINAL": 1}


def position_of(node: exp.Bracket) -> int | None:
    """Counted from nought. None unless it is a literal."""
    index, first = node.expressions[0], node.args.get("offset") or 0
    # Of several subscripts in a row, the parser leaves all but the last as calls.
    if isinstance(index, exp.Anonymous) and index.name.upper() in _FIRST_POSITIONS:
        index, first = index.expressions[0], _FIRST_POSITIONS[index.name.upper()]
    return int(index.to_py()) - first if index.is_int else None


def field_at(position: int | None, struct: Value) -> Value:
    fields = struct.fields or ()
    # Without its schema, the order of its fields is not known.
    if struct.open or position is None or position not in range(len(fields)):
        return computed([struct], open=True)
    return fields[position][1]


def or_field_at(position: int, element: Value, *, is_array: bool) -> Value:
    """An array of records is traced as one record, so the subscript may as well pick a field of a plain record."""
    if not element.fields:
        return element
    # Without its schema, the order of its fields is not known.
    picked = element.fields if element.open else element.fields[position : position + 1]
    records = [value for _, value in picked if value.fields or value.json]
    members_of_json = [] if is_array else [json_values.any_member(value) for _, value in picked]
    if not (records or any(each.sources for each in members_of_json)):
        return element
    # A name that the element lacks already stands for all of it.
    fields = []
    for name, own in element.fields:
        members = ((each.json or each).listed(name) for each in records)
        fields.append((name, _with_others(own, [*filter(None, members), *members_of_json])))
    return record(fields, [element])


def _with_others(value: Value, others: list[Value]) -> Value:
    """Their shapes are unrelated to its own, so each of its fields may hold any of theirs."""
    return with_sources(value, computed(others).sources)
