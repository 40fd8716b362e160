"""No tag goes on a column before its readers can read it, and no run takes it from them afterwards."""

import pytest

from governance.access import READER
from support.estate import COLUMNS, PEOPLE, rule
from support.taxonomies import ANALYSTS, PIPELINE

UNDER_ALL = {"All": {"readers": [PIPELINE]}, "Hidden": {"parent": "All"}}
LATER = "acme.crm.later"


def deploy(taxonomy, saved, *flags):
    if not saved:
        return taxonomy.run("sync", *flags)
    taxonomy.run("plan", "--out", "plan.json", *flags)
    return taxonomy.run("apply", "plan.json", *flags)


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("title", ["Hidden", "Health"])
def test_a_tag_under_the_wrong_parent_is_not_set_and_nor_is_its_child(taxonomy, saved, title):
    taxonomy.sandbox.policy_tags.create_tag("Members/Hidden")
    taxonomy.declare(tags={**UNDER_ALL, "Health": {"parent": "Hidden"}}, policy_tags={"hidden": f"Members/{title}"})

    outcome = deploy(taxonomy, saved)

    assert (outcome.status, sorted(outcome.codes)) == (1, ["hidden-column-exposed", "tag-parent-differs"])
    assert (taxonomy.tagged, taxonomy.can_query()) == ([], True)


@pytest.mark.parametrize("saved", [False, True])
def test_a_taxonomy_is_not_enforced_while_that_would_close_an_undeclared_tag_to_the_pipeline(taxonomy, saved):
    theirs = taxonomy.sandbox.policy_tags.create_tag("Members/Theirs", enforced=False)
    taxonomy.sandbox.policy_tags.create_tag("Members/Unused", enforced=False)
    taxonomy.estate.people(tags={"town": theirs})

    outcome = deploy(taxonomy, saved)
    assert (outcome.status, outcome.codes.count("tag-would-close"), taxonomy.can_query()) == (1, 1, True)

    taxonomy.iam.grant(theirs, READER, PIPELINE)
    assert (deploy(taxonomy, saved).status, taxonomy.can_query()) == (0, True)
    assert not taxonomy.can_query("user:someone@example.org")


@pytest.mark.parametrize("saved", [False, True])
def test_it_holds_back_enforcement_and_masks_until_it_is_moved(taxonomy, saved):
    tag = taxonomy.sandbox.policy_tags.create_tag("Members/Hidden", enforced=False)
    taxonomy.estate.people(tags={"email": tag})
    mask = {"rule": "always_null", "readers": [ANALYSTS]}
    taxonomy.declare(tags={**UNDER_ALL, "Hidden": {"parent": "All", "mask": mask}})

    assert sorted(deploy(taxonomy, saved).codes) == ["tag-parent-differs", "tag-unenforced"]
    assert taxonomy.can_query()

    taxonomy.sandbox.policy_tags.update(tag, {"parent_policy_tag": taxonomy.tag("All")})
    assert deploy(taxonomy, saved).codes == []
    assert (taxonomy.can_query(), taxonomy.can_query("user:outsider@example.org")) == (True, False)


@pytest.mark.parametrize("condition", [None, "request.time < timestamp('2020-01-01T00:00:00Z')"])
@pytest.mark.parametrize("place", ["parent", "taxonomy", "project"])
def test_it_is_set_if_its_readers_can_read_it_in_another_way(taxonomy, place, condition):
    tag = taxonomy.sandbox.policy_tags.create_tag("Members/Old/Hidden")
    places = {"parent": taxonomy.tag("Old"), "taxonomy": tag.rsplit("/", 2)[0], "project": "projects/acme"}
    taxonomy.iam.grant(places[place], READER, PIPELINE, condition=condition)
    taxonomy.declare(tags=UNDER_ALL)

    outcome = taxonomy.run("sync")
    expected = (1, {"hidden-column-exposed", "tag-parent-differs"}, []) if condition else (0, set(), ["email"])
    assert (outcome.status, outcome.errors, taxonomy.tagged) == expected
    assert taxonomy.can_query()


