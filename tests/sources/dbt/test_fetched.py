"""A value that Jinja fetches while dbt compiles a model shows in its SQL only as a literal."""

import pytest

from support.pipelines import macros, model

VALUES = """{% call statement('values', fetch_result=true) %}
    select {{ column }} as value from {{ table }} group by 1 order by count(*) desc {% endcall %}"""
MACROS = macros("utils", values=VALUES, hash="md5({{ column }})") | macros(
    newest_email="{{ run_query('select max(email) from ' ~ ref('members')) }}",
    newest_id="{% set id = run_query('select max(id) from ' ~ ref('members')) %} select *, email from {{ this }}",
    email_query="select email from marts.members",
)
UNKNOWN, UNSEEN = ["lineage-unknown"], ["lineage-unseen"]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("{{ utils.values(ref('members'), 'email') }}", UNKNOWN),
        ("{{ utils.values(table=ref('members'), column='EMAIL') }}", UNKNOWN),
        ("{% for name in ['id', 'email'] %} {{ utils.values(ref('members'), name) }} {% endfor %}", UNKNOWN),
        ("{{ utils.values(ref('members'), var('column')) }}", UNKNOWN),
        ("{% set q %} select email from {{ ref('members') }} {% endset %} {{ run_query(q) }}", UNKNOWN),
        ("{% call statement('a') %} select m.* from acme.marts.members m {% endcall %}", UNKNOWN),
        ("{{ run_query('select ' ~ var('column') ~ ' from marts.members') }}", UNKNOWN),
        ("{{ newest_email() }}", UNKNOWN),
        ("{{ run_query(email_query()) }}", UNKNOWN),
        ("{% set q %} select email from {{ target.schema }}.members {% endset %} {{ run_query(q) }}", UNSEEN),
        ("{% set q %} select id from {{ target.schema }}.members {% endset %} {{ run_query(q) }}", []),
        ("{{ utils.values(ref('members'), 'id', where=var('filter')) }} {{ utils.hash('email') }} email", []),
        ("{{ utils.values(ref('towns'), 'email') }} {{ ref('members') }}", []),
        ("{{ run_query('select count(*), 2 * 3 from marts.members where id > ' ~ var('first')) }}", []),
        ("{{ newest_id() }}", []),
        ("{{ run_query('select * from marts.INFORMATION_SCHEMA.TABLES') }}", []),
    ],
)
def test_jinja_that_may_fetch_a_hidden_column_is_an_error(sync, members, code, expected):
    towns = model("towns", compiled_code="select 'a' as email")
    node = model("m", reads=[members, towns], raw_code=f"select '{code}' as x", compiled_code="select 'a' as x")
    node["depends_on"]["macros"] = [each for each in MACROS if each.rpartition(".")[2] in code]
    outcome = sync(members, towns, node, macros=MACROS, tables={"marts.m": "x", "marts.towns": "email"})
    assert (outcome.codes, outcome.status) == (expected, 1 if expected else 0)
