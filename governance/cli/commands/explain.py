from typing import Annotated

import typer

from governance.cli import common


def explain(
    column: Annotated[str, typer.Argument(metavar="TABLE.COLUMN", help="Such as contacts.address.postcode.")],
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    env: common.EnvOption = None,
    state: common.StateOption = None,
    offline: Annotated[
        bool, typer.Option("--offline", help="Use the declared columns, and do not ask BigQuery.")
    ] = False,
    output: common.FormatOption = common.Format.TEXT,
    verbose: common.VerboseOption = False,
) -> None:
    """Show where a column's values come from, and every copy of them."""
    from governance import api

    common.finish(
        lambda: api.explain(column, config=config, env=env, state=state, offline=offline), output, verbose=verbose
    )
