"""Lineage among a few nodes, while the manifest is still being read."""

from collections.abc import Sequence
from dataclasses import replace

from governance.config import Config
from governance.model import DeclaredTable, Kind, LiveTable
from governance.resolve.project import Project
from governance.resolve.reader import Offline
from governance.resolve.resolution import Resolution

_ANY_TAG = "any/tag"


def trace(tables: Sequence[DeclaredTable], config: Config) -> Resolution:
    """As if they were a whole project of real tables. It shows which columns are hidden, but not with which tag."""
    from governance.resolve.resolver import Resolver  # It is slow to load, and few projects come this way.

    # They must seem to exist: for an unbuilt table, lineage does not report what only a schema would settle.
    live = Offline({table.ref: LiveTable(table.ref) for table in tables})
    project = Project(Config(lineage=config.lineage), {table.ref: _as_table(table) for table in tables})
    return Resolver(project, live).managed_tables()


def _as_table(table: DeclaredTable) -> DeclaredTable:
    """Lineage follows only columns that have a tag."""
    untagged = (column for column in table.columns.values() if column.hidden and not column.policy_tag)
    tagged = {column.key: replace(column, policy_tag=_ANY_TAG) for column in untagged}
    return replace(table, kind=Kind.TABLE, columns={**table.columns, **tagged})
