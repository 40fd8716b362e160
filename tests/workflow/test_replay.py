"""Saved plans, journals and rollback, and the guard on mass removal."""

import json
from pathlib import Path

import pytest

from support.estate import HIDE_EMAIL, PEOPLE, foreign_key

TOWNS = "acme.crm.towns"
EVERYTHING = {
    "match": PEOPLE,
    "description": "People.",
    "owner": "sales",
    "primary_key": "id",
    "foreign_keys": [foreign_key("town", TOWNS)],
    "columns": {"email": {"hidden": True, "description": "Email."}},
}


def metadata(estate):
    resources = [estate.bigquery.resource(name) for name in (PEOPLE, TOWNS)]
    return [
        {key: value for key, value in each.items() if value and key not in ("etag", "lastModifiedTime")}
        for each in resources
    ]


@pytest.fixture
def ready(estate):
    estate.people(description="Old words.", labels={"governance_catalogue": "true"})
    estate.bigquery.create_table(TOWNS, {"id": "STRING"})
    estate.configure(EVERYTHING, {"match": TOWNS, "primary_key": "id"})
    return estate


def test_rollback_restores_every_kind_of_value_and_can_itself_be_undone(ready):
    before = metadata(ready)
    journal = ready.run("sync").json["journal"]
    after = metadata(ready)
    preview = ready.run("rollback", journal, "--dry-run", "--allow-untag")
    assert (preview.status, len(preview.json["changes"]), ready.calls.writes) == (1, 8, [])
    undone = ready.run("rollback", journal, "--allow-untag")
    assert (undone.status, metadata(ready)) == (0, before)
    assert undone.json["coverage"][0].startswith("Took the tag from 1 column.")
    assert (ready.run("rollback", journal, "--allow-untag").codes, ready.calls.writes) == ([], [])
    assert (ready.run("rollback", undone.json["journal"]).status, metadata(ready)) == (0, after)


def test_rollback_keeps_tags_and_whatever_has_changed_since(ready):
    journal = ready.run("sync").json["journal"]
    ready.describe_column("email", "A person's words.")
    result = ready.run("rollback", journal)
    assert sorted(result.codes) == ["rollback-skipped", "untag-refused"]
    assert ready.field("email")["description"] == "A person's words."
    assert ready.bigquery.tags(PEOPLE) == {"email": ready.tag}
    assert ready.bigquery.resource(PEOPLE)["description"] == "Old words."


def test_rollback_returns_to_what_a_rival_wrote_just_before_us(ready):
    ready.faults.before(
        lambda _: ready.bigquery.edit(PEOPLE, {"description": "Rival."}), "tables.patch", PEOPLE, times=1
    )
    ready.run("rollback", ready.run("sync").json["journal"])
    assert ready.bigquery.resource(PEOPLE)["description"] == "Rival."


def test_rollback_leaves_a_value_that_we_failed_to_write_and_someone_else_did(ready):
    ready.faults.fail("quotaExceeded", "tables.patch", PEOPLE, times=None)
    journal = ready.run("sync").json["journal"]
    ready.faults.clear()
    ready.bigquery.edit(PEOPLE, {"description": "People."})
    ready.run("rollback", journal)
    assert ready.bigquery.resource(PEOPLE)["description"] == "People."


def test_a_run_that_changes_nothing_leaves_no_journal(ready):
    ready.run("sync")
    assert ready.run("sync").json["journal"] is None
    assert len(list(Path(".governance/journals").iterdir())) == 1


def test_without_a_journal_only_protection_is_applied(ready, write):
    result = ready.run("sync", "--journal-dir", write("a-file", "") / "journals")
    assert (result.status, result.codes) == (1, ["journal-unwritable"])
    assert ready.bigquery.tags(PEOPLE) == {"email": ready.tag}
    assert ready.bigquery.resource(PEOPLE)["description"] == "Old words."


