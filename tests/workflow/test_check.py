import json
import shutil

import pytest

from support.checking import NEW_KEY_LINE, places, write_dfe_project
from support.imports import modules_loaded_by
from support.paths import EXAMPLES
from support.pipelines import TAG

BIRTH = '{keyName: "date_of_birth"},'


def test_a_clean_project_passes(run, write):
    write_dfe_project(write)
    outcome = run("check", "--format", "json")
    assert (outcome.status, outcome.codes) == (0, [])
    assert outcome.json["headline"].endswith("tables, and found no errors.")
    assert outcome.json["summary"]["percent_described"] == 100


def test_it_loads_neither_google_nor_datahub_nor_sqlglot(write, capsys):
    write_dfe_project(write, BIRTH)
    loaded = modules_loaded_by("from governance.cli import app; app(['check'], standalone_mode=False)")
    assert "date_of_birth" in capsys.readouterr().out
    assert not loaded & {"google.cloud", "google.auth", "datahub", "sqlglot"}


def test_a_team_sets_severities_and_waives_with_a_reason(run, write):
    strict = "findings:\n  severity: {untagged-pii: error, documentation-coverage: off}\n"
    write_dfe_project(write, BIRTH, strict)
    outcome = run("check", "--format", "json")
    assert (outcome.status, outcome.codes) == (1, ["untagged-pii"])
    assert outcome.json["headline"].endswith("and found errors.")

    write_dfe_project(write, BIRTH, strict + "  waive: [{code: untagged-pii, table: members_*, reason: Synthetic.}]")
    outcome = run("check", "--format", "json")
    assert (outcome.status, outcome.codes) == (0, [])
    assert [each["waiver"] for each in outcome.json["waived"]] == ["Synthetic."]


def test_coverage_counts_each_key_once_and_can_be_held_to_a_floor(run, write):
    write_dfe_project(write, '{keyName: "tier"},', "check: {min_coverage: 75}")
    outcome = run("check", "--format", "json")
    assert (outcome.status, outcome.codes) == (0, ["documentation-coverage"])
    assert "75% of the declared tables and columns (3 of 4)" in outcome.json["findings"][0]["message"]

    write_dfe_project(write, '{keyName: "tier"},', "check: {min_coverage: 75.5}")
    outcome = run("check", "--format", "json")
    assert outcome.status == 1
    assert places(outcome, "coverage-too-low") == [("definitions/analytics.js", NEW_KEY_LINE)]


def test_a_limit_is_reported_once_for_all_the_tables_of_a_key(run, write):
    write_dfe_project(write, f'{{keyName: "tier", description: "{"x" * 1025}"}},')
    outcome = run("check", "--format", "json")
    assert places(outcome, "description-too-long") == [("definitions/analytics.js", NEW_KEY_LINE)]


def test_a_dfe_key_to_an_unknown_entity_is_a_key_to_nowhere(run, write):
    write_dfe_project(write, '{keyName: "branch_id", description: "Theirs.", foreignKeyTable: "branches"},')
    outcome = run("check", "--format", "json")
    assert (outcome.status, outcome.codes) == (1, ["key-to-nowhere"])


def test_a_bad_tag_name_in_dfe_analytics_is_reported_once(run, write):
    write_dfe_project(write, '{keyName: "phone", hidden: true, hiddenPolicyTagLocation: "projects/acme/tag"},')
    outcome = run("check", "--format", "json")
    assert (outcome.status, outcome.errors) == (2, {"bad-tag-name"})
    assert places(outcome, "bad-tag-name") == [("definitions/analytics.js", NEW_KEY_LINE)]


def test_a_bad_tag_name_in_a_dataform_graph_is_reported_once(run, write):
    column = {"path": ["phone"], "bigqueryPolicyTags": ["projects/acme/tag"]}
    target = {"database": "acme", "schema": "marts", "name": "people"}
    table = {"type": "table", "target": target, "query": "select 1 as phone", "actionDescriptor": {"columns": [column]}}
    write("graph.json", {"projectConfig": {}, "tables": [table]})
    write("governance.yaml", {"sources": [{"type": "dataform", "path": "graph.json"}], "policy_tags": {"hidden": TAG}})
    outcome = run("check", "--format", "json")
    assert (outcome.status, outcome.codes.count("bad-tag-name")) == (1, 1)


@pytest.fixture
def manifest(tmp_path):
    shutil.copytree(EXAMPLES / "dbt", tmp_path, dirs_exist_ok=True)
    return json.loads((tmp_path / "manifest.json").read_text("utf-8"))


def test_a_manifest_from_dbt_parse_passes_with_a_warning(run, write, manifest):
    for node in manifest["nodes"].values():
        node.pop("compiled_code", None)
    write("manifest.json", manifest)
    outcome = run("check", "--format", "json")
    assert (outcome.status, [each["severity"] for each in outcome.findings("lineage-unknown")]) == (0, ["warning"])


def test_a_bad_tag_name_in_a_dbt_manifest_is_reported_once(run, write, manifest):
    model = next(node for node in manifest["nodes"].values() if node["name"] == "plots")
    next(iter(model["columns"].values()))["policy_tags"] = ["projects/acme/tag"]
    write("manifest.json", manifest)
    outcome = run("check", "--format", "json")
    assert (outcome.status, outcome.codes.count("bad-tag-name")) == (1, 1)


@pytest.mark.parametrize("example", ["dbt", "dataform", "events"])
def test_the_examples_have_no_errors_and_every_finding_has_a_file(run, example):
    outcome = run("check", "-c", EXAMPLES / example / "governance.yaml", "--format", "json")
    assert outcome.status == 0
    assert outcome.json["summary"]["hidden_columns"] > 0
    assert all("file" in finding for finding in outcome.json["findings"])


def test_it_never_fetches_a_compilation_result(run, write):
    name = "projects/acme/locations/eu/repositories/r/compilationResults/1"
    write("governance.yaml", f"sources:\n  - type: dataform\n    compilation_result: {name}\n")
    outcome = run("check", "--format", "json")
    assert (outcome.status, places(outcome, "bad-usage")) == (2, [("governance.yaml", 3)])


def test_previous_names_fields_that_are_newly_required(run, write):
    event = {"type": "object", "additionalProperties": False, "properties": {"sku": {"type": "integer"}}}
    for folder, required in (("old", []), ("new", ["sku"])):
        write(f"{folder}/shop/bought.yaml", event | {"required": required})
    write("governance.yaml", {"sources": [{"type": "event-schema", "path": "new", "project": "p", "dataset": "d"}]})
    assert "schema-newly-required" not in run("check", "--format", "json").codes
    assert "schema-newly-required" in run("check", "--previous", "old", "--format", "json").codes
    write_dfe_project(write)
    assert run("check", "--previous", "old").status == 2


@pytest.mark.parametrize("output", ["text", "sarif", "markdown", "csv", "html"])
def test_every_format_gives_the_line_even_when_the_run_stops(run, write, output):
    write_dfe_project(write, BIRTH)
    outcome = run("check", "--format", output)
    assert outcome.status == 0
    assert "definitions/analytics.js" in outcome.stdout

    write("governance.yaml", "check: {staging_words: [stg_]}")
    outcome = run("check", "--format", output)
    assert outcome.status == 2
    assert "config-invalid" in outcome.stdout
