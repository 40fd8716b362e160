"""An idle sync of 10,000 tables, one in ten with hidden columns, on the sandbox of benchmarks.sync."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import GOVERNANCE, RELEASE_VERSION, measure, print_table, released
from benchmarks.manifests import CONFIG, HIDDEN_TAG
from benchmarks.sync import LATENCY, deploy, write_project
from governance.sandbox import Sandbox

TABLES = 10_000
TAG = "projects/acme/locations/europe-west2/taxonomies/1/policyTags/2"
_SET_BY_SYNC = ("description", "labels", "tableConstraints")


def hide_in_one_dataset_of_ten(manifest: Path) -> None:
    content = json.loads(manifest.read_text())
    for node in (*content["nodes"].values(), *content["sources"].values()):
        area = node["name"] if node["resource_type"] == "source" else node["schema"]
        if area.endswith("0"):
            continue
        for column in node["columns"].values():
            column["meta"] = column["config"]["meta"] = {}
    manifest.write_text(json.dumps(content))


def deploy_in_sync(sandbox: Sandbox, folder: Path) -> None:
    """By way of a sandbox with no latency, which is much quicker."""
    (folder / "quick.yaml").write_text(CONFIG + "bigquery: {requests_per_second: 100000}\n")
    with Sandbox() as quick:
        for each in (quick, sandbox):
            each.policy_tags.create_tag(HIDDEN_TAG, name=TAG)
        deploy(quick, TABLES)
        measure([*GOVERNANCE, "sync", "--config", "quick.yaml"], folder, quick.env)
        datasets = (f"acme.{name}" for name in quick.bigquery.datasets("acme") if not name.startswith("_"))
        resources = (table.resource for dataset in datasets for table in quick.bigquery.tables(dataset))
        for resource in resources:
            name = "{projectId}.{datasetId}.{tableId}".format(**resource["tableReference"])
            values = {key: resource[key] for key in _SET_BY_SYNC if key in resource}
            sandbox.bigquery.create_table(name, resource["schema"]["fields"], **values)


def main() -> None:
    rows = []
    with TemporaryDirectory() as name, Sandbox(latency=LATENCY, quotas=True) as sandbox:
        folder = Path(name)
        write_project(folder, TABLES)
        hide_in_one_dataset_of_ten(folder / "target/manifest.json")
        deploy_in_sync(sandbox, folder)
        # The first run fills the cache, and has the sandbox build its views.
        runs = {"Now, cold": {}, "Now, warm": {}, RELEASE_VERSION: released()}
        cache = {"XDG_CACHE_HOME": str(folder / "cache")}
        for label, code in runs.items():
            sandbox.calls.clear()
            run = measure([*GOVERNANCE, "sync"], folder, sandbox.env | cache | code)
            assert not sandbox.calls.writes
            reads = len(sandbox.calls.of("tables.get")) / TABLES
            rows.append([label, f"{reads:.2f}", f"{run.wall:.1f} s", f"{run.cpu:.1f} s", f"{run.megabytes:.0f} MB"])
    print_table(["Code", "Reads a table", "Wall time", "CPU time", "Peak memory"], rows)


if __name__ == "__main__":
    main()
