"""Schema fields, as the REST API writes them."""

import re
from collections.abc import Iterable, Iterator, Mapping

from governance.sandbox.protocol import Json

LEGACY_NAMES = {"INT64": "INTEGER", "FLOAT64": "FLOAT", "BOOL": "BOOLEAN", "STRUCT": "RECORD"}
"""The API accepts either name for these types, and answers with the legacy one."""
_STANDARD_NAMES = {legacy: standard for standard, legacy in LEGACY_NAMES.items()}


def walk(fields: Iterable[Json], prefix: str = "") -> Iterator[tuple[str, Json]]:
    """Every field at any depth, with its dotted path."""
    for field in fields:
        path = prefix + field["name"]
        yield path, field
        yield from walk(field.get("fields") or [], f"{path}.")


def fields_of(resource: Json) -> list[Json]:
    return (resource.get("schema") or {}).get("fields") or []


def partitioning_of(table: Json) -> Json:
    return table.get("timePartitioning") or table.get("rangePartitioning") or {}


def tags_of(field: Json) -> list[str]:
    return (field.get("policyTags") or {}).get("names") or []


def type_of(field: Json) -> str:
    return LEGACY_NAMES.get(field["type"].upper(), field["type"].upper())


def mode_of(field: Json) -> str:
    return str(field.get("mode") or "NULLABLE").upper()


def sql_type(field: Json) -> str:
    """The field's type as GoogleSQL writes it."""
    written = _STANDARD_NAMES.get(field["type"], str(field["type"]))
    if "maxLength" in field or "precision" in field:
        sizes = [str(field[key]) for key in ("maxLength", "precision", "scale") if key in field]
        written = f"{written}({', '.join(sizes)})"
    if written == "STRUCT":
        members = [f"{each['name']} {sql_type(each)}" for each in field["fields"]]
        written = f"STRUCT<{', '.join(members)}>"
    return f"ARRAY<{written}>" if mode_of(field) == "REPEATED" else written


def from_types(columns: Mapping[str, str]) -> list[Json]:
    """Fields from GoogleSQL types, such as {"id": "INT64 NOT NULL", "pairs": "ARRAY<STRUCT<key STRING>>"}."""
    return [_field(name, written.strip()) for name, written in columns.items()]


def _field(name: str, written: str) -> Json:
    required = re.fullmatch(r"(.+?)\s+NOT NULL", written, re.I | re.S)
    if required:
        return {**_field(name, required[1]), "mode": "REQUIRED"}
    nested = re.fullmatch(r"(ARRAY|STRUCT)<(.+)>", written, re.I | re.S)
    if nested and nested[1].upper() == "ARRAY":
        return {**_field(name, nested[2].strip()), "mode": "REPEATED"}
    if nested:
        members = (member.split(None, 1) for member in _split(nested[2]))
        fields = from_types({each.strip("`"): kind for each, kind in members})
        return {"name": name, "type": "RECORD", "mode": "NULLABLE", "fields": fields}
    kind, *sizes = re.findall(r"\w+", written)
    if not all(size.isdecimal() for size in sizes):
        raise ValueError(f'"{written}" is not a GoogleSQL type')
    size_keys = ("maxLength",) if kind.upper() in ("STRING", "BYTES") else ("precision", "scale")
    return {"name": name, "type": kind, "mode": "NULLABLE", **dict(zip(size_keys, sizes, strict=False))}


def _split(members: str) -> Iterator[str]:
    depth = start = 0
    for index, character in enumerate(f"{members},"):
        depth += (character in "<(") - (character in ">)")
        if character == "," and not depth:
            yield members[start:index]
            start = index + 1


def select(fields: list[Json], paths: list[str]) -> list[Json]:
    """What `selectedFields` leaves of a schema."""
    wanted = [path.strip().lower().partition(".") for path in paths]
    kept = []
    for field in fields:
        inner = [rest for name, _, rest in wanted if name == field["name"].lower()]
        if inner:
            kept.append(field if "" in inner else {**field, "fields": select(field.get("fields", []), inner)})
    return kept


def without_metadata(field: Json) -> Json:
    """The field as it is in the result of a query that selects it."""
    plain = {"name": field["name"], "type": field["type"], "mode": mode_of(field).replace("REQUIRED", "NULLABLE")}
    if "fields" in field:
        plain["fields"] = [without_metadata(each) for each in field["fields"]]
    return plain