def test_a_saved_plan_needs_no_config_and_does_what_it_showed(ready):
    shown = ready.run("plan", "--out", "plan.json").json["changes"]
    config = Path("governance.yaml").rename("elsewhere.yaml")
    result = ready.run("apply", "plan.json")
    assert result.status == 0
    assert sorted(map(json.dumps, result.json["changes"])) == sorted(map(json.dumps, shown))
    assert ready.run("plan", "--config", config).status == 0
    assert (ready.run("apply", "plan.json").status, ready.calls.writes) == (0, [])


def test_a_saved_plan_does_nothing_that_its_reviewer_did_not_see(ready):
    ready.run("plan", "--out", "plan.json")
    ready.bigquery.edit(PEOPLE, {"description": "Newer words."})
    ready.configure({**EVERYTHING, "catalogue": True, "columns": {"town": {"hidden": True}}})
    result = ready.run("apply", "plan.json")
    assert (result.status, result.codes) == (1, ["plan-stale"])
    assert ready.bigquery.resource(PEOPLE)["description"] == "Newer words."
    assert ready.bigquery.tags(PEOPLE) == {"email": ready.tag}


def test_a_saved_plan_fails_if_a_table_that_it_had_no_need_to_touch_has_lost_its_tags(ready):
    ready.run("sync")
    ready.run("plan", "--out", "plan.json")
    ready.bigquery.rebuild(PEOPLE)
    result = ready.run("apply", "plan.json")
    assert (result.status, result.codes, ready.calls.writes) == (1, ["hidden-column-exposed"], [])


def test_a_saved_plan_keeps_the_errors_that_it_was_made_with(ready):
    ready.configure(EVERYTHING, {"match": "nobody_*", "columns": HIDE_EMAIL})
    ready.run("plan", "--out", "plan.json")
    result = ready.run("apply", "plan.json")
    assert (result.status, result.codes) == (1, ["rule-unmatched"])


def test_a_saved_removal_takes_allow_untag_again(estate):
    estate.people(tags={"email": estate.tag})
    estate.configure({"match": PEOPLE, "columns": {"email": {"hidden": False}}})
    estate.run("plan", "--allow-untag", "--out", "plan.json")
    assert (estate.run("apply", "plan.json").codes, estate.calls.writes) == (["untag-refused"], [])
    assert (estate.run("apply", "plan.json", "--allow-untag").status, estate.bigquery.tags(PEOPLE)) == (0, {})


def owned(estate, names):
    return sum("governance_owner" in estate.bigquery.resource(name).get("labels", {}) for name in names)


@pytest.mark.parametrize(("leaving", "held_back"), [(12, False), (13, True), (40, True)])
def test_removing_much_at_once_waits_for_consent_while_protection_is_still_added(estate, leaving, held_back):
    names = estate.many(40)
    estate.configure(*({"match": name, "owner": "sales"} for name in names))
    estate.run("sync")
    staying = ({"match": name, "owner": "sales"} for name in names[leaving:])
    described = ({"match": name, "description": "People.", "columns": HIDE_EMAIL} for name in names)
    estate.configure(*described, *staying)
    result = estate.run("sync")
    assert (result.status, result.codes) == ((1, ["mass-removal"]) if held_back else (0, []))
    assert owned(estate, names) == (40 if held_back else 40 - leaving)
    assert all(estate.bigquery.tags(name) for name in names)
    assert (estate.run("sync", "--allow-mass-removal").status, owned(estate, names)) == (0, 40 - leaving)


def test_allow_untag_alone_does_not_remove_tags_wholesale(estate):
    names = estate.many(12)
    estate.configure(*({"match": name, "columns": HIDE_EMAIL} for name in names))
    estate.run("sync")
    estate.configure(*({"match": name, "columns": {"email": {"hidden": False}}} for name in names))
    assert (estate.run("sync", "--allow-untag").codes, estate.calls.writes) == (["mass-removal"], [])


