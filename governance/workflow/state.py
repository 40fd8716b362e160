"""--state: where production's copy of each source is."""

import os
from collections.abc import Iterator
from pathlib import Path

from governance.buckets import Address
from governance.codes.config import BAD_USAGE
from governance.config import Config, Source
from governance.config.environments import declared_in
from governance.files import File, read_yaml
from governance.findings import InputError

_USUAL_NAMES = {"dbt": "manifest.json", "dataform": "graph.json"}


def with_state(config: Config, state: str) -> Config:
    """Each dbt source is told where production's manifest is. The other sources are always whole."""
    folder = _folder(state)
    sources = [
        source.model_copy(update={"state": _copy_of(source, config, folder)}) if source.type == "dbt" else source
        for source in config.sources
    ]
    return config.model_copy(update={"sources": tuple(sources)})


def base_config(config: Config, state: str) -> Config:
    """The config of the base: its own if the folder is a checkout, and otherwise this one, on the folder's files."""
    folder = _folder(state)
    roots = list(_roots(config, folder))
    own = next((root / config.path.name for root in roots if (root / config.path.name).is_file()), None)
    base = config
    if own:
        file = read_yaml(own)
        base = Config.parse(file, config.environment_name if config.environment_name in declared_in(file) else None)
    home = own.parent if own else Path(str(folder))
    sources = [
        _as_in_base(source, _copy_of(source, base, folder, config), is_checkout=bool(own)) for source in base.sources
    ]
    # Production's tables are not where a pull request's environment may write.
    update = {"sources": tuple(sources), "environments": {}}
    return base.model_copy(update=update).moved_to(home / config.path.name)


def _as_in_base(source: Source, path: str, *, is_checkout: bool) -> Source:
    update: dict[str, str | None] = {"path": path}
    if source.type == "dataform":
        update["compilation_result"] = None
    if source.type == "dbt":
        update["state"] = None
    if source.type == "event-schema":
        update["previous"] = None
    if source.type in _USUAL_NAMES and not is_checkout:
        # Or the pull request's own files, in a folder above, would be taken for the base's.
        update["project_dir"] = "."
    return source.model_copy(update=update)


def _folder(state: str) -> File:
    folder = Address.of(state) or Path(state)
    if isinstance(folder, Path) and not os.path.isdir(folder):  # noqa: PTH112 (it never raises)
        remedy = "Give a folder with production's manifest.json or graph.json, or a checkout of the base branch."
        raise InputError(BAD_USAGE(f"--state {state} is not a folder.", remedy))
    return folder


def _roots(config: Config, folder: File) -> Iterator[Path]:
    """Where the config's folder would be in a checkout, deepest first."""
    if isinstance(folder, Path):
        parts = Path(os.path.normpath(config.path.absolute())).parent.parts[1:]
        nested = (folder.joinpath(*parts[start:]) for start in range(len(parts) + 1))
        yield from filter(Path.is_dir, nested)


def _copy_of(source: Source, config: Config, folder: File, head: Config | None = None) -> str:
    usual = _USUAL_NAMES.get(source.type)
    own = config.file(source.path) if source.path else None
    name = own.name if own else usual
    if isinstance(folder, Address):
        return str(folder / (usual or name or ""))
    candidates: list[Path] = []
    if source.path and isinstance(own, Path) and not Path(source.path).is_absolute():
        in_checkout = (root / source.path for root in _roots(head or config, folder))
        candidates += (each for each in in_checkout if each.resolve().is_relative_to(folder.resolve()))
    if sum(each.type == source.type for each in config.sources) == 1:
        candidates += (folder / each for each in (name, usual) if each)
    found = next((each for each in candidates if each.exists()), None)
    if found is None:
        tried = " or ".join(dict.fromkeys(os.path.normpath(each) for each in candidates)) or "a relative path"
        remedy = "Put it there. In a checkout of the base branch, compile the project first."
        raise InputError(BAD_USAGE(f"--state has no copy of the {source.type} source: there is no {tried}.", remedy))
    return os.path.normpath(found.absolute())
