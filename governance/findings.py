"""Findings: everything that the tool has to tell a person, in one shape."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from enum import StrEnum
from functools import cached_property, lru_cache
from itertools import chain, islice
from typing import Any

from governance.model import ColumnRef, Location, TableRef
from governance.printable import one_line


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    INFO = "info"


@dataclass(frozen=True, slots=True)
class Code:
    """A kind of finding. Call it to make one."""

    name: str
    severity: Severity
    summary: str
    incomplete: bool = False
    """A service failed, so the work is incomplete: exit status 3."""
    fixed: bool = False
    """It can be neither waived nor given another severity."""
    needs_reason: bool = False
    """As an error, it means that a hidden value may be readable. Only a waiver settles that, and no severity."""

    @property
    def is_adjustable(self) -> bool:
        """Whether the config may name it under `findings`."""
        return not (self.fixed or self.incomplete)

    def __call__(
        self,
        message: str,
        remedy: str | None = None,
        *,
        table: TableRef | None = None,
        column: str | None = None,
        at: Location | None = None,
        severity: Severity | None = None,
        **details: Any,
    ) -> Finding:
        return Finding(self, severity or self.severity, message, remedy, table, column, at, details)


@dataclass(frozen=True, slots=True)
class Finding:
    code: Code
    severity: Severity
    message: str
    remedy: str | None = None
    table: TableRef | None = None
    column: str | None = None
    at: Location | None = None
    details: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """Further JSON values, such as a scan's category and confidence."""
    also: tuple[ColumnRef, ...] = field(default=(), compare=False)
    """Other columns that it is about. It is waived only if they all are."""


class Stop(Exception):
    """The run cannot go on, for these reasons."""

    exit_status: int
    headline: str

    def __init__(self, *findings: Finding) -> None:
        lines = (f"{each.at}: {each.message}" if each.at else each.message for each in findings)
        super().__init__("\n".join(map(one_line, lines)))
        self.findings = findings


class InputError(Stop):
    """Bad config or usage."""

    exit_status = 2
    headline = "Stopped. Nothing was written."


class ServiceError(Stop):
    """A service failed."""

    exit_status = 3
    headline = "Stopped. The work is incomplete."


class Speller:
    """Spelling hints from one list of names. A hint takes the same time however long the list is."""

    _MOST_COMPARED = 40
    _MOST_COUNTED = 1_000
    _LONGEST_WORD = 300

    def __init__(self, choices: Iterable[str]) -> None:
        self._by_lower = {choice.lower(): choice for choice in choices}

    @cached_property
    def _by_trigram(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for choice in self._by_lower:
            for trigram in _trigrams(choice):
                index.setdefault(trigram, []).append(choice)
        return index

    def hint(self, word: str) -> str | None:
        closest = self.closest(word)
        return closest and f'Did you mean "{closest}"?'

    def closest(self, word: str) -> str | None:
        if len(word) > self._LONGEST_WORD:
            return None
        close = get_close_matches(word.lower(), self._candidates(word.lower()), n=1, cutoff=0.7)
        return self._by_lower[close[0]] if close else None

    def _candidates(self, word: str) -> list[str]:
        """Those that share most of the word's rarest trigrams."""
        if len(self._by_lower) <= self._MOST_COMPARED:
            return list(self._by_lower)
        if word in self._by_lower:
            return [word]
        rarest_first = sorted((self._by_trigram.get(trigram, ()) for trigram in _trigrams(word)), key=len)
        shared = Counter(islice(chain.from_iterable(rarest_first), self._MOST_COUNTED))
        return [choice for choice, _ in shared.most_common(self._MOST_COMPARED)]


def _trigrams(word: str) -> Iterable[str]:
    padded = f"  {word}  "
    return dict.fromkeys(padded[start : start + 3] for start in range(len(padded) - 2))


_speller = lru_cache(maxsize=8)(Speller)


def did_you_mean(word: str, choices: Iterable[str]) -> str | None:
    """Each call goes through the choices. For many words and a long list, keep a Speller."""
    return _speller(tuple(choices)).hint(word)


def first_few(items: Sequence[object], most: int) -> str:
    named = ", ".join(map(str, items[:most]))
    return f"{named} and {len(items) - most:,} more" if len(items) > most else named


def count(number: int, noun: str, plural: str | None = None) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {plural or noun + 's'}"
