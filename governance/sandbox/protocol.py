"""What the stand-in services have in common: calls, refusals and pages."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from governance.model import TableRef

Json = dict[str, Any]
T = TypeVar("T")

USER_HEADER = "X-Sandbox-User"
READ_ONLY_USER = "governance@acme.iam.gserviceaccount.com"
"""The account of a request that names none, as the product's do. It can write no rows."""


@dataclass(slots=True)
class ApiCall:
    method: str
    """Such as tables.patch or policyTags.get."""
    table: str
    """What the call is about: project.dataset.table, project.dataset, a project, or a gRPC resource name."""
    body: Json = field(default_factory=dict)
    params: dict[str, str] = field(default_factory=dict)
    if_match: str | None = None
    status: int | None = None
    """The HTTP status, or its equivalent for gRPC. None while running, and if no reply was sent."""
    user: str = READ_ONLY_USER
    upload: bytes | None = None
    """The file that comes with a load job."""


class Refusal(Exception):
    def __init__(self, status: int, reason: str, message: str, info: Json | None = None) -> None:
        """`info` has the fields of google.rpc.ErrorInfo, which Google's front end adds to its own refusals."""
        super().__init__(message)
        self.info = info
        self.status, self.reason, self.message = status, reason, message

    def as_json(self) -> Json:
        """The body of the reply, as Google's REST APIs write it."""
        error: Json = {"code": self.status, "message": self.message}
        if self.reason:
            error["errors"] = [{"domain": "global", "reason": self.reason, "message": self.message}]
        if self.info:
            error["details"] = [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", **self.info}]
        return {"error": error}


class Disconnect(Exception):
    """The caller is to get no reply."""


def invalid(message: str) -> Refusal:
    return Refusal(400, "invalid", message)


def not_found(what: str) -> Refusal:
    return Refusal(404, "notFound", f"Not found: {what}")


def duplicate(what: str) -> Refusal:
    return Refusal(409, "duplicate", f"Already Exists: {what}")


def to_reference(table: TableRef) -> Json:
    return {"projectId": table.project, "datasetId": table.dataset, "tableId": table.name}


def from_reference(reference: Json) -> TableRef:
    return TableRef(reference["projectId"], reference["datasetId"], reference["tableId"])


def table_id(table: TableRef) -> str:
    """As BigQuery writes it in a resource's id, and in errors."""
    return f"{table.project}:{table.dataset}.{table.name}"


def without_empty(message: Json) -> Json:
    """Google's APIs leave out a key that has no value."""
    return {key: value for key, value in message.items() if value}


def page(items: Sequence[T], token: str | None, size: int) -> tuple[Sequence[T], str | None]:
    """One page, and the token of the next."""
    if size < 1 or (token and not token.isdecimal()):
        raise invalid("Invalid page token or page size")
    start = int(token or 0)
    return items[start : start + size], str(start + size) if start + size < len(items) else None
