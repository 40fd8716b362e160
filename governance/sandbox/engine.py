"""Runs a GoogleSQL query over the sandbox's rows, on DuckDB."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count

import duckdb
from sqlglot import exp

from governance.model import TableRef
from governance.sandbox.cells import duckdb_type, loadable, result_field, row
from governance.sandbox.dialect import MACROS, bad_query, parse, to_duckdb
from governance.sandbox.faults import Faults
from governance.sandbox.fields import fields_of, from_types, tags_of, walk
from governance.sandbox.information_schema import is_partitioned_by_ingestion, read_view
from governance.sandbox.protocol import Json, not_found
from governance.sandbox.refusals import refuse_collated_patterns, refuse_impossible_times, require_partition_filter
from governance.sandbox.warehouse import SandboxTable, TableStore

_MINIMUM_BYTES = 10 * 2**20
_BLOCK_BYTES = 2**30
_MAX_VIEW_DEPTH = 16
_EXPRESSION = re.compile(r"""[()'"]|^\d""")
_PSEUDO_COLUMNS = {"_partitiontime": "_PARTITIONTIME", "_partitiondate": "_PARTITIONTIME::DATE AS _PARTITIONDATE"}
_NO_OUTSIDE_ACCESS: Json = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "enable_external_access": False,
    "python_enable_replacements": False,
    "memory_limit": "1GB",
    "temp_directory": "",
    "threads": 1,
}


