"""A column is judged by where its values come from. Where that is not known, it is judged by its name."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from governance.model import (
    AnyTable,
    Column,
    ColumnRef,
    ColumnSource,
    LiveTable,
    Provenance,
    ResolvedColumn,
    Status,
    TableRef,
)
from governance.reach import reachable
from governance.resolve.resolution import Resolution
from governance.resolve.shards import family_of, is_wildcard
from governance.scan.carry import NUMBERS, TEXT, Carry, Input, Target
from governance.scan.classifier import RANK, Classifier, Confidence, Verdict
from governance.scan.clean import Clean
from governance.scan.markers import rank_verdicts
from governance.sql.values import Use

Sampled = Mapping[TableRef, Mapping[str, Verdict]]
"""What values showed, by family and column key."""


class Personal(NamedTuple):
    verdict: Verdict
    origin: ColumnRef
    """Where the verdict was first made. That may be the column itself."""
    origins: frozenset[ColumnRef]
    """That one, and any others that its values come from."""
    is_altered: bool = False
    by_sample: bool = False
    is_shown: bool = False
    """A marker or a sample shows it, so no SQL can clear it."""


class _Other(Enum):
    CLEAN = auto()
    UNKNOWN = auto()


_Content = Personal | _Other


@dataclass(slots=True)
class _Judged:
    table: AnyTable
    alone: Mapping[str, _Content]
    """By column key, before lineage is weighed."""
    contents: dict[str, _Content]
    clean: Clean
    exempt: set[str]
    """Those that a person says are not personal, and a view's columns that show only those."""
    is_totals: bool = False


