"""Users' text, made safe to show. Every format and every log line goes through here.

A name, a description or a reason must not be able to move the cursor, or to give a CI runner a command.
"""

import re
from collections.abc import Sequence
from textwrap import dedent

Line = Sequence[tuple[str, str]]
"""For the terminal: pieces of text, each with its style."""

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# A runner obeys ::error:: at the start of a line, however it is indented, and ##[error] or ##vso[...] anywhere.
_COMMAND_AT_START = re.compile(r"\A(\s*:)(?=:)")
_COMMAND_WITHIN = re.compile(r"#(?=#[a-z]{0,20}\[)")
_START_OF_YAML = re.compile(r'\n(?= {2,}(?:[-#] |// |"|[\w.]+:))')
_UNINDENTED_BREAK = re.compile(r"\n(?! )")


def one_line(text: str) -> str:
    text = _COMMAND_AT_START.sub(r"\1 ", _CONTROL.sub(" ", text))
    return _COMMAND_WITHIN.sub("# ", text)


def many_lines(text: str) -> str:
    """For text whose line breaks are part of it, such as SQL or a description."""
    return "\n".join(map(one_line, text.split("\n")))


def split_remedy(remedy: str | None) -> tuple[str, str]:
    """The sentence, on one line, and any indented YAML that follows it, without that indent."""
    sentence, *rest = _START_OF_YAML.split((remedy or "").rstrip("\n"), maxsplit=1)
    yaml = _UNINDENTED_BREAK.sub(" ", "".join(rest))
    return one_line(sentence), many_lines(dedent(yaml))


def remedy_lines(remedy: str | None) -> list[str]:
    sentence, yaml = split_remedy(remedy)
    return [line for line in (sentence, *(f"  {each}" for each in yaml.splitlines())) if line]


def safe_json(document: str) -> str:
    """JSON escapes control characters by itself. This escapes commands too, and leaves every value as it was."""
    return _COMMAND_WITHIN.sub(r"\\u0023", document)
