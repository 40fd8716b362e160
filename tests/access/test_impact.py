"""A plan names just the accounts whose queries fail once it is applied."""

from datetime import UTC, datetime, timedelta

import pytest
from google.api_core.exceptions import Forbidden
from google.cloud.bigquery import QueryJobConfig

from governance.access import READER
from support.estate import PEOPLE, rule
from support.taxonomies import ANALYSTS, PIPELINE

HISTORY = {"projects": "acme"}
CONTACTS = {"id": "INT64", "home": "STRUCT<postcode STRING, town STRING>", "phones": "ARRAY<STRING>"}
VIEWS = {
    "shown": "SELECT id, email AS x FROM crm.people",
    "filtered": "SELECT id FROM crm.people WHERE email IS NOT NULL",
    "clean": "SELECT id, town FROM crm.people",
}
BREAKS = [
    "SELECT email FROM crm.people",
    "SELECT * FROM crm.people",
    "SELECT p.* FROM acme.crm.people AS p",
    "SELECT TO_JSON_STRING(p) FROM crm.people AS p",
    "SELECT COUNT(email) FROM crm.people",
    "SELECT COUNTIF(email IS NULL) FROM crm.people",
    "SELECT id FROM crm.people WHERE EMAIL LIKE '%org'",
    "SELECT COUNT(*) FROM crm.people GROUP BY email",
    "SELECT town FROM crm.people GROUP BY town HAVING MAX(email) > 'a'",
    "SELECT id FROM crm.people ORDER BY email",
    "SELECT ROW_NUMBER() OVER (PARTITION BY email) FROM crm.people",
    "SELECT id FROM crm.people WHERE TRUE QUALIFY ROW_NUMBER() OVER (ORDER BY email) = 1",
    "SELECT a.id FROM crm.people AS a JOIN crm.people AS b ON a.email = b.town",
    "SELECT a.id FROM crm.people AS a JOIN crm.people AS b USING (email)",
    "SELECT 1 FROM crm.contacts WHERE 'a' IN (SELECT email FROM crm.people)",
    "SELECT id FROM crm.contacts AS c WHERE EXISTS (SELECT 1 FROM crm.people AS p WHERE p.email = c.home.town)",
    "WITH t AS (SELECT email AS x FROM crm.people) SELECT x FROM t",
    "SELECT town FROM crm.people UNION ALL SELECT email FROM crm.people",
    "SELECT x FROM crm.shown",
    "SELECT id FROM crm.filtered",
    "SELECT home FROM crm.contacts",
    "SELECT id FROM crm.contacts WHERE home.postcode = 'a'",
    "SELECT COUNT(*) FROM crm.contacts AS c, UNNEST(c.phones) AS phone",
    "SELECT email FROM `acme.logs.day_*`",
    "CREATE OR REPLACE TABLE crm.counts AS SELECT COUNT(DISTINCT email) AS n FROM crm.people",
    "SELECT email FROM people",
]
RUNS = [
    "SELECT id, town FROM crm.people",
    "SELECT * EXCEPT (email) FROM crm.people",
    "SELECT COUNT(*) FROM crm.people",
    "SELECT town AS email FROM crm.people ORDER BY 1",
    "SELECT 'email' AS x FROM crm.people -- email",
    "SELECT * FROM crm.clean",
    "SELECT home.town FROM crm.contacts",
    "SELECT id FROM crm.people AS p WHERE EXISTS (SELECT 1 FROM crm.contacts AS c WHERE c.id = p.id)",
    "SELECT id FROM `acme.logs.day_*`",
]


def fails(taxonomy, account, sql):
    try:
        taxonomy.sandbox.client(account).query_and_wait(sql, job_config=QueryJobConfig(default_dataset="acme.crm"))
    except Forbidden:
        return True
    return False


def named(outcome, access="none"):
    accounts = (each for impact in outcome.json.get("impact", ()) for each in impact["accounts"])
    return {each["account"] for each in accounts if each["access"] == access}


