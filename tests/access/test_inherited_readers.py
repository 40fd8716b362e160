"""A declared tag also has the readers of its real ancestors, its taxonomy and its project."""

import pytest

from governance.access import MASKED_READER, READER
from support.taxonomies import ANALYSTS, PIPELINE

INTERN = "user:intern@example.org"
PROJECT = "projects/acme"


def warnings(outcome):
    return [each["message"] for each in outcome.findings("reader-unlisted")]


@pytest.mark.parametrize(
    ("place", "words"),
    [
        ("parent", 'the tag "Open" in europe-west2'),
        ("taxonomy", "the taxonomy in europe-west2"),
        ("project", "the project acme"),
    ],
)
def test_an_unlisted_one_is_a_warning_and_is_never_removed(taxonomy, place, words):
    tag = taxonomy.sandbox.policy_tags.create_tag("Members/Open/Hidden")
    places = {"parent": taxonomy.tag("Open"), "taxonomy": tag.rsplit("/", 2)[0], "project": PROJECT}
    taxonomy.iam.grant(places[place], READER, INTERN)

    outcome = taxonomy.run("sync", "--remove-readers")

    assert (outcome.status, taxonomy.can_query(INTERN)) == (0, True)
    assert warnings(outcome) == [
        f'{INTERN} can read "Members/Hidden", by a grant on {words}, and is not in the config.'
    ]

    taxonomy.declare(tags={"Hidden": {"readers": [PIPELINE, INTERN]}})
    assert warnings(taxonomy.run("sync")) == []


def test_one_grant_is_one_warning_that_names_the_tags_which_do_not_list_it(taxonomy):
    tags = {"Hidden": {"readers": [PIPELINE, INTERN]}, "Health": {"readers": [PIPELINE]}, "Pay": {"parent": "Health"}}
    taxonomy.declare(tags=tags, taxonomy={"locations": ["europe-west2", "eu"]})
    taxonomy.iam.grant(PROJECT, READER, INTERN)

    for command in ("plan", "sync", "sync"):
        [message] = warnings(taxonomy.run(command))
        assert [title for title in tags if f"Members/{title}" in message] == ["Health", "Pay"]


@pytest.mark.parametrize(
    "tags",
    [
        {"All": {"readers": [PIPELINE]}, "Hidden": {"parent": "All"}},
        {"All": {}, "Hidden": {"parent": "All", "readers": [PIPELINE]}},
    ],
    ids=["for its parent", "under a tag that only groups"],
)
def test_a_listed_reader_may_hold_the_role_on_the_project_too(taxonomy, tags):
    taxonomy.declare(tags=tags)
    taxonomy.iam.grant(PROJECT, READER, PIPELINE)

    assert taxonomy.run("sync").codes == []


@pytest.mark.parametrize(
    ("role", "member", "mask", "codes"),
    [
        ("roles/dlp.serviceAgent", "serviceAccount:service-1@dlp-api.iam.gserviceaccount.com", "sha256", []),
        ("roles/owner", INTERN, "sha256", []),
        (MASKED_READER, ANALYSTS, "sha256", []),
        (MASKED_READER, INTERN, "always_null", []),
        (MASKED_READER, INTERN, "sha256", ["reader-unlisted"]),
        (READER, "allUsers", "sha256", ["tag-public"]),
    ],
)
def test_which_grants_on_the_project_are_worth_a_warning(taxonomy, role, member, mask, codes):
    taxonomy.declare(tags={"Hidden": {"readers": [PIPELINE], "mask": {"rule": mask, "readers": [ANALYSTS]}}})
    taxonomy.iam.grant(PROJECT, role, member)

    assert taxonomy.run("sync").codes == codes
