"""Each table as it should be: what is declared, with a decision for each column and what lineage and mirrors add."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from functools import partial
from types import MappingProxyType

from governance.model import (
    UNKNOWN,
    BlindSpot,
    ColumnSource,
    ConfiguredTable,
    Decision,
    DeclaredColumn,
    DeclaredTable,
    Definition,
    Provenance,
    Reason,
    ResolvedColumn,
    ResolvedTable,
    Status,
    TableRef,
    ancestors,
)
from governance.resolve.accounted import accounts_for_column, accounts_for_table, copied_from
from governance.resolve.blind_spots import blind_spot
from governance.resolve.conventions import pii_marker
from governance.resolve.decisions import decide
from governance.resolve.mirrors import OriginLabels, mirrored
from governance.resolve.nodes import NO_FLOW, Nodes, TableNode, Trail
from governance.resolve.outputs import OutputColumn
from governance.resolve.shards import is_wildcard
from governance.sql.values import CONDITION, COPIED

_CONFIGURED = [each.name for each in fields(ConfiguredTable)]
_UNDECLARED = DeclaredColumn("", optional=True)
_UNDECLARED_RECORD = DeclaredColumn("", type="STRUCT", optional=True, may_repeat=True)
_column_source = partial(tuple.__new__, ColumnSource)
"""From all its fields, in half the time of its own constructor."""


def as_declared(table: DeclaredTable) -> ResolvedTable:
    """By its own declaration alone, with no lineage and nothing from BigQuery."""
    return resolve_table(TableNode(table.ref, table, None), {}, (), None)


def resolve_table(
    node: TableNode,
    nodes: Nodes,
    origins: Iterable[TableRef],
    origin_labels: OriginLabels | None,
    *,
    for_scan: bool = False,
) -> ResolvedTable:
    """The tables that it reads come first, except within a cycle."""
    spot = blind_spot(node, nodes) if nodes else None
    known_origins = [nodes[ref] for ref in origins if ref in nodes and nodes[ref].resolved and nodes[ref].exists]
    resolver = _ColumnResolver(node, nodes, spot, for_scan)
    columns, unbuilt = resolver.columns(known_origins)

    declared = node.declared or DeclaredTable(node.ref, optional=True)
    configured = {name: getattr(declared, name) for name in _CONFIGURED}
    configured.update(kind=node.kind, columns=MappingProxyType(columns))
    table = ResolvedTable(
        **configured,
        unbuilt_columns=unbuilt,
        blind_spot=spot,
        is_in_scope=node.is_in_scope,
        has_all_columns=node.is_complete,
        made_by=node.made_by,
        guessed_inputs=node.originals,
    )
    if node.is_side_table or node.made_by:
        at = next((script.declared_at for script, _ in node.scripts), None)
        return replace(table, definition=Definition(Provenance.SIDE), declared_at=table.declared_at or at)
    for origin in known_origins:
        table = _with_origin(table, node, origin, origin_labels)
    return table


def _with_origin(
    table: ResolvedTable, node: TableNode, origin: TableNode, origin_labels: OriginLabels | None
) -> ResolvedTable:
    assert origin.resolved and origin_labels
    table = mirrored(table, origin.resolved)
    if origin.live is None:
        return table
    if origin.resolved.definition.provenance is Provenance.FOUND:
        table = replace(table, owners=table.owners or origin_labels.owners_of(origin.live))
        if table.catalogue is None and origin_labels.is_opted_in(origin.live):
            table = replace(table, catalogue=True)
    # Text that is only in BigQuery fills a gap, and does not replace what someone wrote on the copy.
    own_text = node.live.description if node.live else None
    if not table.description and own_text in (None, origin.live.description):
        table = replace(table, description=origin.live.description)
    return table


def _of_same_type(column: ResolvedColumn) -> DeclaredColumn:
    return DeclaredColumn(
        "", None, column.type, column.repeated, optional=True, is_sized=column.is_sized, may_repeat=column.may_repeat
    )


class _ColumnResolver:
    def __init__(self, node: TableNode, nodes: Nodes, spot: BlindSpot | None, for_scan: bool) -> None:
        self._node = node
        self._nodes = nodes
        self._is_untraced = bool(spot and spot.may_hide)
        self._for_scan = for_scan
        self._is_accounted_for = for_scan and spot is None and accounts_for_table(node)
        self._reads_unknown = any(nodes[ref].has_unknown_columns for ref in node.reads)
        copied = () if is_wildcard(node.ref) else node.copies
        self._copied = list(filter(None, (nodes[ref].resolved for ref in copied)))
        self._may_be_unknown = bool(self._is_untraced or self._reads_unknown or node.trail)

    def columns(self, origins: Iterable[TableNode]) -> tuple[dict[str, ResolvedColumn], Mapping[str, ResolvedColumn]]:
        """The table's columns, and those that only its SQL gives so far."""
        node = self._node
        columns = {key: self._column(column.path, column) for key, column in node.declared_columns.items()}
        unbuilt = {}
        for key, output in node.outputs.columns.items():
            if key in columns:
                continue
            column = self._column(output.path, _UNDECLARED)
            if node.live and key not in node.live.columns and not column.decision.is_hidden:
                unbuilt[key] = column
                continue
            if "." in key:
                self._add_records(columns, output.path)
            columns[key] = column
        for origin in filter(None, (each.resolved for each in origins)):
            for key, each in origin.columns.items():
                if key not in columns:
                    columns[key] = self._column(each.path, _of_same_type(each))
        for key, live in node.live_columns.items():
            if key in columns or live.is_record:
                continue
            is_left_by_job = node.trail and (key in node.flows or node.trail.gap(key))
            if live.is_marked or node.setting(key) or self._copied or is_left_by_job:
                columns[key] = self._column(live.path, _UNDECLARED)
        return columns, unbuilt

    def _add_records(self, columns: dict[str, ResolvedColumn], path: str) -> None:
        for record in reversed(list(ancestors(path))):
            if record.lower() not in columns:
                columns[record.lower()] = self._column(record, _UNDECLARED_RECORD)

    def _column(self, path: str, column: DeclaredColumn) -> ResolvedColumn:
        """The path comes apart from the settings, so that undeclared columns can share theirs."""
        key = path.lower()
        node = self._node
        output = node.outputs.columns.get(key)
        inherited_text = outdated_text = None
        if not (column.description or node.is_side_table):
            inherited_text = self._inherited_description(key, column, output)
        live = node.live.columns.get(key) if inherited_text and node.live else None
        if live and live.description != inherited_text:
            outdated_text = live.description
        return ResolvedColumn(
            path,
            inherited_text or column.description,
            column.type,
            column.repeated,
            column.optional,
            column.meta,
            column.tags,
            column.declared_at,
            self._decision(key, output),
            self._sources(key, output) if output else (),
            output is not None,
            inherited_text is not None,
            outdated_text,
            column.tag_alias,
            pii_marker(column),
            self._job_sources(key, node.trail) if node.trail else (),
            is_sized=column.is_sized,
            may_repeat=column.may_repeat,
            copied_from=copied_from(output) if output and self._for_scan else (),
            is_accounted_for=self._is_accounted_for and accounts_for_column(self._node, key),
        )

    def _decision(self, key: str, output: OutputColumn | None) -> Decision:
        """Where nothing decides, a mirror table shares its origin's exemption, and a gap leaves the answer unknown."""
        flow = self._node.flows.get(key, NO_FLOW)
        decision = decide(self._node, key, flow)
        if not (self._copied or self._may_be_unknown or flow.untraced) or decision.reason is not Reason.DEFAULT:
            return decision
        for origin in self._copied:
            if origin.decision(key).status is Status.EXEMPT:
                return replace(origin.decision(key), reason=Reason.INHERITED, removes_tag=False)
        has_gap = flow.untraced or (self._node.trail and self._node.trail.gap(key))
        if self._is_untraced or has_gap or (self._reads_unknown and output and self._has_unknown_source(output)):
            return replace(UNKNOWN, protected_upstream=decision.protected_upstream)
        return decision

    def _has_unknown_source(self, output: OutputColumn) -> bool:
        for source in output.sources:
            table = self._nodes[source.column.table].resolved
            if table and table.decision(source.column.path).status is Status.UNKNOWN:
                return True
        return False

    def _sources(self, key: str, output: OutputColumn) -> tuple[ColumnSource, ...]:
        """Less the column itself, which an incremental table reads."""
        node = self._node
        sources = []
        for source in output.sources:
            table, path = source.column
            if path and (table != node.ref or path.lower() != key):
                keys = tuple(sorted(source.keys)) if source.keys else ()
                is_served = node.served is None or node.serves(key, source)
                sources.append(_column_source((source.column, source.use, keys, is_served)))
        return tuple(sorted(set(sources)) if len(sources) > 1 else sources)

    def _job_sources(self, key: str, trail: Trail) -> tuple[ColumnSource, ...]:
        sources = {source for each in (key, *ancestors(key)) for source in trail.sources.get(each, ())}
        others = (each for each in sources if (each.column.table, each.column.path.lower()) != (self._node.ref, key))
        return tuple(sorted(others))

    def _inherited_description(self, key: str, column: DeclaredColumn, output: OutputColumn | None) -> str | None:
        node = self._node
        live = node.live.columns.get(key) if node.live else None
        live_text = live.description if live else None
        if output:
            text = self._copied_description(output)
            return text if live_text in (None, text) or self._is_live_text_of_source(live_text, output) else None
        if column.is_record and not live_text:
            # A record's own description, which no leaf carries.
            return next(filter(None, (self._description(ref, key) for ref in node.copies)), None)
        return None

    def _is_live_text_of_source(self, text: str | None, output: OutputColumn) -> bool:
        """Then the copy has inherited it, and follows when the source is edited."""
        others = (source.column for source in output.sources if source.column.table != self._node.ref)
        live = (self._nodes[table].live_columns.get(path.lower()) for table, path in others)
        return any(column and column.description == text for column in live)

    def _copied_description(self, output: OutputColumn) -> str | None:
        """What all of its sources say, if it is a plain copy of them."""
        texts = set()
        for source in output.sources:
            if source.keys is not None:
                return None
            table, path = source.column
            if table == self._node.ref or source.use is CONDITION:  # A test may only decide whether it is NULL.
                continue
            if source.use is not COPIED:
                return None
            texts.add(self._description(table, path.lower()))
        return texts.pop() if len(texts) == 1 else None

    def _description(self, ref: TableRef, key: str) -> str | None:
        node = self._nodes[ref]
        if node.resolved is None:
            return None
        resolved = node.resolved.columns.get(key)
        if resolved and resolved.description:
            return resolved.description
        live = node.live.columns.get(key) if node.live else None
        return live.description if live else None
