"""Owners and the opt-in, as teams write them in their pipeline's own meta and tags."""

from collections.abc import Mapping
from dataclasses import replace
from email.utils import parseaddr
from typing import Any

from governance.codes import config as codes
from governance.config import Conventions
from governance.findings import Finding
from governance.model import DeclaredTable, Owner


def read_conventions(table: DeclaredTable, conventions: Conventions) -> tuple[DeclaredTable, Finding | None]:
    if table.catalogue is None and conventions.catalogue_tag.lower() in map(str.lower, table.tags):
        table = replace(table, catalogue=True)
    value = owner_in(table.meta, conventions)
    if value is None:
        return table, None
    ids = owner_ids(value)
    if ids is None:
        return table, codes.META_MALFORMED(
            f"{conventions.owner_key} of {table.ref} does not name an owner.",
            "Write a user's id or email address as text, or a list of them.",
            table=table.ref,
            at=table.declared_at,
            key=conventions.owner_key,
        )
    return replace(table, owners=tuple(dict.fromkeys((*map(Owner, ids), *table.owners)))), None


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