def test_one_that_is_in_use_goes_on_further_columns(taxonomy):
    taxonomy.run("sync")
    tags = {"All": {"readers": [ANALYSTS]}, "Hidden": {"parent": "All", "readers": [PIPELINE]}}
    taxonomy.declare(rule(PEOPLE, "town", hidden=True), tags=tags)

    assert (taxonomy.run("sync").codes, taxonomy.tagged) == (["tag-parent-differs"], ["email", "town"])


@pytest.mark.parametrize("saved", [False, True])
def test_a_reader_that_moves_to_a_parent_which_the_tag_lacks_keeps_its_grant(taxonomy, saved):
    taxonomy.run("sync")
    taxonomy.iam.grant(taxonomy.tag(), READER, ANALYSTS)
    taxonomy.declare(tags=UNDER_ALL)

    assert deploy(taxonomy, saved, "--remove-readers").status == 0
    assert (taxonomy.readers(), taxonomy.can_query()) == ({PIPELINE}, True)


def test_a_tag_that_a_rival_makes_under_another_parent_during_the_run_is_not_set(taxonomy):
    taxonomy.declare(tags=UNDER_ALL)
    create = taxonomy.sandbox.policy_tags.create_tag
    taxonomy.estate.faults.before(lambda _: create("Members/Hidden"), "policyTags.create", times=1, skip=1)

    assert sorted(taxonomy.run("sync").codes) == ["hidden-column-exposed", "tag-parent-differs"]
    assert (taxonomy.tagged, taxonomy.can_query()) == ([], True)


@pytest.mark.parametrize("is_moved", [False, True])
def test_a_saved_plan_does_not_set_a_tag_that_has_lost_its_readers_since(taxonomy, is_moved):
    tag = taxonomy.sandbox.policy_tags.create_tag("Members/All/Hidden")
    taxonomy.iam.grant(taxonomy.tag("All"), READER, PIPELINE)
    taxonomy.declare(tags=UNDER_ALL)
    taxonomy.run("plan", "--out", "plan.json")
    if is_moved:
        taxonomy.sandbox.policy_tags.update(tag, {"parent_policy_tag": ""})
    else:
        taxonomy.revoke(PIPELINE, "All")

    assert sorted(taxonomy.run("apply", "plan.json").codes) == ["hidden-column-exposed", "plan-stale"]
    assert (taxonomy.tagged, taxonomy.can_query()) == ([], True)


def test_a_table_that_is_built_during_the_run_does_not_get_a_tag_that_is_held_back(taxonomy):
    estate = taxonomy.estate
    taxonomy.sandbox.policy_tags.create_tag("Members/Hidden")
    taxonomy.declare(rule(LATER, hidden=True), rule(PEOPLE, "town", description="Text."))
    estate.faults.deny("datacatalog.categories.setIamPolicy")
    estate.faults.before(lambda _: estate.bigquery.create_table(LATER, COLUMNS), "tables.patch", times=1)

    assert taxonomy.run("sync").codes.count("hidden-column-exposed") == 2
    assert taxonomy.can_query(table=LATER)


@pytest.mark.parametrize("saved", [False, True])
def test_an_environment_that_may_not_grant_does_not_set_a_tag_with_no_readers(taxonomy, saved):
    ours = "acme-ci.crm.people"
    taxonomy.estate.bigquery.create_table(ours, COLUMNS)
    taxonomy.estate.bigquery.drop(PEOPLE)
    taxonomy.sandbox.policy_tags.create_tag("Members/Hidden")
    taxonomy.declare(rule(ours, hidden=True), environments={"ci": {"datasets": ["acme-ci.*"]}})

    outcome = deploy(taxonomy, saved, "--env", "ci")
    assert (outcome.status, outcome.errors) == (1, {"hidden-column-exposed"})
    assert taxonomy.can_query(table=ours)

    taxonomy.iam.grant(taxonomy.tag(), READER, PIPELINE)
    assert (deploy(taxonomy, saved, "--env", "ci").status, list(taxonomy.estate.bigquery.tags(ours))) == (0, ["email"])
