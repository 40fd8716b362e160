"""Whether a column that reads a personal one is personal too."""

from typing import NamedTuple

from governance.model import Column, ColumnSource, ResolvedColumn
from governance.scan.classifier import Classifier, Verdict
from governance.scan.clean import Clean
from governance.sql.values import Use

TEXT = ("STRING", "BYTES", "JSON")
NUMBERS = ("INT64", "FLOAT64", "NUMERIC", "BIGNUMERIC")


class Target(NamedTuple):
    """The column that reads."""

    column: Column
    resolved: ResolvedColumn
    clean: Clean
    """Of its table."""
    personal_values: int
    """How many personal columns it takes values from."""


class Input(NamedTuple):
    """A personal column that it reads."""

    source: ColumnSource
    type: str | None
    verdict: Verdict
    origin_path: str
    is_shown: bool


class Carry:
    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier

    def by_copy(self, target: Target, read: Input) -> bool:
        """A copy is personal, unless the SQL's author has shown that the guess at its origin was wrong."""
        if read.is_shown:
            return True
        is_outweighed = read.verdict.is_weak and target.column.key in target.clean.nobodys
        return not (is_outweighed or self._is_cast_away(target.column, read))

    def by_making(self, target: Target, read: Input) -> bool:
        """Whether a value that is made from a personal one gives it away. The length of an email does not."""
        column, source, verdict = target.column, read.source, read.verdict
        keeps_type = column.type is not None and column.type == read.type
        can_hold = keeps_type or column.type in (*TEXT, "GEOGRAPHY") or source.use == Use.HASHED
        if not can_hold or source.keys or self._is_member(column, read):
            return False
        is_joined = source.use == Use.COMPUTED and column.type not in NUMBERS
        if is_joined and target.personal_values > 1:
            # Even weak guesses bear each other out, as a pair of coordinates does.
            return self.by_copy(target, read)
        if verdict.is_weak or self._classifier.is_summary(column.path):
            return False
        if any(each.column != source.column for each in target.resolved.sources):
            # Joined text still holds its parts. A hash of several columns is a key, and a number is a measure.
            return is_joined
        if source.use == Use.CONDITION:
            # A label for each code of a religion is the religion, whereas a band of ages is no age.
            return self._classifier.is_trait(verdict.category) and verdict.category != "birth"
        if source.use == Use.COMPUTED:
            # It is named for the part that is cut out, as `area_code` is.
            is_part = self._classifier.is_impersonal(column.path)
            return not is_part or self._classifier.is_named_for(column.path, verdict.category)
        return source.use == Use.HASHED

    def _is_cast_away(self, column: Column, read: Input) -> bool:
        """Raw tables often hold numbers as text. Once SQL has cast one, it is seen to be no name, or to be a count."""
        is_cast = column.type in NUMBERS and read.type == "STRING"
        return is_cast and not self._classifier.may_be_number(read.origin_path, read.verdict.category)

    def _is_member(self, column: Column, read: Input) -> bool:
        """One member of a JSON document is not the whole, so its own name must speak for it."""
        is_document = self._classifier.is_document
        return is_document(read.source.column.path, read.type) and not is_document(column.path, column.type)
