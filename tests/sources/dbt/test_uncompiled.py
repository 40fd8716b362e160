"""Models that dbt has not compiled for this target, with and without production's manifest."""

import pytest

from support.estate import rule
from support.pipelines import macros, manifest, model, source

PEOPLE = source("people", {"email": {"meta": {"hidden": True}}})
TOWNS = source("towns")
FROM_PEOPLE = "from {{ source('raw', 'people') }}"
MEMBERS = "acme.pr_7.members"
MACROS = macros(
    masked="{% if target.name == 'prod' %}''{% else %}{{ table }}{% endif %}",
    raw="{{ env_var('RAW') }}.{{ table }}",
    all_of="select * from {{ table }}",
    of_dict="select * from {{ table['name'] }} join {{ table.get('name') }} using (name)",
    by_warehouse="{% if target.type == 'bigquery' %}''{% else %}{{ table | unknown(fails()) }}{% endif %}",
)
UNRENDERED = "{% for a, b in [] %}{% endfor %}"


def built(name, schema="pr_7", sql=None, materialized="table", **keys):
    return model(name, schema=schema, compiled_code=sql, config={"materialized": materialized}, **keys)


@pytest.fixture
def partial(estate):
    """Runs on a build of one other model."""
    estate.make("acme.raw.people", tags={"email": estate.tag})
    estate.make("acme.raw.towns", "acme.pr_7.other", columns={"name": "STRING"})

    def partial(*nodes, options=(), exists=True):
        if exists:
            estate.make(MEMBERS, columns={"x": "STRING"})
        estate.dbt(PEOPLE, TOWNS, built("other", sql="select 'a' as name"), *nodes, macros=MACROS)
        estate.configure()
        return estate.run("sync", *options)

    return partial


@pytest.fixture
def with_state(partial, write):
    def with_state(code, *, inlined=None, production="marts", exists=True):
        def nodes(schema, sql):
            step = built("step", schema, materialized="ephemeral", reads=[PEOPLE], raw_code=inlined)
            members = built("members", schema, sql, reads=[step if inlined else PEOPLE], raw_code=code)
            return [step, members] if inlined else [members]

        compiled = nodes(production, "select '' as x from acme.raw.people")
        write("prod/manifest.json", manifest(PEOPLE, *compiled, macros=MACROS))
        return partial(*nodes("pr_7", None), options=("--state", "prod"), exists=exists)

    return with_state


@pytest.mark.parametrize(
    "value",
    [
        "{% if target.name == 'prod' %}''{% else %}email{% endif %}",
        "{% if target['name'] == 'prod' %}''{% else %}email{% endif %}",
        "{{ \"''\" if var('mask', true) else 'email' }}",
        "{% set mask = env_var('MASK') %}{% if mask %}''{% else %}email{% endif %}",
        "{{ masked('email') }}",
    ],
)
def test_each_branch_on_the_target_is_traced(estate, with_state, value):
    outcome = with_state(f"select {value} as x {FROM_PEOPLE}")
    assert (outcome.status, estate.bigquery.tags(MEMBERS)) == (0, {"x": estate.tag})


@pytest.mark.parametrize("schema", ["marts", "pr_7"])
def test_each_branch_of_an_ephemeral_model_is_traced_even_if_it_has_not_moved(estate, partial, write, schema):
    def nodes(step_schema, members_schema, sql):
        code = "select {{ masked('email') }} as x " + FROM_PEOPLE
        step = built("step", step_schema, sql, "ephemeral", reads=[PEOPLE], raw_code=code)
        return step, built("members", members_schema, sql, reads=[step], raw_code="select x from {{ ref('step') }}")

    production = nodes("marts", "marts", "select '' as x from acme.raw.people")
    write("prod/manifest.json", manifest(PEOPLE, *production, macros=MACROS))
    outcome = partial(*nodes(schema, "pr_7", None), options=("--state", "prod"))
    assert (outcome.status, estate.bigquery.tags(MEMBERS)) == (0, {"x": estate.tag})


