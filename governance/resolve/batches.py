"""A large run takes its tables in batches, so that it can start on the first while the last are still being read."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from governance.model import DeclaredTables, TableRef
from governance.reach import reachable
from governance.resolve.resolution import Resolution

BATCH = 50
LARGEST_BATCH = 400


class Progress(Protocol):
    """For a run that reads its tables ahead of need, and starts on the first while the last are still coming."""

    def expect(self, refs: Sequence[TableRef]) -> None:
        """In about the order in which they will be read."""

    def resolved(self, batch: Resolution) -> bool:
        """Whether it has use for the next tables as soon as possible. A batch has no findings and no upstreams."""


def in_reading_order(refs: list[TableRef], declared: DeclaredTables) -> list[list[TableRef]]:
    """In batches, each with the declared tables that it reads. Protection comes first."""
    if len(refs) <= LARGEST_BATCH // 2:
        return [refs]
    wanted = set(refs)
    seen: set[TableRef] = set()

    def inputs(ref: TableRef) -> Iterator[TableRef]:
        upstreams = declared[ref].upstreams if ref in declared else ()
        return (each for each in upstreams if each in wanted and each not in seen)

    batches: list[list[TableRef]] = [[]]
    for ref in sorted(refs, key=lambda ref: not (ref in declared and declared[ref].hides_something)):
        if len(batches[-1]) >= BATCH:
            batches.append([])
        needed = [] if ref in seen else reachable([ref], inputs)
        seen.update(needed)
        batches[-1] += needed
    return batches
