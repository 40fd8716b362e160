import json
from contextlib import suppress

import pytest
from google.cloud.audit.bigquery_audit_metadata_pb2 import BigQueryAuditMetadata
from google.protobuf.json_format import ParseDict
from hypothesis import given
from hypothesis import strategies as st

from governance.model import TableRef
from governance.serve.events import read_event
from support.pushes import envelope, table_event

REF = TableRef("acme", "crm", "people")
NAME = "projects/acme/datasets/crm/tables/people"
JOB = "projects/acme/jobs/1"


def job(kind):
    return {"job": {"jobConfig": {kind: {"destinationTable": NAME, "writeDisposition": "WRITE_TRUNCATE"}}}}


@pytest.mark.parametrize(
    ("resource", "metadata", "tables"),
    [
        (NAME, {"tableCreation": {"table": {"tableName": NAME}, "reason": "QUERY"}}, {REF}),
        (NAME, {"tableChange": {"truncated": True, "reason": "JOB"}}, {REF}),
        (NAME, {"tableChange": {"reason": "TABLE_UPDATE_REQUEST"}}, {REF}),
        (f"{NAME}$20260101", {"tableDataChange": {"truncated": True, "reason": "JOB"}}, {REF}),
        (JOB, {"jobChange": job("queryConfig")}, {REF}),
        (JOB, {"jobChange": job("loadConfig")}, {REF}),
        (JOB, {"jobInsertion": job("tableCopyConfig")}, {REF}),
        (NAME, {"tableDataRead": {"reason": "JOB"}}, set()),
        (NAME, {"tableDeletion": {"reason": "QUERY"}}, set()),
        ("projects/acme/datasets/crm", {"datasetChange": {"reason": "UPDATE"}}, set()),
    ],
)
def test_events_as_googles_own_message_class_accepts_them(resource, metadata, tables):
    ParseDict(metadata, BigQueryAuditMetadata())
    entry = {"protoPayload": {"resourceName": resource, "metadata": metadata}}
    assert read_event(json.dumps(envelope(entry)).encode()).tables == tables
    assert read_event(json.dumps(entry).encode()).tables == tables


def test_the_older_format_names_its_destination_in_parts():
    destination = {"destinationTable": {"projectId": "acme", "datasetId": "crm", "tableId": "people"}}
    data = {"jobCompletedEvent": {"job": {"jobConfiguration": {"query": destination}}}}
    assert read_event(
        json.dumps(envelope({"protoPayload": {"resourceName": JOB, "serviceData": data}})).encode()
    ).tables == {REF}


KEYS = st.sampled_from(
    ["message", "data", "protoPayload", "metadata", "resourceName", "tableChange", "table", "tableName"]
)
JUNK = st.recursive(
    st.none() | st.integers() | st.sampled_from(["", NAME, "é", "e30="]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
)


@given(JUNK | JUNK.map(envelope) | JUNK.map(lambda junk: table_event("acme.crm.people", tableChange=junk)))
def test_any_body_gives_tables_or_a_clean_refusal(body):
    with suppress(ValueError):
        assert read_event(json.dumps(body).encode()).tables <= {REF}
