import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from governance.model import TableRef
from governance.sql.strings import UNKNOWN
from support.pipelines import Read, macros, manifest, model, source

M = TableRef("acme", "marts", "m")
BACKUPS = (TableRef("acme", "bk", "m"), TableRef("acme", "bk", "n"))
ANYTHING = None


def hooked(*hooks, name="m", kind="post-hook", **keys):
    keys = {"compiled_code": "select 'a' as email"} | keys
    return model(name, config={kind: [{"sql": sql} for sql in hooks]}, **keys)


def sql(found):
    return [" ".join(text.split()) for script in found.scripts for text in script.sql]


@pytest.mark.parametrize(
    ("hook", "expected"),
    [
        (
            "grant r on table {{ this }} to 'group:a@example.org'",
            ["grant r on table `acme.marts.m` to 'group:a@example.org'"],
        ),
        ("call acme.util.backup()", ["call acme.util.backup()"]),
        ("copy `{{ target.project }}.bk.{{ this.name ~ '_old' }}`", ["copy `acme.bk.m_old`"]),
        ("copy {{ target.dataset }}.{{ model.name | upper }}", ["copy marts.M"]),
        (
            "select '{{ invocation_id }}' from {{ source('raw', 'people') }}",
            ["select '__jinja__' from `acme.raw.people`"],
        ),
        (
            "{% if target.name | lower == 'prod' %}call a.b(){% else %}call a.c(){% endif %}",
            ["call a.b()", "call a.c()"],
        ),
        ("{% for t in ['x', 'y'] %}call a.{{ t }}();{% endfor %}", ["call a.x();call a.y();"]),
        ("{% set q %}call a.b({{ 1 }}){% endset %}{% do run_query(q) %}", ["call a.b(1)"]),
        ("{% call statement('s') %}call a.b(){% endcall %}{# call a.c() #}", ["call a.b()"]),
        ("grant r on schema {{ var('s') }} to 'x'; call a.b()", ["call a.b()"]),
    ],
)
def test_a_hook_is_rendered_as_far_as_it_is_known(read, hook, expected):
    found = read(hooked(hook), source("people"))
    assert (sql(found), found.codes) == (expected, [])
    assert not any(script.unreadable for script in found.scripts)


@pytest.mark.parametrize(
    ("hook", "reads"),
    [
        ("insert into {{ var('archive') }} select id + {{ var('n') }} from {{ this }}", (M,)),
        ("insert into {{ var('log') }} values ('{{ this.name }}', {{ var('n') }})", ()),
        ("create table if not exists {{ env_var('D') }}.log (name string)", ()),
        ("insert into bk.x select * from {{ var('from') }}", ANYTHING),
        ("insert into bk.x select * from bk.a a, {{ var('from') }}", ANYTHING),
        ("insert into bk.x {{ var('query') }}", ANYTHING),
        ("create table bk.x as {{ model.compiled_code }}", ANYTHING),
        ("alter table {{ var('t') }} rename to x", ANYTHING),
        ("{{ var('sql') }}", ANYTHING),
        ("{% do run_query(env_var('SQL')) %}", ANYTHING),
        ("execute immediate '{{ var(\"sql\") }}'", ANYTHING),
        ("set @@dataset_id = '{{ var(\"d\") }}'; create table x as select * from {{ this }}", ANYTHING),
        ("{% set r = run_query('select email from marts.m') %}insert into bk.x values ('{{ r[0][0] }}')", ANYTHING),
        ("{% do adapter.copy_table(this, other, 'table') %}", ANYTHING),
        ("{{ not_in_the_manifest(this) }}", ANYTHING),
        ("{% if %}insert into bk.x select * from {{ this", ANYTHING),
    ],
)
def test_a_hook_with_a_gap_that_matters_is_unreadable_and_says_what_it_can_read(read, hook, reads):
    (script,) = read(hooked(hook)).scripts
    assert (bool(script.unreadable), script.reads, script.writes, script.home) == (True, reads, None, M)


