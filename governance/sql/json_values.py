"""JSON that a query makes from a record, and paths into it. Where a path is not sure, the whole is read."""

import re
from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp

from governance.sql import expressions
from governance.sql.scopes import Scope
from governance.sql.values import Value, as_json, computed, merge, record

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
    steps = _steps(call) if value.json else None
    if steps is None:
        return computed([value, *others], open=value.open)
    for name in steps:
        value = value.get(name) or value
    return value


def _steps(call: exp.Expr) -> tuple[str, ...] | None:
    """The names in the path that it extracts. None if that is not a plain literal."""
    _, *paths = call.expressions
    if not paths:
        return ()
    path = paths[0].name if paths[0].is_string or isinstance(paths[0], exp.RawString) else ""
    if len(paths) > 1 or not _PATH.fullmatch(path):
        return None
    # An array is traced as its element, so a subscript changes nothing.
    return tuple(step[step.lastindex] for step in re.finditer(_STEP, path) if step.lastindex)


def member_of_operand(node: exp.Expr, member: tuple[str, ...]) -> tuple[str, ...]:
    """Where this member of an expression's JSON is in its operand's. Empty if it may be anywhere."""
    if isinstance(node, exp.Bracket) and node.expressions[0].is_string:
        return node.expressions[0].name, *member
    rule = RULES[node.name[1:]] if expressions.is_json_call(node) else None
    steps = _steps(node) if rule is _extracted else None
    if steps is not None:
        return *steps, *member
    return member if rule is _encoded else ()


def with_member(value: Value, steps: tuple[str, ...], added: Value) -> Value:
    """Some JSON, with more sources for one of its members. The others stay as they were."""
    if not steps:
        return merge(value, added)
    name = steps[0].lower()
    members = value.json or (value if value.fields else computed([value], open=True))
    member = with_member(members.get(name) or Value(), steps[1:], added)
    others = (each for each in members.fields or () if each[0].lower() != name)
    return replace(
        merge(computed([value]) if value.fields else value, added), json=record([*others, (name, member)], [members])
    )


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
