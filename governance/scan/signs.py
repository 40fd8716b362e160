"""What the columns of a table or a record show of its rows, before any of them is judged."""

from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from governance.model import Column
from governance.scan.names import NameReader, Reading, TermMatch
from governance.scan.vocabulary import KINDS, Noun, Role, Strength, Vocabulary
from governance.scan.words import Words

CONTACT_DETAILS = frozenset(["email", "phone"])
# A source may declare no types.
_NUMBERS = frozenset(["INT64", "FLOAT64", "NUMERIC", "BIGNUMERIC", None])
_IDENTITIES = frozenset(["name", "official-id"])
# A school has a gender and a horse has a date of birth, but neither has one of these.
_ONLY_HUMAN = _IDENTITIES | {"nationality", "ethnicity", "family"}
_OF_A_PERSON = _ONLY_HUMAN | {"birth", "gender"}
_TIES_TO_A_PERSON = frozenset(["online-id", "location", "email"])
_OWN_NAMES = (("first", "name"), ("last", "name"), ("surname",))
_TOTALS = frozenset(["total", "count", "sum", "avg", "average", "pct", "percent"])
_BODIES = frozenset(["organisation", "company", "business", "agency", "institution", "establishment", "firm"])

Members = list[tuple[Column, Reading]]


@dataclass(slots=True)
class Signs:
    """A text is the path of a column that shows the sign."""

    person: str | None = None
    """Something that only a person has, and that is not that of a manager or an author."""
    categories: set[str] = field(default_factory=set)
    """Those of all such columns."""
    has_own_name: bool = False
    subjects_name: str | None = None
    """Such as `customer_name`."""
    person_key: str | None = None
    party_key: str | None = None
    """A key to what may be a person or an organisation, such as `recipient_id`."""
    patient_key: str | None = None
    tie: str | None = None
    """A weaker sign than a key that each row is somebody's, such as an IP address."""
    is_organisation: bool = False
    hints: set[str] = field(default_factory=set)
    """Weaker signs of an organisation, such as "website"."""
    is_named_for_firms: bool = False
    has_individuals: bool = False
    """Such as `is_sole_trader`."""
    is_place: bool = False
    keys: set[str] = field(default_factory=set)
    """What it has a key to: the "store" of store_id."""
    names: set[str] = field(default_factory=set)
    """What it has the name of, with "" for a plain `name`."""
    has_contact: bool = False
    has_email: bool = False
    has_health_data: bool = False
    measures: int = 0
    totalled: set[str] = field(default_factory=set)
    """What it has a total of: the "injury" of total_injuries."""
    groups: int = 0
    """How many of its numbers are named for a group of people, such as "hindu"."""
    people: dict[Words, str] = field(default_factory=dict)
    """A column that points to a person, by the words that its name starts with."""
    addresses: set[Words] = field(default_factory=set)
    """The words that the columns of each address start with."""
    cities: set[Words] = field(default_factory=set)

    @property
    def is_somebody(self) -> bool:
        """Each row is a person, whatever the table is called."""
        return self.has_own_name or (len(self.categories) > 1 and not _ONLY_HUMAN.isdisjoint(self.categories))

    @property
    def describes_organisations(self) -> bool:
        """The bulk of its columns outweighs one key. A person's record may say where they work, so it takes several."""
        if self.person or self.person_key or self.has_individuals:
            return False
        return self.is_named_for_firms or len(self.hints) >= 2 + self.has_email

    @property
    def names_somebody(self) -> bool:
        return bool(self.subjects_name) and not self.describes_organisations

    @property
    def identifies(self) -> bool:
        """Its rows can be told apart by whose they are."""
        return bool(self.person_key or self.has_contact or not _IDENTITIES.isdisjoint(self.categories))


