"""A waiver of an origin's dataset does not cover what that dataset authorises to read it."""

import pytest

from support.estate import pasted, rule

RAW, MART, VIEW = "acme.raw.people", "acme.marts.people", "acme.shared.contacts"
RAW_IS_CLOSED = {"code": "origin-exposed", "table": "raw.*", "reason": "IAM closes raw."}
SHARED_IS_CLOSED = {"code": "origin-shared", "table": "shared.*", "reason": "IAM closes shared."}


def grant(kind, name):
    project, dataset, last = name.split(".")
    reference = {"projectId": project, "datasetId": dataset}
    if kind == "dataset":
        return {"dataset": {"dataset": reference, "targetTypes": ["VIEWS"]}}
    return {kind: {**reference, "tableId" if kind == "view" else "routineId": last}}


def make_view(estate, name, query):
    estate.make(name, columns={"id": "INT64", "x": "STRING"}, view={"query": query, "useLegacySql": False})


def build(estate, *access):
    estate.bigquery.create_dataset("acme.raw", access=[{"role": "OWNER", "specialGroup": "projectOwners"}, *access])
    estate.make(RAW, MART)
    estate.pipeline({MART: f"SELECT * FROM {RAW}"})


def sync(estate, *waivers, rules=(), options=()):
    estate.configure(rule(MART, hidden=True), *rules, findings={"waive": [RAW_IS_CLOSED, *waivers]})
    return estate.run("sync", *options)


def exposed(outcome):
    return [(each["table"], each.get("column")) for each in outcome.findings("origin-shared")]


@pytest.mark.parametrize("options", [(), ("--select", MART)])
@pytest.mark.parametrize("kind", ["view", "dataset"])
@pytest.mark.parametrize("value", ["email", "CONCAT(email, town)", "TO_JSON_STRING(p)", "TO_HEX(MD5(email))"])
def test_a_view_that_shows_the_origin_needs_its_own_waiver(estate, kind, value, options):
    build(estate, grant(kind, VIEW))
    make_view(estate, VIEW, f"SELECT id, {value} AS x FROM {RAW} p")
    outcome = sync(estate, options=options)
    assert (outcome.status, exposed(outcome)) == (1, [(VIEW, "x")])
    assert estate.bigquery.tags(MART) == {"email": estate.tag}

    [waiver] = pasted(outcome.findings("origin-shared")[0])["findings"]["waive"]
    assert sync(estate, waiver).status == 0


@pytest.mark.parametrize(
    ("query", "access"),
    [
        (f"SELECT id, town AS x FROM {RAW} WHERE email IS NOT NULL", [grant("view", VIEW)]),
        (f"SELECT id, CONCAT(r.email, m.email) AS x FROM {RAW} r JOIN {MART} m USING (id)", [grant("view", VIEW)]),
        (f"SELECT id, email AS x FROM {RAW}", []),
        (f"SELECT id, email AS x FROM {RAW}", [grant("view", "acme.shared.dropped")]),
    ],
    ids=["leaves it out", "under a tag anyway", "not authorised", "another that has gone"],
)
def test_any_other_view_passes(estate, query, access):
    build(estate, *access)
    make_view(estate, VIEW, query)
    assert sync(estate).status == 0


def test_a_views_column_can_be_exempt(estate):
    build(estate, grant("view", VIEW))
    make_view(estate, VIEW, f"SELECT id, SPLIT(email, '@')[1] AS x FROM {RAW}")
    assert sync(estate, rules=[rule(VIEW, "x", not_pii="Only the domain.")]).status == 0


def test_a_view_that_cannot_be_traced_may_show_it(estate):
    build(estate, grant("view", VIEW))
    make_view(estate, VIEW, f"SELECT * FROM ML.PREDICT(MODEL a.b, TABLE {RAW})")
    assert exposed(sync(estate)) == [(VIEW, "id")]


def test_a_waived_view_is_followed_into_the_views_that_it_authorises(estate):
    outer = "acme.public.contacts"
    build(estate, grant("view", VIEW))
    estate.bigquery.create_dataset("acme.shared", access=[grant("view", outer)])
    make_view(estate, VIEW, f"SELECT id, email AS x FROM {RAW}")
    make_view(estate, outer, f"SELECT * FROM {VIEW}")
    assert exposed(sync(estate, SHARED_IS_CLOSED)) == [(outer, "x")]


def test_so_is_a_waived_copy(estate):
    copy = "acme.staging.people"
    build(estate)
    estate.bigquery.create_dataset("acme.staging", access=[grant("view", VIEW)])
    estate.make(copy)
    make_view(estate, VIEW, f"SELECT id, email AS x FROM {copy}")
    estate.pipeline(dict.fromkeys((MART, copy), f"SELECT * FROM {RAW}"))
    assert exposed(sync(estate, {**RAW_IS_CLOSED, "table": "staging.*"})) == [(VIEW, "x")]


def test_a_routine_needs_its_own_waiver(estate):
    build(estate, grant("routine", "acme.shared.look_up"))
    assert exposed(sync(estate)) == [("acme.shared.look_up", None)]
    assert sync(estate, SHARED_IS_CLOSED).status == 0


@pytest.mark.parametrize(
    ("permission", "where"), [("bigquery.datasets.getIamPolicy", "acme.raw"), ("bigquery.tables.get", VIEW)]
)
def test_what_cannot_be_read_is_not_taken_to_be_safe(estate, permission, where):
    build(estate, grant("view", VIEW))
    make_view(estate, VIEW, f"SELECT id, town AS x FROM {RAW}")
    estate.faults.deny(permission, where)
    assert sync(estate).status == 3
    assert estate.bigquery.tags(MART) == {"email": estate.tag}


def test_the_inventory_fails_too(estate):
    build(estate, grant("view", VIEW))
    make_view(estate, VIEW, f"SELECT id, email AS x FROM {RAW}")
    sync(estate)
    outcome = estate.run("inventory")
    assert outcome.status == 1
    assert VIEW in str(outcome.json["blind_spots"])
