"""A join on a hidden column shows its values on the other side."""

import pytest

from support.analysts import Analysts
from support.estate import PEOPLE, action, rule
from support.tracing import traced

MEMBERS, PLACES, ORDERS, OUT = "acme.raw.members", "acme.ref.places", "acme.raw.orders", "acme.marts.out"
ON = "ON p.code = m.postcode"
JOINED = f"SELECT m.id, p.code x FROM {MEMBERS} m JOIN {PLACES} p"
MEMBER_A = "JSON_VALUE(p.code, '$.a')"
BY_MEMBER = f"SELECT m.id, p.code FROM {MEMBERS} m JOIN {PLACES} p ON {MEMBER_A} = m.postcode"
ORDERED = f"FROM {ORDERS} o JOIN {MEMBERS} m ON m.id = o.member_id"

SHOWING = [
    f"SELECT m.id, p.code x FROM {MEMBERS} m JOIN {PLACES} p {ON}",
    f"SELECT m.id, LEFT(p.code, 3) x FROM {MEMBERS} m LEFT JOIN {PLACES} p {ON} AND p.region != ''",
    f"SELECT m.id, p.code x FROM {PLACES} p LEFT JOIN {MEMBERS} m ON UPPER(TRIM(m.postcode)) = p.code",
    f"SELECT m.id, p.code x FROM {MEMBERS} m, {PLACES} p WHERE p.code = m.postcode",
    f"SELECT m.id, p.postcode x FROM {MEMBERS} m LEFT JOIN (SELECT code postcode FROM {PLACES}) p USING (postcode)",
    f"SELECT m.id, p.code x FROM ({MEMBERS} m JOIN {PLACES} p {ON})",
    f"SELECT o.id, p.code x FROM {ORDERS} o JOIN {MEMBERS} m ON m.id = o.member_id JOIN {PLACES} p {ON}",
    f"SELECT m.id, o.depot x FROM {MEMBERS} m JOIN {PLACES} p {ON} JOIN {ORDERS} o ON o.depot = p.code",
    f"FROM {MEMBERS} m |> JOIN {PLACES} p {ON} |> SELECT m.id, p.code x",
    f"FROM {MEMBERS} m |> CROSS JOIN {PLACES} p |> WHERE code = postcode |> SELECT id, code x",
    f"{JOINED} ON (p.code = m.postcode AND m.id > 0) AND p.region != ''",
    f"{JOINED} {ON} OR m.id = 0",
    f"{JOINED} ON COALESCE(p.code, p.region) = m.postcode",
    f"{JOINED} ON p.code = COALESCE(m.postcode, CAST(m.id AS STRING))",
    f"WITH p AS (SELECT *, UPPER(code) k FROM {PLACES}) SELECT id, code x FROM {MEMBERS} JOIN p ON k = postcode",
    f"SELECT id, x FROM (SELECT code x FROM {PLACES}) LEFT JOIN (SELECT id, postcode x FROM {MEMBERS}) USING (x)",
    f"SELECT p.code x, (SELECT MAX(m.id) FROM {MEMBERS} m WHERE m.postcode = p.code) id FROM {PLACES} p",
    f"SELECT m.id, JSON_VALUE(p.code, '$.a') x FROM {MEMBERS} m JOIN {PLACES} p ON {MEMBER_A} = m.postcode",
    f"SELECT id, p.x FROM (SELECT id, postcode x FROM {MEMBERS}) LEFT JOIN (SELECT code x FROM {PLACES}) p USING (x)",
    f"{JOINED} ON p.code = REPLACE(m.postcode, ' ', '')",
    f"SELECT id, code x FROM (SELECT id, LEFT(postcode, 4) postcode FROM {MEMBERS}) m JOIN {PLACES} p {ON}",
    f"WITH p AS (SELECT REPLACE(code, ' ', '') code FROM {PLACES}) SELECT id, code x FROM {MEMBERS} m JOIN p {ON}",
    f"SELECT id, x FROM UNNEST(['SW1', 'SW2']) x JOIN {MEMBERS} ON postcode = x",
    f"SELECT m.id, (SELECT MAX(p.code) FROM {PLACES} p WHERE p.code = m.postcode) x FROM {MEMBERS} m",
    f"WITH j AS (SELECT * FROM {MEMBERS} CROSS JOIN {PLACES}) SELECT id, code x FROM j WHERE code = postcode",
    f"SELECT id, p.* FROM {MEMBERS} m JOIN (SELECT code x FROM {PLACES}) p ON p.x = m.postcode",
    f"SELECT m.id, code x FROM {MEMBERS} m JOIN {PLACES} p {ON}",
    f"SELECT m.id, code x FROM (SELECT id, postcode FROM {MEMBERS}) m JOIN {PLACES} p {ON}",
    f"SELECT m.id, P.Code x FROM {MEMBERS} m JOIN {PLACES} p ON code = m.postcode",
    f"SELECT m.id, code x FROM {MEMBERS} m JOIN {PLACES} p ON code = postcode",
    f"SELECT o.id, p.code x {ORDERED} JOIN {PLACES} p ON code = m.postcode",
    f"SELECT o.id, code x {ORDERED} JOIN {PLACES} p ON code = m.postcode",
    f"SELECT id, code x FROM (SELECT * FROM {MEMBERS} m JOIN {PLACES} p {ON})",
    f"SELECT id, code x FROM (SELECT m.id, p.* FROM {MEMBERS} m JOIN {PLACES} p ON code = postcode)",
    f"SELECT id, p.code x FROM {PLACES} p JOIN (SELECT id, postcode code FROM {MEMBERS}) USING (code)",
    f"SELECT code x, (SELECT MAX(m.id) FROM {MEMBERS} m WHERE m.postcode = code) id FROM {PLACES}",
    f"SELECT id, {MEMBER_A} x FROM ({BY_MEMBER}) p",
    f"SELECT id, code x FROM ({BY_MEMBER})",
    f"SELECT id, o.k x FROM (SELECT id, postcode k FROM {MEMBERS}) "
    f"LEFT JOIN (SELECT code k FROM {PLACES}) p USING (k) LEFT JOIN (SELECT depot k FROM {ORDERS}) o USING (k)",
    f"SELECT id, JSON_QUERY(code, '$.a.b') x FROM ({BY_MEMBER})",
    f"{JOINED} ON JSON_VALUE(JSON_QUERY(PARSE_JSON(p.code), '$.a'), '$.b') = m.postcode",
]
NOT_SHOWING = [
    f"SELECT id, JSON_VALUE(code, '$.b') x FROM ({BY_MEMBER})",
    f"SELECT m.id, region x FROM {MEMBERS} m JOIN {PLACES} p ON code = postcode",
    f"SELECT o.id, depot x {ORDERED} JOIN {PLACES} p ON code = m.postcode",
    f"SELECT m.id, JSON_VALUE(p.code, '$.b') x FROM {MEMBERS} m JOIN {PLACES} p ON {MEMBER_A} = m.postcode",
    f"{JOINED} ON p.code = IF(m.postcode IS NULL, 'a', 'b')",
    f"SELECT m.id, CAST(m.id AS STRING) x FROM {MEMBERS} m JOIN {PLACES} p ON p.code = COALESCE(m.postcode, m.id)",
    f"SELECT (SELECT COUNT(*) FROM {MEMBERS} m WHERE m.postcode = p.code) id, p.code x FROM {PLACES} p",
    f"SELECT m.id, p.region x FROM {MEMBERS} m JOIN {PLACES} p {ON}",
    f"SELECT 1 id, p.code x FROM {PLACES} p JOIN {MEMBERS} m {ON}",
    f"SELECT m.id, p.code x FROM {MEMBERS} m JOIN {PLACES} p ON p.code != m.postcode",
    f"SELECT m.id, o.member_id x FROM {MEMBERS} m JOIN {ORDERS} o ON m.id = o.member_id",
    f"SELECT o.id, o.depot x {ORDERED} JOIN {PLACES} p {ON} JOIN {PLACES} d ON d.code = o.depot",
    f"SELECT o.id, d.code x {ORDERED} JOIN {PLACES} p {ON} JOIN {PLACES} d ON d.code = o.depot",
    f"SELECT m.id, p.region x FROM {MEMBERS} m JOIN {PLACES} p {ON} UNION ALL SELECT 0, code FROM {PLACES}",
]


