"""What appears between `plan --out` and `apply FILE`, which is run with no config."""

import json
from pathlib import Path

import pytest

from governance.access import READER
from support.estate import COLUMNS, HIDE_EMAIL, PEOPLE, action

COPY = "acme.crm.copy"
MIRRORS = [{"from": "*_live", "to": "*_stable"}]


def hide(match):
    return {"match": match, "columns": HIDE_EMAIL}


def save(estate, *options):
    for name in ("acme.old_live.kinds", "acme.old_stable.kinds"):  # Or the mirror would pair nothing.
        estate.bigquery.create_table(name, {"id": "INT64"})
    estate.run("plan", "--out", "plan.json", *options)
    Path("governance.yaml").unlink()


def errors(estate):
    result = estate.run("apply", "plan.json")
    found = [each for each in result.json["findings"] if each["severity"] == "error"]
    assert result.status == int(bool(found))
    return [f"{each['code']} {each.get('table')}.{each.get('column')}" for each in found]


@pytest.mark.parametrize(
    ("rules", "before", "new"),
    [
        (["acme.logs.day_20260101"], ["acme.logs.day_20260101"], "acme.logs.day_20260102"),
        (["acme.logs.day_20260101"], [], "acme.logs.day_20260102"),
        (["acme.app_live.people"], ["acme.app_live.people"], "acme.app_stable.people"),
        (["acme.app_live.day_20260101"], ["acme.app_live.day_20260101"], "acme.app_live.day_20260102"),
    ],
    ids=["a shard", "a first shard", "a mirror table", "a mirrored shard"],
)
def test_a_new_table_of_a_hidden_kind_is_an_error_until_it_is_tagged(estate, rules, before, new):
    for name in before:
        estate.bigquery.create_table(name, COLUMNS)
    estate.configure(*map(hide, rules), mirrors=MIRRORS)
    save(estate)
    assert errors(estate) == []
    estate.bigquery.create_table(new, COLUMNS)
    assert errors(estate) == [f"plan-stale {new}.email"]
    assert estate.bigquery.tags(new) == {}
    estate.bigquery.create_table(new, COLUMNS, tags={"email": estate.tag})
    assert errors(estate) == []


def test_a_new_shard_whose_tag_is_open_to_everyone_is_an_error(estate):
    estate.bigquery.create_table("acme.logs.day_20260101", COLUMNS)
    estate.configure(hide("acme.logs.day_20260101"))
    save(estate)
    estate.sandbox.iam.grant(estate.other_tag, READER, "allUsers")
    estate.bigquery.create_table("acme.logs.day_20260102", COLUMNS, tags={"email": estate.other_tag})
    assert errors(estate) == ["plan-stale acme.logs.day_20260102.email"]


def test_a_new_shard_whose_tag_cannot_be_looked_up_is_no_success(estate):
    estate.bigquery.create_dataset("acme.logs")
    estate.configure(hide("acme.logs.day_20260101"))
    save(estate)
    idle = estate.sandbox.policy_tags.create_tag("Draft/Hidden", enforced=False)
    estate.bigquery.create_table("acme.logs.day_20260102", COLUMNS, tags={"email": idle})
    estate.faults.deny("datacatalog.taxonomies.get")
    result = estate.run("apply", "plan.json")
    assert (result.status, result.codes) == (3, ["permission-denied"])


def test_a_declared_wildcard_gets_its_first_table(estate):
    estate.pipeline(declarations=["acme.logs.day_*"])
    estate.configure(hide("day_*"))
    estate.bigquery.create_dataset("acme.logs")
    save(estate)
    before = errors(estate)
    estate.bigquery.create_table("acme.logs.day_extra", COLUMNS)
    assert errors(estate) == [*before, "plan-stale acme.logs.day_extra.email"]


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_new_origin_and_its_mirror_table(estate, by_hand):
    estate.people()
    estate.configure(hide(PEOPLE), hide("nothing*" if by_hand else "*"), mirrors=MIRRORS)
    save(estate)
    before = errors(estate)
    estate.bigquery.create_table("acme.app_live.new", COLUMNS, tags={"email": estate.tag} if by_hand else {})
    estate.bigquery.create_table("acme.app_stable.new", COLUMNS)
    assert "plan-stale acme.app_stable.new.email" in set(errors(estate)) - set(before)


def test_a_plan_with_no_outline_still_notices_a_shard(estate):
    estate.bigquery.create_table("acme.logs.day_20260101", COLUMNS)
    estate.configure(hide("acme.logs.day_20260101"))
    save(estate)
    plan = json.loads(Path("plan.json").read_text())
    del plan["outline"]
    Path("plan.json").write_text(json.dumps(plan))
    estate.bigquery.create_table("acme.logs.day_20260102", COLUMNS)
    assert errors(estate) == ["plan-stale acme.logs.day_20260102.email"]


@pytest.mark.parametrize("is_built", [False, True])
@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (["id"], []),
        (["id", "town"], []),
        (["id", "mail"], [f"hidden-column-exposed {COPY}.mail"]),
        (["id", "contact"], [f"plan-stale {COPY}.contact"]),
    ],
)
def test_a_copy_is_built_or_gains_a_column(estate, is_built, columns, expected):
    estate.people()
    if is_built:
        estate.bigquery.create_table(COPY, {"id": "STRING"})
    estate.pipeline({COPY: f"SELECT id, town, email AS mail FROM {PEOPLE}"})
    estate.configure(hide(PEOPLE))
    save(estate)
    estate.bigquery.create_table(COPY, dict.fromkeys(columns, "STRING"))
    assert errors(estate) == expected


