"""Pipe syntax, and the other forms that sqlglot lacks."""

import pytest

from support.lineage import Result, table
from support.tracing import columns, traced

EMAIL, ID, TOWN = "email:copied", "id:copied", "town:copied"
TWO = "SELECT id, email FROM $members"
"""A query of two columns. support/tracing.py has the tables."""


@pytest.mark.parametrize(
    ("sql", "hidden"),
    [
        ("SELECT id, email AS country FROM d.members |> SELECT country", "country"),
        ("SELECT id FROM d.towns |> LEFT JOIN d.members USING (id)", "email"),
    ],
)
def test_an_operator_reads_the_output_of_the_select(sql, hidden):
    result = Result([table("out", sql=sql)], [table("members", "id email! country"), table("towns", "id town")])
    assert (result.hidden("out"), result.codes) == ({hidden}, [])


OPERATORS = [
    ("FROM $members m |> EXTEND 1 AS n |> SELECT m.email, n", {"email": EMAIL, "n": ""}),
    ("FROM $members m |> SET email = 'x' |> SELECT m.email AS a, email", {"a": EMAIL, "email": ""}),
    ("FROM $members m |> DROP email |> SELECT m.email", {"email": EMAIL}),
    ("(FROM $members m |> LIMIT 1) |> SELECT m.email", {"email": EMAIL}),
    (f"{TWO} |> RENAME id AS email, email AS id", {"email": ID, "id": EMAIL}),
    (f"{TWO} ORDER BY id LIMIT 1 |> DISTINCT |> ORDER BY email DESC |> LIMIT 1 OFFSET 2", {"id": ID, "email": EMAIL}),
    (f"{TWO} |> WITH t AS ({TWO}), u AS (FROM t), |> DROP email |> JOIN u USING (id)", {"id": ID, "email": EMAIL}),
    (f"{TWO} |> AGGREGATE COUNT(*) AS n DESC, GROUP BY ROLLUP (email, id)", {"email": EMAIL, "id": ID, "n": ""}),
    (f"{TWO} |> AGGREGATE GROUP AND ORDER BY email AS e DESC NULLS LAST", {"e": EMAIL}),
    ("SELECT 'x' AS a |> UNION ALL (SELECT 'y'), (SELECT email FROM $members)", {"a": EMAIL}),
    ("SELECT 'x' AS a |> EXCEPT DISTINCT (SELECT email FROM $members)", {"a": ""}),
    ("SELECT 'x' AS a UNION ALL SELECT email FROM $members |> SELECT a AS b", {"b": EMAIL}),
    ("SELECT 'x' AS a LEFT UNION ALL BY NAME SELECT email AS a, id FROM $members", {"a": EMAIL}),
    (
        "FROM $members |> SELECT pairs |> JOIN UNNEST(pairs) p |> DROP pairs |> EXTEND value AS v",
        {"p.key": "pairs.key:copied", "p.value": "pairs.value:copied", "v": "pairs.value:copied"},
    ),
    (
        "SELECT value FROM (FROM $members |> JOIN UNNEST(pairs) p) FULL JOIN $towns USING (id)",
        {"value": "pairs.value:copied"},
    ),
    ("SELECT v FROM (FROM $members |> SELECT AS VALUE email) v", {"v": EMAIL}),
    ("CREATE TABLE d.out AS FROM $members |> SELECT email", {"email": EMAIL}),
    ("CREATE VIEW d.out OPTIONS (a = 1) AS (SELECT email FROM $members) |> AS t |> SELECT t.email", {"email": EMAIL}),
    ("INSERT d.out (a) WITH t AS (FROM $members) FROM t |> SELECT email", {"a": EMAIL}),
    ("MERGE d.out USING (FROM $members |> SELECT email) ON TRUE WHEN MATCHED THEN UPDATE SET a = email", {"a": EMAIL}),
    (
        "CREATE TABLE FUNCTION d.f(t ANY TYPE, n INT64) AS SELECT email AS a, n FROM t; "
        "FROM $members |> CALL d.f(1) AS r |> SELECT r.*",
        {"a": EMAIL, "n": ""},
    ),
    (
        "CREATE TABLE FUNCTION d.f(t ANY TYPE) AS FROM t |> SELECT email; SELECT * FROM d.f(TABLE $members)",
        {"email": EMAIL},
    ),
]
MATCH = """MATCH_RECOGNIZE (PARTITION BY id ORDER BY born_on MEASURES MAX(low.email) AS e, COUNT(*) AS n,
    ARRAY_AGG(CLASSIFIER()) AS c AFTER MATCH SKIP PAST LAST ROW PATTERN (low+ (high | low){2,}?)
    DEFINE low AS country < PREV(country), high AS TRUE OPTIONS (use_longest_match = TRUE))"""
