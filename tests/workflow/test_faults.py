"""Services that fail, rivals that write, and processes that die."""

import json
import os
import signal
import socket
import subprocess
import sys
from itertools import count
from pathlib import Path
from threading import Barrier

import pytest

from governance.storage.journal import read_journal
from support.estate import COLUMNS, HIDE_EMAIL, PEOPLE, QUICK, foreign_key

IMPATIENT = {**QUICK, "retry_seconds": 0.5}


def configure_many(estate, number, **settings):
    names = estate.many(number)
    common = {"description": "People.", "owner": "sales", "primary_key": "id", "columns": HIDE_EMAIL}
    children = ({"match": name, "foreign_keys": [foreign_key("id", names[0])]} for name in names[1::2])
    estate.configure(*({"match": name, **common} for name in names), *children, **settings)
    return names


def start_sync(**options):
    command = [sys.executable, "-m", "governance", "sync", "--format", "json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize("seed", range(3))
def test_one_call_in_ten_fails_while_a_rival_edits_every_table(estate, seed):
    names = configure_many(estate, 40)
    edits, numbers = {name: [] for name in names}, count()

    def rival(call):
        if len(edits[call.table]) < 2:
            edit = f"edit_{next(numbers)}"
            edits[call.table].append(edit)
            estate.describe_column("town", edit, call.table)
            estate.bigquery.edit(call.table, {"labels": {edit: "rival"}})

    estate.faults.before(rival, "tables.patch")
    estate.faults.random(0.1, seed)
    result = estate.run("sync")
    assert (result.status, result.codes) == (0, [])
    assert {call.status for call in estate.calls} > {200, 412}

    estate.faults.clear()
    assert estate.run("plan").json["changes"] == []
    for name in names:
        assert estate.field("town", name)["description"] == edits[name][-1]
        assert estate.bigquery.resource(name)["labels"].keys() >= set(edits[name])


def test_a_write_whose_reply_is_lost_is_reported_and_can_be_undone(estate):
    estate.people()
    estate.configure({"match": PEOPLE, "description": "People."})
    estate.faults.fail("lost", "tables.patch")
    result = estate.run("sync")
    assert (result.status, len(result.json["changes"])) == (0, 1)
    assert estate.run("rollback", result.json["journal"]).status == 0
    assert "description" not in estate.bigquery.resource(PEOPLE)


@pytest.mark.parametrize(
    ("moment", "method", "skip"),
    [
        ("before", "tables.get", 5),
        ("before", "tables.patch", 0),
        ("after", "tables.patch", 7),
        ("after", "tables.patch", 14),
    ],
)
def test_a_killed_run_leaves_a_journal_that_opens_and_a_rerun_converges(estate, moment, method, skip):
    names = configure_many(estate, 12)
    for name in names:
        estate.bigquery.create_table(
            name, {"id": "INT64", "email": "STRING", "pay": "INT64"}, tags={"pay": estate.other_tag}
        )
    untagged = []

    def note_a_lost_tag(call):
        if "pay" not in estate.bigquery.tags(call.table):
            untagged.append(call)

    estate.faults.after(note_a_lost_tag, "tables.patch")
    getattr(estate.faults, moment)(lambda _: process.kill(), method, times=1, skip=skip)
    with start_sync() as process:
        process.communicate(timeout=120)
    assert process.returncode < 0

    journalled = {
        str(change.table) for path in Path(".governance").rglob("*.jsonl") for change in read_journal(path).changes
    }
    assert journalled >= {name for name in names if "email" in estate.bigquery.tags(name)}
    assert (estate.run("sync").status, estate.run("plan").status, untagged) == (0, 0, [])


def test_two_syncs_at_once_converge_and_write_each_value_once(estate):
    names = configure_many(estate, 12)
    barrier = Barrier(2)
    estate.faults.before(lambda _: barrier.wait(60), "tables.get", names[0], times=2)
    processes = [start_sync(), start_sync()]
    outputs = [json.loads(process.communicate(timeout=120)[0]) for process in processes]
    assert [process.returncode for process in processes] == [0, 0], outputs
    assert all(len(estate.bigquery.resource(name)["tableConstraints"]["foreignKeys"]) == 1 for name in names[1::2])
    assert estate.run("plan").status == 0


def test_a_table_dropped_mid_run_is_a_warning_and_stops_nothing(estate):
    names = configure_many(estate, 4)
    estate.faults.before(lambda call: estate.bigquery.drop(call.table), "tables.patch", names[2], times=1)
    result = estate.run("sync")
    assert (result.status, result.codes) == (0, ["table-missing"])
    assert estate.bigquery.tags(names[3]) == {"email": estate.tag}


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize("index", [2, 3])
def test_a_table_rebuilt_mid_run_is_repaired_in_that_run(estate, moment, index):
    names = configure_many(estate, 4)
    getattr(estate.faults, moment)(
        lambda call: estate.bigquery.rebuild(call.table), "tables.patch", names[index], times=1
    )
    assert estate.run("sync").status == 0
    assert estate.run("plan").json["changes"] == []


def test_a_table_that_needed_nothing_and_is_then_rebuilt_is_repaired_too(estate):
    names = configure_many(estate, 3)
    estate.run("sync")
    estate.faults.after(lambda call: estate.bigquery.rebuild(call.table), "tables.get", names[2], times=1)
    assert (estate.run("sync").status, estate.bigquery.tags(names[2])) == (0, {"email": estate.tag})


def test_a_rival_that_never_stops_ends_in_a_conflict(estate, monkeypatch):
    monkeypatch.setattr("governance.bigquery.writer._CONFLICT_TRIES", 3)
    estate.people()
    estate.configure({"match": PEOPLE, "columns": HIDE_EMAIL})
    estate.faults.before(lambda _: estate.bigquery.edit(PEOPLE, {}), "tables.patch")
    result = estate.run("sync")
    assert (result.status, result.codes) == (3, ["write-conflict", "hidden-column-exposed"])


@pytest.mark.parametrize(
    ("fault", "code"),
    [("quotaExceeded", "quota-exhausted"), ("hang", "service-unreachable"), ("backendError", "service-failed")],
)
def test_when_writes_stop_working_the_run_ends_and_says_what_is_left(estate, fault, code):
    names = estate.many(300)
    # Only a hang needs a short timeout. On a busy machine, a call that is merely slow could meet it too.
    settings = {**IMPATIENT, "timeout_seconds": 2 if fault == "hang" else 60}
    estate.configure(*({"match": name, "columns": HIDE_EMAIL} for name in names), bigquery=settings)
    estate.faults.fail(fault, "tables.patch", times=None, skip=20)
    result = estate.run("sync")
    bare = {name for name in names if not estate.bigquery.tags(name)}
    assert (result.status, len(bare)) == (3, 280)
    assert {each["table"] for each in result.findings("hidden-column-exposed")} >= bare
    assert {each["table"] for each in result.findings(code)} >= bare
    assert "Left to do: 28" in result.json["headline"]
    if fault == "hang":
        assert len(estate.calls.writes) < 250, "an outage is given up, not waited out for every table"


def test_one_hanging_table_does_not_stop_the_others(estate):
    names = configure_many(estate, 4, bigquery={**IMPATIENT, "timeout_seconds": 1.5})
    estate.faults.fail("hang", "tables.get", names[2], times=None)
    result = estate.run("sync")
    assert (result.status, result.codes) == (3, ["service-unreachable"])
    assert estate.bigquery.tags(names[3]) == {"email": estate.tag}


def test_a_tag_is_still_set_when_it_cannot_be_checked_but_the_run_is_not_clean(estate):
    estate.people()
    estate.configure({"match": PEOPLE, "columns": HIDE_EMAIL})
    estate.faults.fail("accessDenied", "taxonomies.*", times=None)
    result = estate.run("sync")
    assert (result.status, result.codes) == (3, ["permission-denied"])
    assert "datacatalog.taxonomies.get" in result.findings("permission-denied")[0]["remedy"]
    assert estate.bigquery.tags(PEOPLE) == {"email": estate.tag}


def test_a_denied_tag_names_the_permission_and_the_rest_is_written(estate):
    estate.people()
    estate.configure({"match": PEOPLE, "description": "People.", "columns": HIDE_EMAIL})
    estate.faults.deny("bigquery.tables.setCategory")
    result = estate.run("sync")
    assert (result.status, result.codes) == (3, ["permission-denied", "hidden-column-exposed"])
    assert "bigquery.tables.setCategory" in result.findings("permission-denied")[0]["remedy"]
    assert estate.bigquery.resource(PEOPLE)["description"] == "People."


@pytest.mark.parametrize("key_file", [None, "{not json"])
def test_missing_credentials_give_the_cause_and_the_remedy(write, run, monkeypatch, key_file):
    monkeypatch.delenv("BIGQUERY_EMULATOR_HOST", raising=False)
    if key_file:
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(write("key.json", key_file)))
    assert os.environ["NO_GCE_CHECK"] == "true"
    write("governance.yaml", {"tables": [{"match": PEOPLE}]})
    result = run("plan")
    assert result.status == 3
    assert "credentials-missing" in result.stdout and "gcloud auth application-default login" in result.stdout
    assert len(result.stdout.splitlines()) <= 5


