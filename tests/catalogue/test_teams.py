"""Teams that share tables, targets and a DataHub."""

import pytest

from support.datahub import OPT_IN, dataset, docs_blocks
from support.estate import rule
from support.pipelines import manifest, model, source
from support.reviews import DBT
from support.stock_recipes import recipe_runner


@pytest.fixture
def deploy(write, emit):
    def deploy(nodes, *options, top=None, **settings):
        write("target/manifest.json", manifest(*nodes))
        return emit({}, *options, top={"sources": DBT, **(top or {})}, **settings)

    return deploy


@pytest.fixture
def ingest(hub, sandbox, monkeypatch, write):
    for name in ("members", "orders"):
        sandbox.bigquery.create_table(f"p.d.{name}", {"id": "INT64"})
    return recipe_runner(hub, sandbox, monkeypatch)


OWNED = {"tags": [OPT_IN], "meta": {"dc_owner_id": "clerk"}}


@pytest.mark.parametrize("name", ["shop", None])
def test_a_dev_target_with_as_many_snapshots_as_models_changes_nothing(deploy, hub, write, run, name):
    def nodes(schema):
        return [model("members", schema=schema, **OWNED), model("history", role="snapshot", schema="snapshots")]

    deploy(nodes("marts"), pipeline_name=name)
    write("target/manifest.json", manifest(*nodes("dbt_dev1")))
    outcome = run("emit", "--format", "json")
    assert (outcome.status, outcome.errors) == (1, {"datahub-other-deployment"})
    members = dataset("acme.marts.members")
    assert (hub.tags(members), hub.owners(members)) == ({OPT_IN}, {"clerk"})


def downstream():
    orders = source("orders", schema="marts")
    return [orders, model("daily_orders", schema="bi", reads=[orders], **OWNED)]


@pytest.mark.parametrize("name", ["bi", None])
def test_a_downstream_pipeline_is_not_another_deployment(deploy, hub, name):
    deploy([model(each, **OWNED) for each in ("orders", "members", "shops", "stock")])
    deploy(downstream(), pipeline_name=name)
    assert hub.tags(dataset("acme.bi.daily_orders")) == hub.tags(dataset("acme.marts.orders")) == {OPT_IN}


def test_a_downstream_pipeline_never_takes_its_upstreams_record(deploy, hub):
    deploy([model(each, **OWNED) for each in ("orders", "members", "shops", "stock")])
    deploy(downstream(), "--allow-mass-removal", pipeline_name="bi")
    assert hub.tags(dataset("acme.marts.members")) == {OPT_IN}


def test_two_unnamed_pipelines_that_share_a_packages_table_stay_apart(deploy, hub):
    for team in ("a", "b"):
        own = [model(f"{team}{n}", **OWNED) for n in range(3)]
        deploy([*own, model("dbt_run_results", schema="elementary", package_name="elementary")])
    assert hub.tags(dataset("acme.marts.a0")) == {OPT_IN}


def test_a_reader_does_not_undo_the_builders_opt_out(write, emit, hub):
    top = {"sources": DBT}
    for _ in range(2):
        write("target/manifest.json", manifest(model("members")))
        emit({"acme.marts.members": {"catalogue": False}}, top=top, pipeline_name="builder")
        write(
            "target/manifest.json", manifest(source("members", schema="marts", **OWNED), model("report", schema="bi"))
        )
        emit({}, top=top, pipeline_name="reader")
    assert hub.tags(dataset("acme.marts.members")) == set()


def test_the_transformer_marks_no_key_outside_its_environment(ingest, configure, hub, monkeypatch):
    monkeypatch.setenv("GOVERNANCE_ENV", "ci")
    configure({"members": {"primary_key": "id"}}, top={"environments": {"ci": {"datasets": "p.pr_*"}}})
    ingest("bigquery.yaml")
    assert not hub.aspect(dataset("p.d.members"), "schemaMetadata")["fields"][0].get("isPartOfKey")


def test_the_transformer_opts_out_the_last_table_that_a_rule_named(ingest, configure, hub):
    others = {"d.ord*": {"owner": "clerk"}}
    configure({"members": {"catalogue": True}, **others}, pipeline_name="shop")
    ingest("bigquery.yaml")
    assert hub.tags(dataset("p.d.members")) == {OPT_IN}
    configure(others, pipeline_name="shop")
    ingest("bigquery.yaml")
    assert hub.tags(dataset("p.d.members")) == set()


def test_two_named_rule_configs_keep_each_others_values(ingest, configure, hub):
    for rules in ({"d.mem*": {"catalogue": True}}, {"d.ord*": {"catalogue": True}}):
        configure(rules, pipeline_name=next(iter(rules)))
        ingest("bigquery.yaml")
    assert hub.tags(dataset("p.d.members")) == {OPT_IN}


def test_a_user_name_with_a_dot_does_not_break_production(write, run, monkeypatch):
    monkeypatch.setenv("USER", "first.last")
    write("governance.yaml", docs_blocks("environments.md", "yaml")[0])
    write("target/manifest.json", manifest(model("members", schema="analytics")))
    outcome = run("check", "--env", "prod", "--format", "json")
    assert outcome.status == 0, outcome.stdout


def test_an_unset_variable_does_not_lift_the_environments_limit(estate):
    estate.people()
    environments = {"prod": {"datasets": "acme.crm"}, "ci": {"datasets": "acme.pr_${PR_NUMBER}"}}
    estate.configure({"match": "acme.crm.people", "description": "New."}, environments=environments)
    estate.run("plan", "--env", "prod", "--out", "plan.json")
    outcome = estate.run("apply", "plan.json", "--env", "ci")
    assert (outcome.status, len(estate.calls.writes)) == (2, 0)


def test_a_ci_copy_of_a_model_that_a_full_name_rule_hides_is_protected(estate, write):
    estate.bigquery.create_table("acme.marts.members", {"code": "STRING"}, tags={"code": estate.tag})
    estate.bigquery.create_table("acme.pr_7.members", {"code": "STRING"})
    for folder, schema in (("prod", "marts"), ("target", "pr_7")):
        write(
            f"{folder}/manifest.json",
            manifest(model("members", schema=schema, compiled_code="select generate_uuid() as code")),
        )
    environments = {"prod": {"datasets": "acme.marts"}, "ci": {"datasets": "acme.pr_*"}}
    estate.configure(rule("acme.marts.members", "code", hidden=True), sources=DBT, environments=environments)
    outcome = estate.run("sync", "--env", "ci", "--state", "prod")
    assert (outcome.status, estate.bigquery.tags("acme.pr_7.members")) == (0, {"code": estate.tag})


def test_a_dev_environment_does_not_take_productions_record(deploy, hub):
    def nodes(schema, **keys):
        return [model("members", schema=schema, **keys), model("history", role="snapshot", schema="snapshots")]

    environments = {name: {"datasets": [f"acme.{name}", "acme.snapshots"]} for name in ("marts", "dev")}
    settings = {"top": {"environments": environments}, "pipeline_name": "shop"}
    deploy(nodes("marts", **OWNED), pipeline_name="shop")
    deploy(nodes("dev", **OWNED), "--env", "dev", **settings)
    deploy(nodes("marts"), "--env", "marts", **settings)
    assert hub.tags(dataset("acme.marts.members")) == set()
