"""What a call's parameters lead to, above all where the package leaves a hidden value readable."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from governance.model import Kind, TableRef
from support.dfe_corpus import FALLBACK, HIDDEN, STRICT, call, entity, key, read_calls

pytestmark = pytest.mark.usefixtures("write")

EMAIL = key("email", hidden=True, description="Where we write to.")
STRICT_KEY = key("diagnosis", hidden=True, hiddenPolicyTagLocation=STRICT)
RECORDS = ["new_hidden_data.value", "previous_hidden_data.value"]
VALUES = ["new_value", "previous_value"]
LEFT_OUT = "foreign-key-left-out"
AIRBYTE = {"enableAirbyteSource": True, "airbyteConfig": {"datasetName": "copy"}}


def test_an_entity_gives_three_described_tables():
    read = read_calls(call(entity("Users", EMAIL, key("age", dataType="integer", alias="years"), description="People")))
    latest = read.tables["Users_latest_app"]
    assert (latest.ref, latest.description) == (TableRef("acme", "dataform", "Users_latest_app"), "People")
    assert (latest.definition.role, latest.skip_sql_lineage) == ("latest", True)
    assert latest.upstreams == (read.tables["Users_version_app"].ref,)
    assert latest.column("email").description == "Where we write to."
    assert (latest.column("years").type, latest.column("years").hidden) == ("INT64", None)
    assert read.tables["Users_version_app"].primary_key == ("id", "valid_from")
    assert [each.name for each in read.tables["Users_field_updates_app"].foreign_keys] == [
        "entity_id_relationship",
        "entity_id_occurred_at_relationship",
    ]
    assert not read.findings


def test_hidden_records_are_tagged_wherever_they_pass_through():
    read = read_calls(call(entity("users", EMAIL), entity("books", key("title"))))
    assert read.tags("users_field_updates_app") == dict.fromkeys([*VALUES, *RECORDS, "email"], HIDDEN)
    assert read.tags("books_field_updates_app") == dict.fromkeys(RECORDS, HIDDEN)
    for name in ("pageview_with_funnels_app", "events_app", "app_entity_version", "events"):
        assert read.tags(name) == {"hidden_data.value": HIDDEN}
    assert read.tables["events"].ref == TableRef("acme", "raw", "events")


def test_a_tag_on_the_key_alone_reaches_the_shared_columns():
    read = read_calls(call(entity("users", STRICT_KEY), tag=None))
    assert read.tags("app_entity_field_updates") == dict.fromkeys([*VALUES, *RECORDS], STRICT)
    assert read.tags("users_field_updates_app") == dict.fromkeys([*VALUES, *RECORDS, "diagnosis"], STRICT)
    assert read.tags("events") == read.tags("events_app") == {"hidden_data.value": STRICT}
    assert not read.findings


def test_a_stricter_tag_is_used_where_the_package_sets_none_and_reported_elsewhere():
    read = read_calls(call(entity("cases", STRICT_KEY)))
    expected = dict.fromkeys(VALUES, HIDDEN) | dict.fromkeys([*RECORDS, "diagnosis"], STRICT)
    assert read.tags("cases_field_updates_app") == expected
    assert read.codes == ["tag-sidestepped"]
    assert "cases.diagnosis" in read.findings[0].message


def test_with_no_tag_on_the_call_a_shared_column_takes_the_commonest():
    people = entity("people", STRICT_KEY, EMAIL, key("phone", hidden=True))
    read = read_calls(call(people, tag=None), fallback=FALLBACK)
    assert read.tags("people_latest_app") == {"diagnosis": STRICT, "email": FALLBACK, "phone": FALLBACK}
    assert read.tags("events_app") == {"hidden_data.value": FALLBACK}
    assert read.codes == ["tag-sidestepped"]


@pytest.mark.parametrize(
    ("users", "hidden"),
    [
        (entity("users", EMAIL, key("email")), {"email"}),
        (entity("users", key("email", hidden=False), EMAIL), {"email"}),
        (entity("users", EMAIL, key("address", alias="EMAIL")), {"email"}),
        (entity("users", EMAIL, key("email", alias="login", hidden=False)), {"email", "login"}),
        (entity("users", EMAIL, key("contact", pastKeyNames=["email"])), {"email", "contact"}),
        (entity("users", key("id", alias="number"), hidePrimaryKey=True), {"id", "number"}),
        (entity("users", key("id", alias="number", hidden=True)), {"id", "number"}),
    ],
)
def test_every_copy_of_a_hidden_field_is_tagged(users, hidden):
    read = read_calls(call(users), user_entities=[])
    for name in ("users_latest_app", "users_version_app"):
        assert {path.lower() for path in read.tags(name)} == hidden
    assert ("entity_id" in read.tags("app_entity_version")) == ("id" in hidden)
    assert read.codes == ["hidden-copy"]


def test_a_hidden_timestamp_is_tagged_under_the_packages_name_too():
    read = read_calls(call(entity("users", key("created_at", alias="joined", hidden=True))))
    assert set(read.tags("users_latest_app")) == {"created_at", "joined"}
    assert "created_at" in read.tags("app_entity_version")


def test_a_hidden_primary_key_takes_the_calls_tag_as_in_the_package():
    schools = entity("schools", key("urn", hiddenPolicyTagLocation=STRICT), primaryKey="urn", hidePrimaryKey=True)
    read = read_calls(call(schools), user_entities=[])
    assert read.tags("schools_latest_app") == {"id": HIDDEN, "urn": HIDDEN}
    assert read.tables["schools_latest_app"].primary_key == ("id",)
    assert read.codes == ["tag-sidestepped"]


def test_only_an_explicit_false_asks_for_removal():
    read = read_calls(call(entity("users", key("town", hidden=False), key("role"))))
    latest = read.tables["users_latest_app"]
    assert (latest.column("town").hidden, latest.column("role").hidden) == (False, None)


def test_a_view_is_protected_upstream_and_holds_no_keys():
    read = read_calls(call(entity("notes", EMAIL, materialisation="view"), expirationDays=90))
    for name in ("notes_version_app", "notes_latest_app", "notes_field_updates_app"):
        view = read.tables[name]
        assert (view.kind, view.primary_key, view.foreign_keys, view.retention_days) == (Kind.VIEW, None, (), None)
        assert view.column("email").hidden
        assert all(column.protected_upstream for column in view.leaves if column.hidden)


@pytest.mark.parametrize("named", [{}, {"foreignKeyName": "id"}, {"foreignKeyName": "urn"}, {"foreignKeyName": "code"}])
def test_a_foreign_key_to_the_parents_primary_key_is_applied(named):
    schools = entity("schools", key("urn", alias="code"), primaryKey="urn")
    read = read_calls(call(schools, entity("posts", key("urn", alias="school", foreignKeyTable="schools", **named))))
    assert [str(each) for each in read.tables["posts_latest_app"].foreign_keys] == [
        "(school) -> acme.dataform.schools_latest_app(id)"
    ]
    assert not read.findings


@pytest.mark.parametrize(
    ("link", "materialisation", "code", "cause"),
    [
        ({"foreignKeyTable": "notes"}, "table", LEFT_OUT, "notes is a view"),
        ({"foreignKeyTable": "users"}, "view", LEFT_OUT, "posts is a view"),
        ({"foreignKeyTable": "posts"}, "table", LEFT_OUT, "to itself"),
        ({"foreignKeyTable": "user"}, "table", "key-to-nowhere", 'Did you mean "users"'),
        ({"foreignKeyTable": "users", "foreignKeyName": "email"}, "table", LEFT_OUT, "the primary key of users is id"),
        ({"foreignKeyTable": "users", "isArray": True}, "table", LEFT_OUT, "an array"),
    ],
)
def test_a_foreign_key_that_bigquery_cannot_hold_is_left_out(link, materialisation, code, cause):
    posts = entity("posts", key("link", **link), materialisation=materialisation)
    read = read_calls(call(entity("users", EMAIL), entity("notes", materialisation="view"), posts))
    assert read.tables["posts_latest_app"].foreign_keys == ()
    (finding,) = read.findings
    assert (finding.code.name, finding.severity) == (code, "warning")
    assert cause in f"{finding.message} {finding.remedy}"


def test_retention_is_the_most_specific_that_is_given():
    search = {"eventType": "search", "keys": [EMAIL], "expirationDays": 10}
    days = {"expirationDays": 900, "webRequestEventExpirationDays": 30}
    read = read_calls(call(entity("users", expirationDays=100), entity("books"), customEventSchema=[search], **days))
    assert {name: table.retention_days for name, table in read.tables.items() if table.retention_days} == {
        "events": 900,
        "events_app": 900,
        "pageview_with_funnels_app": 30,
        "search_app": 10,
        "entity_table_check_import_app": 900,
        "entity_table_check_scheduled_app": 900,
        "users_field_updates_app": 100,
        "books_field_updates_app": 900,
    }
    assert read.tags("search_app") == {"email": HIDDEN}


def test_switches_remove_tables():
    switches = dict.fromkeys(["transformEntityEvents", "enableSessionTables", "enableSessionDetailsTable"], False)
    read = read_calls(call(entity("users", EMAIL), **switches), tag_raw_tables=False)
    assert set(read.tables) == {"events_app", "dfe_analytics_configuration_app"}


def test_a_config_for_a_package_from_before_hidden_data_demands_nothing_that_it_lacks():
    users = entity("users", key("name", checkReferentialIntegrity=True), primary_key="name")
    read = read_calls(call(users, tag=None, checkReferentialIntegrity=False), fallback=FALLBACK)
    hidden = [column for table in read.tables.values() for column in table.leaves if column.hidden]
    assert {column.optional for column in hidden} == {True}
    assert read.tables["session_details_app"].optional
    assert not read.findings


def test_airbyte_tables_hide_the_primary_key_and_historic_keys():
    keys = [EMAIL, key("phone", hidden=True, historic=True), key("dob", alias="born", hidden=True)]
    members = entity("members", *keys, hidePrimaryKey=True)
    read = read_calls(call(members, **AIRBYTE, airbyteReconciliation={"enabled": True}))
    for name in ("members_version_app_airbyte", "members_latest_app_airbyte"):
        assert set(read.tags(name)) == {"id", "email", "phone", "born", "dob"}
        assert {each.path for each in read.tables[name].leaves if each.hidden and not each.optional} == {"id", "email"}
    assert read.tags("members_airbyte_reconciliation_deletes_app") == {"id": HIDDEN}
    assert read.tables["members"].ref == TableRef("acme", "copy", "members")
    assert set(read.tags("members")) == {"id", "email", "phone", "dob"}


@pytest.mark.parametrize(("version", "column"), [("v2.5.3", "id"), ("main", "id"), ("v2.5.2", "code")])
def test_a_custom_airbyte_primary_key_is_under_the_name_that_the_version_outputs(write, version, column):
    write("package.json", {"dependencies": {"dfe-analytics-dataform": f"git+https://example.org/p.git#{version}"}})
    read = read_calls(call(entity("orgs", key("code"), primaryKey="code", hidePrimaryKey=True), **AIRBYTE))
    assert read.tables["orgs_version_app_airbyte"].primary_key == (column, "valid_from")
    assert set(read.tags("orgs_version_app_airbyte")) == {"id", "code"}


def test_calls_that_share_the_events_table_declare_it_once():
    second = call(entity("cases", STRICT_KEY), tag=None, eventSourceName="two", bqEventsTableNameSpace="back")
    read = read_calls(second, call(entity("users", EMAIL), expirationDays=5))
    (raw,) = [table for table in read.declared.tables if table.definition.role == "raw_events"]
    assert (raw.column("hidden_data.value").policy_tag, raw.retention_days) == (HIDDEN, None)
    assert read.codes == ["tag-sidestepped"]
    assert [(each.name, each.table, each.namespace) for each in read.streams] == [
        ("two", raw.ref, "back"),
        ("app", raw.ref, None),
    ]


def test_a_stream_lists_every_streamed_key():
    users = entity("users", key("surname", alias="name", pastKeyNames=["last"], hidden=True), hidePrimaryKey=True)
    (stream,) = read_calls(call(users, customEventSchema=[{"eventType": "search", "keys": [key("term")]}])).streams
    assert [(each.name, each.policy_tag, each.past_names) for each in stream.entities["users"]] == [
        ("surname", HIDDEN, ("last",)),
        ("id", HIDDEN, ()),
        ("created_at", None, ()),
        ("updated_at", None, ()),
    ]
    assert [each.name for each in stream.custom_events["search"]] == ["term"]
    assert TableRef("acme", "dataform", "search_app") in stream.outputs


FIELDS = st.sampled_from(["a", "b", "c", "id"])
KEYS = st.fixed_dictionaries(
    {"keyName": FIELDS},
    optional={
        "alias": st.sampled_from(["a", "x", "y"]),
        "hidden": st.booleans(),
        "pastKeyNames": st.lists(FIELDS, max_size=1),
        "hiddenPolicyTagLocation": st.just(STRICT),
    },
)


@given(st.lists(KEYS, max_size=5), st.booleans(), st.sampled_from([HIDDEN, None]))
def test_a_column_is_tagged_exactly_when_a_hidden_field_fills_it(keys, hide_id, tag):
    read = read_calls(call(entity("users", *keys, hidePrimaryKey=hide_id), tag=tag), fallback=FALLBACK)

    def fields(each):
        return {each["keyName"], *each.get("pastKeyNames", [])}

    # A tag on a key hides it, unless it says otherwise.
    marked = [each for each in keys if each.get("hidden", "hiddenPolicyTagLocation" in each)]
    hidden = {name for each in marked for name in fields(each)}
    if hide_id:
        hidden.add("id")
    expected = {each.get("alias", each["keyName"]) for each in keys if fields(each) & hidden}
    expected |= hidden & {"id"}  # The package always makes this column.
    tags = read.tags("users_latest_app")
    assert set(tags) == expected
    assert all(tags.values())
    if set(tags.values()) - set(read.tags("events_app").values()):
        assert "tag-sidestepped" in read.codes
