"""The inventory: each column's status, its origins, and what the statement cannot vouch for."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from governance import api
from support.estate import COLUMNS, HIDE_EMAIL, PEOPLE, action, rule
from support.pipelines import manifest, model

HIDDEN = {"match": PEOPLE, "columns": HIDE_EMAIL}
COPY, FURTHER = "acme.marts.copy", "acme.marts.further"
TEXT = {"x": "STRING"}


def short(place):
    return f"{place['table'].rpartition('.')[2]}.{place['column']}"


def listed(result):
    return {short(each): each for each in result.json["columns"]}


def statuses(result):
    return result.status, {name: each["status"] for name, each in listed(result).items()}


def build(estate, tables, *rules, views=None, **settings):
    """People, and models whose one column is x."""
    estate.people()
    estate.pipeline(tables, views=views, declarations=[PEOPLE])
    estate.configure(*rules, **settings)
    for name in tables:
        estate.bigquery.create_table(name, TEXT)
    for name, query in (views or {}).items():
        estate.bigquery.create_table(name, TEXT, view={"query": query})


def copying(expression="email", source=PEOPLE):
    return f"SELECT {expression} AS x FROM `{source}`"


def waiving(code, **where):
    return {"waive": [{"code": code, "reason": "Looked into.", **where}]}


def test_it_only_reads_and_fails_until_every_copy_is_tagged(estate):
    build(estate, {COPY: copying(), "acme.marts.towns": copying("town")}, HIDDEN)
    started = datetime.now(UTC).replace(microsecond=0)
    before = estate.run("inventory")
    assert statuses(before) == (1, {"people.email": "readable", "copy.x": "readable"})
    assert estate.calls.writes == []
    assert started <= datetime.fromisoformat(before.json["as_of"]) <= datetime.now(UTC)

    estate.run("sync")
    after = estate.run("inventory")
    assert statuses(after) == (0, {"people.email": "protected", "copy.x": "protected"})
    origin = {"table": PEOPLE, "column": "email"}
    copy = listed(after)["copy.x"]
    assert (copy["tag"], copy["origins"], copy["is_origin"]) == ("Personal data/Hidden", [origin], False)
    assert copy["sources"] == [origin | {"use": "copied"}]

    estate.bigquery.rebuild(COPY)
    assert statuses(estate.run("inventory")) == (1, {"people.email": "protected", "copy.x": "readable"})


def test_a_column_made_of_two_hidden_ones_has_both_origins(estate):
    tables = {COPY: copying("CONCAT(email, town, id)"), FURTHER: copying("x", COPY)}
    build(estate, tables, HIDDEN, rule(PEOPLE, "town", hidden=True))
    origins = listed(estate.run("inventory"))["further.x"]["origins"]
    assert list(map(short, origins)) == ["people.email", "people.town"]


def test_a_value_in_a_cycle_starts_where_it_is_declared(estate):
    build(estate, {COPY: copying("x", FURTHER), FURTHER: copying("x", COPY)}, rule(FURTHER, "x", hidden=True))
    columns = listed(estate.run("inventory"))
    assert [short(each["origins"][0]) for each in columns.values()] == ["further.x", "further.x"]


def test_a_tag_that_is_not_enforced_protects_nothing_whoever_set_it(estate):
    draft = estate.sandbox.policy_tags.create_tag("Draft/Hidden", enforced=False)
    estate.people(tags={"email": draft, "town": draft, "id": estate.other_tag})
    estate.configure(rule(PEOPLE, policy_tag=draft))
    result = estate.run("inventory")
    assert statuses(result) == (1, {"people.email": "readable", "people.town": "readable", "people.id": "protected"})
    assert result.codes == ["tag-unenforced", "tag-unenforced"]

    estate.configure(rule(PEOPLE, policy_tag=draft), rule(PEOPLE, "town", not_pii="The tag only classifies it."))
    assert statuses(estate.run("inventory"))[1] == statuses(result)[1] | {"people.town": "exempt"}


def test_a_tag_that_cannot_be_looked_up_is_not_taken_on_trust(estate):
    estate.people(tags={"email": estate.tag})
    estate.configure(HIDDEN)
    estate.faults.deny("datacatalog.taxonomies.get")
    assert statuses(estate.run("inventory")) == (3, {"people.email": "unknown"})


def test_a_governance_tag_protects_only_once_a_data_policy_names_it(estate):
    marks = {"dataGovernanceTags": {"acme/pii": "high"}}
    estate.people([{"name": "email", "type": "STRING", "dataGovernanceTagsInfo": marks}])
    estate.configure(HIDDEN)
    assert statuses(estate.run("inventory")) == (1, {"people.email": "readable"})
    estate.run("sync")
    assert statuses(estate.run("inventory")) == (1, {"people.email": "unknown"})
    estate.sandbox.data_policies.on_governance_tag("acme/pii", "high")
    assert statuses(estate.run("inventory")) == (0, {"people.email": "protected"})


def test_a_column_that_is_declared_visible_is_an_origin_while_it_has_its_tag(estate):
    build(estate, {COPY: copying()}, rule(PEOPLE, hidden=False))
    estate.people(tags={"email": estate.tag})
    assert statuses(estate.run("inventory")) == (1, {"people.email": "protected", "copy.x": "readable"})


def test_another_tag_than_the_declared_one_is_stated_and_fails_as_in_a_plan(estate):
    estate.people(tags={"email": estate.other_tag})
    estate.configure(HIDDEN)
    result = estate.run("inventory")
    assert (result.status, result.codes) == (1, ["untag-refused"])
    assert listed(result)["people.email"]["tag"] == "Finance/Restricted"


def test_a_bare_origin_and_its_other_copies_are_readable_until_each_is_waived(estate):
    tables, hide = {COPY: copying(), "acme.marts.other": copying()}, rule(COPY, "x", hidden=True)
    build(estate, tables, hide)
    estate.run("sync")
    bare = {"people.email": "readable", "other.x": "readable", "copy.x": "protected"}
    result = estate.run("inventory")
    assert statuses(result) == (1, bare)
    assert {short(each["origins"][0]) for each in result.json["columns"]} == {"people.email"}

    estate.configure(hide, findings=waiving("origin-exposed", table="crm.*"))
    result = estate.run("inventory")
    assert statuses(result) == (1, {"people.email": "exempt", "other.x": "readable", "copy.x": "protected"})
    origin = listed(result)["people.email"]
    assert (origin["exemption"], origin["reason"]) == ("waiver", "Looked into.")

    estate.configure(hide, findings=waiving("origin-exposed"))
    assert estate.run("inventory").status == 0
    estate.configure(hide, findings={"severity": {"origin-exposed": "off", "column-readable": "off"}})
    assert statuses(estate.run("inventory")) == (1, bare)


def test_a_view_is_as_safe_as_the_least_safe_column_that_it_shows(estate):
    views = {COPY: copying("email || town"), FURTHER: copying("x", COPY)}
    build(estate, {}, HIDDEN, rule(PEOPLE, "town", hidden=True), views=views)
    estate.people(tags={"email": estate.tag})
    assert statuses(estate.run("inventory"))[1]["further.x"] == "readable"
    estate.run("sync")
    status, columns = statuses(estate.run("inventory"))
    assert (status, columns["copy.x"], columns["further.x"]) == (0, "protected", "protected")


def test_a_hidden_column_of_a_view_over_a_bare_one_is_readable(estate):
    build(estate, {}, rule(COPY, "x", hidden=True), views={COPY: copying()})
    assert statuses(estate.run("inventory")) == (1, {"copy.x": "readable"})


def test_an_exemption_by_a_glob_does_not_cover_a_bare_origin(estate):
    build(estate, {COPY: copying()}, rule(COPY, "x", hidden=True), rule("crm.*", not_pii="Shared inboxes."))
    estate.run("sync")
    assert statuses(estate.run("inventory")) == (1, {"people.email": "readable", "copy.x": "protected"})


def test_an_external_table_is_readable(estate):
    estate.people(externalDataConfiguration={"sourceUris": ["gs://drop/*.csv"], "sourceFormat": "CSV"})
    estate.configure(HIDDEN)
    column = listed(estate.run("inventory"))["people.email"]
    assert (column["status"], column["reason"]) == ("readable", "An external table cannot hold a tag.")


def test_a_table_that_cannot_be_read_is_unknown_and_so_is_a_view_of_it(estate):
    build(estate, {COPY: copying()}, HIDDEN, views={FURTHER: copying("x", COPY)})
    estate.run("sync")
    estate.faults.deny("bigquery.tables.get", COPY)
    result = estate.run("inventory")
    assert statuses(result) == (3, {"people.email": "protected", "copy.x": "unknown", "further.x": "unknown"})
    assert (result.json["blind_spots"][0]["code"], result.json["blind_spots"][0]["table"]) == (
        "permission-denied",
        COPY,
    )


def test_a_table_that_is_not_built_holds_nothing_but_values_are_followed_through_it(estate):
    build(estate, {COPY: copying(), FURTHER: copying("x", COPY)}, HIDDEN)
    estate.bigquery.drop(COPY)
    estate.run("sync")
    result = estate.run("inventory")
    assert statuses(result) == (0, {"people.email": "protected", "further.x": "protected"})
    assert list(map(short, result.json["absent_columns"])) == ["copy.x"]
    assert list(map(short, listed(result)["further.x"]["origins"])) == ["people.email"]
    assert "Not covered: 1 table not in BigQuery." in [each["message"] for each in result.json["blind_spots"]]


def test_a_pipeline_that_is_nowhere_to_be_found_does_not_pass(estate):
    build(estate, {COPY: copying()}, HIDDEN)
    estate.run("sync")
    estate.bigquery.drop(COPY)
    result = estate.run("inventory")
    assert (result.status, result.json["blind_spots"][0]["code"]) == (1, "dataset-empty")


def test_a_misspelt_hidden_column_is_unknown(estate):
    estate.people()
    estate.configure(rule(PEOPLE, "emial", hidden=True))
    assert statuses(estate.run("inventory")) == (1, {"people.emial": "unknown"})


def test_exemptions_come_with_their_reasons_and_end_the_flow(estate):
    tables = {
        COPY: copying("SPLIT(email, '@')[1]"),
        FURTHER: copying("x", COPY),
        "acme.marts.ids": copying("MD5(email)"),
    }
    build(estate, tables, HIDDEN, rule(COPY, "x", not_pii="Only the domain."), lineage={"exempt_hashes": "Salted."})
    estate.run("sync")
    result = estate.run("inventory")
    assert statuses(result) == (0, {"people.email": "protected", "copy.x": "exempt", "ids.x": "exempt"})
    exempt = [listed(result)[name] for name in ("copy.x", "ids.x")]
    assert [(each["exemption"], each["reason"], short(each["origins"][0])) for each in exempt] == [
        ("not_pii", "Only the domain.", "people.email"),
        ("exempt_hashes", "Salted.", "people.email"),
    ]


@pytest.mark.parametrize(
    ("findings", "status", "waiver"),
    [
        ({}, 1, None),
        ({"severity": {"lineage-unknown": "off"}}, 1, None),
        ({"severity": {"lineage-unknown": "warning"}}, 1, None),
        (waiving("lineage-unknown", table="copy"), 0, "Looked into."),
    ],
)
def test_only_a_waiver_settles_what_cannot_be_traced_and_it_holds_downstream(estate, findings, status, waiver):
    untraced = f"SELECT * FROM ML.PREDICT(MODEL m.churn, TABLE `{PEOPLE}`)"
    build(estate, {COPY: untraced, FURTHER: copying("x", COPY)}, HIDDEN, findings=findings)
    estate.run("sync")
    result = estate.run("inventory")
    assert statuses(result) == (status, {"people.email": "protected", "copy.x": "unknown", "further.x": "unknown"})
    assert [listed(result)[name]["waiver"] for name in ("copy.x", "further.x")] == [waiver, waiver]
    assert list(map(short, listed(result)["further.x"]["origins"])) == ["people.email"]
    spot = result.json["blind_spots"][0]
    assert (spot["code"], spot["waiver"], spot["needs_action"]) == ("lineage-unknown", waiver, not waiver)


@pytest.mark.parametrize(
    "script",
    [
        f"INSERT `{COPY}` SELECT * FROM ML.PREDICT(MODEL m.churn, TABLE `{PEOPLE}`)",
        f"INSERT `{COPY}` {copying('town')}; EXECUTE IMMEDIATE (SELECT MIN(email) FROM `{PEOPLE}`)",
    ],
)
def test_the_waivers_that_let_a_plan_pass_settle_a_scripts_target(estate, script):
    estate.people(tags={"email": estate.tag})
    estate.bigquery.create_table(COPY, TEXT)
    estate.pipeline(declarations=[PEOPLE], operations=[action("acme.marts.job", queries=[script])])
    estate.configure(HIDDEN)
    found = estate.run("plan").json["findings"]
    assert statuses(estate.run("inventory")) == (1, {"people.email": "protected", "copy.x": "unknown"})
    waivers = [{"code": each["code"], "table": each["table"], "reason": "Looked into."} for each in found]
    estate.configure(HIDDEN, findings={"waive": waivers})
    assert (estate.run("plan").status, estate.run("inventory").status) == (0, 0)


def test_an_export_is_a_blind_spot_whatever_its_severity(estate):
    export = f"EXPORT DATA OPTIONS (uri = 'gs://out/*.csv') AS {copying()}"
    estate.people(tags={"email": estate.tag})
    estate.pipeline(declarations=[PEOPLE], operations=[action("acme.marts.job", queries=[export])])
    estate.configure(HIDDEN, findings={"severity": {"lineage-export": "off"}})
    result = estate.run("inventory")
    assert (result.status, result.json["blind_spots"][0]["code"]) == (1, "lineage-export")


def test_where_nothing_is_hidden_nothing_is_unknown(estate):
    build(estate, {COPY: copying("x", "acme.elsewhere.gone")})
    assert statuses(estate.run("inventory")) == (0, {})


def test_hidden_columns_on_another_platform_are_unknown(estate, write):
    write("manifest.json", manifest(model("people", {"email": {"meta": {"hidden": True}}}), adapter="snowflake"))
    sources = [{"type": "dbt", "path": "manifest.json"}]
    estate.configure(sources=sources)
    assert statuses(estate.run("inventory")) == (1, {"people.email": "unknown"})
    estate.configure(sources=sources, findings=waiving("other-platform"))
    assert statuses(estate.run("inventory")) == (0, {"people.email": "unknown"})


def test_shards_are_listed_one_by_one_and_are_one_origin(estate):
    family = "acme.web.hits_*"
    estate.pipeline({COPY: copying(source=family)}, declarations=[family])
    estate.configure(rule(family, hidden=True))
    estate.bigquery.create_table(COPY, TEXT, tags={"x": estate.tag})
    estate.bigquery.create_table("acme.web.hits_20260101", COLUMNS, tags={"email": estate.tag})
    estate.bigquery.create_table("acme.web.hits_20260102", COLUMNS)
    result = estate.run("inventory")
    expected = {"hits_20260102.email": "readable", "hits_20260101.email": "protected", "copy.x": "protected"}
    assert statuses(result) == (1, expected)
    assert listed(result)["copy.x"]["origins"] == [{"table": family, "column": "email"}]


def test_a_dfe_analytics_field_starts_where_it_gets_a_column_and_an_array_in_the_events(estate, write):
    entity = {"entityTableName": "users", "keys": [{"keyName": "email", "hidden": True}]}
    write("calls.json", [{"eventSourceName": "app", "dataSchema": [entity]}])
    estate.configure(sources=[{"type": "dfe-analytics", "path": "calls.json", "project": "acme", "dataset": "out"}])
    origins = {short(each): each["origins"] for each in estate.run("inventory").json["absent_columns"]}
    assert list(map(short, origins["users_latest_app.email"])) == ["users_version_app.email"]
    assert list(map(short, origins["app_entity_field_updates.new_hidden_data.value"])) == ["events.hidden_data.value"]


def test_a_selection_is_stated_and_takes_in_what_it_reads(estate):
    build(estate, {COPY: copying(), FURTHER: copying()}, HIDDEN, environments={"prod": {"datasets": ["acme.*"]}})
    result = estate.run("inventory", "--select", "copy", "--env", "prod")
    assert list(listed(result)) == ["people.email", "copy.x"]
    assert (result.json["environment"], result.json["select"]) == ("prod", ["copy"])
    assert "Not covered: 2 tables not selected." in [each["message"] for each in result.json["blind_spots"]]


def test_the_output_files_name_gives_its_format(estate):
    build(estate, {}, HIDDEN)
    report = api.inventory(out="reports/today.json")
    assert json.loads(Path("reports/today.json").read_text())["columns"] == report.data["columns"] != []
    for name in ("today.pdf", "graph.json"):
        refused = estate.run("inventory", "--out", name)
        assert (refused.status, refused.codes, list(estate.calls)) == (2, ["bad-usage"], [])
