"""The dbt and Dataform examples, as the real tools compiled them, through the real commands."""

import json
import re
import shutil
from pathlib import Path

import pytest

from governance.workflow.project import load_config, load_project
from support.paths import DOCS, EXAMPLES
from support.pipelines import TAG, manifest, model, source

DBT_TABLES = {
    "council_raw.tenant_export": {"tenant_id": "INT64", "email": "STRING", "town": "STRING", "postcode": "STRING"},
    "council_raw.plots": {"plot_id": "INT64", "site_code": "STRING", "tenant_id": "INT64"},
    "allotments.tenants": {"tenant_id": "INT64", "email": "STRING", "address": "STRUCT<town STRING, postcode STRING>"},
    "allotments.plots": {"plot_id": "INT64", "site_code": "STRING", "tenant_id": "INT64"},
    "allotments.rent_reminders": {"plot_id": "INT64", "send_to": "STRING"},
    "allotments.sites": {"site_code": "STRING", "site_name": "STRING"},
    "allotments.tenant_history": {"tenant_id": "INT64", "email": "STRING", "dbt_valid_from": "TIMESTAMP"},
}
DATAFORM_TABLES = {
    "hire_raw.signups": {"rider_id": "INT64", "phone": "STRING", "postcode": "STRING", "language": "STRING"},
    "hire_raw.unlocks": {"ride_id": "INT64", "rider_id": "INT64", "started_at": "TIMESTAMP"},
    "cycle_hire.riders": {"rider_id": "INT64", "contact": "STRUCT<phone STRING, language STRING>"},
    "cycle_hire.rides": {"ride_id": "INT64", "rider_id": "INT64", "started_at": "TIMESTAMP"},
    "cycle_hire.rides_per_day": {"day": "DATE", "rides": "INT64"},
    "cycle_hire.text_list": {"rider_id": "INT64", "send_to": "STRING"},
}
SINK = "datahub: {sink: {type: file, config: {filename: datahub.json}}}\n"


@pytest.fixture
def synced(run, sandbox, tmp_path):
    """Build the example's tables bare and sync them. Gives the tagged columns, and what DataHub was sent."""

    def synced(name, tables):
        shutil.copytree(EXAMPLES / name, tmp_path, dirs_exist_ok=True)
        sandbox.policy_tags.create_tag("Personal data/Hidden", name=TAG)
        for table, columns in tables.items():
            sandbox.bigquery.create_table(f"acme.{table}", columns)
        for command in ("check", "sync", "plan"):
            outcome = run(command, "--format", "json")
            assert outcome.status == 0, outcome.stdout
        tagged = {f"{table}.{path}" for table in tables for path in sandbox.bigquery.tags(f"acme.{table}")}
        return tagged, Path(".governance/datahub.json").read_text()

    return synced


def test_dbt(synced, sandbox):
    tagged, sent = synced("dbt", DBT_TABLES)
    assert tagged == {
        "council_raw.tenant_export.email",
        "council_raw.tenant_export.postcode",
        "allotments.tenants.email",
        "allotments.tenants.address.postcode",
        "allotments.rent_reminders.send_to",
        "allotments.tenant_history.email",
    }
    keys = sandbox.bigquery.resource("acme.allotments.plots")["tableConstraints"]
    assert keys["primaryKey"]["columns"] == ["site_code", "plot_id"]
    assert [key["referencedTable"]["tableId"] for key in keys["foreignKeys"]] == ["tenants"]
    assert "tableConstraints" not in sandbox.bigquery.resource("acme.allotments.sites")
    for expected in ("corpuser:head.of.parks", "corpGroup:gardens", "gardens-data@example.org", "allotments.sites"):
        assert expected in sent


def test_dataform(synced, sandbox):
    tagged, sent = synced("dataform", DATAFORM_TABLES)
    assert tagged == {
        "hire_raw.signups.phone",
        "hire_raw.signups.postcode",
        "cycle_hire.riders.contact.phone",
        "cycle_hire.text_list.send_to",
    }
    rides = sandbox.bigquery.resource("acme.cycle_hire.rides")
    assert rides["description"] == "One row for each ride."
    assert [key["name"] for key in rides["tableConstraints"]["foreignKeys"]] == ["ridden_by"]
    assert "corpuser:head.of.hire" in sent


@pytest.mark.parametrize("name", ["dbt/manifest.json", "dataform/graph.json"])
def test_compiled_files_name_no_machine(name):
    assert not re.search(r'"/|127\.0\.0\.1|localhost|[0-9a-f]{8}-[0-9a-f]{4}-', (EXAMPLES / name).read_text())


