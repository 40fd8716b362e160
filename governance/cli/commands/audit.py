from datetime import datetime
from typing import Annotated

import typer

from governance.cli import common


def audit(
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    env: common.EnvOption = None,
    checks: Annotated[
        list[str] | None,
        typer.Option(
            "--check", metavar="NAME", help="hidden-fields, consistency, volume, keys or mirrors. Repeatable."
        ),
    ] = None,
    select: Annotated[
        list[str] | None, typer.Option("--select", "-s", metavar="GLOB", help="Only these tables. Repeatable.")
    ] = None,
    until: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="The last day of every window, in UTC."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the SQL and its cost, and run nothing.")] = False,
    whole_tables: Annotated[bool, typer.Option("--whole-tables", help="Check all partitions, for leaks too.")] = False,
    max_bytes_billed: Annotated[
        str | None, typer.Option(metavar="SIZE", help="The cap for the whole run, such as 20GB.")
    ] = None,
    output: common.FormatOption = common.Format.TEXT,
    verbose: common.VerboseOption = False,
) -> None:
    """Check the data against the config, with read-only SQL. Only names, types and counts come back."""
    from governance import api

    last_day = until.date() if until else None
    common.finish(
        lambda: api.audit(
            config,
            env=env,
            checks=checks,
            select=select,
            until=last_day,
            dry_run=dry_run,
            whole_tables=whole_tables,
            max_bytes_billed=max_bytes_billed,
        ),
        output,
        verbose=verbose,
    )