def test_the_accounts_that_the_plan_names_are_those_whose_queries_then_fail(taxonomy):
    bigquery = taxonomy.estate.bigquery
    bigquery.create_table("acme.crm.contacts", CONTACTS)
    bigquery.create_table("acme.logs.day_20260101", {"id": "INT64", "email": "STRING"})
    for name, sql in VIEWS.items():
        assert not fails(taxonomy, "owner@example.org", f"CREATE VIEW crm.{name} AS {sql}")
    queries = {f"a{number}@example.org": sql for number, sql in enumerate((*BREAKS, *RUNS))}
    with_grants = [
        "pipeline@acme.iam.gserviceaccount.com",
        "above@example.org",
        "anyone@partner.example",
        "masked@example.org",
    ]
    queries |= dict.fromkeys(with_grants, BREAKS[1])
    taxonomy.iam.grant("projects/acme", READER, "user:above@example.org", "user:owner@example.org")
    mask = {"rule": "always_null", "readers": ["user:masked@example.org"]}
    hidden = {"home.postcode": {"hidden": True}, "phones": {"hidden": True}}
    taxonomy.declare(
        {"match": "acme.crm.contacts", "columns": hidden},
        rule("acme.logs.day_20260101", hidden=True),
        tags={
            "All": {"readers": ["domain:partner.example"]},
            "Hidden": {"parent": "All", "readers": [PIPELINE], "mask": mask},
        },
        copies=HISTORY,
    )
    assert not any(fails(taxonomy, *each) for each in queries.items())

    plan = taxonomy.run("plan")
    assert taxonomy.run("sync").codes == ["reader-unlisted"] * 2  # The project's two readers.

    failing = {account for account, sql in queries.items() if fails(taxonomy, account, sql)}
    assert set(map(queries.get, failing)) == set(BREAKS)
    assert named(plan) == failing
    assert named(plan, "masked") == {"masked@example.org"}


def test_it_says_how_often_and_leaves_out_older_queries(taxonomy, run):
    taxonomy.declare(tags={"Hidden": {"readers": [ANALYSTS]}}, copies=HISTORY)
    for days in (1, 2, 3, 40):
        at = datetime.now(UTC) - timedelta(days=days)
        sql = f"SELECT email FROM crm.people WHERE id = {days} AND town = 'Secret {days}'"
        taxonomy.sandbox.jobs.record(sql, user="dashboard@example.org", referenced=[PEOPLE], at=at)

    [impact] = taxonomy.run("plan").json["impact"]

    assert impact["accounts"] == [{"account": "dashboard@example.org", "queries": 3, "access": "none"}]
    for form in ("text", "markdown", "html", "csv"):
        text = run("plan", "--format", form).stdout
        assert "3 queries" in text and "Secret" not in text
    assert f"with no grant unless through {ANALYSTS}" in run("plan").stdout


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM crm.people WHERE email = 'a'",
        "FROM crm.people |> WHERE email = 'a' |> SELECT id",
        "SELECT * FROM crm.people )(",
    ],
)
def test_sql_that_is_not_followed_in_full_is_judged_by_its_words(taxonomy, sql):
    taxonomy.declare(copies=HISTORY)
    taxonomy.sandbox.jobs.record(sql, user="dashboard@example.org", referenced=[PEOPLE])

    assert named(taxonomy.run("plan")) == {"dashboard@example.org"}


def test_models_views_and_keys_are_shown_with_no_history(taxonomy):
    estate = taxonomy.estate
    estate.bigquery.drop(PEOPLE)
    layout = {"timePartitioning": {"type": "DAY", "field": "born"}, "clustering": {"fields": ["email"]}}
    estate.people({"id": "INT64", "email": "STRING", "born": "DATE", "code": "STRING", "note": "STRING"}, **layout)
    estate.bigquery.create_table(
        "acme.crm.view", {"x": "STRING"}, type="VIEW", view={"query": f"SELECT email AS x FROM {PEOPLE}"}
    )
    estate.pipeline(
        {
            "acme.marts.through_view": "SELECT COUNT(x) AS n FROM `acme.crm.view`",
            "acme.marts.joined": f"SELECT a.id FROM {PEOPLE} AS a JOIN {PEOPLE} AS b ON a.code = b.code",
            "acme.marts.apart": f"SELECT id FROM {PEOPLE}",
        }
    )
    taxonomy.declare(*(rule(PEOPLE, name, hidden=True) for name in ("born", "code", "note")))

    found = {each["column"]: (each["read_by"], each["roles"]) for each in taxonomy.run("plan").json["impact"]}

    assert found == {
        "email": (["acme.crm.view", "acme.marts.through_view"], ["clustering column"]),
        "born": ([], ["partition column"]),
        "code": (["acme.marts.joined"], ["join key"]),
    }


def test_turning_enforcement_on_closes_the_columns_that_have_the_tag(taxonomy):
    tag = taxonomy.sandbox.policy_tags.create_tag("Members/Hidden", enforced=False)
    taxonomy.estate.bigquery.drop(PEOPLE)
    taxonomy.estate.people(tags={"email": tag})
    taxonomy.declare(copies=HISTORY)
    assert not fails(taxonomy, "dashboard@example.org", "SELECT email FROM people")

    assert named(taxonomy.run("plan")) == {"dashboard@example.org"}


def test_queries_that_cannot_be_read_hold_nothing_back(taxonomy):
    taxonomy.declare(copies={**HISTORY, "max_bytes_billed": 45 * 2**20})

    outcome = taxonomy.run("plan", "--out", "plan.json")

    assert (outcome.codes, taxonomy.run("apply", "plan.json").status) == (["queries-unchecked"], 0)
