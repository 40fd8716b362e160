"""JSON that a query makes from a record, and paths into it. Where a path is not sure, the whole is read."""

import re
from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp

from governance.sql import expressions
from governance.sql.scopes import Scope
from governance.sql.values import Value, as_json, computed, record

_STEP = r"""\.(\w+)|\."([\w ]+)"|\['([\w ]+)'\]|\[\d+\]"""
_PATH = re.compile(rf"\$(?:{_STEP})*+")


def _encoded(call: exp.Anonymous, scope: Scope) -> Value:
    value, *options = _arguments(call, scope)
    if any(option.all_sources() for option in options):
        return computed([value, *options], open=True)
    return as_json(value)


def _object(call: exp.Anonymous, scope: Scope) -> Value:
    values = _arguments(call, scope)
    keys = call.expressions[::2]
    if len(values) % 2 or not all(key.is_string for key in keys):
        return computed(values, open=True)
    return as_json(record(zip((key.name for key in keys), values[1::2], strict=True)))


def _extracted(call: exp.Anonymous, scope: Scope) -> Value:
    value, *others = _arguments(call, scope)
    last = call.expressions[-1]
    path = last.name if last.is_string or isinstance(last, exp.RawString) else ""
    if not value.json or len(others) > 1 or (others and not _PATH.fullmatch(path)):
        return computed([value, *others], open=value.open)
    for step in re.finditer(_STEP, path):
        if step.lastindex:  # An array is traced as its element, so a subscript changes nothing.
            value = value.get(step[step.lastindex]) or value
    return value


def _computed(call: exp.Anonymous, scope: Scope) -> Value:
    return computed(_arguments(call, scope), open=True)


def _arguments(call: exp.Anonymous, scope: Scope) -> list[Value]:
    return [expressions.evaluate(each, scope) for each in call.expressions]


def any_member(value: Value) -> Value:
    """What a member of this value may hold, if it is of type JSON."""
    if value.fields or (value.json and value.json.fields):
        return Value()
    return Value(frozenset(source for source in value.sources if source.in_json))


def typed(value: Value, *, is_json: bool) -> Value:
    return replace(value, sources=frozenset(source._replace(in_json=is_json) for source in value.sources))


def result(name: str, call: exp.Anonymous, scope: Scope) -> Value:
    value = RULES[name](call, scope)
    if name in _GIVE_TEXT:
        return typed(value, is_json=False)
    return value if name in _GIVE_WHAT_THEY_TAKE else typed(value, is_json=True)


_GIVE_WHAT_THEY_TAKE = ("JSON_QUERY", "JSON_QUERY_ARRAY", "JSON_EXTRACT", "JSON_EXTRACT_ARRAY")
_EXTRACT_TEXT = ("JSON_VALUE", "JSON_VALUE_ARRAY", "JSON_EXTRACT_SCALAR", "JSON_EXTRACT_STRING_ARRAY")
_GIVE_TEXT = (*_EXTRACT_TEXT, "TO_JSON_STRING")
RULES: dict[str, Callable[[exp.Anonymous, Scope], Value]] = {
    **dict.fromkeys(("TO_JSON", "TO_JSON_STRING", "PARSE_JSON", "JSON_STRIP_NULLS"), _encoded),
    **dict.fromkeys((*_GIVE_WHAT_THEY_TAKE, *_EXTRACT_TEXT), _extracted),
    **dict.fromkeys(("JSON_ARRAY", "JSON_ARRAY_APPEND", "JSON_ARRAY_INSERT", "JSON_SET"), _computed),
    "JSON_OBJECT": _object,
}
