import pytest

from governance.model import TableRef
from support.pipelines import CONVENTIONS, MARKS, TAG, model, source

MEMBERS = TableRef("acme", "marts", "members")
UNIQUE = "select email as unique_field, count(*) as n_records from `acme`.`marts`.`members` group by email"


def data_test(parent, name="unique_email", **keys):
    return model(name, role="test", schema="audit", reads=[parent], **keys)


@pytest.mark.parametrize("config", [{"store_failures": True}, {"store_failures_as": "table"}, {}])
def test_stored_failures_are_tagged(sync, members, tagged, config):
    test = data_test(members, config=config, compiled_code=UNIQUE)
    outcome = sync(members, test, tables={"audit.unique_email": "unique_field n_records"})
    assert (outcome.status, tagged("audit.unique_email")) == (0, ["unique_field"])


@pytest.mark.parametrize("config", [{"store_failures": True}, {}, {"store_failures": True, "enabled": False}])
@pytest.mark.parametrize(
    ("tables", "errors"), [({"audit.unique_email": "unique_field"}, {"lineage-unknown"}), ({}, set())]
)
def test_failures_stored_by_a_test_with_no_sql_are_an_error(sync, members, config, tables, errors):
    outcome = sync(members, data_test(members, config=config), tables=tables)
    assert (outcome.status, outcome.errors) == (1 if errors else 0, errors)


def test_an_uncompiled_test_says_what_it_reads_and_writes(read, members):
    (script,) = read(members, data_test(members, config={"store_failures": True})).scripts
    assert (script.reads, script.writes) == ((MEMBERS,), (TableRef("acme", "audit", "unique_email"),))


def test_failures_take_what_an_ephemeral_model_hides(read):
    query = "select 'a' as email"
    step = model("step", {"email": {"policy_tags": [TAG]}}, config={"materialized": "ephemeral"}, compiled_code=query)
    sql = f"with __dbt__cte__step as ({query}) select email as unique_field from __dbt__cte__step"
    failures = read(step, data_test(step, compiled_code=sql))["unique_email"]
    assert (failures.optional, failures.columns["unique_field"].policy_tag) == (True, TAG)


@pytest.mark.parametrize(
    ("suffix", "expected"),
    [
        *((each, ["email"]) for each in ("__dbt_tmp", "__dbt_tmp093015123456", "__dbt_tmp_20240917T16093015123456")),
        ("__dbt_backup", ["email"]),
        ("_2024", []),
    ],
)
def test_a_temporary_table_is_tagged_like_its_model(sync, members, tagged, suffix, expected):
    outcome = sync(members, tables={f"marts.members{suffix}": "id email"})
    assert (outcome.status, tagged(f"marts.members{suffix}")) == (0, expected)


def disabled(*nodes):
    return {"disabled": {node["unique_id"]: [node] for node in nodes}}


@pytest.mark.parametrize("make", [model, source])
def test_a_disabled_node_keeps_its_protection_and_nothing_else(read, make):
    columns = {"email": {"policy_tags": [TAG], "description": "Where."}, "id": {"meta": {"hidden": False}}}
    table = read(**disabled(make("old", columns, description="Old.")))["old"]
    assert (table.optional, table.description, list(table.columns)) == (True, None, ["email"])
    assert (table.columns["email"].policy_tag, table.columns["email"].description) == (TAG, None)


def test_a_disabled_variant_of_an_enabled_model_has_no_table(read):
    found = read(model("m"), **disabled(model("m", {"email": {"policy_tags": [TAG]}})))
    assert (found["m"].columns, found.scripts) == ({}, ())


@pytest.mark.parametrize(
    ("columns", "code", "errors", "expected"),
    [
        ({"contact": {"policy_tags": [TAG]}}, "", {"lineage-unknown"}, ["contact"]),
        ({}, "{{ config(enabled=false) }} select id, email as contact from {{ ref('members') }}", set(), ["contact"]),
        ({}, "select {{ var('columns') }} from {{ ref('members') }}", {"lineage-unknown"}, []),
    ],
)
def test_the_table_of_a_disabled_model_is_followed(sync, members, tagged, columns, code, errors, expected):
    old = model("old", columns, raw_code=code, refs=[{"name": "members"}])
    gone = old | {"unique_id": "model.shop.gone", "alias": "gone"}
    outcome = sync(members, tables={"marts.old": "id contact"}, **disabled(old, gone))
    assert (outcome.status, outcome.errors) == (1 if errors else 0, errors)
    assert tagged("marts.old") == expected
    assert "marts.gone" not in outcome.stdout


def test_a_disabled_models_hidden_column_is_tagged(sync, members, tagged):
    old = model("old", {"email": {"meta": {"hidden": True}}})
    assert (sync(members, tables={"marts.old": "id email"}, **disabled(old)).status, tagged("marts.old")) == (
        0,
        ["email"],
    )


@pytest.mark.parametrize("role", ["model", "seed", "source"])
@pytest.mark.parametrize("mark", MARKS)
def test_a_convention_holds_for_a_disabled_node(sync, members, tagged, mark, role):
    old = model("old", {"badge": mark}, role=role, raw_code="select 1 as id, 'a' as badge")
    outcome = sync(members, tables={"marts.old": "id badge"}, settings=CONVENTIONS, **disabled(old))
    assert (outcome.status, tagged("marts.old")) == (0, ["badge"])


@pytest.mark.parametrize(("group_by", "joined"), [("Dimension('member__email')", {MEMBERS}), ("metric_time", set())])
def test_an_export_reads_the_tables_of_its_metrics_and_dimensions(read, members, group_by, joined):
    def on(*ids, **keys):
        return {"depends_on": {"nodes": list(ids)}, **keys}

    place = {"database": "acme", "schema_name": "out"}
    exports = [{"name": kind, "config": {"export_as": kind, **place}} for kind in ("table", "view")]
    (script,) = read(
        members,
        model("orders"),
        semantic_models={"a": on("model.shop.orders"), "b": on(members["unique_id"], entities=[{"name": "member"}])},
        metrics={"total": on("a")},
        saved_queries={"q": on("total", exports=exports, query_params={"group_by": [group_by]})},
    ).scripts
    assert set(script.reads) == {MEMBERS._replace(name="orders"), *joined}
    assert (bool(script.unreadable), script.writes) == (True, (TableRef("acme", "out", "table"),))
