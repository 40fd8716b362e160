"""A compilation result, fetched from the Dataform API. Needs the `dataform-api` extra."""

from functools import partial
from typing import Any

from google.auth.credentials import AnonymousCredentials

from governance.bigquery.credentials import default_credentials
from governance.bigquery.emulators import dataform_emulator, service_name
from governance.bigquery.service import Service
from governance.codes import config as codes
from governance.config import BigQuerySettings
from governance.findings import Cause, InputError

_PAGE_SIZE = 1000
_EXTRA = "dataform-api"


def fetch_compilation_result(name: str, settings: BigQuerySettings) -> dict[str, Any]:
    """The result with all its actions, as the REST API spells them. A release config stands for its current result."""
    emulator = dataform_emulator()
    service = Service(service_name("Dataform", emulator), settings)
    with _client(emulator) as client:

        def call(method: str, **request: Any) -> Any:
            function = partial(getattr(client, method), request, retry=None)
            return service.call(f"dataform.{method}", f"read {request['name']}", function)

        if "/releaseConfigs/" in name:
            release, name = name, call("get_release_config", name=name).release_compilation_result
            if not name:
                message = f"{release} has no compilation result yet."
                remedy = "Compile the release in Dataform, then run again."
                raise InputError(codes.CONFIG_INVALID(message, remedy, cause=Cause.UNCOMPILED_RELEASE, about=release))

        # Only the result itself tells of compile errors: its list of actions just lacks the broken ones.
        result = _plain(call("get_compilation_result", name=name))
        result["compilationResultActions"], token = [], ""
        while not result.get("compilationErrors"):
            page = call("query_compilation_result_actions", name=name, page_size=_PAGE_SIZE, page_token=token)
            result["compilationResultActions"] += map(_plain, page.compilation_result_actions)
            token = page.next_page_token
            if not token:
                break
    return result


def _client(emulator: str | None) -> Any:
    try:
        from google.cloud.dataform_v1 import DataformClient
    except ImportError as error:
        message = "Fetching a compilation result by name needs the Dataform client."
        remedy = f"Install pipeline-governance[{_EXTRA}]."
        raise InputError(codes.BAD_USAGE(message, remedy, cause=Cause.MISSING_EXTRA, about=_EXTRA)) from error
    if not emulator:
        return DataformClient(credentials=default_credentials()[0], transport="rest")
    transport = DataformClient.get_transport_class("rest")
    return DataformClient(transport=transport(host=emulator, credentials=AnonymousCredentials()))


def _plain(message: Any) -> dict[str, Any]:
    plain: dict[str, Any] = type(message).to_dict(
        message, use_integers_for_enums=False, preserving_proto_field_name=False
    )
    return plain
