"""What every call passes through: the record, latency, quotas and injected faults."""

import time
from collections.abc import Callable
from fnmatch import fnmatchcase
from threading import Lock
from typing import TypeVar

from governance.sandbox.faults import Faults, refusal
from governance.sandbox.protocol import ApiCall, Disconnect, Refusal

T = TypeVar("T")

_REQUESTS_A_SECOND = 100


class Calls(list[ApiCall]):
    """Every call received, in order of arrival."""

    def of(self, method: str, table: str = "*") -> list[ApiCall]:
        """Both are globs, such as tables.* and acme.marts.*."""
        return [call for call in self if fnmatchcase(call.method, method) and fnmatchcase(call.table, table)]

    @property
    def writes(self) -> list[ApiCall]:
        """Each attempt to change something, whether or not it succeeded. Jobs are left out."""
        reads = (".get", ".list", ".getIamPolicy", ".testIamPermissions")
        return [call for call in self if not call.method.endswith(reads) and not call.method.startswith("jobs.")]


class Gate:
    def __init__(self, faults: Faults, calls: Calls, latency: float, quotas: bool) -> None:
        self.faults = faults
        self._calls, self._latency, self._quotas = calls, latency, quotas
        self._buckets: dict[str, tuple[float, float]] = {}
        self._lock = Lock()

    def admit(self, call: ApiCall, work: Callable[[], T]) -> T:
        self._calls.append(call)
        try:
            result = self._attempt(call, work)
        except Refusal as refused:
            call.status = refused.status
            raise
        call.status = 200
        return result

    def spend(self, quota: str, limit: int, seconds: float) -> None:
        """Take a token from a bucket that starts full, holds `limit` and refills in `seconds`."""
        if not self._quotas:
            return
        with self._lock:
            now = time.monotonic()
            tokens, then = self._buckets.get(quota, (limit, now))
            tokens = min(limit, tokens + (now - then) * limit / seconds)
            if tokens < 1:
                raise Refusal(403, "rateLimitExceeded", f"Exceeded rate limits: too many {quota}.")
            self._buckets[quota] = tokens - 1, now

    def _attempt(self, call: ApiCall, work: Callable[[], T]) -> T:
        cleared = self.faults.cleared
        try:
            self.spend(f"{call.method} requests per user", _REQUESTS_A_SECOND, 1)
        finally:
            time.sleep(self._latency)
        self.faults.run_hooks("before", call)
        fault = self.faults.pick(call)
        if fault == "hang":
            cleared.wait()
        if fault in ("hang", "reset"):
            raise Disconnect
        if fault is not None and fault != "lost":
            raise refusal(fault, call)
        result = work()
        self.faults.run_hooks("after", call)
        if fault == "lost":
            raise Disconnect
        return result
