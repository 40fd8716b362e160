"""Seeded pipelines. Each is dealt a hand of constructs that must read a mark, among others that read any column."""

import random
from dataclasses import dataclass, field

# Each of these adds to CONSTRUCTS.
from support.canary import copies, failures, flags, joins, models, queries, scripts  # noqa: F401
from support.canary.constructs import CONSTRUCTS
from support.canary.pipeline import Pipeline

KINDS = ("dbt", "dataform")
PASSING = {kind: [each for each in CONSTRUCTS if each.only in (None, kind) and not each.error] for kind in KINDS}
HANDS_OF_A_KIND = 20
RANDOM_STEPS = 5

HANDS = [(kind, PASSING[kind][start::HANDS_OF_A_KIND]) for start in range(HANDS_OF_A_KIND) for kind in KINDS]
HANDS += [(each.only, [each]) for each in CONSTRUCTS if each.error]


@dataclass
class Seeded:
    pipeline: Pipeline
    errors: set = field(default_factory=set)
    """With which a sync must fail."""
    may_be_bare: set = field(default_factory=set)
    """The marked columns of the step that causes those."""
    tried: set = field(default_factory=set)
    """The names of the dealt constructs that showed a mark or, if they are clean, showed none."""


def seeded(seed):
    dice = random.Random(seed)
    kind, hand = HANDS[seed % len(HANDS)]
    pipeline = Pipeline(dice, kind or dice.choice(KINDS))
    steps = [(each, True) for each in hand]
    steps += [(each, False) for each in dice.sample(PASSING[pipeline.kind], RANDOM_STEPS)]
    dice.shuffle(steps)
    # What must fail comes last, so that it excuses no other step's columns.
    steps.sort(key=lambda step: bool(step[0].error))

    result, worlds = Seeded(pipeline), pipeline.worlds
    for construct, is_dealt in steps:
        before = worlds.marked()
        pipeline.is_aimed = is_dealt
        construct.build(pipeline)
        added = worlds.marked().keys() - before.keys()
        shows_marks = bool(added) or worlds.exports_marks()
        if is_dealt and shows_marks != construct.is_clean:
            result.tried.add(construct.name)
        if construct.error:
            result.errors, result.may_be_bare = {construct.error}, added
    return result
