"""Ways in which a hidden value could stay readable unseen. Each ends in a tag or in a failed run."""

import pytest

from support.estate import COLUMNS, PEOPLE, action, pasted, rule
from support.pipelines import graph, manifest, model, source

OUT, COPY = "acme.marts.out", "acme.bk.copy"
HIDE = rule(PEOPLE, hidden=True)
SOURCE = source("people", schema="crm")


def dbt(estate, write, *nodes, rules=(HIDE,), **keys):
    estate.people()
    write("manifest.json", manifest(SOURCE, *nodes, **keys))
    estate.configure(*rules, sources=[{"type": "dbt", "path": "manifest.json"}])


def hooked(estate, sql):
    estate.bigquery.create_table(OUT, {"id": "INT64"})
    return model("out", compiled_code="SELECT 1 AS id", config={"materialized": "table", "post-hook": [{"sql": sql}]})


def assert_tagged(estate, table):
    outcome = estate.run("sync")
    assert (outcome.status, list(estate.bigquery.tags(table))) == (0, ["email"])


def assert_failed(estate, code, table, cause):
    outcome = estate.run("sync")
    [error] = [each for each in outcome.json["findings"] if each["severity"] == "error"]
    assert (outcome.status, error["code"], error.get("table")) == (1, code, table)
    assert cause in error["message"]


UNTRACED = {
    "SELECT * FROM ML.PREDICT(MODEL ml.churn, TABLE crm.people)": ("lineage-unknown", COPY, "PREDICT"),
    "SELECT * FROM util.absent(1)": ("lineage-unseen", COPY, "util.absent"),
    "SELECT id, util.absent(id) AS email, town FROM crm.people": ("lineage-unseen", None, "util.absent"),
}


@pytest.mark.parametrize("place", ["post-hook", "run hook", "stored test", "disabled model"])
@pytest.mark.parametrize("query", UNTRACED)
def test_an_untraced_side_table_fails_the_run(estate, write, place, query):
    estate.bigquery.create_table(COPY, COLUMNS)
    sql = f"CREATE OR REPLACE TABLE bk.copy AS {query}"
    if place == "post-hook":
        dbt(estate, write, hooked(estate, sql))
    elif place == "run hook":
        dbt(estate, write, model("end", role="operation", raw_code=sql, compiled_code=sql))
    elif place == "stored test":
        dbt(
            estate, write, model("copy", role="test", schema="bk", compiled_code=query, config={"store_failures": True})
        )
    else:
        dbt(estate, write, disabled={"model.shop.copy": [model("copy", schema="bk", raw_code=query)]})
    assert_failed(estate, *UNTRACED[query])


@pytest.mark.parametrize(
    ("query", "code"), [("SELECT %s FROM crm.people", "lineage-unknown"), ("SELECT * FROM crm.%s", "lineage-unseen")]
)
def test_a_side_table_filled_by_sql_built_at_run_time_fails_the_run(estate, query, code):
    estate.people()
    estate.bigquery.create_table(COPY, COLUMNS)
    sql = (
        "DECLARE part STRING DEFAULT (SELECT STRING_AGG(column_name) FROM crm.INFORMATION_SCHEMA.COLUMNS); "
        f"EXECUTE IMMEDIATE FORMAT('CREATE OR REPLACE TABLE bk.copy AS {query}', part)"
    )
    estate.pipeline(declarations=[PEOPLE], operations=[action("acme.marts.job", queries=[sql])])
    estate.configure(HIDE)
    assert_failed(estate, code, COPY, "built at run time")


