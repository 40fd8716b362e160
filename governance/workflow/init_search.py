"""Recognises the pipelines in the working directory, for `governance init`."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from governance.codes import checks as codes
from governance.files import read_json, read_yaml
from governance.findings import InputError
from governance.sources.artifacts import COMPILATION_RESULT, GRAPH, MANIFEST, recognise
from governance.sources.definitions import definition_files
from governance.sources.dfe_analytics.repository import installed_package, is_repository, settings_or_defaults
from governance.sources.dfe_analytics.scripts import Scripts
from governance.sources.dfe_analytics.syntax import has_word

_MAX_DEPTH = 4
_DEPENDENCY_FOLDERS = {"node_modules", "dbt_packages", "dbt_modules", "site-packages", "venv"}


@dataclass(frozen=True)
class FoundSource:
    type: str
    path: Path
    comment: str
    more: tuple[tuple[str, str | Path], ...] = ()
    """Further keys of the source."""
    todo: tuple[str, str] | None = None
    """What is missing, and what to do about it."""
    active: bool = True
    """False writes it as a comment, because the config works without it."""


def find_pipelines() -> list[FoundSource]:
    """Raises if there is none."""
    found = list(_search(Path(), _MAX_DEPTH))
    if not found:
        raise InputError(
            codes.PIPELINE_NOT_FOUND(
                f"There is no dbt_project.yml, workflow_settings.yaml, dataform.json or core_event.yaml in this "
                f"folder, or up to {_MAX_DEPTH} levels below it.",
                "Run `governance init` in your pipeline's repository. `governance scan PROJECT` needs no config.",
            )
        )
    return found


def _search(folder: Path, depth: int) -> Iterator[FoundSource]:
    """What lies inside a pipeline, such as its packages and test projects, is not searched."""
    with suppress(PermissionError):
        found = [*_dataform(folder), *_dbt(folder), *_event_schemas(folder)]
        if found or depth == 0:
            yield from found
            return
        for child in sorted(folder.iterdir()):
            is_skipped = child.name in _DEPENDENCY_FOLDERS or child.name.startswith(".") or child.is_symlink()
            if not is_skipped and child.is_dir():
                yield from _search(child, depth - 1)


def _dataform(folder: Path) -> Iterator[FoundSource]:
    if not is_repository(folder):
        return
    calls, has_own_actions = _dfe_analytics_use(folder)
    if calls:
        yield FoundSource(
            "dfe-analytics", folder, "Add `project` and `dataset` if a release configuration overrides them."
        )
    if calls and not has_own_actions:
        return
    graph = next((file for file in sorted(folder.glob("*.json")) if _kind(file) in (GRAPH, COMPILATION_RESULT)), None)
    path = graph or folder / "graph.json"
    run = f"Run `dataform compile --json > {path.name}`"
    source = FoundSource("dataform", path, f"{run} after each change.")
    if graph:
        yield source
    elif calls:
        missing = (
            "Your own Dataform tables are left out until they are compiled, which is an error if anything is hidden."
        )
        yield replace(source, todo=(missing, f"{run}{_inside(folder)}, and uncomment that source."), active=False)
    else:
        yield replace(source, todo=("The Dataform project is not compiled yet.", f"{run}{_inside(folder)}."))


def _dfe_analytics_use(folder: Path) -> tuple[bool, bool]:
    """Whether the repository calls the package, as against using only its functions, and whether it does more."""
    files = list(definition_files(folder, settings_or_defaults(folder)))
    actions = [action for file in files for action in file.actions]
    # A call that a variable switches off, or that cannot be run, still has this parameter.
    scripts = Scripts(folder, folder, installed_package(folder))
    is_written = scripts.callers and any(has_word(text, "eventSourceName") for text in scripts.texts.values())
    has_own_actions = not all(file.actions for file in files) or not all(action.is_call for action in actions)
    return bool(is_written) or any(action.is_call for action in actions), has_own_actions


def _kind(file: Path) -> str | None:
    with suppress(InputError):
        return recognise(read_json(file))
    return None


def _dbt(folder: Path) -> Iterator[FoundSource]:
    if not (folder / "dbt_project.yml").is_file():
        return
    written = _target_path(folder / "dbt_project.yml")
    target = os.environ.get("DBT_TARGET_PATH") or written
    manifest = folder / _with_variables(str(target or "target")) / "manifest.json"
    if not manifest.is_file():
        # The folder may have been chosen on dbt's command line, or the file saved beside the project.
        elsewhere = sorted(filter(_is_beside_dbt_output, folder.glob("*/manifest.json")))
        saved = [file for file in folder.glob("manifest.json") if _kind(file) == MANIFEST]
        manifest = [*elsewhere, *saved, manifest][0]
    todo = "The dbt project is not compiled yet.", f"Run `dbt compile`{_inside(folder)}."
    comment = "Run `dbt compile` after each change. `dbt parse` needs no credentials, but gives no lineage."
    is_usual = folder in Path(os.path.normpath(manifest)).parents[:2]
    more = () if is_usual else (("project_dir", folder),)
    yield FoundSource("dbt", manifest, comment, more, None if manifest.is_file() else todo)


def _target_path(path: Path) -> object:
    settings = read_yaml(path, last_key_wins=True).data
    return settings.get("target-path") if isinstance(settings, dict) else None


def _with_variables(text: str) -> str:
    """dbt renders the setting with Jinja, nearly always to read a variable."""
    call = r"""\{\{\s*(?:env_)?var\(\s*['"](\w+)['"]\s*(?:,\s*['"]([^'"]*)['"]\s*)?\)\s*\}\}"""
    text = re.sub(call, lambda found: os.environ.get(found[1]) or found[2] or "target", text)
    return "target" if "{" in text else text


def _is_beside_dbt_output(manifest: Path) -> bool:
    """Other tools write a manifest.json too, and a copy kept for dbt's --state is out of date."""
    return any(manifest.with_name(name).exists() for name in ("partial_parse.msgpack", "semantic_manifest.json"))


def _event_schemas(folder: Path) -> Iterator[FoundSource]:
    if any((place / f"core_event.{end}").is_file() for place in (folder, folder / "common") for end in ("yaml", "yml")):
        yield FoundSource(
            "event-schema",
            folder,
            "Set `project` and `dataset` to where the event tables are.",
            (("project", "my-project"), ("dataset", "events")),
            ("Event schemas do not say where their tables are.", "Set `project` and `dataset` on that source."),
        )


def _inside(folder: Path) -> str:
    return "" if folder == Path() else f" in {folder.as_posix()}"
