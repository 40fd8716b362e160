"""Copies beside mirrors, under a selection, and outside `protect`."""

import pytest

from support.estate import PEOPLE
from support.pipelines import manifest, source
from support.reviews import HIDE, built

MART = "acme.marts.m"


def test_a_copy_in_a_mirror_s_dataset_that_mirrors_nothing_is_found(analysts):
    analysts.estate.make("acme.other.people")
    analysts.run(f"CREATE TABLE other.mine AS SELECT email FROM {PEOPLE}")
    analysts.configure(mirrors=[{"from": "crm", "to": "other"}])
    assert [each["table"] for each in analysts.sync().findings("copy-exposed")] == ["acme.other.mine"]


def test_a_selection_takes_the_pipeline_s_tables_that_read_a_copy(analysts):
    estate = analysts.estate
    analysts.run("CREATE TABLE scratch.c AS SELECT email FROM crm.people")
    estate.make(MART, columns={"email": "STRING"})
    estate.make("acme.marts.unrelated")
    estate.pipeline({MART: "SELECT * FROM acme.scratch.c", "acme.marts.unrelated": "SELECT 1 AS id"})
    analysts.configure({"match": "unrelated", "description": "Not selected."})
    outcome = analysts.sync("--select", "people")
    changed = {change["table"] for change in outcome.json["changes"]}
    assert (outcome.status, changed) == (0, {PEOPLE, "acme.scratch.c", MART})


def test_a_selection_reports_the_export_of_a_copy(analysts):
    analysts.run("CREATE TABLE scratch.c AS SELECT email FROM crm.people")
    analysts.client.extract_table("acme.scratch.c", "gs://b/x").result()
    assert analysts.sync("--select", "people").codes == ["copy-exported"]


def test_a_copy_that_no_run_may_tag_must_not_have_a_weaker_tag(analysts):
    estate = analysts.estate
    analysts.run("CREATE TABLE other.c AS SELECT email FROM crm.people")
    field = {"name": "email", "type": "STRING", "policyTags": {"names": [estate.other_tag]}}
    estate.bigquery.edit("acme.other.c", {"schema": {"fields": [field]}})
    analysts.configure(lineage={"tag_order": [estate.tag, estate.other_tag]})
    assert analysts.sync().codes == ["lineage-conflict"]


MEMBERS_SQL = "select id, email, substr(email, 1, 1) as initial from acme.crm.people"
ENVIRONMENTS = {"prod": {"datasets": ["acme.marts", "acme.crm"]}, "ci": {"datasets": "acme.pr_${NUMBER:-7}"}}


def members_in(schema):
    people = source("people", {"email": HIDE}, schema="crm")
    columns = {"initial": {"meta": {"not_pii": "One letter."}}}
    return [people, built("members", MEMBERS_SQL, people, schema, columns=columns, config={"materialized": "table"})]


def exposed_after(analysts, *statements):
    """The columns that production's run finds readable."""
    estate = analysts.estate
    for dataset in ("marts", "pr_8"):
        estate.bigquery.create_dataset(f"acme.{dataset}")
    analysts.run(f"create table acme.marts.members as {MEMBERS_SQL}", *statements)
    estate.configure(environments=ENVIRONMENTS, copies={"projects": ["acme"]})
    findings = estate.run("sync", "--env", "prod").findings("copy-exposed")
    return [column for each in findings for column in each["columns"] if column != "email"]


FROM_DBT = '/* {"app": "dbt", "dbt_version": "1.11.0", "target_name": "ci", "node_id": "model.shop.%s"} */\n'
EDITED = "select substr(email, 1, 1) as initial from crm.people"
WHOLE = "select email as initial from crm.people"


