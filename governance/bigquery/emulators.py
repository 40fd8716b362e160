"""The environment variables that point a client at a local stand-in, which takes no credentials."""

import os

from governance.codes.config import BAD_USAGE
from governance.findings import Cause, InputError


def is_bigquery_emulated() -> bool:
    return bool(os.environ.get("BIGQUERY_EMULATOR_HOST"))


def bigquery_emulator() -> str | None:
    return _url("BIGQUERY_EMULATOR_HOST", example_port=9050)


def dataform_emulator() -> str | None:
    return _url("DATAFORM_EMULATOR_HOST", example_port=9070)


def grpc_emulator() -> str | None:
    """One address for policy tags, data policies and Resource Manager."""
    return os.environ.get("DATACATALOG_EMULATOR_HOST")


def service_name(name: str, emulator: str | None) -> str:
    return f"{name} at {emulator}" if emulator else name


def _url(variable: str, *, example_port: int) -> str | None:
    url = os.environ.get(variable)
    if url and not url.startswith(("http://", "https://")):
        message = f"{variable} must be a URL, such as http://127.0.0.1:{example_port}."
        raise InputError(BAD_USAGE(message, cause=Cause.VARIABLE_NOT_A_URL, about=variable))
    return url
