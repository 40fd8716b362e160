from pathlib import Path
from typing import Annotated

import typer

from governance.cli import common


def inventory(
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    env: common.EnvOption = None,
    state: common.StateOption = None,
    select: common.SelectOption = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write it to a .html, .csv, .json, .md or .sarif file.")
    ] = None,
    output: common.FormatOption = common.Format.TEXT,
    verbose: common.VerboseOption = False,
) -> None:
    """State where every hidden value is, and whether it is protected."""
    from governance import api

    common.finish(lambda: api.inventory(config, env=env, state=state, select=select, out=out), output, verbose=verbose)
