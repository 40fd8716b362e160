"""Runs on real dbt and Dataform output, in any order, leave production as one full production run does."""

import os
from random import Random
from typing import NamedTuple

import pytest

from deployments.choir import DATAFORM, DBT, Build
from deployments.warehouse import ENVIRONMENTS, Warehouse
from support.datahub import OPT_IN, dataset, field_tags
from support.pipelines import TAG

BUILDS = {
    "dbt": [DBT[name] for name in ("prod", "prod-members", "prod-contacts", "dev", "ci")],
    "dataform": list(DATAFORM.values()),
}
# With no DataHub settings of their own, all three write to one DataHub, as PROD.
SHARING = {name: {"datasets": each["datasets"]} for name, each in ENVIRONMENTS.items()}
SETTINGS = {
    "environments": {"environments": ENVIRONMENTS, "pipeline_name": "choir"},
    "environments-unnamed": {"environments": SHARING},
    "named": {"pipeline_name": "choir"},
    "unnamed": {},
}
SEEDS = range(int(os.environ.get("DEPLOYMENT_SEEDS", "1")))


class Step(NamedTuple):
    build: Build
    rebuilds: bool
    command: str
    state: bool
    select: str | None

    @property
    def has_all_sql(self):
        return self.state or not self.build.is_partial

    def __str__(self):
        options = " --state" * self.state + f" --select {self.select}" * bool(self.select)
        return f"{self.build.name}: {'rebuild, ' * self.rebuilds}{self.command}{options}"


def random_steps(random, builds):
    """Each build at least once."""
    for build in random.choices(builds, k=2) + random.sample(builds, len(builds)):
        yield Step(
            build,
            rebuilds=random.random() < 0.5,
            command=random.choice(["sync", "sync", "emit"]),
            state=build.tool == "dbt" and random.random() < 0.5,
            select=random.choice([None, None, None, "members", "contacts", "mailing_list", "signups"]),
        )


@pytest.fixture
def warehouse(sandbox, write, run):
    return Warehouse(sandbox, write, run)


def one_full_run(warehouse):
    assert warehouse.run("sync", warehouse.production).status == 0
    return warehouse.in_bigquery(), warehouse.in_datahub()


def take(step, warehouse):
    """Run it, and check what holds whatever state production is in."""
    print(step)
    before = warehouse.in_bigquery()
    outcome = warehouse.run(step.command, step.build, *["--select", step.select] * bool(step.select), state=step.state)
    assert outcome.status in (0, 1), outcome.stdout
    if warehouse.environments and step.build.target != "prod":
        assert warehouse.in_bigquery() == before
    if step.command == "sync" and not step.select and (step.has_all_sql or outcome.status == 0):
        assert warehouse.readable(step.build) == []
    return outcome


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("tool", BUILDS)
def test_no_sequence_of_runs_changes_production(warehouse, tool, settings, seed):
    production, *others = BUILDS[tool]
    with warehouse.fresh(production, **SETTINGS[settings]):
        bigquery, datahub = one_full_run(warehouse)
        for build in others:
            if build.target != "prod":
                build.create_tables(warehouse.bigquery)
        wiped = set()
        for step in random_steps(Random(f"{tool} {settings} {seed}"), BUILDS[tool]):
            is_production = step.build.target == "prod"
            if step.rebuilds:
                step.build.create_tables(warehouse.bigquery)
            if step.rebuilds and is_production:
                wiped |= set(map(step.build.table, step.build.models))

            outcome = take(step, warehouse)

            if is_production and step.command == "sync" and step.has_all_sql and not step.select:
                wiped.clear()
            changed = {name for name, table in warehouse.in_bigquery().items() if table != bigquery[name]}
            assert changed <= wiped
            assert warehouse.in_datahub() == datahub
            if step.has_all_sql and not (wiped or step.select):
                is_recognised = is_production or warehouse.environments
                assert outcome.errors == (set() if is_recognised else {"datahub-other-deployment"})
                assert outcome.status == (0 if is_recognised else 1)
        assert one_full_run(warehouse) == (bigquery, datahub)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("settings", ["environments", "environments-unnamed"])