MATCHED = {"id": ID, "e": "email:computed", "n": "", "c": "country:condition"}
OTHER_FORMS = [
    (f"SELECT r.* FROM $members {MATCH} AS r", MATCHED),
    (f"FROM $members |> {MATCH}", MATCHED),
    ("SELECT email, _CHANGE_TYPE t FROM APPENDS(TABLE $members, NULL, NULL)", {"email": EMAIL, "t": ""}),
    ("SELECT c.email FROM CHANGES(TABLE `p.d.members`, @a, @b) c WHERE _CHANGE_TYPE = 'x'", {"email": EMAIL}),
    ("SELECT email FROM APPENDS(TABLE my-project.d.members)", {"email": EMAIL}),
    (
        "SELECT email, id FROM GAP_FILL(TABLE $members, ts_column => 'born_on', bucket_width => INTERVAL 1 DAY)",
        {"email": "email:computed", "id": "id:computed"},
    ),
    (
        f"SELECT * FROM RANGE_SESSIONIZE(({TWO}), 'email', ['id'])",
        {"id": ID, "email": EMAIL, "session_range": "email:computed"},
    ),
    (
        "SELECT base.email, query.town, distance FROM VECTOR_SEARCH(TABLE $members, 'country', TABLE $towns, "
        "query_column_to_search => 'town', top_k => 2)",
        {"email": EMAIL, "town": TOWN, "distance": "country:computed town:computed"},
    ),
    (
        f"SELECT * FROM VECTOR_SEARCH(({TWO}), 'id', query_value => [1.0])",
        {"base.id": ID, "base.email": EMAIL, "distance": "id:computed"},
    ),
    (f"CREATE TABLE d.out WITH CONNECTION `p.eu.c` OPTIONS (a = 1) AS {TWO}", {"id": ID, "email": EMAIL}),
    (f"CREATE TABLE d.out WITH CONNECTION DEFAULT AS {TWO}", {"id": ID, "email": EMAIL}),
    (f"CREATE TABLE d.out AS WITH connection AS ({TWO}) SELECT email FROM connection", {"email": EMAIL}),
    ("SELECT email LIKE ANY UNNEST([id]) x FROM $members", {"x": "email:computed id:computed"}),
    ("SELECT WITH(a AS id, a + 1) x FROM $members", {"x": "id:computed"}),
    ("SELECT WITH(email AS id, b AS email, b) x, (WITH(a AS email, a)) y FROM $members", {"x": ID, "y": EMAIL}),
    ("SELECT NORMALIZE_AND_CASEFOLD(email, NFKC) x FROM $members", {"x": "email:computed"}),
    ("SELECT (email).LOWER().MD5() x, (email).COUNT(DISTINCT) n FROM $members", {"x": "email:hashed", "n": ""}),
    ("SELECT 'a'.CONCAT(email) x, id.a + (email).COUNT() y FROM $members", {"x": "email:computed", "y": "id:computed"}),
    ("SELECT (email).(NET.HOST)() x FROM $members", {"x": "email:computed"}),
    ("FROM $members |> AGGREGATE (email).STRING_AGG(ORDER BY id) x", {"x": "email:computed"}),
    ("SELECT list < 3 x FROM (SELECT email list FROM $members)", {"x": "email:computed"}),
]


@pytest.mark.parametrize(("sql", "expected"), OPERATORS + OTHER_FORMS)
def test_each_column_has_the_sources_that_it_reads(sql, expected):
    assert list(columns(sql).items()) == list(expected.items())  # In order.
    assert traced(sql).untraced_expressions == ()


def test_a_call_of_an_unknown_table_function_is_a_gap():
    (gap,) = traced("FROM $members |> CALL d.unknown()").gaps
    assert gap.hides_reads


def test_the_columns_of_a_gap_fill_are_not_lined_up_by_position():
    sql = f"SELECT 1 a, 2 b UNION ALL SELECT * FROM GAP_FILL(({TWO}), 'email', INTERVAL 1 DAY)"
    assert [gap.reason for gap in traced(sql).gaps] == ["the columns of a UNION cannot be lined up"]


def test_a_pipe_picks_a_key():
    row = traced("FROM $members, UNNEST(pairs) p |> WHERE p.key = 'a' |> SELECT value, p.value AS again").row
    assert {source.keys for source in row.all_sources()} == {frozenset("a")}


def test_a_long_pipe_is_traced():
    an_odd_number_of_swaps = " |> RENAME id AS email, email AS id" * 501
    assert columns(TWO + an_odd_number_of_swaps) == {"email": ID, "id": EMAIL}