def test_the_first_build_of_an_incremental_model_is_followed(estate, write):
    """The compiled code and depends_on are as dbt 1.11 gives them once the table exists."""
    for name in (OUT, "acme.raw.signups"):
        estate.bigquery.create_table(name, COLUMNS)
    signups = source("signups")
    raw = (
        "select * from {{ source('raw', 'signups') }}"
        "{% if not is_incremental() %} union all select * from {{ source('raw', 'people') }}{% endif %}"
    )
    keys = {"raw_code": raw, "compiled_code": "select * from `acme`.`raw`.`signups`"}
    dbt(estate, write, signups, model("out", reads=[signups, SOURCE], config={"materialized": "incremental"}, **keys))
    assert_tagged(estate, OUT)


def test_a_run_hooks_condition_is_taken_both_ways(estate, write):
    estate.bigquery.create_table(COPY, COLUMNS)
    raw = "{% if var('backup', false) %}CREATE TABLE bk.copy CLONE crm.people{% endif %}"
    dbt(estate, write, model("end", role="operation", raw_code=raw, compiled_code=""))
    assert_tagged(estate, COPY)


def test_an_insert_right_after_a_jinja_block_is_seen(estate, write):
    estate.bigquery.create_table(COPY, COLUMNS)
    hook = (
        "{%- set found = run_query('SELECT MAX(email) FROM ' ~ source('raw', 'people') ~ ' WHERE id = ' ~ n) -%}\n"
        "INSERT INTO bk.copy (email) VALUES ('{{ found.columns[0].values()[0] }}')"
    )
    dbt(estate, write, hooked(estate, hook))
    assert_failed(estate, "lineage-unseen", OUT, "A post-hook")


def test_a_disabled_models_temporary_table_inherits_too(estate, write):
    for name in (OUT, f"{OUT}__dbt_tmp"):
        estate.bigquery.create_table(name, COLUMNS)
    node = model("out", raw_code="select * from {{ source('raw', 'people') }}", config={"materialized": "incremental"})
    dbt(estate, write, disabled={node["unique_id"]: [node]})
    assert_tagged(estate, f"{OUT}__dbt_tmp")


@pytest.mark.parametrize("copy", ["CAST(email AS STRING)", "ANY_VALUE(email)"])
def test_a_glob_does_not_exempt_the_same_value(estate, copy):
    estate.people()
    estate.bigquery.create_table(OUT, {"email": "STRING"})
    estate.pipeline({OUT: f"SELECT {copy} AS email FROM crm.people"})
    estate.configure(rule("*", not_pii="Offices' addresses."), HIDE)
    assert_tagged(estate, OUT)


def test_an_error_tables_unexplained_column_fails_the_run(estate):
    estate.people()
    estate.bigquery.create_table(OUT, COLUMNS)
    estate.bigquery.create_table(COPY, {**COLUMNS, "error_message": "STRING"})
    query = "FROM crm.people |> /* @@VALIDATION */ WHERE IF(email LIKE '%@%', TRUE, ERROR(email))"
    estate.pipeline(dataPreparations=[action(OUT, query=query, errorTable=action(COPY)["target"])])
    estate.configure(HIDE)
    assert_failed(estate, "lineage-unknown", COPY, "error_message")


def test_a_hidden_argument_of_a_remote_function_is_an_export(estate):
    estate.people()
    estate.bigquery.create_table(OUT, {"sent": "STRING"})
    remote = {"remoteFunctionOptions": {"endpoint": "https://example.org"}}
    estate.bigquery.create_routine("acme.util.send", "", arguments={"x": "STRING"}, returns="STRING", **remote)
    estate.pipeline({OUT: "SELECT util.send(email) AS sent FROM crm.people"})
    estate.configure(HIDE)
    assert "lineage-export" in estate.run("sync").codes


