"""A stored table keeps a hidden column after the SQL that brought it there has changed."""

import pytest

from support.estate import action, rule
from support.pipelines import model, source

MEMBERS, STAGING, MIDDLE, OUT = "acme.raw.members", "acme.marts.stg", "acme.marts.mid", "acme.marts.out"
SOURCE = source("members", {"email": {"meta": {"hidden": True}}})
NO_EMAIL = {"id": "INT64", "town": "STRING"}
DROPS_EMAIL = f"SELECT id, town FROM {MEMBERS}"
BASE = {"baseTableReference": {"projectId": "acme", "datasetId": "marts", "tableId": "out"}}


def built(name, sql, reads, materialized="table", **keys):
    config = {"materialized": materialized, "unique_key": "id"}
    return model(name, reads=[reads], compiled_code=sql, config=config, **keys)


def chain(estate, materialized="incremental", role="model"):
    estate.make(MEMBERS)
    estate.make(STAGING, MIDDLE, columns=NO_EMAIL)
    staging = built("stg", DROPS_EMAIL, SOURCE)
    middle = built("mid", f"SELECT * FROM {STAGING}", staging)
    estate.dbt(SOURCE, staging, middle, built("out", f"SELECT * FROM {MIDDLE}", middle, materialized, role=role))
    estate.configure()


def only_error(estate):
    [error] = (each for each in estate.run("sync").json["findings"] if each["severity"] == "error")
    assert error["code"] == "lineage-unknown"
    return error["table"], error["message"].partition("cannot be traced: ")[2]


@pytest.mark.parametrize(("role", "materialized"), [("snapshot", "snapshot"), ("model", "incremental")])
def test_a_table_keeps_a_hidden_column_that_staging_has_dropped(estate, role, materialized):
    chain(estate, materialized, role)
    estate.make(OUT)
    assert only_error(estate) == (OUT, "its SQL no longer gives its column email, which is named like a protected one.")


@pytest.mark.parametrize("setting", [{"hidden": True}, {"not_pii": "An office's address."}])
def test_a_setting_for_the_column_settles_it(estate, setting):
    chain(estate)
    estate.make(OUT)
    estate.configure(rule(OUT, **setting))
    assert estate.run("sync").status == 0
    assert list(estate.bigquery.tags(OUT)) == (["email"] if "hidden" in setting else [])


def test_a_column_of_another_name_is_no_concern(estate):
    chain(estate)
    estate.make(OUT, columns={**NO_EMAIL, "county": "STRING"})
    assert estate.run("sync").status == 0


def test_a_view_with_an_old_schema_keeps_no_values(estate):
    chain(estate, "view")
    estate.make(OUT, view={"query": f"SELECT * FROM {MIDDLE}"})
    assert estate.run("sync").status == 0


def test_an_exemption_on_the_way_holds_for_what_was_kept(estate):
    estate.make(MEMBERS, STAGING, OUT)
    estate.pipeline({STAGING: f"SELECT id, town, 'x' email FROM {MEMBERS}", OUT: f"SELECT id, town FROM {STAGING}"})
    estate.configure(rule(MEMBERS, hidden=True), rule(STAGING, not_pii="A placeholder."))
    assert estate.run("sync").status == 0


@pytest.mark.parametrize("first", [STAGING, OUT])
def test_tables_that_fill_each_other(estate, first):
    estate.make(MEMBERS, OUT)
    estate.make(STAGING, columns=NO_EMAIL)
    queries = {STAGING: f"SELECT id, town FROM {OUT} UNION ALL {DROPS_EMAIL}", OUT: f"SELECT * FROM {STAGING}"}
    estate.pipeline({first: queries[first]} | queries)
    estate.configure(rule(MEMBERS, hidden=True))
    assert only_error(estate)[0] == OUT


def test_a_temporary_table_keeps_a_hidden_column_that_its_model_has_dropped(estate):
    chain(estate)
    estate.make(OUT, columns=NO_EMAIL)
    estate.make(f"{OUT}__dbt_tmp")
    reason = f"{OUT} no longer gives its column email, which is named like a protected one."
    assert only_error(estate) == (f"{OUT}__dbt_tmp", reason)


