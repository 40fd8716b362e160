import pytest

from support.pipelines import model

TOP = "(select max(email) from acme.marts.members)"


@pytest.mark.parametrize(
    ("header", "query", "expected"),
    [
        (f"create temp function f() as ({TOP});", "select f() as a, 1 as b", ["a"]),
        (f"declare v string default {TOP};", "select v as a, 1 as b", ["a"]),
        ("create temp table t as select email as a, id as b from acme.marts.members;", "select * from t", ["a"]),
        ("declare n int64 default 3;", "select n as a, email as b from acme.marts.members", ["b"]),
    ],
)
def test_a_header_is_traced_with_its_query(sync, members, tagged, header, query, expected):
    node = model("m", config={"sql_header": header}, compiled_code=query)
    assert (sync(members, node, tables={"marts.m": "a b"}).status, tagged("marts.m")) == (0, expected)


def test_a_header_reads_the_table_that_its_ref_names(read, members):
    header = "declare v default (select max(email) from {});"
    code = "{% call set_sql_header(config) %}" + header.format("{{ ref('members') }}") + "{% endcall %} select v"
    node = model("m", raw_code=code, config={"sql_header": header.format("acme.marts.m")}, compiled_code="select v")
    found = read(members, node)
    assert found["m"].sql == found.scripts[0].sql == (header.format("`acme.marts.members`"), "select v")


def test_a_header_can_fill_another_table(sync, members, tagged):
    node = model("m", config={"sql_header": "create table bk.x as select * from marts.members;"})
    sync(members, node, tables={"bk.x": "id email"})
    assert tagged("bk.x") == ["email"]


@pytest.mark.parametrize(("field", "expected"), [("id", ["email"]), ("email", ["email", "latest"])])
def test_the_last_partition_is_a_value_of_the_partition_column(sync, members, tagged, field, expected):
    query = "select id, email, _dbt_max_partition as latest from acme.marts.members"
    node = model("m", reads=[members], config={"partition_by": {"field": field}}, compiled_code=query)
    assert (sync(members, node, tables={"marts.m": "id email latest"}).status, tagged("marts.m")) == (0, expected)


@pytest.mark.parametrize(
    "keys",
    [
        {"config": {"materialized": "copy"}, "compiled_code": "`acme`.`marts`.`members`"},
        {"config": {"materialized": "copy"}},
        {"config": {"materialized": "clone"}, "defer_relation": {"relation_name": "`acme`.`marts`.`members`"}},
    ],
)
def test_a_copy_has_the_tags_of_its_original(sync, members, tagged, keys):
    node = model("m", reads=[members], **keys)
    assert (sync(members, node, tables={"marts.m": "id email"}).status, tagged("marts.m")) == (0, ["email"])


@pytest.mark.parametrize(
    ("key", "copies", "expected", "in_staging"),
    [
        ("id", "dbt_unique_key", ["email"], []),
        ("lower(email)", "dbt_unique_key", ["email", "scd"], ["dbt_unique_key"]),
        (["id", "email"], "dbt_unique_key_1 dbt_unique_key_2", ["email", "scd"], ["dbt_unique_key_2"]),
    ],
)
def test_the_columns_that_dbt_adds_to_a_snapshot_are_traced(sync, members, tagged, key, copies, expected, in_staging):
    config = {"unique_key": key, "snapshot_meta_column_names": {"dbt_scd_id": "scd", "dbt_valid_to": None}}
    node = model("h", role="snapshot", reads=[members], config=config, compiled_code="select * from marts.members -- x")
    columns = "id email scd dbt_updated_at dbt_valid_from dbt_valid_to"
    outcome = sync(
        members, node, tables={"marts.h": columns, "marts.h__dbt_tmp": f"dbt_change_type {columns} {copies}"}
    )
    assert (outcome.status, tagged("marts.h")) == (0, expected)
    assert tagged("marts.h__dbt_tmp") == in_staging + expected
