"""A wildcard table: the rows of every table with a prefix, under the schema of the newest."""

from governance.model import TableRef
from governance.sandbox.dialect import bad_query
from governance.sandbox.protocol import table_id, to_reference
from governance.sandbox.warehouse import SandboxTable, TableStore


def shards_of(warehouse: TableStore, ref: TableRef) -> dict[str, SandboxTable]:
    """By suffix."""
    prefix = ref.name.removesuffix("*")
    tables = warehouse.tables(f"{ref.project}.{ref.dataset}")
    by_name = {table.resource["tableReference"]["tableId"]: table for table in tables}
    return {name.removeprefix(prefix): table for name, table in by_name.items() if name.startswith(prefix)}


def wildcard_table(warehouse: TableStore, ref: TableRef) -> SandboxTable:
    shards = shards_of(warehouse, ref)
    name = table_id(ref)
    if not shards:
        raise bad_query(f"{name} does not match any table.")
    resources = [table.resource for table in shards.values()]
    if any(resource["type"].endswith("VIEW") for resource in resources):
        raise bad_query(f"Views cannot be queried through a prefix, and {name} matches one.")
    newest = max(reversed(resources), key=lambda resource: int(resource["creationTime"]))
    size = sum(int(resource["numBytes"]) for resource in resources)
    rows = [row | {"_TABLE_SUFFIX": suffix} for suffix, table in shards.items() for row in table.rows]
    return SandboxTable(newest | {"id": name, "tableReference": to_reference(ref), "numBytes": str(size)}, rows)
