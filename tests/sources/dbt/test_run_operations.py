"""Macros that nothing calls."""

import pytest

from support.pipelines import macros

BACK_UP = "create or replace table acme.bk.members as select * from "
COPY = {"bk.members": "id email"}


def running(sql):
    return f"{{% call statement('a') %}}{sql}{{% endcall %}}"


@pytest.mark.parametrize(
    "body",
    [
        f"{{% do run_query('{BACK_UP}acme.marts.members') %}}",
        running(BACK_UP + "{{ ref('members') }} where id > {{ table }}"),
        running("create table acme.bk.members clone acme.marts.members"),
    ],
)
def test_what_it_copies_is_tagged(sync, members, tagged, body):
    outcome = sync(members, tables=COPY, macros=macros(back_up=body))
    assert (outcome.status, tagged("bk.members")) == (0, ["email"])


@pytest.mark.parametrize(
    ("body", "tables", "package"),
    [
        (running(BACK_UP + "acme.marts.members"), {}, "shop"),
        (running(BACK_UP + "acme.marts.members"), COPY, "extras"),
        (running(BACK_UP + "acme.legacy.gone"), COPY, "shop"),
        (running(BACK_UP + "{{ table }}"), COPY, "shop"),
        (running("create table {{ table }} as select * from acme.marts.members"), COPY, "shop"),
        ("{% do run_query('select 1') %}" + BACK_UP + "acme.marts.members", COPY, "shop"),
    ],
)
def test_one_that_is_not_seen_to_have_copied_a_table_of_the_project_is_passed_over(
    sync, members, body, tables, package
):
    outcome = sync(members, tables=tables, macros=macros(package, back_up=body))
    assert (outcome.status, len(outcome.json["changes"])) == (0, 1)
