from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest
from google.api_core.exceptions import BadRequest, Forbidden, NotFound
from google.cloud.bigquery import QueryJobConfig
from hypothesis import given, settings
from hypothesis import strategies as st

from governance.sandbox import Sandbox
from support.google_clients import bigquery_client

MEGABYTE = 2**20
NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
EVENTS = {
    "id": "INT64",
    "seen": "TIMESTAMP",
    "data": "ARRAY<STRUCT<key STRING, value ARRAY<STRING>>>",
    "body": "JSON",
    "user": "STRUCT<email STRING>",
}
ROWS = [
    {
        "id": 1,
        "seen": NOON,
        "data": [{"key": "b", "value": ["x", "y"]}, {"key": "a"}],
        "body": {"n": 1.5, "a.b": "dot", "$": [True], "/": None},
        "user": {"email": "reader@example.org"},
        "_PARTITIONTIME": "2026-03-01",
    },
    {"id": 2, "seen": "2026-03-02T00:30:00+01:00", "body": '{"n": "text"}', "_PARTITIONTIME": "2026-03-02"},
]


@pytest.fixture(scope="module")
def query():
    with Sandbox() as sandbox:
        sandbox.bigquery.create_table("acme.d.events", EVENTS, ROWS, timePartitioning={"type": "DAY"})
        sandbox.bigquery.create_table("acme.d.ids", {"id": "INT64"}, view={"query": "SELECT id FROM acme.d.events"})
        sandbox.bigquery.create_table("acme.d.loop", {"id": "INT64"}, view={"query": "SELECT id FROM acme.d.loop"})
        client = bigquery_client(sandbox)
        yield lambda sql, **options: [row.values() for row in client.query_and_wait(sql, **options)]


