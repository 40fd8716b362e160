"""From judgements to findings, counts and charts. A family of date shards counts once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from governance.codes import scan as codes
from governance.codes.access import TAG_PUBLIC
from governance.codes.bigquery import TAG_UNENFORCED
from governance.codes.copies import COPY_EXPOSED
from governance.codes.lineage import LINEAGE_UNKNOWN
from governance.findings import Finding, Severity, count, first_few
from governance.model import ColumnRef, Kind, LiveTable, MadeBy, Reason, ResolvedTable, Status, TableRef
from governance.report.model import BarChart
from governance.resolve.mirrors import OriginLabels
from governance.resolve.shards import family_of
from governance.scan.baseline import Known
from governance.scan.classifier import Classifier, Confidence
from governance.scan.judge import Judgement, State

_WORST_FIRST = (State.UNPROTECTED, State.UNENFORCED, State.PROTECTED, State.EXEMPT)
HIDE_IT = "Hide it (--suggest writes the rule), or exempt it with not_pii and a reason."


@dataclass(slots=True)
class Exposure:
    """A column that anyone with access to its table can read."""

    judgement: Judgement
    kind: Kind
    region: str | None
    tables: list[TableRef]
    """The table or, newest first, those of a family's shards in which it is exposed."""
    is_hidden: bool = False
    """It is no guess: the config hides it, it holds hidden values, or someone has tagged it."""
    made_by: MadeBy | None = None
    owners: tuple[str, ...] = ()
    rows: int | None = None

    @property
    def column(self) -> ColumnRef:
        """A rule for one date shard holds for its whole family."""
        return ColumnRef(self.tables[0], self.judgement.path)

    @property
    def origins(self) -> list[ColumnRef]:
        """The other columns that its values come from, with a family of shards as one."""
        others = self.judgement.origins - {self.column}
        return sorted({each._replace(table=family_of(each.table)) for each in others})


