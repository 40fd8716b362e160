"""The recipes with DataHub's own BigQuery and dbt sources: we land on the entities and fields that they write."""

import json

import pytest

from benchmarks.manifests import write_manifest
from support.datahub import CONTAINER, OPT_IN, dataset, field_descriptions, field_tags
from support.stock_recipes import recipe_runner

TYPES = {
    "Id": "INT64",
    "Emails": "ARRAY<STRING>",
    "Addr": "STRUCT<PostCode STRING(8), Past ARRAY<STRUCT<Town STRING>>>",
}
EMAILS = "[version=2.0].[type=struct].[type=array].[type=string].Emails"
POSTCODE = "[version=2.0].[type=struct].[type=struct].Addr.[type=null].postcode"
TOWN = "[version=2.0].[type=struct].[type=struct].Addr.[type=array].[type=struct].past.[type=string].town"
DBT = {"sources": [{"type": "dbt", "path": "target/manifest.json"}]}
MODEL = "acme.Sales.orders_00000_daily"

on_old_and_new_servers = pytest.mark.parametrize("version", ["v1.7.0", "v1.5.0"])


@pytest.fixture
def ingest(hub, sandbox, monkeypatch, write):
    return recipe_runner(hub, sandbox, monkeypatch)


@pytest.fixture
def model(configure, sandbox, tmp_path, write):
    """An opted-in dbt model, built in a dataset with a capital letter."""
    manifest = write_manifest(tmp_path / "target/manifest.json", 1, columns=4).read_text()
    write("target/manifest.json", json.loads(manifest.replace("area_000", "Sales")))
    sandbox.bigquery.create_table(MODEL, {"id": "INT64", "email": "STRING"})
    configure({}, top=DBT)


def datasets(hub, containing=""):
    return {urn for urn in hub.entities if urn.startswith("urn:li:dataset:") and containing in urn}


def field_paths(hub, urn):
    return {field["fieldPath"] for field in hub.aspect(urn, "schemaMetadata")["fields"]}


def enrichment(hub):
    aspects = ("globalTags", "ownership", "datasetProperties", "editableSchemaMetadata")
    return {(urn, name): hub.aspect(urn, name) for urn in datasets(hub) for name in aspects}


@on_old_and_new_servers
def test_a_table_a_view_and_shards_are_enriched_kept_and_opted_out(ingest, configure, hub, sandbox):
    tag = sandbox.policy_tags.create_tag("Personal data/Hidden", project="p")
    for name in ("Members", "events_20240130", "events_20240131"):
        sandbox.bigquery.create_table(f"p.d.{name}", TYPES, tags={"Emails": tag, "Addr.Past.Town": tag})
    sandbox.bigquery.create_table("p.d.Ids", {"Id": "INT64"}, view={"query": "SELECT Id FROM `p.d.Members`"})
    members, events, view = (dataset(f"p.d.{name}") for name in ("Members", "events", "Ids"))
    top = {"policy_tags": {"hidden": tag}, "max_removal_percent": 100}

    def declare(catalogue):
        common = {"catalogue": catalogue, "owner": "clerk", "meta": {"tier": "gold"}}
        nested = common | {"columns": {"addr.postcode": {"description": "Where they live."}}}
        flat = common | {"columns": {"id": {"description": "The key."}}}
        configure({"Members": nested, "events_20240130": nested, "Ids": flat}, top=top)

    declare(catalogue=True)
    report = ingest("bigquery.yaml").source.get_report()
    # The source only warns of a query that fails. This one warning is for the sandbox's empty job history.
    assert [warning.title for warning in report.warnings if "query log empty" not in warning.title] == []
    assert datasets(hub) == {members, events, view}
    for urn in (members, events, view):
        assert (hub.tags(urn), hub.owners(urn), hub.properties(urn)["tier"]) == ({OPT_IN}, {"clerk"}, "gold")
        assert hub.aspect(urn, "container") == {"container": CONTAINER}
    for urn in (members, events):
        assert field_paths(hub, urn) >= {EMAILS, POSTCODE, TOWN}
        assert field_tags(hub, urn) == {EMAILS: {"Hidden"}, TOWN: {"Hidden"}}
        assert field_descriptions(hub, urn) == {POSTCODE: "Where they live."}
    assert (field_paths(hub, view), field_descriptions(hub, view)) == ({"Id"}, {"Id": "The key."})
    assert [each["dataset"] for each in hub.aspect(view, "upstreamLineage")["upstreams"]] == [members]
    assert hub.properties(events)["is_sharded"] == "True"
    assert hub.tags(CONTAINER) == {OPT_IN}

    first = enrichment(hub)
    ingest("bigquery.yaml")
    assert enrichment(hub) == first

    declare(catalogue=False)
    ingest("bigquery.yaml")
    assert [hub.tags(urn) for urn in (members, events, view, CONTAINER)] == [set()] * 4
    assert (hub.owners(members), field_tags(hub, members).keys()) == ({"clerk"}, {EMAILS, TOWN})


