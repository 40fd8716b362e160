"""The whole job on the library service, against the stand-ins."""

from collections.abc import Callable
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console

from governance import api
from governance.environment import environment
from governance.report.model import Report
from governance.report.text import show
from governance.sandbox.library import LIBRARIAN, MEMBERS, StandIns, copy_repository, library_service

_COPY = "CREATE TABLE scratch.mailing AS SELECT email AS ref FROM dataform.members_latest_lending"


def run_demo() -> bool:
    """Whether every step ended as it should."""
    with TemporaryDirectory() as folder, library_service() as stand_ins, environment(stand_ins.env):
        copy_repository(Path(folder, "library"))
        with chdir(Path(folder, "library")):
            return _tour(stand_ins)


def _tour(stand_ins: StandIns) -> bool:
    console = Console(highlight=False, markup=False, soft_wrap=True)

    def step(story: str, command: str, work: Callable[[], Report], status: int, *, brief: bool = False) -> bool:
        console.print(f"\n{story}", style="italic")
        console.print(f"$ governance {command}\n", style="bold magenta")
        report = work()
        # The journal is in a temporary folder, and what has been shown once need not be shown again.
        shown = replace(report, data={})
        if brief:
            shown = replace(shown, changes=(), access_changes=())
        if not story.startswith("1."):
            shown = replace(shown, coverage=(), impacts=())
        show(shown)
        return report.exit_status == status

    def rebuild_and_plan() -> Report:
        stand_ins.google.bigquery.rebuild(MEMBERS)
        return api.plan()

    def copy_and_sync() -> Report:
        stand_ins.google.client(LIBRARIAN).query_and_wait(_COPY)
        return api.sync()

    console.print("An invented library service, on local stand-ins for BigQuery and DataHub.", style="bold")
    steps = [
        step(
            "1. The pipeline has just deployed, in a project with no taxonomy. What differs from its config?",
            "plan",
            api.plan,
            1,
        ),
        step("2. The post-deploy job fixes that, and tells DataHub.", "sync", api.sync, 0, brief=True),
        step("3. Now nothing differs.", "plan", api.plan, 0),
        step("4. The pipeline rebuilds a table, which wipes its metadata.", "plan", rebuild_and_plan, 1),
        step("5. The next sync repairs it.", "sync", api.sync, 0, brief=True),
        step(f"6. Someone runs: {_COPY}", "sync", copy_and_sync, 0),
        step("7. What does no config know about?", "scan acme", lambda: api.scan("acme"), 1),
    ]
    console.print("\nNext: `governance init` in your repository, or `governance sandbox DIR` to explore this one.")
    return all(steps)