@pytest.fixture
def client(sandbox):
    return bigquery_client(sandbox)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("seen", NOON),
        ("DATE_SUB(DATE(seen), INTERVAL 1 DAY)", date(2026, 2, 28)),
        ("user.email", "reader@example.org"),
        ("data", [{"key": "b", "value": ["x", "y"]}, {"key": "a", "value": []}]),
        ("data[OFFSET(id)].key", "a"),
        ("data[0].value[ORDINAL(2)]", "y"),
        ("data[SAFE_OFFSET(-2)].key", None),
        ("ARRAY(SELECT p.key FROM UNNEST(data) AS p ORDER BY 1)", ["a", "b"]),
        ("ARRAY(SELECT n FROM UNNEST(data) AS p WITH OFFSET AS n WHERE p.key = 'a')", [1]),
        ("(SELECT COUNTIF(p.key = 'a') FROM UNNEST(data) AS p WHERE FALSE)", 0),
        ("JSON_KEYS(body, 1)", ['"$"', '"/"', '"a.b"', "n"]),
        (
            "ARRAY(SELECT JSON_TYPE(body[k]) FROM UNNEST(['n', 'a.b', '$', '/']) AS k ORDER BY k)",
            ["array", "null", "string", "number"],
        ),
        ("JSON_TYPE(body['$'][0])", "boolean"),
        ("JSON_TYPE(body['absent'])", None),
        ("JSON_TYPE(TO_JSON(user))", "object"),
        ("JSON_VALUE(body, '$.n')", "1.5"),
        ("SAFE.PARSE_JSON('{', wide_number_mode => 'round')", None),
        ("SAFE.PARSE_JSON('{\"a\": 1}')", {"a": 1}),
        ("TO_JSON_STRING(user)", '{"email":"reader@example.org"}'),
        ("TO_JSON_STRING(CAST(NULL AS STRING))", "null"),
        (r"REGEXP_CONTAINS(user.email, r'^\w+@')", True),
        ("REGEXP_EXTRACT(user.email, r'@([a-z]+)')", "example"),
        ("REGEXP_EXTRACT(user.email, r'[0-9]')", None),
        ("TO_CODE_POINTS('aé')", [97, 233]),
        ("FARM_FINGERPRINT('a') = FARM_FINGERPRINT('b')", False),
        ("FORMAT('%s.%d', user.email, id)", "reader@example.org.1"),
        ("id / 2", 0.5),
        ("SAFE_DIVIDE(id, 0)", None),
        (r"'\x41\u00e9\'\\n\n'", "Aé'\\n\n"),
        ("_PARTITIONDATE", date(2026, 3, 1)),
    ],
)
def test_expressions_have_their_googlesql_value(query, expression, expected):
    assert query(f"SELECT {expression} FROM `acme.d.events` WHERE id = 1") == [(expected,)]


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT DATE(seen), COUNT(*) FROM d.events GROUP BY 1", [(date(2026, 3, 1), 2)]),
        ("SELECT p.key, p.value[SAFE_OFFSET(0)] FROM d.events, UNNEST(data) p ORDER BY 1", [("a", None), ("b", "x")]),
        (
            "SELECT id, n FROM d.events LEFT JOIN UNNEST(data) p WITH OFFSET n ORDER BY 1, 2",
            [(1, 0), (1, 1), (2, None)],
        ),
        ("SELECT * EXCEPT (seen, data, body, user) FROM d.events WHERE _PARTITIONTIME > '2026-03-01'", [(2,)]),
        ("WITH ids AS (SELECT events.id FROM d.events) SELECT SUM(id) FROM ids", [(3,)]),
        ("SELECT id / SUM(id) OVER () FROM d.ids WHERE id = 2", [(1.0,)]),
        ("SELECT COUNT(*) FROM d.events AS e TABLESAMPLE SYSTEM (1 PERCENT)", [(2,)]),
        ("SELECT id FROM d.ids UNION ALL SELECT 0 ORDER BY id DESC", [(2,), (1,), (0,)]),
    ],
)
def test_queries(query, sql, expected):
    assert query(sql) == expected


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("DELETE FROM d.events WHERE TRUE", "read-only"),
        ("CREATE TABLE d.copy AS SELECT 1", "read-only"),
        ("SELECT 1; DROP TABLE d.events", "read-only"),
        ("", "Syntax error"),
        ("SELECT * FROM read_csv('absent.csv')", "must be qualified"),
        ("SELECT 'open", "Syntax error"),
        ("SELECT 'two\nlines'", "Syntax error"),
        (r"SELECT '\d'", "Illegal escape"),
        ("SELECT absent FROM d.events", "absent"),
        ("SELECT _PARTITIONTIME FROM d.ids", "_PARTITIONTIME"),
        ("SELECT @absent", "parameter .absent. not found"),
        ("SELECT 1 / (id - 1) FROM d.events", "division by zero"),
        ("SELECT data[OFFSET(5)] FROM d.events", "out of bounds"),
        ("SELECT [1, NULL]", "null element"),
        ("SELECT id FROM d.ids TABLESAMPLE SYSTEM (1 PERCENT)", "not supported on views"),
        ("SELECT id FROM d.loop", "nested views"),
    ],
)
def test_refusals(query, sql, cause):
    with pytest.raises(BadRequest, match=cause):
        query(sql)


def test_a_query_runs_where_its_tables_are(query):
    with pytest.raises(NotFound, match="not found in location US"):
        query("SELECT id FROM d.events", location="US")


def test_every_type_comes_back_as_it_went_in(sandbox, client):
    values = {
        "BYTES": b"\x00\xff",
        "NUMERIC": Decimal("1.25"),
        "FLOAT64": 0.1,
        "BOOL": False,
        "DATETIME": datetime(2026, 1, 2, 3, 4, 5),
        "TIME": time(3, 4),
        "STRING": "naïve",
    }
    sandbox.bigquery.create_table(
        "acme.d.t", {f"a {kind}": kind for kind in values}, [{f"a {k}": v for k, v in values.items()}]
    )
    assert [row.values() for row in client.query("SELECT * FROM d.t").result()] == [tuple(values.values())]


def test_results_are_paged_and_jobs_polled(sandbox, client):
    sandbox.bigquery.create_table("acme.d.t", {"n": "INT64"}, [{"n": n} for n in range(7)])
    sandbox.bigquery.page_size, sandbox.jobs.polls_before_done = 3, 1
    for rows in (client.query_and_wait("SELECT n FROM d.t"), client.query("SELECT n FROM d.t").result()):
        assert [row.n for row in rows] == list(range(7))
    assert len([call for call in sandbox.calls if "pageToken" in call.params]) == 4


