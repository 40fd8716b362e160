"""Stored functions and procedures, as the REST API writes them."""

import re
from collections.abc import Iterable, Mapping

from governance.sandbox.fields import from_types, mode_of, sql_type
from governance.sandbox.protocol import Json

Arguments = Mapping[str, str] | Iterable[Json]


def to_arguments(arguments: Arguments) -> list[Json]:
    """From GoogleSQL types by name, such as {"id": "INT64", "OUT total": "NUMERIC", "x": "ANY TYPE"}."""
    if isinstance(arguments, Mapping):
        return [_argument(name, written) for name, written in arguments.items()]
    return list(arguments)


def to_return_type(written: str) -> Json:
    columns = _table_type(written)
    return {"returnTableType": columns} if columns else {"returnType": _data_type(written)}


def _argument(mode_and_name: str, written: str) -> Json:
    mode, _, name = mode_and_name.rpartition(" ")
    argument = {"name": name, "mode": mode} if mode else {"name": name}
    if written in ("ANY TYPE", "ANY TABLE"):
        return {**argument, "argumentKind": written.replace(" ", "_")}
    columns = _table_type(written)
    if columns:
        return {**argument, "argumentKind": "FIXED_TABLE", "tableType": columns}
    return {**argument, "dataType": _data_type(written)}


def _table_type(written: str) -> Json | None:
    found = re.fullmatch(r"TABLE(<.+>)", written, re.S)
    return {"columns": _data_type(f"STRUCT{found[1]}")["structType"]["fields"]} if found else None


def _data_type(written: str) -> Json:
    return _type_of(from_types({"value": written})[0])


def _type_of(field: Json) -> Json:
    if mode_of(field) == "REPEATED":
        return {"typeKind": "ARRAY", "arrayElementType": _type_of({**field, "mode": "NULLABLE"})}
    if "fields" in field:
        fields = [{"name": each["name"], "type": _type_of(each)} for each in field["fields"]]
        return {"typeKind": "STRUCT", "structType": {"fields": fields}}
    return {"typeKind": sql_type({"type": field["type"]})}