def test_a_target_that_cannot_be_told_is_not_guessed(read):
    hook = "create table {{ target.schema }}.x as select * from {{ this }}"
    in_a_custom_schema = hooked(hook)
    in_a_custom_schema["config"]["schema"] = "marts"
    unplaced = [f"create table {UNKNOWN}.x as select * from `acme.marts.m`"]
    assert sql(read(in_a_custom_schema)) == unplaced
    assert sql(read(hooked(hook), macros=macros(generate_schema_name="{{ var('d') }}"))) == unplaced


@pytest.mark.parametrize("kind", ["pre-hook", "post-hook", "post_hook"])
@pytest.mark.parametrize(
    "keys",
    [{}, {"role": "seed"}, {"role": "snapshot"}, {"role": "function"}, {"compiled_code": None}, {"language": "python"}],
)
def test_every_kind_of_node_hands_over_its_hooks(read, kind, keys):
    assert sql(read(hooked("call a.b()", kind=kind, **keys))) == ["call a.b()"]


def test_hooks_that_dbt_never_runs_are_left_out(read):
    ephemeral = model("e", config={"materialized": "ephemeral", "post-hook": [{"sql": "call a.b()"}]})
    assert sql(read(ephemeral, hooked("call a.b()", role="analysis"))) == []


def test_a_hook_that_fills_its_own_table_is_also_in_its_sql(read):
    update, elsewhere = "update {{ this }} set a = email where true", "insert into bk.x select 1"
    assert read(hooked(update, elsewhere))["m"].sql[1:] == ("update `acme.marts.m` set a = email where true",)
    assert read(hooked(update, compiled_code=None))["m"].sql == ()


MACROS = macros(
    archive="insert into bk.{{ table.name }} select * from {{ table }}",
    tidy_up="{{ adapter.dispatch('tidy_up')(table) }}",
    default__tidy_up="",
    bigquery__tidy_up="{{ archive(table) }}",
    dated="create table bk.{{ table.name }}_{{ var('day') }} as select * from {{ table }}",
    picking="create table bk.{{ table.name }} as select id + {{ var('n') }} from {{ table }}",
    every="{% for a, b in graph.nodes.items() %}{{ filling(a) }} {{ reading(b) }};{% endfor %}",
    filling="create table bk.{{ table }} as",
    reading="select * from {{ table }}",
    granting="{% for a, b in var('r').items() %}revoke {{ a }} on table {{ table }} from '{{ b }}';{% endfor %}",
    logging="{% set a, b = 1, 2 %}{% do run_query('insert into bk.log values (1)') %}{# select from #}",
    forever="{{ forever(table) }}{{ forever(table) }}",
)


def with_macro(read, name):
    return read(*(hooked(f"{{{{ shop.{name}(this) }}}}", name=each) for each in "mn"), macros=MACROS)


@pytest.mark.parametrize("name", ["archive", "tidy_up"])
def test_a_plain_macro_is_rendered_for_each_model(read, name):
    assert sql(with_macro(read, name)) == [f"insert into bk.{each} select * from `acme.marts.{each}`" for each in "mn"]


@pytest.mark.parametrize(
    ("name", "reads"),
    [
        ("picking", (*BACKUPS, M, M._replace(name="n"))),
        ("every", ANYTHING),
        ("granting", ()),
        ("logging", ()),
        ("forever", ()),
    ],
)
def test_any_other_macro_is_one_script_judged_by_its_text(read, name, reads):
    (script,) = with_macro(read, name).scripts
    assert (bool(script.unreadable), script.reads, script.home.name) == (True, reads, name)


@pytest.mark.parametrize(("macro", "is_confined"), [("upload_results", True), ("copy_table", False)])
def test_a_package_that_records_the_run_reads_only_its_own_tables(read, macro, is_confined):
    body = "{% set a, b = 1, 2 %}insert into {{ a }} select * from {{ b }}"
    hook = model("end", role="operation", raw_code=f"{{{{ dbt_artifacts.{macro}(results) }}}}", compiled_code="")
    found = read(hook, model("m", package_name="dbt_artifacts"), macros=macros("dbt_artifacts", **{macro: body}))
    assert [script.reads for script in found.scripts] == [(M,) if is_confined else ANYTHING]


