"""How soon `serve` has a rebuilt table's tags back, on the sandbox of benchmarks.sync. The target: 95% within 2 s."""

import json
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

from benchmarks.harness import GOVERNANCE, RELEASE_VERSION, measure, print_table, released
from benchmarks.manifests import HIDDEN_COLUMNS, HIDDEN_TAG, table_name
from benchmarks.sync import LATENCY, TABLES, deploy, write_project
from governance.sandbox import Sandbox
from tests.support.pushes import Server

# Name, tables rebuilt, duplicate events, seconds between events.
LOADS = (("5 rebuilds a second", 200, 0, 0.2), ("20 rebuilds a second", 400, 0, 0.05), ("All at once", 300, 200, 0))
SHARDS = 3_000


def delays(sandbox: Sandbox, server: Server, tables: int, duplicates: int, interval: float) -> list[float]:
    """For each table, the seconds from its first event to the write that tagged it."""
    names = [table_name(index) for index in random.Random(tables).sample(range(TABLES), tables)]
    sent: dict[str, float] = {}
    tagged: dict[str, float] = {}
    sandbox.faults.clear()
    sandbox.faults.after(lambda call: tagged.setdefault(call.table, time.perf_counter()), "tables.patch")
    with ThreadPoolExecutor(tables + duplicates) as pool:
        for name in [*names, *names[:duplicates]]:
            if name not in sent:
                sandbox.bigquery.rebuild(name)
                sent[name] = time.perf_counter()
            pool.submit(server.deliver, name)
            time.sleep(interval)
    assert all(len(sandbox.bigquery.tags(name)) == len(HIDDEN_COLUMNS) for name in names)
    return [tagged[name] - sent[name] for name in names]


def under_load(label: str, code: dict[str, str]) -> list[list[object]]:
    rows: list[list[object]] = []
    with TemporaryDirectory() as name, Sandbox(latency=LATENCY, quotas=True) as sandbox:
        sandbox.policy_tags.create_tag(HIDDEN_TAG)
        write_project(Path(name), TABLES)
        deploy(sandbox, TABLES)
        measure([*GOVERNANCE, "sync"], Path(name), sandbox.env)
        with Server(cwd=name, env=os.environ | sandbox.env | code) as server:
            for load, tables, duplicates, interval in LOADS:
                times = delays(sandbox, server, tables, duplicates, interval)
                figures = (f"{each:.2f} s" for each in (median(times), quantiles(times, n=20)[-1], max(times)))
                in_time = sum(each <= 2 for each in times) / tables
                rows.append([label, load, tables + duplicates, *figures, f"{in_time:.0%}"])
    return rows


def calls_over_shards(code: dict[str, str]) -> list[int]:
    """For the first event of a model that reads many date shards, and for the second."""
    model, columns = "acme.marts.visits", {"id": "INT64", "email": "STRING"}
    target = dict(zip(("database", "schema", "name"), model.split("."), strict=True))
    table = {"type": "table", "target": target, "query": "SELECT * FROM `acme.logs.hits_*`"}
    config = {
        "sources": [{"type": "dataform", "path": "graph.json"}],
        "tables": [{"match": "acme.logs.hits_*", "columns": {"email": {"policy_tag": HIDDEN_TAG}}}],
    }
    calls = []
    with TemporaryDirectory() as name, Sandbox(latency=LATENCY, quotas=True) as sandbox:
        tag = sandbox.policy_tags.create_tag(HIDDEN_TAG)
        Path(name, "graph.json").write_text(json.dumps({"projectConfig": {}, "tables": [table]}))
        Path(name, "governance.yaml").write_text(json.dumps(config))
        for day in (date(2018, 1, 1) + timedelta(number) for number in range(SHARDS)):
            sandbox.bigquery.create_table(f"acme.logs.hits_{day:%Y%m%d}", columns, tags={"email": tag})
        with Server(cwd=name, env=os.environ | sandbox.env | code) as server:
            for _ in range(2):
                sandbox.bigquery.create_table(model, columns)
                sandbox.calls.clear()
                server.deliver(model)
                assert list(sandbox.bigquery.tags(model)) == ["email"]
                calls.append(len(sandbox.calls))
    return calls


def main() -> None:
    versions = {"Now": {}, RELEASE_VERSION: released()}
    rows = [row for label, code in versions.items() for row in under_load(label, code)]
    print_table(["Code", "Load", "Events", "Median", "95th percentile", "Slowest", "Within 2 s"], rows)
    print()
    rows = [[label, *calls_over_shards(code)] for label, code in versions.items()]
    print_table(["Code", f"Calls for the first event on a model over {SHARDS:,} shards", "For the next"], rows)


if __name__ == "__main__":
    main()
