"""Which of a repository's files are run, and which of those may lead to the package."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from governance.codes.config import FILE_UNREADABLE
from governance.files import MAX_TEXT_BYTES, locate, read_bytes, read_text
from governance.findings import Finding, InputError
from governance.model import Location
from governance.sources.dfe_analytics.repository import Installed, files_under
from governance.sources.dfe_analytics.syntax import builds_sql, sqlx_script, tokens

_DEFINES_ACTION = re.compile(r"(?<![\w$])(?:publish|operate|notebook)(?![\w$])")


class Scripts:
    """The repository's files, by their path from its root."""

    def __init__(self, root: Path, path: Path, package: Installed) -> None:
        self.root, self.package = root, package
        self.texts: dict[str, str] = {}
        self.unreadable: dict[str, Finding] = {}
        self.folders: set[str] = set()
        self._ascii_texts: dict[str, str] = {}
        self._real_root = os.path.realpath(root)
        includes = [name for name in self._add(files_under(root / "includes")) if name.endswith(".js")]
        if not path.is_dir():
            self.entries = self._add([path])
            self.callers = set(self.entries)
            return
        whole = path == root and (root / "definitions").is_dir()
        definitions = self._add(files_under(root / "definitions" if whole else path))
        self.callers = self._find_callers()
        # Dataform loads the top level of includes/ first, whether or not anything uses it.
        first = [name for name in includes if whole and name.count("/") == 1 and not self.package.is_this_repository]
        self.entries = first + [name for name in definitions if name in self.callers or not name.endswith(".sqlx")]

    def add_sql_builders(self) -> None:
        """Also run each .sqlx file whose SQL is built in part by JavaScript."""
        sqlx = (name for name in self.texts if name.endswith(".sqlx") and name not in self.callers)
        self.entries += (name for name in sqlx if builds_sql(self.texts[name]))

    def where(self, name: str, line: int | None = None) -> Location:
        return locate(self.root / name, line)

    def add_folders(self, folders: list[str]) -> bool:
        """Whether there were more files to be had."""
        known = len(self.texts) + len(self.unreadable)
        self.folders.update(folders)
        for folder in (self.root / name for name in folders):
            try:
                found = sorted(each for each in folder.iterdir() if each.suffix in (".js", ".cjs", ".json"))
            except (OSError, ValueError):
                continue  # The script's require() reports it.
            self._add(each for each in found if each.is_file())
        grew = len(self.texts) + len(self.unreadable) > known
        if grew:
            self.callers |= self._find_callers()
        return grew

    def _add(self, paths: Iterable[Path]) -> list[str]:
        names = []
        for path in paths:
            name = path.relative_to(self.root).as_posix()
            names.append(name)
            if name not in self.texts and name not in self.unreadable:
                self._read(name, path)
        return names

    def _read(self, name: str, path: Path) -> None:
        if not Path(os.path.realpath(path)).is_relative_to(self._real_root):
            message = f"{name} is a link to a file outside the repository, which scripts may not read."
            self.unreadable[name] = FILE_UNREADABLE(message, "Move the file into the repository.", at=locate(path))
            return
        try:
            self.texts[name] = read_text(path)
        except InputError as error:
            self.unreadable[name] = error.findings[0]
            # It is never run, but its ASCII letters show whether it concerns us.
            with suppress(InputError):
                self._ascii_texts[name] = read_bytes(path, MAX_TEXT_BYTES).decode("ascii", "ignore").replace("\0", "")

    def _find_callers(self) -> set[str]:
        """The files that may reach the package."""
        names = "|".join(re.escape(name) for name in self.package.names)
        own = r"|\.\.(?:/\.\.)*" if self.package.is_this_repository else ""
        pattern = re.compile(rf"""["'`](?:{names}{own})(?:/|/index|/index\.js)?["'`]|dfeAnalyticsDataform""")
        return self._reaching(pattern)

    def may_define_actions(self, name: str) -> bool:
        return name in self._reaching(_DEFINES_ACTION)

    def _reaching(self, pattern: re.Pattern[str]) -> set[str]:
        """The files whose text shows that they may reach such code, directly or through one another."""
        texts = self.texts | self._ascii_texts
        # A file that cannot be read at all may hold anything.
        callers = {name for name in self.unreadable if name not in texts and not name.endswith(".json")}
        while True:
            found = {name for name, text in texts.items() if name not in callers and _uses(name, text, pattern)}
            callers |= found
            paths = [PurePosixPath(name) for name in found if not name.endswith(".sqlx")]
            stems = "|".join(re.escape(path.parent.name if path.stem == "index" else path.stem) for path in paths)
            if not stems:
                return callers
            shared = "|".join(re.escape(path.stem) for path in paths if path.parent.as_posix() == "includes")
            required = rf"""require\s*\(\s*["'`](?:[^"'`\n]*/)?(?:{stems})(?:/index)?(?:\.js)?["'`]"""
            pattern = re.compile(required + (rf"|(?<![\w$])(?:{shared})(?![\w$])" if shared else ""))


def _uses(name: str, text: str, pattern: re.Pattern[str]) -> bool:
    """Whether the pattern is in the file's code, as against its comments and prose."""
    if name.endswith(".json") or not pattern.search(text):
        return False
    code = sqlx_script(text) if name.endswith(".sqlx") else text
    return any(
        pattern.search(token[0]) if token[0].startswith("`") else pattern.match(code, token.start())
        for token in tokens(code)
    )