@dataclass
class Prepared:
    """What a dry run learns."""

    project: str
    location: str | None
    time_zone: str
    sql: str = ""
    fields: list[Json] = field(default_factory=list)
    tables: dict[str, Json] = field(default_factory=dict)
    bytes_processed: int = 0

    @property
    def bytes_billed(self) -> int:
        whole_megabytes = -(-self.bytes_processed // 2**20) * 2**20
        return max(whole_megabytes, _MINIMUM_BYTES * len(self.tables)) if self.bytes_processed else 0


class Engine:
    """For one thread at a time."""

    def __init__(self, warehouse: TableStore, faults: Faults, row_filters: Mapping[str, str]) -> None:
        self._warehouse, self._faults, self._row_filters = warehouse, faults, row_filters
        self._database = duckdb.connect(config=_NO_OUTSIDE_ACCESS)
        self._database.execute(f"{MACROS} SET allowed_configs = ['TimeZone']; SET lock_configuration = true")
        self._loaded: dict[str, tuple[str, SandboxTable]] = {}

    def prepare(self, project: str, location: str | None, sql: str, time_zone: str) -> Prepared:
        prepared = Prepared(project, location, time_zone)
        try:
            self._set_time_zone("UTC")
            prepared.sql = to_duckdb(self._bind_tables(parse(sql), prepared, 0))
            relation = self._database.sql(prepared.sql)
        except duckdb.Error as error:
            raise bad_query(str(error).splitlines()[0]) from error
        # BigQuery numbers the columns that have no name; DuckDB names them after their expression.
        unnamed = count()
        names = [f"f{next(unnamed)}_" if _EXPRESSION.search(name) else name for name in relation.columns]
        prepared.fields = list(map(result_field, names, relation.types))
        return prepared

    def rows(self, prepared: Prepared) -> list[Json]:
        try:
            self._set_time_zone(prepared.time_zone)
            self._database.execute(f"CREATE OR REPLACE TABLE query_result AS {prepared.sql}")
            self._set_time_zone("UTC")
            relation = self._database.table("query_result")
            # Fetching a time with a zone would take pytz.
            kinds = [str(kind).replace(" WITH TIME ZONE", "") for kind in relation.types]
            casts = ", ".join(f"#{position}::{kind}" for position, kind in enumerate(kinds, 1))
            return [row(prepared.fields, values) for values in relation.project(casts).fetchall()]
        except (duckdb.Error, ValueError) as error:
            raise bad_query(str(error).splitlines()[0]) from error

    def _set_time_zone(self, name: str) -> None:
        self._database.execute("SET TimeZone = ?", [name])

    def _bind_tables(self, query: exp.Query, prepared: Prepared, depth: int) -> exp.Query:
        """Put a subquery on loaded rows in the place of each table's name."""
        if depth > _MAX_VIEW_DEPTH:
            raise bad_query("Too many nested views.")
        own_names = {cte.alias.lower() for cte in query.find_all(exp.CTE)}
        named = {part.name.lower() for part in query.find_all(exp.Identifier)}
        has_star = any(not isinstance(star.parent, exp.Count) for star in query.find_all(exp.Star))
        for node in list(query.find_all(exp.Table)):
            if not node.db and node.name.lower() in own_names:
                continue
            table = self._find(node, prepared)
            if "view" in table.resource and not table.rows:
                source = self._bind_tables(parse(table.resource["view"]["query"]), prepared, depth + 1)
            else:
                read = [each for each in fields_of(table.resource) if has_star or each["name"].lower() in named]
                self._check_access(read)
                require_partition_filter(node, table.resource)
                refuse_collated_patterns(query, table.resource)
                refuse_impossible_times(query, table.resource, prepared.time_zone)
                prepared.tables[table.resource["id"]] = table.resource["tableReference"]
                prepared.bytes_processed += _bytes_read(node, table.resource, read)
                source = self._select(node, table, named)
            node.replace(source.subquery(exp.to_identifier(node.alias_or_name, quoted=True), copy=False))
        return query

    def _find(self, node: exp.Table, prepared: Prepared) -> SandboxTable:
        if not node.db or not isinstance(node.this, exp.Identifier):
            raise bad_query(f'Table "{node.name}" must be qualified with a dataset (e.g. dataset.table).')
        project = node.catalog or prepared.project
        schema, _, view = node.name.partition(".")
        if schema.upper() == "INFORMATION_SCHEMA":
            table = read_view(self._warehouse, self._faults, project, node.db, view, prepared.location)
        else:
            ref = TableRef(project, node.db, node.name)
            self._faults.require(str(ref), "bigquery.tables.getData")
            table = self._warehouse.stored(ref)
        prepared.location = prepared.location or table.resource["location"]
        if table.resource["location"].lower() != prepared.location.lower():
            raise not_found(f"Dataset {project}:{node.db} was not found in location {prepared.location}")
        if node.args.get("sample") and table.resource["type"].endswith("VIEW"):
            raise bad_query("TABLESAMPLE is not supported on views.")
        if node.args.get("sample") and self._row_filter(table):
            raise bad_query("TABLESAMPLE is not supported on tables with row-level security.")
        return table

    def _row_filter(self, table: SandboxTable) -> str | None:
        return self._row_filters.get("{projectId}.{datasetId}.{tableId}".format(**table.resource["tableReference"]))

    def _check_access(self, read: list[Json]) -> None:
        for tag in {tag for _, each in walk(read) for tag in tags_of(each)}:
            self._faults.require(tag, "datacatalog.categories.fineGrainedGet")

    def _select(self, node: exp.Table, table: SandboxTable, named: set[str]) -> exp.Query:
        pseudo = [name for name in _PSEUDO_COLUMNS if name in named and is_partitioned_by_ingestion(table.resource)]
        if pseudo and node.parent_select:
            for selected in node.parent_select.expressions:
                if selected.is_star and selected.text("table") in ("", node.alias_or_name):
                    star = selected.find(exp.Star)
                    star.set("except_", [*(star.args.get("except_") or []), *map(exp.column, pseudo)])
        columns = ["* EXCLUDE (_PARTITIONTIME)", *(_PSEUDO_COLUMNS[name] for name in pseudo)]
        rows = exp.select(*columns, dialect="duckdb").from_(self._load(table))
        return rows.where(self._row_filter(table), dialect="bigquery")

    def _load(self, table: SandboxTable) -> str:
        """The name of a DuckDB table that holds these rows."""
        name, loaded = self._loaded.get(table.resource["id"], (f"rows_{len(self._loaded)}", None))
        if loaded is not table:
            fields = [*fields_of(table.resource), *from_types({"_PARTITIONTIME": "TIMESTAMP"})]
            whole = {"type": "RECORD", "mode": "REPEATED", "fields": fields}
            self._database.execute(
                f"CREATE OR REPLACE TABLE {name} AS SELECT r.* FROM (SELECT unnest(?::JSON::{duckdb_type(whole)}) r)",
                [json.dumps(loadable(whole, table.rows))],
            )
            self._loaded[table.resource["id"]] = name, table
        return name


def _bytes_read(node: exp.Table, table: Json, read: list[Json]) -> int:
    """The read columns' share of the table. A sample is made of whole blocks, so a small table is read in full."""
    if table["type"] == "SYSTEM_VIEW":
        return _MINIMUM_BYTES
    size = int(table["numBytes"])
    sample = node.args.get("sample")
    percent = sample and sample.args.get("percent")
    if percent and percent.is_number:
        size = min(size, max(_BLOCK_BYTES, int(size * float(percent.name) / 100)))
    return size * len(read) // max(1, len(fields_of(table)))
