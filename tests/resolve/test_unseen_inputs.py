"""A stored table that was made from an input that has gone, or from a view that does not show its query."""

import pytest

from support.estate import pasted, rule, waiver
from support.pipelines import model, source
from support.repairs import is_protected_after_repair

MEMBERS, INPUT, STAGING = "acme.raw.members", "acme.shared.people", "acme.marts.stg"
OUT, REPORT = "acme.marts.out", "acme.marts.report"
HIDDEN = rule(MEMBERS, hidden=True)
OTHERS = [rule(STAGING, column, not_pii="Describes an office.") for column in ("id", "town")]
"""Any column of such a view is in doubt, and not only one with a telling name."""


@pytest.fixture(params=["gone", "withheld"])
def unseen(request, estate):
    if request.param == "withheld":
        estate.make(INPUT, view={})
    query = f"SELECT * FROM {INPUT}"
    estate.make(MEMBERS, REPORT)
    estate.make(STAGING, view={"query": query})
    estate.make(OUT, columns={"id": "INT64", "town": "STRING", "mail": "STRING"})
    tables = {OUT: f"SELECT id, town, email AS mail FROM {STAGING}", REPORT: f"SELECT id, town, mail email FROM {OUT}"}
    estate.pipeline(tables, views={STAGING: query}, declarations=[MEMBERS, INPUT])
    return estate


def test_the_first_table_to_store_a_column_that_is_named_like_a_hidden_one_fails_the_run(unseen):
    unseen.configure(*OTHERS, HIDDEN)
    outcome = unseen.run("sync")
    [finding] = outcome.findings("lineage-unseen")
    assert (outcome.errors, finding["table"], finding["column"]) == ({"lineage-unseen"}, OUT, "mail")

    unseen.configure(*OTHERS, HIDDEN, *pasted(finding)["tables"])
    assert unseen.run("sync").status == 0
    assert (unseen.bigquery.tags(OUT), unseen.bigquery.tags(REPORT)) == ({"mail": unseen.tag}, {"email": unseen.tag})


@pytest.mark.parametrize(("table", "column"), [(INPUT, "email"), (STAGING, "email"), (OUT, "mail")])
def test_an_exemption_on_the_way_settles_it(unseen, table, column):
    unseen.configure(*OTHERS, HIDDEN, rule(table, column, not_pii="An office's address."))
    assert unseen.run("sync").status == 0


def test_an_input_that_has_gone_with_no_such_column_fails_nothing(unseen, request):
    unseen.make("acme.raw.pay", columns={"salary": "INT64"})
    unseen.configure(rule("acme.raw.pay", "salary", hidden=True), *OTHERS)
    assert unseen.run("sync").errors == ({"lineage-unseen"} if "withheld" in request.node.name else set())


@pytest.mark.parametrize("waived", [INPUT, "shared.*"])
def test_a_view_that_does_not_show_its_query_may_rename_a_hidden_column(estate, waived):
    estate.make(INPUT, view={}, columns={"contact": "STRING"})
    estate.make(OUT, REPORT, columns={"contact": "STRING"})
    estate.make(MEMBERS)
    estate.pipeline(dict.fromkeys((OUT, REPORT), f"SELECT * FROM {INPUT}"), declarations=[MEMBERS, INPUT])
    estate.configure()
    assert estate.run("sync").status == 0

    estate.configure(HIDDEN)
    outcome = estate.run("sync")
    assert (outcome.status, [each["table"] for each in outcome.findings("lineage-unseen")]) == (1, [INPUT])

    estate.configure(
        HIDDEN, findings={"waive": [{"code": "lineage-unseen", "table": waived, "reason": "Public data."}]}
    )
    assert estate.run("sync").status == 0


def test_another_teams_view_that_shows_its_query_is_traced(estate):
    estate.make(MEMBERS, OUT, "other.raw.offices")
    estate.make(INPUT, view={"query": "SELECT * FROM other.raw.offices"})
    estate.pipeline({OUT: f"SELECT * FROM {INPUT}"}, declarations=[MEMBERS, INPUT])
    estate.configure(HIDDEN)
    assert estate.run("sync").status == 0
    assert estate.bigquery.tags(OUT) == {}


