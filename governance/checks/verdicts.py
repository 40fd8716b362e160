"""The classifier's verdicts, kept between runs. Most tables have not changed, and judging them is slow."""

import json
import marshal
from collections.abc import Iterable
from dataclasses import fields
from functools import cached_property
from hashlib import sha256
from operator import attrgetter

from governance.config.scan import ScanSettings
from governance.files import parse_json
from governance.model import VISIBLE, AnyTable, Column, Decision, ResolvedTable, Status, TableRef
from governance.resolve.cache import Cache
from governance.scan.classifier import Classifier, Confidence, Verdict
from governance.sql.recordings import code_version

_FIELDS_OF_COLUMN = attrgetter(*(each.name for each in fields(Column)))
_WITHOUT_REFERENCES = 2
"""In this version of marshal's format, equal texts give equal bytes. It is four times quicker than repr."""


class CachedClassifier:
    def __init__(self, settings: ScanSettings, cache: Cache) -> None:
        self._settings = settings
        self._cache = cache
        self._context = ("verdicts", code_version(), repr(settings))

    @cached_property
    def _classifier(self) -> Classifier:
        """Its vocabulary is slow to load."""
        return Classifier(self._settings)

    def noun(self, category: str) -> str:
        return self._classifier.noun(category)

    def classify(self, tables: Iterable[ResolvedTable]) -> dict[TableRef, dict[str, Verdict]]:
        """Less the tables with no column that needs a verdict."""
        needed = ((table, _needing_verdicts(table)) for table in tables)
        questions = {self._key(table, only): (table, only) for table, only in needed if only}
        self._cache.read_ahead(questions)
        return {table.ref: self._verdicts(key, table, only) for key, (table, only) in questions.items()}

    def _verdicts(self, key: str, table: AnyTable, only: list[str]) -> dict[str, Verdict]:
        for entry in self._cache.get(key):
            return {column: _verdict(*verdict) for column, verdict in parse_json(entry).items()}
        verdicts = self._classifier.classify(table, set(only))
        self._cache.add(key, json.dumps(verdicts), may_store=True)
        return verdicts

    def _key(self, table: AnyTable, only: list[str]) -> str:
        """Of a table, the classifier reads only the name and the columns."""
        columns = list(map(_FIELDS_OF_COLUMN, table.columns.values()))
        question = (self._context, tuple(table.ref), columns, only)
        return sha256(marshal.dumps(question, _WITHOUT_REFERENCES)).hexdigest()


def is_protected(decision: Decision) -> bool:
    return decision.is_hidden or (decision.protected_upstream and decision.status is not Status.EXEMPT)


def _needing_verdicts(table: ResolvedTable) -> list[str]:
    """Any other column is neither counted nor reported."""
    return [
        key
        for key, column in table.columns.items()
        if not column.optional
        or column.declared_at
        or (column.decision is not VISIBLE and is_protected(column.decision))
    ]


def _verdict(category: str, confidence: str, reason: str, is_weak: bool) -> Verdict:
    return Verdict(category, Confidence(confidence), reason, is_weak)
