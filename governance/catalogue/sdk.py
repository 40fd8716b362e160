"""DataHub's SDK, for our own commands: loaded so that it neither calls home nor writes to the home folder."""

import sys
from importlib import import_module
from tempfile import TemporaryDirectory

from governance.environment import environment

_TELEMETRY = "datahub.telemetry.telemetry"
_QUIET = {"DATAHUB_TELEMETRY_ENABLED": "false", "SENTRY_DSN": ""}


def silence() -> None:
    """Call before any other import of the SDK. Its telemetry reads the environment and saves a file on import."""
    if _TELEMETRY in sys.modules:
        return
    with environment(_QUIET), TemporaryDirectory() as elsewhere:
        from datahub.cli import config_utils

        home, config_utils.DATAHUB_ROOT_FOLDER = config_utils.DATAHUB_ROOT_FOLDER, elsewhere
        try:
            import_module(_TELEMETRY)
        finally:
            config_utils.DATAHUB_ROOT_FOLDER = home
