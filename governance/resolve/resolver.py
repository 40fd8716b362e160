"""From declared tables to resolved ones: trace, propagate, decide."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from governance.codes import lineage as codes
from governance.codes.config import CONFIG_INVALID
from governance.codes.copies import COPY_EXPORTED
from governance.findings import Finding, InputError
from governance.jobs import JobLog
from governance.model import LiveTable, LiveTables, ResolvedTable, Status, TableRef
from governance.resolve.access import access_to, as_input
from governance.resolve.batches import BATCH, LARGEST_BATCH, Progress, in_reading_order
from governance.resolve.blind_spots import blind_spot_findings
from governance.resolve.columns import column_findings
from governance.resolve.declarations import Declarations
from governance.resolve.event_keys import EventKeys
from governance.resolve.graph import Graph, OnEarly
from governance.resolve.lookalikes import doubtful_tables
from governance.resolve.managed import Followed, ManagedTables, is_managed, on_the_way, resolution_of
from governance.resolve.mirrors import OriginLabels
from governance.resolve.nodes import Nodes, TableNode, with_upstreams
from governance.resolve.origins import Origins
from governance.resolve.project import Project
from governance.resolve.propagation import Propagation
from governance.resolve.reader import Offline, TableReader
from governance.resolve.resolution import Resolution
from governance.resolve.scripts import find_escapes
from governance.resolve.selection import Candidates
from governance.resolve.shard_drift import neighbours
from governance.resolve.shards import is_wildcard
from governance.resolve.tables import resolve_table
from governance.resolve.tag_order import TagOrder
from governance.resolve.trial import further_escapes, made_by_jobs, readable_by_origin, with_hidden
from governance.resolve.unfound import ambiguous_tables

if TYPE_CHECKING:
    from governance.resolve.copies import Copies

_UNSEEN_BY_SCAN = (codes.LINEAGE_UNKNOWN, COPY_EXPORTED)

Preview = Callable[[list[ResolvedTable]], None]
"""Is shown some tables while workers trace the rest, so that work on them need not wait."""


class Resolver:
    def __init__(
        self,
        project: Project,
        reader: TableReader,
        *,
        for_scan: bool = False,
        is_trial: bool = False,
        preview: Preview | None = None,
    ) -> None:
        """Only a scan asks what else the columns hold, which is slow to work out."""
        self._preview = preview
        self._project = project
        self._for_scan = for_scan
        self._is_trial = is_trial
        self._config = project.config
        self._reader = reader
        self._offline = isinstance(reader, Offline)
        self._declarations = Declarations(project, reader)
        self._tag_order = TagOrder(project.config.lineage.tag_order, project.config.policy_tags.hidden, reader)
        self._event_keys = EventKeys(project.streams)
        self._origin_labels = OriginLabels(project.tables, project.config)
        self._finished: dict[TableRef, TableNode] = {}
        self.denied: set[TableRef] = set()
        """The tables that only the job history names, and that the account may not read."""

    def managed_tables(
        self,
        select: Sequence[str] = (),
        only: Collection[TableRef] = (),
        history: JobLog | None = None,
        progress: Progress | None = None,
    ) -> Resolution:
        """The tables that a run writes to. `select` takes globs, and adds what inherits from their tables.

        `only` takes just the tables that it names, less any that the config has nothing to say about.
        With a `history`, the copies that its jobs have made are among them.
        """
        self._require_mirror_projects()
        followed = self._followed_with_copies(select, only, history, progress)
        if not self._offline:
            self._add_for_comparison(followed, is_partial=bool(select or only), is_repair=bool(only))
        reaching = self._propagation(followed.graph.nodes).reaching
        run = ManagedTables(self._project, self._declarations, self._reader, self._tag_order, followed, select, only)
        resolution = replace(run.resolution(reaching), has_history=bool(history and history.is_whole))
        if only or self._is_trial:
            return resolution
        return self._with_origins(resolution, run.origins(self._decided), select, history)

    def _add_for_comparison(self, followed: Followed, *, is_partial: bool, is_repair: bool) -> None:
        """Tables that the run does not write to, but that a finding depends on."""
        graph, declarations = followed.graph, self._declarations
        refs = [] if is_repair else list(ambiguous_tables(declarations, graph.nodes))
        if not is_repair:
            refs += (ref for _, ref in doubtful_tables(graph.nodes, declarations, self._reader))
        if is_partial:
            refs += neighbours((graph.nodes[ref] for ref in followed.refs), declarations)
        if refs:
            start = len(graph.order)
            graph.add(refs, {})
            self._decided(graph, start=start)

    def _followed_with_copies(
        self, select: Sequence[str], only: Collection[TableRef], history: JobLog | None, progress: Progress | None
    ) -> Followed:
        """Only the history shows which of the pipeline's tables read a copy of the selected ones."""
        candidates = Candidates(self._declarations, self._reader)
        followed = self._followed(candidates, candidates.chosen(select, only), history, progress, is_repair=bool(only))
        while select and followed.copies:
            filled = followed.copies.filled_from(set(followed.refs))
            wider = list(dict.fromkeys([*followed.refs, *filter(self.is_in_scope, candidates.with_downstream(filled))]))
            if len(wider) == len(set(followed.refs)):
                break
            followed = self._followed(candidates, wider, history, None, is_repair=False)
        return followed

    def _followed(
        self,
        candidates: Candidates,
        refs: list[TableRef],
        history: JobLog | None,
        progress: Progress | None,
        *,
        is_repair: bool,
    ) -> Followed:
        """These tables and all that they need, traced and decided. A repair answers for its own tables alone."""
        batches = in_reading_order(refs, self._declarations.tables) if progress else [refs]
        if progress:
            progress.expect([ref for batch in batches for ref in batch])
        graph = self._traced([], {}, self._worth_tracing(candidates, refs))
        # A job may bring any table another tag, so with a history none is decided before all are traced.
        with self._project.tracer.workers:
            if history:
                self._add_in_batches(graph, batches, None, None)
            else:
                self._add_in_batches(graph, batches, progress, self._previewer(graph))
        escapes = []
        if not is_repair:
            graph.add(list(self._declarations.inlined), {})
            escapes = find_escapes(self._declarations, graph)
        copies = self._copies(graph, history) if history else None
        self._decided(graph, copies)
        for node in with_upstreams((each.ref for each in graph.order if each.is_built), graph.nodes).values():
            node.resolved = node.resolved and as_input(node.resolved, self._declarations)
        return Followed(refs, graph, copies, escapes)

    def _with_origins(
        self, resolution: Resolution, origins: Origins, select: Sequence[str], history: JobLog | None
    ) -> Resolution:
        trial = Resolution({})
        tags = {} if self._offline else origins.bare_tags
        if tags:
            resolver = Resolver(with_hidden(self._project, tags), self._reader, is_trial=True)
            trial = resolver.managed_tables(select, history=history)
        made_from = readable_by_origin(trial, resolution)
        findings = (*origins.findings(made_from), *further_escapes(trial, resolution.findings))
        return replace(
            resolution,
            findings=(*resolution.findings, *findings),
            irrelevant=resolution.irrelevant
            | (trial.irrelevant - resolution.tables.keys() - resolution.upstreams.keys()),
            copies_of_bare_origins=origins.copies_of_bare.union(*made_from.values()),
            made_from_bare_origins=tuple(made_by_jobs(trial, resolution)),
            tagged_by_hand=frozenset() if self._offline else origins.tagged_by_hand,
        )

    def any_table(self, ref: TableRef, history: JobLog | None = None) -> Resolution:
        """One table, whether or not a run would write to it."""
        if history:
            graph, copies = self._with_history([ref], history)
        else:
            graph, copies = self._decided(self._traced([ref], {})), None
        nodes = [graph.nodes[ref]]
        settings, upstream = self._config.lineage, on_the_way(nodes, graph)
        spots = blind_spot_findings(upstream, settings, self._tag_order, offline=self._offline, scripts_checked=False)
        findings = [*spots, *column_findings(nodes[0], self._tag_order)]
        if copies:
            findings += copies.findings(copies.found(None, [ref]), {ref})
        resolution = resolution_of(nodes, graph.nodes, findings)
        return replace(resolution, irrelevant=frozenset(copies.denied if copies else ()))

    def follow_copies(self, history: JobLog) -> list[Finding]:
        """Before `each`. Gives what no table's own columns will show."""
        graph, copies = self._with_history([], history)
        findings = copies.findings(graph.order, None)
        self._finished |= graph.nodes
        self.denied = copies.denied
        return [finding for finding in findings if finding.code in _UNSEEN_BY_SCAN or finding.table in copies.denied]

    def each(self, tables: Iterable[LiveTable]) -> Iterator[tuple[LiveTable, Resolution]]:
        """Any number of tables, a few at a time, so that memory grows only with the pipeline."""
        waiting = iter(tables)
        while batch := {table.ref: table for table in islice(waiting, BATCH)}:
            graph = self._decided(self._traced(list(batch), batch))
            # What the pipeline's tables read is kept, or a long chain would be traced again for each batch.
            inputs = (ref for node in graph.order if node.ref in self._declarations.tables for ref in node.reads)
            for ref, node in with_upstreams(inputs, graph.nodes).items():
                node.forget_trace()
                self._finished[ref] = node
            resolution = resolution_of([graph.nodes[ref] for ref in batch], graph.nodes, ())
            yield from ((table, resolution) for table in batch.values())

    def is_in_scope(self, ref: TableRef) -> bool:
        return self._declarations.is_in_scope(self._declarations.case_variant(ref))

    def may_inherit(self, ref: TableRef) -> bool:
        """Whether its decisions can depend on other tables, told without asking BigQuery."""
        declarations = self._declarations
        table = declarations.declared(ref, exists=False)
        is_copy = declarations.origins(ref) or declarations.main_table(ref) or declarations.case_variant(ref) != ref
        is_copy = is_copy or declarations.earlier.successors(ref)
        is_in_history = ref in self._finished and self._finished[ref].trail
        return bool(
            is_copy or is_in_history or ref in declarations.sql.writers or (table and (table.sql or table.upstreams))
        )

    def _previewer(self, graph: Graph) -> OnEarly | None:
        """A mirror table looks at origins that it does not read, so with mirrors the tables keep to their turns."""
        preview = self._preview
        if preview is None or self._config.mirrors:
            return None

        waiting: dict[TableRef, TableNode] = {}

        def decide(node: TableNode) -> None:
            if all(ref == node.ref or ref in waiting or graph.nodes[ref].resolved for ref in node.reads):
                waiting[node.ref] = node
            if len(waiting) == BATCH:
                self._propagation(graph.nodes).run(list(waiting.values()))
                preview([self._resolve(each, graph.nodes) for each in waiting.values()])
                waiting.clear()

        return decide

    def _add_in_batches(
        self, graph: Graph, batches: list[list[TableRef]], progress: Progress | None, on_early: OnEarly | None
    ) -> None:
        """Each batch waits for the inputs that nothing declares, so they are joined while nobody needs them soon."""
        waiting, size = iter(batches), 1
        wanted = {ref for batch in batches for ref in batch}
        while refs := [ref for batch in islice(waiting, size) for ref in batch]:
            start = len(graph.order)
            graph.add(refs, {}, on_early)
            is_urgent = False
            if progress and len(batches) > 1:
                nodes = self._decided(graph, start=start).nodes
                managed = [
                    each
                    for each in graph.order[start:]
                    if each.ref in wanted and is_managed(each, nodes, self._declarations)
                ]
                is_urgent = progress.resolved(resolution_of(managed, nodes, (), with_inputs=False))
            size = 1 if is_urgent else min(2 * size, LARGEST_BATCH // BATCH)

    def _with_history(self, refs: list[TableRef], history: JobLog) -> tuple[Graph, Copies]:
        """A job may have copied from any table of the pipeline, so the graph has them all."""
        graph = self._traced([*refs, *Candidates(self._declarations, self._reader).chosen((), ())], {})
        copies = self._copies(graph, history)
        return self._decided(graph, copies), copies

    def _copies(self, graph: Graph, history: JobLog) -> Copies:
        from governance.resolve.copies import Copies  # It is slow to load, and `check` never has a history.

        return Copies(graph, self._declarations, self._tag_order, history)

    def _traced(self, refs: list[TableRef], already_read: LiveTables, to_trace: set[TableRef] | None = None) -> Graph:
        graph = Graph(self._declarations, self._project.streams, self._reader, self._finished, to_trace)
        graph.add(refs, already_read)
        return graph

    def _propagation(self, nodes: Nodes) -> Propagation:
        exempts_hashes = self._config.lineage.exempt_hashes is not None
        return Propagation(nodes, self._event_keys, self._tag_order, self._config.policy_tags.hidden, exempts_hashes)

    def _decided(self, graph: Graph, copies: Copies | None = None, *, start: int = 0) -> Graph:
        undecided = [node for node in graph.order[start:] if node.resolved is None]
        propagation = self._propagation(graph.nodes)
        if copies:
            copies.carry_tags(propagation)
        else:
            propagation.run(undecided)
        for node in undecided:
            self._resolve(node, graph.nodes)
        return graph

    def _resolve(self, node: TableNode, nodes: Nodes) -> ResolvedTable:
        origins = self._declarations.origins(node.ref)
        table = resolve_table(node, nodes, origins, self._origin_labels, for_scan=self._for_scan)
        # An origin that has gone has nothing to pass on, so it gives no say over its mirror table.
        present = (nodes[ref] for ref in origins if ref in nodes)
        mirrored = [each.resolved for each in present if each.live or each.ref in self._declarations.tables]
        access = access_to(table, list(filter(None, mirrored)), self._declarations)
        node.resolved = table if access is table.access else replace(table, access=access)
        statuses = {column.decision.status for column in table.columns.values()}
        node.has_unknown_columns = Status.UNKNOWN in {table.decision("").status, *statuses}
        return node.resolved

    def _worth_tracing(self, candidates: Candidates, refs: list[TableRef]) -> set[TableRef] | None:
        """None for all. Without BigQuery there are no live tags, so protection starts only where it is declared."""
        if self._config.lineage.trace_offline == "all":
            return None
        live = self._reader.read(ref for ref in refs if not is_wildcard(ref))
        if live:
            return None
        declared = (self._declarations.declared(ref, exists=False) for ref in candidates.chosen((), ()))
        hiding = [table.ref for table in declared if table and table.hides_something]
        return set(candidates.with_downstream([*hiding, *(stream.table for stream in self._project.streams)]))

    def _require_mirror_projects(self) -> None:
        errors = [
            CONFIG_INVALID(
                f"mirrors[{index}]: No table is declared, so there is no project to look in.",
                'Name it, with the key "project".',
                at=self._config.where("mirrors", index),
            )
            for index, mirror in enumerate(self._config.mirrors)
            if not mirror.project and not self._declarations.tables
        ]
        if errors:
            raise InputError(*errors)
