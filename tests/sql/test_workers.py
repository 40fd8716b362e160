"""Workers, in other people's processes."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from governance.model import TableRef
from governance.sql.recordings import Request
from governance.sql.worker import Job
from governance.sql.workers import Workers
from support.paths import REPOSITORY
from support.pipelines import model, source
from support.waiting import wait_until

HOME = TableRef("p", "d", "t")
JOB = Job(Request(("SELECT a FROM d.raw",), HOME, HOME), {}, {}, {}, {})
CALLER = f"""
import multiprocessing, sys, threading
sys.path.insert(0, {str(REPOSITORY)!r})
from governance.model import TableRef
from governance.sql.recordings import Request
from governance.sql.worker import Job
from governance.sql.workers import Workers

def trace(then=lambda: None):
    workers = Workers(2)
    with workers:
        print(len(workers.submit([{JOB!r}]).result()), flush=True)
        then()
"""


def has_ended(process):
    """An orphan may stay a zombie, where nothing collects those."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def new_children():
    before = set(psutil.Process().children())
    return lambda: set(psutil.Process().children()) - before


@pytest.mark.parametrize(
    "call",
    [
        "trace()",
        "thread = threading.Thread(target=trace); thread.start(); thread.join()",
        "child = multiprocessing.get_context('fork').Process(target=trace, daemon=True); child.start(); child.join()",
    ],
)
def test_a_script_with_no_main_guard_runs_once(call, tmp_path):
    (tmp_path / "caller.py").write_text(f"{CALLER}\nprint('started', flush=True)\n{call}")
    assert subprocess.check_output([sys.executable, tmp_path / "caller.py"], text=True) == "started\n1\n"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_its_caller(how):
    command = [sys.executable, "-c", f"{CALLER}\ntrace(input)"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **pipes) as caller:
        assert caller.stdout.readline() == b"1\n"
        (worker,) = psutil.Process(caller.pid).children()
        caller.send_signal(how)
    wait_until(lambda: has_ended(worker))


def test_they_stop_with_the_outermost_block_even_after_an_error(new_children):
    workers = Workers(2)
    with pytest.raises(KeyError), workers:
        with workers:
            workers.submit([JOB]).result()
        assert len(new_children()) == 1
        raise KeyError
    assert not new_children()


def test_a_worker_that_dies_gives_nothing_and_the_next_block_starts_afresh(new_children):
    workers = Workers(1)
    with workers:
        workers.submit([JOB]).result()
        new_children().pop().kill()
        assert workers.submit([JOB]).result() == []
    with workers:
        assert len(workers.submit([JOB]).result()) == 1


def test_a_worker_with_other_code_is_not_used(monkeypatch):
    monkeypatch.setattr("governance.sql.workers.code_version", lambda: "from before an upgrade")
    workers = Workers(2)
    with workers:
        assert workers.submit([JOB]).result() == []


def test_small_amounts_add_up_within_one_block():
    workers = Workers(2, worth_starting=100)
    for _ in range(2):
        with workers:
            assert [workers.are_worth_using(size) for size in (60, 60, 0, 1)] == [False, True, False, True]


def test_they_start_early_only_for_enough_sql_within_a_block(new_children):
    workers = Workers(2, worth_starting=100)
    workers.expect(100)
    with workers:
        workers.expect(60)
        assert not new_children()
        workers.expect(60)
        wait_until(new_children)
        assert len(workers.submit([JOB]).result()) == 1
    assert not new_children()


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="only Linux has CPU affinity")
def test_one_usable_core_means_no_workers():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        assert not Workers().are_worth_using(10**9)
    finally:
        os.sched_setaffinity(0, cores)


def test_check_expects_work_before_it_reads_a_manifest_only_with_no_cache(estate, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("GOVERNANCE_CACHE_SECRET", "s" * 32)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    expected = []
    monkeypatch.setattr(Workers, "expect", lambda _, characters: expected.append(characters))
    people = source("people", {"email": {"meta": {"hidden": True}}})
    estate.dbt(people, model("members", reads=[people], compiled_code="SELECT email FROM acme.raw.people"))
    estate.configure()
    assert [estate.run("check").status for _ in range(2)] == [0, 0]
    assert [characters > 0 for characters in expected] == [True, False]
