"""The JSON files here are what released versions wrote. They must work in every later one, so never edit them."""

from pathlib import Path

import pytest

from support.pipelines import TAG
from support.shop import (
    ARCHIVE,
    CONTACTS,
    CUSTOMER_COLUMNS,
    CUSTOMERS,
    ORDERS,
    TABLES,
    VISIT_COLUMNS,
    create_shop,
    create_website,
)

HERE = Path(__file__).parent
APPLY = ("apply", HERE / "shop-plan-1.json", "--allow-untag")
ROLLBACK = ("rollback", HERE / "shop-journal-1.jsonl", "--allow-untag")
SCAN = ("scan", "acme", "--baseline", HERE / "shop-baseline-1.json")

PRIMARY_KEY = {"primaryKey": {"columns": ["id"]}}
COPIED = {
    "tags": {"email": TAG, "phone": TAG, "address.street": TAG},
    "description": "Everyone who has ordered.",
    "column descriptions": {"id": "The customer's number."},
    "labels": {"governance_owner": "sales_example_org", "governance_catalogue": "true"},
}
FOREIGN_KEY = {
    "referencedTable": {"projectId": "acme", "datasetId": "shop", "tableId": "customers"},
    "columnReferences": [{"referencingColumn": "customer_id", "referencedColumn": "id"}],
}
APPLIED = {
    CUSTOMERS: COPIED | {"labels": COPIED["labels"] | {"tier": "gold"}, "keys": PRIMARY_KEY},
    ORDERS: {"keys": PRIMARY_KEY | {"foreignKeys": [FOREIGN_KEY]}},
    CONTACTS: {},
    ARCHIVE: COPIED,
}


@pytest.fixture
def shop(sandbox):
    create_shop(sandbox)
    return sandbox.bigquery


@pytest.fixture
def website(sandbox):
    create_website(sandbox)
    return sandbox.bigquery


@pytest.fixture
def governance(run):
    """There is no config in the working directory, so the file alone must be enough."""
    return lambda *args: run(*args, "--format", "json")


def metadata(bigquery, table):
    resource = bigquery.resource(table)
    fields = resource["schema"]["fields"]
    keys = resource.get("tableConstraints", {})
    for key in keys.get("foreignKeys", ()):
        key.pop("name", None)
    found = {
        "tags": bigquery.tags(table),
        "description": resource.get("description"),
        "column descriptions": {field["name"]: field["description"] for field in fields if "description" in field},
        "labels": resource.get("labels"),
        "keys": keys,
    }
    return {aspect: value for aspect, value in found.items() if value}


def state(bigquery):
    return {table: metadata(bigquery, table) for table in TABLES}


def errors(outcome):
    findings = [each for each in outcome.json["findings"] if each["severity"] == "error"]
    return {(each["code"], each.get("table"), each.get("column")) for each in findings}


def test_a_plan_makes_exactly_its_changes(shop, governance):
    outcome = governance(*APPLY)
    assert (outcome.status, len(outcome.json["changes"])) == (0, 17)
    assert state(shop) == APPLIED


def test_a_plan_that_was_applied_writes_nothing_more(shop, sandbox, governance):
    governance(*APPLY)
    sandbox.calls.clear()
    assert (governance(*APPLY).status, sandbox.calls.writes) == (0, [])


def test_a_plan_removes_no_tag_without_the_flag(shop, governance):
    assert len(governance("apply", HERE / "shop-plan-1.json").json["changes"]) == 16
    assert shop.tags(ORDERS) == {"status": TAG}


@pytest.mark.parametrize("table", [CUSTOMERS, ARCHIVE], ids=["declared", "inherited"])
def test_a_plan_fails_if_a_column_has_since_lost_its_tag(shop, governance, table):
    shop.rebuild(table)
    outcome = governance(*APPLY)
    assert outcome.status == 1
    assert ("hidden-column-exposed", table, "phone") in errors(outcome)


def test_a_plan_fails_if_a_hidden_record_has_a_new_field(shop, governance):
    columns = CUSTOMER_COLUMNS | {"address": "STRUCT<street STRING, country STRING, kind STRING, postcode STRING>"}
    before = shop.resource(CUSTOMERS)
    shop.create_table(CUSTOMERS, columns, tags={"phone": TAG}, description="Old.", labels=before["labels"])
    outcome = governance(*APPLY)
    assert (outcome.status, errors(outcome)) == (1, {("hidden-column-exposed", CUSTOMERS, "address.postcode")})


def test_a_plan_fails_if_a_view_has_become_a_table_without_the_tag(shop, governance):
    shop.create_table(CONTACTS, {"number": "STRING"})
    outcome = governance(*APPLY)
    assert (outcome.status, errors(outcome)) == (1, {("hidden-column-exposed", CONTACTS, "number")})


def test_a_plan_repeats_the_error_that_it_recorded(shop, governance):
    governance(*APPLY)
    outcome = governance("apply", HERE / "shop-plan-with-error-1.json")
    assert (outcome.status, errors(outcome)) == (1, {("rule-unmatched", None, None)})
    assert state(shop) == APPLIED


def test_a_journal_is_undone(shop, governance):
    before = state(shop)
    governance(*APPLY)
    assert state(shop) != before
    assert governance(*ROLLBACK).status == 0
    assert state(shop) == before


def test_a_baseline_passes_its_findings_and_the_next_date_shard(website, governance):
    website.create_table("acme.web.visits_20260103", VISIT_COLUMNS)
    outcome = governance(*SCAN, "--sample")
    assert (outcome.status, outcome.codes, len(outcome.json["waived"])) == (0, [], 3)


def test_a_sampled_entry_is_not_stale_in_a_scan_that_does_not_sample(website, governance):
    outcome = governance(*SCAN)
    assert (outcome.status, outcome.codes, len(outcome.json["waived"])) == (0, [], 2)


def test_a_baseline_fails_a_new_finding(website, governance):
    website.create_table("acme.web.accounts", {"id": "INT64", "phone_number": "STRING", "email": "STRING"})
    outcome = governance(*SCAN)
    assert (outcome.status, errors(outcome)) == (1, {("untagged-pii", "acme.web.accounts", "email")})
