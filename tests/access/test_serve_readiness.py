"""serve sets a declared tag only once it has readers, and always puts back one that is in use."""

from pathlib import Path
from threading import Event

import pytest

from governance.access import READER
from governance.model import TableRef
from governance.serve.current import CurrentProject
from governance.serve.repair import Repairer
from support.estate import COLUMNS, PEOPLE, rule
from support.pushes import Server
from support.taxonomies import ANALYSTS, PIPELINE

OTHER = "acme.crm.other"
AUDITOR = "serviceAccount:auditor@acme.iam.gserviceaccount.com"
WITH_NEW_PARENT = {"All": {"readers": [AUDITOR]}, "Hidden": {"parent": "All", "readers": [PIPELINE]}}


def start():
    return Repairer(CurrentProject(Path("governance.yaml")), None)


def rebuilt(taxonomy, repairer, table=PEOPLE):
    """The columns that have a tag after the repair."""
    taxonomy.estate.bigquery.rebuild(table)
    taxonomy.estate.calls.clear()
    repairer.repair([TableRef.parse(table)])
    return list(taxonomy.estate.bigquery.tags(table))


@pytest.mark.parametrize("granted", [[], [ANALYSTS]])
def test_a_tag_waits_for_its_readers(taxonomy, granted, caplog):
    taxonomy.iam.grant(taxonomy.sandbox.policy_tags.create_tag("Members/Hidden"), READER, *granted)
    taxonomy.declare(tags={"Hidden": {"readers": [PIPELINE, ANALYSTS]}})
    repairer = start()

    assert (rebuilt(taxonomy, repairer), taxonomy.can_query()) == ([], True)
    assert repairer.unprotected == {TableRef.parse(PEOPLE)}
    assert PIPELINE in caplog.text

    taxonomy.iam.grant(taxonomy.tag(), READER, PIPELINE, ANALYSTS)
    repairer.repair_unprotected()
    assert (taxonomy.tagged, taxonomy.can_query(), repairer.unprotected) == (["email"], True, set())


def test_a_tag_that_sync_held_back_for_its_parent_is_not_set(taxonomy):
    taxonomy.sandbox.policy_tags.create_tag("Members/Hidden")
    taxonomy.declare(tags={"All": {"readers": [PIPELINE]}, "Hidden": {"parent": "All", "readers": [AUDITOR]}})
    taxonomy.run("sync")

    assert (rebuilt(taxonomy, start()), taxonomy.can_query()) == ([], True)


def test_the_readers_are_looked_at_once_even_while_another_tag_waits(taxonomy):
    taxonomy.run("sync")
    taxonomy.sandbox.policy_tags.create_tag("Members/Health")
    taxonomy.declare(tags={"Hidden": {"readers": [PIPELINE]}, "Health": {"readers": [PIPELINE]}})
    repairer = start()
    rebuilt(taxonomy, repairer)

    assert rebuilt(taxonomy, repairer) == ["email"]
    assert [call.method for call in taxonomy.estate.calls] == ["tables.get", "tables.patch"]


def test_the_other_tables_are_not_read_again_while_a_tag_waits(taxonomy):
    taxonomy.sandbox.policy_tags.create_tag("Members/Hidden")
    taxonomy.estate.bigquery.create_table(OTHER, COLUMNS)
    taxonomy.declare(rule(OTHER, hidden=True))
    repairer = start()
    rebuilt(taxonomy, repairer)

    assert rebuilt(taxonomy, repairer) == []
    assert [call.table for call in taxonomy.estate.calls.of("tables.get")] == [PEOPLE]


@pytest.mark.parametrize("new", [ANALYSTS, AUDITOR])
def test_a_new_reader_in_the_config_costs_the_only_table_nothing(taxonomy, new):
    taxonomy.run("sync")
    taxonomy.declare(tags={"Hidden": {"readers": [PIPELINE, new]}})

    assert (rebuilt(taxonomy, start()), taxonomy.can_query()) == (["email"], True)


def test_a_tag_that_another_table_has_is_put_back(taxonomy):
    taxonomy.estate.bigquery.create_table(OTHER, COLUMNS)
    taxonomy.declare(rule(OTHER, hidden=True))
    taxonomy.run("sync")
    taxonomy.declare(rule(OTHER, hidden=True), tags=WITH_NEW_PARENT)

    assert rebuilt(taxonomy, start()) == ["email"]


def test_a_tag_that_was_in_use_when_the_server_started_is_put_back(taxonomy):
    taxonomy.run("sync")
    taxonomy.declare(tags=WITH_NEW_PARENT)
    seen = Event()
    taxonomy.estate.faults.after(lambda _: seen.set(), "tables.get")

    with Server() as server:
        assert seen.wait(60)
        taxonomy.estate.bigquery.rebuild(PEOPLE)
        assert (server.push(PEOPLE), taxonomy.tagged) == (204, ["email"])


def test_an_account_that_may_not_see_the_readers_still_repairs(taxonomy):
    taxonomy.run("sync")
    taxonomy.estate.faults.deny("*.getIamPolicy")
    repairer = start()

    assert (rebuilt(taxonomy, repairer), repairer.unprotected) == (["email"], set())
