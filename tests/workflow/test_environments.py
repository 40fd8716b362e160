"""One config serves every target, and a run writes only where its environment says."""

from pathlib import Path

import pytest

from governance import api
from governance.workflow.project import load_config
from support.checking import write_dfe_project
from support.datahub import docs_blocks
from support.estate import COLUMNS, PEOPLE, action, pasted, rule
from support.pipelines import TAG, graph

ENVIRONMENTS = {"prod": {"datasets": ["acme.marts*", "acme.crm"]}, "ci": {"datasets": "acme.pr_*", "datahub": None}}
PROD_COPY, CI_COPY = "acme.marts.copy", "acme.pr_7.copy"


@pytest.fixture
def target(estate):
    estate.people()

    def target(copy, **settings):
        estate.bigquery.create_table(copy, COLUMNS)
        estate.pipeline({copy: f"SELECT * FROM `{PEOPLE}`"}, declarations=[PEOPLE])
        estate.configure({**rule(PEOPLE, hidden=True), "description": copy}, environments=ENVIRONMENTS, **settings)

    return target


@pytest.mark.parametrize(
    "command",
    [
        "apply",
        "sync",
        "emit",
        "emit --out x.json",
        "plan --out p.json",
        "apply p.json",
        "rollback j.jsonl",
        "serve --no-auth --port 0",
    ],
)
def test_a_command_that_writes_must_be_told_which(estate, target, command):
    target(PROD_COPY)
    outcome = estate.run(*command.split())
    assert (outcome.status, outcome.codes, len(estate.calls)) == (2, ["bad-usage"], 0)
    assert "prod, ci" in outcome.json["findings"][0]["remedy"]


def test_the_option_wins_over_the_variable(estate, target, monkeypatch):
    target(PROD_COPY)
    assert [estate.run(command).status for command in ("check", "plan")] == [0, 1]
    monkeypatch.setenv("GOVERNANCE_ENV", "ci")
    assert (api.sync().exit_status, estate.run("sync", "--env", "prod").status) == (2, 0)


@pytest.mark.parametrize(("environments", "hint"), [(ENVIRONMENTS, 'Did you mean "prod"'), (None, "Declare it")])
def test_an_environment_that_is_not_declared_is_refused(estate, environments, hint):
    estate.configure(environments=environments)
    outcome = estate.run("sync", "--env", "Prod")
    assert (outcome.status, hint in outcome.json["findings"][0]["remedy"]) == (2, True)


def test_a_source_that_builds_elsewhere_stops_the_run(estate, target):
    target(PROD_COPY)
    outcome = estate.run("sync", "--env", "ci")
    assert (outcome.status, outcome.codes, len(estate.calls)) == (2, ["outside-environment"], 0)


def test_a_table_that_is_read_elsewhere_is_judged_and_never_written(estate, target):
    target(CI_COPY)
    before = estate.bigquery.resource(PEOPLE)
    outcome = estate.run("sync", "--env", "ci", "--allow-untag", "--allow-mass-removal")
    assert (outcome.status, outcome.codes) == (1, ["hidden-column-exposed"])
    assert (estate.bigquery.resource(PEOPLE), estate.bigquery.tags(CI_COPY)) == (before, {"email": estate.tag})
    estate.people(tags={"email": estate.tag})
    assert (estate.run("sync", "--env", "ci").status, estate.calls.writes) == (0, [])


def test_a_plan_or_a_journal_of_another_environment_is_refused(estate, target):
    target(PROD_COPY)
    estate.run("plan", "--env", "prod", "--out", "plan.json")
    assert set(estate.run("apply", "plan.json", "--env", "ci").codes) == {"outside-environment"}
    journal = estate.run("apply", "plan.json", "--env", "prod").json["journal"]
    assert (estate.run("rollback", journal, "--env", "ci", "--allow-untag").status, estate.calls.writes) == (2, [])


def test_overrides_merge_mappings_and_replace_all_else(write):
    text = """
        datahub:
          pipeline_name: shop
          env: QA
          sink: {type: datahub-rest, config: {server: "http://a", token: t}}
        tables: [{match: a}]
        environments:
          same: {datasets: a.b, datahub: {env: null, sink: {config: {server: "http://b"}}}, tables: [{match: b}]}
          file: {datasets: a.b, datahub: {sink: {type: file, config: {filename: f}}}}
          none: {datasets: a.b, datahub: null}
    """
    same, file, none = (load_config(write("governance.yaml", text), name) for name in ("same", "file", "none"))
    assert (same.datahub.pipeline_name, same.datahub.env, [each.match for each in same.tables]) == (
        "shop",
        "PROD",
        ["b"],
    )
    assert (same.datahub.sink.config, file.datahub.sink.config) == (
        {"server": "http://b", "token": "t"},
        {"filename": "f"},
    )
    assert (none.datahub.sink, same.where("tables", 0).line, file.where("tables", 0).line) == (None, 8, 6)


