"""Where in the project an action and its columns are written. JavaScript can build anything, so this is a search."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass

from governance.model import Location
from governance.sources.dfe_analytics.syntax import sqlx_texts
from governance.sources.project_folder import ProjectFolder
from governance.sources.protection import suggests_hiding

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|(?P<brace>[{}])"""
    r"""|(?P<word>\w+|"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?|`[^`]*`?)(?P<colon>[ ]*:(?P<no>[ ]*false\b)?)?""",
    re.S,
)
_BLOCK = re.compile(r"^[ \t]*(config|post_operations)[ \t]*\{", re.M)
_LITERAL_TAG = re.compile(r"""\s*+\[?\s*+["'`]projects/""")

_MAX_DEPTH = 15  # BigQuery's limit on nested records.

_Path = tuple[str, ...]


class _DefinitionFile:
    """The columns and strings of a .js file, or of the config block of a .sqlx file."""

    def __init__(self, name: str, content: str) -> None:
        self.name = name
        self.content = content
        self.is_sqlx = name.endswith(".sqlx")
        self.columns: dict[_Path, list[int]] = {}
        self.hiding_typos: dict[_Path, dict[int, str]] = {}
        """For a column's path, by the column's line."""
        self.tagged: list[_Path] = []
        """The columns whose tag is written out."""
        self.strings: dict[str, int] = {}
        starts = {found[1]: found.start() for found in _BLOCK.finditer(content)} if self.is_sqlx else {}
        self.blocks = {block: content.count("\n", 0, start) + 1 for block, start in starts.items()}
        if "config" in starts or name.endswith(".js"):
            self._index(content, starts.get("config", 0))

    def _index(self, content: str, start: int) -> None:
        line, position, key = 1, 0, ""
        # For each open brace: the column that it belongs to, and whether its keys are names of columns.
        scopes: list[tuple[_Path, bool]] = [((), False)]
        for token in _TOKEN.finditer(content, start):
            line += content.count("\n", position, token.start())
            position = token.start()
            path, holds_columns = scopes[-1]
            if token["brace"] == "{":
                inner = (*path, key)[:_MAX_DEPTH] if holds_columns else path
                scopes.append((inner, key == "columns" and not holds_columns))
            elif token["brace"] and len(scopes) > 1:
                scopes.pop()
                if self.is_sqlx and len(scopes) == 1:
                    return
            key = token["word"].strip("\"'`") if token["colon"] else ""
            if key and holds_columns:
                self.columns.setdefault((*path, key), []).append(line)
            elif key == "bigqueryPolicyTags":
                if path and all(path) and _LITERAL_TAG.match(content, token.end()):
                    self.tagged.append(path)
            elif key and path and suggests_hiding(key) and not token["no"]:
                self.hiding_typos.setdefault(path, {})[self.columns.get(path, [line])[-1]] = key
            elif token["word"] and token["word"][0] in "\"'`" and not content.endswith("ref(", 0, position):
                self.strings.setdefault(token["word"][1:-1], line)


@dataclass(frozen=True)
class ActionPlace:
    at: Location
    _file: _DefinitionFile

    @property
    def operations(self) -> Location:
        return Location(self.at.file, self._file.blocks.get("post_operations", self.at.line))

    @property
    def tagged_columns(self) -> list[str]:
        """Known only for a .sqlx file, which holds one table."""
        return [".".join(path) for path in self._file.tagged] if self._file.is_sqlx else []

    def has_other_sql(self, compiled: Iterable[str]) -> bool:
        """Whether it is a .sqlx file whose SQL has changed since this was compiled from it."""
        if not self._file.is_sqlx:
            return False
        words = _words("\n".join(compiled))
        return any(_words(text) not in words for text in sqlx_texts(self._file.content))

    def column(self, parts: list[str]) -> Location:
        lines = self._file.columns.get(tuple(parts), [])
        index = bisect_left(lines, self.at.line or 0)
        return Location(self.at.file, lines[index]) if index < len(lines) else self.at

    def hiding_typo(self, parts: list[str]) -> str | None:
        """A key of the column that reads like protection."""
        by_line = self._file.hiding_typos.get(tuple(parts), {})
        # A .js file can hold many tables. If this one's line is not known, any of their columns may be its own.
        return by_line.get(self.column(parts).line or 0) if self.at.line else next(iter(by_line.values()), None)


def _words(text: str) -> str:
    """Without white space, quotes and escapes, which compiling can change."""
    return " ".join(re.findall(r"\w+|\*", text))


class ProjectFiles:
    def __init__(self, folder: ProjectFolder, graph: Location) -> None:
        self._folder = folder
        self._files: dict[str, _DefinitionFile] = {}
        self.graph = graph

    def file(self, name: str) -> Location:
        return Location(self._folder.name(name)) if name else self.graph

    def of(self, name: str, table: str) -> ActionPlace:
        if name not in self._files:
            self._files[name] = _DefinitionFile(self.file(name).file, self._folder.read(name))
        file = self._files[name]
        return ActionPlace(Location(file.name, file.blocks.get("config") or file.strings.get(table)), file)
