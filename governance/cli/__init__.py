"""The `governance` command."""

import logging
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from governance.collector import own_process
from governance.printable import one_line

COMMANDS = (
    *("init", "check", "doctor", "plan", "apply", "emit", "sync", "scan", "audit", "explain", "inventory"),
    *("rollback", "serve", "schema", "demo", "sandbox"),
)


class _Commands(TyperGroup):
    """Loads a command's module when the command is asked for."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        # Typer takes the listing, and its suggestions for a misspelt command, from these keys.
        self.commands = dict.fromkeys(COMMANDS, self)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        single = typer.Typer(add_completion=False, rich_markup_mode=None)
        single.command(cmd_name)(getattr(import_module(f"{__name__}.commands.{cmd_name}"), cmd_name))
        command = typer.main.get_command(single)
        command.params += [option for option in self.params if option.name == "debug"]
        return command


class _OneLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return one_line(super().format(record))


def _start_debug_log(asked: bool) -> None:
    """Only our own log: the client libraries' can hold tokens and SQL."""
    if asked:
        handler = logging.StreamHandler()
        handler.setFormatter(_OneLine("%(asctime)s %(name)s: %(message)s"))
        logging.basicConfig(handlers=[handler])
        logging.getLogger("governance").setLevel(logging.DEBUG)


# Tracebacks stay plain: the pretty ones print local variables, which can hold tokens.
app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(version("pipeline-governance"))
        raise typer.Exit


@app.callback()
def _governance(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
    debug: Annotated[
        bool,
        typer.Option(
            "--debug",
            callback=_start_debug_log,
            expose_value=False,
            help="Log each step and each call to standard error.",
        ),
    ] = False,
) -> None:
    """Policy tags, descriptions, owners and keys for BigQuery and DataHub, from your pipeline's config."""


def main() -> None:
    with own_process():
        app(prog_name="governance")
