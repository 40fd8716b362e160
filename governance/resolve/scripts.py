"""Scripts can put values anywhere. Each is traced, shown to be out of reach of hidden values, or an error."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from governance.codes import lineage as codes
from governance.findings import Code, Finding, Severity, first_few
from governance.model import Script, TableRef
from governance.resolve import remedies
from governance.resolve.declarations import Declarations
from governance.resolve.graph import Graph
from governance.resolve.nodes import CarriedTag, Nodes, TableNode
from governance.resolve.pipeline_sql import as_writer
from governance.resolve.routines import reads_no_table
from governance.sql.text import may_call_model, only_queries
from governance.sql.values import Source

_Carried = Callable[[Source], Iterable[CarriedTag]]


@dataclass(frozen=True)
class Escape:
    """A script that sends values where they cannot be followed."""

    script: Script
    reason: str | None
    """Why not all that it writes to is known. None if it only exports."""
    reads: tuple[TableRef, ...]
    hides_reads: bool
    exported: frozenset[Source] = frozenset()
    calls_unknown: bool = False
    unplaced: frozenset[Source] = frozenset()
    """What it stores in a table whose name is not known."""


def find_escapes(declarations: Declarations, graph: Graph) -> list[Escape]:
    """Adds the tables that they read to the graph."""
    found = (_escape(script, declarations, graph) for script in declarations.sql.scripts)
    return list(filter(None, found))


def remote_calls(nodes: Iterable[TableNode]) -> list[Escape]:
    sending = (node for node in nodes if node.sent and node.is_built)
    scripts = ((Script(f"The SQL of {node.ref}", node.ref, declared_at=node.declared_at), node) for node in sending)
    return [Escape(script, None, (), False, node.sent) for script, node in scripts]


def _escape(script: Script, declarations: Declarations, graph: Graph) -> Escape | None:
    calls_model = any(map(may_call_model, script.sql))
    if script.writes is not None and not calls_model and not any(map(declarations.is_listed, script.writes)):
        return None
    table = as_writer(script)
    if script.unreadable:
        calls = [f"SELECT `{function}`()" for function in script.calls]
        reads = (*(script.reads or ()), *graph.may_read(replace(table, sql=(*table.sql, *calls))))
        graph.add(list(reads), {})
        bodies = declarations.routines.reached_from((sql, script.home) for sql in calls)
        unseen = [ref for ref in bodies if not (bodies[ref] or reads_no_table(ref, declarations.checked_functions))]
        return Escape(script, script.unreadable, reads, hides_reads=script.reads is None or bool(unseen))
    called = declarations.routines.reached_from((sql, script.home) for sql in script.sql)
    if not (called or calls_model) and all(map(only_queries, script.sql)):
        return None
    # Most scripts can be cleared by their text, without asking BigQuery for the tables that they read.
    trace = graph.trace_script(table, with_schemas=False)
    gaps = [gap for gap in trace.gaps if gap.escapes]
    if not (gaps or trace.exported or trace.sent or trace.unplaced):
        return None
    reads = tuple(graph.may_read(table))
    graph.add(list(reads), {})
    trace = graph.trace_script(table, with_schemas=True)
    # An export that can be traced only in part may hold anything that the script reads.
    gaps = gaps or list(trace.gaps)
    reason = gaps[0].reason if gaps else None
    exported = trace.exported | trace.sent
    hides_reads = any(gap.hides_reads for gap in gaps)
    return Escape(script, reason, reads, hides_reads, exported, None in called.values(), trace.unplaced)


def escape_findings(escapes: Iterable[Escape], nodes: Nodes, carried: _Carried, *, offline: bool) -> Iterator[Finding]:
    # A table's operations are traced both as a script and with its query.
    reported: dict[TableRef, set[Source]] = {}
    causes: set[tuple[str, Code]] = set()
    # A waiver names the home, so the first must not depend on the order of the source.
    for escape in sorted(escapes, key=lambda each: each.script.home):
        script = escape.script
        hidden = [source for source in escape.exported - reported.get(script.home, set()) if any(carried(source))]
        reported.setdefault(script.home, set()).update(hidden)
        yield from _exports(script, hidden)
        untraced = _untraced(escape, nodes, carried, offline)
        if untraced and not (script.cause and (script.cause, untraced.code) in causes):
            causes.add((script.cause or "", untraced.code))
            yield untraced


def _exports(script: Script, hidden: list[Source]) -> Iterator[Finding]:
    counted = sorted({source.column for source in hidden if source.sets_length})
    if counted:
        problem = "makes a number of rows from hidden values, and no tag stops a reader from counting them"
        remedy = "Generate the rows from other columns. If their number gives nothing away, say so."
        yield _about(script, remedy, codes.LINEAGE_EXPORT, f"{problem}: {first_few(counted, 5)}")
    exported = sorted({source.column for source in hidden if not source.sets_length})
    if exported:
        problem = "sends hidden values where no tag can follow them"
        remedy = "Leave them out. If the place that they go to is closed, say so."
        yield _about(script, remedy, codes.LINEAGE_EXPORT, f"{problem}: {first_few(exported, 5)}")


def _untraced(escape: Escape, nodes: Nodes, carried: _Carried, offline: bool) -> Finding | None:
    script = escape.script
    how = script.remedy or "Name its tables in plain SQL, and let this account read the routines that it calls."
    report = partial(_about, script, f"{how} Or hide the columns that it fills, and say so.")
    stored = sorted({source.column for source in escape.unplaced if any(carried(source))})
    if stored:
        problem = f"stores hidden values in a table that is named only at run time: {first_few(stored, 5)}"
        return report(codes.LINEAGE_UNKNOWN, problem)
    if escape.reason is None:
        return None
    severity = Severity.WARNING if offline and escape.calls_unknown else None
    hidden_input = next((ref for ref in escape.reads if _gives_hidden_values(nodes[ref], script)), None)
    if hidden_input:
        problem = f"reads {hidden_input}, which has protected columns, and cannot be traced: {escape.reason}"
        return report(codes.LINEAGE_UNKNOWN, problem, severity)
    if escape.hides_reads and _may_name_hidden_column(script, nodes):
        return report(codes.LINEAGE_UNSEEN, f"may copy hidden values unseen: {escape.reason}", severity)
    return None


def _about(script: Script, remedy: str, code: Code, problem: str, severity: Severity | None = None) -> Finding:
    """`problem` completes a sentence that starts with the script's name."""
    remedy += remedies.waive(code, script.home)
    return code(f"{script.name} {problem}.", remedy, table=script.home, at=script.declared_at, severity=severity)


def _may_name_hidden_column(script: Script, nodes: Nodes) -> bool:
    return script.columns is None or any(_gives_hidden_values(node, script) for node in nodes.values() if node.flows)


def _gives_hidden_values(node: TableNode, script: Script) -> bool:
    if script.columns is None:
        return node.passes_on_tags
    named = (key for key in map(str.lower, node.paths()) if not script.columns.isdisjoint(key.split(".")))
    return any(node.flow(key).outgoing for key in named)
