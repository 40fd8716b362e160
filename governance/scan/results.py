"""From judgements to findings, counts and charts. A family of date shards counts once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from governance.codes import scan as codes
from governance.codes.bigquery import TAG_UNENFORCED
from governance.findings import Finding, Severity, count
from governance.model import Kind, LiveTable, TableRef
from governance.report.model import BarChart
from governance.scan.classifier import Classifier, Confidence
from governance.scan.judge import Judgement, State

_WORST_FIRST = (State.UNPROTECTED, State.UNENFORCED, State.PROTECTED, State.EXEMPT)


@dataclass(slots=True)
class Exposure:
    """A column that anyone with access to its table can read."""

    judgement: Judgement
    kind: Kind
    region: str | None
    tables: list[TableRef]
    """The table or, newest first, those of a family's shards in which it is exposed."""


class Results:
    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self.exposures: dict[Finding, Exposure] = {}
        self.counts: Counter[str] = Counter()
        self.tags_in_use: Counter[str] = Counter()
        self._by_dataset: dict[str, Counter[State]] = {}
        self._by_category: dict[str, Counter[State]] = {}

    def add(self, family: TableRef, members: Iterable[tuple[LiveTable, Iterable[Judgement]]]) -> None:
        worst: dict[str, Judgement] = {}
        exposed: dict[tuple[str, State], Exposure] = {}
        size = 0
        for table, judgements in members:
            size += 1
            self.counts["columns"] += len(table.leaves)
            for each in judgements:
                key = each.path.lower()
                if key not in worst or _WORST_FIRST.index(each.state) < _WORST_FIRST.index(worst[key].state):
                    worst[key] = each
                if each.state in (State.UNPROTECTED, State.UNENFORCED):
                    exposure = exposed.setdefault((key, each.state), Exposure(each, table.kind, table.region, []))
                    exposure.tables.append(table.ref)
        for each in worst.values():
            self.counts[each.state] += 1
            self._by_dataset.setdefault(f"{family.project}.{family.dataset}", Counter())[each.state] += 1
            self._by_category.setdefault(each.verdict.category, Counter())[each.state] += 1
            if each.state is State.PROTECTED and each.tag and each.verdict.category != "other":
                self.tags_in_use[each.tag] += 1
        for exposure in exposed.values():
            self.exposures[self._finding(exposure, family, size)] = exposure

    @property
    def charts(self) -> tuple[BarChart, ...]:
        by = {"dataset": self._by_dataset, "category": self._by_category}
        return tuple(BarChart(f"Protection by {name}", _bars(counts)) for name, counts in by.items() if counts)

    def _finding(self, exposure: Exposure, family: TableRef, size: int) -> Finding:
        judged, tables = exposure.judgement, exposure.tables
        category, confidence, reason = judged.verdict
        table = tables[0] if len(tables) == 1 else family
        name = f"{table}.{judged.path}"
        details: dict[str, Any] = {"category": category, "confidence": confidence.value, "reason": reason}
        details["special_category"] = self._classifier.is_special(category)
        code = codes.UNTAGGED_PII
        severity = Severity.WARNING if confidence is Confidence.LOW else None
        remedy = _remedy(exposure)
        if judged.state is State.UNENFORCED:
            code, severity, remedy = TAG_UNENFORCED, None, "Turn on access control for the taxonomy."
            message = f"{name} has the tag {judged.tag}, which protects nothing: its taxonomy is not enforced."
        elif judged.only_by_sibling and judged.sibling:
            code, message = codes.UNTAGGED_SIBLING, f"{name} is unprotected, but {judged.sibling.column} is protected."
        else:
            noun = self._classifier.noun(category)
            message = f"{name} is unprotected and looks like {noun} ({confidence} confidence): {reason}."
            if judged.sibling:
                message += f" It is protected in {judged.sibling.column.table}."
        if judged.sibling:
            details["protected_in"] = str(judged.sibling.column.table)
        if judged.reads:
            details["reads"] = [str(each) for each in judged.reads]
        if size > 1:
            details |= {"shards": size, "shards_exposed": len(tables), "newest_exposed": tables[0].name}
            message += f" This holds for {len(tables):,} of {count(size, 'date shard')}"
            message += f", the newest of them {tables[0].name}." if len(tables) > 1 else "."
        return code(message, remedy, table=table, column=judged.path, severity=severity, **details)


def _remedy(exposure: Exposure) -> str:
    reads = exposure.judgement.reads
    if reads:
        return f"A view cannot hold a tag. Hide {', '.join(map(str, reads))}, or exempt this column with not_pii."
    if exposure.kind.is_view:
        return "A view cannot hold a tag. Hide the column that it reads, or exempt this one with not_pii."
    if not exposure.kind.holds_tags:
        return "An external table cannot hold a tag. Make it a BigLake table, or exempt the column with not_pii."
    return exposure.judgement.remedy or "Hide it (--suggest writes the rule), or exempt it with not_pii and a reason."


def _bars(counts: dict[str, Counter[State]]) -> dict[str, dict[str, int]]:
    """Those with most to mend come first."""
    labels = sorted(
        counts, key=lambda label: (-counts[label][State.UNPROTECTED] - counts[label][State.UNENFORCED], label)
    )
    return {label: {state.value: counts[label][state] for state in _WORST_FIRST} for label in labels}
