"""What other programs use: the JSON Schema, the pre-commit hook and shell completion."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from support.checking import write_dfe_project
from support.paths import DOCS, EXAMPLES, REPOSITORY

SCHEMA = DOCS / "governance.schema.json"
load_yaml = YAML(typ="safe").load


def documented(page):
    """The page's YAML blocks that are left to this file."""
    text = (DOCS / page).read_text("utf-8")
    return [load_yaml(block) for block in re.findall(r"test_integrations.py -->\n```yaml\n(.*?)```", text, re.S)]


def shell(*command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(command, env=os.environ | {"PATH": path}, capture_output=True, text=True)


def test_the_published_schema_is_current(run):
    assert json.loads(SCHEMA.read_text("utf-8")) == run("schema").json, f"Run: governance schema > {SCHEMA}"


def test_the_schema_accepts_every_example_config(run):
    schema = run("schema").json
    jsonschema.Draft202012Validator.check_schema(schema)
    pages = "".join(page.read_text("utf-8") for page in DOCS.glob("*.md"))
    configs = re.findall(r"(?<!-->\n)```yaml\n(.*?)```", pages, re.S)
    configs += [path.read_text("utf-8") for path in EXAMPLES.glob("*/governance.yaml")]
    assert len(configs) > 5
    validator = jsonschema.Draft202012Validator(schema)
    for config in configs:
        validator.validate(load_yaml(config))


@pytest.mark.parametrize(
    "config",
    [
        "source: []",
        "sources: [{type: dbt}]",
        "tables: [{match: t, columns: {c: {hidden: maybe}}}]",
        "findings: {severity: {owner-mising: error}}",
        "findings: {waive: [{code: config-invalid, reason: No.}]}",
    ],
)
def test_the_schema_refuses_what_the_tool_refuses(run, write, config):
    write("governance.yaml", config)
    assert run("check").status == 2
    assert not jsonschema.Draft202012Validator(run("schema").json).is_valid(load_yaml(config))


def test_the_pre_commit_hook_checks_the_project(run, write):
    ((used,),) = (repository["hooks"] for config in documented("check.md") for repository in config["repos"])
    (hook,) = load_yaml(REPOSITORY / ".pre-commit-hooks.yaml")
    assert (hook["id"], hook["pass_filenames"]) == (used["id"], False)
    assert all(re.search(hook["files"], name) for name in ("governance.yaml", "definitions/a.js", "models/a.yml"))
    write_dfe_project(write, config="tables: [{match: typo, columns: {email: {hidden: true}}}]")
    outcome = run(*shlex.split(hook["entry"])[1:], *used["args"])
    assert outcome.status == 1
    assert "rule-unmatched" in outcome.stdout


@pytest.mark.skipif(not shutil.which("bash"), reason="there is no bash")
def test_bash_completes_commands_options_and_formats():
    script = """
        eval "$(_GOVERNANCE_COMPLETE=source_bash governance)"
        function=$(complete -p governance | sed 's/.* -F \\([^ ]*\\).*/\\1/')
        tab() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); $function governance; echo "${COMPREPLY[*]}"; }
        tab governance ch; tab governance check --prev; tab governance check --format s
    """
    assert shell("bash", "-c", script).stdout.splitlines() == ["check", "--previous", "sarif"]
