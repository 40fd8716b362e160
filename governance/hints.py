"""Spelling hints."""

from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cached_property, lru_cache
from itertools import chain, islice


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
