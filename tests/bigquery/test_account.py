import json
from base64 import urlsafe_b64encode

import pytest
from cryptography.hazmat.primitives.asymmetric.rsa import generate_private_key
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from google.auth import identity_pool
from google.oauth2.credentials import Credentials

from governance.bigquery.account import Account, account_of, sign_in
from governance.config import BigQuerySettings, Config
from governance.findings import ServiceError
from governance.workflow.doctor.checklist import CREDENTIALS, Api, Checklist, Role
from support.servers import QuietHandler, serving

ROBOT = "deploy@acme.iam.gserviceaccount.com"


def id_token(**claims):
    return ".".join(urlsafe_b64encode(json.dumps(part).encode()).decode() for part in ({}, claims, "unsigned"))


@pytest.fixture
def tokens():
    """A token service on loopback, which gives its `answer`."""

    class Handler(QuietHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(400 if "error" in server.answer else 200)
            self.end_headers()
            self.wfile.write(json.dumps(server.answer).encode())

    with serving(Handler) as server:
        server.answer = {"access_token": "fresh", "expires_in": 3600}
        yield server


def person(tokens):
    client = {"client_id": "gcloud", "client_secret": "a-secret"}
    return Credentials(None, "a-secret", token_uri=tokens.url, quota_project_id="acme", **client)


def federated(tokens, write):
    source = {"file": str(write("token.txt", "a-secret"))}
    return identity_pool.Credentials("pool", "jwt", tokens.url, source, scopes=["all"])


def test_a_person_is_named_by_the_token_service(tokens):
    tokens.answer["id_token"] = id_token(email="analyst@example.org")
    assert account_of(person(tokens), BigQuerySettings()) == Account("user:analyst@example.org", "acme")


def test_a_service_account_is_named_by_its_key(tokens, write, monkeypatch):
    key = generate_private_key(65537, 2048).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    file = {"type": "service_account", "client_email": ROBOT, "private_key": key.decode(), "token_uri": tokens.url}
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(write("key.json", {**file, "project_id": "acme"})))
    assert sign_in(BigQuerySettings()) == Account(f"serviceAccount:{ROBOT}")


def test_a_federated_identity_has_no_name(tokens, write):
    assert account_of(federated(tokens, write), BigQuerySettings()) == Account()


def test_a_login_that_has_expired(tokens):
    tokens.answer = {"error": "invalid_grant", "error_description": "Token has been expired or revoked."}
    with pytest.raises(ServiceError, match="expired or revoked") as raised:
        account_of(person(tokens), BigQuerySettings())
    assert raised.value.findings[0].code.name == "credentials-missing"
    assert "a-secret" not in str(raised.value)


def test_a_grant_names_the_account():
    checklist = Checklist(Config())
    checklist.google.account = Account("user:o'neill@example.org")
    checklist.require(CREDENTIALS, Api.BIGQUERY, lambda _: set(), ["bigquery.jobs.create"], Role("roles/any", "acme"))
    [finding] = checklist.checks[0].findings
    assert """ '--member=user:o'"'"'neill@example.org' """ in finding.details["command"]
    assert "MEMBER" not in finding.remedy
