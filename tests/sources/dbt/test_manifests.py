import json
import shutil
from dataclasses import replace

import pytest
from hypothesis import given, settings

from benchmarks.manifests import write_project
from governance.findings import InputError
from governance.model import Kind, Owner, TableRef
from support.pipelines import OTHER_TAG, TAG, Read, damaged, example, graph, manifest, model, source

VERSIONS = ("1.7", "1.8", "1.9", "1.10", "1.11", "1.12")


@pytest.mark.parametrize("version", VERSIONS)
def test_every_dbt_version_gives_the_same_tables(shared, write, version):
    def read(version):
        return Read("dbt", shutil.copy(shared / f"dbt-example/manifests/manifest-{version}.json", "manifest.json"))

    found, expected = read(version), read("1.12").tables
    prisoners = expected["prisoners"]
    if version in ("1.7", "1.8"):  # Later versions drop policy_tags that are written under config.
        tag = "projects/lab-project/locations/eu/taxonomies/1/policyTags/13"
        column = replace(prisoners.columns["prisoner_id"], hidden=True, policy_tag=tag)
        prisoners = replace(prisoners, columns={**prisoners.columns, "prisoner_id": column})
        # Nor does the parent of a foreign key count as a dependency yet.
        prisoners = replace(prisoners, upstreams=prisoners.upstreams[:2])
    if version == "1.7":  # It drops a foreign key's `to`.
        prisoners = replace(prisoners, foreign_keys=())
    assert found.tables == expected | {"prisoners": prisoners}
    assert found.codes == (["key-unreadable"] if version == "1.7" else [])
    assert len(expected) == 16
    assert expected["hearings_v2"].primary_key == ("hearing_id", "case_id")
    assert expected["Cases"].column("address.postcode").policy_tag.endswith("/12")
    assert expected["Cases_V1"].meta["dc_owner_id"] == "Table.Level"


@pytest.mark.parametrize("version", VERSIONS)
def test_a_manifest_is_read_alike_when_it_counts_as_large(shared, write, monkeypatch, version):
    path = shutil.copy(shared / f"dbt-example/manifests/manifest-{version}.json", "manifest.json")
    small = Read("dbt", path)
    monkeypatch.setattr("governance.files._SMALL_JSON_BYTES", 0)
    large = Read("dbt", path)
    assert (large.tables, large.codes) == (small.tables, small.codes)


def test_tables_go_by_their_physical_names(read):
    found = read(
        model("orders", alias="Orders_V2", config={"materialized": "materialized_view"}, path="sales/eu/orders.sql"),
        model("history", role="snapshot", config={"materialized": "snapshot"}, compiled_code="select 1"),
        source("people", identifier="`People`", external={"location": "gs://bucket/*"}),
        model("step", config={"materialized": "ephemeral"}),
        model("retired", config={"enabled": False}),
        model("report", role="analysis"),
        source("jobs", schema="region-eu.INFORMATION_SCHEMA"),
    )
    assert [
        (str(table.ref), table.definition.role, table.kind, table.folder, table.sql) for table in found.tables.values()
    ] == [
        ("acme.marts.Orders_V2", "model", Kind.MATERIALIZED_VIEW, "sales/eu", ()),
        ("acme.marts.history", "snapshot", Kind.TABLE, None, ("select 1",)),
        ("acme.raw.People", "source", Kind.EXTERNAL, None, ()),
        ("acme.marts.retired", "model", Kind.TABLE, None, ()),
    ]


def test_a_model_keeps_its_own_name_and_knows_the_projects_functions(read):
    hook = model("start", role="operation", compiled_code="create function marts.one() as (1)")
    function = model("twice", role="function", arguments=[{"name": "n"}], compiled_code="2 * n")
    table = read(model("m", alias="m_v2", version=2), hook, functions={"function.shop.twice": function})["m_v2"]
    assert (table.definition.tag_template.name, table.definition.tag_template.version) == ("m", "2")
    assert table.routines == (hook["compiled_code"], "CREATE FUNCTION `acme.marts.twice`(n ANY TYPE) AS (\n2 * n\n)")


def test_python_is_not_passed_off_as_sql(read):
    table = read(model("m", language="python", compiled_code="def model(): ..."))["m"]
    assert (table.definition.needs_compiling, table.sql) == (False, ())


def test_upstreams_see_through_ephemeral_models(read):
    raw = source("raw")
    one = model("one", reads=[raw], config={"materialized": "ephemeral"})
    two = model("two", reads=[one, raw], config={"materialized": "ephemeral"})
    assert read(raw, one, two, model("m", reads=[two]))["m"].upstreams == (TableRef("acme", "raw", "raw"),)


def test_labels_and_partition_expiry(read):
    table = read(model("m", config={"labels": {"pii": True, "tier": 1}, "partition_expiration_days": 30}))["m"]
    assert (table.labels, table.retention_days) == ({"pii": "true", "tier": "1"}, 30)


