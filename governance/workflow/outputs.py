"""A command's output must never take the place of one of its inputs."""

import os
from collections.abc import Iterator
from pathlib import Path

from governance.codes.config import BAD_USAGE
from governance.config import Config
from governance.files import locate
from governance.findings import InputError

_SOURCE_FILES = (".js", ".sql", ".sqlx", ".yaml", ".yml")
_SETTINGS_FILES = ("dataform.json", "package.json")


def refuse_input(out: Path, config: Config) -> None:
    if not os.path.isfile(out):  # noqa: PTH113 (it never raises)
        return
    is_source_file = out.suffix.lower() in _SOURCE_FILES or out.name in _SETTINGS_FILES
    if (is_source_file and config.sources) or any(_is_or_holds(each, out) for each in _inputs(config)):
        message = f"{out.name} is one of the project's own files, and would be overwritten."
        raise InputError(BAD_USAGE(message, "Name another file for the output.", at=locate(out)))


def _inputs(config: Config) -> Iterator[Path]:
    yield config.path
    names = [config.scan.baseline]
    for source in config.sources:
        # A Dataform repository's own folder is a usual place for output.
        is_repository = source.type == "dfe-analytics" and config.resolve(source.path).is_dir()
        names.append(None if is_repository else source.path)
        names.append(source.state if source.type == "dbt" else None)
    yield from (config.resolve(name) for name in names if name)


def _is_or_holds(path: Path, file: Path) -> bool:
    """Through any link, and in any letter case that the file system ignores."""
    return path.exists() and any(map(path.samefile, (file, *file.resolve().parents)))
