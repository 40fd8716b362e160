"""A conditional count takes a tag only where it is a test of one person."""

import pytest

from support.estate import rule

RAW, MART = "acme.raw.users", "acme.marts.people"

ORDERS = "acme.raw.orders"


COUNT = "COUNTIF(u.religion = 'a') x"


TESTS_OF_ONE_ROW = {
    "join on": f"SELECT o.user_id id, {COUNT} FROM {ORDERS} o JOIN {RAW} u ON u.id = o.user_id GROUP BY 1",
    "left join using": f"SELECT id, {COUNT} FROM (SELECT user_id id FROM {ORDERS}) LEFT JOIN {RAW} u USING (id) "
    "GROUP BY id",
    "pivot": f"SELECT * FROM (SELECT id, religion FROM {RAW}) PIVOT (COUNT(*) FOR religion IN ('a' AS x))",
    "or null": f"SELECT id, COUNT(religion = 'a' OR NULL) x FROM {RAW} GROUP BY id",
    "nullif of a test": f"SELECT id, COUNT(NULLIF(religion = 'a', FALSE)) x FROM {RAW} GROUP BY id",
    "nullif": f"SELECT id, COUNT(NULLIF(religion, 'a')) x FROM {RAW} GROUP BY id",
}


BY_MANAGER = f"JOIN {RAW} m ON u.manager_id = m.id"


COUNTS_OF_MANY_ROWS = {
    "unequal keys": f"SELECT m.id, {COUNT} FROM {RAW} u {BY_MANAGER} WHERE u.id != m.id GROUP BY 1",
    "sum of two counts": "SELECT manager_id id, SUM(a + b) x FROM (SELECT id, manager_id, COUNTIF(religion = 'a') a, "
    f"COUNTIF(religion = 'b') b FROM {RAW} GROUP BY 1, 2) GROUP BY 1",
}


def tags_of_count(estate, sql):
    estate.make(RAW, columns={"id": "INT64", "manager_id": "INT64", "religion": "STRING"})
    estate.make(ORDERS, columns={"order_id": "INT64", "user_id": "INT64"})
    estate.make(MART, columns={"id": "INT64", "x": "INT64"})
    estate.pipeline({MART: sql}, declarations=[RAW])
    estate.configure(rule(RAW, "religion", hidden=True) | {"primary_key": ["id"]})
    assert estate.run("sync").status == 0
    return estate.bigquery.tags(MART)


@pytest.mark.parametrize("name", TESTS_OF_ONE_ROW)
def test_a_count_that_tests_one_person_is_tagged(estate, name):
    assert tags_of_count(estate, TESTS_OF_ONE_ROW[name]) == {"x": estate.tag}


@pytest.mark.parametrize("name", COUNTS_OF_MANY_ROWS)
def test_a_count_of_many_people_is_clean(estate, name):
    assert tags_of_count(estate, COUNTS_OF_MANY_ROWS[name]) == {}


@pytest.mark.parametrize(("grouped", "is_tagged"), [("user_id", True), ("manager_id", False)])
@pytest.mark.parametrize("key", ["id", "CAST(id AS STRING)"])
def test_a_key_holds_through_models_that_read_one_table(estate, key, grouped, is_tagged):
    staged, columns = "acme.staging.users", {"user_id": "INT64", "manager_id": "INT64", "religion": "STRING"}
    estate.make(RAW, columns={"id": "INT64", "manager_id": "INT64", "religion": "STRING"})
    estate.make(staged, "acme.staging.active", columns=columns)
    estate.make(MART, columns={"id": "INT64", "x": "INT64"})
    models = {
        staged: f"WITH users AS (SELECT * FROM {RAW}) SELECT {key} AS user_id, manager_id, religion FROM users",
        "acme.staging.active": f"SELECT * FROM {staged} WHERE manager_id > 0",
        MART: f"SELECT {grouped} id, {COUNT} FROM acme.staging.active u GROUP BY 1",
    }
    estate.pipeline(models, declarations=[RAW])
    estate.configure(rule(RAW, "religion", hidden=True) | {"primary_key": ["id"]})
    assert (estate.run("sync").status, "x" in estate.bigquery.tags(MART)) == (0, is_tagged)


JOINED_MODELS = [
    f"SELECT order_id, u.id person, manager_id, religion FROM {ORDERS} o JOIN {RAW} u ON u.id = o.user_id",
    f"SELECT order_id, user_id person, manager_id, religion FROM {ORDERS} o LEFT JOIN {RAW} u ON u.id = user_id",
    f"SELECT id order_id, id person, manager_id, religion FROM {RAW}",
    f"SELECT 0 order_id, u.id person, u.manager_id, u.religion FROM {RAW} u JOIN {RAW} m USING (manager_id)",
    f"SELECT 0 order_id, u.id person, u.manager_id, u.religion FROM {RAW} u LEFT {BY_MANAGER}",
    f"SELECT 0 order_id, u.id person, m.id manager_id, u.religion FROM {RAW} u {BY_MANAGER}",
]


@pytest.mark.parametrize("joined", JOINED_MODELS)
@pytest.mark.parametrize(("grouped", "is_tagged"), [("person", True), ("manager_id", False)])
def test_a_key_holds_through_joins(estate, joined, grouped, is_tagged):
    columns = {"order_id": "INT64", "person": "INT64", "manager_id": "INT64", "religion": "STRING"}
    estate.make(RAW, columns={"id": "INT64", "manager_id": "INT64", "religion": "STRING"})
    estate.make(ORDERS, columns={"order_id": "INT64", "user_id": "INT64"})
    estate.make("acme.staging.orders", "acme.staging.recent", columns=columns)
    estate.make(MART, columns={"id": "INT64", "x": "INT64"})
    models = {
        "acme.staging.orders": joined,
        "acme.staging.recent": "SELECT * FROM acme.staging.orders WHERE order_id > 0",
        MART: f"SELECT {grouped} id, {COUNT} FROM acme.staging.recent u GROUP BY 1",
    }
    estate.pipeline(models, declarations=[RAW, ORDERS])
    estate.configure(rule(RAW, "religion", hidden=True) | {"primary_key": ["id"]})
    assert (estate.run("sync").status, "x" in estate.bigquery.tags(MART)) == (0, is_tagged)


def test_a_person_s_key_does_not_pick_out_one_of_their_orders(estate):
    staged = "acme.staging.orders"
    estate.make(RAW, columns={"id": "INT64"})
    estate.make(ORDERS, columns={"user_id": "INT64", "religion": "STRING"})
    estate.make(staged, columns={"id": "INT64", "religion": "STRING"})
    estate.make(MART, columns={"id": "INT64", "x": "INT64"})
    joined = f"SELECT id, religion FROM {ORDERS} JOIN {RAW} ON id = user_id"
    estate.pipeline(
        {staged: joined, MART: f"SELECT id, {COUNT} FROM {staged} u GROUP BY 1"}, declarations=[RAW, ORDERS]
    )
    estate.configure(rule(ORDERS, "religion", hidden=True), {"match": RAW, "primary_key": ["id"]})
    assert (estate.run("sync").status, estate.bigquery.tags(MART)) == (0, {})
