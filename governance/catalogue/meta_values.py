"""Finding values in a table's meta, and writing them as text."""

import json
import re
from collections.abc import Mapping
from typing import Any

from governance.model import ResolvedTable

_FILTER = re.compile(r"\[([^=\]]+)=([^\]]*)\](?:\.|$)")


class Malformed(Exception):
    """A value of the wrong shape. The message goes on from the key's name."""


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def is_blank(value: Any) -> bool:
    return value is None or value == [] or value == {} or (isinstance(value, str) and not value.strip())


def values_at(key: str, meta: Mapping[str, Any], table: ResolvedTable) -> list[Any]:
    """Every value that a rule's key leads to, with lists spread into their items."""
    if not key.startswith("$"):
        return _follow(meta, key)
    found: dict[str, list[str]] = {
        "$project": [table.ref.project],
        "$dataset": [table.ref.dataset],
        "$table": [table.ref.name],
        "$tags": list(table.tags),
        "$path": [table.folder] if table.folder else [],
        "$folder": table.folder.split("/")[:1] if table.folder else [],
    }
    return found[key]


def _follow(value: Any, path: str) -> list[Any]:
    if value is None:
        return []
    wanted = _FILTER.match(path)
    if wanted:
        items = [item for item in _follow(value, "") if isinstance(item, Mapping)]
        return _follow([item for item in items if as_text(item.get(wanted[1])) == wanted[2]], path[wanted.end() :])
    if isinstance(value, list | tuple):
        index, _, rest = path.partition(".")
        if index.isdecimal():
            return _follow(value[int(index) : int(index) + 1], rest)
        return [found for item in value for found in _follow(item, path)]
    if not path:
        return [value]
    if not isinstance(value, Mapping):
        if is_blank(value):
            return []
        raise Malformed(f'cannot be read, because there is a plain value where a key "{path}" is expected')
    # The longest name first, so that a key with a literal dot wins over a path.
    for end in range(len(path), 0, -1):
        if path[end : end + 1] in ("", ".", "[") and path[:end] in value:
            return _follow(value[path[:end]], path[end:].removeprefix("."))
    return []
