"""Which of the records in DataHub is this run's. Taking another's would remove all that it holds.

`recognise` has the steps. They ask three things of a record: does its entry in the index fit the run, is it of
another deployment, and is it of the same config?
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from governance.catalogue.identity import Identity
from governance.catalogue.proposals import Json
from governance.catalogue.record import ManagedEntity
from governance.model import DatasetRef, TableRef


class Recognised(NamedTuple):
    key: str | None = None
    """None for a run that has no record yet."""
    other_deployment: TableRef | None = None
    """A table of the same pipeline somewhere else. If there is one, this run may write nothing."""


@dataclass(frozen=True)
class _Record:
    """A record, beside this run."""

    key: str
    entry: Json
    """What the index says of it."""
    entities: Mapping[str, ManagedEntity]
    run: Identity

    @cached_property
    def tables(self) -> set[TableRef]:
        """The record's counterpart of the run's tables."""
        if self.run.builds:
            return {each.table for each in self.entities.values() if each.built}
        return {each.table for each in self.entities.values() if each.declared and each.table.name != "*"}

    @cached_property
    def in_place(self) -> set[TableRef]:
        """Those of its tables that are the run's too."""
        return self.tables & self.run.tables

    @cached_property
    def moved(self) -> set[TableRef]:
        """Those of its tables that this run builds in another dataset, or under a prefix."""
        arrived = self.run.tables - self.tables
        departed = self.tables - self.run.tables - self.run.inputs
        names = {ref.name for ref in arrived}
        endings = {ending for name in names for ending in _endings(name)}
        return {ref for ref in departed if ref.name in endings or not names.isdisjoint(_endings(ref.name))}

    @property
    def has_same_environment(self) -> bool:
        return self.entry.get("environment") == self.run.environment

    @property
    def has_same_name(self) -> bool:
        return bool(self.run.name) and self.entry["name"] == self.run.name and self.has_same_environment

    @property
    def is_same_kind(self) -> bool:
        return self.entry.get("builds") == self.run.builds

    @property
    def shares_fingerprint(self) -> bool:
        return not set(self.run.fingerprints).isdisjoint(self.entry.get("fingerprints", ()))

    @property
    def shares_input(self) -> bool:
        return any(not each.built and each.table in self.run.inputs for each in self.entities.values())


def recognise(run: Identity, index: Json, records: Mapping[str, Mapping[str, ManagedEntity]]) -> Recognised:
    candidates = [_Record(key, entry, records[key], run) for key, entry in index.items() if _entry_fits(run, entry)]
    own = _own_record(candidates)
    if own:
        return Recognised(own.key)

    elsewhere = [record for record in candidates if _is_other_deployment(record)]
    before_move = _record_before_move(run, elsewhere)
    if before_move:
        return Recognised(before_move.key)
    # An environment's datasets say that these tables are meant, so it can have a record for each developer.
    if elsewhere and not run.environment:
        return Recognised(other_deployment=min(elsewhere[0].tables - run.tables))

    before_emptying = _record_before_emptying(run, candidates)
    if before_emptying:
        return Recognised(before_emptying.key)
    return Recognised()


def _own_record(candidates: Sequence[_Record]) -> _Record | None:
    same = [record for record in candidates if _is_same_config(record) and not _is_other_deployment(record)]
    return max(same, key=lambda each: (each.has_same_name, each.is_same_kind, len(each.in_place)), default=None)


def _record_before_move(run: Identity, elsewhere: Sequence[_Record]) -> _Record | None:
    if not run.has_moved:
        return None
    return _only([record for record in elsewhere if record.has_same_environment])


def _record_before_emptying(run: Identity, candidates: Sequence[_Record]) -> _Record | None:
    """A config that has lost all its tables has nothing to be known by."""
    unnamed = [record for record in candidates if record.entities and not record.entry["name"]]
    if run.tables or run.is_rules_only:
        return None
    return _only(unnamed)


def _only(records: Sequence[_Record]) -> _Record | None:
    """None if there are several, since a guess could take another's."""
    return records[0] if len(records) == 1 else None


