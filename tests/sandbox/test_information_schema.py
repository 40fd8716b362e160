"""The views beyond tables and columns, which DataHub's stock source reads."""

import pytest

from support.google_clients import bigquery_client


@pytest.fixture
def select(sandbox):
    client = bigquery_client(sandbox)

    def select(columns, view, location=None):
        rows = client.query_and_wait(f"SELECT {columns} FROM {view} ORDER BY 1", location=location)
        return [row.values() for row in rows]

    return select


def test_schemata_are_those_of_the_jobs_location_or_the_named_region(sandbox, select):
    sandbox.bigquery.create_dataset("acme.home", description='Our "own"')
    sandbox.bigquery.create_dataset("acme.abroad", "US")
    assert select("schema_name", "acme.INFORMATION_SCHEMA.SCHEMATA") == [("abroad",)]
    assert select("schema_name", "acme.INFORMATION_SCHEMA.SCHEMATA", "europe-west2") == [("home",)]
    options = "`region-europe-west2`.INFORMATION_SCHEMA.SCHEMATA_OPTIONS"
    assert select("schema_name, option_name, option_value", options) == [("home", "description", r'"Our \"own\""')]


def test_a_views_definition_labels_and_nested_sizes(sandbox, select):
    columns = {"addr": "STRUCT<code STRING(8)>"}
    sandbox.bigquery.create_table("acme.d.v", columns, view={"query": "SELECT 1"}, labels={"tier": "gold"})
    assert select("ddl", "d.INFORMATION_SCHEMA.TABLES") == [("CREATE VIEW `acme.d.v`\nAS SELECT 1;",)]
    assert select("option_value", "d.INFORMATION_SCHEMA.TABLE_OPTIONS") == [('[STRUCT("tier", "gold")]',)]
    assert select("data_type", "d.INFORMATION_SCHEMA.COLUMNS") == [(columns["addr"],)]


def test_a_foreign_key_uses_its_own_columns_and_its_parents(sandbox, select):
    parent = {"projectId": "acme", "datasetId": "d", "tableId": "people"}
    pair = {"referencingColumn": "person", "referencedColumn": "id"}
    keys = {"foreignKeys": [{"referencedTable": parent, "columnReferences": [pair]}]}
    sandbox.bigquery.create_table("acme.d.t", {"person": "INT64"}, tableConstraints=keys)
    columns = "constraint_name, table_name, column_name"
    assert select(columns, "d.INFORMATION_SCHEMA.KEY_COLUMN_USAGE") == [("t.fk$1", "t", "person")]
    assert select(columns, "d.INFORMATION_SCHEMA.CONSTRAINT_COLUMN_USAGE") == [("t.fk$1", "people", "id")]
    assert select("constraint_type", "d.INFORMATION_SCHEMA.TABLE_CONSTRAINTS") == [("FOREIGN KEY",)]
