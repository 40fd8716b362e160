"""The clauses of a reason. Each must be true of the column as it is spelt."""

from governance.scan.words import tokens


def place_says(place: str, text: str, words: str) -> str:
    """A name that is abbreviated or translated only stands for the words that it was read as."""
    letters = "".join(tokens(text)).lower()
    is_spelt_out = all(word in letters for word in words.split())
    return f'{place} {"says" if is_spelt_out else "stands for"} "{words}"'


def name_says(path: str, words: str) -> str:
    return place_says("its name", path, words)
