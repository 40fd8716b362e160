"""The INFORMATION_SCHEMA views that the sandbox serves, each made as a table when a query names it.

They have only the commonly used columns. There is no PARTITIONS, so DataHub's stock BigQuery source runs on them
without profiling or use_tables_list_query_v2.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from governance.sandbox.faults import Faults
from governance.sandbox.fields import fields_of, from_types, mode_of, partitioning_of, sql_type, tags_of, walk
from governance.sandbox.history import JOB_COLUMNS, JOB_VIEWS
from governance.sandbox.limits import foreign_keys
from governance.sandbox.protocol import Json, from_reference, not_found
from governance.sandbox.warehouse import SandboxTable, TableStore

_OF_TABLE = dict.fromkeys(("table_catalog", "table_schema", "table_name"), "STRING")
_OF_DATASET = dict.fromkeys(("catalog_name", "schema_name"), "STRING")
_OF_CONSTRAINT = dict.fromkeys(("constraint_catalog", "constraint_schema", "constraint_name"), "STRING")
_OF_OPTION = dict.fromkeys(("option_name", "option_type", "option_value"), "STRING")
_OF_BASE_TABLE = dict.fromkeys(("base_table_catalog", "base_table_schema", "base_table_name"), "STRING")
_OF_FIELD = {
    "data_type": "STRING",
    "collation_name": "STRING",
    "rounding_mode": "STRING",
    "policy_tags": "ARRAY<STRING>",
    "data_policies": "ARRAY<STRUCT<name STRING>>",
    "data_governance_tags": "ARRAY<STRUCT<key STRING, value STRING>>",
}
_DAY_MS = 86_400_000
_COLUMN_FLAGS = ("is_nullable", "is_hidden", "is_system_defined", "is_partitioning_column")
_TABLE_TYPES = {"TABLE": "BASE TABLE", "MATERIALIZED_VIEW": "MATERIALIZED VIEW"}


def _schemata(dataset: Json) -> Iterator[Json]:
    # The sandbox has no method that changes a dataset.
    created = _time(dataset["creationTime"])
    yield {"location": dataset["location"], "creation_time": created, "last_modified_time": created}


def _tables(table: Json) -> Iterator[Json]:
    row = {
        "table_type": "CLONE" if "cloneDefinition" in table else _TABLE_TYPES.get(table["type"], table["type"]),
        "is_insertable_into": _yes(table["type"] == "TABLE"),
        "creation_time": _time(table["creationTime"]),
        "ddl": _ddl(table),
    }
    definition = table.get("snapshotDefinition") or table.get("cloneDefinition", {})
    base_table = definition.get("baseTableReference")
    if base_table:
        row |= {f"base_{column}": name for column, name in _table_names(base_table).items()}
        row["snapshot_time_ms"] = definition.get("snapshotTime") or definition.get("cloneTime")
    yield row


def _ddl(table: Json) -> str:
    """Its columns, keys and query, without its options."""
    name = f"`{from_reference(table['tableReference'])}`"
    view = table.get("view") or table.get("materializedView")
    if view:
        names = ", ".join(field["name"] for field in fields_of(table))
        listed = f"({names})" if view.get("useExplicitColumnNames") else ""
        return f"CREATE {_TABLE_TYPES.get(table['type'], table['type'])} {name}{listed}\nAS {view['query']};"
    lines = [f"{field['name']} {sql_type(field)}" for field in fields_of(table)]
    lines += map(_key_ddl, _constraints(table))
    return "CREATE TABLE {}\n(\n  {}\n);".format(name, ",\n  ".join(lines))


def _views(table: Json) -> Iterator[Json]:
    if "view" in table:
        yield {"view_definition": table["view"]["query"], "use_standard_sql": "YES"}


def _options(resource: Json) -> Iterator[Json]:
    """Each value is a GoogleSQL literal."""
    if resource.get("description"):
        literal = json.dumps(resource["description"], ensure_ascii=False)
        yield {"option_name": "description", "option_type": "STRING", "option_value": literal}
    if resource.get("labels"):
        pairs = ", ".join(f'STRUCT("{key}", "{value}")' for key, value in resource["labels"].items())
        yield {"option_name": "labels", "option_type": "ARRAY<STRUCT<STRING, STRING>>", "option_value": f"[{pairs}]"}
    expiry = resource.get("timePartitioning", {}).get("expirationMs")
    if expiry:
        days = str(int(expiry) / _DAY_MS)
        yield {"option_name": "partition_expiration_days", "option_type": "FLOAT64", "option_value": days}


def _columns(table: Json) -> Iterator[Json]:
    partitioning = partitioning_of(table)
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
    policies = field.get("dataPolicies") or field.get("dataPolicyList", {}).get("dataPolicies", [])
    governance_tags = field.get("dataGovernanceTagsInfo", {}).get("dataGovernanceTags", {})
    return {
        "data_type": sql_type(field),
        "collation_name": field.get("collation", "NULL"),
        "rounding_mode": field.get("roundingMode"),
        "policy_tags": tags_of(field),
        "data_policies": policies,
        "data_governance_tags": [{"key": key, "value": value} for key, value in governance_tags.items()],
    }


class _Constraint(NamedTuple):
    names: Json
    kind: str
    columns: list[str]
    referenced_table: Json
    referenced_columns: list[str]


def _constraints(table: Json) -> Iterator[_Constraint]:
    reference = table["tableReference"]

    def names(name: str) -> Json:
        parts = reference["projectId"], reference["datasetId"], f"{reference['tableId']}.{name}"
        return dict(zip(_OF_CONSTRAINT, parts, strict=True))

    primary = table.get("tableConstraints", {}).get("primaryKey", {}).get("columns")
    if primary:
        yield _Constraint(names("pk$"), "PRIMARY KEY", primary, reference, primary)
    for number, key in enumerate(foreign_keys(table), 1):
        name = key.get("name") or f"fk${number}"
        own = [pair["referencingColumn"] for pair in key["columnReferences"]]
        referenced = [pair["referencedColumn"] for pair in key["columnReferences"]]
        yield _Constraint(names(name), "FOREIGN KEY", own, key["referencedTable"], referenced)


def _key_ddl(key: _Constraint) -> str:
    clause = f"{key.kind} ({', '.join(key.columns)})"
    if key.kind == "PRIMARY KEY":
        return f"{clause} NOT ENFORCED"
    parent = f"`{from_reference(key.referenced_table)}`"
    name = key.names["constraint_name"].rpartition(".")[2]
    return f"CONSTRAINT {name} {clause} REFERENCES {parent}({', '.join(key.referenced_columns)}) NOT ENFORCED"


def _table_constraints(table: Json) -> Iterator[Json]:
    for constraint in _constraints(table):
        yield constraint.names | {"constraint_type": constraint.kind}


def _key_columns(table: Json) -> Iterator[Json]:
    for constraint in _constraints(table):
        for position, column in enumerate(constraint.columns, 1):
            yield constraint.names | {"column_name": column, "ordinal_position": position}


def _referenced_columns(table: Json) -> Iterator[Json]:
    for constraint in _constraints(table):
        for column in constraint.referenced_columns:
            yield constraint.names | _table_names(constraint.referenced_table) | {"column_name": column}


def _table_names(reference: Json) -> Json:
    return dict(zip(_OF_TABLE, from_reference(reference), strict=True))


def _time(milliseconds: str) -> datetime:
    return datetime.fromtimestamp(int(milliseconds) / 1000, UTC)


def _yes(condition: bool) -> str:
    return "YES" if condition else "NO"


_Views = dict[str, tuple[Callable[[Json], Iterator[Json]], dict[str, str]]]
"""By name: the rows that one resource gives, and the view's own columns."""

