"""Owners, the opt-in and marks of personal data, as teams write them in their pipeline's own meta and tags."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from email.utils import parseaddr
from typing import Any

from governance.codes import config as codes
from governance.config import Conventions
from governance.findings import Finding
from governance.model import DeclaredColumn, DeclaredTable, Owner, Provenance

_PII_MARKS = frozenset(
    f"{verb}{noun}" for verb in ("", "is", "has", "contains") for noun in ("pii", "phi", "personaldata", "sensitive")
)
_NO = frozenset({"", "false", "no", "off", "0", "none", "[]", "{}"})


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
    keys, tags = set(map(_folded, conventions.hidden_keys)), set(map(_folded, conventions.hidden_tags))
    marked = {
        key: replace(column, hidden=True, not_pii=None)
        for key, column in table.columns.items()
        if _mark(column, keys, tags)
    }
    return replace(table, columns={**table.columns, **marked}) if marked else table


def pii_marker(column: DeclaredColumn) -> str | None:
    """How a column is called personal in the words that teams commonly use, which by themselves protect nothing."""
    return _mark(column, _PII_MARKS, _PII_MARKS) if column.meta or column.tags else None


def _mark(column: DeclaredColumn, keys: Collection[str], tags: Collection[str]) -> str | None:
    for key, value in column.meta.items():
        if _folded(key) in keys and str(value).strip().lower() not in _NO:
            return f"its meta has {key}"
    return next((f"it has the tag {tag}" for tag in column.tags if _folded(tag) in tags), None)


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
