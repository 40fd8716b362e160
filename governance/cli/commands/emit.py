from pathlib import Path
from typing import Annotated

import typer

from governance.cli import common


def emit(
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    env: common.EnvOption = None,
    state: common.StateOption = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write this file instead of the sink.")] = None,
    live: Annotated[bool, typer.Option("--live", help="Also read schemas and policy tags from BigQuery.")] = False,
    select: common.SelectOption = None,
    verify: Annotated[bool, typer.Option("--verify", help="Read back what was written.")] = False,
    allow_mass_removal: common.AllowMassRemovalOption = False,
    output: common.FormatOption = common.Format.TEXT,
    verbose: common.VerboseOption = False,
) -> None:
    """Send owners, tags and lineage to DataHub, or to a file."""
    from governance import api

    common.finish(
        lambda: api.emit(
            config,
            env=env,
            state=state,
            out=out,
            live=live,
            select=select,
            verify=verify,
            allow_mass_removal=allow_mass_removal,
        ),
        output,
        verbose=verbose,
    )