def test_keys_that_the_source_reads_from_bigquery_are_not_added_again(ingest, configure, hub, sandbox):
    parent = {"projectId": "p", "datasetId": "d", "tableId": "people"}
    pair = {"referencingColumn": "Id", "referencedColumn": "Id"}
    keys = {"primaryKey": {"columns": ["Id"]}}
    sandbox.bigquery.create_table("p.d.people", {"Id": "INT64"}, tableConstraints=keys)
    keys["foreignKeys"] = [{"referencedTable": parent, "columnReferences": [pair]}]
    sandbox.bigquery.create_table("p.d.Members", {"Id": "INT64"}, tableConstraints=keys)
    configure({"Members": {"foreign_keys": [{"columns": "id", "table": "p.d.people", "references": "id"}]}})
    ingest("bigquery.yaml")
    schema = hub.aspect(dataset("p.d.Members"), "schemaMetadata")
    assert schema["fields"][0]["isPartOfKey"]
    assert [key["foreignDataset"] for key in schema["foreignKeys"]] == [dataset("p.d.people")]


@on_old_and_new_servers
def test_the_recipes_make_one_entity_of_a_table_with_capitals(ingest, model, hub, caplog):
    ingest("dbt.yaml")
    ingest("bigquery.yaml", live=False, source={"project_ids": ["acme"]})
    assert datasets(hub, "orders") == {dataset(MODEL), dataset(MODEL, "dbt")}
    assert all(OPT_IN in hub.tags(urn) for urn in datasets(hub, "orders"))
    assert "two entities" not in caplog.text


def test_a_dbt_recipe_that_would_make_two_entities_is_warned_of(ingest, model, hub, caplog):
    ingest("dbt.yaml", without=["convert_urns_to_lowercase"])
    assert dataset(MODEL.lower()) in hub.entities
    assert f"{MODEL} will be two entities" in caplog.text


@on_old_and_new_servers
@pytest.mark.parametrize(
    ("lower", "name"), [(True, f"shop.{MODEL.lower()}"), (False, f"Shop.{MODEL}"), (None, f"Shop.{MODEL.lower()}")]
)
def test_a_dbt_platform_instance_with_capitals(ingest, model, hub, lower, name):
    settings = {"platform_instance": "Shop", "convert_urns_to_lowercase": lower}
    ingest("dbt.yaml", source=settings, without=["convert_urns_to_lowercase"] if lower is None else [])
    urn = dataset(name, "dbt")
    assert datasets(hub, "orders") & datasets(hub, "dataPlatform:dbt") == {urn}
    assert field_tags(hub, urn)["email"] == {"Hidden"}


@pytest.mark.parametrize(("has_api", "name"), [(True, MODEL.lower()), (False, MODEL)])
def test_a_server_that_lowers_urns_is_followed_only_where_the_source_follows_it(ingest, model, hub, has_api, name):
    hub.config["datasetUrnNameCasing"] = True
    api = {"server": hub.url, "token": hub.token} if has_api else None
    ingest("dbt.yaml", source={"platform_instance": "Shop"}, datahub_api=api)
    ingest("bigquery.yaml", live=False, source={"project_ids": ["acme"]}, datahub_api=api)
    entities = {dataset(f"Shop.{name}", "dbt"), dataset(name)}
    assert datasets(hub, "orders") == entities
    assert all(OPT_IN in hub.tags(urn) for urn in entities)


@on_old_and_new_servers
def test_a_bigquery_platform_instance_with_capitals_and_lower_casing(ingest, model, hub):
    settings = {"project_ids": ["acme"], "platform_instance": "Shop", "convert_urns_to_lowercase": True}
    ingest("bigquery.yaml", live=False, source=settings)
    urn = dataset(MODEL.lower())
    assert datasets(hub, "orders") == {urn}
    assert OPT_IN in hub.tags(urn) & hub.tags(hub.aspect(urn, "container")["container"])


@on_old_and_new_servers
def test_an_untyped_nested_description_waits_for_the_sources_schema(ingest, emit, hub, sandbox):
    sandbox.bigquery.create_table("p.d.t", TYPES)
    tables = {"t": {"columns": {"addr.postcode": {"description": "Where they live."}}}}
    emit(tables, rest={"token": hub.token})
    assert field_descriptions(hub, dataset("p.d.t")) == {}
    ingest("bigquery.yaml", transformers=[])
    emit(tables, rest={"token": hub.token})
    assert field_descriptions(hub, dataset("p.d.t")) == {POSTCODE: "Where they live."}
