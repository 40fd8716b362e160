"""A join on a hidden column shows its values on the other side."""

import pytest

from support.analysts import Analysts
from support.estate import PEOPLE, rule

MEMBERS, PLACES, ORDERS, OUT = "acme.raw.members", "acme.ref.places", "acme.raw.orders", "acme.marts.out"
ON = "ON p.code = m.postcode"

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
]
NOT_SHOWING = [
    f"SELECT m.id, p.region x FROM {MEMBERS} m JOIN {PLACES} p {ON}",
    f"SELECT 1 id, p.code x FROM {PLACES} p JOIN {MEMBERS} m {ON}",
    f"SELECT m.id, p.code x FROM {MEMBERS} m JOIN {PLACES} p ON p.code != m.postcode",
    f"SELECT m.id, o.member_id x FROM {MEMBERS} m JOIN {ORDERS} o ON m.id = o.member_id",
]


@pytest.mark.parametrize("sql", SHOWING + NOT_SHOWING)
def test_the_other_side_of_a_join_on_a_hidden_column(estate, sql):
    estate.make(MEMBERS, columns={"id": "INT64", "postcode": "STRING"})
    estate.make(PLACES, columns={"code": "STRING", "region": "STRING"})
    estate.make(ORDERS, columns={"id": "INT64", "member_id": "INT64", "depot": "STRING"})
    estate.make(OUT, columns={"id": "INT64", "x": "STRING"})
    estate.pipeline({OUT: sql})
    estate.configure(rule(MEMBERS, "postcode", hidden=True))
    outcome = estate.run("sync")
    assert (outcome.status, list(estate.bigquery.tags(OUT))) == (0, ["x"] if sql in SHOWING else [])
    assert ("lineage-condition" in outcome.codes) == (sql in SHOWING)


def test_an_analyst_s_join_on_a_hidden_column(estate):
    analysts = Analysts(estate)
    estate.make("acme.ref.leads", columns={"address": "STRING"})
    analysts.run(f"CREATE TABLE scratch.c AS SELECT id, address FROM {PEOPLE} JOIN acme.ref.leads ON email = address")
    estate.pipeline(declarations=[PEOPLE])
    estate.configure(rule(PEOPLE, hidden=True), copies={"projects": ["acme"], "protect": ["acme.scratch"]})
    assert (estate.run("sync").status, list(estate.bigquery.tags("acme.scratch.c"))) == (0, ["address"])
