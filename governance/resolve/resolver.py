"""From declared tables to resolved ones: trace, propagate, decide."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Protocol

from governance.codes import lineage as codes
from governance.codes.config import BAD_USAGE, CONFIG_INVALID
from governance.codes.copies import COPY_EXPORTED
from governance.findings import Finding, InputError, Severity, did_you_mean
from governance.jobs import JobLog
from governance.model import BIGQUERY, LiveTable, LiveTables, ResolvedTable, Status, TableRef
from governance.reach import reachable
from governance.resolve.access import access_to, as_input
from governance.resolve.blind_spots import blind_spot_findings
from governance.resolve.columns import column_findings
from governance.resolve.copies import Copies
from governance.resolve.declarations import Declarations
from governance.resolve.event_keys import EventKeys
from governance.resolve.graph import Graph, OnEarly
from governance.resolve.mirrors import LabelledOwners, mirror_table_of
from governance.resolve.nodes import Nodes, TableNode, with_upstreams
from governance.resolve.origins import Origins
from governance.resolve.project import Project
from governance.resolve.propagation import Propagation
from governance.resolve.reader import Offline, TableReader
from governance.resolve.resolution import Resolution
from governance.resolve.rules import require_tags
from governance.resolve.scripts import Escape, escape_findings, find_escapes, remote_calls
from governance.resolve.selection import Candidates
from governance.resolve.shards import is_wildcard
from governance.resolve.tables import as_declared, resolve_table
from governance.resolve.tag_order import TagOrder
from governance.resolve.trial import further_escapes, readable_by_origin, with_hidden

_BATCH = 50
_UNSEEN_BY_SCAN = (codes.LINEAGE_UNKNOWN, COPY_EXPORTED)
_LARGEST_BATCH = 400

Preview = Callable[[list[ResolvedTable]], None]
"""Is shown some tables while workers trace the rest, so that work on them need not wait."""


class Progress(Protocol):
    """For a run that reads its tables ahead of need, and starts on the first while the last are still coming."""

    def expect(self, refs: Sequence[TableRef]) -> None:
        """In about the order in which they will be read."""

    def resolved(self, batch: Resolution) -> bool:
        """Whether it has use for the next tables as soon as possible. A batch has no findings and no upstreams."""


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
        self._labelled_owners = LabelledOwners(project.tables, project.config)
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
        candidates = Candidates(self._declarations, self._reader)
        refs = candidates.chosen(select, only)
        graph, copies, escapes = self._followed(candidates, refs, history, progress, is_repair=bool(only))
        # Only the history shows which of the pipeline's tables read a copy of the selected ones.
        while select and copies:
            wider = list(filter(self.is_in_scope, candidates.with_downstream(copies.filled_from(set(refs)))))
            if set(wider) <= set(refs):
                break
            refs = list(dict.fromkeys([*refs, *wider]))
            graph, copies, escapes = self._followed(candidates, refs, history, None, is_repair=False)
        nodes = graph.nodes

        managed = [nodes[ref] for ref in refs if self._is_managed(nodes[ref], nodes)]
        require_tags(node.declared for node in managed if node.declared)
        # A wildcard stands for its shards. Only where they cannot be listed is it a table itself.
        shardless = [node for node in managed if is_wildcard(node.ref) and not _has_shards(node, nodes)]
        unlisted = {node.ref for node in shardless if not self._reader.datasets(node.ref.project)}
        managed = [node for node in managed if not is_wildcard(node.ref) or node.ref in unlisted]
        elsewhere = {
            ref: as_declared(table)
            for ref, table in self._project.tables.items()
            if table.platform != BIGQUERY and not only and (not select or any(map(ref.matches, select)))
        }
        existing = [ref for ref in refs if nodes[ref].exists]
        self._require_matches(select, [*(node.ref for node in managed), *elsewhere, *existing])

        on_the_way = _on_the_way(managed, graph)
        findings = self._lineage_findings(managed, on_the_way, scripts_checked=not only)
        findings += (_no_shards(node) for node in shardless if node.declared and node.ref not in unlisted)
        hides_something = self._hides_something(nodes)
        if not only:
            escapes += remote_calls(on_the_way)
            findings += self._escape_findings(escapes, nodes, on_the_way if select else None)
            if hides_something:
                findings += self._project.unseen
        if not (select or only):
            findings += self._idle_mirrors(nodes, hides_something)
        if not hides_something:
            findings = [finding for finding in findings if finding.code is not codes.LINEAGE_UNSEEN]
        if copies:
            selection = set(refs) if select else None
            found = copies.found(selection, only)
            exporting = selection and selection.union(node.ref for node in found)
            findings += copies.findings([*found, *managed], exporting)
            managed += (node for node in found if node.live)
        resolution = _resolution(managed, nodes, findings)
        clean = {ref for ref in refs if nodes[ref].is_side_table and not _may_receive_tags(nodes[ref])}
        if not hides_something:
            clean |= self._declarations.listed_for_side_tables
        clean -= {node.ref for node in on_the_way}
        resolution = replace(
            resolution,
            tables={**resolution.tables, **elsewhere},
            partial=bool(select or only),
            irrelevant=frozenset(clean).union(copies.denied if copies else ()),
            has_history=bool(history and history.is_whole),
        )
        if only or self._is_trial:
            return resolution
        inlined = [] if select else [nodes[ref] for ref in self._declarations.inlined]
        order = _on_the_way([*on_the_way, *inlined], graph) if inlined else on_the_way
        origins = Origins(nodes, order, self._tag_order, offline=self._offline)
        return self._with_origins(resolution, origins, select, history)

    def _followed(
        self,
        candidates: Candidates,
        refs: list[TableRef],
        history: JobLog | None,
        progress: Progress | None,
        *,
        is_repair: bool,
    ) -> tuple[Graph, Copies | None, list[Escape]]:
        """These tables and all that they need, traced and decided. A repair answers for its own tables alone."""
        batches = self._in_reading_order(refs) if progress else [refs]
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
        copies = Copies(graph, self._declarations, self._tag_order, history) if history else None
        self._decided(graph, copies)
        for node in with_upstreams((each.ref for each in graph.order if each.is_built), graph.nodes).values():
            node.resolved = node.resolved and as_input(node.resolved, self._declarations)
        return graph, copies, escapes

    def _with_origins(
        self, resolution: Resolution, origins: Origins, select: Sequence[str], history: JobLog | None
    ) -> Resolution:
        trial = Resolution({})
        if origins.bare_tags and not self._offline:
            resolver = Resolver(with_hidden(self._project, origins.bare_tags), self._reader, is_trial=True)
            trial = resolver.managed_tables(select, history=history)
        made_from = readable_by_origin(trial, resolution)
        findings = (*origins.findings(made_from), *further_escapes(trial, resolution.findings))
        return replace(
            resolution,
            findings=(*resolution.findings, *findings),
            irrelevant=resolution.irrelevant
            | (trial.irrelevant - resolution.tables.keys() - resolution.upstreams.keys()),
            copies_of_bare_origins=origins.copies_of_bare.union(*made_from.values()),
            origins_tagged_by_hand=origins.tagged_by_hand,
        )

    def any_table(self, ref: TableRef, history: JobLog | None = None) -> Resolution:
        """One table, whether or not a run would write to it."""
        if history:
            graph, copies = self._with_history([ref], history)
        else:
            graph, copies = self._decided(self._traced([ref], {})), None
        nodes = [graph.nodes[ref]]
        findings = self._lineage_findings(nodes, _on_the_way(nodes, graph), scripts_checked=False)
        if copies:
            findings += copies.findings(copies.found(None, [ref]), {ref})
        resolution = _resolution(nodes, graph.nodes, findings)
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
        while batch := {table.ref: table for table in islice(waiting, _BATCH)}:
            graph = self._decided(self._traced(list(batch), batch))
            # What the pipeline's tables read is kept, or a long chain would be traced again for each batch.
            inputs = (ref for node in graph.order if node.ref in self._declarations.tables for ref in node.reads)
            for ref, node in with_upstreams(inputs, graph.nodes).items():
                node.forget_trace()
                self._finished[ref] = node
            resolution = _resolution([graph.nodes[ref] for ref in batch], graph.nodes, ())
            yield from ((table, resolution) for table in batch.values())

    def is_in_scope(self, ref: TableRef) -> bool:
        return self._declarations.is_in_scope(self._declarations.case_variant(ref))

    def may_inherit(self, ref: TableRef) -> bool:
        """Whether its decisions can depend on other tables, told without asking BigQuery."""
        declarations = self._declarations
        table = declarations.declared(ref, exists=False)
        is_copy = declarations.origins(ref) or declarations.main_table(ref) or declarations.case_variant(ref) != ref
        is_in_history = ref in self._finished and self._finished[ref].trail
        return bool(
            is_copy or is_in_history or ref in declarations.writers or (table and (table.sql or table.upstreams))
        )

    def _in_reading_order(self, refs: list[TableRef]) -> list[list[TableRef]]:
        """In batches, each with the declared tables that it reads. Protection comes first."""
        if len(refs) <= _LARGEST_BATCH // 2:
            return [refs]
        declared, wanted = self._declarations.tables, set(refs)
        seen: set[TableRef] = set()

        def inputs(ref: TableRef) -> Iterator[TableRef]:
            upstreams = declared[ref].upstreams if ref in declared else ()
            return (each for each in upstreams if each in wanted and each not in seen)

        batches: list[list[TableRef]] = [[]]
        for ref in sorted(refs, key=lambda ref: not (ref in declared and declared[ref].hides_something)):
            if len(batches[-1]) >= _BATCH:
                batches.append([])
            needed = [] if ref in seen else reachable([ref], inputs)
            seen.update(needed)
            batches[-1] += needed
        return batches

    def _previewer(self, graph: Graph) -> OnEarly | None:
        """A mirror table looks at origins that it does not read, so with mirrors the tables keep to their turns."""
        preview = self._preview
        if preview is None or self._config.mirrors:
            return None

        waiting: dict[TableRef, TableNode] = {}

        def decide(node: TableNode) -> None:
            if all(ref == node.ref or ref in waiting or graph.nodes[ref].resolved for ref in node.reads):
                waiting[node.ref] = node
            if len(waiting) == _BATCH:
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
                managed = [each for each in graph.order[start:] if each.ref in wanted and self._is_managed(each, nodes)]
                is_urgent = progress.resolved(_resolution(managed, nodes, (), with_inputs=False))
            size = 1 if is_urgent else min(2 * size, _LARGEST_BATCH // _BATCH)

    def _with_history(self, refs: list[TableRef], history: JobLog) -> tuple[Graph, Copies]:
        """A job may have copied from any table of the pipeline, so the graph has them all."""
        graph = self._traced([*refs, *Candidates(self._declarations, self._reader).chosen((), ())], {})
        copies = Copies(graph, self._declarations, self._tag_order, history)
        return self._decided(graph, copies), copies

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
        table = resolve_table(node, nodes, origins, self._labelled_owners, for_scan=self._for_scan)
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

    def _is_managed(self, node: TableNode, nodes: Nodes) -> bool:
        declarations = self._declarations
        if node.ref in declarations.tables:
            return True
        origins = [nodes[ref] for ref in declarations.origins(node.ref) if ref in nodes]
        if node.live is None and node.is_side_table:
            return declarations.expects_side_tables and node.passes_on_tags
        if node.live is None:
            # Before the first build, or offline, the mirror table of a declared table is expected.
            return any(origin.declared and not origin.live for origin in origins)
        return (
            declarations.families.has_family(node.ref)
            or any(origin.exists for origin in origins)
            or ((node.is_side_table or node.ref in declarations.writers) and _may_receive_tags(node))
            or declarations.is_ruled_origin(node.ref)
        )

    def _hides_something(self, nodes: Nodes) -> bool:
        is_declared = any(table.hides_something for table in self._declarations.tables.values())
        return is_declared or any(node.passes_on_tags for node in nodes.values())

    def _lineage_findings(
        self, wanted: list[TableNode], on_the_way: list[TableNode], *, scripts_checked: bool
    ) -> list[Finding]:
        settings = self._config.lineage
        spots = blind_spot_findings(
            on_the_way, settings, self._tag_order, offline=self._offline, scripts_checked=scripts_checked
        )
        return [*spots, *(finding for node in wanted for finding in column_findings(node, self._tag_order))]

    def _escape_findings(
        self, escapes: list[Escape], nodes: Nodes, selection: list[TableNode] | None
    ) -> Iterator[Finding]:
        if selection is not None:
            refs = {node.ref for node in selection}
            escapes = [each for each in escapes if each.hides_reads or refs & {each.script.home, *each.reads}]
        return escape_findings(escapes, nodes, self._propagation(nodes).reaching, offline=self._offline)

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

    def _require_matches(self, select: Sequence[str], found: list[TableRef]) -> None:
        errors = [
            BAD_USAGE(
                f'"{glob}" selects no table that the config declares or mirrors.',
                did_you_mean(glob.rpartition(".")[2], (ref.name for ref in self._project.tables))
                or "Give a glob on table, dataset.table or project.dataset.table.",
            )
            for glob in select
            if not any(ref.matches(glob) for ref in found)
        ]
        if errors:
            raise InputError(*errors)

    def _idle_mirrors(self, nodes: Nodes, hides_something: bool) -> Iterator[Finding]:
        live = {ref for ref, node in nodes.items() if node.live}
        for index, mirror in enumerate(self._config.mirrors):
            origins = (ref for ref, node in nodes.items() if node.exists)
            if live and not any(mirror_table_of(mirror, ref) in live for ref in origins):
                yield codes.MIRROR_UNMATCHED(
                    f'No table in "{mirror.to}" is a copy of one in "{mirror.from_}".',
                    "Check the datasets' names, the project, and any tables or exclusions.",
                    at=self._config.where("mirrors", index),
                    # With a typo in either name, the real copies are bare.
                    severity=Severity.ERROR if hides_something else None,
                )


def _on_the_way(wanted: list[TableNode], graph: Graph) -> list[TableNode]:
    """These tables and all that they read, upstream first."""
    reached = with_upstreams((node.ref for node in wanted), graph.nodes)
    return [node for node in graph.order if node.ref in reached]


def _resolution(
    wanted: list[TableNode], nodes: Nodes, findings: Iterable[Finding], *, with_inputs: bool = True
) -> Resolution:
    tables = {node.ref: node.resolved for node in wanted if node.resolved}
    reached = with_upstreams(tables, nodes) if with_inputs else {ref: nodes[ref] for ref in tables}
    upstreams = {ref: node.resolved for ref, node in reached.items() if node.resolved and ref not in tables}
    live = {ref: node.live for ref, node in reached.items() if node.live}
    return Resolution(tables, upstreams, live, findings=tuple(findings))


def _may_receive_tags(node: TableNode) -> bool:
    spot = node.resolved.blind_spot if node.resolved else None
    is_untraced = node.has_unknown_columns or (node.live and node.unseen_functions) or (spot and spot.may_hide)
    return node.passes_on_tags or bool(is_untraced)


def _has_shards(wildcard: TableNode, nodes: Nodes) -> bool:
    return any(nodes[ref].live and nodes[ref].declared for ref in wildcard.copies)


def _no_shards(node: TableNode) -> Finding:
    return codes.SHARDS_MISSING(
        f"{node.ref} matches no table, so nothing of it is protected.",
        "Correct the name, unless the first shard is still to come.",
        table=node.ref,
        at=node.declared_at,
    )
