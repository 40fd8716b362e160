"""Calls that start before their answers are needed."""

from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from governance.bigquery.pool import WORKERS

T = TypeVar("T")


class Ahead:
    """They run in the order in which they are started. Each answer is given once."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(WORKERS)
        self._calls: dict[Hashable, Future[Any]] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._calls

    def start(self, key: Hashable, call: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # It has been stopped, by another thread.
            if key not in self._calls:
                self._calls[key] = self._pool.submit(call)

    def result(self, key: Hashable, call: Callable[[], T]) -> T:
        """One that has not begun is made now, so that it does not wait behind those that nobody needs yet."""
        started: Future[T] | None = self._calls.pop(key, None)
        return call() if started is None or started.cancel() else started.result()

    def stop(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._calls.clear()
