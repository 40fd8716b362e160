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
        source.model_copy(update={"state": _manifest_for(source, config, folder)}) if source.type == "dbt" else source
        for source in config.sources
    ]
    return config.model_copy(update={"sources": tuple(sources)})


def base_config(config: Config, state: str) -> Config:
    """The config of the base: its own if the folder is a checkout, and otherwise this one, on the folder's files."""
    folder = _folder(state)
    own = _own_config(config, folder)
    base = own or config
    sources = [
        _as_in_base(source, _copy_of(source, base, folder, config), is_checkout=bool(own)) for source in base.sources
    ]
    # Production's tables are not where a pull request's environment may write.
    update = {"sources": tuple(sources), "environments": {}}
    return base.model_copy(update=update).moved_to(own.path if own else Path(str(folder / config.path.name)))


def has_base_config(config: Config, state: str) -> bool:
    return _own_config(config, _folder(state)) is not None


def sources_only_in(config: Config, other: Config) -> list[Source]:
    """By their type and their path as it is written."""
    known = set(map(_identity, other.sources))
    return [source for source in config.sources if _identity(source) not in known]


def _identity(source: Source) -> tuple[str, str]:
    return source.type, os.path.normpath(source.path or "")


def _own_config(config: Config, folder: File) -> Config | None:
    path = next((each for each in _in_checkout(config.path.name, config, folder) if each.exists()), None)
    if path is None:
        return None
    file = read_yaml(path)
    return Config.parse(file, config.environment_name if config.environment_name in declared_in(file) else None)


def _manifest_for(source: Source, config: Config, folder: File) -> str | None:
    """None for a project that production does not have yet. Only its own config can show that, or a move."""
    try:
        return _copy_of(source, config, folder, config)
    except InputError:
        base = _own_config(config, folder)
        if base is None:
            raise
    kept = next((each for each in base.sources if _identity(each) == _identity(source)), None)
    before = kept or _moved_from(source, config, base)
    return _copy_of(before, base, folder, config) if before else None


def _moved_from(source: Source, head: Config, base: Config) -> Source | None:
    added = [each for each in sources_only_in(head, base) if each.type == source.type]
    gone = [each for each in sources_only_in(base, head) if each.type == source.type]
    return gone[added.index(source)] if len(gone) == len(added) else None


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


def _in_checkout(path: str, config: Config, folder: File) -> Iterator[File]:
    """Where a path of the config would be in a checkout, whose root may be any folder above it. Deepest first."""
    parts = Path(os.path.normpath(config.path.absolute())).parent.parts[1:]
    for start in range(len(parts) + 1):
        relative = Path(os.path.normpath(Path(*parts[start:], path)))
        if isinstance(folder, Address):
            is_within = ".." not in relative.parts
        else:
            has_root = folder.joinpath(*parts[start:]).is_dir()
            is_within = has_root and (folder / relative).resolve().is_relative_to(folder.resolve())
        if is_within:
            yield folder / relative.as_posix()


def _copy_of(source: Source, config: Config, folder: File, head: Config) -> str:
    """The source is one of `config`, which may be the base's."""
    usual = _USUAL_NAMES.get(source.type)
    own = config.file(source.path) if source.path else None
    name = own.name if own else usual
    candidates: list[File] = []
    if source.path and isinstance(own, Path) and not Path(source.path).is_absolute():
        candidates += _in_checkout(source.path, head, folder)
    if sum(each.type == source.type for each in config.sources) == 1:
        candidates += (folder / each for each in (name, usual) if each)
    found = next((each for each in candidates if each.exists()), None)
    if found is None:
        tried = " or ".join(dict.fromkeys(map(str, candidates))) or "a relative path"
        remedy = (
            "Put it there. In a checkout of the base branch, compile the project first. "
            f"If the source is new or has moved, put the base's {head.path.name} there."
        )
        raise InputError(BAD_USAGE(f"--state has no copy of the {source.type} source: there is no {tried}.", remedy))
    return os.path.normpath(found.absolute()) if isinstance(found, Path) else found.url
