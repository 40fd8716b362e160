"""What a person needs to know about how protection flowed, or where it could not be followed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from governance.codes import lineage as codes
from governance.config.lineage import LineageSettings
from governance.derive.lineage.flow import Flow, Verdict, declaration
from governance.derive.lineage.graph import Graph, Node
from governance.derive.shards import is_wildcard
from governance.findings import Finding, Severity, count
from governance.model import TableRef

_PUBLIC_FUNCTIONS = ("bqutil.*.*",)
_FUNCTIONS_NAMED = 5
_WAY_OUT = (
    "Rewrite that part, or mark each column of the table as hidden or not_pii. "
    "If those that hold protected values are marked already, waive this finding for the table."
)


def gaps(graph: Graph, flow: Flow, wanted: Iterable[TableRef], settings: LineageSettings) -> Iterator[Finding]:
    """Wherever a source may have been missed, in these tables or on the way to them."""
    needed = set(pending := list(wanted))
    while pending:
        fresh = set(graph.nodes[pending.pop()].reads) - needed
        needed |= fresh
        pending += fresh
    uncompiled = []
    callers: dict[TableRef, Node] = {}
    for node in graph.order:
        if node.ref not in needed or _is_settled(node):
            continue
        for ref in node.unseen_functions:
            if not any(map(ref.matches, (*_PUBLIC_FUNCTIONS, *settings.checked_functions))):
                callers.setdefault(ref, node)
        if node.lacks_sql and node.declared and node.declared.source == "dbt" and node.declared.role != "python model":
            uncompiled.append(node)
        else:
            yield from _gaps_of(node, graph, flow)
    if uncompiled:
        yield _not_compiled(uncompiled, flow)
    if callers:
        yield _unseen_functions(callers)


def column_findings(node: Node, flow: Flow) -> Iterator[Finding]:
    for key, verdict in flow.verdicts.get(node.ref, {}).items():
        output, said = node.outputs.columns.get(key), declaration(node.declared, key)
        if output is None or (said and said.not_pii and not said.is_protected):
            continue
        own = node.declared and node.declared.columns.get(key)
        at = (own and own.declared_at) or (node.declared.declared_at if node.declared else None)
        for finding in _problems(node, f"{node.ref}.{output.path}", key, verdict, flow):
            yield Finding(finding.code, finding.severity, finding.message, finding.remedy, node.ref, output.path, at)


def _problems(node: Node, name: str, key: str, verdict: Verdict, flow: Flow) -> Iterator[Finding]:
    if verdict.hashed and not verdict.outgoing:
        yield codes.LINEAGE_HASH(
            f"{name} is a hash of {verdict.hashed[0].chain[-1]}, which is protected. It is not tagged, "
            "but anyone who can guess a value can find its rows.",
            "Hide it, or give not_pii the reason why it is safe.",
        )
    if not verdict.incoming or not node.stores_values:
        return
    winner, *losers = verdict.incoming
    said, live = declaration(node.declared, key), node.live and node.live.columns.get(key)
    if said and said.is_protected:
        if flow.is_stricter(winner.tag, said.policy_tag):
            yield codes.LINEAGE_CONFLICT(
                f'{name} is declared with "{said.policy_tag}", but holds values of {winner.chain[0]}, '
                f'whose tag "{winner.tag}" is stricter.',
                "Declare the stricter tag.",
            )
        return
    if not verdict.inherits or (live and live.other_protection):
        return
    if said and said.hidden is False:
        yield codes.LINEAGE_DECLARED_VISIBLE(
            f"{name} says hidden: false, but holds values of {winner.chain[0]}, so it is hidden all the same.",
            "Only an exemption stops a tag: give not_pii the reason why these values are safe.",
        )
    kept = live.policy_tag if live else None
    rivals = [each for each in losers if each.tag and not flow.is_stricter(winner.tag, each.tag)]
    if winner.tag is None and not kept:
        yield codes.LINEAGE_NO_TAG(
            f"{name} holds values of {winner.chain[0]}, whose data policy or governance tag cannot be copied.",
            "Set policy_tags.hidden, and the column will take that tag.",
        )
    elif kept and winner.tag and not flow.is_same(kept, winner.tag) and not flow.is_stricter(kept, winner.tag):
        yield codes.LINEAGE_CONFLICT(
            f'{name} keeps its tag "{kept}", but holds values of {winner.chain[0]}, which has "{winner.tag}".',
            "Declare the column's policy_tag. Replacing a tag takes --allow-untag.",
        )
    elif rivals:
        yield codes.LINEAGE_CONFLICT(
            f'{name} takes "{winner.tag}" from {winner.chain[0]}, but also holds values of {rivals[0].chain[0]}, '
            f'which has "{rivals[0].tag}". A column holds one tag.',
            "List both in lineage.tag_order, strictest first, or declare the column's policy_tag.",
        )


def _is_settled(node: Node) -> bool:
    """Every column has been given an answer, so where its values come from changes nothing."""
    table = node.live or node.declared
    said = [declaration(node.declared, leaf.key) for leaf in table.leaves] if table else []
    # Without a schema, a few hidden columns are no sign that someone has been through them all.
    is_thorough = bool(said) and (node.live is not None or any(each and each.not_pii for each in said))
    return is_thorough and all(each and (each.is_protected or each.not_pii) for each in said)


def _gaps_of(node: Node, graph: Graph, flow: Flow) -> Iterator[Finding]:
    at = node.declared.declared_at if node.declared else None
    protected = [ref for ref in node.reads if flow.is_protected(ref) and (ref != node.ref or len(node.reads) == 1)]
    # A table that is not built yet, or not looked at, is traced as far as the declared columns allow.
    reasons = [doubt.reason for doubt in node.doubts if node.live or not doubt.needs_schema]
    reasons += ["there is no SQL for it"] if node.lacks_sql else _mismatch(node, flow)
    if reasons and protected:
        yield codes.LINEAGE_UNKNOWN(
            f"{node.ref} reads {protected[0]}, which has protected columns, and cannot be traced: {reasons[0]}.",
            _WAY_OUT,
            table=node.ref,
            at=at,
        )
        return
    unseen = [doubt.reason for doubt in node.doubts if doubt.hides_reads]
    for ref in node.reads if node.live else ():
        read = graph.nodes[ref]
        if not read.exists and not read.copies and ref not in node.copies and not is_wildcard(node.ref):
            unseen.append(f"it reads {ref}, which is neither declared nor found")
    if unseen:
        yield codes.LINEAGE_UNSEEN(
            f"{node.ref} may hold protected values that cannot be seen from here: {unseen[0]}.",
            "Hide any column that does, and waive this finding for the table.",
            table=node.ref,
            at=at,
        )


def _mismatch(node: Node, flow: Flow) -> list[str]:
    """The table was built by other SQL than today's, and a column that is left over may hold protected values."""
    if node.live is None or not node.outputs.is_complete:
        return []
    outputs = node.outputs.columns
    left_over = [
        leaf
        for leaf in node.live.leaves
        if leaf.key not in outputs
        and not leaf.key.startswith("dbt_")  # dbt adds these to a snapshot.
        and not (leaf.is_protected or declaration(node.declared, leaf.key))
    ]
    if not left_over:
        return []
    for key, output in outputs.items():
        if key not in node.live.columns and flow.verdict(node.ref, key).inherits:
            return [f"its SQL gives {output.path}, which it lacks, and does not give its column {left_over[0].path}"]
    return [
        f"its SQL no longer gives its column {leaf.path}, which is named like a protected one"
        for leaf in left_over
        if any(flow.verdict(ref, leaf.key).outgoing for ref in node.reads)
    ]


