"""Each kind of action is traced, is handed over as a script, or can store nothing."""

import pytest

from governance.model import TableRef
from support.pipelines import TAG, Read, action, graph, target

MEMBERS = action("members", actionDescriptor={"columns": [{"path": ["email"], "bigqueryPolicyTags": [TAG]}]})
CLEANING = "FROM acme.marts.members |> /* @@VALIDATION */ WHERE email LIKE '%@%' |> SELECT LOWER(email) AS address"
YAML = """
nodes:
  - {id: a, source: {table: {project: acme, dataset: marts, table: members}}}
  - {id: b, source: {nodeId: a}, destination: {table: {dataset: bk, table: copy}}}
configuration: {errorTable: {dataset: bk, table: errors}}
"""


def from_api(*actions):
    return {"compilationResultActions": list(actions)}


@pytest.fixture
def read(write):
    return lambda content: Read("dataform", write("graph.json", content))


@pytest.fixture
def sync(write, run, sandbox):
    sandbox.policy_tags.create_tag("Personal data/Hidden", name=TAG)
    for name in ("marts.members", "bk.copy"):
        sandbox.bigquery.create_table(f"acme.{name}", {"id": "INT64", "email": "STRING"})

    def sync(content, declared=MEMBERS):
        write("members.json", graph(declarations=[declared]))
        write("graph.json", content)
        write("governance.yaml", "sources: [{type: dataform, path: members.json}, {type: dataform, path: graph.json}]")
        return run("sync", "--format", "json")

    return sync


@pytest.mark.parametrize(
    "sql", ["SELECT 1", "CALL util.back_up()", "EXECUTE IMMEDIATE q", "GRANT x ON TABLE t TO 'y'", "not SQL at all"]
)
@pytest.mark.parametrize("disabled", [False, True])
def test_every_operation_is_a_script(read, sql, disabled):
    found = read(graph(operations=[action("op", queries=["DECLARE q STRING", sql], disabled=disabled)]))
    (script,) = found.scripts
    assert (script.sql, script.home.name, script.unreadable) == (("DECLARE q STRING", sql), "op", None)
    assert script.declared_at.file == "definitions/op.sqlx"


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, []),
        ({"postOps": ["c"]}, [("c",)]),
        ({"preOps": ["a"], "postOps": ["c"]}, [("a", "b", "c")]),
        ({"postOps": ["c"], "incrementalQuery": "e", "incrementalPostOps": ["c"]}, [("c",), ("c",)]),
        ({"incrementalPreOps": ["d"]}, [("d", "b")]),
        ({"incrementalTableConfig": {"incrementalPreOperations": ["d"], "incrementalSelectQuery": "e"}}, [("d", "e")]),
        ({"query": "b; c"}, [("b; c",)]),
        ({"query": "SELECT ';'; -- done"}, []),
    ],
)
def test_each_run_of_a_table_is_a_script_in_running_order(read, keys, expected):
    assert [each.sql for each in read(graph(tables=[action("t", **{"query": "b", **keys})])).scripts] == expected


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (graph(notebooks=[action("x", notebookContents="{}")]), "Python"),
        (from_api({"target": target("x"), "notebook": {"contents": "{}"}}), "Python"),
        (graph(tables=[action("x", jitCode="async () => ''")]), "JavaScript"),
        (graph(operations=[action("x", jitCode="async () => ''")]), "JavaScript"),
        (graph(assertions=[action("x", jitCode="async () => ''")]), "JavaScript"),
        (graph(tests=[{"name": "x", "jitCode": "async () => ''"}]), "JavaScript"),
        (graph(exports=[action("x", uri="gs://bucket")]), "kind of action"),
        (graph(onRunEnd=["CALL util.back_up()"]), "kind of action"),
        (from_api({"target": target("x"), "export": {"query": "q"}}), "kind of action"),
        (from_api({"target": target("x")}), "kind of action"),
        (graph(tables=[action("x", onFailure=["INSERT log.rows SELECT * FROM t"])]), "onFailure"),
        (graph(tables=[action("x", hooks={"query": "q"})]), "hooks"),
        (graph(tables=[action("x", incrementalTableConfig={"cleanUpSql": "q"})]), "incrementalTableConfig"),
        (graph(dataPreparations=[action("x", dataPreparationYaml="a: [")]), "YAML"),
        (graph(dataPreparations=[action("x", dataPreparationYaml=f"{YAML}step: (SELECT 1)")]), "does not list"),
    ],
)
def test_what_cannot_be_read_is_an_unreadable_script(read, content, reason):
    (script,) = read(content).scripts
    assert reason in script.unreadable
    assert script.reads is None