@pytest.mark.parametrize(
    "keys",
    [
        {"remoteFunctionOptions": {"endpoint": "https://example.org"}},
        {"language": "PYTHON", "externalRuntimeOptions": {"runtimeConnection": "acme.eu.out"}},
    ],
)
def test_a_remote_function_may_fetch_a_hidden_value_by_a_plain_key(estate, keys):
    estate.people()
    estate.bigquery.create_table(OUT, {"found": "STRING"})
    estate.bigquery.create_routine("acme.util.look_up", "", arguments={"id": "INT64"}, returns="STRING", **keys)
    estate.pipeline({OUT: "SELECT util.look_up(id) AS found FROM crm.people"})
    estate.configure({"match": PEOPLE, "description": "Nothing is hidden."})
    assert estate.run("sync").status == 0

    estate.configure(HIDE)
    outcome = estate.run("sync")
    [finding] = outcome.findings("lineage-unseen")
    assert outcome.status == 1

    estate.configure(HIDE, **pasted(finding))
    assert estate.run("sync").status == 0


def test_a_selection_takes_the_mirror_of_a_view_that_nothing_declares(estate):
    estate.people()
    query = "SELECT email AS contact FROM acme.crm.people"
    estate.make("acme.shared.contacts", columns={"contact": "STRING"}, view={"query": query, "useLegacySql": False})
    estate.make("acme.stable.contacts", columns={"contact": "STRING"})
    estate.configure(HIDE, mirrors=[{"from": "shared", "to": "stable"}])
    assert estate.run("sync", "--select", PEOPLE).status == 0
    assert estate.bigquery.tags("acme.stable.contacts") == {"contact": estate.tag}


def test_initcap_is_another_case(estate):
    estate.people()
    estate.bigquery.create_table(OUT, {"badge": "STRING"})
    estate.pipeline({OUT: "SELECT INITCAP(town) AS badge FROM crm.people"})
    estate.configure(rule(OUT, "badge", hidden=True))
    assert "origin-exposed" in estate.run("sync").codes


def test_a_project_that_hides_nothing_needs_no_access_to_the_tests_dataset(estate, write):
    test = model("unique_id", role="test", schema="marts_dbt_test__audit", compiled_code="SELECT id FROM crm.people")
    dbt(estate, write, test, rules=())
    estate.faults.fail("accessDenied", table="acme.marts_dbt_test__audit*", times=None)
    outcome = estate.run("sync")
    assert (outcome.status, outcome.codes) == (0, [])


@pytest.mark.parametrize("level", ["off", "info"])
def test_a_severity_lowers_a_warning_but_not_the_error_of_the_same_code(estate, level):
    estate.people()
    typos = rule("poeple", hidden=True), {"match": "twons", "description": "Towns."}
    estate.configure({"match": PEOPLE}, *typos, findings={"severity": {"rule-unmatched": level}})
    outcome = estate.run("sync")
    severities = [each["severity"] for each in outcome.findings("rule-unmatched")]
    assert (outcome.status, severities) == (1, ["error"] if level == "off" else ["error", "info"])


CLEAN, HIDDEN = "SELECT town AS email FROM crm.people", "SELECT email FROM crm.people"
DEFINE = "CREATE TEMP TABLE picked AS {}"


@pytest.mark.parametrize(("first", "later"), [(CLEAN, HIDDEN), (HIDDEN, CLEAN)], ids=["later", "first"])
@pytest.mark.parametrize("place", ["query", "before", "after"])
def test_both_builds_of_a_dataform_table_are_followed(estate, write, place, first, later):
    estate.people()
    estate.bigquery.create_table(OUT, {"email": "STRING"})
    keys = {
        "query": {"query": first, "incrementalQuery": later},
        "before": {
            "query": "SELECT * FROM picked",
            "preOps": [DEFINE.format(first)],
            "incrementalPreOps": [DEFINE.format(later)],
        },
        "after": {
            "query": CLEAN,
            "postOps": [f"INSERT marts.out {first}"],
            "incrementalPostOps": [f"INSERT marts.out {later}"],
        },
    }
    write("graph.json", graph(tables=[action(OUT, type="incremental", **keys[place])]))
    estate.configure(HIDE, sources=[{"type": "dataform", "path": "graph.json"}])
    assert_tagged(estate, OUT)
