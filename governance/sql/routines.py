"""The heads of functions and procedures, and the calls of procedures, read from their text."""

import re

from governance.sql.lexer import CREATE, FLAGS, PATH, Statement
from governance.sql.steps import Argument, Run

_HEAD = re.compile(
    rf"""{CREATE}(?:(?:TEMP|TEMPORARY|TABLE|AGGREGATE)\s++)*+(?:FUNCTION|PROCEDURE)\b\s*+
      (?P<if>IF\s++NOT\s++EXISTS\b\s*+)?(?P<name>{PATH})\s*+""",
    FLAGS,
)
_TEMPORARY = re.compile(rf"{CREATE}TEMP(?:ORARY)?\b", FLAGS)
_CALL = re.compile(rf"CALL\b\s*+(?P<name>{PATH})\s*+(?=\()", FLAGS)
_PARAMETER = re.compile(r"(?:(?P<mode>IN|OUT|INOUT)\s++(?=\S++\s++\w))?(?P<name>\w++|`++)", FLAGS)
_NAMED_ARGUMENT = re.compile(r"(?P<name>\w++)\s*+=>")


def defined_name(statement: Statement) -> str:
    """The function or the procedure that it creates, or else nothing."""
    head = _HEAD.match(statement.outline)
    return statement.name(head) if head else ""


def is_temporary(definition: Statement) -> bool:
    return bool(_TEMPORARY.match(definition.outline))


def keeps_existing(definition: Statement) -> bool:
    """Whether it says IF NOT EXISTS."""
    head = _HEAD.match(definition.outline)
    return bool(head and head["if"])


def called_name(statement: Statement) -> str:
    """The procedure that a CALL names, or else nothing."""
    call = _CALL.match(statement.outline)
    return statement.name(call) if call else ""


def arguments(definition: Statement, call: Run) -> list[Argument] | None:
    """None if they do not fit the parameters."""
    parameters = _list_after(_HEAD, definition)
    values = _list_after(_CALL, call.statement)
    if parameters is None or values is None or len(parameters) != len(values):
        return None
    by_name = {}
    for value in values:
        named = _NAMED_ARGUMENT.match(value.outline)
        if named:
            by_name[named["name"].lower()] = value.part(named.end())
    matched = []
    for parameter, value in zip(parameters, values, strict=True):
        found = _PARAMETER.match(parameter.outline)
        if not found:
            return None
        name = parameter.name(found).lower()
        run = call._replace(statement=by_name.get(name, value))
        is_output = "OUT" in (found["mode"] or "").upper()
        matched.append(Argument(run, name, parameter.sql[found.end() :], is_output))
    return matched


def call_from_outside(name: str, definition: Statement) -> str:
    """A script that calls the procedure with arguments of which nothing is known."""
    variables = [f"argument_{index}" for index, _ in enumerate(_list_after(_HEAD, definition) or ())]
    declarations = "".join(f"DECLARE {variable} DEFAULT SESSION_USER(); " for variable in variables)
    return f"{declarations}CALL `{name}`({', '.join(variables)})"


def _list_after(start: re.Pattern[str], statement: Statement) -> list[Statement] | None:
    found = start.match(statement.outline)
    if not found or not statement.outline.startswith("(", found.end()):
        return None
    inside, _ = statement.bracketed(found.end())
    return inside.cut(",")
