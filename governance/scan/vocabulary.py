"""The words that the classifier knows: the files of lexicon/, and whatever the config adds."""

import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from functools import cache
from itertools import chain, product
from pathlib import Path
from typing import Any, NamedTuple

from governance.config.scan import VocabularySettings
from governance.scan.words import Splitter, Words


class Noun(IntEnum):
    """What data can belong to. Each is explained in words.toml."""

    PERSON = auto()
    IMPERSONAL = auto()
    THING = auto()


class Role(IntEnum):
    """What a word does to a term beside it. Each is explained in words.toml."""

    NEUTRAL = auto()
    PRIVATE = auto()
    ASPECT = auto()
    DEGREE = auto()
    PROCESS = auto()
    AGGREGATE = auto()
    QUESTION = auto()
    SWITCH = auto()


class Strength(IntEnum):
    """How much a term needs from its surroundings. Each is explained in terms.toml."""

    HARMLESS = 0
    POSSIBLE = 1
    OWNED = 2
    IN_ADDRESS = 3
    AMONG_PEOPLE = 4
    USUAL = 5
    CERTAIN = 6


KINDS = frozenset(["type", "kind", "status", "category"])
"""A name that ends in one of these holds a label from a short list."""

# A type that is not here, such as JSON or another warehouse's, could hold anything.
_TYPE_KINDS = {
    **dict.fromkeys(("STRING", "BYTES"), "text"),
    **dict.fromkeys(("INT64", "INTEGER"), "integer"),
    **dict.fromkeys(("FLOAT64", "FLOAT", "NUMERIC", "BIGNUMERIC"), "decimal"),
    **dict.fromkeys(("BOOL", "BOOLEAN"), "flag"),
    **dict.fromkeys(("TIMESTAMP", "DATETIME", "TIME", "INTERVAL"), "time"),
    "DATE": "date",
    "GEOGRAPHY": "geography",
}
_RULE_OUT_SPECIAL = frozenset([Role.PROCESS, Role.AGGREGATE])
_RULE_OUT_TRAITS = _RULE_OUT_SPECIAL | {Role.DEGREE, Role.SWITCH}
_RULE_OUT_OTHERS = _RULE_OUT_TRAITS | {Role.ASPECT}


@dataclass(frozen=True, slots=True)
class Category:
    name: str
    noun: str
    types: frozenset[str] | None = None
    """The kinds of type that can hold it; None for any."""
    trait: bool = False
    """A fact about a person, which even a flag or a code gives away."""
    special: bool = False
    """Under Article 9 or 10 of the GDPR."""
    neutral: frozenset[str] = frozenset()
    """Words that change nothing beside its terms, whatever they do beside others."""

    def fits(self, column_type: str | None) -> bool:
        kind = _TYPE_KINDS.get(column_type or "")
        return kind is None or self.types is None or kind in self.types

    @property
    def ruled_out_by(self) -> frozenset[Role]:
        """After one of its terms, a word with such a role makes the column something else."""
        if self.special:
            return _RULE_OUT_SPECIAL
        return _RULE_OUT_TRAITS if self.trait else _RULE_OUT_OTHERS


class Term(NamedTuple):
    words: Words
    category: Category
    strength: Strength
    text: str
    """As a reason quotes it."""


class Topic(NamedTuple):
    """Explained in topics.toml."""

    category: Category
    cues: frozenset[str]
    names: frozenset[Words]
    words: frozenset[str]
    """All those of the names."""
    needs_person: bool


class Sense(NamedTuple):
    """Explained in senses.toml."""

    cues: frozenset[str]
    terms: frozenset[Words]
    categories: frozenset[str]
    owners: frozenset[str]
    even_with_people: bool


@dataclass(frozen=True)
class Vocabulary:
    splitter: Splitter
    nouns: dict[str, Noun]
    roles: dict[str, Role]
    term_lengths: dict[str, list[int]]
    """By first word: how many words its terms have, most first."""
    terms: dict[Words, Term]
    categories: dict[str, Category]
    topics: tuple[Topic, ...]
    senses: tuple[Sense, ...]
    # The lists of lists.toml, where each is explained.
    organisation_signs: frozenset[str]
    organisation_hints: frozenset[str]
    organisation_phrases: frozenset[str]
    firm_kinds: frozenset[str]
    individual_signs: frozenset[str]
    parties: frozenset[str]
    gazetteers: frozenset[str]
    table_suffixes: frozenset[str]
    particulars: frozenset[str]
    place_signs: frozenset[str]
    premises: frozenset[str]
    firms: frozenset[str]
    dealings: frozenset[str]
    totals: frozenset[str]
    measures: frozenset[str]
    groups: frozenset[str]
    counted: frozenset[str]
    code_lists: frozenset[str]
    remedies: frozenset[str]
    keys: frozenset[str]
    data_subjects: frozenset[str]
    stewards: frozenset[str]
    patient_keys: frozenset[str]
    clinical_records: frozenset[str]
    patient_records: frozenset[str]
    clinical_facts: frozenset[str]
    clinical_fillers: frozenset[str]
    not_measurements: frozenset[str]
    known_by_name: frozenset[str]
    generic: frozenset[str]
    containers: frozenset[str]
    documents: frozenset[str]

    def is_trait(self, category: str) -> bool:
        known = self.categories.get(category)
        return bool(known and known.trait)

    def has_person(self, words: Words) -> bool:
        return any(self.nouns.get(word) is Noun.PERSON for word in words)


def load(extra: VocabularySettings) -> Vocabulary:
    return _load(tuple(extra.terms.items()), extra.people, extra.organisations)


