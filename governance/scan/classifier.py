"""Which columns look like personal data, from their names, types, surroundings and descriptions."""

from collections.abc import Container

from governance.config.scan import Confidence, ScanSettings, VocabularySettings
from governance.model import AnyTable, Column, ancestors
from governance.scan import vocabulary
from governance.scan.clean import Clean, CleanReader
from governance.scan.fragments import FRAGMENTS, first_fragment
from governance.scan.names import NameReader
from governance.scan.records import WITHOUT_PEOPLE, RecordReader
from governance.scan.signs import Members
from governance.scan.topics import Topics
from governance.scan.verdicts import RANK, Context, Verdict, VerdictReader
from governance.scan.vocabulary import Noun, Role
from governance.scan.weighing import LOW, MEDIUM

__all__ = ["RANK", "Classifier", "Confidence", "Verdict"]

_WHERE_ONE_LIVES = frozenset(["residence", "domicile", "hometown", "birth"])


class Classifier:
    def __init__(self, settings: ScanSettings) -> None:
        self._vocabulary = vocabulary.load(settings.vocabulary)
        self._names = NameReader(self._vocabulary)
        self._records = RecordReader(self._vocabulary, self._names)
        self._verdicts = VerdictReader(self._vocabulary, self._names)
        self._clean = CleanReader(self._vocabulary)
        self._method = settings.classifier
        self._min_rank = RANK[settings.min_confidence]
        # A new word can split a run-together name differently, which must not lose what was found without it.
        plain = VocabularySettings(organisations=settings.vocabulary.organisations)
        is_extended = settings.vocabulary.terms or settings.vocabulary.people
        self._built_in = Classifier(settings.model_copy(update={"vocabulary": plain})) if is_extended else None

    def classify(self, table: AnyTable, only: Container[str] | None = None) -> dict[str, Verdict]:
        """The leaves that look personal, by Column.key. Protection and exemptions are the caller's to weigh.

        With `only`, the columns with other keys give context and are not judged.
        """
        keys = table.columns if only is None else only
        verdicts = {} if self._method == "fragments" else self._by_context(table, keys)
        if self._method != "context":
            for column in table.leaves:
                if column.key in verdicts or column.key not in keys:
                    continue
                fragment = first_fragment(column.path)
                if fragment:
                    verdicts[column.key] = Verdict(FRAGMENTS[fragment], MEDIUM, f'its name contains "{fragment}"')
        found = {key: verdict for key, verdict in verdicts.items() if RANK[verdict.confidence] >= self._min_rank}
        return self._built_in.classify(table, only) | found if self._built_in else found

    def clean(self, table: AnyTable) -> Clean:
        if self._method == "fragments":
            return Clean()
        contexts = self._contexts(table)
        whole, _ = contexts[0]
        clean = Clean(is_of_groups=self._clean.is_of_groups(whole.record))
        clean.is_of_parties = self._clean.is_of_parties(whole.record)
        for context, members in contexts:
            for column, reading in members:
                verdict = self._verdicts.read(column, reading, context)
                # An organisation's phone is in doubt only because somebody may answer it.
                if verdict and not (verdict.confidence is LOW and context.record.about in WITHOUT_PEOPLE):
                    continue
                self._clean.note(clean, column, reading, context.record)
                if any(context.topics.has_other_sense(match, context.record) for match in reading.matches):
                    clean.by_table.add(column.key)
                if self._verdicts.is_described_as_an_organisations(column, reading):
                    clean.by_table.add(column.key)
                    clean.nobodys.add(column.key)
        return clean

    def rank(self, verdict: Verdict) -> tuple[bool, int]:
        """Greater for the more urgent."""
        return self.is_special(verdict.category), RANK[verdict.confidence]

    def noun(self, category: str) -> str:
        """A category in words, such as "an email address"."""
        known = self._vocabulary.categories.get(category)
        return known.noun if known else "personal data"

    def is_special(self, category: str) -> bool:
        known = self._vocabulary.categories.get(category)
        return bool(known and known.special)

    def is_trait(self, category: str) -> bool:
        return self._vocabulary.is_trait(category)

    def is_flag(self, column: Column) -> bool:
        words = self._names.read(column.path).words
        asks = any(self._vocabulary.roles.get(word) is Role.QUESTION for word in words)
        return column.type == "BOOL" or asks or "flag" in words

    def may_be_number(self, path: str, category: str) -> bool:
        """Whether a column of this name and category is still personal if its values are numbers."""
        known = self._vocabulary.categories.get(category)
        return known is None or (known.fits("INT64") and not self._names.is_count(path))

    def is_summary(self, path: str) -> bool:
        """Whether the name says that it is a total, or a mere fact about a value: `total_pay`, `email_domain`."""
        roles = [self._vocabulary.roles.get(word) for word in self._names.read(path).words]
        return Role.AGGREGATE in roles or roles[-1:] == [Role.PROCESS]

    def is_document(self, path: str, column_type: str | None) -> bool:
        """Whether it holds many values under keys of their own, as JSON does."""
        return column_type == "JSON" or not self._vocabulary.documents.isdisjoint(self._names.read(path).words[-1:])

    def may_label_a_group(self, path: str) -> bool:
        return self._clean.is_shared_by_many(self._names.read(path))

    def is_impersonal(self, path: str) -> bool:
        """Whether it is named for an organisation, a place or a system."""
        subject = self._names.subject(self._names.read(path).words)
        return subject is not None and subject.noun is Noun.IMPERSONAL

    def is_a_persons(self, path: str) -> bool:
        """Whether the name says that it belongs to a person, as `member_town` and `home_county` do."""
        words = self._names.read(path).words
        is_private = any(self._vocabulary.roles.get(word) is Role.PRIVATE for word in words)
        return self._vocabulary.has_person(words) or is_private or not _WHERE_ONE_LIVES.isdisjoint(words)

    def is_key(self, path: str) -> bool:
        return self._names.read(path).words[-1:] in (("id",), ("uuid",), ("guid",), ("fk",), ("sk",))

    def is_named_for(self, path: str, category: str) -> bool:
        """Whether the name has a term of this category, whoever it belongs to."""
        return any(term.category.name == category for term in self._names.read(path).terms)

    def is_distinctive(self, path: str) -> bool:
        """Whether the name would mean the same in any table: unlike `id`, or `postcode`, which depends on its owner."""
        reading = self._names.read(path)
        if reading.terms or all(word in self._vocabulary.roles for word in reading.words):
            return False
        return len(reading.words) > 1 or reading.words[0] not in self._vocabulary.nouns

    def _by_context(self, table: AnyTable, keys: Container[str]) -> dict[str, Verdict]:
        verdicts = {}
        for context, members in self._contexts(table):
            for column, reading in members:
                verdict = self._verdicts.read(column, reading, context) if column.key in keys else None
                if verdict:
                    verdicts[column.key] = verdict
        return verdicts

    def _contexts(self, table: AnyTable) -> list[tuple[Context, Members]]:
        """The table and each of its records, with the leaves in it."""
        table_words = self._names.table_words(table.ref.name)
        by_word: dict[str, str] = {}
        by_parent: dict[str, Members] = {"": []}
        for column in table.columns.values():
            parent, _, name = column.path.rpartition(".")
            reading = self._names.read(name)
            for word in reading.words:
                by_word[word] = column.path
            if column.type != "STRUCT":
                by_parent.setdefault(parent, []).append((column, reading))
        records = {"": self._records.read(table_words, None, by_parent[""])}
        paths = {path for parent in by_parent for path in (parent, *ancestors(parent))} - {""}
        for path in sorted(paths):  # A record sorts before those inside it.
            outer, _, name = path.rpartition(".")
            words = self._names.read(name).words
            by_word |= dict.fromkeys(words, path)
            records[path] = self._records.read(words, records[outer], by_parent.get(path, []))
        topics = Topics(self._vocabulary, table.ref.name, by_word | dict.fromkeys(table_words, ""))
        return [(Context(records[parent], topics), members) for parent, members in by_parent.items()]