@pytest.mark.parametrize("args", [(), ("--select", "out")])
@pytest.mark.parametrize("gone", ["acme.raw.load", "acme.raw.load_*"])
def test_an_input_that_has_gone_is_seen_in_a_selection_and_as_a_wildcard(estate, gone, args):
    estate.make(MEMBERS, OUT)
    estate.pipeline({OUT: f"SELECT id, email, town FROM `{gone}`"}, declarations=[MEMBERS, gone])
    estate.configure(HIDDEN)
    assert estate.run("sync", *args).errors == {"lineage-unseen"}


def test_shards_that_cannot_be_listed_have_not_gone(estate):
    estate.make(MEMBERS, OUT, "acme.loads.day_20260101")
    estate.pipeline({OUT: "SELECT id, email, town FROM `acme.loads.day_*`"}, declarations=[MEMBERS, "acme.loads.day_*"])
    estate.configure(HIDDEN)
    estate.faults.deny("bigquery.tables.list", "acme.loads")
    assert estate.run("sync").errors == {"permission-denied"}


@pytest.mark.parametrize("is_hidden_in_events", [True, False])
def test_a_wildcard_with_no_shards_goes_by_a_wider_one(estate, is_hidden_in_events):
    hidden = {"email": {"meta": {"hidden": True}}}
    estate.make("acme.web.events_20260101", "acme.raw.users", "acme.marts.today")
    events = source("events_*", hidden if is_hidden_in_events else {}, schema="web")
    intraday = source("events_intraday_*", schema="web")
    today = model("today", reads=[intraday], compiled_code="SELECT id, email, town FROM `acme.web.events_intraday_*`")
    estate.dbt(source("users", hidden), events, intraday, today)
    estate.configure()
    assert estate.run("sync").errors == set()
    assert list(estate.bigquery.tags("acme.marts.today")) == (["email"] if is_hidden_in_events else [])


def test_a_waiver_for_one_column_covers_no_other(estate):
    estate.make(MEMBERS, OUT)
    estate.pipeline({OUT: f"SELECT id, email, town FROM {INPUT}"}, declarations=[MEMBERS, INPUT])
    estate.configure(HIDDEN, rule(MEMBERS, "town", hidden=True), findings=waiver("lineage-unseen", OUT, column="email"))
    assert estate.run("sync").errors == {"lineage-unseen"}


PYTHON = "def model(dbt, session):\n    return dbt.source('raw', 'people')\n"
EXPORT = f"EXPORT DATA OPTIONS (uri = 'gs://b/*') AS SELECT * FROM {INPUT}"


@pytest.mark.parametrize(
    "keys",
    [
        {"language": "python", "raw_code": PYTHON, "compiled_code": PYTHON},
        {"compiled_code": f"SELECT * FROM ML.PREDICT(MODEL m.m, TABLE {INPUT})"},
        {"compiled_code": "SELECT 1 id, '' email, '' town", "config": {"post-hook": [{"sql": EXPORT}]}},
    ],
    ids=["python", "table function", "export"],
)
def test_an_untraced_reader_or_an_export_of_a_view_with_no_query_is_an_error(estate, keys):
    estate.make(MEMBERS, OUT)
    estate.make(INPUT, view={})
    people = source("people", schema="shared")
    estate.dbt(source("members"), people, model("out", reads=[people], **keys))
    estate.configure(HIDDEN)
    outcome = estate.run("sync")
    assert (outcome.status, [each["table"] for each in outcome.findings("lineage-unseen")]) == (1, [INPUT])

    estate.configure(HIDDEN, *(rule(INPUT, column, not_pii="An office's.") for column in ("id", "email", "town")))
    assert estate.run("sync").status == 0


@pytest.mark.parametrize(("column", "waived"), [("email", OUT), ("mail", INPUT)], ids=["declared", "inherited"])
def test_a_waiver_that_settles_sync_settles_serve(estate, column, waived):
    estate.make(MEMBERS)
    estate.make(INPUT, view={}, columns={column: "STRING"})
    estate.make(OUT, columns={column: "STRING"})
    estate.make(REPORT, columns={"mail": "STRING"})
    tables = {OUT: f"SELECT {column} FROM {INPUT}", REPORT: f"SELECT email mail FROM {MEMBERS}"}
    estate.pipeline(tables, declarations=[MEMBERS, INPUT])
    estate.configure(HIDDEN, findings=waiver("lineage-unseen", waived))
    assert estate.run("sync").status == 0
    assert is_protected_after_repair(OUT)
