"""Our names and patches against those that the SDK and the stock BigQuery source make."""

import json

import pytest
from datahub.emitter import mce_builder, mcp_builder
from datahub.metadata import schema_classes as sdk
from datahub.specific.dataset import DatasetPatchBuilder
from hypothesis import given
from hypothesis import strategies as st

from governance.catalogue import facts
from governance.catalogue.aspects import STAMP, as_patch
from governance.catalogue.facts import Fact
from governance.catalogue.urns import Naming, urn
from governance.config.datahub import DataHubSettings
from governance.model import Column, TableRef, by_key
from support.datahub import CONTAINER, dataset
from support.stock_bigquery import stock_fields, stock_identifiers


def naming(**settings):
    return Naming(DataHubSettings(**settings))


@pytest.mark.parametrize("legacy", [True, False])
@pytest.mark.parametrize(
    "name",
    [
        "Cases",
        "events_20240131",
        "events_*",
        "events_2024*",
        "events*",
        "20240131",
        "t20240131",
        "t_20241341",
        "t_120240131",
    ],
)
def test_urns_are_the_stock_bigquery_sources(name, legacy):
    settings = {"enable_legacy_sharded_table_support": legacy, "env": "DEV", "platform_instance": "eu"}
    expected = stock_identifiers(**settings).gen_dataset_urn("My-Project", "D", name)
    assert naming(**settings).dataset(TableRef("My-Project", "D", name), "bigquery") == expected


@pytest.mark.parametrize(
    ("platform", "settings", "name"),
    [
        ("bigquery", {"convert_urns_to_lowercase": True}, "db.s.cases"),
        ("athena", {}, "s.cases"),
        ("athena", {"platform_instance": "Lake", "include_database_name": True}, "Lake.db.s.cases"),
        ("redshift", {}, "db.s.cases"),
    ],
)
def test_other_platforms_and_settings(platform, settings, name):
    assert naming(**settings).dataset(TableRef("db", "s", "Cases"), platform) == dataset(name, platform)


@pytest.mark.parametrize("instance", [None, "lake"])
def test_containers_have_the_stock_guids(instance):
    ours, ref = naming(platform_instance=instance), TableRef("p", "d", "t")
    common = {"instance": instance, "env": "PROD", "backcompat_env_as_instance": True}
    assert ours.container(ref, "bigquery").urn == CONTAINER
    assert ours.container(ref, "bigquery").parent.urn == "urn:li:container:8822489b0118398f76411f6c9fba1507"
    assert (
        ours.container(ref, "athena").urn == mcp_builder.DatabaseKey(platform="athena", database="d", **common).as_urn()
    )
    schema = mcp_builder.SchemaKey(platform="redshift", database="p", schema="d", **common)
    assert ours.container(ref, "redshift").urn == schema.as_urn()


@pytest.mark.parametrize(
    "kind",
    [
        *("STRING", "INT64", "FLOAT64", "BOOL", "BYTES", "NUMERIC", "BIGNUMERIC", "JSON", "GEOGRAPHY"),
        *("DATE", "TIME", "DATETIME", "TIMESTAMP", "INTERVAL"),
    ],
)
def test_field_paths_are_the_stock_bigquery_sources(kind):
    types = {"Id": kind, "Many": f"ARRAY<{kind}>", "Addr": f"STRUCT<Code {kind}, Past ARRAY<STRUCT<Code {kind}>>>"}
    columns = [Column("Id", type=kind), Column("Many", type=kind, repeated=True), Column("Addr", type="STRUCT")]
    columns += [Column("Addr.Code", type=kind), Column("Addr.Past", type="STRUCT", repeated=True)]
    columns += [Column("Addr.Past.Code", type=kind)]
    ours = [naming().field_path(Column(column.key), by_key(columns), ()) for column in columns]
    assert ours == [field.fieldPath for field in stock_fields(types)]


@given(st.text(alphabet="ab,()␟%/ é", min_size=1))
def test_reserved_characters_are_escaped_as_the_sdk_does(name):
    assert urn("tag", name) == mce_builder.make_tag_urn(name)
    assert urn("corpuser", name) == mce_builder.make_user_urn(name)


TAG_URN, USER, CUSTOM, UP = "urn:li:tag:a/b~c", "urn:li:corpuser:clerk", "urn:li:ownershipType:x", dataset("p.d.up")


@pytest.mark.parametrize(
    ("fact", "value", "build"),
    [
        (Fact(facts.TAG, TAG_URN), "", lambda b: b.add_tag(sdk.TagAssociationClass(TAG_URN))),
        (Fact(facts.TAG, TAG_URN), None, lambda b: b.remove_tag(TAG_URN, "")),
        (Fact(facts.OWNER, USER, CUSTOM), "", lambda b: b.add_owner(sdk.OwnerClass(USER, "CUSTOM", CUSTOM))),
        (Fact(facts.OWNER, USER, "NONE"), None, lambda b: b.remove_owner(USER, "NONE", "", "")),
        (Fact(facts.TERM, "urn:li:glossaryTerm:t"), None, lambda b: b.remove_term("urn:li:glossaryTerm:t", "")),
        (Fact(facts.PROPERTY, "a/b"), "v", lambda b: b.add_custom_property("a/b", "v")),
        (Fact(facts.DESCRIPTION), "Text", lambda b: b.set_description("Text")),
        (
            Fact(facts.STRUCTURED, "urn:li:structuredProperty:x"),
            '[{"double": 1.0}]',
            lambda b: b.set_structured_property("urn:li:structuredProperty:x", 1.0),
        ),
        (
            Fact(facts.UPSTREAM, UP),
            "",
            lambda b: b.add_upstream_lineage(sdk.UpstreamClass(UP, "TRANSFORMED", sdk.AuditStampClass(**STAMP))),
        ),
        (
            Fact(facts.FIELD_UPSTREAM, "up", "down"),
            "",
            lambda b: b.add_fine_grained_lineage(sdk.FineGrainedLineageClass("FIELD_SET", "FIELD", ["up"], ["down"])),
        ),
    ],
)
def test_patches_are_the_sdk_builders(fact, value, build):
    (expected,) = build(DatasetPatchBuilder(dataset("p.d.t"))).build()
    assert json.loads(json.dumps(as_patch({fact: value}))) == json.loads(expected.aspect.value)


def test_a_column_patch_is_the_sdk_builders_after_naming_the_column():
    path = "[version=2.0].[type=struct].a/b"
    builder = DatasetPatchBuilder(dataset("p.d.t"))
    builder.for_field(path).add_tag(sdk.TagAssociationClass(TAG_URN)).remove_term("urn:li:glossaryTerm:t")
    edits = {Fact(facts.FIELD_TAG, TAG_URN, path): "", Fact(facts.FIELD_TERM, "urn:li:glossaryTerm:t", path): None}
    naming_it, *rest = as_patch(edits)
    assert (naming_it["value"], rest) == (path, json.loads(builder.build()[0].aspect.value))