@pytest.mark.parametrize(
    ("setting", "line"),
    [
        ("datasets: a.b\n    tabels: []", 5),
        ("datasets: a.b\n    datahub: {env: nowhere}", 5),
        ("datasets: [analytics]", 4),
        ("datasets: [a.b.c]", 4),
        ("datasets: []", 4),
        ("datahub: null", 3),
    ],
)
@pytest.mark.parametrize("chosen", ["ci", "prod", ""])
def test_a_mistake_in_any_environment_is_refused_with_its_line(write, run, setting, line, chosen):
    write("governance.yaml", f"environments:\n  ci: {{datasets: a.b}}\n  prod:\n    {setting}\n")
    outcome = run("check", "--env", chosen, "--format", "json")
    assert (outcome.status, [each["line"] for each in outcome.findings("config-invalid")]) == (2, [line])


def test_variables_are_for_names_and_not_for_prose(write, run, monkeypatch):
    text = """
        tables:
          - {match: "${PROJECT}.${DATASET:-crm}.people", description: "Costs ${PROJECT}."}
        environments:
          dev: {datasets: "${PROJECT}.*"}
          prod: {datasets: "${ONLY_IN_PRODUCTION}.*"}
    """
    write("governance.yaml", text)
    [unset] = run("check", "--format", "json").findings("config-invalid")
    assert ("PROJECT is not set" in unset["message"], unset["line"]) == (True, 3)
    monkeypatch.setenv("PROJECT", "acme")
    [table] = load_config(Path("governance.yaml"), "dev").tables
    assert (table.match, table.description, run("check", "--env", "prod").status) == (PEOPLE, "Costs ${PROJECT}.", 2)


def test_the_documented_targets(write, monkeypatch):
    monkeypatch.setenv("USER", "dev1")
    path = write("governance.yaml", docs_blocks("environments.md", "yaml")[0])
    dev = load_config(path, "dev")
    assert (dev.environment.datasets, dev.datahub.env) == (("acme-dev.dbt_dev1*",), "DEV")


def test_a_workspace_is_protected_like_production(estate, write, monkeypatch):
    estate.sandbox.policy_tags.create_tag("Other/Hidden", name=TAG)
    names = ["acme.dataform.members_latest_app", "acme.dataform_dev1.members_latest_app"]
    for name in names:
        estate.bigquery.create_table(name, {"id": "STRING", "email": "STRING", "plan": "STRING"})
    write_dfe_project(write, config=None)
    write("governance.yaml", docs_blocks("environments.md", "yaml")[1])
    assert estate.run("sync", "--env", "workspace").status == 2
    monkeypatch.setenv("WORKSPACE", "dev1")
    assert estate.run("sync", "--env", "prod").status == 2
    assert estate.run("sync", "--env", "workspace").status == 0
    assert [estate.bigquery.tags(name) for name in names] == [{}, {"email": TAG}]


@pytest.mark.parametrize("options", [(), ("--select", "copy")])
@pytest.mark.parametrize("match", [PROD_COPY, "marts.copy", "marts.*"])
def test_a_rule_for_production_s_name_fails_a_run_that_builds_the_table_elsewhere(estate, match, options):
    estate.bigquery.create_table(PROD_COPY, COLUMNS, tags={"email": estate.tag})
    estate.bigquery.create_table(CI_COPY, COLUMNS)
    estate.pipeline({CI_COPY: "SELECT 1 AS id, 'a' AS email, 'b' AS town"})
    estate.configure(rule(match, hidden=True), environments=ENVIRONMENTS)
    outcome = estate.run("sync", "--env", "ci", *options)
    [finding] = outcome.findings("rule-misses-copy")
    assert (outcome.status, finding["table"], finding["column"]) == (1, CI_COPY, "email")

    estate.configure(*pasted(finding)["tables"], environments=ENVIRONMENTS)
    assert (estate.run("sync", "--env", "ci").status, estate.bigquery.tags(CI_COPY)) == (0, {"email": estate.tag})


@pytest.mark.parametrize(
    ("built", "exemptions"),
    [
        ({CI_COPY: "SELECT 'a' AS email", PROD_COPY: "SELECT 'a' AS email"}, []),
        ({CI_COPY: f"SELECT town AS email FROM {PROD_COPY}"}, []),
        ({CI_COPY: "SELECT 'a' AS email"}, [rule(CI_COPY, not_pii="An office's.")]),
    ],
    ids=["both are built", "it is an input", "exempt"],
)
def test_another_table_of_the_same_name_is_no_copy(estate, built, exemptions):
    estate.bigquery.create_table(PROD_COPY, COLUMNS)
    estate.bigquery.create_table(CI_COPY, {"email": "STRING"})
    estate.pipeline(built)
    estate.configure(rule(PROD_COPY, hidden=True), *exemptions)
    assert (estate.run("sync").status, estate.bigquery.tags(CI_COPY)) == (0, {})


