"""Whether a column is hidden: the one rule that every command goes by."""

from governance.model import VISIBLE, ColumnRef, Decision, Reason, Status
from governance.resolve.nodes import NO_FLOW, ColumnFlow, TableNode


def decide(node: TableNode, key: str, flow: ColumnFlow) -> Decision:
    """The first of these that holds: hidden by the config, exempt, inherited, declared visible, protected by hand."""
    setting = node.setting(key)
    live = node.live.columns.get(key) if node.live else None
    if flow is NO_FLOW and not (setting or live):
        return VISIBLE  # Most columns, quickly.
    live_tag = live.policy_tag if live else None
    protected_upstream = flow.reads_enforced and not node.stores_values

    declared = None
    if setting:
        declared = Decision(
            _declared_status(setting.is_hidden, setting.not_pii),
            Reason.DECLARED if setting.key == key else Reason.RECORD,
            setting.policy_tag,
            (ColumnRef(node.ref, setting.path),),
            setting.declared_at,
            exemption=setting.not_pii,
            removes_tag=setting.hidden is False and node.is_in_scope,
            protected_upstream=protected_upstream or setting.protected_upstream,
        )
    if declared and declared.is_hidden:
        return declared
    if declared and declared.status is Status.EXEMPT and not _overrules_exemption(node, key, flow):
        return declared

    # `hidden: false` gives no reason, so it stops only those tags that are being removed upstream too.
    is_unhidden = declared is not None and declared.removes_tag
    if flow.incoming and not (is_unhidden and flow.being_removed):
        winner = flow.incoming[0]
        reason, tag = Reason.READ_THROUGH, winner.tag
        if node.stores_values:
            # Inheritance protects what is bare. It does not overrule a tag that someone chose.
            reason, tag = Reason.INHERITED, live_tag or winner.tag
        return Decision(
            Status.HIDDEN, reason, tag, winner.chain, protected_upstream=protected_upstream, only_by=flow.only_by
        )
    if declared and is_unhidden:
        return declared
    if live and live.is_marked and node.kind.holds_tags:
        return Decision(Status.HIDDEN, Reason.LIVE, live_tag, (ColumnRef(node.ref, live.path),))
    return Decision(protected_upstream=True) if protected_upstream else VISIBLE


def _overrules_exemption(node: TableNode, key: str, flow: ColumnFlow) -> bool:
    """A glob's reason cannot be true of an exact copy of a hidden column. In others' tables it stops no tag at all."""
    if node.is_exempt(key):
        return False
    return flow.is_copy if node.is_in_scope else bool(flow.incoming)


def _declared_status(is_hidden: bool, exemption: str | None) -> Status:
    if is_hidden:
        return Status.HIDDEN
    return Status.EXEMPT if exemption else Status.VISIBLE
