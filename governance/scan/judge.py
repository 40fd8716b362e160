"""One table at a time: which columns are personal, and what protects each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache
from itertools import groupby

from governance.bigquery.warehouse import Warehouse
from governance.codes.lineage import LINEAGE_UNKNOWN
from governance.findings import Finding, Severity
from governance.model import ColumnRef, Decision, LiveColumn, LiveTable, Reason, Status, TableRef
from governance.resolve.resolution import Resolution
from governance.resolve.resolver import Resolver
from governance.resolve.shards import family_of
from governance.resolve.views import StoredColumn, view_bases
from governance.scan.classifier import Classifier, Confidence, Verdict
from governance.scan.markers import with_markers
from governance.scan.siblings import Sibling, Siblings
from governance.tag_names import TagInfo

_TAGGED = Verdict("other", Confidence.MEDIUM, "somebody protected it")


class State(StrEnum):
    PROTECTED = "protected"
    UNENFORCED = "unenforced"
    UNPROTECTED = "unprotected"
    EXEMPT = "exempt"


@dataclass(frozen=True, slots=True)
class Judgement:
    path: str
    state: State
    verdict: Verdict
    tag: str | None = None
    """If protected, the resource name of its tag. If unenforced, the display name, or None if it is not found."""
    sibling: Sibling | None = None
    only_by_sibling: bool = False
    by_sample: bool = False
    reads: tuple[ColumnRef, ...] = ()
    """For a view's column: where to put the tag."""
    remedy: str | None = None
    """For a column that is hidden already, and only lacks its tag."""
    is_public: bool = False
    """Its tag is enforced, but everyone is a reader."""


_ByTable = dict[TableRef, dict[str, Judgement]]


