"""How a value is used: copied, computed, hashed, as a condition, or only counted."""

import pytest

from support.tracing import columns, traced, uses

COUNTS = [
    "SUM(IF(email LIKE '%@%', 0, 1))",
    "SUM(CASE WHEN email = 'a' THEN 1 WHEN email = 'b' THEN 0 END)",
    "SUM(CASE email WHEN 'a' THEN 1.0 ELSE NULL END) OVER ()",
    "SUM(COALESCE(IF(email = 'a', (1), IF(email = 'b', 1, NULL)), 0))",
    "SUM(CAST(email LIKE 'a%' AS INT64))",
    "AVG(CAST(REGEXP_CONTAINS(email, 'a') AS INT64))",
    "SUM(CAST(IFNULL(email = 'a', FALSE) AS INT64))",
    "SUM(1 - CAST(IF(email = 'a', TRUE, FALSE) AS INT64))",
    "SUM(NULLIF(IF(email = 'a', 1, 0), 0)) / COUNT(*)",
    "(SELECT SUM(f) FROM (SELECT IF(email = 'a', 1, 0) f))",
    "(WITH a AS (SELECT email = 'a' f), b AS (SELECT CAST(a.f AS INT64) g FROM a) SELECT AVG(COALESCE(g, 0)) FROM b)",
    "ARRAY_LENGTH(SPLIT(email))",
]
CHOICES = {
    "SUM(CASE email WHEN 'a' THEN 1 WHEN 'b' THEN 2 END)": "email:condition",
    "SUM(IF(email = 'a', id, 0))": "email:condition id:computed",
    "SUM(IF(email = 'a', -1, 0))": "email:condition",
    "SUM(IF(email = 'a', 1, 0) * 5)": "email:condition",
    "SUM(CAST(email AS INT64))": "email:computed",
    "(SELECT MAX(f) FROM (SELECT IF(email = 'a', 1, 0) f))": "email:condition",
    "(SELECT SUM(f) FROM (SELECT IF(email = 'a', 2, 0) f))": "email:condition",
    "(SELECT SUM(f) FROM (SELECT IF(email = 'a', 1, 0) f UNION ALL SELECT id))": "email:condition id:computed",
    "(SELECT SUM(f) FROM (SELECT f * id f FROM (SELECT IF(email = 'a', 1, 0) f)))": "email:condition id:computed",
    "(SELECT SUM(f) FROM (SELECT IF(email = 'a', 1, 0) f |> SET f = id))": "id:computed",
    "SUM(1 - id)": "id:computed",
    "MAX(IF(email = 'a', 1, 0))": "email:condition",
    "CASE WHEN email = 'test@example.org' THEN '0' ELSE id END": "email:condition id:computed",
    "(SELECT UPPER(v) FROM (SELECT IF(email = 'a', id, NULL) v))": "email:condition id:computed",
    "IF(email = 'a', email, NULL)": "email:computed email:condition",
    "NULLIF(id, email)": "email:condition id:computed",
    "['a', 'b'][OFFSET(LENGTH(email))]": "email:condition",
    "(SELECT a FROM (SELECT id, email) PIVOT (MAX(id) FOR email IN ('a')))": "email:condition id:computed",
    "email = 'a'": "email:computed",
    "IFNULL(email, id)": "email:computed id:computed",
}
HASHES = {
    "TO_HEX(MD5(CAST(born_on AS STRING)))": "born_on:hashed",
    "CONCAT(SHA256(email), email)": "email:computed email:hashed",
    "IF(id = 1, SHA1(email), email)": "email:computed email:hashed id:condition",
    "MD5(IF(email = '', NULL, email))": "email:hashed",
    "MD5(IF(email = '', 'a', id))": "email:condition id:hashed",
    "TO_HEX(CAST(email AS BYTES))": "email:computed",
    "TO_BASE64(email)": "email:computed",
    "KLL_QUANTILES.INIT_INT64(email)": "email:computed",
    "AI.GENERATE_BOOL(email).result": "email:computed",
}
LENGTHS = {
    "ARRAY_LENGTH(GENERATE_DATE_ARRAY(born_on, CURRENT_DATE()))": "born_on:computed",
    "(SELECT ARRAY_LENGTH(a) FROM (SELECT GENERATE_ARRAY(1, id) a))": "id:computed",
    "(SELECT COUNT(*) FROM UNNEST(GENERATE_ARRAY(1, id)))": "id:computed",
    "(SELECT MAX(o) FROM UNNEST(GENERATE_ARRAY(1, id)) WITH OFFSET o)": "id:computed",
    "(SELECT COUNT(*) FROM (SELECT 1 FROM UNNEST(GENERATE_ARRAY(1, id))))": "id:computed",
    "ARRAY_LENGTH(ARRAY(SELECT 'a' FROM UNNEST(GENERATE_ARRAY(1, id))))": "id:computed",
    "IF(TRUE, id, ERROR(email))": "id:computed",
}
BRANCH, PHONE = "carer.branch_code:computed", "carer.phone:computed"
JSON = {
    "JSON_VALUE(TO_JSON_STRING(carer), '$.branch_code')": BRANCH,
    "JSON_VALUE(TO_JSON_STRING(carer, TRUE), '$.phone')": PHONE,
    "JSON_EXTRACT_SCALAR(TO_JSON_STRING(m), \"$['carer'].branch_code\")": BRANCH,
    "JSON_VALUE(JSON_QUERY(TO_JSON(m), '$.carer'), '$.\"branch_code\"')": BRANCH,
    "STRING(TO_JSON(carer).branch_code)": BRANCH,
    "PARSE_JSON(TO_JSON_STRING(carer))['branch_code']": BRANCH,
    "(SELECT JSON_VALUE(j.a.branch_code) FROM (SELECT JSON_OBJECT('a', carer, 'b', email) j))": BRANCH,
    "JSON_VALUE(TO_JSON(pairs), '$[0].key')": "pairs.key:computed",
    "JSON_VALUE(TO_JSON(pairs)[0].key)": "pairs.key:computed",
    "(SELECT JSON_VALUE(e, '$.key') FROM UNNEST(JSON_QUERY_ARRAY(TO_JSON(pairs))) e)": "pairs.key:computed",
    "JSON_VALUE(JSON_STRIP_NULLS(TO_JSON(carer)), '$.branch_code')": BRANCH,
    "JSON_QUERY(TO_JSON(carer), '$')": f"{BRANCH} {PHONE}",
    "JSON_QUERY(TO_JSON(carer), 'lax recursive $.phone')": f"{BRANCH} {PHONE}",
    "JSON_VALUE(TO_JSON(carer), id)": f"{BRANCH} {PHONE} id:computed",
    "JSON_VALUE(REPLACE(TO_JSON_STRING(carer), 'phone', 'a'), '$.branch_code')": f"{BRANCH} {PHONE}",
    "JSON_SET(TO_JSON(carer), '$.branch_code', email).branch_code": f"{BRANCH} {PHONE} email:computed",
    "JSON_OBJECT(id, email, 'a', 1).a": "email:computed id:computed",
    "JSON_OBJECT('a', email, 'a', 1).a": "email:computed",
    "JSON_OBJECT(ARRAY(SELECT 'a'), [id, email])": "email:computed id:computed",
    "(SELECT j.a FROM (SELECT JSON_OBJECT('a', 1) j UNION ALL SELECT JSON_OBJECT('a', email)))": "email:computed",
    "COALESCE(JSON_OBJECT('a', 1, 'b', id), PARSE_JSON(email)).a": "email:computed id:computed",
    "SAFE.JSON_VALUE(TO_JSON(carer), r'$.branch_code')": BRANCH,
}