def _unseen_functions(callers: dict[TableRef, Node]) -> Finding:
    """One for all, since few functions read a table."""
    refs = sorted(callers)
    named = ", ".join(map(str, refs[:_FUNCTIONS_NAMED]))
    named += f" and {len(refs) - _FUNCTIONS_NAMED:,} more" if len(refs) > _FUNCTIONS_NAMED else ""
    caller = callers[refs[0]].declared
    return codes.LINEAGE_UNSEEN(
        f"The SQL calls {count(len(refs), 'function')} that the pipeline does not define: {named}. "
        "Tags follow the arguments, but not any table that a function itself reads.",
        "Hide the result of any that reads protected values. Then list them in lineage.checked_functions.",
        at=caller.declared_at if caller else None,
    )


def _not_compiled(nodes: list[Node], flow: Flow) -> Finding:
    exposed = [node for node in nodes if any(map(flow.is_protected, node.reads))]
    first = (exposed or nodes)[0]
    message = (
        f"The dbt manifest has no compiled SQL for {count(len(nodes), 'model')}, so no tag can follow their columns."
    )
    remedy = "Run `dbt compile`, and use the manifest that it writes. `dbt parse` leaves the SQL out."
    at = first.declared.declared_at if first.declared else None
    if exposed:
        source = next(filter(flow.is_protected, first.reads))
        return codes.LINEAGE_UNKNOWN(
            f"{message} {first.ref} reads {source}, which has protected columns.", remedy, at=at
        )
    return codes.LINEAGE_UNSEEN(message, remedy, at=at, severity=Severity.INFO)
