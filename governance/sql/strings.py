"""The texts that a string expression can have, as far as they can be known without running it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from itertools import accumulate, product, takewhile
from math import prod
from operator import eq

from governance.sql.lexer import FLAGS, MAX_SQL_CHARACTERS, Statement, string_value
from governance.sql.values import Untraceable

UNKNOWN = "_known_at_run_time_"
"""Stands for the part of a text that is not known. It is a valid name, so the SQL around it can still be parsed."""
LITERAL = f"{UNKNOWN}literal_"
"""The same, for what is known to be a number or some other literal."""
MAX_TEXTS = 256
_MAX_DEPTH = 32

Texts = frozenset[str]
"""NULL has none. An array has those of its elements, each after a mark."""
Variables = Mapping[str, Texts]
"""By name in lower case. A field of a record is under `record.field`."""

ANY: Texts = frozenset([UNKNOWN])
_ELEMENT = "\0"
_NAME = re.compile(r"(?<![\w.@])(?:@@)?[^\W\d]\w*+(?:\.\w++)?")
_BRACKET = re.compile(r"(?P<open>[(\[]|\bCASE\b)|[)\]]|\bEND\b", FLAGS)
_CALL = re.compile(r"(?P<function>\w*+)\s*+(?=\()", FLAGS)
_ARRAY = re.compile(r"(?:ARRAY\s*+(?:<\s*+STRING\s*+>\s*+)?)?(?=\[)", FLAGS)
_SUBSCRIPT = re.compile(r"(?P<array>[\w.]++)\s*+(?=\[)")
_SELECT = re.compile(r"SELECT\b\s*+(?:DISTINCT\b|ALL\b)?\s*+(?:AS\s++STRUCT\b)?", FLAGS)
_UNNEST = re.compile(r"UNNEST\s*+(?=\()", FLAGS)
_RANGE_ALIAS = re.compile(r"(?:AS\s++)?(?P<name>\w++)\s*+(?:$|(?:WHERE|ORDER|LIMIT)\b)", FLAGS)
_ALIAS = re.compile(r"(?:\bAS\s++|(?<=[)?])\s*+)(?!END$)(?P<name>[^\W\d]\w*+)$", FLAGS)
_SPECIFIER = re.compile(r"%(?P<flags>[-+ #0'\d.*]*+)(?P<type>.?)", re.DOTALL)


def evaluate(expression: Statement, variables: Variables) -> Texts:
    """A variable that is used twice has the same text both times."""
    if _is_too_deep(expression):
        return ANY
    names = sorted({name for name in _NAME.findall(expression.outline.lower()) if name in variables})
    used = {name: variables[name] for name in names}
    used |= {name: texts for name, texts in variables.items() if "." in name and name.partition(".")[0] in used}
    choices = {name: texts for name, texts in used.items() if len(texts) > 1 and not _is_array(texts)}
    if prod(map(len, choices.values())) > MAX_TEXTS:
        choices = {}
    found = []
    for texts in product(*choices.values()):
        chosen = {name: frozenset([text]) for name, text in zip(choices, texts, strict=True)}
        found.append(_texts(expression, used | chosen))
    return either(found)


def columns(query: Statement, variables: Variables) -> list[tuple[str, Texts]]:
    """The name and the texts of each column of a query. There are none unless the query is a simple one."""
    if _is_too_deep(query):
        return []
    query = _unbracketed(query)
    branches = query.cut(r"\bUNION\s++(?:ALL|DISTINCT)\b")
    if len(branches) > 1:
        rows = [columns(each, variables) for each in branches]
        if len(set(map(len, rows))) > 1:
            return []
        return [(each[0][0], either(texts for _, texts in each)) for each in zip(*rows, strict=True)]
    select = _SELECT.match(query.outline)
    if not select or query.find(r"UNION|INTERSECT") or "|>" in query.outline:
        return []
    clause = query.find("FROM")
    items = query.part(select.end(), clause.start() if clause else None).cut(",")
    source = query.part(clause.end()).trimmed() if clause else None
    inputs = dict(_inputs(source, variables)) if source else {}
    if [item.outline for item in items] == ["*"]:
        return list(inputs.items())
    if any(item.outline.endswith("*") or item.find("EXCEPT") for item in items):
        return []
    if not source:
        inputs = dict(variables)
    elif inputs and _UNNEST.match(source.outline):
        inputs = {**variables, **inputs}
    else:  # A column that is not known may hide a variable of the same name.
        inputs |= {name: texts for name, texts in variables.items() if name.startswith("@@")}
    return [_column(item, inputs) for item in items]


def either(options: Iterable[Texts]) -> Texts:
    texts = frozenset[str]().union(*options)
    return widened(texts) if len(texts) > MAX_TEXTS else texts


def widened(texts: Texts) -> Texts:
    """One text for all of these: the whole words that they start with, and then anything."""
    first, last = min(texts, default=""), max(texts, default="")
    shared = sum(1 for _ in takewhile(bool, map(eq, first, last)))
    start = first[:shared].partition(UNKNOWN)[0]
    words = start[: max(start.rfind(" "), start.rfind("\n"), 0)].rstrip()
    # Twice, so that it is not taken for one name or one operand.
    return frozenset([f"{words}\n{UNKNOWN} {UNKNOWN}"]) if words and not _is_array(texts) else ANY


def _texts(expression: Statement, variables: Variables) -> Texts:
    expression = _unbracketed(expression)
    outline = expression.outline
    if _SELECT.match(outline):
        found = columns(expression, variables)
        return found[0][1] if len(found) == 1 and "STRUCT" not in outline[:30].upper() else ANY
    operands = expression.cut(r"\|\|")
    if len(operands) > 1:
        return _joined([_texts(each, variables) for each in operands])
    literal = string_value(expression)
    if literal is not None:
        return ANY if _ELEMENT in literal else frozenset([literal])
    if outline.isdecimal():
        return frozenset([outline])
    if outline.upper() == "NULL":
        return frozenset()
    if _NAME.fullmatch(outline):
        return variables.get(outline.lower(), ANY)
    if re.fullmatch(r"CASE\b.*\bEND", outline, FLAGS):
        return _case(expression.part(len("CASE"), len(outline) - len("END")), variables)
    opening = _CALL.match(outline) or _ARRAY.match(outline) or _SUBSCRIPT.match(outline)
    if not opening:
        return ANY
    inside, rest = expression.bracketed(opening.end())
    if rest.outline:
        return ANY
    if opening.re is _CALL:
        return _call(opening["function"].upper(), inside, variables)
    if opening.re is _ARRAY:
        return _array(either(_texts(each, variables) for each in inside.cut(",")))
    return _elements(variables.get(opening["array"].lower(), ANY))


def _is_too_deep(expression: Statement) -> bool:
    """Each level reads all that is within it again."""
    changes = (1 if found["open"] else -1 for found in _BRACKET.finditer(expression.outline))
    return any(depth > _MAX_DEPTH for depth in accumulate(changes))


def _unbracketed(expression: Statement) -> Statement:
    expression = expression.trimmed()
    while expression.outline.startswith("("):
        inside, rest = expression.bracketed(0)
        if rest.outline:
            break
        expression = inside.trimmed()
    return expression


def _inputs(source: Statement, variables: Variables) -> list[tuple[str, Texts]]:
    """The columns of a FROM clause that is one subquery, or one array."""
    unnest = _UNNEST.match(source.outline)
    if not unnest:
        is_subquery = source.outline.startswith("(") and not source.bracketed(0)[1].outline
        return columns(source, variables) if is_subquery else []
    array, rest = source.bracketed(unnest.end())
    alias = _RANGE_ALIAS.match(rest.outline)
    elements = _elements(_texts(array, variables))
    return [(alias["name"].lower(), elements)] if alias and elements != ANY else []


def _column(item: Statement, variables: Variables) -> tuple[str, Texts]:
    alias = _ALIAS.search(item.outline)
    expression = item.part(0, alias.start()) if alias else item
    name = alias["name"] if alias else item.outline.rpartition(".")[2]
    is_aggregate = re.search(r"_AGG\s*+\(", expression.outline, FLAGS)  # It takes all of a column's texts at once.
    texts = _texts(expression, variables) if is_aggregate else evaluate(expression, variables)
    return name.lower(), texts


def _case(inside: Statement, variables: Variables) -> Texts:
    branches = inside.cut(r"(?<![\w.])(?=(?:WHEN|THEN|ELSE)\b)")[1:]
    results = (each.part(len("THEN")) for each in branches if not each.outline.upper().startswith("WHEN"))
    return either(_texts(each, variables) for each in results)


def _call(function: str, inside: Statement, variables: Variables) -> Texts:
    if function == "ARRAY":
        return _array(_texts(inside, variables))
    if function not in _FUNCTIONS:
        return ANY
    modifier = inside.find(r"ORDER\s++BY|LIMIT|IGNORE\s++NULLS|AS\s++STRING\s*+$")
    start = len("DISTINCT") if re.match(r"DISTINCT\b", inside.outline, FLAGS) else 0
    listed = inside.part(start, modifier.start() if modifier else None)
    arguments = [_texts(each, variables) for each in listed.cut(",")]
    return _FUNCTIONS[function](arguments) if arguments else ANY


def _is_array(texts: Texts) -> bool:
    return any(text.startswith(_ELEMENT) for text in texts)


def _array(elements: Texts) -> Texts:
    return frozenset(_ELEMENT + text for text in elements)


def _elements(array: Texts) -> Texts:
    return frozenset(text[1:] if text.startswith(_ELEMENT) else UNKNOWN for text in array)


def _combined(parts: list[Texts], combine: Callable[..., str]) -> Texts:
    parts = [ANY if _is_array(part) else part for part in parts]
    while prod(map(len, parts)) > MAX_TEXTS:
        largest = max(parts, key=len)
        parts[parts.index(largest)] = widened(largest)
    texts = frozenset(combine(*each) for each in product(*parts))
    _check_length(sum(map(len, texts)))
    return texts


def _check_length(length: int) -> None:
    if length > MAX_SQL_CHARACTERS:
        raise Untraceable(f"it builds SQL past the limit of {MAX_SQL_CHARACTERS:,} characters")


def _joined(parts: list[Texts]) -> Texts:
    return _combined(parts, lambda *texts: "".join(texts))


def _format(arguments: list[Texts]) -> Texts:
    # NULL is not always passed on: %T spells it out.
    return _combined([each or ANY for each in arguments], _formatted)


def _formatted(template: str, *arguments: str) -> str:
    if UNKNOWN in template:  # It may hold specifiers too, so the arguments cannot be counted off.
        arguments = arguments[: template.partition(UNKNOWN)[0].replace("%%", "").count("%")]
    remaining = iter(arguments)

    def fill(specifier: re.Match[str]) -> str:
        if specifier["type"] == "%":
            return "%"
        for _ in range(specifier["flags"].count("*")):
            next(remaining, None)
        text = next(remaining, UNKNOWN)
        if specifier["type"] in ("s", "t"):
            return UNKNOWN if specifier["flags"] else text
        is_plain_number = specifier["type"] in ("d", "i") and not specifier["flags"] and text.isdecimal()
        return text if is_plain_number else LITERAL

    return _SPECIFIER.sub(fill, template)


def _replaced(text: str, old: str = UNKNOWN, new: str = UNKNOWN, *_: str) -> str:
    if UNKNOWN in old:
        return UNKNOWN
    _check_length(text.count(old) * len(new))
    return UNKNOWN.join(part.replace(old, new) if old else part for part in text.split(UNKNOWN))


def _aggregated(items: Texts, separators: Texts = frozenset(","), *_: Texts) -> Texts:
    def join(item: str, separator: str) -> str:
        if separator.strip() == ";" or (item.rstrip().endswith(";") and not separator.strip()):
            return item  # Each is a statement by itself.
        is_pattern = len(items) == 1 and UNKNOWN in item
        return item + separator + (item if is_pattern else f"{UNKNOWN} {UNKNOWN}")

    return _combined([items, separators], join)


_FUNCTIONS: dict[str, Callable[[list[Texts]], Texts]] = {
    "CONCAT": _joined,
    "FORMAT": _format,
    "REPLACE": lambda arguments: _combined(arguments, _replaced),
    "LOWER": lambda arguments: _combined(arguments[:1], str.lower),
    "TRIM": lambda arguments: _combined(arguments, str.strip) if len(arguments) == 1 else ANY,
    "CAST": lambda arguments: arguments[0],
    "IF": lambda arguments: either(arguments[1:]),
    **dict.fromkeys(("COALESCE", "IFNULL", "ARRAY_CONCAT", "ANY_VALUE", "MIN", "MAX"), either),
    "ARRAY_AGG": lambda arguments: _array(arguments[0]),
    "STRING_AGG": lambda arguments: _aggregated(*arguments),
    "ARRAY_TO_STRING": lambda arguments: _aggregated(_elements(arguments[0]), *arguments[1:]),
}
