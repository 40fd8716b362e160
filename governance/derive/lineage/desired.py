"""Each table as it should be: what is declared, with what lineage and mirrors add."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from governance.config import Config
from governance.derive.lineage.declarations import Declarations
from governance.derive.lineage.flow import Flow
from governance.derive.lineage.graph import Graph, Node
from governance.derive.lineage.outputs import Output
from governance.derive.mirrors import LabelledOwners, mirrored
from governance.model import Column, Table, TableRef
from governance.sql.values import Use

_Descriptions = dict[TableRef, dict[str, str]]


def desired_tables(graph: Graph, flow: Flow, declarations: Declarations, config: Config) -> dict[TableRef, Table]:
    tables: dict[TableRef, Table] = {}
    descriptions: _Descriptions = {}
    labelled = LabelledOwners(declarations.tables, config)
    for node in graph.order:
        table = _with_lineage(node, flow, descriptions)
        for ref in declarations.origins(node.ref):
            if ref in tables and (origin := graph.nodes[ref]).exists:
                table = mirrored(table, tables[ref])
                if origin.live and not table.owners and not tables[ref].source:
                    table = replace(table, owners=labelled.owners_of(origin.live))
                # Text that is only in BigQuery fills a gap, and does not replace what someone wrote on the twin.
                text, own = (each.live.description if each.live else None for each in (origin, node))
                if not table.description and own in (None, "", text):
                    table = replace(table, description=text)
        tables[node.ref] = table
        known = (column for each in (node.live, table) if each for column in each.columns.values())
        descriptions[node.ref] = {column.key: column.description for column in known if column.description}
    return tables


def _with_lineage(node: Node, flow: Flow, descriptions: _Descriptions) -> Table:
    table = node.declared or Table(node.ref, kind=node.kind, optional=True)
    if not node.outputs.columns:
        return table
    columns = dict(table.columns)
    for key, output in node.outputs.columns.items():
        verdict, live = flow.verdict(node.ref, key), node.live and node.live.columns.get(key)
        own = columns.get(key)
        if node.live and not (live or own or verdict.inherits):
            continue
        changes: dict[str, Any] = {"sources": output.columns(node.ref)}
        if not node.stores_values:
            changes["protected_upstream"] = verdict.reads_enforced
        elif verdict.inherits and (tag := (live and live.policy_tag) or verdict.incoming[0].tag):
            changes |= {"hidden": True, "policy_tag": tag, "tag_chain": verdict.incoming[0].chain}
        text = None if own and own.description else _copied_description(node, output, descriptions)
        if text and not (live and live.description and live.description != text):
            changes |= {"description": text, "description_inherited": True}
        if own is None:
            _add_records(columns, output.path)
        columns[key] = replace(own, **changes) if own else Column(output.path, optional=True, **changes)
    for ref in node.copies:
        # A record's own description, which no leaf carries.
        for key, text in descriptions.get(ref, {}).items():
            record, live = columns.get(key), node.live and node.live.columns.get(key)
            if record and record.is_record and not record.description and not (live and live.description):
                columns[key] = replace(record, description=text, description_inherited=True)
    return replace(table, columns=columns)


def _copied_description(node: Node, output: Output, descriptions: _Descriptions) -> str | None:
    """What all of its sources say, if it is a plain copy of them."""
    texts = {
        descriptions.get(source.column.table, {}).get(source.column.path.lower()) if source.use is Use.COPIED else None
        for source in output.sources
        if source.column.table != node.ref
    }
    is_picked = any(source.keys is not None for source in output.sources)
    return texts.pop() if len(texts) == 1 and not is_picked else None


def _add_records(columns: dict[str, Column], path: str) -> None:
    parent = path.rpartition(".")[0]
    if parent and parent.lower() not in columns:
        _add_records(columns, parent)
        columns[parent.lower()] = Column(parent, type="STRUCT", optional=True)