@pytest.mark.parametrize(
    ("change_world", "codes"),
    [
        (lambda estate: estate.sandbox.policy_tags.delete(estate.tag), ["tag-not-found", "hidden-column-exposed"]),
        (lambda estate: estate.people(view={"query": "SELECT 1"}), ["plan-stale", "hidden-column-exposed"]),
        (lambda estate: estate.people({"email": "STRUCT<home STRING>"}), ["plan-stale", "hidden-column-exposed"]),
        (lambda estate: estate.people([{"name": "email", "type": "STRING", "dataPolicies": [{}]}]), ["plan-stale"]),
    ],
    ids=["tag deleted", "now a view", "now a record", "data policy added"],
)
def test_a_saved_tag_is_not_sent_where_it_no_longer_fits(estate, change_world, codes):
    estate.people()
    estate.configure({"match": PEOPLE, "columns": HIDE_EMAIL})
    estate.run("plan", "--out", "plan.json")
    change_world(estate)
    result = estate.run("apply", "plan.json")
    assert (result.status, result.codes, estate.calls.writes) == (1, codes, [])


def test_a_saved_plan_judges_protection_as_it_stands_when_it_is_applied(estate):
    estate.people(tags={"email": estate.sandbox.policy_tags.create_tag("Draft/Hidden", enforced=False)})
    estate.configure({"match": PEOPLE, "columns": HIDE_EMAIL})
    assert "tag-unenforced" in estate.run("plan", "--out", "plan.json").codes
    assert estate.run("apply", "plan.json").codes == ["tag-unenforced"]
    estate.people(tags={"email": estate.tag})
    assert estate.run("apply", "plan.json").status == 0


def test_a_saved_plan_knows_the_exceptions_to_a_hidden_record(estate):
    estate.people({"home": "STRUCT<line STRING, country STRING>"})
    estate.configure({"match": PEOPLE, "columns": {"home": {"hidden": True}, "home.country": {"not_pii": "Coarse."}}})
    estate.run("plan", "--out", "plan.json")
    assert (estate.run("apply", "plan.json").status, estate.bigquery.tags(PEOPLE)) == (0, {"home.line": estate.tag})


def severities(result):
    return {each["code"]: each["severity"] for each in result.json["findings"]}


@pytest.mark.parametrize(("stays_first", "status"), [(None, 1), (False, 1), (True, 0)])
def test_a_tag_that_stays_is_an_error_unless_it_is_known_to_be_stricter(estate, stays_first, status):
    estate.people(tags={"email": estate.other_tag})
    order = {None: [], True: ["Finance/Restricted", estate.tag], False: [estate.tag, estate.other_tag]}[stays_first]
    estate.configure({"match": PEOPLE, "columns": HIDE_EMAIL}, lineage={"tag_order": order})
    result = estate.run("sync")
    assert (result.status, result.codes) == (status, ["untag-refused"])


def test_a_saved_replacement_that_is_not_allowed_is_an_error(estate):
    estate.people(tags={"email": estate.other_tag})
    estate.configure({"match": PEOPLE, "columns": HIDE_EMAIL})
    estate.run("plan", "--allow-untag", "--out", "plan.json")
    assert severities(estate.run("apply", "plan.json")) == {"untag-refused": "error"}


def test_a_rollback_that_cannot_put_a_tag_back_on_a_bare_column_fails(estate):
    estate.people(tags={"email": estate.other_tag})
    estate.configure({"match": PEOPLE, "columns": HIDE_EMAIL})
    journal = estate.run("sync", "--allow-untag").json["journal"]
    estate.bigquery.rebuild(PEOPLE)
    assert severities(estate.run("rollback", journal, "--allow-untag")) == {"rollback-skipped": "error"}


def test_a_table_rebuilt_during_a_run_is_repaired_even_if_its_dataset_cannot_be_listed(estate):
    names = estate.many(2)
    estate.configure(*({"match": name, "columns": HIDE_EMAIL} for name in names))
    estate.faults.deny("bigquery.tables.list")
    estate.faults.after(lambda _: estate.bigquery.rebuild(names[0]), "tables.patch", names[0], times=1)
    assert (estate.run("sync").status, estate.bigquery.tags(names[0])) == (0, {"email": estate.tag})
