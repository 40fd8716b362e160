"""Reading a large project makes millions of objects, and hardly any garbage."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Looking for cycles among them would double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # This makes them all old at once, which spares them two searches.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()
