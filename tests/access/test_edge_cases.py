"""Taxonomies that are not as the config expects, and runs that only partly succeed."""

import pytest

from governance.access import READER
from support.estate import PEOPLE, QUICK, rule
from support.taxonomies import ANALYSTS, LOCATION, PIPELINE

NO_RETRIES = {**QUICK, "retry_seconds": 0}


def test_a_public_tag_is_not_passed_when_its_taxonomy_cannot_be_listed(estate):
    estate.people()
    estate.configure(rule(PEOPLE, hidden=True), bigquery=NO_RETRIES)
    estate.sandbox.iam.grant(estate.tag, READER, "allUsers")
    estate.faults.fail(500, "policyTags.list", times=None)

    assert estate.run("sync").status == 3


def test_a_public_tag_is_found_beside_one_that_differs_only_in_letter_case(estate):
    estate.people()
    estate.configure(rule(PEOPLE, hidden=True))
    estate.sandbox.policy_tags.create_tag("Personal data/HIDDEN")
    estate.sandbox.iam.grant(estate.tag, READER, "allUsers")

    assert estate.run("sync").codes == ["tag-public"]


def test_a_grant_goes_to_the_tag_that_is_spelt_as_declared(taxonomy):
    ours, theirs = map(taxonomy.sandbox.policy_tags.create_tag, ("Members/Hidden", "Members/HIDDEN"))
    taxonomy.iam.grant(theirs, READER, ANALYSTS)

    assert taxonomy.run("sync", "--remove-readers").codes == []
    assert (taxonomy.readers(), taxonomy.readers("HIDDEN")) == ({PIPELINE}, {ANALYSTS})
    assert taxonomy.estate.bigquery.tags(PEOPLE) == {"email": ours}


@pytest.mark.parametrize("is_broken", [False, True])
@pytest.mark.parametrize(
    "own",
    [
        {"datasets": ["acme.*"], "taxonomies": None},
        {"datasets": ["acme-ci.*"], "taxonomies": None},
        {
            "datasets": ["acme-ci.*"],
            "taxonomies": [{"name": "CI", "project": "acme-ci", "locations": "eu", "tags": {"Hidden": None}}],
        },
    ],
)
def test_an_environment_s_own_section_limits_a_saved_plan(taxonomy, own, is_broken):
    environments = {"prod": {"datasets": ["acme.*"]}, "ci": own}
    taxonomy.declare(environments=environments)
    taxonomy.run("sync", "--env", "prod")
    taxonomy.declare(tags={"Hidden": {"readers": [PIPELINE, ANALYSTS]}}, environments=environments)
    taxonomy.run("plan", "--env", "prod", "--out", "plan.json")
    if is_broken:
        taxonomy.declare(environments=environments, mistyped=True)

    assert (taxonomy.run("apply", "plan.json", "--env", "ci").status, taxonomy.readers()) == (2, {PIPELINE})


@pytest.mark.parametrize("saved", [False, True])
def test_a_tag_whose_policy_cannot_be_read_is_neither_enforced_nor_set(taxonomy, saved):
    taxonomy.sandbox.policy_tags.create_tag("Members/Hidden", enforced=False)
    taxonomy.estate.faults.deny("datacatalog.categories.getIamPolicy")
    taxonomy.run("plan", "--out", "plan.json")

    outcome = taxonomy.run("apply", "plan.json") if saved else taxonomy.run("sync")

    assert (outcome.status, taxonomy.written) == (3, [])
    assert outcome.codes.count("permission-denied") == 1


def test_the_readers_of_the_last_mask_to_leave_the_config_are_unlisted(taxonomy):
    taxonomy.declare(tags={"Hidden": {"readers": [PIPELINE], "mask": {"rule": "sha256", "readers": [ANALYSTS]}}})
    taxonomy.run("sync")
    taxonomy.declare()

    assert taxonomy.run("sync").codes == ["reader-unlisted"]
    assert (taxonomy.run("sync", "--remove-readers").codes, taxonomy.masks()) == ([], {"sha256": set()})


def test_a_tag_that_still_has_a_parent_which_the_config_took_away_is_a_finding(taxonomy):
    taxonomy.declare(tags={"All": {"readers": [ANALYSTS]}, "Hidden": {"parent": "All", "readers": [PIPELINE]}})
    taxonomy.run("sync")
    taxonomy.declare(tags={"All": {"readers": [ANALYSTS]}, "Hidden": {"readers": [PIPELINE]}})

    [finding] = taxonomy.run("sync").findings("tag-parent-differs")
    assert 'is under "All"' in finding["message"]


def test_a_rollback_keeps_the_pipeline_s_grant_while_the_columns_keep_the_tag(taxonomy):
    taxonomy.sandbox.policy_tags.create_tag("Members/All/Hidden")
    taxonomy.declare(tags={"All": {"readers": [PIPELINE, ANALYSTS]}, "Hidden": {"parent": "All"}})
    journal = taxonomy.run("sync").json["journal"]

    assert len(taxonomy.run("rollback", journal, "--dry-run").json["access_changes"]) == 1
    assert len(taxonomy.run("rollback", journal, "--dry-run", "--allow-untag").json["access_changes"]) == 2
    assert "rollback-skipped" in taxonomy.run("rollback", journal).codes
    assert taxonomy.readers("All") == {PIPELINE}
    taxonomy.run("rollback", journal, "--allow-untag")
    assert (taxonomy.readers("All"), taxonomy.estate.bigquery.tags(PEOPLE)) == (set(), {})


