"""Whatever a pipeline runs is traced, or out of reach of hidden values, or an error. In each place that it can run."""

from pathlib import Path

import pytest

from support.estate import COLUMNS, PEOPLE, action, pasted, rule
from support.pipelines import manifest, model

OUT, COPY = "acme.marts.out", "acme.bk.copy"
HIDE = rule(PEOPLE, hidden=True)
BACK_UP = f"CREATE OR REPLACE TABLE `{COPY}` AS SELECT * FROM `{PEOPLE}`"
QUERY = "SELECT 1 AS id"
PLACES = ["operation", "post-operation", "post-hook", "run hook"]


def deploy(estate, write, place, script, *rules, **settings):
    estate.people()
    estate.bigquery.create_table(OUT, {"id": "INT64"})
    estate.bigquery.create_table(COPY, COLUMNS)
    if place == "operation":
        estate.pipeline({OUT: QUERY}, operations=[action("acme.marts.job", queries=[script])])
    elif place == "post-operation":
        estate.pipeline()
        write("graph.json", {"projectConfig": {}, "tables": [action(OUT, type="table", query=QUERY, postOps=[script])]})
    else:
        hooks = {"post-hook": [{"sql": script}]} if place == "post-hook" else {}
        nodes = [model("out", compiled_code=QUERY, config={"materialized": "table", **hooks})]
        if place == "run hook":
            nodes.append(model("shop-on-run-end-0", role="operation", raw_code=script, compiled_code=script))
        write("manifest.json", manifest(*nodes))
        settings["sources"] = [{"type": "dbt", "path": "manifest.json"}]
    estate.configure(*rules, **settings)


TRACED = [
    BACK_UP,
    f"CREATE SNAPSHOT TABLE bk.copy CLONE `{PEOPLE}`",
    "CREATE TABLE bk.copy COPY crm.people",
    "SET @@dataset_id = 'bk'; CREATE TABLE copy AS SELECT * FROM crm.people",
    "DECLARE q STRING; SET q = FORMAT('CREATE TABLE %s.bk.copy AS SELECT * FROM acme.crm.people', @@project_id); "
    "EXECUTE IMMEDIATE q",
    "CALL acme.util.back_up()",
    "CALL util.nightly()",
    f"CREATE OR REPLACE PROCEDURE util.own() BEGIN {BACK_UP}; END; CALL util.own()",
]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("script", TRACED)
def test_a_copy_is_tagged(estate, write, place, script):
    estate.bigquery.create_routine("acme.util.back_up", BACK_UP, kind="PROCEDURE")
    estate.bigquery.create_routine("acme.util.nightly", "BEGIN CALL util.back_up(); END", kind="PROCEDURE")
    deploy(estate, write, place, script, HIDE)
    outcome = estate.run("sync")
    assert (outcome.codes, estate.bigquery.tags(COPY)) == ([], {"email": estate.tag})
    estate.bigquery.rebuild(COPY)
    estate.run("sync", "--select", "people")
    assert estate.bigquery.tags(COPY) == {"email": estate.tag}