@pytest.mark.parametrize(
    ("code", "inlined"),
    [
        ("select {{ var('column') }} as x " + FROM_PEOPLE, None),
        ("select email as x from `{{ env_var('PROJECT') }}.raw.people`", None),
        (UNRENDERED + "select {{ masked('email') }} as x " + FROM_PEOPLE, None),
        ("select x from {{ ref('step') }}", UNRENDERED + "select {{ masked('email') }} as x " + FROM_PEOPLE),
    ],
)
@pytest.mark.parametrize(
    ("settings", "status"), [({}, 1), ({"exists": False}, 0), ({"production": "pr_7"}, 0)], ids=str
)
def test_sql_that_only_this_target_can_give_is_an_error_if_its_table_exists(
    with_state, code, inlined, settings, status
):
    outcome = with_state(code, inlined=inlined, **settings)
    assert (outcome.status, any(each.startswith("lineage-") for each in outcome.errors)) == (status, bool(status))


@pytest.mark.parametrize(
    "code",
    [
        "select '' as x PEOPLE where day > {{ var('start') }}",
        "select '' as x PEOPLE {% if target.name != 'prod' %}where day > '2020-01-01' limit 9{% endif %}",
        "{{ config(tags=[target.name]) }} select '' as x PEOPLE",
        "select {{ by_warehouse('email') }} as x PEOPLE",
        "select '' as x PEOPLE as target -- var",
    ],
)
def test_productions_sql_holds_where_the_target_chooses_no_column(estate, with_state, code):
    outcome = with_state(UNRENDERED + code.replace("PEOPLE", FROM_PEOPLE))
    assert (outcome.status, estate.bigquery.tags(MEMBERS)) == (0, {})


def test_a_variable_in_a_string_chooses_no_column(estate, with_state):
    outcome = with_state("select '{{ target.name }}' as x " + FROM_PEOPLE)
    assert (outcome.status, estate.bigquery.tags(MEMBERS)) == (0, {})


def test_stored_failures_are_not_judged_by_another_target_s_sql(partial, write):
    keys = {"role": "test", "reads": [PEOPLE], "raw_code": "select {{ masked('email') }} as x " + FROM_PEOPLE}
    production = built("members", "marts", "select '' as x from acme.raw.people", **keys)
    write("prod/manifest.json", manifest(PEOPLE, production, macros=MACROS))
    assert partial(built("members", **keys), options=("--state", "prod")).errors == {"lineage-unknown"}


@pytest.mark.parametrize("start", ["", UNRENDERED], ids=["rendered", "sketched"])
@pytest.mark.parametrize(
    "code",
    [
        "select email as x from {{ target.project }}.raw.people",
        "select email as x from {{ this.database }}.raw.people",
        "select email as x from {{ var('people') }}",
        "select email as x from {{ raw('people') }}",
        "select email as x from {{ source('raw', 'towns') }} t, {{ var('people') }}",
        "select email as x from {% if var('a') %}{{ source('raw', 'towns') }}{% else %}{{ var('b') }}{% endif %}",
        "with a as ({{ var('query') }}) select email as x from a",
        "{{ all_of('acme.raw.people') }}",
        "{{ all_of(var('people')) }}",
    ],
)
def test_jinja_in_a_table_s_place_is_an_error(partial, start, code):
    outcome = partial(built("members", raw_code=start + code))
    failed = [each["table"] for each in outcome.json["findings"] if each["severity"] == "error"]
    assert (outcome.status, failed) == (1, [MEMBERS])


def test_so_is_a_hidden_table_in_its_header(partial):
    members = built("members", raw_code="select email as x from kept")
    members["config"]["sql_header"] = "create temp table kept as select email from acme.raw.people;"
    assert partial(members).errors == {"lineage-unknown"}


def test_so_is_that_of_an_ephemeral_model_that_it_reads(partial):
    step = built("step", materialized="ephemeral", raw_code="select email from {{ var('people') }}")
    members = built("members", reads=[step], raw_code="select email as x from {{ ref('step') }}")
    assert partial(step, members).errors == {"lineage-unseen"}


