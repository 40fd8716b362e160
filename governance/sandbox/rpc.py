"""The gRPC services, on one port, made of generic handlers and the client libraries' own message classes."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import grpc
from google.protobuf.json_format import MessageToDict, ParseDict
from google.rpc import error_details_pb2, status_pb2

from governance.sandbox.data_policies import DataPolicies
from governance.sandbox.gate import Gate
from governance.sandbox.iam import Iam
from governance.sandbox.names import canonical
from governance.sandbox.protocol import ApiCall, Disconnect, Json, Refusal
from governance.sandbox.rpc_catalog import CatalogService
from governance.sandbox.rpc_data_policies import DataPolicyService
from governance.sandbox.rpc_method import IamMethods, Method
from governance.sandbox.taxonomies import Taxonomies

_CODES = {
    400: grpc.StatusCode.INVALID_ARGUMENT,
    401: grpc.StatusCode.UNAUTHENTICATED,
    403: grpc.StatusCode.PERMISSION_DENIED,
    404: grpc.StatusCode.NOT_FOUND,
    409: grpc.StatusCode.ALREADY_EXISTS,
    412: grpc.StatusCode.FAILED_PRECONDITION,
    429: grpc.StatusCode.RESOURCE_EXHAUSTED,
    500: grpc.StatusCode.INTERNAL,
    504: grpc.StatusCode.DEADLINE_EXCEEDED,
}


class RpcApi(grpc.GenericRpcHandler):  # type: ignore[misc]
    def __init__(self, taxonomies: Taxonomies, data_policies: DataPolicies, iam: Iam, gate: Gate) -> None:
        iam_methods = IamMethods(iam, gate.faults)
        self._catalog = CatalogService(taxonomies, data_policies, iam_methods)
        self._data_policies = DataPolicyService(data_policies, taxonomies, iam_methods)
        self._projects = iam_methods.of("projects", "resourcemanager.projects", canonical)
        self._gate = gate

    def service(self, details: Any) -> Any:
        """The handler of a call. For None, gRPC answers UNIMPLEMENTED."""
        _, service, rpc = details.method.split("/")
        method = self._methods(service).get(rpc)
        return method and grpc.unary_unary_rpc_method_handler(partial(self._handle, rpc, method))

    def _methods(self, service: str) -> dict[str, Method]:
        match service:
            case "google.cloud.datacatalog.v1.PolicyTagManager":
                return self._catalog.methods
            case "google.cloud.bigquery.datapolicies.v1.DataPolicyService":
                return self._data_policies.methods
            case "google.cloud.resourcemanager.v3.Projects":
                return self._projects
        return {}

    def _handle(self, rpc: str, method: Method, raw: bytes, context: Any) -> Any:
        body = MessageToDict(method.request_type.FromString(raw), preserving_proto_field_name=True)
        resource = _resource(body)
        if "/policyTags/" in resource:
            method = self._catalog.tag_methods.get(rpc, method)

        def work() -> Json | None:
            if method.permission:
                self._gate.faults.require(resource, method.permission)
            return method.run(resource, body)

        try:
            reply = self._gate.admit(ApiCall(method.name, resource, body), work)
        except Refusal as refused:
            _abort(context, refused)
        except Disconnect:
            context.abort(grpc.StatusCode.UNAVAILABLE, "Connection reset by peer")
        return ParseDict(reply or {}, method.reply_type(), ignore_unknown_fields=True).SerializeToString()


def _resource(request: Json) -> str:
    """The name of what a request is about. An update has it inside the message that it sends."""
    for message in (request, *request.values()):
        for field in ("name", "parent", "resource"):
            if isinstance(message, dict) and field in message:
                return str(message[field])
    return ""


def _abort(context: Any, refused: Refusal) -> None:
    status = 429 if refused.reason.endswith("Exceeded") else refused.status
    code = _CODES.get(status, grpc.StatusCode.UNAVAILABLE)
    if refused.reason == "aborted":
        code = grpc.StatusCode.ABORTED
    if refused.info:
        details = status_pb2.Status(code=code.value[0], message=refused.message)
        details.details.add().Pack(error_details_pb2.ErrorInfo(**refused.info))
        context.set_trailing_metadata([("grpc-status-details-bin", details.SerializeToString())])
    context.abort(code, refused.message)


@contextmanager
def serve_grpc(api: RpcApi, port: int) -> Iterator[str]:
    """Yields host:port."""
    workers = ThreadPoolExecutor(64, "sandbox-grpc")
    # By default gRPC would share a busy port with its owner.
    server = grpc.server(workers, [api], options=[("grpc.so_reuseport", 0)])
    try:
        port = server.add_insecure_port(f"127.0.0.1:{port}")
    except RuntimeError as error:
        raise OSError(f"Cannot listen on port {port}") from error
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        # With no grace at all, clients would log the shutdown as an error.
        server.stop(grace=1)
        workers.shutdown(wait=False)
