"""The classifier's verdicts, kept between runs. Most tables have not changed, and judging them is slow."""

import json
import marshal
from dataclasses import fields
from hashlib import sha256
from operator import attrgetter

from governance.config.scan import ScanSettings
from governance.model import AnyTable, Column
from governance.resolve.cache import Cache
from governance.scan.classifier import Classifier, Confidence, Verdict
from governance.sql.recordings import code_version

_FIELDS_OF_COLUMN = attrgetter(*(each.name for each in fields(Column)))
_WITHOUT_REFERENCES = 2
"""In this version of marshal's format, equal texts give equal bytes. It is four times quicker than repr."""


class CachedClassifier:
    def __init__(self, settings: ScanSettings, cache: Cache) -> None:
        self._classifier = Classifier(settings)
        self._cache = cache
        self._context = ("verdicts", code_version(), repr(settings))
        self.noun = self._classifier.noun

    def classify(self, table: AnyTable, only: set[str]) -> dict[str, Verdict]:
        key = self._key(table, only)
        for entry in self._cache.get(key):
            return {column: _verdict(*verdict) for column, verdict in json.loads(entry).items()}
        verdicts = self._classifier.classify(table, only)
        self._cache.add(key, json.dumps(verdicts), may_store=True)
        return verdicts

    def _key(self, table: AnyTable, only: set[str]) -> str:
        """Of a table, the classifier reads only the name and the columns."""
        columns = list(map(_FIELDS_OF_COLUMN, table.columns.values()))
        question = (self._context, tuple(table.ref), columns, sorted(only))
        return sha256(marshal.dumps(question, _WITHOUT_REFERENCES)).hexdigest()


def _verdict(category: str, confidence: str, reason: str, is_weak: bool) -> Verdict:
    return Verdict(category, Confidence(confidence), reason, is_weak)
