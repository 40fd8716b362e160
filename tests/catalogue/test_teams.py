"""Teams that share tables, targets and a DataHub, and the pull requests that they must not miss."""

import pytest

from support.datahub import OPT_IN, dataset, docs_blocks
from support.estate import rule
from support.pipelines import TAG, macros, manifest, model, source
from support.reviews import CONFIG, DBT, HIDE, MEMBERS, built, parsed
from support.stock_recipes import recipe_runner


def project(letters=f"select id from {MEMBERS}", email=HIDE, schema="marts", **keys):
    people = source("people", {"email": email})
    members = built("members", "select id, email, town from acme.raw.people", people, schema)
    return [people, members, built("letters", letters, members, schema, **keys)]


@pytest.fixture
def review(write, run):
    """The base is a checkout."""

    def review(base, head, *options, before=None, after=None):
        for root, nodes, settings in (("base/", base, before), ("", head, before if after is None else after)):
            write(f"{root}target/manifest.json", nodes if isinstance(nodes, dict) else manifest(*nodes))
            write(f"{root}governance.yaml", CONFIG | (settings or {}))
        return run("check", "--state", "base", "--format", "json", *options)

    return review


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


def test_an_exempt_column_that_starts_to_copy_a_hidden_value_is_reported(review):
    columns = {"place": {"meta": {"not_pii": "Only a town."}}}
    base, head = (project(f"select {each} as place from {MEMBERS}", columns=columns) for each in ("town", "email"))
    assert "new-exemption" in review(base, head).codes


def test_an_edit_to_a_macro_that_cannot_be_rendered_is_reported(review):
    def side(body, form):
        nodes = project(
            f"select {{{{ fields('x') }}}} from {MEMBERS}", compiled_code="select id from acme.marts.members"
        )
        nodes[-1]["depends_on"]["macros"] = ["macro.shop.fields"]
        return manifest(
            *form(nodes), macros=macros(fields="{% set rows = run_query('select 1') %}{{ rows[0][0] }}, " + body)
        )

    assert "lineage-unknown" in review(side("id", parsed), side("email as send_to", parsed)).codes


@pytest.mark.parametrize("options", [(), ("--env", "ci")])
def test_protection_that_only_production_loses_is_reported(review, options):
    def settings(**prod):
        environments = {"prod": {"datasets": ["acme.*"], **prod}, "ci": {"datasets": ["acme.marts"]}}
        return {"tables": [rule("people", hidden=True)], "environments": environments}

    after = settings(tables=[{"match": "letters", "owner": "clerk"}])
    nodes = project(email={})
    assert "protection-removed" in review(nodes, nodes, *options, before=settings(), after=after).codes


def test_a_mirror_that_leaves_the_config_is_reported(review):
    before = {"mirrors": [{"from": "marts", "to": "marts_stable"}]}
    assert "new-exemption" in review(project(), project(), before=before, after={}).codes


def test_a_change_cannot_turn_off_its_own_review(review):
    after = {"findings": {"severity": {"protection-removed": "off", "new-exemption": "off", "untagged-pii": "off"}}}
    assert "new-exemption" in review(project(), project(email={}), before={}, after=after).codes


@pytest.mark.parametrize("sql", ["select * from acme.raw.staff", None])
def test_a_renamed_model_that_leaves_its_hidden_column_behind_is_reported(review, sql):
    staff = source("staff")

    def side(name, columns):
        return [staff, built(name, sql, staff, columns=columns)] if sql else [model(name, columns, role="seed")]

    assert "protection-removed" in review(side("badges", {"ref_code": HIDE}), side("passes", None)).codes


def test_an_origin_that_stops_being_built_with_its_tag_is_reported(review):
    base, head = (
        project(
            f"select town from {MEMBERS}",
            columns={"town": {"policy_tags": [TAG]}},
            config={"persist_docs": {"columns": on}},
        )
        for on in (True, False)
    )
    assert "new-copy" in review(base, head).codes


def test_a_table_with_a_hidden_column_that_becomes_a_view_is_reported(review):
    base, head = (
        project(f"select town from {MEMBERS}", columns={"town": HIDE}, config={"materialized": kind})
        for kind in ("table", "view")
    )
    assert "protection-removed" in review(base, head).codes


def test_a_new_hook_that_copies_a_hidden_value_is_reported(review):
    hook = {"post-hook": [{"sql": "create or replace table acme.bk.copy as select * from acme.marts.members"}]}
    assert "new-copy" in review(project(), project(config=hook)).codes


@pytest.mark.parametrize("match", ["acme.marts.members", "marts.members"])
def test_a_rule_by_dataset_is_no_removal_on_another_target(review, match):
    rules = {"tables": [rule(match, "town", hidden=True)]}
    assert review(project(), project(schema="pr_7"), before=rules).codes == []


def test_a_sources_own_state_does_not_break_the_review(write, run):
    write("prod/manifest.json", manifest(*parsed(project())))
    write("target/manifest.json", manifest(*parsed(project())))
    write("governance.yaml", CONFIG | {"sources": [DBT[0] | {"state": "prod/manifest.json"}]})
    outcome = run("check", "--state", "prod", "--format", "json")
    assert outcome.status == 0, outcome.stdout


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


def test_a_new_test_that_stores_hidden_values_is_reported(review):
    nodes = project()
    sql = "select email as unique_field, count(*) as n_records from acme.marts.members group by 1"
    keys = {"schema": "audit", "relation_name": "acme.audit.unique_email", "config": {"store_failures": True}}
    test = model("unique_email", role="test", reads=[nodes[1]], compiled_code=sql, **keys)
    assert "new-copy" in review(nodes, [*nodes, test]).codes


def test_a_dev_environment_does_not_take_productions_record(deploy, hub):
    def nodes(schema, **keys):
        return [model("members", schema=schema, **keys), model("history", role="snapshot", schema="snapshots")]

    environments = {name: {"datasets": [f"acme.{name}", "acme.snapshots"]} for name in ("marts", "dev")}
    settings = {"top": {"environments": environments}, "pipeline_name": "shop"}
    deploy(nodes("marts", **OWNED), pipeline_name="shop")
    deploy(nodes("dev", **OWNED), "--env", "dev", **settings)
    deploy(nodes("marts"), "--env", "marts", **settings)
    assert hub.tags(dataset("acme.marts.members")) == set()
