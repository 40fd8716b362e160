"""The line on which a call, an entity or a key is written.

A value that a script built has no position, so it is matched by name to an object literal in the files that ran.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from governance.model import Location
from governance.sources.dfe_analytics.syntax import tokens

_NAME_PARAMETERS = ("eventSourceName", "entityTableName", "eventType", "keyName")


@dataclass(eq=False)
class _Literal:
    file: str
    parent: _Literal | None = None
    name: tuple[str, str] | None = None
    properties: dict[str, int] = field(default_factory=dict)
    first_line: int = 1
    last_line: int = 1

    @property
    def owner(self) -> _Literal | None:
        """The named literal that this one is written directly inside."""
        return self.parent if self.parent and self.parent.name else None


@dataclass(frozen=True, eq=False)
class ScriptPlace:
    at: Location
    literal: _Literal | None = None

    def of(self, parameter: str) -> Location:
        if self.literal and parameter in self.literal.properties:
            return Location(self.literal.file, self.literal.properties[parameter])
        return self.at


class LiteralIndex:
    def __init__(self, texts: Mapping[str, str]) -> None:
        self._named: dict[tuple[_Literal | str | None, str, str], list[_Literal]] = defaultdict(list)
        self._strings: dict[tuple[str, str], list[int]] = defaultdict(list)
        self._asked: Counter[tuple[ScriptPlace, str, str]] = Counter()
        for file, text in texts.items():
            if not any(name in text for name in _NAME_PARAMETERS):
                continue
            for literal in self._scan(file, text):
                if literal.name:
                    scopes: list[_Literal | str | None] = [literal.owner] if literal.owner else [file, None]
                    for scope in scopes:
                        self._named[scope, *literal.name].append(literal)

    def find(self, within: ScriptPlace, parameter: str, name: object) -> ScriptPlace:
        """Where `parameter: "name"` is written: inside its parent if possible, else beside it, else in any file."""
        if not isinstance(name, str):
            return ScriptPlace(within.at)
        for scope in (within.literal or within.at.file, within.at.file, None):
            literals = self._named.get((scope, parameter, name))
            if literals:
                # A name that one parent repeats takes each of its literals in turn.
                turn = self._asked[within, parameter, name]
                self._asked[within, parameter, name] += 1
                literal = literals[min(turn, len(literals) - 1)]
                return ScriptPlace(Location(literal.file, literal.properties[parameter]), literal)
        return ScriptPlace(self._mention(within, name) or within.at)

    def _mention(self, within: ScriptPlace, name: str) -> Location | None:
        """For a name that is passed to a helper, as in hiddenKey("email")."""
        lines = self._strings.get((within.at.file, name), [])
        literal = within.literal
        index = bisect_left(lines, literal.first_line if literal else within.at.line or 1)
        if index < len(lines) and (not literal or lines[index] <= literal.last_line):
            return Location(within.at.file, lines[index])
        return Location(within.at.file, lines[0]) if len(lines) == 1 else None

    def _scan(self, file: str, text: str) -> list[_Literal]:
        literals: list[_Literal] = []
        current = _Literal(file)
        line, counted = 1, 0
        before = last = ""
        for token in tokens(text):
            word = token[0]
            line += text.count("\n", counted, token.start())
            counted = token.start()
            if word == "{":
                current = _Literal(file, current, first_line=line)
                literals.append(current)
            elif word == "}":
                current.last_line = line
                current = current.parent or current
            elif word == ":":
                current.properties[last] = line
            elif token.lastgroup == "string":
                word = word[1:-1]
                self._strings[file, word].append(line)
                if last == ":" and before in _NAME_PARAMETERS:
                    current.name = (before, word)
            before, last = last, word
        return literals
