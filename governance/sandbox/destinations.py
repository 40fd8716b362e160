"""Puts the rows of a query, a copy or a load into a table, as the job's dispositions say.

WRITE_TRUNCATE replaces the schema, and so the policy tags, but keeps creationTime. The others keep the tags.
"""

from governance.model import TableRef
from governance.sandbox.fields import fields_of, mode_of, type_of, walk, without_metadata
from governance.sandbox.protocol import Json, duplicate, invalid
from governance.sandbox.warehouse import SandboxTable, TableStore

_DISPOSITIONS = ("WRITE_EMPTY", "WRITE_APPEND", "WRITE_TRUNCATE", "WRITE_TRUNCATE_DATA")


def write(warehouse: TableStore, target: TableRef, body: Json, rows: list[Json], settings: Json) -> None:
    """`body` is the resource that a new table gets, and `settings` the job's own configuration."""
    disposition = settings.get("writeDisposition", "WRITE_EMPTY")
    if disposition not in _DISPOSITIONS:
        raise invalid(f"Invalid value for writeDisposition: {disposition}")
    if "$" in target.name:
        raise invalid("The sandbox cannot write to one partition.")
    if not warehouse.exists(target) and settings.get("createDisposition") != "CREATE_NEVER":
        require_values(fields_of(body), rows)
        warehouse.insert(target, body, rows)
        return
    old = writable(warehouse, target)
    if disposition == "WRITE_TRUNCATE":
        require_values(fields_of(body), rows)
        warehouse.rewrite(target, rows, schema=body["schema"], tableConstraints=body.get("tableConstraints"))
        return
    if disposition == "WRITE_EMPTY" and old.rows:
        raise duplicate(f"Table {old.resource['id']}")
    may_add = "ALLOW_FIELD_ADDITION" in settings.get("schemaUpdateOptions", [])
    added = _added_fields(fields_of(old.resource), fields_of(body), may_add)
    fields = [*fields_of(old.resource), *added]
    require_values(fields, rows)
    kept = old.rows if disposition == "WRITE_APPEND" else []
    # A schema that is not sent back cannot undo a patch that arrived meanwhile.
    changes = {"schema": {"fields": fields}} if added else {}
    warehouse.rewrite(target, [*kept, *rows], **changes)


def writable(warehouse: TableStore, target: TableRef) -> SandboxTable:
    table = warehouse.stored(target)
    if table.resource["type"] != "TABLE":
        raise invalid(f"{table.resource['id']} is a {table.resource['type']}, which cannot be written to.")
    return table


def require_values(fields: list[Json], rows: list[Json]) -> None:
    required = [field["name"] for field in fields if mode_of(field) == "REQUIRED"]
    for row in rows:
        given = {name.lower() for name, value in row.items() if value is not None}
        for name in required:
            if name.lower() not in given:
                raise invalid(f"Required field {name} cannot be null")


def _added_fields(held: list[Json], sent: list[Json], may_add: bool) -> list[Json]:
    types = {path.lower(): _shape(field) for path, field in walk(held)}
    added = [field for field in sent if may_add and field["name"].lower() not in types]
    for path, field in walk(each for each in sent if each not in added):
        if path.lower() not in types:
            raise invalid(f"Invalid schema update. Cannot add fields (field: {path})")
        if types[path.lower()] != _shape(field):
            raise invalid(f"Invalid schema update. Field {path} has changed type")
    return [without_metadata(field) for field in added]


def _shape(field: Json) -> tuple[str, bool]:
    return type_of(field), mode_of(field) == "REPEATED"
