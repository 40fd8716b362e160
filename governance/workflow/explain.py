"""Where a column's values came from, and why it is or is not hidden."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from governance.codes.config import BAD_USAGE
from governance.derive.lineage.declarations import Declarations
from governance.derive.lineage.findings import column_findings, gaps
from governance.derive.lineage.flow import Flow, declaration
from governance.derive.lineage.graph import Graph, Node
from governance.derive.offline import Offline
from governance.findings import InputError, count, did_you_mean
from governance.model import ColumnRef, LiveTables, TableRef
from governance.report.model import Report
from governance.sql.values import Source
from governance.tag_names import parse_tag
from governance.workflow.project import Project

_DEEPEST_INDENT = 24
_Title = Callable[[str], str | None]
"""A tag's display name, if it can be looked up."""


@dataclass(frozen=True)
class _Step:
    depth: int
    column: ColumnRef
    how: str | None
    """How the step above uses it."""
    state: str | None
    repeated: bool


def explain_column(project: Project, name: str, *, offline: bool = False) -> Report:
    if offline:
        return _explain(project, name, Offline(), lambda tag: None)
    from governance.bigquery.warehouse import Warehouse

    warehouse = Warehouse.connect(project.config.bigquery)
    report = _explain(project, name, warehouse, warehouse.tag_title)
    return replace(report, findings=(*warehouse.failures, *report.findings))


def _explain(project: Project, name: str, live: LiveTables, title: _Title) -> Report:
    declarations = Declarations(project.tables, project.config.mirrors, live)
    ref, path = _split(name.strip().replace("`", ""), declarations, live)
    graph = Graph(declarations, project.streams, live)
    graph.add([ref])
    flow = Flow(graph, project.streams, project.config, live.tag_identity)
    node = graph.nodes[ref]
    leaves = _leaves(node, path)

    steps = [step for leaf in leaves for step in _steps(ColumnRef(ref, leaf), graph, flow, title)]
    keys = {leaf.lower() for leaf in leaves}
    findings = [*gaps(graph, flow, [ref], project.config.lineage)]
    findings += (each for each in column_findings(node, flow) if (each.column or "").lower() in keys)
    protected = sum(bool(flow.verdict(ref, key).outgoing) for key in keys)
    if len(leaves) > 1:
        headline = f"{ref}.{path} has {count(len(leaves), 'field')}, {protected:,} of them protected."
    elif protected:
        headline = f"{ref}.{leaves[0]} holds protected values."
    else:
        headline = f"No protected value is seen to reach {ref}.{leaves[0]}."
    data = {"table": str(ref), "column": path, "protected": bool(protected), "lineage": list(map(_as_json, steps))}
    return Report("explain", headline, tuple(findings), body="\n".join(map(_as_line, steps)), data=data)


def _split(name: str, declarations: Declarations, live: LiveTables) -> tuple[TableRef, str]:
    """Both the table and the column may have dots in them, so the longest name of a known table wins."""
    parts = name.split(".")
    if len(parts) < 2 or not all(parts):
        raise InputError(BAD_USAGE(f'"{name}" is not TABLE.COLUMN.', "Give a name such as contacts.email."))
    in_full = 4 if ":" in name else 3
    for end in range(min(len(parts) - 1, in_full), 0, -1):
        table, path = ".".join(parts[:end]), ".".join(parts[end:])
        if found := [ref for ref in declarations.tables if f".{ref}".lower().endswith(f".{table.lower()}")]:
            if len(found) > 1:
                options = ", ".join(sorted(map(str, found))[:5])
                raise InputError(BAD_USAGE(f'"{table}" names several tables: {options}.', "Give more of its name."))
            return found[0], path
    if len(parts) > in_full and live.read([ref := TableRef.parse(".".join(parts[:in_full]))]):
        return ref, ".".join(parts[in_full:])
    hints = (did_you_mean(part, (ref.name for ref in declarations.tables)) for part in parts[:-1])
    remedy = next(filter(None, hints), "Name a table that is not declared in full: project.dataset.table.column.")
    raise InputError(BAD_USAGE(f'No table is known for "{name}".', remedy))


def _leaves(node: Node, path: str) -> list[str]:
    paths: dict[str, str] = {}
    for each in node.paths():
        paths.setdefault(each.lower(), each)
    records = {key.rpartition(".")[0] for key in paths}
    leaves = [each for key, each in paths.items() if key not in records and f"{key}.".startswith(f"{path.lower()}.")]
    if not leaves:
        remedy = did_you_mean(path, paths.values())
        remedy = remedy or (None if node.live else "Its schema is not at hand, so only declared columns are known.")
        raise InputError(BAD_USAGE(f"{node.ref} has no known column {path}.", remedy, table=node.ref))
    return leaves


def _steps(start: ColumnRef, graph: Graph, flow: Flow, title: _Title) -> Iterator[_Step]:
    """Depth first. A column that is reached twice is opened once."""
    pending: list[tuple[int, ColumnRef, str | None]] = [(0, start, None)]
    opened = set()
    while pending:
        depth, column, how = pending.pop()
        node, key = graph.nodes[column.table], column.path.lower()
        output = node.outputs.columns.get(key)
        sources = {(each.column, _how(each)) for each in (output.sources if output else ()) if each.column.path}
        repeated = bool(sources) and (node.ref, key) in opened
        yield _Step(depth, column, how, _state(node, key, flow, title), repeated)
        if not repeated:
            opened.add((node.ref, key))
            pending += ((depth + 1, source, use) for source, use in sorted(sources, reverse=True))


def _how(source: Source) -> str:
    keys = ", ".join(f'"{key}"' for key in sorted(source.keys or ()))
    return f"{source.use} from key {keys} of" if keys else f"{source.use} from"


def _state(node: Node, key: str, flow: Flow, title: _Title) -> str | None:
    verdict, said = flow.verdict(node.ref, key), declaration(node.declared, key)
    live = node.live and node.live.columns.get(key)
    notes = []
    if said and said.is_protected:
        notes.append(f"declared hidden: {_short(said.policy_tag, title)}")
    elif said and said.not_pii:
        notes.append(f"exempt: {said.not_pii}")
    elif verdict.inherits and node.stores_values:
        notes.append(f"inherits {_short(verdict.incoming[0].tag, title)}")
    elif verdict.inherits:
        notes.append(f"passes through the {node.kind if node.kind.is_view else 'wildcard'}")
    if live and live.is_protected:
        notes.append(f"has a {live.other_protection or 'policy tag'} in BigQuery")
    elif live and verdict.outgoing and node.kind.holds_tags:
        notes.append("not tagged in BigQuery yet")
    if node.lacks_sql or any(node.live or not doubt.needs_schema for doubt in node.doubts):
        notes.append("not fully traced")
    elif node.declared and node.declared.flags_rule and not notes:
        notes.append("its declared flags rule")
    return "; ".join(notes) or None


def _short(tag: str | None, title: _Title) -> str:
    if tag and (parsed := parse_tag(tag)):
        return title(tag) or f"tag {parsed.tag} of taxonomy {parsed.taxonomy}"
    return tag or "protection"


def _as_line(step: _Step) -> str:
    start = f"{'  ' * min(step.depth, _DEEPEST_INDENT)}{step.how} " if step.how else ""
    end = "  (as above)" if step.repeated else f"  ({step.state})" if step.state else ""
    return f"{start}{step.column}{end}"


def _as_json(step: _Step) -> dict[str, Any]:
    table, column = step.column
    return {"depth": step.depth, "table": str(table), "column": column, "use": step.how, "state": step.state}
