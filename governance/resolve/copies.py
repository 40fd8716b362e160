"""Copies that no source declares, found by following the jobs that made them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Set

from governance.codes import copies as codes
from governance.codes.lineage import LINEAGE_CONFLICT, LINEAGE_UNKNOWN
from governance.findings import Finding, first_few
from governance.jobs import JobLog, is_anonymous
from governance.model import Access, ColumnRef, MadeBy, Status, TableRef
from governance.resolve import remedies
from governance.resolve.columns import column_findings
from governance.resolve.declarations import Declarations
from governance.resolve.graph import Graph
from governance.resolve.nodes import JobGap, TableNode, with_upstreams
from governance.resolve.past import Past
from governance.resolve.past_node import PastNode
from governance.resolve.propagation import Propagation
from governance.resolve.tag_order import TagOrder
from governance.resolve.trails import Trails, has_hidden_origin, made_by


class Copies:
    def __init__(self, graph: Graph, declarations: Declarations, tag_order: TagOrder, log: JobLog) -> None:
        """Adds the jobs to a graph that has the pipeline."""
        self._graph = graph
        self._nodes = graph.nodes
        self._declarations = declarations
        self._tag_order = tag_order
        links: dict[TableRef, list[TableRef]] = {}
        for node in graph.order:
            for ref in node.reads:
                links.setdefault(ref, []).append(node.ref)
        hiding = [node.ref for node in graph.order if _hides(node) or declarations.goes_by_settings(node.ref)]
        pipeline = set(graph.nodes)
        self._past = Past(graph, declarations, log.jobs(hiding, links))
        self._past.trace()
        self._holders = [self._nodes[ref] for ref in self._past.tables if ref in self._nodes and self._nodes[ref].held]
        self._exports: list[Finding] = []
        self.denied = {ref for ref in graph.reader.denied if ref not in pipeline}
        """Anyone's table can be in the history, so this is no failure. One that holds a copy has a finding."""

    def carry_tags(self, propagation: Propagation) -> None:
        order = [*self._graph.order, *self._past.order]
        propagation.run(order)
        states: dict[TableRef, list[PastNode]] = {}
        for node in self._past.order:
            if node.has_own_values or node.parts:
                states.setdefault(node.table, []).append(node)
        read = {ref for node in self._past.order if not node.parts for ref in (*node.reads, *node.untraced)}
        copied = (today for today in self._holders if any(node.ref in read for node in states[today.ref]))
        propagation.run_again(order, (self._give_live_tags(today, states[today.ref]) for today in copied))

        trails = Trails(self._past.order, self._nodes, propagation)
        for today in self._holders:
            self._take_trail(today, trails)
        exporting = (node for node in self._past.order if node.exported or (node.write and not node.write.table))
        self._exports = list(_export_findings(exporting, trails, propagation))

    def _give_live_tags(self, today: TableNode, states: list[PastNode]) -> list[TableNode]:
        """A tag that was set after a copy was made holds for that copy too. Gives the nodes that have changed.

        Where a job explains the tag, it says nothing of what the table held before that job.
        """
        changed: dict[TableRef, TableNode] = {}
        may_be_ours = self._declarations.is_in_scope(today.ref) or self._declarations.may_tag_copy(today.ref)
        for key, column in today.live_columns.items():
            if not column.is_marked:
                continue
            # The API can add a column too, at a time that nothing shows.
            is_added_unseen = today.held and key not in self._nodes[today.held].outputs.columns
            is_from_jobs = today.flow(key).incoming or has_hidden_origin(today, key, self._nodes)
            for state in states:
                is_explained = is_from_jobs and (may_be_ours or not state.has_own_values)
                if is_explained and state.ref != today.held:
                    continue
                paths = [state.former_paths[key]] if key in state.former_paths else []
                may_have_column = key in state.outputs.columns or not state.is_complete or is_added_unseen
                if may_have_column:
                    paths.append(column.path)
                for path in paths:
                    state.copy_as(path, today, column.path)
                    changed[state.ref] = state
        for node in changed.values():
            node.reads.append(today.ref)
        return list(changed.values())

    def _take_trail(self, today: TableNode, trails: Trails) -> None:
        assert today.held
        trail = trails.of(today.held)
        today.trail = trail
        has_copied_values = any(flow.incoming for flow in today.flows.values()) or (trail.sources and not today.live)
        if not today.is_in_scope and (has_copied_values or trail.gaps):
            # A rule for many tables may describe it too, but it takes only tags.
            today.declared = self._declarations.settings_of(today.ref)
            gaps = (gap.job for gap in trail.gaps.values())
            today.made_by = trail.made_by or next(filter(None, gaps), None)

    def found(self, selection: Set[TableRef] | None, only: Collection[TableRef]) -> list[TableNode]:
        """The copies that are made from the selected tables, or those that `only` names."""
        self._add_sources()
        found = [node for node in self._holders if node.made_by and (not only or node.ref in only)]
        if selection is None:
            return found
        return [node for node in found if self._is_made_from(node, selection)]

    def filled_from(self, selection: Set[TableRef]) -> list[TableRef]:
        """All that jobs have filled from these tables, the pipeline's own included."""
        self._add_sources()
        return [node.ref for node in self._holders if self._is_made_from(node, selection)]

    def _is_made_from(self, node: TableNode, selection: Set[TableRef]) -> bool:
        return not selection.isdisjoint(with_upstreams([node.ref], self._nodes))

    def _add_sources(self) -> None:
        """From here on, a table also reads those that jobs have filled it from."""
        for today in self._holders:
            assert today.trail
            tables = {source.column.table for found in today.trail.sources.values() for source in found}
            tables |= {gap.table for gap in today.trail.gaps.values() if gap.table in self._nodes}
            today.reads += sorted(tables.difference(today.reads))

    def findings(self, nodes: Iterable[TableNode], selection: Set[TableRef] | None) -> Iterator[Finding]:
        for node in {node.ref: node for node in nodes if node.trail}.values():
            if node.made_by and self._declarations.may_tag_copy(node.ref):
                yield from column_findings(node, self._tag_order)
            elif node.made_by and any(column.is_protected for column in node.live_columns.values()):
                yield from (each for each in column_findings(node, self._tag_order) if each.code is LINEAGE_CONFLICT)
            yield from _exposed(node, self._declarations)
            yield from _unknown(node)
        yield from (each for each in self._exports if selection is None or each.table in selection)