@pytest.mark.parametrize(
    "statements",
    [
        [f"create table pr_8.members as (\n  {MEMBERS_SQL}\n);"],
        [f"{FROM_DBT % 'members'} create table pr_8.members as {EDITED}"],
        [f"create table pr_8.members as select id, initial from ({MEMBERS_SQL}) as insertions"],
        [
            f"create table pr_8.members__dbt_tmp as {MEMBERS_SQL}",
            "create table pr_8.members as select * from pr_8.members__dbt_tmp",
        ],
        [f"create view pr_8.members as {MEMBERS_SQL}", "create table scratch.c as select initial from pr_8.members"],
        [f"create table scratch.members as {MEMBERS_SQL}"],
    ],
    ids=["its SQL", "a branch's SQL", "some of its columns", "through a temporary table", "as a view", "anywhere"],
)
def test_a_model_s_exemption_holds_for_its_build_on_another_target(analysts, estate, statements):
    estate.dbt(*members_in("marts"))
    assert exposed_after(analysts, *statements) == []


@pytest.mark.parametrize(
    "statements",
    [
        [f"create table pr_8.members as {WHOLE}"],
        ["create table pr_8.members as select upper(email) as initial from crm.people"],
        [f"{FROM_DBT % 'letters'} create table pr_8.members as {WHOLE}"],
        [f"create table pr_8.members as {MEMBERS_SQL}", f"insert into pr_8.members (initial) {WHOLE}"],
        [f"create table pr_8.members as {MEMBERS_SQL}", "update pr_8.members set initial = email where true"],
        [f"create table pr_8.members as {MEMBERS_SQL} union all select id, email, email from crm.people"],
        [f"create table pr_8.members as select email as initial from ({MEMBERS_SQL})"],
        [f"create view pr_8.members as {WHOLE}", "create table scratch.c as select initial from pr_8.members"],
    ],
    ids=["copy", "derived", "another model", "insert", "update", "union", "renamed", "view"],
)
def test_a_model_s_exemption_does_not_hold_for_what_else_is_put_under_its_name(analysts, estate, statements):
    estate.dbt(*members_in("marts"))
    assert exposed_after(analysts, *statements) == ["initial"]


def test_a_model_is_known_by_its_sql_where_it_reads_that_environment_s_tables(analysts, estate):
    sql = "select substr(email, 1, 1) as initial from `acme`.`{}`.`members`"
    people, members = members_in("marts")
    columns = {"initial": {"meta": {"not_pii": "One letter."}}}
    estate.dbt(people, members, built("letters", sql.format("marts"), members, columns=columns))
    builds = f"create table pr_8.members as {MEMBERS_SQL}", f"create table pr_8.letters as {sql.format('pr_8')}"
    assert exposed_after(analysts, *builds) == []


def test_a_model_s_exemption_holds_for_its_table_in_production(analysts, estate, write):
    for dataset in ("marts", "dbt_jo"):
        estate.bigquery.create_dataset(f"acme.{dataset}")
        analysts.run(f"create table acme.{dataset}.members as {MEMBERS_SQL}")
    write("prod/manifest.json", manifest(*members_in("marts")))
    estate.dbt(*members_in("marts"))
    estate.configure()
    estate.run("sync")
    estate.dbt(*members_in("dbt_jo"))
    estate.configure(copies={"projects": ["acme"]})
    assert estate.run("sync", "--state", "prod").errors == set()


def test_a_job_s_copy_of_a_readable_origin_is_listed(analysts, estate, run):
    sql = "select id, email from acme.crm.people"
    estate.bigquery.create_dataset("acme.marts")
    analysts.run(f"create table marts.members as {sql}", "create table scratch.a as select email as x from crm.people")
    people = source("people", schema="crm")
    estate.dbt(people, built("members", sql, people, columns={"email": HIDE}))
    estate.configure(copies={"projects": ["acme"], "protect": ["acme.scratch"]})
    estate.run("sync")
    assert "copied to acme.scratch.a.x" in run("explain", "acme.crm.people.email").stdout
    listed = {(each["table"], each["column"]): each["status"] for each in estate.run("inventory").json["columns"]}
    assert listed["acme.scratch.a", "x"] == "readable"
