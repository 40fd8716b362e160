"""CREATE, DROP and ALTER. Each public function returns BigQuery's ddlOperationPerformed."""

from copy import deepcopy

from sqlglot import exp

from governance.model import TableRef
from governance.sandbox.definitions import column_field, table_settings
from governance.sandbox.destinations import require_values, writable
from governance.sandbox.dialect import bad_query
from governance.sandbox.execution import Execution
from governance.sandbox.fields import fields_of, walk
from governance.sandbox.protocol import Json, duplicate, invalid, table_id, to_reference
from governance.sandbox.statements import Statement
from governance.sandbox.transfers import copy_of

_DROPS = {"DROP_TABLE": ("TABLE", "EXTERNAL"), "DROP_VIEW": ("VIEW",), "DROP_SNAPSHOT_TABLE": ("SNAPSHOT",)}


def create(run: Execution, statement: Statement) -> str:
    tree = statement.tree
    name = tree.this.find(exp.Table)
    is_temporary = tree.find(exp.TemporaryProperty) is not None
    target = _target(run, run.temporary_table(name) if is_temporary else run.scope.table(name))
    exists = run.warehouse.exists(target)
    if exists and tree.args.get("exists"):
        return "SKIP"
    if exists and not tree.args.get("replace"):
        raise duplicate(f"Table {table_id(target)}")
    is_view = statement.type == "CREATE_VIEW"
    if exists and run.warehouse.stored(target).resource["type"] != ("VIEW" if is_view else "TABLE"):
        raise invalid(f"{target} is of another type, so this statement cannot replace it.")
    body, rows = _view(run, statement) if is_view else _table(run, statement)
    run.warehouse.insert(target, body | table_settings(tree), rows, replace=exists)
    if is_temporary:
        run.scope.temporary_tables[name.name] = target
    return "REPLACE" if exists else "CREATE"


def drop(run: Execution, statement: Statement) -> str:
    name = next(statement.tree.find_all(exp.Table))
    target = _target(run, run.scope.table(name))
    if statement.tree.args.get("exists") and not run.warehouse.exists(target):
        return "SKIP"
    kind = run.warehouse.stored(target).resource["type"]
    if kind not in _DROPS[statement.type]:
        raise invalid(f"{target} is a {kind}, which this statement cannot drop.")
    run.warehouse.drop(target)
    if target.dataset == run.scope.temporary_dataset:
        del run.scope.temporary_tables[name.name]
    return "DROP"


def alter(run: Execution, statement: Statement) -> str:
    tree = statement.tree
    target = _target(run, run.scope.table(tree.this))
    if tree.args.get("exists") and not run.warehouse.exists(target):
        return "SKIP"
    table = writable(run.warehouse, target)
    first = tree.args["actions"][0]
    if isinstance(first, exp.AlterRename):
        renamed = TableRef(target.project, target.dataset, first.this.name)
        run.warehouse.rename(target, renamed)
        run.job.statistics["ddlDestinationTable"] = to_reference(renamed)
        return "ALTER"
    # Each column goes with the key that the stored rows have for it.
    columns = [(field, field["name"].lower()) for field in fields_of(table.resource)]
    for action in tree.args["actions"]:
        columns = _altered(columns, action)
    rows = []
    for row in table.rows:
        held = {name.lower(): value for name, value in row.items()}
        values = {field["name"]: held.get(key) for field, key in columns}
        rows.append(values | {"_PARTITIONTIME": held.get("_partitiontime")})
    run.warehouse.rewrite(target, rows, schema={"fields": [field for field, _ in columns]})
    return "ALTER"


def create_schema(run: Execution, statement: Statement) -> str:
    name = _dataset_name(run, statement)
    if statement.tree.args.get("exists") and run.warehouse.has_dataset(name):
        return "SKIP"
    option = statement.tree.find(exp.LocationProperty)
    location = option.name if option else run.scope.location or "US"
    run.scope.run_in(location, name)
    run.warehouse.create_dataset(name, location)
    return "CREATE"


