"""Where hidden values could not be followed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from governance.codes import lineage as codes
from governance.config.lineage import LineageSettings
from governance.findings import Finding, Severity, count, first_few
from governance.model import BlindSpot, Status, TableRef
from governance.reach import reachable
from governance.resolve import remedies
from governance.resolve.left_over import left_over_spot
from governance.resolve.nodes import Nodes, TableNode
from governance.resolve.reader import TableReader
from governance.resolve.routines import reads_no_table
from governance.resolve.shards import family_of, is_wildcard
from governance.resolve.tag_order import TagOrder


def blind_spot(node: TableNode, nodes: Nodes) -> BlindSpot | None:
    # A table that is not built yet, or not looked at, is traced as far as the declared columns allow.
    reasons = [gap.reason for gap in node.gaps if node.live or not gap.needs_schema]
    left_over = left_over_spot(node, nodes) if node.live else None
    if node.lacks_sql:
        reasons.append("there is no SQL for it")
    elif left_over:
        reasons.append(left_over.reason)
    if reasons:
        inputs = [ref for ref in node.reads if ref != node.ref] or node.reads
        hidden_input = left_over and left_over.hidden_input
        hidden_input = hidden_input or next((ref for ref in inputs if nodes[ref].passes_on_tags), None)
        if hidden_input:
            return BlindSpot(reasons[0], may_hide=True, hidden_input=hidden_input)
    unseen = [gap.reason for gap in node.gaps if gap.hides_reads]
    if node.live and not is_wildcard(node.ref):
        absent = (ref for ref in node.reads if not (nodes[ref].exists or nodes[ref].copies or ref in node.copies))
        unseen += (f"it reads {ref}, which is neither declared nor found" for ref in absent)
    if unseen:
        return BlindSpot(unseen[0], may_hide=True)
    if node.live and node.kind.is_view and not node.live.view_query:
        reasons.append("its definition is not shown")
    return BlindSpot(reasons[0]) if reasons else None


def blind_spot_findings(
    order: Sequence[TableNode], settings: LineageSettings, tag_order: TagOrder, *, offline: bool, scripts_checked: bool
) -> Iterator[Finding]:
    uncompiled: list[tuple[TableNode, BlindSpot]] = []
    callers: dict[TableRef, TableNode] = {}
    for node in order:
        spot = node.resolved.blind_spot if node.resolved else None
        if not (spot or node.unseen_functions or node.untraced_expressions) or _is_fully_declared(node):
            continue
        # A table that is not built yet holds nothing, and its functions may be still to come too.
        if offline or node.live:
            for ref in node.unseen_functions:
                if not reads_no_table(ref, settings.checked_functions):
                    callers.setdefault(ref, node)
        is_reported_as_script = scripts_checked and node.gaps and all(gap.escapes for gap in node.gaps)
        is_uncompiled = node.lacks_sql and node.declared and node.declared.definition.needs_compiling
        may_hide = spot and spot.may_hide and not is_reported_as_script
        # Compiling would not settle what another script writes to it unseen.
        if spot and is_uncompiled and (spot.hidden_input or not may_hide):
            uncompiled.append((node, spot))
        elif spot and may_hide:
            yield _untraced(node, spot, offline)
        elif node.untraced_expressions:
            yield from _untraced_columns(node, tag_order)
    # A partial build leaves the other models with no SQL and, on a new target, with no table either.
    if not offline and any(node.is_built and node.declared and node.declared.sql for node in order):
        feeding = _inputs_of_stored_tables(order) if uncompiled else set()
        uncompiled = [(node, spot) for node, spot in uncompiled if node.live or node.ref in feeding]
    if uncompiled:
        yield _not_compiled(uncompiled)
    if callers:
        yield _unseen_functions(callers, offline)


def closed_base_findings(order: Sequence[TableNode], reader: TableReader) -> Iterator[Finding]:
    """One for each base table. A denial of one that the pipeline also reads is reported anyway."""
    clones: dict[TableRef, TableNode] = {}
    for node in order:
        if node.closed_base and node.closed_base not in reader.denied and not _is_fully_declared(node):
            clones.setdefault(family_of(node.closed_base), node)
    for base, clone in clones.items():
        yield codes.LINEAGE_UNSEEN(
            f"{clone.ref} is a clone or snapshot of {base}, which the account may not read, "
            "so a value that is hidden in one may be readable in the other.",
            "Give the account bigquery.tables.get on it. Or hide the same columns in both, and say so."
            + remedies.waive(codes.LINEAGE_UNSEEN, base),
            table=base,
            at=clone.declared_at,
        )


def _inputs_of_stored_tables(order: Sequence[TableNode]) -> set[TableRef]:
    """At any distance. A table keeps what it took from one that has since been dropped."""
    reads = {node.ref: node.reads for node in order}
    stored = (node.ref for node in order if node.live and node.stores_values)
    return set(reachable(stored, lambda ref: reads.get(ref, ())))


def _is_fully_declared(node: TableNode) -> bool:
    """The config hides or exempts every column, so where its values come from changes nothing."""
    table = node.live or node.declared
    if table is None or not node.is_in_scope:
        return False
    settings = [node.setting(leaf.key) for leaf in table.leaves]
    # Without a schema, a few hidden columns are no sign that someone has been through them all.
    is_thorough = bool(settings) and (node.live is not None or any(each and each.not_pii for each in settings))
    return is_thorough and all(each and (each.is_hidden or each.is_exempt_by_name) for each in settings)


def _untraced(node: TableNode, spot: BlindSpot, offline: bool) -> Finding:
    # Only BigQuery has the body of a stored routine.
    severity = Severity.WARNING if offline and any(gap.hides_reads for gap in node.gaps) else None
    if spot.hidden_input:
        return codes.LINEAGE_UNKNOWN(
            f"{node.ref} reads {spot.hidden_input}, which has protected columns, and cannot be traced: {spot.reason}.",
            "Rewrite that part, or mark each column of the table as hidden or not_pii. "
            "If those that hold protected values are marked already, say so."
            + remedies.waive(codes.LINEAGE_UNKNOWN, node.ref),
            table=node.ref,
            at=node.declared_at,
        )
    return codes.LINEAGE_UNSEEN(
        f"{node.ref} may hold protected values that cannot be seen from here: {spot.reason}.",
        "Hide any column that does, and say so." + remedies.waive(codes.LINEAGE_UNSEEN, node.ref),
        table=node.ref,
        at=node.declared_at,
        severity=severity,
    )


def _untraced_columns(node: TableNode, tag_order: TagOrder) -> Iterator[Finding]:
    for key, flow in node.flows.items():
        output = node.output(key)
        if output and flow.untraced and node.resolved and node.resolved.decision(key).status is Status.UNKNOWN:
            tag = tag_order.unless_default(flow.untraced[0].tag)
            yield codes.LINEAGE_UNKNOWN(
                f"{node.ref}.{output.path} may hold values of {flow.untraced[0].chain[-1]}, which is protected. "
                f"Its expression cannot be traced: {node.untraced_expressions[0]}.",
                "Rewrite it, give it not_pii, or hide it." + remedies.hide(node.ref, output.path, tag),
                table=node.ref,
                column=output.path,
                at=node.declared_at,
            )


def _unseen_functions(callers: dict[TableRef, TableNode], offline: bool) -> Finding:
    """One for all, since they mostly have one cause: a dataset of functions that the account cannot read."""
    refs = sorted(callers)
    why = "that only BigQuery has" if offline else "that could not be fetched"
    return codes.LINEAGE_UNSEEN(
        f"The SQL calls {count(len(refs), 'function')} whose code is remote, or {why}: {first_few(refs, 5)}. "
        "Tags follow the arguments, but not any table that a function itself reads.",
        "Give the account that runs `sync` bigquery.routines.get on them. Where that is not enough, hide the result "
        "of any that reads protected values, and list them all." + remedies.lineage_list("checked_functions", *refs),
        at=callers[refs[0]].declared_at,
        severity=Severity.WARNING if offline else None,
    )


def _not_compiled(models: list[tuple[TableNode, BlindSpot]]) -> Finding:
    message = (
        f"The dbt manifest has no compiled SQL for {count(len(models), 'model')}, so no tag can follow their columns."
    )
    remedy = (
        "Run `dbt compile`, and use the manifest that it writes. `dbt parse` leaves the SQL out. "
        "After `dbt build --select`, give --state the folder with production's full manifest."
    )
    for node, spot in models:
        if spot.hidden_input:
            example = f"{node.ref} reads {spot.hidden_input}, which has protected columns."
            return codes.LINEAGE_UNKNOWN(f"{message} {example}", remedy, at=node.declared_at)
    return codes.LINEAGE_UNSEEN(message, remedy, at=models[0][0].declared_at, severity=Severity.INFO)
