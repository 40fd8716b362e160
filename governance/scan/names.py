"""What a name says by itself, before its table and its neighbours are weighed."""

import re
from functools import lru_cache
from typing import NamedTuple

from governance.scan.vocabulary import Noun, Role, Strength, Term, Vocabulary
from governance.scan.words import Words, tokens

_CLAUSE_END = re.compile(
    r"[.,;:(\n]| - | (?:given to|given by|that|which|who|where|when|if|as|used|in|on|at|from|to|with|and|or|is) "
)
_OWNER = re.compile(r" (?:of|for) (?!birth|death)")
_PLURAL = re.compile(r"[^isu]s$", re.IGNORECASE)
_ALTERNATIVES = re.compile(r"[\w' -]{1,20}(?:(?:, ?|/)[\w' -]{1,20})*,? (?:or|etc)\b")
# After an identifier, an abstract noun names a fact about it: "passport_situation".
_ABSTRACT = re.compile(r".{3}(?:tion|sion|ance|ence|ancy|ency|ity|ness|ment|ship)$")
_DESCRIPTION_LENGTH = 120
# What follows one of these leaves the column holding the thing itself: "phone_as_entered", "salary_at_hire".
_CIRCUMSTANCES = frozenset(["as", "at", "for"])
# After a term that ends in one of these, the rest only says when: "age_at_renewal".
_MOMENTS = frozenset(["at", "on", "when", "upon"])
_ANYTHINGS = frozenset(["full", "complete", "preferred", "real"])
_AS_LOADED = (("source", "value"), ("source", "concept"))


class Subject(NamedTuple):
    """Whose the data is."""

    noun: Noun
    word: str
    is_party: bool = False
    """The word may mean a person or an organisation, as "operator" does."""


class TermMatch(NamedTuple):
    """A term in a name, which the words around it have not ruled out."""

    term: Term
    subject: Subject | None
    prefix: Words
    has_qualifier: bool
    """A word that is not known comes before it, as in "widget_name"."""
    has_suffix: bool
    """Another word comes after it, and may be what the name is really about, as in "email_widget"."""
    names_a_thing: bool
    """That word is known to name a thing, as in "email_subject"."""

    @property
    def may_be_a_things(self) -> bool:
        """Anything can have a full name, so it matters whose it is: "mode_full_name"."""
        if "name" not in self.term.words or _ANYTHINGS.isdisjoint(self.term.words):
            return False
        return self.subject.noun is not Noun.PERSON if self.subject else self.has_qualifier


class Reading(NamedTuple):
    words: Words
    matches: tuple[TermMatch, ...]
    terms: tuple[Term, ...]
    """Those that were ruled out too."""


