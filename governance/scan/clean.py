"""What a table's names show is not personal. That clears the copies of a column, and can outweigh a weak guess."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from governance.model import Column
from governance.scan.names import Reading
from governance.scan.records import WITHOUT_PEOPLE, About, RecordContext
from governance.scan.vocabulary import KINDS, Noun, Role, Strength, Vocabulary

# Not gazetteers, since a table of these may as well list something else.
_MAY_BE_AREAS = frozenset(["department", "departement", "kreis", "iris"])


@dataclass(slots=True)
class Clean:
    """Each is a set of column keys. Of `c7` nothing is known, so it is in none."""

    by_name: set[str] = field(default_factory=set)
    """Such as `store_phone` and `email_domain`, in any table."""
    by_table: set[str] = field(default_factory=set)
    """Such as `stores.phone`, or the `address` of a contract on a blockchain."""
    nobodys: set[str] = field(default_factory=set)
    """Those that outweigh a weak guess: named for an organisation, or with no person in their table."""
    person_keys: set[str] = field(default_factory=set)
    is_of_groups: bool = False
    """Each row is a total, a code or an area."""
    is_of_parties: bool = False
    """It is named for people or firms, so it is no reference table."""


class CleanReader:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary

    def note(self, clean: Clean, column: Column, reading: Reading, record: RecordContext) -> None:
        """For a column that does not look personal."""
        words = [word for word in reading.words if not word.isdigit()]
        is_own_key = words == ["id"] and record.about is About.PEOPLE
        if is_own_key or column.path == record.person_key:
            clean.person_keys.add(column.key)
        if not words or words[-1] in self._vocabulary.containers:
            return
        nouns = {self._vocabulary.nouns.get(word) for word in words}
        is_nobodys_table = record.about in WITHOUT_PEOPLE and not record.person_key
        # `staff_wages` has been passed over, whereas `manager_c7` is not known.
        if Noun.PERSON in nouns and not (is_nobodys_table and reading.matches):
            return
        by_name = self._says_what_it_holds(words, nouns) or _ends_harmlessly(reading)
        by_table = record.about in WITHOUT_PEOPLE and (reading.terms or any(len(word) > 3 for word in words))
        if Noun.IMPERSONAL in nouns or (by_table and is_nobodys_table) or (by_name and not record.has_people):
            clean.nobodys.add(column.key)
        # A list of diagnoses or of towns is looked up to say something of a person.
        if record.about is About.CODES or (self.is_of_groups(record) and self.is_shared_by_many(reading)):
            return
        if by_name:
            clean.by_name.add(column.key)
        if by_table:
            clean.by_table.add(column.key)

    def is_of_groups(self, record: RecordContext) -> bool:
        if record.about is About.ORGANISATIONS and record.named:
            return record.named.word in ("zone", "area") or self._is_area([record.named.word])
        return record.about in (About.TOTALS, About.CODES)

    def is_of_parties(self, record: RecordContext) -> bool:
        named = record.named
        return named is not None and (named.noun is Noun.PERSON or named.word in self._vocabulary.firms)

    def is_shared_by_many(self, reading: Reading) -> bool:
        """A trait or an area, as against a street or a phone."""
        is_area = self._is_area(reading.words) or not _MAY_BE_AREAS.isdisjoint(reading.words)
        return is_area or any(term.category.trait for term in reading.terms)

    def _is_area(self, words: Sequence[str]) -> bool:
        return "postal" in words or bool(self._vocabulary.gazetteers.intersection(words) - {"street", "bank"})

    def _says_what_it_holds(self, words: list[str], nouns: set[Noun | None]) -> bool:
        vocabulary = self._vocabulary
        if vocabulary.roles.get(words[-1]) in (Role.PROCESS, Role.AGGREGATE) or words[-1] in KINDS:
            return True
        # `product_name` says what it holds, whereas `order_city` may be the buyer's.
        is_a_things = Noun.THING in nouns and vocabulary.dealings.isdisjoint(words[:-1])
        return Noun.IMPERSONAL in nouns or is_a_things


def _ends_harmlessly(reading: Reading) -> bool:
    """As `token_address` and `job_family` do."""
    harmless = (term.words for term in reading.terms if term.strength is Strength.HARMLESS)
    return any(reading.words[-len(words) :] == words for words in harmless)
