"""Data Catalog's PolicyTagManager service."""

from collections.abc import Callable
from functools import partial
from typing import Any

from google.cloud.datacatalog_v1 import types
from google.protobuf.empty_pb2 import Empty

from governance.sandbox.data_policies import DataPolicies
from governance.sandbox.protocol import Json, Refusal, page
from governance.sandbox.rpc_method import IamMethods, Method, masked_changes
from governance.sandbox.taxonomies import Taxonomies, is_activated


class CatalogService:
    def __init__(self, store: Taxonomies, data_policies: DataPolicies, iam: IamMethods) -> None:
        self._store, self._data_policies = store, data_policies
        taxonomy, tag = types.Taxonomy.pb(), types.PolicyTag.pb()
        taxonomies, tags = types.ListTaxonomiesResponse.pb(), types.ListPolicyTagsResponse.pb()
        # For each RPC: its name in the record, the permission that it needs on the taxonomy, its reply and its work.
        rows: dict[str, tuple[str, str, Any, Callable[[str, Json], Json | None]]] = {
            "GetTaxonomy": ("taxonomies.get", "get", taxonomy, self._get),
            "ListTaxonomies": ("taxonomies.list", "list", taxonomies, partial(self._list, "taxonomies")),
            "CreateTaxonomy": ("taxonomies.create", "create", taxonomy, partial(self._create, "taxonomy")),
            "UpdateTaxonomy": ("taxonomies.patch", "update", taxonomy, self._update_taxonomy),
            "DeleteTaxonomy": ("taxonomies.delete", "delete", Empty, self._delete),
            "GetPolicyTag": ("policyTags.get", "get", tag, self._get),
            "ListPolicyTags": ("policyTags.list", "get", tags, partial(self._list, "policy_tags")),
            "CreatePolicyTag": ("policyTags.create", "update", tag, partial(self._create, "policy_tag")),
            "UpdatePolicyTag": ("policyTags.patch", "update", tag, self._update_tag),
            "DeletePolicyTag": ("policyTags.delete", "update", Empty, self._delete),
        }
        self.methods = {
            rpc: Method(name, f"datacatalog.taxonomies.{verb}", getattr(types, f"{rpc}Request").pb(), reply, run)
            for rpc, (name, verb, reply, run) in rows.items()
        }
        self.methods |= iam.of("taxonomies", "datacatalog.taxonomies", store.get)
        self.tag_methods = iam.of("policyTags", "datacatalog.categories", store.get)
        """The IAM methods serve both kinds of resource, and take other permissions on a tag."""

    def _get(self, name: str, _: Json) -> Json:
        return self._store.as_answered(self._store.get(name))

    def _list(self, field: str, parent: str, request: Json) -> Json:
        size = min(request.get("page_size", 50), self._store.page_size)
        shown, token = page(self._store.children(parent), request.get("page_token"), size)
        return {field: [self._store.as_answered(item) for item in shown], "next_page_token": token}

    def _create(self, field: str, parent: str, request: Json) -> Json:
        return self._store.as_answered(self._store.create(parent, request.get(field, {})))

    def _update_taxonomy(self, name: str, request: Json) -> Json:
        before = self._store.get(name)
        changes = masked_changes(request, "taxonomy", ("display_name", "description", "activated_policy_types"))
        switches_off = is_activated(before) and not is_activated(before | changes)
        if switches_off and self._data_policies.under(name):
            raise Refusal(412, "conditionNotMet", f"Delete the data policies of {name} before ending its enforcement.")
        return self._store.as_answered(self._store.update(name, changes))

    def _update_tag(self, name: str, request: Json) -> Json:
        self._store.get(name)
        changes = masked_changes(request, "policy_tag", ("display_name", "description", "parent_policy_tag"))
        return self._store.as_answered(self._store.update(name, changes))

    def _delete(self, name: str, _: Json) -> None:
        self._store.delete(name)
