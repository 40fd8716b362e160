"""What dbt's manifest and Dataform's graph share: JSON that a tool wrote, about a project that may be on disk."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from governance.codes import config as config_codes
from governance.codes import sources as codes
from governance.config import Config
from governance.files import File, ObjectHook, locate, read_json, read_text
from governance.findings import InputError
from governance.model import BIGQUERY, Location, TableRef

Json = Mapping[str, Any]

MANIFEST, GRAPH, COMPILATION_RESULT = "dbt's manifest.json", "a Dataform graph", "a Dataform compilation result"

_GRAPH_LISTS = ("tables", "operations", "declarations")


class WrongFile(Exception):
    """The message completes a sentence that starts with the file's name."""


@contextmanager
def reading(name: str, at: Location, wanted: str) -> Iterator[None]:
    """Refuse a wrong file in words that say which one is wanted."""
    try:
        yield
    except WrongFile as problem:
        raise InputError(codes.WRONG_FILE(f"{name} {problem}.", wanted, at=at)) from None
    except RecursionError:
        raise InputError(config_codes.LIMIT_EXCEEDED(f"{name} is nested too deeply.", at=at)) from None


def read_artifact(path: File, wanted: str, object_hook: ObjectHook | None = None) -> Any:
    """These files are not in git, so the commonest fault is one that has not been made yet."""
    if isinstance(path, Path) and not os.path.lexists(path):
        raise InputError(config_codes.FILE_UNREADABLE(f"{path.name} does not exist.", wanted, at=locate(path)))
    return read_json(path, wanted, object_hook)


def recognise(data: Any) -> str | None:
    """Name the files that are mistaken for one another."""
    if not isinstance(data, dict):
        return None
    metadata = data.get("metadata")
    schema = metadata.get("dbt_schema_version") if isinstance(metadata, dict) else None
    if isinstance(schema, str) and schema.count("/") >= 2:
        return f"dbt's {schema.split('/')[-2].replace('-', '_')}.json"
    if "semantic_models" in data and "project_configuration" in data:
        return "dbt's semantic_manifest.json"
    if "projectConfig" in data and ("actions" in data or "runConfig" in data):
        return "the output of `dataform run`"
    if "compilationResultActions" in data:
        return COMPILATION_RESULT
    # A file that was trimmed, or made by a script, may lack its header. What it holds still tells what it is.
    if "projectConfig" in data or any(_holds(data.get(key), "target") for key in _GRAPH_LISTS):
        return GRAPH
    return MANIFEST if any(_holds(data.get(key), "schema") for key in ("nodes", "sources")) else None


def _holds(members: Any, key: str) -> bool:
    if isinstance(members, dict):
        members = list(members.values())
    return isinstance(members, list) and any(isinstance(member, dict) and key in member for member in members)


# Typed access. The tools write these fields themselves, so another type means that the file is damaged.


def text(parent: Json, key: str) -> str:
    value = parent.get(key)
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    raise _damaged(key, "text")


def platform(parent: Json, key: str) -> str:
    """Strict, because any name but BigQuery's means that no tag is set."""
    name = text(parent, key).strip().lower() or BIGQUERY
    if not re.fullmatch(r"[\w-]+", name, re.ASCII):
        raise _damaged(key, "the name of a warehouse")
    return name


def mapping(parent: Json, key: str) -> Json:
    value = parent.get(key)
    if isinstance(value, dict):
        return value
    if value is None:
        return {}
    raise _damaged(key, "an object")


def texts(parent: Json, key: str) -> list[str]:
    value = parent.get(key)
    return [value] if isinstance(value, str) else _list_of(str, value, key, "a list of texts")


def objects(parent: Json, key: str) -> list[Json]:
    return _list_of(dict, parent.get(key), key, "a list of objects")


def named_objects(parent: Json, key: str) -> Mapping[str, Json]:
    found = mapping(parent, key)
    _list_of(dict, list(found.values()), key, "objects by name")
    return found


def _list_of(kind: type, value: Any, key: str, expected: str) -> list[Any]:
    if value is None or value == []:
        return []
    if isinstance(value, list) and all(isinstance(item, kind) for item in value):
        return value
    raise _damaged(key, expected)


def _damaged(key: str, expected: str) -> WrongFile:
    return WrongFile(f'is damaged: "{key}" should be {expected}')


def is_information_schema(ref: TableRef) -> bool:
    """Projects declare these to query them, but they have no metadata to manage."""
    return "INFORMATION_SCHEMA" in str(ref).upper().split(".")


def whole_days(value: Any) -> int | None:
    return value if type(value) is int and value > 0 else None


class ProjectFolder:
    """The project's own files, which are read only to say where something is written."""

    def __init__(self, root: Path) -> None:
        self._root, self._name = root, locate(root).file

    @classmethod
    def find(cls, config: Config, project_dir: str | None, artifact: File, marker: str) -> ProjectFolder:
        """As configured, or the nearest folder with the marker, or else that of governance.yaml."""
        nearby = artifact.absolute().parents[:3] if isinstance(artifact, Path) and not project_dir else ()
        marked = (folder for folder in nearby if os.path.exists(folder / marker))  # noqa: PTH110 (it never raises)
        return cls(next(marked, config.resolve(project_dir or ".")))

    def name(self, file: str) -> str:
        return posixpath.normpath(posixpath.join(self._name, file))

    def read(self, file: str) -> str:
        """Empty when the file is not here, as in a job that has only the JSON."""
        path = self._root / file
        try:
            return read_text(path) if path.is_file() else ""
        except (InputError, OSError):
            return ""
