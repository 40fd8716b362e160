"""Faults in a call's parameters."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from governance.findings import InputError
from support.dfe_corpus import SETTINGS, Read, call, entity, key, read_calls, refusal

pytestmark = pytest.mark.usefixtures("write")


def test_every_fault_is_reported_at_once_with_its_line(write):
    write("workflow_settings.yaml", SETTINGS)
    write("definitions/broken.js", 'require("dfe-analytics-dataform")(\n  missing\n);')
    write(
        "definitions/events.js",
        """\
        require("dfe-analytics-dataform")({
          eventSourceName: "app",
          dataSchema: [{
            entityTableName: "users",
            keys: [{
              keyName: "email",
              hiden: true
            }, {
              keyName: "phone",
              hidden: "true"
            }, {
              keyName: "born",
              hidden: true
            }]
          }]
        });
        """,
    )
    findings = refusal(Read)
    assert [(str(each.at), each.code.name) for each in findings] == [
        ("definitions/broken.js:2", "script-failed"),
        ("definitions/events.js:7", "parameter-invalid"),
        ("definitions/events.js:10", "parameter-invalid"),
        ("definitions/events.js:13", "hidden-without-tag"),
    ]
    assert findings[1].message == 'Key "email" of entity "users": "hiden" is not a known parameter.'
    assert findings[1].remedy == 'Did you mean "hidden"?'


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ("app", "one object"),
        (call(eventSourceName=None), "eventSourceName must be a name, not null"),
        (call(eventSourceName="Lending service"), "a name that BigQuery allows"),
        (call(expirationDays=1.5), "a whole number of days"),
        (call(disabled="false"), "disabled must be true or false"),
        (call(enableMonitoring="no"), "enableMonitoring must be true or false"),
        (call(tag="hidden"), "is not a policy tag"),
        (call(expirationDays="30"), "a whole number of days"),
        (call(dataSchema={"users": []}), "a list of entities"),
        (call(enableAirbyteSource=True), "datasetName is missing"),
        (call(bqDatasetName="other.raw"), "a name that BigQuery allows"),
        (call({"entityTableName": "users"}), "keys is missing"),
        (call(entity("users"), entity("users")), "generated twice"),
        (call(entity("users", hidePrimarykey=True)), '"hidePrimarykey" is not a known'),
        (call(entity("users", hidden=True)), '"hidden" is not a known'),
        (call(entity("users", hidePrimaryKey=1)), "true or false"),
        (call(entity("users", hidePrimaryKey=True), tag=None), "no policy tag"),
        (call(entity("users", materialisation="incremental")), "one of table, view"),
        (call(entity("users", {"hidden": True})), "keyName is missing"),
        (call(entity("users", key("email", hidden=None))), "not null"),
        (call(entity("users", key("email", hidden=0))), "not 0"),
        (call(entity("users", key("email", dataType="text"))), "one of boolean"),
        (call(entity("users", key("email", pastKeyNames="mail"))), "a list of names"),
        (call(customEventSchema=[{"eventType": "search", "keys": [key("q", Hidden=True)]}]), '"Hidden" is not'),
    ],
)
def test_a_wrong_parameter_is_refused(parameters, cause):
    (finding,) = refusal(read_calls, parameters)
    assert cause in finding.message
    assert finding.at.file == "calls.json"


def test_parameters_of_a_newer_package_are_warnings():
    read = read_calls(call(entity("users", clusterOn="role"), enableTimeTravel=True))
    assert read.codes == ["parameter-unknown"] * 2
    assert "users_latest_app" in read.tables


@pytest.mark.parametrize(
    "extra",
    [
        {"customEventsSchema": []},
        {"hiddenPolicyTag": "a/b"},
        {"bqDataset": "raw"},
        {"snapshots": [entity("staff", key("email", hidden=True))]},
    ],
)
def test_an_unknown_parameter_that_bears_on_hiding_is_refused(extra):
    assert [each.code.name for each in refusal(read_calls, call(**extra))] == ["parameter-invalid"]


def test_the_tables_that_a_disabled_call_has_left_are_protected():
    read = read_calls(call(entity("users", key("email", hidden=True)), disabled=True))
    assert set(read.tags("users_latest_app")) == {"email"}
    assert all(table.optional for table in read.tables.values())
    assert (read.codes, read.streams) == ([], ())


def test_a_disabled_call_gives_way_to_an_enabled_one_of_its_name():
    read = read_calls(call(entity("users"), expirationDays=5), call(entity("users"), disabled=True))
    assert not any(table.optional for name, table in read.tables.items() if name != "session_details_app")
    assert read.tables["events"].retention_days == 5


@pytest.mark.parametrize(("hidden", "codes"), [(True, ["call-inactive"]), (False, [])])
def test_a_broken_disabled_call_is_an_error_only_if_it_hides_something(hidden, codes):
    read = read_calls(call(entity("users", key("email", hidden=hidden, kind="text")), disabled=True))
    assert (read.tables, read.codes) == ({}, codes)
    assert all(each.severity == "error" for each in read.findings)


@pytest.mark.parametrize(("written", "days"), [(30.0, 30), (False, None), (0, None), (None, None)])
def test_days_are_read_as_javascript_reads_them(written, days):
    assert read_calls(call(expirationDays=written)).tables["events_app"].retention_days == days


def test_empty_entries_say_nothing():
    users = entity("users", None, key("email", hidden=True, alias="", description=" ", hiddenPolicyTagLocation=""))
    column = read_calls(call(None, users)).tables["users_latest_app"].column("email")
    assert (column.hidden, column.description) == (True, None)


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["", "id", "users", "a.b", "\ud800", "view"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["keys", "enabled", "\ud800"]), inner),
    max_leaves=3,
)


@settings(max_examples=200)
@given(st.data())
def test_any_parameters_give_a_result_or_a_clean_error(data):
    link = key(
        "a", alias="b", hidden=True, foreignKeyTable="users", foreignKeyName="id", pastKeyNames=[], dataType="date"
    )
    users = entity("users", link, primaryKey="a", hidePrimaryKey=True, description="x", materialisation="table")
    parameters = call(users, enableAirbyteSource=True, airbyteConfig={"datasetName": "c"}, airbyteReconciliation={})
    target = data.draw(st.sampled_from([link, users, parameters, parameters["airbyteConfig"]]))
    target[data.draw(st.sampled_from(sorted(target)))] = data.draw(JSON)
    with contextlib.suppress(InputError):
        for table in read_calls(parameters).tables.values():
            assert all(column.policy_tag for column in table.leaves if column.hidden)
            assert str(table.ref).encode().count(b".") == 2
