"""Keeps Python's search for garbage away from work that makes a great many objects. It would double the time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused(*, objects_last: bool = False) -> Iterator[None]:
    """With `objects_last`, all are then taken as old, which spares them two searches."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if objects_last and not gc.get_freeze_count():  # What the caller has frozen must stay so.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()


def leave_to_collector(*objects: object) -> None:
    """While it is paused, keep these from being freed one by one. A process that then exits need never do it."""
    if not gc.isenabled():
        cycle: list[object] = [*objects]
        cycle.append(cycle)
