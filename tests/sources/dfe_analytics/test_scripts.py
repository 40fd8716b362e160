"""Finding and running a repository's JavaScript."""

import json
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from governance.findings import InputError
from governance.sources.dfe_analytics import engine
from support.dfe_corpus import HIDDEN, SETTINGS, Read, call, entity, key, refusal
from support.paths import DOCS

PARAMETERS = json.dumps(call(entity("users", key("email", hidden=True))))
REQUIRE = 'const dfe = require("dfe-analytics-dataform");'
CALL = f"{REQUIRE} dfe({PARAMETERS});"
WRAPPER = f"{REQUIRE} module.exports = {{ build: (name) => dfe({{ ...{PARAMETERS}, eventSourceName: name }}) }};"


@pytest.fixture(autouse=True)
def _repository(write):
    write("workflow_settings.yaml", SETTINGS + "vars: {stage: test}\n")


@pytest.fixture
def short_limits(monkeypatch):
    monkeypatch.setattr(engine, "SECONDS_PER_SCRIPT", 0.1)
    monkeypatch.setattr(engine, "MEMORY_BYTES", 16 * 1024 * 1024)


def sources(read):
    return sorted(stream.name for stream in read.streams)


def refusal_codes():
    return [each.code.name for each in refusal(Read)]


def refusal_places():
    return [(str(each.at), each.code.name) for each in refusal(Read)]


def test_the_manuals_example_tags_what_it_says(write):
    page = (DOCS / "dfe-analytics.md").read_text("utf-8")
    write("definitions/analytics.js", page.partition("```js\n")[2].partition("```")[0])
    read = Read()
    assert set(read.tags("members_version_lending")) == set(read.tags("members_latest_lending")) == {"email"}
    values = {"new_value", "previous_value", "new_hidden_data.value", "previous_hidden_data.value"}
    assert set(read.tags("members_field_updates_lending")) == {"email", *values}
    assert not read.findings


@pytest.mark.parametrize("path", [".", "definitions", "definitions/app/events.js"])
def test_includes_modules_json_and_vars_are_found_from_any_path(write, path):
    write("includes/tags.js", f'module.exports = {{ hidden: "{HIDDEN}" }};')
    write("includes/schema/users.js", 'exports.users = {entityTableName: "users", keys: require("../../data/keys")};')
    write("data/keys.json", [key("role"), key("email", hidden=True)])
    write("definitions/app/name/index.js", "module.exports = dataform.projectConfig.vars.stage;")
    write(
        "definitions/app/events.js",
        f"""{REQUIRE}
        const {{ users }} = require("includes/schema/users");
        declare({{ name: "other" }});
        publish("report").config({{}}).query((ctx) => `SELECT * FROM ${{ctx.ref("other")}}`);
        const {{ dataFunctions }} = dfe({{
          eventSourceName: require("./name"), hiddenPolicyTagLocation: tags.hidden, dataSchema: [users],
          assertionDisableDuringDateRanges: [{{ fromDate: new Date(2024, 1, 1), toDate: new Date() }}],
        }});
        operate("tidy").queries(`SELECT ${{dataFunctions.eventDataExtract("data", "id")}}`);
        """,
    )
    read = Read(path)
    assert read.tags("users_latest_test") == {"email": HIDDEN}
    assert str(read.tables["users_latest_test"].declared_at) == "includes/schema/users.js:1"
    assert str(read.tables["users_latest_test"].column("email").declared_at) == "data/keys.json:6"
    assert read.tables["users_latest_test"].folder == "app"
    assert not read.findings


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("definitions/deep/er/two.js", 'analytics.build("two");'),
        ("definitions/two.js", 'require("../includes/analytics.js").build("two");'),
        ("definitions/two.js", 'globalThis["ana" + "lytics"].build("two");'),
        ("definitions/two.js", f'require("dfe-" + "analytics-dataform")({{...{PARAMETERS}, eventSourceName: "two"}});'),
        ("includes/eager.js", 'analytics.build("two");'),
        ("definitions/two.sqlx", 'config { type: "view" }\njs { if (true) { analytics.build("two"); } }\nSELECT "}"'),
        ("definitions/two.sqlx", 'SELECT ${analytics.build(which)} FROM ${ref("a")}\njs { const which = "two" }'),
        ("definitions/two.sqlx", "SELECT 'gs://bucket/*' -- it's ${ignored}\njs { analytics.build('two') // }\n}"),
    ],
)
def test_a_call_is_found_wherever_it_is_made(write, name, text):
    write("definitions/one.js", CALL)
    write("includes/analytics.js", WRAPPER)
    write(name, text)
    read = Read()
    assert (sources(read), read.codes) == (["app", "two"], [])


