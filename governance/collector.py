"""Memory management for work that makes a great many objects. Python's search for garbage would double its time."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

_IS_OWN_PROCESS = Event()
_M_ARENA_MAX = -8


@contextmanager
def own_process() -> Iterator[None]:
    """For the command line. In a caller's process, garbage must not be left: it holds the clients' sockets."""
    # A large project is millions of objects that live to the end. Searching them for cycles is wasted time.
    # Parsed SQL is full of cycles and soon dropped, so only new objects are searched often.
    gc.set_threshold(150_000, 30)
    if platform.libc_ver()[0] == "glibc":
        # With a heap of their own, the threads that read tables could not reuse what a large manifest has left free.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    _IS_OWN_PROCESS.set()
    try:
        yield
    finally:
        gc.freeze()  # Or Python searches everything several more times as it exits.


@contextmanager
def collector_paused(*, objects_last: bool = False) -> Iterator[None]:
    """With `objects_last`, the command line then takes all as old, which spares them two searches."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if objects_last and _IS_OWN_PROCESS.is_set():
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()


def leave_to_collector(*objects: object) -> None:
    """Keep these from being freed one by one. A process that then exits need never do it."""
    if _IS_OWN_PROCESS.is_set():
        cycle: list[object] = [*objects]
        cycle.append(cycle)
