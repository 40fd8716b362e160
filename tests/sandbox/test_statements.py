"""What DDL, DML, scripts and a query job's settings do to the rows and the resources of tables."""

from datetime import UTC, date, datetime

import pytest
from google.api_core.exceptions import BadRequest, Conflict, NotFound
from google.cloud.bigquery import ArrayQueryParameter, QueryJobConfig, ScalarQueryParameter, StructQueryParameter

from governance.sandbox.fields import fields_of, sql_type

ONE, TWO = "one@example.org", "two@example.org"
"""The emails in d.people."""
MERGE = """
MERGE d.people AS t USING (SELECT 2 AS id, 'new' AS email UNION ALL SELECT 3, 'three') AS s ON t.id = s.id AND TRUE
WHEN MATCHED THEN UPDATE SET t.email = s.email
WHEN NOT MATCHED BY TARGET THEN INSERT (id, email) VALUES (s.id, s.email)
WHEN NOT MATCHED BY SOURCE THEN DELETE
"""


def types(sandbox, table):
    return {field["name"]: sql_type(field) for field in fields_of(sandbox.bigquery.resource(table))}


@pytest.mark.parametrize(
    ("sql", "statement_type", "kind", "rows", "tagged"),
    [
        ("CREATE TABLE d.t AS SELECT * FROM d.people", "CREATE_TABLE_AS_SELECT", "TABLE", 2, []),
        ("CREATE TABLE `acme.d.t` CLUSTER BY id AS (SELECT * FROM d.people)", "CREATE_TABLE_AS_SELECT", "TABLE", 2, []),
        ("CREATE TABLE d.t LIKE d.people", "CREATE_TABLE", "TABLE", 0, []),
        ("CREATE TABLE d.t COPY d.people", "CREATE_TABLE", "TABLE", 2, ["email"]),
        ("CREATE OR REPLACE TABLE d.t CLONE d.people", "CREATE_TABLE", "TABLE", 2, ["email"]),
        ("CREATE SNAPSHOT TABLE d.t CLONE d.people", "CREATE_SNAPSHOT_TABLE", "SNAPSHOT", 2, ["email"]),
        ("CREATE TABLE d.t CLONE d.people OPTIONS (description = 'Text')", "CREATE_TABLE", "TABLE", 2, ["email"]),
        ("CREATE VIEW d.t AS SELECT * FROM d.people", "CREATE_VIEW", "VIEW", 2, []),
    ],
)
def test_ways_to_make_a_table(sandbox, analyst, run, sql, statement_type, kind, rows, tagged):
    job = analyst.query(sql)
    job.result()
    assert (job.statement_type, job.ddl_operation_performed) == (statement_type, "CREATE")
    assert str(job.ddl_target_table) == str(job.destination) == "acme.d.t"
    table = analyst.get_table("d.t")
    assert (table.table_type, job.location) == (kind, "europe-west2")
    assert job.created <= table.created <= job.ended
    assert types(sandbox, "acme.d.t") == types(sandbox, "acme.d.people")
    assert run("SELECT * FROM d.t") == run("SELECT * FROM d.people")[:rows]
    assert list(sandbox.bigquery.tags("acme.d.t")) == tagged


def test_a_column_list_gives_names_types_and_options(sandbox, analyst, run):
    run("""CREATE TABLE d.t (n FLOAT64 NOT NULL OPTIONS (description = 'Count'), r ARRAY<STRUCT<code STRING(3)>>)
        OPTIONS (description = 'Text', labels = [('tier', 'gold')]) AS SELECT 1, [STRUCT('a' AS code)]""")
    table = analyst.get_table("d.t")
    assert types(sandbox, "acme.d.t") == {"n": "FLOAT64", "r": "ARRAY<STRUCT<code STRING(3)>>"}
    assert (table.description, table.labels) == ("Text", {"tier": "gold"})
    assert (table.schema[0].mode, table.schema[0].description) == ("REQUIRED", "Count")
    assert run("SELECT * FROM d.t") == [(1.0, [{"code": "a"}])]
    with pytest.raises(BadRequest, match="cannot be null"):
        run("INSERT d.t (n) VALUES (NULL)")
    assert run("CREATE VIEW d.v (one) AS SELECT n FROM d.t; SELECT one FROM d.v") == [(1.0,)]


