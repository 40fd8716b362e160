"""What a person needs to know about the columns of one table, and the tags that reach them."""

from collections.abc import Iterator
from typing import NamedTuple

from governance.codes import lineage as codes
from governance.codes.bigquery import HIDDEN_COLUMN_MISSING
from governance.findings import Code, Finding, Severity, count, first_few
from governance.hints import did_you_mean
from governance.model import ColumnRef, Decision, Reason, ancestors
from governance.resolve import remedies
from governance.resolve.decisions import decide
from governance.resolve.nodes import CarriedTag, TableNode
from governance.resolve.tag_order import TagOrder
from governance.sql.values import Use

_INDIRECT = {
    Use.HASHED: (
        codes.LINEAGE_HASH,
        "as a hash of {}. Anyone who can guess a value can find its rows",
        "If nobody can, say why, or give lineage.exempt_hashes a reason for all.",
    ),
    Use.CONDITION: (
        codes.LINEAGE_CONDITION,
        "because a condition on {} chooses the value",
        "If the values give nothing away, say why.",
    ),
}


class _Problem(NamedTuple):
    code: Code
    text: str
    remedy: str
    severity: Severity | None = None


def column_findings(node: TableNode, order: TagOrder) -> Iterator[Finding]:
    for key in node.flows:
        output = node.outputs.columns.get(key) or (node.live_columns.get(key) if node.trail else None)
        if output is None:
            continue
        declared = node.declared_columns.get(key)
        at = (declared and declared.declared_at) or node.declared_at
        for code, text, remedy, severity in _problems(node, output.path, order):
            message = f"{node.ref}.{output.path} {text}"
            yield code(message, remedy, table=node.ref, column=output.path, at=at, severity=severity)
    yield from _indirect_tags(node)
    if node.is_built and node.live:
        yield from _undeclared_tags(node, order)
    elif node.is_built:
        yield from _not_produced(node)


def _problems(node: TableNode, path: str, order: TagOrder) -> Iterator[_Problem]:
    key = path.lower()
    flow, live = node.flow(key), node.live_columns.get(key)
    if not flow.incoming or not node.stores_values or (live and live.other_protection):
        return
    decision = decide(node, key, flow)
    if not decision.is_hidden:
        return
    yield from _conflicts(decision, flow.incoming, order)
    if decision.reason is not Reason.INHERITED:
        return
    origin = decision.chain[0]
    setting = node.setting(key)
    if setting and setting.hidden is False:
        yield _Problem(
            codes.LINEAGE_DECLARED_VISIBLE,
            f"says hidden: false, but holds values of {origin}, so it is hidden all the same.",
            "Only an exemption stops a tag. If these values are safe, say why." + remedies.exempt(node.ref, path),
        )
    if decision.tag is None:
        yield _Problem(
            codes.LINEAGE_NO_TAG,
            f"holds values of {origin}, whose data policy or governance tag cannot be copied.",
            "Set policy_tags.hidden, and the column will take that tag.",
        )


def _indirect_tags(node: TableNode) -> Iterator[Finding]:
    """Columns tagged only through a hash or a condition. Those already protected, and plain copies, are left out."""
    found: dict[Use, dict[str, ColumnRef]] = {}
    for key, flow in node.flows.items():
        output, live = node.outputs.columns.get(key), node.live_columns.get(key)
        if output and flow.only_by and not (flow.is_copy or (live and live.is_protected)):
            decision = decide(node, key, flow)
            if decision.reason is Reason.INHERITED:
                found.setdefault(flow.only_by, {})[output.path] = decision.chain[0]
    for use, origins in found.items():
        code, why, remedy = _INDIRECT[use]
        paths = list(origins)
        declared = node.declared_columns.get(paths[0].lower())
        yield code(
            f"{node.ref}.{first_few(paths, 5)}: tagged only {why.format(first_few(sorted(set(origins.values())), 3))}.",
            remedy + remedies.exempt(node.ref, *paths),
            table=node.ref,
            column=paths[0],
            at=(declared and declared.declared_at) or node.declared_at,
        )


def _conflicts(decision: Decision, incoming: tuple[CarriedTag, ...], order: TagOrder) -> Iterator[_Problem]:
    """Whoever may read the column's one tag can read the values of every tag that reaches it."""
    own = decision.tag
    is_inherited = decision.reason is Reason.INHERITED
    rivals = [each for each in incoming if not (order.is_same(own, each.tag) or order.is_stricter(own, each.tag))]
    was_chosen = not is_inherited and any(order.is_same(own, each.tag) for each in incoming)
    for rival in rivals:
        if not (own and rival.tag):
            continue
        meeting = f'has the tag "{order.title(own)}", but holds values of {rival.chain[0]}'
        if order.is_stricter(rival.tag, own):
            yield _Problem(
                codes.LINEAGE_CONFLICT,
                f'{meeting}, whose tag "{order.title(rival.tag)}" is stricter.',
                "Declare the stricter tag as the column's policy_tag. Replacing a tag takes --allow-untag.",
            )
            return
        if not was_chosen:
            yield _Problem(
                codes.LINEAGE_CONFLICT,
                f'{meeting}, which has "{order.title(rival.tag)}". A column holds one tag.',
                "List both tags, strictest first." + remedies.lineage_list("tag_order", own, rival.tag),
                None if order.can_compare(own, rival.tag) else Severity.WARNING,
            )
            return


def _undeclared_tags(node: TableNode, order: TagOrder) -> Iterator[Finding]:
    columns = node.resolved.columns.values() if node.resolved and node.flows else ()
    tags = {column.path: column.decision.tag for column in columns if column.decision.reason is Reason.LIVE}
    paths = list(tags)
    if paths:
        yield codes.TAG_UNDECLARED(
            f"{node.ref} has {count(len(paths), 'protected column')} that nothing hides: {first_few(paths, 8)}. "
            "A rebuild wipes that protection, and new copies then get none.",
            "Hide each in the pipeline, as `governance plan --suggest` shows, or in a rule."
            + remedies.hide(node.ref, paths[0], order.unless_default(tags[paths[0]])),
            table=node.ref,
            column=paths[0],
            at=node.declared_at,
        )


def _not_produced(node: TableNode) -> Iterator[Finding]:
    """Before there is a table, its SQL can already show that a hidden name is wrong."""
    outputs = node.outputs
    if not (outputs.is_complete and node.flows and node.resolved):
        return
    for key, column in node.resolved.columns.items():
        # dbt adds columns of its own to a snapshot.
        if key in outputs.columns or not column.must_exist or key.startswith("dbt_"):
            continue
        if not (node.output(key) or any(key in ancestors(each) for each in outputs.columns)):
            yield HIDDEN_COLUMN_MISSING(
                f"{node.ref}.{column.path} is hidden, but the table's SQL gives no such column.",
                did_you_mean(column.path, (each.path for each in outputs.columns.values())) or "Correct the name.",
                table=node.ref,
                column=column.path,
                at=column.declared_at or node.declared_at,
            )
