"""Every recipe, through DataHub's real pipeline and REST sink."""

import json
import shlex
import shutil

import pytest
from datahub.configuration.common import PipelineExecutionError
from datahub.configuration.config_loader import load_config_file
from datahub.ingestion.run.pipeline import Pipeline

from benchmarks.manifests import table_name, write_manifest
from support.datahub import CONTAINER, OPT_IN, dataset, docs_blocks, field_tags, tag_list
from support.stock_recipes import RECIPES, recipe_runner

TYPES = {"id": "INT64", "Emails": "ARRAY<STRING>", "Addr": "STRUCT<PostCode STRING>"}
MEMBERS = dataset("p.d.Members")
DBT = {"sources": [{"type": "dbt", "path": "target/manifest.json"}]}


@pytest.fixture
def ingest(hub, sandbox, monkeypatch, write):
    sandbox.bigquery.create_table("p.d.Members", TYPES)
    return recipe_runner(hub, sandbox, monkeypatch)


def test_each_recipe_has_a_test_here_and_a_command_in_the_docs():
    commands = [shlex.split(line) for block in docs_blocks("datahub.md", "sh") for line in block.splitlines()]
    documented = {words[3] for words in commands if words[:3] == ["datahub", "ingest", "-c"]}
    assert documented == {"recipes/source.yaml", "recipes/bigquery.yaml", "recipes/dbt.yaml"}
    assert {f"recipes/{path.name}" for path in RECIPES.iterdir()} == documented | {"recipes/governance.yaml"}


def test_the_config_for_the_command(run, hub, ingest, tmp_path):
    write_manifest(tmp_path / "target/manifest.json", 1, columns=2)
    shutil.copy(RECIPES / "governance.yaml", tmp_path)
    assert run("emit", "--verify").status == 0
    assert hub.properties(dataset(table_name(0)))["slack"] == "#ask-area_000"


@pytest.mark.parametrize("version", ["v1.7.0", "v1.5.0"])
def test_the_source_opts_in_and_out_and_never_touches_status(ingest, configure, hub):
    hub.put(MEMBERS, "status", {"removed": True})
    configure({"Members": {"catalogue": True, "owner": "Clerk", "meta": {"a": "1"}}, "u": {}})
    ingest("source.yaml", after=[{"type": "simple_add_dataset_properties", "config": {"properties": {"x": "y"}}}])
    assert (hub.tags(MEMBERS), hub.owners(MEMBERS), hub.properties(MEMBERS)) == ({OPT_IN}, {"clerk"}, {"a": "1"})
    before = len(hub.proposals)
    ingest("source.yaml")
    assert hub.proposals[before:] == []
    configure({"u": {}})
    ingest("source.yaml")
    assert (hub.tags(MEMBERS), hub.tags(CONTAINER), hub.aspect(MEMBERS, "status")) == (set(), set(), {"removed": True})


@pytest.mark.parametrize("recipe", ["source.yaml", "bigquery.yaml"])
def test_malformed_meta_fails_the_run_after_the_rest_is_written(ingest, configure, hub, recipe):
    configure({"Members": {"catalogue": True, "meta": {"datahub": {"tags": [{}]}}}})
    with pytest.raises(PipelineExecutionError):
        ingest(recipe)
    assert hub.tags(MEMBERS) == {OPT_IN}


@pytest.mark.parametrize("version", ["v1.7.0", "v1.5.0"])
def test_the_bigquery_transformer_keeps_our_properties_through_each_ingestion(ingest, configure, hub, sandbox):
    tag = sandbox.policy_tags.create_tag("Personal data/Hidden", project="p")
    sandbox.bigquery.create_table("p.d.Members", TYPES, tags={"Emails": tag, "Addr.PostCode": tag})
    hub.put(MEMBERS, "globalTags", tag_list("by-hand"))
    columns = {"emails": {"hidden": True}}
    key = {"columns": "id", "table": "p.d.people", "references": "id"}
    configure(
        {
            "Members": {
                "catalogue": True,
                "meta": {"a": "1"},
                "primary_key": "id",
                "foreign_keys": [key],
                "columns": columns,
            }
        }
    )
    for _ in range(2):
        ingest("bigquery.yaml", live=True)
    sent = [each for each in hub.proposals if each["aspectName"] == "datasetProperties"]
    assert [json.loads(each["aspect"]["value"])["customProperties"]["a"] for each in sent] == ["1", "1"]
    assert (hub.tags(MEMBERS), hub.tags(CONTAINER)) == ({OPT_IN, "by-hand"}, {OPT_IN})
    schema = hub.aspect(MEMBERS, "schemaMetadata")
    assert field_tags(hub, MEMBERS) == {schema["fields"][at]["fieldPath"]: {"Hidden"} for at in (1, 3)}
    assert schema["fields"][0]["isPartOfKey"]
    assert schema["foreignKeys"][0]["foreignDataset"] == dataset("p.d.people")

    configure({}, top={"max_removal_percent": 100})
    ingest("bigquery.yaml", live=True)
    assert (hub.tags(MEMBERS), hub.tags(CONTAINER), hub.properties(MEMBERS)) == ({"by-hand"}, set(), {})


