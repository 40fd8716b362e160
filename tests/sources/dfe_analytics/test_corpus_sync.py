"""Real configs, from bare tables to governed ones, through the command and the real clients."""

import pytest

from support.dfe_corpus import REAL, USERS, Service, bare_fields

HIDDEN_RECORDS = {"hidden_data.value", "new_hidden_data.value", "previous_hidden_data.value"}
SESSION_USERS = {"sessions": ["user_ids"], "session_details": ["user_id"]}


def full_name(name):
    return f"acme.dataform.{name}"


def create_bare(sandbox, service):
    compiled = service.tables
    for number, tag in enumerate({tag for table in compiled for tag in table["policy_tags"].values()}):
        sandbox.policy_tags.create_tag(f"Personal data/Tag {number}", name=tag)
    for table in compiled:
        view = {"type": "VIEW", "view": {"query": "SELECT 1"}} if table["type"] == "view" else {}
        sandbox.bigquery.create_table(full_name(table["name"]), bare_fields(table["columns"]), **view)


def foreign_keys(constraints):
    return [
        {
            "columns": [pair["referencingColumn"] for pair in key["columnReferences"]],
            "table": key["referencedTable"]["tableId"],
            "references": [pair["referencedColumn"] for pair in key["columnReferences"]],
        }
        for key in constraints.get("foreignKeys", [])
    ]


@pytest.mark.parametrize("name", REAL)
def test_one_sync_sets_everything_and_a_second_writes_nothing(name, shared, sandbox, write, run):
    service = Service(shared / "dfe-corpus" / name)
    create_bare(sandbox, service)
    source = {"type": "dfe-analytics", "path": str(service.params), "project": "acme", "dataset": "dataform"}
    source["user_entities"] = USERS.get(name)
    write("governance.yaml", {"sources": [source], "bigquery": {"requests_per_second": 100000}})

    first = run("sync", "--format", "json")
    assert first.status == 0, [each for each in first.json["findings"] if each["severity"] == "error"][:3]

    views = {table["name"] for table in service.tables if table["type"] == "view"}
    for table in service.tables:
        resource = sandbox.bigquery.resource(full_name(table["name"]))
        assert resource.get("description", "").strip() == (table["description"] or "").strip()
        described = {field["name"]: field.get("description", "").strip() for field in resource["schema"]["fields"]}
        assert {(path, text.strip()) for path, text in table["descriptions"].items()} <= described.items()
        if table["name"] in views:
            continue
        tags = sandbox.bigquery.tags(full_name(table["name"]))
        assert table["policy_tags"].items() <= tags.items()
        user_ids = {"request_user_id", *SESSION_USERS.get(table["kind"], ())} & set(table["columns"])
        due = {*table["passed_through"], *(user_ids if name in USERS else ())}
        assert due <= set(tags) <= {*due, *table["policy_tags"], *HIDDEN_RECORDS}
        constraints = resource.get("tableConstraints", {})
        assert constraints.get("primaryKey", {}).get("columns") == table["primary_key"]
        held = [key for key in table["foreign_keys"] if key["table"] not in views]
        assert sorted(foreign_keys(constraints), key=str) == sorted(held, key=str)

    sandbox.calls.clear()
    assert run("sync").status == 0
    assert sandbox.calls
    assert not sandbox.calls.writes
