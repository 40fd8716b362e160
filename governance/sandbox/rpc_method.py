"""What the gRPC services have in common: the description of a method, update masks, and the IAM methods."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from google.iam.v1 import iam_policy_pb2, policy_pb2  # type: ignore[import-untyped, unused-ignore]
from pydantic.alias_generators import to_snake

from governance.sandbox.faults import Faults
from governance.sandbox.iam import Iam
from governance.sandbox.protocol import Json, invalid


@dataclass(frozen=True)
class Method:
    name: str
    """Its name in the record of calls."""
    permission: str | None
    request_type: Any
    reply_type: Any
    run: Callable[[str, Json], Json | None]
    """Takes the name of the resource that the request is about, and the request."""


def masked_changes(request: Json, message: str, writable: tuple[str, ...]) -> Json:
    """What an update sets. With no mask that is every writable field, and None clears one that was not sent."""
    mask = request.get("update_mask")
    paths = [to_snake(path) for path in mask.split(",")] if mask else writable
    # The only message that can be updated holds a single choice, so a path into it replaces it whole.
    fields = [path.partition(".")[0] for path in paths]
    for field in fields:
        if field not in writable:
            raise invalid(f"The field {field} cannot be updated.")
    return {field: request[message].get(field) for field in fields}


@dataclass(frozen=True)
class IamMethods:
    iam: Iam
    faults: Faults

    def of(self, collection: str, permissions: str, find: Callable[[str], object]) -> dict[str, Method]:
        """The methods of one kind of resource. `find` refuses a resource that does not exist."""

        def get(resource: str, request: Json) -> Json:
            find(resource)
            return self.iam.get_policy(resource, request.get("options", {}).get("requested_policy_version", 0))

        def replace(resource: str, request: Json) -> Json:
            find(resource)
            if "policy" not in request:
                raise invalid("A policy is required.")
            return self.iam.set_policy(resource, request["policy"])

        def test(resource: str, request: Json) -> Json:
            find(resource)
            asked = request.get("permissions", [])
            return {"permissions": [permission for permission in asked if self.faults.holds(permission, resource)]}

        messages, policy = iam_policy_pb2, policy_pb2.Policy
        return {
            "GetIamPolicy": Method(
                f"{collection}.getIamPolicy", f"{permissions}.getIamPolicy", messages.GetIamPolicyRequest, policy, get
            ),
            "SetIamPolicy": Method(
                f"{collection}.setIamPolicy",
                f"{permissions}.setIamPolicy",
                messages.SetIamPolicyRequest,
                policy,
                replace,
            ),
            "TestIamPermissions": Method(
                f"{collection}.testIamPermissions",
                None,
                messages.TestIamPermissionsRequest,
                messages.TestIamPermissionsResponse,
                test,
            ),
        }
