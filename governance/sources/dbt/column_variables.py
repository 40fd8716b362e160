"""The variables that choose a column, told by what production's SQL has in their place."""

import re
from collections.abc import Iterator

from governance.sql.lexer import FLAGS, blanked

_TAG = re.compile(r"(\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\})", re.S)
_VARIABLE = re.compile(r"""\{\{-?\s*+(?:env_var\s*+\(|var\s*+\(\s*+['"](?P<name>[^'"]++))""")
_AFTER_NO_VALUE = re.compile(r"\b(?:FROM|JOIN|AS)\s++[\w`.-]*+\Z", FLAGS)
_COLUMN = re.compile(
    r"""`?(?!(?:TRUE|FALSE|NULL|CURRENT_\w++|INTERVAL|ASC|DESC|\w*SECOND|MINUTE|HOUR|DAY|WEEK|MONTH|QUARTER|YEAR)\b)
      [a-z_][\w`]*+(?:\.[\w`]++)?+(?![.-]|\s*+[('"])""",
    FLAGS,
)


def column_variables(code: str, compiled: str) -> Iterator[str | None]:
    """The name of each `var()`, and None for each `env_var()`."""
    if "var" not in code:
        return
    outline = blanked(compiled, keep=("name",))
    parts = _TAG.split(code)
    position = 0
    for before, tag in zip(map(str.strip, parts[::2]), parts[1::2], strict=False):
        start = compiled.find(before, position)
        if start < 0 or not before:
            continue
        position = len(compiled) - len(compiled[start + len(before) :].lstrip())
        variable = _VARIABLE.match(tag)
        column = _COLUMN.match(compiled, position)
        is_code = column and outline.startswith(column[0], position)  # Not a word in a string or a comment.
        if variable and is_code and not _AFTER_NO_VALUE.search(outline, 0, position):
            yield variable["name"]
