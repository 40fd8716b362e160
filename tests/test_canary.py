"""Seeded pipelines really run, with marks in their hidden columns. A sync that passes leaves no mark readable."""

import os

import pytest

from support.canary import CONSTRUCTS, HANDS, seeded
from support.canary.worlds import HEALTH, HIDDEN

DEFAULT_SEEDS = len(HANDS)
SEEDS = int(os.environ.get("GOVERNANCE_CANARY_SEEDS", DEFAULT_SEEDS))


def tags_in_bigquery(estate, worlds):
    titles = {estate.tag: HIDDEN, estate.other_tag: HEALTH}
    tables = [*worlds.stored(), *worlds.real.views]
    return {(table, column): titles[tag] for table in tables for column, tag in estate.bigquery.tags(table).items()}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_each_mark_is_under_a_tag_or_the_run_fails_and_nothing_else_is_tagged(estate, write, seed):
    built = seeded(seed)
    built.pipeline.deploy(estate, write)
    marked = built.pipeline.worlds.marked()

    outcome = estate.run("sync")
    tagged = tags_in_bigquery(estate, built.pipeline.worlds)
    messages = [each["message"] for each in outcome.json["findings"] if each["severity"] == "error"]
    assert (outcome.status, outcome.errors) == (1 if built.errors else 0, built.errors), messages
    assert marked.keys() - tagged.keys() - built.may_be_bare == set()
    assert tagged.keys() - marked.keys() == set()
    if "lineage-conflict" not in built.errors:
        assert tagged == {column: marked[column][0] for column in tagged}


def test_the_default_seeds_try_every_construct_and_most_must_pass():
    """The test above holds each seed to its errors, so a construct that has none is tried in a run that exits 0."""
    built = [seeded(seed) for seed in range(DEFAULT_SEEDS)]
    passed = {name for each in built if not each.errors for name in each.tried}
    failed = {name for each in built if each.errors for name in each.tried}
    assert passed == {each.name for each in CONSTRUCTS if not each.error}
    assert failed == {each.name for each in CONSTRUCTS if each.error}
    assert sum(not each.errors for each in built) >= 2 / 3 * DEFAULT_SEEDS
