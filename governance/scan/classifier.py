"""Which columns look like personal data, from their names, types, surroundings and descriptions."""

import re
from typing import NamedTuple

from governance.config.scan import Confidence, ScanSettings, VocabularySettings
from governance.model import AnyTable, Column, ancestors
from governance.scan import vocabulary
from governance.scan.fragments import FRAGMENTS, first_fragment
from governance.scan.names import NameReader, Reading, Subject
from governance.scan.records import Members, RecordContext, RecordReader, beside
from governance.scan.topics import Topics
from governance.scan.vocabulary import Noun, Role
from governance.scan.weighing import HIGH, LOW, MEDIUM, weigh

__all__ = ["Classifier", "Confidence", "Verdict"]

RANK = {LOW: 0, MEDIUM: 1, HIGH: 2}

# The lookahead only makes it quicker.
_MARKED = re.compile(
    r"(?=[ps])(?:\bpii\b|personally identifi|personal (?:data|information)|special category)", re.IGNORECASE
)
_DENIED = re.compile(
    r"\b(?:no|not|non|never|without|free of|false|whether|remov\w+|exclud\w+)\b|n't|-free", re.IGNORECASE
)


class Verdict(NamedTuple):
    category: str
    confidence: Confidence
    reason: str
    """A clause that can follow "because"."""