@pytest.mark.parametrize(
    "code",
    [
        "select name as x from {{ source('raw', 'towns') }} where day > {{ var('start') }}",
        UNRENDERED + "select {{ var('column') }} as x from {{ source('raw', 'towns') }}",
        "{{ all_of(source('raw', 'towns')) }}",
        UNRENDERED + "with a as (select 1 as x) {{ all_of('a') }}",
        "with a as (select 'b' as name) {{ of_dict({'name': 'a'}) }}",
    ],
)
def test_a_model_out_of_reach_of_hidden_values_needs_no_sql(partial, code):
    unbuilt = built("unbuilt", raw_code="select email from {{ var('people') }}")
    assert partial(built("members", reads=[TOWNS], raw_code=code), unbuilt).status == 0


@pytest.mark.parametrize("sql", [None, "select x from acme.pr_7.dropped"])
def test_a_table_keeps_what_it_took_from_an_uncompiled_model_that_is_gone(partial, sql):
    dropped = built("dropped", reads=[PEOPLE])
    assert "lineage-unknown" in partial(dropped, built("members", sql=sql, reads=[dropped])).errors


def test_productions_rule_holds_for_this_target_s_copy_of_a_source(estate, write):
    def nodes(raw, schema):
        people = source("people", schema=raw)
        return people, built("members", schema, f"select * from acme.{raw}.people", reads=[people])

    estate.make("acme.raw.people", tags={"email": estate.tag})
    estate.make("acme.raw_dev.people", MEMBERS)
    write("prod/manifest.json", manifest(*nodes("raw", "marts")))
    estate.dbt(*nodes("raw_dev", "pr_7"))
    estate.configure(rule("acme.raw.people", hidden=True))
    assert estate.run("sync", "--state", "prod").status == 0
    assert estate.bigquery.tags("acme.raw_dev.people") == estate.bigquery.tags(MEMBERS) == {"email": estate.tag}


def test_a_deferred_model_is_traced_to_productions_copy_of_a_source(estate, write):
    own = source("people", {"email": {"meta": {"hidden": True}}}, schema="raw_dev")
    staged = built("staged", "marts", "select * from acme.raw.people", reads=[PEOPLE])
    estate.make("acme.raw.people", "acme.raw_dev.people", "acme.marts.staged", MEMBERS)
    write("prod/manifest.json", manifest(PEOPLE, staged))
    members = built("members", sql="select * from acme.marts.staged", reads=[staged])
    estate.dbt(own, built("staged", reads=[own], relation_name="acme.pr_7.staged"), members)
    estate.configure()
    estate.run("sync", "--state", "prod")
    assert (estate.bigquery.tags(MEMBERS), estate.bigquery.tags("acme.raw.people")) == ({"email": estate.tag}, {})


@pytest.mark.parametrize(
    ("body", "exists", "errors"),
    [
        ("(select max(email) from acme.raw.people)", True, {"lineage-unknown"}),
        ("(select max(email) from acme.raw.people)", False, set()),
        ("(select max(name) from acme.raw.towns)", True, set()),
        (None, True, {"lineage-unseen"}),
    ],
)
@pytest.mark.parametrize("rest", ["", UNRENDERED])
def test_an_uncompiled_model_reads_what_its_functions_do(partial, estate, body, exists, errors, rest):
    if body:
        estate.bigquery.create_routine("acme.udf.contact", body)
    code = "select acme.udf.contact() as x from {{ source('raw', 'towns') }}" + rest
    assert partial(built("members", reads=[TOWNS], raw_code=code), exists=exists).errors == errors


def test_an_uncompiled_model_reads_what_a_function_of_the_project_does(partial):
    contact = model("contact", role="function", compiled_code="(select max(email) from acme.raw.people)")
    members = built("members", reads=[contact], raw_code="select {{ function('contact') }}() as x")
    assert partial(contact, members).errors == {"lineage-unknown"}
