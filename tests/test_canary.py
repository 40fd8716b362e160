"""Seeded pipelines really run, with marks in their hidden columns. A sync that passes leaves no mark readable."""

import os
import random

import pytest

from support.canary import CONSTRUCTS, HANDS, seeded
from support.canary.flags import COUNTS
from support.canary.pipeline import PEOPLE, Pipeline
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


@pytest.mark.parametrize("name", ["join with ON", "EXISTS", "stored function", "loop"])
def test_a_count_by_person_of_a_value_that_was_looked_up_in_another_table(estate, write, name):
    pipeline = Pipeline(random.Random(0), "dataform")
    pipeline.is_aimed = True
    staged = pipeline.add_model(f"SELECT * FROM `{PEOPLE}`")
    del pipeline.readable[PEOPLE]
    next(each for each in CONSTRUCTS if each.name == name).build(pipeline)
    looked_up = pipeline.pick(lambda table, _: table != staged)
    pipeline.add_model(looked_up.fill(COUNTS["COUNTIF by person"]))
    pipeline.deploy(estate, write)
    assert estate.run("sync").status == 0
    assert tags_in_bigquery(estate, pipeline.worlds).keys() == pipeline.worlds.marked().keys()