class Lineage:
    """Protection plays no part here, since it does not change what a copy holds."""

    def __init__(self, classifier: Classifier, sampled: Sampled) -> None:
        self._classifier = classifier
        self._carry = Carry(classifier)
        self._sampled = sampled
        self._resolution = Resolution({})
        self._judged: dict[TableRef, _Judged] = {}
        self._undeclared: list[TableRef] = []

    def personal(self, ref: TableRef, resolution: Resolution) -> dict[str, Personal]:
        """By column key."""
        self._use(resolution)
        if ref not in self._judged:
            if not any(column.is_output for column in resolution.table(ref).columns.values()):
                return self._personal_alone(self._table(ref))
            self._follow(ref)
        return {key: each for key, each in self._judged[ref].contents.items() if isinstance(each, Personal)}

    def is_personal(self, upstream: ColumnRef) -> bool:
        return isinstance(self._content(upstream), Personal)

    def is_clean(self, upstream: ColumnRef) -> bool:
        return self._content(upstream) is _Other.CLEAN

    def _content(self, column: ColumnRef) -> _Content:
        """As its readers see it. An exemption says that the guess was wrong, and not what the column holds."""
        judged = self._judged.get(column.table)
        content = judged.contents.get(column.path.lower(), _Other.UNKNOWN) if judged else _Other.UNKNOWN
        return _Other.UNKNOWN if isinstance(content, Personal) and self._is_exempt(column) else content

    def _is_exempt(self, column: ColumnRef) -> bool:
        return column.path.lower() in self._judged[column.table].exempt

    def _use(self, resolution: Resolution) -> None:
        """Only the pipeline's tables outlast their resolution, so that memory does not grow with the warehouse."""
        if resolution is not self._resolution:
            self._resolution = resolution
            while self._undeclared:
                del self._judged[self._undeclared.pop()]

    def _table(self, ref: TableRef) -> AnyTable:
        """As it is in BigQuery, with the descriptions that only the pipeline has."""
        live, resolved = self._resolution.live.get(ref), self._resolution.table(ref)
        if live is None:
            return resolved
        described = {
            key: replace(live.columns[key], description=each.description)
            for key, each in resolved.columns.items()
            if each.description and key in live.columns and not live.columns[key].description
        }
        return replace(live, columns={**live.columns, **described}) if described else live

    def _follow(self, start: TableRef) -> None:
        refs = reachable([start], self._unjudged_inputs)[::-1]
        for ref in refs:
            self._judged[ref] = self._judge_alone(self._table(ref))
            if self._resolution.table(ref).definition.provenance is Provenance.FOUND:
                self._undeclared.append(ref)
        # A table may come before one that it reads, as in a cycle. No chain is longer than all their columns.
        for _ in range(sum(len(self._judged[ref].table.columns) for ref in refs)):
            changes = [self._weigh_table(ref) for ref in refs]
            if not any(changes):
                break

    def _unjudged_inputs(self, ref: TableRef) -> Iterator[TableRef]:
        for column in self._resolution.table(ref).columns.values():
            yield from (each.column.table for each in column.sources if each.column.table not in self._judged)

    def _judge_alone(self, table: AnyTable) -> _Judged:
        resolved = self._resolution.table(table.ref)
        exempt = {key for key in table.columns if resolved.decision(key).status is Status.EXEMPT}
        # A wildcard has no types of its own. Its shards speak for it.
        if is_wildcard(table.ref):
            return _Judged(table, {}, {}, Clean(), exempt)
        clean = self._classifier.clean(table)
        alone: dict[str, _Content] = dict.fromkeys(clean.by_name | clean.by_table, _Other.CLEAN)
        alone |= self._personal_alone(table)
        return _Judged(table, alone, dict(alone), clean, exempt)

    def _personal_alone(self, table: AnyTable) -> dict[str, Personal]:
        by_name = self._classifier.classify(table)
        sampled = self._sampled.get(family_of(table.ref), {})
        verdicts, shown = rank_verdicts(table, self._resolution.table(table.ref), by_name, sampled)
        found = {}
        for key, verdict in verdicts.items():
            if key in table.columns:
                own = ColumnRef(table.ref, table.columns[key].path)
                found[key] = Personal(verdict, own, frozenset([own]), by_sample=key in sampled, is_shown=key in shown)
        return found

    def _weigh_table(self, ref: TableRef) -> bool:
        """Whether anything changed."""
        judged = self._judged[ref]
        before = dict(judged.contents), len(judged.exempt), judged.is_totals
        columns = self._resolution.table(ref).columns
        outputs = {key: each for key, each in columns.items() if each.is_output and key in judged.table.columns}
        judged.is_totals = self._is_totals(judged, outputs.values())
        is_view = isinstance(judged.table, LiveTable) and judged.table.kind.is_view
        for key, resolved in outputs.items():
            judged.contents[key] = self._weigh(judged, resolved)
            if is_view and resolved.sources and all(self._is_exempt(each.column) for each in resolved.sources):
                judged.exempt.add(key)
        return (judged.contents, len(judged.exempt), judged.is_totals) != before

    def _is_totals(self, judged: _Judged, outputs: Collection[ResolvedColumn]) -> bool:
        """Whether each row is a group, by the table's names or by its SQL, and nothing in it tells people apart."""
        types = {each.key: judged.table.columns[each.key].type for each in outputs}
        has_count = any(types[each.key] == "INT64" and self._may_be_count(each) for each in outputs)
        if not (judged.clean.is_of_groups or has_count):
            return False
        labels = [
            source.column
            for each in outputs
            for source in each.sources
            if source.use != Use.CONDITION and (each.copied_from or types[each.key] in TEXT)
        ]
        if any(map(self._tells_people_apart, labels)):
            return False
        return judged.clean.is_of_groups or not any(map(self._may_be_key, labels))

    def _may_be_count(self, resolved: ResolvedColumn) -> bool:
        return resolved.is_accounted_for and all(self._judged[each.column.table].is_totals for each in resolved.sources)

    def _tells_people_apart(self, column: ColumnRef) -> bool:
        found = self._content(column)
        if isinstance(found, Personal):
            category = found.verdict.category
            may_be_shared = category == "address" or self._classifier.is_trait(category)
            return found.is_shown or not (may_be_shared and self._classifier.may_label_a_group(column.path))
        return column.path.lower() in self._judged[column.table].clean.person_keys

    def _may_be_key(self, column: ColumnRef) -> bool:
        is_unknown = self._content(column) is _Other.UNKNOWN and self._type(column) in (*TEXT, "INT64", None)
        return is_unknown and not self._classifier.may_label_a_group(column.path)

    def _weigh(self, judged: _Judged, resolved: ResolvedColumn) -> _Content:
        column = judged.table.columns[resolved.key]
        alone = judged.alone.get(column.key, _Other.UNKNOWN)
        own = alone if isinstance(alone, Personal) else None
        is_known = resolved.decision.is_hidden or (own and own.is_shown)
        if judged.is_totals and resolved.is_accounted_for and not is_known:
            # `gender` labels a group, though it may yet be looked up for a person. `SUM(pay)` measures the group.
            if column.type in NUMBERS and not resolved.copied_from:
                return _Other.CLEAN
            if self._classifier.may_label_a_group(column.path):
                return _Other.UNKNOWN
        inherited = list(self._inherited(column, resolved, judged.clean))
        if inherited:
            return self._strongest(inherited, own, resolved)
        if is_known:
            return own or _Other.UNKNOWN
        return _Other.CLEAN if self._is_cleared(column, resolved, own) else alone

    def _inherited(self, column: Column, resolved: ResolvedColumn, clean: Clean) -> Iterator[Personal]:
        contents = ((source, self._content(source.column)) for source in resolved.sources)
        personal = [(source, found) for source, found in contents if isinstance(found, Personal)]
        values = {source.column for source, _ in personal if source.use != Use.CONDITION}
        target = Target(column, resolved, clean, len(values))
        for source, found in personal:
            read = Input(source, self._type(source.column), found.verdict, found.origin.path, found.is_shown)
            is_copy = source.column in resolved.copied_from
            is_carried = self._carry.by_copy if is_copy else self._carry.by_making
            if is_carried(target, read):
                yield _passed_on(found, is_altered=found.is_altered or not is_copy)

    def _strongest(self, inherited: list[Personal], own: Personal | None, resolved: ResolvedColumn) -> Personal:
        candidates = [*inherited, own] if own else inherited
        origins = frozenset[ColumnRef]().union(*(each.origins for each in inherited))
        # Its name may be about the values that come from elsewhere.
        if own and any(self._content(each) is _Other.UNKNOWN for each in resolved.copied_from):
            origins |= own.origins
        best = max(candidates, key=lambda each: self._classifier.rank(each.verdict))
        verdict = best.verdict._replace(is_weak=all(each.verdict.is_weak for each in candidates))
        return best._replace(verdict=verdict, origins=origins, by_sample=all(each.by_sample for each in candidates))

    def _is_cleared(self, column: Column, resolved: ResolvedColumn, own: Personal | None) -> bool:
        """Whether it is a count, a constant, or made of clean values alone."""
        if not resolved.is_accounted_for:
            return False
        values = [each for each in resolved.sources if each.use != Use.CONDITION]
        if own and own.verdict.is_weak and own.verdict.category == "name" and self._is_key(resolved):
            return True
        if own and self._is_looked_up(column, values, own.verdict):
            return False
        if own and self._classifier.is_trait(own.verdict.category):
            # The answer to a test is a fact about a person, whatever is tested. `x IS NULL` has no source at all.
            is_chosen = len(values) < len(resolved.sources)
            if is_chosen or (self._classifier.is_flag(column) and not resolved.copied_from):
                return False
        return all(self._gives_clean_values(each, resolved) for each in values)

    def _is_looked_up(self, column: Column, values: list[ColumnSource], verdict: Verdict) -> bool:
        """A town or a trait is nobody's in a reference table, and somebody's once it is joined to them."""
        classifier = self._classifier
        is_shared = verdict.category in ("address", "location") or classifier.is_trait(verdict.category)
        if not (is_shared and classifier.is_a_persons(column.path)):
            return False
        # A `client_city` that was cleared upstream, or that comes from a table of client firms, is a firm's.
        return any(
            not (self._judged[each.column.table].clean.is_of_parties or classifier.is_a_persons(each.column.path))
            for each in values
        )

    def _is_key(self, resolved: ResolvedColumn) -> bool:
        """`manager_id AS manager` is no name."""
        return bool(resolved.sources) and all(self._classifier.is_key(each.column.path) for each in resolved.sources)

    def _gives_clean_values(self, source: ColumnSource, resolved: ResolvedColumn) -> bool:
        """Anything may be cut out of text, so only a copy of clean text is clean."""
        is_whole = source.column in resolved.copied_from
        return self.is_clean(source.column) and (is_whole or self._type(source.column) not in (*TEXT, None))

    def _type(self, column: ColumnRef) -> str | None:
        known = self._judged[column.table].table.column(column.path)
        return known.type if known else None


def _passed_on(found: Personal, *, is_altered: bool) -> Personal:
    origin = found.origin._replace(table=family_of(found.origin.table))
    if not is_altered:
        return found._replace(verdict=found.verdict._replace(reason=f"it is a copy of {origin}"))
    confidence = min(found.verdict.confidence, Confidence.MEDIUM, key=RANK.__getitem__)
    verdict = found.verdict._replace(confidence=confidence, reason=f"it is made from {origin}")
    return found._replace(verdict=verdict, is_altered=True)
