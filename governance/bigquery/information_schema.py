"""Every table of some datasets, from one query for their region."""

import json
from collections.abc import Collection, Iterator, Mapping
from sys import intern
from typing import Any, NamedTuple

from governance.bigquery.queries import QueryRunner
from governance.bigquery.resources import to_time
from governance.bigquery.sql import information_schema
from governance.model import Kind, LiveColumn, LiveTable, TableRef, by_key
from governance.sql.printed import keys_in, member_names, strings_in, type_of

_IN_DATASETS = "table_schema IN UNNEST(@datasets)"
# Tables that differ only in name, such as date shards, share a row. The views of keys cannot be read by region, so
# keys come from the DDL. The columns come as JSON text, which is far quicker to read than the API's nested cells.
QUERY = f"""\
WITH fields AS (
  SELECT
    table_schema, table_name,
    TO_JSON_STRING(ARRAY_AGG(
      STRUCT(field_path AS p, paths.data_type AS t, description AS d, paths.policy_tags[SAFE_OFFSET(0)] AS g)
      ORDER BY ordinal_position, field_path
    )) AS fields,
    LOGICAL_OR(ARRAY_LENGTH(paths.data_policies) > 0 OR ARRAY_LENGTH(paths.data_governance_tags) > 0) AS has_policies
  FROM {{schema}}.COLUMN_FIELD_PATHS AS paths
  JOIN {{schema}}.COLUMNS USING (table_schema, table_name, column_name)
  WHERE {_IN_DATASETS} AND ordinal_position IS NOT NULL
  GROUP BY 1, 2
),
settings AS (
  SELECT
    table_schema, table_name,
    MAX(IF(option_name = 'description', option_value, NULL)) AS description,
    MAX(IF(option_name = 'labels', option_value, NULL)) AS labels,
    MAX(IF(option_name = 'partition_expiration_days', option_value, NULL)) AS retention
  FROM {{schema}}.TABLE_OPTIONS WHERE {_IN_DATASETS} GROUP BY 1, 2
)
SELECT
  table_schema, table_type, fields, has_policies, description, labels, retention, view_definition,
  base_table_catalog, base_table_schema, base_table_name,
  ARRAY_TO_STRING(REGEXP_EXTRACT_ALL(ddl, r'(?m)^ +(?:CONSTRAINT \\S+ )?(?:PRIMARY|FOREIGN) KEY.*'), '\\n') AS keys,
  REGEXP_CONTAINS(ddl, r'^CREATE VIEW `[^`]*`\\s*\\(') AS names_view_columns,
  TO_JSON_STRING(ARRAY_AGG(STRUCT(table_name AS name, UNIX_MILLIS(creation_time) AS created))) AS tables
FROM {{schema}}.TABLES
LEFT JOIN fields USING (table_schema, table_name)
LEFT JOIN settings USING (table_schema, table_name)
LEFT JOIN {{schema}}.VIEWS USING (table_schema, table_name)
WHERE {_IN_DATASETS}
GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13"""

NAMES_QUERY = """\
SELECT DISTINCT table_schema
FROM {schema}.TABLES CROSS JOIN UNNEST(@starts) AS prefix
WHERE STARTS_WITH(LOWER(table_name), prefix)"""

_KINDS = {"BASE TABLE": Kind.TABLE, "CLONE": Kind.TABLE, "VIEW": Kind.VIEW}
_Field = dict[str, Any]


class BulkTable(NamedTuple):
    table: LiveTable
    """Without its partitioning and clustering."""
    is_whole: bool
    """If not, it has a kind, a data policy or a list of names that only tables.get shows in full."""


def read_region(runner: QueryRunner, project: str, location: str, datasets: Collection[str]) -> Iterator[BulkTable]:
    """Hidden datasets, whose names start with an underscore, are not among them."""
    sql = QUERY.replace("{schema}", information_schema(project, location))
    for row in runner.stream(sql, location, {"datasets": sorted(datasets)}):
        yield from _tables(row, project, location)


def datasets_with(runner: QueryRunner, project: str, location: str, starts: Collection[str]) -> set[str]:
    """Those with a table whose name, in lower case, starts with one of these."""
    sql = NAMES_QUERY.replace("{schema}", information_schema(project, location))
    return {row["table_schema"] for row in runner.stream(sql, location, {"starts": sorted(starts)})}


def _tables(row: Mapping[str, Any], project: str, location: str) -> Iterator[BulkTable]:
    fields = {field["p"]: field for field in json.loads(row["fields"] or "[]")}
    columns = by_key(_columns(fields, [path for path in fields if "." not in path]))
    kind = _KINDS.get(row["table_type"])
    is_plain = kind and not (row["has_policies"] or row["names_view_columns"])
    is_whole = bool(is_plain and columns and len(columns) == len(fields))

    description = next(iter(strings_in(row["description"] or "")), None)
    labels = strings_in(row["labels"] or "")
    primary_key, foreign_keys = keys_in(row["keys"] or "", TableRef(project, row["table_schema"], ""))
    base = TableRef(row["base_table_catalog"], row["base_table_schema"], row["base_table_name"])
    for each in json.loads(row["tables"]):
        table = LiveTable(
            TableRef(project, row["table_schema"], each["name"]),
            kind or (Kind.MATERIALIZED_VIEW if "VIEW" in row["table_type"] else Kind.TABLE),
            description or None,
            columns,
            primary_key,
            foreign_keys,
            dict(zip(labels[::2], labels[1::2], strict=False)),
            round(float(row["retention"])) if row["retention"] else None,
            view_query=row["view_definition"] or None,
            region=location,
            base=base if base.name else None,
            created=to_time(each["created"]),
        )
        yield BulkTable(table, is_whole)


def _columns(fields: Mapping[str, _Field], paths: list[str]) -> Iterator[LiveColumn]:
    """In schema order, which for a record's fields only its type shows."""
    for path in filter(fields.__contains__, paths):
        field = fields[path]
        name, is_repeated, is_sized = type_of(field["t"])
        description = intern(field["d"] or "") or None
        yield LiveColumn(intern(path), description, name, is_repeated, field["g"], is_sized=is_sized)
        if name == "STRUCT":
            yield from _columns(fields, [f"{path}.{member}" for member in member_names(field["t"])])
