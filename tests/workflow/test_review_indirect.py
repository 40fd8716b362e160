"""`check --state` reports a change that exposes a value indirectly, as through a macro, a hook or the config."""

import pytest

from support.estate import rule
from support.pipelines import TAG, macros, manifest, model, source
from support.reviews import CONFIG, DBT, HIDE, MEMBERS, built, parsed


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


def test_a_new_test_that_stores_hidden_values_is_reported(review):
    nodes = project()
    sql = "select email as unique_field, count(*) as n_records from acme.marts.members group by 1"
    keys = {"schema": "audit", "relation_name": "acme.audit.unique_email", "config": {"store_failures": True}}
    test = model("unique_email", role="test", reads=[nodes[1]], compiled_code=sql, **keys)
    assert "new-copy" in review(nodes, [*nodes, test]).codes
