"""Columns that are protected in one table and bare in a related one."""

import re
from bisect import bisect
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from governance.model import ColumnRef, LiveColumn, LiveTable, TableRef
from governance.resolve.resolver import Resolver
from governance.scan.classifier import Classifier
from governance.scan.words import tokens

# Words that tell the copies of a table apart.
_COPY = re.compile(
    r"\d+|v|stg|staging|raw|src|base|int|dim|fct|tmp|temp|copy|clone|backup|bak|bkp|old|new|archive|archived|"
    r"history|hist|snapshot|latest|version|current|final|clean|dev|test|prod|export|daily|intraday"
)


class Sibling(NamedTuple):
    column: ColumnRef
    policy_tag: str | None


class Siblings:
    """Copies of a table are related throughout a project. So are the tables of a dataset, for a distinctive column."""

    def __init__(self, classifier: Classifier, resolver: Resolver) -> None:
        self._classifier = classifier
        self._resolver = resolver
        self._protected: dict[str, dict[tuple[str | None, ...], list[Sibling]]] = {}
        self._by_condition = cache(self._find_by_condition)

    def note(self, table: LiveTable, protected: LiveColumn) -> None:
        known = self._protected.setdefault(protected.key, {})
        sibling = Sibling(ColumnRef(table.ref, protected.path), protected.policy_tag)
        for scope in self._scopes(table, protected):
            # By name, so that the answer does not depend on the order of reading.
            candidates = known.setdefault(scope, [])
            place = bisect(candidates, sibling.column, key=lambda each: each.column)
            if place and not self._resolver.may_inherit(candidates[place - 1].column.table):
                continue
            candidates.insert(place, sibling)
            if not self._resolver.may_inherit(table.ref):
                del candidates[place + 1 :]

    def find(self, table: LiveTable, bare: LiveColumn) -> Sibling | None:
        known = self._protected.get(bare.key)
        if not known:
            return None
        candidates = (each for scope in self._scopes(table, bare) for each in known.get(scope, ()))
        return next((each for each in candidates if bare.key not in self._by_condition(each.column.table)), None)

    def _find_by_condition(self, ref: TableRef) -> set[str]:
        """A tag that comes only from a condition says nothing of other columns with the same name."""
        if not self._resolver.may_inherit(ref):
            return set()
        columns = self._resolver.any_table(ref).table(ref).columns
        return {key for key, column in columns.items() if column.decision.only_by == "condition"}

    def _scopes(self, table: LiveTable, column: LiveColumn) -> Iterator[tuple[str | None, ...]]:
        words = [word.lower() for word in tokens(table.ref.name)]
        stem = " ".join(word for word in words if not _COPY.fullmatch(word))
        if stem:
            yield table.ref.project, None, stem
        else:
            yield table.ref.project, table.ref.dataset, re.sub(r"\d", "0", table.ref.name), None
        if self._classifier.is_distinctive(column.path):
            yield table.ref.project, table.ref.dataset, column.type
