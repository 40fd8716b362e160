"""A name with no project is in the project that runs the job."""

import pytest

from support.estate import action, rule
from support.pipelines import model, source

MEMBERS, COPY, OUT, DECOY = "acme.raw.members", "acme.bk.copy", "lake.marts.out", "lake.bk.copy"
LAKE = "lake.raw.members"
SOURCE = source("members", {"email": {"meta": {"hidden": True}}})
ON_TARGET = model("other", compiled_code="SELECT 1 id, '' email, '' town")
ALL = f"SELECT * FROM {MEMBERS}"
BACKUP = "CREATE TABLE bk.copy AS SELECT * FROM raw.members"
EXPORT = "EXPORT DATA OPTIONS (uri = 'gs://b/*', format = 'CSV') AS SELECT * FROM {}"


def in_lake(hook=None, sql=ALL, **config):
    config = {"database": "lake", "post-hook": [{"sql": hook}] if hook else [], **config}
    return model("out", reads=[SOURCE], database="lake", compiled_code=sql, config=config)


def run_script(estate, kind, sql):
    estate.make(MEMBERS, OUT, "acme.marts.other")
    if kind == "hook":
        estate.dbt(SOURCE, ON_TARGET, in_lake(sql))
    elif kind == "operation":
        estate.pipeline(operations=[action("lake.marts.run", queries=[sql])], declarations=[MEMBERS])
    else:
        estate.pipeline({OUT: f"{ALL}; {sql}"}, declarations=[MEMBERS])
    estate.configure(rule(MEMBERS, hidden=True))
    return estate.run("sync")


KINDS = pytest.mark.parametrize("kind", ["hook", "operation", "table"])


@KINDS
@pytest.mark.parametrize(
    "sql", [BACKUP, f"EXECUTE IMMEDIATE FORMAT('CREATE TABLE `%s.bk.copy` AS {ALL}', @@project_id)"]
)
def test_a_script_writes_to_the_jobs_project(estate, kind, sql):
    estate.make(COPY, DECOY)
    outcome = run_script(estate, kind, sql)
    assert (list(estate.bigquery.tags(COPY)), estate.bigquery.tags(DECOY)) == (["email"], {})
    # A Dataform graph does not say which project runs it.
    assert outcome.errors == ({"lineage-unseen"} if kind != "hook" and sql == BACKUP else set())


def copy_in_lake(estate, query, declarations=(MEMBERS, LAKE)):
    backup = action("lake.marts.run", queries=[f"CREATE TABLE {DECOY} AS {query}"])
    estate.pipeline(operations=[backup], declarations=declarations)


@pytest.mark.parametrize("args", [(), ("--select", LAKE)])
@pytest.mark.parametrize(("column", "errors"), [("id", {"lineage-unseen"}), ("email", set())])
def test_a_script_may_read_the_one_of_two_tables_that_hides_more(estate, args, column, errors):
    estate.make(MEMBERS, LAKE, DECOY, tags={column: estate.tag})
    copy_in_lake(estate, "SELECT * FROM raw.members")
    estate.configure(rule(LAKE, hidden=True), rule(MEMBERS, column, hidden=True))
    assert estate.run("sync", *args).errors == errors


@pytest.mark.parametrize(("columns", "errors"), [("*", {"lineage-unseen"}), ("COUNT(*) id", set())])
@pytest.mark.parametrize("kind", ["script", "model"])
def test_that_matters_only_if_it_stores_a_column(estate, kind, columns, errors):
    query = f"SELECT {columns} FROM raw.members"
    estate.make(MEMBERS, LAKE)
    estate.make(DECOY, **({} if errors else {"columns": {"id": "INT64"}}))
    if kind == "model":
        estate.pipeline({DECOY: query}, declarations=[MEMBERS, LAKE])
    else:
        copy_in_lake(estate, query)
    estate.configure(rule(LAKE, hidden=True))
    assert estate.run("sync").errors == errors


def test_the_two_may_be_families_of_shards(estate):
    estate.make("acme.web.ev_20260101", "lake.web.ev_20260101", DECOY)
    copy_in_lake(estate, "SELECT * FROM `web.ev_*`", ["acme.web.ev_*", "lake.web.ev_*"])
    estate.configure(rule("lake.web.ev_*", hidden=True))
    assert estate.run("sync").errors == {"lineage-unseen"}


