"""The stand-in's data policies, as dictionaries with the fields of the service's messages.

Their names have the project's number. Making one leaves its taxonomy's activatedPolicyTypes as it was.
"""

import re
from collections.abc import Sequence
from itertools import count
from threading import RLock

from governance.sandbox.iam import Iam
from governance.sandbox.names import canonical, container
from governance.sandbox.protocol import Json, duplicate, invalid, not_found, without_empty
from governance.sandbox.taxonomies import Taxonomies

_ID = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,199}")
_MASKING = "DATA_MASKING_POLICY"
_ACCESS_CONTROL = "COLUMN_LEVEL_SECURITY_POLICY"
_MAX_MASKS = 7


class DataPolicies:
    def __init__(self, taxonomies: Taxonomies, iam: Iam) -> None:
        self._taxonomies, self._iam = taxonomies, iam
        self._policies: dict[str, Json] = {}
        self._ids = count(1)
        self._lock = RLock()
        taxonomies.on_delete.append(self._delete_under)

    def on_policy_tag(self, tag: str, rule: str | None = None) -> str:
        """Make a policy that masks by a rule such as SHA256, or else only controls access. Returns its name."""
        policy: Json = {"data_policy_type": _ACCESS_CONTROL, "policy_tag": canonical(tag), "version": "V1"}
        return self._seed(container(container(tag)), policy | _masking(rule))

    def for_columns(
        self, *grantees: str, rule: str | None = None, project: str = "acme", location: str = "europe-west2"
    ) -> str:
        """Make a policy for a field's dataPolicies, which queries ignore. With no rule, it is for raw access."""
        return self._seed(f"projects/{project}/locations/{location}", _version_2(grantees, rule))

    def on_governance_tag(
        self, key: str, value: str, project: str = "acme", location: str = "europe-west2", grantees: Sequence[str] = ()
    ) -> str:
        """Make a policy that version 2 of the API lists, and that queries ignore. Returns its name."""
        policy = _version_2(grantees) | {"data_governance_tag": {"key": key, "value": value}}
        return self._seed(f"projects/{project}/locations/{location}", policy)

    def create(self, parent: str, policy: Json) -> Json:
        policy_id = policy.get("data_policy_id", "")
        if not _ID.fullmatch(policy_id):
            raise invalid("A data policy's id has up to 200 letters, digits and underscores, and no digit first.")
        name = canonical(f"{parent}/dataPolicies/{policy_id}")
        with self._lock:
            if name in self._policies:
                raise duplicate(name)
            return self._store({**policy, "name": name, "version": "V1"})

    def update(self, name: str, changes: Json) -> Json:
        with self._lock:
            return self._store(self.get(name) | changes)

    def get(self, name: str) -> Json:
        """A policy on a policy tag. Version 1 of the API knows no others."""
        policy = self._policies.get(canonical(name), {})
        if "policy_tag" not in policy:
            raise not_found(name)
        return policy

    def delete(self, name: str) -> None:
        with self._lock:
            del self._policies[self.get(name)["name"]]
            self._iam.forget(name)

    def in_location(self, parent: str) -> list[Json]:
        with self._lock:
            return [policy for name, policy in self._policies.items() if container(name) == canonical(parent)]

    def under(self, resource: str) -> list[Json]:
        """The policies on one tag, or on any tag of a taxonomy."""
        prefix = f"{canonical(resource)}/"
        with self._lock:
            return [each for each in self._policies.values() if f"{each.get('policy_tag')}/".startswith(prefix)]

    def _seed(self, parent: str, policy: Json) -> str:
        policy_id = f"policy_{next(self._ids)}"
        name = canonical(f"{parent}/dataPolicies/{policy_id}")
        with self._lock:
            self._policies[name] = {"name": name, "data_policy_id": policy_id, **policy}
        return name

    def _store(self, policy: Json) -> Json:
        name, tag = policy["name"], canonical(policy.get("policy_tag") or "")
        if container(container(tag)) != container(name):
            raise invalid("A data policy needs a policy tag of its own project and location.")
        self._taxonomies.get(tag)
        rule = masking_rule(policy)
        if policy.get("data_policy_type") != (_MASKING if rule else _ACCESS_CONTROL):
            raise invalid(f"A data policy is a {_MASKING} with a rule, or a {_ACCESS_CONTROL} with none.")
        other_rules = [masking_rule(other) for other in self.under(tag) if other["name"] != name]
        if rule in other_rules:
            raise duplicate(f"{rule or _ACCESS_CONTROL} on {tag}")
        if rule and "/" in rule and any("/" in other for other in other_rules if other):
            raise invalid("A policy tag can have only one masking routine.")
        if rule and len(list(filter(None, other_rules))) >= _MAX_MASKS:
            raise invalid(f"A policy tag can have at most {_MAX_MASKS} masking policies.")
        self._policies[name] = without_empty(policy) | {"policy_tag": tag}
        return self._policies[name]

    def _delete_under(self, resource: str) -> None:
        for policy in self.under(resource):
            self.delete(policy["name"])


def _version_2(grantees: Sequence[str], rule: str | None = None) -> Json:
    policy: Json = {"data_policy_type": "RAW_DATA_ACCESS_POLICY", "grantees": list(grantees), "version": "V2"}
    return without_empty(policy | _masking(rule))


def _masking(rule: str | None) -> Json:
    return {"data_policy_type": _MASKING, "data_masking_policy": {"predefined_expression": rule}} if rule else {}


def masking_rule(policy: Json) -> str | None:
    """The name of a predefined rule or of a routine. None if the policy only controls access."""
    masking = policy.get("data_masking_policy") or {}
    rule: str | None = masking.get("predefined_expression") or masking.get("routine")
    return None if rule == "PREDEFINED_EXPRESSION_UNSPECIFIED" else rule