@pytest.mark.parametrize(
    ("template", "compiled", "expected"),
    [
        ("call {{ var('d') }}.b()", "call a.b()", ["call a.b()"]),
        ("call a.b()", None, ["call a.b()"]),
        ("{% if flags.WHICH == 'run' %}call a.b(){% endif %}", "", ["call a.b()"]),
        ("{% do run_query('call a.b()') %}call a.c()", "call a.c()", ["call a.c()", "call a.b()"]),
    ],
)
def test_a_run_hook_is_more_than_its_compiled_code(read, template, compiled, expected):
    assert sql(read(model("end", role="operation", raw_code=template, compiled_code=compiled))) == expected


PIECES = [
    "{{",
    "}}",
    "{%",
    "%}",
    "if",
    "endif",
    "this",
    "(",
    ")",
    ".",
    "'",
    "~",
    "ref",
    "return",
    "for a in",
    ";",
    "set",
]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map(" ".join))
def test_no_template_loses_the_copy_beside_it(tmp_path_factory, noise):
    path = tmp_path_factory.getbasetemp() / "hooked.json"
    path.write_text(json.dumps(manifest(hooked(f"create table bk.x as select * from marts.m; {noise}"))))
    scripts = Read("dbt", path).scripts
    assert scripts
    assert all("marts.m" in each.sql[0] if each.sql else each.reads is None or M in each.reads for each in scripts)


@pytest.mark.parametrize(
    "hook",
    [
        "create or replace table `{{ target.project }}.bk.copy` as select * from {{ this }}",
        "create snapshot table bk.copy clone {{ this }}",
        "set @@dataset_id = 'bk'; create table copy as select * from {{ this }}",
    ],
)
def test_a_tag_follows_a_hook(sync, members, tagged, hook):
    at_end = model("end", role="operation", compiled_code="insert bk.at_end select * from bk.copy")
    members["config"] = {"post-hook": [{"sql": hook}]}
    outcome = sync(members, at_end, tables={"bk.copy": "id email", "bk.at_end": "id email"})
    assert (outcome.status, tagged("bk.copy"), tagged("bk.at_end")) == (0, ["email"], ["email"])


@pytest.mark.parametrize(
    ("hook", "errors"),
    [
        (
            "declare q string; set q = format('create table bk.c_%t as select * from {{ this }}', "
            "unix_date(current_date())); execute immediate q",
            {"lineage-unknown"},
        ),
        ("call acme.util.backup()", {"lineage-unseen"}),
        ("export data options (uri = 'gs://b/*', format = 'CSV') as select email from {{ this }}", {"lineage-export"}),
        ("{{ dated(this) }}", {"lineage-unknown"}),
        ("{{ granting(this) }}", set()),
        ("insert into bk.log select '{{ invocation_id }}', count(*) from {{ this }}", set()),
    ],
)
def test_a_hook_that_cannot_be_followed_fails_the_run(sync, members, hook, errors):
    members["config"] = {"post-hook": [{"sql": hook}]}
    outcome = sync(members, macros=MACROS)
    assert (outcome.status, outcome.errors) == (1 if errors else 0, errors)


COPY = "insert into bk.copy (id) select id from {{ this }}"


@pytest.mark.parametrize(
    ("hook", "expected"),
    [
        ("update {{ this }} set email = null where id < {{ var('oldest') }}", []),
        (COPY + " where id > {{ var('oldest') }}", []),
        ("insert into bk.copy select * from {{ this }} where id > {{ var('oldest') }}", ["email"]),
    ],
)
def test_a_variable_in_a_filter_cannot_change_what_is_copied(sync, members, tagged, hook, expected):
    members["config"] = {"post-hook": [{"sql": hook}]}
    outcome = sync(members, tables={"bk.copy": "id email"})
    assert (outcome.errors, tagged("bk.copy")) == (set(), expected)


@pytest.mark.parametrize(
    "hook",
    [
        COPY + " where true; {{ var('sql') }}",
        COPY + " where true union all {{ var('query') }}",
        COPY + " where true {{ var('more', 'union all select 1') }}",
        COPY + " {{ var('filter') }}",
        "update {{ this }} set id = {{ var('column') }} where id > {{ var('oldest') }}",
        "merge bk.copy c using {{ this }} m on c.id = m.id when matched then update set id = {{ var('column') }}",
    ],
)
def test_one_that_may_give_more_than_a_filter_is_unreadable(read, hook):
    (script,) = read(hooked(hook)).scripts
    assert script.unreadable