def test_what_stores_nothing_gives_no_table_and_no_script(read):
    options = {"additionalOptions": {"description": "'From the shop'"}, "updatePartitionFilter": "day IN (SELECT 1)"}
    content = graph(
        tables=[action("t", query="SELECT 1", bigquery=options, newMode="FAST", dependencyTargets=[target("a")])],
        assertions=[action("a", query="SELECT * FROM marts.t")],
        tests=[{"name": "test", "testQuery": "SELECT 1", "expectedOutputQuery": "SELECT 1"}],
        propertyGraphs=[action("g", graphBody="NODE TABLES (marts.t)")],
        targets=[target("t")],
        dataformCoreVersion="3.0.62",
        newSetting={"mode": "FAST"},
    )
    found = read(content)
    assert (list(found.tables), found["t"].upstreams, found.scripts) == (["t"], (), ())


def test_an_assertion_with_a_second_statement_is_a_script(read):
    sql = "SELECT 1; INSERT bk.copy SELECT * FROM marts.t"
    assert [each.sql for each in read(graph(assertions=[action("a", query=sql)])).scripts] == [(sql,)]


def test_only_an_incremental_table_leaves_tables_beside_it(read):
    found = read(graph(tables=[action("i", type="incremental"), action("t", type="table")]))
    assert (found["i"].side_suffixes, found["t"].side_suffixes) == (("_df_temp*",), ())


@pytest.mark.parametrize(
    "content",
    [
        graph(dataPreparations=[action("clean", query=CLEANING, errorTable=target("errors"), load={"append": {}})]),
        from_api(
            {
                "target": target("clean"),
                "dataPreparation": {"contentsSql": {"query": CLEANING, "errorTable": {"target": target("errors")}}},
            }
        ),
    ],
    ids=["cli", "api"],
)
@pytest.mark.parametrize("rejected", ["email", "address"])
def test_a_data_preparation_and_its_error_table_are_tagged(sync, sandbox, content, rejected):
    sandbox.bigquery.create_table("acme.marts.clean", {"address": "STRING"})
    sandbox.bigquery.create_table("acme.marts.errors", {"id": "INT64", rejected: "STRING"})
    assert sync(content).status == 0
    assert sandbox.bigquery.tags("acme.marts.clean") == {"address": TAG}
    assert sandbox.bigquery.tags("acme.marts.errors") == {rejected: TAG}


def test_a_preparation_in_yaml_fails_if_it_reads_a_hidden_column(read, sync):
    content = from_api({"target": target("copy", "bk"), "dataPreparation": {"contentsYaml": YAML}})
    found = read(content)
    assert found["copy"].upstreams == found["errors"].upstreams == (TableRef("acme", "marts", "members"),)
    outcome = sync(content)
    assert outcome.status == 1
    assert "acme.bk.copy" in [each["table"] for each in outcome.findings("lineage-unknown")]


def running(sql):
    """The places where Dataform runs a script."""
    view = {"type": "view", "query": "SELECT 1 AS n"}
    return {
        "operation": graph(operations=[action("op", queries=[sql])]),
        "before": graph(tables=[action("v", **view, preOps=[sql])]),
        "after": graph(tables=[action("v", **view, incrementalPostOps=[sql])]),
    }


