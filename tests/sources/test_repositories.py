"""The sources of a Dataform repository must cover it, and agree on where its tables are."""

import os
from pathlib import Path

import pytest

from governance.sources.dfe_analytics import engine
from governance.workflow.project import load_config, load_project
from support.checking import DFE_CALL, DFE_SETTINGS, write_dfe_project
from support.estate import pasted
from support.pipelines import TAG, action, graph, target

DFE = {"type": "dfe-analytics", "path": "."}
GRAPH = {"type": "dataform", "path": "graph.json"}
TAGGED = f'columns: {{email: {{bigqueryPolicyTags: ["{TAG}"]}}}}'


@pytest.fixture
def uncovered(write):
    write("workflow_settings.yaml", DFE_SETTINGS + "vars: {stage: test}")

    def uncovered(*sources):
        write("governance.yaml", {"sources": sources})
        project = load_project(load_config(Path("governance.yaml")))
        findings = [each for each in (*project.findings, *project.unseen) if each.code.name == "source-uncovered"]
        assert len(findings) <= 1
        return [name for each in findings for name in each.details["files"]]

    return uncovered


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.sqlx", "CALL util.back_up()"),
        ("deep/a.sqlx", 'config {type: "table", columns: {type: "assertion"}}\nSELECT 1'),
        ("a.sqlx", 'config {type: live ? "table" : "assertion"}\nSELECT 1'),
        ("a.sqlx", f'config {{type: "declaration", {TAGGED}}}'),
        ("a.js", 'publish("a").query("SELECT 1")'),
        ("a.js", '["a", "b"].forEach((name) => operate(name, "CALL util.back_up()"))'),
        ("a.js", 'dataform.notebook({filename: "a.ipynb"})'),
        ("a.js", 'require("@dataform/core").session.publish("a")'),
        ("a.js", 'helpers.copy("a")'),
        ("a.js", "dataform.actions.forEach((a) => publish(`${a.proto.target.name}_copy`))"),
        ("a.js", 'require("another-package")({})'),
        ("a.js", f'declare({{name: "a", {TAGGED}}})'),
    ],
)
@pytest.mark.parametrize("sources", [[DFE], [DFE, GRAPH]])
def test_an_action_that_no_source_has_read_is_named(write, uncovered, sources, name, text):
    write("definitions/analytics.js", DFE_CALL)
    write("includes/helpers.js", "exports.copy = (name) => publish(name);")
    write("graph.json", graph(tables=[action("other")]))
    os.utime(write(f"definitions/{name}", text), (0, 0))
    assert uncovered(*sources) == [f"definitions/{name}"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("definitions/a.sqlx", '-- A check.\nconfig {\n  tags: ["a"],\n  type: "assertion"\n}\nSELECT 1'),
        ("definitions/a.sqlx", "config {type: 'declaration', name: 'a'}"),
        ("definitions/a.sqlx", 'config {"type": "test", dataset: "a"}\nSELECT 1'),
        ("definitions/a.sqlx", "\n"),
        ("definitions/.old/a.sqlx", "SELECT 1"),
        ("archive/a.sqlx", "SELECT 1"),
        ("definitions/scratch.sql", "SELECT 1"),
        ("definitions/a.js", '// publish("a")\ndeclare({name: "a"}); assert("b").query("SELECT 1");'),
        ("definitions/a.js", 'if (dataform.projectConfig.vars.stage == "live") publish("a")'),
        ("definitions/a.js", "exports.copy = (name) => publish(name);"),
        ("definitions/a.js", 'module.exports = require("another-package");'),
        ("includes/helpers.js", "exports.copy = (name) => publish(name);"),
    ],
)
def test_a_file_that_rightly_gives_no_table_is_not(write, uncovered, name, text):
    write("definitions/analytics.js", DFE_CALL)
    write(name, text)
    assert uncovered(DFE) == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.js", 'declare({name: "a"}).columns(docs.columns)'),
        ("a.js", 'declare({name: "a"}).description("Members").config({columns: docs.columns})'),
        ("a.js", 'publish("a").columns(docs.columns).query("SELECT 1")'),
        ("a.js", 'require("another-package")({columns: docs.columns})'),
        ("a.sqlx", 'config {type: "declaration", columns: docs.columns}'),
        ("a.sqlx", 'config {type: "table", ...require("includes/docs")}\nSELECT 1'),
    ],
)
def test_a_tag_that_an_include_gives_is_an_error_though_nothing_else_is_hidden(write, run, name, text):
    write("workflow_settings.yaml", DFE_SETTINGS)
    write("includes/docs.js", f"module.exports = {{{TAGGED}}};")
    write(f"definitions/{name}", text)
    write("graph.json", graph(tables=[action("other")]))
    write("governance.yaml", {"sources": [GRAPH]})
    outcome = run("check", "--format", "json")
    assert (outcome.status, outcome.codes.count("source-uncovered")) == (1, 1)