@pytest.mark.parametrize(("column", "errors"), [("town", {"lineage-unseen"}), ("email", set())])
def test_a_script_may_write_to_the_one_that_does_not_hide_the_column(estate, column, errors):
    estate.make(MEMBERS, COPY, DECOY)
    estate.pipeline(operations=[action("lake.marts.run", queries=[BACKUP])], declarations=[MEMBERS, DECOY])
    estate.configure(rule(MEMBERS, hidden=True), rule(DECOY, column, hidden=True))
    assert estate.run("sync").errors == errors


@KINDS
def test_a_script_may_choose_another(estate, kind):
    estate.make(COPY, DECOY)
    outcome = run_script(estate, kind, f"SET @@dataset_project_id = 'lake'; CREATE TABLE bk.copy AS {ALL}")
    assert (outcome.errors, list(estate.bigquery.tags(DECOY))) == (set(), ["email"])


@KINDS
def test_a_script_reads_from_the_jobs_project(estate, kind):
    estate.make(DECOY)
    outcome = run_script(estate, kind, f"CREATE TABLE {DECOY} AS SELECT * FROM raw.members")
    assert (outcome.errors, list(estate.bigquery.tags(DECOY))) == (set(), ["email"])


@KINDS
@pytest.mark.parametrize(("table", "code"), [("raw.members", "lineage-export"), ("raw.unfound", "lineage-unseen")])
def test_an_export_is_an_error_whether_or_not_its_table_is_found(estate, kind, table, code):
    assert run_script(estate, kind, EXPORT.format(table)).errors == {code}


@KINDS
def test_a_copy_that_seems_to_be_in_another_project_is_an_error(estate, kind):
    estate.make(DECOY, "acme.bk.other")
    assert run_script(estate, kind, BACKUP).errors == {"lineage-unseen"}


@KINDS
def test_so_is_one_with_no_dataset_unless_the_jobs_project_is_known(estate, kind):
    assert run_script(estate, kind, BACKUP).errors == (set() if kind == "hook" else {"lineage-unseen"})


@KINDS
def test_a_copy_that_is_not_made_yet_is_none(estate, kind):
    estate.make("acme.bk.other")
    assert run_script(estate, kind, BACKUP).errors == set()


@KINDS
def test_nor_is_one_of_clean_values(estate, kind):
    assert run_script(estate, kind, "CREATE TABLE bk.copy AS SELECT id FROM raw.members").errors == set()


@pytest.mark.parametrize("name", ["raw.members", "(SELECT 1), raw.members", "`raw.members`", "`raw`.`members`"])
@pytest.mark.parametrize("kind", ["dbt", "dataform"])
def test_a_models_query_reads_from_the_jobs_project(estate, kind, name):
    estate.make(MEMBERS, OUT, "acme.marts.other", "lake.raw.members")
    if kind == "dbt":
        estate.dbt(SOURCE, ON_TARGET, in_lake(sql=f"SELECT * FROM {name}"))
    else:
        estate.pipeline({OUT: f"SELECT * FROM {name}"}, declarations=[MEMBERS])
    estate.configure(rule(MEMBERS, hidden=True))
    assert (estate.run("sync").errors, list(estate.bigquery.tags(OUT))) == (set(), ["email"])


def test_a_test_shows_the_target_where_every_model_has_a_project_of_its_own(estate):
    estate.make(MEMBERS, OUT, COPY)
    estate.dbt(SOURCE, in_lake(BACKUP), model("not_null", role="test", compiled_code="SELECT 1"))
    estate.configure()
    assert (estate.run("sync").errors, list(estate.bigquery.tags(COPY))) == (set(), ["email"])


def test_where_nothing_shows_the_target_a_copy_that_is_not_found_is_an_error(estate):
    estate.make(MEMBERS, OUT, COPY)
    estate.dbt(SOURCE, in_lake(f"CREATE TABLE bk.copy AS {ALL}"))
    estate.configure()
    assert estate.run("sync").errors == {"lineage-unseen"}


