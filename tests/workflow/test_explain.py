"""Lineage as a user meets it: the commands, against the sandbox."""

import json

import pytest

CONFIG = """
    sources: [{type: dataform, path: graph.json}]
    policy_tags: {hidden: Personal/Hidden}
    tables:
      - match: acme.raw.people
        columns: {mail: {hidden: true, description: Where we write.}}
    mirrors: [{from: "*_live", to: "*_stable"}]
"""
QUERIES = {
    "contacts": "SELECT id, mail, STRUCT(UPPER(zip) AS zip, id) AS home, SHA256(mail) AS digest FROM acme.raw.recent",
    "letters": "SELECT mail AS recipient FROM `acme.app_live.contacts`",
}
CONTACTS = {"id": "INT64", "mail": "STRING", "home": "STRUCT<zip STRING, id INT64>", "digest": "BYTES"}


@pytest.fixture
def project(write):
    actions = [
        {"type": "table", "target": {"database": "acme", "schema": "app_live", "name": name}, "query": query}
        for name, query in QUERIES.items()
    ]
    write("graph.json", {"tables": actions, "projectConfig": {"warehouse": "bigquery"}})
    write("governance.yaml", CONFIG)


@pytest.fixture
def tags(project, sandbox):
    hidden, other = (sandbox.policy_tags.create_tag(f"Personal/{name}") for name in ("Hidden", "Place"))
    people = {"id": "INT64", "mail": "STRING", "zip": "STRING"}
    create = sandbox.bigquery.create_table
    create("acme.raw.people", people, tags={"zip": other})
    create("acme.raw.recent", people, type="VIEW", view={"query": "SELECT * FROM raw.people", "useLegacySql": False})
    create("acme.app_live.contacts", CONTACTS)
    create("acme.app_stable.contacts", CONTACTS)
    create("acme.app_live.letters", {"recipient": "STRING"})
    return hidden, other


def test_apply_tags_every_copy_and_a_second_run_plans_nothing(run, sandbox, tags):
    hidden, other = tags
    assert run("apply").status == 0
    expected = {"mail": hidden, "digest": hidden, "home.zip": other}
    for dataset in ("app_live", "app_stable"):
        assert sandbox.bigquery.tags(f"acme.{dataset}.contacts") == expected
    assert sandbox.bigquery.tags("acme.app_live.letters") == {"recipient": hidden}
    again = run("plan", "--format", "json")
    assert (again.status, again.json["changes"], again.codes) == (0, [], [])

    sandbox.bigquery.rebuild("acme.app_stable.contacts")
    assert run("apply", "--select", "acme.app_stable.contacts").status == 0
    assert sandbox.bigquery.tags("acme.app_stable.contacts") == expected


def test_the_plan_shows_the_chain_and_suggests_config(run, tags):
    shown = run("plan", "--suggest").stdout
    assert "people.mail" in shown
    assert json.dumps(tags[0]) in shown


def test_explain_follows_a_column_to_its_origin(run, tags):
    outcome = run("explain", "letters.RECIPIENT")
    assert outcome.status == 0
    assert [line.strip().split("  (")[0] for line in outcome.stdout.strip().splitlines()[:4]] == [
        "acme.app_live.letters.recipient",
        "copied from acme.app_live.contacts.mail",
        "copied from acme.raw.recent.mail",
        "copied from acme.raw.people.mail",
    ]
    assert "not tagged in BigQuery yet" in outcome.stdout


@pytest.mark.parametrize(
    ("name", "protected"),
    [("contacts.home", True), ("app_live.contacts.home.id", False), ("acme.app_stable.contacts.home.zip", True)],
)
def test_explain_takes_any_spelling(run, tags, name, protected):
    assert run("explain", name, "--format", "json").json["protected"] is protected


def test_explain_says_that_a_hash_is_not_tagged(run, tags):
    outcome = run("explain", "contacts.digest", "--format", "json")
    assert (outcome.codes, outcome.json["lineage"][1]["use"]) == (["lineage-hash"], "hashed from")


def test_explain_offline(run, project):
    outcome = run("explain", "letters.recipient", "--offline", "--format", "json")
    assert [step["column"] for step in outcome.json["lineage"]] == ["recipient", "mail", "mail"]


@pytest.mark.parametrize(
    ("name", "said"), [("letters", "TABLE.COLUMN"), ("leters.x", '"letters"'), ("letters.recipent", '"recipient"')]
)
def test_explain_refuses_what_it_does_not_know(run, project, name, said):
    outcome = run("explain", name, "--offline")
    assert outcome.status == 2
    assert said in outcome.stdout + outcome.stderr
