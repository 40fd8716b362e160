"""What the columns of a table, or of a record within it, have in common."""

from dataclasses import dataclass, field

from governance.model import Column
from governance.scan.names import NameReader, Reading, Subject
from governance.scan.vocabulary import Noun, Role, Strength, Term, Vocabulary
from governance.scan.words import Words

# Categories that only a person has, and those that an organisation has too.
_SIGNS_OF_A_PERSON = frozenset(["name", "birth", "gender", "official-id", "nationality", "ethnicity", "family"])
CONTACT_DETAILS = frozenset(["email", "phone"])
_TIES_TO_A_PERSON = frozenset(["online-id", "location"])
_ADDRESSEES = frozenset(["billing", "shipping", "delivery", "address"])

Members = list[tuple[Column, Reading]]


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
    among_people: str | None = None
    """Why it is thought to be about people."""
    tied_to_people: str | None = None
    """The weaker sign of a column, such as user_id, that ties each row to somebody."""
    is_impersonal: bool = False
    special: Term | None = None
    """The special category that its name says it holds, about people: `patient_symptoms`."""
    signs: dict[Words, str] = field(default_factory=dict)
    """A column that points to a person, by the words that its name starts with."""
    addresses: set[Words] = field(default_factory=set)
    """The words that the columns of each address start with."""


def beside(path: str) -> str:
    return f"it stands beside {path}"


class RecordReader:
    def __init__(self, vocabulary: Vocabulary, names: NameReader) -> None:
        self._vocabulary = vocabulary
        self._names = names

    def read(self, words: Words, outer: RecordContext | None, members: Members) -> RecordContext:
        title = self._names.read_words(words)
        if any(term.strength is Strength.HARMLESS and term.words == words[-2:] for term in title.terms):
            # The rows of `oauth_clients` are not clients.
            words = ()
        record = self._by_name(words, outer)
        organisation, names_somebody = None, False
        for column, reading in members:
            name = reading.words
            if 0 < len(name) <= 2 and name[0] in self._vocabulary.organisation_signs:
                organisation = Subject(Noun.IMPERSONAL, column.path)
            elif len(name) == 2 and name[1] == "id" and name[0] in self._vocabulary.data_subjects:
                record.tied_to_people = beside(column.path)
            # The key of `nationalities` is no sign of a person.
            if reading.matches and name != (*words, "id"):
                names_somebody |= _note_signs(record, column, reading)
        person = next((word for word in words if self._vocabulary.nouns.get(word) is Noun.PERSON), None)
        if record.named and record.named.noun is Noun.IMPERSONAL and not names_somebody:
            record.is_impersonal, record.among_people = True, None
        elif person:
            record.is_impersonal, record.among_people = False, f'its {record.where} is about people ("{person}")'
        elif organisation and not record.among_people:
            record.is_impersonal, record.subject, record.named = True, organisation, organisation
        if record.among_people or record.tied_to_people:
            terms = (each.term for each in title.matches if not each.names_a_thing)
            record.special = next((term for term in terms if term.category.special), None)
        return record

    def _by_name(self, words: Words, outer: RecordContext | None) -> RecordContext:
        subject = self._names.subject(words)
        keywords = [word for word in words if self._vocabulary.roles.get(word) is not Role.NEUTRAL and word.isalpha()]
        if keywords == ["name"]:
            keywords = []
        elif not outer and len(keywords) == 1 and keywords[0] in self._vocabulary.gazetteers:
            subject = Subject(Noun.IMPERSONAL, keywords[0])
        named = subject if subject and keywords[-1:] == [subject.word] else None
        is_term = not self._vocabulary.terms.keys().isdisjoint(words)
        record = RecordContext(words, "record" if outer else "table", subject, named, is_term)
        if not outer:
            return record
        if subject is None or (subject.noun is Noun.THING and outer.subject):
            record.subject = outer.subject or subject
            record.among_people, record.tied_to_people = outer.among_people, outer.tied_to_people
            record.is_impersonal = outer.is_impersonal
            if not keywords:
                record.named = outer.named
        if not keywords and not is_term and outer.is_term and outer.where == "record":
            # A mere wrapper, as in "marital_status.coding.code".
            record.words, record.is_term = outer.words, True
        if not record.is_impersonal and keywords in ([], ["address"]) and not _ADDRESSEES.isdisjoint(words):
            record.named = Subject(Noun.PERSON, words[0])
        return record


def _note_signs(record: RecordContext, column: Column, reading: Reading) -> bool:
    """Whether the column is each row's own first name or surname, which outweighs the name of the table."""
    names_somebody = False
    for match in reading.matches:
        category, strength = match.term.category, match.term.strength
        if strength < Strength.USUAL or match.has_suffix or not category.fits(column.type):
            continue
        whose = match.subject.noun if match.subject else None
        if whose is Noun.IMPERSONAL:
            continue
        if category.name == "address":
            record.addresses.add(match.prefix)
        elif category.name in CONTACT_DETAILS or match.term.words == ("user", "name"):
            record.signs.setdefault(match.prefix, column.path)
        elif category.name in _SIGNS_OF_A_PERSON:
            record.signs.setdefault(match.prefix, column.path)
            record.among_people = record.among_people or beside(column.path)
            names_somebody |= reading.words in (("first", "name"), ("last", "name"), ("surname",))
        if whose is Noun.PERSON or category.special or category.name in _TIES_TO_A_PERSON:
            record.tied_to_people = record.tied_to_people or beside(column.path)
    return names_somebody
