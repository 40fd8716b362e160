"""The `environments` section: where each deployment may write, and its own settings."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict

from governance.config import variables
from governance.config.base import NOT_EMPTY, Names, Settings, as_list
from governance.config.rules import is_glob
from governance.files import KeyPath, YamlFile
from governance.model import TableRef

ENV_VARIABLE = "GOVERNANCE_ENV"


def _dataset_globs(globs: tuple[str, ...]) -> tuple[str, ...]:
    for glob in globs:
        # Only a domain, before a colon, can put a dot in a project's id.
        parts = glob.rpartition(":")[2].split(".")
        if len(parts) != 2 or not all(parts):
            raise ValueError(f'"{glob}" is not a glob on project.dataset')
    return globs


DatasetGlobs = Annotated[Names, AfterValidator(_dataset_globs)]


def in_datasets(ref: TableRef, globs: tuple[str, ...]) -> bool:
    return any(ref.matches(f"{glob}.*") for glob in globs)


def projects_named_by(globs: Iterable[str]) -> set[str]:
    """Those that globs on project.dataset give in full."""
    projects = (glob.rpartition(".")[0] for glob in globs)
    return {project for project in projects if not is_glob(project)}


class Environment(Settings):
    """Any other key is one of the top level, and overrides it."""

    model_config = ConfigDict(extra="allow")

    datasets: Annotated[DatasetGlobs, NOT_EMPTY]
    """Globs on project.dataset: all that a run may write to."""

    def lists(self, ref: TableRef) -> bool:
        return in_datasets(ref, self.datasets)


def declared_in(file: YamlFile) -> dict[Any, Any]:
    section = file.data.get("environments") if isinstance(file.data, dict) else None
    return section if isinstance(section, dict) else {}


def datasets_of_others(file: YamlFile, name: str | None) -> tuple[str, ...]:
    """The globs of the other environments, for any values that their runs may give the variables."""
    others = (own for each, own in declared_in(file).items() if each != name and isinstance(own, dict))
    written = (glob for own in others for glob in as_list(own.get("datasets") or ()))
    globs = (variables.VARIABLE.sub("*", str(glob)) for glob in written)
    return tuple(glob for glob in globs if glob.strip("*."))


def as_seen_from(file: YamlFile, name: str | None) -> YamlFile:
    """The file with one environment's settings over the top level's, and without the other environments."""
    environments = declared_in(file)
    if not environments:
        return file
    if name is None:
        return YamlFile(file.path, {**file.data, "environments": {}}, file.lines)
    own = environments[name]
    overrides = {key: value for key, value in own.items() if key != "datasets"} if isinstance(own, dict) else {}
    replaced: set[KeyPath] = set()
    data = _overridden(file.data, overrides, (), replaced)
    lines = {keys: line for keys, line in file.lines.items() if replaced.isdisjoint(_prefixes(keys))}
    lines |= {keys[2:]: line for keys, line in file.lines.items() if keys[:2] == ("environments", name) and keys[2:]}
    return YamlFile(file.path, {**data, "environments": {name: own}}, lines)


def only_limits(file: YamlFile, name: str | None) -> YamlFile:
    """Just the environments' names, and where the chosen one may write."""
    declared = declared_in(file)
    limits: dict[Any, Any] = {each: {"datasets": "*.*"} for each in declared}
    if name in declared:
        limits[name] = {"datasets": declared[name].get("datasets")} if isinstance(declared[name], dict) else {}
        if limits[name] and not declared[name].get("taxonomies", True):
            limits[name]["taxonomies"] = []
    return YamlFile(file.path, {"environments": limits}, file.lines)


def only_taxonomies(file: YamlFile, name: str | None) -> YamlFile:
    """Just the taxonomies as an environment sees them, and what decides whether it may change them."""
    data = as_seen_from(file, name).data
    environments = {
        each: {"datasets": "*.*", "taxonomies": None} if "taxonomies" in own else {"datasets": own["datasets"]}
        for each, own in data["environments"].items()
    }
    return YamlFile(file.path, {"taxonomies": data.get("taxonomies") or [], "environments": environments}, file.lines)


def variables_of_readers(settings: Any) -> set[str]:
    """At any depth of settings as they are written."""
    if isinstance(settings, dict):
        own = {found[1] for found in variables.VARIABLE.finditer(str(settings.get("readers")))}
        return own | variables_of_readers(list(settings.values()))
    return set().union(*map(variables_of_readers, settings)) if isinstance(settings, list) else set()


def _overridden(base: Any, override: Any, keys: KeyPath, replaced: set[KeyPath]) -> Any:
    """Mappings merge key by key. All else is replaced, and so is a mapping of another `type`, such as a sink.

    Null takes a setting away.
    """
    are_mappings = isinstance(base, dict) and isinstance(override, dict)
    if not are_mappings or override.get("type", base.get("type")) != base.get("type"):
        replaced.add(keys)
        return override
    merged = base | {key: _overridden(base.get(key), value, (*keys, key), replaced) for key, value in override.items()}
    taken_away = {key for key in override if key in base and merged[key] is None}
    return {key: value for key, value in merged.items() if key not in taken_away}


def _prefixes(keys: KeyPath) -> list[KeyPath]:
    return [keys[:end] for end in range(1, len(keys) + 1)]
