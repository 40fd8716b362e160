"""The field paths that we work out from types, against those that the stock BigQuery source makes."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.manifests import table_name, write_manifest
from governance.bigquery.resources import to_table
from governance.catalogue.urns import Naming, column_key, unparsed_records
from governance.config.datahub import DataHubSettings
from governance.model import Column, TableRef, by_key
from governance.sandbox.fields import from_types, sql_type
from support.datahub import dataset, field_descriptions, field_tags
from support.stock_bigquery import stock_fields

NAMING = Naming(DataHubSettings())
MODEL = dataset(table_name(0))
SCALARS = [
    *("STRING", "INT64", "FLOAT64", "BOOL", "BYTES", "NUMERIC", "BIGNUMERIC", "JSON", "GEOGRAPHY"),
    *("DATE", "TIME", "DATETIME", "TIMESTAMP", "INTERVAL", "NUMERIC(10)", "NUMERIC(10, 2)"),
    *("STRING(8)", "BYTES(16)", "BIGNUMERIC(40)", "BIGNUMERIC(40, 2)"),
]


def schemas(scalars):
    names = st.sampled_from(["id", "Code", "PostCode", "_x1", "type", "array", "Größe", "a-b", "First name"])
    modes = st.sampled_from(["NULLABLE", "REPEATED"])

    def fields(kinds):
        field = st.builds(lambda kind, name, mode: kind | {"name": name, "mode": mode}, kinds, names, modes)
        return st.lists(field, min_size=1, max_size=3, unique_by=lambda each: each["name"])

    leaves = st.sampled_from(scalars).map(lambda written: from_types({"_": written})[0])
    return fields(st.recursive(leaves, lambda inner: fields(inner).map(as_record), max_leaves=6))


def as_record(fields):
    return {"type": "RECORD", "fields": fields}


def stock_paths(types):
    return {column_key(field.fieldPath): field.fieldPath for field in stock_fields(types)}


def assert_paths_are_the_stock_sources(fields):
    columns = to_table({"schema": {"fields": fields}}, TableRef("p", "d", "t")).columns
    ours = {key: NAMING.field_path(Column(key), columns, unparsed_records(columns)) for key in columns}
    theirs = stock_paths({field["name"]: sql_type(field) for field in fields})
    assert {key: path for key, path in ours.items() if path} == theirs


@settings(max_examples=150, deadline=None)
@given(schemas(SCALARS))
def test_paths_from_a_live_schema(fields):
    assert_paths_are_the_stock_sources(fields)


def test_the_top_level_is_spelt_as_its_own_column_spells_it():
    columns = by_key([Column("Addr", type="STRUCT"), Column("addr.Code", type="INT64")])
    expected = stock_paths({"Addr": "STRUCT<Code INT64>"})["addr.code"]
    assert NAMING.field_path(columns["addr.code"], columns, ()) == expected


@pytest.fixture
def emit_model(emit, tmp_path, write):
    """Emit a dbt model with these data types, whose last column is described and hidden."""

    def emit_model(types):
        manifest = json.loads(write_manifest(tmp_path / "manifest.json", 1, columns=1).read_text())
        columns = {name: {"name": name, "data_type": kind} for name, kind in types.items()}
        columns[list(types)[-1]] |= {"description": "Text.", "meta": {"hidden": True}}
        model = manifest["nodes"]["model.shop.orders_00000_daily"]
        model |= {"columns": columns, "compiled_code": "select id, addr, emails from acme.raw.area_000"}
        write("manifest.json", manifest)
        emit({}, top={"sources": [{"type": "dbt", "path": "manifest.json"}]})

    return emit_model


@pytest.mark.parametrize(
    ("written", "built"),
    [
        ("integer", "INT64"),
        ("float", "FLOAT64"),
        ("boolean", "BOOL"),
        ("text", "STRING"),
        ("decimal(10, 2)", "NUMERIC(10, 2)"),
        ("bigdecimal", "BIGNUMERIC"),
        ("range<date>", "RANGE<DATE>"),
        ("array<bigint>", "ARRAY<INT64>"),
        ("string(8)", "STRING(8)"),
        ("array<bytes(8)>", "ARRAY<BYTES(8)>"),
    ],
)
def test_a_declared_type_gives_the_path_of_the_type_that_is_built(emit_model, hub, written, built):
    emit_model({"Addr": "array<record>", "Addr.Code": written})
    path = stock_paths({"Addr": f"ARRAY<STRUCT<Code {built}>>"})["addr.code"]
    assert field_descriptions(hub, MODEL) == {path: "Text."}


@pytest.mark.parametrize(
    "types",
    [
        {"addr": "struct", "addr.code": None},
        {"addr": "struct", "addr.code": "varchar"},
        {"addr.code": "string"},
        {"emails": "array"},
        {"addr": None, "addr.code": "string"},
    ],
)
def test_without_its_types_a_column_gets_its_tag_but_no_description(emit_model, hub, types):
    emit_model(types)
    assert field_descriptions(hub, MODEL) == {}
    assert field_tags(hub, MODEL)[list(types)[-1]] == {"Hidden"}
