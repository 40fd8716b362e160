"""From BigQuery's routine resource to the statement that would create it."""

from datetime import datetime
from typing import NamedTuple

from governance.bigquery.resources import Resource, time_in
from governance.bigquery.sql import literal, quote_name
from governance.model import TableRef

_KINDS = {
    "SCALAR_FUNCTION": "FUNCTION",
    "AGGREGATE_FUNCTION": "AGGREGATE FUNCTION",
    "TABLE_VALUED_FUNCTION": "TABLE FUNCTION",
    "PROCEDURE": "PROCEDURE",
}
_MODES = ("IN", "OUT", "INOUT")


class Routine(NamedTuple):
    sql: str
    """The statement that would create it. Empty if that cannot be told."""
    modified: datetime | None = None


def to_routine(resource: Resource, ref: TableRef) -> Routine:
    return Routine(_statement(resource, ref), time_in(resource, "lastModifiedTime"))


def _statement(resource: Resource, ref: TableRef) -> str:
    """Empty if what it does cannot be told: its SQL is withheld, or it is of a kind that is not known."""
    kind = _KINDS.get(resource["routineType"])
    language = _language(resource)
    body = resource.get("definitionBody", "").strip()
    if kind is None or (language == "SQL" and not body):
        return ""
    arguments = ", ".join(map(_argument, resource.get("arguments", ())))
    head = f"CREATE {kind} {quote_name(str(ref))}({arguments}){_returns(resource)}"
    if language != "SQL":
        return f"{head} LANGUAGE {language} AS {literal(body)}"
    # What closes the body has a line of its own, since the body may end in a comment.
    if kind != "PROCEDURE":
        return f"{head} AS ({body}\n)"
    # One that was made through the API need not be a block, and a block within a block does no harm.
    terminator = "" if body.endswith(";") else "\n;"
    return f"{head} BEGIN {body}{terminator}\nEND"


def _language(resource: Resource) -> str:
    # With a connection, a Python function can call any service.
    if "remoteFunctionOptions" in resource or resource.get("externalRuntimeOptions", {}).get("runtimeConnection"):
        return "REMOTE"
    language: str = resource.get("language", "LANGUAGE_UNSPECIFIED")
    if language == "LANGUAGE_UNSPECIFIED":
        return "SPARK" if "sparkOptions" in resource else "SQL"
    return "js" if language == "JAVASCRIPT" else language


def _argument(argument: Resource) -> str:
    mode = f"{argument['mode']} " if argument.get("mode") in _MODES else ""
    suffix = " NOT AGGREGATE" if argument.get("isAggregate") is False else ""
    return f"{mode}{quote_name(argument['name'])} {_argument_type(argument)}{suffix}"


def _argument_type(argument: Resource) -> str:
    if argument.get("dataType"):
        return _type(argument["dataType"])
    if argument.get("tableType"):
        return _table_type(argument["tableType"])
    return "ANY TABLE" if argument.get("argumentKind") in ("ANY_TABLE", "FIXED_TABLE") else "ANY TYPE"


def _returns(resource: Resource) -> str:
    if resource.get("returnTableType"):
        return f" RETURNS {_table_type(resource['returnTableType'])}"
    return f" RETURNS {_type(resource['returnType'])}" if resource.get("returnType") else ""


def _table_type(table: Resource) -> str:
    return f"TABLE<{', '.join(map(_field, table['columns']))}>"


def _type(data_type: Resource) -> str:
    kind: str = data_type["typeKind"]
    match kind:
        case "ARRAY":
            return f"ARRAY<{_type(data_type['arrayElementType'])}>"
        case "RANGE":
            return f"RANGE<{_type(data_type['rangeElementType'])}>"
        case "STRUCT":
            fields = data_type.get("structType", {}).get("fields", ())
            return f"STRUCT<{', '.join(map(_field, fields))}>"
    return kind


def _field(field: Resource) -> str:
    written = _type(field["type"])
    return f"{quote_name(field['name'])} {written}" if field.get("name") else written
