"""The verdict on one column, from its name, its description and the record that it is in."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from governance.config.scan import Confidence
from governance.model import Column
from governance.scan.names import NameReader, Reading, Subject, TermMatch
from governance.scan.reasons import name_says, place_says
from governance.scan.records import WITHOUT_PEOPLE, About, RecordContext, beside
from governance.scan.signs import CONTACT_DETAILS
from governance.scan.topics import Topics
from governance.scan.vocabulary import KINDS, Noun, Role, Strength, Vocabulary
from governance.scan.weighing import HIGH, LOW, MEDIUM, is_weak, weigh

RANK = {LOW: 0, MEDIUM: 1, HIGH: 2}

# The lookahead only makes it quicker.
_MARKED = re.compile(
    r"(?=[ps])(?:\bpii\b|personally identifi|personal (?:data|information)|special category)", re.IGNORECASE
)
_DENIED = re.compile(
    r"\b(?:no|not|non|never|without|free of|false|whether|remov\w+|exclud\w+)\b|n't|-free", re.IGNORECASE
)
_KEY = re.compile(r"(?:[\w']+ ){0,3}(?:id|identifier|key|uuid)\b", re.IGNORECASE)
_ORGANISATIONS_HAVE = frozenset(["name", "address", "location", "phone", "financial"])


class Verdict(NamedTuple):
    category: str
    confidence: Confidence
    reason: str
    """A clause that can follow "because"."""
    is_weak: bool = False
    """It could as well be an organisation's or a thing's, so the name or the table of a copy can outweigh it."""


class Context(NamedTuple):
    record: RecordContext
    topics: Topics


class VerdictReader:
    def __init__(self, vocabulary: Vocabulary, names: NameReader) -> None:
        self._vocabulary = vocabulary
        self._names = names

    def read(self, column: Column, reading: Reading, context: Context) -> Verdict | None:
        record = context.record
        verdict = self._by_terms(column, reading, context)
        if not verdict or verdict.confidence is LOW:
            verdict = self._without_terms(column, reading, context) or verdict
        if verdict and (self._is_count(column, verdict, record) or self._is_of_a_group(column, verdict, record)):
            return None
        return verdict

    def _is_of_a_group(self, column: Column, verdict: Verdict, record: RecordContext) -> bool:
        """In a table of schools, `staff_wages` is a sum and `pupils_with_asthma` is a count."""
        if record.about not in WITHOUT_PEOPLE or record.person_key or verdict.confidence is LOW:
            return False
        if verdict.category != "financial" and not self._vocabulary.is_trait(verdict.category):
            return False
        return record.about is About.TOTALS or self._names.has_plural(column.path)

    def _is_count(self, column: Column, verdict: Verdict, record: RecordContext) -> bool:
        name = column.path.rpartition(".")[2]
        # Raw tables often hold numbers as text.
        is_totalled = not record.signs.totalled.isdisjoint(self._names.read(name).words[-1:])
        if not (column.type in ("INT64", None) or is_totalled) or not self._names.is_count(name):
            return False
        if self._vocabulary.is_trait(verdict.category):
            # A person's own count of convictions is still theirs.
            return not record.has_people
        # With no type, `emails` may be a list of them.
        return column.type == "INT64"

    def _by_terms(self, column: Column, reading: Reading, context: Context) -> Verdict | None:
        record = context.record
        if not (reading.matches or column.description or record.is_term):
            return None
        is_own_key = reading.words in ((*record.words, "id"), (*record.words, "key"))
        if is_own_key and any(term.category.trait for term in reading.terms):
            # The key of `nationalities` is nobody's nationality.
            return None
        described, owner = self._names.read_description(column.description) if column.description else (None, None)
        if owner and owner.noun is Noun.IMPERSONAL and self.is_described_as_an_organisations(column, reading):
            return None
        best = self._best(reading.matches, column, context, owner, "its name", column.path)
        if not best and record.is_term:
            joined = self._with_record(reading, record)
            if joined:
                text = " ".join((*record.words, column.path))
                best = self._best(joined.matches, column, context, owner, f"its name with its {record.where}'s", text)
        if described and (not best or best.confidence is LOW):
            best = self._by_description(column, reading, described, context, owner) or best
        return best

    def is_described_as_an_organisations(self, column: Column, reading: Reading) -> bool:
        """As `client_name` is by "The name of the company". No description outweighs `surname` or `email`."""
        if not (column.description and reading.matches):
            return False
        described, owner = self._names.read_description(column.description)
        if owner is None or owner.noun is not Noun.IMPERSONAL:
            return False
        # "The manager of the store" is a person.
        if self._vocabulary.has_person(described.words):
            return False
        said = _ORGANISATIONS_HAVE.intersection(term.category.name for term in described.terms)
        return all(
            each.term.category.name in said and each.term.strength < Strength.CERTAIN for each in reading.matches
        )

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

    def _without_terms(self, column: Column, reading: Reading, context: Context) -> Verdict | None:
        record = context.record
        person_word = self._names.person_word(reading)
        if person_word and self._holds_a_name(column, person_word, context):
            return Verdict("name", MEDIUM, f"{name_says(column.path, person_word)}, which is a person", is_weak=True)
        if record.special and column.type == "BOOL" and self._names.is_fact(reading):
            reason = f'it is a flag, and its {record.where} is about "{record.special.text}"'
            return Verdict(record.special.category.name, MEDIUM, reason)
        found = context.topics.find(column, reading, record)
        if found is None:
            return None
        category, reason = found
        return Verdict(category.name, MEDIUM, reason, is_weak=not record.has_people)

    def _holds_a_name(self, column: Column, person_word: str, context: Context) -> bool:
        if _KEY.match(column.description or "") or context.topics.names_a_thing(person_word, context.record):
            return False
        return self._vocabulary.categories["name"].fits(column.type)

    def _by_description(
        self, column: Column, name: Reading, described: Reading, context: Context, owner: Subject | None
    ) -> Verdict | None:
        text = column.description or ""
        matches = [each for each in described.matches if self._is_supported(each, name, owner)]
        found = self._best(matches, column, context, owner, "its description", text)
        if found and found.confidence is not LOW:
            return found._replace(confidence=MEDIUM)
        marked = _MARKED.search(text)
        if marked and not _DENIED.search(text):
            return Verdict("other", MEDIUM, f'its description says "{marked[0]}"')
        return None

    def _is_supported(self, match: TermMatch, name: Reading, owner: Subject | None) -> bool:
        """Whether a term in a description is what the column holds, and no stray word."""
        category = match.term.category
        last = name.words[-1] if name.words else ""
        if match.has_suffix or self._vocabulary.roles.get(last) in (Role.PROCESS, Role.DEGREE, Role.AGGREGATE):
            return False
        if any(each.term.category is category for each in name.matches):
            return True
        if match.term.strength is Strength.CERTAIN:
            return True
        if last == "id" and match.term.strength is Strength.AMONG_PEOPLE:
            return False  # A key's description says what it points to.
        if owner and owner.noun is Noun.PERSON:
            # "The health of the customer" and "the name of the payer" say too little.
            return match.term.strength is not Strength.OWNED or (category.name == "name" and not owner.is_party)
        if owner and category.name not in CONTACT_DETAILS:
            return False  # "The address of the page"
        is_a_things = any(self._vocabulary.nouns.get(word) in (Noun.THING, Noun.IMPERSONAL) for word in name.words)
        is_aspect = last in KINDS
        return match.term.strength is Strength.USUAL and not (match.has_qualifier or is_a_things or is_aspect)

    def _best(
        self,
        matches: Iterable[TermMatch],
        column: Column,
        context: Context,
        owner: Subject | None,
        place: str,
        text: str,
    ) -> Verdict | None:
        """`text` is what the terms were found in, and `place` is what a reason calls it."""
        best = None
        for match in matches:
            weight = match.term.category.fits(column.type) and weigh(match, context.record, owner)
            if not weight or context.topics.has_other_sense(match, context.record):
                continue
            confidence, why = weight
            if best is None or RANK[confidence] > RANK[best.confidence]:
                reason = place_says(place, text, match.term.text)
                if why and why != beside(column.path):
                    reason += f" and {why}"
                weak = confidence is not HIGH and is_weak(match, context.record)
                best = Verdict(match.term.category.name, confidence, reason, weak)
        return best