def _hides(node: TableNode) -> bool:
    is_declared = node.declared is not None and node.declared.hides_something
    return is_declared or any(column.is_marked for column in node.live_columns.values())


def _exposed(node: TableNode, declarations: Declarations) -> Iterator[Finding]:
    assert node.trail and node.resolved
    if not node.made_by or (node.live and node.resolved.access is not Access.NONE):
        return
    if node.live:
        readable = (leaf for leaf in node.live.leaves if not leaf.is_protected)
        paths = [leaf.path for leaf in readable if node.flow(leaf.key).incoming]
        chains = (node.flow(path.lower()).incoming[0].chain for path in paths)
        origins = sorted({chain[0] for chain in chains})
        state = "is readable" if len(paths) == 1 else "are readable"
    else:
        paths = sorted(node.trail.sources)
        origins = sorted({source.column for found in node.trail.sources.values() for source in found})
        state = "may be readable: this account may not look at the table"
    if not paths:
        return
    how = "Drop the table, or let it be tagged by listing its dataset in copies.protect."
    if not node.live:
        how = "Have the table dropped, or grant this account bigquery.tables.get on it."
    elif declarations.copies and declarations.copies.protects(node.ref):
        how = "Drop the table, or let it be tagged by listing its dataset in this environment's `datasets`."
    yield codes.COPY_EXPOSED(
        f"{node.ref} is a copy of hidden values, made by {node.made_by}. "
        f"Its {first_few(paths, 5)}, from {first_few(origins, 3)}, {state}.",
        f"{how} If it is safe where it is, say why." + remedies.waive(codes.COPY_EXPOSED, node.ref),
        table=node.ref,
        columns=paths,
        **node.made_by.details,
    )


def _unknown(node: TableNode) -> Iterator[Finding]:
    assert node.trail and node.resolved
    leaves = (leaf.path for leaf in node.live.leaves if not leaf.is_protected) if node.live else node.trail.gaps
    paths = [path for path in leaves if node.trail.gap(path.lower())]
    paths = [path for path in paths if not node.live or node.resolved.decision(path).status is Status.UNKNOWN]
    gap = node.trail.gap(paths[0].lower()) if paths else None
    if gap and gap.job:
        where = f" in {first_few(paths, 5)}" if node.live else ""
        yield LINEAGE_UNKNOWN(
            f"{node.ref} may hold hidden values{where}. {_untraced(gap)}",
            f"Read job {gap.job.id} in BigQuery's history. Drop the table, or hide what needs it and say so."
            + remedies.waive(LINEAGE_UNKNOWN, node.ref),
            table=node.ref,
            at=node.declared_at,
            **gap.job.details,
        )


def _untraced(gap: JobGap) -> str:
    """The tracer's own reason is left out, as it can quote the query."""
    return f"A job run by {gap.job} read {gap.table}, which has protected columns, and cannot be traced in full."


def _export_findings(nodes: Iterable[PastNode], trails: Trails, propagation: Propagation) -> Iterator[Finding]:
    """One for each account and table, with the latest job."""
    latest: dict[tuple[str, TableRef], tuple[MadeBy, str]] = {}
    for node in nodes:
        assert node.write and node.write.job
        job = made_by(node.write.job)
        columns: dict[TableRef, set[ColumnRef]] = {}
        for source in node.exported:
            for carried in propagation.reaching(source):
                nearest = [column for column in carried.chain if not is_anonymous(column.table)][-1]
                columns.setdefault(nearest.table, set()).add(nearest)
        texts = {
            table: f"Hidden values left BigQuery's tables in a job run by {job}: {first_few(sorted(found), 5)}."
            for table, found in columns.items()
        }
        gap = trails.gap_in(node.exported, job)
        if gap is None and node.write.table is None:
            gap = trails.gap_of_whole(node)
        if gap and not texts:
            texts[gap.table] = f"Hidden values may have left BigQuery's tables, in an export by {job}. {_untraced(gap)}"
        for table, text in texts.items():
            key, export = (job.account, table), (job, text)
            latest[key] = max(latest.get(key, export), export)
    for (_, table), (job, text) in latest.items():
        remedy = f"Find where job {job.id} put them. Once they are deleted or safe, say so."
        yield codes.COPY_EXPORTED(text, remedy + remedies.waive(codes.COPY_EXPORTED, table), table=table, **job.details)
