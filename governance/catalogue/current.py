"""Reading entities as they are now, with what the managed state says of each."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from governance.catalogue.aspects import WRITTEN, read_facts
from governance.catalogue.facts import Fact, Facts
from governance.catalogue.proposals import BATCH, Aspects, Json, batched
from governance.catalogue.record import Claims, ManagedEntity, Overruled
from governance.catalogue.state import ManagedState
from governance.catalogue.urns import type_of

if TYPE_CHECKING:
    from governance.catalogue.server import Server


@dataclass
class SourceAspects:
    """What another source is writing to an entity, as a transformer sees it."""

    whole: dict[str, Json] = field(default_factory=dict)
    patched: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class CurrentEntity:
    urn: str
    aspects: Aspects
    source: SourceAspects
    schema: Json
    stored: Facts
    """What the server holds."""
    facts: Facts
    """What it will hold without us, once the source's aspects have landed."""
    managed: ManagedEntity | None
    claims: Claims
    overruled: Overruled
    shared: Collection[Fact]
    """Claimed by another pipeline too. The last to drop it removes it."""
    is_built_by_another: bool


def read_entities(
    server: Server | None, state: ManagedState, sources: Mapping[str, SourceAspects], urns: Collection[str], *also: str
) -> Iterator[CurrentEntity]:
    """A batch at a time, so that no more than that is in memory. `also` names aspects that we only read."""
    for entity_type, aspects in WRITTEN.items():
        of_type = [urn for urn in urns if type_of(urn) == entity_type]
        for batch in batched(of_type, BATCH):
            found = server.read(batch, (*aspects, *also)) if server else {}
            for urn in batch:
                yield _current(urn, found.get(urn, {}), sources.get(urn, SourceAspects()), state)


def _current(urn: str, aspects: Aspects, source: SourceAspects, state: ManagedState) -> CurrentEntity:
    values = {name: aspect.value for name, aspect in aspects.items()}
    merged = values | source.whole
    schema = merged.get("schemaMetadata", {})
    stored = read_facts(values)
    facts = read_facts(merged) if source.whole else stored
    managed = state.entities.get(urn)
    claims, overruled = managed.unpack_claims() if managed else ({}, {})
    shared = state.claimed_by_others(urn)
    is_built_by_another = state.is_built_by_another(urn)
    return CurrentEntity(
        urn, aspects, source, schema, stored, facts, managed, claims, overruled, shared, is_built_by_another
    )
