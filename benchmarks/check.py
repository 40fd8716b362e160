"""`--help` and `check` from start to exit, beside `dataform compile`. The targets: 0.3 s, and 1 s for 250 tables."""

import json
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import GOVERNANCE, Measured, beside_release, measure, print_table

ENTITIES = (80, 830, 8_330)
"""Each makes three tables, and the call eleven more."""
RUNS = 3

CONFIG = """\
sources: [{type: dfe-analytics, path: ., project: acme, dataset: dataform}]
tables: [{match: "*_latest_*", catalogue: true, owner: data-platform@example.org}]
"""


def write_project(folder: Path, entities: int) -> None:
    """Each entity has twelve keys: a hidden one, a personal one that is not hidden, and a foreign key among them."""
    schema = [
        {
            "entityTableName": f"entity_{number}",
            "description": "One row for each of them.",
            "keys": [
                {"keyName": "email", "hidden": True},
                {"keyName": "date_of_birth", "dataType": "date"},
                {"keyName": "parent_id", "foreignKeyTable": f"entity_{(number + 1) % entities}"},
                *({"keyName": f"status_{number}_{key}", "description": f"Step {key}."} for key in range(9)),
            ],
        }
        for number in range(entities)
    ]
    call = {
        "eventSourceName": "app",
        "bqDatasetName": "events",
        "expirationDays": False,
        "hiddenPolicyTagLocation": "projects/acme/locations/eu/taxonomies/1/policyTags/2",
        "dataSchema": schema,
    }
    (folder / "definitions").mkdir()
    (folder / "definitions/app.js").write_text(f'require("dfe-analytics-dataform")({json.dumps(call, indent=0)});')
    (folder / "governance.yaml").write_text(CONFIG)


def compile_with_dataform(folder: Path, tables: int) -> Measured:
    """Plain tables, since the package cannot be installed by name. Its own take longer to compile."""
    (folder / "definitions").mkdir()
    for number in range(tables):
        (folder / f"definitions/table_{number}.sqlx").write_text('config { type: "table" }\nSELECT 1 AS id')
    (folder / "workflow_settings.yaml").write_text(
        "defaultProject: acme\ndefaultDataset: dataform\ndefaultLocation: EU\n"
    )
    (folder / "package.json").write_text("{}")
    install = ["npm", "install", "--silent", "--no-audit", "--no-fund", "--ignore-scripts"]
    subprocess.run([*install, "@dataform/cli@3", "@dataform/core@3"], cwd=folder, check=True)
    (folder / "offline.js").write_text('require("net").Socket.prototype.connect = () => { throw "No network here"; };')
    offline = {"NODE_OPTIONS": f"--require {folder / 'offline.js'}"}
    run = measure([folder / "node_modules/.bin/dataform", "compile", "--json"], folder, offline, runs=RUNS)
    assert len(json.loads(run.output)["tables"]) == tables
    return run


def _figures(run: Measured) -> tuple[str, str]:
    return f"{run.wall:.2f} s", f"{run.megabytes:.0f} MB"


def main() -> None:
    runs = {"`--help`": beside_release([*GOVERNANCE, "--help"], Path.cwd(), RUNS)}
    for entities in ENTITIES:
        with TemporaryDirectory() as name:
            write_project(Path(name), entities)
            run, release = beside_release([*GOVERNANCE, "check", "--format", "json"], Path(name), RUNS)
        runs[f"`check`, {json.loads(run.output)['summary']['tables']:,} tables"] = run, release
    rows = [(work, *_figures(run), f"{release.wall:.2f} s") for work, (run, release) in runs.items()]
    with TemporaryDirectory() as name:
        rows.append(("`dataform compile`, 250 plain tables", *_figures(compile_with_dataform(Path(name), 250)), ""))
    print_table(("Command", "Wall time", "Peak memory", "Last release"), rows)
    print(f"\nThe median of {RUNS} runs. `check` reads a dfe-analytics config in JavaScript.")


if __name__ == "__main__":
    main()
