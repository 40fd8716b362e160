"""The project that a manifest or a graph was compiled from, which may or may not be on disk."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator
from pathlib import Path

from governance.config import Config
from governance.files import File, locate, read_text
from governance.findings import InputError


class ProjectFolder:
    """The project's own files, which say where something is written, and show what compiling has dropped."""

    def __init__(self, root: Path) -> None:
        self._root, self._name = root, locate(root).file
        self.absent: set[str] = set()

    @classmethod
    def find(cls, config: Config, project_dir: str | None, artifact: File, marker: str) -> ProjectFolder:
        """As configured, or the nearest folder with the marker, or else that of governance.yaml."""
        nearby = artifact.absolute().parents[:3] if isinstance(artifact, Path) and not project_dir else ()
        marked = (folder for folder in nearby if os.path.exists(folder / marker))  # noqa: PTH110 (it never raises)
        return cls(next(marked, config.resolve(project_dir or ".")))

    def name(self, file: str) -> str:
        return posixpath.normpath(posixpath.join(self._name, file))

    def has(self, file: str) -> bool:
        return os.path.isfile(self._root / file)  # noqa: PTH113 (it never raises)

    def files_under(self, top: str) -> Iterator[str]:
        """At any depth, by their paths in the project."""
        start = str(self._root / top)
        for folder, _, names in os.walk(start):
            prefix = posixpath.normpath(top + folder[len(start) :].replace(os.sep, "/"))
            yield from (f"{prefix}/{name}".removeprefix("./") for name in names)

    def expect(self, file: str) -> None:
        """For one that describes columns, since only it can show a setting that compiling has dropped."""
        if file and not self.has(file):
            self.absent.add(self.name(file))

    def read(self, file: str) -> str:
        """Empty when the file is not here, as in a job that has only the JSON."""
        path = self._root / file
        try:
            return read_text(path) if path.is_file() else ""
        except (InputError, OSError):
            return ""
