from typing import Annotated

import typer

from governance.cli import common


def init(
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    hidden_tag: Annotated[
        str | None,
        typer.Option(metavar="TAG", help="The policy tag for hidden columns: Taxonomy/Tag, or a resource name."),
    ] = None,
    output: common.FormatOption = common.Format.TEXT,
) -> None:
    """Find the pipeline in this folder and write a config for it.

    Knows dfe-analytics-dataform, Dataform, dbt and event schemas. Never overwrites a file.
    """
    from governance import api

    common.finish(lambda: api.init(config, hidden_tag=hidden_tag), output)
