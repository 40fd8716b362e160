from pathlib import Path
from typing import Annotated

import typer

from governance.cli import common
from governance.collector import collector_paused


def check(
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    env: common.EnvOption = None,
    state: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="The base's manifest, graph or checkout: report only what differs from it."),
    ] = None,
    output: common.FormatOption = common.Format.TEXT,
    previous: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="An older copy of the event schema folder: name newly required fields."),
    ] = None,
    verbose: common.VerboseOption = False,
) -> None:
    """Lint the config, without asking BigQuery or DataHub."""
    # Nearly all that a check makes lasts to its end.
    with collector_paused(objects_last=True):
        from governance import api

        common.finish(lambda: api.check(config, env=env, state=state, previous=previous), output, verbose=verbose)
