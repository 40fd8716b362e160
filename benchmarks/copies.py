"""What following the job history adds to a sync, and how soon `serve` tags a new copy. On the sandbox of sync."""

import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import requests

from benchmarks.harness import GOVERNANCE, measure, print_table
from benchmarks.manifests import table_name
from benchmarks.sync import CONFIG, LATENCY, TABLES, deploy, write_project
from governance.sandbox import Sandbox
from tests.support.pushes import Server

JOBS = 100_000
SECTION = "copies: {projects: [acme], protect: [acme.scratch]}\n"
# Of the jobs that read a hidden table: how many are plain queries, and how many tables the others fill.
MIXES = (("Mostly queries", 700, 150), ("Each makes a copy", 0, 1_000))
RATES = ((5, 100), (20, 200))
_RESULTS = f"acme._{'0' * 40}.anon"


def make_copy(sandbox: Sandbox, name: str, source: str, *, is_new: bool = True) -> str:
    """The job is recorded and not run, since DuckDB would take the cores from what is measured."""
    if is_new:
        sandbox.bigquery.create_table(name, {"id": "INT64", "ref": "STRING"})
    query = f"SELECT id, email AS ref FROM `{source}`"
    sql = f"CREATE TABLE `{name}` AS {query}" if is_new else f"INSERT INTO `{name}` {query}"
    kind = "CREATE_TABLE_AS_SELECT" if is_new else "INSERT"
    return sandbox.jobs.record(sql, statement_type=kind, destination=name, referenced=[source])


def fill_history(sandbox: Sandbox, queries: int, copies: int) -> None:
    """One job in a hundred reads a hidden table. Of the others, one in five writes a table of its own."""
    chance, now = random.Random(0), datetime.now(UTC)
    for number in range(JOBS - JOBS // 100):
        source, at = f"acme.sales.t{chance.randrange(500)}", now - timedelta(days=179 * chance.random())
        sql = f"SELECT region, SUM(amount) AS amount FROM `{source}` WHERE id > {number} GROUP BY region"
        kind, destination = "SELECT", f"{_RESULTS}{number}"
        if number % 5 == 0:
            kind, destination = "CREATE_TABLE_AS_SELECT", f"acme.sales.made_{number}"
            sql = f"CREATE TABLE `{destination}` AS {sql}"
        sandbox.jobs.record(sql, at=at, statement_type=kind, destination=destination, referenced=[source])
    for number in range(JOBS // 100):
        source = table_name(chance.randrange(TABLES))
        if number < queries:
            sql = f"SELECT email FROM `{source}` WHERE id = {number}"
            sandbox.jobs.record(sql, destination=f"{_RESULTS}_{number}", referenced=[source])
        else:
            name = f"acme.scratch.copy_{(number - queries) % copies}"
            make_copy(sandbox, name, source, is_new=number - queries < copies)


def sync_row(name: str, queries: int, copies: int) -> list[object]:
    with TemporaryDirectory() as temporary, Sandbox(latency=LATENCY, quotas=True) as sandbox:
        folder = Path(temporary)
        _start(sandbox, folder)
        fill_history(sandbox, queries, copies)
        # The sandbox loads its history at the first query, which BigQuery does not have to.
        sandbox.client("admin@example.org").query_and_wait(
            "SELECT COUNT(*) FROM `region-europe-west2`.INFORMATION_SCHEMA.JOBS"
        )
        without = measure([*GOVERNANCE, "sync"], folder, sandbox.env)
        (folder / "governance.yaml").write_text(CONFIG + SECTION)
        first = measure([*GOVERNANCE, "sync"], folder, sandbox.env)
        assert all(sandbox.bigquery.tags(f"acme.scratch.copy_{number}").keys() == {"ref"} for number in range(copies))
        later = measure([*GOVERNANCE, "sync"], folder, sandbox.env)
    added = (f"+{run.wall - without.wall:.1f} s" for run in (first, later))
    return [name, f"{copies:,}", f"{without.wall:.1f} s", *added]


def serve_rows() -> list[list[object]]:
    rows: list[list[object]] = []
    with TemporaryDirectory() as temporary, Sandbox(latency=LATENCY, quotas=True) as sandbox:
        _start(sandbox, Path(temporary))
        Path(temporary, "governance.yaml").write_text(CONFIG + SECTION)
        with Server(cwd=temporary, env=os.environ | sandbox.env) as server:
            for rate, events in RATES:
                times = _delays(sandbox, server, rate, events)
                figures = (f"{each:.2f} s" for each in (median(times), quantiles(times, n=20)[-1], max(times)))
                rows.append([rate, events, *figures, f"{sum(each <= 2 for each in times) / events:.0%}"])
    return rows


def _start(sandbox: Sandbox, folder: Path) -> None:
    sandbox.policy_tags.create_tag("Personal data/Hidden")
    write_project(folder, TABLES)
    deploy(sandbox, TABLES)
    measure([*GOVERNANCE, "sync"], folder, sandbox.env)


def _delays(sandbox: Sandbox, server: Server, rate: int, events: int) -> list[float]:
    chance = random.Random(rate)
    sent: dict[str, float] = {}
    tagged: dict[str, float] = {}
    sandbox.faults.clear()
    sandbox.faults.after(lambda call: tagged.setdefault(call.table, time.perf_counter()), "tables.patch")
    with ThreadPoolExecutor(events) as pool:
        for number in range(events):
            name = f"acme.scratch.new_{rate}_{number}"
            push = sandbox.jobs.push(make_copy(sandbox, name, table_name(chance.randrange(TABLES))))
            sent[name] = time.perf_counter()
            pool.submit(requests.post, server.url, json=push, timeout=300)
            time.sleep(1 / rate)
    assert all(sandbox.bigquery.tags(name).keys() == {"ref"} for name in sent)
    return [tagged[name] - sent[name] for name in sent]


def main() -> None:
    header = ["Jobs that read a hidden table", "Copies", "Without `copies`", "First run", "Later runs"]
    print_table(header, [sync_row(*mix) for mix in MIXES])
    print()
    print_table(["Copies a second", "Events", "Median", "95th percentile", "Slowest", "Within 2 s"], serve_rows())


if __name__ == "__main__":
    main()
