"""What a name alone can tell: its casing, the names like it, and the type that it suggests."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise

_CASINGS = {
    "snake_case": re.compile(r"[a-z0-9]+(_+[a-z0-9]+)*"),
    "camelCase": re.compile(r"[a-z][a-zA-Z0-9]*"),
    "Title Case": re.compile(r"[A-Z0-9]([a-z0-9]*|[A-Z0-9]*)( [A-Za-z0-9]+)*"),
    "PascalCase": re.compile(r"(?=.*[a-z])[A-Z][a-zA-Z0-9]*"),
    "kebab-case": re.compile(r"[a-z0-9]+(-[a-z0-9]+)*"),
    "lower case": re.compile(r"[a-z0-9]+( [a-z0-9]+)*"),
    "UPPER_CASE": re.compile(r"[A-Z0-9]+(_+[A-Z0-9]+)*"),
}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_NUMERIC = {"count", "total", "price", "amount", "quantity", "duration", "seconds", "ms", "percent"}


def leaf(name: str) -> str:
    """A property's own name, without those of the objects that it is in."""
    return re.split(r"\.|__", name)[-1] or name


def odd_casings(names: Collection[str]) -> tuple[str, list[str]]:
    """The casing that most of the names have, and those that lack it. A name of one word fits several."""
    plain = [name for name in names if name.isascii()]
    fitting = {
        casing: {name for name in plain if all(map(pattern.fullmatch, re.split(r"[.:/]", name.lstrip("_$"))))}
        for casing, pattern in _CASINGS.items()
    }
    usual = max(fitting, key=lambda casing: len(fitting[casing]))
    has_majority = 2 * len(fitting[usual]) > len(plain)
    odd = sorted(set(plain) - fitting[usual]) if has_majority else []
    return usual, odd


def similar(names: Iterable[str]) -> list[tuple[str, str]]:
    """Pairs that differ in casing, in the order of their words, or by one typo inside a word."""
    by_form: dict[object, set[str]] = defaultdict(set)
    for name in names:
        for form in _forms(_words(name)):
            by_form[form].add(name)
    return sorted({pair for group in by_form.values() for pair in pairwise(sorted(group))})


def _forms(words: list[str]) -> Iterator[object]:
    """Two near names share one of these, so no pair of names has to be compared."""
    if not words:
        return
    yield "".join(words)
    yield tuple(sorted(words))
    for index, word in enumerate(words):
        # Short words (in, on), numbers and first letters (height, weight) differ on purpose.
        if len(word) >= 4 and word.isalpha():
            shorter = (word[:cut] + word[cut + 1 :] for cut in range(1, len(word)) if len(word) >= 5)
            yield from ((index, *words[:index], each, *words[index + 1 :]) for each in (word, *shorter))


def suggested_types(name: str) -> tuple[str, ...]:
    words = _words(leaf(name)) or [""]
    first, last = words[0], words[-1]
    if first in ("is", "has", "was", "can") and len(words) > 1:
        return ("boolean",)
    if last in _NUMERIC or first == "num":
        return ("number",)
    if last in ("at", "date", "timestamp"):
        return ("time", "string", "number")
    return ("string",) if last in ("name", "email", "url") else ()


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]
