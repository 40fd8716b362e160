"""Whose the Application Default Credentials are."""

from functools import partial
from typing import NamedTuple

from google.auth import jwt
from google.auth.credentials import Credentials
from google.auth.transport.requests import Request

from governance.bigquery.credentials import default_credentials
from governance.bigquery.service import Service
from governance.config import BigQuerySettings


class Account(NamedTuple):
    member: str | None = None
    """As IAM spells it. None if the credentials do not say, as those of a federated identity do not."""
    quota_project: str | None = None


def sign_in(settings: BigQuerySettings) -> Account:
    return account_of(default_credentials()[0], settings)


def account_of(credentials: Credentials, settings: BigQuerySettings) -> Account:
    """Only a fresh token shows that they still work, and it brings the address of a person or a VM."""

    def refresh(timeout: float) -> None:
        credentials.refresh(partial(Request(), timeout=timeout))

    Service("Google's sign-in service", settings).call("token", "sign in", refresh)
    return Account(_member(credentials), credentials.quota_project_id)


def _member(credentials: Credentials) -> str | None:
    service_account = getattr(credentials, "service_account_email", None)
    if service_account:
        return f"serviceAccount:{service_account}"
    id_token = getattr(credentials, "id_token", None)
    # It has just come from Google, and is only shown.
    claims = jwt.decode(id_token, verify=False) if id_token else {}
    return f"user:{claims['email']}" if "email" in claims else None