_DATASET_VIEWS: _Views = {
    "SCHEMATA": (_schemata, {"location": "STRING", "creation_time": "TIMESTAMP", "last_modified_time": "TIMESTAMP"}),
    "SCHEMATA_OPTIONS": (_options, _OF_OPTION),
}
_TABLE_VIEWS: _Views = {
    "TABLES": (
        _tables,
        {"table_type": "STRING", "is_insertable_into": "STRING", "creation_time": "TIMESTAMP", "ddl": "STRING"}
        | {**_OF_BASE_TABLE, "snapshot_time_ms": "TIMESTAMP"},
    ),
    "VIEWS": (_views, {"view_definition": "STRING", "use_standard_sql": "STRING"}),
    "TABLE_OPTIONS": (_options, _OF_OPTION),
    "TABLE_CONSTRAINTS": (_table_constraints, {**_OF_CONSTRAINT, "constraint_type": "STRING"}),
    "KEY_COLUMN_USAGE": (_key_columns, {**_OF_CONSTRAINT, "column_name": "STRING", "ordinal_position": "INT64"}),
    "CONSTRAINT_COLUMN_USAGE": (_referenced_columns, {**_OF_CONSTRAINT, "column_name": "STRING"}),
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


def read_view(
    warehouse: TableStore, faults: Faults, project: str, scope: str, view: str, job_location: str | None
) -> SandboxTable:
    """`scope` is a dataset or region-LOCATION. For a view of datasets it is a region, or else a project.

    The loader adds the rows of the views of tables and of jobs, which are too many to make anew for each query.
    """
    region = scope.partition("-")[2] if scope.lower().startswith("region-") else None
    rows: list[Json] = []
    tables: list[Json] = []
    if view in _TABLE_VIEWS:
        location, datasets = _in_scope(warehouse, faults, project, scope, region)
        columns = _OF_TABLE | _TABLE_VIEWS[view][1]
        tables = [table.resource for name in datasets for table in warehouse.tables(f"{project}.{name}")]
    elif view in _DATASET_VIEWS:
        project = project if region else scope
        location = region or job_location or "US"
        columns = _OF_DATASET | _DATASET_VIEWS[view][1]
        rows = list(_dataset_rows(warehouse, faults, project, location, view))
    elif view in JOB_VIEWS and region:
        faults.require(project, "bigquery.jobs.listAll")
        location, columns = region, JOB_COLUMNS
    else:
        raise not_found(f"The sandbox has no view INFORMATION_SCHEMA.{view}")
    resource = {
        "id": f"{project}:{scope}.INFORMATION_SCHEMA.{view}",
        "tableReference": {"projectId": project, "datasetId": scope, "tableId": f"INFORMATION_SCHEMA.{view}"},
        "type": "SYSTEM_VIEW",
        "location": location,
        "schema": {"fields": from_types(columns)},
        "tables": tables,
    }
    return SandboxTable(resource, rows)


def _in_scope(
    warehouse: TableStore, faults: Faults, project: str, scope: str, region: str | None
) -> tuple[str, list[str]]:
    """The location of a view of tables, and the datasets that it covers."""
    if region:
        faults.require(project, "bigquery.tables.get", "bigquery.tables.list")
        return region, list(_datasets_in(warehouse, project, region))
    faults.require(f"{project}.{scope}", "bigquery.tables.get", "bigquery.tables.list")
    location = warehouse.dataset(f"{project}.{scope}")["location"]
    datasets = [] if scope.startswith("_") else [scope]
    return location, datasets


def _datasets_in(warehouse: TableStore, project: str, location: str) -> dict[str, Json]:
    return {
        name: dataset
        for name, dataset in warehouse.datasets(project).items()
        if dataset["location"].lower() == location.lower() and not name.startswith("_")
    }


def rows_for(view: str, table: Json, columns: Iterable[str]) -> Iterator[Json]:
    """What one table adds to a view of tables, with its ETag."""
    rows_of, _ = _TABLE_VIEWS[view]
    shared = _table_names(table["tableReference"]) | {"etag": table["etag"]}
    return (shared | {name: row[name] for name in columns if name in row} for row in rows_of(table))


def _dataset_rows(warehouse: TableStore, faults: Faults, project: str, location: str, view: str) -> Iterator[Json]:
    faults.require(project, "bigquery.datasets.get")
    rows_of, _ = _DATASET_VIEWS[view]
    for name, dataset in _datasets_in(warehouse, project, location).items():
        for row in rows_of(dataset):
            yield {"catalog_name": project, "schema_name": name} | row