@pytest.mark.parametrize(
    ("broken", "codes"),
    [
        ({"meta": "owner: me"}, {"meta-malformed"}),
        ({"meta": {"dc_owner_id": {"name": "me"}}}, {"meta-malformed"}),
        ({"columns": {"email": {"meta": {"hidden": "yes"}}}}, {"hidden-unclear"}),
        ({"columns": {"email": {"policy_tags": ["pii"]}}}, {"bad-tag-name"}),
    ],
)
def test_malformed_meta_on_one_model_costs_no_other_its_tags(run, write, sandbox, broken, codes):
    sandbox.policy_tags.create_tag("Personal data/Hidden", name=TAG)
    for name in ("bad", "good"):
        sandbox.bigquery.create_table(f"acme.marts.{name}", {"email": "STRING"})
    write("manifest.json", manifest(model("bad") | broken, model("good", {"email": {"policy_tags": [TAG]}})))
    write("governance.yaml", "sources: [{type: dbt, path: manifest.json}]\n" + SINK)
    outcome = run("sync", "--format", "json")
    assert (outcome.status, outcome.errors) == (1, codes)
    assert sandbox.bigquery.tags("acme.marts.good") == {"email": TAG}


@pytest.mark.parametrize("platform", ["athena", "redshift"])
def test_another_warehouse_is_checked_and_emitted_without_bigquery(run, write, sandbox, platform):
    content = json.loads((EXAMPLES / "dbt/manifest.json").read_text())
    content["metadata"]["adapter_type"] = platform
    write("manifest.json", content)
    write("governance.yaml", "sources: [{type: dbt, path: manifest.json}]\n" + SINK)
    assert (run("check").status, run("emit").status) == (0, 0)
    sent = Path("datahub.json").read_text()
    assert f"dataPlatform:{platform}," in sent
    assert "dataPlatform:bigquery" not in sent
    assert not sandbox.calls


def test_a_wildcard_source_protects_its_shards(run, write, sandbox):
    sandbox.policy_tags.create_tag("Personal data/Hidden", name=TAG)
    sandbox.bigquery.create_table("acme.raw.events_20240131", {"email": "STRING"})
    write("manifest.json", manifest(source("events_*", {"email": {"policy_tags": [TAG]}})))
    write("governance.yaml", "sources: [{type: dbt, path: manifest.json}]")
    assert run("sync").status == 0
    assert sandbox.bigquery.tags("acme.raw.events_20240131") == {"email": TAG}


def test_a_dfe_analytics_config_merges_with_its_own_graph(write):
    call = {
        "eventSourceName": "app",
        "bqDatasetName": "events",
        "hiddenPolicyTagLocation": TAG,
        "dataSchema": [{"entityTableName": "users", "keys": [{"keyName": "email", "hidden": True}]}],
    }
    columns = [{"path": ["email"], "bigqueryPolicyTags": [TAG]}, {"path": ["new_hidden_data"], "description": "Raw."}]
    compiled = {
        "target": {"database": "acme", "schema": "dataform", "name": "users_field_updates_app"},
        "query": "SELECT 1",
        "actionDescriptor": {"columns": columns},
    }
    write("calls.json", [call])
    write("graph.json", {"projectConfig": {}, "tables": [compiled]})
    config = """
        sources:
          - {type: dfe-analytics, path: calls.json, project: acme, dataset: dataform}
          - {type: dataform, path: graph.json}
    """
    tables = load_project(load_config(write("governance.yaml", config))).tables
    table = next(table for table in tables.values() if table.sql)
    assert (table.definition.is_generated, table.skip_sql_lineage) == (True, True)
    # The package leaves this one bare.
    assert table.columns["new_hidden_data.value"].policy_tag == table.columns["email"].policy_tag == TAG


def docs_blocks(page, language):
    content = (DOCS / page).read_text()
    return re.findall(rf"<!-- tested-in: tests/examples/test_examples.py -->\n```{language}\n(.*?)```", content, re.S)


@pytest.mark.parametrize(
    ("page", "language", "file"),
    [
        ("dbt.md", "yaml", "dbt/models/gardens/gardens.yml"),
        ("dataform.md", "js", "dataform/definitions/rides/riders.sqlx"),
    ],
)
def test_the_docs_quote_files_that_the_real_tools_compiled(page, language, file):
    (block,) = docs_blocks(page, language)
    lines = iter((EXAMPLES / file).read_text().splitlines())
    assert [line for line in block.splitlines() if line not in lines] == []


@pytest.mark.parametrize("page", ["dbt.md", "dataform.md"])
def test_the_docs_commands_on_the_examples(run, tmp_path, page):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    (block,) = docs_blocks(page, "sh")
    assert run(*block.split()[1:]).status == 0
