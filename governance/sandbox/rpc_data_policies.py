"""Version 1 of BigQuery's DataPolicyService."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from google.protobuf.empty_pb2 import Empty

from governance.sandbox.data_policies import DataPolicies
from governance.sandbox.names import container
from governance.sandbox.protocol import Json, invalid, page
from governance.sandbox.rpc_method import IamMethods, Method, masked_changes
from governance.sandbox.taxonomies import Taxonomies

_WRITABLE = ("policy_tag", "data_policy_type", "data_masking_policy")


class DataPolicyService:
    def __init__(self, store: DataPolicies, taxonomies: Taxonomies, iam: IamMethods) -> None:
        self._store, self._taxonomies, self._iam = store, taxonomies, iam

    @cached_property
    def methods(self) -> dict[str, Method]:
        # Imported here: it is slow to load, and most sandboxes never get such a call.
        from google.cloud.bigquery_datapolicies_v1 import types

        policy, policies = types.DataPolicy.pb(), types.ListDataPoliciesResponse.pb()
        rows: dict[str, tuple[str, str, Any, Callable[[str, Json], Json | None]]] = {
            "GetDataPolicy": ("dataPolicies.get", "get", policy, self._get),
            "ListDataPolicies": ("dataPolicies.list", "list", policies, self._list),
            "CreateDataPolicy": ("dataPolicies.create", "create", policy, self._create),
            "UpdateDataPolicy": ("dataPolicies.patch", "update", policy, self._update),
            "DeleteDataPolicy": ("dataPolicies.delete", "delete", Empty, self._delete),
        }
        methods = {
            rpc: Method(name, f"bigquery.dataPolicies.{verb}", getattr(types, f"{rpc}Request").pb(), reply, run)
            for rpc, (name, verb, reply, run) in rows.items()
        }
        return methods | self._iam.of("dataPolicies", "bigquery.dataPolicies", self._store.get)

    def _get(self, name: str, _: Json) -> Json:
        return self._store.get(name)

    def _list(self, parent: str, request: Json) -> Json:
        patterns = _tag_patterns(request.get("filter", "policy_tag: *"))
        on_tags = [policy for policy in self._store.in_location(parent) if "policy_tag" in policy]
        wanted = [policy for policy in on_tags if any(fnmatchcase(policy["policy_tag"], each) for each in patterns)]
        size = min(request.get("page_size", 50), self._taxonomies.page_size)
        shown, token = page(wanted, request.get("page_token"), size)
        return {"data_policies": list(shown), "next_page_token": token}

    def _create(self, parent: str, request: Json) -> Json:
        policy = request.get("data_policy", {})
        self._iam.faults.require(container(policy.get("policy_tag", "")), "datacatalog.taxonomies.get")
        return self._store.create(parent, policy)

    def _update(self, name: str, request: Json) -> Json:
        self._store.get(name)
        return self._store.update(name, masked_changes(request, "data_policy", _WRITABLE))

    def _delete(self, name: str, _: Json) -> None:
        self._store.delete(name)


def _tag_patterns(text: str) -> list[str]:
    terms = text.split(" OR ")
    if not all(term.startswith("policy_tag:") for term in terms):
        raise invalid("Data policies can be filtered only by policy_tag.")
    return [term.removeprefix("policy_tag:").strip() for term in terms]
