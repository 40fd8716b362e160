"""The files that dbt would read from a project's folder."""

import os
import posixpath
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from governance.files import File, read_yaml
from governance.findings import InputError
from governance.sources.json_fields import Json
from governance.sources.project_folder import ProjectFolder
from governance.sources.protection import listed

_FILE = "dbt_project.yml"


class ProjectFiles:
    def __init__(self, folder: ProjectFolder) -> None:
        self._folder = folder
        self._settings = _settings(folder)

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

    def not_ignored(self, files: Iterable[str]) -> list[str]:
        names = sorted(set(files))
        if not names:
            return []
        from pathspec import GitIgnoreSpec  # Most runs have none to ask about.

        ignored = GitIgnoreSpec.from_lines(self._folder.read(".dbtignore").splitlines())
        return [name for name in names if not ignored.match_file(name)]

    def _setting(self, key: str) -> list[str]:
        """A top-level text, or a list of them."""
        return [str(each) for each in listed(self._settings.get(key))]


def _settings(folder: ProjectFolder) -> Json:
    if not folder.has(_FILE):
        return {}
    with suppress(InputError):  # dbt would refuse it too.
        written = read_yaml(Path(folder.name(_FILE)), last_key_wins=True).data
        if isinstance(written, dict):
            return written
    return {}
