"""The scan does not pass while a value that is known to be hidden can be read."""

import json
from pathlib import Path

import pytest

from support.pipelines import manifest, model, source
from support.scanning import PEOPLE, places

USE = ("acme", "--baseline", "known.json")
UPDATE = (*USE, "--update-baseline")
HIDE = {"policy_tag": "Personal data/Hidden"}
USERS = {"match": "acme.crm.users", "columns": {"email": HIDE}}


def dbt_project(write, sql):
    write("manifest.json", manifest(model("copy", config={"materialized": "table"}, compiled_code=sql)))
    config = {"sources": [{"type": "dbt", "path": "manifest.json"}], "tables": [USERS]}
    write("governance.yaml", config)
    return config


@pytest.mark.parametrize("options", [[], ["--information-schema"], ["--update-baseline"]])
def test_a_baseline_that_is_older_than_a_rule_does_not_accept_a_rebuild(sandbox, make, scan, run, tag, write, options):
    make("acme.crm.users", PEOPLE)
    scan(*UPDATE)
    write("governance.yaml", {"tables": [USERS]})
    assert (run("sync").status, scan(*USE).status) == (0, 0)
    sandbox.bigquery.rebuild("acme.crm.users")
    outcome = scan(*USE, *options)
    assert (outcome.status, outcome.codes, outcome.json["waived"]) == (1, ["untagged-pii"], [])


@pytest.mark.parametrize("match", ["acme.web.visits_20260101", "visits_*"])
def test_nor_a_shard_or_a_field_of_a_hidden_record(make, scan, write, match):
    for day in (1, 2):
        make(f"acme.web.visits_2026010{day}", {"who": "STRUCT<email STRING>", "dob": "DATE"})
    scan(*UPDATE)
    write("governance.yaml", {"tables": [{"match": match, "columns": {"who": HIDE}}]})
    assert places(scan(*UPDATE)) == ["acme.web.visits_*.who.email"]
    assert [each["column"] for each in json.loads(Path("known.json").read_text())["findings"]] == ["dob"]


def test_nor_a_copy_or_a_view_of_a_hidden_column(make, scan, write, tag):
    make("acme.crm.users", PEOPLE)
    make("acme.marts.copy", {"email": "STRING"})
    make("acme.marts.shown", {"email": "STRING"}, view={"query": "SELECT email FROM acme.marts.copy"})
    scan(*UPDATE)
    make("acme.crm.users", PEOPLE, tags={"email": tag})
    dbt_project(write, "SELECT email FROM acme.crm.users")
    assert places(scan(*USE)) == ["acme.marts.copy.email", "acme.marts.shown.email"]


def test_nor_a_tag_that_protects_nothing(sandbox, make, scan, tag):
    draft = sandbox.policy_tags.create_tag("Draft/Hidden", enforced=False)
    make("acme.crm.users", PEOPLE, tags={"email": draft, "joined_at": f"{tag}999"})
    outcome = scan(*UPDATE)
    assert (outcome.status, outcome.codes) == (1, ["tag-unenforced", "tag-unverified"])


def test_an_entry_for_a_column_since_tagged_by_hand_must_be_dropped(sandbox, make, scan, tag):
    make("acme.crm.users", PEOPLE)
    scan(*UPDATE)
    make("acme.crm.users", PEOPLE, tags={"email": tag})
    stale = scan(*USE)
    assert (stale.status, stale.errors) == (1, {"baseline-stale"})
    assert [scan(*UPDATE).status, scan(*USE).status] == [0, 0]
    sandbox.bigquery.rebuild("acme.crm.users")
    assert places(scan(*USE)) == ["acme.crm.users.email"]


def test_a_hidden_column_is_an_error_however_little_its_name_says(make, scan, write):
    make("acme.crm.users", {"notes": "STRING"})
    write("governance.yaml", {"tables": [{"match": "acme.crm.users", "columns": {"notes": HIDE}}]})
    assert [each["severity"] for each in scan("acme", "--min-confidence", "low").json["findings"]] == ["error"]


def test_an_untraced_table_that_reads_a_hidden_column_fails_until_it_is_settled(make, scan, write, tag):
    make("acme.crm.users", PEOPLE, tags={"email": tag})
    make("acme.marts.copy", {"c7": "STRING"})
    config = dbt_project(write, "SELECT email AS c7 FROM acme.crm.users WHERE ((")
    outcome = scan()
    assert (outcome.status, outcome.codes) == (1, ["lineage-unknown"])
    config["tables"].append({"match": "copy", "columns": {"c7": {"not_pii": "A count."}}})
    write("governance.yaml", config)
    assert scan().status == 0


def test_a_hidden_column_in_a_dataset_that_the_account_cannot_list_is_not_passed_over(sandbox, make, scan, write):
    make("acme.web.pages", {"id": "INT64"})
    write("governance.yaml", {"tables": [USERS]})
    assert scan().codes == []
    make("acme.crm.users", PEOPLE)
    sandbox.faults.deny("bigquery.datasets.get", "acme.crm")
    assert places(scan()) == ["acme.crm.users.email"]
    sandbox.faults.deny("bigquery.tables.get", "acme.crm.*")
    assert (scan().status, scan("acme", "--exclude", "crm").status) == (3, 0)


@pytest.mark.parametrize("options", [[], ["--information-schema"]])
def test_a_column_that_the_pipeline_marks_is_reported_unless_protected_or_exempt(make, scan, write, tag, options):
    marks = {key: {"meta": {"pii": True}} for key in ("c1", "c2", "c3", "box", "email")}
    write("manifest.json", manifest(source("t", marks)))
    columns = dict.fromkeys(("c1", "c2", "c3", "c4", "email"), "STRING") | {"box": "STRUCT<a STRING>"}
    make("acme.raw.t", columns, tags={"c2": tag})
    sources = [{"type": "dbt", "path": "manifest.json"}]
    write(
        "governance.yaml", {"sources": sources, "tables": [{"match": "t", "columns": {"c3": {"not_pii": "A code."}}}]}
    )
    found = scan("acme", *options).json["findings"]
    assert {each["column"]: each["category"] for each in found} == {"c1": "other", "email": "email", "box.a": "other"}
    assert {(each["reason"], each["confidence"]) for each in found} == {("its meta has pii", "high")}