@pytest.mark.parametrize("tool", BUILDS)
def test_runs_that_come_before_productions_first_leave_no_trace(warehouse, tool, settings, seed):
    production = BUILDS[tool][0]
    with warehouse.fresh(production, **SETTINGS[settings]):
        expected = one_full_run(warehouse)
    with warehouse.fresh(production, **SETTINGS[settings]):
        steps = random_steps(Random(f"first {tool} {settings} {seed}"), BUILDS[tool])
        for step in [step for step in steps if step.build != production or step.select][:5]:
            step.build.create_tables(warehouse.bigquery)
            take(step, warehouse)
        assert one_full_run(warehouse) == expected


@pytest.mark.parametrize("tool", BUILDS)
def test_a_full_run_sets_what_the_sequences_compare(warehouse, tool):
    production = BUILDS[tool][0]
    with warehouse.fresh(production, ENVIRONMENTS):
        bigquery, datahub = one_full_run(warehouse)
    members, mailing_list = dataset("acme.choir.members"), dataset("acme.choir.mailing_list")
    assert warehouse.readable(production) == []
    assert bigquery["acme.raw.signups"]["description"] == "One row for each form that was sent in."
    assert "secretary" in warehouse.hub.owners(members)
    assert OPT_IN in warehouse.hub.tags(members)
    assert field_tags(warehouse.hub, mailing_list) == {"email": {"Hidden"}}
    assert len(datahub[mailing_list]["upstreamLineage"]["fineGrainedLineages"]) == 2


@pytest.mark.parametrize("build", [DBT["dev"], DBT["ci"], DATAFORM["dev"]], ids=["dbt-dev", "dbt-ci", "dataform"])
def test_a_branchs_new_copy_is_tagged(warehouse, build):
    with warehouse.fresh(BUILDS[build.tool][0], ENVIRONMENTS):
        one_full_run(warehouse)
        build.create_tables(warehouse.bigquery)
        outcome = warehouse.run("sync", build, state=build.is_partial)
    assert (outcome.status, outcome.json["findings"]) == (0, [])
    assert warehouse.bigquery.tags(build.table("mailing_list")) == {"email": TAG, "send_to": TAG}


@pytest.mark.parametrize("state", [True, False])
def test_a_deferred_build_does_not_trust_a_table_that_production_has_just_rebuilt(warehouse, state):
    with warehouse.fresh(DBT["prod"], ENVIRONMENTS):
        one_full_run(warehouse)
        DBT["prod-members"].create_tables(warehouse.bigquery)
        DBT["ci"].create_tables(warehouse.bigquery)
        outcome = warehouse.run("sync", DBT["ci"], state=state)
    assert outcome.status == 1
    assert warehouse.bigquery.tags("acme.choir.members") == {}
    if state:
        assert warehouse.readable(DBT["ci"]) == []
        assert [each["table"] for each in outcome.findings("hidden-column-exposed")] == ["acme.choir.members"]
    else:
        assert "--state" in outcome.findings("lineage-unknown")[0]["remedy"]


def test_a_view_keeps_what_it_inherited_through_a_rebuilt_model_with_no_sql(warehouse):
    with warehouse.fresh(DBT["prod"]):
        _, datahub = one_full_run(warehouse)
        DBT["prod"].create_tables(warehouse.bigquery)
        assert warehouse.run("sync", DBT["prod-contacts"]).errors == {"lineage-unknown"}
        assert warehouse.in_datahub() == datahub


def test_deploying_only_what_changed_equals_a_full_deploy(warehouse):
    results = []
    for build in (DBT["merged"], DBT["merged-modified"]):
        with warehouse.fresh(DBT["prod"], ENVIRONMENTS):
            one_full_run(warehouse)
            build.create_tables(warehouse.bigquery)
            assert warehouse.run("sync", build, state=build.is_partial).status == 0
            results.append((warehouse.in_bigquery(), warehouse.in_datahub()))
    assert results[0] == results[1]
    assert warehouse.readable(DBT["merged"]) == []
    assert warehouse.in_bigquery()["acme.raw.signups"]["description"] == "Draft wording from a branch."


def test_a_full_run_still_removes_the_lineage_of_a_dropped_column(warehouse):
    with warehouse.fresh(DBT["merged"]):
        one_full_run(warehouse)
        assert "send_to" in str(warehouse.hub.aspect(dataset("acme.choir.contacts"), "upstreamLineage"))
        DBT["prod"].create_tables(warehouse.bigquery)
        assert warehouse.run("sync", DBT["prod"]).status == 0
        assert "send_to" not in str(warehouse.hub.aspect(dataset("acme.choir.contacts"), "upstreamLineage"))
