"""The managed state: the record of what we have set, kept in DataHub because the job's machine is thrown away.

It is held in platform resources of its own, which no other source writes: an index of pipelines, and for each
pipeline a fixed number of pages, so that no aspect grows too large and all can be read without a search.
"""

import json
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from governance.catalogue.facts import Fact
from governance.catalogue.identity import Identity
from governance.catalogue.proposals import ABSENT, Aspects, Json, Proposal, batched, upsert
from governance.catalogue.recognition import Recognised, recognise
from governance.catalogue.record import INDEX, ManagedEntity, decode_page, encode_page, refusing_damage, table_row
from governance.catalogue.urns import guid
from governance.model import TableRef

ASPECT = "platformResourceInfo"
_PAGES = 32
PAGES_A_REQUEST = 4
"""A large record runs to many megabytes, and the client makes several copies of what it sends and receives."""

Read = Callable[[Sequence[str], Sequence[str]], Mapping[str, Aspects]]
Managed = dict[str, ManagedEntity]


@dataclass(frozen=True)
class ManagedState:
    pipeline: str = ""
    entities: Managed = field(default_factory=dict)
    other_pipelines: Sequence[Managed] = ()
    unrecognised_tables: int = 0
    """For a new, unnamed pipeline: how many tables other unnamed pipelines hold."""
    other_deployment: TableRef | None = None
    """A table of the record that this run found, if the run's own are somewhere else."""
    new_index: Json | None = None
    """None if the stored index needs no change."""
    page_versions: Mapping[str, str | None] = field(default_factory=dict)

    def claimed_by_others(self, entity: str) -> set[Fact]:
        claimed: set[Fact] = set()
        for entities in self.other_pipelines:
            if entity in entities:
                claims, _ = entities[entity].unpack_claims()
                claimed.update(claims)
        return claimed

    def is_built_by_another(self, entity: str) -> bool:
        return any(entities[entity].built for entities in self.other_pipelines if entity in entities)

    def saving(self, changed: Mapping[str, ManagedEntity | None]) -> list[Proposal]:
        """The writes that make the record hold these entities. None forgets one."""
        entities = {**self.entities, **changed}
        stale = {self._page_of(entity) for entity, new in changed.items() if new != self.entities.get(entity)}
        pages: dict[str, Json] = {}
        if entities and self.new_index:
            pages[INDEX] = self.new_index
        pages |= {page: {} for page in sorted(stale)}
        for entity, managed in entities.items():
            page = self._page_of(entity)
            if managed and page in stale:
                pages[page][entity] = managed.to_row()
        return [
            upsert(page, ASPECT, encode_page(page, content), self.page_versions.get(page, ABSENT))
            for page, content in pages.items()
        ]

    def _page_of(self, entity: str) -> str:
        return _page(self.pipeline, zlib.crc32(entity.encode(errors="surrogatepass")) % _PAGES)


def read_state(read: Read, identity: Identity, known_as: str | None = None) -> ManagedState:
    with refusing_damage():
        index, versions = _read_pages(read, [INDEX])
        pipelines = {}
        for key in index:
            rows, page_versions = _read_pages(read, [_page(key, number) for number in range(_PAGES)])
            pipelines[key] = {entity: ManagedEntity.from_row(row) for entity, row in rows.items()}
            versions |= page_versions
        found = Recognised(known_as) if known_as else recognise(identity, index, pipelines)
        unrecognised = 0 if found.key else _unrecognised_tables(identity, index, pipelines)
        entry = identity.index_entry(index.get(found.key or ""))
    pipeline = found.key or _new_key(identity, entry, index)
    updated = {**index, pipeline: entry}
    own = pipelines.pop(pipeline, {})
    return ManagedState(
        pipeline,
        own,
        other_pipelines=list(pipelines.values()),
        unrecognised_tables=unrecognised,
        other_deployment=found.other_deployment,
        new_index=None if updated == index else updated,
        page_versions=versions,
    )


def _unrecognised_tables(identity: Identity, index: Json, pipelines: Mapping[str, Managed]) -> int:
    if identity.name or identity.environment:
        return 0
    unnamed = (key for key, entry in index.items() if entry["scope"] == identity.scope and not entry["name"])
    return sum(managed.built for key in unnamed for managed in pipelines[key].values())


def _new_key(identity: Identity, entry: Json, index: Json) -> str:
    first_table = min(map(table_row, identity.tables), default="")
    return guid(pipeline=json.dumps([entry, first_table, len(index)]))


def _read_pages(read: Read, pages: list[str]) -> tuple[Json, dict[str, str | None]]:
    """Their joint content, and the version of each."""
    content: Json = {}
    versions = {}
    for request in batched(pages, PAGES_A_REQUEST):
        for page, aspects in read(request, [ASPECT]).items():
            content |= decode_page(aspects[ASPECT].value)
            versions[page] = aspects[ASPECT].version
    return content, versions


def _page(pipeline: str, number: int) -> str:
    return f"{INDEX}.{pipeline}.{number}"
