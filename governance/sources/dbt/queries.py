"""The SQL with which dbt fills a node's table: its query, and what a materialization puts around that."""

from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.node import DbtNode
from governance.sources.json_fields import mapping, text
from governance.sources.protection import listed

SIDE_SUFFIXES = ("__dbt_tmp*", "__dbt_backup*")
"""After `__dbt_tmp` may come the id of a microbatch, and the time of day."""


def queries(node: DbtNode, manifest: Manifest, query: str) -> list[str]:
    """Empty if they are not at hand."""
    if node.materialized == "copy":  # Its code only names the tables, for a copy job.
        return [f"SELECT * FROM `{parent.ref}`" for parent in manifest.upstreams(node)]
    original = text(mapping(node.data, "defer_relation"), "relation_name")
    if node.materialized == "clone" and original:
        return [f"SELECT * FROM {original}"]
    if not query.strip() or node.is_python:
        return []
    if node.role == "snapshot":
        return [_snapshot(node, query)]
    return [_max_partition(node), query] if "_dbt_max_partition" in query else [query]


def staging_columns(node: DbtNode) -> dict[str, str]:
    """The copies of its key that a snapshot's temporary table has beside the snapshot's own columns."""
    key = node.config.get("unique_key") if node.role == "snapshot" else None
    if isinstance(key, list):
        return {f"dbt_unique_key_{number}": str(part) for number, part in enumerate(key, 1)}
    return {"dbt_unique_key": str(key)} if key else {}


def _snapshot(node: DbtNode, query: str) -> str:
    keys = listed(node.config.get("unique_key"))
    if not keys:
        return query
    updated_at = text(node.config, "updated_at") or "CURRENT_TIMESTAMP()"
    hashed = ", ".join(f"CAST({part} AS STRING)" for part in (*keys, updated_at))
    added = dict.fromkeys(("dbt_updated_at", "dbt_valid_from", "dbt_valid_to"), updated_at)
    added["dbt_scd_id"] = f"TO_HEX(MD5(CONCAT({hashed})))"
    if node.config.get("hard_deletes") == "new_record":
        added["dbt_is_deleted"] = "'False'"
    names = mapping(node.config, "snapshot_meta_column_names")
    columns = {text(names, name) or name: value for name, value in added.items()} | staging_columns(node)
    select_list = ", ".join(f"{value} AS {name}" for name, value in columns.items())
    return f"SELECT *, {select_list} FROM ({query}\n)"  # On the query's first line, so that lines keep their numbers.


def _max_partition(node: DbtNode) -> str:
    partition = node.config.get("partition_by")
    if not isinstance(partition, dict) or not partition.get("field") or partition.get("time_ingestion_partitioning"):
        return "DECLARE _dbt_max_partition TIMESTAMP"
    return f"DECLARE _dbt_max_partition DEFAULT (SELECT MAX({partition['field']}) FROM `{node.ref}`)"
