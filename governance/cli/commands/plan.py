from pathlib import Path
from typing import Annotated

import typer

from governance.cli import common


def plan(
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    env: common.EnvOption = None,
    state: common.StateOption = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the plan, for `apply FILE`.")] = None,
    suggest: Annotated[
        bool, typer.Option("--suggest", help="Print the pipeline config that makes each tag the pipeline's own.")
    ] = False,
    select: common.SelectOption = None,
    allow_untag: common.AllowUntagOption = False,
    allow_mass_removal: common.AllowMassRemovalOption = False,
    remove_readers: common.RemoveReadersOption = False,
    output: common.FormatOption = common.Format.TEXT,
    verbose: common.VerboseOption = False,
) -> None:
    """Show how BigQuery differs from the config."""
    from governance import api

    common.finish(
        lambda: api.plan(
            config,
            env=env,
            state=state,
            out=out,
            suggest=suggest,
            select=select,
            allow_untag=allow_untag,
            allow_mass_removal=allow_mass_removal,
            remove_readers=remove_readers,
        ),
        output,
        verbose=verbose,
    )
