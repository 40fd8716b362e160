"""INSERT, UPDATE, DELETE, MERGE and TRUNCATE TABLE. The schema, and so each policy tag, stays."""

from collections import Counter

from sqlglot import exp

from governance.sandbox.destinations import require_values, writable
from governance.sandbox.dialect import bad_query
from governance.sandbox.execution import Execution
from governance.sandbox.fields import fields_of
from governance.sandbox.protocol import Json
from governance.sandbox.statements import Statement

_COUNTS = {"INSERT": "insertedRowCount", "UPDATE": "updatedRowCount", "DELETE": "deletedRowCount"}


def change(run: Execution, statement: Statement) -> None:
    tree = statement.tree
    name = tree.this.find(exp.Table)
    target = run.write_to(run.scope.table(name))
    table = writable(run.warehouse, target)
    fields = fields_of(table.resource)
    if statement.type in ("UPDATE", "DELETE") and not tree.args.get("where"):
        raise bad_query(f"{statement.type} must have a WHERE clause")
    if statement.type == "INSERT" and tree.this is name:
        columns = [exp.to_identifier(field["name"], quoted=True) for field in fields]
        tree.set("this", exp.Schema(this=name, expressions=columns))
    for update in list(tree.find_all(exp.Update)):
        _assign_whole_columns(update, name.alias_or_name)
    for insert in tree.find_all(exp.Insert):
        if isinstance(insert.this, exp.Var | exp.Column) and insert.this.name.upper() == "ROW":
            # DuckDB's way to say INSERT ROW.
            insert.set("this", None)
    rows, actions = run.change(tree, table)
    require_values(fields, rows)
    run.warehouse.rewrite(target, rows)
    run.job.statistics |= _statistics(actions)


def truncate(run: Execution, statement: Statement) -> None:
    target = run.write_to(run.scope.table(statement.tree.expressions[0]))
    deleted = writable(run.warehouse, target).rows
    run.warehouse.rewrite(target, [])
    run.job.statistics |= _statistics(["DELETE"] * len(deleted))


def _statistics(actions: list[str]) -> Json:
    done = Counter(actions)
    counts = {key: str(done[action]) for action, key in _COUNTS.items()}
    return {"numDmlAffectedRows": str(len(actions)), "dmlStats": counts}


def _assign_whole_columns(update: exp.Update, alias: str) -> None:
    """DuckDB sets a column by its bare name, and a field only by rebuilding its record."""
    values: dict[str, exp.Expr] = {}
    for assignment in update.expressions:
        path = [part.name.lower() for part in assignment.this.parts]
        if len(path) > 1 and path[0] == alias.lower():
            path = path[1:]
        column, *members = path
        old = values.get(column) or exp.column(column, alias, quoted=True)
        values[column] = _with_member(old, members, assignment.expression)
    update.set("expressions", [exp.column(column, quoted=True).eq(value) for column, value in values.items()])


def _with_member(record: exp.Expr, path: list[str], value: exp.Expr) -> exp.Expr:
    if not path:
        return value
    member = exp.to_identifier(path[0], quoted=True)
    old = exp.Dot(this=exp.paren(record), expression=member.copy())
    new = exp.PropertyEQ(this=member, expression=_with_member(old, path[1:], value))
    return exp.Anonymous(this="struct_update", expressions=[record, new])
