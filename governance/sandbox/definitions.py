"""The columns and options of a DDL statement, as the REST API writes them."""

from sqlglot import exp

from governance.sandbox.dialect import bad_query
from governance.sandbox.fields import from_types, type_of
from governance.sandbox.protocol import Json


def column_field(column: exp.Expr) -> Json:
    field = typed_field(column.name, column.args.get("kind"))
    for constraint in column.args.get("constraints") or []:
        if isinstance(constraint.args.get("kind"), exp.NotNullColumnConstraint):
            field["mode"] = "REQUIRED"
        field |= _options(constraint)
    return field


def typed_field(name: str, kind: exp.Expr | None) -> Json:
    if not isinstance(kind, exp.DataType):
        raise bad_query(f"Column {name} needs a type.")
    if kind.is_type("array"):
        return typed_field(name, kind.expressions[0]) | {"mode": "REPEATED"}
    if kind.is_type("struct"):
        members = [column_field(each) for each in kind.expressions]
        return {"name": name, "type": "RECORD", "mode": "NULLABLE", "fields": members}
    (field,) = from_types({name: kind.sql("bigquery")})
    return field | {"type": type_of(field)}


def table_settings(create: exp.Expr) -> Json:
    """Of the table's options, only the description and labels are kept. Partitioning, clustering and keys are not."""
    properties = create.args.get("properties")
    return _options(properties) if properties else {}


def _options(holder: exp.Expr) -> Json:
    options = {each.name.lower(): each.args.get("value") for each in holder.find_all(exp.Property)}
    description, labels = options.get("description"), options.get("labels")
    settings: Json = {}
    if description:
        settings["description"] = description.name
    if labels:
        settings["labels"] = {pair.expressions[0].name: pair.expressions[1].name for pair in labels.expressions}
    return settings