@pytest.fixture
def shop(estate):
    estate.make(MEMBERS, columns={"id": "INT64", "postcode": "STRING"})
    estate.make(PLACES, columns={"code": "STRING", "region": "STRING"})
    estate.make(ORDERS, columns={"id": "INT64", "member_id": "INT64", "depot": "STRING"})
    estate.make(OUT, columns={"id": "INT64", "x": "STRING"})
    return estate


def synced(shop, *models, **actions):
    shop.pipeline(*models, **actions)
    shop.configure(rule(MEMBERS, "postcode", hidden=True))
    return shop.run("sync")


@pytest.mark.parametrize("sql", SHOWING + NOT_SHOWING)
def test_the_other_side_of_a_join_on_a_hidden_column(shop, sql):
    outcome = synced(shop, {OUT: sql})
    assert (outcome.status, list(shop.bigquery.tags(OUT))) == (0, ["x"] if sql in SHOWING else [])
    assert ("lineage-condition" in outcome.codes) == (sql in SHOWING)


@pytest.mark.parametrize("sql", SHOWING + NOT_SHOWING)
def test_a_review_sees_the_same_with_no_schemas(estate, sql):
    estate.pipeline({OUT: sql}, declarations=[MEMBERS])
    estate.configure(rule(MEMBERS, "postcode", hidden=True))
    assert estate.new_copies(declarations=[MEMBERS]) == (["x"] if sql in SHOWING else [])