@pytest.mark.parametrize("expression", COUNTS)
def test_a_count_in_disguise_is_clean(expression):
    assert columns(f"SELECT {expression} AS x FROM $members") == {"x": ""}


@pytest.mark.parametrize(("expression", "expected"), (CHOICES | HASHES | LENGTHS | JSON).items())
def test_each_source_has_its_use(expression, expected):
    assert columns(f"SELECT {expression} AS x FROM $members m") == {"x": expected}


def test_a_flag_that_a_script_changes_is_no_longer_counted():
    script = """CREATE TEMP TABLE t AS SELECT IF(email = 'a', 1, 0) f FROM $members;
        UPDATE t SET f = id FROM $members WHERE TRUE; SELECT SUM(f) x FROM t"""
    assert columns(script) == {"x": "email:condition id:computed"}


def test_a_field_by_position_is_not_taken_for_an_element():
    found = columns("SELECT STRUCT(carer, id AS phone)[OFFSET(0)].phone x FROM $members")
    assert found == {"x": "carer.phone:copied"}


@pytest.mark.parametrize(
    "query",
    [
        "SELECT s[OFFSET(0)] x FROM (SELECT (SELECT AS STRUCT * FROM d.unknown) s)",
        "SELECT s[OFFSET(0)] x FROM d.unknown",
        "SELECT e[OFFSET(0)] x FROM d.unknown, UNNEST(s) e",
    ],
)
def test_a_field_by_position_takes_them_all_where_their_order_is_not_known(query):
    assert {source.column.path for source in traced(query).row.get("x").all_sources()} & {"", "s"}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT form[OFFSET(0)].title x FROM $forms", "form.answers form.title"),
        ("SELECT r[0].a x FROM (SELECT STRUCT(form.answers.page, 1 AS a) r FROM $forms)", "form.answers"),
        ("SELECT r[0].a x FROM (SELECT STRUCT(PARSE_JSON(email), 1 AS a) r FROM $members)", "email"),
        ("SELECT r[0].a x FROM (SELECT STRUCT(JSON_SET(JSON '{}', '$.a', email), 1 AS a) r FROM $members)", "email"),
        (
            "CREATE TEMP FUNCTION f(s STRING) RETURNS JSON LANGUAGE js AS 'return {a: s}';"
            "SELECT r[0].a x FROM (SELECT STRUCT(f(email), 1 AS a) r FROM $members)",
            "email",
        ),
        ("SELECT ARRAY_AGG(form)[OFFSET(0)].title x FROM $forms", "form.title"),
        ("SELECT r[0].a x FROM (SELECT ARRAY_AGG(STRUCT(JSON_VALUE(form.answers), 1 AS a)) r FROM $forms)", ""),
        ("SELECT pairs[OFFSET(0)].value x FROM $members", "pairs.value"),
    ],
)
def test_a_member_of_json_is_followed_through_a_field_by_position(query, expected):
    assert {each.partition(":")[0] for each in columns(query)["x"].split()} == set(expected.split())


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT country FROM $members, UNNEST(GENERATE_ARRAY(1, id))", {"id"}),
        ("WITH a AS (SELECT 1 FROM $members, UNNEST(GENERATE_ARRAY(1, id))) SELECT COUNT(*) n FROM a", {"id"}),
        ("FROM $members |> JOIN UNNEST(GENERATE_ARRAY(1, id)) |> SELECT country", {"id"}),
        ("SELECT (SELECT COUNT(*) FROM UNNEST(GENERATE_ARRAY(1, id))) n FROM $members", set()),
        ("SELECT country FROM $members, UNNEST(pairs), UNNEST(GENERATE_ARRAY(1, 3))", set()),
    ],
)
def test_a_value_that_becomes_a_number_of_rows_has_left(query, expected):
    assert {source.column.path for source in traced(query).sent} == expected


def test_an_error_message_may_quote_what_was_read():
    script = "BEGIN SELECT CAST(town AS INT64) a FROM $towns; EXCEPTION WHEN ERROR THEN SELECT @@error.message b; END"
    assert uses(traced(script).row.get("b")) == "id:untraced town:untraced"


@pytest.mark.parametrize("position", ["OFFSET(1)", "ORDINAL(2)", "1"])
def test_a_subscript_of_a_record_column_may_be_a_position(position):
    found = columns(f"SELECT r[{position}].phone x FROM (SELECT id AS phone, carer FROM $members) r")
    assert PHONE in found["x"].split()


def test_an_element_s_field_does_not_take_the_values_of_its_siblings():
    found = columns("SELECT r[OFFSET(0)].n x FROM (SELECT ARRAY_AGG(STRUCT(email, id AS n, carer)) r FROM $members)")
    assert [use.partition(":")[0] for use in found["x"].split()] == ["id"]
