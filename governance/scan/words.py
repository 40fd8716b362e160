"""Names into words: snake case, camel case, run together or abbreviated."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise

Words = tuple[str, ...]

_TOKEN = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\W\x00-\x7f]+")
# Letters that Unicode does not take apart into a Latin letter and an accent.
_LETTERS = str.maketrans({"ß": "ss", "ø": "o", "Ø": "O", "æ": "ae", "Æ": "Ae", "ł": "l", "Ł": "L", "œ": "oe", "ð": "d"})
_VOWELS = str.maketrans("", "", "aeiou")
# After a known word, these make another word of it: "nominated" has nothing to do with a Spanish "nomina".
_INFLECTION = re.compile(
    r"[a-z]{0,2}(?:ed|ing|ion|ional|ive|able|ible|ly|less|ness|ment|i[sz]e|ity|al|or|er|ry|ous|ic)s?"
)
_LONGEST_RUN = 48
_DISTINCTIVE_LENGTH = 5


def tokens(text: str) -> list[str]:
    """Split at punctuation, digits and changes of case, dropping accents."""
    if not text.isascii():
        decomposed = unicodedata.normalize("NFKD", text.translate(_LETTERS))
        text = "".join(character for character in decomposed if not unicodedata.combining(character))
    return _TOKEN.findall(text)


def _plurals(word: str) -> list[str]:
    plurals = [f"{word}s"] if len(word) > 2 else []
    if word.endswith("y"):
        plurals.append(f"{word[:-1]}ies")
    if word.endswith(("s", "x", "ch", "sh", "r")):
        plurals.append(f"{word}es")
    # German and Dutch. In a shorter word, these endings make another word too often.
    if len(word) > 7:
        plurals += (f"{word}e", f"{word}n")
    if len(word) > 6:
        plurals.append(f"{word}en")
    return plurals


def _consonants(word: str) -> str:
    return word[:1] + word[1:].translate(_VOWELS)


def _is_contraction(token: str, word: str) -> bool:
    """Whether it is the word with letters left out, as "dsblty" is of "disability"."""
    letters = iter(word)
    return all(letter in letters for letter in token)


class Splitter:
    def __init__(
        self,
        lexicon: Mapping[str, Words],
        endings: Mapping[str, str],
        distinctive: frozenset[str],
        short: frozenset[str],
        people: frozenset[str],
        meaningful: frozenset[str],
    ) -> None:
        """The lexicon maps each spelling to its standard words, and `endings` the ending of any other word to one.

        In a run of letters, distinctive words are found even beside unknown text, and of the words with under four
        letters only the short ones are looked for. A word for people counts in the middle only before a meaningful one.
        """
        self._endings = endings
        self._ending = re.compile(f"(?:{'|'.join(endings)})$")
        self._lexicon = {plural: lexicon[word] for word in lexicon for plural in _plurals(word)} | dict(lexicon)
        self._distinctive = distinctive
        self._people = people
        self._meaningful = meaningful
        self._pieces = {word: standard for word, standard in self._lexicon.items() if len(word) > 3 or word in short}
        self._lengths: dict[str, set[int]] = {}
        for piece in self._pieces:
            self._lengths.setdefault(piece[-3:], {2}).add(len(piece))
        contractible = (word for word, standard in lexicon.items() if not distinctive.isdisjoint(standard))
        self._by_consonants = {_consonants(word): word for word in contractible if len(_consonants(word)) > 3}
        self._token = lru_cache(maxsize=1 << 15)(self._read_token)

    def split(self, text: str) -> Words:
        words: Words = ()
        for token in tokens(text):
            words += self._token(token)
        return words

    def _read_token(self, token: str) -> Words:
        token = token.lower()
        known = self._lexicon.get(token)
        if known is not None:
            return known
        word = self._by_consonants.get(_consonants(token))
        if word and _is_contraction(token, word):
            return self._lexicon[word]
        if not _DISTINCTIVE_LENGTH <= len(token) <= _LONGEST_RUN or token.isdigit():
            return (token,)
        if token.endswith("ship") and token[:-4] in self._lexicon:
            return (token,)  # "readership" is neither a reader nor a shipment.
        words = self._split_compound(token)
        return (token,) if self._is_chance(token, words) else words

    def _is_chance(self, token: str, words: Words) -> bool:
        """Whether a person was found in the middle of letters that say nothing else: the "pere" of "noperefill"."""
        if any(word in self._distinctive and word in token for word in words):
            return False
        return any(word in self._people and after not in self._meaningful for word, after in pairwise(words[1:]))

    def _split_compound(self, token: str) -> Words:
        size, tails = len(token), self._tails(token)
        if 0 in tails and tails[0][0] * 5 <= size * 2:
            return tails[0][1]
        for start in sorted(tails):
            if start and self._is_distinctive_tail(token[start:], tails[start][1]):
                return (token[:start], *tails[start][1])
        for end in range(size - 3, _DISTINCTIVE_LENGTH, -1):
            head = self._lexicon.get(token[:end])
            if head and not self._distinctive.isdisjoint(head) and not _INFLECTION.fullmatch(token, end):
                return (*head, token[end:])
        ending = self._ending.search(token, 2)
        return tuple(self._endings[ending[0]].split()) if ending else (token,)

    def _tails(self, token: str) -> dict[int, tuple[int, Words]]:
        """For each position, the fewest known pieces that reach from it to the end, and their words."""
        tails: dict[int, tuple[int, Words]] = {len(token): (0, ())}
        for end in range(len(token), 1, -1):
            if end not in tails:
                continue
            pieces, rest = tails[end]
            for length in self._lengths.get(token[end - 3 : end], (2,)):
                start = end - length
                words = self._pieces.get(token[start:end]) if start >= 0 else None
                # In a tie the shorter piece wins, since the longer has usually taken a letter from its neighbour:
                # "principal email", not "principale mail".
                if words is not None and (start not in tails or pieces < tails[start][0]):
                    tails[start] = (pieces + 1, words + rest)
        return tails

    def _is_distinctive_tail(self, letters: str, words: Words) -> bool:
        """Whether known words after unknown text are more than chance."""
        if self._distinctive.isdisjoint(words):
            return False
        # An abbreviation is too easily found by chance: "toolname" does not end in "lname".
        return len(letters) >= (_DISTINCTIVE_LENGTH if letters.startswith(words[0]) else _DISTINCTIVE_LENGTH + 2)
