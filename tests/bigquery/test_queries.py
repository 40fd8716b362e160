import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

from governance.bigquery.api import BigQuery
from governance.bigquery.queries import MAX_SQL_CHARACTERS, QueryRunner
from governance.config import BigQuerySettings
from governance.findings import ServiceError
from governance.sandbox.job import Job

MIB = 2**20
EMAIL = "reader@example.org"
SQL = "SELECT id FROM acme.d.t"


@pytest.fixture
def runner(sandbox):
    sandbox.bigquery.create_table("acme.d.t", {"id": "INT64", "email": "STRING"}, [{"id": 1, "email": EMAIL}])

    def runner(cap=1000 * MIB, request_seconds=20, **options):
        settings = BigQuerySettings(timeout_seconds=request_seconds, requests_per_second=1000)
        return QueryRunner(BigQuery(settings), "billing", cap, **options)

    return runner


def failure(function, *arguments):
    with pytest.raises(ServiceError) as raised:
        function(*arguments)
    return raised.value.findings[0]


def jobs_run(sandbox):
    sent = [call.body["configuration"] for call in sandbox.calls.of("jobs.insert")]
    return [configuration for configuration in sent if not configuration.get("dryRun")]


def grow(sandbox, mebibytes):
    sandbox.bigquery.create_table("acme.d.t", {"id": "INT64"}, [{"id": 1}], numBytes=str(mebibytes * MIB))


def report_statistics(monkeypatch, statistics):
    describe = Job.describe
    monkeypatch.setattr(Job, "describe", lambda job: {**describe(job), "statistics": {"query": statistics}})


def test_a_job_with_hidden_statistics_counts_with_its_whole_allowance(runner, monkeypatch):
    report_statistics(monkeypatch, {})
    queries = runner()
    assert (queries.run(SQL), queries.bytes_billed) == ([{"id": 1}], 20 * MIB)


def test_what_is_not_a_select_is_never_run(sandbox, runner, monkeypatch):
    report_statistics(monkeypatch, {"statementType": "SCRIPT"})
    assert failure(runner().run, SQL).message == "Only SELECT is run, and this is SCRIPT."
    assert jobs_run(sandbox) == []


def test_a_job_is_labelled_limited_and_billed_to_the_billing_project(sandbox, runner):
    assert runner().run(SQL) == [{"id": 1}]
    (job,) = jobs_run(sandbox)
    assert job["labels"] == {"tool": "pipeline-governance"}
    assert (job["query"]["useLegacySql"], int(job["query"]["maximumBytesBilled"])) == (False, 20 * MIB)
    assert int(job["jobTimeoutMs"]) == 600_000
    assert {call.table for call in sandbox.calls.of("jobs.insert")} == {"billing"}


def test_an_estimate_is_free_and_counts_the_least_bill_of_each_table(sandbox, runner):
    sandbox.bigquery.create_table("acme.d.other", {"id": "INT64"}, [{"id": 1}])
    queries = runner(cap=1)
    assert queries.estimate(SQL) == 10 * MIB
    assert queries.estimate(f"{SQL} UNION ALL SELECT id FROM acme.d.other") == 20 * MIB
    assert (jobs_run(sandbox), queries.bytes_billed) == ([], 0)


def test_the_cap_covers_the_whole_run(sandbox, runner):
    queries = runner(cap=25 * MIB)
    queries.run(SQL)
    queries.run(SQL)
    finding = failure(queries.run, SQL)
    assert finding.code.name == "query-over-budget"
    assert finding.message == "A query would bill 10.0 MiB or more, and 5.0 MiB of the 25.0 MiB cap is left."
    assert [int(job["query"]["maximumBytesBilled"]) for job in jobs_run(sandbox)] == [20 * MIB, 15 * MIB]


def test_threads_use_all_of_the_cap_and_no_more(sandbox, runner):
    queries, sandbox.jobs.polls_before_done = runner(cap=75 * MIB), 1
    with ThreadPoolExecutor(12) as pool:
        outcomes = [pool.submit(queries.run, SQL) for _ in range(12)]
    assert sum(outcome.exception() is None for outcome in outcomes) == 7
    assert queries.bytes_billed == sandbox.jobs.bytes_billed == 70 * MIB


def test_a_low_estimate_is_run_again_with_what_is_left(sandbox, runner):
    sandbox.faults.after(lambda _: grow(sandbox, 500), "jobs.insert", times=1)
    queries = runner()
    assert queries.run(SQL) == [{"id": 1}]
    assert queries.bytes_billed == 500 * MIB


