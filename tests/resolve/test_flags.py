"""A flag of a hidden value is tagged however it is written, and a filter on one tags nothing."""

import pytest

from support.estate import rule
from support.lineage import Result, table

MEMBERS, ORDERS, OUT = "acme.raw.members", "acme.raw.orders", "acme.marts.out"
OWN = f"SELECT 1 FROM {MEMBERS} m WHERE m.id = o.member_id"
UPDATE = f"UPDATE {OUT} o SET x = TRUE FROM {MEMBERS} m WHERE m.id = o.id"
DISABLED = f"SELECT id FROM {MEMBERS} WHERE disabled"
LEFT = f"FROM {ORDERS} o LEFT JOIN {MEMBERS} m ON m.id = o.member_id"
ON_K = f"FROM {ORDERS} o LEFT JOIN k ON k.id = o.member_id"
IN_K = f"SELECT o.id, k.id IS NOT NULL x {ON_K}"
ALL_IN_K = f"CREATE TEMP TABLE k AS SELECT id FROM {MEMBERS}"
BANDS = "(SELECT 'low' name, 0 lo, 9 hi UNION ALL SELECT 'high', 10, 99) b"
MERGE = f"MERGE {OUT} o USING {MEMBERS} m ON m.id = o.id"
BY_MANAGER = f"(SELECT o.id name, o.member_id manager, 0 lo, 9 hi, 0 valid_from, 9 valid_to FROM {ORDERS} o) b"
INSERT = f"INSERT {OUT} (id, x) SELECT id"
QUARTILES = f"WITH r AS (SELECT id, manager, NTILE(4) OVER (ORDER BY pay) x FROM {MEMBERS})"
DISTANCE = "ST_DISTANCE(ST_GEOGPOINT(pay, 0), ST_GEOGPOINT(0, 0))"
LABELLED = (
    f"CREATE TEMP TABLE k AS SELECT id, 'a' x FROM {MEMBERS} WHERE disabled AND manager = 1; "
    f"INSERT k SELECT id, 'b' FROM {MEMBERS} WHERE disabled AND manager = 2"
)
RANKED = f"SELECT id, RANK() OVER (PARTITION BY manager ORDER BY pay) x FROM {MEMBERS}"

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
    f"SELECT id, RANK() OVER (ORDER BY disabled) x FROM {MEMBERS}",
    f"SELECT id, DENSE_RANK() OVER (ORDER BY pay) x FROM {MEMBERS}",
    f"SELECT id, x FROM ({RANKED}) WHERE x < 3",
    f"WITH k AS (SELECT id FROM {MEMBERS} QUALIFY RANK() OVER (ORDER BY disabled) = 1) {IN_K}",
    f"SELECT id, x FROM ({RANKED}) WHERE x = 1 OR id = 1",
    f"{QUARTILES} SELECT id, x FROM r WHERE x = 1 UNION ALL SELECT id, x FROM r WHERE x = 4",
    f"{QUARTILES} SELECT a.id, a.x FROM r a JOIN r b ON b.id = a.manager WHERE b.x = 1",
    # An outer join.
    f"{LABELLED}; SELECT o.id, k.x {ON_K}",
    f"INSERT {OUT} (id, x) SELECT * FROM (SELECT 1 a) LEFT JOIN (SELECT 'y' a FROM ({DISABLED})) ON TRUE",
    f"FROM {MEMBERS} m |> SET manager = pay |> RIGHT JOIN (SELECT 1 n) ON m.id > 9 |> SELECT id, manager x",
    f"SELECT 1 id, x FROM (SELECT 1 x) a FULL JOIN (SELECT m.pay x FROM {MEMBERS} m) b USING (x) "
    "RIGHT JOIN (SELECT 1 n) c ON a.x > 9",
    f"{LABELLED}; UPDATE {OUT} o SET x = k.x FROM k WHERE k.id = o.id",
    f"WITH k AS (SELECT id FROM (SELECT id, REGEXP_EXTRACT(pay, '^9') f FROM {MEMBERS}) WHERE f != '') {IN_K}",
    f"SELECT o.id, m.id IS NOT NULL x {LEFT} AND m.disabled",
    f"SELECT o.id, IF(m.manager IS NULL, 'no', 'yes') x {LEFT} AND pay > 9",
    f"SELECT o.id, m.id x {LEFT} AND m.disabled",
    f"SELECT o.id, COALESCE(m.id, 0) > 0 x {LEFT} AND m.disabled",
    f"SELECT id, found IS NULL x FROM (SELECT o.id, m.id found {LEFT} AND m.disabled)",
    f"SELECT o.id, m.id IS NULL x FROM {MEMBERS} m RIGHT JOIN {ORDERS} o ON m.id = o.member_id AND m.disabled",
    f"SELECT o.id, d.id IS NULL x FROM {ORDERS} o FULL JOIN ({DISABLED}) d ON d.id = o.member_id",
    f"WITH d AS ({DISABLED}), e AS (SELECT * FROM d) SELECT id, e.id IS NULL x FROM {ORDERS} LEFT JOIN e USING (id)",
    f"WITH d AS (SELECT id, TRUE x FROM ({DISABLED})) SELECT id, x FROM {ORDERS} LEFT JOIN d USING (id)",
    f"SELECT * FROM (SELECT id FROM {ORDERS}) LEFT JOIN (SELECT id, 'y' x FROM {MEMBERS} WHERE disabled) USING (id)",
    f"SELECT m.id, i IS NOT NULL x FROM {MEMBERS} m LEFT JOIN UNNEST(illnesses) i ON i = 'asthma'",
    f"{LEFT} AND m.disabled |> SELECT o.id, m.id IS NULL x",
    f"FROM {ORDERS} o |> LEFT JOIN (FROM {MEMBERS} |> WHERE disabled) m USING (id) |> SELECT id, m.id IS NULL x",
    f"CREATE TEMP TABLE d AS {DISABLED}; SELECT id, d.id IS NULL x FROM {ORDERS} LEFT JOIN d USING (id)",
    f"WITH k AS (SELECT id, MAX(1) x FROM {MEMBERS} WHERE disabled GROUP BY id) SELECT o.id, x {ON_K}",
    f"SELECT o.id, k.id x FROM {ORDERS} o LEFT JOIN ({DISABLED}) k ON CAST(k.id AS STRING) = CAST(o.id AS STRING)",
    f"SELECT id, id IN (SELECT o.id {LEFT} AND m.disabled WHERE m.id IS NOT NULL) x FROM {ORDERS}",
    f"UPDATE {OUT} SET x = 'y' WHERE id IN (SELECT o.id {LEFT} AND m.disabled WHERE m.id IS NULL)",
    f"SELECT id, manager IS NULL x FROM (SELECT o.id, m.manager {LEFT} AND m.disabled)",
    f"CREATE TEMP TABLE j AS SELECT o.id, m.manager {LEFT} AND m.disabled; SELECT id, manager IS NULL x FROM j",
    f"SELECT o.id, IF(m.manager IS NULL, 0, 1) + m.manager x {LEFT} AND m.disabled AND m.manager IS NULL",
    # A filter in an earlier query.
    f"WITH k AS (SELECT id FROM {MEMBERS} EXCEPT DISTINCT {DISABLED}) {IN_K}",
    f"WITH k AS (FROM {MEMBERS} |> SELECT id |> EXCEPT DISTINCT ({DISABLED})) {IN_K}",
    f"WITH k AS ({DISABLED} EXCEPT DISTINCT SELECT 1 EXCEPT DISTINCT SELECT 2) {IN_K}",
    f"WITH k AS (SELECT id, MAX(pay) manager FROM {MEMBERS} GROUP BY id HAVING manager > 9) {IN_K}",
    f"{ALL_IN_K} WHERE id IN ({DISABLED}); {IN_K}",
    f"{ALL_IN_K}; DELETE k WHERE id IN ({DISABLED}); {IN_K}",
    f"CREATE TEMP TABLE k AS SELECT id, disabled FROM {MEMBERS}; DELETE FROM k WHERE NOT disabled; {IN_K}",
    f"CREATE TEMP TABLE k (id INT64, x BOOL); INSERT k SELECT id, TRUE FROM ({DISABLED}); SELECT o.id, x {ON_K}",
    f"WITH k AS (SELECT m.id FROM {MEMBERS} m LEFT JOIN ({DISABLED}) a USING (id) WHERE a.id IS NULL) {IN_K}",
    f"WITH k AS (SELECT m.id FROM {MEMBERS} m WHERE 'asthma' IN (SELECT i FROM UNNEST(illnesses) i)) {IN_K}",
    f"WITH a AS ({DISABLED}), k AS (WITH a AS (SELECT * FROM a) SELECT * FROM a) {IN_K}",
    f"MERGE {OUT} t USING (SELECT id, 'y' x FROM ({DISABLED})) s ON s.id = t.id WHEN MATCHED THEN UPDATE SET x = s.x",
    f"WITH d AS ({DISABLED}) SELECT id, member_id IN (SELECT id FROM d) x FROM {ORDERS}",
    f"WITH d AS ({DISABLED}) SELECT id, EXISTS(SELECT 1 FROM d WHERE d.id = o.member_id) x FROM {ORDERS} o",
    f"SELECT id, member_id IN (FROM {MEMBERS} |> WHERE disabled |> SELECT id) x FROM {ORDERS}",
    f"SELECT id, EXISTS(FROM {MEMBERS} m |> WHERE m.id = o.member_id AND disabled) x FROM {ORDERS} o",
    f"UPDATE {OUT} o SET x = TRUE FROM ({DISABLED}) d WHERE d.id = o.id",
    f"MERGE {OUT} o USING ({DISABLED}) d ON d.id = o.id WHEN MATCHED THEN UPDATE SET x = TRUE",
    # A union.
    f"SELECT id, 'y' x FROM {MEMBERS} WHERE disabled UNION ALL SELECT id, 'n' FROM {MEMBERS} WHERE NOT disabled",
    f"SELECT id, NULL x FROM {MEMBERS} UNION ALL SELECT id, -1 FROM ({DISABLED})",
    f"SELECT id, 1 x FROM {MEMBERS} WHERE disabled UNION ALL BY NAME SELECT 0 x, id FROM {MEMBERS}",
    f"FROM {MEMBERS} |> WHERE disabled |> SELECT id, 1 x |> UNION ALL (SELECT id, 0 FROM {MEMBERS})",
    f"SELECT 1 id, SUM(n) x FROM (SELECT id, pay n FROM {MEMBERS} WHERE id = 1 "
    f"UNION ALL SELECT id, 0 FROM {MEMBERS} WHERE id = 2 UNION ALL SELECT id, NULL FROM {MEMBERS})",
    f"SELECT id, -1 x FROM {MEMBERS} WHERE disabled UNION ALL SELECT id, manager FROM {MEMBERS} WHERE NOT disabled",
    f"{INSERT}, 'y' FROM {MEMBERS} WHERE disabled; {INSERT}, 'n' FROM {MEMBERS} WHERE NOT disabled",
    f"CREATE TEMP TABLE k AS SELECT id, 'y' x FROM ({DISABLED}); INSERT k SELECT id, 'n' FROM {MEMBERS}; FROM k",
    f"{MERGE} WHEN NOT MATCHED AND m.disabled THEN INSERT (id, x) VALUES (m.id, 'y') "
    "WHEN NOT MATCHED THEN INSERT (id, x) VALUES (m.id, 'n')",
    # A join to bands.
    f"SELECT m.id, name x FROM {MEMBERS} m JOIN {BY_MANAGER} ON b.manager = m.manager AND m.pay BETWEEN lo AND hi",
    f"SELECT m.id, name x FROM {MEMBERS} m JOIN {BANDS} ON ST_DISTANCE(ST_GEOGPOINT(pay, 0), ST_GEOGFROM(name)) < 9",
    f"SELECT m.id, name x FROM ({MEMBERS} m JOIN {BANDS} ON m.pay BETWEEN b.lo AND b.hi)",
    f"SELECT m.id, name x FROM {MEMBERS} m JOIN {BANDS} ON {DISTANCE} >= lo AND {DISTANCE} < hi",
    f"FROM {MEMBERS} m |> LEFT JOIN {BANDS} ON lo > 0 |> WHERE pay BETWEEN lo AND hi |> SELECT id, name x",
    f"SELECT m.id, b.name x FROM {MEMBERS} m JOIN {BANDS} ON m.pay BETWEEN b.lo AND b.hi",
    f"SELECT m.id, name x FROM {BANDS}, {MEMBERS} m WHERE lo <= pay AND (hi IS NULL OR pay < hi)",
    f"SELECT m.id, o.id x FROM {MEMBERS} m LEFT JOIN {ORDERS} o ON m.pay / 12 BETWEEN o.id AND o.member_id",
    f"SELECT m.id, name x FROM {MEMBERS} m JOIN {BANDS} ON STARTS_WITH(CAST(pay AS STRING), b.name)",
    f"SELECT m.id, name x FROM {MEMBERS} m JOIN {BANDS} ON ST_CONTAINS(ST_GEOGFROM(b.name), ST_GEOGPOINT(pay, 0))",
    f"SELECT id, (SELECT name FROM {BANDS} WHERE m.pay BETWEEN lo AND hi) x FROM {MEMBERS} m",
    f"FROM {MEMBERS} m |> JOIN {BANDS} ON pay BETWEEN lo AND hi |> SELECT id, name x",
    f"SELECT m.id, name x FROM {MEMBERS} m JOIN {BANDS} ON m.pay >= b.lo AND pay < b.hi",
    f"SELECT m.id, lo x FROM {MEMBERS} m JOIN UNNEST([0, 10]) lo ON m.pay BETWEEN lo AND lo + 9",
    f"UPDATE {OUT} t SET x = b.name FROM {MEMBERS} m JOIN {BANDS} ON m.pay BETWEEN b.lo AND b.hi WHERE m.id = t.id",
    # A subquery for each row.
    f"SELECT id, ({OWN} AND m.disabled) x FROM {ORDERS} o",
    f"SELECT id, (SELECT TRUE FROM UNNEST(illnesses) i WHERE i = 'asthma' LIMIT 1) x FROM {MEMBERS}",
    f"SELECT id, (SELECT COUNTIF(i = 'asthma') FROM UNNEST(illnesses) i) x FROM {MEMBERS}",
    f"SELECT id, (SELECT COUNT(*) FROM m.illnesses i WHERE i = 'asthma') > 0 x FROM {MEMBERS} m",
    f"SELECT id, ARRAY_LENGTH(ARRAY(SELECT i FROM UNNEST(illnesses) i WHERE i = 'asthma')) x FROM {MEMBERS}",
    f"SELECT id, (SELECT m.id FROM {MEMBERS} m WHERE m.id = o.member_id AND m.disabled) IS NULL x FROM {ORDERS} o",
    f"SELECT id, (SELECT AS VALUE STRUCT(COUNT(*), MAX(pay) AS e) FROM UNNEST([1]) WHERE id>1).e x FROM {MEMBERS}",
    # A test for NULL of what a test has chosen.
    f"SELECT id, MAX(IF(disabled, manager, NULL)) IS NOT NULL x FROM {MEMBERS} GROUP BY id",
    f"SELECT id, y IS NULL x FROM (SELECT id, CASE WHEN pay > 9 THEN 1 END y FROM {MEMBERS})",
]
FILTERS = [
    f"CREATE TEMP TABLE k AS SELECT manager id, COUNT(*) x FROM {MEMBERS} WHERE disabled GROUP BY 1; "
    f"INSERT k SELECT 0, 0; SELECT o.id, k.x {ON_K}",
    f"SELECT o.id, IF(m.manager IS NULL, 'none', CAST(m.manager AS STRING)) x {LEFT} AND m.pay > 0",
    f"SELECT id, 'a' x FROM {MEMBERS} EXCEPT DISTINCT (WITH a AS (SELECT id FROM {ORDERS}) "
    "SELECT id, AI.GENERATE(CAST(id AS STRING)).result FROM a UNION ALL SELECT 1, 'b')",
    f"MERGE {MEMBERS} t USING (SELECT id, 'x' pay FROM {ORDERS}) s ON t.id = s.id "
    "WHEN NOT MATCHED THEN INSERT (id, manager) VALUES (id, AI.GENERATE_INT(pay).result); SELECT 1 id, 'a' x",
    f"{RANKED} QUALIFY x = 1",
    f"WITH k AS (SELECT id FROM {MEMBERS} QUALIFY DENSE_RANK() OVER (PARTITION BY id ORDER BY pay) = 1) {IN_K}",
    f"SELECT * FROM ({RANKED}) WHERE x = 1",
    f"{RANKED} |> WHERE x = 1",
    f"WITH k AS (SELECT id FROM {MEMBERS} WHERE COALESCE(pay, '') != '') {IN_K}",
    f"SELECT id, -1 x FROM {MEMBERS} WHERE disabled UNION ALL SELECT id, manager FROM {MEMBERS} WHERE id > 9",
    f"SELECT id, NULL x FROM {MEMBERS} WHERE disabled UNION ALL SELECT id, manager FROM {MEMBERS} WHERE pay > 9",
    f"{INSERT}, 'y' FROM {MEMBERS} WHERE disabled; {INSERT}, 'y' FROM {MEMBERS} WHERE pay > 9",
    f"{INSERT}, 'y' FROM {MEMBERS}; DELETE {OUT} WHERE id IN ({DISABLED})",
    f"SELECT m.id, b.manager x FROM {MEMBERS} m JOIN {BY_MANAGER} ON b.manager = m.id AND m.pay BETWEEN lo AND hi",
    f"SELECT m.id, name x FROM {MEMBERS} m JOIN {BY_MANAGER} USING (manager) WHERE pay BETWEEN valid_from AND valid_to",
    f"SELECT o.id, CASE WHEN m.manager IS NULL THEN 0 ELSE m.manager END x {LEFT} AND m.disabled",
    f"DECLARE n INT64 DEFAULT 9; {ALL_IN_K} WHERE id > n; SET n = (SELECT MAX(pay) FROM {MEMBERS}); {IN_K}",
    f"SELECT id, 'a' x FROM {MEMBERS} WHERE NOT disabled UNION ALL SELECT id, 'b' FROM {MEMBERS} WHERE NOT disabled",
    f"SELECT id, x FROM ({DISABLED}) LEFT JOIN (SELECT id, 1 x FROM {MEMBERS} WHERE disabled AND id > 9) USING (id)",
    f"WITH p AS (SELECT 1 lo, 9 hi, CURRENT_DATE() x) SELECT id, x FROM {MEMBERS}, p WHERE pay BETWEEN lo AND hi",
    f"SELECT id, EXISTS(SELECT COUNT(*) n FROM {ORDERS} o WHERE o.id = m.id HAVING n > 1) x FROM {MEMBERS} m",
    f"SELECT id, x FROM {MEMBERS} LEFT JOIN (SELECT id, COUNT(*) x FROM {ORDERS} WHERE a.f(id) GROUP BY 1) USING (id)",
    f"SELECT m.id, o.id x FROM {MEMBERS} m JOIN {ORDERS} o ON o.member_id = m.id AND m.pay BETWEEN o.id AND o.id + 9",
    f"SELECT COALESCE(o.id, k.id) id, 1 x FROM {ORDERS} o FULL JOIN ({DISABLED}) k ON k.id = o.id",
    f"SELECT id, x FROM (SELECT manager id, 'some' x, COUNT(*) n FROM {MEMBERS} WHERE disabled GROUP BY 1 "
    f"UNION ALL SELECT manager, 'all', COUNT(*) FROM {MEMBERS} GROUP BY 1)",
    # A filter's names mean what they did where it stands.
    f"{ALL_IN_K}; INSERT k SELECT id FROM {ORDERS} t WHERE NOT EXISTS (SELECT 1 FROM k WHERE k.id = t.id); {IN_K}",
    f"WITH a AS (SELECT 1 id), k AS (WITH a AS (SELECT 1 id FROM a WHERE id IN (SELECT id FROM a)) FROM a) {IN_K}",
    f"CREATE PROCEDURE acme.marts.p(n INT64) BEGIN {ALL_IN_K} WHERE id > n; END; CALL acme.marts.p(1); {IN_K}",
    f"SELECT o.id, m.id IS NULL x {LEFT}",
    f"SELECT o.id, m.manager x {LEFT} AND m.disabled",
    f"SELECT m.id, IF(m.manager IS NULL, 0, m.manager) x {LEFT} AND m.disabled",
    f"SELECT 1 id, COUNT(m.id) x {LEFT} AND m.disabled",
    f"SELECT 1 id, SUM(n) x FROM {ORDERS} LEFT JOIN (SELECT id, 1 n FROM {MEMBERS} WHERE disabled) USING (id)",
    f"SELECT o.id, TRUE x {LEFT} AND m.disabled WHERE m.id IS NULL",
    f"WITH d AS ({DISABLED}) SELECT d.id, e.id IS NULL x FROM d LEFT JOIN (SELECT id + 1 id FROM d) e USING (id)",
    f"WITH d AS ({DISABLED}) SELECT id, id + 1 IN (SELECT id FROM d) x FROM d",
    f"SELECT id, n x FROM {ORDERS} LEFT JOIN (SELECT 1 id, COUNT(*) n FROM {MEMBERS} WHERE pay > 9) USING (id)",
    f"SELECT id, 'member' x FROM {MEMBERS} WHERE NOT disabled UNION ALL SELECT id, 'order' FROM {ORDERS}",
    f"SELECT id, 'a' x FROM {MEMBERS} WHERE disabled UNION ALL SELECT id, 'a' FROM {MEMBERS} WHERE pay > 9",
    f"WITH d AS ({DISABLED}) SELECT id, 'a' x FROM d WHERE id < 9 UNION ALL SELECT id, 'b' FROM d",
    f"SELECT COUNT(*) id, 'some' x FROM {MEMBERS} WHERE disabled UNION ALL SELECT COUNT(*), 'all' FROM {MEMBERS}",
    f"SELECT 1 id, SUM(n) x FROM (SELECT id, 1 n FROM ({DISABLED}) UNION ALL SELECT id, 0 FROM {MEMBERS})",
    f"SELECT COUNT(*) id, b.name x FROM {MEMBERS} m JOIN {BANDS} ON m.pay BETWEEN b.lo AND b.hi GROUP BY x",
    f"SELECT m.id, o.id x FROM {MEMBERS} m JOIN {ORDERS} o ON o.member_id = m.id AND o.id BETWEEN m.pay AND m.pay + 9",
    f"SELECT m.id, o.id x FROM {MEMBERS} m JOIN {ORDERS} o ON o.id > m.pay AND o.id < m.pay + 9",
    f"SELECT id, (SELECT COUNT(*) FROM UNNEST(illnesses)) x FROM {MEMBERS}",
    f"SELECT id, (SELECT COUNTIF(disabled) FROM {MEMBERS} m WHERE m.manager = o.id) x FROM {ORDERS} o",
    f"SELECT id, (SELECT COUNT(*) FROM {MEMBERS} m WHERE m.disabled) x FROM {ORDERS}",
    f"SELECT id, IF(pay = 0, NULL, pay) IS NULL x FROM {MEMBERS}",
    f"SELECT id, ROW_NUMBER() OVER (ORDER BY pay) x FROM {MEMBERS}",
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


@pytest.mark.parametrize(("key", "tags"), [("id", ["x"]), ("manager", [])])
def test_a_count_behind_an_outer_join_is_a_flag_if_it_is_of_one_person(estate, key, tags):
    estate.make(MEMBERS, columns={"id": "INT64", "manager": "INT64", "disabled": "BOOL"})
    estate.make(ORDERS, columns={"id": "INT64", "member_id": "INT64"})
    estate.make(OUT, columns={"id": "INT64", "x": "BOOL"})
    counted = f"SELECT {key} id, COUNT(*) n FROM {MEMBERS} WHERE disabled GROUP BY 1"
    estate.pipeline({OUT: f"WITH k AS ({counted}) SELECT o.id, COALESCE(n, 0) > 0 x {ON_K}"}, declarations=[MEMBERS])
    estate.configure(rule(MEMBERS, "disabled", hidden=True) | {"primary_key": ["id"]})
    assert (estate.run("sync").status, list(estate.bigquery.tags(OUT))) == (0, tags)


def test_a_pipe_under_exists_that_cannot_be_traced_costs_only_its_column():
    unsupported = "FROM d.people q |> NATURAL JOIN d.people r |> WHERE q.mail > p.id"
    sql = f"SELECT mail, EXISTS({unsupported}) x FROM d.people p"
    result = Result([table("people", "id mail!"), table("out", sql=sql)], [table("people", "id mail")])
    assert (result.hidden("out"), result.codes) == ({"mail"}, ["lineage-unknown"])


def test_a_long_chain_of_filters_is_followed():
    steps = (f"c{n + 1} AS (SELECT id FROM d.people WHERE id IN (SELECT id FROM c{n}))" for n in range(200))
    start = "c0 AS (SELECT id FROM d.people WHERE mail > 'm')"
    sql = f"WITH {start}, {', '.join(steps)} SELECT k.id IS NULL x FROM d.people LEFT JOIN c200 k USING (id)"
    result = Result([table("people", "id mail!"), table("out", sql=sql)], [table("people", "id mail")])
    assert (result.hidden("out"), result.codes) == ({"x"}, ["lineage-condition"])


def test_the_key_of_an_outer_join_keeps_its_description(estate):
    estate.make(MEMBERS)
    estate.make(ORDERS, columns=[{"name": name, "type": "INT64", "description": "Ours."} for name in ("id", "member")])
    estate.make(OUT, columns={"x": "INT64"})
    estate.pipeline({OUT: f"SELECT o.member x FROM {MEMBERS} m LEFT JOIN {ORDERS} o ON o.member = m.id AND o.id > 9"})
    estate.configure()
    estate.run("sync")
    assert estate.field("x", OUT).get("description") == "Ours."


SEPARATORS = [r"\s+", r"^\s+|\s+$", r"[ ()\-]", r"[^a-z0-9@.]", r"\D", r"[\r\n\t]+", r"\s{2,}", r"[.\- ]"]
SEPARATORS += [r"(?i)[^a-z0-9@.]", "[[:space:]]", r"\p{Z}", r"[^\x00-\x7F]"]
TIDIED = [
    "REPLACE(email, ' ', '')",
    "STRING_AGG(email, ', ') OVER ()",
    *(f"REGEXP_REPLACE(email, r'{each}', '')" for each in SEPARATORS),
]
CUT_SHORT = [
    f"REGEXP_REPLACE(email, r'{each}', '')" for each in (".*@", "^[^@]+@", r"\w", "[a-z]", r"\d{4}", r"\S+@", "[^ ]")
]


@pytest.mark.parametrize("value", TIDIED + CUT_SHORT)
def test_a_glob_s_exemption_does_not_cover_a_tidied_copy(estate, value):
    estate.make(MEMBERS, OUT)
    estate.pipeline({OUT: f"SELECT id, town, {value} email FROM {MEMBERS}"}, declarations=[MEMBERS])
    estate.configure(rule("*", not_pii="An office's address."), rule(MEMBERS, hidden=True))
    assert (estate.run("sync").status, list(estate.bigquery.tags(OUT))) == (0, ["email"] if value in TIDIED else [])
