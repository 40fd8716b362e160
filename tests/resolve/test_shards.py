import pytest

from support.estate import pasted, rule, waiver
from support.lineage import Result, table
from support.repairs import is_protected_after_repair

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


def make_shard(estate, suffix, columns):
    name = f"acme.web.ev_{suffix}"
    estate.make(name, columns={"id": "INT64", **dict.fromkeys(columns.split(), "STRING")})
    return name


def make_shards(estate, *schemas):
    for day, columns in enumerate(schemas, 1):
        make_shard(estate, f"2026010{day}", columns)
    estate.pipeline(declarations=[FAMILY])


@pytest.mark.parametrize(
    "schemas",
    [
        ("email", "mail", "mail"),
        ("mail", "email"),
        ("email town", "town", "mail town"),
        ("email", "email mail", "mail"),
    ],
)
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


@pytest.mark.parametrize("schemas", [("town", "town email"), ("email", "email town"), ("email town", "")])
def test_shards_may_gain_and_lose_columns(estate, schemas):
    make_shards(estate, *schemas)
    estate.configure(rule(FAMILY, hidden=True))
    assert estate.run("sync").status == 0


@pytest.mark.parametrize("suffixes", ["202601 202602", "2026_01_01 2026_01_02", "20260101 intraday_20260102", "eu us"])
def test_any_table_under_a_wildcard_is_compared(estate, suffixes):
    for suffix, columns in zip(suffixes.split(), ["email", "mail"], strict=True):
        make_shard(estate, suffix, columns)
    estate.pipeline(declarations=[FAMILY])
    estate.configure(rule(FAMILY, hidden=True))
    assert estate.run("sync").errors == {"hidden-column-missing"}


@pytest.mark.parametrize(("suffix", "columns"), [("summary", "label region"), ("users_20260101", "email plan tier")])
def test_but_not_another_kind_of_table(estate, suffix, columns):
    make_shards(estate, "email town street road", "town street road")
    make_shard(estate, suffix, columns)
    estate.configure(rule(FAMILY, hidden=True))
    assert estate.run("sync").errors == set()


@pytest.mark.parametrize("how", ["select", "serve", "saved plan"])
@pytest.mark.parametrize(
    ("before", "columns", "is_safe"),
    [
        (["email"], "mail", False),
        (["email", "email mail"], "mail", False),
        (["email town"], "town", True),
        (["email"], "email town", True),
    ],
)
def test_one_new_shard_is_compared_with_its_family(estate, how, before, columns, is_safe):
    make_shards(estate, *before)
    estate.configure(rule(FAMILY, hidden=True))
    estate.run("plan", "--out", "plan.json")
    new = make_shard(estate, "20260109", columns)
    if how == "serve":
        assert is_protected_after_repair(new) == is_safe
    elif how == "select":
        assert estate.run("sync", "--select", new).errors == (set() if is_safe else {"hidden-column-missing"})
    else:
        assert estate.run("apply", "plan.json").errors == (set() if columns == "town" else {"plan-stale"})


def test_a_column_that_a_saved_plan_has_judged_does_not_make_it_stale(estate):
    make_shards(estate, "email", "mail")
    estate.configure(rule(FAMILY, hidden=True), rule(FAMILY, "mail", not_pii="The kind of mailshot."))
    estate.run("plan", "--out", "plan.json")
    make_shard(estate, "20260109", "mail")
    assert estate.run("apply", "plan.json").status == 0


def test_the_remedy_for_a_renamed_column_keeps_its_tag(estate):
    make_shards(estate, "email", "mail")
    strict = rule(FAMILY, policy_tag=estate.other_tag)
    estate.configure(strict)
    [finding] = estate.run("sync").findings("hidden-column-missing")
    estate.configure(strict, *pasted(finding)["tables"])
    estate.run("sync")
    assert estate.bigquery.tags("acme.web.ev_20260102") == {"mail": estate.other_tag}


@pytest.mark.parametrize(("column", "status"), [("campaign", 1), ("*", 0)])
def test_a_waiver_for_one_column_of_a_shard_covers_no_other(estate, column, status):
    make_shards(estate, "email", "campaign mail")
    estate.configure(rule(FAMILY, hidden=True), findings=waiver("hidden-column-missing", FAMILY, column=column))
    assert estate.run("sync").status == status


def test_a_globs_reason_to_unhide_holds_for_a_shard_that_is_newer_than_the_plan(estate):
    estate.make("acme.web.ev_20260101")
    estate.pipeline(declarations=[FAMILY])
    estate.configure(rule(FAMILY, hidden=True), rule("web.*", hidden=False, not_pii="An office's."))
    assert estate.run("plan", "--out", "plan.json").status == 0
    estate.make("acme.web.ev_20260102")
    assert estate.run("apply", "plan.json").errors == set()