class Results:
    def __init__(
        self,
        classifier: Classifier,
        baseline: Collection[Known],
        origin_labels: OriginLabels,
        rows: Callable[[TableRef], int | None],
    ) -> None:
        self._classifier = classifier
        self._origin_labels = origin_labels
        self._rows = lru_cache(maxsize=1)(rows)
        self._in_baseline = {(known.table, known.column) for known in baseline}
        self.protected_by_hand: set[tuple[TableRef, str]] = set()
        """The baseline's columns, by family and key, that have a protection that the config does not ask for."""
        self.untraced: dict[TableRef, Finding] = {}
        self.exposures: dict[Finding, Exposure] = {}
        self.counts: Counter[str] = Counter()
        self.tags_in_use: Counter[str] = Counter()
        self._by_dataset: dict[str, Counter[State]] = {}
        self._by_category: dict[str, Counter[State]] = {}

    def add(self, family: TableRef, members: Iterable[tuple[LiveTable, ResolvedTable, Iterable[Judgement]]]) -> None:
        worst: dict[str, Judgement] = {}
        exposed: dict[tuple[str, State], Exposure] = {}
        size = 0
        for table, resolved, judgements in members:
            size += 1
            self.counts["columns"] += len(table.leaves)
            self._note_untraced(family, table, resolved)
            for each in judgements:
                key = each.path.lower()
                decision = resolved.decision(key)
                if decision.reason is Reason.LIVE and (family, key) in self._in_baseline:
                    self.protected_by_hand.add((family, key))
                if key not in worst or _WORST_FIRST.index(each.state) < _WORST_FIRST.index(worst[key].state):
                    worst[key] = each
                if each.state in (State.UNPROTECTED, State.UNENFORCED):
                    exposure = exposed.setdefault((key, each.state), Exposure(each, table.kind, table.region, []))
                    self._note_table(exposure, table, resolved)
        for each in worst.values():
            self.counts[each.state] += 1
            self._by_dataset.setdefault(f"{family.project}.{family.dataset}", Counter())[each.state] += 1
            self._by_category.setdefault(each.verdict.category, Counter())[each.state] += 1
            if each.state is State.PROTECTED and each.tag and each.verdict.category != "other":
                self.tags_in_use[each.tag] += 1
        for exposure in exposed.values():
            self.exposures[self._finding(exposure, family, size)] = exposure

    def _note_table(self, exposure: Exposure, table: LiveTable, resolved: ResolvedTable) -> None:
        decision = resolved.decision(exposure.judgement.path)
        exposure.tables.append(table.ref)
        exposure.is_hidden |= decision.is_hidden
        if decision.reason is Reason.INHERITED:
            exposure.made_by = exposure.made_by or resolved.made_by
        if not exposure.owners:
            owners = resolved.owners or self._origin_labels.owners_of(table)
            exposure.owners = tuple(dict.fromkeys(owner.id for owner in owners))
        # BigQuery does not count the rows of a view or of an external table.
        rows = self._rows(table.ref) if table.kind in (Kind.TABLE, Kind.SNAPSHOT) else None
        if rows is not None:
            exposure.rows = (exposure.rows or 0) + rows

    def _note_untraced(self, family: TableRef, table: LiveTable, resolved: ResolvedTable) -> None:
        """Only a table that stores values: BigQuery enforces tags through a view, whatever its SQL."""
        if table.kind.is_view or family in self.untraced:
            return
        bare = (leaf for leaf in table.leaves if not leaf.is_protected)
        unknown = [leaf.path for leaf in bare if resolved.decision(leaf.key).status is Status.UNKNOWN]
        spot = resolved.blind_spot
        if unknown and (spot is None or spot.hidden_input):
            self.untraced[family] = LINEAGE_UNKNOWN(
                f"{table.ref} may hold hidden values in {first_few(unknown, 3)}, as not all of its SQL can be traced.",
                "Run `governance plan`, which says how to settle it.",
                table=table.ref,
                at=resolved.declared_at,
            )

    @property
    def charts(self) -> tuple[BarChart, ...]:
        by = {"dataset": self._by_dataset, "category": self._by_category}
        return tuple(BarChart(f"Protection by {name}", _bars(counts)) for name, counts in by.items() if counts)

    def _finding(self, exposure: Exposure, family: TableRef, size: int) -> Finding:
        judged, tables = exposure.judgement, exposure.tables
        category, confidence, reason, _ = judged.verdict
        table = tables[0] if len(tables) == 1 else family
        name = f"{table}.{judged.path}"
        details: dict[str, Any] = {"category": category, "confidence": confidence.value, "reason": reason}
        details["special_category"] = self._classifier.is_special(category)
        code = codes.UNTAGGED_PII
        severity = Severity.WARNING if confidence is Confidence.LOW and not exposure.is_hidden else None
        remedy = _remedy(exposure)
        if judged.state is State.UNENFORCED and judged.tag is None:
            code, severity, remedy = codes.TAG_UNVERIFIED, Severity.ERROR, HIDE_IT
            message = f"{name} has a policy tag that was not found, so nothing is known to protect it."
        elif judged.is_public:
            code, severity, remedy = TAG_PUBLIC, None, "Take that grant away. `governance explain` shows where it is."
            message = (
                f"{name} has the tag {judged.tag}, which lets everyone read its values, or a part or hash of them."
            )
        elif judged.state is State.UNENFORCED:
            code, severity, remedy = TAG_UNENFORCED, None, "Turn on access control for the taxonomy."
            message = f"{name} has the tag {judged.tag}, which protects nothing: its taxonomy is not enforced."
        elif exposure.made_by:
            code, remedy = COPY_EXPOSED, "Drop the table, or run `governance sync` with its dataset in copies.protect."
            message = f"{name} is a readable copy of hidden values, made by {exposure.made_by}."
            details |= exposure.made_by.details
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
        if exposure.origins:
            details["origins"] = [str(each) for each in exposure.origins]
        if exposure.owners:
            details["owners"] = list(exposure.owners)
        if exposure.rows is not None:
            details["rows"] = exposure.rows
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
    return exposure.judgement.remedy or HIDE_IT


def _bars(counts: dict[str, Counter[State]]) -> dict[str, dict[str, int]]:
    """Those with most to mend come first."""
    labels = sorted(
        counts, key=lambda label: (-counts[label][State.UNPROTECTED] - counts[label][State.UNENFORCED], label)
    )
    return {label: {state.value: counts[label][state] for state in _WORST_FIRST} for label in labels}
