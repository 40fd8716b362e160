"""What a table, or a record within it, is about. That is decided before any of its columns is judged."""

from dataclasses import dataclass, field
from enum import Enum, auto

from governance.scan.names import NameReader, Subject
from governance.scan.signs import Members, SignReader, Signs
from governance.scan.vocabulary import Noun, Role, Strength, Term, Vocabulary
from governance.scan.words import Words

_ADDRESSEES = frozenset(["billing", "shipping", "delivery", "address"])


class About(Enum):
    PEOPLE = auto()
    CLINICAL_FACTS = auto()
    ORGANISATIONS = auto()
    """Or places, systems and products: whatever has an address or a number of its own."""
    THINGS = auto()
    CODES = auto()
    """The values that a trait can take, such as a list of diagnoses."""
    TOTALS = auto()
    UNKNOWN = auto()
    """Such as orders, which may or may not hold a person's details."""


WITHOUT_PEOPLE = frozenset([About.ORGANISATIONS, About.THINGS, About.CODES, About.TOTALS])


@dataclass(slots=True)
class RecordContext:
    words: Words
    where: str
    """Either "table" or "record"."""
    subject: Subject | None
    """Whose it is, by its own name or that of the nearest record around it."""
    named: Subject | None
    """What its own name says that each row is."""
    is_term: bool
    """Its name holds a term, or the start of one."""
    about: About = About.UNKNOWN
    among_people: str | None = None
    """Why it is thought to be about people."""
    tied_to_people: str | None = None
    """The weaker sign of a column, such as user_id, that ties each row to somebody."""
    person_key: str | None = None
    """The path of a key to a person, in it or in a record around it."""
    special: Term | None = None
    """The special category that its name says it holds, about people: `patient_symptoms`."""
    signs: Signs = field(default_factory=Signs)

    @property
    def has_people(self) -> bool:
        return bool(self.among_people or self.person_key)


def beside(path: str) -> str:
    return f"it stands beside {path}"


def named_for(record: RecordContext, word: str) -> str:
    return f'its {record.where} is named for people ("{word}")'