def test_a_temporary_table_keeps_the_old_name_of_a_hidden_column(estate):
    estate.make(MEMBERS, OUT)
    estate.make(f"{OUT}__dbt_tmp", columns={**NO_EMAIL, "mail": "STRING"})
    estate.dbt(SOURCE, built("out", f"SELECT * FROM {MEMBERS}", SOURCE, "incremental"))
    estate.configure()
    assert only_error(estate) == (f"{OUT}__dbt_tmp", "its column mail may be the old name of email.")


def test_a_snapshot_keeps_a_hidden_column_that_its_base_table_has_dropped(estate):
    estate.make(MEMBERS)
    estate.make(OUT, columns=NO_EMAIL)
    estate.make("acme.bk.copy", snapshotDefinition=BASE)
    estate.pipeline({OUT: DROPS_EMAIL}, declarations=["acme.bk.copy"])
    estate.configure(rule(MEMBERS, hidden=True))
    assert only_error(estate)[0] == "acme.bk.copy"


def test_a_scripts_table_keeps_a_hidden_column_that_staging_has_dropped(estate):
    estate.make(MEMBERS, "acme.bk.copy")
    estate.make(STAGING, columns=NO_EMAIL)
    backup = action(
        "acme.marts.backup", queries=[f"CREATE TABLE IF NOT EXISTS acme.bk.copy AS SELECT * FROM {STAGING}"]
    )
    estate.pipeline({STAGING: DROPS_EMAIL}, operations=[backup])
    estate.configure(rule(MEMBERS, hidden=True))
    assert only_error(estate)[0] == "acme.bk.copy"


def test_a_table_keeps_a_hidden_column_that_only_the_old_schemas_of_views_still_list(estate):
    views = {MIDDLE: f"SELECT * FROM {STAGING}", "acme.marts.last": f"SELECT * FROM {MIDDLE}"}
    estate.make(MEMBERS, OUT)
    estate.make(STAGING, columns=NO_EMAIL)
    for name, query in views.items():
        estate.make(name, view={"query": query})
    estate.pipeline({STAGING: DROPS_EMAIL, OUT: "SELECT * FROM acme.marts.last"}, views=views)
    estate.configure(rule(MEMBERS, hidden=True))
    assert only_error(estate)[0] == OUT


def test_a_rule_that_names_a_temporary_table_adds_to_its_model_s_tags(estate):
    temporary = f"{OUT}__dbt_tmp"
    estate.make(MEMBERS, OUT, temporary)
    estate.dbt(SOURCE, built("out", f"SELECT * FROM {MEMBERS}", SOURCE, "incremental"))
    estate.configure(rule(temporary, "town", hidden=True), rule(OUT, "town", not_pii="Only a depot's."))
    assert (estate.run("sync").status, set(estate.bigquery.tags(temporary))) == (0, {"email", "town"})


@pytest.mark.parametrize(
    ("hidden", "columns", "kept"),
    [
        ("born_on", {"born_on": "DATE"}, {"dob": "STRING"}),
        ("dob", {"dob": "STRING"}, {"born_on": "DATE"}),
        ("email", {"email": "STRING"}, {"contact": "JSON"}),
        ("email", {"email": "STRING"}, {"email": "STRUCT<address STRING>"}),
        ("who.email", {"who": "STRUCT<email STRING>"}, {"who": "JSON"}),
    ],
)
@pytest.mark.parametrize("table", [OUT, f"{OUT}__dbt_tmp", "acme.bk.members"])
def test_a_table_keeps_a_hidden_column_in_an_older_type(estate, table, hidden, columns, kept):
    for name in {MEMBERS, OUT, "acme.bk.members", table}:
        estate.make(name, columns={**NO_EMAIL, **(kept if name == table else columns)})
    members = source("members", {hidden: {"meta": {"hidden": True}}})
    estate.dbt(members, built("out", f"SELECT * FROM {MEMBERS}", members, "incremental"))
    estate.configure(mirrors=[{"from": "raw", "to": "bk"}])
    failed = [each["table"] for each in estate.run("sync").findings("lineage-unknown")]
    # A column that has only become a record, or stopped being one, can be tagged by its name.
    tagged = [path.partition(".")[0] for path in estate.bigquery.tags(table)]
    assert failed == [table] or (not failed and tagged == list(columns) == list(kept))
