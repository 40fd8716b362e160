from typing import Annotated

import typer

from governance.cli.common import (
    DEFAULT_CONFIG,
    ConfigOption,
    EnvOption,
    Format,
    FormatOption,
    StateOption,
    VerboseOption,
    finish,
)


def explain(
    column: Annotated[str, typer.Argument(metavar="TABLE.COLUMN", help="Such as contacts.address.postcode.")],
    config: ConfigOption = DEFAULT_CONFIG,
    env: EnvOption = None,
    state: StateOption = None,
    offline: Annotated[
        bool, typer.Option("--offline", help="Use the declared columns, and do not ask BigQuery.")
    ] = False,
    output: FormatOption = Format.TEXT,
    verbose: VerboseOption = False,
) -> None:
    """Show where a column's values come from, and every copy of them."""
    from governance import api

    finish(lambda: api.explain(column, config=config, env=env, state=state, offline=offline), output, verbose=verbose)
