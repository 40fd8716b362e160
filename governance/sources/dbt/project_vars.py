"""Which `vars` differ from production's. A manifest has none, so only the two dbt_project.yml files can tell."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from governance.files import File, read_yaml
from governance.findings import InputError, ServiceError
from governance.sources.project_folder import ProjectFolder

_FILE = "dbt_project.yml"
_FOLDERS_UP = 3

Values = dict[tuple[str, str], Any]
"""By package and name. The package is empty for a variable of them all."""


class ProjectVars:
    def __init__(self, own: Values, production: Values) -> None:
        self._own = own
        differing = (key for key in {*own, *production} if own.get(key) != production.get(key))
        self.changed = self._with_dependents({name for _, name in differing})
        self.from_environment = self._with_dependents(self._mentioning("env_var"))
        self.settled = {name for _, name in own} - self.changed - self.from_environment
        """Those to which both files give the same value."""

    def _with_dependents(self, names: set[str]) -> set[str]:
        """One variable's value may be Jinja that asks for another."""
        return names | self._mentioning("var(") if names else names

    def _mentioning(self, text: str) -> set[str]:
        return {name for (_, name), value in self._own.items() if text in str(value)}


def compare_vars(folder: ProjectFolder, state: File, project: str) -> ProjectVars | None:
    """None unless both files are at hand. `state` is production's manifest."""
    own = Path(folder.name(_FILE))
    with suppress(InputError, ServiceError):
        theirs = _project_file_above(state) if folder.has(_FILE) else None
        # A state folder with no such file often lies within the project.
        if theirs is None or (isinstance(theirs, Path) and theirs.samefile(own)):
            return None
        now, before = (read_yaml(each, last_key_wins=True).data for each in (own, theirs))
        if all(isinstance(each, dict) and each.get("name") == project for each in (now, before)):
            return ProjectVars(_values(now.get("vars")), _values(before.get("vars")))
    return None


def _project_file_above(manifest: File) -> File | None:
    folders = manifest.absolute().parents if isinstance(manifest, Path) else manifest.parents
    candidates = (folder / _FILE for folder in folders[:_FOLDERS_UP])
    return next((each for each in candidates if each.exists()), None)


def _values(written: Any) -> Values:
    """A mapping may be one variable's value or a package's variables, so it counts as both."""
    if not isinstance(written, dict):
        return {}
    values = {("", name): value for name, value in written.items()}
    for package, scoped in written.items():
        if isinstance(scoped, dict):
            values |= {(package, name): value for name, value in scoped.items()}
    return values