def test_a_new_shard_beside_those_that_are_tagged_by_hand_is_an_error_until_the_family_hides_it(estate):
    estate.make("acme.web.ev_20260101", tags={"email": estate.tag})
    estate.make("acme.web.ev_20260102", "acme.web.ev_20260103", "acme.web.ev_intraday_20260104")
    estate.pipeline(declarations=[FAMILY])
    estate.configure()
    outcome = estate.run("sync")
    [finding] = outcome.findings("undeclared-exposed")
    assert (outcome.status, finding["table"], finding["column"]) == (1, "acme.web.ev_20260102", "email")
    assert "intraday" not in finding["message"]
    estate.configure(*pasted(finding)["tables"])
    assert (estate.run("sync").status, estate.bigquery.tags("acme.web.ev_20260103")) == (0, {"email": estate.tag})


@pytest.mark.parametrize("why", ["tagged", "exempt", "no such column"])
def test_a_new_shard_may_be_in_order_beside_those_that_are_tagged_by_hand(estate, why):
    tagged = {"tags": {"email": estate.tag}}
    estate.make("acme.web.ev_20260101", **tagged)
    estate.make(
        "acme.web.ev_20260102", **{"tagged": tagged, "no such column": {"columns": {"id": "INT64"}}}.get(why, {})
    )
    estate.pipeline(declarations=[FAMILY])
    estate.configure(*([rule(FAMILY, not_pii="Blank by now.")] if why == "exempt" else []))
    assert estate.run("sync").errors == set()


def make_typed_shards(estate, *schemas):
    for day, columns in enumerate(schemas, 1):
        estate.make(f"acme.web.ev_2026010{day}", columns={"id": "INT64", **columns})
    estate.pipeline(declarations=[FAMILY])


@pytest.mark.parametrize("is_older", [False, True])
@pytest.mark.parametrize(
    ("hidden", "columns", "others", "suspect"),
    [
        ("born_on", {"born_on": "DATE"}, {"dob": "STRING"}, "dob"),
        ("born_on", {"born_on": "DATE"}, {"dob": "TIMESTAMP"}, "dob"),
        ("born_on", {"born_on": "DATE"}, {"dob": "STRUCT<y INT64, m INT64>"}, "dob.m"),
        ("dob", {"dob": "STRING"}, {"born_on": "DATE"}, "born_on"),
        ("phone", {"phone": "STRING"}, {"tel": "INT64"}, "tel"),
        ("pay", {"pay": "INT64"}, {"salary": "NUMERIC"}, "salary"),
        ("home", {"home": "GEOGRAPHY"}, {"lat": "FLOAT64", "lon": "FLOAT64"}, "lat"),
        ("pregnant", {"pregnant": "STRING"}, {"is_pregnant": "BOOL"}, "is_pregnant"),
        ("email", {"email": "STRING"}, {"email_hash": "INT64"}, "email_hash"),
        ("email", {"email": "STRING"}, {"mails": "ARRAY<STRING>"}, "mails"),
        ("email", {"email": "STRING"}, {"contact": "STRUCT<mail BYTES>"}, "contact.mail"),
        ("who.email", {"who": "STRUCT<email STRING>"}, {"who": "JSON"}, "who"),
        ("who", {"who": "STRUCT<age INT64, born DATE>"}, {"person": "STRUCT<age INT64, born DATE>"}, "person.age"),
    ],
)
def test_a_renamed_column_may_have_another_type(estate, hidden, columns, others, suspect, is_older):
    make_typed_shards(estate, *((others, columns) if is_older else (columns, others)))
    estate.configure(rule(FAMILY, hidden, hidden=True))
    outcome = estate.run("sync")
    assert (outcome.status, [each["column"] for each in outcome.findings("hidden-column-missing")]) == (1, [suspect])


@pytest.mark.parametrize(
    ("hidden", "type", "dropped"),
    [
        ("work_email", "STRING", {"clicks": "INT64", "seen_at": "TIMESTAMP", "is_bot": "BOOL"}),
        ("lastName", "STRING", {"clicks": "INT64"}),
        ("phone", "STRING", {"is_bot": "BOOL"}),
        ("born_on", "DATE", {"score": "FLOAT64", "is_bot": "BOOL", "place": "GEOGRAPHY"}),
        ("pay", "NUMERIC", {"seen_at": "TIMESTAMP"}),
    ],
)
def test_but_not_one_that_cannot_hold_its_values(estate, hidden, type, dropped):
    make_typed_shards(estate, {"town": "STRING", **dropped}, {"town": "STRING", hidden: type, "added": "STRING"})
    estate.configure(rule(FAMILY, hidden, hidden=True))
    assert estate.run("sync").status == 0


def test_a_renamed_column_is_put_down_to_a_hidden_one_of_its_own_type(estate):
    make_typed_shards(estate, {"born_on": "DATE", "email": "STRING"}, {"dob": "DATE", "contact": "STRING"})
    estate.configure(rule(FAMILY, "born_on", policy_tag=estate.other_tag), rule(FAMILY, hidden=True))
    remedies = [pasted(each)["tables"][0]["columns"] for each in estate.run("sync").findings("hidden-column-missing")]
    assert sorted(remedies, key=str) == [{"contact": {"hidden": True}}, {"dob": {"policy_tag": estate.other_tag}}]
