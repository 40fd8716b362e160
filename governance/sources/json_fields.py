"""Typed access to a manifest or a graph. A tool wrote the fields, so another type means that the file is damaged."""

import re
from collections.abc import Mapping
from itertools import repeat
from typing import Any

from governance.model import BIGQUERY, TableRef
from governance.sources.artifacts import WrongFile

Json = Mapping[str, Any]


def text(parent: Json, key: str) -> str:
    value = parent.get(key)
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    raise _damaged(key, "text")


def platform(parent: Json, key: str) -> str:
    """Strict, because any name but BigQuery's means that no tag is set."""
    name = text(parent, key).strip().lower() or BIGQUERY
    if not re.fullmatch(r"[\w-]+", name, re.ASCII):
        raise _damaged(key, "the name of a warehouse")
    return name


def mapping(parent: Json, key: str) -> Json:
    value = parent.get(key)
    if isinstance(value, dict):
        return value
    if value is None:
        return {}
    raise _damaged(key, "an object")


def texts(parent: Json, key: str) -> list[str]:
    value = parent.get(key)
    return [value] if isinstance(value, str) else _list_of(str, value, key, "a list of texts")


def objects(parent: Json, key: str) -> list[Json]:
    return _list_of(dict, parent.get(key), key, "a list of objects")


def named_objects(parent: Json, key: str) -> Mapping[str, Json]:
    found = mapping(parent, key)
    _list_of(dict, list(found.values()), key, "objects by name")
    return found


def whole_days(value: Any) -> int | None:
    return value if type(value) is int and value > 0 else None


def is_information_schema(ref: TableRef) -> bool:
    """Projects declare these to query them, but they have no metadata to manage."""
    return "INFORMATION_SCHEMA" in str(ref).upper().split(".")


def _list_of(kind: type, value: Any, key: str, expected: str) -> list[Any]:
    if value is None or value == []:
        return []
    if isinstance(value, list) and all(map(isinstance, value, repeat(kind))):
        return value
    raise _damaged(key, expected)


def _damaged(key: str, expected: str) -> WrongFile:
    return WrongFile(f'is damaged: "{key}" should be {expected}')
