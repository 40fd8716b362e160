"""Gets rows into DuckDB, and keeps them there until they change."""

import json

from duckdb import DuckDBPyConnection

from governance.sandbox.cells import duckdb_type, loadable
from governance.sandbox.fields import fields_of, from_types
from governance.sandbox.history import JOB_VIEWS, RETENTION_DAYS, History, job_row
from governance.sandbox.protocol import Json
from governance.sandbox.warehouse import SandboxTable

_PSEUDO_FIELDS = from_types({"_PARTITIONTIME": "TIMESTAMP", "_TABLE_SUFFIX": "STRING"})
_JOBS_AT_ONCE = 10_000


class Loader:
    def __init__(self, database: DuckDBPyConnection, history: History) -> None:
        self._database, self._history = database, history
        self._tables: dict[str, tuple[str, SandboxTable]] = {}
        self._jobs: dict[tuple[str, str], tuple[str, int]] = {}
        """By project and region: the DuckDB table, and how many jobs it holds."""

    def table(self, table: SandboxTable) -> str:
        """The name under which DuckDB has these rows."""
        resource = table.resource
        view = resource["tableReference"]["tableId"].removeprefix("INFORMATION_SCHEMA.")
        if resource["type"] == "SYSTEM_VIEW" and view in JOB_VIEWS:
            return self._history_of(resource)
        name, loaded = self._tables.get(resource["id"], (f"rows_{len(self._tables)}", None))
        if loaded is not table:
            records = _records([*fields_of(resource), *_PSEUDO_FIELDS])
            self._load(f"CREATE OR REPLACE TABLE {name} AS", records, loadable(records, table.rows))
            self._tables[resource["id"]] = name, table
        return name

    def _history_of(self, view: Json) -> str:
        """Only the jobs that are new since the last query are loaded."""
        key = view["tableReference"]["projectId"], view["location"].lower()
        records = _records(fields_of(view))
        if key not in self._jobs:
            name = f"jobs_{len(self._jobs)}"
            self._load(f"CREATE TABLE {name} AS", records, [])
            is_kept = f"creation_time > now() - INTERVAL {RETENTION_DAYS} DAY"
            self._database.execute(f"CREATE VIEW kept_{name} AS SELECT * FROM {name} WHERE {is_kept}")
            self._jobs[key] = name, 0
        name, loaded = self._jobs[key]
        jobs = self._history.in_region(*key)
        while loaded < len(jobs):
            rows = [job_row(job) for job in jobs[loaded : loaded + _JOBS_AT_ONCE]]
            self._load(f"INSERT INTO {name}", records, rows)
            loaded += len(rows)
            self._jobs[key] = name, loaded
        return f"kept_{name}"

    def _load(self, statement: str, records: Json, rows: list[Json]) -> None:
        query = f"SELECT r.* FROM (SELECT unnest(?::JSON::{duckdb_type(records)}) r)"
        self._database.execute(f"{statement} {query}", [json.dumps(rows)])


def _records(fields: list[Json]) -> Json:
    return {"type": "RECORD", "mode": "REPEATED", "fields": fields}
