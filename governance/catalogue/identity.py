"""Which of the records in DataHub is this run's. Taking another's would remove all that it holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from governance.catalogue.proposals import Json
from governance.catalogue.record import ManagedEntity
from governance.model import TableRef


class Identity(NamedTuple):
    """What tells one pipeline, and one deployment of it, from another."""

    name: str | None
    scope: str
    """DataHub's environment, the platform instance and the family of entities."""
    environment: str | None
    tables: frozenset[TableRef]
    """Those that it builds."""
    inputs: frozenset[TableRef] = frozenset()
    has_moved: bool = False
    """Someone has consented to its tables being somewhere new."""


class Recognised(NamedTuple):
    key: str | None = None
    """None for a run that has no record yet."""
    other_deployment: TableRef | None = None
    """A table of the same pipeline somewhere else. If there is one, this run may write nothing."""


@dataclass(frozen=True)
class _Comparison:
    """A record, beside this run."""

    key: str
    about: Json
    entities: Mapping[str, ManagedEntity]
    run: Identity

    @cached_property
    def built(self) -> set[TableRef]:
        return {each.table for each in self.entities.values() if each.built}

    @cached_property
    def in_place(self) -> int:
        return len(self.built & self.run.tables)

    @cached_property
    def moved(self) -> int:
        """How many of its tables this run builds in another dataset, or under a prefix."""
        ours, theirs = self.run.tables - self.built, self.built - self.run.tables - self.run.inputs
        endings = {ending for ref in ours for ending in _endings(ref.name)}
        names = {ref.name for ref in ours}
        return sum(ref.name in endings or not names.isdisjoint(_endings(ref.name)) for ref in theirs)

    @property
    def has_same_name(self) -> bool:
        is_same_environment = self.about.get("environment") == self.run.environment
        return bool(self.run.name) and self.about["name"] == self.run.name and is_same_environment

    @property
    def is_other_deployment(self) -> bool:
        # A snapshot with a fixed dataset is in place on every target, so most of the tables decide.
        if self.moved >= max(self.in_place, 1) and 2 * (self.moved + self.in_place) > len(self.built):
            shares_input = any(not each.built and each.table in self.run.inputs for each in self.entities.values())
            return bool(self.in_place or self.has_same_name or shares_input)
        datasets = {ref[:2] for ref in self.run.tables}
        is_elsewhere = bool(self.built and datasets) and datasets.isdisjoint(ref[:2] for ref in self.built)
        return self.has_same_name and is_elsewhere

    @property
    def is_same(self) -> bool:
        is_mostly_in_place = self.in_place and 2 * self.in_place >= min(len(self.built), len(self.run.tables))
        return bool(self.has_same_name or is_mostly_in_place) and not self.is_other_deployment


def recognise(run: Identity, index: Json, records: Mapping[str, Mapping[str, ManagedEntity]]) -> Recognised:
    peers = [_Comparison(key, about, records[key], run) for key, about in index.items() if _may_be(run, about)]
    same = [each for each in peers if each.is_same]
    if same:
        return Recognised(max(same, key=lambda each: (each.has_same_name, each.in_place)).key)
    elsewhere = [each for each in peers if each.is_other_deployment]
    alike = [each for each in elsewhere if each.about.get("environment") == run.environment]
    if run.has_moved and len(alike) == 1:
        return Recognised(alike[0].key)
    # An environment's datasets say that these tables are meant, so it can have a record for each developer.
    if elsewhere and not run.environment:
        return Recognised(other_deployment=min(elsewhere[0].built - run.tables))
    unnamed = [each for each in peers if each.entities and not each.about["name"]]
    is_emptied = not run.tables and len(unnamed) == 1
    return Recognised(unnamed[0].key if is_emptied else None)


def _may_be(run: Identity, about: Json) -> bool:
    """A record with no name or no environment is taken over by the run that first has one."""
    fits_name = not run.name or about["name"] in (None, run.name)
    fits_environment = not run.environment or about.get("environment") in (None, run.environment)
    return about["scope"] == run.scope and fits_name and fits_environment


def _endings(name: str) -> list[str]:
    """The name, and what is left of it after each underscore."""
    parts = name.split("_")
    return ["_".join(parts[start:]) for start in range(len(parts))]
