"""Mirrors: a table that is a copy of the one of its name in another dataset, and takes that table's metadata."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from types import MappingProxyType

from governance.config import Config
from governance.config.lineage import Mirror
from governance.model import DatasetRef, DeclaredTables, LiveTable, Owner, ResolvedTable, TableRef
from governance.resolve.reader import TableReader


def mirror_table_of(mirror: Mirror, origin: TableRef) -> TableRef | None:
    dataset = _renamed(origin.dataset, mirror.from_, mirror.to)
    copy = origin._replace(dataset=dataset or "")
    return copy if dataset and _includes(mirror, origin, copy) else None


def origin_of(mirror: Mirror, copy: TableRef) -> TableRef | None:
    dataset = _renamed(copy.dataset, mirror.to, mirror.from_)
    origin = copy._replace(dataset=dataset or "")
    return origin if dataset and _includes(mirror, origin, copy) else None


def live_origins(mirror: Mirror, projects: Iterable[str], reader: TableReader) -> list[TableRef]:
    """The tables that exist in the mirror's datasets, declared or not."""
    listed = reader.tables_in(_origin_datasets(mirror, projects, reader))
    return [ref for ref in listed if mirror_table_of(mirror, ref)]


def mirrored_views(mirror: Mirror, projects: Iterable[str], reader: TableReader) -> list[TableRef]:
    listed = (ref for dataset in _origin_datasets(mirror, projects, reader) for ref in reader.views(*dataset))
    return [ref for ref in listed if mirror_table_of(mirror, ref)]


def live_mirror_tables(mirror: Mirror, projects: Iterable[str], reader: TableReader) -> list[TableRef]:
    """Whether or not their origins still exist."""
    listed = reader.tables_in(_datasets(mirror.to, mirror.project or projects, reader))
    return [ref for ref in listed if origin_of(mirror, ref)]


def _origin_datasets(mirror: Mirror, projects: Iterable[str], reader: TableReader) -> list[DatasetRef]:
    datasets = _datasets(mirror.from_, mirror.project or projects, reader)
    if "*" not in mirror.from_:
        return datasets
    copies = set(_datasets(mirror.to, mirror.project or projects, reader))
    return [each for each in datasets if (each[0], _renamed(each[1], mirror.from_, mirror.to)) in copies]


def _datasets(pattern: str, projects: Iterable[str], reader: TableReader) -> list[DatasetRef]:
    if "*" not in pattern:
        return [(project, pattern) for project in projects]
    existing = ((project, dataset) for project in projects for dataset in sorted(reader.datasets(project)))
    return [(project, dataset) for project, dataset in existing if _renamed(dataset, pattern, pattern)]


def mirrored(copy: ResolvedTable, origin: ResolvedTable) -> ResolvedTable:
    """The copy with whatever it does not say itself. Tags follow by lineage, and keys do not hold in a copy."""
    columns = dict(copy.columns)
    for key, column in origin.columns.items():
        own = columns[key]
        takes_text = column.description and (not own.description or own.description_inherited)
        described = column if takes_text else own
        columns[key] = replace(
            own,
            description=described.description,
            description_inherited=described.description_inherited,
            meta={**column.meta, **own.meta},
            tags=own.tags or column.tags,
        )
    return replace(
        copy,
        description=copy.description or origin.description,
        columns=MappingProxyType(columns),
        owners=copy.owners or origin.owners,
        catalogue=origin.catalogue if copy.catalogue is None else copy.catalogue,
        meta={**origin.meta, **copy.meta},
        tags=copy.tags or origin.tags,
        upstreams=tuple(dict.fromkeys((*copy.upstreams, origin.ref))),
        ruled=copy.ruled | origin.ruled,
        declared_at=copy.declared_at or origin.declared_at,
    )


class OriginLabels:
    """The owners and opt-in of an origin that exists only in BigQuery, where they are labels."""

    def __init__(self, declared: DeclaredTables, config: Config) -> None:
        prefix = re.escape(config.bigquery.label_prefix)
        owner_key = re.escape(config.conventions.owner_key)
        self._key = re.compile(rf"{prefix}(?P<technical>technical_)?owner(?:_\d+)?|{owner_key}")
        self._opt_in = f"{config.bigquery.label_prefix}catalogue"
        self._declared = declared

    def is_opted_in(self, live: LiveTable) -> bool:
        return live.labels.get(self._opt_in) == "true"

    def owners_of(self, live: LiveTable) -> tuple[Owner, ...]:
        owners = []
        for key, value in sorted(live.labels.items()):
            found = self._key.fullmatch(key)
            if found and value:
                owner = self._known.get(value) or Owner(value)
                owners.append(replace(owner, role="technical" if found["technical"] else "business"))
        return tuple(dict.fromkeys(owners))

    @cached_property
    def _known(self) -> dict[str, Owner]:
        """A label loses an id's capitals and punctuation, which the config's own owners can give back."""
        owners = (owner for table in self._declared.values() for owner in table.owners)
        return {re.sub(r"[^\w-]", "_", owner.id.lower()): owner for owner in owners}


def _renamed(dataset: str, old: str, new: str) -> str | None:
    found = re.fullmatch(re.escape(old).replace(r"\*", "(.*)"), dataset, re.IGNORECASE)
    if not found:
        return None
    return new.replace("*", found[1]) if found.groups() else new


def _includes(mirror: Mirror, origin: TableRef, copy: TableRef) -> bool:
    def named(globs: tuple[str, ...]) -> bool:
        return any(origin.matches(glob) or copy.matches(glob) for glob in globs)

    in_project = not mirror.project or origin.project.lower() in map(str.lower, mirror.project)
    return in_project and (not mirror.tables or named(mirror.tables)) and not named(mirror.exclude)
