"""A script as a flat list of statements. Conditions only choose what runs, so they carry nothing, and are left out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from governance.sql.text import statements

_OPENER = re.compile(
    r"""\s*+(?:\w++\s*+:\s*+)?(?:
        (?:BEGIN\b(?!\s*+TRANSACTION\b)|ELSE|LOOP|REPEAT)
      | (?P<condition>IF|ELSEIF|CASE|WHEN|EXCEPTION)
      | (?P<loop>WHILE|FOR\s++(?P<variable>\w++)\s++IN))\b""",
    re.IGNORECASE | re.VERBOSE,
)
_LANDMARK = re.compile(r"[()]|(?<![\w.])(?:CASE|END|THEN|DO)\b", re.IGNORECASE)
_DEPTH = {"(": 1, "CASE": 1, ")": -1, "END": -1}


class Statement(NamedTuple):
    sql: str
    outline: str
    """The same with comments and quoted text blanked, character for character."""
    lines_before: int = 0

    def after(self, start: int) -> Statement:
        start = len(self.outline) - len(self.outline[start:].lstrip())
        return Statement(self.sql[start:], self.outline[start:], self.lines_before + self.sql.count("\n", 0, start))


def flattened(script: str) -> Iterator[Statement]:
    for sql, outline in statements(script):
        start = 0
        while opener := _OPENER.match(outline, start):
            if opener["condition"] or opener["loop"]:
                closer = _closer(outline, opener.end(), "DO" if opener["loop"] else "THEN")
                if closer is None:
                    break
                if opener["variable"]:
                    query = slice(opener.end(), closer.start())
                    assign = f"DECLARE {opener['variable']} DEFAULT (SELECT AS STRUCT * FROM "
                    yield Statement(f"{assign}{sql[query]})", f"{assign}{outline[query]})")
                start = closer.end()
            else:
                start = opener.end()
        yield Statement(sql, outline).after(start)


def _closer(outline: str, start: int, word: str) -> re.Match[str] | None:
    depth = 0
    for found in _LANDMARK.finditer(outline, start):
        if depth == 0 and found[0].upper() == word:
            return found
        depth += _DEPTH.get(found[0].upper(), 0)
    return None
