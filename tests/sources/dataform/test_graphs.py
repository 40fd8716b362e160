import json

import pytest
from hypothesis import given, settings

from governance.findings import InputError
from governance.model import ForeignKey, Kind, Location, TableRef
from governance.sql.lexer import MAX_SQL_CHARACTERS
from governance.sql.nesting import MAX_NESTING
from support.paths import EXAMPLES
from support.pipelines import OTHER_TAG, TAG, Read, action, damaged, example, graph, manifest, target


@pytest.fixture
def read(write):
    return lambda content, **keys: Read("dataform", write("graph.json", content), **keys)


def described(*columns):
    return {"actionDescriptor": {"columns": list(columns)}}


def test_the_example_as_the_cli_compiles_it(monkeypatch):
    monkeypatch.chdir(EXAMPLES / "dataform")
    found = Read("dataform", "graph.json")
    riders, rides = found["riders"], found["rides"]
    assert {name: table.definition.role for name, table in found.tables.items()} == {
        "riders": "table",
        "rides": "incremental",
        "rides_per_day": "view",
        "text_list": "operation",
        "signups": "declaration",
        "unlocks": "declaration",
    }
    assert riders.meta["support"] == {"tier": 1, "out_of_hours": False, "days": ["Mon", "Thu"]}
    assert (riders.labels, riders.tags, riders.folder) == ({"domain": "hire"}, ("dc_display_in_catalogue",), "rides")
    assert riders.columns["contact"].is_record
    assert riders.columns["contact.phone"].policy_tag == found["signups"].columns["phone"].policy_tag == TAG
    assert riders.columns["contact.phone"].declared_at == Location("definitions/rides/riders.sqlx", 19)
    assert (rides.primary_key, rides.inferred_primary_key, len(rides.sql)) == (("ride_id",), None, 4)
    assert rides.foreign_keys == (ForeignKey(("rider_id",), riders.ref, ("rider_id",)),)
    assert (found["rides_per_day"].primary_key, found["rides_per_day"].inferred_primary_key) == (None, ("day",))
    assert len(found["text_list"].sql) == 1
    assert not found.findings


def test_the_apis_shape_in_pages(read):
    relation = {
        "relationType": "INCREMENTAL_TABLE",
        "tags": ["daily"],
        "selectQuery": "SELECT 1",
        "partitionExpirationDays": 7,
        "dependencyTargets": [target("raw")],
        "relationDescriptor": {
            "bigqueryLabels": {"dc_owner_id": "head-of-hire"},
            "columns": [{"path": ["a", "b"], "bigqueryPolicyTags": [TAG]}],
        },
        "incrementalTableConfig": {
            "incrementalSelectQuery": "SELECT 2",
            "incrementalPostOperations": ["ALTER TABLE marts.t ADD PRIMARY KEY (id) NOT ENFORCED"],
        },
    }
    first = [{"target": target("t"), "filePath": "definitions/t.sqlx", "relation": relation}]
    last = [{"target": target("raw"), "declaration": {}}, {"target": target("v"), "relation": {"relationType": 4}}]
    pages = [{"compilationResultActions": first, "nextPageToken": "2"}, {"compilationResultActions": last}]
    found = read([{"name": "result"}, *pages])
    table = found["t"]
    assert (table.definition.role, table.sql[:2], table.primary_key) == (
        "incremental",
        ("SELECT 1", "SELECT 2"),
        ("id",),
    )
    assert (table.meta, table.tags, table.retention_days) == ({"dc_owner_id": "head-of-hire"}, ("daily",), 7)
    assert (table.columns["a.b"].policy_tag, table.upstreams) == (TAG, (found["raw"].ref,))
    assert found["v"].kind == Kind.MATERIALIZED_VIEW


def test_sql_is_in_running_order_without_the_operations_own_selects(read):
    before, after = "DECLARE since DATE;", "UPDATE marts.t SET a = 1 WHERE true"
    table = action("t", preOps=[f"{before} SELECT ERROR('x');"], query="SELECT since", postOps=["SELECT 1", after])
    assert read(graph(tables=[table]))["t"].sql == (before, "SELECT since", after)


