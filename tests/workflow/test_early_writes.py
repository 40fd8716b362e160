"""A large run writes its first tables while it reads the rest, and ends as any other run does."""

from threading import Event

import pytest

from support.estate import COLUMNS, QUICK, rule

TABLES = 220


@pytest.fixture
def names(estate):
    names = estate.many(TABLES)
    estate.pipeline(dict.fromkeys(names, "SELECT 1 AS id, 'a' AS email, 'a' AS town"))
    estate.configure(rule("people_*", hidden=True))
    return names


def test_a_table_is_written_before_the_last_is_read(estate, names):
    written, overlaps = Event(), []
    estate.faults.after(lambda _: written.set(), "tables.patch")
    estate.faults.before(lambda _: overlaps.append(written.wait(15)), "tables.get", names[-1])

    outcome = estate.run("sync")

    assert (outcome.status, overlaps, len(outcome.json["changes"])) == (0, [True], TABLES)
    assert [len(estate.calls.of(method)) for method in ("tables.get", "tables.patch")] == [TABLES, TABLES]
    assert estate.run("rollback", outcome.json["journal"], "--allow-untag").status == 0
    assert not any(map(estate.bigquery.tags, names))


def test_a_table_that_fails_early_is_reported_once_and_one_that_is_overtaken_is_mended(estate, names):
    estate.faults.deny("bigquery.tables.update", names[0])
    estate.faults.before(
        lambda _: estate.describe_column("town", "Theirs.", names[1]), "tables.patch", names[1], times=1
    )

    outcome = estate.run("sync")

    assert sorted(outcome.codes) == ["hidden-column-exposed", "permission-denied"]
    assert [name for name in names if not estate.bigquery.tags(name)] == names[:1]
    assert estate.field("town", names[1])["description"] == "Theirs."


def test_removals_wait_for_the_whole_plan(estate, names):
    estate.configure({"match": "people_*", "owner": "clerk"})
    estate.run("sync")
    estate.configure({"match": "people_*", "catalogue": True})

    assert estate.run("sync").codes == ["mass-removal"]
    assert all(estate.bigquery.resource(name)["labels"]["governance_owner"] == "clerk" for name in names)
    assert len(estate.calls.writes) == TABLES


def test_nothing_is_written_if_a_late_table_shows_the_config_to_be_broken(estate, names):
    estate.bigquery.create_table("acme.mirror.people_219", COLUMNS)
    rules = [{"match": "crm.people_*", "owner": "clerk"}, rule("mirror.*", hidden=True)]
    mirrors = [{"from": "crm", "to": "mirror"}]
    estate.configure(*rules, mirrors=mirrors, policy_tags={}, bigquery=QUICK)

    outcome = estate.run("sync")

    assert (outcome.status, outcome.codes, estate.calls.writes) == (2, ["hidden-without-tag"], [])
