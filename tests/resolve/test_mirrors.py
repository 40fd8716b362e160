import pytest
from pydantic import ValidationError

from governance.findings import InputError
from governance.model import Owner
from support.estate import rule
from support.lineage import STRICT, Result, ref, table
from support.pipelines import TAG

MIRROR = {"from": "*_live", "to": "*_stable"}
ORIGIN = table(
    "app_live.main",
    "id client.ip!",
    says={"id": {"description": "Its key."}, "client": {"description": "The sender."}},
    description="Pings.",
    owners=(Owner("data-platform"),),
    catalogue=True,
    primary_key=("id",),
)
COLUMNS = "id client.ip client.os"
LIVE = [table("app_live.main", COLUMNS), table("app_stable.main", COLUMNS)]


@pytest.mark.parametrize("live", [LIVE, LIVE[1:], []], ids=["both", "twin only", "offline"])
def test_a_twin_takes_all_but_keys(live):
    result = Result([ORIGIN], live, mirrors=[MIRROR])
    twin = result["app_stable.main"]
    assert (result.tags("app_stable.main"), result.codes) == ({"client.ip": TAG}, [])
    assert (twin.description, twin.owners, twin.catalogue) == ("Pings.", ORIGIN.owners, True)
    assert (twin.upstreams, twin.primary_key) == ((ORIGIN.ref,), None)
    assert [twin.column(path).description for path in ("id", "client")] == ["Its key.", "The sender."]
    assert [str(source.column) for source in twin.column("id").sources] == ["p.app_live.main.id"]


def test_an_origin_that_exists_only_in_bigquery():
    labels = {"governance_owner": "data-platform", "governance_technical_owner": "ops", "cost": "x"}
    origin = table("web_live.t", "ip!", says={"ip": {"description": "Address."}}, description="Hits.", labels=labels)
    live = [origin, table("web_stable.t", "ip"), table("web_stable.alone", "ip"), table("web_live.new", "ip!")]
    result = Result([], live, mirrors=[{**MIRROR, "project": "p"}])
    twin = result["web_stable.t"]
    assert (result.names, result.hidden("web_stable.t")) == ({"web_stable.t"}, {"ip"})
    assert (twin.description, twin.column("ip").description) == ("Hits.", "Address.")
    assert (twin.owners, twin.labels) == ((Owner("data-platform"), Owner("ops", "technical")), {})


def test_an_owner_label_is_read_as_the_owner_that_the_config_knows():
    owner = Owner("Data.Platform@example.org")
    live = [table("a_live.t", "x", labels={"governance_owner": "data_platform_example_org"}), table("a_stable.t", "x")]
    assert Result([table("other", owners=(owner,))], live, mirrors=[MIRROR])["a_stable.t"].owners == (owner,)


def test_text_that_is_only_in_bigquery_replaces_none():
    live = [table("a_live.t", "x", description="Theirs."), table("a_stable.t", "x", description="Ours.")]
    assert Result([], live, mirrors=[{**MIRROR, "project": "p"}])["a_stable.t"].description is None


def test_what_the_twin_declares_wins():
    result = Result([ORIGIN, table("app_stable.main", "client.ip!!", description="Daily.")], LIVE, mirrors=[MIRROR])
    assert (result.tags("app_stable.main"), result["app_stable.main"].description) == ({"client.ip": STRICT}, "Daily.")


def test_a_hidden_record_covers_a_field_that_only_the_twin_has():
    live = [table("a_live.t", "r.x"), table("a_stable.t", "r.x r.old")]
    assert Result([table("a_live.t", "r!")], live, mirrors=[MIRROR]).hidden("a_stable.t") == {"r.x", "r.old"}


def test_tags_flow_into_the_origin_and_on_from_the_twin():
    declared = [table("a_live.t", sql="SELECT mail FROM d.people"), table("out", sql="SELECT mail FROM a_stable.t")]
    live = [table("people", "mail!"), table("a_live.t", "mail"), table("a_stable.t", "mail")]
    for select in ([], ["a_live.t"], ["out"]):
        assert Result(declared, live, mirrors=[MIRROR], select=select).hidden("out") == {"mail"}


@pytest.mark.parametrize(
    ("settings", "twins"),
    [
        ({}, "one two"),
        ({"tables": "one"}, "one"),
        ({"exclude": ["a_stable.t*"]}, "one"),
        ({"tables": ["a_live.two"]}, "two"),
    ],
)
def test_named_tables_or_all_less_exclusions(settings, twins):
    live = [table(f"a_{kind}.{name}", "x") for kind in ("live", "stable") for name in ("one", "two")]
    result = Result([], live, mirrors=[{**MIRROR, "project": "p", **settings}])
    assert result.names == {f"a_stable.{name}" for name in twins.split()}


