"""Which of the records in DataHub is this run's. Taking another's would remove all that it holds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from governance.catalogue.proposals import Json
from governance.catalogue.record import ManagedEntity, digest
from governance.model import DeclaredTable, Provenance, TableRef

_SAMPLE = 8
"""How many tables' fingerprints a record keeps. Every run reads the index, so it must stay small."""
_QUOTED_NAME = re.compile("`[^`]*`")


class Identity(NamedTuple):
    """What tells one pipeline, and one deployment of it, from another."""

    name: str | None
    scope: str
    """DataHub's environment, the platform instance and the family of entities."""
    environment: str | None
    tables: frozenset[TableRef]
    """Those that it builds. If it builds none, all that it declares."""
    inputs: frozenset[TableRef] = frozenset()
    has_moved: bool = False
    """Someone has consented to its tables being somewhere new."""
    builds: bool = False
    is_rules_only: bool = False
    only_protects: bool = False
    snapshots: frozenset[TableRef] = frozenset()
    fingerprints: tuple[str, ...] = ()

    def index_entry(self, stored: Json | None) -> Json:
        """What the index is to say of its record. The first release wrote no `builds` and no `fingerprints`."""
        names = {"name": self.name, "scope": self.scope, "environment": self.environment}
        about = dict(stored or names | {"builds": self.builds})
        about |= {key: value for key, value in names.items() if value}
        if self.builds:
            about["builds"] = True
        # A run that builds nothing cannot be sure that an old record is not a pipeline's, so it leaves no mark.
        if about.get("builds") == self.builds:
            about["fingerprints"] = list(self.fingerprints)
        return about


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
    def tables(self) -> set[TableRef]:
        """The record's counterpart of the run's tables."""
        if self.run.builds:
            return {each.table for each in self.entities.values() if each.built}
        return {each.table for each in self.entities.values() if each.declared and each.table.name != "*"}

    @cached_property
    def in_place(self) -> int:
        return len(self.tables & self.run.tables)

    @cached_property
    def moved(self) -> set[TableRef]:
        """Those of its tables that this run builds in another dataset, or under a prefix."""
        ours, theirs = self.run.tables - self.tables, self.tables - self.run.tables - self.run.inputs
        endings = {ending for ref in ours for ending in _endings(ref.name)}
        names = {ref.name for ref in ours}
        return {ref for ref in theirs if ref.name in endings or not names.isdisjoint(_endings(ref.name))}

    @property
    def has_same_name(self) -> bool:
        is_same_environment = self.about.get("environment") == self.run.environment
        return bool(self.run.name) and self.about["name"] == self.run.name and is_same_environment

    @property
    def is_same_kind(self) -> bool:
        return self.about.get("builds") == self.run.builds

    @property
    def shares_fingerprint(self) -> bool:
        return not set(self.run.fingerprints).isdisjoint(self.about.get("fingerprints", ()))

    @property
    def is_other_deployment(self) -> bool:
        if self._has_mostly_moved:
            shares_input = any(not each.built and each.table in self.run.inputs for each in self.entities.values())
            return bool(self.in_place or self.has_same_name or shares_input or self.shares_fingerprint)
        datasets = {ref[:2] for ref in self.run.tables}
        is_elsewhere = bool(self.tables and datasets) and datasets.isdisjoint(ref[:2] for ref in self.tables)
        if self.has_same_name and is_elsewhere:
            return True
        # Within one environment, a dataset that moves is an edit: the environment lists both places.
        is_in_environment = bool(self.run.environment) and self.about.get("environment") == self.run.environment
        return self._looks_same and self._has_left_dataset and not is_in_environment

    @property
    def is_same(self) -> bool:
        return self._looks_same and not self.is_other_deployment

    @property
    def _has_mostly_moved(self) -> bool:
        # A snapshot with a fixed dataset is in place on every target, so it has no vote.
        voters = self.tables - self.run.snapshots
        moved, in_place = len(self.moved), len(voters & self.run.tables)
        return moved >= max(in_place, 1) and 2 * (moved + in_place) > len(voters)

    @property
    def _has_left_dataset(self) -> bool:
        """Any table can have a fixed dataset, so one dataset that moves as a whole is enough."""
        left = {ref[:2] for ref in self.moved} - {ref[:2] for ref in self.tables & self.run.tables}
        its_tables = [ref for ref in self.tables if ref[:2] in left]
        return 2 * len(self.moved.intersection(its_tables)) > len(its_tables)

    @property
    def _looks_same(self) -> bool:
        if self.has_same_name:
            return True
        return self._builds_same_tables if self.run.builds else self._names_same_tables

    @property
    def _builds_same_tables(self) -> bool:
        # An old record may be that of a few rules on this pipeline's tables.
        may_be_rules = not self.is_same_kind and 2 * self.in_place < len(self.run.tables)
        if may_be_rules or not self.in_place:
            return False
        keeps_half = 2 * self.in_place >= len(self.tables)
        has_shrunk = 2 * self.in_place > len(self.run.tables) and self.about["name"] == self.run.name
        return keeps_half or has_shrunk

    @property
    def _names_same_tables(self) -> bool:
        """Any number of configs may name a table, so a few in common prove nothing."""
        if self.about["name"] and not self.run.name:
            return False
        if not self.in_place:
            # Rules that are all globs name no table.
            return self.run.is_rules_only and self.is_same_kind and not (self.tables or self.run.tables)
        if 2 * self.in_place > max(len(self.tables), len(self.run.tables)):
            return True
        has_grown = self.tables <= self.run.tables
        if "fingerprints" not in self.about:
            return has_grown
        has_shrunk = self.run.tables <= self.tables
        # One that has lost most of its rules must meet the limit on removals, and not pass for a new config.
        if has_shrunk and not self.run.only_protects:
            return True
        return (has_grown or has_shrunk) and self.shares_fingerprint