def test_an_operation_can_fill_and_key_other_tables(read):
    script = """CREATE TEMP TABLE step (email STRING); INSERT step SELECT email FROM raw.people;
      INSERT INTO marts.t SELECT * FROM step; INSERT exports.undeclared SELECT * FROM step;
      ALTER TABLE `acme.marts.t` ADD PRIMARY KEY (id) NOT ENFORCED"""
    table = action("t", query="SELECT 1", dependencyTargets=[target("load")])
    view = action("v", hasOutput=True, queries=["CREATE OR REPLACE VIEW marts.v AS SELECT 1"])
    found = read(graph(tables=[table], operations=[action("load", queries=[script]), view]))
    assert (found["t"].sql, found["t"].primary_key, found["t"].upstreams) == (("SELECT 1", script), ("id",), ())
    assert (list(found.tables), found["v"].kind) == (["t", "v", "undeclared"], Kind.VIEW)
    assert (found["undeclared"].sql, found["undeclared"].optional) == ((script,), True)


def test_another_projects_table_is_left_to_the_script(read):
    script = "INSERT partner.inbox.people SELECT email FROM marts.t"
    found = read(graph(tables=[action("t")], operations=[action("op", queries=[script])]))
    assert (list(found.tables), [each.sql for each in found.scripts]) == (["t"], [(script,)])


def test_every_table_knows_the_functions_that_operations_define(read):
    function = "create or replace function marts.mail(id INT64) as ((select email from marts.people))"
    found = read(graph(tables=[action("t")], operations=[action("op", queries=[function, "DROP TABLE marts.old"])]))
    assert found["t"].routines == (function,)


def test_a_graph_needs_no_header(read):
    assert list(read({"tables": [{"target": target("t")}]}).tables) == ["t"]


def test_a_tag_follows_a_pre_operation_and_a_plain_operation(write, run, sandbox):
    sandbox.policy_tags.create_tag("Personal data/Hidden", name=TAG)
    for name in ("people", "t", "copy"):
        sandbox.bigquery.create_table(f"acme.marts.{name}", {"email": "STRING"})
    people = action("people", **described({"path": ["email"], "bigqueryPolicyTags": [TAG]}))
    table = action("t", preOps=["CREATE TEMP TABLE step AS SELECT * FROM marts.people"], query="SELECT * FROM step")
    copy = action("export", queries=["INSERT marts.copy SELECT email FROM marts.t"])
    write("graph.json", graph(declarations=[people], tables=[table], operations=[copy]))
    write("governance.yaml", "sources: [{type: dataform, path: graph.json}]")
    assert run("sync").status == 0
    assert sandbox.bigquery.tags("acme.marts.t") == sandbox.bigquery.tags("acme.marts.copy") == {"email": TAG}


@pytest.fixture
def sync_operation(write, run, sandbox):
    def sync(script):
        sandbox.policy_tags.create_tag("Personal data/Hidden", name=TAG)
        for name in ("marts.people", "backup.people"):
            sandbox.bigquery.create_table(f"acme.{name}", {"email": "STRING"})
        people = action("people", **described({"path": ["email"], "bigqueryPolicyTags": [TAG]}))
        write("graph.json", graph(declarations=[people], operations=[action("back_up", queries=[script])]))
        write("governance.yaml", "sources: [{type: dataform, path: graph.json}]")
        return run("sync", "--format", "json")

    return sync


def test_a_tag_follows_a_snapshot(sync_operation, sandbox):
    assert sync_operation("CREATE SNAPSHOT TABLE backup.people CLONE marts.people").status == 0
    assert sandbox.bigquery.tags("acme.backup.people") == {"email": TAG}


@pytest.mark.parametrize(
    "value",
    [
        "email" + " " * MAX_SQL_CHARACTERS,
        f"* FROM {'(' * MAX_NESTING}SELECT 1{')' * MAX_NESTING} UNION ALL SELECT email",
    ],
    ids=["long", "deep"],
)
def test_an_operation_past_a_limit_reaches_lineage(sync_operation, value):
    outcome = sync_operation(f"INSERT backup.people SELECT {value} FROM marts.people")
    assert outcome.status == 1
    assert "past the limit" in outcome.stdout


def test_a_key_built_at_run_time_is_reported(read):
    script = "EXECUTE IMMEDIATE CONCAT('ALTER TABLE marts.t ADD PRIMARY KEY (', name, ')')"
    assert read(graph(tables=[action("t", postOps=[script])])).codes == ["key-unreadable"]


def test_a_disabled_table_is_still_protected_if_it_exists(read):
    table = read(graph(tables=[action("t", disabled=True, **described({"path": ["a"], "bigqueryPolicyTags": [TAG]}))]))
    assert (table["t"].optional, table["t"].columns["a"].policy_tag) == (True, TAG)