def test_a_guess_at_a_name_s_table_loses_no_source():
    sql = "SELECT email FROM d.a JOIN d.b ON a.id = b.id WHERE email = a.login"
    assert {source.column.table.name for source in traced(sql).row.all_sources()} == {"a", "b"}


def scripted(shop, sql):
    return synced(shop, operations=[action("acme.ops.job", queries=[sql])], declarations=[MEMBERS])


@pytest.mark.parametrize(("items", "errors"), [("m.id, p.code", {"lineage-export"}), ("p.code", set())])
def test_an_export_of_the_other_side(shop, items, errors):
    query = f"SELECT {items} FROM {MEMBERS} m JOIN {PLACES} p {ON}"
    assert scripted(shop, f"EXPORT DATA OPTIONS (uri = 'gs://b/*') AS {query}").errors == errors


@pytest.mark.parametrize(
    "sql",
    [
        f"UPDATE {OUT} o SET x = p.code FROM {MEMBERS} m JOIN {PLACES} p {ON} WHERE o.id = m.id",
        f"MERGE {OUT} o USING ({JOINED} {ON}) s ON o.id = s.id WHEN MATCHED THEN UPDATE SET x = s.x",
        f"UPDATE {OUT} o SET id = m.id FROM {MEMBERS} m WHERE o.x = m.postcode",
        f"MERGE {OUT} USING {MEMBERS} m ON x = postcode WHEN MATCHED THEN UPDATE SET id = m.id",
    ],
)
def test_a_join_in_an_update(shop, sql):
    assert (scripted(shop, sql).status, list(shop.bigquery.tags(OUT))) == (0, ["x"])


@pytest.mark.parametrize("action", ["UPDATE SET id = 0", "DELETE"])
def test_a_merge_that_only_picks_rows_by_a_hidden_column(shop, action):
    sql = f"MERGE {OUT} USING {MEMBERS} m ON x = postcode WHEN MATCHED THEN {action}"
    assert (scripted(shop, sql).status, shop.bigquery.tags(OUT)) == (0, {})


@pytest.mark.parametrize("is_other_stricter", [True, False])
def test_a_hidden_side_takes_the_other_side_s_tag_only_if_that_is_stricter(shop, is_other_stricter):
    order = [shop.other_tag, shop.tag] if is_other_stricter else []
    shop.pipeline({OUT: f"{JOINED} {ON}"})
    rules = rule(PLACES, "code", hidden=True), rule(MEMBERS, "postcode", policy_tag=shop.other_tag)
    shop.configure(*rules, lineage={"tag_order": order})
    assert shop.run("sync").status == 0
    assert shop.bigquery.tags(OUT) == {"x": shop.other_tag if is_other_stricter else shop.tag}


@pytest.mark.parametrize(("lineage", "tagged"), [({}, ["x"]), ({"exempt_hashes": "All are salted."}, [])])
def test_a_join_on_a_hash(shop, lineage, tagged):
    shop.pipeline({OUT: f"{JOINED} ON p.code = TO_HEX(SHA256(m.postcode))"})
    shop.configure(rule(MEMBERS, "postcode", hidden=True), lineage=lineage)
    assert (shop.run("sync").status, list(shop.bigquery.tags(OUT))) == (0, tagged)


def test_a_join_says_nothing_of_a_script_s_other_statements(shop):
    script = f"CREATE TEMP TABLE t AS {JOINED} {ON}; CREATE TABLE {OUT} AS SELECT 1 id, code x FROM {PLACES}"
    assert (scripted(shop, script).status, shop.bigquery.tags(OUT)) == (0, {})


def test_an_analyst_s_join_on_a_hidden_column(estate):
    analysts = Analysts(estate)
    estate.make("acme.ref.leads", columns={"address": "STRING"})
    analysts.run(f"CREATE TABLE scratch.c AS SELECT id, address FROM {PEOPLE} JOIN acme.ref.leads ON email = address")
    estate.pipeline(declarations=[PEOPLE])
    estate.configure(rule(PEOPLE, hidden=True), copies={"projects": ["acme"], "protect": ["acme.scratch"]})
    assert (estate.run("sync").status, list(estate.bigquery.tags("acme.scratch.c"))) == (0, ["address"])


@pytest.mark.parametrize(("member", "tagged"), [("e.payload.postcode", ["x"]), ("e.payload.page", [])])
def test_a_join_on_a_member_of_a_json_column(shop, member, tagged):
    shop.make("acme.raw.events", columns={"payload": "JSON"})
    joined = f"acme.raw.events e JOIN {MEMBERS} m ON STRING(e.payload.postcode) = m.postcode"
    outcome = synced(shop, {OUT: f"SELECT m.id, STRING({member}) x FROM {joined}"})
    assert (outcome.status, list(shop.bigquery.tags(OUT))) == (0, tagged)
