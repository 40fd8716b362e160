"""Sync of 1,000 tables beside dbt-bigquery's docs step, on a sandbox with 150 ms latency and the quotas enforced."""

import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import GOVERNANCE, RELEASE_VERSION, Measured, measure, peer_environment, print_table, released
from benchmarks.manifests import (
    CONFIG,
    HIDDEN_COLUMNS,
    HIDDEN_TAG,
    MODELS_PER_DATASET,
    column_types,
    source_name,
    table_name,
    write_manifest,
)
from governance.sandbox import Sandbox

TABLES = 1_000
LATENCY = 0.15
RUNS = 3


def deploy(sandbox: Sandbox, tables: int) -> None:
    """Leave the manifest's tables bare, as a pipeline does."""
    columns = {name: kind.upper() for name, kind in column_types().items()}
    sources = map(source_name, range(0, tables, MODELS_PER_DATASET))
    for name in (*map(table_name, range(tables)), *sources):
        sandbox.bigquery.create_table(name, columns)


def write_project(folder: Path, tables: int) -> None:
    write_manifest(folder / "target/manifest.json", tables)
    (folder / "governance.yaml").write_text(CONFIG)


def main() -> None:
    dbt = peer_environment("dbt", "dbt-core>=1.11,<1.12", "dbt-bigquery>=1.11,<1.12")
    rows = []
    with TemporaryDirectory() as name, Sandbox(latency=LATENCY, quotas=True) as sandbox:
        folder, tag = Path(name), sandbox.policy_tags.create_tag(HIDDEN_TAG)
        write_project(folder, TABLES)
        read_at: list[float] = []
        sandbox.faults.after(lambda _: read_at.append(time.perf_counter()), "tables.get")

        def row(work: str, command: list[str | Path], code: dict[str, str], *, bare: bool) -> Measured:
            if bare:
                deploy(sandbox, TABLES)
            sandbox.calls.clear()
            read_at.clear()
            run = measure(command, folder, sandbox.env | code)
            assert all(
                sandbox.bigquery.tags(table_name(index)).keys() == set(HIDDEN_COLUMNS) for index in range(TABLES)
            )
            reads, writes = (len(sandbox.calls.of(method, "acme.area_*")) for method in ("tables.get", "tables.patch"))
            others = len(sandbox.calls) - reads - writes
            rate = (len(read_at) - 1) / (max(read_at) - min(read_at))
            rows.append(
                [work, f"{reads / TABLES:.2f}", f"{writes / TABLES:.2f}", others, f"{rate:.0f}", f"{run.wall:.1f} s"]
            )
            return run

        runs = [row("`governance sync`, bare tables", [*GOVERNANCE, "sync"], {}, bare=True) for _ in range(RUNS)]
        ours = sorted(runs, key=lambda run: run.wall)[RUNS // 2]
        row("`governance sync`, nothing changed", [*GOVERNANCE, "sync"], {}, bare=False)
        row(f"{RELEASE_VERSION}, bare tables", [*GOVERNANCE, "sync"], released(), bare=True)
        row(f"{RELEASE_VERSION}, nothing changed", [*GOVERNANCE, "sync"], released(), bare=False)
        peer = [dbt / "python", Path(__file__).with_name("dbt_docs_step.py"), tag, *HIDDEN_COLUMNS]
        theirs = row("dbt-bigquery, bare tables", peer, {}, bare=True)
    print_table(["Work", "Reads a table", "Writes a table", "Other calls", "Reads a second", "Wall time"], rows)
    version = json.loads(theirs.output.splitlines()[-1])["version"]
    print(f"\nOn bare tables, {theirs.wall / ours.wall:.1f} times as fast as dbt-bigquery {version} with 8 threads.")


if __name__ == "__main__":
    main()
