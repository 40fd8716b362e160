"""The IAM policies of projects, taxonomies, policy tags and data policies, and the members of groups.

Every project exists, as does any well-formed account or role. There are no folders or organisations. A change acts at
once, where Google's can take 30 minutes.
"""

import re
from base64 import b64encode
from collections import defaultdict
from itertools import count
from threading import RLock
from zlib import crc32

from governance.reach import reachable
from governance.sandbox.names import canonical
from governance.sandbox.protocol import Json, Refusal, invalid

_PUBLIC = ("allUsers", "allAuthenticatedUsers")
_DOMAIN = r"[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)+"
_ADDRESS = re.compile(rf"(user|group|serviceAccount):[^@\s:]+@{_DOMAIN}|domain:{_DOMAIN}")
_OTHER_MEMBER = re.compile(r"(deleted:|principal://|principalSet://|project(Owner|Editor|Viewer):)\S+")
_ROLE = re.compile(r"((projects|organizations)/[^/]+/)?roles/[\w.]+")
_HIDDEN_CONDITION = "_withcond_"
_CONDITIONS_VERSION = 3
_MAX_MEMBERS = 1500
_NEVER_SET = "ACAB"


class Iam:
    def __init__(self) -> None:
        self._policies: dict[str, Json] = {}
        self._groups: dict[str, set[str]] = defaultdict(set)
        self._revisions = count(1)
        self._lock = RLock()

    def grant(self, resource: str, role: str, *members: str, condition: str | Json | None = None) -> None:
        """Add a binding to a tag, a taxonomy, a data policy or a project, such as projects/acme.

        `condition` is an expression, or the fields of google.type.Expr. A binding that has one grants nothing here.
        """
        binding: Json = {"role": role, "members": members}
        if isinstance(condition, str):
            condition = {"title": "Condition", "expression": condition}
        if condition:
            binding["condition"] = condition
        with self._lock:
            self._store(resource, [*self._stored(resource)["bindings"], binding])

    def bindings(self, resource: str) -> dict[str, set[str]]:
        """The members of each role on the resource itself, with a condition or without."""
        members: dict[str, set[str]] = {}
        for binding in self._stored(resource)["bindings"]:
            members.setdefault(binding["role"], set()).update(binding["members"])
        return members

    def add_to_group(self, group: str, member: str) -> None:
        """Both are IAM members, such as group:staff@example.org. Groups can nest."""
        with self._lock:
            self._groups[_member(member)].add(_member(group))

    def holds(self, account: str, role: str, resource: str) -> bool:
        """Whether the resource's own policy gives the role to this email address. No condition is ever met."""
        principals = self._principals(account.lower())
        return any(
            binding["role"] == role and "condition" not in binding and principals.intersection(binding["members"])
            for binding in self._stored(resource)["bindings"]
        )

    def get_policy(self, resource: str, version: int) -> Json:
        _check_version(version)
        policy = self._stored(resource)
        if version == _CONDITIONS_VERSION:
            return policy
        return {**policy, "version": 1, "bindings": [_without_condition(each) for each in policy["bindings"]]}

    def set_policy(self, resource: str, policy: Json) -> Json:
        """Replace every binding. A policy with no etag overwrites whatever is there."""
        version, bindings = policy.get("version", 0), policy.get("bindings", [])
        _check_version(version)
        with self._lock:
            current = self._stored(resource)
            if policy.get("etag", current["etag"]) != current["etag"]:
                raise Refusal(409, "aborted", "The policy has changed since it was read. Read it again, and retry.")
            replaced = current["bindings"] if "etag" in policy else []
            if version != _CONDITIONS_VERSION and _has_conditions([*bindings, *replaced]):
                raise invalid(f"A policy with conditions can be changed only as version {_CONDITIONS_VERSION}.")
            self._store(resource, bindings)
            return self._stored(resource)

    def forget(self, resource: str) -> None:
        with self._lock:
            self._policies.pop(canonical(resource), None)

    def _stored(self, resource: str) -> Json:
        return self._policies.get(canonical(resource), {"version": 1, "etag": _NEVER_SET, "bindings": []})

    def _store(self, resource: str, bindings: list[Json]) -> None:
        merged = _merge(bindings)
        if sum(len(binding["members"]) for binding in merged) > _MAX_MEMBERS:
            raise invalid(f"A policy can have at most {_MAX_MEMBERS} members.")
        version = _CONDITIONS_VERSION if _has_conditions(merged) else 1
        etag = _etag(next(self._revisions))
        self._policies[canonical(resource)] = {"version": version, "etag": etag, "bindings": merged}

    def _principals(self, account: str) -> set[str]:
        """Every member that stands for the account."""
        if account.endswith(".gserviceaccount.com"):
            own = [f"serviceAccount:{account}"]
        else:
            own = [f"user:{account}", f"domain:{account.partition('@')[2]}"]
        with self._lock:
            return {*_PUBLIC, *reachable(own, lambda member: self._groups[member])}


def _merge(bindings: list[Json]) -> list[Json]:
    """One binding for each role and condition, and none that is empty."""
    merged: dict[tuple[str, str], Json] = {}
    for binding in bindings:
        role = binding.get("role", "")
        if not _ROLE.fullmatch(role) or _HIDDEN_CONDITION in role:
            raise invalid(f'"{role}" is not a role.')
        condition = sorted(binding.get("condition", {}).items())
        kept = merged.setdefault((role, str(condition)), {**binding, "members": []})
        kept["members"] = sorted({*kept["members"], *map(_member, binding.get("members", []))})
    return [binding for binding in merged.values() if binding["members"]]


def _member(member: str) -> str:
    """The member as IAM stores it."""
    if _ADDRESS.fullmatch(member):
        kind, address = member.split(":")
        return f"{kind}:{address.lower()}"
    if member in _PUBLIC or _OTHER_MEMBER.fullmatch(member):
        return member
    raise invalid(f'"{member}" is not a valid member. It needs a type, such as user: or group:, and an address.')


def _without_condition(binding: Json) -> Json:
    """A caller that does not ask for conditions gets such a binding under a made-up role."""
    if "condition" not in binding:
        return binding
    digest = crc32(str(binding["condition"]).encode())
    return {"role": f"{binding['role']}{_HIDDEN_CONDITION}{digest:08x}", "members": binding["members"]}


def _has_conditions(bindings: list[Json]) -> bool:
    return any("condition" in binding for binding in bindings)


def _check_version(version: int) -> None:
    if version not in (0, 1, _CONDITIONS_VERSION):
        raise invalid(f"{version} is not a policy version.")


def _etag(revision: int) -> str:
    return b64encode(revision.to_bytes(8)).decode()
