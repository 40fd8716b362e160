"""The options that commands share, and the one way in which they all end."""

from __future__ import annotations

import signal
import sys
from collections.abc import Callable
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from governance.printable import one_line

if TYPE_CHECKING:
    from governance.report.model import Report


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    SARIF = "sarif"
    MARKDOWN = "markdown"
    HTML = "html"
    CSV = "csv"


DEFAULT_CONFIG = Path("governance.yaml")

ConfigOption = Annotated[Path, typer.Option("--config", "-c", metavar="FILE", help="The config file.")]
EnvOption = Annotated[
    str | None,
    typer.Option("--env", metavar="NAME", help="One of the config's environments.  [default: GOVERNANCE_ENV]"),
]
StateOption = Annotated[
    str | None,
    typer.Option(
        "--state",
        metavar="DIR",
        help="Production's manifest, for its table names and the SQL that a partial build lacks.",
    ),
]
FormatOption = Annotated[Format, typer.Option("--format", case_sensitive=False, help="How to write the result.")]
VerboseOption = Annotated[bool, typer.Option("--verbose", "-v", help="Show everything, however long.")]
SelectOption = Annotated[
    list[str] | None,
    typer.Option("--select", "-s", metavar="GLOB", help="Only these tables, and what inherits from them. Repeatable."),
]
AllowUntagOption = Annotated[bool, typer.Option("--allow-untag", help="Let policy tags be removed or replaced.")]
AllowMassRemovalOption = Annotated[
    bool, typer.Option("--allow-mass-removal", help="Consent to removing much of the managed metadata at once.")
]
RemoveReadersOption = Annotated[
    bool, typer.Option("--remove-readers", help="Take a declared tag from the readers that the config does not list.")
]
JournalOption = Annotated[
    Path | None,
    typer.Option(
        "--journal-dir", metavar="DIR", help="Where to keep the journal.  [default: .governance/journals by the config]"
    ),
]


def finish(work: Callable[[], Report], output: Format, *, verbose: bool = False) -> NoReturn:
    """Do the work, write its report to standard output, and exit with its status."""
    try:
        report = work()
    except KeyboardInterrupt as interruption:
        _end_at_once(interruption)
    status = report.exit_status
    try:
        _write(report, output, verbose)
    except BrokenPipeError:
        raise  # The reader has seen enough, and typer ends quietly.
    except OSError as error:
        typer.echo(f"The report could not be written: {error.strerror}. {one_line(report.headline)}", err=True)
        status = 3
    raise typer.Exit(status)


def _write(report: Report, output: Format, verbose: bool) -> None:
    if output is Format.TEXT:
        from governance.report.text import show

        show(report, verbose=verbose)
    else:
        # Bytes, so that the file is UTF-8 whatever the terminal's encoding.
        sys.stdout.buffer.write(import_module(f"governance.report.{output}").render(report).encode(errors="replace"))
        sys.stdout.buffer.flush()


def _end_at_once(interruption: KeyboardInterrupt) -> NoReturn:
    """An ordinary exit would wait for every thread, and those would go on writing meanwhile."""
    notes = map(one_line, getattr(interruption, "__notes__", ()))
    typer.echo("\n".join(["Interrupted. The work is incomplete, and is safe to run again.", *notes]), err=True)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.raise_signal(signal.SIGINT)
    raise interruption
