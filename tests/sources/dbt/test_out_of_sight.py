import pytest

from governance.model import TableRef
from support.pipelines import macros, model

MEMBERS = TableRef("acme", "marts", "members")
COPY = "create table bk.x as select * from marts.members"


def unreadable(found):
    return [(script.home.name, script.reads) for script in found.scripts if script.unreadable]


@pytest.mark.parametrize(
    ("nodes", "sections", "expected"),
    [
        ([model("n", role="notebook", raw_code=COPY)], {}, [("notebook", None)]),
        ([], {"tasks": {"task.shop.t": {"steps": [{"sql": "call a.b()"}]}}}, [("tasks", None)]),
        ([], {"tasks": [{"body": COPY}]}, [("tasks", None)]),
        ([], {"owners": {"a": {"name": "Sales", "description": "From the start."}}}, []),
        ([model("a", role="analysis", compiled_code=COPY)], {"unit_tests": {"u": {"raw_code": COPY}}}, []),
    ],
)
def test_an_unknown_kind_that_holds_sql_is_unreadable(read, members, nodes, sections, expected):
    assert unreadable(read(members, *nodes, **sections)) == expected


@pytest.mark.parametrize(
    ("name", "package", "flags", "is_custom"),
    [
        ("archived", "shop", "", True),
        ("table", "shop", "", True),
        ("table", "dbt_bigquery", "", False),
        ("table", "extras", "", False),
        ("table", "extras", "flags:\n  require_explicit_package_overrides_for_builtin_materializations: False", True),
    ],
)
def test_a_custom_materialization_is_one_unreadable_script(read, write, members, name, package, flags, is_custom):
    write("dbt_project.yml", flags)
    nodes = [model(each, reads=[members], config={"materialized": name}, compiled_code="select 1") for each in "mn"]
    found = read(members, *nodes, macros=macros(package, **{f"materialization_{name}_default": ""}))
    reads = tuple(MEMBERS._replace(name=each) for each in ("m", "members", "n"))
    assert unreadable(found) == [(f"materialization_{name}", reads)] * is_custom
    assert found["m"].sql == ("select 1",)


@pytest.mark.parametrize(("body", "count"), [("create table {{ table }}_2 as {{ sql }}", 1), ("select 1 from x", 0)])
def test_a_macro_that_fills_tables_in_place_of_dbts_own_is_unreadable(read, members, body, count):
    found = read(members, macros=macros("dbt", create_table_as="") | macros(bigquery__create_table_as=body))
    assert unreadable(found) == [("bigquery__create_table_as", None)] * count


@pytest.mark.parametrize(
    ("code", "calls", "expected"),
    [
        (f"{{% do run_query('{COPY}') %}} select 1", [], [("m", None)]),
        ("{{ back_up() }} select 1", ["macro.shop.back_up"], [("back_up", None)]),
        ("select {{ values() }} from a.b", ["macro.shop.values"], [("m", (TableRef("acme", "a", "b"),))]),
        ("{{ config(post_hook='{{ back_up() }}') }} select 1", ["macro.shop.back_up"], []),
    ],
)
def test_sql_that_a_models_jinja_runs_is_unreadable(read, code, calls, expected):
    defined = macros(back_up=f"{{% do run_query('{COPY}') %}}", values="{{ run_query('select a from a.b') }}")
    config = {"post-hook": [{"sql": "{{ back_up() }}"}]} if "post_hook" in code else {}
    node = model("m", raw_code=code, compiled_code="select 1", depends_on={"macros": calls}, config=config)
    assert unreadable(read(node, macros=defined)) == expected


@pytest.mark.parametrize(
    ("line", "count"),
    [
        ("return session.table('marts.members')", 1),
        ("dbt.ref('a').write.save('bk.x')", 1),
        ("return session.createDataFrame(dbt.ref('a').toPandas())", 0),
    ],
)
def test_python_that_finds_its_own_tables_is_unreadable(read, line, count):
    node = model("m", language="python", raw_code=f"def model(dbt, session):\n    {line}")
    assert unreadable(read(node)) == [("m", None)] * count


def test_an_uncompiled_model_may_read_tables_that_dbt_does_not_know_of(read):
    assert unreadable(read(model("m", raw_code="select * from marts.members"))) == [("m", (MEMBERS,))]
