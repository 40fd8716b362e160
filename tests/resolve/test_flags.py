"""A flag of a hidden value is tagged however it is written, and a filter on one tags nothing."""

import pytest

from support.estate import rule

MEMBERS, ORDERS, OUT = "acme.raw.members", "acme.raw.orders", "acme.marts.out"
OWN = f"SELECT 1 FROM {MEMBERS} m WHERE m.id = o.member_id"
UPDATE = f"UPDATE {OUT} o SET x = TRUE FROM {MEMBERS} m WHERE m.id = o.id"
MERGE = f"MERGE {OUT} o USING {MEMBERS} m ON m.id = o.id"

FLAGS = [
    f"SELECT id, member_id IN (SELECT id FROM {MEMBERS} WHERE disabled) x FROM {ORDERS}",
    f"SELECT id, IF(member_id NOT IN (SELECT id FROM {MEMBERS} WHERE pay > 9), 'a', 'b') x FROM {ORDERS}",
    f"SELECT id, EXISTS({OWN} AND m.disabled) x FROM {ORDERS} o",
    f"SELECT id, NOT EXISTS({OWN} AND (pay BETWEEN 1 AND 9 OR m.id = 0)) x FROM {ORDERS} o",
    f"SELECT id, EXISTS(SELECT 1 FROM UNNEST(illnesses) i WHERE i = 'asthma') x FROM {MEMBERS}",
    f"SELECT id, EXISTS(SELECT 1 FROM m.illnesses i WHERE STARTS_WITH(i, 'a')) x FROM {MEMBERS} m",
    f"SELECT id, NTILE(10) OVER (ORDER BY pay DESC) x FROM {MEMBERS}",
    f"SELECT id, PERCENT_RANK() OVER w x FROM {MEMBERS} WINDOW w AS (ORDER BY pay)",
    f"FROM {MEMBERS} |> SELECT id, CUME_DIST() OVER (ORDER BY pay) x",
    f"{UPDATE} AND m.disabled",
    f"UPDATE {OUT} SET x = 'y' WHERE id IN (SELECT id FROM {MEMBERS} WHERE disabled)",
    f"{MERGE} WHEN MATCHED AND m.disabled THEN UPDATE SET x = TRUE",
    f"{MERGE} AND m.pay > 9 WHEN MATCHED THEN UPDATE SET x = 1",
    f"SELECT id, member_id IN (SELECT id FROM {MEMBERS} GROUP BY id HAVING MAX(pay) > 9) x FROM {ORDERS}",
    f"SELECT id, member_id IN (SELECT id FROM {MEMBERS} WHERE pay > 9 UNION ALL SELECT 0) x FROM {ORDERS}",
    f"SELECT id, member_id IN UNNEST(ARRAY(SELECT id FROM {MEMBERS} WHERE pay > 9)) x FROM {ORDERS}",
    f"SELECT id, EXISTS({OWN} AND disabled UNION ALL SELECT 1) x FROM {ORDERS} o",
    f"SELECT id, EXISTS({OWN} AND pay > o.id) x FROM {ORDERS} o",
    f"SELECT 1 id, EXISTS(SELECT 1 FROM {MEMBERS} WHERE manager = member_id AND disabled) x FROM {ORDERS}",
    f"SELECT 1 id, 1 IN (SELECT o.id FROM {ORDERS} o JOIN {MEMBERS} m ON m.id = member_id AND disabled) x",
    f"DECLARE most INT64 DEFAULT 9; {UPDATE} AND m.pay = most",
    f"{UPDATE} AND m.pay = (SELECT MAX(id) FROM {ORDERS})",
    f"{UPDATE.replace('TRUE', 'CAST(-1 AS NUMERIC)')} AND m.disabled",
    f"UPDATE {OUT} t SET x = 1 FROM {ORDERS} o JOIN {MEMBERS} m ON m.id = member_id AND disabled WHERE o.id = t.id",
]
FILTERS = [
    f"SELECT id, TRUE x FROM {ORDERS} o WHERE EXISTS({OWN} AND m.disabled)",
    f"SELECT id, EXISTS({OWN}) x FROM {ORDERS} o",
    f"SELECT id, EXISTS({OWN} AND pay IS NOT NULL) x FROM {ORDERS} o",
    f"SELECT id, EXISTS({OWN} AND pay = o.id) x FROM {ORDERS} o",
    f"SELECT id, id IN (SELECT manager n FROM {MEMBERS} GROUP BY n HAVING n > 0 AND COUNT(pay) > 1) x FROM {ORDERS}",
    f"SELECT id, id IN (SELECT id FROM {MEMBERS} QUALIFY ROW_NUMBER() OVER (ORDER BY pay) = 1) x FROM {ORDERS}",
    f"{UPDATE} AND m.pay IN (SELECT id FROM {ORDERS})",
    f"{UPDATE.replace('TRUE', 'CURRENT_TIMESTAMP()')} AND m.disabled",
    f"SELECT id, EXISTS(SELECT 1 FROM {MEMBERS} WHERE disabled) x FROM {ORDERS}",
    f"SELECT id, member_id IN (SELECT id FROM {MEMBERS} WHERE id > 9) x FROM {ORDERS}",
    f"SELECT 1 id, COUNTIF(EXISTS({OWN} AND m.disabled)) x FROM {ORDERS} o",
    f"SELECT id, NTILE(10) OVER (PARTITION BY disabled ORDER BY id) x FROM {MEMBERS}",
    f"UPDATE {OUT} o SET x = NULL FROM {MEMBERS} m WHERE m.id = o.id AND m.disabled",
    f"{MERGE} WHEN MATCHED AND m.pay != o.id THEN UPDATE SET x = FALSE",
    f"{MERGE} WHEN MATCHED AND m.disabled THEN DELETE WHEN MATCHED THEN UPDATE SET x = TRUE",
]


