"""A rollback takes no grant from the pipeline while any column has the tag."""

import shutil
from pathlib import Path

import pytest

from support.estate import COLUMNS, rule
from support.taxonomies import ANALYSTS, PIPELINE

TAGS = {"Hidden": {"readers": [PIPELINE, ANALYSTS]}, "Health": {"parent": "Hidden"}}


@pytest.fixture
def journal(taxonomy):
    taxonomy.declare(tags=TAGS)
    return taxonomy.run("sync").json["journal"]


def tag_later(taxonomy, table, title="Hidden", *options):
    taxonomy.estate.bigquery.create_table(table, COLUMNS)
    taxonomy.declare(rule(table, policy_tag=f"Members/{title}"), tags=TAGS)
    assert taxonomy.run("sync", *options).codes == []


@pytest.mark.parametrize(
    ("table", "title", "has_journal", "is_declared"),
    [
        ("acme.marts.later", "Hidden", False, False),
        ("acme.marts.later", "Health", False, False),
        ("other.marts.later", "Hidden", True, False),
        ("other.marts.later", "Hidden", False, True),
    ],
)
def test_a_new_tag_keeps_its_readers_for_the_columns_of_a_later_run(
    taxonomy, journal, table, title, has_journal, is_declared
):
    tag_later(taxonomy, table, title, *([] if has_journal else ["--journal-dir", "elsewhere"]))
    if not is_declared:
        taxonomy.declare(tags=TAGS)

    assert "access_changes" not in taxonomy.run("rollback", journal, "--allow-untag", "--dry-run").json
    outcome = taxonomy.run("rollback", journal, "--allow-untag")

    assert (outcome.status, taxonomy.tagged, taxonomy.readers()) == (0, [], {PIPELINE, ANALYSTS})
    assert taxonomy.can_query(table=table)
    assert any(f"{table}.email" in each["message"] for each in outcome.findings("rollback-skipped"))


def test_they_go_once_the_later_run_is_undone_too(taxonomy, journal):
    tag_later(taxonomy, "acme.marts.later", "Hidden", "--journal-dir", "elsewhere")
    taxonomy.run("rollback", *Path("elsewhere").iterdir(), "--allow-untag")

    assert len(taxonomy.run("rollback", journal, "--allow-untag", "--dry-run").json["access_changes"]) == 2
    assert (taxonomy.run("rollback", journal, "--allow-untag").status, taxonomy.readers()) == (0, set())


@pytest.mark.parametrize(
    "blind",
    [
        lambda estate: estate.faults.deny("bigquery.tables.list"),
        lambda estate: estate.faults.deny("bigquery.tables.get", "acme.marts.unread"),
        lambda estate: estate.faults.fail(400, "datasets.list", times=None),
        lambda estate: estate.configure(mistyped=True),
        lambda estate: estate.configure(sources=[{"type": "dbt", "path": "absent.json"}]),
        lambda estate: Path("governance.yaml").unlink(),
    ],
)
def test_they_stay_where_that_cannot_be_known(taxonomy, journal, blind):
    taxonomy.estate.bigquery.create_table("acme.marts.unread", COLUMNS)
    blind(taxonomy.estate)

    outcome = taxonomy.run("rollback", shutil.copy(journal, "."), "--allow-untag")

    assert (outcome.status, taxonomy.tagged, taxonomy.readers()) == (0, [], {PIPELINE, ANALYSTS})
    assert any("is not known" in each["message"] for each in outcome.findings("rollback-skipped"))


def test_the_pipeline_keeps_its_grant_on_an_older_tag_that_a_later_run_has_set(taxonomy):
    taxonomy.sandbox.policy_tags.create_tag("Members/Hidden")
    taxonomy.estate.bigquery.drop("acme.crm.people")
    journal = taxonomy.run("sync").json["journal"]
    taxonomy.estate.people()
    taxonomy.run("sync")

    assert taxonomy.run("rollback", journal).codes == ["rollback-skipped"]
    assert (taxonomy.tagged, taxonomy.can_query()) == (["email"], True)


def test_a_reader_is_restored_before_its_tag_goes_back_on_a_column(taxonomy):
    taxonomy.run("sync")
    taxonomy.declare(tags={"Hidden": {}, "Health": {"readers": [PIPELINE]}}, policy_tags={"hidden": "Members/Health"})
    journal = taxonomy.run("sync", "--allow-untag", "--remove-readers").json["journal"]
    could_query = []
    taxonomy.estate.faults.after(lambda _: could_query.append(PIPELINE in taxonomy.readers()), "tables.patch")

    assert taxonomy.run("rollback", journal, "--allow-untag").status == 0
    assert (could_query, taxonomy.can_query(), taxonomy.readers("Health")) == ([True], True, set())
