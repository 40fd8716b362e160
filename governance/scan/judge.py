"""One table at a time: which columns are personal, and what protects each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from itertools import groupby

from governance.bigquery.warehouse import Warehouse
from governance.codes.lineage import LINEAGE_UNKNOWN
from governance.findings import Finding, Severity
from governance.model import ColumnRef, Decision, LiveColumn, LiveTable, Reason, Status, TableRef
from governance.plan.protection import hidden_columns, overruled_tags, tag_fault
from governance.resolve.resolution import Resolution
from governance.resolve.resolver import Resolver
from governance.resolve.shards import family_of
from governance.resolve.views import StoredColumn, view_bases
from governance.scan.classifier import Classifier, Confidence, Verdict
from governance.scan.lineage import Lineage, Personal, Sampled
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
    origins: frozenset[ColumnRef] = frozenset()
    """Where its values start. That may be the column itself."""


class Judge:
    def __init__(self, classifier: Classifier, resolver: Resolver, warehouse: Warehouse) -> None:
        self._classifier = classifier
        self._resolver = resolver
        self._warehouse = warehouse
        self._is_public = cache(lambda tag: bool(warehouse.taxonomies.readers([tag])[tag].public))
        self._siblings = Siblings(classifier, resolver)
        self._lineage = Lineage(classifier, {})
        self.has_seen_protection = False
        self.untraced_views: dict[TableRef, Finding] = {}
        self.overruled: dict[TableRef, list[Finding]] = {}
        """Where a governance tag with no known policy takes precedence over a policy tag."""

    def note(self, table: LiveTable) -> None:
        """Every table is noted before any is judged."""
        for column in table.leaves:
            if self._is_protected(column):
                self._siblings.note(table, column)
                self.has_seen_protection = True

    def start_again(self, sampled: Sampled) -> None:
        """What was judged so far went by outlines, or without the values."""
        self._lineage = Lineage(self._classifier, sampled)

    def families(
        self, tables: Iterable[LiveTable]
    ) -> Iterator[tuple[TableRef, Iterator[tuple[LiveTable, Resolution]]]]:
        return groupby(self._resolver.each(tables), lambda resolved: family_of(resolved[0].ref))

    def may_inherit(self, ref: TableRef) -> bool:
        return self._resolver.may_inherit(ref)

    def with_hits(self, outlines: Iterable[LiveTable]) -> Iterator[TableRef]:
        """Those that need a closer look, of tables that only a bulk read has shown."""
        return (table.ref for table, each in self._resolver.each(outlines) if any(self.judge(table, each)))

    def unsuspected(self, table: LiveTable, resolution: Resolution) -> list[LiveColumn]:
        """The leaves that only their values could give away."""
        judged = {each.path for each in self.judge(table, resolution)}
        resolved = resolution.table(table.ref)
        unjudged = (column for column in table.leaves if column.path not in judged)
        return [column for column in unjudged if resolved.decision(column.key).status is not Status.EXEMPT]

    def judge(self, table: LiveTable, resolution: Resolution) -> Iterator[Judgement]:
        resolved = resolution.table(table.ref)
        personal = self._lineage.personal(table.ref, resolution)
        if any(column.governance_tag for column in table.leaves):
            hidden = hidden_columns([resolved], {table.ref: table}, ())
            self.overruled[table.ref] = list(overruled_tags(hidden, self._warehouse.find_tag))
        for column in table.leaves:
            decision = resolved.decision(column.key)
            found = personal.get(column.key) or _by_decision(table, column, decision)
            judgement = self._by_setting(column, decision, found) or self._bare(table, column, found, resolution)
            if judgement:
                yield judgement

    def _by_setting(self, column: LiveColumn, decision: Decision, found: Personal | None) -> Judgement | None:
        """For a column that has a protection, or an exemption."""
        verdict = found.verdict if found else _TAGGED
        if self._is_protected(column):
            return Judgement(column.path, State.PROTECTED, verdict, column.policy_tag)
        if decision.status is Status.EXEMPT:
            return Judgement(column.path, State.EXEMPT, verdict) if found else None
        unenforced = self._unenforced_tag(column)
        if unenforced:
            return Judgement(column.path, State.UNENFORCED, verdict, unenforced.title, is_public=unenforced.enforced)
        return None

    def _bare(
        self, table: LiveTable, column: LiveColumn, found: Personal | None, resolution: Resolution
    ) -> Judgement | None:
        decision = resolution.table(table.ref).decision(column.key)
        if decision.status is Status.EXEMPT:
            return None
        bases = self._bases(table, column, resolution) if table.kind.is_view else None
        if bases is not None:
            return self._by_bases(column, decision, found, bases)
        sibling = self._siblings.find(table, column)
        if found is None:
            return sibling and _by_sibling(column, sibling)
        return _unprotected(column, found, sibling, remedy=self._remedy(table, decision))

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
        found: Personal | None,
        bases: list[StoredColumn],
    ) -> Judgement | None:
        """A view holds no copy, so its column is as protected, or as exempt, as what it reads."""
        if any(self._is_protected(base.column) for base in bases):
            return Judgement(column.path, State.PROTECTED, found.verdict if found else _TAGGED)
        # A rule for one shard holds for its family, so the newest stands for all.
        oldest_first = sorted(bases, key=lambda base: base.table.ref)
        newest = {(family_of(base.table.ref), base.column.key): base for base in oldest_first}.values()
        suspects = [base for base in newest if decision.is_hidden or base.decision.status is not Status.EXEMPT]
        siblings = {_place(base): self._siblings.find(base.table, base.column) for base in suspects}
        if found is None:
            alike = (_place(base) for base in suspects if column.type in (base.column.type, "STRING", "JSON"))
            related = tuple(filter(siblings.get, alike))
            sibling = siblings[related[0]] if related else None
            return sibling and _by_sibling(column, sibling, related)
        if bases and not suspects:
            return Judgement(column.path, State.EXEMPT, found.verdict)
        reads = self._to_hide(suspects)
        return _unprotected(column, found, siblings[reads[0]] if reads else None, reads=reads)

    def _to_hide(self, bases: list[StoredColumn]) -> tuple[ColumnRef, ...]:
        """Those that are personal. Failing that, any that may be, as in `c7 AS email`."""
        places = list(map(_place, bases))
        known = [_place(base) for base in bases if base.decision.is_hidden or self._lineage.is_personal(_place(base))]
        return tuple(known or [each for each in places if not self._lineage.is_clean(each)] or places)

    def _is_protected(self, column: LiveColumn) -> bool:
        return column.is_protected and not self._unenforced_tag(column)

    def _unenforced_tag(self, column: LiveColumn) -> TagInfo | None:
        """The column's tag, if that is all it has and it is not found, is not enforced or is open to everyone."""
        if not column.policy_tag or column.other_protection:
            return None
        info = self._warehouse.verify_tag(column.policy_tag)
        # A governance tag that overrules it has a finding of its own.
        fault = tag_fault(column.policy_tag, info, governance_tag=None)
        if fault is None and not self._is_public(column.policy_tag):
            return None
        return info or TagInfo(column.policy_tag, None, enforced=False)


