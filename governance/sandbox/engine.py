"""Runs GoogleSQL queries and DML over the sandbox's rows, on DuckDB.

DuckDB is more lenient about types and syntax, so BigQuery may refuse a query that runs here. No result is cached.
TABLESAMPLE returns every row, and only lowers the estimate. A view that was given rows answers with them, and any other
runs its query.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count

import duckdb
from sqlglot import exp

from governance.model import TableRef
from governance.sandbox.cells import duckdb_type, literal, result_field
from governance.sandbox.column_access import ColumnAccess, refuse_columns
from governance.sandbox.column_reads import columns_read, mark_table
from governance.sandbox.dialect import MACROS, bad_query, parse, to_duckdb
from governance.sandbox.faults import Faults
from governance.sandbox.fields import fields_of, tags_of, walk
from governance.sandbox.history import History
from governance.sandbox.information_schema import is_partitioned_by_ingestion, read_view
from governance.sandbox.loader import Loader
from governance.sandbox.masks import mask_columns
from governance.sandbox.protocol import Json, from_reference
from governance.sandbox.refusals import refuse_collated_patterns, refuse_impossible_times, require_partition_filter
from governance.sandbox.scope import Scope
from governance.sandbox.warehouse import SandboxTable, TableStore
from governance.sandbox.wildcards import shards_of, wildcard_table

_RESULT = "statement_result"
_MINIMUM_BYTES = 10 * 2**20
_BLOCK_BYTES = 2**30
_MAX_VIEW_DEPTH = 16
_EXPRESSION = re.compile(r"""[()'"]|^\d""")
_PSEUDO_COLUMNS = {
    "_partitiontime": "_PARTITIONTIME",
    "_partitiondate": "_PARTITIONTIME::DATE AS _PARTITIONDATE",
    "_table_suffix": "_TABLE_SUFFIX",
}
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

    scope: Scope
    sql: str = ""
    fields: list[Json] = field(default_factory=list)
    has_unnamed_columns: bool = False
    tables: dict[TableRef, Json] = field(default_factory=dict)
    """The resource of each table that is read."""
    bytes_processed: int = 0
    denied: dict[str, str] = field(default_factory=dict)
    """The tag of each column of those tables that the account may not read."""

    def convert_to(self, fields: list[Json]) -> None:
        """Give the result these names and types, by position."""
        casts = [f"#{position}::{duckdb_type(each)}" for position, each in enumerate(fields, 1)]
        self.sql = f"SELECT {', '.join(casts)} FROM ({self.sql})"
        self.fields = fields

    @property
    def bytes_billed(self) -> int:
        whole_megabytes = -(-self.bytes_processed // 2**20) * 2**20
        return max(whole_megabytes, _MINIMUM_BYTES * len(self.tables)) if self.bytes_processed else 0


class Engine:
    """For one thread at a time."""

    def __init__(
        self,
        warehouse: TableStore,
        faults: Faults,
        row_filters: Mapping[str, str],
        history: History,
        access: ColumnAccess,
    ) -> None:
        self.access = access
        self._warehouse, self._faults, self._row_filters = warehouse, faults, row_filters
        self._database = duckdb.connect(config=_NO_OUTSIDE_ACCESS)
        self._database.execute(f"{MACROS} SET allowed_configs = ['TimeZone']; SET lock_configuration = true")
        self._loader = Loader(self._database, history)

    def prepare(self, query: exp.Expr, scope: Scope, is_view: bool = False) -> Prepared:
        """It changes the tree, since a copy would cost as much as parsing it again."""
        prepared = Prepared(scope)
        with self._session("UTC"):
            names = _view_scope(scope, scope.project) if is_view else scope
            prepared.sql = to_duckdb(self._bind(query, prepared, names))
            relation = self._database.sql(prepared.sql)
        # BigQuery numbers the columns that have no name; DuckDB names them after their expression.
        unnamed = count()
        columns = [f"f{next(unnamed)}_" if _EXPRESSION.search(name) else name for name in relation.columns]
        prepared.has_unnamed_columns = columns != relation.columns
        prepared.fields = list(map(result_field, columns, relation.types))
        return prepared

    def rows(self, prepared: Prepared) -> list[Json]:
        with self._session(prepared.scope.time_zone):
            self._database.execute(f"CREATE OR REPLACE TABLE {_RESULT} AS {prepared.sql}")
        return self._result([each["name"] for each in prepared.fields])

    def prepare_change(self, dml: exp.Expr, table: SandboxTable, scope: Scope) -> Prepared:
        """The statement is pointed at a copy of its table, so that a failure leaves the table as it was."""
        prepared = Prepared(scope, tables={from_reference(table.resource["tableReference"]): table.resource})
        if not isinstance(dml, exp.Insert):
            prepared.bytes_processed = int(table.resource["numBytes"])
        target = dml.this.find(exp.Table)
        alias = exp.TableAlias(this=exp.to_identifier(target.alias_or_name, quoted=True))
        copy = exp.Table(this=exp.to_identifier(_RESULT), alias=None if isinstance(dml, exp.Insert) else alias)
        target.replace(copy)
        self._restrict(copy, table, prepared, can_mask=False)
        columns: list[exp.Expr | str] = [*_column_names(table), *_pseudo_columns(table.resource)[:1]]
        with self._session("UTC"):
            rows = exp.select(*columns, dialect="duckdb").from_(self._loader.table(table))
            self._database.execute(f"CREATE OR REPLACE TABLE {_RESULT} AS {to_duckdb(rows)}")
            statement = to_duckdb(self._bind(dml, prepared, scope, skip=copy))
        action = "merge_action" if isinstance(dml, exp.Merge) else f"'{dml.key.upper()}'"
        prepared.sql = f"{statement} RETURNING {action}"
        return prepared

    def change(self, prepared: Prepared) -> tuple[list[Json], list[str]]:
        with self._session(prepared.scope.time_zone):
            actions = [action for (action,) in self._database.execute(prepared.sql).fetchall()]
        return self._result(self._database.table(_RESULT).columns), actions

    def _result(self, names: list[str]) -> list[Json]:
        if len({name.lower() for name in names}) < len(names):
            raise bad_query("Duplicate column names in the result are not supported.")
        with self._session("UTC"):
            relation = self._database.table(_RESULT)
            # Fetching a time with a zone would take pytz.
            kinds = [str(kind).replace(" WITH TIME ZONE", "") for kind in relation.types]
            casts = ", ".join(f"#{position}::{kind}" for position, kind in enumerate(kinds, 1))
            return [dict(zip(names, values, strict=True)) for values in relation.project(casts).fetchall()]

    @contextmanager
    def _session(self, time_zone: str) -> Iterator[None]:
        try:
            self._database.execute("SET TimeZone = ?", [time_zone])
            yield
        except duckdb.Error as error:
            raise bad_query(str(error).splitlines()[0]) from error

    def _bind(self, tree: exp.Expr, prepared: Prepared, names: Scope, skip: exp.Table | None = None) -> exp.Expr:
        """Put rows in the place of each table's name, and a value in that of each parameter and variable."""
        references = list(tree.find_all(exp.Parameter, exp.Column))
        self._bind_tables(tree, prepared, names, 0, skip)
        columns = {each["name"].lower() for table in prepared.tables.values() for each in fields_of(table)}
        for node in references:
            value = names.value(node, columns)
            if value:
                node.replace(exp.paren(exp.var(literal(*value))))
        if prepared.denied:
            read = columns_read(tree)
            refuse_columns({column: tag for column, tag in prepared.denied.items() if column in read})
        return tree

    def _bind_tables(
        self, query: exp.Expr, prepared: Prepared, names: Scope, depth: int, skip: exp.Table | None = None
    ) -> None:
        if depth > _MAX_VIEW_DEPTH:
            raise bad_query("Too many nested views.")
        own_names = {cte.alias.lower() for cte in query.find_all(exp.CTE)}
        named = {part.name.lower() for part in query.find_all(exp.Identifier)}
        has_star = any(not isinstance(star.parent, exp.Count) for star in query.find_all(exp.Star))
        for node in list(query.find_all(exp.Table)):
            if node is skip or (not node.db and node.name.lower() in own_names):
                continue
            table = self._find(node, names, prepared.scope)
            ref = from_reference(table.resource["tableReference"])
            alias = exp.TableAlias(this=exp.to_identifier(node.alias_or_name, quoted=True))
            if "view" in table.resource and not table.rows:
                source = parse(table.resource["view"]["query"])
                self._bind_tables(source, prepared, _view_scope(names, ref.project), depth + 1)
                if table.resource["view"].get("useExplicitColumnNames"):
                    alias.set("columns", [column.this for column in _column_names(table)])
            else:
                read = [each for each in fields_of(table.resource) if has_star or each["name"].lower() in named]
                self._check_access(read)
                require_partition_filter(node, table.resource)
                refuse_collated_patterns(query, table.resource)
                refuse_impossible_times(query, table.resource, names.time_zone)
                prepared.tables[ref] = table.resource
                prepared.bytes_processed += _bytes_read(node, table.resource, read)
                source = self._select(node, table, named, reads_all=has_star or _is_read_whole(node, query))
                rules = self._restrict(source, table, prepared, can_mask=not ref.name.endswith("*"))
                mask_columns(source, fields_of(table.resource), rules)
            node.replace(
                exp.Subquery(this=source, alias=alias, joins=node.args.get("joins"), pivots=node.args.get("pivots"))
            )

    def _find(self, node: exp.Table, names: Scope, job: Scope) -> SandboxTable:
        ref = names.table(node)
        schema, _, view = ref.name.partition(".")
        if schema.upper() == "INFORMATION_SCHEMA":
            table = read_view(self._warehouse, self._faults, ref.project, ref.dataset, view, job.location)
        else:
            self._faults.require(str(ref), "bigquery.tables.getData")
            table = wildcard_table(self._warehouse, ref) if ref.name.endswith("*") else self._warehouse.stored(ref)
        job.run_in(table.resource["location"], f"{ref.project}:{ref.dataset}")
        if node.args.get("sample") and table.resource["type"].endswith("VIEW"):
            raise bad_query("TABLESAMPLE is not supported on views.")
        if node.args.get("sample") and self._row_filter(table):
            raise bad_query("TABLESAMPLE is not supported on tables with row-level security.")
        return table

    def _row_filter(self, table: SandboxTable) -> str | None:
        return self._row_filters.get(str(from_reference(table.resource["tableReference"])))

    def _check_access(self, read: list[Json]) -> None:
        for tag in {tag for _, each in walk(read) for tag in tags_of(each)}:
            self._faults.require(tag, "datacatalog.categories.fineGrainedGet")

    def _restrict(self, source: exp.Expr, table: SandboxTable, prepared: Prepared, can_mask: bool) -> dict[str, str]:
        """Note the columns that the account may not read, and return the rule of each that it sees masked."""
        ref = from_reference(table.resource["tableReference"])
        mark_table(source, str(ref), fields_of(table.resource))
        # Each table that a wildcard matches has tags of its own.
        parts = shards_of(self._warehouse, ref).values() if ref.name.endswith("*") else [table]
        rules: dict[str, str] = {}
        for part in parts:
            restrictions = self.access.restrictions(prepared.scope.user, part.resource, can_mask)
            prepared.denied |= {f"{ref}.{path}": tag for path, tag in restrictions.denied.items()}
            rules |= restrictions.masked
        return rules

    def _select(self, node: exp.Table, table: SandboxTable, named: set[str], *, reads_all: bool) -> exp.Expr:
        pseudo = [name for name in _pseudo_columns(table.resource) if name in named]
        if pseudo and node.parent_select:
            for selected in node.parent_select.expressions:
                if selected.is_star and selected.text("table") in ("", node.alias_or_name):
                    star = selected.find(exp.Star)
                    star.set("except_", [*(star.args.get("except_") or []), *map(exp.column, pseudo)])
        columns: list[exp.Expr | str] = [*_column_names(table), *(_PSEUDO_COLUMNS[name] for name in pseudo)]
        rows = exp.select(*columns, dialect="duckdb").from_(self._loader.table(table, None if reads_all else named))
        return rows.where(self._row_filter(table), dialect="bigquery")


def _view_scope(scope: Scope, project: str) -> Scope:
    """A view sees none of the job's names."""
    return Scope(project, scope.location, scope.time_zone, project)


def _is_read_whole(table: exp.Table, query: exp.Expr) -> bool:
    return any(column.name == table.alias_or_name for column in query.find_all(exp.Column))


def _column_names(table: SandboxTable) -> list[exp.Column]:
    return [exp.column(each["name"], quoted=True) for each in fields_of(table.resource)]


def _pseudo_columns(table: Json) -> list[str]:
    names = ["_partitiontime", "_partitiondate"] if is_partitioned_by_ingestion(table) else []
    return [*names, "_table_suffix"] if table["id"].endswith("*") else names


def _bytes_read(node: exp.Table, table: Json, read: list[Json]) -> int:
    """The read columns' share of the table, with no partition pruning. A sample is of whole blocks, at least one."""
    if table["type"] == "SYSTEM_VIEW":
        return _MINIMUM_BYTES
    size = int(table["numBytes"])
    sample = node.args.get("sample")
    percent = sample and sample.args.get("percent")
    if percent and percent.is_number:
        size = min(size, max(_BLOCK_BYTES, int(size * float(percent.name) / 100)))
    return size * len(read) // max(1, len(fields_of(table)))
