import pytest

from support.estate import pasted, rule
from support.lineage import Result, table

LIVE = [
    table("ev_20240101", "id"),
    table("ev_20240102", "id ip"),
    table("other_20240101", "id ip"),
]
FAMILY = "acme.web.ev_*"
SHARDS = {"ev_20240101", "ev_20240102"}


@pytest.mark.parametrize("name", ["ev_*", "ev_20240101"])
def test_each_shard_is_declared_as_its_family(name):
    result = Result([table(name, "ip!", description="Hits.")], LIVE)
    shard = result["ev_20240102"]
    assert (result.names, result.hidden("ev_20240102"), result.codes) == (SHARDS, {"ip"}, [])
    assert (shard.description, shard.column("ip").optional) == ("Hits.", True)


@pytest.mark.parametrize("name", ["ev_*", "ev_20240101"])
def test_one_new_shard_is_repaired_without_listing(name):
    result = Result([table(name, "ip!")], LIVE, select=["p.d.ev_20240102"])
    assert (result.names, result.hidden("ev_20240102")) == ({"ev_20240102"}, {"ip"})
    assert (result.live.seen, result.live.listings) == ({"ev_20240102"}, [])


def test_a_shard_declared_by_name_keeps_its_family_s_tags():
    result = Result([table("ev_*", "ip!"), table("ev_20240102", description="The outage.")], LIVE)
    assert (result.hidden("ev_20240102"), result["ev_20240102"].description) == ({"ip"}, "The outage.")


@pytest.mark.parametrize("start", ["", "CREATE TABLE d.ev_20240101 AS "])
def test_a_shard_inherits_as_the_declared_one_does(start):
    declared = [table("people", "mail!"), table("ev_20240101", sql=f"{start}SELECT 1 id, mail ip FROM d.people")]
    for select in ([], ["people"], ["p.d.ev_20240102"]):
        assert Result(declared, LIVE, select=select).hidden("ev_20240102") == {"ip"}


def test_a_wildcard_query_takes_a_tag_from_any_shard():
    live = [table("ev_20240101", "ip!"), table("ev_20240102", "ip"), table("out", "ip")]
    result = Result([table("out", sql="SELECT ip FROM `p.d.ev_*`")], live)
    assert (result.names, result.hidden("out"), result.codes) == ({"out"}, {"ip"}, [])


def test_a_selected_shard_brings_the_readers_of_its_wildcard():
    declared = [table("ev_*", "ip!"), table("out", sql="SELECT ip FROM `p.d.ev_*`")]
    result = Result(declared, LIVE, select=["p.d.ev_20240102"])
    assert (result.names, result.hidden("out")) == ({"ev_20240102", "out"}, {"ip"})


def test_any_other_table_under_a_wildcard_takes_only_its_tags():
    live = [table("ev_eu", "ip")]
    result = Result([table("ev_*", "ip!", description="Hits.")], live)
    assert (result.hidden("ev_eu"), result["ev_eu"].description) == ({"ip"}, None)
    assert Result([table("ev_20240101", "ip!")], live).names == {"ev_20240101"}


def test_a_wildcard_has_the_columns_of_all_its_tables():
    live = [table("ev_20240101", "id ip!"), table("ev_summary", "id"), table("out", "id ip")]
    assert Result([table("out", sql="SELECT * FROM `p.d.ev_*`")], live).hidden("out") == {"ip"}


def test_a_wildcard_is_a_table_only_offline():
    family = [table("gone_*", "ip!")]
    assert Result(family).names == {"gone_*"}
    result = Result(family, LIVE)
    assert (result.names, result.codes) == (set(), ["shards-missing"])


def test_shards_are_mirrored():
    live = [table(f"a_{kind}.ev_20240101", "ip") for kind in ("live", "stable")]
    result = Result([table("a_live.ev_*", "ip!")], live, mirrors=[{"from": "*_live", "to": "*_stable"}])
    assert (result.names, result.codes) == ({"a_live.ev_20240101", "a_stable.ev_20240101"}, [])
    assert result.hidden("a_stable.ev_20240101") == {"ip"}


def make_shards(estate, *schemas):
    for day, columns in enumerate(schemas, 1):
        estate.make(f"acme.web.ev_2026010{day}", columns={"id": "INT64", **dict.fromkeys(columns.split(), "STRING")})
    estate.pipeline(declarations=[FAMILY])


@pytest.mark.parametrize("schemas", [("email", "mail", "mail"), ("mail", "email"), ("email town", "town", "mail town")])
def test_a_hidden_column_that_a_shard_may_have_under_another_name_is_one_error(estate, schemas):
    make_shards(estate, *schemas)
    estate.configure(rule(FAMILY, hidden=True))
    outcome = estate.run("sync")
    [finding] = outcome.findings("hidden-column-missing")
    assert (outcome.status, finding["column"]) == (1, "mail")

    estate.configure(rule(FAMILY, hidden=True), rule(FAMILY, "mail", not_pii="The kind of mailshot."))
    assert estate.run("sync").status == 0

    estate.configure(rule(FAMILY, hidden=True), *pasted(finding)["tables"])
    assert estate.run("sync").status == 0
    assert list(estate.bigquery.tags(f"acme.web.ev_2026010{len(schemas)}")) in (["mail"], ["email"])


@pytest.mark.parametrize("schemas", [("town", "town email"), ("email", "email town", "town"), ("email town", "")])
def test_shards_may_gain_and_lose_columns(estate, schemas):
    make_shards(estate, *schemas)
    estate.configure(rule(FAMILY, hidden=True))
    assert estate.run("sync").status == 0