def _place(base: StoredColumn) -> ColumnRef:
    return ColumnRef(base.table.ref, base.column.path)


def _unprotected(
    column: LiveColumn,
    found: Personal,
    sibling: Sibling | None,
    *,
    reads: tuple[ColumnRef, ...] = (),
    remedy: str | None = None,
) -> Judgement:
    return Judgement(
        column.path,
        State.UNPROTECTED,
        found.verdict,
        sibling=sibling,
        by_sample=found.by_sample,
        reads=reads,
        remedy=remedy,
        origins=found.origins,
    )


def _by_sibling(column: LiveColumn, sibling: Sibling, reads: tuple[ColumnRef, ...] = ()) -> Judgement:
    verdict = Verdict("other", Confidence.MEDIUM, f"{sibling.column} is protected")
    return Judgement(column.path, State.UNPROTECTED, verdict, sibling=sibling, only_by_sibling=True, reads=reads)


def _by_decision(table: LiveTable, column: LiveColumn, decision: Decision) -> Personal | None:
    if not decision.is_hidden or decision.reason is Reason.LIVE:
        return None
    if decision.reason in (Reason.DECLARED, Reason.RECORD):
        origin, reason = ColumnRef(table.ref, column.path), "the config hides it"
    else:
        origin, reason = decision.chain[0], f"it holds values of {decision.chain[0]}, which is hidden"
    return Personal(Verdict("other", Confidence.HIGH, reason), origin, frozenset([origin]))
