from pathlib import Path
from typing import Annotated

import typer

from governance.cli import common


def rollback(
    journal: Annotated[Path, typer.Argument(help="The journal that apply or sync named.")],
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    env: common.EnvOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be restored, and stop.")] = False,
    allow_untag: common.AllowUntagOption = False,
    journal_dir: common.JournalOption = None,
    output: common.FormatOption = common.Format.TEXT,
    verbose: common.VerboseOption = False,
) -> None:
    """Undo one apply, where its values still stand."""
    from governance import api

    common.finish(
        lambda: api.rollback(
            journal, config=config, env=env, dry_run=dry_run, allow_untag=allow_untag, journal_dir=journal_dir
        ),
        output,
        verbose=verbose,
    )
