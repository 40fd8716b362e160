"""The files that have changed since a manifest was compiled from them, told by their content and not their times."""

import re
from collections.abc import Iterable, Iterator

from governance.config import Conventions
from governance.files import File
from governance.findings import Finding
from governance.model import Location
from governance.sources.dbt.macros import package_of
from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.newly_hidden import NewlyHidden
from governance.sources.dbt.project_files import ProjectFiles
from governance.sources.dbt.property_index import PropertyFile, index
from governance.sources.dbt.sketches import JINJA_COMMENT
from governance.sources.json_fields import Json, text
from governance.sources.project_folder import ProjectFolder
from governance.sources.uncovered import uncovered_files

_SNAPSHOT = re.compile(r"\{%-?\s*+snapshot\s++\w++\s*+-?%\}(.*?)\{%-?\s*+endsnapshot\b", re.S)
_NO_CODE = ("", "--placeholder--")
"""Some releases of dbt Fusion write the second in place of a model's code."""


class OutdatedFiles:
    def __init__(self, manifest: Manifest, path: File, folder: ProjectFolder, conventions: Conventions) -> None:
        self._manifest, self._folder = manifest, folder
        self._files = ProjectFiles(folder)
        self._is_own = self._files.compile_to(path, manifest.project)
        self._newly_hidden = NewlyHidden(manifest, conventions)
        self._hides_more: dict[str, bool] = {}

    def compare(self, name: str, file: PropertyFile) -> None:
        """For each YAML file that is indexed anyway, so that none is indexed twice."""
        if self._is_own and name not in self._hides_more:
            self._hides_more[name] = self._newly_hidden.is_in(name, file)

    def findings(self) -> tuple[list[Finding], list[Finding]]:
        """Those that always hold, and those that hold only if something is hidden."""
        if not self._is_own:
            return [], []
        models, snapshots, seeds = (list(self._files.of(kind)) for kind in ("model", "snapshot", "seed"))
        hiding = self._files.not_ignored(self._hiding((*models, *snapshots, *seeds)))
        edited = self._files.not_ignored((*self._edited_nodes(models, snapshots), *self._edited_macros()))
        if hiding:  # Such a file may be all that hides.
            return [self._finding([*hiding, *edited])], []
        return [], [self._finding(edited)] if edited else []

    def _hiding(self, names: Iterable[str]) -> Iterator[str]:
        for name in names:
            if name not in self._hides_more and name.lower().endswith((".yml", ".yaml")):
                self.compare(name, index(self._folder.name(name), "\n" + self._folder.read(name)))
            if self._hides_more.get(name):
                yield name

    def _edited_nodes(self, models: list[str], snapshots: list[str]) -> Iterator[str]:
        models = [name for name in models if name.lower().endswith((".sql", ".py"))]
        snapshots = [name for name in snapshots if name.lower().endswith(".sql")]
        if not (models or snapshots):
            return
        compiled: dict[str, list[str]] = {}
        for node in (*self._manifest.nodes.values(), *self._manifest.disabled, *self._manifest.passed_over):
            if node.package == self._manifest.project:
                compiled.setdefault(_file_of(node.data), []).append(node.code)
        for name in models:
            if _has_other_code([self._folder.read(name).strip()], compiled.get(name, [])):
                yield name
        for name in snapshots:
            if _has_other_code(_SNAPSHOT.findall(_plain(self._folder.read(name))), compiled.get(name, [])):
                yield name

    def _edited_macros(self) -> Iterator[str]:
        compiled: dict[str, list[str]] = {}
        for macro, data in self._manifest.macros.items():
            if package_of(macro) == self._manifest.project:
                compiled.setdefault(_file_of(data), []).append(text(data, "macro_sql"))
        for name, macros in compiled.items():
            written = self._folder.read(name)
            if written and not all(each in written or _plain(each) in _plain(written) for each in macros):
                yield name

    def _finding(self, names: list[str]) -> Finding:
        remedy = "Run `dbt compile` again. If the manifest is from another commit, keep it in a folder of its own."
        at = Location(self._folder.name(names[0]), 1)
        return uncovered_files("The dbt manifest lacks what is defined in", names, remedy, at)


def _file_of(data: Json) -> str:
    return text(data, "original_file_path").replace("\\", "/").removeprefix("./")


def _has_other_code(written: list[str], compiled: list[str]) -> bool:
    if written == compiled or any(code in _NO_CODE for code in compiled):
        return False
    return not {"", *map(_plain, compiled)}.issuperset(map(_plain, written))


def _plain(code: str) -> str:
    """Without what an editor or a checkout may change, and without Jinja's comments."""
    return " ".join(JINJA_COMMENT.sub("", code.removeprefix("\ufeff")).split())
