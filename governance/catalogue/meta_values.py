"""Finding values in a table's meta, and writing them as text."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from governance.config.meta_mapping import META_PSEUDO_KEYS
from governance.model import ResolvedTable

EACH_ITEM = "[]"
"""At the end of a key, has each item of a list matched by itself."""

_JSON = json.JSONEncoder(ensure_ascii=False, default=str)
_FILTER = re.compile(r"\[([^=\]]+)=([^\]]*)\](?:\.|$)")


class Malformed(Exception):
    """A value of the wrong shape. The message goes on from the key's name."""


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else _JSON.encode(value)


def is_blank(value: Any) -> bool:
    return value is None or value == [] or value == {} or (isinstance(value, str) and not value.strip())


def values_at(key: str, meta: Mapping[str, Any], table: ResolvedTable) -> list[Any]:
    """Every value that a rule's key leads to, with lists spread into their items."""
    return _spread(_find(key, meta, table))


def stock_values_at(key: str, meta: Mapping[str, Any], table: ResolvedTable) -> list[Any]:
    """The value that the stock source reads, with a list kept whole. Our own kinds of key apply where it finds none."""
    value = meta.get(key)
    if not value:
        # Stock prefers the path to a key with a literal dot whose value is false, zero or empty.
        value = _nested(meta, key, default=value)
    if value is not None:
        return [value]
    return [] if key in meta else _find(key, meta, table)


def _nested(value: Any, path: str, default: Any) -> Any:
    for name in path.split("."):
        if not isinstance(value, Mapping) or name not in value:
            return default
        value = value[name]
    return value


def _spread(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return [found for item in value for found in _spread(item)]
    return [] if value is None else [value]


def _find(key: str, meta: Mapping[str, Any], table: ResolvedTable) -> list[Any]:
    if key not in META_PSEUDO_KEYS:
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


def _follow_each(items: Iterable[Any], path: str) -> list[Any]:
    return [found for item in items for found in _follow(item, path)]


def _follow(value: Any, path: str) -> list[Any]:
    if value is None:
        return []
    if not path:
        return [value]
    if path == EACH_ITEM:
        return _spread(value)
    wanted = _FILTER.match(path)
    if wanted:
        items = [item for item in _spread(value) if isinstance(item, Mapping)]
        chosen = [item for item in items if as_text(item.get(wanted[1])) == wanted[2]]
        return _follow_each(chosen, path[wanted.end() :])
    if isinstance(value, list | tuple):
        index, _, rest = path.partition(".")
        if index.isdecimal():
            return _follow_each(value[int(index) : int(index) + 1], rest)
        return _follow_each(value, path)
    if not isinstance(value, Mapping):
        if is_blank(value):
            return []
        raise Malformed(f'cannot be read, because there is a plain value where a key "{path}" is expected')
    # The longest name first, so that a key with a literal dot wins over a path.
    for end in range(len(path), 0, -1):
        if path[end : end + 1] in ("", ".", "[") and path[:end] in value:
            return _follow(value[path[:end]], path[end:].removeprefix("."))
    return []
