"""A name with no project is in the project that runs the job."""

import pytest

from support.estate import action, rule
from support.pipelines import model, source

MEMBERS, COPY, OUT, DECOY = "acme.raw.members", "acme.bk.copy", "lake.marts.out", "lake.bk.copy"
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
    assert (outcome.errors, list(estate.bigquery.tags(COPY)), estate.bigquery.tags(DECOY)) == (set(), ["email"], {})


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
@pytest.mark.parametrize("tables", [[], [DECOY, "acme.bk.other"]])
def test_a_copy_that_seems_to_be_in_another_project_is_an_error(estate, kind, tables):
    estate.make(*tables)
    assert run_script(estate, kind, BACKUP).errors == {"lineage-unseen"}


@KINDS
def test_a_copy_that_is_not_made_yet_is_none(estate, kind):
    estate.make("acme.bk.other")
    assert run_script(estate, kind, BACKUP).errors == set()


@KINDS
def test_nor_is_one_of_clean_values(estate, kind):
    assert run_script(estate, kind, "CREATE TABLE bk.copy AS SELECT id FROM raw.members").errors == set()


@pytest.mark.parametrize("name", ["raw.members", "`raw.members`", "`raw`.`members`"])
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
