"""The usual linters, each also shown a fault. `.ci/run` installs those that the dev extra does not."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.github import ACTION, THE_ACTION, workflow_texts
from support.paths import REPOSITORY

PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def faults(linter, *arguments):
    """What it says if it fails, and otherwise nothing."""
    if not shutil.which(linter, path=PATH):
        pytest.skip(f"there is no {linter}")
    done = subprocess.run([linter, *arguments], env=os.environ | {"PATH": PATH}, capture_output=True, text=True)
    if done.returncode == 0:
        return ""
    return f"{done.returncode}: {done.stdout}{done.stderr}"


def test_the_manuals_workflows_pass_actionlint(write):
    # actionlint checks the inputs and outputs of an action that is in the same repository.
    Path(".git").mkdir()
    shutil.copy(REPOSITORY / "action.yml", ".")
    workflows = [text.replace(THE_ACTION, "./") for text in workflow_texts()]
    assert len(workflows) == 3
    for number, text in enumerate(workflows):
        write(f".github/workflows/{number}.yml", text)
    assert faults("actionlint") == ""

    write(".github/workflows/1.yml", workflows[1].replace("command:", "comand:"))
    assert 'input "comand" is not defined' in faults("actionlint")


def test_the_actions_steps_pass_actionlint(write):
    """It does not look into a composite action's steps, so they are given to it as a job's."""
    job = {
        "runs-on": "ubuntu-latest",
        "outputs": {name: output["value"] for name, output in ACTION["outputs"].items()},
        "steps": ACTION["runs"]["steps"],
    }
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    workflow = json.dumps({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}, indent=1)
    assert faults("actionlint", write("good.yml", workflow)) == ""
    assert '"stat" is not defined' in faults("actionlint", write("bad.yml", workflow.replace("s.state", "s.stat")))


def test_the_action_fits_its_schema(write):
    schema = "--builtin-schema=vendor.github-actions"
    assert faults("check-jsonschema", schema, REPOSITORY / "action.yml") == ""
    assert "'output' was unexpected" in faults("check-jsonschema", schema, write("bad.json", ACTION | {"output": {}}))


def test_the_scripts_pass_shellcheck(write):
    scripts = [write(f"{step['name']}.sh", step["run"]) for step in ACTION["runs"]["steps"] if "run" in step]
    assert faults("shellcheck", "--shell=bash", REPOSITORY / ".ci/run", *scripts) == ""
    unquoted = scripts[0].read_text("utf-8").replace('"', "")
    assert "SC2086" in faults("shellcheck", "--shell=bash", write("bad.sh", unquoted))


def test_the_dockerfile_passes_hadolint(write):
    dockerfile = REPOSITORY / "Dockerfile"
    assert faults("hadolint", dockerfile) == ""
    as_root = dockerfile.read_text("utf-8").replace("USER 65534:65534", "USER root")
    assert "DL3002" in faults("hadolint", write("Dockerfile", as_root))