def test_a_low_estimate_cannot_break_the_cap(sandbox, runner):
    sandbox.faults.after(lambda _: grow(sandbox, 1001), "jobs.insert", times=1)
    assert failure(runner().run, SQL).code.name == "query-over-budget"
    assert sandbox.jobs.bytes_billed == 0


def test_a_lost_reply_is_paid_for_once(sandbox, runner):
    sandbox.faults.fail("lost", "jobs.insert", skip=1)
    assert runner().run(SQL) == [{"id": 1}]
    assert sandbox.jobs.bytes_billed == 10 * MIB


def test_each_page_is_retried_by_itself(sandbox, runner):
    sandbox.bigquery.create_table("acme.d.t", {"id": "INT64"}, [{"id": n} for n in range(5)])
    sandbox.bigquery.page_size = 2
    sandbox.faults.fail("hang", "jobs.getQueryResults", skip=1)
    assert runner(request_seconds=1).run(SQL) == [{"id": n} for n in range(5)]
    pages = [call.params.get("pageToken") for call in sandbox.calls.of("jobs.getQueryResults")]
    assert pages == [None, "2", "2", "4"]


def test_a_stream_fetches_no_page_before_it_is_reached(sandbox, runner):
    sandbox.bigquery.create_table("acme.d.t", {"id": "INT64"}, [{"id": n} for n in range(5)])
    sandbox.bigquery.page_size = 2
    assert next(runner().stream(SQL)) == {"id": 0}
    assert len(sandbox.calls.of("jobs.getQueryResults")) == 1


def test_no_rows(runner):
    assert runner().run(f"{SQL} WHERE FALSE") == []


def test_a_job_that_fails_in_passing_is_run_again_but_not_for_ever(sandbox, runner):
    sandbox.jobs.failures = ["backendError"] * 2
    assert runner().run(SQL) == [{"id": 1}]
    sandbox.jobs.failures = ["backendError"] * 3
    assert "backendError" in failure(runner().run, SQL).message


@pytest.mark.parametrize("reason", ["jobRateLimitExceeded", "rateLimitExceeded"])
def test_a_job_that_meets_a_rate_limit_is_run_again_under_a_new_id(sandbox, runner, reason):
    sandbox.jobs.failures = [reason]
    assert runner().run(SQL) == [{"id": 1}]
    jobs = [call.body for call in sandbox.calls.of("jobs.insert") if not call.body["configuration"].get("dryRun")]
    assert len({job["jobReference"]["jobId"] for job in jobs}) == 2


def test_a_slow_job_is_cancelled_and_keeps_its_allowance(sandbox, runner):
    queries, sandbox.jobs.polls_before_done = runner(timeout_seconds=0.1), 1000
    assert "stopped after 0.1 seconds" in failure(queries.run, SQL).message
    assert (len(sandbox.calls.of("jobs.cancel")), queries.bytes_billed) == (1, 20 * MIB)


def test_a_runtime_error_does_not_quote_the_value(sandbox, runner):
    sql = "SELECT CAST(email AS INT64) FROM acme.d.t"
    with pytest.raises(ServiceError) as raised:
        runner().run(sql)
    job_id = sandbox.calls.of("jobs.insert")[-1].body["jobReference"]["jobId"]
    assert EMAIL in BigQuery(BigQuerySettings()).client.get_job(job_id, "billing").error_result["message"]
    assert EMAIL not in repr(raised.value.findings) + "".join(traceback.format_exception(raised.value))
    assert job_id in raised.value.findings[0].remedy


def test_a_refusal_after_the_dry_run_is_not_quoted_either(sandbox, runner):
    sandbox.faults.fail("invalid", "jobs.getQueryResults")
    assert "The request is invalid" not in failure(runner().run, SQL).message


def test_a_query_that_does_not_compile_is_explained(sandbox, runner):
    assert "absent" in failure(runner().run, "SELECT absent FROM acme.d.t").message
    assert jobs_run(sandbox) == []


def test_a_denied_permission_is_named(sandbox, runner):
    sandbox.faults.deny("bigquery.jobs.create")
    finding = failure(runner().run, SQL)
    assert finding.code.name == "permission-denied"
    assert "bigquery.jobs.create" in finding.remedy


def test_an_oversized_query_is_not_sent(sandbox, runner):
    assert "the limit is 1,000,000" in failure(runner().run, SQL + " " * MAX_SQL_CHARACTERS).message
    assert sandbox.calls == []
