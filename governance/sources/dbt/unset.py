"""Most of a manifest's objects are its columns' empty settings. A large one drops them as it is parsed."""

from dataclasses import dataclass
from sys import intern
from typing import Any

from governance.sources.json_fields import Json

_UNSET = {"meta": {}, "tags": [], "constraints": [], "doc_blocks": [], "config": {"meta": {}, "tags": []}}
_ALL_UNSET = _UNSET | {"quote": None, "granularity": None}


@dataclass
class _PlainColumn:
    name: str
    description: Any
    data_type: Any


def has_no_settings(column: Json) -> bool:
    """Whether its meta, tags and config are all empty or dropped."""
    return not (column.get("meta") or column.get("tags")) and column.get("config") in (None, _UNSET["config"])


def without_unset(entry: dict[str, Any]) -> Json:
    if "data_type" not in entry or "name" not in entry:
        return entry
    name, data_type = entry["name"], entry["data_type"]
    is_plain = len(entry) == len(_ALL_UNSET) + 3 and entry.items() >= _ALL_UNSET.items() and "description" in entry
    if is_plain and isinstance(name, str):
        data_type = intern(data_type) if isinstance(data_type, str) else data_type
        # Deleting keys frees no memory. The dicts of a class's instances share their keys, so they are smaller.
        return vars(_PlainColumn(intern(name), entry["description"], data_type))
    for key, unset in _UNSET.items():
        if entry.get(key) == unset:
            del entry[key]
    return entry
