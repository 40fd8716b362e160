import pytest

from governance.model import TableRef
from governance.workflow.project import load_config, load_project
from support.pipelines import CONVENTIONS, MARKS, TAG, manifest, model, source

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
        ({}, "from {{ ref('members') }} |> rename email as contact", set(), ["contact"]),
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


def rule(**keys):
    return {"tables": [{"match": "*", "columns": {"email": {"hidden": True}}, **keys}]}


@pytest.mark.parametrize(
    ("role", "keys"), [("seed", {}), ("model", {"where": {"tag": "gdpr"}}), ("model", {"where": {"folder": "crm"}})]
)
def test_a_rule_holds_for_a_disabled_node(sync, members, tagged, role, keys):
    old = model("old", role=role, raw_code="select 1 as id, 'a' as email", tags=["gdpr"], path="crm/old.sql")
    gone = old | {"unique_id": "model.shop.gone", "alias": "gone"}
    outcome = sync(members, tables={"marts.old": "id email"}, settings=rule(**keys), **disabled(old, gone))
    assert (outcome.codes, tagged("marts.old")) == ([], ["email"])


@pytest.mark.parametrize(("settings", "expected"), [({}, ["moved"]), (rule(), ["moved", "old"])])
def test_a_disabled_node_is_a_table_only_for_a_rule_and_yields_to_another_source(write, settings, expected):
    tags = ["dc_display_in_catalogue"]
    write("new.json", manifest(model("moved")))
    write("old.json", manifest(**disabled(model("moved", tags=tags), model("old", tags=tags))))
    sources = [{"type": "dbt", "path": path} for path in ("new.json", "old.json")]
    config = write("governance.yaml", {"sources": sources, "policy_tags": {"hidden": TAG}, **settings})
    tables = list(load_project(load_config(config)).tables.values())
    assert [table.ref.name for table in tables] == expected
    assert (tables[0].optional, any(table.catalogue for table in tables)) == (False, False)


CONTACT = "select id, email as contact from `acme`.`marts`.`members`"


def ephemeral(name, *reads, columns=None, sql=CONTACT):
    return model(name, columns, reads=reads, config={"materialized": "ephemeral"}, compiled_code=sql)


@pytest.mark.parametrize(
    ("keys", "errors", "expected"),
    [
        ({}, set(), ["contact"]),
        ({"sql": "select 1 as id, 'a' as contact", "columns": {"contact": {"policy_tags": [TAG]}}}, set(), ["contact"]),
        ({"sql": None}, {"lineage-unknown"}, []),
    ],
)
def test_a_model_that_became_ephemeral_leaves_its_table(sync, members, tagged, keys, errors, expected):
    never_built = ephemeral("gone", members, **keys) | {"schema": "nowhere"}
    outcome = sync(members, ephemeral("old", members, **keys), never_built, tables={"marts.old": "id contact"})
    assert (outcome.errors, tagged("marts.old")) == (errors, expected)
    assert "nowhere" not in outcome.stdout


def test_no_such_table_is_fetched_where_nothing_is_hidden(estate):
    estate.make("acme.marts.m")
    exempt = {"contact": {"meta": {"not_pii": "The team's address."}}}
    steps = [ephemeral(name, columns=exempt, sql="select 'a' as contact") for name in ("one", "two")]
    estate.dbt(model("m", compiled_code="select 1 as id"), *steps)
    estate.configure()
    assert estate.run("sync").status == 0
    assert {call.table for call in estate.calls.of("tables.get")} == {"acme.marts.m"}


def test_such_a_table_is_an_error_if_it_was_built_from_what_an_ephemeral_model_hides(sync, members):
    step = ephemeral("step", columns={"email": {"policy_tags": [TAG]}}, sql="select 'a' as email")
    old = ephemeral("old", step, sql="with __dbt__cte__step as (select 'a' as email) select * from __dbt__cte__step")
    assert sync(members, step, old, tables={"marts.old": "email"}).errors == {"lineage-unseen"}


def test_such_a_view_needs_nothing(sync, members, sandbox):
    view = {"query": CONTACT, "useLegacySql": False}
    sandbox.bigquery.create_table("acme.marts.old", {"id": "STRING", "contact": "STRING"}, type="VIEW", view=view)
    assert sync(members, ephemeral("old", members)).errors == set()


COPY = "create or replace table acme.bk.copy as select * from {{ this }}"
DATED = "create table bk.copy_{{ var('day') }} as select * from {{ this }}"


def with_hook(hook):
    code = "select id, email from {{ ref('members') }}"
    return disabled(model("old", raw_code=code, refs=[{"name": "members"}], config={"post-hook": [{"sql": hook}]}))


@pytest.mark.parametrize("own", [{"marts.old": "id email"}, {}])
def test_the_copy_that_a_disabled_models_hook_made_is_tagged(sync, members, tagged, own):
    outcome = sync(members, tables={"bk.copy": "id email", **own}, **with_hook(COPY))
    assert (outcome.codes, tagged("bk.copy")) == ([], ["email"])


def test_a_disabled_models_hook_may_have_called_a_procedure(sync, members, tagged):
    procedure = f"create procedure acme.bk.save() begin {COPY}; end; call acme.bk.save()"
    outcome = sync(members, tables={"bk.copy": "id email"}, **with_hook(procedure))
    assert (outcome.codes, tagged("bk.copy")) == ([], ["email"])


@pytest.mark.parametrize(
    ("hook", "tables", "codes"),
    [(COPY, {"marts.old": "id email"}, []), (DATED, {}, []), (DATED, {"marts.old": "id email"}, ["lineage-unknown"])],
)
def test_a_disabled_models_hook_counts_only_where_it_has_left_a_table(sync, members, hook, tables, codes):
    assert sync(members, tables=tables, **with_hook(hook)).codes == codes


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
