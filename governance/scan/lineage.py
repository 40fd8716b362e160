"""A column is judged by where its values come from. Where that is not known, it is judged by its name."""

from collections.abc import Iterator, Mapping
from enum import Enum, auto
from typing import NamedTuple

from governance.model import AnyTable, Column, ColumnRef, ColumnSource, Provenance, ResolvedColumn, TableRef
from governance.reach import reachable
from governance.resolve.resolution import Resolution
from governance.resolve.shards import family_of, is_wildcard
from governance.scan.classifier import RANK, Classifier, Confidence, Verdict
from governance.scan.markers import marked
from governance.sql.values import Use

_TEXT = ("STRING", "BYTES", "JSON")
_NUMBERS = ("INT64", "FLOAT64", "NUMERIC", "BIGNUMERIC")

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


class _Judged(NamedTuple):
    table: AnyTable
    alone: Mapping[str, _Content]
    """By column key, before lineage is weighed."""
    contents: dict[str, _Content]


class Lineage:
    """Protection and exemptions play no part here, since neither changes what a copy holds."""

    def __init__(self, classifier: Classifier, sampled: Sampled) -> None:
        self._classifier = classifier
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
        judged = self._judged.get(column.table)
        return judged.contents.get(column.path.lower(), _Other.UNKNOWN) if judged else _Other.UNKNOWN

    def _use(self, resolution: Resolution) -> None:
        """Only the pipeline's tables outlast their resolution, so that memory does not grow with the warehouse."""
        if resolution is not self._resolution:
            self._resolution = resolution
            while self._undeclared:
                del self._judged[self._undeclared.pop()]

    def _table(self, ref: TableRef) -> AnyTable:
        return self._resolution.live.get(ref) or self._resolution.table(ref)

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
        alone: dict[str, _Content] = {}
        # A wildcard has no types of its own. Its shards speak for it.
        if not is_wildcard(table.ref):
            alone |= dict.fromkeys(self._classifier.clean(table), _Other.CLEAN)
            alone |= self._personal_alone(table)
        return _Judged(table, alone, dict(alone))

    def _personal_alone(self, table: AnyTable) -> dict[str, Personal]:
        by_name = self._classifier.classify(table)
        sampled = self._sampled.get(family_of(table.ref), {})
        shown = {**sampled, **marked(by_name, table, self._resolution.table(table.ref))}
        found = {}
        for key, verdict in (by_name | shown).items():
            if key in table.columns:
                own = ColumnRef(table.ref, table.columns[key].path)
                found[key] = Personal(verdict, own, frozenset([own]), by_sample=key in sampled, is_shown=key in shown)
        return found

    def _weigh_table(self, ref: TableRef) -> bool:
        """Whether anything changed."""
        table, alone, contents = self._judged[ref]
        before = dict(contents)
        for key, resolved in self._resolution.table(ref).columns.items():
            if resolved.is_output and key in table.columns:
                contents[key] = self._weigh(table.columns[key], resolved, alone.get(key, _Other.UNKNOWN))
        return contents != before

    def _weigh(self, column: Column, resolved: ResolvedColumn, alone: _Content) -> _Content:
        own = alone if isinstance(alone, Personal) else None
        inherited = list(self._inherited(column, resolved))
        if inherited:
            return self._strongest(inherited, own, resolved)
        if resolved.decision.is_hidden or (own and own.is_shown):
            return own or _Other.UNKNOWN
        return _Other.CLEAN if self._is_cleared(column, resolved, own) else alone

    def _inherited(self, column: Column, resolved: ResolvedColumn) -> Iterator[Personal]:
        for source in resolved.sources:
            found = self._content(source.column)
            if not isinstance(found, Personal) or self._is_mere_number(column, source, found):
                continue
            origin = found.origin._replace(table=family_of(found.origin.table))
            is_copy = source.column in resolved.copied_from
            if is_copy and not found.is_altered:
                yield found._replace(verdict=found.verdict._replace(reason=f"it is a copy of {origin}"))
            elif is_copy or self._gives_away(column, resolved, source, found):
                confidence = min(found.verdict.confidence, Confidence.MEDIUM, key=RANK.__getitem__)
                verdict = Verdict(found.verdict.category, confidence, f"it is made from {origin}")
                yield found._replace(verdict=verdict, is_altered=True)

    def _is_mere_number(self, column: Column, source: ColumnSource, found: Personal) -> bool:
        """Raw tables often hold numbers as text. Once SQL has cast one, it is seen to be no name, or to be a count."""
        is_cast = column.type in _NUMBERS and self._type(source.column) == "STRING"
        if not is_cast or found.is_shown:
            return False
        return not self._classifier.may_be_number(found.origin.path, found.verdict.category)

    def _gives_away(self, column: Column, resolved: ResolvedColumn, source: ColumnSource, found: Personal) -> bool:
        """Whether a value that is made from a personal one is personal too. The length of an email is not."""
        keeps_type = column.type is not None and column.type == self._type(source.column)
        if source.keys or not (keeps_type or column.type in _TEXT) or self._classifier.is_summary(column.path):
            return False
        is_only_source = all(each.column == source.column for each in resolved.sources)
        if source.use == Use.HASHED:
            # A hash of several columns is a surrogate key.
            return is_only_source
        if source.use == Use.CONDITION:
            # A label for each code of a religion is the religion.
            return is_only_source and self._classifier.is_trait(found.verdict.category)
        return source.use == Use.COMPUTED

    def _strongest(self, inherited: list[Personal], own: Personal | None, resolved: ResolvedColumn) -> Personal:
        candidates = [*inherited, own] if own else inherited
        origins = frozenset[ColumnRef]().union(*(each.origins for each in inherited))
        # Its name may be about the values that come from elsewhere.
        if own and any(self._content(each) is _Other.UNKNOWN for each in resolved.copied_from):
            origins |= own.origins
        best = max(candidates, key=lambda each: self._classifier.rank(each.verdict))
        return best._replace(origins=origins, by_sample=all(each.by_sample for each in candidates))

    def _is_cleared(self, column: Column, resolved: ResolvedColumn, own: Personal | None) -> bool:
        """Whether it is a count, a constant, or made of clean values alone."""
        if not resolved.is_accounted_for:
            return False
        values = [each for each in resolved.sources if each.use != Use.CONDITION]
        if own and self._classifier.is_trait(own.verdict.category):
            # The answer to a test is a fact about a person, whatever is tested. `x IS NULL` has no source at all.
            is_chosen = len(values) < len(resolved.sources)
            if is_chosen or (self._classifier.is_flag(column) and not resolved.copied_from):
                return False
        return all(self._gives_clean_values(each, resolved) for each in values)

    def _gives_clean_values(self, source: ColumnSource, resolved: ResolvedColumn) -> bool:
        """Anything may be cut out of text, so only a copy of clean text is clean."""
        is_whole = source.column in resolved.copied_from
        return self.is_clean(source.column) and (is_whole or self._type(source.column) not in (*_TEXT, None))

    def _type(self, column: ColumnRef) -> str | None:
        known = self._judged[column.table].table.column(column.path)
        return known.type if known else None
