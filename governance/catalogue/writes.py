"""How an entity's edits are sent: as a patch, as a conditional rewrite, or only where the aspect is absent."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from enum import Enum

from governance.catalogue import facts
from governance.catalogue.aspects import FIELDS, LINEAGE, STAMP, Edits, as_patch, aspect_of, edited
from governance.catalogue.current import CurrentEntity
from governance.catalogue.proposals import ABSENT, Json, Proposal, create, upsert
from governance.catalogue.urns import id_of, type_of

# A patch cannot say "unless a person has changed it", so with a server to read, only these are patched.
_PATCHED = ("globalTags", "glossaryTerms", "ownership", "datasetProperties")
_PATCHABLE = (*_PATCHED, "structuredProperties", LINEAGE, FIELDS)
DEFINITIONS = {"tag": ["tagProperties"], "ownershipType": ["ownershipTypeInfo"]}


class Mode(Enum):
    PATCH = "patch"
    MERGE = "merge"
    BLIND = "blind"
    """There is no server to read, as for a file."""


def entity_writes(
    current: CurrentEntity, edits: Edits, defaults: Mapping[str, Json], mode: Mode
) -> tuple[list[Proposal], list[Proposal]]:
    """Those to send early, and the rest. The defaults are aspects to create if the entity lacks them."""
    by_aspect: dict[str, Edits] = {}
    for fact, value in edits.items():
        by_aspect.setdefault(aspect_of(fact, current.urn), {})[fact] = value
    present = {*by_aspect, *current.aspects, *current.source.whole}
    writes = [create(current.urn, aspect, default) for aspect, default in defaults.items() if aspect not in present]
    for aspect, changes in by_aspect.items():
        writes += _aspect_writes(current, aspect, changes, defaults.get(aspect, {}), mode)
    # In one synchronous batch, a server applies a patch on top of a CREATE that it then drops. Keep them far apart.
    patched = {each.aspect for each in writes if each.change == "PATCH"}
    early = [each for each in writes if each.change == "CREATE" and each.aspect in patched]
    return early, [each for each in writes if each not in early]


def _aspect_writes(
    current: CurrentEntity, aspect: str, changes: Edits, default: Json, mode: Mode
) -> Iterable[Proposal]:
    if aspect in current.source.whole:
        return [upsert(current.urn, aspect, edited(current.source.whole[aspect], changes))]
    if mode is Mode.BLIND:
        return _blind(current.urn, aspect, changes, default)
    before, version = current.aspects.get(aspect, (default, ABSENT))
    after = edited(before, changes)
    if after == before:
        return []
    # The other source's patch will move the version on, so a conditional write would be refused.
    if aspect in current.source.patched and aspect in _PATCHABLE:
        return _blind(current.urn, aspect, changes, before)
    if mode is Mode.PATCH and aspect in _PATCHED:
        return [Proposal(current.urn, aspect, "PATCH", json.dumps(as_patch(changes)))]
    return [upsert(current.urn, aspect, after, version)]


def _blind(entity: str, aspect: str, changes: Edits, default: Json) -> Iterator[Proposal]:
    """What a patch would overwrite, or cannot express, is written only if the whole aspect is absent."""
    patchable = {fact: value for fact, value in changes.items() if fact.kind != facts.FIELD_DESCRIPTION}
    if aspect not in _PATCHABLE or len(patchable) < len(changes):
        yield create(entity, aspect, edited(default, changes))
    if aspect in _PATCHABLE and patchable:
        yield Proposal(entity, aspect, "PATCH", json.dumps(as_patch(patchable)))


def needing_definition(wanted: Collection[facts.Fact]) -> set[str]:
    tags = {fact.name for fact in wanted if fact.kind in (facts.TAG, facts.FIELD_TAG)}
    custom = {fact.on for fact in wanted if fact.kind == facts.OWNER and fact.on.startswith("urn:")}
    return tags | custom


def definition(entity: str, descriptions: Mapping[str, str]) -> Proposal:
    """A tag or an ownership type, which DataHub cannot search for or name until it exists."""
    value: Json = {"name": id_of(entity)}
    if type_of(entity) == "ownershipType":
        value |= {"created": STAMP, "lastModified": STAMP}
    elif value["name"] in descriptions:
        value["description"] = descriptions[value["name"]]
    return create(entity, DEFINITIONS[type_of(entity)][0], value)
