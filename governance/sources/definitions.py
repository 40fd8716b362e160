"""The files of a Dataform repository whose actions can store a value or hide a column, told without compiling it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from posixpath import dirname, normpath
from typing import Any

from governance.files import MAX_TEXT_BYTES, read_bytes, read_yaml
from governance.findings import InputError
from governance.sources.dfe_analytics.engine import RawAction
from governance.sources.dfe_analytics.evaluation import RepositoryRun, run_repository
from governance.sources.dfe_analytics.repository import files_under
from governance.sources.dfe_analytics.syntax import has_word, mentions_hiding, sqlx_type

# Dataform keeps an assertion as a view, and keeps nothing for the others.
_STORES_NOTHING = ("assertion", "declaration", "test")


@dataclass(frozen=True)
class DefinitionFile:
    name: str
    """From the repository's root, as a graph gives it."""
    actions: tuple[RawAction, ...] = ()
    """Empty if only a compile could name them."""
    hides: bool = False
    is_run: bool = True
    """False for a script that cannot be run here, and so may define nothing."""


def definition_files(root: Path, settings: dict[str, Any]) -> Iterator[DefinitionFile]:
    run = run_repository(root, settings, with_sql=False)
    return files_of_run(root, run, has_saved_calls=False)


def files_of_run(root: Path, run: RepositoryRun, *, has_saved_calls: bool) -> Iterator[DefinitionFile]:
    """With `has_saved_calls`, the parameters of a call that cannot be run here are known in another way."""
    tag_sources = _ways_to_included_tags(root)
    for path in files_under(root / "definitions", (".js", ".sqlx", ".yaml")):
        name = path.relative_to(root).as_posix()
        if path.name == "actions.yaml":
            yield from _listed_files(root, path)
        elif path.suffix == ".sqlx":
            yield from _sqlx_file(name, _text(path), tag_sources)
        elif path.suffix == ".js":
            yield from _script(name, _text(path), run.actions.get(name), has_saved_calls, tag_sources)


def _ways_to_included_tags(root: Path) -> list[str]:
    """The words by which a file can reach the includes, if those hide anything. One include may pass on another's."""
    includes = list(files_under(root / "includes", (".js", ".json")))
    if not any(mentions_hiding(_text(path) or "") for path in includes):
        return []
    return ["require", *(path.stem for path in includes)]


def _text(path: Path) -> str | None:
    """Dataform does not mind a wrong encoding."""
    try:
        return read_bytes(path, MAX_TEXT_BYTES).decode("utf-8-sig", "replace") if path.is_file() else None
    except InputError:
        return None


def _sqlx_file(name: str, text: str | None, tag_sources: Sequence[str]) -> Iterator[DefinitionFile]:
    if text is None:
        yield DefinitionFile(name)
    elif mentions_hiding(text) or (has_word(text, *tag_sources) and sqlx_type(text) not in ("assertion", "test")):
        yield DefinitionFile(name, hides=True)
    elif text.strip() and sqlx_type(text) not in _STORES_NOTHING:
        yield DefinitionFile(name)


def _script(
    name: str, text: str | None, actions: list[RawAction] | None, has_saved_calls: bool, tag_sources: Sequence[str]
) -> Iterator[DefinitionFile]:
    code = text or ""
    if actions:
        hides = mentions_hiding(code) or any(action.hides for action in actions)
        yield DefinitionFile(name, tuple(actions), hides)
    if actions is not None:
        return
    # It could not be run. What a module defines is put down to the file that calls it.
    is_accounted_for = has_word(code, "exports") or (has_saved_calls and has_word(code, "eventSourceName"))
    if not is_accounted_for or has_word(code, "publish", "operate", "notebook"):
        yield DefinitionFile(name, hides=mentions_hiding(code) or has_word(code, *tag_sources), is_run=False)


def _listed_files(root: Path, path: Path) -> Iterator[DefinitionFile]:
    """A .sql file or a notebook is an action only if an actions.yaml lists it."""
    own_name = path.relative_to(root).as_posix()
    try:
        for entry in (read_yaml(path).data or {}).get("actions") or ():
            for kind, config in entry.items():
                hides = "bigqueryPolicyTags" in str(config)
                if config.get("filename") and (hides or kind not in _STORES_NOTHING):
                    name = normpath(f"{dirname(own_name)}/{config['filename']}")
                    yield DefinitionFile(name, hides=hides)
                elif hides:
                    yield DefinitionFile(own_name, (RawAction(str(config.get("name")), (own_name,)),), hides=True)
    except (InputError, AttributeError, TypeError):
        yield DefinitionFile(own_name)