def test_a_graph_covers_its_files_whatever_their_times(write, uncovered):
    scripted = [action(name, fileName="definitions/all.js") for name in ("pr_b", "pr_c")]
    content = graph(tables=[action("renamed", fileName="definitions\\a.sqlx"), *scripted])
    content["projectConfig"] |= {"tablePrefix": "pr", "vars": {"last": "c"}}
    os.utime(write("graph.json", content), (0, 0))
    write("definitions/a.sqlx", "SELECT 1")
    write("definitions/all.js", 'publish("b"); publish(dataform.projectConfig.vars.last);')
    assert uncovered(GRAPH) == []
    write("definitions/all.js", 'publish("b"); publish("c"); publish("d");')
    write("definitions/a.sqlx", f"config {{{TAGGED}}}\nSELECT 1")
    assert uncovered(GRAPH) == ["definitions/a.sqlx", "definitions/all.js"]


def test_the_files_that_an_actions_yaml_lists_count(write, uncovered):
    listed = [
        {"table": {"filename": "a.sql"}},
        {"notebook": {"filename": "../b.ipynb"}},
        {"declaration": {"name": "c"}},
    ]
    write("definitions/shop/actions.yaml", {"actions": listed})
    write("graph.json", graph(tables=[action("a", fileName="definitions/shop/a.sql")]))
    assert uncovered(GRAPH) == ["definitions/b.ipynb"]


def test_a_call_in_another_file_than_the_sources_is_named(write, uncovered):
    write("definitions/one.js", DFE_CALL)
    write("definitions/two.js", DFE_CALL.replace('"app"', '"two"'))
    assert uncovered({**DFE, "path": "definitions/one.js"}) == ["definitions/two.js"]


def test_saved_parameters_cover_a_call_that_cannot_be_run(write, uncovered):
    write("definitions/one.js", f'require("another-package");\n{DFE_CALL}')
    write("calls.json", [{"eventSourceName": "app"}])
    assert uncovered({**DFE, "path": "calls.json"}) == []


def test_a_config_of_rules_alone_does_not_cover_the_repository_that_it_is_in(write, uncovered):
    write("definitions/a.sqlx", "SELECT 1")
    assert uncovered() == ["definitions/a.sqlx"]


@pytest.mark.parametrize(("folder", "expected"), [("out", []), ("other", ["definitions/a.sqlx"])])
def test_a_graph_covers_a_repository_unless_it_is_from_another(write, run, folder, expected):
    write_dfe_project(write, config=None, folder="pipeline")
    write("pipeline/definitions/a.sqlx", "SELECT 1")
    write("other/definitions/a.sqlx", "SELECT 2")
    write(f"{folder}/graph.json", graph(tables=[action("a")]))
    write("governance.yaml", {"sources": [{**DFE, "path": "pipeline"}, {**GRAPH, "path": f"{folder}/graph.json"}]})
    unseen = load_project(load_config(Path("governance.yaml"))).unseen
    assert [name for each in unseen for name in each.details["files"]] == expected


@pytest.mark.parametrize(("flag", "status"), [("true", 1), ("false", 0)])
def test_many_uncovered_files_are_one_error_if_anything_is_hidden(write, run, flag, status):
    write_dfe_project(write)
    parameters = DFE_CALL if status else DFE_CALL.replace(f'hiddenPolicyTagLocation: "{TAG}",', "")
    write("definitions/analytics.js", parameters.replace("hidden: true", f"hidden: {flag}").replace("email", "role"))
    for number in range(32):
        write(f"definitions/{number}.sqlx", "SELECT 1")
    outcome = run("check", "--format", "json")
    assert (outcome.status, outcome.codes.count("source-uncovered")) == (status, status)


