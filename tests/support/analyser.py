"""ZetaSQL, the analyser behind BigQuery, as a second opinion on what SQL means."""

import fcntl
import json
from functools import cache
from pathlib import Path
from unittest.mock import patch

import wasmtime

# Not wasmtime's own folder: that follows XDG_CACHE_HOME, which is a new, empty one in each run of the tests.
COMPILED = Path(__file__).parents[2] / ".pytest_cache/zetasql"


def _caching_config():
    settings = COMPILED / "cache.toml"
    settings.write_text(f"[cache]\ndirectory = {json.dumps(str(COMPILED / 'code'), ensure_ascii=False)}\n", "utf-8")
    config = wasmtime.Config()
    config.cache = str(settings)
    return config


@cache
def service():
    """Start it before any other use of the package. Compiling takes half a minute, so wasmtime keeps the result."""
    from zetasql.core import ZetaSqlLocalService

    COMPILED.mkdir(parents=True, exist_ok=True)
    with (COMPILED / "lock").open("w") as lock, patch("zetasql.core.wasm_client.Config", _caching_config):
        # One process compiles it, and the others wait for the result.
        fcntl.flock(lock, fcntl.LOCK_EX)
        return ZetaSqlLocalService.get_instance()
