"""What a table's topic does to a name: "weight" is personal beside "patient_id", and "address" is not beside "gas"."""

from collections.abc import Mapping

from governance.model import Column
from governance.scan.names import Reading, TermMatch
from governance.scan.reasons import name_says, place_says
from governance.scan.records import WITHOUT_PEOPLE, About, RecordContext, beside
from governance.scan.vocabulary import Category, Noun, Role, Sense, Strength, Topic, Vocabulary, core
from governance.scan.words import Words


class Topics:
    """Those of lexicon/topics.toml and lexicon/senses.toml that one table is on."""

    def __init__(self, vocabulary: Vocabulary, table: str, paths: Mapping[str, str]) -> None:
        """`paths` has every word of the table, with a column that it is in, or "" if it is in the table's name."""
        self._vocabulary = vocabulary
        self._table = table
        self._paths = paths
        words = paths.keys()
        self._topics = [topic for topic in vocabulary.topics if not words.isdisjoint(topic.cues)]
        self._topic_words = frozenset[str]().union(*(topic.words for topic in self._topics))
        self._senses = [sense for sense in vocabulary.senses if not words.isdisjoint(sense.cues)]

    def has_other_sense(self, match: TermMatch, record: RecordContext) -> bool:
        whose = match.subject
        is_a_persons = whose is not None and whose.noun is Noun.PERSON
        if match.term.words == ("name",):
            owner = whose or record.named
            has_details = match.prefix in record.signs.people
            return not has_details and owner is not None and self.names_a_thing(owner.word, record)
        words, category = match.term.words, match.term.category.name
        senses = (sense for sense in self._senses if words in sense.terms or category in sense.categories)
        return not is_a_persons and any(self._holds(sense, record) for sense in senses)

    def names_a_thing(self, person_word: str, record: RecordContext) -> bool:
        return any(person_word in sense.owners and self._holds(sense, record) for sense in self._senses)

    def _holds(self, sense: Sense, record: RecordContext) -> bool:
        """A customer's address stays one, even beside the hostname that it was entered on."""
        signs = record.signs
        if sense.even_with_people:
            return True
        if record.person_key not in (None, signs.party_key) or signs.is_somebody or signs.has_email:
            return False
        return sense.owners.issuperset(word for word in record.words if self._vocabulary.nouns.get(word) is Noun.PERSON)

    def find(self, column: Column, reading: Reading, record: RecordContext) -> tuple[Category, str] | None:
        """The column's category, and the reason."""
        if record.about in WITHOUT_PEOPLE:
            return None
        if record.about is About.CLINICAL_FACTS and self._is_clinical_fact(column, reading, record):
            reason = f"it holds the facts of a clinical {record.where} and {beside(str(record.person_key))}"
            return self._vocabulary.categories["health"], reason
        words = reading.words
        if record.where == "record" and self._vocabulary.generic.issuperset(words):
            words = record.words + words
        is_own_key = words[-1:] in (("id",), ("key",)) and words[:-1] == record.words
        if is_own_key or (self._topic_words.isdisjoint(words) and not reading.matches):
            return None
        if any(self.has_other_sense(match, record) for match in reading.matches):
            return None
        name = core(words, self._vocabulary.roles, self._vocabulary.nouns)
        for topic in self._topics:
            category = topic.category
            is_near = category.special and (self._stem(name) in topic.names or _hints_at(reading, category))
            if (is_near or name in topic.names) and category.fits(column.type):
                cue = self._cue(topic, column, record)
                if cue:
                    return category, f"{name_says(column.path, ' '.join(name))} and {cue}"
        return None

    def _cue(self, topic: Topic, column: Column, record: RecordContext) -> str | None:
        """What puts the column on the topic, as a clause."""
        if topic.needs_person and not record.has_people:
            return None
        word = min(topic.cues & self._paths.keys(), key=lambda each: (self._paths[each] == column.path, each))
        path = self._paths[word]
        if not path:
            return place_says("its table's name", self._table, word)
        return name_says(path, word) if path == column.path else beside(path)

    def _is_clinical_fact(self, column: Column, reading: Reading, record: RecordContext) -> bool:
        """Whether it holds the fact itself under a general name, as `lab_event.result_as_number` does."""
        vocabulary, words = self._vocabulary, reading.words
        if column.type in ("DATE", "BOOL") or not vocabulary.categories["health"].fits(column.type):
            return False
        if words and words[-1] in ("result", "score", "reading", "finding"):
            return True
        if column.type == "FLOAT64" and not any(map(self._is_known, words)):
            return True  # The name of a measurement, such as "muac".
        if words[-2:] == ("concept", "id"):
            words = (*words[:-2], "code")
        others = (word for word in words if word not in record.words and not word.isdigit())
        return not vocabulary.clinical_facts.isdisjoint(words) and all(map(self._is_general, others))

    def _is_known(self, word: str) -> bool:
        vocabulary = self._vocabulary
        return word in vocabulary.roles or word in vocabulary.nouns or word in vocabulary.not_measurements

    def _is_general(self, word: str) -> bool:
        return word in self._vocabulary.clinical_facts or word in self._vocabulary.clinical_fillers

    def _stem(self, name: Words) -> Words:
        """A kind, a level or a score of a special category gives it away: "pain_scale"."""
        is_aspect = name[-1] != "id" and self._vocabulary.roles.get(name[-1]) in (Role.ASPECT, Role.DEGREE)
        return name[:-1] if is_aspect else name


def _hints_at(reading: Reading, category: Category) -> bool:
    return any(
        each.term.category is category and each.term.strength >= Strength.AMONG_PEOPLE and not each.subject
        for each in reading.matches
    )
