"""Names that are personal only by what their table is about: "weight" beside "patient_id"."""

from governance.model import Column
from governance.scan.names import Reading
from governance.scan.records import RecordContext
from governance.scan.vocabulary import Category, Role, Strength, Vocabulary, core
from governance.scan.words import Words


class Topics:
    """Those of lexicon/topics.toml that one table is on."""

    def __init__(self, vocabulary: Vocabulary, every_word: set[str]) -> None:
        """`every_word` is from the names of the table and all its columns."""
        self._vocabulary = vocabulary
        relevant = [topic for topic in vocabulary.topics if not topic.cues.isdisjoint(every_word)]
        self._cues = [(topic, min(topic.cues & every_word)) for topic in relevant]
        self._topic_words = frozenset[str]().union(*(topic.words for topic in relevant))

    def find(self, column: Column, reading: Reading, record: RecordContext) -> tuple[Category, str] | None:
        """The column's category, and the reason."""
        words = reading.words
        if record.where == "record" and self._vocabulary.generic.issuperset(words):
            words = record.words + words
        if record.is_impersonal or (self._topic_words.isdisjoint(words) and not reading.matches):
            return None
        name = core(words, self._vocabulary.roles, self._vocabulary.nouns)
        for topic, cue in self._cues:
            category = topic.category
            is_near = category.special and (self._stem(name) in topic.names or _hints_at(reading, category))
            if (is_near or name in topic.names) and category.fits(column.type):
                return category, f'its name says "{" ".join(name)}" and its table says "{cue}"'
        return None

    def _stem(self, name: Words) -> Words:
        """A kind, a level or a score of a special category gives it away: "pain_scale"."""
        is_aspect = name[-1] != "id" and self._vocabulary.roles.get(name[-1]) in (Role.ASPECT, Role.DEGREE)
        return name[:-1] if is_aspect else name


def _hints_at(reading: Reading, category: Category) -> bool:
    return any(
        each.term.category is category and each.term.strength >= Strength.AMONG_PEOPLE and not each.subject
        for each in reading.matches
    )