def test_a_script_makes_its_table(estate):
    estate.people()
    script = action("acme.crm.back_up", queries=[f"CREATE TABLE acme.bk.people AS SELECT * FROM {PEOPLE}"])
    estate.pipeline(operations=[script])
    estate.configure(hide(PEOPLE))
    save(estate)
    estate.bigquery.create_table("acme.bk.people", {"email": "STRING"})
    assert [each.split()[1] for each in errors(estate)] == ["acme.bk.people.email"]


def test_a_view_of_a_hidden_column_becomes_a_table(estate):
    query = f"SELECT id, email FROM {PEOPLE}"
    estate.people()
    estate.bigquery.create_table(COPY, {"id": "INT64", "email": "STRING"}, view={"query": query})
    estate.pipeline(views={COPY: query})
    estate.configure(hide(PEOPLE))
    save(estate)
    assert errors(estate) == []
    estate.bigquery.create_table(COPY, {"id": "INT64", "email": "STRING"})
    assert errors(estate) == [f"plan-stale {COPY}.email"]


def test_an_input_that_is_only_read_may_appear(estate):
    estate.people()
    estate.pipeline({COPY: "SELECT id FROM acme.bk.people"})
    estate.configure(hide(PEOPLE))
    save(estate)
    estate.bigquery.create_table("acme.bk.people", {"id": "STRING"})
    assert errors(estate) == []


def test_a_table_that_the_plan_looked_for_in_vain_appears(estate):
    estate.people()
    estate.configure(hide(PEOPLE))
    save(estate)
    plan = json.loads(Path("plan.json").read_text())
    plan["outline"]["absent"] = [COPY]
    Path("plan.json").write_text(json.dumps(plan))
    estate.bigquery.create_table(COPY, {"contact": "STRING"})
    assert errors(estate) == [f"plan-stale {COPY}.contact"]


def test_a_side_table_appears(estate):
    estate.people()
    estate.configure(hide(PEOPLE))
    save(estate)
    plan = json.loads(Path("plan.json").read_text())
    plan["outline"]["side_suffixes"][PEOPLE] = ["__dbt_tmp*"]
    Path("plan.json").write_text(json.dumps(plan))
    estate.bigquery.create_table(f"{PEOPLE}__dbt_tmp", COLUMNS)
    assert errors(estate) == [f"plan-stale {PEOPLE}__dbt_tmp.email"]


def test_what_needs_no_protection_may_appear(estate):
    names = [PEOPLE, "acme.logs.day_20260101", "acme.app_live.towns"]
    for name in names:
        estate.bigquery.create_table(name, COLUMNS)
    estate.configure(*map(hide, names[:2]), {"match": names[2], "description": "Towns."}, mirrors=MIRRORS)
    save(estate)
    estate.people({**COLUMNS, "note": "STRING"})
    estate.bigquery.create_table("acme.logs.day_20260102", {"id": "INT64"})
    for name in ("acme.logs.other", "acme.app_stable.towns", "acme.app_stable.stray"):
        estate.bigquery.create_table(name, COLUMNS)
    assert errors(estate) == []


def test_a_table_that_a_selection_left_out_is_not_new(estate):
    names = ["acme.logs.day_20260101", "acme.logs.day_20260102"]
    for name in names:
        estate.bigquery.create_table(name, COLUMNS)
    estate.configure(hide(names[0]))
    save(estate, "--select", names[0])
    assert errors(estate) == []


@pytest.mark.parametrize("selection", [{"where": {"type": "declaration"}}, {"match": "*"}])
def test_a_broad_exemption_does_not_cover_a_new_copy(estate, selection):
    estate.people()
    estate.bigquery.create_table(COPY, {"id": "INT64"})
    estate.pipeline({COPY: f"SELECT * FROM {PEOPLE}"}, declarations=[PEOPLE])
    estate.configure(hide(PEOPLE), {**selection, "columns": {"contact": {"not_pii": "An office's."}}})
    save(estate)
    estate.bigquery.create_table(COPY, {"id": "INT64", "contact": "STRING"})
    assert errors(estate) == [f"plan-stale {COPY}.contact"]


def test_a_rule_that_unhides_other_tables_does_not_cover_a_new_shard(estate):
    estate.bigquery.create_table("acme.logs.day_20260101", COLUMNS)
    estate.pipeline({COPY: "SELECT 1 AS id"})
    unhide = {"where": {"type": "table"}, "columns": {"email": {"hidden": False}}}
    estate.configure(hide("acme.logs.day_20260101"), unhide)
    save(estate)
    estate.bigquery.create_table("acme.logs.day_20260102", COLUMNS)
    assert errors(estate) == ["plan-stale acme.logs.day_20260102.email"]


def test_a_rule_hides_a_new_column_only_where_it_fits(estate):
    names = ("acme.crm.built", "acme.crm.declared")
    for name in names:
        estate.bigquery.create_table(name, {"id": "INT64"})
    estate.people()
    estate.pipeline({names[0]: "SELECT 1 AS id"}, declarations=[names[1], PEOPLE])
    estate.configure({"where": {"type": "declaration"}, "columns": HIDE_EMAIL})
    save(estate)
    for name in names:
        estate.bigquery.create_table(name, COLUMNS)
    assert errors(estate) == ["hidden-column-exposed acme.crm.declared.email"]
