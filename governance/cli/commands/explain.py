from typing import Annotated

import typer

from governance.cli.common import DEFAULT_CONFIG, ConfigOption, Format, FormatOption, VerboseOption, finish


def explain(
    column: Annotated[str, typer.Argument(metavar="TABLE.COLUMN", help="Such as contacts.address.postcode.")],
    config: ConfigOption = DEFAULT_CONFIG,
    offline: Annotated[
        bool, typer.Option("--offline", help="Use the declared columns, and do not ask BigQuery.")
    ] = False,
    output: FormatOption = Format.TEXT,
    verbose: VerboseOption = False,
) -> None:
    """Show where a column's values come from."""
    from governance import api

    finish(lambda: api.explain(column, config=config, offline=offline), output, verbose=verbose)
