"""A table's metadata in three types: as it is declared, as it is in BigQuery, and as it is resolved.

None always means "not mentioned": such a value is left as it is.
"""

from governance.model.decisions import UNKNOWN, VISIBLE, Decision, Reason, Status
from governance.model.declared import (
    BIGQUERY,
    AnyConfiguredTable,
    ConfiguredColumn,
    ConfiguredTable,
    DeclaredColumn,
    DeclaredTable,
    DeclaredTables,
    Ruled,
    Script,
)
from governance.model.definition import Definition, Provenance, TagTemplate
from governance.model.live import Authorised, LiveColumn, LiveTable, LiveTables
from governance.model.refs import INLINED, ColumnRef, DatasetRef, Location, TableRef
from governance.model.resolved import (
    Access,
    BlindSpot,
    ColumnSource,
    MadeBy,
    ResolvedColumn,
    ResolvedTable,
    ResolvedTables,
)
from governance.model.tables import AnyTable, Column, ForeignKey, Kind, Owner, Table, ancestors, by_key

__all__ = [
    "BIGQUERY",
    "INLINED",
    "UNKNOWN",
    "VISIBLE",
    "Access",
    "AnyConfiguredTable",
    "AnyTable",
    "Authorised",
    "BlindSpot",
    "Column",
    "ColumnRef",
    "ColumnSource",
    "ConfiguredColumn",
    "ConfiguredTable",
    "DatasetRef",
    "Decision",
    "DeclaredColumn",
    "DeclaredTable",
    "DeclaredTables",
    "Definition",
    "ForeignKey",
    "Kind",
    "LiveColumn",
    "LiveTable",
    "LiveTables",
    "Location",
    "MadeBy",
    "Owner",
    "Provenance",
    "Reason",
    "ResolvedColumn",
    "ResolvedTable",
    "ResolvedTables",
    "Ruled",
    "Script",
    "Status",
    "Table",
    "TableRef",
    "TagTemplate",
    "ancestors",
    "by_key",
]
