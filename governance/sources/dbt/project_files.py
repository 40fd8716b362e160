"""The files that dbt would read from a project's folder."""

import os
import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from governance.files import File
from governance.model import ancestors
from governance.sources.project_folder import ProjectFolder

_COMMENT = re.compile(r"(?<!\S)#.*")
_TEXT = re.compile(r""""([^"]*+)"|'([^']*+)'|(?!-\s)([^\s,\[\]][^\r\n,\[\]]*+)""")


class ProjectFiles:
    def __init__(self, folder: ProjectFolder) -> None:
        self._folder = folder
        self._settings = _COMMENT.sub("", folder.read("dbt_project.yml"))
        lines = map(str.strip, folder.read(".dbtignore").splitlines())
        self._ignored = [line for line in lines if line and not line.startswith("#")]

    def compile_to(self, manifest: File, project: str) -> bool:
        """Whether the manifest is their own. One that is kept anywhere else may be from another commit."""
        if not isinstance(manifest, Path) or self._setting("name") != [project]:
            return False
        targets = (".", "target", *self._setting("target-path"), os.environ.get("DBT_TARGET_PATH", "."))
        return os.path.realpath(manifest.parent) in {os.path.realpath(self._folder.name(each)) for each in targets}

    def of(self, kind: str) -> Iterator[str]:
        """Those in the folders of one kind, such as model, with the ignored ones."""
        for top in self._setting(f"{kind}-paths") or [f"{kind}s"]:
            for name in self._folder.files_under(posixpath.normpath(top)):
                if not name.rpartition("/")[2].startswith((".", "#", "~")):
                    yield name

    def is_ignored(self, file: str) -> bool:
        """By the last line of .dbtignore that fits it."""
        fitting = (line for line in reversed(self._ignored) if _fits(line.removeprefix("!"), file))
        return not next(fitting, "!").startswith("!")

    def _setting(self, key: str) -> list[str]:
        """A top-level text, or a list of them. A YAML parser would take longer than the whole comparison."""
        values = re.findall(rf"""^['"]?{key}['"]?[ ]*:(.*(?:\n(?:[ \t\r\]-].*)?$)*)""", self._settings, re.M)
        return ["".join(found).strip() for value in values[-1:] for found in _TEXT.findall(value)]


def _fits(pattern: str, file: str) -> bool:
    """As in .gitignore, but a star also fits a slash."""
    pattern = pattern.rstrip("/")
    pattern = "/" + pattern.removeprefix("/") if "/" in pattern else f"*/{pattern}"
    globs = {pattern, pattern.replace("/**/", "/")}
    return any(fnmatchcase(f"/{path}", glob) for path in (file, *ancestors(file, "/")) for glob in globs)
