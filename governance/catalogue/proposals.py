"""Change proposals as plain JSON. The SDK's classes are slow to import and to serialise, so a file needs none."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

from governance.catalogue.urns import type_of

Json = dict[str, Any]

T = TypeVar("T")

BATCH = 100
ABSENT = "-1"
"""The version of an aspect that does not exist."""


class StoredAspect(NamedTuple):
    """An aspect as the server holds it."""

    value: Json
    version: str | None = None


Aspects = dict[str, StoredAspect]


class Proposal(NamedTuple):
    urn: str
    aspect: str
    change: Literal["UPSERT", "PATCH", "CREATE"]
    body: str
    """JSON, in ASCII."""
    if_version: str | None = None

    @property
    def content_type(self) -> str:
        return "application/json-patch+json" if self.change == "PATCH" else "application/json"

    def envelope(self) -> Json:
        """All but the aspect's value, in DataHub's words."""
        fields: Json = {
            "entityType": type_of(self.urn),
            "entityUrn": self.urn,
            "changeType": self.change,
            "aspectName": self.aspect,
        }
        headers = {"If-None-Match": "*"} if self.change == "CREATE" else {}
        if self.if_version:
            headers["If-Version-Match"] = self.if_version
        return fields | {"headers": headers} if headers else fields


def create(urn: str, aspect: str, value: Json) -> Proposal:
    """The server drops this quietly if the aspect exists."""
    return Proposal(urn, aspect, "CREATE", json.dumps(value))


def upsert(urn: str, aspect: str, value: Json, if_version: str | None = None) -> Proposal:
    """Given a version, the server refuses this if the aspect has changed since."""
    return Proposal(urn, aspect, "UPSERT", json.dumps(value), if_version)


def batched(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