def test_the_package_may_be_installed_under_another_name(write):
    write("package.json", {"dependencies": {"events": "github:DFE-Digital/dfe-analytics-dataform#v2.5.3"}})
    write("definitions/one.js", f'require("events")({PARAMETERS});')
    assert sources(Read()) == ["app"]


def test_unrelated_files_do_not_break_the_run(write, short_limits):
    write("definitions/one.js", CALL)
    write("definitions/a.js", 'const history = require("another-package"); // Not dfe-analytics-dataform.')
    write("definitions/b.js", "for (;;) {}")
    write("definitions/c.js", "not JavaScript at all")
    write("definitions/d.sqlx", 'config { tags: ["dfe-analytics-dataform"] } js { throw 1 } SELECT ${broken(}')
    write("definitions/e.sqlx", "").write_bytes("SELECT '£'".encode("cp1252"))
    write("definitions/f.js", "").write_bytes("// £".encode("cp1252"))
    write("includes/data_functions.js", 'module.exports = require("dfe-analytics-dataform/includes/data_functions");')
    read = Read()
    assert (sources(read), read.codes) == (["app"], ["script-skipped"] * 4)


def test_a_link_gives_no_way_out_of_the_repository(write):
    outside = write("outside.json", {"word": "private"})
    write("repo/workflow_settings.yaml", SETTINGS)
    script = write("repo/definitions/a.js", f'{REQUIRE} throw require("./link.json").word')
    script.with_name("link.json").symlink_to(outside)
    (finding,) = refusal(Read, "repo")
    assert "outside the repository" in finding.message


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("definitions/two.js", 'missing();\nanalytics.build("two");'),
        ("definitions/two.js", 'missing();\nouter.go("two");'),
        ("definitions/two.js", 'import events from "dfe-analytics-dataform";'),
        ("definitions/two.js", 'globalThis["ana" + "lytics"].build("two"); for (;;) {}'),
        ("definitions/two.sqlx", 'js { missing();\nanalytics.build("two"); }'),
    ],
)
def test_a_file_that_may_hold_a_call_must_run(write, short_limits, name, text):
    write("definitions/one.js", CALL)
    write("includes/analytics.js", WRAPPER)
    write("includes/outer.js", "exports.go = (name) => analytics.build(name);")
    write(name, text)
    assert refusal_places() == [(f"{name}:1", "script-failed")]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("throw new Error('no such stage')", "no such stage"),
        ("throw 'text'", "text"),
        ("dfe({", "SyntaxError"),
        ("require('./absent')", "Cannot find module"),
        ("require('fs')", "other packages are not loaded"),
        ("try { require('shared-schema') } catch {}", "other packages are not loaded"),
        ("require('../../outside')", "out of the repository"),
        ("fetch('x')", "fetch is not defined"),
        ("for (;;) { try { for (;;) {} } catch {} }", "did not finish"),
        ("dfe({ get dataSchema() { for (;;) {} } })", "did not finish"),
        ("try { dfe({ get dataSchema() { throw 1 } }) } catch {}", "cannot be read"),
        ("/(a+)+$/.test('a'.repeat(64) + 'b')", "did not finish"),
        ("throw { toString() { for (;;) {} } }", "did not finish"),
        ("throw { toString() { throw { toString() { for (;;) {} } } } }", "cannot be shown"),
        ("Error.prototype.toString = InternalError.prototype.toString = () => { for (;;) {} }; for (;;) {}", "finish"),
        ("Error.prepareStackTrace = () => ({ toString() { for (;;) {} } }); for (;;) {}", "did not finish"),
        ("Object.defineProperty(Error.prototype, 'stack', { get() { for (;;) {} } }); for (;;) {}", "did not finish"),
        ("const loop = {}; loop.loop = loop; dfe(loop)", "circular"),
        ("(function again() { again() })()", "stack"),
        ("'x'.repeat(2 ** 28).split('')", "out of memory"),
        ("Object.prototype.toJSON = () => 1; dfe({})", "built-in objects"),
    ],
)
def test_a_script_that_fails_is_stopped_and_named(write, short_limits, script, cause):
    write("definitions/events.js", f"{REQUIRE}\n{script}")
    finding = refusal(Read)[0]
    assert cause in finding.message
    assert finding.code.name == "limit-exceeded" or finding.at.file == "definitions/events.js"