def test_a_group_is_a_technical_owner_and_a_contact(read):
    folder_meta = {"dc_owner_id": "someone.else", "teams": "Folder"}
    owner = {"email": "sales@example.org", "name": None}
    group = {"name": "sales", "owner": owner, "config": {"meta": {"slack": "#sales", **folder_meta}}}
    table = read(model("m", group="sales", meta={"teams": "Folder"}), groups={"group.shop.sales": group})["m"]
    assert table.owners == (Owner("sales", "technical", is_group=True),)
    assert table.meta == {"group": "sales", "group_email": owner["email"], "group_slack": "#sales", "teams": "Folder"}


def test_a_source_on_a_models_table_merges_with_it(read):
    same = source("m", {"email": {"policy_tags": [TAG]}}, schema="marts", description="Source.")
    table = read(model("m", {"Email": {"description": "Where."}}, description="Model."), same)["m"]
    assert (table.definition.role, table.description) == ("model", "Model.")
    assert (table.columns["email"].description, table.columns["email"].policy_tag) == ("Where.", TAG)
    with pytest.raises(InputError, match="has the policy tag"):
        read(model("m", {"email": {"policy_tags": [OTHER_TAG]}}), same)


def test_another_warehouse_keeps_its_platform_and_types(read):
    table = read(model("m", {"id": {"data_type": "varchar(10)"}}), adapter="redshift")["m"]
    assert (table.platform, table.columns["id"].type) == ("redshift", "varchar(10)")


def test_a_manifest_needs_no_header(write):
    node = {"database": "acme", "schema": "marts", "name": "m", "columns": {"email": {"policy_tags": [TAG]}}}
    found = Read("dbt", write("manifest.json", {"nodes": {"model.shop.m": node}}))
    assert (found["m"].columns["email"].policy_tag, found.codes) == (TAG, [])


def test_with_its_yaml_at_hand_no_dbt_version_loses_a_tag(shared):
    for version in VERSIONS:
        found = Read("dbt", shared / f"dbt-example/manifests/manifest-{version}.json", hidden=None)
        assert found["prisoners"].columns["prisoner_id"].policy_tag.endswith("/policyTags/13")


def test_a_manifest_with_no_table_is_no_silent_success(read):
    assert read().codes == ["source-empty"]


def artifact(name):
    return {"metadata": {"dbt_schema_version": f"https://schemas.getdbt.com/dbt/{name}/v1.json"}, "nodes": {}}


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (artifact("catalog"), "is dbt's catalog.json"),
        (artifact("run-results"), "is dbt's run_results.json"),
        (graph(), "is a Dataform graph"),
        (manifest(version=13), "schema v13"),
        (manifest(model("m", config={"post-hook": [7]})), "should be a list of hooks"),
        (manifest(adapter="bigquery."), "the name of a warehouse"),
        (manifest(version=10), "schema v10"),
        (json.dumps(manifest(model("m")))[:-30], "not valid JSON"),
        ("", "not valid JSON"),
        ([], "not a dbt manifest"),
        ({"nodes": {"model.shop.m": {"metadata": {"schema": "marts"}, "stats": {}}}}, "not a dbt manifest"),
        (manifest() | {"metadata": {"dbt_schema_version": "v13"}, "nodes": {"m": model("m")}}, "schema v13"),
        (manifest() | {"nodes": []}, "is damaged"),
        (manifest(model("m", schema=None)), "model.shop.m has no database, schema or name"),
    ],
)
def test_the_wrong_file_exits_2_and_says_which_is_wanted(write, run, content, said):
    write("file.json", content)
    write("governance.yaml", "sources: [{type: dbt, path: file.json}]")
    outcome = run("check", "--format", "json")
    assert outcome.status == 2
    assert said in outcome.json["findings"][0]["message"]
    assert "target/manifest.json" in outcome.stdout


def test_a_manifest_that_is_not_there_yet_says_how_to_make_it(write):
    with pytest.raises(InputError) as raised:
        Read("dbt", "target/manifest.json")
    assert "dbt compile" in raised.value.findings[0].remedy


def test_the_benchmarks_project_loads_whole(write, tmp_path):
    found = Read("dbt", write_project(tmp_path, 10, columns=6))
    columns = [column for table in found.tables.values() for column in table.columns.values()]
    assert (len(found.tables), len(columns), sum(bool(column.hidden) for column in columns)) == (11, 62, 6)
    assert len({column.declared_at for column in columns if column.declared_at.line}) == 60
    assert not found.findings


@settings(max_examples=250)
@given(damaged(example("dbt/manifest.json")))
def test_a_damaged_manifest_gives_tables_or_a_clean_error(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "damaged-manifest.json"
    path.write_text(json.dumps(content))
    try:
        tables = Read("dbt", path).tables.values()
    except InputError as error:
        assert error.findings[0].at.file.endswith(path.name)
    else:
        assert all(isinstance(part, str) and part for table in tables for part in table.ref)
