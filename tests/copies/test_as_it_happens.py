"""`serve`, given the events of finished jobs."""

import pytest
import requests

from support.analysts import ANALYST
from support.estate import PEOPLE
from support.pushes import Server, envelope, table_event

COPY = "CREATE TABLE scratch.{} AS SELECT email AS x FROM crm.people"


@pytest.fixture
def server(analysts):
    with Server() as running:
        yield running


@pytest.fixture
def push(analysts, server):
    def push(job):
        return requests.post(server.url, json=analysts.estate.sandbox.jobs.push(job.job_id), timeout=60).status_code

    return push


def test_each_kind_of_job_is_followed(analysts, server, push):
    assert push(analysts.run(COPY.format("a"))) == 204
    assert analysts.tagged() == {"a.x"}

    script = "CREATE TEMP TABLE t AS SELECT email AS x FROM crm.people; CREATE TABLE scratch.b AS SELECT * FROM t"
    assert push(analysts.run(script)) == 204

    query = analysts.run("SELECT email AS x FROM crm.people")
    analysts.estate.calls.clear()
    assert (push(query), analysts.estate.calls) == (204, [])
    assert push(analysts.client.copy_table(query.destination, "acme.scratch.c").result()) == 204

    # An entry about the table names its job, but not the job's region.
    name = f"projects/acme/jobs/{analysts.run(COPY.format('d')).job_id}"
    entry = table_event("acme.scratch.d", tableCreation={"jobName": name})
    assert requests.post(server.url, json=envelope(entry), timeout=60).status_code == 204

    assert push(analysts.run("CREATE TABLE scratch.e AS SELECT town FROM crm.people")) == 204
    assert analysts.tagged() == {"a.x", "b.x", "c.x", "d.x"}


def test_events_may_come_late_and_out_of_order(analysts, push):
    first = analysts.run(COPY.format("a"))
    second = analysts.run("CREATE TABLE scratch.b AS SELECT x FROM scratch.a")
    analysts.run("DROP TABLE scratch.a")

    assert (push(second), push(first)) == (204, 204)
    assert analysts.tagged() == {"b.x"}


def test_an_event_s_own_account_of_a_job_is_not_believed(analysts, server):
    analysts.run("CREATE TABLE scratch.a AS SELECT town AS x FROM crm.people")
    config = {"queryConfig": {"query": COPY.format("a"), "destinationTable": "projects/acme/datasets/scratch/tables/a"}}
    entry = table_event(
        "acme.scratch.a", jobChange={"job": {"jobName": "projects/acme/jobs/none", "jobConfig": config}}
    )

    assert requests.post(server.url, json=envelope(entry), timeout=60).status_code == 204
    assert analysts.tagged() == set()


def test_a_copy_that_may_not_be_tagged_and_an_export_are_logged(analysts, server, push):
    assert push(analysts.run(COPY.format("a").replace("scratch", "other"))) == 204
    assert "governance_tables_unprotected 1" in server.get("/metrics").text
    assert push(analysts.client.extract_table(PEOPLE, "gs://bucket/out.csv").result()) == 204

    server.process.terminate()
    log = server.whole_log()
    assert f"copy-exposed: acme.other.a is a copy of hidden values, made by {ANALYST}" in log
    assert "copy-exported" in log
    assert "SELECT" not in log


def test_a_job_that_cannot_be_read_does_not_hold_up_its_table(analysts, server, push):
    job = analysts.run("INSERT INTO crm.people (id) VALUES (2)")
    analysts.estate.faults.deny("bigquery.jobs.get")

    assert push(job) == 204
    assert analysts.bigquery.tags(PEOPLE) == {"email": analysts.estate.tag}
    assert 'governance_events_total{outcome="unprotected"} 1' in server.get("/metrics").text
