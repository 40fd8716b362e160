"""A test that an outer join leaves to be traced later must neither be lost, nor outlive its trace."""

import gc
import pickle
import weakref

import pytest

from governance.model import TableRef
from governance.sql.script import trace
from governance.sql.set_up import Surroundings, WholeScript
from governance.sql.values import table_row

OUT = TableRef("p", "d", "out")
JOINED = "SELECT o.id, m.id found, m.town FROM d.orders o LEFT JOIN d.members m ON m.id = o.id"


def table(ref):
    return table_row(ref, ["id", "town", "disabled"], complete=True)


def as_job(set_up, sql):
    return trace([sql], OUT, table, within=Surroundings(WholeScript(f"{set_up}; {sql}"), table))


def test_a_job_notes_an_unseen_function_behind_its_flag():
    traced = as_job(f"CREATE TEMP TABLE j AS {JOINED} AND udf.f(m.id)", "SELECT found IS NULL x FROM j")
    assert [ref.name for ref in traced.unseen_functions] == ["f"]


def test_a_gap_in_a_job_s_set_up_does_not_erase_its_flag():
    joined = f"{JOINED} AND m.disabled AND m.id IN (SELECT id FROM d.unknown(1))"
    traced = as_job(f"CREATE TEMP TABLE j AS {joined}", "SELECT town IS NULL x FROM j")
    assert "disabled" in {source.column.path for source in traced.row.all_sources()}


def test_a_trace_can_be_sent_to_another_process():
    joined = f"{JOINED} AND m.disabled"
    for traced in (trace([joined], OUT, table), as_job(f"CREATE TEMP TABLE j AS {joined}", "SELECT town FROM j")):
        assert pickle.loads(pickle.dumps(traced)) == traced


@pytest.mark.parametrize("start", ["", "CREATE TEMP TABLE j AS", "CREATE TABLE d.out AS"])
def test_a_finished_trace_keeps_nothing_of_its_caller(start):
    def caller(ref):
        return None

    kept = weakref.ref(caller)
    gc.disable()
    try:
        trace([f"{start} {JOINED} AND m.disabled"], OUT, table, table_function=caller)
        del caller
        assert kept() is None
    finally:
        gc.enable()
