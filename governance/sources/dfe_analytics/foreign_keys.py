"""The foreign keys that an entity's keys declare, less those that BigQuery cannot hold."""

from collections.abc import Mapping

from governance.codes import dfe_analytics as codes
from governance.codes.checks import KEY_TO_NOWHERE
from governance.findings import Finding, Severity
from governance.hints import did_you_mean
from governance.model import ForeignKey, Kind, Location, TableRef
from governance.sources.dfe_analytics.call import Entity, Key, PackageCall

_MOST_TO_COMPARE = 200  # A spelling suggestion compares with every entity.


def relationship(columns: tuple[str, ...], parent: TableRef, references: tuple[str, ...], at: Location) -> ForeignKey:
    """Named as the package names it, so that the two never add the same key twice."""
    return ForeignKey(columns, parent, references, "_".join((*columns, "relationship")), at)


def foreign_keys(
    call: PackageCall, entity: Entity, table: TableRef, parents: Mapping[str, Entity]
) -> tuple[tuple[ForeignKey, ...], list[Finding]]:
    keys = [key for key in entity.keys if key.parent]
    if keys and entity.kind is Kind.VIEW:
        columns = ", ".join(key.column for key in keys)
        message = f"{entity.name} is a view, and views hold no keys, so its foreign keys are left out: {columns}."
        return (), [codes.FOREIGN_KEY_LEFT_OUT(message, _make_table(entity), table=table, at=keys[0].at)]
    held: dict[str, ForeignKey] = {}
    findings = []
    for key in keys:
        obstacle = _obstacle(entity, key, parents)
        if obstacle:
            reason, remedy = obstacle
            message = f"The foreign key from {entity.name}.{key.column} to {key.parent} is left out: {reason}."
            code = codes.FOREIGN_KEY_LEFT_OUT if key.parent in parents else KEY_TO_NOWHERE
            findings.append(code(message, remedy, table=table, column=key.column, at=key.at, severity=Severity.WARNING))
        else:
            # Whichever field is the parent's primary key, its column is called id.
            held[key.column.lower()] = relationship((key.column,), call.table(key.parent, "latest"), ("id",), key.at)
    return tuple(held.values()), findings


def _obstacle(entity: Entity, key: Key, parents: Mapping[str, Entity]) -> tuple[str, str] | None:
    parent = parents.get(key.parent)
    drop = "Remove foreignKeyTable from the key."
    if parent is None:
        close = did_you_mean(key.parent, parents) if len(parents) <= _MOST_TO_COMPARE else None
        return "this call generates no table for such an entity", close or drop
    if parent is entity:
        return "BigQuery allows no foreign key from a table to itself", drop
    if parent.kind is Kind.VIEW:
        return f"{parent.name} is a view, and a view has no primary key", _make_table(parent)
    primary_key = parent.primary_key or "id"
    aliases = (each.column for each in parent.keys if each.name == primary_key)
    if key.parent_key not in (None, "id", primary_key) and key.parent_key not in aliases:
        remedy = f'If the column holds that key, set `foreignKeyName: "{primary_key}"`.'
        return f"it names {key.parent_key}, but the primary key of {parent.name} is {primary_key}", remedy
    if key.repeated or key.type in ("JSON", "FLOAT64"):
        return "an array, JSON or float column cannot be a key", drop
    return None


def _make_table(entity: Entity) -> str:
    return f'To have BigQuery hold the key, give {entity.name} `materialisation: "table"`.'