def test_a_target_need_not_have_the_dataset_of_a_hook_that_it_does_not_run(estate):
    estate.make(MEMBERS, OUT)
    hook = f"{{% if target.name == 'prod' %}}CREATE TABLE bk.copy AS {ALL}{{% endif %}}"
    estate.dbt(SOURCE, in_lake(hook, database=None))
    estate.configure()
    assert estate.run("sync").errors == set()


def test_an_uncompiled_model_reads_from_the_jobs_project(estate):
    estate.make(MEMBERS, OUT, "acme.marts.other")
    uncompiled = in_lake(sql=None) | {"raw_code": "SELECT * FROM raw.members", "depends_on": {}}
    estate.dbt(SOURCE, ON_TARGET, uncompiled)
    estate.configure()
    assert estate.run("sync").errors == {"lineage-unknown"}


@pytest.mark.parametrize(("copy", "errors", "tags"), [(DECOY, set(), ["email"]), (COPY, {"lineage-unseen"}, [])])
def test_a_copy_is_not_lost_where_every_action_is_outside_the_default_database(estate, copy, errors, tags):
    members = "lake.raw.members"
    estate.make(members, copy, "lake.bk.other")
    backup = action("lake.marts.run", queries=[f"CREATE OR REPLACE TABLE bk.copy AS SELECT * FROM {members}"])
    estate.pipeline(operations=[backup], declarations=[members])
    estate.configure(rule(members, hidden=True))
    assert (estate.run("sync").errors, list(estate.bigquery.tags(copy))) == (errors, tags)


@pytest.mark.parametrize("kind", ["query", "output"])
def test_a_name_that_only_the_actions_own_project_has_is_found_there(estate, kind):
    members, out = "lake.raw.members", "lake.marts.out"
    estate.make(members, out)
    if kind == "query":
        estate.pipeline({out: "SELECT * FROM raw.members"}, declarations=[members])
    else:
        create = f"CREATE OR REPLACE TABLE marts.out AS SELECT * FROM {members}"
        estate.pipeline(operations=[action(out, hasOutput=True, queries=[create])], declarations=[members])
    estate.configure(rule(members, hidden=True))
    estate.run("sync")
    assert list(estate.bigquery.tags(out)) == ["email"]


def test_it_is_an_error_if_the_pipeline_also_uses_the_default_database(estate):
    members = "lake.raw.members"
    estate.make(members, OUT, "acme.raw.towns")
    estate.pipeline({OUT: "SELECT * FROM raw.members"}, declarations=[members, "acme.raw.towns"])
    estate.configure(rule(members, hidden=True))
    assert estate.run("sync").errors == {"lineage-unseen"}


@pytest.mark.parametrize("end", ["", "; DROP SCHEMA bk CASCADE"])
def test_sources_in_another_project_leave_no_doubt_where_a_hook_runs(estate, end):
    raw = SOURCE | {"database": "landing"}
    config = {"post-hook": [{"sql": "CREATE SCHEMA bk; CREATE TABLE bk.copy AS SELECT * FROM {{ this }}" + end}]}
    estate.make("landing.raw.members", "acme.marts.out")
    estate.dbt(raw, model("out", reads=[raw], compiled_code="SELECT * FROM landing.raw.members", config=config))
    estate.configure()
    assert estate.run("sync").errors == set()


@pytest.mark.parametrize(
    ("sql", "kind", "errors"),
    [
        ("SELECT * FROM raw.members", "table", {"lineage-unseen"}),
        ("SELECT * FROM raw.members", "hook", {"lineage-unseen"}),
        ("SELECT * FROM raw.members", "view", set()),
        ("SELECT 1 id, '' email, '' town FROM raw.members", "table", set()),
        (ALL, "table", set()),
    ],
)
def test_dbt_may_run_its_jobs_in_the_project_of_a_hidden_source(estate, sql, kind, errors):
    view = {"view": {"query": sql, "useLegacySql": False}} if kind == "view" else {}
    estate.make(MEMBERS, LAKE, COPY)
    estate.make("acme.marts.other", **view)
    hooked = ON_TARGET | {"config": {"post-hook": [{"sql": f"CREATE TABLE {COPY} AS {sql}"}]}}
    own = hooked if kind == "hook" else ON_TARGET | {"compiled_code": sql, "config": {"materialized": kind}}
    estate.dbt(SOURCE | {"database": "lake"}, own)
    estate.configure()
    assert estate.run("sync").errors == errors