class RecordReader:
    def __init__(self, vocabulary: Vocabulary, names: NameReader) -> None:
        self._vocabulary = vocabulary
        self._names = names
        self._signs = SignReader(vocabulary, names)

    def read(self, words: Words, outer: RecordContext | None, members: Members) -> RecordContext:
        title = self._names.read_words(words)
        if any(term.strength is Strength.HARMLESS and term.words == words[-2:] for term in title.terms):
            # The rows of `oauth_clients` are not clients.
            words = ()
        record = self._by_name(words, outer)
        record.signs = self._signs.read(words, members)
        record.person_key = record.signs.person_key or record.person_key
        record.about = self._about(record, title.terms, len(members))
        self._note_people(record)
        if record.among_people or record.tied_to_people:
            terms = (each.term for each in title.matches if not each.names_a_thing)
            record.special = next((term for term in terms if term.category.special), None)
        return record

    def _about(self, record: RecordContext, terms: tuple[Term, ...], width: int) -> About:
        signs = record.signs
        if self._is_clinical(record, terms):
            return About.CLINICAL_FACTS
        if record.about is About.UNKNOWN and not (record.has_people or signs.identifies):
            if self._is_code_list(record, terms):
                return About.CODES
            if self._is_totals(record, width) and not self._is_organisations(record):
                return About.TOTALS
        if signs.is_somebody:
            return About.PEOPLE
        if self._is_organisations(record):
            return About.ORGANISATIONS
        if self._person_word(record) or record.among_people:
            return About.PEOPLE
        if self._is_things(record, terms):
            return About.THINGS
        if signs.person:
            return About.PEOPLE
        return About.ORGANISATIONS if signs.is_organisation and not signs.person_key else record.about

    def _is_clinical(self, record: RecordContext, terms: tuple[Term, ...]) -> bool:
        """Each row is a fact about somebody's health."""
        vocabulary = self._vocabulary
        if not record.person_key:
            return False
        if any(term.category.name == "health" and term.strength >= Strength.AMONG_PEOPLE for term in terms):
            return True
        if record.signs.patient_key or "patient" in record.words:
            return not vocabulary.patient_records.isdisjoint(record.words)
        is_likely = "person" in record.signs.keys or record.signs.has_health_data
        return is_likely and not vocabulary.clinical_records.isdisjoint(record.words)

    def _is_code_list(self, record: RecordContext, terms: tuple[Term, ...]) -> bool:
        if record.where == "record" or self._person_word(record):
            return False
        if not any(term.category.trait for term in terms) and self._vocabulary.remedies.isdisjoint(record.words):
            return False
        # A key to a visit ties a diagnosis to somebody.
        if not self._vocabulary.dealings.isdisjoint(record.signs.keys):
            return False
        has_names = not record.signs.names.isdisjoint(("", *record.words))
        return has_names or not self._vocabulary.code_lists.isdisjoint(record.words)

    def _is_totals(self, record: RecordContext, width: int) -> bool:
        signs = record.signs
        if signs.groups > 1:
            return True
        # With a key of its own, each row of `patient_summary` is a patient. Not so in `patients_by_ward`.
        has_row_key = "" in signs.keys and self._person_word(record) and "by" not in record.words
        if has_row_key or not self._vocabulary.dealings.isdisjoint(signs.keys):
            return False
        if not self._vocabulary.totals.isdisjoint(record.words):
            return signs.measures > 0
        return signs.measures > 1 and signs.measures * 4 >= width

    def _is_organisations(self, record: RecordContext) -> bool:
        signs, word = record.signs, self._person_word(record)
        if signs.describes_organisations and self._may_be_organisations(record):
            return True
        if record.named is None or record.named.noun is not Noun.IMPERSONAL or signs.names_somebody:
            return False
        # `student_schools` may describe the students.
        if word:
            return not (signs.person or signs.has_email)
        return not (signs.person and signs.person_key)

    def _may_be_organisations(self, record: RecordContext) -> bool:
        """A firm's `customers` may be other firms."""
        word = self._person_word(record)
        if word:
            return word == "customer" or word in self._vocabulary.parties
        return not (record.has_people or record.signs.has_email or "customer" in record.signs.names)

    def _is_things(self, record: RecordContext, terms: tuple[Term, ...]) -> bool:
        signs, subject = record.signs, record.named or record.subject
        if record.person_key or record.where == "record" or (subject and subject.word in self._vocabulary.dealings):
            return False
        if signs.names_somebody or signs.has_email:
            return False
        if record.named:
            # One sign of a person is not enough, since a project has a full name and a campaign has a gender.
            return len(signs.categories) + signs.has_contact < 2
        if signs.person or terms:
            return False
        if not self._vocabulary.premises.isdisjoint(record.words[-1:]):
            return True
        # `inspections` has the name of a business, and nobody else's.
        names_premises = "" not in signs.names and not self._vocabulary.premises.isdisjoint(signs.names)
        # A register of trees has addresses and coordinates, and no key to an order or a visit.
        is_register = signs.addresses and not signs.has_contact and self._vocabulary.dealings.isdisjoint(signs.keys)
        return names_premises or (signs.is_place and bool(signs.names or is_register))

    def _note_people(self, record: RecordContext) -> None:
        signs = record.signs
        if record.about in WITHOUT_PEOPLE:
            record.among_people = record.tied_to_people = None
            return
        word = self._person_word(record)
        if word:
            record.among_people = named_for(record, word)
        elif signs.person:
            record.among_people = record.among_people or beside(signs.person)
        tie = signs.person_key or signs.tie
        if tie:
            record.tied_to_people = beside(tie)

    def _person_word(self, record: RecordContext) -> str | None:
        return next((word for word in record.words if self._vocabulary.nouns.get(word) is Noun.PERSON), None)

    def _by_name(self, words: Words, outer: RecordContext | None) -> RecordContext:
        keywords = self._keywords(words)
        subject = self._names.subject(words[: words.index(keywords[-1]) + 1] if keywords else words)
        if keywords == ["name"]:
            keywords = []
        elif not outer and self._is_gazetteer(words, keywords):
            subject = Subject(Noun.IMPERSONAL, keywords[-1])
        named = subject if subject and keywords[-1:] == [subject.word] else None
        is_term = not self._vocabulary.term_lengths.keys().isdisjoint(words)
        record = RecordContext(words, "record" if outer else "table", subject, named, is_term)
        if not outer:
            return record
        if subject is None or (subject.noun is Noun.THING and outer.subject):
            record.subject = outer.subject or subject
            record.among_people, record.tied_to_people = outer.among_people, outer.tied_to_people
            record.person_key = outer.person_key
            if outer.about in (About.ORGANISATIONS, About.CLINICAL_FACTS):
                record.about = outer.about
            if not keywords:
                record.named = outer.named
        if not keywords and not is_term and outer.is_term and outer.where == "record":
            # A mere wrapper, as in "marital_status.coding.code".
            record.words, record.is_term = outer.words, True
        is_addressee = keywords in ([], ["address"]) and not _ADDRESSEES.isdisjoint(words)
        if is_addressee and record.about is not About.ORGANISATIONS:
            record.named = Subject(Noun.PERSON, words[0])
        return record

    def _is_gazetteer(self, words: Words, keywords: list[str]) -> bool:
        if not keywords or not self._vocabulary.gazetteers.issuperset(keywords):
            return False
        # `banks` is a list of them, and `bank_details` is not.
        return words[-1] == keywords[-1] or keywords[-1] not in self._vocabulary.dealings

    def _keywords(self, words: Words) -> list[str]:
        """Less the words at the end that only say which of an organisation's details it has: `store_locations`."""
        vocabulary = self._vocabulary
        keywords = [word for word in words if vocabulary.roles.get(word) is not Role.NEUTRAL and word.isalpha()]
        if len(keywords) > 1 and keywords[-1].endswith("ed") and keywords[-1] not in vocabulary.nouns:
            keywords.pop()  # `stores_enriched`
        shorter = list(keywords)
        while shorter and shorter[-1] in vocabulary.particulars:
            shorter.pop()
        if shorter and (vocabulary.nouns.get(shorter[-1]) is Noun.IMPERSONAL or shorter[-1] in vocabulary.gazetteers):
            return shorter
        return keywords
