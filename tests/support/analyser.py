"""ZetaSQL, the analyser behind BigQuery, as a second opinion on what SQL means."""

from functools import cache
from unittest.mock import patch

import wasmtime


def _caching_config():
    config = wasmtime.Config()
    config.cache = True
    return config


@cache
def service():
    """Start it before any other use of the package. Compiling takes half a minute, so wasmtime keeps the result."""
    from zetasql.core import ZetaSqlLocalService

    with patch("zetasql.core.wasm_client.Config", _caching_config):
        return ZetaSqlLocalService.get_instance()
