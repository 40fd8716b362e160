"""The production tables that a build with --defer read in place of its own.

dbt leaves `defer_relation` out of the manifest that it writes, so only the names in the compiled SQL show them.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from governance.model import DeclaredTable, Location, TableRef
from governance.reach import reachable
from governance.resolve.cache import Cache
from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.node import DbtNode
from governance.sources.dbt.scripts import ScriptReader
from governance.sources.dbt.side_tables import protection_only
from governance.sources.dbt.state import State
from governance.sql.text import mentions


class Deferral:
    """It goes by what dbt itself has compiled, so it must be made before the state supplies any SQL."""

    def __init__(self, manifest: Manifest, state: State) -> None:
        self._manifest, self._state = manifest, state
        left = self._left_in_place()
        self.only_read = {node.id for node in left}
        """The ids of the nodes whose table is production's on this target too, and that were not built."""
        self._read = {node.ref: node for node in left} | dict(self._read_elsewhere())
        self.not_built = self._not_built()
        """The ids of the nodes that a partial build has left to production."""

    def tables(self, own: Mapping[str, DeclaredTable], at: Location) -> Iterator[DeclaredTable]:
        """Production's tags may be wiped just now, so its tables are traced back to the sources."""
        production = self._state.production if self._read else None
        known = production.nodes if production else {}
        for ref, node in self._read.items():
            if node.id not in known:
                upstreams = tuple(each.ref for each in _ancestors(self._manifest, [node]))
                yield production_table(own[node.id], ref, (), upstreams)
        if production is None:
            return
        # Production's SQL built them, whatever the branch has changed.
        reader = ScriptReader(production, Cache())
        nodes = {node.id: known[node.id] for node in self._read.values() if node.id in known}
        nodes |= {node.id: node for node in _ancestors(production, nodes.values())}
        for node in nodes.values():
            table = own.get(node.id) or DeclaredTable(node.ref)
            is_declared = node.ref in self._manifest.by_ref if node.role == "source" else self._is_built_here(node.ref)
            if not is_declared:
                upstreams = tuple(production.upstream_refs(node))
                yield production_table(table, node.ref, reader.sql(node, at), upstreams)

    def _read_elsewhere(self) -> Iterator[tuple[TableRef, DbtNode]]:
        for reader in self._manifest.runnable:
            for parent in self._manifest.upstreams(reader) if reader.query else ():
                if parent.role != "source" and parent.relation not in reader.query:
                    named = (each.ref for each in mentions(reader.query, reader.ref) if each.likely)
                    yield from ((ref, parent) for ref in named if self._stands_for(ref, parent))

    def _stands_for(self, ref: TableRef, node: DbtNode) -> bool:
        production = self._state.production
        if production and node.id in production.nodes:
            return ref == production.nodes[node.id].ref and not self._is_built_here(ref)
        return ref not in self._manifest.by_ref and ref.name in (node.ref.name, node.name)

    def _is_built_here(self, ref: TableRef) -> bool:
        node = self._manifest.by_ref.get(ref)
        return node is not None and node.role != "source" and node.id not in self.only_read

    def _left_in_place(self) -> list[DbtNode]:
        """Such as a snapshot with a `target_schema`. A review builds nothing, and must see the edits to these too."""
        production, moves = self._state.production, self._state.moves
        if production is None or self._state.is_review or not moves.is_other_target:
            return []
        with_table = (node for node in self._uncompiled() if not (node.ephemeral or node.is_deferred))
        return [node for node in with_table if node.id in production.nodes and not moves.has_moved(node)]

    def _not_built(self) -> set[str]:
        if self._state.production is None:
            return {node.id for node in self._uncompiled() if self._read}
        return {node.id for node in self._uncompiled() if self._state.moves.has_moved(node)}

    def _uncompiled(self) -> list[DbtNode]:
        """A seed never has SQL, so it counts only beside a node that lacks some."""
        nodes = [node for node in self._manifest.nodes.values() if node.role != "source"]
        is_partial = any(node.lacks_sql for node in nodes)
        return [node for node in nodes if is_partial and not node.query]


def production_table(
    table: DeclaredTable, ref: TableRef, sql: tuple[str, ...], upstreams: tuple[TableRef, ...] = ()
) -> DeclaredTable:
    """What a deferred build read in place of this table."""
    hidden = protection_only(table)
    definition = replace(hidden.definition, is_deferred=True, needs_compiling=table.definition.needs_compiling)
    return replace(
        hidden, ref=ref, side_suffixes=(), definition=definition, sql=sql, upstreams=upstreams, routines=table.routines
    )


def _ancestors(manifest: Manifest, nodes: Iterable[DbtNode]) -> list[DbtNode]:
    parents = (parent for node in nodes for parent in manifest.upstreams(node))
    return reachable(parents, manifest.upstreams)
