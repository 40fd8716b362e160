"""From a client library's exception to a short finding with the cause and the remedy."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from enum import StrEnum

import requests
from google.api_core import exceptions as api
from google.auth import exceptions as auth

from governance.codes import bigquery as codes
from governance.findings import Finding, Stop
from governance.model import TableRef

FAILURES = (api.GoogleAPIError, auth.GoogleAuthError, requests.RequestException, ConnectionError, TimeoutError)
_NO_ANSWER = (requests.ConnectionError, ConnectionError, auth.TransportError)
_TOO_SLOW = (requests.Timeout, api.GatewayTimeout, TimeoutError)
RATE_LIMITS = ("rateLimitExceeded", "jobRateLimitExceeded")

_PERMISSIONS = {
    "datasets.list": "bigquery.datasets.get (roles/bigquery.metadataViewer)",
    "datasets.get": "bigquery.datasets.get (roles/bigquery.metadataViewer)",
    "datasets.getIamPolicy": "bigquery.datasets.get and .getIamPolicy (roles/bigquery.metadataViewer)",
    "tables.list": "bigquery.tables.list (roles/bigquery.metadataViewer)",
    "tables.get": "bigquery.tables.get (roles/bigquery.metadataViewer)",
    "routines.get": "bigquery.routines.get (roles/bigquery.metadataViewer)",
    "tables.patch": "bigquery.tables.update and, for tags, bigquery.tables.setCategory and datacatalog.taxonomies.get",
    "taxonomies": "datacatalog.taxonomies.get and datacatalog.taxonomies.list (roles/datacatalog.viewer)",
    "taxonomies.write": "datacatalog.taxonomies.create and .update (roles/datacatalog.categoryAdmin)",
    "categories": "datacatalog.categories.getIamPolicy and .setIamPolicy (roles/datacatalog.categoryAdmin)",
    "dataPolicies": "bigquery.dataPolicies.create, .list, .getIamPolicy and .setIamPolicy "
    "(roles/bigquerydatapolicy.admin)",
    "dataform": "dataform.compilationResults.get and .query, and dataform.releaseConfigs.get (roles/dataform.viewer)",
    "jobs.list": "bigquery.jobs.listAll (roles/bigquery.resourceViewer)",
    "jobs.read": "bigquery.jobs.get (roles/bigquery.resourceViewer)",
    "jobs": "bigquery.jobs.create (roles/bigquery.jobUser) and bigquery.tables.getData",
}


class Barrier(StrEnum):
    """Why a call is refused, where no grant would let it through. The values are those of google.api.ErrorReason."""

    SCOPE = "ACCESS_TOKEN_SCOPE_INSUFFICIENT"
    PERIMETER = "SECURITY_POLICY_VIOLATED"
    BILLING = "BILLING_DISABLED"


_BARRIER_REMEDIES = {
    Barrier.SCOPE: "The credentials lack the cloud-platform scope. Give a VM that scope. As a person, log in again.",
    Barrier.PERIMETER: "Run inside the VPC Service Controls perimeter, or have an ingress rule added for the account.",
    Barrier.BILLING: "Link a billing account to the project.",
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


def _first_detail(error: Exception, key: str) -> str | None:
    details = getattr(error, "errors", None)
    return details[0].get(key) if details and isinstance(details[0], dict) else None


def _reason(error: Exception) -> str | None:
    return _first_detail(error, "reason")


def _error_info(error: Exception) -> tuple[str | None, Mapping[str, str]]:
    """The reason and the metadata that Google's front end gives. They are JSON over REST, and a message over gRPC."""
    for detail in getattr(error, "details", None) or ():
        if isinstance(detail, dict) and "reason" in detail:
            return detail["reason"], detail.get("metadata") or {}
        if hasattr(detail, "reason"):
            return detail.reason, detail.metadata
    return None, {}


def _consumer(metadata: Mapping[str, str]) -> str | None:
    return metadata.get("consumer", "").removeprefix("projects/") or None


def _cause(error: Exception) -> str:
    """The service's own words, without the request's URL that the client puts before them."""
    if isinstance(error, api.GoogleAPICallError) and _is_page(error.response):
        return f"the answer was HTTP status {error.response.status_code}, and not from the API"
    text = _first_detail(error, "message") or getattr(error, "message", None) or str(error)
    if text.startswith(("GET ", "PATCH ", "POST ")):
        text = text.partition(": ")[2]
    return " ".join(text.split())[:300].rstrip(".")


def is_unanswered(error: Exception) -> bool:
    refused_channel = isinstance(error, api.ServiceUnavailable) and "connect" in str(error).lower()
    return isinstance(error, (*_NO_ANSWER, OddAnswer)) or refused_channel


def is_passing(error: Exception) -> bool:
    """Whether the same request may well succeed later."""
    passing = (*_NO_ANSWER, *_TOO_SLOW, OddAnswer, api.ServerError, api.TooManyRequests)
    return _reason(error) in RATE_LIMITS or (
        isinstance(error, passing) and not isinstance(error, api.MethodNotImplemented)
    )


