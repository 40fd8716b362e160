"""What INFORMATION_SCHEMA.JOBS, jobs.get, jobs.list and the audit log say of the jobs that ran."""

import json
from base64 import b64decode
from datetime import UTC, datetime, timedelta

import pytest
from google.api_core.exceptions import BadRequest, Forbidden, NotFound
from google.cloud.bigquery import ArrayQueryParameter, QueryJobConfig, ScalarQueryParameter

from governance.model import TableRef
from governance.serve.events import read_event
from support.google_clients import bigquery_client

JOBS = "`region-europe-west2`.INFORMATION_SCHEMA.JOBS"
READ = "ARRAY(SELECT t.table_id FROM UNNEST(referenced_tables) AS t ORDER BY 1)"


@pytest.fixture
def history(sandbox):
    def history(columns, view=JOBS):
        sql = (
            f"SELECT {columns} FROM {view} WHERE user_email LIKE '%@example.org' ORDER BY creation_time, end_time DESC"
        )
        return [row.values() for row in bigquery_client(sandbox).query_and_wait(sql)]

    return history


def test_each_kind_of_job_has_a_row(analyst, run, history):
    run("CREATE VIEW d.v AS SELECT id FROM d.people")
    run("CREATE TABLE d.t AS SELECT * FROM d.v")
    run("INSERT d.t SELECT id FROM `d.peo*`")
    run("EXPORT DATA OPTIONS (uri = 'gs://out/*.csv', format = 'CSV') AS SELECT id FROM d.t")
    run("CREATE TABLE d.clone CLONE d.t")
    analyst.copy_table("d.t", "d.copy")
    analyst.extract_table("d.t", "gs://out/t.csv")
    run("DROP TABLE d.t")
    columns = f"job_type, statement_type, destination_table.table_id, {READ}, dml_statistics.inserted_row_count"
    assert history(columns) == [
        ("QUERY", "CREATE_VIEW", "v", ["people"], None),
        ("QUERY", "CREATE_TABLE_AS_SELECT", "t", ["people"], None),
        ("QUERY", "INSERT", "t", ["peo*", "t"], 2),
        ("QUERY", "EXPORT_DATA", None, ["t"], None),
        ("QUERY", "CREATE_TABLE", "clone", [], None),
        ("COPY", None, "copy", [], None),
        ("EXTRACT", None, None, [], None),
        ("QUERY", "DROP_TABLE", "t", [], None),
    ]


def test_a_select_is_in_its_own_project_and_region(sandbox, analyst, history):
    client = sandbox.client("auditor@example.org", project="billing")
    job = client.query("SELECT id FROM acme.d.people", QueryJobConfig(labels={"team": "audit"}))
    columns = "job_id, creation_time, end_time, principal_subject, state, cache_hit, labels[0].value, query"
    assert history(f"{columns}, destination_table.dataset_id", f"billing.{JOBS}_BY_PROJECT") == [
        (
            *(job.job_id, job.created, job.ended, "user:auditor@example.org", "DONE", False, "audit", job.query),
            job.destination.dataset_id,
        )
    ]
    assert job.destination.dataset_id.startswith("_")
    assert history("job_id") == history("job_id", "`billing.region-us.INFORMATION_SCHEMA.JOBS`") == []


def test_a_script_has_a_child_for_each_statement_up_to_a_failure(analyst, history):
    statements = ["CREATE TEMP TABLE t AS SELECT 1 AS n", "SELECT absent FROM t", "DROP TABLE d.people"]
    job = analyst.query(";\n".join(["DECLARE a INT64 DEFAULT (SELECT MIN(id) FROM d.people)", *statements]))
    columns = "statement_type, parent_job_id, cache_hit, error_result.reason, LEFT(destination_table.dataset_id, 7)"
    assert history(f"{columns}, query") == [
        ("SCRIPT", None, None, "invalidQuery", None, job.query),
        ("SELECT", job.job_id, False, None, None, "(SELECT MIN(id) FROM d.people)"),
        ("CREATE_TABLE_AS_SELECT", job.job_id, False, None, "_script", statements[0]),
        ("SELECT", job.job_id, False, "invalidQuery", None, statements[1]),
    ]
    assert job.num_child_jobs == len(list(analyst.list_jobs(parent_job=job))) == 3
    assert [each.job_id for each in analyst.list_jobs()] == [job.job_id]


def test_a_temporary_table_is_stored_under_a_random_name(run, history):
    run("CREATE TEMP TABLE held AS SELECT id FROM d.people; CREATE TABLE d.t AS SELECT * FROM held")
    _, (stored, _), (_, read) = history(f"destination_table.table_id, {READ}")
    assert read == [stored] != ["held"]


def test_a_job_that_finds_no_table_is_in_the_region_of_its_dataset(analyst, history):
    analyst.query("SELECT id FROM d.absent")
    assert history("error_result.reason") == [("notFound",)]


def test_only_the_job_itself_has_its_settings(sandbox, analyst):
    config = QueryJobConfig(destination="acme.d.t", write_disposition="WRITE_APPEND", default_dataset="acme.d")
    started = [
        analyst.query("SELECT id FROM people", config),
        analyst.copy_table("d.people", "d.copy"),
        analyst.extract_table("d.people", "gs://out/t.csv"),
    ]
    client = bigquery_client(sandbox)
    query, copy, extract = (client.get_job(job.job_id, location="europe-west2") for job in started)
    assert (query.user_email, query.write_disposition) == ("analyst@example.org", "WRITE_APPEND")
    assert query.default_dataset.dataset_id == "d"
    assert [str(table) for table in (*query.referenced_tables, *copy.sources, extract.source)] == ["acme.d.people"] * 3
    for location in ("US", None):
        with pytest.raises(NotFound):
            client.get_job(query.job_id, location=location)
    sandbox.faults.deny("bigquery.jobs.get")
    with pytest.raises(Forbidden):
        client.get_job(query.job_id)