def drop_schema(run: Execution, statement: Statement) -> str:
    name = _dataset_name(run, statement)
    if statement.tree.args.get("exists") and not run.warehouse.has_dataset(name):
        return "SKIP"
    run.scope.run_in(run.warehouse.dataset(name)["location"], name)
    run.warehouse.drop_dataset(name, with_tables=bool(statement.tree.args.get("cascade")))
    return "DROP"


def _dataset_name(run: Execution, statement: Statement) -> str:
    name = ".".join(part.name for part in next(statement.tree.find_all(exp.Table)).parts)
    return name if "." in name else f"{run.scope.default_project}.{name}"


def _target(run: Execution, target: TableRef) -> TableRef:
    run.job.statistics["ddlTargetTable"] = to_reference(target)
    return run.write_to(target)


def _view(run: Execution, statement: Statement) -> tuple[Json, list[Json]]:
    query = statement.tree.expression
    view = {"query": query.sql("bigquery"), "useLegacySql": False}
    fields = run.prepare(query.copy(), is_view=True).fields
    names = [each.name for each in statement.tree.this.expressions]
    if names:
        _require_count(names, fields)
        fields = [field | {"name": name} for field, name in zip(fields, names, strict=True)]
        view["useExplicitColumnNames"] = True
    return {"schema": {"fields": fields}, "view": view}, []


def _table(run: Execution, statement: Statement) -> tuple[Json, list[Json]]:
    tree = statement.tree
    clone, like = tree.args.get("clone"), tree.find(exp.LikeProperty)
    if clone:
        source = run.read(clone.this)
        run.engine.access.require_raw(run.job.user, source.resource)
        operation = "COPY" if clone.args.get("copy") else "CLONE"
        return copy_of(source, "SNAPSHOT" if statement.type == "CREATE_SNAPSHOT_TABLE" else operation), source.rows
    listed = [column_field(each) for each in tree.this.expressions if isinstance(each, exp.ColumnDef)]
    body: Json = {"schema": {"fields": listed}}
    if like:
        body = deepcopy(copy_of(run.read(like.this), "COPY"))
        # Google does not say that LIKE takes policy tags along.
        for _, field in walk(fields_of(body)):
            field.pop("policyTags", None)
    if not tree.expression:
        return body, []
    prepared = run.prepare(tree.expression.copy())
    if fields_of(body):
        _require_count(fields_of(body), prepared.fields)
        prepared.convert_to(fields_of(body))
    elif prepared.has_unnamed_columns:
        raise bad_query("CREATE TABLE columns must be named.")
    rows = run.rows(prepared)
    require_values(prepared.fields, rows)
    return body | {"schema": {"fields": prepared.fields}}, rows


def _require_count(listed: list[str] | list[Json], selected: list[Json]) -> None:
    if len(listed) != len(selected):
        raise bad_query(f"The column list has {len(listed)} columns, and the query has {len(selected)}.")


def _altered(columns: list[tuple[Json, str]], action: exp.Expr) -> list[tuple[Json, str]]:
    if not isinstance(action, exp.ColumnDef | exp.RenameColumn) and action.args.get("kind") != "COLUMN":
        raise bad_query("The sandbox can only rename a table, or add, drop or rename a column.")
    name = next(action.find_all(exp.Identifier)).name
    others = [(field, key) for field, key in columns if field["name"].lower() != name.lower()]
    is_present = len(others) < len(columns)
    is_added = isinstance(action, exp.ColumnDef)
    if is_present == is_added:
        if action.args.get("exists"):
            return columns
        raise bad_query(f"Column already exists: {name}" if is_added else f"Column not found: {name}")
    if isinstance(action, exp.ColumnDef):
        return [*columns, (column_field(action), "")]
    if isinstance(action, exp.RenameColumn):
        renamed = {"name": action.args["to"].name}
        return [(field if (field, key) in others else field | renamed, key) for field, key in columns]
    return others
