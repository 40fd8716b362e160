"""The history's queries give the same rows on Google's own engine as on the sandbox."""

from collections import Counter

from governance.sandbox.history import JOB_COLUMNS
from support.googlesql import evaluate, with_values

VIEW = "`acme`.`region-europe-west2`.INFORMATION_SCHEMA.JOBS"


def plain(value):
    if isinstance(value, dict):
        value = list(value.values())
    return tuple(map(plain, value)) if isinstance(value, list | tuple) else value


def test_zetasql_gives_the_rows_that_the_sandbox_gives(analysts):
    analysts.run(
        "CREATE TABLE scratch.a AS SELECT email AS x FROM crm.people",
        *["INSERT INTO scratch.a SELECT town FROM crm.people"] * 4,
        "INSERT INTO scratch.a VALUES ('a')",
        "CREATE TEMP TABLE t AS SELECT x FROM scratch.a; CREATE TABLE scratch.day_1 AS SELECT * FROM t",
        "CREATE TABLE scratch.b AS SELECT x FROM `acme.scratch.day_*`",
        "CREATE TABLE scratch.c CLONE scratch.b",
        "ALTER TABLE scratch.c RENAME TO d",
        "DELETE FROM scratch.a WHERE true",
        "EXPORT DATA OPTIONS (uri = 'gs://bucket/*.csv', format = 'CSV') AS SELECT x FROM scratch.d",
    )
    analysts.copy(analysts.run("SELECT x FROM scratch.b").destination, "acme.scratch.saved")
    analysts.estate.run("plan")
    sandbox = analysts.estate.sandbox
    sent = [call.body["configuration"] for call in sandbox.calls.of("jobs.insert")]
    requests = [each["query"] for each in sent if not each.get("dryRun") and ".JOBS" in each["query"]["query"]]

    # ZetaSQL takes rows only for a table with a plain name.
    rows = [dict(row) for row in analysts.client.query_and_wait(f"SELECT * FROM {VIEW}")]
    rows = [{name: each.isoformat() if name.endswith("_time") else each for name, each in row.items()} for row in rows]
    analysts.bigquery.create_table("acme.other.jobs", JOB_COLUMNS, rows)

    assert len(requests) > 3
    for request in requests:
        sql = with_values(request["query"], request["queryParameters"])
        ours = Counter(plain(row.values()) for row in analysts.client.query_and_wait(sql))
        assert ours
        assert Counter(evaluate(sandbox, sql.replace(VIEW, "`acme.other.jobs`"))) == ours
