"""What a query on a wildcard read, at any time."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from governance.model import TableRef
from governance.resolve.nodes import TableNode
from governance.resolve.timeline import Span

_BRANCHES = 8


@dataclass(frozen=True)
class ShardReader:
    times: Callable[[TableRef], list[datetime]]
    """When a shard was written to."""
    content: Callable[[TableRef, Span], TableNode]
    together: Callable[[list[TableNode]], TableNode]


class Shards:
    """A tree, so that a write to one shard makes only a few new nodes for the next query, however many there are."""

    def __init__(self, refs: list[TableRef], reader: ShardReader) -> None:
        self._refs = refs
        self._reader = reader
        self._times = sorted(time for ref in refs for time in reader.times(ref))
        self._contents: dict[tuple[int, int], TableNode] = {}
        size = len(refs) // _BRANCHES + 1
        starts = range(0, len(refs), size) if len(refs) > _BRANCHES else ()
        self._branches = [Shards(refs[start : start + size], reader) for start in starts]

    def content(self, span: Span) -> TableNode:
        writes = (bisect_right(self._times, span.start), bisect_left(self._times, span.end))
        if writes not in self._contents:
            parts = [branch.content(span) for branch in self._branches]
            parts = parts or [self._reader.content(ref, span) for ref in self._refs]
            self._contents[writes] = self._reader.together(parts)
        return self._contents[writes]
