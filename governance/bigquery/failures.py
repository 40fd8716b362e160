"""From a client library's exception to a short finding with the cause and the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager

import requests
from google.api_core import exceptions as api
from google.auth import exceptions as auth

from governance.codes import bigquery as codes
from governance.findings import Finding
from governance.model import TableRef

FAILURES = (api.GoogleAPIError, auth.GoogleAuthError, requests.RequestException, ConnectionError, TimeoutError)
_NO_ANSWER = (requests.ConnectionError, ConnectionError, auth.TransportError)
_TOO_SLOW = (requests.Timeout, api.GatewayTimeout, TimeoutError)

_PERMISSIONS = {
    "datasets.list": "bigquery.datasets.get (roles/bigquery.metadataViewer)",
    "tables.list": "bigquery.tables.list (roles/bigquery.metadataViewer)",
    "tables.get": "bigquery.tables.get (roles/bigquery.metadataViewer)",
    "routines.get": "bigquery.routines.get (roles/bigquery.metadataViewer)",
    "tables.patch": "bigquery.tables.update and, for tags, bigquery.tables.setCategory and datacatalog.taxonomies.get",
    "taxonomies": "datacatalog.taxonomies.get and datacatalog.taxonomies.list (roles/datacatalog.viewer)",
    "dataform": "dataform.compilationResults.get and .query, and dataform.releaseConfigs.get (roles/dataform.viewer)",
    "jobs": "bigquery.jobs.create (roles/bigquery.jobUser) and bigquery.tables.getData",
}


class OddAnswer(requests.RequestException):
    """What came back is not in the API's shape: it was cut off, or something in between answered."""


@contextmanager
def odd_answers() -> Iterator[None]:
    """The clients trust an answer's shape, and fail with whatever error a wrong one leads to."""
    try:
        yield
    except (requests.JSONDecodeError, requests.exceptions.ChunkedEncodingError) as error:
        raise OddAnswer from error
    except FAILURES as error:
        # Only the API itself can say that a table does not exist. A proxy's page must not pass for that.
        if isinstance(error, api.NotFound) and _is_page(error.response):
            raise OddAnswer from error
        raise
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
        raise OddAnswer from error


def _is_page(response: object) -> bool:
    return isinstance(response, requests.Response) and not response.content.lstrip().startswith(b"{")


def _reason(error: Exception) -> str | None:
    details = getattr(error, "errors", None)
    return details[0].get("reason") if details and isinstance(details[0], dict) else None


def _cause(error: Exception) -> str:
    """The service's own words, without the request's URL that the client puts before them."""
    if isinstance(error, api.GoogleAPICallError) and _is_page(error.response):
        return f"the answer was HTTP status {error.response.status_code}, and not from the API"
    details = getattr(error, "errors", None)
    text = details[0].get("message") if details and isinstance(details[0], dict) else None
    text = text or getattr(error, "message", None) or str(error)
    if text.startswith(("GET ", "PATCH ", "POST ")):
        text = text.partition(": ")[2]
    return " ".join(text.split())[:300].rstrip(".")


def is_unanswered(error: Exception) -> bool:
    refused_channel = isinstance(error, api.ServiceUnavailable) and "connect" in str(error).lower()
    return isinstance(error, (*_NO_ANSWER, OddAnswer)) or refused_channel


def is_passing(error: Exception) -> bool:
    """Whether the same request may well succeed later."""
    passing = (*_NO_ANSWER, *_TOO_SLOW, OddAnswer, api.ServerError, api.TooManyRequests)
    return _reason(error) == "rateLimitExceeded" or (
        isinstance(error, passing) and not isinstance(error, api.MethodNotImplemented)
    )


def no_credentials(error: Exception) -> Finding:
    missing = isinstance(error, auth.DefaultCredentialsError) and "default credentials were not found" in str(error)
    return codes.CREDENTIALS_MISSING(
        "No Google credentials were found." if missing else f"The Google credentials do not work: {_cause(error)}.",
        "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS. "
        "`governance demo` needs no credentials.",
    )


def explain(error: Exception, *, service: str, method: str, doing: str, table: TableRef | None) -> Finding:
    failed = f"Could not {doing}"
    if is_unanswered(error) or isinstance(error, _TOO_SLOW):
        what = "is unreachable" if is_unanswered(error) else "timed out"
        what = "answered, but not as its API does" if isinstance(error, OddAnswer) else what
        remedy = "Check the address, the network and any proxy, then run again."
        return codes.SERVICE_UNREACHABLE(f"{failed}: {service} {what}.", remedy, table=table)
    if isinstance(error, auth.GoogleAuthError | api.Unauthorized):
        return no_credentials(error)
    message = f"{failed}: {_cause(error)}."
    if _reason(error) in ("quotaExceeded", "rateLimitExceeded") or isinstance(error, api.TooManyRequests):
        remedy = "Run again when the quota has refilled, or lower bigquery.requests_per_second."
        return codes.QUOTA_EXHAUSTED(message, remedy, table=table)
    if isinstance(error, api.Forbidden):
        needed = _PERMISSIONS.get(method) or _PERMISSIONS.get(method.partition(".")[0], "that permission")
        return codes.PERMISSION_DENIED(message, f"Grant the account {needed}.", table=table)
    return codes.SERVICE_FAILED(message, "Run again." if is_passing(error) else None, table=table)
