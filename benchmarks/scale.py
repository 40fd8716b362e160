"""Time and memory of check, sync and scan for 1,000 and 10,000 tables, on the sandbox of benchmarks.sync."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import GOVERNANCE, Measured, measure, print_table
from benchmarks.manifests import CONFIG, HIDDEN_TAG
from benchmarks.sync import LATENCY, deploy, write_project
from governance.sandbox import Sandbox
from governance.sandbox.datahub import DataHubStandIn

SIZES = (1_000, 10_000)


def run_commands(tables: int) -> dict[str, Measured]:
    with TemporaryDirectory() as name, Sandbox(latency=LATENCY, quotas=True) as sandbox, DataHubStandIn() as datahub:
        folder = Path(name)
        sandbox.policy_tags.create_tag(HIDDEN_TAG)
        write_project(folder, tables)
        deploy(sandbox, tables)
        sink = f"datahub: {{sink: {{type: datahub-rest, config: {{server: '{datahub.url}'}}}}}}\n"
        (folder / "governance.yaml").write_text(CONFIG + sink)
        return {
            "`check`": measure([*GOVERNANCE, "check"], folder),
            "`scan`, bare tables": measure([*GOVERNANCE, "scan", "acme"], folder, sandbox.env, status=1),
            "`sync`, bare tables and an empty DataHub": measure([*GOVERNANCE, "sync"], folder, sandbox.env),
        }


def main() -> None:
    small, large = map(run_commands, SIZES)
    rows = []
    for work, few in small.items():
        many = large[work]
        figures = [f"{run.wall:.1f} s, {run.megabytes:.0f} MB" for run in (few, many)]
        rows.append([work, *figures, f"{many.wall / few.wall:.1f}"])
    print_table(["Work", *(f"{size:,} tables" for size in SIZES), "Ratio of the times"], rows)


if __name__ == "__main__":
    main()
