"""Whether each column that holds a hidden value is protected, by what BigQuery answered."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import TypeVar

from governance.bigquery.warehouse import Warehouse
from governance.codes import bigquery, copies, lineage
from governance.codes.access import TAG_PUBLIC
from governance.codes.inventory import COLUMN_READABLE, PROTECTION_UNKNOWN
from governance.codes.scan import TAG_UNVERIFIED
from governance.config import Config
from governance.findings import Code, Finding
from governance.model import BIGQUERY, ColumnRef, LiveColumn, Location, Status, TableRef
from governance.plan.protection import TagFault, tag_fault
from governance.printable import split_remedy
from governance.reach import reachable
from governance.report.inventory import Exemption, Protection, Verdict
from governance.report.waivers import Waivers
from governance.resolve import remedies
from governance.resolve.downstream import ColumnGraph, Leaf
from governance.resolve.resolution import Resolution
from governance.resolve.shards import is_wildcard
from governance.workflow.outcome import READABLE

T = TypeVar("T")

_EXPOSED = (*READABLE, lineage.ORIGIN_EXPOSED, copies.COPY_EXPOSED)
_UNTRACED = (lineage.LINEAGE_UNKNOWN, lineage.LINEAGE_UNSEEN)
_WHY_READABLE = {
    TagFault.GONE: "Its policy tag no longer exists.",
    TagFault.UNENFORCED: "Its policy tag protects nothing: the taxonomy is not enforced.",
}
_THROUGH_VIEW = {
    Protection.READABLE: "It shows a column that is readable.",
    Protection.UNKNOWN: "It shows a column whose protection is not known.",
    Protection.PROTECTED: "BigQuery enforces the protection of the columns that it shows.",
}


class Judge:
    """`findings` are those of the run, before waivers."""

    def __init__(
        self,
        graph: ColumnGraph,
        resolution: Resolution,
        warehouse: Warehouse,
        config: Config,
        findings: Sequence[Finding],
    ) -> None:
        self._graph = graph
        self._resolution = resolution
        self._warehouse = warehouse
        self._readers = cache(lambda tag: warehouse.taxonomies.readers([tag])[tag])
        self._hash_exemption = config.lineage.exempt_hashes
        self._waivers = Waivers(config)
        self._findings: dict[tuple[Code, TableRef | None], dict[str | None, Finding]] = {}
        self._in_file: dict[Location, Finding] = {}
        self._unverified: dict[ColumnRef, Finding] = {}
        for finding in findings:
            if finding.code is TAG_UNVERIFIED and finding.table and finding.column:
                self._unverified |= dict.fromkeys([ColumnRef(finding.table, finding.column), *finding.also], finding)
            key = finding.column and finding.column.lower()
            self._findings.setdefault((finding.code, finding.table), {}).setdefault(key, finding)
            if finding.code in _UNTRACED and finding.at and not finding.column:
                self._in_file.setdefault(finding.at, finding)
        self.own_findings: list[Finding] = []
        """For what is readable or unknown, and has no finding yet."""

    def verdicts(self) -> dict[ColumnRef, Verdict]:
        """For each column that holds a hidden value, may hold one, or is exempt."""
        leaves = self._graph.leaves
        holds_hidden = self._resolution.holds_hidden
        columns = [column for column, leaf in leaves.items() if holds_hidden(column, leaf.decision, leaf.live)]
        is_unseen = any(code in _UNTRACED for code, _ in self._findings)
        # Where nothing is hidden, a gap in the trace hides nothing.
        if columns or is_unseen:
            columns += (column for column, leaf in leaves.items() if leaf.decision.status is Status.UNKNOWN)
        judged = {column: self._verdict(column, leaves[column]) for column in dict.fromkeys(columns)}
        verdicts = {column: verdict for column, verdict in judged.items() if verdict}
        verdicts |= self._untraced_further([column for column in judged if self._only_reads_unknown(column)], verdicts)
        views = [column for column in judged if column not in verdicts]
        verdicts |= {column: verdict for column, verdict in self._exemptions().items() if column not in judged}
        return verdicts | self._through_views(views, verdicts)

    def _exemptions(self) -> dict[ColumnRef, Verdict]:
        found = {}
        for column, leaf in self._graph.leaves.items():
            decision = leaf.decision
            if leaf.live and decision.status is Status.EXEMPT:
                reason, setting = decision.exemption, Exemption.NOT_PII
            elif leaf.live and self._hash_exemption and self._hashes_hidden(column):
                reason, setting = self._hash_exemption, Exemption.HASH
            else:
                continue
            found[column] = Verdict(Protection.EXEMPT, reason or "", self._tag_name(leaf.live), setting)
        return found

    def _hashes_hidden(self, column: ColumnRef) -> bool:
        hashed = (source.column for source in self._graph.sources(column) if source.use == "hashed")
        return any(self._graph.leaves[each].decision.is_hidden for each in hashed)

    def _verdict(self, column: ColumnRef, leaf: Leaf) -> Verdict | None:
        """None if it depends on the columns upstream."""
        if leaf.live is None:
            return self._not_seen(column, leaf)
        if leaf.stores_values and leaf.live.is_marked:
            return self._marked(column, leaf, leaf.live)
        is_bare_copy = leaf.stores_values and self._resolution.is_copy_of_bare_origin(column)
        if leaf.decision.status is Status.UNKNOWN and not is_bare_copy:
            return None if self._only_reads_unknown(column) else self._untraced(column, leaf)
        if leaf.stores_values:
            return self._untagged(column, leaf)
        if self._finding(column, [bigquery.HIDDEN_COLUMN_EXPOSED]):
            return self._readable(column, "A view cannot hold a tag, and it reads no column known to have one.")
        return None

    def _not_seen(self, column: ColumnRef, leaf: Leaf) -> Verdict | None:
        ref = column.table
        if leaf.table.platform != BIGQUERY:
            reason = f"Its table is on {leaf.table.platform}, where nothing was checked."
            return self._unknown(column, reason, self._of_no_table(bigquery.OTHER_PLATFORM))
        if is_wildcard(ref):
            is_unlisted = ref in self._resolution.tables
            return self._unknown(column, "Its shards could not be listed.", None) if is_unlisted else None
        if ref in self._warehouse.unreadable:
            return self._unknown(column, "Its table could not be read.", None)
        if leaf.live_table is None:
            return Verdict(Protection.ABSENT, "Its table is not in BigQuery.")
        missing = self._finding(column, [bigquery.HIDDEN_COLUMN_MISSING])
        if missing:
            return self._unknown(column, "The table has no such column, so it may have another name.", missing)
        return Verdict(Protection.ABSENT, "Its table does not have this column yet.")

    def _marked(self, column: ColumnRef, leaf: Leaf, live: LiveColumn) -> Verdict:
        tag = self._tag_name(live)
        if live.other_protection:
            if self._finding(column, [TAG_PUBLIC]):
                return self._readable(column, "Its data policy is open to everyone.")._replace(tag=tag)
            return Verdict(Protection.PROTECTED, f"It has a {live.other_protection}.", tag)
        if live.policy_tag is None:
            return self._readable(
                column, "It has no policy tag, and no data policy is seen to name its governance tag."
            )
        info, readers = self._warehouse.find_tag(live.policy_tag), self._readers(live.policy_tag)
        fault = tag_fault(live.policy_tag, info, live.governance_tag)
        if fault in _WHY_READABLE:
            verdict = self._readable(column, _WHY_READABLE[fault])
        elif readers.public:
            verdict = self._readable(column, f"Its policy tag is open to {readers.public}.")
        elif info and info.title is None:
            verdict = self._unknown(column, "Its policy tag could not be looked up.", self._unverified.get(column))
        elif fault is TagFault.OVERRULED:
            reason = "A governance tag overrules its policy tag, and no data policy is seen to name it."
            unverified = self._findings.get((bigquery.GOVERNANCE_TAG_UNVERIFIED, column.table), {})
            verdict = self._unknown(column, reason, next(iter(unverified.values()), None))
        elif leaf.decision.removes_tag:
            verdict = Verdict(Protection.PROTECTED, "It is declared visible, and keeps its tag until that is removed.")
        else:
            verdict = Verdict(Protection.PROTECTED, "Its policy tag is enforced.")
        return verdict._replace(tag=tag, readers=readers)

    def _untagged(self, column: ColumnRef, leaf: Leaf) -> Verdict:
        if not leaf.decision.is_hidden:
            return self._readable(column, "It has the same values as a hidden column, but nothing hides it.")
        if not leaf.table.kind.holds_tags:
            return self._readable(column, f"An {leaf.table.kind} cannot hold a tag.")
        return self._readable(column, "It has no policy tag.")

    def _readable(self, column: ColumnRef, reason: str) -> Verdict:
        """Exempt instead, if a waiver covers this very column. One for its origin says nothing of who can read it."""
        finding = self._finding(column, _EXPOSED)
        waiver = finding and self._waivers.reason(finding)
        if self._resolution.is_copy_of_bare_origin(column) and (finding is None or finding.also):
            waiver = self._waivers.reason(lineage.ORIGIN_EXPOSED(reason, table=column.table, column=column.path))
        if not (finding or waiver):
            finding = self._add_finding(
                COLUMN_READABLE,
                column,
                f"{column} holds hidden values and is readable. {reason}",
                "Protect it. If its table is closed in another way, waive `column-readable` with a reason.",
            )
            waiver = self._waivers.reason(finding)
        if waiver:
            return Verdict(Protection.EXEMPT, waiver, exemption=Exemption.WAIVER)
        remedy, _ = split_remedy(finding.remedy if finding else None)
        return Verdict(Protection.READABLE, reason, remedy=remedy)

    def _untraced(self, column: ColumnRef, leaf: Leaf) -> Verdict:
        table = leaf.table
        cause = self._finding(column, _UNTRACED)
        # The finding may be about the script that fills the table, or about the whole manifest.
        if cause is None and table.declared_at:
            cause = self._in_file.get(table.declared_at)
        if cause is None and table.definition.needs_compiling:
            cause = self._of_no_table(lineage.LINEAGE_UNKNOWN)
        if table.blind_spot and table.blind_spot.may_hide:
            return self._unknown(column, f"Its table cannot be traced: {table.blind_spot.reason}.", cause)
        if table.made_by:
            return self._unknown(column, "A job that filled it, or its source, cannot be traced.", cause)
        return self._unknown(column, "Its expression cannot be traced.", cause)

    def _unknown(self, column: ColumnRef, reason: str, cause: Finding | None) -> Verdict:
        if cause is None:
            cause = self._add_finding(
                PROTECTION_UNKNOWN,
                column,
                f"{column} may hold hidden values that are readable. {reason}",
                "Fix any other error here. If the column is safe, waive `protection-unknown` with a reason.",
            )
        return Verdict(Protection.UNKNOWN, reason, waiver=self._waivers.reason(cause))

    def _add_finding(self, code: Code, column: ColumnRef, message: str, advice: str) -> Finding:
        remedy = advice + remedies.waive(code, *column)
        at = self._graph.leaves[column].table.declared_at
        finding = code(message, remedy, table=column.table, column=column.path, at=at)
        self.own_findings.append(finding)
        return finding

    def _only_reads_unknown(self, column: ColumnRef) -> bool:
        """It is unknown for no fault of its own."""
        leaves = self._graph.leaves
        leaf = leaves[column]
        spot = leaf.table.blind_spot
        if leaf.decision.status is not Status.UNKNOWN or (spot and spot.may_hide) or self._finding(column, _UNTRACED):
            return False
        return any(leaves[each.column].decision.status is Status.UNKNOWN for each in self._graph.sources(column))

    def _untraced_further(
        self, columns: Iterable[ColumnRef], known: Mapping[ColumnRef, Verdict]
    ) -> dict[ColumnRef, Verdict]:
        """A waiver holds for the copies of an unknown column too, unless another that is not waived reaches them."""
        reason = "It is made from a column that cannot be traced."
        waiting = dict.fromkeys(column for column in columns if column not in known)

        def readers(column: ColumnRef) -> list[ColumnRef]:
            return [link.copy for link in self._graph.copies(column) if link.copy in waiting]

        unknown = {column: each.waiver for column, each in known.items() if each.status is Protection.UNKNOWN}
        waivers = _spread(unknown, readers)
        waivers |= _spread({column: None for column, waiver in unknown.items() if not waiver}, readers)
        found = {}
        for column in waiting:
            if column in waivers:
                found[column] = Verdict(Protection.UNKNOWN, reason, waiver=waivers[column])
            elif not is_wildcard(column.table):
                found[column] = self._unknown(column, reason, None)
        return found

    def _through_views(
        self, columns: Sequence[ColumnRef], known: Mapping[ColumnRef, Verdict]
    ) -> dict[ColumnRef, Verdict]:
        """A view or a wildcard is as safe as the least safe column that its live definition shows."""
        waiting = set(columns)

        def views(column: ColumnRef) -> list[ColumnRef]:
            return [link.copy for link in self._graph.copies(column) if link.copy in waiting and link.source.is_served]

        found = {}
        for status in (Protection.READABLE, Protection.UNKNOWN, Protection.PROTECTED, Protection.EXEMPT):
            bases = {column: verdict for column, verdict in known.items() if verdict.status is status}
            for column, base in _spread(bases, views).items():
                if column in waiting:
                    waiting.remove(column)
                    found[column] = base._replace(reason=_THROUGH_VIEW.get(status, base.reason), remedy=None)
        for column in filter(waiting.__contains__, columns):
            found[column] = self._without_base(column, self._graph.leaves[column])
        return found

    def _without_base(self, column: ColumnRef, leaf: Leaf) -> Verdict:
        if leaf.live and (leaf.decision.needs_protection or leaf.table.blind_spot):
            return self._unknown(column, "The column that it shows was not found.", None)
        return Verdict(Protection.ABSENT, "As it is defined in BigQuery, it shows no hidden column that exists.")

    def _finding(self, column: ColumnRef, codes: Iterable[Code]) -> Finding | None:
        """The first that is about this column, or about its whole table."""
        for code in codes:
            by_column = self._findings.get((code, column.table), {})
            found = by_column.get(column.path.lower()) or by_column.get(None)
            if found:
                return found
        return None

    def _of_no_table(self, code: Code) -> Finding | None:
        return self._findings.get((code, None), {}).get(None)

    def _tag_name(self, live: LiveColumn) -> str | None:
        info = self._warehouse.find_tag(live.policy_tag) if live.policy_tag else None
        return (info and info.title) or live.policy_tag


def _spread(starts: Mapping[ColumnRef, T], following: Callable[[ColumnRef], list[ColumnRef]]) -> dict[ColumnRef, T]:
    """Each column in reach, with the value of the nearest start."""
    values = dict(starts)
    for column in reachable(starts, following):
        for each in following(column):
            values.setdefault(each, values[column])
    return values
