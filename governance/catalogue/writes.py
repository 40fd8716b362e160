"""How an entity's edits are sent: as a patch, as a conditional rewrite, or only where the aspect is absent."""

import json
from collections.abc import Mapping
from enum import Enum

from governance.catalogue import facts
from governance.catalogue.aspects import FIELDS, LINEAGE, Edits, as_patch, aspect_of, edited
from governance.catalogue.current import CurrentEntity
from governance.catalogue.proposals import ABSENT, Json, Proposal, create, upsert

# A patch cannot say "unless a person has changed it", so with a server to read, only these are patched.
_PATCHED = ("globalTags", "glossaryTerms", "ownership", "datasetProperties")
_ONLY_ADDED_BY_A_PATCH = (facts.FIELD_TAG, facts.FIELD_TERM)
_PATCHABLE = (*_PATCHED, "structuredProperties", LINEAGE, FIELDS)


class Mode(Enum):
    PATCH = "patch"
    MERGE = "merge"
    BLIND = "blind"
    """There is no server to read, as for a file."""


def entity_writes(current: CurrentEntity, edits: Edits, defaults: Mapping[str, Json], mode: Mode) -> list[Proposal]:
    """At most one for an aspect: in one transaction, a server applies a patch on top of a CREATE that it then drops.

    The defaults are aspects to create if the entity lacks them.
    """
    by_aspect: dict[str, Edits] = {}
    for fact, value in edits.items():
        by_aspect.setdefault(aspect_of(fact, current.urn), {})[fact] = value
    present = {*by_aspect, *current.aspects, *current.source.whole}
    writes = [create(current.urn, aspect, default) for aspect, default in defaults.items() if aspect not in present]
    changed = (_write(current, aspect, each, defaults.get(aspect, {}), mode) for aspect, each in by_aspect.items())
    return [*writes, *filter(None, changed)]


def _write(current: CurrentEntity, aspect: str, changes: Edits, default: Json, mode: Mode) -> Proposal | None:
    if aspect in current.source.whole:
        return upsert(current.urn, aspect, edited(current.source.whole[aspect], changes))
    if mode is Mode.BLIND:
        return _blind(current.urn, aspect, changes, default)
    before, version = current.aspects.get(aspect, (default, ABSENT))
    after = edited(before, changes)
    if after == before:
        return None
    # The other source's patch will move the version on, so a conditional write would be refused.
    if aspect in current.source.patched and aspect in _PATCHABLE:
        patchable = {fact: value for fact, value in changes.items() if fact.kind != facts.FIELD_DESCRIPTION}
        return _patch(current.urn, aspect, patchable) if patchable else None
    # A patch finds an owner by the spelling of its type, which the UI may have changed.
    removes_owner = aspect == "ownership" and None in changes.values()
    if mode is Mode.PATCH and aspect in _PATCHED and not removes_owner:
        return _patch(current.urn, aspect, changes)
    return upsert(current.urn, aspect, after, version)


def _blind(entity: str, aspect: str, changes: Edits, default: Json) -> Proposal:
    """What a patch could overwrite, or cannot express, is written only if the whole aspect is absent."""
    if aspect in _PATCHED:
        return _patch(entity, aspect, changes)
    added = {fact: value for fact, value in changes.items() if fact.kind in _ONLY_ADDED_BY_A_PATCH}
    return _patch(entity, aspect, added) if added else create(entity, aspect, edited(default, changes))


def _patch(entity: str, aspect: str, changes: Edits) -> Proposal:
    return Proposal(entity, aspect, "PATCH", json.dumps(as_patch(changes)))
