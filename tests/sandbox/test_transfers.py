"""Copy and load jobs."""

import pytest
from google.api_core.exceptions import BadRequest, Conflict
from google.cloud.bigquery import CopyJobConfig, LoadJobConfig, SchemaField

from support.google_clients import bigquery_client


@pytest.mark.parametrize(("operation", "kind"), [("COPY", "TABLE"), ("CLONE", "TABLE"), ("SNAPSHOT", "SNAPSHOT")])
def test_a_copy_takes_rows_and_tags(sandbox, analyst, run, operation, kind):
    analyst.copy_table("d.people", "d.t", job_config=CopyJobConfig(operation_type=operation)).result()
    table = analyst.get_table("d.t")
    assert (table.table_type, bool(table.clone_definition)) == (kind, operation == "CLONE")
    assert run("SELECT * FROM d.t") == run("SELECT * FROM d.people")
    assert list(sandbox.bigquery.tags("acme.d.t")) == ["email"]


def test_only_a_snapshot_is_restored_and_it_cannot_be_written_to(analyst, run):
    restore = CopyJobConfig(operation_type="RESTORE", write_disposition="WRITE_TRUNCATE")
    run("CREATE SNAPSHOT TABLE d.s CLONE d.people; TRUNCATE TABLE d.people")
    analyst.copy_table("d.s", "d.people", job_config=restore).result()
    assert run("SELECT id FROM d.people") == [(1,), (2,)]
    with pytest.raises(BadRequest, match="not a snapshot"):
        analyst.copy_table("d.people", "d.t", job_config=restore).result()
    with pytest.raises(BadRequest, match="cannot be written"):
        run("TRUNCATE TABLE d.s")


def test_a_copy_into_a_table_that_has_rows(sandbox, analyst, run):
    def copy(disposition):
        """Gives the number of rows and the tagged columns afterwards."""
        analyst.copy_table("d.people", "d.t", job_config=CopyJobConfig(write_disposition=disposition)).result()
        return analyst.get_table("d.t").num_rows, list(sandbox.bigquery.tags("acme.d.t"))

    run("CREATE TABLE d.t AS SELECT * FROM d.people")
    with pytest.raises(Conflict):
        copy("WRITE_EMPTY")
    assert copy("WRITE_APPEND") == (4, [])
    assert copy("WRITE_TRUNCATE") == (2, ["email"])


def test_tags_do_not_cross_regions_but_a_saved_result_does(sandbox, analyst, run):
    sandbox.bigquery.create_dataset("acme.abroad", "US")
    with pytest.raises(BadRequest, match="another region"):
        analyst.copy_table("d.people", "abroad.t").result()
    analyst.copy_table(analyst.query("SELECT email FROM d.people").destination, "abroad.t").result()
    assert run("SELECT * FROM abroad.t") == run("SELECT email FROM d.people")


def test_loading_json_rows(analyst, run):
    config = LoadJobConfig(schema=[SchemaField("n", "INT64")])
    analyst.load_table_from_json([{"n": 1}], "d.t", job_config=config).result()
    analyst.load_table_from_json([{"n": 2}], "d.t").result()
    assert run("SELECT n FROM d.t") == [(1,), (2,)]


def test_a_client_with_no_account_moves_nothing(sandbox, analyst):
    with pytest.raises(BadRequest, match="read-only"):
        bigquery_client(sandbox).copy_table("d.people", "d.t")
    assert [table.table_id for table in analyst.list_tables("d")] == ["people"]