class NameReader:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._split = vocabulary.splitter.split
        self._nouns = vocabulary.nouns
        self._roles = vocabulary.roles
        self._lengths = vocabulary.term_lengths
        self._terms = vocabulary.terms
        self._suffixes = vocabulary.table_suffixes
        self._known_by_name = vocabulary.known_by_name
        self._parties = vocabulary.parties
        self._counted = vocabulary.counted
        self.read = lru_cache(maxsize=1 << 14)(self._read)
        self.is_count = lru_cache(maxsize=1 << 14)(self._is_count)
        # A description is commonly repeated on each copy of its column, or at least its opening is.
        self.read_description = lru_cache(maxsize=1 << 12)(self._read_description)
        self._opening = lru_cache(maxsize=1 << 12)(self._read_opening)

    def _read(self, name: str) -> Reading:
        words = self._split(name)
        # "num_emails" is a count, and "num_email" is not.
        if words[:1] == ("number",) and _PLURAL.search(name):
            words = ("count", *words[1:])
        return self.read_words(words)

    def read_words(self, words: Words) -> Reading:
        matches: tuple[TermMatch, ...] = ()
        terms: tuple[Term, ...] = ()
        end = 0
        for start, word in enumerate(words):
            if start < end or word not in self._lengths:
                continue
            for length in self._lengths[word]:
                term = self._terms.get(words[start : start + length])
                if term:
                    end = start + len(term.words)
                    terms = (*terms, term)
                    match = self._match(term, words[:start], words[end:]) if term.strength else None
                    if match:
                        matches = (match, *matches)
                    break
        return Reading(words, matches, terms)

    def _read_description(self, description: str) -> tuple[Reading, Subject | None]:
        """Its opening phrase says what a column holds: "Home address of the tenant, as typed"."""
        text = description[:_DESCRIPTION_LENGTH].lower().replace("'s ", " ")
        opening = _CLAUSE_END.split(text, maxsplit=1)[0]
        # "Mobile, tablet or desktop" lists the column's values.
        lists_values = " " not in opening.strip() and _ALTERNATIVES.match(text)
        return self._opening("" if lists_values else opening)

    def _read_opening(self, opening: str) -> tuple[Reading, Subject | None]:
        what, *whose = _OWNER.split(opening.removeprefix("a "), maxsplit=1)
        reading = self.read_words(self._split(what))
        # The contact of "School contact number" is no owner.
        around = reading.matches[0].prefix if reading.matches else reading.words
        if whose:
            # "the plan the user is on" is a plan.
            around = self._split(whose[0].partition(" the ")[0])
        return reading, self.subject(around)

    def table_words(self, name: str) -> Words:
        """Less the words that say where it came from, as long as those that are left say what it holds."""
        words = self._split(name.rpartition("__")[2] or name)
        if all(word in self._roles or word.endswith("ed") for word in words):
            words = self._split(name)  # `int_patients__joined`
        cuts = (words[:at] for at, word in enumerate(words) if word in self._suffixes)
        return next((cut for cut in cuts if self.subject(cut) or self.read_words(cut).terms), words)

    def subject(self, words: Words) -> Subject | None:
        """The last noun, which is the head of an English name."""
        for word in reversed(words):
            if word in self._nouns:
                return Subject(self._nouns[word], word, word in self._parties)
        return None

    def person_word(self, reading: Reading) -> str | None:
        """The word for a person, if the name is no more than that: "attending_physician", but not "notify_manager"."""
        if self._known_by_name.isdisjoint(reading.words):
            return None
        words = [word for word in reading.words if _is_word(word)]
        if words[-1] not in self._known_by_name:
            return None
        if any(term.strength is Strength.HARMLESS for term in reading.terms):
            return None
        is_plain = all(self._roles.get(word) in (None, Role.NEUTRAL, Role.PRIVATE) for word in words)
        return words[-1] if is_plain and _CIRCUMSTANCES.isdisjoint(words) else None

    def _is_count(self, name: str) -> bool:
        """Whether a whole number of this name counts people or events: "diabetic_patients"."""
        if not _PLURAL.search(name):
            return False
        return any(self._nouns.get(word) is Noun.PERSON or word in self._counted for word in self.read(name).words[-1:])

    def has_plural(self, name: str) -> bool:
        return any(map(_PLURAL.search, tokens(name)))

    def is_fact(self, reading: Reading) -> bool:
        """Whether a flag could state a fact, such as "sore_throat", and not a step of work, such as "archived"."""
        words = [word for word in reading.words if self._roles.get(word) is not Role.QUESTION]
        is_other = any(word in self._roles or word in self._nouns or word.endswith("ed") for word in words)
        return bool(words) and not is_other

    def _match(self, term: Term, before: Words, after: Words) -> TermMatch | None:
        roles, trait, neutral = self._roles, term.category.trait, term.category.neutral
        subject, has_qualifier, has_suffix, names_a_thing = None, False, False, False
        # "has_disability" gives the trait away, whereas "has_dob" gives no date.
        is_answer = trait and term.category.name != "birth"
        if before == ("id",) and term.category.name == "address":
            return None  # A key, in the order of Romance languages.
        for word in reversed(before):
            role = Role.NEUTRAL if word in neutral else roles.get(word)
            is_question = not is_answer and (role is Role.QUESTION or word == "flag")
            if is_question or role is Role.AGGREGATE or role is Role.SWITCH:
                return None
            is_private = role is Role.PRIVATE and term.strength is not Strength.OWNED
            noun = Noun.PERSON if is_private or word == "by" else self._nouns.get(word)
            if noun:
                # In "customer_order_email" the order is the nearer, but the email is still the customer's.
                if subject is None or (subject.noun is Noun.THING and term.strength > Strength.OWNED):
                    subject = Subject(noun, word, word in self._parties)
            elif subject is None and role is not Role.NEUTRAL and word != term.words[-1] and _is_word(word):
                has_qualifier = True
        if term.words[-1] in _MOMENTS:
            after = ()
        if after[:2] in _AS_LOADED or (len(after) > 1 and after[0] in _CIRCUMSTANCES):
            after = ()
        for word in after:
            role = Role.NEUTRAL if word in neutral and not has_suffix else roles.get(word)
            if role in term.category.ruled_out_by:
                return None
            noun = self._nouns.get(word)
            if noun is Noun.PERSON or (noun is Noun.IMPERSONAL and not trait):
                # Romance languages put the owner last: "nom_client".
                subject = subject or Subject(noun, word, word in self._parties)
            elif role is None and _is_word(word) and not (trait and word in self._lengths):
                is_identifier = not trait and term.category.name != "financial"
                if is_identifier and not (noun or word in self._lengths) and _ABSTRACT.search(word):
                    return None
                has_suffix = True
                names_a_thing |= noun is not None
        return TermMatch(term, subject, before, has_qualifier, has_suffix, names_a_thing)


def _is_word(word: str) -> bool:
    return len(word) > 1 and not word.isdigit()