def test_values_of_every_type_survive_a_copy(run):
    values = """SELECT TIMESTAMP '2026-01-02 03:04:05.678+01' AS a, DATETIME '2026-01-02 03:04:05' AS b, b'ab' AS c,
        NUMERIC '1.25' AS d, JSON '{"k": [1]}' AS e, STRUCT(DATE '2026-01-02' AS day, TRUE AS ok) AS f, "it's" AS g"""
    run(f"CREATE TABLE d.t AS {values}")
    run("UPDATE d.t SET g = g WHERE TRUE")  # DML stores every row again.
    assert run("SELECT * FROM d.t") == run(values)


def test_replacing_makes_a_new_table_without_tags(sandbox, analyst, run):
    before = analyst.get_table("d.people")
    assert analyst.query("CREATE TABLE IF NOT EXISTS d.people (a INT64)").ddl_operation_performed == "SKIP"
    assert analyst.get_table("d.people").etag == before.etag
    job = analyst.query("CREATE OR REPLACE TABLE d.people AS SELECT email FROM d.people WHERE id = 1")
    assert job.ddl_operation_performed == "REPLACE"
    assert analyst.get_table("d.people").created > before.created
    assert run("SELECT * FROM d.people") == [(ONE,)]
    assert sandbox.bigquery.tags("acme.d.people") == {}


@pytest.mark.parametrize(
    ("sql", "emails", "inserted_updated_deleted"),
    [
        ("INSERT d.people VALUES (3, 'x', STRUCT('York' AS city, ['1']))", [ONE, TWO, "x"], (1, 0, 0)),
        ("INSERT d.people (email, id) VALUES ('x', 3), ('y', 4)", [ONE, TWO, "x", "y"], (2, 0, 0)),
        ("INSERT INTO d.people SELECT id + 2, home.town, home FROM d.people", [ONE, TWO, "Hull", "Bath"], (2, 0, 0)),
        ("INSERT d.people (id, email) WITH c AS (SELECT 3, 'x') SELECT * FROM c", [ONE, TWO, "x"], (1, 0, 0)),
        ("UPDATE `acme.d.people` SET email = people.home.town WHERE id = 1", ["Hull", TWO], (0, 1, 0)),
        ("UPDATE d.people a SET a.email = b.email FROM d.people b WHERE a.id = b.id + 1", [ONE, ONE], (0, 1, 0)),
        ("DELETE d.people p WHERE p.id IN (SELECT MIN(id) FROM d.people)", [TWO], (0, 0, 1)),
        ("-- Gone.\nDELETE FROM d.people WHERE TRUE;", [], (0, 0, 2)),
        ("TRUNCATE TABLE d.people", [], (0, 0, 2)),
        (MERGE, ["new", "three"], (1, 1, 1)),
        (
            "MERGE d.people t USING d.people s ON FALSE WHEN NOT MATCHED THEN INSERT ROW",
            [ONE, ONE, TWO, TWO],
            (2, 0, 0),
        ),
    ],
)
def test_dml_changes_rows_and_keeps_the_table(sandbox, analyst, run, sql, emails, inserted_updated_deleted):
    before = analyst.get_table("d.people")
    job = analyst.query(sql)
    job.result()
    done = job.dml_stats
    assert (done.inserted_row_count, done.updated_row_count, done.deleted_row_count) == inserted_updated_deleted
    assert [email for (email,) in run("SELECT email FROM d.people ORDER BY id")] == emails
    after = analyst.get_table("d.people")
    assert (after.created, after.schema, after.num_rows) == (before.created, before.schema, len(emails))
    assert after.etag != before.etag
    assert job.created <= after.modified <= job.ended