PLACES = pytest.mark.parametrize("place", ["operation", "before", "after"])
BUILT_AT_RUN_TIME = """DECLARE q STRING;
  SET q = FORMAT('CREATE TABLE %s.bk.copy AS SELECT * FROM acme.marts.members', @@project_id); EXECUTE IMMEDIATE q"""


@PLACES
@pytest.mark.parametrize(
    "sql",
    [
        "CREATE SNAPSHOT TABLE bk.copy CLONE marts.members",
        "SET @@dataset_id = 'bk'; CREATE TABLE copy AS SELECT * FROM marts.members",
    ],
)
def test_a_scripts_copy_is_tagged(sync, sandbox, place, sql):
    assert sync(running(sql)[place]).status == 0
    assert sandbox.bigquery.tags("acme.bk.copy") == {"email": TAG}


@PLACES
@pytest.mark.parametrize("sql", [BUILT_AT_RUN_TIME, "CALL acme.util.back_up()"])
def test_a_copy_out_of_sight_is_a_tag_or_an_error(sync, sandbox, place, sql):
    outcome = sync(running(sql)[place])
    assert outcome.status == 1 or sandbox.bigquery.tags("acme.bk.copy") == {"email": TAG}


@PLACES
@pytest.mark.parametrize(("column", "status"), [("email", 1), ("id", 0)])
def test_an_export_of_hidden_values_is_an_error(sync, place, column, status):
    sql = f"EXPORT DATA OPTIONS (uri = 'gs://bucket/*', format = 'CSV') AS SELECT {column} FROM marts.members"
    assert sync(running(sql)[place]).status == status


@pytest.mark.parametrize(("declared", "status"), [(MEMBERS, 1), (action("members"), 0)])
def test_a_notebook_is_an_error_only_if_something_is_hidden(sync, declared, status):
    assert sync(graph(notebooks=[action("x", notebookContents="{}")]), declared).status == status


@pytest.mark.parametrize("rest", ["SELECT email", "(a) SELECT email", "SELECT *", "SELECT (email).LOWER("])
def test_hidden_values_that_go_to_an_unreadable_table_fail_the_run(sync, sandbox, rest):
    sandbox.faults.fail(403, table="central.*", times=None)
    assert sync(running(f"INSERT central.inbox.people {rest} FROM marts.members")["operation"]).status == 3


def test_monitoring_tables_in_another_organisations_project_are_not_read(sync, sandbox):
    sql = """BEGIN
      CREATE SCHEMA IF NOT EXISTS `central.monitoring`;
      CREATE TABLE IF NOT EXISTS `central.monitoring.counts` (n INT64);
      INSERT INTO `central.monitoring.counts` SELECT COUNT(*) FROM `acme.marts.members`;
      INSERT INTO `central.monitoring.totals` SELECT SUM(n) FROM `central.monitoring.counts`;
      EXCEPTION WHEN ERROR THEN RAISE;
    END"""
    for name in ("counts", "totals"):
        sandbox.bigquery.create_table(f"central.monitoring.{name}", {"n": "INT64"})
    sandbox.faults.fail(403, table="central.*", times=None)
    outcome = sync(running(sql)["operation"])
    assert (outcome.status, "central" in outcome.stdout) == (0, False)


def test_an_operation_with_no_output_needs_no_dataset(sync, sandbox):
    nowhere = {"database": "acme", "name": "back_up"}
    operation = {"target": nowhere, "queries": ["CREATE TABLE acme.bk.copy AS SELECT * FROM acme.marts.members"]}
    later = action("later", type="table", query="SELECT 1", dependencyTargets=[nowhere])
    assert sync(graph(operations=[operation], tables=[later])).status == 0
    assert sandbox.bigquery.tags("acme.bk.copy") == {"email": TAG}
