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
_TOKEN = re.compile(
    r"""(?P<filter>(?<![\w.@])(?:WHERE|ON|HAVING|QUALIFY|LIMIT)\b)
      | (?P<clause>[,;] | \|> | (?<![\w.@])(?:SELECT|FROM|JOIN|USING|UNION|INTERSECT|EXCEPT|GROUP|ORDER|WINDOW
          |(?:LEFT|RIGHT|FULL)(?!\s*+\())\b)
      | \w++ | \S""",
    FLAGS,
)
_LONGEST_NAME = 300
_BEFORE_A_TABLE = re.compile(r"\b(?:FROM|JOIN)\s++[\w`.-]*+\Z", FLAGS)
_GAP_FOR_TABLE = re.compile(rf"\b(?:FROM|JOIN)\s++[\w`.-]{{0,{_LONGEST_NAME}}}?{GAP}", FLAGS)
_ANY_COLUMN = re.compile(rf"\b\w*?{GAP}|(?:\b(?:SELECT|DISTINCT)|[,.])\s*+\*", FLAGS)


class _Token(NamedTuple):
    found: re.Match[str]
    is_in_filter: bool
    is_optional: bool


class _Unbalanced(Exception):
    pass


def options_only_filter(query: str) -> bool:
    """Whether each optional part is within a filter, or is a whole one."""
    outline = blanked(query)
    # A filter on an array of keys and values decides which hidden values are taken.
    code = blanked(query, keep=("name",))
    if mentions_word(code, "key") and any(mentions_word(code, word) for word in ("value", "data", "hidden_data")):
        return False
    # A part that opens or closes a comment or a string changes the meaning of the text around it.
    ends = (outline[start] + outline[end] for start, end in _spans(query))
    if any(pair not in (OPEN + CLOSE, pair[0] * 2) for pair in ends):
        return False
    try:
        return all(token.is_in_filter for token in _tokens(_with_marks(outline, query)) if token.is_optional)
    except _Unbalanced:
        return False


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
        starts = {token.found.start() for token in _tokens(outline) if not token.is_in_filter}
    except _Unbalanced:
        return bool(_ANY_COLUMN.search(outline))
    return any(found.start() in starts for found in _ANY_COLUMN.finditer(outline))


def with_null_in_filters(query: str) -> str:
    """NULL in place of each gap in a filter, so that the rest can be traced."""
    if GAP not in query.lower():
        return query
    try:
        gaps = [token.found for token in _tokens(blanked(query)) if token.is_in_filter]
    except _Unbalanced:
        return query
    for found in reversed(gaps):
        if found[0].lower() == GAP:
            query = f"{query[: found.start()]}NULL{query[found.end() :]}"
    return query


def _with_marks(outline: str, query: str) -> str:
    """Puts back those that were blanked with a comment or a string."""
    marked = list(outline)
    for mark in _MARK.finditer(query):
        marked[mark.start()] = mark[0]
    return "".join(marked)


def _spans(query: str) -> Iterator[tuple[int, int]]:
    starts = []
    for mark in _MARK.finditer(query):
        if mark[0] == OPEN:
            starts.append(mark.start())
        elif starts:
            yield starts.pop(), mark.start()


def _tokens(outline: str) -> Iterator[_Token]:
    levels = [False]  # For each depth of brackets, whether the clause there is a filter.
    before_options: list[list[bool]] = []
    for found in _TOKEN.finditer(outline):
        if found[0] == OPEN:
            before_options.append(levels.copy())
            continue
        if found[0] == CLOSE:
            if not before_options or len(before_options[-1]) != len(levels):
                raise _Unbalanced
            levels = before_options.pop()
            continue
        if found[0] in "([":
            levels.append(False)
        elif found[0] in ")]":
            levels.pop()
        elif found.lastgroup:
            levels[-1] = found.lastgroup == "filter"
        if len(levels) < (len(before_options[-1]) if before_options else 1):
            raise _Unbalanced
        yield _Token(found, any(levels), bool(before_options))
    if len(levels) > 1:
        raise _Unbalanced
