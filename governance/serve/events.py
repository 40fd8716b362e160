"""Which tables and which job a Pub/Sub push is about. Nothing else in an event is believed."""

import base64
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from governance.bigquery.job_details import JobName
from governance.model import TableRef

# A partition (t$20260101) or a snapshot in time (t@123) stands for its table.
_TABLE = re.compile(r"projects/([^/]{1,200})/datasets/([^/]{1,1024})/tables/([^/$@]{1,1024})(?:[$@][^/]*)?")
_JOB = re.compile(r"projects/([\w.:-]{1,200})/jobs/([\w-]{1,1024})", re.ASCII)
_REGION = re.compile(r"[\w-]{1,100}", re.ASCII)
_LEAVE_METADATA_ALONE = {"tableDataRead", "tableDeletion"}


class Event(NamedTuple):
    tables: set[TableRef]
    job: JobName | None = None


def read_event(body: bytes) -> Event:
    """Empty for whatever is not a change to a table. Raises ValueError if the body is no push at all."""
    entry = _json(body)
    if not isinstance(entry, dict) or not entry.keys() & {"message", "protoPayload", "logName"}:
        raise ValueError("Expected a Pub/Sub push.")
    # A subscription may be set to send the log entry without its envelope.
    if "protoPayload" not in entry:
        try:
            entry = _json(base64.b64decode(_at(entry, "message", "data")))
        except (ValueError, TypeError):
            return Event(set())
    found = (_TABLE.fullmatch(name) for name in _names(_at(entry, "protoPayload")) if isinstance(name, str))
    return Event({TableRef(*each.groups()) for each in found if each}, _job(entry))


def _job(entry: Any) -> JobName | None:
    metadata = _at(entry, "protoPayload", "metadata")
    names = [_at(metadata, event, "jobName") for event in ("tableCreation", "tableChange", "tableDataChange")]
    names.append(_at(metadata, "jobChange", "job", "jobName"))
    older = _at(entry, "protoPayload", "serviceData", "jobCompletedEvent", "job", "jobName")
    if isinstance(older, dict):
        names.append(f"projects/{older.get('projectId')}/jobs/{older.get('jobId')}")
    found = next(filter(None, (_JOB.fullmatch(name) for name in names if isinstance(name, str))), None)
    if found is None:
        return None
    region = _at(older, "location") or _at(entry, "resource", "labels", "location")
    is_region = isinstance(region, str) and _REGION.fullmatch(region) and region != "global"
    return JobName(found[1], region if is_region else None, found[2])


def _names(payload: Any) -> Iterator[Any]:
    metadata = _at(payload, "metadata")
    if isinstance(metadata, dict) and metadata.keys() & _LEAVE_METADATA_ALONE:
        return
    yield _at(payload, "resourceName")
    for event in ("tableCreation", "tableChange"):
        yield _at(metadata, event, "table", "tableName")
    for event in ("jobChange", "jobInsertion"):
        for kind in ("queryConfig", "loadConfig", "tableCopyConfig"):
            yield _at(metadata, event, "job", "jobConfig", kind, "destinationTable")
    # The older AuditData format, which BigQuery still writes.
    job = _at(payload, "serviceData", "jobCompletedEvent", "job", "jobConfiguration")
    older = [_at(job, kind, "destinationTable") for kind in ("query", "load", "tableCopy")]
    older += [
        _at(payload, "serviceData", call, "resource", "tableName")
        for call in ("tableInsertResponse", "tableUpdateResponse")
    ]
    for table in older:
        if isinstance(table, dict):
            yield f"projects/{table.get('projectId')}/datasets/{table.get('datasetId')}/tables/{table.get('tableId')}"


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _json(content: bytes) -> Any:
    try:
        return json.loads(content)
    except RecursionError:
        return None
