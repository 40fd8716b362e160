"""Long histories take no deep stack, and work that grows in step with them."""

import cProfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from governance.bigquery.bulk import FEWEST_TABLES
from governance.bigquery.resources import to_table
from governance.config import Config
from governance.files import YamlFile
from governance.jobs import NO_DATASET, Job, JobScript
from governance.model import TableRef
from governance.resolve.project import make_project
from governance.resolve.reader import Offline
from governance.resolve.resolver import Resolver
from support.estate import PEOPLE, rule
from support.pipelines import TAG

START = datetime(2026, 1, 1, tzinfo=UTC)
LAST = "acme.scratch.last"


class Listing(Offline):
    def tables(self, project, dataset):
        return [ref for ref in self.known if ref[:2] == (project, dataset)]


class Log:
    """Stands in for the queries of the history, which the sandbox would take minutes over."""

    is_whole = True

    def __init__(self):
        self._jobs, self._live = [], {}
        self.exists(PEOPLE, "email")

    def exists(self, name, column="x", tags=()):
        fields = [{"name": column, "type": "STRING", "policyTags": {"names": list(tags)}}]
        ref = TableRef.parse(name)
        self._live[ref] = to_table({"type": "TABLE", "location": "europe-west2", "schema": {"fields": fields}}, ref)

    def run(self, sql, destination, *reads, script=None):
        at = START + timedelta(minutes=len(self._jobs) + 1)
        home, tables = TableRef("acme", NO_DATASET, "_result"), tuple(map(TableRef.parse, reads))
        self._jobs.append(
            Job(str(at), "analyst@example.org", at, at, home, TableRef.parse(destination), tables, sql, script)
        )

    def copy(self, source, destination, column="x"):
        self.run(
            f"CREATE OR REPLACE TABLE `{destination}` AS SELECT {column} AS x FROM `{source}`", destination, source
        )

    def jobs(self, hiding, links):
        return self._jobs

    def last_is_hidden(self):
        self.exists(LAST)
        settings = {"policy_tags": {"hidden": TAG}, "tables": [rule(PEOPLE, hidden=True)]}
        settings["copies"] = {"projects": ["acme"], "protect": ["acme.scratch"]}
        config = Config.parse(YamlFile(Path("governance.yaml"), settings, {}))
        resolution = Resolver(make_project(config, (), (), ()), Listing(self._live)).managed_tables(history=self)
        return resolution.tables[TableRef.parse(LAST)].decision("x").is_hidden


def dropped_chain(log, size):
    log.copy(PEOPLE, "acme.scratch.t0", "email")
    for n in range(size):
        log.copy(f"acme.scratch.t{n}", f"acme.scratch.t{n + 1}")
    log.copy(f"acme.scratch.t{size}", LAST)


def tagged_chain(log, size):
    dropped_chain(log, size)
    for n in range(size):
        log.exists(f"acme.scratch.t{n}", tags=[TAG])


def appends(log, size):
    for n in range(size):
        log.run(f"INSERT INTO `{LAST}` SELECT CONCAT(email, '{n}') FROM `{PEOPLE}`", LAST, PEOPLE)


def appends_from_many_tables(log, size):
    for name in (f"acme.scratch.t{n}" for n in range(size)):
        log.exists(name)
        log.copy(PEOPLE, name, "email")
        log.run(f"INSERT INTO `{LAST}` SELECT x FROM `{name}`", LAST, name)


def renames(log, size):
    log.copy(PEOPLE, "acme.scratch.t0", "email")
    for n in range(size):
        log.run(f"ALTER TABLE scratch.t{n} RENAME TO t{n + 1}", f"acme.scratch.t{n}")
    log.copy(f"acme.scratch.t{size}", LAST)


def shards(log, size):
    for n in range(size):
        log.exists(f"acme.scratch.day_{n}")
        log.copy(PEOPLE, f"acme.scratch.day_{n}", "email")
        log.run(f"INSERT INTO `{LAST}` SELECT CONCAT(x, '{n}') FROM `acme.scratch.day_*`", LAST, "acme.scratch.day_*")


def script(log, size):
    """Each table is made from the one before, by way of a temporary table."""
    names = [PEOPLE, *(f"acme.scratch.t{n}" for n in range(size // 2)), LAST]
    pairs = []
    for n, name in enumerate(names[1:]):
        fill = f"CREATE TEMP TABLE held_{n} AS SELECT {'x' if n else 'email'} AS x FROM `{names[n]}`"
        pairs.append((fill, f"CREATE OR REPLACE TABLE `{name}` AS SELECT x FROM held_{n}"))
    whole = JobScript("; ".join(sql for pair in pairs for sql in pair), START, tuple(map(TableRef.parse, names[:-1])))
    for (_, sql), name in zip(pairs, names[1:], strict=True):
        log.run(sql, name, script=whole)


def script_with_one_long_set_up(log, size):
    fills = [f"CREATE TEMP TABLE held_{n + 1} AS SELECT x FROM held_{n}" for n in range(size // 2)]
    fills.insert(0, f"CREATE TEMP TABLE held_0 AS SELECT email AS x FROM `{PEOPLE}`")
    writes = [f"INSERT INTO `{LAST}` SELECT CONCAT(x, '{n}') FROM held_{size // 2}" for n in range(size // 2)]
    whole = JobScript("; ".join([*fills, *writes]), START, (TableRef.parse(PEOPLE),))
    for sql in writes:
        log.run(sql, LAST, script=whole)


SHAPES = [
    *(dropped_chain, tagged_chain, appends, appends_from_many_tables, renames, shards),
    *(script, script_with_one_long_set_up),
]


def calls_to_resolve(shape, size):
    log = Log()
    shape(log, size)
    with cProfile.Profile() as profile:
        assert log.last_is_hidden()
    return sum(entry.callcount for entry in profile.getstats())


@pytest.mark.parametrize("shape", SHAPES)
def test_four_times_the_jobs_take_about_four_times_the_calls(shape):
    calls_to_resolve(shape, 2)  # It imports the tracer.

    assert calls_to_resolve(shape, 160) < 6 * calls_to_resolve(shape, 40)


@pytest.mark.parametrize("shape", [dropped_chain, appends, renames])
def test_a_history_may_be_longer_than_python_s_stack(shape):
    log = Log()
    shape(log, 1_100)

    assert log.last_is_hidden()


def test_a_large_pipeline_finds_the_same_copies_and_reads_each_once(analysts, estate):
    others = estate.many(FEWEST_TABLES)
    estate.make("acme.other.by_hand", tags={"town": estate.other_tag})
    analysts.configure(*({"match": name, "description": "People."} for name in others))
    analysts.run(
        "CREATE TABLE scratch.step AS SELECT email AS a FROM crm.people",
        "CREATE TABLE scratch.last AS SELECT a AS b FROM scratch.step",
        "DROP TABLE scratch.step",
        "CREATE TABLE scratch.clean AS SELECT id FROM crm.people",
        "CREATE TABLE scratch.towns AS SELECT town FROM other.by_hand",
    )
    assert analysts.sync().status == 0
    assert analysts.tagged() == {"last.b", "towns.town"}
    assert [call.table for call in estate.calls.of("tables.get")].count("acme.scratch.last") == 1