OWN_EMAIL = "SELECT 1 AS id, 'a' AS email, 'b' AS town"


@pytest.mark.parametrize(
    ("name", "match"),
    [("jo_copy", PROD_COPY), ("marts__copy", "marts.copy"), ("copy_pr7", PROD_COPY), ("jo_copy", "copy")],
)
def test_a_rule_holds_in_a_workspace_that_renames_its_table(estate, write, name, match):
    built, source = f"acme-ci.pr_7.{name}", "acme.raw.copy"
    for each in (PROD_COPY, built, source):
        estate.bigquery.create_table(each, COLUMNS)
    table = action(built, type="table", query=OWN_EMAIL, canonicalTarget=action(PROD_COPY)["target"])
    estate.pipeline()
    write("graph.json", graph(tables=[table], declarations=[action(source)]))
    estate.configure(rule(match, hidden=True))
    assert (estate.run("sync").status, estate.bigquery.tags(built)) == (0, {"email": estate.tag})


@pytest.mark.parametrize("match", ["acme.*.*", "acme.*.c*"])
@pytest.mark.parametrize("is_built", [False, True], ids=["an input", "a snapshot in a fixed dataset"])
def test_a_glob_that_fits_one_table_fails_a_run_that_builds_the_others_elsewhere(estate, match, is_built):
    fitting = "acme.raw.customers"
    elsewhere = [f"acme-ci.pr_7.{name}" for name in ("copy", "carers", "clerks")]
    for each in (fitting, PROD_COPY, "acme.marts.carers", *elsewhere):
        estate.bigquery.create_table(each, COLUMNS)
    built = [*elsewhere, fitting] if is_built else elsewhere
    estate.pipeline(dict.fromkeys(built, OWN_EMAIL), declarations=[] if is_built else [fitting])
    estate.configure(rule(match, hidden=True))
    outcome = estate.run("sync")
    [finding] = outcome.findings("rule-misses-copy")
    assert outcome.status == 1
    assert all(f"{name}.email" in finding["message"] for name in elsewhere)


@pytest.mark.parametrize("match", ["raw.*", "raw.copy", "copy"])
def test_a_rule_for_the_inputs_says_nothing_of_what_the_pipeline_builds(estate, match):
    source, built = "acme.raw.copy", "acme.marts.stg_copy"
    estate.make(source, built)
    estate.make("acme.raw.unread", tags={"email": estate.tag})
    estate.pipeline({built: f"SELECT id, town AS email, town FROM {source}"}, declarations=[source])
    estate.configure(rule(match, hidden=True))
    assert (estate.run("sync").status, estate.bigquery.tags(built)) == (0, {})


@pytest.mark.parametrize("match", ["acme.crm.contacts", "acme.crm.*"])
def test_production_s_tables_may_be_named_like_others_that_a_rule_fits(estate, match):
    built = ["acme.marts.supplier_contacts", "acme.marts.offices"]
    estate.make(PEOPLE, *built)
    estate.make("acme.crm.contacts", tags={"email": estate.tag})
    estate.make("acme.crm.offices", columns={"id": "INT64"})
    estate.pipeline(dict.fromkeys(built, OWN_EMAIL), declarations=[PEOPLE])
    estate.configure(rule(match, hidden=True))
    assert estate.run("sync").status == 0


@pytest.mark.parametrize("options", [(), ("--select", "copy")])
@pytest.mark.parametrize("permission", ["bigquery.tables.list", "bigquery.tables.get"])
def test_a_run_fails_if_it_may_not_look_for_production_s_table(estate, permission, options):
    source = "acme.marts_raw.c"
    estate.make(source, PROD_COPY, CI_COPY)
    estate.pipeline({CI_COPY: OWN_EMAIL}, declarations=[source])
    estate.configure(rule("acme.marts*.*", hidden=True), environments=ENVIRONMENTS)
    estate.faults.deny(permission, "acme.marts" if permission.endswith("list") else PROD_COPY)
    outcome = estate.run("sync", "--env", "ci", *options)
    assert (outcome.status, "permission-denied" in outcome.codes) == (3, True)


@pytest.mark.parametrize("command", ["check", "sync"])
def test_a_glob_on_another_project_s_datasets_may_be_for_ones_that_the_account_cannot_see(estate, command):
    source, built = "acme.raw.c", "acme-ci.pr_7.copy"
    estate.make(source, built)
    estate.pipeline({built: OWN_EMAIL}, declarations=[source])
    estate.configure(rule("acme.*.*", hidden=True))
    outcome = estate.run(command)
    assert (outcome.status, [each["table"] for each in outcome.findings("rule-misses-copy")]) == (1, [built])
