"""The INFORMATION_SCHEMA views that the sandbox serves, each made as a table when a query names it."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from governance.sandbox.faults import Faults
from governance.sandbox.fields import fields_of, from_types, mode_of, sql_type, tags_of, type_of, walk
from governance.sandbox.protocol import Json, not_found
from governance.sandbox.warehouse import SandboxTable, TableStore

_OF_TABLE = {"table_catalog": "STRING", "table_schema": "STRING", "table_name": "STRING"}
_OF_FIELD = {
    "data_type": "STRING",
    "collation_name": "STRING",
    "rounding_mode": "STRING",
    "policy_tags": "ARRAY<STRING>",
}
_COLUMN_FLAGS = ("is_nullable", "is_hidden", "is_system_defined", "is_partitioning_column")
_TABLE_TYPES = {"TABLE": "BASE TABLE", "MATERIALIZED_VIEW": "MATERIALIZED VIEW"}


def _tables(table: Json) -> Iterator[Json]:
    yield {
        "table_type": _TABLE_TYPES.get(table["type"], table["type"]),
        "is_insertable_into": _yes(table["type"] == "TABLE"),
        "creation_time": datetime.fromtimestamp(int(table["creationTime"]) / 1000, UTC),
    }


def _columns(table: Json) -> Iterator[Json]:
    partitioning = table.get("timePartitioning") or table.get("rangePartitioning") or {}
    clustering = table.get("clustering", {}).get("fields", [])
    for position, field in enumerate(fields_of(table), 1):
        yield _of_field(field) | {
            "column_name": field["name"],
            "ordinal_position": position,
            "is_nullable": _yes(mode_of(field) == "NULLABLE"),
            "is_hidden": "NO",
            "is_system_defined": "NO",
            "is_partitioning_column": _yes(field["name"] == partitioning.get("field")),
            "clustering_ordinal_position": clustering.index(field["name"]) + 1 if field["name"] in clustering else None,
            "column_default": field.get("defaultValueExpression", "NULL"),
        }
    if is_partitioned_by_ingestion(table):
        yield {"column_name": "_PARTITIONTIME", "data_type": "TIMESTAMP"} | dict.fromkeys(_COLUMN_FLAGS, "YES")


def _field_paths(table: Json) -> Iterator[Json]:
    for path, field in walk(fields_of(table)):
        names = {"column_name": path.partition(".")[0], "field_path": path, "description": field.get("description")}
        yield _of_field(field) | names


def _of_field(field: Json) -> Json:
    sizes = [field[key] for key in ("maxLength", "precision", "scale") if key in field]
    sized = {**field, "type": f"{type_of(field)}({', '.join(map(str, sizes))})"} if sizes else field
    return {
        "data_type": sql_type(sized),
        "collation_name": field.get("collation", "NULL"),
        "rounding_mode": field.get("roundingMode"),
        "policy_tags": tags_of(field),
    }


def _yes(condition: bool) -> str:
    return "YES" if condition else "NO"


_VIEWS: dict[str, tuple[Callable[[Json], Iterator[Json]], dict[str, str]]] = {
    "TABLES": (_tables, {"table_type": "STRING", "is_insertable_into": "STRING", "creation_time": "TIMESTAMP"}),
    "COLUMNS": (
        _columns,
        {"column_name": "STRING", "ordinal_position": "INT64", "clustering_ordinal_position": "INT64"}
        | dict.fromkeys(_COLUMN_FLAGS, "STRING")
        | {"column_default": "STRING", **_OF_FIELD},
    ),
    "COLUMN_FIELD_PATHS": (
        _field_paths,
        {"column_name": "STRING", "field_path": "STRING", "description": "STRING", **_OF_FIELD},
    ),
}


def is_partitioned_by_ingestion(table: Json) -> bool:
    return "timePartitioning" in table and "field" not in table["timePartitioning"]


def read_view(warehouse: TableStore, faults: Faults, project: str, scope: str, view: str) -> SandboxTable:
    """`scope` is a dataset, or region-LOCATION."""
    if view not in _VIEWS:
        raise not_found(f"The sandbox has no view INFORMATION_SCHEMA.{view}")
    if scope.lower().startswith("region-"):
        faults.require(project, "bigquery.tables.get", "bigquery.tables.list")
        location = scope.partition("-")[2]
        in_project = warehouse.datasets(project)
        datasets = [name for name, each in in_project.items() if each["location"].lower() == location.lower()]
    else:
        faults.require(f"{project}.{scope}", "bigquery.tables.get", "bigquery.tables.list")
        location, datasets = warehouse.dataset(f"{project}.{scope}")["location"], [scope]
    rows_of, columns = _VIEWS[view]
    rows = [
        {"table_catalog": project, "table_schema": name, "table_name": table.resource["tableReference"]["tableId"]}
        | row
        for name in datasets
        if not name.startswith("_")
        for table in warehouse.tables(f"{project}.{name}")
        for row in rows_of(table.resource)
    ]
    resource = {
        "id": f"{project}:{scope}.INFORMATION_SCHEMA.{view}",
        "tableReference": {"projectId": project, "datasetId": scope, "tableId": f"INFORMATION_SCHEMA.{view}"},
        "type": "SYSTEM_VIEW",
        "location": location,
        "schema": {"fields": from_types(_OF_TABLE | columns)},
    }
    return SandboxTable(resource, rows)