@pytest.mark.parametrize("sql", FLAGS + FILTERS)
def test_a_flag_without_if_or_case(estate, sql):
    numbers = dict.fromkeys(("id", "manager", "pay"), "INT64")
    estate.make(MEMBERS, columns={**numbers, "disabled": "BOOL", "illnesses": "ARRAY<STRING>"})
    estate.make(ORDERS, columns={"id": "INT64", "member_id": "INT64"})
    estate.make(OUT, columns={"id": "INT64", "x": "STRING"})
    estate.pipeline({OUT: sql}, declarations=[MEMBERS])
    estate.configure(*(rule(MEMBERS, column, hidden=True) for column in ("disabled", "pay", "illnesses")))
    assert (estate.run("sync").status, list(estate.bigquery.tags(OUT))) == (0, ["x"] if sql in FLAGS else [])


@pytest.mark.parametrize("sql", FLAGS + FILTERS)
def test_a_review_sees_the_same_with_no_schemas(estate, sql):
    estate.pipeline({OUT: sql}, declarations=[MEMBERS])
    estate.configure(*(rule(MEMBERS, column, hidden=True) for column in ("disabled", "pay", "illnesses")))
    assert estate.new_copies(declarations=[MEMBERS]) == (["x"] if sql in FLAGS else [])


@pytest.mark.parametrize("value", ["REPLACE(email, ' ', '')", "STRING_AGG(email, ', ') OVER ()"])
def test_a_glob_s_exemption_does_not_cover_a_tidied_copy(estate, value):
    estate.make(MEMBERS, OUT)
    estate.pipeline({OUT: f"SELECT id, town, {value} email FROM {MEMBERS}"}, declarations=[MEMBERS])
    estate.configure(rule("*", not_pii="An office's address."), rule(MEMBERS, hidden=True))
    assert (estate.run("sync").status, list(estate.bigquery.tags(OUT))) == (0, ["email"])