EXPORT = "EXPORT DATA OPTIONS (uri = 'gs://bucket/*.csv', format = 'CSV') AS SELECT {} FROM crm.people"
OUT_OF_SIGHT = {
    EXPORT.format("email"): "lineage-export",
    EXPORT.format("*"): "lineage-export",
    EXPORT.format("MD5(email)"): "lineage-export",
    "CREATE TABLE bk.ids AS SELECT id FROM crm.people, UNNEST(GENERATE_ARRAY(1, LENGTH(email)))": "lineage-export",
    "CALL util.absent()": "lineage-unseen",
    "CALL util.denied()": "lineage-unseen",
    "EXECUTE IMMEDIATE (SELECT statement FROM util.jobs)": "lineage-unseen",
    "EXECUTE IMMEDIATE FORMAT('CREATE TABLE bk.%s AS SELECT * FROM crm.people', SESSION_USER())": "lineage-unknown",
    "DUPLICATE TABLE crm.people INTO bk.copy": "lineage-unknown",
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(("script", "code"), OUT_OF_SIGHT.items())
def test_what_cannot_be_followed_is_one_error_that_a_reason_settles(estate, write, place, script, code):
    estate.bigquery.create_routine("acme.util.denied", BACK_UP, kind="PROCEDURE")
    estate.faults.deny("bigquery.routines.get", "acme.util.denied")
    deploy(estate, write, place, script, HIDE)
    outcome = estate.run("sync")
    assert (outcome.status, outcome.codes) == (1, [code])
    deploy(estate, write, place, script, HIDE, **pasted(outcome.json["findings"][0]))
    assert estate.run("sync").status == 0


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("script", OUT_OF_SIGHT)
def test_a_project_that_hides_nothing_hears_of_none_of_it(estate, write, place, script):
    deploy(estate, write, place, script)
    assert (estate.run("sync").codes, estate.run("check").status) == ([], 0)


HARMLESS = [
    EXPORT.format("id, town"),
    "GRANT `roles/bigquery.dataViewer` ON TABLE crm.people TO 'group:staff@example.org'",
    "DELETE FROM crm.people WHERE email IS NULL",
    "INSERT INTO bk.log (rows_seen) SELECT COUNT(email) FROM crm.people",
    "FOR t IN (SELECT table_name FROM bk.INFORMATION_SCHEMA.TABLES) DO "
    "EXECUTE IMMEDIATE FORMAT('DROP TABLE bk.%s', t.table_name); END FOR",
]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("script", HARMLESS)
def test_what_moves_no_hidden_value_passes(estate, write, place, script):
    deploy(estate, write, place, script, HIDE)
    assert (estate.run("sync").codes, estate.bigquery.tags(COPY)) == ([], {})


def test_check_only_warns_of_a_procedure_that_bigquery_could_show(estate, write):
    deploy(estate, write, "operation", "CALL util.back_up()", HIDE)
    assert [each["severity"] for each in estate.run("check").findings("lineage-unseen")] == ["warning"]
    deploy(estate, write, "operation", "EXECUTE IMMEDIATE (SELECT statement FROM util.jobs)", HIDE)
    outcome = estate.run("check")
    assert (outcome.status, outcome.errors) == (1, {"lineage-unseen"})


def call_functions(estate, **settings):
    estate.people()
    estate.bigquery.create_table(OUT, {"x": "STRING", "y": "STRING"})
    estate.pipeline({OUT: "SELECT util.contact(1) AS x, util.home(1) AS y"})
    estate.configure(HIDE, **settings)
    for name, column in ("look_up", "email"), ("home", "town"):
        body = f"(SELECT ANY_VALUE({column}) FROM crm.people WHERE id = n)"
        estate.bigquery.create_routine(f"acme.util.{name}", body, arguments={"n": "INT64"})
    estate.bigquery.create_routine("acme.util.contact", "LOWER(util.look_up(n))", arguments={"n": "INT64"})


@pytest.mark.parametrize("select", [(), ("--select", "people")])
def test_the_body_of_a_stored_function_is_traced(estate, select):
    call_functions(estate)
    assert (estate.run("sync", *select).codes, estate.bigquery.tags(OUT)) == ([], {"x": estate.tag})


def test_a_function_that_cannot_be_fetched_is_an_error_until_it_is_listed(estate):
    call_functions(estate)
    estate.faults.deny("bigquery.routines.get", "acme.util.look_up")
    outcome = estate.run("sync")
    assert (outcome.status, outcome.codes) == (1, ["lineage-unseen"])
    call_functions(estate, **pasted(outcome.json["findings"][0]))
    assert estate.run("sync").codes == []


def test_a_side_table_takes_tags_and_nothing_else(estate, write):
    columns = {"email": {"description": "Where to write.", "meta": {"hidden": True}}}
    write("manifest.json", manifest(model("out", columns, config={"materialized": "incremental"})))
    for name in (OUT, f"{OUT}__dbt_tmp", f"{OUT}_other"):
        estate.bigquery.create_table(name, COLUMNS)
    sink = {"sink": {"type": "file", "config": {"filename": "datahub.json"}}}
    estate.configure(sources=[{"type": "dbt", "path": "manifest.json"}], datahub=sink)
    assert estate.run("sync", "--select", "out").codes == []
    assert (estate.bigquery.tags(f"{OUT}__dbt_tmp"), estate.bigquery.tags(f"{OUT}_other")) == (
        {"email": estate.tag},
        {},
    )
    assert "description" not in estate.field("email", f"{OUT}__dbt_tmp")
    emitted = Path("datahub.json").read_text()
    assert (OUT in emitted, "__dbt_tmp" in emitted) == (True, False)
