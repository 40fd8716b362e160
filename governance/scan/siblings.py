"""Columns that are protected in one table and bare in a related one."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from governance.model import ColumnRef, LiveColumn, LiveTable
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

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self._protected: dict[str, dict[tuple[str | None, ...], Sibling]] = {}

    def note(self, table: LiveTable, protected: LiveColumn) -> None:
        known = self._protected.setdefault(protected.key, {})
        sibling = Sibling(ColumnRef(table.ref, protected.path), protected.policy_tag)
        for scope in self._scopes(table, protected):
            # The least by name, so that the answer does not depend on the order of reading.
            if scope not in known or sibling.column < known[scope].column:
                known[scope] = sibling

    def find(self, table: LiveTable, bare: LiveColumn) -> Sibling | None:
        known = self._protected.get(bare.key)
        if not known:
            return None
        return next((known[scope] for scope in self._scopes(table, bare) if scope in known), None)

    def _scopes(self, table: LiveTable, column: LiveColumn) -> Iterator[tuple[str | None, ...]]:
        words = [word.lower() for word in tokens(table.ref.name)]
        stem = " ".join(word for word in words if not _COPY.fullmatch(word))
        if stem:
            yield table.ref.project, None, stem
        else:
            yield table.ref.project, table.ref.dataset, re.sub(r"\d", "0", table.ref.name), None
        if self._classifier.is_distinctive(column.path):
            yield table.ref.project, table.ref.dataset, column.type
