"""The tables that BigQuery refuses. These limits are stated apart from the product's, so that each tests the other."""

from collections.abc import Callable

from governance.sandbox.fields import fields_of, mode_of, tags_of, walk
from governance.sandbox.protocol import Json, invalid

_KEY_TYPES = {"BIGNUMERIC", "BOOLEAN", "BYTES", "DATE", "DATETIME", "INTEGER", "NUMERIC", "STRING", "TIMESTAMP"}
_TYPES = _KEY_TYPES | {"FLOAT", "GEOGRAPHY", "INTERVAL", "JSON", "RANGE", "RECORD", "TIME"}
_NOT_IN_NAMES = set('!"$()*,./;?@[\\]^`{}~')


def check_table(table: Json) -> None:
    if _length(table.get("description", "")) > 16_384:
        raise invalid("The description for the table is too long. The maximum length is 16384 characters.")
    _check_labels(table.get("labels", {}))
    fields = dict(walk(fields_of(table)))
    if len(fields) > 10_000:
        raise invalid(f"Too many fields: {len(fields)}. The maximum is 10000.")
    for path, field in fields.items():
        _check_field(path, field)
    tags = {tag for field in fields.values() for tag in tags_of(field)}
    if len(tags) > 1000:
        raise invalid("Too many policy tags: a table can have at most 1000 distinct ones.")
    is_plain_external = table["type"] == "EXTERNAL" and "connectionId" not in table.get("externalDataConfiguration", {})
    if tags and (table["type"].endswith("VIEW") or is_plain_external):
        raise invalid(f"Policy tags are not supported on a table of type {table['type']}.")
    view = table.get("view", {})
    if view.get("useExplicitColumnNames") and (view.get("useLegacySql") or not fields):
        raise invalid("Explicit column names need a GoogleSQL view, and a schema that gives the names.")


def _length(text: str) -> int:
    """In UTF-16 units, the stricter reading of "characters"."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _check_labels(labels: dict[str, str]) -> None:
    if len(labels) > 64:
        raise invalid("Too many labels: a table can have at most 64.")
    for key, value in labels.items():
        for text in (key, value):
            if len(text) > 63 or text != text.lower() or not all(each.isalnum() or each in "_-" for each in text):
                raise invalid(f'Label "{key}" has invalid characters or is longer than 63 characters.')
        if not key[:1].isalpha():
            raise invalid(f'Label key "{key}" must start with a letter.')


def _check_field(path: str, field: Json) -> None:
    if not 0 < len(field["name"]) <= 300 or _NOT_IN_NAMES.intersection(field["name"]):
        raise invalid(f'Invalid field name "{path}".')
    if field["type"] not in _TYPES or mode_of(field) not in ("NULLABLE", "REQUIRED", "REPEATED"):
        raise invalid(f"Field {path} has an invalid type or mode.")
    if (field["type"] == "RECORD") != ("fields" in field):
        raise invalid(f"Field {path} must have sub-fields if, and only if, it is a RECORD.")
    if field["type"] == "RECORD" and path.count(".") >= 15:
        raise invalid(f"Field {path} is nested too deeply. The maximum is 15 levels of records.")
    if _length(field.get("description", "")) > 1024:
        raise invalid(f"The description for field {path} is too long. The maximum length is 1024 characters.")
    if len(tags_of(field)) > 1:
        raise invalid(f"Too many policy tags on field {path}. The maximum is 1.")
    if tags_of(field) and field.get("dataPolicies"):
        raise invalid(f"Field {path} cannot have both a policy tag and a data policy.")


def primary_key(table: Json) -> list[str]:
    return [name.lower() for name in table.get("tableConstraints", {}).get("primaryKey", {}).get("columns", [])]


def foreign_keys(table: Json) -> list[Json]:
    return list(table.get("tableConstraints", {}).get("foreignKeys", []))


def check_keys(table: Json, new_foreign_keys: list[Json], find: Callable[[Json], Json]) -> None:
    """`find` gives the resource for a table reference.

    Google does not document these cases: a foreign key may cross datasets, but must have its parent's types, and cannot
    be on a repeated column.
    """
    if "tableConstraints" in table and table["type"] != "TABLE":
        raise invalid(f"Constraints are not supported on a table of type {table['type']}.")
    if len(primary_key(table)) > 16:
        raise invalid("A primary key can have at most 16 columns.")
    _key_types(table, primary_key(table))
    if len(foreign_keys(table)) > 64:
        raise invalid("A table can have at most 64 foreign keys.")
    names = [key["name"].lower() for key in foreign_keys(table) if key.get("name")]
    if len(set(names)) < len(names):
        raise invalid("Two foreign keys have the same name.")
    for key in new_foreign_keys:
        parent = find(key["referencedTable"])
        if parent["id"] == table["id"]:
            raise invalid("A foreign key cannot reference its own table.")
        if not primary_key(parent):
            raise invalid(f"Table {parent['id']} does not have Primary Key constraints")
        referenced = [pair["referencedColumn"].lower() for pair in key["columnReferences"]]
        if sorted(referenced) != sorted(primary_key(parent)):
            raise invalid(f"A foreign key must reference the primary key columns of {parent['id']}.")
        referencing = [pair["referencingColumn"].lower() for pair in key["columnReferences"]]
        if _key_types(table, referencing) != _key_types(parent, referenced):
            raise invalid(f"Foreign key columns must have the types of the primary key of {parent['id']}.")


def _key_types(table: Json, columns: list[str]) -> list[str]:
    fields = {field["name"].lower(): field for field in fields_of(table)}
    if len(set(columns)) < len(columns):
        raise invalid("A key names a column twice.")
    for column in columns:
        if column not in fields:
            raise invalid(f"Key column {column} is not a top-level column of {table['id']}.")
        if fields[column]["type"] not in _KEY_TYPES or mode_of(fields[column]) == "REPEATED":
            raise invalid(f"Column {column} has a type that a key cannot have.")
    return [fields[column]["type"] for column in columns]
