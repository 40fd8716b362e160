"""Puts a scan's findings in the order to work through them."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace

from governance.codes import scan as codes
from governance.findings import Finding, Severity
from governance.model import ColumnRef, TableRef
from governance.report.queue import Item, Queue, QueuedTable
from governance.resolve.shards import family_of
from governance.scan.classifier import Classifier
from governance.scan.results import HIDE_IT, Exposure
from governance.scan.rules import RuleWriter

QUEUED = (codes.UNTAGGED_PII, codes.UNTAGGED_SIBLING)
_REMEDY = "Hide each column, or exempt it with not_pii and a reason. --suggest and --format html write the rules."

_Group = list[tuple[Finding, Exposure]]
"""An origin and its copies. If the origin is not reported, one of the copies leads."""


class QueueBuilder:
    def __init__(self, exposures: Mapping[Finding, Exposure], classifier: Classifier, writer: RuleWriter) -> None:
        self._exposures = {_identity(finding): exposure for finding, exposure in exposures.items()}
        self._classifier = classifier
        self._writer = writer

    def build(self, findings: Iterable[Finding]) -> Queue | None:
        """From the findings that the baseline and the waivers have left."""
        by_table: dict[TableRef, list[_Group]] = {}
        for group in sorted(self._groups(findings), key=self._urgency, reverse=True):
            by_table.setdefault(family_of(group[0][1].column.table), []).append(group)
        tables = tuple(self._table(family, groups) for family, groups in by_table.items())
        return Queue(tables, _REMEDY, self._writer.default_tag) if tables else None

    def _groups(self, findings: Iterable[Finding]) -> list[_Group]:
        groups: dict[Hashable, _Group] = {}
        for finding in findings:
            if finding.code in QUEUED:
                exposure = self._exposures[_identity(finding)]
                groups.setdefault((_origins(exposure), exposure.is_hidden), []).append((finding, exposure))
        for group in groups.values():
            group.sort(key=_position)
        return list(groups.values())

    def _urgency(self, group: _Group) -> tuple[bool, tuple[bool, int], int, int]:
        """What is known to be hidden is no guess, so it comes before all else."""
        _, lead = group[0]
        rows = sum(exposure.rows or 0 for _, exposure in group)
        return lead.is_hidden, self._classifier.rank(lead.judgement.verdict), rows, len(group)

    def _table(self, family: TableRef, groups: list[_Group]) -> QueuedTable:
        leads = [group[0][1] for group in groups]
        bare = {table for lead in leads for table in lead.tables}
        rows = max((lead.rows for lead in leads if lead.rows is not None), default=None)
        ref = family if len(bare) > 1 else max(bare)
        return QueuedTable(ref, max(bare), leads[0].owners, rows, tuple(map(self._item, groups)))

    def _item(self, group: _Group) -> Item:
        (finding, lead), *copies = group
        to_hide = [rule for _, exposure in group for rule in self._writer.to_hide(exposure)]
        return Item(
            finding,
            tuple(copy for copy, _ in copies),
            self._classifier.noun(lead.judgement.verdict.category),
            lead.is_hidden,
            finding.remedy if lead.is_hidden or finding.remedy != HIDE_IT else None,
            tuple(dict.fromkeys(to_hide)),
            tuple(self._writer.to_exempt(exposure) for _, exposure in group),
        )


def _identity(finding: Finding) -> Finding:
    """A team may give it another severity."""
    return replace(finding, severity=Severity.ERROR)


def _origins(exposure: Exposure) -> frozenset[ColumnRef]:
    """Columns go together only if they share all their origins, since a decision on one does not settle another."""
    origins = exposure.judgement.origins or [exposure.column]
    return frozenset(ColumnRef(family_of(table), path.lower()) for table, path in origins)


def _position(member: tuple[Finding, Exposure]) -> tuple[bool, bool]:
    _, exposure = member
    return exposure.column not in exposure.judgement.origins, exposure.kind.is_view
