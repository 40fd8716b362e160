from pathlib import Path
from typing import Annotated

import typer

from governance.cli import common


def apply(
    file: Annotated[Path | None, typer.Argument(help="A plan saved by `plan --out`.")] = None,
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    env: common.EnvOption = None,
    state: common.StateOption = None,
    select: common.SelectOption = None,
    allow_untag: common.AllowUntagOption = False,
    allow_mass_removal: common.AllowMassRemovalOption = False,
    remove_readers: common.RemoveReadersOption = False,
    journal_dir: common.JournalOption = None,
    output: common.FormatOption = common.Format.TEXT,
    verbose: common.VerboseOption = False,
) -> None:
    """Apply a saved plan to BigQuery, or plan and apply."""
    from governance import api

    common.finish(
        lambda: api.apply(
            config,
            env=env,
            state=state,
            file=file,
            select=select,
            allow_untag=allow_untag,
            allow_mass_removal=allow_mass_removal,
            remove_readers=remove_readers,
            journal_dir=journal_dir,
        ),
        output,
        verbose=verbose,
    )
