"""Configs under which a hidden value could be read elsewhere."""

import pytest

from governance.model import Provenance
from support.checking import write_dfe_project
from support.dfe_corpus import HIDDEN, STRICT, call, entity, key, read_calls, refusal

pytestmark = pytest.mark.usefixtures("write")

EMAIL = key("email", hidden=True)
DIAGNOSIS = key("diagnosis", hidden=True, hiddenPolicyTagLocation=STRICT)
MEMBERS = entity("members", hidePrimaryKey=True)


def errors(read):
    return [each.code.name for each in read.findings if each.severity == "error"]


@pytest.mark.parametrize(("flag", "tags"), [({}, {"town": HIDDEN}), ({"hidden": False}, {})])
def test_a_key_that_names_a_tag_but_is_not_hidden_is_an_error(flag, tags):
    read = read_calls(call(entity("users", key("town", hiddenPolicyTagLocation=HIDDEN, **flag))))
    assert (read.tags("users_latest_app"), errors(read)) == (tags, ["tag-without-hidden"])


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ([], ["tag-sidestepped"]),
        ([STRICT, HIDDEN], ["tag-sidestepped"]),
        ([HIDDEN], ["tag-sidestepped"]),
        ([HIDDEN, STRICT], []),
    ],
)
def test_a_shared_column_must_be_as_strict_as_each_key(order, expected):
    cases = entity("cases", DIAGNOSIS, {**DIAGNOSIS, "keyName": "treatment"})
    assert errors(read_calls(call(cases), tag_order=order)) == expected


def test_where_the_package_sets_no_tag_a_shared_column_takes_the_strictest():
    keys = [key(name, hidden=True, hiddenPolicyTagLocation=HIDDEN) for name in ("email", "phone")]
    read = read_calls(call(entity("cases", *keys, DIAGNOSIS), tag=None), tag_order=[STRICT, HIDDEN])
    assert read.tags("events_app") == read.tags("events") == {"hidden_data.value": STRICT}
    assert (read.tags("cases_field_updates_app")["new_value"], errors(read)) == (STRICT, [])


@pytest.mark.parametrize("alias", [{}, {"alias": "condition"}])
def test_a_copy_of_a_field_under_a_weaker_tag_is_an_error(alias):
    copy = key("diagnosis", hidden=True, hiddenPolicyTagLocation=HIDDEN, **alias)
    read = read_calls(call(entity("cases", DIAGNOSIS, copy), tag=STRICT), tag_order=[STRICT, HIDDEN])
    assert errors(read) == ["tag-sidestepped"]


def test_an_events_table_that_calls_share_takes_the_strictest_tag():
    calls = call(entity("users", EMAIL)), call(entity("cases", EMAIL), tag=STRICT, eventSourceName="two")
    assert errors(read_calls(*calls)) == ["tag-sidestepped"]
    read = read_calls(*calls, tag_order=[STRICT, HIDDEN])
    assert (read.tags("events"), errors(read)) == ({"hidden_data.value": STRICT}, [])


@pytest.mark.parametrize(("flag", "expected"), [({}, ["key-not-hidden"]), ({"hidden": True}, [])])
def test_a_foreign_key_to_a_hidden_id_must_be_hidden(flag, expected):
    loans = entity("loans", key("member_id", foreignKeyTable="members", **flag))
    assert errors(read_calls(call(MEMBERS, loans), user_entities=[])) == expected


def test_the_raw_tables_are_only_read():
    tables = read_calls(call(entity("users", EMAIL))).tables
    assert [name for name, table in tables.items() if table.definition.provenance is Provenance.READ] == ["events"]


def test_a_hidden_primary_key_asks_who_the_users_are():
    assert errors(read_calls(call(MEMBERS))) == ["user-id-unclear"]
    read = read_calls(call(MEMBERS, entity("staff")), user_entities=["staff"])
    assert (errors(read), read.tags("sessions_app")) == ([], {})
    assert 'Did you mean "members"' in refusal(read_calls, call(MEMBERS), user_entities=["member"])[0].remedy


def test_the_ids_of_hidden_users_are_tagged_in_requests_and_sessions():
    read = read_calls(call(MEMBERS, entity("books")), user_entities=["members"])
    for name in ("events", "events_app", "pageview_with_funnels_app", "app_entity_version", "books_version_app"):
        assert read.tags(name)["request_user_id"] == HIDDEN
    assert read.tags("events")["user_id"] == HIDDEN
    assert (read.tags("sessions_app"), read.tags("session_details_app")) == ({"user_ids": HIDDEN}, {"user_id": HIDDEN})
    assert (read.tags("books_latest_app"), errors(read)) == ({}, [])


@pytest.mark.parametrize(("column", "number"), [("plan", 1), ("id", 1), ("email", 0), ("request_path", 0)])
def test_a_key_that_only_a_rule_hides_is_one_error(write, run, column, number):
    write_dfe_project(write, config=f"tables: [{{match: 'members_*', columns: {{{column}: {{policy_tag: a/b}}}}}}]")
    assert run("check", "--format", "json").codes.count("key-not-hidden") == number