class Judge:
    def __init__(self, classifier: Classifier, resolver: Resolver, warehouse: Warehouse) -> None:
        self._classifier = classifier
        self._resolver = resolver
        self._warehouse = warehouse
        self._is_public = cache(lambda tag: bool(warehouse.taxonomies.readers([tag])[tag].public))
        self._siblings = Siblings(classifier, resolver)
        self.sampled: dict[TableRef, dict[str, Verdict]] = {}
        """What values showed, by family and column key."""
        self.untraced_views: dict[TableRef, Finding] = {}

    def note(self, table: LiveTable) -> None:
        """Every table is noted before any is judged."""
        for column in table.leaves:
            if self._is_protected(column):
                self._siblings.note(table, column)

    def families(
        self, tables: Iterable[LiveTable]
    ) -> Iterator[tuple[TableRef, Iterator[tuple[LiveTable, Resolution]]]]:
        return groupby(self._resolver.each(tables), lambda resolved: family_of(resolved[0].ref))

    def has_hits(self, outline: LiveTable) -> bool:
        """Whether a table, of which only the column names are known, needs a closer look."""
        if self._resolver.may_inherit(outline.ref):
            return True
        return any(any(self.judge(*resolved)) for resolved in self._resolver.each([outline]))

    def unsuspected(self, table: LiveTable, resolution: Resolution) -> list[LiveColumn]:
        """The leaves that only their values could give away."""
        judged = {each.path for each in self.judge(table, resolution)}
        resolved = resolution.table(table.ref)
        unjudged = (column for column in table.leaves if column.path not in judged)
        return [column for column in unjudged if resolved.decision(column.key).status is not Status.EXEMPT]

    def judge(self, table: LiveTable, resolution: Resolution) -> Iterator[Judgement]:
        resolved = resolution.table(table.ref)
        by_name = with_markers(self._classifier.classify(table), table, resolved)
        sampled = self.sampled.get(family_of(table.ref), {})
        judged_bases: _ByTable = {}
        for column in table.leaves:
            key, path = column.key, column.path
            decision = resolved.decision(key)
            verdict = by_name.get(key) or sampled.get(key) or _by_decision(decision)
            unenforced = self._unenforced_tag(column)
            if column.is_protected and not unenforced:
                yield Judgement(path, State.PROTECTED, verdict or _TAGGED, column.policy_tag)
                continue
            if decision.status is Status.EXEMPT:
                if verdict:
                    yield Judgement(path, State.EXEMPT, verdict)
                continue
            if unenforced:
                is_public = unenforced.enforced
                yield Judgement(path, State.UNENFORCED, verdict or _TAGGED, unenforced.title, is_public=is_public)
                continue
            if table.kind.is_view:
                bases = self._bases(table, column, resolution)
                if bases is not None:
                    yield from self._by_bases(column, decision, by_name.get(key), bases, resolution, judged_bases)
                    continue
            sibling = self._siblings.find(table, column)
            if verdict:
                by_sample = key in sampled and key not in by_name
                remedy = self._remedy(table, decision)
                yield Judgement(path, State.UNPROTECTED, verdict, sibling=sibling, by_sample=by_sample, remedy=remedy)
            elif sibling:
                verdict = Verdict("other", Confidence.MEDIUM, f"{sibling.column} is protected")
                yield Judgement(path, State.UNPROTECTED, verdict, sibling=sibling, only_by_sibling=True)

    def _remedy(self, table: LiveTable, decision: Decision) -> str | None:
        if not decision.needs_protection:
            return None
        if self._resolver.is_in_scope(table.ref):
            return "Run `governance sync`."
        return "Name the table in full in a rule, as no source declares it. Then run `governance sync`."

    def _bases(self, view: LiveTable, column: LiveColumn, resolution: Resolution) -> list[StoredColumn] | None:
        """None where a view's column can be judged only by its name."""
        resolved = resolution.table(view.ref)
        if resolved.blind_spot:
            self._note_untraced(
                view, f"by its column names alone, as it cannot be traced: {resolved.blind_spot.reason}"
            )
            return None
        bases, untraced = view_bases(resolution, ColumnRef(view.ref, column.path))
        if any(self._is_protected(base.column) for base in bases):
            return bases
        if untraced:
            self._note_untraced(view, f"partly by its column names, as it reads {untraced}, which is untraced")
            return None
        own = resolved.column(column.path)
        is_constant = own is not None and not own.sources and not resolved.skip_sql_lineage
        return bases if bases or is_constant else None

    def _note_untraced(self, view: LiveTable, how: str) -> None:
        finding = LINEAGE_UNKNOWN(f"{view.ref} is judged {how}.", table=view.ref, severity=Severity.WARNING)
        self.untraced_views.setdefault(view.ref, finding)

    def _by_bases(
        self,
        column: LiveColumn,
        decision: Decision,
        by_name: Verdict | None,
        bases: list[StoredColumn],
        resolution: Resolution,
        judged: _ByTable,
    ) -> Iterator[Judgement]:
        """A view's column is as protected, and as personal, as what it reads."""
        verdict = by_name or _by_decision(decision)
        if any(self._is_protected(base.column) for base in bases):
            yield Judgement(column.path, State.PROTECTED, verdict or _TAGGED)
            return
        # A rule for one shard holds for its family, so the newest stands for all.
        oldest_first = sorted(bases, key=lambda base: base.table.ref)
        newest = {(family_of(base.table.ref), base.column.key): base for base in oldest_first}.values()
        suspects = [base for base in newest if decision.is_hidden or base.decision.status is not Status.EXEMPT]
        bare: dict[ColumnRef, Judgement] = {}
        for table, read, _ in suspects:
            if table.ref not in judged:
                judged[table.ref] = {each.path.lower(): each for each in self.judge(table, resolution)}
            # A count or a flag made from an email is not an email.
            if read.key in judged[table.ref] and (verdict or column.type in (read.type, "STRING", "JSON")):
                bare[ColumnRef(table.ref, read.path)] = judged[table.ref][read.key]
        if bare:
            origin, first = next(iter(bare.items()))
            verdict = by_name or first.verdict._replace(reason=f"it reads {origin}")
            yield replace(
                first, path=column.path, state=State.UNPROTECTED, verdict=verdict, tag=None, reads=tuple(bare)
            )
            return
        if verdict is None:
            return
        # The view's name for it still counts if the base table's name says nothing: `c7 AS email`.
        unnamed = tuple(
            ColumnRef(base.table.ref, base.column.path)
            for base in suspects
            if decision.is_hidden or not self._is_cleared(base, verdict)
        )
        if unnamed or decision.is_hidden:
            yield Judgement(column.path, State.UNPROTECTED, verdict, reads=unnamed)
        elif bases and not suspects:
            yield Judgement(column.path, State.EXEMPT, verdict)

    def _is_cleared(self, base: StoredColumn, verdict: Verdict) -> bool:
        """Its own table is the better context: schools.postcode stays a school's in a view of pupils."""
        is_named = self._classifier.is_named_for(base.column.path, verdict.category)
        return is_named and self._classifier.is_about_things(base.table)

    def _is_protected(self, column: LiveColumn) -> bool:
        return column.is_protected and not self._unenforced_tag(column)

    def _unenforced_tag(self, column: LiveColumn) -> TagInfo | None:
        """The column's tag, if that is all it has and it is not found, is not enforced or is open to everyone."""
        if not column.policy_tag or column.other_protection:
            return None
        info = self._warehouse.verify_tag(column.policy_tag)
        if info is None:
            return TagInfo(column.policy_tag, None, enforced=False)
        return None if info.enforced and not self._is_public(column.policy_tag) else info


def _by_decision(decision: Decision) -> Verdict | None:
    if not decision.is_hidden or decision.reason is Reason.LIVE:
        return None
    if decision.reason in (Reason.DECLARED, Reason.RECORD):
        return Verdict("other", Confidence.HIGH, "the config hides it")
    return Verdict("other", Confidence.HIGH, f"it holds values of {decision.chain[0]}, which is hidden")