def test_the_transformer_follows_the_recipes_urn_settings(ingest, configure, hub):
    configure({"Members": {"catalogue": True}}, convert_urns_to_lowercase=True)
    ingest("bigquery.yaml", source={"env": "DEV"})
    urn = dataset("p.d.Members", env="DEV")
    assert hub.tags(urn) == hub.tags(hub.aspect(urn, "container")["container"]) == {OPT_IN}


def test_chained_transformers_lose_nothing(ingest, configure, hub):
    configure({"Members": {"owner": "clerk", "catalogue": True, "meta": {"a": "1"}}})
    ingest(
        "bigquery.yaml",
        before=[
            {"type": "simple_add_dataset_tags", "config": {"tag_urns": ["urn:li:tag:stock"]}},
            {"type": "simple_add_dataset_ownership", "config": {"owner_urns": ["urn:li:corpuser:editor"]}},
            {"type": "simple_add_dataset_properties", "config": {"properties": {"b": "2"}}},
        ],
        after=[{"type": "simple_add_dataset_properties", "config": {"properties": {"c": "3"}}}],
    )
    assert hub.properties(MEMBERS) == {"a": "1", "b": "2", "c": "3"}
    assert (hub.tags(MEMBERS), hub.owners(MEMBERS)) == ({OPT_IN, "stock"}, {"clerk", "editor"})


@pytest.mark.parametrize("broken", ["add_keys", "propose"])
def test_a_transformers_error_fails_the_run_and_drops_no_record(ingest, configure, hub, monkeypatch, broken):
    configure({"Members": {"catalogue": True}})
    monkeypatch.setattr(f"governance_transformers.enrich.{broken}", lambda *args: 1 / 0)
    with pytest.raises(PipelineExecutionError):
        ingest("bigquery.yaml")
    assert {"schemaMetadata", "datasetProperties", "container"} <= hub.entities[MEMBERS].keys()


def test_the_real_dbt_source_is_enriched_and_its_last_tag_can_go(ingest, configure, hub, tmp_path, write):
    manifest = json.loads(write_manifest(tmp_path / "target/manifest.json", 2, columns=4).read_text())
    model = manifest["nodes"]["model.shop.orders_00000_daily"]
    urn = dataset(table_name(0), "dbt")
    configure({}, top=DBT)
    for tags in ([OPT_IN], []):
        model["tags"] = model["config"]["tags"] = tags
        write("target/manifest.json", manifest)
        ingest("dbt.yaml", source={"tag_prefix": ""})
        assert hub.tags(urn) == set(tags)
    assert hub.owners(urn) == {"owner.0", "area_000"}
    assert json.loads(hub.properties(urn)["contact"]) == model["meta"]["contact"]
    assert hub.properties(urn)["dbt_unique_id"] == model["unique_id"]
    assert field_tags(hub, urn) == {"email": {"Hidden"}, "postcode": {"Hidden"}}
    assert hub.tags(hub.aspect(urn, "container")["container"]) == {OPT_IN}
    assert "datasetProperties" not in hub.entities[dataset(table_name(0))]


def test_the_transformer_works_on_snapshots_and_without_a_server(ingest, configure, write, hub):
    properties = {"com.linkedin.pegasus2avro.dataset.DatasetProperties": {"customProperties": {"b": "2"}, "tags": []}}
    snapshot = {
        "com.linkedin.pegasus2avro.metadata.snapshot.DatasetSnapshot": {"urn": MEMBERS, "aspects": [properties]}
    }
    write("in.json", [{"proposedSnapshot": snapshot}])
    configure({"Members": {"meta": {"a": "1"}}})
    recipe = {
        "source": {"type": "file", "config": {"path": "in.json"}},
        "transformers": [{"type": "pipeline_governance"}],
        "sink": {"type": "file", "config": {"filename": str(out := write("out.json", ""))}},
    }
    pipeline = Pipeline.create(recipe, report_to=None, no_progress=True)
    pipeline.run()
    pipeline.raise_from_status()
    (written,) = (each for each in json.loads(out.read_text()) if each.get("aspectName") == "datasetProperties")
    assert (written["aspect"]["json"]["customProperties"], hub.requests) == ({"a": "1", "b": "2"}, [])


def test_a_file_loads_through_the_stock_file_source(emit, ingest, hub, tmp_path):
    write_manifest(tmp_path / "target/manifest.json", 2, columns=4)
    emit({}, "--out", "out.json", top=DBT)
    sink = load_config_file(RECIPES / "source.yaml", resolve_env_vars=True)["sink"]
    recipe = {"source": {"type": "file", "config": {"path": "out.json"}}, "sink": sink}
    pipeline = Pipeline.create(recipe, report_to=None, no_progress=True)
    pipeline.run()
    pipeline.raise_from_status()
    assert hub.tags(dataset(table_name(1))) == {OPT_IN, "daily"}
    assert not any("status" in aspects for aspects in hub.entities.values())


def test_the_transformer_lets_go_of_a_tag_that_it_has_removed(ingest, configure, hub):
    for tags in (["a"], [], []):
        configure({"Members": {"meta": {"kept": "1", "datahub": {"tags": tags}}}})
        ingest("bigquery.yaml")
    hub.put(MEMBERS, "globalTags", tag_list("a"))
    ingest("bigquery.yaml")
    assert hub.tags(MEMBERS) == {"a"}
