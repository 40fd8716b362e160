"""The tables that the package builds from Airbyte's copy of the service's database, and that copy."""

from collections.abc import Iterator
from dataclasses import replace

from governance.model import DeclaredColumn, DeclaredTable, TableRef
from governance.sources.dfe_analytics.call import Airbyte, Entity, PackageCall
from governance.sources.dfe_analytics.hiding import Hiding
from governance.sources.dfe_analytics.parts import column, materialised, table


def airbyte_tables(call: PackageCall, airbyte: Airbyte, entity: Entity) -> Iterator[DeclaredTable]:
    primary_key, at = entity.primary_key or airbyte.primary_key, entity.at
    hiding, raw = Hiding(entity, primary_key), _raw(call, airbyte, entity)
    identifier = "id" if airbyte.renames_primary_key else primary_key
    # Versions differ in whether they apply aliases, keep historic keys, or rename a custom primary key.
    certain = {key.column for key in entity.keys if key.column == key.name and not key.historic} - {primary_key}
    columns = [
        *(each for each in _hidden_fields(hiding) if each.key not in hiding.columns),
        *(replace(each, optional=each.path not in certain) for each in hiding.columns.values()),
    ]
    if primary_key == "id" or airbyte.renames_primary_key or hiding.id_tag:
        columns.append(column("id", "STRING", at, hiding.id_tag, optional=primary_key != "id"))
    if identifier != "id" and not any(each.path == identifier for each in columns):
        columns.append(column(identifier, "STRING", at, optional=True))

    version = call.table(entity.name, "version", suffix=airbyte.suffix)
    yield table(
        version,
        "airbyte_version",
        at,
        [*columns, column("valid_from", "TIMESTAMP", at)],
        [raw],
        description=entity.description,
        primary_key=(identifier, "valid_from"),
        retention_days=call.retention_days,
    )
    latest = call.table(entity.name, "latest", suffix=airbyte.suffix)
    yield materialised(entity, latest, "airbyte_latest", columns, [version])
    if airbyte.reconciled:
        refreshes = call.table(entity.name, "airbyte_full_refreshes")
        yield table(refreshes, "airbyte_full_refreshes", at, [], [raw, version])
        deleted = column(entity.primary_key or airbyte.reconciled_key, "STRING", at, hiding.id_tag)
        role = "airbyte_reconciliation_deletes"
        yield table(call.table(entity.name, role), role, at, [deleted], [raw, refreshes, version])


def raw_airbyte_tables(call: PackageCall, airbyte: Airbyte) -> Iterator[DeclaredTable]:
    """Those that hold something to hide."""
    for entity in call.entities:
        columns = _hidden_fields(Hiding(entity, entity.primary_key or airbyte.primary_key))
        if columns:
            yield table(_raw(call, airbyte, entity), "raw_airbyte", entity.at, columns)


def _raw(call: PackageCall, airbyte: Airbyte, entity: Entity) -> TableRef:
    return TableRef(call.raw_events.project, airbyte.dataset, entity.name)


def _hidden_fields(hiding: Hiding) -> list[DeclaredColumn]:
    """Under their names in the service's database, where past and historic ones may or may not remain."""
    written = {name: key.at for key in hiding.entity.keys if key.tag for name in key.fields}
    at = hiding.entity.at
    return [column(name, None, written.get(name, at), tag, optional=True) for name, tag in hiding.fields.items()]