def test_one_twin_is_repaired_without_reading_other_tables():
    result = Result([ORIGIN, table("other")], LIVE, mirrors=[MIRROR], select=["p.app_stable.main"])
    assert (list(result.tables), result.hidden("app_stable.main")) == ([ref("app_stable.main")], {"client.ip"})
    assert result.live.seen == {"main"}


def test_patterns_that_match_their_own_results_end():
    live = [table("a.t", "x!"), table("a_copy.t", "x"), table("a_copy_copy.t", "x")]
    for select in ([], ["p.a.t"]):
        result = Result([table("a.t")], live, mirrors=[{"from": "*", "to": "*_copy"}], select=select)
        assert result.hidden("a_copy_copy.t") == {"x"}
    assert Result([table("a.t")], live, mirrors=[{"from": "*_copy", "to": "*"}]).codes == ["tag-undeclared"]


def test_a_mirror_that_pairs_nothing_is_reported():
    assert Result([ORIGIN], LIVE, mirrors=[{"from": "*_live", "to": "*_stabel"}]).codes == ["mirror-unmatched"]


def test_a_mirror_needs_a_project():
    with pytest.raises(InputError, match="no project"):
        Result([], LIVE, mirrors=[MIRROR])


@pytest.mark.parametrize(("origin", "twin"), [("*_live", "stable"), ("a", "A"), ("p.*_a", "p.*_b"), ("*_*", "*")])
def test_patterns_that_cannot_pair_are_refused(origin, twin):
    with pytest.raises(ValidationError):
        Result([ORIGIN], mirrors=[{"from": origin, "to": twin}])


@pytest.mark.parametrize(("match", "gone"), [("raw.ev_*", "ev_20260101"), ("raw.*", "people")])
def test_a_mirror_table_that_has_outlived_its_origin_is_tagged(estate, match, gone):
    estate.make("acme.raw.ev_20260102", "acme.archive.ev_20260102", f"acme.archive.{gone}")
    estate.pipeline(declarations=["acme.raw.ev_*"])
    estate.configure(rule(match, hidden=True), mirrors=[{"from": "raw", "to": "archive"}])
    assert estate.run("sync").status == 0
    assert estate.bigquery.tags(f"acme.archive.{gone}") == {"email": estate.tag}


@pytest.mark.parametrize("dataset", ["app_stable", "gone_stable"])
def test_it_takes_nothing_else_and_loses_nothing(estate, dataset):
    orphan, labels = f"acme.{dataset}.old", {"governance_owner": "archive"}
    estate.make("acme.app_live.people", "acme.app_stable.people")
    estate.make(orphan, labels=labels)
    estate.configure(rule("*_live.*", hidden=True), mirrors=[{"from": "*_live", "to": "*_stable", "project": "acme"}])
    assert estate.run("sync").status == 0
    assert (estate.bigquery.tags(orphan), estate.bigquery.resource(orphan)["labels"]) == ({"email": estate.tag}, labels)


def test_a_glob_for_mirrors_is_not_taken_for_a_typo_or_for_another_target_s(estate):
    estate.make("acme.app_live.people", "acme.app_stable.people", "acme.marts.people")
    estate.make("acme.app_live.orders", "acme.app_stable.orders", columns={"id": "INT64"})
    estate.pipeline({"acme.marts.people": "SELECT 1 AS id, 'office' AS email, 'b' AS town"})
    estate.configure(rule("*_live.*", hidden=True), mirrors=[{"from": "*_live", "to": "*_stable"}])
    commands = (["check"], ["sync"], ["sync", "--select", "orders"], ["sync", "--select", "marts.people"])
    assert [estate.run(*each).status for each in commands] == [0, 0, 0, 0]


@pytest.mark.parametrize(("other", "is_error"), [("STRING", True), ("DATE", False)])
def test_a_mirror_table_may_have_a_hidden_column_under_another_name(estate, other, is_error):
    estate.make("acme.raw.members", "acme.raw.towns", "acme.bk.towns")
    estate.configure(rule("acme.raw.members", hidden=True), mirrors=[{"from": "raw", "to": "bk"}])
    estate.run("plan", "--out", "plan.json")
    estate.make("acme.bk.members", columns={"id": "INT64", "town": "STRING", "other": other})
    assert estate.run("apply", "plan.json").status == int(is_error)
    assert estate.run("sync").errors == ({"lineage-unknown"} if is_error else set())
