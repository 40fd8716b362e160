"""dbt compiles one build of an incremental model, and the table holds the rows of the other too."""

import pytest

from support.pipelines import macros, model

MEMBERS = "`acme.marts.members`"
FROM = "from {{ ref('members') }}"
CLEAN = f"select id as x from {MEMBERS}"
UNRENDERED = "{{ elsewhere.columns() }}"
MACROS = macros(
    pick="{% if is_incremental() %}id{% else %}email{% endif %}",
    outer="{{ pick(table) }}",
    is_later="{{ return(is_incremental()) }}",
    recent="{% if is_incremental() %} where id > (select max(x) from {{ table }}){% endif %}",
    since="{% if is_incremental() %}{{ return(run_query('select max(x) from ' ~ this)[0][0]) }}{% endif %}0",
    history="{{ return(elsewhere.wrap('union all select email from marts.members')) }}",
    load_relation="{{ return(adapter.get_relation(table.database, table.schema, table.name)) }}",
)


@pytest.fixture
def build(sync, members, tagged):
    """Gives the exit status, the errors with their tables, and the model's tagged columns."""

    def build(code, compiled=CLEAN, *, reads=(members,), others=(), **keys):
        config = {"materialized": "incremental"}
        node = model("m", reads=reads, raw_code=code, compiled_code=compiled, config=config, **keys)
        outcome = sync(members, node, *others, tables={"marts.m": "x y", "marts.towns": "id"}, macros=MACROS)
        errors = [(each["code"], each["table"]) for each in outcome.json["findings"] if each["severity"] == "error"]
        return outcome.status, errors, tagged("marts.m")

    return build


@pytest.mark.parametrize(
    "code",
    [
        "select {{ 'id' if is_incremental() else 'email' }} as x FROM",
        "select {% if is_incremental() %}id{% else %}email{% endif %} as x FROM",
        "select {{ pick(this) }} as x FROM",
        "select {{ outer(this) }} as x FROM",
        "select {{ 'id' if is_later(this) else 'email' }} as x FROM",
        "{% set later = is_incremental() %}select {{ 'id' if later else 'email' }} as x FROM",
        "{% set c = 'email' %}{% if is_incremental() %}{% set c = 'id' %}{% endif %}select {{ c }} as x FROM",
        "{% set c = ['id'] %}{% if is_incremental() %}{% do c.append('email') %}{% endif %}"
        "select {{ c | join(' || ') }} as x FROM",
        "select id as x FROM {% if is_incremental() %} union all select email FROM {% endif %}",
        "select id as x FROM {% if is_incremental() %} where true union all select email FROM {% endif %}",
        "select id {% if is_incremental() %} and email = 'a' {% endif %} as x FROM",
        "select {% if is_incremental() %}-- {% endif %}email ||\nid as x FROM",
        "select {{ 'email' if flags.FULL_REFRESH else 'id' }} as x FROM",
        "select {{ 'id' if load_relation(this) else 'email' }} as x FROM",
        "select {{ pick(this) }} as x FROM where id > {{ var('start') }}",
        "{% for day in range(2) %}select {{ pick(this) }} as x FROM {{ 'union all' if not loop.last }} {% endfor %}",
        # These parts make sense only together.
        "{% set first = not is_incremental() %}select {% if first %}concat(email, {% endif %}id"
        "{% if first and true %}){% endif %} as x FROM",
    ],
)
def test_the_other_build_is_traced(build, code):
    assert build(code.replace("FROM", FROM)) == (0, [], ["x"])


def test_the_compiled_build_shows_which_project_a_variable_names(build):
    code = "select {{ pick(this) }} as x from `{{ env_var('PROJECT') }}.marts.members`"
    assert build(code, "select id as x from `acme.marts.members`") == (0, [], ["x"])


def test_a_column_that_only_a_later_build_joins_in_is_tagged(build):
    code = (
        "select t.id as x {% if is_incremental() %}, email as y {% endif %} from marts.towns t "
        "{% if is_incremental() %} join marts.members using (id) {% endif %}"
    )
    assert build(code, "select t.id as x from marts.towns t", reads=()) == (0, [], ["y"])


def test_the_other_build_reads_through_an_ephemeral_model(build, members):
    step = model("step", reads=[members], config={"materialized": "ephemeral"})
    cte = f" __dbt__cte__step as (\nselect id, email from {MEMBERS}\n)"
    code = "select {{ pick(this) }} as x from {{ ref('step') }}"
    compiled = f"with {cte} select id as x from __dbt__cte__step"
    ctes = [{"id": step["unique_id"], "sql": cte}]
    assert build(code, compiled, reads=[step], others=[step], extra_ctes=ctes) == (0, [], ["x"])


