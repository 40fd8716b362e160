"""Jobs that move whole tables, with no SQL: copy, extract and load."""

import json
from datetime import UTC, datetime

from governance.model import TableRef
from governance.sandbox.column_access import ColumnAccess
from governance.sandbox.destinations import write
from governance.sandbox.fields import fields_of, tags_of, walk
from governance.sandbox.job import Job
from governance.sandbox.protocol import Json, duplicate, from_reference, invalid, not_found
from governance.sandbox.warehouse import SandboxTable, TableStore

_COPIED = ("schema", "tableConstraints", "timePartitioning", "rangePartitioning", "clustering")


def copy_of(source: SandboxTable, operation: str) -> Json:
    """The resource of a table that is made from this one. The schema takes its policy tags along."""
    resource = source.resource
    if resource["type"] not in ("TABLE", "SNAPSHOT"):
        raise invalid(f"{resource['id']} is not allowed for this operation because it is a {resource['type']}.")
    body = {key: resource[key] for key in _COPIED if key in resource}
    base = {"baseTableReference": resource["tableReference"]}
    moment = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    if operation == "SNAPSHOT":
        body["snapshotDefinition"] = base | {"snapshotTime": moment}
    if operation == "CLONE":
        body["cloneDefinition"] = base | {"cloneTime": moment}
    return body


def copy(warehouse: TableStore, access: ColumnAccess, job: Job) -> None:
    settings = job.configuration["copy"]
    operation = settings.get("operationType", "COPY")
    target = job.destination = from_reference(settings["destinationTable"])
    references = settings.get("sourceTables") or [settings["sourceTable"]]
    sources = [_read(warehouse, access, job, from_reference(each)) for each in references]
    first = sources[0].resource
    if any(fields_of(source.resource) != fields_of(first) for source in sources):
        raise invalid("The source tables of a copy must have the same schema.")
    if operation == "RESTORE" and first["type"] != "SNAPSHOT":
        raise invalid(f"{first['id']} is not a snapshot, so it cannot be restored.")
    if operation == "SNAPSHOT" and warehouse.exists(target):
        raise duplicate(f"Table {target}")
    is_tagged = any(tags_of(field) for _, field in walk(fields_of(first)))
    if is_tagged and warehouse.location(target).lower() != first["location"].lower():
        raise invalid("A table with policy tags cannot be copied to another region.")
    rows = [row for source in sources for row in source.rows]
    write(warehouse, target, copy_of(sources[0], operation), rows, settings)


def extract(warehouse: TableStore, access: ColumnAccess, job: Job) -> None:
    """No file is written."""
    source = _read(warehouse, access, job, from_reference(job.configuration["extract"]["sourceTable"]))
    if source.resource["type"].endswith("VIEW"):
        raise invalid(f"{source.resource['id']} is a view, which cannot be exported.")


def load(warehouse: TableStore, job: Job, upload: bytes | None) -> None:
    """Only of JSON rows in a multipart upload, which Google's client uses up to 5 MB."""
    settings = {"writeDisposition": "WRITE_APPEND", **job.configuration["load"]}
    target = job.destination = from_reference(settings["destinationTable"])
    job.location = warehouse.location(target)
    if upload is None or settings.get("sourceFormat") != "NEWLINE_DELIMITED_JSON":
        raise invalid("The sandbox loads only JSON rows that are uploaded with the job.")
    if not fields_of(settings) and not warehouse.exists(target):
        raise invalid("The sandbox detects no schema: give one.")
    fields = fields_of(settings) or fields_of(warehouse.stored(target).resource)
    rows = [json.loads(line) for line in upload.splitlines() if line.strip()]
    write(warehouse, target, {"schema": {"fields": fields}}, rows, settings)


def _read(warehouse: TableStore, access: ColumnAccess, job: Job, source: TableRef) -> SandboxTable:
    location = warehouse.location(source)
    job.location = job.location or location
    if job.location.lower() != location.lower():
        raise not_found(f"Dataset {source.project}:{source.dataset} was not found in location {job.location}")
    table = warehouse.stored(source)
    access.require_raw(job.user, table.resource)
    return table
