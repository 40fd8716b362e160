"""A conditional count is clean, unless each of its groups is one row of the table that it tests."""

import json

import pytest

from governance.sql.recordings import Lookups, Request, recorded, replayed
from governance.sql.shapes import RowKey, Shape
from support.analysts import Analysts
from support.estate import PEOPLE
from support.lineage import TAG, Result, ref, table
from support.tracing import columns

TEST = "email:condition"
COUNT = "COUNTIF(email = 'a')"
OF_B = "COUNTIF(b.email = 'a')"


def counted(sql, key="id"):
    keys = (RowKey(tuple((each,) for each in key.split())),) if key else ()
    return columns(sql, row_keys=lambda ref: keys if ref.name in ("members", "unknown") else ())["x"]


@pytest.mark.parametrize(
    "count",
    [
        COUNT,
        "SUM(IF(email LIKE '%@%', 0, 1))",
        "AVG(CAST(email = 'a' AS INT64))",
        "COUNT(IF(email = 'a', 1, NULL))",
        "COUNT(DISTINCT CASE email WHEN 'a' THEN born_on END)",
        "COUNT(NULLIF(1, LENGTH(email)))",
        "APPROX_COUNT_DISTINCT(IF(email = 'a', country, NULL))",
        f"{COUNT} / COUNT(*)",
        f"{COUNT} > 0",
    ],
)
def test_a_conditional_count_by_the_key_is_a_test(count):
    assert counted(f"SELECT {count} x FROM $members GROUP BY id") == TEST
    assert counted(f"SELECT {count} x FROM $members GROUP BY id", key="") == ""
    assert counted(f"SELECT {count} x FROM $members GROUP BY country") == ""
    assert counted(f"SELECT {count} x FROM $members") == ""


@pytest.mark.parametrize("count", ["COUNTIF(MD5(email) = b'a')", "COUNT(IF(MD5(email) = b'a', MD5(country), NULL))"])
def test_so_is_a_count_by_a_hash(count):
    assert counted(f"SELECT {count} x FROM $members GROUP BY id") == "email:hashed"


@pytest.mark.parametrize(
    "count", ["COUNT(*)", "COUNT(DISTINCT email)", "COUNTIF(email IS NULL)", "COUNT(IF(TRUE, email, NULL))"]
)
def test_a_count_that_tests_only_for_null_stays_clean(count):
    assert counted(f"SELECT {count} x FROM $members GROUP BY id") == ""


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT id, {COUNT} x FROM $members GROUP BY 1",
        f"SELECT id AS who, {COUNT} x FROM $members GROUP BY who",
        f"SELECT m.id, country, {COUNT} x FROM $members m GROUP BY ALL",
        f"SELECT STRUCT(id AS n) s, {COUNT} x FROM $members GROUP BY ALL",
        f"SELECT * EXCEPT (email), {COUNT} x FROM $members GROUP BY ALL",
        f"SELECT m.* REPLACE ({COUNT} AS x) FROM (SELECT id, email, 1 x FROM $members) m GROUP BY ALL",
        f"SELECT * EXCEPT (email), {COUNT} x FROM d.unknown GROUP BY ALL",
        f"SELECT {COUNT} x FROM d.unknown GROUP BY id",
        f"SELECT {COUNT} x FROM $members GROUP BY (country, id)",
        f"SELECT {COUNT} x FROM $members GROUP BY ROLLUP (country, id)",
        f"SELECT {COUNT} x FROM $members GROUP BY CUBE (country, id)",
        f"SELECT {COUNT} x FROM $members GROUP BY ROLLUP (country, (born_on, id))",
        f"SELECT id, {COUNT} x FROM $members GROUP BY GROUPING SETS (country, (1), ())",
        f"WITH a AS (SELECT id AS who, email FROM $members) SELECT {COUNT} x FROM (SELECT * FROM a) GROUP BY who",
        "SELECT SUM(f) x FROM (SELECT id, IF(email = 'a', 1, 0) f FROM $members) GROUP BY id",
        "SELECT COUNT(v) x FROM (SELECT id, IF(email = 'a', country, NULL) v FROM $members) GROUP BY id",
        f"SELECT SUM(n) x FROM (SELECT id, {COUNT} n FROM $members GROUP BY id) GROUP BY id",
        f"SELECT MAX(n) x FROM (SELECT {COUNT} n FROM $members GROUP BY id)",
        "SELECT COUNTIF(email = town) x FROM $members m JOIN $towns t ON country = town GROUP BY m.id",
        f"SELECT {COUNT} x FROM $towns JOIN $members USING (id) GROUP BY id",
        f"SELECT {OF_B} x FROM $members a JOIN $members b ON a.id = b.id GROUP BY a.id",
        f"SELECT {OF_B} x FROM $members a JOIN $members b USING (id) GROUP BY a.id",
        f"SELECT {OF_B} x FROM $members a, $members b WHERE a.carer.phone = b.id GROUP BY a.id",
        f"SELECT {OF_B} x FROM $members a JOIN $members b USING (country) GROUP BY b.id",
        f"SELECT {COUNT} OVER (PARTITION BY country, id ORDER BY born_on) x FROM $members",
        f"SELECT {COUNT} OVER (w ORDER BY born_on) x FROM $members WINDOW v AS (PARTITION BY id), w AS (v)",
        f"SELECT SUM({COUNT}) OVER (PARTITION BY id) x FROM $members GROUP BY id",
        f"FROM $members |> AGGREGATE {COUNT} x GROUP BY id AS who",
        f"FROM $members |> EXTEND {COUNT} OVER (PARTITION BY id) x",
    ],
)
def test_the_key_is_found_however_it_is_named(sql):
    assert counted(sql) == TEST


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT country AS id, {COUNT} x FROM $members GROUP BY id",
        f"SELECT {COUNT} x FROM $members GROUP BY MOD(id, 10)",
        f"SELECT {COUNT} x FROM (SELECT DIV(id, 10) id, email FROM $members) GROUP BY id",
        f"SELECT country, MAX(id) id, ARRAY_AGG(STRUCT(id)) ids, {COUNT} x FROM $members GROUP BY ALL",
        f"SELECT * EXCEPT (id, email), {COUNT} x FROM $members GROUP BY ALL",
        f"SELECT {COUNT} x FROM $members JOIN $towns t ON country = town GROUP BY t.id",
        "SELECT COUNTIF(town = 'a') x FROM $members m JOIN $towns ON country = town GROUP BY m.id",
        f"SELECT {OF_B} x FROM $members a JOIN $members b ON b.carer.phone = a.id GROUP BY a.id",
        f"SELECT (SELECT {COUNT} FROM $members) x FROM $members GROUP BY id",
        f"SELECT {COUNT} OVER (PARTITION BY country ORDER BY id) x FROM $members",
        f"SELECT {COUNT} OVER () x FROM $members GROUP BY id, email",
        f"SELECT SUM({COUNT}) OVER () x FROM $members GROUP BY id",
        f"SELECT SUM(n) x FROM (SELECT country, {COUNT} n FROM $members GROUP BY id, country) GROUP BY country",
        f"SELECT SUM(n) x FROM (SELECT IFNULL({COUNT} OVER (PARTITION BY id), 0) n FROM $members)",
        f"FROM $members |> AGGREGATE {COUNT} x GROUP BY country",
        f"FROM $members |> AGGREGATE {COUNT} x, MAX(id) id",
    ],
)
def test_any_other_grouping_is_clean(sql):
    assert counted(sql) == ""


