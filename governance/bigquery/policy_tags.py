"""Policy tags and their taxonomies, from the Data Catalog API."""

from collections.abc import Callable
from functools import cached_property
from threading import RLock
from typing import Any

from google.api_core.exceptions import InvalidArgument, NotFound

from governance.bigquery import grpc_clients
from governance.config import BigQuerySettings
from governance.findings import ServiceError
from governance.tag_names import TagInfo, parse_tag, tag_identity

_PAGE_SIZE = 1000


class PolicyTags:
    """Each answer, or failure, is remembered until `forget`."""

    def __init__(self, settings: BigQuerySettings) -> None:
        self._service = grpc_clients.service("the policy tag service", settings)
        self._answers: dict[tuple[str, str], Any] = {}
        self._lock = RLock()

    def forget(self) -> None:
        with self._lock:
            self._answers.clear()

    def connect(self) -> object:
        with self._lock:
            return self._client

    def describe(self, name: str) -> TagInfo | None:
        """The tag of this resource name; None if there is none."""
        parsed = parse_tag(name)
        taxonomy = parsed and self.taxonomy(parsed.taxonomy_name)
        tag = taxonomy and self._ask("get_policy_tag", name)
        return _info(name, taxonomy, tag) if tag else None

    def in_location(self, project: str, location: str, title: str) -> list[TagInfo]:
        """The tags of the taxonomy that a Taxonomy/Tag display name begins with."""
        taxonomies = self.taxonomies(project, location, tag_identity(title).partition("/")[0])
        return [_info(tag.name, taxonomy, tag) for taxonomy in taxonomies for tag in self.tags(taxonomy.name)]

    def taxonomy(self, name: str) -> Any:
        return self._ask("get_taxonomy", name)

    def taxonomies(self, project: str, location: str, title: str) -> list[Any]:
        """Those of this display name, in any letter case."""
        listed = self._ask("list_taxonomies", f"projects/{project}/locations/{location.lower()}") or ()
        return [each for each in listed if each.display_name.lower() == title.lower()]

    def tags(self, taxonomy: str) -> list[Any]:
        return self._ask("list_policy_tags", taxonomy) or []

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
        return grpc_clients.connect(*grpc_clients.POLICY_TAGS)


def is_enforced(taxonomy: Any) -> bool:
    return taxonomy.PolicyType.FINE_GRAINED_ACCESS_CONTROL in taxonomy.activated_policy_types


def _info(name: str, taxonomy: Any, tag: Any) -> TagInfo:
    return TagInfo(name, f"{taxonomy.display_name}/{tag.display_name}", is_enforced(taxonomy))