def test_many_slow_scripts_are_bounded_together(write, short_limits, monkeypatch):
    monkeypatch.setattr(engine, "SECONDS_IN_ALL", 0.15)
    for number in range(50):
        write(f"definitions/{number}.js", "for (;;) {}")
    assert refusal_codes() == ["limit-exceeded"]


def test_a_script_that_the_engine_has_not_stopped_is_given_up_by_the_clock(write, short_limits, monkeypatch):
    monkeypatch.setattr(engine, "SECONDS_BY_THE_CLOCK", 0.01)
    write("definitions/slow.js", f"{REQUIRE}\nfor (;;) {{}}")
    before = set(threading.enumerate())
    assert refusal_codes() == ["limit-exceeded"]
    for abandoned in set(threading.enumerate()) - before:
        abandoned.join(10)  # Its processor time would count against the next test's scripts.


def test_a_fault_in_an_include_is_reported_there_once(write):
    write("includes/schema.js", "const keys = [];\n\nkeys.first.name;")
    write("definitions/events.js", f"{REQUIRE}\ndfe(schema);")
    assert refusal_places() == [("includes/schema.js:3", "script-failed")]


@pytest.mark.parametrize(
    "built",
    [
        'Object.assign(Object.create({ hidden: true }), { keyName: "email" })',
        'new (class { keyName = "email"; get hidden() { return true } })()',
    ],
)
def test_an_inherited_flag_counts_as_it_does_in_the_package(write, built):
    write("definitions/a.js", f"{REQUIRE} const p = {PARAMETERS}; p.dataSchema[0].keys = [{built}]; dfe(p);")
    assert Read().tags("users_latest_app") == {"email": HIDDEN}


def test_a_function_is_not_a_flag(write):
    write("definitions/a.js", CALL.replace("true", "() => true"))
    assert "hidden must be true or false" in refusal(Read)[0].message


@pytest.mark.parametrize("text", [None, 'publish("report");', f"// {CALL}"])
def test_a_repository_with_no_call_is_an_error(write, text):
    if text:
        write("definitions/a.js", text)
    assert refusal_codes() == ["call-missing"]


def test_a_call_that_a_variable_switches_off_is_reported(write):
    write("definitions/one.js", CALL)
    write(
        "definitions/two.js",
        f'{REQUIRE} if (dataform.projectConfig.vars.stage == "live") dfe({{eventSourceName: "two"}})',
    )
    assert [(each.code.name, each.severity) for each in Read().findings] == [("call-inactive", "error")]
    assert sources(Read(vars={"stage": "live"})) == ["app", "two"]


def test_a_call_that_is_not_reached_is_left_to_the_resolver_if_the_source_hides_nothing(write):
    write("definitions/one.js", f'{REQUIRE} dfe({{eventSourceName: "one"}})')
    write("definitions/two.js", f'{REQUIRE} if (false) dfe({{eventSourceName: "two"}})')
    write("definitions/three.js", f'{REQUIRE} publish("report").query(dfe.toString())')
    read = Read()
    assert (read.codes, [each.at.file for each in read.declared.unseen]) == ([], ["definitions/two.js"])