@pytest.mark.parametrize("array", ["UNNEST(m.pairs)", "m.pairs"])
def test_an_array_of_the_row_is_part_of_the_row(array):
    assert (
        counted(f"SELECT COUNTIF(p.value = 'a') x FROM $members m, {array} p GROUP BY m.id") == "pairs.value:condition"
    )


@pytest.mark.parametrize(
    ("grouping", "expected"),
    [
        ("id", ""),
        ("born_on, id", TEST),
        ("GROUPING SETS (id, born_on)", ""),
        ("GROUPING SETS (id, (id, born_on))", TEST),
    ],
)
def test_it_takes_every_column_of_the_key(grouping, expected):
    assert counted(f"SELECT {COUNT} x FROM $members GROUP BY {grouping}", key="id born_on") == expected


def test_a_sum_of_counts_keeps_what_sets_the_number_of_rows():
    counts = "SELECT COUNT(*) n FROM $members, UNNEST(GENERATE_ARRAY(1, born_on)) GROUP BY country"
    assert counted(f"SELECT SUM(n) x FROM ({counts})") == "born_on:computed"


@pytest.mark.parametrize(
    ("sql", "holds"),
    [
        (f"SELECT {COUNT} x FROM d.members GROUP BY id", False),
        (f"SELECT {COUNT} x FROM d.members", True),
        ("SELECT COUNT(email) x, SUM(id) y FROM d.members GROUP BY id", True),
    ],
)
def test_a_recording_depends_on_the_key_only_for_a_grouped_conditional_count(sql, holds):
    lookups = Lookups(lambda ref: Shape(ref, ("id", "email"), is_complete=True), {}.get, {}.get, lambda _: ())
    trace, recording = recorded(Request((sql,), ref("t"), ref("t")), lookups)
    assert replayed(json.loads(recording.text), lookups) == trace
    with_key = lookups._replace(row_keys=lambda _: (RowKey((("id",),)),))
    assert (replayed(json.loads(recording.text), with_key) == trace) is holds


@pytest.mark.parametrize("key", ["primary_key", "inferred_primary_key", None])
def test_a_declared_or_tested_key_makes_the_count_inherit_a_tag(key):
    expected = {"x": TAG} if key else {}
    members = table("members", "id email!", **({key: ("ID",)} if key else {}))
    counts = table("counts", "id x", f"SELECT id, {COUNT} x FROM d.members GROUP BY id")
    result = Result([members, counts], [members, counts])
    assert result.tags("counts") == expected
    assert result["counts"].decision("x").only_by == ("condition" if expected else None)


def test_a_jobs_count_by_the_key_is_tagged(estate):
    analysts = Analysts(estate)
    analysts.configure({"match": PEOPLE, "primary_key": ["id"]})
    query = "CREATE TABLE scratch.by_{0} AS SELECT {0}, COUNTIF(email = 'a') AS x FROM crm.people GROUP BY 1"
    analysts.run(query.format("id"), query.format("town"))
    analysts.sync()
    assert analysts.tagged() == {"by_id.x"}
