"""For each table that jobs have filled: where its hidden values came from, who put them there, and what is unknown."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from governance.jobs import Job
from governance.model import ColumnRef, ColumnSource, MadeBy, TableRef, ancestors
from governance.resolve.nodes import ANY_COLUMN, Doubt, Nodes, TableNode, Trail
from governance.resolve.past_node import PastNode
from governance.resolve.propagation import Propagation
from governance.sql.effects import Action
from governance.sql.values import Source, Use

_NO_TRAIL = Trail({}, {})


class Trails:
    """Made once the tags have been carried."""

    def __init__(self, order: Sequence[PastNode], nodes: Nodes, propagation: Propagation) -> None:
        self._nodes = nodes
        self._propagation = propagation
        self._trails: dict[TableRef, Trail] = {}
        readers: dict[TableRef, list[PastNode]] = {}
        for node in order:
            for ref in (*node.reads, *node.untraced):
                readers.setdefault(ref, []).append(node)
        # A repeated job can read what it wrote itself, so a node is seen again when one that it reads has changed.
        pending = {node.ref: node for node in order}
        while pending:
            wave, pending = pending, {}
            for ref, node in wave.items():
                trail = self._trail(node)
                if trail != self.of(ref):
                    self._trails[ref] = trail
                    pending |= {reader.ref: reader for reader in readers.get(ref, ())}

    def of(self, ref: TableRef) -> Trail:
        return self._trails.get(ref, _NO_TRAIL)

    def doubt_in(self, sources: Iterable[Source], job: MadeBy | None) -> Doubt | None:
        for source in sorted(sources, key=lambda each: each.column):
            node, key = self._nodes[source.column.table], source.column.path.lower()
            if source.use is Use.UNTRACED and self._propagation.reaching(source):
                return Doubt(node.table, job)
            earlier = self.of(node.ref).doubt(key)
            if earlier:
                return earlier._replace(job=earlier.job or job)
            if self._has_lost(node, key) and not self._propagation.reaching(source):
                return Doubt(node.table, job)
        return None

    def doubt_of_gap(self, node: PastNode) -> Doubt | None:
        job = made_by(node.write.job) if node.write and node.write.job else None
        for ref in node.untraced:
            if self._nodes[ref].passes_on_tags or self.of(ref).doubts:
                return Doubt(self._nodes[ref].table, job)
        earlier = next(filter(None, (self.of(ref).doubts.get(ANY_COLUMN) for ref in sorted(node.rest))), None)
        return earlier and earlier._replace(job=earlier.job or job)

    def _trail(self, node: PastNode) -> Trail:
        job = made_by(node.write.job) if node.write and node.write.job else None
        earlier = self.of(node.ref)
        sources = {key: frozenset(self._sources(node, key)) for key, flow in node.flows.items() if flow.incoming}
        sources = {key: found | earlier.sources.get(key, frozenset()) for key, found in sources.items()}
        doubts = {} if self._has_own_finding(node) else dict(self._doubts(node, job))
        is_new = node.write and node.write.effect.action is not Action.ALTER
        makers = [job] if is_new and sources else [self.of(ref).made_by for ref in node.reads if sources]
        return Trail(sources, doubts | dict(earlier.doubts), earlier.made_by or next(filter(None, makers), None))

    def _sources(self, node: PastNode, key: str) -> Iterator[ColumnSource]:
        """The nearest columns that still exist and still hold those values."""
        output = node.output(key)
        for source in output.sources if output else ():
            if source.use is Use.UNTRACED or not self._propagation.reaching(source):
                continue
            origin, path = self._nodes[source.column.table], source.column.path
            today = self._nodes.get(origin.table)
            is_itself = (origin.table, path.lower()) == (node.table, key)
            if today and today.exists and not is_itself and (origin is today or today.flow(path.lower()).outgoing):
                yield ColumnSource(ColumnRef(today.ref, path), source.use)
                continue
            for further in self.of(origin.ref).sources.get(path.lower(), ()):
                yield further if source.use is Use.COPIED else further._replace(use=source.use)

    def _doubts(self, node: PastNode, job: MadeBy | None) -> Iterator[tuple[str, Doubt]]:
        whole = self.doubt_of_gap(node)
        if whole:
            yield ANY_COLUMN, whole
        for key, output in node.outputs.columns.items():
            doubt = self.doubt_in(output.sources, job)
            if doubt and not (node.flow(key).outgoing or node.is_exempt(key)):
                yield key, doubt

    def _has_own_finding(self, node: PastNode) -> bool:
        """The pipeline's own SQL for the table cannot be traced either, and is settled once for all its copies."""
        today = self._nodes.get(node.table)
        return bool(today and today.is_built and (today.gaps or today.lacks_sql or today.untraced_expressions))

    def _has_lost(self, node: TableNode, key: str) -> bool:
        """The job read a column that its table no longer has. It may since have been renamed to a hidden one."""
        today = self._nodes.get(node.table)
        if not (key and today and today.live) or key.startswith("_"):
            return False
        known = node.live_columns or node.outputs.columns
        is_known = any(each in known for each in (key, *ancestors(key)))
        return not is_known and not any(each.startswith(f"{key}.") for each in known) and node.passes_on_tags


def made_by(job: Job) -> MadeBy:
    return MadeBy(job.started if job.is_repeated else job.ended, job.account, job.id)
