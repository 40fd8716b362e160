from pathlib import Path
from typing import Annotated

import typer

from governance.cli.common import DEFAULT_CONFIG, ConfigOption, EnvOption, Format, FormatOption, VerboseOption, finish
from governance.collector import collector_paused


def check(
    config: ConfigOption = DEFAULT_CONFIG,
    env: EnvOption = None,
    state: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="The base's manifest, graph or checkout: report only what differs from it."),
    ] = None,
    output: FormatOption = Format.TEXT,
    previous: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="An older copy of the event schema folder: name newly required fields."),
    ] = None,
    verbose: VerboseOption = False,
) -> None:
    """Lint the config, without asking BigQuery or DataHub."""
    # Nearly all that a check makes lasts to its end.
    with collector_paused(objects_last=True):
        from governance import api

        finish(lambda: api.check(config, env=env, state=state, previous=previous), output, verbose=verbose)