def core(words: Words, roles: Mapping[str, Role], nouns: Mapping[str, Noun]) -> Words:
    """A name without its numbers, its neutral words and its words for people, unless it has no others."""
    impersonal = tuple(word for word in words if nouns.get(word) is not Noun.PERSON and not word.isdigit())
    return tuple(word for word in impersonal if roles.get(word) is not Role.NEUTRAL) or impersonal or words


@cache
def _load(own_terms: tuple[tuple[str, Words], ...], people: Words, organisations: Words) -> Vocabulary:
    builder = _Builder()
    if own_terms or people or organisations:
        # Read as the built-in words would read them, so that no name is split differently for their sake.
        split = builder.splitter().split
        for noun, added in ((Noun.PERSON, people), (Noun.IMPERSONAL, organisations)):
            for word in added:
                builder.add_noun(split(word), noun)
                builder.add_noun(split(word.removesuffix("s")), noun)
        for category, phrases in own_terms:
            builder.add_terms(category, [split(phrase) for phrase in phrases])
    return builder.build()


class _Builder:
    def __init__(self) -> None:
        self._words = words = _read("words")
        self._lexicon: dict[str, Words] = dict.fromkeys(words["ignored"].split(), ())
        spellings = _read("spellings")
        for standard, others in spellings.items():
            self._lexicon.update(dict.fromkeys(others.split(), tuple(standard.split())))
        self._learn(" ".join([*spellings, words["plain"], words["short"]]))
        self._nouns = {word: Noun[kind.upper()] for kind, text in words["nouns"].items() for word in self._learn(text)}
        self._roles = {word: Role[kind.upper()] for kind, text in words["roles"].items() for word in self._learn(text)}
        self._lists = {name: frozenset(self._learn(text)) for name, text in _read("lists").items()}
        self._categories: dict[str, Category] = {}
        self._terms: dict[Words, Term] = {}
        for file in ("terms", "special"):
            for name, entry in _read(file).items():
                types, neutral = frozenset(entry["types"].split()), frozenset(entry.get("neutral", "").split())
                category = Category(name, entry["noun"], types, "trait" in entry, file == "special", neutral)
                self._categories[name] = category
                for strength in Strength:
                    for text in _phrases(entry.get(strength.name.lower(), "")):
                        phrase = self._learn(text)
                        self._terms[phrase] = Term(phrase, category, strength, text)
        self._topics = tuple(map(self._topic, _read("topics").values()))
        self._senses = tuple(map(self._sense, _read("senses").values()))

    def add_noun(self, words: Words, noun: Noun) -> None:
        for head in self._learn(" ".join(words))[-1:]:
            if self._nouns.get(head) is not Noun.PERSON:
                self._nouns[head] = noun

    def add_terms(self, name: str, phrases: list[Words]) -> None:
        known = self._categories.setdefault(name, Category(name, f"{name} data"))
        # A team that names a term means it, whatever the column's type and even before "id" or "code".
        category = replace(known, types=None, trait=True)
        for phrase in (self._learn(" ".join(words)) for words in phrases):
            if phrase and (phrase not in self._terms or self._terms[phrase].strength < Strength.CERTAIN):
                self._terms[phrase] = Term(phrase, category, Strength.CERTAIN, " ".join(phrase))

    def splitter(self) -> Splitter:
        distinctive = (term.words[-1] for term in self._terms.values() if term.strength >= Strength.USUAL)
        short = frozenset(self._words["short"].split())
        endings = {ending: word for word, text in self._words["endings"].items() for ending in text.split()}
        long_enough = frozenset(word for word in distinctive if len(word) > 3)
        people = frozenset(word for word, noun in self._nouns.items() if noun is Noun.PERSON)
        terms = (term.words for term in self._terms.values() if term.strength)
        meaningful = frozenset(chain(self._nouns, self._roles, *terms))
        return Splitter(dict(self._lexicon), endings, long_enough, short, people, meaningful)

    def build(self) -> Vocabulary:
        lengths: dict[str, set[int]] = {}
        for phrase in self._terms:
            lengths.setdefault(phrase[0], set()).add(len(phrase))
        return Vocabulary(
            self.splitter(),
            self._nouns,
            self._roles,
            {word: sorted(each, reverse=True) for word, each in lengths.items()},
            self._terms,
            self._categories,
            self._topics,
            self._senses,
            **self._lists,
        )

    def _topic(self, entry: dict[str, str]) -> Topic:
        names = {core(self._learn(name), self._roles, self._nouns) for name in _phrases(entry["names"])}
        cues = frozenset(self._learn(entry["cues"]))
        category = self._categories[entry["category"]]
        return Topic(category, cues, frozenset(names), frozenset(chain(*names)), "needs_person" in entry)

    def _sense(self, entry: dict[str, str]) -> Sense:
        return Sense(
            frozenset(self._learn(entry["cues"])),
            frozenset(map(self._learn, _phrases(entry.get("terms", "")))),
            frozenset(entry.get("categories", "").split()),
            frozenset(self._learn(entry.get("owners", ""))),
            "even_with_people" in entry,
        )

    def _learn(self, text: str) -> Words:
        """The standard words of a text, each of which the splitter will then know."""
        return tuple([word for each in text.split() for word in self._lexicon.setdefault(each, (each,))])


def _phrases(text: str) -> Iterator[str]:
    """Expand "first|last name, surname" into its three phrases."""
    for entry in text.replace("\n", ",").split(","):
        if entry.strip():
            yield from map(" ".join, product(*(word.split("|") for word in entry.split())))


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parent / "lexicon" / f"{name}.toml").read_text("utf-8"))
