"""Whether a statement stores just what a model's query gives."""

import re

from governance.sql.lexer import FLAGS, blanked

_QUOTED_PATH = re.compile(r"`[^`]*+`(?:\.`[^`]*+`)*+")
_PICKS_COLUMNS = re.compile(r"\bSELECT\s(?:[\w`*]++\s?,\s?)*+[\w`*]++\sFROM\s?\(\s?$", FLAGS)
_READS = re.compile(r"\b(?:SELECT|FROM)\b|\|>", FLAGS)


def only_wraps(statement: str, query: str) -> bool:
    """It has the query, on tables in any dataset, and selects nothing else."""
    wanted = _comparable(query)
    if not wanted:
        return False
    before, found, after = _comparable(statement).partition(wanted)
    ends_there = after.lstrip()[:1] in ("", ")")
    around = _PICKS_COLUMNS.sub("", blanked(before, keep=("name",))) + blanked(after)
    return bool(found) and ends_there and not _READS.search(around)


def _comparable(sql: str) -> str:
    """Without comments, layout, letter case, or the project and dataset of a quoted name."""
    code = blanked(sql, keep=("name", "string"))
    code = _QUOTED_PATH.sub(lambda path: f"`{path[0].rpartition('.')[2].strip('`')}`", code)
    return " ".join(code.lower().split()).rstrip("; ")
