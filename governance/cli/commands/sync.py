from typing import Annotated

import typer

from governance.cli import common


def sync(
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    env: common.EnvOption = None,
    state: common.StateOption = None,
    select: common.SelectOption = None,
    allow_untag: common.AllowUntagOption = False,
    allow_mass_removal: common.AllowMassRemovalOption = False,
    remove_readers: common.RemoveReadersOption = False,
    journal_dir: common.JournalOption = None,
    verify: Annotated[bool, typer.Option("--verify", help="Read back what was sent to DataHub.")] = False,
    output: common.FormatOption = common.Format.TEXT,
    verbose: common.VerboseOption = False,
) -> None:
    """The post-deploy job: apply, then emit. It never prompts."""
    from governance import api

    common.finish(
        lambda: api.sync(
            config,
            env=env,
            state=state,
            select=select,
            allow_untag=allow_untag,
            allow_mass_removal=allow_mass_removal,
            remove_readers=remove_readers,
            journal_dir=journal_dir,
            verify=verify,
        ),
        output,
        verbose=verbose,
    )