def test_an_uncovered_file_that_is_all_that_hides_anything_is_an_error(write, run):
    write("definitions/a.sqlx", f"config {{{TAGGED}}}\nSELECT 1")
    write("graph.json", graph(tables=[action("other")]))
    write("governance.yaml", {"sources": [GRAPH]})
    outcome = run("check", "--format", "json")
    assert (outcome.status, "source-uncovered" in outcome.codes) == (1, True)


def compiled(project="acme", dataset="dataform", prefix="", **settings):
    tables = [
        {"target": {"database": project, "schema": dataset, "name": prefix + name}, "canonicalTarget": target(name)}
        for name in ("events_app", "dfe_analytics_configuration_app")
    ]
    if not settings:
        return {"compilationResultActions": [{**each, "relation": {}} for each in tables]}
    return {"projectConfig": {"defaultDatabase": "acme", "defaultSchema": "dataform", **settings}, "tables": tables[:1]}


@pytest.mark.parametrize(
    ("content", "agreeing"),
    [
        (compiled(dataset="dataform_dev", schemaSuffix="dev"), {"dataset_suffix": "dev"}),
        (compiled(project="acme_dev", databaseSuffix="dev"), {"project_suffix": "dev"}),
        (compiled(prefix="pr_", tablePrefix="pr"), {"table_prefix": "pr"}),
        (compiled(dataset="live", defaultSchema="live"), {"dataset": "live"}),
        (compiled(dataset="dataform_dev"), {"dataset_suffix": "dev"}),
    ],
)
def test_sources_that_put_a_table_in_two_places_stop_the_run(write, run, content, agreeing):
    write_dfe_project(write)
    write("graph.json", content)
    write("governance.yaml", {"sources": [DFE, GRAPH]})
    outcome = run("sync", "--format", "json")
    assert (outcome.status, outcome.codes) == (2, ["sources-disagree"])
    write("governance.yaml", {"sources": [DFE | agreeing, GRAPH]})
    assert run("check").status == 0


def test_a_teams_own_table_may_have_a_generated_tables_name(write, run):
    write_dfe_project(write)
    content = compiled(schemaSuffix="")
    content["tables"].append({"target": target("events_app", "archive")})
    write("graph.json", content)
    write("governance.yaml", {"sources": [DFE, GRAPH]})
    assert run("check").status == 0


SQLX = """-- Who rents a plot.
config {type: "incremental", description: "A } in text"}
js { const columns = ["id"].map((name) => `${name}`); }
pre_operations { DECLARE since DATE
---
SET since = CURRENT_DATE() }
SELECT ${columns.join(", ")}, * EXCEPT (email), REGEXP_EXTRACT(code, r'\\d{2}') AS town
FROM ${ref("raw", "people")} ${when(incremental(), `WHERE day > ${"since"}`)}
"""
COMPILED = {
    "query": "-- Who rents a plot.\nSELECT id, * EXCEPT (email), REGEXP_EXTRACT(code, r'\\d{2}') AS town "
    "FROM `acme.raw.people`",
    "preOps": ["DECLARE since DATE", "SET since = CURRENT_DATE()"],
}


@pytest.mark.parametrize(
    ("old", "new", "is_outdated"),
    [
        ("\n", "\r\n", False),
        ("AS town\n", "AS\n\ttown ", False),
        ("A } in text", "Other text", False),
        ("(code,", "(email,", True),
        (" EXCEPT (email)", "", True),
        ("AS town", "AS town, email", True),
        ('"people"', '"patients"', True),
        ("CURRENT_DATE()", "(SELECT MAX(born_on) FROM raw.people)", True),
        ("pre_operations", "post_operations { CALL util.back_up() }\npre_operations", True),
    ],
)
def test_a_graph_that_is_older_than_the_sql_of_a_file_does_not_cover_it(write, uncovered, old, new, is_outdated):
    write("definitions/a.sqlx", SQLX.replace(old, new))
    write("graph.json", graph(tables=[action("a", **COMPILED)]))
    assert uncovered(GRAPH) == ["definitions/a.sqlx"] * is_outdated


