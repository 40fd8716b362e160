"""Hooks in which Jinja leaves out the name of the table that they fill, or part of a MERGE."""

import pytest

from support.pipelines import macros, model

LOG = "{{ var('audit') }}.log"
DATED = "acme.bk.m_{{ run_started_at.strftime('%Y%m%d') }}"


def with_hook(node, hook):
    return node | {"config": {"post-hook": [{"sql": hook}]}}


@pytest.mark.parametrize(
    "hook",
    [
        f"insert into {LOG} (model, n) select '{{{{ this.name }}}}', count(*) from {{{{ this }}}}",
        "insert `{{ var('p') }}`.`{{ var('d') | upper }}`.`log` select count(email), max(id) from {{ this }}",
        "insert into {{ var('log') }} select id from {{ this }} where id > {{ var('oldest') }}",
        "create or replace view {{ var('shared') }}.m as select * from {{ this }}",
        "create view acme.shared.m as select {{ var('columns') }} from {{ this }}",
        "create view {{ var('d') }}.m as select * from {{ this }}; insert " + LOG + " select id from {{ this }}",
        f"create table {DATED} as select id from {{{{ this }}}}",
        f"create table if not exists {DATED} as select * except (email) from {{{{ this }}}}",
        f"create table {DATED} like {{{{ this }}}}",
        f"declare n default (select count(*) from {{{{ this }}}}); if n > 0 then insert {LOG} values (n); end if",
        f"merge {LOG} l using {{{{ this }}}} m on l.id = m.id when not matched then insert (id) values (m.id)",
    ],
)
def test_a_hook_that_stores_no_hidden_value_needs_no_known_target(sync, members, sandbox, hook):
    outcome = sync(with_hook(members, hook))
    assert (outcome.status, outcome.codes) == (0, [])
    assert {call.table for call in sandbox.calls.of("tables.get")} <= {"acme.marts.members", "acme.shared.m"}


@pytest.mark.parametrize(
    "hook",
    [
        "insert into {{ var('archive') }} select * from {{ this }}",
        f"insert into {LOG} (model, n) select max(email), count(*) from {{{{ this }}}}",
        f"insert into {LOG} select to_json_string(m) from {{{{ this }}}} m",
        f"insert into {LOG} select id from {{{{ this }}}}; insert into {LOG} select email from {{{{ this }}}}",
        f"insert into {LOG} select id, {{{{ var('column') }}}} from {{{{ this }}}}",
        f"create table {DATED} clone {{{{ this }}}}",
        f"create materialized view {DATED} as select email from {{{{ this }}}}",
        f"declare e default (select max(email) from {{{{ this }}}}); insert {LOG} values (e)",
        f"create temp table t as select * from {{{{ this }}}}; insert {LOG} select * from t",
        f"merge {LOG} l using {{{{ this }}}} m on l.id = m.id when not matched then insert row",
        f"update {LOG} l set id = m.email from {{{{ this }}}} m where true",
        "create view bk.v as select id, {{ var('c') }} from {{ this }}; create table bk.x as select * from bk.v",
    ],
)
def test_one_that_may_store_a_hidden_value_fails(sync, members, hook):
    assert sync(with_hook(members, hook)).errors == {"lineage-unknown"}


@pytest.mark.parametrize(
    "hook",
    [f"update {LOG} set note = email where true", f"insert bk.x select * from {LOG} join {{{{ this }}}} using (id)"],
)
def test_an_unknown_table_may_hold_hidden_values(sync, members, hook):
    assert sync(with_hook(members, hook)).errors == {"lineage-unseen"}


def test_what_it_writes_to_a_known_table_is_tagged(sync, members, tagged):
    hook = f"create table bk.copy as select * from {{{{ this }}}}; insert {LOG} select count(*) from bk.copy"
    outcome = sync(with_hook(members, hook), tables={"bk.copy": "id email"})
    assert (outcome.status, tagged("bk.copy")) == (0, ["email"])


@pytest.mark.parametrize(
    ("hook", "home"), [("{{ save(this) }}", "save"), (f"create table {DATED} clone {{{{ this }}}}", "a")]
)
def test_one_hook_of_many_models_is_one_error(sync, members, hook, home):
    copy = model("a", reads=[members], compiled_code="select * from acme.marts.members")
    save = macros(save=f"create table {DATED} as select * from {{{{ table }}}}")
    outcome = sync(with_hook(members, hook), with_hook(copy, hook), tables={"marts.a": "id email"}, macros=save)
    assert outcome.codes == ["lineage-unknown"]
    assert outcome.findings("lineage-unknown")[0]["table"] == f"acme.marts.{home}"


@pytest.mark.parametrize("in_macro", [False, True])
def test_what_it_writes_to_its_own_table_is_tagged(sync, members, tagged, in_macro):
    hook = f"update {{{{ this }}}} set id = email where true; insert {LOG} select count(*) from {{{{ this }}}}"
    outcome = sync(with_hook(members, "{{ tidy(this) }}" if in_macro else hook), macros=macros(tidy=hook))
    assert (outcome.status, tagged("marts.members")) == (0, ["email", "id"])


MERGE = "merge bk.copy c using {{ this }} m on c.id = m.id "
UPDATE = "when matched then update set id = m.id, email = m.email "


@pytest.mark.parametrize(
    "hook",
    [
        MERGE + "and m.id > {{ var('oldest') }} " + UPDATE,
        MERGE + UPDATE + "when not matched by source and c.id < {{ var('oldest') }} then delete",
        MERGE + "when matched then update set id = '{{ var('batch') }}', email = m.email",
        "merge bk.copy c using (select * from {{ this }} where id > {{ var('oldest') }}) m on false "
        "when not matched then insert row",
    ],
)
def test_a_variable_in_a_condition_of_a_merge_cannot_change_what_is_copied(sync, members, tagged, hook):
    outcome = sync(with_hook(members, hook), tables={"bk.copy": "id email"})
    assert (outcome.errors, tagged("bk.copy")) == (set(), ["email"])


@pytest.mark.parametrize(
    "hook",
    [
        MERGE + "and {{ var('condition_and_actions') }}",
        MERGE + "when matched then {{ var('action') }}",
        MERGE + "when matched then update set id = {{ var('column') }}",
        MERGE + "when not matched and m.id > {{ var('oldest') }} then insert (id) values ({{ var('column') }})",
        MERGE + "when matched then delete {{ var('more') }}",
        "if true then " + MERGE + "when matched then update set id = {{ var('column') }}; end if",
        "case when true then " + MERGE + "when matched then update set id = {{ var('column') }}; end case",
    ],
)
def test_a_variable_among_its_actions_may_name_a_hidden_column(sync, members, hook):
    assert sync(with_hook(members, hook), tables={"bk.copy": "id email"}).errors == {"lineage-unknown"}
