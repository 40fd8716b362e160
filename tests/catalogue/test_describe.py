"""Files, dbt projects, and what BigQuery adds."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from datahub.emitter.serialization_helper import pre_json_transform

from benchmarks.manifests import table_name, write_manifest
from governance import api
from governance.catalogue.aspects import read_facts
from governance.workflow.emit import choose_sink, deliver
from support.datahub import CONTAINER, OPT_IN, dataset, field_descriptions, field_tags, replay, tag_list
from support.stock_bigquery import stock_schema

T = dataset("p.d.t")
TYPES = {"Id": "INT64", "Emails": "ARRAY<STRING>", "Addr": "STRUCT<PostCode STRING>"}
EMAILS = "[version=2.0].[type=struct].[type=array].[type=string].Emails"
POSTCODE = "[version=2.0].[type=struct].[type=struct].Addr.[type=string].postcode"
DBT = {"sources": [{"type": "dbt", "path": "manifest.json"}]}


@pytest.mark.parametrize("nested_strings", [False, True])
def test_a_file_replays_to_what_a_server_would_get(emit, hub, tmp_path, nested_strings):
    write_manifest(tmp_path / "manifest.json", 2, columns=5)
    sink = {"type": "file", "config": {"filename": "out/mcps.json", "legacy_nested_json_string": nested_strings}}
    emit({}, "--verify", top=DBT, sink=sink)
    assert hub.requests == []
    replay(hub, tmp_path / "out/mcps.json")
    assert len(read_facts(hub.entities[dataset(table_name(1))])) > 20
    start = len(hub.proposals)
    emit({}, top=DBT)
    # A file has only the tags of a table's columns, if it has any, and not their descriptions too.
    assert {each["aspectName"] for each in hub.proposals[start:]} == {"editableSchemaMetadata", "platformResourceInfo"}


def test_a_file_has_one_proposal_for_an_aspect(emit):
    tables = {name: {"columns": {"a": {"description": "A.", "hidden": name == "t" or None}}} for name in "tu"}
    emit(tables, "--out", "f.json")
    written = json.loads(Path("f.json").read_text())
    changes = [each["changeType"] for each in written if each["aspectName"] == "editableSchemaMetadata"]
    assert changes == ["PATCH", "CREATE"]


def test_a_file_overwrites_nothing_of_a_persons_and_can_opt_out(emit, hub):
    by_hand = {"fieldPath": "a", "description": "By hand."}
    hub.put(T, "editableSchemaMetadata", {"editableSchemaFieldInfo": [by_hand]})
    hub.put(T, "globalTags", tag_list("by-hand", OPT_IN))
    hub.put(CONTAINER, "containerProperties", {"name": "Theirs"})
    emit({"t": {"catalogue": False, "columns": {"a": {"description": "Ours.", "hidden": True}}}}, "--out", "f.json")
    replay(hub, Path("f.json"))
    assert (field_descriptions(hub, T), field_tags(hub, T)) == ({"a": "By hand."}, {"a": {"Hidden"}})
    assert (hub.tags(T), hub.aspect(CONTAINER, "containerProperties")) == ({"by-hand"}, {"name": "Theirs"})


@pytest.mark.parametrize("version", ["v1.5.0"])
def test_a_column_with_no_entry_can_be_tagged_by_patch(emit, hub):
    emit({"t": {"columns": {"a": {"hidden": True}}}}, "--out", "f.json")
    replay(hub, Path("f.json"))
    assert field_tags(hub, T) == {"a": {"Hidden"}}


def test_another_sink_gets_the_proposals_and_leaves_the_report_clean(emit):
    outcome = emit({"t": {"owner": "clerk"}}, sink={"type": "console"})
    assert "urn:li:corpuser:clerk" in outcome.stderr
    assert outcome.json["summary"]["proposals_sent"] == outcome.stderr.count("entityUrn")


def test_dbt_owners_keys_and_lineage(emit, hub, tmp_path):
    write_manifest(tmp_path / "manifest.json", 2, columns=4)
    first, second = (dataset(table_name(number)) for number in range(2))
    theirs = {"upstreamType": "FIELD_SET", "upstreams": ["a"], "downstreamType": "FIELD_SET", "downstreams": ["b", "c"]}
    hub.put(second, "upstreamLineage", {"upstreams": [], "fineGrainedLineages": [theirs]})
    emit({}, "--verify", top=DBT)
    assert {(each["owner"], each["type"]) for each in hub.aspect(second, "ownership")["owners"]} == {
        ("urn:li:corpuser:owner.1", "BUSINESS_OWNER"),
        ("urn:li:corpGroup:area_000", "TECHNICAL_OWNER"),
    }
    assert hub.properties(second)["group_email"] == "area_000@example.org"
    assert hub.tags(second) == {OPT_IN, "daily"}
    assert field_tags(hub, second) == {"email": {"Hidden"}, "postcode": {"Hidden"}}
    lineage = hub.aspect(second, "upstreamLineage")
    assert [each["dataset"] for each in lineage["upstreams"]] == [first]
    edges = {each["downstreams"][0]: each["upstreams"] for each in lineage["fineGrainedLineages"]}
    assert edges[f"urn:li:schemaField:({second},email)"] == [f"urn:li:schemaField:({first},email)"]
    assert theirs in lineage["fineGrainedLineages"]


def test_another_warehouse_and_an_inferred_key(emit, hub, tmp_path, write):
    manifest = json.loads(write_manifest(tmp_path / "manifest.json", 2, columns=2).read_text())
    manifest["metadata"]["adapter_type"] = "athena"
    for node in manifest["nodes"].values():
        node["columns"].get("id", {}).pop("constraints", None)
    write("manifest.json", manifest)
    emit({}, top=DBT, platform_instance="lake")
    urn = dataset("lake.area_000.orders_00001_daily", "athena")
    assert hub.properties(urn)["inferred_primary_key"] == "id"
    assert hub.tags(hub.aspect(urn, "container")["container"]) == {OPT_IN}
    assert not any("bigquery" in entity for entity in hub.entities)


def test_all_the_example_manifests_emit(emit, hub, shared):
    for path in sorted((shared / "dbt-example/manifests").iterdir()):
        outcome = emit({}, "--verify", top={"sources": [{"type": "dbt", "path": str(path)}]}, status=1)
        # It has an empty owner and is not compiled. From 1.9, dbt also drops one of its tags.
        assert outcome.errors - {"hidden-unclear"} == {"meta-malformed", "lineage-unknown"}
        assert OPT_IN in hub.tags(dataset("Lab-Project.derived_courts.Cases"))


def test_nested_and_repeated_fields_are_tagged_on_the_paths_of_the_schema_in_datahub(emit, hub):
    schema = stock_schema(TYPES)
    schema.fields[0].description = "The\nkey. "
    hub.put(T, "schemaMetadata", pre_json_transform(schema.to_obj()))
    emit({"t": {"columns": {"id": {"description": "The key."}, "emails": {"hidden": True}, "addr": {"hidden": True}}}})
    assert field_tags(hub, T).keys() == {EMAILS, POSTCODE, POSTCODE.removesuffix(".[type=string].postcode")}
    assert field_descriptions(hub, T) == {}


@pytest.fixture
def warehouse(sandbox):
    """A table with a tag that only BigQuery knows of, and a twin that only BigQuery has."""
    hidden = sandbox.policy_tags.create_tag("Personal data/Hidden", project="p")
    contact = sandbox.policy_tags.create_tag("Personal data/Contact", project="p")
    sandbox.bigquery.create_table("p.d.t", TYPES, tags={"Emails": contact})
    sandbox.bigquery.create_table("p.stable.t", TYPES)
    table = {"description": "T.", "owner": "clerk", "columns": {"addr.postcode": {"hidden": True, "description": "P."}}}
    top = {"policy_tags": {"hidden": hidden}, "mirrors": [{"from": "d", "to": "stable"}]}
    return table, {"top": top, "documentation": {}}


def test_emit_without_bigquery_never_undoes_a_sync_but_still_follows_the_config(emit, hub, warehouse, sandbox):
    table, settings = warehouse
    emit({"t": table}, **settings)
    assert (field_tags(hub, T), hub.tags(T)) == ({"addr.postcode": {"Protected"}}, {"well_documented"})
    assert not sandbox.calls
    emit({"t": table}, "--verify", command="sync", **settings)
    synced = {EMAILS: {"Contact"}, POSTCODE: {"Hidden"}}
    assert (field_tags(hub, T), hub.tags(T)) == (synced, {"needs_documentation"})
    assert hub.owners(dataset("p.stable.t")) == {"clerk"}

    before = len(hub.proposals)
    for args in ((), ("--live",), ()):
        emit({"t": table}, *args, **settings)
    assert hub.proposals[before:] == []
    emit({"t": table | {"owner": "editor"}}, **settings)
    assert (hub.owners(T), field_tags(hub, T)) == ({"editor"}, synced)


def test_a_table_that_does_not_exist_gets_no_entity(emit, hub, sandbox):
    sandbox.bigquery.create_table("p.d.t", TYPES, timePartitioning={"type": "DAY", "expirationMs": "2592000000"})
    emit({"t": {}, "not_built": {"owner": "clerk"}}, "--live")
    assert (hub.properties(T), dataset("p.d.not_built") in hub.entities) == ({"retention_days": "30"}, False)


def test_a_run_that_could_not_read_a_table_removes_nothing_that_it_did_not_see(emit, hub, warehouse):
    table, settings = warehouse
    emit({"t": table | {"catalogue": True}}, "--live", **settings)
    job = api.catalogue_job(api.read_project("governance.yaml"), live=True, allow_mass_removal=False)
    sink = choose_sink(job.config, None, verify=False)
    before = {urn: read_facts(aspects) for urn, aspects in hub.entities.items()}
    seen = job.resolution
    for ref in seen.tables:
        without = {"tables": {each: seen.tables[each] for each in seen.tables if each != ref}}
        for blind in (without, {"live": {each: seen.live[each] for each in seen.live if each != ref}}):
            in_part = replace(job, resolution=replace(seen, **blind, partial=True))
            assert deliver(in_part, sink, verify=False).exit_status == 0
    assert all(facts.items() <= read_facts(hub.entities[urn]).items() for urn, facts in before.items())
    assert hub.tags(CONTAINER) == {OPT_IN}


def test_emit_without_bigquery_cleans_all_of_a_table_that_has_left(emit, hub, warehouse):
    emit({"t": warehouse[0]}, "--live", documentation={})
    assert field_tags(hub, T)
    emit({}, "--allow-mass-removal")
    assert (field_tags(hub, T), hub.tags(T)) == ({}, set())


def test_a_column_that_bigquery_could_not_protect_is_not_called_protected(emit, hub, sandbox):
    sandbox.bigquery.create_table("p.d.t", TYPES)
    outcome = emit({"t": {"columns": {"id": {"hidden": True}}}}, "--live", status=1)
    assert ("tag-not-found" in outcome.codes, field_tags(hub, T)) == (True, {})


def test_column_lineage_that_leaves_the_sql_is_removed(emit, hub, tmp_path):
    for columns in (3, 2):
        write_manifest(tmp_path / "manifest.json", 1, columns)
        emit({}, "--verify", top=DBT)
        assert len(hub.aspect(dataset(table_name(0)), "upstreamLineage")["fineGrainedLineages"]) == columns
