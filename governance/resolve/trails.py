"""For each table that jobs have filled: where its hidden values came from, who put them there, and what is unknown."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from governance.jobs import Job
from governance.model import ColumnRef, ColumnSource, MadeBy, TableRef, ancestors
from governance.reach import reachable
from governance.resolve.nodes import ANY_COLUMN, JobGap, Nodes, TableNode, Trail
from governance.resolve.past_node import PastNode
from governance.resolve.propagation import Propagation
from governance.resolve.timeline import counts_from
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

    def gap_in(self, sources: Iterable[Source], job: MadeBy | None) -> JobGap | None:
        for source in sorted(sources, key=lambda each: each.column):
            node, key = self._nodes[source.column.table], source.column.path.lower()
            if source.use is Use.UNTRACED and self._propagation.reaching(source):
                return JobGap(node.table, job)
            earlier = self.of(node.ref).gap(key)
            if earlier:
                return earlier._replace(job=earlier.job or job)
            if self._has_lost(node, key) and not self._propagation.reaching(source):
                return JobGap(node.table, job)
        return None

    def gap_of_whole(self, node: PastNode) -> JobGap | None:
        """One that may have put hidden values in any of its columns."""
        job = _job_of(node)
        for ref in node.untraced:
            if self._nodes[ref].passes_on_tags or self.of(ref).gaps:
                return JobGap(self._nodes[ref].table, job)
        earlier = next(filter(None, (self.of(ref).gaps.get(ANY_COLUMN) for ref in sorted(node.rest))), None)
        return earlier and earlier._replace(job=earlier.job or job)

    def _trail(self, node: PastNode) -> Trail:
        job = _job_of(node)
        earlier = self.of(node.ref)
        reached = (key for key, flow in node.flows.items() if flow.incoming)
        sources = {key: _union([*self._sources(node, key), earlier.sources.get(key, frozenset())]) for key in reached}
        gaps = {key: gap for key, gap in self._gaps(node, job) if not self._has_own_finding(node, key)}
        maker = self._maker(node, job) if sources else None
        return Trail(sources, gaps | dict(earlier.gaps), earlier.made_by or maker)

    def _maker(self, node: PastNode, job: MadeBy | None) -> MadeBy | None:
        """A state, a view and an ALTER TABLE only pass on what an earlier job has put there."""
        if node.write and node.write.effect.action is not Action.ALTER:
            return job
        return next(filter(None, (self.of(ref).made_by for ref in node.reads)), None)

    def _sources(self, node: PastNode, key: str) -> Iterator[frozenset[ColumnSource]]:
        """The nearest columns that still exist and still hold those values."""
        output = node.output(key)
        for source in output.sources if output else ():
            if source.use is Use.UNTRACED or not self._propagation.reaching(source):
                continue
            origin, path = self._nodes[source.column.table], source.column.path
            today = self._nodes.get(origin.table)
            is_itself = (origin.table, path.lower()) == (node.table, key)
            if today and today.exists and not is_itself and (origin is today or today.flow(path.lower()).outgoing):
                yield frozenset([ColumnSource(ColumnRef(today.ref, path), source.use)])
                continue
            further = self.of(origin.ref).sources.get(path.lower(), frozenset())
            yield further if source.use is Use.COPIED else frozenset(each._replace(use=source.use) for each in further)

    def _gaps(self, node: PastNode, job: MadeBy | None) -> Iterator[tuple[str, JobGap]]:
        whole = self.gap_of_whole(node)
        if whole:
            yield ANY_COLUMN, whole
        for key, output in node.outputs.columns.items():
            gap = self.gap_in(output.sources, job)
            if gap and not (node.flow(key).outgoing or node.is_exempt(key)):
                yield key, gap
        yield from self._renamed_unseen(node)

    def _renamed_unseen(self, node: PastNode) -> Iterator[tuple[str, JobGap]]:
        """Jobs left hidden values in a column that the table lacks, and it has others that no job gave it."""
        today = self._nodes.get(node.table)
        if not (today and today.live and today.held == node.ref) or today.is_in_scope:
            return
        lost = [key for key, flow in node.flows.items() if flow.incoming and key not in today.live_columns]
        origins = (self._nodes[ref] for ref in node.reads if isinstance(self._nodes[ref], PastNode))
        job = next(filter(None, (self.of(origin.ref).made_by for origin in origins)), None)
        if not (lost and job):
            return
        for leaf in today.live.leaves:
            if node.output(leaf.key) is None:
                yield leaf.key, JobGap(node.flows[lost[0]].incoming[0].chain[0].table, job)

    def _has_own_finding(self, node: PastNode, key: str) -> bool:
        """The pipeline's own SQL for the column is an error too, and is settled once for all its copies."""
        today = self._nodes.get(node.table)
        if not (today and today.is_built):
            return False
        if today.gaps or today.lacks_sql:
            return any(self._nodes[ref].passes_on_tags for ref in today.reads)
        return bool(today.flow(key).untraced)

    def _has_lost(self, node: TableNode, key: str) -> bool:
        """The job read a column that its table no longer has. It may since have been renamed to a hidden one."""
        today = self._nodes.get(node.table)
        if not (key and today and today.live) or key.startswith("_"):
            return False
        if key in today.live_columns and not node.is_complete:
            return False
        known = node.live_columns or node.outputs.columns
        is_known = any(each in known for each in (key, *ancestors(key)))
        return not is_known and not any(each.startswith(f"{key}.") for each in known) and node.passes_on_tags


def has_hidden_origin(today: TableNode, key: str, nodes: Nodes) -> bool:
    """Whether jobs brought the column values that the config hides, even if its own tag has come round to it first."""

    def sources(column: ColumnRef) -> Iterator[ColumnRef]:
        node = nodes[column.table]
        output = node.output(column.path)
        found = [source.column for source in output.sources if source.use is not Use.UNTRACED] if output else []
        found += [ColumnRef(node.held, column.path)] if node.held else []
        lowered = (ColumnRef(table, path.lower()) for table, path in found)
        return (each for each in lowered if nodes[each.table].flow(each.path).outgoing)

    settings = (nodes[table].setting(path) for table, path in reachable([ColumnRef(today.ref, key)], sources)[1:])
    return any(setting and setting.is_hidden for setting in settings)


def _union(sets: list[frozenset[ColumnSource]]) -> frozenset[ColumnSource]:
    """Most states add nothing to the one before, and then share its set."""
    largest = max(sets, key=len)
    others = [each for each in sets if each is not largest and not each <= largest]
    return largest.union(*others) if others else largest


def _job_of(node: PastNode) -> MadeBy | None:
    return made_by(node.write.job) if node.write and node.write.job else None


def made_by(job: Job) -> MadeBy:
    return MadeBy(counts_from(job), job.account, job.id)
