"""What the generated tables are made of."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Any

from governance.model import DeclaredColumn, DeclaredTable, Definition, Kind, Location, Provenance, TableRef, by_key
from governance.sources.dfe_analytics.call import Entity

# The package writes the descriptions of its other tables itself.
_DESCRIBED_IN_CONFIG = ("latest", "version", "custom_event", "airbyte_latest", "airbyte_version")


def column(
    path: str, type: str | None, at: Location, tag: str | None = None, *, optional: bool = False
) -> DeclaredColumn:
    return DeclaredColumn(
        path, type=type, hidden=True if tag else None, policy_tag=tag, optional=optional, declared_at=at
    )


def hidden_data(record: str, at: Location, tag: str | None, *, optional: bool) -> list[DeclaredColumn]:
    """A repeated record of keys and values. The keys are only names, so they stay readable."""
    if not tag:
        return []
    whole = DeclaredColumn(record, type="STRUCT", repeated=True, optional=optional, declared_at=at)
    return [whole, replace(whole, path=f"{record}.value", type="STRING", hidden=True, policy_tag=tag)]


def table(
    ref: TableRef,
    role: str,
    at: Location,
    columns: Iterable[DeclaredColumn],
    upstreams: Iterable[TableRef] = (),
    **more: Any,
) -> DeclaredTable:
    columns = list(columns)
    # A key with the name of one of the package's own columns must not take that column's tag away.
    indexed = by_key(columns) | by_key(each for each in columns if each.hidden)
    return DeclaredTable(
        ref,
        columns=indexed,
        upstreams=tuple(upstreams),
        definition=_definition(role),
        skip_sql_lineage=True,
        declared_at=at,
        **more,
    )


@cache
def _definition(role: str) -> Definition:
    return Definition(
        Provenance.READ if role.startswith("raw_") else Provenance.BUILT,
        role,
        how_to_hide="Add `hidden: true` to the key",
        is_generated=True,
        wraps_descriptions=True,
        is_main_output=role == "latest",
        described_by_package=role not in _DESCRIBED_IN_CONFIG,
        columns_described_by_package=("id", "valid_from"),
    )


def materialised(
    entity: Entity, ref: TableRef, role: str, columns: list[DeclaredColumn], upstreams: list[TableRef], **if_table: Any
) -> DeclaredTable:
    """A table or a view, as the entity asks. A view holds no keys and has no expiry."""
    if entity.kind is Kind.VIEW:
        # Each hidden column of these views reads a column that is tagged in a table upstream.
        columns = [replace(each, protected_upstream=True) if each.hidden else each for each in columns]
        if_table = {}
    return table(ref, role, entity.at, columns, upstreams, kind=entity.kind, description=entity.description, **if_table)
