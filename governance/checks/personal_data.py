"""Declared columns that look like personal data, judged by the classifier that `scan` uses."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from governance.checks.places import declaration
from governance.checks.verdicts import CachedClassifier, is_protected
from governance.codes.scan import UNTAGGED_PII
from governance.config import Config
from governance.findings import Finding, Severity, count
from governance.model import Decision, ResolvedColumn, ResolvedTable, ResolvedTables, Status
from governance.report.waivers import Waivers
from governance.resolve.cache import Cache
from governance.scan.classifier import Verdict
from governance.scan.markers import rank_verdicts


class _Suspect(NamedTuple):
    table: ResolvedTable
    column: ResolvedColumn
    verdict: Verdict


class PersonalData:
    def __init__(self, tables: ResolvedTables, config: Config, cache: Cache) -> None:
        self._classifier = CachedClassifier(config.scan, cache)
        self._bare: list[_Suspect] = []
        self.by_category = defaultdict[str, Counter[str]](lambda: Counter(protected=0, unprotected=0))
        by_name = self._classifier.classify(tables.values())
        for table in tables.values():
            ranked = rank_verdicts(table, table, by_name.get(table.ref, {}), by_sample={})
            for key, verdict in ranked.verdicts.items():
                state = _state(table.decision(key))
                if state == "protected" or not table.columns[key].optional:
                    self.by_category[verdict.category][state] += 1
                if state == "unprotected" and table.columns[key].declared_at:
                    self._bare.append(_Suspect(table, table.columns[key], verdict))
        cache.save()

    def findings(self, waivers: Waivers) -> Iterator[Finding]:
        """A column is cheapest to hide in the pull request that adds it, before it holds any data."""
        # Grouped apart, so that a waiver for one table cannot silence its copies in others.
        by_waiver: dict[bool, list[_Suspect]] = {False: [], True: []}
        for suspect in self._bare:
            by_waiver[bool(waivers.reason(self._finding(suspect)))].append(suspect)
        for suspects in by_waiver.values():
            yield from (self._finding(*group) for group in _by_line_to_edit(suspects))

    def _finding(self, origin: _Suspect, *copies: _Suspect) -> Finding:
        table, column, verdict = origin
        others = {each.table.ref for each in copies if not each.column.optional} - {table.ref}
        # A column with no line, such as one that a package generates, can be reached only by a rule.
        has_line = column.declared_at and column.declared_at.line
        how = (has_line and table.definition.how_to_hide) or "Give it `hidden: true` in a rule"
        return UNTAGGED_PII(
            f"{table.ref}.{column.path} is not hidden, but looks like {self._classifier.noun(verdict.category)}: "
            f"{verdict.reason}." + (f" It is in {count(len(others), 'more table')}." if others else ""),
            f"{how} or, if it is not personal data, say why with `not_pii` in a rule.",
            table=table.ref,
            column=column.path,
            at=column.declared_at,
            # Only a name or a marker suggests it, which is no reason to stop a merge unless the team says so.
            severity=Severity.WARNING,
            category=verdict.category,
            confidence=verdict.confidence,
        )


def _state(decision: Decision) -> str:
    if decision.status is Status.EXEMPT:
        return "exempt"
    return "protected" if is_protected(decision) else "unprotected"


def _by_line_to_edit(suspects: list[_Suspect]) -> list[list[_Suspect]]:
    """Group the columns that one edit would hide. Each group starts with the column to name."""
    suspects = sorted(suspects, key=lambda each: (each.column.optional, not each.table.definition.is_main_output))
    lines = {(each.table.ref, each.column.key): declaration(each.table, each.column) for each in suspects}
    upstream: dict[Hashable, Hashable] = {}

    def origin(line: Hashable) -> Hashable:
        while line in upstream:
            # Skipping a step each time keeps long chains cheap.
            upstream[line] = upstream.get(upstream[line], upstream[line])
            line = upstream[line]
        return line

    # Hiding a column also hides what is made from it.
    for table, column, _ in suspects:
        own = lines[table.ref, column.key]
        for source in column.sources:
            theirs = lines.get((source.column.table, source.column.path.lower()))
            if theirs and own not in upstream and origin(theirs) != own:
                upstream[own] = theirs
    groups: dict[Hashable, list[_Suspect]] = {}
    for each in sorted(suspects, key=lambda each: lines[each.table.ref, each.column.key] in upstream):
        groups.setdefault(origin(lines[each.table.ref, each.column.key]), []).append(each)
    return list(groups.values())