def test_tables_and_columns_know_their_lines(write):
    write(
        "definitions/events.js",
        f"""\
        {REQUIRE}
        const secret = (keyName) => ({{ keyName, hidden: true }});
        const town = {{ keyName: 'town' }};
        dfe({{
          eventSourceName: "app", hiddenPolicyTagLocation: "{HIDDEN}",
          dataSchema: [
            // {{ entityTableName: "users", keys: [{{ keyName: "email" }}] }},
            {{ entityTableName: "staff", description: "A }} brace", keys: [{{ keyName: "email" }}] }},
            {{ keys: [
                {{ keyName: "email" }},
                {{ keyName: `email`, alias: "login" }},
                secret("phone"),
                town,
              ],
              "entityTableName": "users" }},
          ],
        }});
        """,
    )
    read = Read()
    users = read.tables["users_latest_app"]
    lines = {column.path: column.declared_at.line for column in users.leaves}
    assert lines == {"id": 15, "email": 10, "login": 11, "phone": 12, "town": 3}
    assert read.tables["events_app"].declared_at.line == 5


def test_a_byte_order_mark_and_windows_line_ends_change_nothing(write):
    script = f"{REQUIRE}\n// café\ndfe({json.dumps(json.loads(PARAMETERS), indent=1)})"
    path = write("definitions/events.js", script)
    clean = Read().tables
    path.write_bytes(script.replace("\n", "\r\n").encode("utf-8-sig"))
    assert Read().tables == clean
    path.write_bytes(script.encode("cp1252"))
    assert refusal_places() == [("definitions/events.js:2", "file-unreadable")]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "acme_eu.dataform_dev.pr_events_app"),
        ({"project": "other", "dataset": "marts"}, "other.marts.pr_events_app"),
        ({"dataset": "marts", "dataset_suffix": "live"}, "acme_eu.marts_live.pr_events_app"),
        ({"project_suffix": "", "dataset_suffix": "", "table_prefix": ""}, "acme.dataform.events_app"),
    ],
)
@pytest.mark.parametrize("legacy", [False, True])
def test_the_output_location_follows_the_settings_and_overrides(write, legacy, settings, expected):
    path = write("workflow_settings.yaml", SETTINGS + "projectSuffix: eu\ndatasetSuffix: dev\nnamePrefix: pr\n")
    if legacy:
        path.unlink()
        suffixes = {"databaseSuffix": "eu", "schemaSuffix": "dev", "tablePrefix": "pr"}
        write("dataform.json", {"defaultDatabase": "acme", "defaultSchema": "dataform", **suffixes})
    write("definitions/events.js", CALL)
    (stream,) = Read(**settings).streams
    assert str(stream.outputs[0]) == expected
    assert str(stream.table) == f"{settings.get('project', 'acme')}.raw.events"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("defaultProject: acme", "gives the dataset"),
        ("defaultProject: acme\ndefaultDataset: acme.dataform", "BigQuery allows no"),
        ("- acme", "keys with values"),
        (SETTINGS + "vars: {live: true}", "must be text"),
        (SETTINGS + "datasetSuffix: 2024", "must be text"),
    ],
)
def test_bad_settings_are_refused(write, settings, cause):
    write("workflow_settings.yaml", settings)
    write("definitions/events.js", CALL)
    assert cause in refusal(Read)[0].message


def test_a_missing_path_is_named():
    assert refusal(Read, "pipeline")[0].message == "pipeline does not exist."


PIECES = [*"{}[]()'\"`\\\n\r:,/\0\u2028", "/*", "//", "--", "${", "js {", "config {", "keyName", CALL, REQUIRE]


@given(st.lists(st.sampled_from(PIECES), max_size=10), st.sampled_from(["js", "sqlx"]))
def test_any_text_gives_a_result_or_a_clean_error(write, pieces, suffix):
    path = write(f"definitions/any.{suffix}", "".join(pieces))
    try:
        assert sources(Read()) == ["app"]
    except InputError as error:
        assert all(finding.at for finding in error.findings)
    finally:
        path.unlink()
