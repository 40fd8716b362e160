"""The columns of every table in a region, from one query."""

from collections.abc import Iterator

from governance.bigquery.queries import QueryRunner
from governance.bigquery.sql import information_schema
from governance.model import Kind, LiveColumn, LiveTable, TableRef, by_key

# Tables with the same columns, such as date shards, share a row. INFORMATION_SCHEMA does not promise to show data
# policies or governance tags, so a table that matters must still be fetched.
_QUERY = """\
SELECT table_schema, is_view, ARRAY_AGG(table_name) AS table_names, ANY_VALUE(fields) AS columns
FROM (
  SELECT table_schema, table_name, LOGICAL_OR(table_type LIKE '%VIEW') AS is_view, ARRAY_AGG(
    STRUCT(
      field_path AS path,
      REGEXP_EXTRACT(data_type, r'^(?:ARRAY<)?(\\w+)') AS type,
      description AS description,
      policy_tags[SAFE_OFFSET(0)] AS tag
    ) ORDER BY field_path
  ) AS fields
  FROM {schema}.COLUMN_FIELD_PATHS
  LEFT JOIN {schema}.TABLES USING (table_schema, table_name)
  GROUP BY table_schema, table_name
)
GROUP BY table_schema, is_view, TO_JSON_STRING(fields)"""


def read_region(runner: QueryRunner, project: str, location: str) -> Iterator[LiveTable]:
    """Hidden datasets, whose names start with an underscore, are not among them."""
    for row in runner.stream(_QUERY.format(schema=information_schema(project, location)), location):
        kind = Kind.VIEW if row["is_view"] else Kind.TABLE
        columns = by_key(
            LiveColumn(each["path"], each["description"], each["type"], policy_tag=each["tag"])
            for each in row["columns"]
        )
        for name in row["table_names"]:
            yield LiveTable(TableRef(project, row["table_schema"], name), kind=kind, columns=columns, region=location)
