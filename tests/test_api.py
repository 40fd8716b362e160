"""The Python interface, as a scheduler's task would call it."""

import ast
import gc
import re
import subprocess
import sys
import tomllib
import weakref
from argparse import Namespace
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from governance import api
from support.estate import HIDE_EMAIL, PEOPLE
from support.imports import modules_loaded_by
from support.paths import REPOSITORY


@pytest.fixture
def config(estate, tmp_path, monkeypatch):
    estate.people()
    estate.configure({"match": PEOPLE, "columns": HIDE_EMAIL})
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    return str(tmp_path / "governance.yaml")


def test_the_whole_job_runs_in_this_process_and_prints_nothing(estate, config, capfd):
    assert api.check(config).exit_status == 0
    scanned = api.scan("acme", config=config)
    assert (scanned.exit_status, {each.code.name for each in scanned.findings}) == (1, {"untagged-pii"})
    planned = api.plan(config, out="plan.json", select="people")
    assert (planned.exit_status, [change.target for change in planned.changes]) == (1, ["email"])
    applied = api.apply(config, file="plan.json")
    assert (applied.exit_status, applied.changes, estate.bigquery.tags(PEOPLE)) == (
        0,
        planned.changes,
        {"email": estate.tag},
    )
    assert api.rollback(applied.data["journal"], config=config, allow_untag=True).exit_status == 0
    assert api.sync(Path(config)).changes == planned.changes
    assert api.scan(["acme"], config=config, min_confidence="HIGH").exit_status == 0
    assert api.emit(config, out="out.json").summary["tables_emitted"] == 1
    assert api.explain("people.email", config=config).data["protected"]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("command", [api.check, api.plan, api.apply, api.emit, api.sync])
def test_a_bad_config_is_a_report_with_exit_status_2(write, command):
    report = command(write("governance.yaml", "tabels: []"))
    assert (report.exit_status, [each.code.name for each in report.findings], report.changes) == (
        2,
        ["config-invalid"],
        (),
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda: api.scan("acme", min_confidence="sure"),
        lambda: api.scan("acme", classifier="magic"),
        lambda: api.apply(file="plan.json", select="people"),
    ],
)
def test_a_bad_option_is_refused_before_any_call(estate, call):
    report = call()
    assert (report.exit_status, report.findings[0].code.name, list(estate.calls)) == (2, "bad-usage", [])


def test_a_task_can_fail_on_the_report(estate, config):
    estate.faults.fail("accessDenied", "tables.patch", times=None)
    report = api.sync(config)
    with pytest.raises(RuntimeError, match=r"hidden-column-exposed: acme\.crm\.people\.email"):
        report.raise_for_status()
    estate.faults.clear()
    assert (report.exit_status, api.sync(config).raise_for_status()) == (3, None)


@pytest.mark.parametrize("arguments", [["--debug", "sync"], ["sync", "--debug"], ["sync"]])
def test_debug_logs_each_call_to_standard_error(config, arguments):
    command = [sys.executable, "-m", "governance", *arguments, "--config", config, "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (f"tables.patch: 'update {PEOPLE}'" in done.stderr) is ("--debug" in arguments)
    assert done.stdout.startswith("{")


def test_check_loads_no_client_library(config):
    loaded = modules_loaded_by(f"from governance import api; assert api.check({config!r}).exit_status == 0")
    assert not loaded & {"google.cloud.bigquery", "grpc", "datahub", "sqlglot"}


def test_all_that_the_source_imports_is_declared():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    extras = [each for name, listed in project["optional-dependencies"].items() if name != "dev" for each in listed]
    declared = {_normalised(re.match(r"[\w.-]+", each)[0]) for each in (*project["dependencies"], *extras)}
    imported = set()
    for path in (*REPOSITORY.glob("governance/**/*.py"), *REPOSITORY.glob("transformers/**/*.py")):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                imported.update(each.name.partition(".")[0] for each in node.names)
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    others = imported - sys.stdlib_module_names - {"governance", "governance_transformers"}
    providers = packages_distributions()
    assert {name for name in others if not declared & set(map(_normalised, providers[name]))} == set()
    assert "unittest" not in imported


def _normalised(name):
    return re.sub(r"[_.]", "-", name.lower())


def test_a_call_leaves_the_caller_s_garbage_for_the_collector_to_find_soon(estate):
    """That of earlier calls holds sockets, so a long-lived caller would run out of files."""
    estate.pipeline(declarations=["acme.crm.people"])
    estate.configure()
    gc.collect()

    garbage = Namespace()
    garbage.itself = garbage
    reference = weakref.ref(garbage)
    del garbage
    api.check()
    gc.collect(1)
    assert reference() is None
