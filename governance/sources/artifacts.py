"""Opening dbt's manifest or Dataform's graph, and telling either from the files that are mistaken for it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from governance.codes import config as config_codes
from governance.codes import sources as codes
from governance.files import File, ObjectHook, locate, read_json
from governance.findings import Cause, InputError
from governance.model import Location

MANIFEST, GRAPH, COMPILATION_RESULT = "dbt's manifest.json", "a Dataform graph", "a Dataform compilation result"

_CAUSES = {MANIFEST: Cause.DBT_MANIFEST, GRAPH: Cause.DATAFORM_GRAPH}
_OF_DBT = "dbt's"
_GRAPH_LISTS = ("tables", "operations", "declarations")


class WrongFile(Exception):
    """The message completes a sentence that starts with the file's name."""

    def __init__(self, problem: str = "", cause: Cause | None = None) -> None:
        super().__init__(problem)
        self.cause = cause


@contextmanager
def reading(name: str, at: Location, wanted: str) -> Iterator[None]:
    """Refuse a wrong file in words that say which one is wanted."""
    try:
        yield
    except WrongFile as problem:
        raise InputError(codes.WRONG_FILE(f"{name} {problem}.", wanted, at=at, cause=problem.cause)) from None
    except RecursionError:
        raise InputError(config_codes.LIMIT_EXCEEDED(f"{name} is nested too deeply.", at=at)) from None


def read_artifact(path: File, wanted: str, object_hook: ObjectHook | None = None) -> Any:
    """These files are not in git, so the commonest fault is one that has not been made yet."""
    if isinstance(path, Path) and not os.path.lexists(path):
        raise InputError(config_codes.FILE_UNREADABLE(f"{path.name} does not exist.", wanted, at=locate(path)))
    return read_json(path, wanted, object_hook)


def require_kind(data: Any, wanted: str, noun: str) -> None:
    """`wanted` is as `recognise` gives it, and `noun` is what the message calls that."""
    kind = recognise(data)
    if kind is None:
        raise WrongFile(f"is not {noun}")
    if kind != wanted:
        otherwise = Cause.OTHER_DBT_FILE if kind.startswith(_OF_DBT) else None
        raise WrongFile(f"is {kind}, not {noun}", _CAUSES.get(kind, otherwise))


def recognise(data: Any) -> str | None:
    """Name the files that are mistaken for one another."""
    if not isinstance(data, dict):
        return None
    metadata = data.get("metadata")
    schema = metadata.get("dbt_schema_version") if isinstance(metadata, dict) else None
    if isinstance(schema, str) and schema.count("/") >= 2:
        return f"{_OF_DBT} {schema.split('/')[-2].replace('-', '_')}.json"
    if "semantic_models" in data and "project_configuration" in data:
        return f"{_OF_DBT} semantic_manifest.json"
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
