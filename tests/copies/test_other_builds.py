"""A model's exemptions hold in the job history of every target that builds it."""

import pytest

from support.analysts import Analysts
from support.pipelines import macros, source
from support.reviews import HIDE, built

ENVIRONMENTS = {"prod": {"datasets": ["acme.marts", "acme.crm"]}, "ci": {"datasets": "acme.pr_*"}}
TABLE = {"materialized": "table"}
MEMBERS_SQL = "select id, email, substr(email, 1, 1) as initial from acme.crm.people"
FROM_DBT = '/* {"app": "dbt", "dbt_version": "1.11.17", "node_id": "model.shop.members"} */\n'
PREFIXING = macros(generate_alias_name="{{ table if target.name == 'prod' else 'ci_' ~ table }}")


def members_in(schema, **keys):
    people = source("people", {"email": HIDE}, schema="crm")
    columns = {"initial": {"meta": {"not_pii": "One letter."}}}
    return [people, built("members", MEMBERS_SQL, people, schema, columns=columns, config=TABLE, **keys)]


@pytest.fixture
def dbt_builds(estate):
    analysts = Analysts(estate)

    def dbt_builds(*tables):
        for table in tables:
            estate.bigquery.create_dataset(table.rpartition(".")[0])
            analysts.run(f"{FROM_DBT}create or replace table {table} as ({MEMBERS_SQL})")

    return dbt_builds


def sync(estate, nodes, *options, rules=(), environments=ENVIRONMENTS, **sections):
    estate.dbt(*nodes, **sections)
    estate.configure(*rules, environments=environments, copies={"projects": ["acme"]})
    return estate.run("sync", *options)


KEY = [{"match": "acme.marts.members", "primary_key": "id"}]


def test_a_dev_run_does_not_tag_a_column_that_production_exempts(estate, dbt_builds):
    dbt_builds("acme.marts.members")
    assert sync(estate, members_in("marts"), rules=KEY, environments=None).status == 0
    dbt_builds("acme.dbt_dev.members")
    sync(estate, members_in("dbt_dev"), rules=KEY, environments=None)
    assert set(estate.bigquery.tags("acme.marts.members")) == {"email"}


def test_a_ci_run_does_not_fail_on_a_column_that_production_exempts(estate, dbt_builds):
    dbt_builds("acme.marts.members")
    assert sync(estate, members_in("marts"), "--env", "prod", rules=KEY).status == 0
    dbt_builds("acme.pr_7.members")
    assert sync(estate, members_in("pr_7"), "--env", "ci", rules=KEY).errors == set()


def test_an_exemption_holds_in_another_pull_request_s_build(estate, dbt_builds):
    dbt_builds("acme.marts.members")
    assert sync(estate, members_in("marts"), "--env", "prod").status == 0
    dbt_builds("acme.pr_7.members")
    assert sync(estate, members_in("pr_7"), "--env", "ci").status == 0
    dbt_builds("acme.pr_8.members")
    assert sync(estate, members_in("pr_8"), "--env", "ci").errors == set()


def test_an_exemption_holds_in_a_build_that_a_naming_macro_prefixes(estate, dbt_builds):
    dbt_builds("acme.marts.members")
    assert sync(estate, members_in("marts"), "--env", "prod", macros=PREFIXING).status == 0
    dbt_builds("acme.pr_7.ci_members")
    assert sync(estate, members_in("pr_7", alias="ci_members"), "--env", "ci", macros=PREFIXING).status == 0
    assert sync(estate, members_in("marts"), "--env", "prod", macros=PREFIXING).errors == set()
