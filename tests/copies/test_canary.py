"""Seeded histories really run, with marks in the hidden column. The rows say what each sync should have done.

A column with no mark may be tagged, or be unknown, only in these tables and in those that were made from them:

- One that a statement filled more than three times. Its middle runs read all that their tables held over that span.
- One that lost marks to an UPDATE, a MERGE or a DELETE of some rows. History does not show which rows those were.
- One that has kept a tag on a column with no mark. That cannot be told from a tag that someone set by hand.
- One that was deleted through the API. That takes no job, and a later replacement hides the new creation time.
- A model whose input a job has changed. The pipeline's SQL is taken to hold at all times.

Where history does not show what columns a table had, two more kinds of job may be unknown: an INSERT that goes by
position, and a job that read the table before it lost a column.
"""

import os
from collections import Counter

from governance.sandbox import Sandbox
from support.estate import PEOPLE, Estate
from support.histories import MODELS, STEPS, UNPROTECTED, UPLOAD, WILDCARD, History

SEEDS = int(os.environ.get("GOVERNANCE_CANARY_SEEDS", "4"))


def may_be_overrated(history):
    marked = history.marked()
    found = {table for table, _ in history.tagged() - marked}
    times = Counter(run.text for run in history.runs)
    while True:
        known = set(found)
        changed = known | {table for table, path in marked if (table, path) != (PEOPLE, "email")}
        at_all_times = {table for table, _ in history.tagged() - marked}
        at_all_times |= {name for name in history.models if MODELS[name][0] in changed}
        so_far = set(at_all_times)
        for run in history.runs:
            if times[run.text] > 3 or run.overwrites_marks or run.is_unseen or run.reads & so_far:
                so_far |= run.writes
        found |= so_far
        if found == known:
            return found


def may_be_unknown(history):
    unknown_columns, found = {UPLOAD, WILDCARD}, set()
    for run in history.runs:
        is_unsure = not unknown_columns.isdisjoint(run.reads | run.writes)
        if run.may_make_table_unseen or is_unsure:
            unknown_columns |= run.writes
        has_lost_columns = any(table in unknown_columns for table, _ in run.columns - history.columns())
        if (run.goes_by_position and is_unsure) or has_lost_columns or run.reads & found:
            found |= run.writes
    return found


def sync(history):
    marked, before = history.marked(), history.tagged()
    overrated = may_be_overrated(history)

    outcome = history.estate.run("sync")
    history.log.append("(sync)")

    errors = [finding for finding in outcome.json["findings"] if finding["severity"] == "error"]
    exposed = {each["table"] for each in errors if each["code"] == "copy-exposed"}
    unknown = {each["table"] for each in errors if each["code"] == "lineage-unknown"}
    readable = marked - history.tagged()
    faults = {
        "readable": {(table, path) for table, path in readable if table not in exposed | unknown},
        "tagged": {(table, path) for table, path in history.tagged() - before - marked if table not in overrated},
        "exposed": exposed - {table for table, _ in readable} - overrated,
        "left to others": {table for table in exposed if not table.startswith(UNPROTECTED)},
        "unknown": unknown - overrated - may_be_unknown(history),
        "other errors": {each["code"] for each in errors} - {"copy-exposed", "lineage-unknown"},
    }
    assert {kind: found for kind, found in faults.items() if found} == {}, "\n".join(history.log)
    assert outcome.status == (1 if errors else 0)
    return outcome.status


def play(history):
    """Gives the exit status of the last sync."""
    early_sync = history.dice.randrange(2 * STEPS)
    for number in range(STEPS):
        history.step()
        if number == early_sync:
            sync(history)
    status = sync(history)
    again = history.estate.run("sync")
    assert (again.status, again.json["changes"]) == (status, []), "\n".join(history.log)
    return status


def test_each_mark_is_under_a_tag_or_named_by_an_error_and_nothing_else_is_tagged(write, run, set_variables):
    statuses = []
    for seed in range(SEEDS):
        with Sandbox() as sandbox:
            set_variables(sandbox.env)
            history = History(Estate(sandbox, write, run), write, seed)
            history.log.append(f"(seed {seed})")
            status = play(history)
            statuses += [status] if history.is_all_protected else []

    # Or a sync could pass this test by always failing.
    assert statuses.count(0) > len(statuses) / 2
