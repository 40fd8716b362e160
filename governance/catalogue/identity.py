"""What tells one pipeline, and one deployment of it, from another."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from governance.catalogue.proposals import Json
from governance.catalogue.record import digest
from governance.model import DeclaredTable, Provenance, TableRef

_SAMPLE = 8
"""How many tables' fingerprints a record keeps. Every run reads the index, so it must stay small."""
_QUOTED_NAME = re.compile("`[^`]*`")


class Identity(NamedTuple):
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
    in_fixed_datasets: frozenset[TableRef] = frozenset()
    """Those of `tables` that may be in the same dataset on every target."""
    fingerprints: tuple[str, ...] = ()

    def index_entry(self, stored: Json | None) -> Json:
        """What the index is to say of its record. The first release wrote no `builds` and no `fingerprints`."""
        names = {"name": self.name, "scope": self.scope, "environment": self.environment}
        if not stored:
            return {**names, "builds": self.builds, "fingerprints": list(self.fingerprints)}
        entry = dict(stored)
        entry |= {key: value for key, value in names.items() if value}
        if self.builds:
            entry["builds"] = True
        # A run that builds nothing cannot be sure that an old record is not a pipeline's, so it leaves no mark.
        if entry.get("builds") == self.builds:
            entry["fingerprints"] = list(self.fingerprints)
        return entry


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