def test_one_field_of_a_record_is_updated(run):
    run("UPDATE d.people SET home.town = email, home.phones = ['3'] WHERE id = 1")
    assert run("SELECT home FROM d.people WHERE id = 1") == [({"town": ONE, "phones": ["3"]},)]


def test_altered_columns_keep_their_values_and_tags(sandbox, run):
    run("""ALTER TABLE d.people RENAME COLUMN email TO contact;
        ALTER TABLE d.people DROP COLUMN home, DROP COLUMN IF EXISTS absent;
        ALTER TABLE d.people ADD COLUMN home STRING, ADD COLUMN IF NOT EXISTS id STRING;
        ALTER TABLE d.people RENAME TO members""")
    assert run("SELECT * FROM d.members") == [(1, ONE, None), (2, TWO, None)]
    assert list(sandbox.bigquery.tags("acme.d.members")) == ["contact"]
    with pytest.raises(NotFound):
        run("SELECT * FROM d.people")


def test_dropping(analyst, run):
    run("""CREATE SCHEMA `acme.more` OPTIONS (location = 'europe-west2');
        CREATE VIEW more.v AS SELECT 1 AS n;
        CREATE SNAPSHOT TABLE more.s CLONE d.people""")
    assert [table.table_id for table in analyst.list_tables("more")] == ["s", "v"]
    run("DROP VIEW more.v; DROP SNAPSHOT TABLE more.s; DROP TABLE IF EXISTS more.absent; DROP SCHEMA more")
    run("DROP TABLE d.people")
    assert [dataset.dataset_id for dataset in analyst.list_datasets()] == ["d"]
    assert list(analyst.list_tables("d")) == []


@pytest.mark.parametrize(
    ("sql", "error", "cause"),
    [
        ("CREATE TABLE d.people (a INT64)", Conflict, "Already Exists"),
        ("CREATE TABLE absent.t (a INT64)", NotFound, "Dataset"),
        ("CREATE TABLE d.t AS SELECT 1", BadRequest, "must be named"),
        ("CREATE TABLE d.t (a INT64) AS SELECT 1, 2", BadRequest, "column list"),
        ("CREATE TEMP TABLE t (a INT64)", BadRequest, "requires a script"),
        ("CREATE OR REPLACE VIEW d.people AS SELECT 1 AS n", BadRequest, "another type"),
        ("CREATE OR REPLACE TABLE d.people AS SELECT 1 / (id - 2) AS n FROM d.people", BadRequest, "by zero"),
        ("CREATE MATERIALIZED VIEW d.v AS SELECT 1 AS n", BadRequest, "does not run"),
        ("UPDATE d.people SET id = 1 / (id - 2) WHERE TRUE", BadRequest, "by zero"),
        ("DELETE FROM d.people", BadRequest, "WHERE"),
        ("DROP VIEW d.people", BadRequest, "cannot drop"),
        ("ALTER TABLE d.people DROP COLUMN absent", BadRequest, "not found"),
        ("ALTER TABLE d.people ADD COLUMN ID STRING", BadRequest, "already exists"),
        ("DROP TABLE d.people; SELECT 'open", BadRequest, "Syntax error"),
        ("SELECT id FROM d.people FOR SYSTEM_TIME AS OF CURRENT_TIMESTAMP()", BadRequest, "past versions"),
        ("SET absent = 1", BadRequest, "Undeclared"),
    ],
)
def test_a_failed_statement_changes_nothing(sandbox, analyst, sql, error, cause):
    before = sandbox.bigquery.tables("acme.d")
    with pytest.raises(error, match=cause):
        analyst.query(sql).result()
    assert sandbox.bigquery.tables("acme.d") == before


def test_a_dry_run_changes_nothing(analyst):
    assert analyst.query("DROP TABLE d.people", QueryJobConfig(dry_run=True)).statement_type == "DROP_TABLE"
    assert analyst.get_table("d.people").num_rows == 2