def test_bytes_follow_the_columns_and_the_sample(sandbox, client):
    sandbox.bigquery.create_table("acme.d.t", {"a": "INT64", "b": "INT64"}, numBytes=str(100 * 2**30))

    def estimate(sql):
        return client.query(sql, QueryJobConfig(dry_run=True)).total_bytes_processed / 2**30

    assert estimate("SELECT * FROM d.t") == 100
    assert estimate("SELECT a FROM d.t") == 50
    assert estimate("SELECT a FROM d.t TABLESAMPLE SYSTEM (10 PERCENT)") == 5
    assert estimate("SELECT COUNT(*) FROM d.t") == 0
    assert sandbox.jobs.bytes_billed == 0


def test_the_cap_counts_the_minimum_bill(sandbox, client):
    sandbox.bigquery.create_table("acme.d.t", {"n": "INT64"}, [{"n": 1}])
    refused = client.query("SELECT n FROM d.t", QueryJobConfig(maximum_bytes_billed=10 * MEGABYTE - 1))
    assert refused.error_result["reason"] == "bytesBilledLimitExceeded"
    assert client.query("SELECT n FROM d.t", QueryJobConfig(maximum_bytes_billed=10 * MEGABYTE)).error_result is None
    assert sandbox.jobs.bytes_billed == 10 * MEGABYTE


def test_tagged_columns_and_required_filters(sandbox, client):
    partitioned = {"timePartitioning": {"type": "DAY", "field": "seen"}, "requirePartitionFilter": True}
    tags = {"user.email": sandbox.policy_tags.create_tag("Personal/Hidden")}
    sandbox.bigquery.create_table("acme.d.t", EVENTS, ROWS, tags=tags, **partitioned)
    sandbox.faults.deny("datacatalog.categories.fineGrainedGet")
    assert client.query_and_wait("SELECT id FROM d.t WHERE seen > '2026-01-01'").total_rows == 2
    with pytest.raises(Forbidden, match="fineGrainedGet"):
        client.query_and_wait("SELECT user.email FROM d.t WHERE seen > '2026-01-01'")
    with pytest.raises(BadRequest, match="without a filter"):
        client.query_and_wait("SELECT id FROM d.t")


def test_information_schema_covers_one_region_without_hidden_datasets(sandbox, client):
    tag = sandbox.policy_tags.create_tag("Personal/Hidden")
    columns = {"id": "STRING(9) NOT NULL", "homes": "ARRAY<STRUCT<postcode STRING>>"}
    sandbox.bigquery.create_table("acme.d.t", columns, tags={"homes.postcode": tag}, timePartitioning={"type": "DAY"})
    sandbox.bigquery.create_table("acme._hidden.t", columns)
    sandbox.bigquery.create_table("acme.abroad.v", columns, location="US", view={"query": "SELECT 1"})

    def select(columns, view):
        return [row.values() for row in client.query_and_wait(f"SELECT {columns} FROM {view}")]

    paths = "`acme`.`region-europe-west2`.INFORMATION_SCHEMA.COLUMN_FIELD_PATHS"
    assert select("table_schema, field_path, data_type, policy_tags", paths) == [
        ("d", "id", "STRING(9)", []),
        ("d", "homes", "ARRAY<STRUCT<postcode STRING>>", []),
        ("d", "homes.postcode", "STRING", [tag]),
    ]
    assert select("column_name, is_nullable, is_hidden", "d.INFORMATION_SCHEMA.COLUMNS") == [
        ("id", "NO", "NO"),
        ("homes", "NO", "NO"),
        ("_PARTITIONTIME", "YES", "YES"),
    ]
    assert select("table_name, table_type", "`region-us.INFORMATION_SCHEMA.TABLES`") == [("v", "VIEW")]


SQL_WORDS = st.sampled_from(
    [
        *("id", "data", "body", "d.events", "`d", "*", ",", "(", ")", "[", "]", "1", "'a'", "@p", "/", "."),
        *("FROM", "WHERE", "AS", "UNNEST(data)", "WITH OFFSET", "JSON_KEYS(", "COUNTIF(", "OFFSET(", "SELECT", "SAFE."),
    ]
)


@settings(max_examples=150)
@given(st.lists(SQL_WORDS, max_size=7).map(" ".join))
def test_any_text_gets_rows_or_a_refusal(query, text):
    try:
        assert isinstance(query(f"SELECT {text} FROM d.events", retry=None), list)
    except (BadRequest, NotFound) as refusal:
        assert refusal.errors[0]["message"]
