"""Make the artifacts again with the real tools. `examples/regenerate.sh` installs those, and runs this.

Usage: regenerate.py DBT_EXECUTABLE NODE_MODULES

The sandbox runs no DDL, so `dbt compile` stands in for `dbt build`, with the same selection and the tables in place.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from choir import DATAFORM, DATASETS, DBT, HERE, create_sources

from governance.sandbox import Sandbox

VARYING = {"root_path", "project_id", "user_id", "invocation_id"}
VARYING |= {"created_at", "generated_at", "invocation_started_at", "run_started_at"}
NO_NETWORK = 'require("net").Socket.prototype.connect = () => { throw new Error("No network is allowed here"); };'


def check_out(build, work):
    project = work / f"{build.tool}-{build.name}"
    shutil.copytree(HERE / build.tool / "main", project)
    if build.is_branch:
        shutil.copytree(HERE / build.tool / "branch", project, dirs_exist_ok=True)
    return project


def run_dbt(build, work, dbt):
    project = check_out(build, work)
    database, dataset = DATASETS[build.target].split(".")
    with Sandbox() as sandbox:
        create_sources(sandbox.bigquery)
        build.create_tables(sandbox.bigquery)
        output = {"type": "bigquery", "method": "oauth-secrets", "token": "unused", "location": "europe-west2"}
        output |= {"project": database, "dataset": dataset, "api_endpoint": sandbox.env["BIGQUERY_EMULATOR_HOST"]}
        profile = {"target": build.target, "outputs": {build.target: output}}
        (project / "profiles.yml").write_text(json.dumps({"choir": profile}))
        command = [dbt, *build.command.split(), "--quiet", "--no-version-check", "--no-send-anonymous-usage-stats"]
        subprocess.run(command, cwd=project, env=os.environ | sandbox.env, check=True)
    if build.name == "prod":
        shutil.copytree(project / "target", work / "state")
    return trimmed((project / "target/manifest.json").read_text())


def trimmed(text):
    """Without the macros that no node calls, which are most of the file, and whatever names this machine or run."""
    manifest = json.loads(text, object_hook=lambda found: {key: found[key] for key in found if key not in VARYING})
    called = [macro for node in manifest["nodes"].values() for macro in node["depends_on"]["macros"]]
    for macro in called:
        called += set(manifest["macros"][macro]["depends_on"]["macros"]) - set(called)
    macros = {macro: manifest["macros"][macro] for macro in sorted(called)}
    return manifest | {"macros": macros, "docs": {}, "nodes": dict(sorted(manifest["nodes"].items()))}


def run_dataform(build, work, node_modules):
    project = check_out(build, work)
    shutil.copytree(node_modules / "@dataform/core", project / "node_modules/@dataform/core")
    (project / "package.json").write_text(json.dumps({"dependencies": {"@dataform/core": "3"}}))
    (work / "offline.js").write_text(NO_NETWORK)
    env = os.environ | {"NODE_OPTIONS": f"--require {work / 'offline.js'}"}
    command = [node_modules / ".bin/dataform", *build.command.split()]
    return json.loads(subprocess.check_output(command, cwd=project, env=env))


def as_lines(value, depth=2):
    """One node a line, which keeps the files small and their diffs readable."""
    if depth and value and isinstance(value, dict):
        lines = (f"{json.dumps(key)}: {as_lines(each, depth - 1)}" for key, each in value.items())
        return "{\n" + ",\n".join(lines) + "\n}"
    if depth and value and isinstance(value, list):
        return "[\n" + ",\n".join(map(json.dumps, value)) + "\n]"
    return json.dumps(value)


def save(build, content):
    build.artifact.parent.mkdir(parents=True, exist_ok=True)
    build.artifact.write_text(as_lines(content) + "\n")
    print(f"Wrote {build.artifact.relative_to(HERE.parents[1])}")


if __name__ == "__main__":
    dbt, node_modules = (Path(argument).absolute() for argument in sys.argv[1:])
    with TemporaryDirectory() as folder:
        for build in DATAFORM.values():
            save(build, run_dataform(build, Path(folder), node_modules))
        for build in DBT.values():
            save(build, run_dbt(build, Path(folder), dbt))
