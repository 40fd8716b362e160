"""One reader for each pipeline format, all returning the same model."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from governance.collector import collector_paused
from governance.config import Config, Source
from governance.events import EventStream
from governance.findings import Finding
from governance.model import DeclaredTable, Location, Script, TableRef

if TYPE_CHECKING:
    from governance.sources.dfe_analytics.evaluation import RepositoryRun


class KnownAction(NamedTuple):
    """A Dataform action that a source has read."""

    file: str
    """Empty if the source does not say."""
    name: str
    """As it is written, with no prefix."""
    ref: TableRef
    is_in_default_dataset: bool = False
    """It is built where the dfe-analytics package would build it."""
    sql: tuple[str, ...] = ()
    """As it was compiled. Empty unless the source says with which settings."""


@dataclass(frozen=True)
class Repository:
    """How much of a Dataform repository a source has read, and with which settings."""

    root: Path
    settings: Mapping[str, Any]
    """Those of dataform.projectConfig that the source knows."""
    actions: tuple[KnownAction, ...]
    at: Location
    is_compiled: bool = False
    outdated: frozenset[str] = frozenset()
    """The files with a policy tag, or SQL as it is written, that the graph lacks."""
    has_saved_calls: bool = False
    run: "RepositoryRun | None" = None
    """If the source has run all its scripts."""


@dataclass(frozen=True)
class Declared:
    """All that one source says."""

    tables: tuple[DeclaredTable, ...]
    findings: tuple[Finding, ...] = ()
    streams: tuple[EventStream, ...] = ()
    scripts: tuple[Script, ...] = ()
    unseen: tuple[Finding, ...] = ()
    """Errors about parts of the pipeline that were not read. They hold only if something is hidden."""
    repository: Repository | None = None
    inlined: tuple[DeclaredTable, ...] = ()
    """As in Project."""
    absent_files: frozenset[str] = frozenset()
    """As in Project."""


def read_source(source: Source, config: Config) -> Declared:
    """Each type has a module of its name, imported only when used: some of their parsers are slow to load."""
    with collector_paused(objects_last=True):
        reader = import_module(f"{__name__}.{source.type.replace('-', '_')}")
        declared: Declared = reader.read(source, config)
    return declared
