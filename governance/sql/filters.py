"""Whether part of a query only chooses rows, and so puts no value in a column."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from governance.sql.lexer import FLAGS, blanked
from governance.sql.templates import GAP
from governance.sql.text import mentions_word

OPEN, CLOSE = "\x02", "\x03"
"""These stand around a part that the query has in some runs only."""

_MARK = re.compile(f"[{OPEN}{CLOSE}]")
_FILTERS = ("WHERE", "ON", "HAVING", "QUALIFY", "LIMIT")
_CLAUSES = ("SELECT", "FROM", "JOIN", "USING", "UNION", "INTERSECT", "EXCEPT", "GROUP", "ORDER", "WINDOW")
_SIDES = ("LEFT", "RIGHT", "FULL")
_INITIALS = "".join(word[0] for word in (*_FILTERS, *_CLAUSES, *_SIDES))
# The lookahead only makes it quicker.
_BOUNDARY = re.compile(
    rf"""(?=[()\[\]{OPEN}{CLOSE},;|{_INITIALS}])(?:
        [()\[\]{OPEN}{CLOSE}] | (?P<separator>[,;] | \|>)
      | (?<![\w.@])(?:(?P<filter>{"|".join(_FILTERS)})
          | (?P<clause>{"|".join(_CLAUSES)} | (?:{"|".join(_SIDES)})(?!\s*+\()))\b)""",
    FLAGS,
)
_GAP = re.compile(rf"\b(?a:{GAP})\b", FLAGS)
_LONGEST_NAME = 300
_BEFORE_A_TABLE = re.compile(r"\b(?:FROM|JOIN)\s++[\w`.-]*+\Z", FLAGS)
_GAP_FOR_TABLE = re.compile(rf"\b(?:FROM|JOIN)\s++[\w`.-]{{0,{_LONGEST_NAME}}}?{GAP}", FLAGS)
_ANY_COLUMN = re.compile(rf"\b\w*?{GAP}|(?:\b(?:SELECT|DISTINCT)|[,.])\s*+\*", FLAGS)


class _Stretch(NamedTuple):
    """From one bracket, separator, mark or keyword to the next."""

    start: int
    text: str
    is_in_filter: bool


class _Unbalanced(Exception):
    pass


def options_only_filter(query: str) -> bool:
    """Whether each optional part is within a filter, or is a whole one."""
    outline = blanked(query)
    # A filter on an array of keys and values decides which hidden values are taken.
    code = blanked(query, keep=("name",))
    if (
        "key" in code.lower()
        and mentions_word(code, "key")
        and any(mentions_word(code, word) for word in ("value", "data", "hidden_data"))
    ):
        return False
    # A part that opens or closes a comment or a string changes the meaning of the text around it.
    ends = (outline[start] + outline[end] for start, end in _spans(query))
    if any(pair not in (OPEN + CLOSE, pair[0] * 2) for pair in ends):
        return False
    try:
        optional = list(_stretches(_with_marks(outline, query), only_optional=True))
    except _Unbalanced:
        return False
    return all(each.is_in_filter for each in optional if _MARK.sub("", each.text).strip())


def options(query: str) -> Iterator[str]:
    """The code of each optional part, with any FROM or JOIN that it completes."""
    starts, code = [], ""
    for piece in re.split(f"({_MARK.pattern})", _with_marks(blanked(query, keep=("name",)), query)):
        if piece == OPEN:
            starts.append(len(code))
        elif piece == CLOSE and starts:
            start = starts.pop()
            code, option = code[:start], code[start:]
            opening = _BEFORE_A_TABLE.search(code.rstrip()[-_LONGEST_NAME:] + " " * code[-1:].isspace())
            yield opening[0] + option if opening else option
        else:
            code += piece


def has_gap_for_table(code: str) -> bool:
    return bool(_GAP_FOR_TABLE.search(code))


def may_select_any_column(code: str) -> bool:
    """Whether it has a star, or a gap that is neither in a filter nor in the name of a table."""
    outline = _GAP_FOR_TABLE.sub("FROM", blanked(code, keep=("name",)))
    try:
        texts = [each.text for each in _stretches(outline) if not each.is_in_filter]
    except _Unbalanced:
        texts = [outline]
    return any(map(_ANY_COLUMN.search, texts))


def with_null_in_filters(query: str) -> str:
    """NULL in place of each gap in a filter, so that the rest can be traced."""
    if GAP not in query.lower():
        return query
    try:
        filters = [each for each in _stretches(blanked(query)) if each.is_in_filter]
    except _Unbalanced:
        return query
    starts = [each.start + gap.start() for each in filters for gap in _GAP.finditer(each.text)]
    for start in reversed(starts):
        query = f"{query[:start]}NULL{query[start + len(GAP) :]}"
    return query


def _with_marks(outline: str, query: str) -> str:
    """Puts back those that were blanked with a comment or a string."""
    pieces: list[str] = []
    start = 0
    for mark in _MARK.finditer(query):
        pieces += (outline[start : mark.start()], mark[0])
        start = mark.end()
    return "".join([*pieces, outline[start:]])


def _spans(query: str) -> Iterator[tuple[int, int]]:
    starts = []
    for mark in _MARK.finditer(query):
        if mark[0] == OPEN:
            starts.append(mark.start())
        elif starts:
            yield starts.pop(), mark.start()


def _stretches(outline: str, *, only_optional: bool = False) -> Iterator[_Stretch]:
    levels = [False]  # For each depth of brackets, whether the clause there is a filter.
    before_options: list[list[bool]] = []
    start = 0
    for found in _BOUNDARY.finditer(outline):
        if before_options or not only_optional:
            yield _Stretch(start, outline[start : found.start()], any(levels))
        start = found.start()
        if found.lastgroup:
            levels[-1] = found.lastgroup == "filter"
        elif found[0] == OPEN:
            before_options.append(levels.copy())
        elif found[0] == CLOSE:
            if not before_options or len(before_options[-1]) != len(levels):
                raise _Unbalanced
            levels = before_options.pop()
        elif found[0] in "([":
            levels.append(False)
        else:
            levels.pop()
            if len(levels) < (len(before_options[-1]) if before_options else 1):
                raise _Unbalanced
    if len(levels) > 1:
        raise _Unbalanced
    if before_options or not only_optional:
        yield _Stretch(start, outline[start:], any(levels))
