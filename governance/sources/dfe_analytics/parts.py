"""What the generated tables are made of."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from governance.model import Column, Kind, Location, Table, TableRef, by_key
from governance.sources.dfe_analytics.call import Entity


def column(path: str, type: str | None, at: Location, tag: str | None = None, *, optional: bool = False) -> Column:
    return Column(path, type=type, hidden=True if tag else None, policy_tag=tag, optional=optional, declared_at=at)


def hidden_data(record: str, at: Location, tag: str | None, *, optional: bool) -> list[Column]:
    """A repeated record of keys and values. The keys are only names, so they stay readable."""
    if not tag:
        return []
    columns = [column(record, "STRUCT", at), column(f"{record}.value", "STRING", at, tag)]
    return [replace(each, repeated=True, optional=optional) for each in columns]


def table(
    ref: TableRef, role: str, at: Location, columns: Iterable[Column], upstreams: Iterable[TableRef] = (), **more: Any
) -> Table:
    columns = list(columns)
    # A key with the name of one of the package's own columns must not take that column's tag away.
    indexed = by_key(columns) | by_key(each for each in columns if each.hidden)
    return Table(
        ref,
        columns=indexed,
        upstreams=tuple(upstreams),
        source="dfe-analytics",
        role=role,
        flags_rule=True,
        declared_at=at,
        **more,
    )


def materialised(
    entity: Entity, ref: TableRef, role: str, columns: list[Column], upstreams: list[TableRef], **if_table: Any
) -> Table:
    """A table or a view, as the entity asks. A view holds no keys and has no expiry."""
    if entity.kind is Kind.VIEW:
        # Each hidden column of these views reads a column that is tagged in a table upstream.
        columns = [replace(each, protected_upstream=True) if each.hidden else each for each in columns]
        if_table = {}
    return table(ref, role, entity.at, columns, upstreams, kind=entity.kind, description=entity.description, **if_table)
