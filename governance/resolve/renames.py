"""Which columns may be a hidden one under another name, or in another type."""

import re
from collections.abc import Iterable, Mapping

from governance.model import LiveColumn

TEXT_TYPES = ("STRING", "BYTES", "JSON")
# Two types can hold the same values if they share one of these. An integer may be an epoch, or 19900131.
_CONTENTS = {
    "INT64": {"number", "time"},
    **dict.fromkeys(("FLOAT64", "NUMERIC", "BIGNUMERIC"), frozenset({"number", "place"})),
    **dict.fromkeys(("DATE", "DATETIME", "TIMESTAMP", "TIME", "RANGE", "INTERVAL"), frozenset({"time"})),
    "GEOGRAPHY": {"place"},
}
_NAMED_FOR_WORDS = re.compile(r"(?:mail|mail_?address|name)(?:e?s)?$")


def stand_ins(hidden: LiveColumn, columns: Mapping[str, LiveColumn], leaves: Iterable[LiveColumn]) -> list[LiveColumn]:
    """Those of the `leaves` that may have its values, in a table with these `columns`."""
    if has_leaf(columns, hidden.key):
        return []
    if hidden.key in columns:
        return [leaf for leaf in leaves if leaf.key.startswith(f"{hidden.key}.")]
    return [leaf for leaf in leaves if _may_hold(leaf, hidden)]


def has_leaf(columns: Mapping[str, LiveColumn], key: str) -> bool:
    return key in columns and not columns[key].is_record


def _may_hold(other: LiveColumn, hidden: LiveColumn) -> bool:
    if other.type == hidden.type or other.type in TEXT_TYPES or _are_named_alike(other, hidden):
        return True
    contents = _CONTENTS.get(other.type or "", ())
    if hidden.type in TEXT_TYPES:
        # Dates and phone numbers are often kept as text at first.
        return bool(contents) and not _NAMED_FOR_WORDS.search(hidden.key)
    return any(each in contents for each in _CONTENTS.get(hidden.type or "", ()))


def _are_named_alike(one: LiveColumn, other: LiveColumn) -> bool:
    """As email is with email_hash, and pregnant with is_pregnant."""
    ours, theirs = (set(each.key.rpartition(".")[2].split("_")) for each in (one, other))
    return ours <= theirs or theirs <= ours
