import os
import signal
import subprocess
import sys

from governance.cli import COMMANDS


def test_the_demo_plans_syncs_repairs_and_scans_and_leaves_nothing_behind(run, tmp_path):
    before = dict(os.environ)
    result = run("demo")
    assert result.status == 0
    first_plan, sync, second_plan, after_rebuild, repair, copy, scan = result.stdout.split("$ governance ")[1:]
    assert "Hidden, but readable now" in first_plan and "send_to" in first_plan
    assert "Protected" in sync and "DataHub" in sync
    assert "Nothing to change" in second_plan
    assert "2 hidden columns are readable now" in after_rebuild and "Protected 2 columns" in repair
    assert "acme.scratch.mailing\n    + ref" in copy
    assert "uploads.volunteers" in scan and "surname" in scan and "branch_name" not in scan
    assert (list(tmp_path.iterdir()), dict(os.environ)) == ([], before)


def test_the_sandbox_serves_the_demo_project_until_it_is_stopped(run, monkeypatch, tmp_path):
    command = [sys.executable, "-m", "governance", "sandbox", "library"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            while (line := process.stdout.readline()).startswith("export "):
                monkeypatch.setenv(*line.split()[1].split("=", 1))
            monkeypatch.chdir(tmp_path / "library")
            assert [run(name).status for name in ("plan", "sync", "plan")] == [1, 0, 0]
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0


def test_help_lists_every_command_and_loads_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "governance", "--help"], capture_output=True, text=True
    )
    assert all(f"\n  {name} " in done.stdout for name in COMMANDS)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"pydantic", "google.auth", "datahub", "sqlglot", "rich.console"}