@pytest.mark.parametrize(
    "code",
    [
        "select {% if is_incremental() %}id{% else %}UNRENDERED{% endif %} as x FROM",
        "select {% if is_incremental() %}id{% else %}{{ run_query('select 1')[0][0] }}, email{% endif %} as x FROM",
        "select {{ var('columns')[is_incremental()] }} as x FROM",
        "select {{ pick(this) }} as x, UNRENDERED FROM",
        "select id as x FROM where true {% if is_incremental() %}{{ history(this) }}{% endif %}",
        "select UNRENDERED FROM join marts.towns t on true {% if is_incremental() %}, marts.members {% endif %}",
        "select {% for c in UNRENDERED_LIST %}{% if is_incremental() %}{% break %}{% endif %}{{ c }}{% endfor %} FROM",
        "select UNRENDERED FROM, unnest(data) where true {% if is_incremental() %} and key = 'town' {% endif %}",
        "select id as x FROM {% if is_incremental() %}{% unknown_tag %}{% endif %}",
    ],
)
def test_another_build_that_cannot_be_rendered_is_an_error(build, code):
    code = code.replace("UNRENDERED_LIST", "var('c')").replace("UNRENDERED", UNRENDERED).replace("FROM", FROM)
    assert build(code) == (1, [("lineage-unknown", "acme.marts.m")], [])


@pytest.mark.parametrize(
    ("table", "codes"),
    [
        ("marts.towns", []),
        ("{{ this }}", []),
        ("marts.members", ["lineage-unknown"]),
        ("{{ var('history') }}", ["lineage-unseen"]),
    ],
)
def test_it_is_an_error_only_within_reach_of_hidden_values(build, table, codes):
    code = f"select {UNRENDERED} from {{% if is_incremental() %}}marts.towns{{% else %}}{table}{{% endif %}}"
    _, errors, _ = build(code, "select id as x from marts.towns", reads=())
    assert errors == [(code, "acme.marts.m") for code in codes]


@pytest.mark.parametrize(
    "ending",
    [
        "{% if is_incremental() %} where email > (select max(x) from {{ this }}) {% endif %}",
        "where true {% if is_incremental() %} and id > {{ var('start') }} {% else %} and id > 0 {% endif %}",
        "where id > {{ since(this) }}",
        "{{ recent(this) }}",
        "{{ 'where id > 1' if is_incremental() }}",
        "{% if is_incremental() %}\n-- Only what's new\nwhere id in (select 1 union all select 2)\n{% endif %}",
        "{% if is_incremental() %}{% set n = run_query('select 1')[0][0] %}{% endif %} where id > {{ n }}",
        "a join marts.towns b on a.id = b.id {% if is_incremental() %} and b.id > 1 {% endif %}",
        "{% if not is_incremental() %} qualify row_number() over (partition by id, email) = 1 {% endif %}",
        "{{ config(full_refresh=is_incremental()) }}",
    ],
)
def test_a_filter_needs_no_rendering(build, ending):
    assert build(f"select {UNRENDERED} {FROM} {ending}") == (0, [], [])


@pytest.mark.parametrize(
    ("column", "expected"),
    [("'email'", (0, [], ["x"])), ("elsewhere.columns()", (1, [("lineage-unseen", "acme.marts.m")], []))],
)
def test_what_an_ephemeral_model_hides_is_in_reach_of_the_other_build(build, column, expected):
    query = "select 1 as id, 'a' as email"
    step = model(
        "step", {"email": {"meta": {"hidden": True}}}, config={"materialized": "ephemeral"}, compiled_code=query
    )
    cte = f" __dbt__cte__step as (\n{query}\n)"
    code = f"select {{{{ 'id' if is_incremental() else {column} }}}} as x from {{{{ ref('step') }}}}"
    compiled = f"with {cte} select id as x from __dbt__cte__step"
    ctes = [{"id": step["unique_id"], "sql": cte}]
    assert build(code, compiled, reads=[step], others=[step], extra_ctes=ctes) == expected


def test_a_changed_macro_is_judged_again(read, members):
    code = f"select {{{{ choose() }}}} as x {FROM}"
    node = model("m", reads=(members,), raw_code=code, compiled_code=CLEAN, config={"materialized": "incremental"})
    bodies = ("id", "id", "{{ 'id' if is_incremental() else 'email' }}")
    found = [read(members, node, macros=macros(choose=body))["m"].sql for body in bodies]
    assert ["email" in "".join(sql) for sql in found] == [False, False, True]
