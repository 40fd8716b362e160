"""The calls that read and change taxonomies, data policies and their IAM policies."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from threading import Lock
from typing import Any

from google.api_core.exceptions import AlreadyExists

from governance.access import Grant, Grants, Place, Stamp, member_key
from governance.bigquery import grpc_clients
from governance.config import BigQuerySettings
from governance.tag_names import parse_tag

_PAGE_SIZE = 1000
_POLICY_VERSION = 3
"""An older one would show a binding that has a condition without it."""


class AccessApi:
    """A call that creates something gives False if its name is taken."""

    def __init__(self, settings: BigQuerySettings) -> None:
        names = {
            grpc_clients.POLICY_TAGS: "the policy tag service",
            grpc_clients.DATA_POLICIES: "the data policy service",
            grpc_clients.PROJECTS: "Resource Manager",
        }
        self._services = {api: grpc_clients.service(name, settings) for api, name in names.items()}
        self._clients: dict[tuple[str, str], Any] = {}
        self._lock = Lock()

    def get_policy(self, resource: str) -> Any:
        api, kind = _owner_of(resource)
        request = {"resource": resource, "options": {"requested_policy_version": _POLICY_VERSION}}
        return self._call(
            api, "get_iam_policy", request, f"{kind}.getIamPolicy", f"see who can read through {resource}"
        )

    def held_permissions(self, resource: str, permissions: Sequence[str]) -> set[str]:
        """Those of these that the account has on the resource, whether by a grant on it or on anything above."""
        api, kind = _owner_of(resource)
        request = {"resource": resource, "permissions": permissions}
        doing = f"test the permissions on {resource}"
        return set(self._call(api, "test_iam_permissions", request, f"{kind}.testIamPermissions", doing).permissions)

    def set_policy(self, resource: str, policy: Any, on_attempt: Callable[[], object]) -> None:
        """Under the etag that it was read with."""
        api, kind = _owner_of(resource)
        client = self._client(api)

        def send(timeout: float) -> None:
            on_attempt()
            client.set_iam_policy({"resource": resource, "policy": policy}, retry=None, timeout=timeout)

        self._services[api].call(f"{kind}.setIamPolicy", f"change the readers of {resource}", send)

    def data_policies(self, place: Place) -> list[Any]:
        request = {"parent": place.parent, "page_size": _PAGE_SIZE}
        doing = f"list the data policies of {place.project}"
        return list(self._call(grpc_clients.DATA_POLICIES, "list_data_policies", request, "dataPolicies.list", doing))

    def create_taxonomy(self, place: Place) -> bool:
        request = {"parent": place.parent, "taxonomy": {"display_name": place.title}}
        return self._write_taxonomy("create_taxonomy", request, f'create the taxonomy "{place.title}"')

    def create_tag(self, taxonomy: str, title: str, parent: str | None) -> bool:
        request = {"parent": taxonomy, "policy_tag": {"display_name": title, "parent_policy_tag": parent or ""}}
        return self._write_taxonomy("create_policy_tag", request, f'create the policy tag "{title}"')

    def enforce(self, taxonomy: str) -> bool:
        # With no mask, the call would blank every other field.
        fields = {"name": taxonomy, "activated_policy_types": ["FINE_GRAINED_ACCESS_CONTROL"]}
        request = {"taxonomy": fields, "update_mask": {"paths": ["activated_policy_types"]}}
        return self._write_taxonomy("update_taxonomy", request, f"turn on enforcement for {taxonomy}")

    def create_mask(self, tag: str, rule: str) -> bool:
        parsed = parse_tag(tag)
        assert parsed
        policy = {
            "data_policy_id": f"governance_{parsed.taxonomy}_{parsed.tag}_{rule}",
            "data_policy_type": "DATA_MASKING_POLICY",
            "policy_tag": tag,
            "data_masking_policy": {"predefined_expression": rule.upper()},
        }
        request = {"parent": f"projects/{parsed.project}/locations/{parsed.location}", "data_policy": policy}
        doing = f"mask {tag}"
        made = self._call(grpc_clients.DATA_POLICIES, "create_data_policy", request, "dataPolicies.create", doing)
        return made is not None

    def _write_taxonomy(self, function: str, request: dict[str, Any], doing: str) -> bool:
        return self._call(grpc_clients.POLICY_TAGS, function, request, "taxonomies.write", doing) is not None

    def _call(self, api: tuple[str, str], function: str, request: dict[str, Any], method: str, doing: str) -> Any:
        send = partial(getattr(self._client(api), function), request, retry=None)
        return self._services[api].call(method, doing, partial(_answer, send, function))

    def _client(self, api: tuple[str, str]) -> Any:
        with self._lock:
            if api not in self._clients:
                self._clients[api] = grpc_clients.connect(*api)
            return self._clients[api]


def _answer(send: Callable[..., Any], function: str, timeout: float) -> Any:
    # A rival may have made it, or an attempt whose reply was lost.
    with suppress(AlreadyExists):
        answer = send(timeout=timeout)
        return list(answer) if function.startswith("list") else answer
    return None


def _owner_of(resource: str) -> tuple[tuple[str, str], str]:
    if "/dataPolicies/" in resource:
        return grpc_clients.DATA_POLICIES, "dataPolicies"
    if "/taxonomies/" in resource:
        return grpc_clients.POLICY_TAGS, "categories"
    return grpc_clients.PROJECTS, "projects"


def to_grants(policy: Any) -> Grants:
    return frozenset(
        Grant(binding.role, member, binding.HasField("condition"))
        for binding in policy.bindings
        for member in binding.members
    )


def to_stamp(policy: Any) -> Stamp:
    return Stamp.of(b64encode(policy.etag).decode(), to_grants(policy))


def edit_policy(policy: Any, role: str, member: str, *, removes: bool) -> None:
    """Every other binding stays as it is, and so does one of this role that has a condition."""
    own = [each for each in policy.bindings if each.role == role and not each.HasField("condition")]
    if not removes:
        binding = own[0] if own else policy.bindings.add(role=role)
        binding.members.append(member)
        return
    for binding in own:
        binding.members[:] = [each for each in binding.members if member_key(each) != member_key(member)]
        if not binding.members:
            policy.bindings.remove(binding)