class SignReader:
    def __init__(self, vocabulary: Vocabulary, names: NameReader) -> None:
        self._vocabulary = vocabulary
        self._names = names
        self._hints = lru_cache(maxsize=1 << 14)(self._hints_in)

    def read(self, title: Words, members: Members) -> Signs:
        signs = Signs(is_named_for_firms=self._names_firms(title))
        for column, reading in members:
            if not reading.words:
                continue
            self._note_hints(signs, reading.words, title)
            self._note_name(signs, column, reading.words, title)
            if column.type in _NUMBERS:
                self._note_number(signs, column, reading)
            elif column.type == "STRING" and not _TOTALS.isdisjoint(reading.words):
                signs.measures += 1  # Raw tables often hold numbers as text.
            # The key of `nationalities` is no sign of a person.
            if reading.words != (*title, "id"):
                for match in reading.matches:
                    self._note_term(signs, column, reading, match)
        if not signs.describes_organisations:
            signs.person_key = signs.person_key or signs.party_key
            signs.tie = signs.tie or signs.subjects_name
            signs.has_contact |= signs.names_somebody
        return signs

    def _names_firms(self, title: Words) -> bool:
        if title[-1:] not in (("customer",), ("client",)):
            return False
        return title[-4:-1] == ("b", "2", "b") or not self._vocabulary.firm_kinds.isdisjoint(title[-2:])

    def _note_hints(self, signs: Signs, words: Words, title: Words) -> None:
        vocabulary = self._vocabulary
        # Only a table with both kinds of customer needs an `is_company`.
        if not vocabulary.individual_signs.isdisjoint(words) or (words[0] == "is" and words[-1] in _BODIES):
            signs.has_individuals |= vocabulary.has_person(title)
        signs.hints |= self._hints(words)

    def _hints_in(self, words: Words) -> frozenset[str]:
        # A person's record may say much about where they work.
        if "employer" in words:
            return frozenset()
        hints = self._vocabulary.organisation_hints.intersection(words)
        return hints or self._vocabulary.organisation_phrases.intersection(map("_".join, pairwise(words)))

    def _note_name(self, signs: Signs, column: Column, words: Words, title: Words) -> None:
        vocabulary = self._vocabulary
        owner = words[-2] if len(words) > 1 else ""
        if words[0] == "total":
            signs.totalled.add(words[-1])
        if words[-1] in KINDS and owner in _BODIES:
            signs.hints.add("type")
        # Romance languages put the owner last: "id_cliente".
        is_reversed = len(words) == 2 and words[0] in ("id", "name") and words[1] in vocabulary.nouns
        owner, what = (words[1], words[0]) if is_reversed else (owner, words[-1])
        if what in vocabulary.keys:
            signs.keys.add(owner)
            self._note_key(signs, column, owner, title)
        elif what in ("name", "description", "label"):
            signs.names.add(owner)
            if what == "name" and owner in vocabulary.data_subjects and owner not in vocabulary.stewards:
                signs.subjects_name = signs.subjects_name or column.path
        elif not owner and column.type != "BOOL":
            self._note_key(signs, column, what, title)
            if what in _BODIES:
                signs.names.add(what)
        if len(words) <= 2 and words[0] in vocabulary.organisation_signs:
            signs.is_organisation = True
        if words[-1] in vocabulary.place_signs:
            signs.is_place = True

    def _note_key(self, signs: Signs, column: Column, owner: str, title: Words) -> None:
        if column.path.lower().endswith(f"{owner}s"):
            return  # `patients` is a count.
        if owner in self._vocabulary.patient_keys:
            signs.patient_key = signs.person_key = column.path
        elif owner == "customer" and owner in title:
            # The key of `customers` says no more of them than the table's name does.
            signs.party_key = signs.party_key or column.path
        elif owner in self._vocabulary.data_subjects and owner in self._vocabulary.parties:
            signs.party_key = signs.party_key or column.path
        elif owner in self._vocabulary.data_subjects:
            signs.person_key = signs.person_key or column.path

    def _note_number(self, signs: Signs, column: Column, reading: Reading) -> None:
        words = reading.words
        # A heart rate is one person's.
        is_rate = words[-1] == "rate" and not reading.matches
        if is_rate or not self._vocabulary.measures.isdisjoint(words) or self._names.is_count(column.path):
            signs.measures += 1
        if not self._vocabulary.groups.isdisjoint(words) and Role.QUESTION is not self._vocabulary.roles.get(words[0]):
            signs.groups += 1

    def _is_count(self, column: Column, match: TermMatch) -> bool:
        return match.term.category.trait and self._names.is_count(column.path)

    def _note_term(self, signs: Signs, column: Column, reading: Reading, match: TermMatch) -> None:
        category, whose = match.term.category, match.subject
        if match.term.words == ("city",) and not match.has_suffix:
            signs.cities.add(match.prefix)
        if match.term.words == ("race",) and reading.words[-1] == "race":
            # Alone it may be a contest, but not beside a gender.
            signs.categories.add(category.name)
        if match.term.strength < Strength.USUAL or match.has_suffix or not category.fits(column.type):
            return
        if (whose and whose.noun is Noun.IMPERSONAL) or match.may_be_a_things:
            return
        if category.name == "address":
            # A plain `address` may be a contract's, and then `block_number` is no part of it.
            if match.term.words != ("address",) or match.prefix or column.path[-1].isdigit():
                signs.addresses.add(match.prefix)
        elif category.name in CONTACT_DETAILS or category.name in _OF_A_PERSON or match.term.words == ("user", "name"):
            signs.people.setdefault(match.prefix, column.path)
        # One manager's name does not make a branch a person, and nor does a number of injuries.
        if (whose and whose.word in self._vocabulary.stewards) or self._is_count(column, match):
            return
        signs.has_contact |= category.name in CONTACT_DETAILS or category.name == "online-id"
        signs.has_health_data |= category.name == "health"
        signs.has_email |= category.name == "email"
        if category.name in _OF_A_PERSON:
            signs.person = signs.person or column.path
            signs.categories.add(category.name)
            signs.has_own_name |= reading.words in _OWN_NAMES
        if (whose and whose.noun is Noun.PERSON) or category.special or category.name in _TIES_TO_A_PERSON:
            signs.tie = signs.tie or column.path
