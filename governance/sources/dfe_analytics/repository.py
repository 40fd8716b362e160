"""A Dataform repository: its scripts, and where it puts its tables."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from governance.codes import config as config_codes
from governance.codes import dfe_analytics as codes
from governance.config.dfe_analytics import DfeAnalyticsSource
from governance.files import locate, read_json, read_yaml
from governance.findings import InputError
from governance.model import Location, TableRef

PACKAGE = "dfe-analytics-dataform"
PROJECT_NAME = re.compile(r"[\w.:-]*\w", re.ASCII)
DATASET_NAME = re.compile(r"\w+", re.ASCII)
_SETTINGS_FILES = ("workflow_settings.yaml", "dataform.json")
_DEFAULTS: Mapping[str, Any] = {"warehouse": "bigquery", "vars": {}}

# Scripts see workflow_settings.yaml under the names that dataform.json uses.
_SCRIPT_NAMES = {
    "defaultProject": "defaultDatabase",
    "defaultDataset": "defaultSchema",
    "defaultAssertionDataset": "assertionSchema",
    "projectSuffix": "databaseSuffix",
    "datasetSuffix": "schemaSuffix",
    "namePrefix": "tablePrefix",
}


@dataclass(frozen=True)
class OutputDataset:
    """Where the generated tables go."""

    project: str
    dataset: str
    prefix: str

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> OutputDataset:
        return cls(
            _joined(settings["defaultDatabase"], settings.get("databaseSuffix")),
            _joined(settings["defaultSchema"], settings.get("schemaSuffix")),
            settings.get("tablePrefix") or "",
        )

    def table(self, name: str) -> TableRef:
        return TableRef(self.project, self.dataset, _joined(self.prefix, name))

    def name_of(self, ref: TableRef) -> str:
        return ref.name.removeprefix(f"{self.prefix}_") if self.prefix else ref.name


def _joined(*parts: str | None) -> str:
    return "_".join(part for part in parts if part)


def is_repository(folder: Path) -> bool:
    return any((folder / name).is_file() for name in _SETTINGS_FILES)


def find_root(path: Path) -> Path:
    """The repository that a file or folder is in. Without a settings file, the layout decides."""
    folder = path if path.is_dir() else path.parent
    for each in (folder, *folder.parents):
        if is_repository(each):
            return each
    if (folder / "definitions").is_dir():
        return folder
    return next((each.parent for each in (folder, *folder.parents) if each.name == "definitions"), folder)


def project_config(root: Path, source: DfeAnalyticsSource, at: Location) -> dict[str, Any]:
    """What scripts see as dataform.projectConfig."""
    settings = _read_settings(root)
    # A project or dataset given in full is where the tables are, whatever suffix the repository would add.
    if source.project:
        settings |= {"defaultDatabase": source.project, "databaseSuffix": ""}
    if source.dataset:
        settings |= {"defaultSchema": source.dataset, "schemaSuffix": ""}
    overrides = {
        "databaseSuffix": source.project_suffix,
        "schemaSuffix": source.dataset_suffix,
        "tablePrefix": source.table_prefix,
        "vars": settings["vars"] | source.vars,
    }
    settings |= {name: value for name, value in overrides.items() if value is not None}
    needed = {"project": "defaultDatabase", "dataset": "defaultSchema"}
    missing = [word for word, name in needed.items() if not settings.get(name)]
    if missing:
        raise InputError(
            codes.OUTPUT_UNKNOWN(
                f"No workflow_settings.yaml or dataform.json gives the {' and '.join(missing)} for {source.path}.",
                f"Set {' and '.join(f'`{word}`' for word in missing)} on this source.",
                at=at,
            )
        )
    # Under a mistyped name every table would merely seem not to be built yet.
    output = OutputDataset.of(settings)
    if not (PROJECT_NAME.fullmatch(output.project) and DATASET_NAME.fullmatch(output.dataset)):
        raise InputError(
            config_codes.CONFIG_INVALID(
                f'BigQuery allows no project "{output.project}" with a dataset "{output.dataset}".',
                "Correct the names, on this source or in the repository's settings.",
                at=at,
            )
        )
    return settings


def settings_or_defaults(root: Path) -> dict[str, Any]:
    """Enough to run the scripts with, where no table's name depends on it."""
    try:
        return _read_settings(root)
    except InputError:
        return dict(_DEFAULTS)


def _read_settings(root: Path) -> dict[str, Any]:
    settings = dict(_DEFAULTS)
    path = next((root / name for name in _SETTINGS_FILES if (root / name).is_file()), None)
    if path is None:
        return settings
    yaml = read_yaml(path) if path.suffix == ".yaml" else None
    data = (yaml.data if yaml else read_json(path)) or {}
    if not isinstance(data, dict):
        raise InputError(config_codes.CONFIG_INVALID(f"{path.name} must hold keys with values.", at=locate(path)))
    problems = []
    for key, value in data.items():
        name = _SCRIPT_NAMES.get(key, key)
        at = yaml.where(key) if yaml else locate(path)
        if value is None:
            continue
        if name == "vars":
            if isinstance(value, dict) and all(isinstance(each, str) for pair in value.items() for each in pair):
                settings[name] = value
            else:
                problems.append(config_codes.CONFIG_INVALID("Each of vars must be text.", "Put it in quotes.", at=at))
        elif isinstance(name, str) and isinstance(value, str):
            settings[name] = value.strip()
        elif name in _SCRIPT_NAMES.values():
            problems.append(config_codes.CONFIG_INVALID(f"{key} must be text.", "Put it in quotes.", at=at))
    if problems:
        raise InputError(*problems)
    return settings


@dataclass(frozen=True)
class Installed:
    """How package.json installs the package."""

    names: tuple[str, ...] = (PACKAGE,)
    version: tuple[int, ...] | None = None
    is_this_repository: bool = False


def installed_package(root: Path) -> Installed:
    manifest = read_json(root / "package.json") if (root / "package.json").is_file() else {}
    if not isinstance(manifest, dict):
        return Installed()
    dependencies = manifest.get("dependencies")
    named = dependencies.items() if isinstance(dependencies, dict) else ()
    origins = {name: str(origin) for name, origin in named if name == PACKAGE or PACKAGE in str(origin).lower()}
    pinned = re.search(r"(?<!\d)(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?", " ".join(origins.values()))
    version = tuple(int(part or 0) for part in pinned.groups()) if pinned else None
    return Installed((PACKAGE, *origins), version, manifest.get("name") == PACKAGE)


def files_under(folder: Path, suffixes: tuple[str, ...] = (".js", ".sqlx")) -> Iterator[Path]:
    """At any depth, in a fixed order."""

    def refuse(error: OSError) -> None:
        message = f"The folder cannot be read: {error.strerror}."
        raise InputError(config_codes.FILE_UNREADABLE(message, at=locate(Path(error.filename))))

    if not folder.is_dir():
        return
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if name != "node_modules" and not name.startswith("."))
        for name in sorted(names):
            if name.lower().endswith(suffixes) and not name.startswith("."):
                yield Path(parent, name)
