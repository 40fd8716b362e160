"""The GitHub Action's inputs, outputs, verdict and comment."""

import json
import re
from pathlib import Path

import pytest

from support.checking import write_dfe_project
from support.github import ACTION
from support.paths import DOCS

STEPS = ACTION["runs"]["steps"]


def read(path):
    return Path(path).read_text("utf-8")


def test_a_plan_with_pending_changes_passes_and_says_so_in_each_report(github, choir, sandbox):
    result = github.action(command="plan", env="prod", args="--select 'signups*' --out plan.json")
    assert (result.status, result.outputs["exit-status"]) == (0, "1")
    assert "readable now (" in github.summary
    assert read(result.outputs["markdown"]) == github.summary
    assert "tag-pending" in read(result.outputs["sarif"])
    assert "acme.choir.contacts" in read(result.outputs["html"])
    tables = {change["table"] for change in json.loads(read(result.outputs["json"]))["changes"]}
    assert "acme.choir.contacts" in tables
    assert "not selected" in github.summary
    assert Path("plan.json").exists()
    assert not sandbox.calls.writes


def test_a_plan_with_an_error_among_its_changes_fails(github, choir, write):
    write("governance.yaml", choir | {"tables": [{"match": "typo", "columns": {"email": {"hidden": True}}}]})
    result = github.action(command="plan")
    assert (result.status, result.outputs["exit-status"]) == (1, "1")
    assert json.loads(read(result.outputs["json"]))["changes"]


def test_a_plan_that_could_not_read_a_table_fails_and_gives_no_sarif(github, choir, sandbox):
    sandbox.faults.deny("bigquery.tables.get", "acme.choir.members")
    result = github.action(command="plan")
    assert (result.status, result.outputs["exit-status"], result.outputs["sarif"]) == (3, "3", "")


@pytest.mark.parametrize(
    ("inputs", "said"),
    [
        ({"command": "demo"}, "must be one of"),
        ({"args": "--help"}, "No such option"),
        ({"args": "--state 'open"}, "No closing quotation"),
    ],
)
def test_bad_inputs_fail(github, write, inputs, said):
    write_dfe_project(write)
    result = github.action(**inputs)
    assert (result.status, result.outputs["exit-status"]) == (2, "")
    assert said in github.log
    assert "**Failed.**" in github.summary


def test_an_install_that_fails_runs_nothing(github, write):
    write_dfe_project(write)
    result = github.action(extras="gs s3")
    assert result.status != 0
    assert "[gs s3]" in github.log
    assert not any(result.outputs.values())


def test_inputs_stay_text(github, write):
    assert [step["name"] for step in STEPS if "${{" in step.get("run", "")] == []
    write_dfe_project(write)
    config = Path("governance.yaml").rename("""-it's "$(touch made)" *.yaml""")
    assert github.action(config=config.name).status == 0
    assert not Path("made").exists()


def test_it_runs_its_own_copy_and_leaves_no_cache(github, choir, write, tmp_path, monkeypatch):
    write("governance/__init__.py", "raise SystemExit('This is a folder of the pipeline.')")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert github.action().status == 0
    assert "governance check" in github.summary
    assert not (tmp_path / "cache").exists()


def test_each_use_updates_its_own_comment_and_no_other(github, write):
    write_dfe_project(write)
    assert github.action(comment="true").status == 0
    (ours,) = github.comments
    assert "**Passed.**" in ours["body"]
    others = [
        ours | {"id": 2, "user": {"login": "another-app[bot]"}},
        ours | {"id": 3, "user": None},
        ours | {"id": 4, "body": "Another workflow's comment."},
    ]
    github.comments = [*others, ours]

    write("governance.yaml", "tabels: []")
    assert github.action(comment="true").status == 2
    assert github.action(comment="true", args="--no-such-option").status == 2
    *untouched, updated, added = github.comments
    assert untouched == others
    assert "**Stopped.**" in updated["body"]
    assert "**Failed.**" in added["body"]


@pytest.mark.parametrize("head", ["elsewhere/choir", ""], ids=["a fork", "a push"])
def test_there_is_no_comment_without_a_pull_request_of_our_own(github, write, head):
    write("governance.yaml", "tabels: []")
    github.github["github.event.pull_request.head.repo.full_name"] = head
    assert github.action(comment="true").status == 2
    assert github.comments == []
    assert "**Stopped.**" in github.summary


def test_a_comment_that_is_refused_fails_the_job(github, write):
    write_dfe_project(write)
    github.github["github.token"] = "a-token-that-only-reads"
    result = github.action(comment="true")
    assert (result.status, result.outputs["exit-status"]) == (1, "0")
    assert "pull-requests: write" in github.log


def test_the_manual_names_each_input_and_output():
    named = re.findall(r"`([\w-]+)`", read(DOCS / "ci.md"))
    assert [name for name in (*ACTION["inputs"], *ACTION["outputs"]) if name not in named] == []