def recognise(run: Identity, index: Json, records: Mapping[str, Mapping[str, ManagedEntity]]) -> Recognised:
    peers = [_Comparison(key, about, records[key], run) for key, about in index.items() if _may_be(run, about)]
    same = [each for each in peers if each.is_same]
    if same:
        return Recognised(max(same, key=lambda each: (each.has_same_name, each.is_same_kind, each.in_place)).key)
    elsewhere = [each for each in peers if each.is_other_deployment]
    alike = [each for each in elsewhere if each.about.get("environment") == run.environment]
    if run.has_moved and len(alike) == 1:
        return Recognised(alike[0].key)
    # An environment's datasets say that these tables are meant, so it can have a record for each developer.
    if elsewhere and not run.environment:
        return Recognised(other_deployment=min(elsewhere[0].tables - run.tables))
    unnamed = [each for each in peers if each.entities and not each.about["name"]]
    is_emptied = not (run.tables or run.is_rules_only) and len(unnamed) == 1
    return Recognised(unnamed[0].key if is_emptied else None)


def _may_be(run: Identity, about: Json) -> bool:
    """A record with no name or no environment is taken over by the run that first has one."""
    fits_name = not run.name or about["name"] in (None, run.name)
    fits_environment = not run.environment or about.get("environment") in (None, run.environment)
    return about["scope"] == run.scope and fits_name and fits_environment and _fits_kind(run, about)


def _fits_kind(run: Identity, about: Json) -> bool:
    """Only one config builds a table, so another that names the table is not that config."""
    if about.get("builds") in (None, run.builds):
        return True
    is_named_alike = bool(run.name) and about["name"] == run.name
    if run.builds:
        return is_named_alike
    # A pipeline may have dropped all its models.
    return not run.is_rules_only and (is_named_alike or not run.tables)


def fingerprints(tables: Sequence[DeclaredTable]) -> tuple[str, ...]:
    """Digests by which to know a config again: one of all its tables' names, and a sample of their definitions."""
    names = digest(repr(sorted(str(table.ref) for table in tables)))
    # The lowest digests are much the same sample after an edit.
    sample = sorted(digest(repr(_definition(table))) for table in tables)[:_SAMPLE]
    return names, *sample


def _definition(table: DeclaredTable) -> tuple[object, ...]:
    """For a table that is built, what is the same on every target. For any other, what the config says of it."""
    definition = table.definition
    if definition.provenance is Provenance.BUILT:
        code = definition.checksum or _QUOTED_NAME.sub("", "".join(table.sql))
        return definition.id or table.ref.name, code, sorted(table.columns)
    owners = [owner.id for owner in table.owners]
    return str(table.ref), table.description, owners, table.catalogue, sorted(map(tuple, table.ruled))


def _endings(name: str) -> list[str]:
    """The name, and what is left of it after each underscore."""
    parts = name.split("_")
    return ["_".join(parts[start:]) for start in range(len(parts))]
