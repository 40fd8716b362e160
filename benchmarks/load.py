"""How long a large dbt project takes to load, and in how much memory. The target: 5,000 models, 5 s, 600 MB."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import beside_release, print_table
from benchmarks.manifests import CONFIG, write_project

SIZES = (500, 5_000)
RUNS = 3

LOAD = """\
from pathlib import Path
from governance.workflow.project import load_config, load_project
project = load_project(load_config(Path("governance.yaml")))
assert not project.findings, project.findings[0]
print(sum(bool(column.declared_at.line) for table in project.tables.values() for column in table.columns.values()))
"""


def main() -> None:
    rows = []
    for models in SIZES:
        with TemporaryDirectory() as name:
            folder = Path(name)
            size = write_project(folder, models).stat().st_size
            (folder / "governance.yaml").write_text(CONFIG)
            run, release = beside_release([sys.executable, "-c", LOAD], folder, RUNS)
        figures = (f"{run.wall:.2f} s", f"{run.cpu:.2f} s", f"{run.megabytes:.0f} MB", f"{release.wall:.2f} s")
        rows.append((f"{models:,}", f"{int(run.output):,}", f"{size / 1e6:.0f} MB", *figures))
    print_table(("Models", "Columns", "Manifest", "Wall time", "CPU time", "Peak memory", "Last release"), rows)
    print(f"\nThe median of {RUNS} runs: start-up, the manifest, the line of every column in its YAML file, and rules.")


if __name__ == "__main__":
    main()
