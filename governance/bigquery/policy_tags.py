"""Policy tags and their taxonomies, from the Data Catalog API."""

import os
from collections.abc import Callable
from functools import cached_property
from threading import RLock
from typing import Any

from google.api_core.exceptions import InvalidArgument, NotFound

from governance.bigquery.credentials import default_credentials
from governance.bigquery.service import Service
from governance.codes.scan import TAG_UNVERIFIED
from governance.config import BigQuerySettings
from governance.findings import ServiceError
from governance.tag_names import TagInfo, parse_tag, tag_identity

_PAGE_SIZE = 1000


class PolicyTags:
    """Each answer, or failure, is remembered until `forget`."""

    def __init__(self, settings: BigQuerySettings) -> None:
        self._emulator = os.environ.get("DATACATALOG_EMULATOR_HOST")
        name = f"the policy tag service at {self._emulator}" if self._emulator else "the policy tag service"
        self._service = Service(name, settings)
        self._answers: dict[tuple[str, str], Any] = {}
        self._lock = RLock()

    def forget(self) -> None:
        with self._lock:
            self._answers.clear()

    def describe(self, name: str) -> TagInfo | None:
        """The tag of this resource name; None if there is none."""
        parsed = parse_tag(name)
        taxonomy = parsed and self._ask("get_taxonomy", parsed.taxonomy_name)
        tag = taxonomy and self._ask("get_policy_tag", name)
        return _info(name, taxonomy, tag) if tag else None

    def in_location(self, project: str, location: str, title: str) -> list[TagInfo]:
        """The tags of the taxonomy that a Taxonomy/Tag display name begins with."""
        wanted = tag_identity(title).partition("/")[0]
        return [
            _info(tag.name, taxonomy, tag)
            for taxonomy in self._ask("list_taxonomies", f"projects/{project}/locations/{location.lower()}") or ()
            if taxonomy.display_name.lower() == wanted
            for tag in self._ask("list_policy_tags", taxonomy.name) or ()
        ]

    def _ask(self, method: str, name: str) -> Any:
        with self._lock:
            if (method, name) not in self._answers:
                try:
                    answer = self._service.call(f"taxonomies.{method}", f"look up {name}", self._request(method, name))
                except ServiceError as error:
                    answer = error
                self._answers[method, name] = answer
            answer = self._answers[method, name]
        if isinstance(answer, ServiceError):
            raise answer.with_traceback(None)
        return answer

    def _request(self, method: str, name: str) -> Callable[..., Any]:
        call = getattr(self._client, method)

        def request(timeout: float) -> Any:
            try:
                if method.startswith("list"):
                    return list(call({"parent": name, "page_size": _PAGE_SIZE}, retry=None, timeout=timeout))
                return call({"name": name}, retry=None, timeout=timeout)
            except (NotFound, InvalidArgument):
                return None

        return request

    @cached_property
    def _client(self) -> Any:
        if os.environ.get("BIGQUERY_EMULATOR_HOST") and not self._emulator:
            # An emulator's tags mean nothing to the real service, so no credentials are looked up to ask it.
            message = "Policy tags were not checked: BigQuery is an emulator, and the policy tag service has none."
            raise ServiceError(TAG_UNVERIFIED(message, "Set DATACATALOG_EMULATOR_HOST too."))
        # Imported here: it is slow to load, and a project with no hidden column never needs it.
        import grpc
        from google.cloud.datacatalog_v1.services.policy_tag_manager import PolicyTagManagerClient, transports

        if self._emulator:
            channel = grpc.insecure_channel(self._emulator, options=[("grpc.enable_http_proxy", 0)])
            return PolicyTagManagerClient(transport=transports.PolicyTagManagerGrpcTransport(channel=channel))
        return PolicyTagManagerClient(credentials=default_credentials()[0])


def _info(name: str, taxonomy: Any, tag: Any) -> TagInfo:
    enforced = taxonomy.PolicyType.FINE_GRAINED_ACCESS_CONTROL in taxonomy.activated_policy_types
    return TagInfo(name, f"{taxonomy.display_name}/{tag.display_name}", enforced)
