from typing import Annotated

import typer

from governance.cli.common import DEFAULT_CONFIG, ConfigOption, Format, FormatOption, finish


def init(
    config: ConfigOption = DEFAULT_CONFIG,
    hidden_tag: Annotated[
        str | None,
        typer.Option(metavar="TAG", help="The policy tag for hidden columns: Taxonomy/Tag, or a resource name."),
    ] = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Find the pipeline in this folder and write a config for it.

    Knows dfe-analytics-dataform, Dataform, dbt and event schemas. Never overwrites a file.
    """
    from governance import api

    finish(lambda: api.init(config, hidden_tag=hidden_tag), output)
