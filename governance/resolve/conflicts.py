"""What a person needs to know about the tags that reach a column."""

from collections.abc import Iterator

from governance.codes import lineage as codes
from governance.findings import Code, Finding
from governance.model import Reason, Status
from governance.resolve.decisions import decide
from governance.resolve.nodes import TableNode
from governance.resolve.tag_order import TagOrder


def column_findings(node: TableNode, order: TagOrder) -> Iterator[Finding]:
    for key in node.flows:
        output = node.outputs.columns.get(key)
        if output is None:
            continue
        declared = node.declared_columns.get(key)
        at = (declared and declared.declared_at) or node.declared_at
        for code, problem, remedy in _problems(node, key, order):
            yield code(f"{node.ref}.{output.path} {problem}", remedy, table=node.ref, column=output.path, at=at)


def _problems(node: TableNode, key: str, order: TagOrder) -> Iterator[tuple[Code, str, str]]:
    flow, live = node.flow(key), node.live_columns.get(key)
    decision = decide(node, key, flow)
    if decision.status is Status.EXEMPT:
        return
    if flow.hashed and not flow.outgoing:
        yield (
            codes.LINEAGE_HASH,
            f"is a hash of {flow.hashed[0].chain[-1]}, which is protected. It is not tagged, "
            "but anyone who can guess a value can find its rows.",
            "Hide it, or give not_pii the reason why it is safe.",
        )
    if not flow.incoming or not node.stores_values or not decision.is_hidden:
        return
    winner, *losers = flow.incoming
    origin = winner.chain[0]
    if decision.reason is not Reason.INHERITED:
        if order.is_stricter(winner.tag, decision.tag):
            yield (
                codes.LINEAGE_CONFLICT,
                f'is declared with "{decision.tag}", but holds values of {origin}, '
                f'whose tag "{winner.tag}" is stricter.',
                "Declare the stricter tag.",
            )
        return
    if live and live.other_protection:
        return
    if node.setting(key):
        yield (
            codes.LINEAGE_DECLARED_VISIBLE,
            f"says hidden: false, but holds values of {origin}, so it is hidden all the same.",
            "Only an exemption stops a tag: give not_pii the reason why these values are safe.",
        )
    rivals = [each for each in losers if each.tag and not order.is_stricter(winner.tag, each.tag)]
    if decision.tag is None:
        yield (
            codes.LINEAGE_NO_TAG,
            f"holds values of {origin}, whose data policy or governance tag cannot be copied.",
            "Set policy_tags.hidden, and the column will take that tag.",
        )
    elif winner.tag and not order.is_same(decision.tag, winner.tag) and not order.is_stricter(decision.tag, winner.tag):
        yield (
            codes.LINEAGE_CONFLICT,
            f'keeps its tag "{decision.tag}", but holds values of {origin}, which has "{winner.tag}".',
            "Declare the column's policy_tag. Replacing a tag takes --allow-untag.",
        )
    elif rivals:
        yield (
            codes.LINEAGE_CONFLICT,
            f'takes "{winner.tag}" from {origin}, but also holds values of {rivals[0].chain[0]}, '
            f'which has "{rivals[0].tag}". A column holds one tag.',
            "List both in lineage.tag_order, strictest first, or declare the column's policy_tag.",
        )
