"""One reader for each pipeline format, all returning the same model."""

from dataclasses import dataclass
from importlib import import_module

from governance.config import Config, Source
from governance.findings import Finding
from governance.model import DeclaredTable, EventStream, Script


@dataclass(frozen=True)
class Declared:
    """All that one source says."""

    tables: tuple[DeclaredTable, ...]
    findings: tuple[Finding, ...] = ()
    streams: tuple[EventStream, ...] = ()
    scripts: tuple[Script, ...] = ()
    unseen: tuple[Finding, ...] = ()
    """Errors about parts of the pipeline that were not read. They hold only if something is hidden."""


def read_source(source: Source, config: Config) -> Declared:
    """Each type has a module of its name, imported only when used: some of their parsers are slow to load."""
    reader = import_module(f"{__name__}.{source.type.replace('-', '_')}")
    declared: Declared = reader.read(source, config)
    return declared