class Classifier:
    def __init__(self, settings: ScanSettings) -> None:
        self._vocabulary = vocabulary.load(settings.vocabulary)
        self._names = NameReader(self._vocabulary)
        self._records = RecordReader(self._vocabulary, self._names)
        self._method = settings.classifier
        self._min_rank = RANK[settings.min_confidence]
        # A new word can split a run-together name differently, which must not lose what was found without it.
        plain = VocabularySettings(organisations=settings.vocabulary.organisations)
        is_extended = settings.vocabulary.terms or settings.vocabulary.people
        self._built_in = Classifier(settings.model_copy(update={"vocabulary": plain})) if is_extended else None

    def classify(self, table: AnyTable) -> dict[str, Verdict]:
        """The leaves that look personal, by Column.key. Protection and exemptions are the caller's to weigh."""
        verdicts = {} if self._method == "fragments" else self._by_context(table)
        if self._method != "context":
            for column in table.leaves:
                fragment = None if column.key in verdicts else first_fragment(column.path)
                if fragment:
                    verdicts[column.key] = Verdict(FRAGMENTS[fragment], MEDIUM, f'its name contains "{fragment}"')
        found = {key: verdict for key, verdict in verdicts.items() if RANK[verdict.confidence] >= self._min_rank}
        return self._built_in.classify(table) | found if self._built_in else found

    def noun(self, category: str) -> str:
        """A category in words, such as "an email address"."""
        known = self._vocabulary.categories.get(category)
        return known.noun if known else "personal data"

    def is_special(self, category: str) -> bool:
        known = self._vocabulary.categories.get(category)
        return bool(known and known.special)

    def is_named_for(self, path: str, category: str) -> bool:
        """Whether the name has a term of this category, whoever it belongs to."""
        return any(term.category.name == category for term in self._names.read(path).terms)

    def is_about_things(self, table: AnyTable) -> bool:
        """Whether its name says that its rows are something other than people."""
        subject = self._names.subject(self._names.table_words(table.ref.name))
        return subject is not None and subject.noun is not Noun.PERSON

    def is_distinctive(self, path: str) -> bool:
        """Whether the name would mean the same in any table: unlike `id`, or `postcode`, which depends on its owner."""
        reading = self._names.read(path)
        if reading.terms or all(word in self._vocabulary.roles for word in reading.words):
            return False
        return len(reading.words) > 1 or reading.words[0] not in self._vocabulary.nouns

    def _by_context(self, table: AnyTable) -> dict[str, Verdict]:
        table_words = self._names.table_words(table.ref.name)
        every_word = set(table_words)
        by_parent: dict[str, Members] = {"": []}
        for column in table.columns.values():
            parent, _, name = column.path.rpartition(".")
            reading = self._names.read(name)
            every_word.update(reading.words)
            if column.type != "STRUCT":
                by_parent.setdefault(parent, []).append((column, reading))
        records = {"": self._records.read(table_words, None, by_parent[""])}
        paths = {path for parent in by_parent for path in (parent, *ancestors(parent))} - {""}
        for path in sorted(paths):  # A record sorts before those inside it.
            outer, _, name = path.rpartition(".")
            words = self._names.read(name).words
            every_word.update(words)
            records[path] = self._records.read(words, records[outer], by_parent.get(path, []))
        topics = Topics(self._vocabulary, every_word)
        verdicts = {}
        for parent, members in by_parent.items():
            record = records[parent]
            for column, reading in members:
                verdict = self._by_terms(column, reading, record)
                if not verdict or verdict.confidence is LOW:
                    verdict = self._without_terms(column, reading, record, topics) or verdict
                if verdict:
                    verdicts[column.key] = verdict
        return verdicts

    def _by_terms(self, column: Column, reading: Reading, record: RecordContext) -> Verdict | None:
        if not (reading.matches or column.description or record.is_term):
            return None
        if reading.words == (*record.words, "id") and any(term.category.trait for term in reading.terms):
            # The key of `nationalities` is nobody's nationality.
            return None
        described, owner = self._names.read_description(column.description) if column.description else (None, None)
        best = self._best(reading, column, record, owner, "its name says")
        if not best and record.is_term:
            joined = self._with_record(reading, record)
            if joined:
                best = self._best(joined, column, record, owner, f"its {record.where} and name say")
        if described and (not best or best.confidence is LOW):
            best = self._by_description(column, reading, described, record, owner) or best
        return best

    def _with_record(self, reading: Reading, record: RecordContext) -> Reading | None:
        """A name that says nothing without its record or table, such as "phone.number" or "allergies.code"."""
        words = reading.words
        is_table = record.where == "table"
        if is_table and not (len(words) == 1 and words[0] in self._vocabulary.generic):
            return None
        if reading.terms and words[-1] != "name" and not is_table:
            return None
        joined = self._names.read_words(record.words if words == record.words[-1:] else record.words + words)
        if not joined.matches or joined.matches[0].has_suffix:
            return None
        # With nobody in it, `allergies` is a mere list of them.
        is_list = is_table and not (record.among_people or record.tied_to_people)
        return None if is_list and any(term.category.trait for term in joined.terms) else joined

    def _without_terms(self, column: Column, reading: Reading, record: RecordContext, topics: Topics) -> Verdict | None:
        person_word = self._names.person_word(reading)
        if person_word and self._vocabulary.categories["name"].fits(column.type):
            return Verdict("name", MEDIUM, f'its name is a word for a person ("{person_word}")')
        if record.special and column.type == "BOOL" and self._names.is_fact(reading):
            reason = f'it is a flag, and its {record.where} says "{record.special.text}"'
            return Verdict(record.special.category.name, MEDIUM, reason)
        found = topics.find(column, reading, record)
        return found and Verdict(found[0].name, MEDIUM, found[1])

    def _by_description(
        self, column: Column, name: Reading, described: Reading, record: RecordContext, owner: Subject | None
    ) -> Verdict | None:
        text = column.description or ""
        last = self._vocabulary.roles.get(name.words[-1]) if name.words else None
        if last not in (Role.PROCESS, Role.DEGREE, Role.AGGREGATE):
            found = self._best(described, column, record, owner, "its description says")
            if found and found.confidence is not LOW:
                return found._replace(confidence=MEDIUM)
        marked = _MARKED.search(text)
        if marked and not _DENIED.search(text):
            return Verdict("other", MEDIUM, f'its description says "{marked[0]}"')
        return None

    def _best(
        self, reading: Reading, column: Column, record: RecordContext, owner: Subject | None, source: str
    ) -> Verdict | None:
        best = None
        for match in reading.matches:
            weight = match.term.category.fits(column.type) and weigh(match, record, owner)
            if not weight:
                continue
            confidence, why = weight
            if best is None or RANK[confidence] > RANK[best.confidence]:
                reason = f'{source} "{match.term.text}"'
                if why and why != beside(column.path):
                    reason += f" and {why}"
                best = Verdict(match.term.category.name, confidence, reason)
        return best