def test_listing(sandbox):
    now = datetime.now(UTC)
    for days in (3, 1, 2, 4):
        sandbox.jobs.record(f"SELECT {days}", at=now - timedelta(days))
    client = bigquery_client(sandbox)
    listed = client.list_jobs(all_users=True, min_creation_time=now - timedelta(3.5), page_size=2)
    assert [job.query for job in listed] == ["SELECT 1", "SELECT 2", "SELECT 3"]
    assert list(client.list_jobs()) == []
    sandbox.faults.deny("bigquery.jobs.listAll")
    assert [job.user_email for job in client.list_jobs(all_users=True)] == [None] * 4


def test_the_view_is_billed_capped_and_denied(sandbox, history):
    client = bigquery_client(sandbox)
    assert client.query(f"SELECT job_id FROM {JOBS}").total_bytes_billed == 10 * 2**20
    with pytest.raises(BadRequest, match="bytes billed"):
        client.query_and_wait(f"SELECT job_id FROM {JOBS}", job_config=QueryJobConfig(maximum_bytes_billed=2**20))
    sandbox.faults.deny("bigquery.jobs.listAll")
    with pytest.raises(Forbidden, match="listAll"):
        history("job_id")


def test_recorded_jobs_are_kept_for_180_days(sandbox, history):
    now = datetime.now(UTC)
    sandbox.jobs.record("SELECT 1", at=now - timedelta(181))
    sandbox.jobs.record("SELECT 2", at=now - timedelta(179), referenced=["acme.d.a"], error="stopped")
    assert history(f"query, {READ}, error_result.reason") == [("SELECT 2", ["a"], "stopped")]
    copy = sandbox.jobs.record(job_type="COPY", referenced=["acme.d.a"], destination="acme.d.b")
    assert history(f"job_type, {READ}") == [("QUERY", ["a"]), ("COPY", [])]
    job = bigquery_client(sandbox).get_job(copy, location="europe-west2")
    assert [str(table) for table in job.sources] == ["acme.d.a"]


def test_history_can_be_filtered_and_deduplicated_in_sql(sandbox, run):
    start = datetime.now(UTC).replace(microsecond=0) - timedelta(1)
    for n, source in enumerate(["people", "people", "other", "people"]):
        facts = {"destination": "acme.d.t", "referenced": [f"acme.d.{source}"], "at": start + timedelta(seconds=n)}
        sandbox.jobs.record(f"SELECT {n} FROM d.{source}", **facts)
    sql = rf"""
        WITH jobs AS (
            SELECT *, TO_HEX(MD5(REGEXP_REPLACE(query, r'\d+', '?'))) AS shape, FARM_FINGERPRINT(query) AS print
            FROM {JOBS} AS j
            WHERE creation_time > TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL @days DAY)
                AND error_result IS NULL AND NOT STARTS_WITH(j.destination_table.dataset_id, '_')
                AND REGEXP_CONTAINS(query, r'(?i)^select')
                AND EXISTS (
                    SELECT 1 FROM UNNEST(j.referenced_tables) AS t
                    WHERE CONCAT(t.project_id, '.', t.dataset_id, '.', t.table_id) IN UNNEST(@tables))
            QUALIFY print IS DISTINCT FROM LAG(print) OVER (PARTITION BY destination_table.table_id ORDER BY end_time)
                AND ROW_NUMBER() OVER (ORDER BY creation_time) < 9)
        SELECT
            ARRAY_AGG(STRUCT(query, destination_table) ORDER BY creation_time DESC LIMIT 1)[OFFSET(0)].query,
            ARRAY_AGG(query IGNORE NULLS ORDER BY creation_time LIMIT 1),
            STRING_AGG(DISTINCT r.table_id, ',' ORDER BY r.table_id),
            STRING_AGG(SUBSTR(query, 8, 1), '' ORDER BY creation_time DESC),
            UNIX_MICROS(MIN(creation_time)), MIN(LENGTH(shape))
        FROM jobs, UNNEST(referenced_tables) AS r GROUP BY shape"""
    parameters = [ScalarQueryParameter("days", "INT64", 2), ArrayQueryParameter("tables", "STRING", ["acme.d.people"])]
    assert run(sql, job_config=QueryJobConfig(query_parameters=parameters)) == [
        ("SELECT 3 FROM d.people", ["SELECT 0 FROM d.people"], "people", "310", int(start.timestamp()) * 10**6, 32)
    ]


def test_a_finished_jobs_push_names_it_and_its_table(sandbox, analyst):
    job = analyst.query("CREATE TABLE d.t AS SELECT email FROM d.people")
    push = sandbox.jobs.push(job.job_id)
    assert read_event(json.dumps(push).encode()).tables == {TableRef("acme", "d", "t")}
    entry = json.loads(b64decode(push["message"]["data"]))
    assert entry["protoPayload"]["metadata"]["jobChange"]["job"]["jobName"] == f"projects/acme/jobs/{job.job_id}"
    assert entry["resource"]["labels"]["location"] == "europe-west2"
