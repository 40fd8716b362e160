"""The `scan` section."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from governance.config.base import ANY_CASE, Name, Names, Settings, Text, Texts


class Confidence(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


def _have_letters(terms: tuple[str, ...]) -> tuple[str, ...]:
    for term in terms:
        if not any(character.isalpha() for character in term):
            raise ValueError(f'"{term}" has no letters, so it can match no name')
    return terms


def _single_words(terms: tuple[str, ...]) -> tuple[str, ...]:
    for term in terms:
        if not term.isalpha():
            raise ValueError(f'"{term}" is not a single word')
    return terms


class VocabularySettings(Settings):
    terms: dict[Annotated[Text, ANY_CASE], Annotated[Texts, AfterValidator(_have_letters)]] = Field(
        default_factory=dict
    )
    """Words or phrases that mean personal data, by category: a built-in one, or one of your own."""
    people: Annotated[Texts, AfterValidator(_single_words)] = ()
    """Your words for people, such as "boarder", so that boarder_name and boarders.name are found."""
    organisations: Annotated[Texts, AfterValidator(_single_words)] = ()
    """Your words for organisations and places, whose names and addresses are not personal."""


class ScanSettings(Settings):
    classifier: Annotated[Literal["context", "fragments", "both"], ANY_CASE] = "context"
    """context weighs words and their surroundings. fragments looks for 20 pieces of text in a name."""
    min_confidence: Annotated[Confidence, ANY_CASE] = Confidence.MEDIUM
    """The least confidence that is reported."""
    vocabulary: VocabularySettings = Field(default_factory=VocabularySettings.model_construct)
    """Added to the built-in vocabulary."""
    include: Names = ()
    """Globs on dataset, dataset.table or project.dataset.table. If there are any, only these are scanned."""
    exclude: Names = ()
    """Globs, as for include, of what to leave out."""
    baseline: Name | None = None
    """A file of known findings, which do not fail the scan."""
    billing_project: Name | None = None
    """Where the bulk read and the queries of --sample run. By default, the first project scanned."""
    max_bytes_billed: Annotated[int, Field(gt=0)] = 10 * 1024**3
    """The most that all the queries of one scan may bill."""
    sample_rows: Annotated[int, Field(gt=0, le=1_000_000)] = 1000
    """How many rows of each table --sample looks at."""
