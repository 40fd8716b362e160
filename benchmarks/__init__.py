"""`python -m benchmarks.NAME` prints one benchmark's Markdown tables. `__main__` has the names."""

import os
from secrets import token_hex
from tempfile import TemporaryDirectory

from tests.support.loopback import stay_on_loopback

stay_on_loopback()

# Traces are kept out of the user's own cache.
_CACHE = TemporaryDirectory()
os.environ.update(XDG_CACHE_HOME=_CACHE.name, GOVERNANCE_CACHE_SECRET=token_hex())
