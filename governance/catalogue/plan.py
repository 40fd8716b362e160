"""What one run will write to DataHub."""

import pickle
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from governance.catalogue.proposals import Proposal
from governance.catalogue.record import ManagedEntity
from governance.catalogue.state import ManagedState
from governance.catalogue.urns import type_of
from governance.findings import Finding
from governance.model import TableRef

_MANY_TABLES = 1500


class EntityChange(NamedTuple):
    writes: bytes
    size: int
    managed: ManagedEntity | None
    """What the record should say once the writes are made."""
    interim: ManagedEntity | None
    """What it should say until then, if we are changing or removing something of ours."""
    removed: int
    to_define: tuple[str, ...]
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class CataloguePlan:
    state: ManagedState
    changes: Mapping[str, EntityChange]
    definitions: Sequence[Proposal]
    """The tags, terms and the like, and the owners' profiles, that DataHub lacks."""
    tables: int
    findings: tuple[Finding, ...]

    @property
    def size(self) -> int:
        return len(self.definitions) + sum(change.size for change in self.changes.values())

    def intent(self) -> list[Proposal]:
        """The record's writes that go first. Should the rest be lost, the next run still knows what is ours."""
        return self.state.saving({urn: change.interim or change.managed for urn, change in self.changes.items()})

    def by_entity(self) -> Iterator[list[Proposal]]:
        return (_decompressed(each.writes) for each in self.changes.values() if each.writes)

    def proposals(self) -> Iterator[Proposal]:
        return chain(self.definitions, chain.from_iterable(self.by_entity()))

    def samples(self) -> list[Proposal]:
        """One write for each type of entity."""
        changed = {type_of(urn): change for urn, change in self.changes.items() if change.writes}
        defined = {type_of(each.urn): each for each in self.definitions}
        return [*(_decompressed(change.writes)[0] for change in changed.values()), *defined.values()]

    def table_of(self, urn: str) -> TableRef | None:
        change = self.changes.get(urn)
        return change.managed.table if change and change.managed else None


def _decompressed(writes: bytes) -> list[Proposal]:
    proposals: list[Proposal] = pickle.loads(zlib.decompress(writes))
    return proposals


def compress(proposals: list[Proposal], tables: int) -> bytes:
    """In a run of many tables they would outweigh all else. In a smaller one, compression is not worth its time."""
    level = zlib.Z_BEST_SPEED if tables > _MANY_TABLES else zlib.Z_NO_COMPRESSION
    return zlib.compress(pickle.dumps(proposals), level) if proposals else b""