@pytest.mark.parametrize("permission", ["bigquery.tables.update", "bigquery.tables.get"])
def test_a_rollback_that_cannot_untag_keeps_the_pipeline_s_grant(taxonomy, permission):
    journal = taxonomy.run("sync").json["journal"]
    taxonomy.estate.faults.deny(permission)

    assert taxonomy.run("rollback", journal, "--allow-untag").status == 3
    assert taxonomy.readers() == {PIPELINE}


def test_a_name_that_another_project_has_taken_is_said_to_be_taken(taxonomy):
    taxonomy.sandbox.policy_tags.create_tag("Members/Hidden", project="other")

    outcome = taxonomy.run("sync")

    assert (outcome.status, outcome.json.get("access_changes")) == (3, None)
    assert any("name is taken" in each["message"] for each in outcome.json["findings"])


def test_a_mask_whose_rule_was_changed_by_hand_is_not_reported_as_made(taxonomy):
    taxonomy.declare(tags={"Hidden": {"readers": [PIPELINE], "mask": {"rule": "always_null"}}})
    taxonomy.run("sync")
    policies = taxonomy.sandbox.data_policies
    [mask] = policies.in_location(LOCATION)
    policies.update(mask["name"], {"data_masking_policy": {"predefined_expression": "LAST_FOUR_CHARACTERS"}})

    outcome = taxonomy.run("sync")

    assert (outcome.status, outcome.json.get("access_changes")) == (3, None)


def test_one_name_may_be_in_another_project_in_each_location(taxonomy):
    taxonomy.estate.bigquery.create_table("other.us.people", {"email": "STRING"}, location="US")
    declared = [
        {"name": "Members", "project": project, "locations": location, "tags": {"Hidden": None}}
        for project, location in (("acme", "europe-west2"), ("acme-us", "US"))
    ]
    taxonomy.declare(rule("other.us.people", hidden=True), taxonomies=declared)

    assert taxonomy.run("sync").codes == []
    in_us = taxonomy.tag(location="projects/acme-us/locations/us")
    assert taxonomy.estate.bigquery.tags("other.us.people") == {"email": in_us}


def test_a_reader_that_moves_to_another_tag_is_not_removed_until_it_is_granted(taxonomy):
    taxonomy.declare(tags={"All": {"readers": [PIPELINE, ANALYSTS]}, "Hidden": {"parent": "All"}})
    taxonomy.run("sync")
    taxonomy.declare(tags={"All": {}, "Hidden": {"parent": "All", "readers": [PIPELINE, "user:gone@example.org"]}})
    taxonomy.estate.faults.fail(400, "policyTags.setIamPolicy", taxonomy.tag())

    assert taxonomy.run("sync", "--remove-readers").status == 3
    assert taxonomy.readers("All") == {PIPELINE}


def test_federated_names_that_differ_in_letter_case_are_two_readers(taxonomy):
    ours, other = (f"principal://iam.googleapis.com/locations/global/workforcePools/p/subject/{x}" for x in "aA")
    taxonomy.iam.grant(taxonomy.sandbox.policy_tags.create_tag("Members/Hidden"), READER, other)
    taxonomy.declare(tags={"Hidden": {"readers": [ours]}})

    assert taxonomy.run("sync").codes == ["reader-unlisted"]
    taxonomy.run("sync", "--remove-readers")
    assert taxonomy.readers() == {ours}


@pytest.mark.parametrize("reader", [{"user": ["a@example.org"]}, "user:<a@example.org>", "user:group:a@example.org"])
def test_a_mistyped_address_is_refused_before_any_write(taxonomy, reader):
    taxonomy.declare(tags={"Hidden": {"readers": [reader]}})

    assert (taxonomy.run("sync").status, taxonomy.written) == (2, [])


def test_readers_cannot_be_removed_from_a_policy_that_cannot_be_read(taxonomy):
    taxonomy.run("sync")
    taxonomy.declare(tags={"Hidden": None})
    taxonomy.estate.faults.deny("datacatalog.categories.getIamPolicy")

    assert taxonomy.run("sync").status == 0
    assert taxonomy.run("sync", "--remove-readers").status == 3


@pytest.mark.parametrize(("own", "severity"), [([], "error"), ([PIPELINE], "warning")])
def test_a_misplaced_tag_that_lacks_its_declared_parent_s_readers_is_an_error(taxonomy, own, severity):
    taxonomy.sandbox.policy_tags.create_tag("Members/Hidden")
    taxonomy.declare(tags={"All": {"readers": [PIPELINE]}, "Hidden": {"parent": "All", "readers": own}})

    for command in ("plan", "sync"):
        assert [each["severity"] for each in taxonomy.run(command).findings("tag-parent-differs")] == [severity]