INCLUDE = 'module.exports = {contact: () => "%s AS contact"}'
FROM_INCLUDE = {
    "a.sqlx": 'config {type: "table"}\nSELECT ${columns.contact()} FROM ${ref("members")}',
    "b.sqlx": "js {const own = columns.contact()}\nSELECT ${when(!incremental(), own, 'x')} FROM ${ref('members')}",
    "a.js": 'publish("a").query((ctx) => `SELECT ${columns.contact()} FROM ${ctx.ref("crm", "members")}`)',
    "b.js": 'publish("a", (ctx) => `SELECT ${columns.contact()} FROM ${ctx.ref({name: "members"})}`)',
    "c.js": 'publish("a", {type: "table"}).preOps([`SELECT ${columns.contact()}`]).query("SELECT 1")',
}


@pytest.mark.parametrize("name", FROM_INCLUDE)
@pytest.mark.parametrize(("column", "is_outdated"), [("town", False), ("email", True), ("*", True)])
def test_a_graph_must_have_the_sql_that_javascript_builds(uncovered, write, name, column, is_outdated):
    file = f"definitions/{name}"
    write("includes/columns.js", INCLUDE % column)
    write(file, FROM_INCLUDE[name])
    table = action("a", type="table", fileName=file, query="SELECT town AS contact FROM `acme.crm.dev_members`")
    write("graph.json", graph(tables=[table], projectConfig={"defaultDatabase": "acme"}))
    assert uncovered(GRAPH) == [file] * is_outdated


@pytest.mark.parametrize(
    "expression",
    [
        "dataform.projectConfig.vars.stage",
        "`live_${Date.now()}`",
        "ctx.self()",
        "ctx.database() === 'acme' ? '' : 'x'",
        "ctx.self().includes('dev') ? 'x' : ''",
        "ctx.when(ctx.incremental(), 'x')",
        "nowhere.defined",
        "require('lodash')",
    ],
)
def test_what_depends_on_the_day_the_release_or_a_package_does_not_outdate_a_graph(uncovered, write, expression):
    write("definitions/a.js", f'publish("a").query((ctx) => `SELECT ${{{expression}}}`)')
    table = action("a", type="table", fileName="definitions/a.js", query="SELECT live_2020")
    write("graph.json", graph(tables=[table], projectConfig={"defaultDatabase": "acme", "vars": {"stage": "live"}}))
    assert uncovered(GRAPH) == []


@pytest.mark.parametrize(("last", "is_outdated"), [("CALL util.tidy()", False), ("CALL util.back_up()", True)])
def test_only_the_last_block_of_post_operations_is_compiled(uncovered, write, last, is_outdated):
    first = "DELETE FROM ${ref('old')} WHERE ${'done'}"
    write("definitions/a.sqlx", f"post_operations {{ {first} }}\nSELECT 1\npost_operations {{ {last} }}")
    write("graph.json", graph(tables=[action("a", type="table", query="SELECT 1", postOps=["CALL util.tidy()"])]))
    assert uncovered(GRAPH) == ["definitions/a.sqlx"] * is_outdated


def test_a_script_that_cannot_be_run_has_a_waiver_of_its_own(write, run):
    write("workflow_settings.yaml", DFE_SETTINGS)
    write("definitions/set_up.js", "require('a-package').configure()")
    write("graph.json", graph(declarations=[action("people")]))
    config = {"sources": [GRAPH], "tables": [{"match": "people", "columns": {"email": {"policy_tag": TAG}}}]}
    write("governance.yaml", config)
    [finding] = run("check", "--format", "json").findings("source-uncovered")

    write("governance.yaml", config | pasted(finding))
    assert run("check").status == 0
    write("definitions/new.sqlx", "SELECT 1")
    assert run("check").status == 1


@pytest.mark.parametrize(
    ("step", "compiled_from_it", "status"),
    [
        ("publish(`${a.proto.target.name}_copy`)", [], 1),
        ("helpers.copy(a)", [], 1),
        ("helpers.copy(a)", ["people_copy"], 0),
        ("a.tags(['daily']) /* Before we publish. */", [], 0),
    ],
)
def test_a_script_may_define_an_action_for_each_of_the_others(write, run, step, compiled_from_it, status):
    write("workflow_settings.yaml", DFE_SETTINGS)
    write("includes/helpers.js", "exports.copy = (a) => operate(`${a.proto.target.name}_copy`);")
    write("definitions/each.js", f"dataform.actions.filter((a) => a.proto.target).forEach((a) => {step});")
    operations = [action(name, fileName="definitions/each.js", queries=["SELECT 1"]) for name in compiled_from_it]
    write("graph.json", graph(declarations=[action("people")], operations=operations))
    rules = [{"match": "people", "columns": {"email": {"policy_tag": TAG}}}]
    write("governance.yaml", {"sources": [GRAPH], "tables": rules})
    outcome = run("check", "--format", "json")
    assert (outcome.status, outcome.codes.count("source-uncovered")) == (status, status)


