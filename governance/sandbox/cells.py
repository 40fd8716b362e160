"""Values on their way into DuckDB, and out of it in the REST API's form."""

import json
from base64 import b64encode
from datetime import datetime, timedelta
from typing import Any

from governance.sandbox.fields import mode_of, type_of
from governance.sandbox.protocol import Json

_DUCKDB_TYPES = {
    "INTEGER": "BIGINT",
    "FLOAT": "DOUBLE",
    "NUMERIC": "DECIMAL(38, 9)",
    "BIGNUMERIC": "DECIMAL(38, 9)",
    "BYTES": "BLOB",
    "TIMESTAMP": "TIMESTAMPTZ",
    "DATETIME": "TIMESTAMP",
    **{same: same for same in ("BOOLEAN", "DATE", "TIME", "JSON")},
}
_BIGQUERY_TYPES = {
    **dict.fromkeys(("tinyint", "smallint", "integer", "bigint", "ubigint", "hugeint"), "INTEGER"),
    **dict.fromkeys(("float", "double", "decimal"), "FLOAT"),
    "blob": "BYTES",
    "timestamp with time zone": "TIMESTAMP",
    "timestamp": "DATETIME",
    **{same.lower(): same for same in ("BOOLEAN", "DATE", "TIME")},
}


def duckdb_type(field: Json) -> str:
    written = _DUCKDB_TYPES.get(type_of(field), "VARCHAR")
    if field["type"] == "RECORD":
        members = ['"{}" {}'.format(each["name"].replace('"', '""'), duckdb_type(each)) for each in field["fields"]]
        written = f"STRUCT({', '.join(members)})"
    return f"{written}[]" if mode_of(field) == "REPEATED" else written


def loadable(field: Json, value: Any) -> Any:
    """The value as JSON that DuckDB can cast to the field's type. In a JSON column, a string is JSON text."""
    if mode_of(field) == "REPEATED":
        return [loadable({**field, "mode": None}, each) for each in value or []]
    if value is None:
        return None
    if field["type"] == "RECORD":
        given = {name.lower(): each for name, each in value.items()}
        return {each["name"]: loadable(each, given.get(each["name"].lower())) for each in field["fields"]}
    if field["type"] == "JSON":
        return json.loads(value) if isinstance(value, str) else value
    if isinstance(value, bytes):
        return "".join(f"\\x{byte:02x}" for byte in value)
    return value if isinstance(value, int | float) else str(value)


def literal(field: Json, value: Any) -> str:
    """DuckDB's SQL for the value. It goes through a list, since JSON text cast to a string keeps its quotes."""
    text = json.dumps([loadable(field, value)]).replace("'", "''")
    return f"('{text}'::JSON::{duckdb_type(field)}[])[1]"


def result_field(name: str, kind: Any) -> Json:
    """The schema field for a column of this DuckDB type."""
    if kind.id == "list":
        return {**result_field(name, kind.child), "mode": "REPEATED"}
    if kind.id == "struct":
        fields = [result_field(*child) for child in kind.children]
        return {"name": name, "type": "RECORD", "mode": "NULLABLE", "fields": fields}
    named = {"JSON": "JSON", "DECIMAL(38,9)": "NUMERIC"}.get(str(kind))
    return {"name": name, "type": named or _BIGQUERY_TYPES.get(kind.id, "STRING"), "mode": "NULLABLE"}


def cell(field: Json, value: Any) -> Json:
    if field["mode"] == "REPEATED":
        if None in (value or []):
            raise ValueError(f"Array cannot have a null element; error in writing field {field['name']}")
        return {"v": [cell({**field, "mode": "NULLABLE"}, each) for each in value or []]}
    if value is None:
        return {"v": None}
    match field["type"]:
        case "RECORD":
            return {"v": row(field["fields"], value.values() if isinstance(value, dict) else value)}
        case "TIMESTAMP":
            return {"v": str((value - datetime(1970, 1, 1)) // timedelta(microseconds=1))}
        case "DATETIME":
            return {"v": value.isoformat()}
        case "BYTES":
            return {"v": b64encode(value).decode()}
        case "BOOLEAN":
            return {"v": str(value).lower()}
    return {"v": str(value)}


def row(fields: list[Json], values: Any) -> Json:
    return {"f": [cell(field, value) for field, value in zip(fields, values, strict=True)]}