def no_credentials(error: Exception) -> Finding:
    missing = isinstance(error, auth.DefaultCredentialsError) and "default credentials were not found" in str(error)
    return codes.CREDENTIALS_MISSING(
        "No Google credentials were found." if missing else f"The Google credentials do not work: {_cause(error)}.",
        "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS. "
        "`governance demo` needs no credentials.",
    )


def _project_fault(error: Exception, service: str) -> Finding | None:
    """A refusal that is about the caller's project, and so is the same for every table."""
    reason, metadata = _error_info(error)
    name = metadata.get("service", service)
    project = _consumer(metadata) or "PROJECT"
    if reason == "USER_PROJECT_DENIED":
        return codes.PERMISSION_DENIED(
            f"The account may not use {project} as its quota project.",
            "Grant it serviceusage.services.use (roles/serviceusage.serviceUsageConsumer) there, or choose another.",
            quota_project=project,
        )
    if reason != "SERVICE_DISABLED" and _reason(error) != "accessNotConfigured":
        return None
    enable = f"gcloud services enable {metadata.get('service', 'API')}"
    set_quota_project = "`gcloud auth application-default set-quota-project PROJECT`"
    if any(words in str(error) for words in ("quota project", "quota_project")):
        remedy = f"Run {set_quota_project} and `{enable} --project=PROJECT`."
        message = f"A person's credentials need a quota project to call {name}."
        return codes.SERVICE_DISABLED(message, remedy, quota_project=None)
    remedy = f"Run `{enable} --project={project}`. If that project is not yours, first run {set_quota_project}."
    return codes.SERVICE_DISABLED(f"The API of {name} is not enabled in project {project}.", remedy, project=project)


def _barrier(error: Exception) -> Barrier | None:
    reason, _ = _error_info(error)
    if "VPC Service Controls" in str(error):  # BigQuery may give only the words.
        return Barrier.PERIMETER
    return next((each for each in Barrier if each == reason), None)


def _denial(error: Exception, message: str, method: str, table: TableRef | None) -> Finding:
    barrier = _barrier(error)
    if barrier:
        _, metadata = _error_info(error)
        project = _consumer(metadata)
        remedy = _BARRIER_REMEDIES[barrier]
        return codes.PERMISSION_DENIED(message, remedy, table=table, barrier=barrier.value, project=project)
    needed = _PERMISSIONS.get(method) or _PERMISSIONS.get(method.partition(".")[0], "that permission")
    return codes.PERMISSION_DENIED(message, f"Grant the account {needed}.", table=table)


def is_refusal(error: Stop) -> bool:
    """Whether the account may not make the call, or the service has none such. Anything else is an outage."""
    is_closed = error.findings[0].code in (codes.PERMISSION_DENIED, codes.SERVICE_DISABLED)
    return is_closed or isinstance(error.__cause__, api.MethodNotImplemented)


def lacks_grant(finding: Finding) -> bool:
    """Whether a role on what was asked for would mend it."""
    has_other_cause = "barrier" in finding.details or "quota_project" in finding.details
    return finding.code is codes.PERMISSION_DENIED and not has_other_cause


def with_data_policy_permissions(finding: Finding) -> Finding:
    if not lacks_grant(finding) or finding.table is None:
        return finding
    remedy = (
        "A change to any column sends back the table's data policies, so grant the account "
        "bigquery.tables.setColumnDataPolicy and bigquery.dataPolicies.attach (roles/bigquerydatapolicy.admin), "
        f"as well as {_PERMISSIONS['tables.patch']}."
    )
    return replace(finding, remedy=remedy)


def _silence(error: Exception) -> str:
    if isinstance(error, OddAnswer):
        return "answered, but not as its API does"
    return "is unreachable" if is_unanswered(error) else "timed out"


def explain(error: Exception, *, service: str, method: str, doing: str, table: TableRef | None) -> Finding:
    failed = f"Could not {doing}"
    if is_unanswered(error) or isinstance(error, _TOO_SLOW):
        remedy = "Check the address, the network and any proxy, then run again."
        return codes.SERVICE_UNREACHABLE(f"{failed}: {service} {_silence(error)}.", remedy, table=table)
    if isinstance(error, auth.GoogleAuthError | api.Unauthorized):
        return no_credentials(error)
    project_fault = _project_fault(error, service)
    if project_fault:
        return project_fault
    message = f"{failed}: {_cause(error)}."
    if _reason(error) in ("quotaExceeded", *RATE_LIMITS) or isinstance(error, api.TooManyRequests):
        remedy = "Run again when the quota has refilled, or lower bigquery.requests_per_second."
        return codes.QUOTA_EXHAUSTED(message, remedy, table=table)
    if isinstance(error, api.Forbidden):
        return _denial(error, message, method, table)
    if is_passing(error):
        return codes.SERVICE_FAILED(message, "Run again.", table=table, transient=True)
    return codes.SERVICE_FAILED(message, table=table)


def is_not_found(error: Stop) -> bool:
    return isinstance(error.__cause__, api.NotFound)


def may_pass(finding: Finding) -> bool:
    """Whether the fault may go away with nobody doing anything."""
    passing = (codes.SERVICE_UNREACHABLE, codes.QUOTA_EXHAUSTED, codes.WRITE_CONFLICT, codes.CREDENTIALS_MISSING)
    return finding.code in passing or bool(finding.details.get("transient"))
