"""Calls to a Google service: paced to its quota, retried, and given up in bounded time."""

import logging
import random
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from threading import Lock
from typing import TypeVar

from google.api_core.exceptions import RetryError
from google.api_core.retry import Retry

from governance.bigquery import failures
from governance.config import BigQuerySettings
from governance.deadline import within
from governance.findings import Finding, ServiceError
from governance.model import TableRef

T = TypeVar("T")

_log = logging.getLogger(__name__)
# Requests that leave evenly arrive less so.
_QUOTA_SHARE = 0.98
# A service that has never answered is more likely misconfigured than busy.
_FIRST_ANSWER_SECONDS = 4
# So many calls that each ran out of retries, while none succeeded, mean an outage and not a bad table.
_OUTAGE_CALLS = 8


@dataclass
class _Method:
    lock: Lock = field(default_factory=Lock)
    next_turn: float = 0
    last_success: float = 0
    exhausted_calls: int = 0
    last_exhaustion: tuple[float, Exception] | None = None

    def wait_turn(self, interval: float) -> None:
        with self.lock:
            now = time.monotonic()
            turn = max(now, self.next_turn)
            self.next_turn = turn + interval
        time.sleep(turn - now)

    def outage(self, lasting: float) -> Exception | None:
        if self.exhausted_calls < _OUTAGE_CALLS or not self.last_exhaustion:
            return None
        since, error = self.last_exhaustion
        return error if time.monotonic() - since < lasting else None


class Service:
    def __init__(self, name: str, settings: BigQuerySettings) -> None:
        self._name = name
        self._settings = settings
        self._methods: dict[str, _Method] = defaultdict(_Method)
        self._has_answered = False

    def call(self, method: str, doing: str, function: Callable[..., T], table: TableRef | None = None) -> T:
        """Call `function(timeout=...)`. A failure is a ServiceError, caused by the client's exception."""
        began = time.monotonic()
        try:
            result = self._with_retries(self._methods[method], function)
        except failures.FAILURES as error:
            _log.debug("%s: %r failed with %s.", method, doing, type(error).__name__)
            raise ServiceError(self.explain(error, method, doing, table)) from error
        _log.debug("%s: %r took %.3f s.", method, doing, time.monotonic() - began)
        return result

    def explain(self, error: Exception, method: str, doing: str, table: TableRef | None = None) -> Finding:
        return failures.explain(error, service=self._name, method=method, doing=doing, table=table)

    def _with_retries(self, method: _Method, function: Callable[..., T]) -> T:
        settings, began = self._settings, time.monotonic()

        def attempt() -> T:
            method.wait_turn(1 / (settings.requests_per_second * _QUOTA_SHARE))
            # The client's timeout is for the connection and for each read, so an answer that trickles never meets it.
            with failures.odd_answers():
                return within(2 * settings.timeout_seconds, partial(function, timeout=settings.timeout_seconds))

        def worth_retrying(error: Exception) -> bool:
            self._has_answered |= not failures.is_unanswered(error)
            return failures.is_passing(error) and (
                self._has_answered or time.monotonic() - began < _FIRST_ANSWER_SECONDS
            )

        outage = method.outage(lasting=max(settings.retry_seconds, settings.timeout_seconds))
        if outage:
            raise outage.with_traceback(None)
        try:
            result = Retry(worth_retrying, initial=0.25, maximum=5, timeout=settings.retry_seconds)(attempt)()
        except failures.FAILURES as error:
            cause = error.cause if isinstance(error, RetryError) else error
            if failures.is_passing(cause) and method.last_success < began:
                method.exhausted_calls += 1
                method.last_exhaustion = time.monotonic(), cause
            raise cause from None
        self._has_answered, method.last_success, method.exhausted_calls = True, time.monotonic(), 0
        return result


def pause_after_conflict(attempt: int) -> None:
    """For a random time, so that rival writers fall out of step."""
    time.sleep(random.uniform(0, min(0.02 * 2**attempt, 2)))
