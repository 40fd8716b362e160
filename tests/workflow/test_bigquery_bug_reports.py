"""Faults that other tools have had with BigQuery."""

import pytest

from support.estate import HIDE_EMAIL, PEOPLE, foreign_key

DESCRIBE_TOWN = {"town": {"description": "Home town."}}


def sent_fields(estate):
    return {field["name"]: field for field in estate.calls.writes[-1].body["schema"]["fields"]}


def test_a_patch_neither_clears_nor_resends_other_tags(estate):
    estate.people(tags={"email": estate.other_tag})
    estate.faults.deny("bigquery.tables.setCategory")
    estate.configure({"match": PEOPLE, "columns": DESCRIBE_TOWN})
    assert estate.run("sync").status == 0
    assert not any("policyTags" in field for field in sent_fields(estate).values())
    assert estate.bigquery.tags(PEOPLE) == {"email": estate.other_tag}


@pytest.mark.parametrize("cause", ["rebuild", "overwrite"])
def test_tags_that_a_rebuild_or_an_overwrite_removed_come_back(estate, cause):
    estate.people()
    estate.configure({"match": PEOPLE, "primary_key": "id", "columns": HIDE_EMAIL})
    estate.run("sync")
    if cause == "rebuild":
        estate.bigquery.rebuild(PEOPLE)
    else:
        # WRITE_TRUNCATE keeps the table, and takes the new data's schema.
        fields = [
            {**field, "policyTags": {"names": []}} for field in estate.bigquery.resource(PEOPLE)["schema"]["fields"]
        ]
        estate.bigquery.edit(PEOPLE, {"schema": {"fields": fields}, "tableConstraints": None})
    assert estate.run("plan").json["summary"]["exposed_columns"] == 1
    assert estate.run("sync").status == 0
    assert estate.bigquery.tags(PEOPLE) == {"email": estate.tag}
    assert estate.bigquery.resource(PEOPLE)["tableConstraints"]["primaryKey"] == {"columns": ["id"]}


@pytest.mark.parametrize("hidden", [None, True, False])
def test_a_record_is_never_sent_policy_tags(estate, hidden):
    estate.people({"home": "STRUCT<town STRING>"})
    estate.configure({"match": PEOPLE, "columns": {"home": {"description": "Home.", "hidden": hidden}}})
    assert estate.run("sync", "--allow-untag").status == 0
    assert estate.field("home")["description"] == "Home."
    assert "policyTags" not in sent_fields(estate)["home"]


def test_a_removal_that_is_asked_for_is_applied(estate):
    estate.people(tags={"email": estate.tag})
    estate.configure({"match": PEOPLE})
    assert estate.run("plan", "--allow-untag").json["changes"] == []
    estate.configure({"match": PEOPLE, "columns": {"email": {"hidden": False}}})
    assert estate.run("sync", "--allow-untag").status == 0
    assert (sent_fields(estate)["email"]["policyTags"], estate.bigquery.tags(PEOPLE)) == ({"names": []}, {})


@pytest.mark.parametrize("empty", [{}, {"names": []}])
def test_empty_policy_tags_are_no_difference(estate, empty):
    estate.people([{"name": "email", "type": "STRING", "policyTags": empty}])
    estate.configure({"match": PEOPLE, "columns": {"email": {"hidden": False}}})
    result = estate.run("plan", "--allow-untag")
    assert (result.status, result.codes) == (0, [])


def test_inherited_collation_is_kept(estate):
    estate.bigquery.create_dataset("acme.crm", defaultCollation="und:ci")
    estate.people()
    estate.configure({"match": PEOPLE, "columns": HIDE_EMAIL})
    assert estate.run("sync").status == 0
    assert estate.field("email")["collation"] == "und:ci"


def test_a_column_is_found_in_any_letter_case(estate):
    estate.people({"otherID": "STRING"})
    estate.configure({"match": PEOPLE, "columns": {"otherid": {"description": "Other.", "hidden": True}}})
    assert estate.run("sync").status == 0
    assert (estate.field("otherID")["description"], estate.bigquery.tags(PEOPLE)) == ("Other.", {"otherID": estate.tag})


def test_a_second_write_uses_the_etag_that_the_first_returned(estate):
    estate.people()
    estate.bigquery.create_table("acme.crm.towns", {"id": "STRING"})
    child = {"match": PEOPLE, "columns": HIDE_EMAIL, "foreign_keys": [foreign_key("town", "acme.crm.towns")]}
    estate.configure(child, {"match": "acme.crm.towns", "primary_key": "id"})
    assert estate.run("sync").status == 0
    assert [call.status for call in estate.calls.of("tables.patch", PEOPLE)] == [200, 200]
    assert len(estate.calls.of("tables.get", PEOPLE)) == 1


def test_an_etag_that_moves_by_itself_is_read_again_and_not_dropped(estate):
    estate.people()
    estate.faults.before(lambda _: estate.bigquery.edit(PEOPLE, {}), "tables.patch", times=1)
    estate.configure({"match": PEOPLE, "columns": HIDE_EMAIL})
    assert estate.run("sync").status == 0
    assert [(call.status, bool(call.if_match)) for call in estate.calls.writes] == [(412, True), (200, True)]


def test_a_materialized_view_is_sent_no_schema(estate):
    estate.people(materializedView={"query": "SELECT 1 AS id, '' AS email, '' AS town"})
    estate.configure({"match": PEOPLE, "description": "People.", "columns": DESCRIBE_TOWN})
    assert estate.run("sync").status == 0
    assert [call.body for call in estate.calls.writes] == [{"description": "People."}]
    assert estate.run("plan").status == 0


@pytest.mark.parametrize("text", ["x" * 1025, "🙂" * 600])
def test_a_long_description_is_cut_and_fails_nothing(estate, text):
    estate.people()
    estate.configure({"match": PEOPLE, "columns": {**HIDE_EMAIL, "town": {"description": text}}})
    result = estate.run("sync")
    assert (result.status, result.codes, len(estate.calls.writes)) == (0, ["description-too-long"], 1)
    assert text.startswith(estate.field("town")["description"].removesuffix("…"))
    assert estate.bigquery.tags(PEOPLE) == {"email": estate.tag}
    assert estate.run("plan").status == 0


def test_a_parent_replaced_under_a_foreign_key_costs_the_child_nothing_else(estate):
    towns = "acme.crm.towns"
    estate.people()
    estate.bigquery.create_table(towns, {"id": "STRING"}, tableConstraints={"primaryKey": {"columns": ["id"]}})
    child = {"match": PEOPLE, "columns": HIDE_EMAIL, "foreign_keys": [foreign_key("town", towns)]}
    estate.configure(child, {"match": towns, "primary_key": "id"})
    estate.faults.before(lambda _: estate.bigquery.rebuild(towns), "tables.patch", times=1)
    assert estate.run("sync").status == 3
    assert estate.bigquery.tags(PEOPLE) == {"email": estate.tag}
    assert (estate.run("sync").status, estate.run("plan").status) == (0, 0)


def test_repeated_and_nested_fields_are_tagged_and_their_paths_do_not_collide(estate):
    estate.people({"emails": "ARRAY<STRING>", "a": "ARRAY<STRUCT<bc STRING>>", "ab": "STRUCT<c STRING>"})
    estate.configure({"match": PEOPLE, "columns": {"emails": {"hidden": True}, "a.bc": {"hidden": True}}})
    assert estate.run("sync").status == 0
    assert estate.bigquery.tags(PEOPLE) == {"emails": estate.tag, "a.bc": estate.tag}
