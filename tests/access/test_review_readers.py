"""A pull request that widens access says so."""

import pytest

from support.estate import PEOPLE, rule
from support.taxonomies import ANALYSTS, PIPELINE

HIDDEN = {"readers": [PIPELINE]}
WIDER = {"readers": [PIPELINE, ANALYSTS]}


def declared(locations="eu", **tags):
    return {"taxonomies": [{"name": "Members", "project": "acme", "locations": locations, "tags": tags}]}


def masked(rule):
    return {**HIDDEN, "mask": {"rule": rule, "readers": [ANALYSTS]}}


@pytest.fixture
def review(write, run):
    def review(base, head, *options):
        common = {"tables": [rule(PEOPLE, policy_tag="Members/Hidden")]}
        write("base/governance.yaml", common | base)
        write("governance.yaml", common | head)
        return run("check", "--state", "base", "--format", "json", *options)

    return review


def messages(outcome):
    return [each["message"] for each in outcome.findings("new-reader")]


@pytest.mark.parametrize(
    ("base", "head", "said"),
    [
        (declared(Hidden=HIDDEN), declared(Hidden=WIDER), f'{ANALYSTS} can newly read "Members/Hidden" in eu.'),
        ({}, declared(["eu", "us"], Hidden=HIDDEN), f'{PIPELINE} can newly read "Members/Hidden" in eu, us.'),
        (
            declared(Hidden=HIDDEN),
            declared(Hidden=masked("always_null")),
            f'{ANALYSTS} can newly read masked values (always_null) of "Members/Hidden" in eu.',
        ),
        (
            declared(Hidden=masked("always_null")),
            declared(Hidden=masked("sha256")),
            f'{ANALYSTS} can newly read masked values (sha256) of "Members/Hidden" in eu.',
        ),
        (
            declared(All=WIDER, Hidden=HIDDEN),
            declared(All=WIDER, Hidden={**HIDDEN, "parent": "All"}),
            f'{ANALYSTS} can newly read "Members/Hidden" in eu.',
        ),
        (
            declared(All={}, Hidden={"parent": "All"}),
            declared(All=HIDDEN, Hidden={"parent": "All"}),
            f'{PIPELINE} can newly read "Members/All", "Members/Hidden" in eu.',
        ),
    ],
)
def test_each_new_reader_is_reported(review, base, head, said):
    outcome = review(base, head)

    assert (outcome.status, outcome.codes, messages(outcome)) == (0, ["new-reader"], [said])
    assert outcome.json["headline"] == "Against the base: 1 new reader."
    assert outcome.json["findings"][0]["line"] > 1


@pytest.mark.parametrize(
    "head",
    [
        declared(Hidden=WIDER),
        declared(hidden=WIDER),
        declared(Hidden=HIDDEN),
        declared(Hidden=WIDER, Health={"parent": "Hidden"}),
    ],
)
def test_a_change_that_grants_nothing_is_not(review, head):
    assert review(declared(Hidden=WIDER), head).codes == []


@pytest.mark.parametrize("is_its_own", [False, True])
def test_production_s_readers_are_reviewed_from_an_environment_with_no_taxonomy(review, is_its_own):
    def config(section):
        prod = {"datasets": ["acme.*"], **(section if is_its_own else {})}
        environments = {"prod": prod, "ci": {"datasets": ["acme.*"], "taxonomies": None}}
        return {"environments": environments, **({} if is_its_own else section)}

    assert review(config(declared(Hidden=HIDDEN)), config(declared(Hidden=WIDER)), "--env", "ci").codes == [
        "new-reader"
    ]


def test_the_base_s_severity_holds(review):
    base = declared(Hidden=HIDDEN) | {"findings": {"severity": {"new-reader": "error"}}}
    head = declared(Hidden=WIDER) | {"findings": {"severity": {"new-reader": "off"}}}

    assert [each["severity"] for each in review(base, head).findings("new-reader")] == ["error"]