@pytest.mark.parametrize("variable", ["BIGQUERY_EMULATOR_HOST", "DATACATALOG_EMULATOR_HOST"])
def test_an_unreachable_service_is_one_short_finding(estate, monkeypatch, variable):
    configure_many(estate, 60, bigquery={**IMPATIENT, "timeout_seconds": 5})
    with socket.socket() as bound_but_deaf:
        bound_but_deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{bound_but_deaf.getsockname()[1]}"
        monkeypatch.setenv(variable, f"http://{address}" if variable.startswith("BIGQUERY") else address)
        result = estate.run("plan")
    [finding] = result.json["findings"]
    assert (result.status, finding["code"]) == (3, "service-unreachable")
    assert f"{address} is unreachable" in finding["message"] and finding["remedy"]


def test_a_table_caught_between_its_drop_and_its_rebuild_is_protected_in_that_run(estate):
    names = configure_many(estate, 3, policy_tags={"hidden": "Personal data/Hidden"})
    estate.bigquery.drop(names[2])
    estate.faults.after(lambda _: estate.bigquery.create_table(names[2], COLUMNS), "tables.patch", names[0], times=1)
    result = estate.run("sync")
    assert (result.status, result.codes, estate.bigquery.tags(names[2])) == (0, [], {"email": estate.tag})


def test_ctrl_c_ends_a_run_that_hangs_and_names_its_journal(estate):
    configure_many(estate, 1, bigquery={"timeout_seconds": 600})

    def interrupt(_):
        process.send_signal(signal.SIGINT)
        process.wait(60)

    estate.faults.before(interrupt, "tables.patch", times=1)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it, and so would its child.
    with start_sync(stderr=subprocess.PIPE) as process:
        _, said = process.communicate(timeout=50)
    assert process.returncode == -signal.SIGINT
    assert f"governance rollback {next(Path('.governance').rglob('*.jsonl'))}" in said
