import pytest
from hypothesis import given, strategies

from governance.checks.personal_data import PersonalData
from governance.config import Config
from governance.model import (
    ColumnRef,
    ColumnSource,
    Decision,
    Location,
    ResolvedColumn,
    ResolvedTable,
    TableRef,
    by_key,
)
from governance.report.waivers import Waivers
from governance.resolve.cache import Cache
from support.checking import NEW_KEY_LINE, places, write_dfe_project
from support.pipelines import manifest, model

BIRTH = '{keyName: "date_of_birth", dataType: "date"},'


def ref(number):
    return TableRef("acme", "marts", f"people_{number}")


def flagged(*columns_of_each_table):
    tables = [
        ResolvedTable(ref(number), columns=by_key(columns)) for number, columns in enumerate(columns_of_each_table)
    ]
    return list(PersonalData({table.ref: table for table in tables}, Config(), Cache()).findings(Waivers(Config())))


def email(line, *sources, **more):
    sources = tuple(ColumnSource(ColumnRef(ref(number), "Email"), "copied") for number in sources)
    return [ResolvedColumn("email", declared_at=Location("models.yml", line), sources=sources, **more)]


def test_a_new_key_is_flagged_once_at_its_line(run, write):
    write_dfe_project(write, BIRTH)
    outcome = run("check", "--format", "json")
    assert places(outcome, "untagged-pii") == [("definitions/analytics.js", NEW_KEY_LINE)]
    (finding,) = outcome.findings("untagged-pii")
    assert (finding["table"], finding["column"]) == ("acme.dataform.members_latest_app", "date_of_birth")
    assert (finding["category"], finding["confidence"], finding["severity"]) == ("birth", "high", "warning")
    assert "2 more tables" in finding["message"]


@pytest.mark.parametrize(
    ("key", "config"),
    [
        (BIRTH.replace("}", ", hidden: true}"), ""),
        (BIRTH, "tables: [{match: members_*, columns: {Date_Of_Birth: {not_pii: Of a pet.}}}]"),
        (BIRTH, "tables: [{match: members_*, columns: {date_of_birth: {policy_tag: Personal/Hidden}}}]"),
    ],
)
def test_hiding_or_exempting_it_clears_the_finding(run, write, key, config):
    write_dfe_project(write, key, config)
    assert "untagged-pii" not in run("check", "--format", "json").codes


def test_hiding_one_copy_leaves_the_others_flagged(run, write):
    write_dfe_project(write, BIRTH, "tables: [{match: '*_latest_*', columns: {date_of_birth: {policy_tag: A/B}}}]")
    (finding,) = run("check", "--format", "json").findings("untagged-pii")
    assert finding["table"] == "acme.dataform.members_version_app"


def test_a_waiver_for_one_copy_does_not_silence_the_others(run, write):
    write_dfe_project(write, BIRTH, "findings: {waive: [{code: untagged-pii, table: '*_latest_*', reason: Locked.}]}")
    outcome = run("check", "--format", "json")
    assert [each["table"] for each in outcome.findings("untagged-pii")] == ["acme.dataform.members_version_app"]
    assert [each["table"] for each in outcome.json["waived"]] == ["acme.dataform.members_latest_app"]


@pytest.mark.parametrize(
    ("record", "field", "warns"),
    [
        ({}, {}, True),
        ({"hidden": True}, {}, False),
        ({"not_pii": "Of a shop."}, {}, False),
        ({"hidden": True}, {"hidden": False}, True),
    ],
)
def test_what_is_said_of_a_record_holds_for_a_field_with_no_setting_of_its_own(run, write, record, field, warns):
    columns = {"home": record, "home.contact.email": {"description": "Where we write.", **field}}
    write("governance.yaml", {"policy_tags": {"hidden": "A/B"}, "tables": [{"match": "p.d.t", "columns": columns}]})
    assert ("untagged-pii" in run("check", "--format", "json").codes) is warns


@pytest.mark.parametrize(
    ("declared", "path", "category"),
    [
        ({"email": {"meta": {"pii": True}}}, "email", "email"),
        ({"home": {"meta": {"pii": True}}, "home.c7": {}}, "home.c7", "other"),
    ],
)
def test_check_and_scan_give_a_marked_column_one_verdict(estate, write, declared, path, category):
    columns = {"email": "STRING"} if path == "email" else {"home": "STRUCT<c7 STRING>"}
    estate.bigquery.create_table("acme.marts.things", columns)
    write("manifest.json", manifest(model("things", declared)))
    estate.configure(sources=[{"type": "dbt", "path": "manifest.json"}])
    for command in (["check"], ["scan", "acme"]):
        (finding,) = estate.run(*command).findings("untagged-pii")
        assert (finding["column"], finding["category"], finding["confidence"]) == (path, category, "high")
        assert "its meta has pii" in finding["message"]


def test_a_marked_record_with_no_declared_field_is_flagged_itself():
    record = ResolvedColumn("home", type="STRUCT", declared_at=Location("models.yml", 1), pii_marker="its meta has pii")
    assert [finding.column for finding in flagged([record])] == ["home"]


def test_a_view_that_reads_a_protected_column_is_protected():
    assert flagged(email(1, decision=Decision(protected_upstream=True))) == []


def test_columns_in_one_file_with_no_known_line_are_not_taken_for_one():
    assert len(flagged(email(None), email(None))) == 2


def test_a_chain_of_copies_is_flagged_where_it_starts():
    (finding,) = flagged(email(30, 1), email(20, 2), email(10))
    assert finding.at.line == 10


@given(strategies.lists(strategies.lists(strategies.integers(0, 5), max_size=2), min_size=6, max_size=6))
def test_whatever_the_lineage_each_column_is_flagged_or_made_from_one_that_is(sources):
    named = {finding.at.line - 1 for finding in flagged(*(email(line, *each) for line, each in enumerate(sources, 1)))}
    for _ in sources:
        named |= {number for number, each in enumerate(sources) if named & set(each)}
    assert named == set(range(6))
