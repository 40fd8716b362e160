"""Owners, the opt-in and marks of personal data, as teams write them in their pipeline's own meta and tags."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from email.utils import parseaddr
from functools import lru_cache
from typing import Any

from governance.codes import config as codes
from governance.config import Conventions
from governance.findings import Finding
from governance.model import DeclaredColumn, DeclaredTable, Owner, Provenance

_PII_MARKS = frozenset(
    f"{verb}{noun}" for verb in ("", "is", "has", "contains") for noun in ("pii", "phi", "personaldata", "sensitive")
)
_NO = frozenset({"", "false", "no", "off", "0", "none", "[]", "{}"})
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_PII_WORD = re.compile(r"\b(?:pii|phi)\b")
_NEGATION = re.compile(r"\b(?:not?|non|none|false|off|without|n a|(?:pii|phi) (?:free|0))\b")
_SHORT_VALUE = 3
"""In words. A longer value is prose."""


def read_conventions(table: DeclaredTable, conventions: Conventions) -> tuple[DeclaredTable, Finding | None]:
    changes: dict[str, Any] = {}
    malformed = None
    may_opt_in = table.catalogue is None and table.definition.provenance is not Provenance.SIDE
    if may_opt_in and conventions.catalogue_tag.lower() in map(str.lower, table.tags):
        changes["catalogue"] = True
    table = with_marked_hidden(table, conventions)
    value = owner_in(table.meta, conventions)
    ids = owner_ids(value)
    if ids:
        changes["owners"] = tuple(dict.fromkeys((*map(Owner, ids), *table.owners)))
    elif value is not None:
        malformed = codes.META_MALFORMED(
            f"{conventions.owner_key} of {table.ref} does not name an owner.",
            "Write a user's id or email address as text, or a list of them.",
            table=table.ref,
            at=table.declared_at,
            key=conventions.owner_key,
        )
    return replace(table, **changes) if changes else table, malformed


def with_marked_hidden(table: DeclaredTable, conventions: Conventions) -> DeclaredTable:
    """A source calls it too, before it passes a column's protection on to other tables."""
    if not (conventions.hidden_keys or conventions.hidden_tags):
        return table
    marked = {
        key: replace(column, hidden=True, not_pii=None)
        for key, column in table.columns.items()
        if is_marked_hidden(column, conventions)
    }
    return replace(table, columns={**table.columns, **marked}) if marked else table


def is_marked_hidden(column: DeclaredColumn, conventions: Conventions) -> bool:
    if not (column.meta or column.tags):
        return False
    keys, tags = set(map(_folded, conventions.hidden_keys)), set(map(_folded, conventions.hidden_tags))
    return bool(_mark(column, keys, tags))


def pii_marker(column: DeclaredColumn) -> str | None:
    """How a column is called personal in the words that teams commonly use, which by themselves protect nothing."""
    if not (column.meta or column.tags):
        return None
    return _mark(column, _PII_MARKS, _PII_MARKS) or _loose_mark(column)


def _loose_mark(column: DeclaredColumn) -> str | None:
    """PII or PHI as one word of a key, a short value or a tag."""
    for key, value in column.meta.items():
        is_block = isinstance(value, dict) and not _NEGATION.search(_words(key))
        inner = value.items() if is_block else ()
        if _entry_says_pii(key, value) or any(_entry_says_pii(str(name), each) for name, each in inner):
            return f"its meta marks it under {key}"
    return next((f"it has the tag {tag}" for tag in column.tags if _says_pii(tag)), None)


def _entry_says_pii(key: str, value: Any) -> bool:
    if _says_pii(key):
        return str(value).strip().lower() not in _NO and not _NEGATION.search(_words(str(value)))
    if _NEGATION.search(_words(key)):  # Its value is a reason, as under not_pii.
        return False
    values = value if isinstance(value, list) else [value]
    return any(isinstance(each, str) and len(each.split()) <= _SHORT_VALUE and _says_pii(each) for each in values)


def _says_pii(text: str) -> bool:
    words = _words(text)
    return bool(_PII_WORD.search(words)) and not _NEGATION.search(words)


@lru_cache(maxsize=4096)  # The same few keys recur on every column.
def _words(text: str) -> str:
    """In lower case, with a space between the parts of piiType or pii:email."""
    return " ".join(_WORD.findall(text)).lower()


def _mark(column: DeclaredColumn, keys: Collection[str], tags: Collection[str]) -> str | None:
    for key, value in column.meta.items():
        if _folded(key) in keys and str(value).strip().lower() not in _NO:
            return f"its meta has {key}"
    return next((f"it has the tag {tag}" for tag in column.tags if _folded(tag) in tags), None)


@lru_cache(maxsize=4096)
def _folded(word: str) -> str:
    """So that contains_pii, containsPII and contains-pii are one."""
    return "".join(filter(str.isalnum, word.lower()))


def owner_in(meta: Mapping[str, Any], conventions: Conventions) -> Any:
    return next((value for key, value in meta.items() if key.lower() == conventions.owner_key.lower()), None)


def owner_ids(value: Any) -> list[str] | None:
    """None if the value is malformed."""
    ids = []
    for item in value if isinstance(value, list | tuple) else [value]:
        # A staff number is an id, though YAML reads it as an integer.
        if type(item) not in (str, int):
            return None
        text = str(item)
        if text.count("<") == 1 and text.rstrip().endswith(">"):
            ids.append(parseaddr(text[text.index("<") :])[1])
        else:
            ids += [parseaddr(part)[1] if "<" in part else part.strip() for part in text.split(",")]
    return [each for each in ids if each] or None
