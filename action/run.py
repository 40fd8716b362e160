"""The Action's main step. The command line writes one format, and a sync must run only once, so this writes several."""

import os
import shlex
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NoReturn

import typer

from governance import api
from governance.cli import app
from governance.cli.common import Format, finish
from governance.findings import InputError, ServiceError
from governance.report import html, json, markdown, sarif
from governance.report.model import Report

COMMANDS = ("check", "plan", "sync")
NO_REPORT = "### `governance`\n\n**Failed.** The run ended without a report. The job's log says why.\n"


def main() -> None:
    folder = Path(mkdtemp(prefix="governance-", dir=os.environ["RUNNER_TEMP"]))
    # Written first, so that a run that crashes does not leave an earlier "Passed" in the comment.
    summary = save(folder / "report.md", NO_REPORT)
    set_output("markdown", summary)
    try:
        parse_and_run(os.environ["INPUT_COMMAND"], folder)
    finally:
        append("GITHUB_STEP_SUMMARY", summary.read_text("utf-8"))


def parse_and_run(name: str, folder: Path) -> None:
    if name not in COMMANDS:
        refuse(f"The input `command` must be one of: {', '.join(COMMANDS)}.")
    words = arguments()
    if name == "sync":
        journals = folder / "journals"
        words.insert(0, f"--journal-dir={journals}")
        set_output("journals", journals)
        set_output("artifact", f"journal-{folder.name}")  # No two artifacts of a workflow's run may share a name.

    # The command line's own parser, whose options are the keywords of the function in `api`.
    commands: Any = typer.main.get_command(app)
    command = commands.get_command(None, name)
    command.callback = partial(run, name, folder)
    # --help would pass with nothing checked.
    command.main(words, prog_name=f"governance {name}", help_option_names=[])


def arguments() -> list[str]:
    named = {option: os.environ[f"INPUT_{option.upper()}"] for option in ("config", "env", "state")}
    words = [f"--{option}={value}" for option, value in named.items() if value]
    try:
        return words + shlex.split(os.environ["INPUT_ARGS"])
    except ValueError as error:
        refuse(f"The input `args` cannot be split into words: {error}.")


def run(name: str, folder: Path, *, output: str, verbose: bool, **options: Any) -> NoReturn:
    def work() -> Report:
        report: Report = getattr(api, name)(**options)
        publish(report, folder)
        if name == "plan":
            # A pull request is expected to have pending changes. Errors still fail it.
            return replace(report, needs_action=False)
        return report

    finish(work, Format(output), verbose=verbose)


def publish(report: Report, folder: Path) -> None:
    set_output("json", save(folder / "report.json", json.render(report)))
    set_output("html", save(folder / "report.html", html.render(report)))
    # Code scanning closes each alert that an upload lacks, and an unfinished run lacks some that still hold.
    if not report.stopped and report.exit_status != ServiceError.exit_status:
        set_output("sarif", save(folder / "report.sarif", sarif.render(report)))
    save(folder / "report.md", markdown.render(report))
    set_output("exit-status", report.exit_status)


def save(path: Path, text: str) -> Path:
    path.write_text(text, "utf-8", errors="replace")
    return path


def set_output(name: str, value: object) -> None:
    append("GITHUB_OUTPUT", f"{name}={value}\n")


def append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
        file.write(text)


def refuse(message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(InputError.exit_status)


if __name__ == "__main__":
    main()