HIDES = {"tables": [{"match": "a", "columns": {"email": {"policy_tag": TAG}}}]}
DEEP = "(function deeper() { return 1 + deeper() })()"
ENDLESS = "(() => { for (;;); })()"


def write_scripted(write, name, text, **config):
    table = action("a", type="table", fileName=f"definitions/{name}", query="SELECT 1 AS email")
    write(f"definitions/{name}", text)
    write("graph.json", graph(tables=[table], projectConfig={"defaultDatabase": "acme"}))
    write("governance.yaml", {"sources": [GRAPH], **config})


def test_a_repositorys_scripts_are_run_once(write, run, monkeypatch):
    ran, run_script = [], engine._Engine.run
    monkeypatch.setattr(engine._Engine, "run", lambda self, name: ran.append(name) or run_script(self, name))
    write_scripted(write, "a.js", 'publish("a").query("SELECT 1")', **HIDES)
    assert (run("check").status, ran) == (0, ["definitions/a.js"])


@pytest.mark.parametrize(
    ("name", "text", "limit", "named"),
    [
        ("a.sqlx", "SELECT ${1}", ("SECONDS_IN_ALL", -1), "definitions"),
        ("a.js", 'publish("a").query("SELECT 1")', ("SECONDS_IN_ALL", -1), "definitions"),
        ("a.js", 'publish("a").query("SELECT 1")', ("PARAMETER_BYTES", 1), "definitions"),
        ("a.sqlx", f"SELECT ${{{ENDLESS}}}", ("SECONDS_PER_SCRIPT", 0.1), "definitions/a.sqlx"),
        ("a.js", f'publish("a").query({ENDLESS})', ("SECONDS_PER_SCRIPT", 0.1), "definitions/a.js"),
        ("a.js", f'publish("a").query(() => {ENDLESS})', ("SECONDS_PER_SCRIPT", 0.1), "definitions/a.js"),
        ("a.sqlx", f"SELECT ${{{DEEP}}}", ("STACK_BYTES", 100_000), "definitions/a.sqlx"),
        ("a.js", f'publish("a").query(() => {DEEP})', ("STACK_BYTES", 100_000), "definitions/a.js"),
        ("a.js", 'publish("a").query(() => "a".repeat(2e7))', ("MEMORY_BYTES", 10_000_000), "definitions/a.js"),
    ],
)
def test_javascript_past_a_limit_is_an_error_if_anything_is_hidden(write, run, monkeypatch, name, text, limit, named):
    monkeypatch.setattr(engine, *limit)
    write_scripted(write, name, text)
    assert run("check").status == 0

    write_scripted(write, name, text, **HIDES)
    outcome = run("check", "--format", "json")
    [finding] = outcome.findings("source-uncovered")
    assert outcome.status == 1
    assert f"cannot be compared with {named}," in finding["message"]

    write_scripted(write, name, text, **HIDES, **pasted(finding))
    assert run("check").status == 0


def test_a_script_past_a_limit_does_not_excuse_the_others(write):
    write_scripted(write, "a.js", 'publish("a").query("SELECT phone")')
    write("definitions/_slow.js", f'publish("a").query(() => {DEEP})')
    unseen = load_project(load_config(Path("governance.yaml"))).unseen
    assert {name for each in unseen for name in each.details["files"]} == {"definitions/a.js", "definitions/_slow.js"}


def test_each_graph_is_compared_with_the_sql_of_its_own_variables(uncovered, write):
    write("definitions/a.js", 'publish("a").query(`SELECT ${dataform.projectConfig.vars.stage}`)')
    for stage in ("live", "trial"):
        table = action("a", target=target("a", stage), fileName="definitions/a.js", query=f"SELECT {stage}")
        settings = {"defaultDatabase": "acme", "vars": {"stage": stage}}
        write(f"{stage}.json", graph(tables=[table], projectConfig=settings))
    assert uncovered({**GRAPH, "path": "live.json"}, {**GRAPH, "path": "trial.json"}) == []