def _entry_fits(run: Identity, entry: Json) -> bool:
    """A record with no name or no environment is taken over by the run that first has one."""
    fits_name = not run.name or entry["name"] in (None, run.name)
    fits_environment = not run.environment or entry.get("environment") in (None, run.environment)
    return entry["scope"] == run.scope and fits_name and fits_environment and _fits_kind(run, entry)


def _fits_kind(run: Identity, entry: Json) -> bool:
    """Only one config builds a table, so another that names the table is not that config."""
    if entry.get("builds") in (None, run.builds):
        return True
    is_named_alike = bool(run.name) and entry["name"] == run.name
    if run.builds:
        return is_named_alike
    # A pipeline may have dropped all its models.
    return not run.is_rules_only and (is_named_alike or not run.tables)


def _is_other_deployment(record: _Record) -> bool:
    """Its tables are somewhere else, and something shows that it is the same pipeline."""
    if _has_mostly_moved(record):
        return bool(record.in_place) or record.has_same_name or record.shares_input or record.shares_fingerprint
    if record.has_same_name and _is_in_other_datasets(record):
        return True
    # Within one environment, a dataset that moves is an edit: the environment lists both places.
    if record.run.environment and record.has_same_environment:
        return False
    return _is_same_config(record) and _has_left_dataset(record)


def _has_mostly_moved(record: _Record) -> bool:
    # A table with a fixed dataset is in place on every target, so it has no vote.
    voters = record.tables - record.run.in_fixed_datasets
    moved = len(record.moved)
    in_place = len(voters & record.in_place)
    return moved >= max(in_place, 1) and _is_most(moved + in_place, voters)


def _is_in_other_datasets(record: _Record) -> bool:
    ours, theirs = _datasets(record.run.tables), _datasets(record.tables)
    return bool(ours and theirs) and ours.isdisjoint(theirs)


def _has_left_dataset(record: _Record) -> bool:
    """Any table can have a fixed dataset, so one dataset that moves as a whole is enough."""
    left = _datasets(record.moved) - _datasets(record.in_place)
    their_tables = {ref for ref in record.tables if ref.dataset_ref in left}
    return _is_most(len(record.moved & their_tables), their_tables)


def _is_same_config(record: _Record) -> bool:
    if record.has_same_name:
        return True
    if record.run.builds:
        return _builds_same_tables(record)
    return _names_same_tables(record)


def _builds_same_tables(record: _Record) -> bool:
    run, shared = record.run, len(record.in_place)
    # An old record may be that of a few rules on this pipeline's tables.
    may_be_rules = not record.is_same_kind and not _is_at_least_half(shared, run.tables)
    if may_be_rules or not shared:
        return False
    has_shrunk = _is_most(shared, run.tables) and record.entry["name"] == run.name
    return _is_at_least_half(shared, record.tables) or has_shrunk


def _names_same_tables(record: _Record) -> bool:
    """Any number of configs may name a table, so a few in common prove nothing."""
    run, shared = record.run, len(record.in_place)
    if record.entry["name"] and not run.name:
        return False
    if not shared:
        # Rules that are all globs name no table.
        return run.is_rules_only and record.is_same_kind and not (record.tables or run.tables)
    if _is_most(shared, record.tables) and _is_most(shared, run.tables):
        return True
    return _has_grown_or_shrunk(record)


def _has_grown_or_shrunk(record: _Record) -> bool:
    has_grown = record.tables <= record.run.tables
    has_shrunk = record.run.tables <= record.tables
    # The first release wrote none.
    if "fingerprints" not in record.entry:
        return has_grown
    # One that has lost most of its rules must meet the limit on removals, and not pass for a new config.
    if has_shrunk and not record.run.only_protects:
        return True
    return (has_grown or has_shrunk) and record.shares_fingerprint


def _is_most(number: int, tables: Collection[TableRef]) -> bool:
    return 2 * number > len(tables)


def _is_at_least_half(number: int, tables: Collection[TableRef]) -> bool:
    return 2 * number >= len(tables)


def _datasets(tables: Collection[TableRef]) -> set[DatasetRef]:
    return {ref.dataset_ref for ref in tables}


def _endings(name: str) -> list[str]:
    """The name, and what is left of it after each underscore."""
    parts = name.split("_")
    return ["_".join(parts[start:]) for start in range(len(parts))]
