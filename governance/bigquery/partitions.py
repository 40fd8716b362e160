"""Tables that refuse a query with no filter on their partitions."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from governance.bigquery.sql import day_start, quote_name
from governance.model import LiveTable

_LEAST = {"INT64": str(-(2**63)), "STRING": "''"}


def required_filter_column(table: LiveTable, resource: Mapping[str, Any]) -> str | None:
    """The column that a query must filter on, whether the partitions are by time, integer range or Hive key."""
    hive = (resource.get("externalDataConfiguration") or {}).get("hivePartitioningOptions") or {}
    places = (resource, resource.get("timePartitioning") or {}, hive)
    if not any(place.get("requirePartitionFilter") for place in places):
        return None
    by_range = resource.get("rangePartitioning") or {}
    return table.partition_column or by_range.get("field") or next(iter(hive.get("fields") or ()), None)


def every_partition(table: LiveTable, resource: Mapping[str, Any], alias: str) -> str | None:
    """A filter that every row passes, if the table requires one."""
    name = required_filter_column(table, resource)
    if name is None:
        return None
    column = table.column(name)
    # The time of ingestion is not in the schema.
    kind = column.type if column and column.type else "TIMESTAMP"
    least = _LEAST.get(kind) or day_start(date.min, kind)
    value = f"{alias}.{quote_name(name)}"
    return f"({value} >= {least} OR {value} IS NULL)"
