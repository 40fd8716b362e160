"""DataHub's SDK, for our own commands: loaded so that it neither calls home nor writes to the home folder."""

import os
import sys
from importlib import import_module
from tempfile import TemporaryDirectory

_TELEMETRY = "datahub.telemetry.telemetry"
_QUIET = {"DATAHUB_TELEMETRY_ENABLED": "false", "SENTRY_DSN": ""}


def silence() -> None:
    """Call before any other import of the SDK. Its telemetry reads the environment and saves a file on import."""
    if _TELEMETRY in sys.modules:
        return
    before = {name: os.environ[name] for name in _QUIET if name in os.environ}
    os.environ.update(_QUIET)
    from datahub.cli import config_utils

    home = config_utils.DATAHUB_ROOT_FOLDER
    try:
        with TemporaryDirectory() as elsewhere:
            config_utils.DATAHUB_ROOT_FOLDER = elsewhere
            import_module(_TELEMETRY)
    finally:
        config_utils.DATAHUB_ROOT_FOLDER = home
        for name in _QUIET:
            del os.environ[name]
        os.environ.update(before)