@pytest.mark.parametrize(
    ("disposition", "emails", "tagged"),
    [
        ("WRITE_APPEND", [ONE, TWO, "x"], ["email"]),
        ("WRITE_TRUNCATE_DATA", ["x"], ["email"]),
        ("WRITE_TRUNCATE", ["x"], []),
    ],
)
def test_a_destination_that_exists(sandbox, analyst, run, disposition, emails, tagged):
    created = analyst.get_table("d.people").created
    config = QueryJobConfig(destination="acme.d.people", write_disposition=disposition)
    assert run("SELECT 'x' AS EMAIL", job_config=config) == [("x",)]
    assert run("SELECT email FROM d.people") == [(email,) for email in emails]
    assert list(sandbox.bigquery.tags("acme.d.people")) == tagged
    assert analyst.get_table("d.people").created == created


def test_a_destination_is_made_once_and_gains_columns_only_when_allowed(run):
    def write(sql, **options):
        run(sql, job_config=QueryJobConfig(destination="acme.d.t", **options))

    with pytest.raises(NotFound):
        write("SELECT 1 AS a", create_disposition="CREATE_NEVER")
    write("SELECT 1 AS a")
    with pytest.raises(Conflict):
        write("SELECT 2 AS a")
    with pytest.raises(BadRequest, match="Cannot add"):
        write("SELECT 2 AS b", write_disposition="WRITE_APPEND")
    write("SELECT 2 AS b", write_disposition="WRITE_APPEND", schema_update_options=["ALLOW_FIELD_ADDITION"])
    assert run("SELECT * FROM d.t") == [(1, None), (None, 2)]


def test_parameters(run):
    noon = datetime(2026, 3, 1, 12, tzinfo=UTC)
    parameters = [
        ScalarQueryParameter("text", "STRING", 'it\'s \\ "é"'),
        ScalarQueryParameter("days", "INT64", 1),
        ScalarQueryParameter("noon", "TIMESTAMP", noon),
        ScalarQueryParameter("nothing", "BOOL", None),
        ArrayQueryParameter("emails", "STRING", [TWO]),
        ArrayQueryParameter("none", "STRING", []),
        StructQueryParameter("pair", ScalarQueryParameter("day", "DATE", date(2026, 1, 2))),
    ]
    sql = """SELECT id, @text, TIMESTAMP_SUB(@noon, INTERVAL @days DAY), @nothing, @pair.day FROM d.people
        WHERE email IN UNNEST(@emails) AND email NOT IN UNNEST(@none) LIMIT @days"""
    assert run(sql, job_config=QueryJobConfig(query_parameters=parameters)) == [
        (2, 'it\'s \\ "é"', datetime(2026, 2, 28, 12, tzinfo=UTC), None, date(2026, 1, 2))
    ]


def test_a_script_has_variables_temporary_tables_and_a_default_dataset(analyst, run):
    script = """DECLARE first STRING DEFAULT (SELECT MIN(email) FROM people);
        DECLARE id, n INT64;
        SET n = 1;
        CREATE TEMP TABLE people AS SELECT id + n AS id, first AS a, ';' AS b FROM people WHERE id = 2;
        CREATE TABLE kept AS SELECT * FROM people;
        DROP TABLE _SESSION.people;
        SELECT *, @@project_id FROM kept"""
    assert run(script, job_config=QueryJobConfig(default_dataset="acme.d")) == [(3, ONE, ";", "acme")]
    assert run("SET @@dataset_id = 'd'; SELECT COUNT(*) FROM people") == [(2,)]
    assert [table.table_id for table in analyst.list_tables("d")] == ["kept", "people"]


def test_a_wildcard_has_the_newest_schema(sandbox, run):
    sandbox.bigquery.create_table("acme.d.day_1", {"a": "INT64"}, [{"a": 1}])
    sandbox.bigquery.create_table("acme.d.day_2", {"a": "INT64", "b": "INT64"}, [{"a": 2, "b": 3}])
    assert run("SELECT *, _TABLE_SUFFIX FROM `d.day_*`") == [(1, None, "1"), (2, 3, "2")]