def test_a_target_with_no_project_takes_the_default(read):
    found = read(graph(declarations=[{"target": {"schema": "raw", "name": "events_*"}}]))
    assert (found["events_*"].ref, found["events_*"].optional) == (TableRef("acme", "raw", "events_*"), True)


def test_bad_tags_are_errors_for_their_own_columns(read):
    tags = {"two": [TAG, OTHER_TAG], "bad": ["pii"], "good": [TAG]}
    columns = described(*({"path": [name], "bigqueryPolicyTags": each} for name, each in tags.items()))
    found = read(graph(tables=[action("t", **columns)]))
    assert found.codes == ["tag-conflict", "bad-tag-name"]
    assert all(column.hidden for column in found["t"].columns.values())


def test_a_key_that_dataform_drops_is_found_in_the_sqlx(write, read):
    write(
        "definitions/t.sqlx",
        """\
        config {
          description: "hidden: true", // hidden: true
          columns: {
            description: {description: "A column's {name}", hidden: true},
            hidden: "Only a name.",
            "home": {columns: {postcode: {bigqueryPolicyTag: "a/b"}, town: {hidden: false}}}
          }
        }
        SELECT 1""",
    )
    paths = ["description", "hidden", "home.postcode", "home.town"]
    found = read(graph(tables=[action("t", **described(*({"path": path.split(".")} for path in paths)))]))
    assert [(each.column, each.at.line) for each in found.findings] == [("description", 4), ("home.postcode", 6)]
    assert [column.hidden for column in found["t"].columns.values()] == [True, None, True, None]


def test_a_key_that_dataform_drops_is_found_in_javascript(write, read):
    write(
        "definitions/all.js",
        """\
        publish("open", {columns: {email: "Of a shop."}}).query(ctx => ctx.ref("shut"));
        publish("shut", {columns: {email: {
          policyTags: ["a/b"]}}});
        publish(prefix + "built", {columns: {phone: {hidden: true}}});""",
    )
    paths = {"open": "email", "shut": "email", "x_built": "phone"}
    tables = [action(name, fileName="definitions/all.js", **described({"path": [paths[name]]})) for name in paths]
    found = read(graph(tables=tables))
    assert [found[name].columns[path].hidden for name, path in paths.items()] == [None, True, True]
    assert found.codes == ["hidden-unclear"] * 2


ERROR = {"fileName": "definitions/t.sqlx", "message": "Missing dependency"}


@pytest.mark.parametrize(
    ("content", "code", "said"),
    [
        (graph(tables=[action("t")], graphErrors={"compilationErrors": [ERROR]}), "compile-error", "Missing dep"),
        ({"name": "result", "compilationErrors": [ERROR]}, "compile-error", "Missing dep"),
        ({"compilationResultActions": [], "nextPageToken": "2"}, "source-partial", "Save every page"),
        (graph(actions=[], runConfig={}), "wrong-file", "dataform run"),
        (manifest(), "wrong-file", "dbt's manifest.json"),
        ([{"compilationResultActions": [], "nextPageToken": "2"}, {"error": {}}], "source-partial", "last pages"),
        ([{"error": {}}, {"compilationResultActions": []}], "source-partial", "an error from the API"),
        ({"tables": [{"match": "t"}]}, "wrong-file", "dataform compile --json"),
        ([], "wrong-file", "dataform compile --json"),
        (json.dumps(graph())[:-4], "file-unreadable", "dataform compile --json"),
    ],
)
def test_a_partial_or_wrong_file_exits_2(write, run, content, code, said):
    write("graph.json", content)
    write("governance.yaml", "sources: [{type: dataform, path: graph.json}]")
    outcome = run("check", "--format", "json")
    assert (outcome.status, outcome.codes) == (2, [code])
    assert said in outcome.stdout


@pytest.mark.parametrize("keys", [{}, {"path": "g.json", "compilation_result": "x"}, {"compilation_result": "../x"}])
def test_a_source_names_exactly_one_graph(keys):
    with pytest.raises(InputError) as raised:
        Read("dataform", **keys)
    assert raised.value.findings[0].code.name == "config-invalid"


@settings(max_examples=200)
@given(damaged(example("dataform/graph.json")))
def test_a_damaged_graph_gives_tables_or_a_clean_error(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "damaged-graph.json"
    path.write_text(json.dumps(content))
    try:
        tables = Read("dataform", path).tables.values()
    except InputError as error:
        assert error.findings[0].code.name in ("wrong-file", "compile-error")
    else:
        assert all(isinstance(value, str) for table in tables for value in (*table.ref, *table.labels.values()))
