"""Lineage as a user meets it: the commands, against the sandbox."""

import json

import pytest

from support.estate import PEOPLE, action, rule
from support.pipelines import manifest, model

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


def copies(outcome):
    return {f"{each['table']}.{each['column']}": each["protection"] for each in outcome.json["copies"]}


def test_explain_lists_each_copy_of_a_source_with_its_state(run, sandbox, tags):
    run("apply")
    sandbox.bigquery.rebuild("acme.app_stable.contacts")
    assert copies(run("explain", "people.mail", "--format", "json")) == {
        "acme.raw.recent.mail": "protected",
        "acme.app_live.contacts.mail": "protected",
        "acme.app_live.contacts.digest": "protected",
        "acme.app_live.letters.recipient": "protected",
        "acme.app_stable.contacts.mail": "readable",
        "acme.app_stable.contacts.digest": "readable",
    }
    outcome = run("explain", "people.mail")
    assert "\n      copied to acme.app_stable.contacts.mail  (readable: It has no policy tag.)\n" in outcome.stdout
    assert "It has 6 copies: 2 readable, 4 protected." in outcome.stdout


def test_explain_lists_the_copies_of_a_visible_column_and_of_an_undeclared_view(run, tags):
    outcome = run("explain", "acme.raw.recent.id", "--format", "json")
    assert {each["status"] for each in outcome.json["copies"]} == {"visible"}
    assert list(copies(outcome)) == [
        f"acme.{dataset}.contacts.{path}" for path in ("id", "home.id") for dataset in ("app_live", "app_stable")
    ]


def test_offline_a_copy_has_its_decision_and_no_protection(run, project):
    found = run("explain", "contacts.mail", "--offline", "--format", "json").json["copies"]
    assert ("recipient", "visible", None) in [(each["column"], each["status"], each["protection"]) for each in found]


@pytest.mark.parametrize("column", ["email", "town"])
def test_a_column_made_of_two_hidden_ones_is_a_copy_of_both(estate, column):
    estate.people()
    estate.pipeline({"acme.marts.labels": f"SELECT CONCAT(email, town) AS label FROM {PEOPLE}"}, declarations=[PEOPLE])
    estate.configure(rule(PEOPLE, "email", hidden=True), rule(PEOPLE, "town", hidden=True))
    estate.bigquery.create_table("acme.marts.labels", {"label": "STRING"})
    assert copies(estate.run("explain", f"people.{column}")) == {"acme.marts.labels.label": "readable"}


def test_shards_script_targets_and_side_tables_are_copies(estate, write, run):
    query = f"SELECT email FROM `{PEOPLE}`"
    hook = {"sql": f"CREATE TABLE acme.bk.people AS {query}"}
    daily = model("daily_20260101", compiled_code=query)
    members = model("members", compiled_code=query, config={"materialized": "incremental", "post-hook": [hook]})
    write("manifest.json", manifest(daily, members))
    estate.configure(rule(PEOPLE, hidden=True), sources=[{"type": "dbt", "path": "manifest.json"}])
    estate.people()
    names = ["bk.people", "marts.members", "marts.members__dbt_tmp", "marts.daily_20260101", "marts.daily_20260102"]
    for name in names:
        estate.bigquery.create_table(f"acme.{name}", {"email": "STRING"})
    assert copies(estate.run("explain", f"{PEOPLE}.email")) == {f"acme.{name}.email": "readable" for name in names}
    assert "copied to acme.marts.daily_*.email, 2 shards" in run("explain", f"{PEOPLE}.email").stdout


def test_a_value_is_followed_through_the_tables_of_dfe_analytics(estate, write):
    entity = {"entityTableName": "users", "keys": [{"keyName": "email", "hidden": True}]}
    write("calls.json", [{"eventSourceName": "app", "dataSchema": [entity]}])
    estate.configure(sources=[{"type": "dfe-analytics", "path": "calls.json", "project": "acme", "dataset": "out"}])
    latest = "acme.out.users_latest_app.email"
    assert latest in copies(estate.run("explain", "users_version_app.email", "--offline"))
    assert latest in copies(estate.run("explain", "events_app.hidden_data.value", "--offline"))


def test_a_mirror_table_that_is_not_made_yet_has_no_copy(run, sandbox, tags):
    outcome = run("explain", "app_stable.letters.recipient", "--format", "json")
    assert (outcome.status, outcome.json["copies"]) == (0, [])


def test_a_table_that_reads_it_and_cannot_be_traced_may_be_a_copy(estate):
    estate.people()
    estate.pipeline({"acme.ml.churn": f"SELECT * FROM ML.PREDICT(MODEL m.churn, TABLE {PEOPLE})"})
    estate.configure(rule(PEOPLE, hidden=True))
    estate.bigquery.create_table("acme.ml.churn", {"score": "STRING"})
    assert copies(estate.run("explain", "people.email")) == {"acme.ml.churn.score": "unknown"}


def test_a_copy_of_two_fields_of_a_record_is_listed_under_each_and_counted_once(estate, run):
    estate.people({"home": "STRUCT<street STRING, town STRING>"})
    estate.pipeline({"acme.marts.labels": f"SELECT TO_JSON_STRING(home) AS label FROM {PEOPLE}"}, declarations=[PEOPLE])
    estate.configure(rule(PEOPLE, "home", hidden=True))
    estate.bigquery.create_table("acme.marts.labels", {"label": "STRING"})
    shown = run("explain", "people.home").stdout
    assert shown.count("computed into acme.marts.labels.label  (readable") == 2
    assert "It has 1 copy: 1 readable." in shown


def test_an_export_is_named_as_a_way_to_more_copies(estate):
    export = f"EXPORT DATA OPTIONS (uri = 'gs://out/*.csv') AS SELECT email FROM {PEOPLE}"
    estate.people()
    estate.pipeline(declarations=[PEOPLE], operations=[action("acme.marts.job", queries=[export])])
    estate.configure(rule(PEOPLE, hidden=True))
    [message] = estate.run("explain", "people.email").json["blind_spots"]
    assert message.endswith(f"where no tag can follow them: {PEOPLE}.email.")
