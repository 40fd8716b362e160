"""From a decided graph to a run's resolution: the tables that it writes to, and what it must report."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from governance.codes import lineage as codes
from governance.codes.config import BAD_USAGE
from governance.findings import Finding, InputError, Severity
from governance.hints import did_you_mean
from governance.model import BIGQUERY, ColumnRef, ResolvedTable, TableRef
from governance.resolve.blind_spots import blind_spot_findings, closed_base_findings
from governance.resolve.columns import column_findings
from governance.resolve.declarations import Declarations
from governance.resolve.graph import Graph
from governance.resolve.inputs import Decide
from governance.resolve.lookalikes import bare_shard_findings, earlier_table_findings
from governance.resolve.mirrors import mirror_table_of
from governance.resolve.nodes import CarriedTag, Nodes, TableNode, with_upstreams
from governance.resolve.origins import Origins
from governance.resolve.project import Project
from governance.resolve.reader import Offline, TableReader
from governance.resolve.resolution import Resolution
from governance.resolve.rules import require_tags
from governance.resolve.scripts import Escape, escape_findings, remote_calls
from governance.resolve.shard_drift import Drift, drift_finding, find_drift
from governance.resolve.shards import is_wildcard
from governance.resolve.tables import as_declared
from governance.resolve.tag_order import TagOrder
from governance.resolve.unfound import unfound_findings
from governance.resolve.unseen_inputs import unseen_input_findings
from governance.sql.values import Source

if TYPE_CHECKING:
    from governance.resolve.copies import Copies


class Followed(NamedTuple):
    """The tables that may need metadata, traced and decided."""

    refs: list[TableRef]
    graph: Graph
    copies: Copies | None
    escapes: list[Escape]


class ManagedTables:
    def __init__(
        self,
        project: Project,
        declarations: Declarations,
        reader: TableReader,
        tag_order: TagOrder,
        followed: Followed,
        select: Sequence[str],
        only: Collection[TableRef],
    ) -> None:
        self._project, self._config, self._declarations = project, project.config, declarations
        self._reader, self._tag_order, self._followed = reader, tag_order, followed
        self._select, self._only = select, only
        self._offline = isinstance(reader, Offline)
        nodes = self._nodes = followed.graph.nodes
        managed = [nodes[ref] for ref in followed.refs if is_managed(nodes[ref], nodes, declarations)]
        require_tags(node.declared for node in managed if node.declared)
        # A wildcard stands for its shards. Only where they cannot be listed is it a table itself.
        shardless = [node for node in managed if is_wildcard(node.ref) and not _has_shards(node, nodes)]
        unlisted = {node.ref for node in shardless if not reader.datasets(node.ref.project)}
        self._empty_families = [node for node in shardless if node.declared and node.ref not in unlisted]
        self._managed = [node for node in managed if not is_wildcard(node.ref) or node.ref in unlisted]
        self._on_the_way = on_the_way(self._managed, followed.graph)
        is_declared = any(table.hides_something for table in declarations.tables.values())
        self._hides_something = is_declared or any(node.passes_on_tags for node in nodes.values())

    def resolution(self, reaching: Callable[[Source], Iterable[CarriedTag]]) -> Resolution:
        """`reaching` gives the tags of the values that come from a source."""
        elsewhere = self._on_other_platforms()
        existing = [ref for ref in self._followed.refs if self._nodes[ref].exists]
        self._require_matches([*(node.ref for node in self._managed), *elsewhere, *existing])
        drift = self._drift()
        findings = [*self._findings(reaching), *(drift_finding(each, self._tag_order) for each in drift)]
        drifted = (ColumnRef(node.ref, key) for each in drift for key, shards in each.others.items() for node in shards)
        copies, copy_findings = self._copies()
        resolution = resolution_of([*self._managed, *copies], self._nodes, [*findings, *copy_findings])
        return replace(
            resolution,
            tables={**resolution.tables, **elsewhere},
            partial=bool(self._select or self._only),
            irrelevant=self._irrelevant(),
            drifted=frozenset(drifted),
        )

    def origins(self, decide: Decide) -> Origins:
        inlined = [] if self._select else [self._nodes[ref] for ref in self._declarations.inlined]
        order = on_the_way([*self._managed, *inlined], self._followed.graph) if inlined else self._on_the_way
        return Origins(self._followed.graph, decide, order, self._tag_order, offline=self._offline)

    def _on_other_platforms(self) -> dict[TableRef, ResolvedTable]:
        tables = (table for table in self._project.tables.values() if table.platform != BIGQUERY and not self._only)
        selected = (table for table in tables if not self._select or any(map(table.ref.matches, self._select)))
        return {table.ref: as_declared(table) for table in selected}

    def _findings(self, reaching: Callable[[Source], Iterable[CarriedTag]]) -> list[Finding]:
        findings = list(
            blind_spot_findings(
                self._on_the_way,
                self._config.lineage,
                self._tag_order,
                offline=self._offline,
                scripts_checked=not self._only,
            )
        )
        findings += (finding for node in self._managed for finding in column_findings(node, self._tag_order))
        if not self._offline:
            findings += self._unseen_inputs()
            findings += bare_shard_findings(self._managed, self._tag_order)
        findings += map(_no_shards, self._empty_families)
        if not self._only:
            findings += escape_findings(self._escapes, self._nodes, reaching, offline=self._offline)
            findings += self._project.unseen if self._hides_something else ()
            if self._hides_something and not self._offline:
                findings += unfound_findings(self._declarations, self._escapes, self._nodes, self._reader)
                findings += earlier_table_findings(self._nodes, self._declarations, self._reader, self._tag_order)
                findings += closed_base_findings(self._on_the_way, self._reader)
        if not (self._select or self._only):
            findings += self._idle_mirrors()
        return [each for each in findings if self._hides_something or each.code is not codes.LINEAGE_UNSEEN]

    def _drift(self) -> list[Drift]:
        if self._offline:
            return []
        managed = {node.ref for node in self._managed}
        return list(find_drift(self._nodes.values(), managed, self._declarations.families))

    def _unseen_inputs(self) -> Iterator[Finding]:
        escapes = [] if self._only else self._escapes
        read_by_scripts = [self._nodes[ref] for each in escapes for ref in each.reads]
        order = on_the_way([*self._managed, *read_by_scripts], self._followed.graph) if escapes else self._on_the_way
        return unseen_input_findings(order, escapes, self._declarations.tables.values(), self._reader)

    @cached_property
    def _escapes(self) -> list[Escape]:
        escapes = [*self._followed.escapes, *remote_calls(self._on_the_way)]
        if not self._select:
            return escapes
        refs = {node.ref for node in self._on_the_way}
        return [each for each in escapes if each.hides_reads or refs & {each.script.home, *each.reads}]

    def _copies(self) -> tuple[list[TableNode], list[Finding]]:
        """Those that jobs have made and that could be read, with what the job history has to report."""
        copies = self._followed.copies
        if copies is None:
            return [], []
        selection = set(self._followed.refs) if self._select else None
        found = copies.found(selection, self._only)
        with_copies = selection and selection.union(node.ref for node in found)
        return [node for node in found if node.live], list(copies.findings([*found, *self._managed], with_copies))

    def _irrelevant(self) -> frozenset[TableRef]:
        candidates = (self._nodes[ref] for ref in self._followed.refs)
        clean = {node.ref for node in candidates if node.is_side_table and not _may_receive_tags(node)}
        nodes, listed_for = self._nodes, self._declarations.listed_for_side_tables
        clean |= listed_for(lambda ref: ref in nodes)
        if self._hides_something:
            clean -= listed_for(lambda ref: ref in nodes and _may_receive_tags(nodes[ref]))
        clean -= {node.ref for node in self._on_the_way}
        return frozenset(clean).union(self._followed.copies.denied if self._followed.copies else ())

    def _require_matches(self, found: list[TableRef]) -> None:
        errors = [
            BAD_USAGE(
                f'"{glob}" selects no table that the config declares or mirrors.',
                did_you_mean(glob.rpartition(".")[2], (ref.name for ref in self._project.tables))
                or "Give a glob on table, dataset.table or project.dataset.table.",
            )
            for glob in self._select
            if not any(ref.matches(glob) for ref in found)
        ]
        if errors:
            raise InputError(*errors)

    def _idle_mirrors(self) -> Iterator[Finding]:
        nodes = self._nodes
        live = {ref for ref, node in nodes.items() if node.live}
        for index, mirror in enumerate(self._config.mirrors):
            origins = (ref for ref, node in nodes.items() if node.exists)
            if live and not any(mirror_table_of(mirror, ref) in live for ref in origins):
                yield codes.MIRROR_UNMATCHED(
                    f'No table in "{mirror.to}" is a copy of one in "{mirror.from_}".',
                    "Check the datasets' names, the project, and any tables or exclusions.",
                    at=self._config.where("mirrors", index),
                    # With a typo in either name, the real copies are bare.
                    severity=Severity.ERROR if self._hides_something else None,
                )


def is_managed(node: TableNode, nodes: Nodes, declarations: Declarations) -> bool:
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
        or ((node.is_side_table or node.ref in declarations.sql.writers) and _may_receive_tags(node))
        or declarations.is_ruled_origin(node.ref)
    )


def on_the_way(wanted: list[TableNode], graph: Graph) -> list[TableNode]:
    """These tables and all that they read, upstream first."""
    reached = with_upstreams((node.ref for node in wanted), graph.nodes)
    return [node for node in graph.order if node.ref in reached]


def resolution_of(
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
