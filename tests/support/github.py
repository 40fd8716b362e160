"""A stand-in for GitHub's runner. It runs the Action's own steps, and the jobs of the manual's workflows."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from ruamel.yaml import YAML

from support.loopback import GUARD
from support.paths import DOCS, REPOSITORY

THE_ACTION = "YOUR-ORG/pipeline-governance@COMMIT"
load_yaml = YAML(typ="safe").load
ACTION = load_yaml(REPOSITORY / "action.yml")

OFFLINE = {
    # pip finds the dependencies and the build backend among the tests' own, and installs only this package.
    "PYTHONPATH": os.pathsep.join([str(GUARD), sysconfig.get_path("purelib")]),
    "PIP_NO_INDEX": "1",
    "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one backwards.
}


def workflow_texts():
    page = (DOCS / "ci.md").read_text("utf-8")
    return re.findall(r"```yaml\n(.*?)```", page, re.S)


def evaluate(expression, context):
    """As much of GitHub's expression language as is used here."""
    expression = expression.strip()
    if "&&" in expression:
        return all(evaluate(term, context) for term in expression.split("&&"))
    if "==" in expression:
        left, right = expression.split("==")
        return evaluate(left, context) == evaluate(right, context)
    if expression in ("always()", "!cancelled()"):
        return True
    if expression.startswith("hashFiles("):
        return Path(expression.split("'")[1]).exists()
    if expression.startswith("'"):
        return expression.strip("'")
    assert re.fullmatch(r"[\w.-]+", expression), f"The stand-in cannot evaluate {expression}"
    return context.get(expression, "")


def fill(values, context):
    def text(value):
        written = value if isinstance(value, str) else json.dumps(value)
        return re.sub(r"\$\{\{(.*?)\}\}", lambda found: evaluate(found[1], context), written)

    return {name: text(value) for name, value in values.items()}


def is_due(step, context, has_failed):
    condition = step.get("if", "")
    if has_failed and not re.search(r"always\(\)|cancelled\(\)", condition):
        return False
    return not condition or evaluate(condition, context)


@dataclass
class Result:
    status: int
    outputs: dict


class Runner:
    def __init__(self, folder, installs):
        self.folder = folder
        self.installs = installs
        """The results of the install step by its variables, since it takes seconds."""
        self.artifacts = folder / "artifacts"
        self.log = ""
        self.code_scanning = []
        self.github = {
            "github.action_path": str(REPOSITORY),
            "github.repository": "acme/choir",
            "github.token": "the-jobs-token",
            "github.event.pull_request.number": "7",
            "github.event.pull_request.head.repo.full_name": "acme/choir",
        }
        (folder / "summary.md").touch()
        self.comments = []
        gh = folder / "gh"
        gh.write_text(f"#!{sys.executable}\n{Path(__file__).with_name('gh.py').read_text('utf-8')}", "utf-8")
        gh.chmod(0o755)

    @property
    def summary(self):
        return (self.folder / "summary.md").read_text("utf-8")

    @property
    def comments(self):
        return json.loads((self.folder / "comments.json").read_text("utf-8"))

    @comments.setter
    def comments(self, comments):
        (self.folder / "comments.json").write_text(json.dumps(comments), "utf-8")

    def job(self, name):
        workflows = map(load_yaml, workflow_texts())
        (job,) = (workflow["jobs"][name] for workflow in workflows if name in workflow["jobs"])
        # dbt is not installed. The tests put its real manifests in place.
        steps = [step for step in job["steps"] if not step.get("run", "").startswith(("dbt ", "pipx "))]
        return self._steps(steps, dict(self.github))

    def action(self, **given):
        assert given.keys() <= ACTION["inputs"].keys()
        inputs = {name: each.get("default", "") for name, each in ACTION["inputs"].items()} | given
        context = self.github | {f"inputs.{name}": value for name, value in inputs.items()}
        status = self._steps(ACTION["runs"]["steps"], context)
        return Result(status, fill({name: each["value"] for name, each in ACTION["outputs"].items()}, context))

    def _steps(self, steps, context):
        status = 0
        for step in steps:
            if is_due(step, context, has_failed=bool(status)):
                result = self._step(step, context)
                status = status or result.status
                context |= {f"steps.{step.get('id')}.outputs.{name}": each for name, each in result.outputs.items()}
        return status

    def _step(self, step, context):
        if "uses" in step:
            return self._use(step["uses"], fill(step.get("with", {}), context))
        variables = fill(step.get("env", {}), context)
        folder = fill({"path": step.get("working-directory", ".")}, context)["path"]
        if step.get("id") != "install":
            return self._bash(step["run"], variables, folder)
        key = tuple(variables.items())
        if key not in self.installs:
            self.installs[key] = self._bash(step["run"], variables, folder)
        return self.installs[key]

    def _use(self, name, inputs):
        if name == THE_ACTION:
            return self.action(**inputs)
        match name.partition("@")[0]:
            case "actions/setup-python":
                return Result(0, {"python-path": sys.executable})
            case "actions/upload-artifact":
                self._upload(inputs["name"], inputs["path"])
            case "github/codeql-action/upload-sarif":
                self.code_scanning.append(json.loads(Path(inputs["sarif_file"]).read_text("utf-8")))
            case other:
                assert other in ("actions/checkout", "google-github-actions/auth")
        return Result(0, {})

    def _upload(self, name, paths):
        artifact = self.artifacts / name
        assert not artifact.exists(), "GitHub refuses a second artifact of the same name."
        for pattern in paths.splitlines():
            if Path(pattern).is_dir():
                shutil.copytree(pattern, artifact)
            elif not Path(pattern).is_absolute():
                for file in Path().glob(pattern):
                    (artifact / file).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(file, artifact / file)

    def _bash(self, script, variables, folder):
        output = Path(mkdtemp(dir=self.folder)) / "output"
        output.touch()
        runners = {
            "CI": "true",
            "PATH": f"{self.folder}{os.pathsep}{os.environ['PATH']}",
            "RUNNER_TEMP": str(self.folder),
            "GITHUB_ACTION_PATH": str(REPOSITORY),
            "GITHUB_API_URL": "http://localhost/api",
            "GITHUB_REPOSITORY": self.github["github.repository"],
            "GITHUB_OUTPUT": str(output),
            "GITHUB_STEP_SUMMARY": str(self.folder / "summary.md"),
        }
        done = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script],
            cwd=folder,
            env=os.environ | OFFLINE | runners | variables,
            capture_output=True,
            text=True,
        )
        self.log += done.stdout + done.stderr
        print(done.stdout, done.stderr)  # For pytest to show when a test fails.
        return Result(done.returncode, dict(line.split("=", 1) for line in output.read_text("utf-8").splitlines()))
