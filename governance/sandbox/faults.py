"""Fault injection, for every service. `method` and `table` are globs on those of an ApiCall, such as tables.*."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from random import Random
from threading import Event, Lock
from typing import Generic, TypeVar

from governance.sandbox.protocol import ApiCall, Refusal

Fault = str | int
"""An error reason from the two tables below, a bare HTTP status, or a failure of the connection.

"reset" resets it before the call takes effect, and "lost" after. With "hang", nothing is done and no reply comes.
"""
Hook = Callable[[ApiCall], object]
T = TypeVar("T")

TRANSIENT: tuple[Fault, ...] = ("rateLimitExceeded", "backendError", "internalError", "reset", "lost")

_ERRORS = {
    "invalid": (400, "The request is invalid."),
    "jobRateLimitExceeded": (400, "Job exceeded rate limits: too many {method} requests."),
    "authError": (401, "Request had invalid authentication credentials."),
    "accessDenied": (403, "Access Denied: {table}: Permission bigquery.{method} denied."),
    "quotaExceeded": (403, "Quota exceeded: Your table exceeded quota for {method}."),
    "rateLimitExceeded": (403, "Exceeded rate limits: too many {method} requests."),
    "notFound": (404, "Not found: {table}"),
    "conditionNotMet": (412, "Precondition check failed."),
    "internalError": (500, "An internal error occurred and the request could not be completed."),
    "backendError": (503, "The service is currently unavailable."),
}
# Google's front end refuses these before the service sees the call: the older reason, the newer one, and the words.
_FRONT_END_ERRORS = {
    "serviceDisabled": (
        "accessNotConfigured",
        "SERVICE_DISABLED",
        "{api} has not been used in project 1234 before or it is disabled.",
    ),
    "noQuotaProject": (
        "accessNotConfigured",
        "SERVICE_DISABLED",
        "The {api} API requires a quota project, which is not set by default.",
    ),
    "userProjectDenied": (
        "forbidden",
        "USER_PROJECT_DENIED",
        "Caller does not have required permission to use project 1234.",
    ),
}
_APIS = {
    "taxonomies": "datacatalog",
    "policyTags": "datacatalog",
    "dataPolicies": "bigquerydatapolicy",
    "projects": "cloudresourcemanager",
}
_NAMED_FAULTS = (*_ERRORS, *_FRONT_END_ERRORS, "reset", "lost", "hang")


def refusal(fault: Fault, call: ApiCall) -> Refusal:
    if isinstance(fault, int):
        return Refusal(fault, "", f"HTTP {fault}")
    if fault in _FRONT_END_ERRORS:
        older_reason, reason, message = _FRONT_END_ERRORS[fault]
        api = _APIS.get(call.method.partition(".")[0], "bigquery") + ".googleapis.com"
        info = {"reason": reason, "domain": "googleapis.com", "metadata": {"service": api, "consumer": "projects/1234"}}
        return Refusal(403, older_reason, message.format(api=api), info)
    status, message = _ERRORS[fault]
    return Refusal(status, fault, message.format(table=call.table, method=call.method))


@dataclass
class _Rule(Generic[T]):
    action: T
    method: str
    table: str
    times: int | None = None
    skip: int = 0

    def fires_on(self, call: ApiCall) -> bool:
        if self.times == 0 or not (fnmatchcase(call.method, self.method) and fnmatchcase(call.table, self.table)):
            return False
        if self.skip:
            self.skip -= 1
            return False
        if self.times is not None:
            self.times -= 1
        return True


class Faults:
    def __init__(self) -> None:
        self._lock = Lock()
        self._faults: list[_Rule[Callable[[ApiCall], Fault | None]]] = []
        self._hooks: dict[str, list[_Rule[Hook]]] = {"before": [], "after": []}
        self._denied: list[tuple[str, str]] = []
        self.cleared = Event()
        """Hung calls wait for this."""

    def fail(self, fault: Fault, method: str = "*", table: str = "*", times: int | None = 1, skip: int = 0) -> None:
        """Let `skip` matching calls through, then fail the next `times`; None means all of them."""
        _check(fault)
        self._faults.append(_Rule(lambda _: fault, method, table, times, skip))

    def random(
        self, rate: float, seed: int = 0, kinds: Sequence[Fault] = TRANSIENT, method: str = "*", table: str = "*"
    ) -> None:
        """Fail the share `rate` of the calls, each with one of `kinds`.

        A seed fails the same calls, however threads interleave different tables.
        """
        for kind in kinds:
            _check(kind)
        seen: Counter[tuple[str, str]] = Counter()

        def draw(call: ApiCall) -> Fault | None:
            seen[call.method, call.table] += 1
            random = Random(f"{seed} {call.method} {call.table} {seen[call.method, call.table]}")
            return random.choice(kinds) if random.random() < rate else None

        self._faults.append(_Rule(draw, method, table))

    def deny(self, permission: str, table: str = "*") -> None:
        """Take an IAM permission, such as bigquery.tables.setCategory, from every account. Both are globs."""
        self._denied.append((permission, table))

    def before(self, hook: Hook, method: str = "*", table: str = "*", times: int | None = None, skip: int = 0) -> None:
        """Run `hook(call)` when a call has arrived and has had no effect yet. `times` and `skip` are as for `fail`."""
        self._hooks["before"].append(_Rule(hook, method, table, times, skip))

    def after(self, hook: Hook, method: str = "*", table: str = "*", times: int | None = None, skip: int = 0) -> None:
        """Run `hook(call)` when a call has succeeded and its reply is not sent yet. The rest is as for `before`."""
        self._hooks["after"].append(_Rule(hook, method, table, times, skip))

    def clear(self) -> None:
        """Remove every fault, denial and hook, and drop the calls that hang."""
        with self._lock:
            self._faults, self._denied, self._hooks = [], [], {"before": [], "after": []}
            self.cleared.set()
            self.cleared = Event()

    def pick(self, call: ApiCall) -> Fault | None:
        with self._lock:
            faults = (rule.action(call) for rule in self._faults if rule.fires_on(call))
            return next(filter(None, faults), None)

    def run_hooks(self, moment: str, call: ApiCall) -> None:
        with self._lock:
            due = [rule.action for rule in self._hooks[moment] if rule.fires_on(call)]
        for hook in due:
            hook(call)

    def allows(self, permission: str, resource: str) -> bool:
        return not any(fnmatchcase(permission, what) and fnmatchcase(resource, where) for what, where in self._denied)

    def holds(self, permission: str, resource: str) -> bool:
        """A grant on a project holds for all that is in it, so a denial on one dataset shows that there is none."""
        within = f"{resource.removeprefix('projects/')}."
        denials = (where for what, where in self._denied if fnmatchcase(permission, what))
        return self.allows(permission, resource) and not any(where.startswith(within) for where in denials)

    def require(self, resource: str, *permissions: str) -> None:
        for permission in permissions:
            if not self.allows(permission, resource):
                message = f"Access Denied: Permission {permission} denied on {resource} (or it may not exist)."
                raise Refusal(403, "accessDenied", message)


def _check(fault: Fault) -> None:
    if isinstance(fault, str) and fault not in _NAMED_FAULTS:
        raise ValueError(f'"{fault}" is not a fault. Give an HTTP status, or one of {", ".join(_NAMED_FAULTS)}')
