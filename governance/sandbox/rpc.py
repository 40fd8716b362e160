"""The policy tag service over gRPC, made of generic handlers and the client library's own message classes."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import grpc
from google.cloud.datacatalog_v1 import types
from google.rpc import error_details_pb2, status_pb2

from governance.sandbox.gate import Gate
from governance.sandbox.protocol import ApiCall, Disconnect, Json, Refusal, page
from governance.sandbox.taxonomies import Taxonomies

_SERVICE = "google.cloud.datacatalog.v1.PolicyTagManager"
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
# For each RPC: its name in the record, the permission that it needs on the taxonomy, and the type of its reply.
_METHODS: dict[str, tuple[str, str, Any]] = {
    "GetTaxonomy": ("taxonomies.get", "get", types.Taxonomy),
    "ListTaxonomies": ("taxonomies.list", "list", types.ListTaxonomiesResponse),
    "CreateTaxonomy": ("taxonomies.create", "create", types.Taxonomy),
    "DeleteTaxonomy": ("taxonomies.delete", "delete", None),
    "GetPolicyTag": ("policyTags.get", "get", types.PolicyTag),
    "ListPolicyTags": ("policyTags.list", "get", types.ListPolicyTagsResponse),
    "CreatePolicyTag": ("policyTags.create", "update", types.PolicyTag),
    "DeletePolicyTag": ("policyTags.delete", "update", None),
}
_MESSAGE_FIELDS = {"taxonomies": ("taxonomy", "taxonomies"), "policyTags": ("policy_tag", "policy_tags")}


def _handle(store: Taxonomies, gate: Gate, rpc: str, raw: bytes, context: Any) -> Any:
    method, permission, reply_type = _METHODS[rpc]
    request_type = getattr(types, f"{rpc}Request")
    body = request_type.to_dict(request_type.deserialize(raw))
    call = ApiCall(method, body.get("name", body.get("parent")), body)

    def work() -> Json:
        gate.faults.require(call.table, f"datacatalog.taxonomies.{permission}")
        return _run(store, method, body)

    try:
        reply = gate.admit(call, work)
    except Refusal as refused:
        status = 429 if refused.reason.endswith("Exceeded") else refused.status
        code = _CODES.get(status, grpc.StatusCode.UNAVAILABLE)
        if refused.info:
            details = status_pb2.Status(code=code.value[0], message=refused.message)
            details.details.add().Pack(error_details_pb2.ErrorInfo(**refused.info))
            context.set_trailing_metadata([("grpc-status-details-bin", details.SerializeToString())])
        context.abort(code, refused.message)
    except Disconnect:
        context.abort(grpc.StatusCode.UNAVAILABLE, "Connection reset by peer")
    return reply_type.serialize(reply_type(store.as_answered(reply))) if reply_type else b""


def _run(store: Taxonomies, method: str, body: Json) -> Json:
    collection, verb = method.split(".")
    one, many = _MESSAGE_FIELDS[collection]
    if verb == "get":
        return store.get(body["name"])
    if verb == "create":
        return store.create(body["parent"], body.get(one, {"display_name": ""}))
    if verb == "delete":
        store.delete(body["name"])
        return {}
    size = min(body["page_size"] or 50, store.page_size)
    shown, token = page(store.children(body["parent"]), body["page_token"], size)
    return {many: [store.as_answered(item) for item in shown], "next_page_token": token}


@contextmanager
def serve_grpc(store: Taxonomies, gate: Gate, port: int) -> Iterator[str]:
    """Yields host:port."""
    workers = ThreadPoolExecutor(64, "sandbox-grpc")
    methods = {rpc: grpc.unary_unary_rpc_method_handler(partial(_handle, store, gate, rpc)) for rpc in _METHODS}
    handler = grpc.method_handlers_generic_handler(_SERVICE, methods)
    # By default gRPC would share a busy port with its owner.
    server = grpc.server(workers, [handler], options=[("grpc.so_reuseport", 0)])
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
