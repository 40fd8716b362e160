"""Gets rows into DuckDB, and keeps them there until they change."""

import json
from collections.abc import Container

from duckdb import DuckDBPyConnection

from governance.sandbox.cells import duckdb_type, loadable
from governance.sandbox.fields import fields_of, from_types
from governance.sandbox.history import JOB_VIEWS, RETENTION_DAYS, History, job_row
from governance.sandbox.information_schema import rows_for
from governance.sandbox.protocol import Json
from governance.sandbox.warehouse import SandboxTable

_PSEUDO_FIELDS = from_types({"_PARTITIONTIME": "TIMESTAMP", "_TABLE_SUFFIX": "STRING"})
_ETAG = from_types({"etag": "STRING"})
_JOBS_AT_ONCE = 10_000
_TABLES_AT_ONCE = 500


class Loader:
    def __init__(self, database: DuckDBPyConnection, history: History) -> None:
        self._database, self._history = database, history
        self._tables: dict[str, tuple[str, SandboxTable]] = {}
        self._jobs: dict[tuple[str, str], tuple[str, int]] = {}
        """By project and region: the DuckDB table, and how many jobs it holds."""
        self._views: dict[tuple[str, ...], tuple[str, set[str]]] = {}
        """By a view's id and its filled columns: the DuckDB table, and the ETags of the tables that it shows."""

    def table(self, table: SandboxTable, named: Container[str] | None = None) -> str:
        """The name under which DuckDB has these rows. With `named`, a view's other columns may be left empty."""
        resource = table.resource
        view = resource["tableReference"]["tableId"].removeprefix("INFORMATION_SCHEMA.")
        if resource["type"] == "SYSTEM_VIEW" and view in JOB_VIEWS:
            return self._history_of(resource)
        if resource.get("tables"):
            return self._view_of_tables(view, resource, named)
        name, loaded = self._tables.get(resource["id"], (f"rows_{len(self._tables)}", None))
        if loaded is not table:
            records = _records([*fields_of(resource), *_PSEUDO_FIELDS])
            self._load(f"CREATE OR REPLACE TABLE {name} AS", records, loadable(records, table.rows))
            self._tables[resource["id"]] = name, table
        return name

    def _view_of_tables(self, view: str, resource: Json, named: Container[str] | None) -> str:
        """Only the tables that have changed since the last query are loaded."""
        fields = [each for each in fields_of(resource) if named is None or each["name"] in named]
        names = [each["name"] for each in fields]
        key = resource["id"], *names
        if key not in self._views:
            name = f"view_{len(self._views)}"
            self._load(f"CREATE TABLE {name} AS", _records([*_ETAG, *fields_of(resource)]), [])
            self._views[key] = name, set()
        name, loaded = self._views[key]
        tables = {table["etag"]: table for table in resource["tables"]}
        gone = json.dumps(list(loaded - tables.keys()))
        self._database.execute(f"DELETE FROM {name} WHERE etag IN (SELECT unnest(?::JSON::VARCHAR[]))", [gone])
        loaded.intersection_update(tables)

        shape = json.dumps(duckdb_type(_records([*_ETAG, *fields])))
        insert = f"INSERT INTO {name} BY NAME SELECT r.* FROM (SELECT unnest(from_json(?, ?)) r)"
        new = [etag for etag in tables if etag not in loaded]
        for start in range(0, len(new), _TABLES_AT_ONCE):
            etags = new[start : start + _TABLES_AT_ONCE]
            rows = [row for etag in etags for row in rows_for(view, tables[etag], names)]
            self._database.execute(insert, [json.dumps(rows, default=str), shape])
            loaded.update(etags)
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
