"""With --state, the table of a renamed, moved or deleted model is tagged, on production's target alone."""

import pytest

from support.estate import rule
from support.pipelines import macros, manifest, model, source

MEMBERS, OUT = "acme.raw.members", "acme.marts.out"
SOURCE = source("members", {"email": {"meta": {"hidden": True}}})
ALL = f"SELECT * FROM {MEMBERS}"
CLEAN = "SELECT 1 id, '' email, '' town"
KEPT = [model(name, compiled_code=CLEAN) for name in ("a", "b")]


def built(name="out", sql=ALL, reads=(SOURCE,), **keys):
    return model(name, reads=reads, compiled_code=sql, **keys)


def edited(**config):
    return built(config=config, unrendered_config=config, **config)


@pytest.fixture
def sync(estate, write):
    estate.make(MEMBERS, "acme.marts.a", "acme.marts.b")

    def run(before, after, *rules, **sections):
        write("prod/manifest.json", manifest(SOURCE, *KEPT, *before))
        estate.dbt(SOURCE, *after, **sections)
        estate.configure(*rules)
        return estate.run("sync", "--state", "prod")

    return run


@pytest.mark.parametrize("now", [[], [built("customers")], [edited(alias="customers")], [edited(schema="core")]])
def test_its_table_takes_only_tags(estate, sync, now):
    estate.make(OUT, "acme.marts.customers", "acme.core.out")
    outcome = sync([built(description="Ours.")], [*KEPT, *now])
    assert (outcome.status, list(estate.bigquery.tags(OUT))) == (0, ["email"])
    assert "description" not in estate.bigquery.resource(OUT)


def test_what_it_hid_stays_hidden(estate, sync):
    estate.make(OUT)
    assert sync([built(sql=CLEAN, columns={"town": {"meta": {"hidden": True}}})], KEPT).status == 0
    assert list(estate.bigquery.tags(OUT)) == ["town"]


def test_what_was_exempt_stays_so(estate, sync):
    estate.make(OUT)
    assert sync([built(columns={"email": {"meta": {"not_pii": "A shop's."}}})], KEPT).status == 0
    assert estate.bigquery.tags(OUT) == {}


def test_values_are_followed_through_a_view_that_has_gone(estate, sync):
    estate.make(OUT, columns={"contact": "STRING"})
    view = built("v", f"SELECT email contact FROM {MEMBERS}", config={"materialized": "view"})
    assert sync([view, built(sql="SELECT * FROM acme.marts.v", reads=[view])], KEPT).status == 0
    assert list(estate.bigquery.tags(OUT)) == ["contact"]


@pytest.mark.parametrize(("tables", "errors"), [([OUT], {"lineage-unknown"}), ([], set())])
def test_one_with_no_sql_is_an_error_until_its_table_is_dropped(estate, sync, tables, errors):
    estate.make(*tables)
    assert sync([built(language="python")], KEPT).errors == errors


def test_a_dropped_table_is_not_missed(sync):
    assert sync([built(columns={"town": {"meta": {"hidden": True}}})], KEPT, rule(MEMBERS, hidden=True)).codes == []


def test_a_table_that_has_become_a_source_is_someone_elses(estate, sync):
    estate.make(OUT)
    assert (sync([built()], [*KEPT, source("out", schema="marts")]).status, estate.bigquery.tags(OUT)) == (0, {})


@pytest.mark.parametrize("target", ["a dataset", "one dataset of two", "a prefix", "only new models"])
def test_another_target_leaves_it(estate, sync, target):
    estate.make(OUT, "acme.dev.a", "acme.dev.b", "acme.marts.dev_a", "acme.marts.dev_b")
    fixed = [model(name, compiled_code=CLEAN, config={"schema": "marts"}) for name in "xyz"]
    in_dev = [each | {"schema": "dev"} for each in KEPT]
    now = {
        "a dataset": in_dev,
        "one dataset of two": [*in_dev, *fixed],
        "a prefix": [each | {"alias": f"dev_{each['name']}"} for each in KEPT],
        "only new models": [model("new", compiled_code=CLEAN, alias="dev_a")],
    }[target]
    naming = macros(generate_alias_name="{{ target.name }}_{{ table }}") if now[0]["alias"] == "dev_a" else {}
    sync([built(), *fixed], now, macros=naming)
    assert OUT not in {call.table for call in estate.calls}
