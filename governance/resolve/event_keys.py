"""The `hidden` settings of dfe-analytics keys, which are used wherever a query picks a key by its literal name."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from governance.events import EventKey, EventStream
from governance.model import TableRef
from governance.resolve.nodes import Nodes, TableNode
from governance.sql.values import Source, Use

_ARRAYS = [f"{when}{which}data.value" for when in ("", "new_", "previous_") for which in ("", "hidden_")]


class EventKeys:
    def __init__(self, streams: Iterable[EventStream]) -> None:
        self._streams = list(streams)
        self._arrays: dict[TableRef, dict[str, frozenset[int]]] = {}
        for index, stream in enumerate(self._streams):
            for ref in (stream.table, *stream.outputs):
                own = self._arrays.setdefault(ref, {})
                own |= {key: own.get(key, frozenset()) | {index} for key in _ARRAYS}

    def follow(self, node: TableNode, nodes: Nodes) -> None:
        """Note the table's arrays: the package's own, and those that it copies whole, as a staging model does."""
        node.event_arrays |= self._arrays.get(node.ref, {})
        if not any(nodes[ref].event_arrays for ref in node.reads):
            return
        for key, output in node.outputs.columns.items():
            names = node.outputs.columns.get(key.removesuffix("value") + "key") if key.endswith(".value") else None
            if names is None or not output.sources or node.is_exempt(key):
                continue
            streams = [_streams_of(source, nodes) for source in output.sources if source.column.table != node.ref]
            sources = output.sources + names.sources
            is_copy = all(source.use is Use.COPIED and source.keys is None for source in sources)
            if streams and all(streams) and is_copy and _records(output.sources) == _records(names.sources):
                node.event_arrays[key] = frozenset().union(*streams)

    def picked(self, source: Source, nodes: Nodes) -> list[EventKey | None] | None:
        """The keys that this source picks, with None for each that is not configured. None if it takes them all."""
        streams = _streams_of(source, nodes)
        if source.keys is None or not streams:
            return None
        found: list[EventKey | None] = []
        for name in sorted(source.keys):
            groups = (keys for index in sorted(streams) for keys in _groups(self._streams[index], source.entities))
            found += [key for keys in groups for key in keys if name == key.name or name in key.past_names] or [None]
        return found


def _streams_of(source: Source, nodes: Nodes) -> frozenset[int]:
    return nodes[source.column.table].event_arrays.get(source.column.path.lower(), frozenset())


def _records(sources: Iterable[Source]) -> set[tuple[TableRef, str]]:
    return {(source.column.table, source.column.path.lower().rpartition(".")[0]) for source in sources}


def _groups(stream: EventStream, tests: frozenset[str] | None) -> Iterator[tuple[EventKey, ...]]:
    """The keys of the entities and events that rows passing these tests can be about."""
    pairs = [test.split("=", 1) for test in tests or ()]
    entities = {name for column, name in pairs if column == "entity_table_name"}
    types = {name for column, name in pairs if column == "event_type"}
    if not types or types - stream.custom_events.keys():
        yield from (keys for name, keys in stream.entities.items() if not entities or name in entities)
    if types or not entities:
        yield from (keys for name, keys in stream.custom_events.items() if not types or name in types)
