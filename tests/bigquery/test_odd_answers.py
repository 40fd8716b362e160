"""Servers that answer, but not as BigQuery does."""

import json
import time
from contextlib import suppress

import pytest
from google.oauth2.credentials import Credentials

from governance.bigquery.api import BigQuery
from governance.config import BigQuerySettings
from governance.findings import ServiceError
from support.servers import QuietHandler, serving

TABLE = {"tableReference": {"projectId": "acme", "datasetId": "crm", "tableId": "people"}, "etag": "1"}
TRICKLE = object()


class Handler(QuietHandler):
    def do_GET(self):
        status, body = self.server.answer
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(status)
        self.end_headers()
        with suppress(OSError):
            while body is TRICKLE and self.server.answer:
                self.wfile.write(b" ")
                time.sleep(0.05)
        if body is not TRICKLE:
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def do_POST(self):
        self.do_GET()


def configure(write, **settings):
    tables = [{"match": "acme.crm.people", "owner": "sales"}]
    write("governance.yaml", {"tables": tables, "bigquery": {"retry_seconds": 0, **settings}})


@pytest.fixture
def server(monkeypatch, write):
    configure(write)
    with serving(Handler) as running:
        monkeypatch.setenv("BIGQUERY_EMULATOR_HOST", running.url)
        yield running
        running.answer = None


@pytest.mark.parametrize(
    "answer",
    [
        (200, "<html>Sign in</html>"),
        (404, "<html>Not found</html>"),
        (200, ""),
        (200, []),
        (200, TABLE | {"etag": None}),
        (200, TABLE | {"schema": {"fields": [3]}}),
        (500, {"error": "text"}),
    ],
)
def test_an_odd_answer_is_a_failure_and_never_a_missing_table(server, run, answer):
    server.answer = answer
    result = run("sync", "--format", "json")
    assert (result.status, result.codes) == (3, ["service-unreachable"])


def test_an_answer_that_trickles_for_ever_is_given_up(server, run, write):
    configure(write, timeout_seconds=0.5)
    server.answer = 200, TRICKLE
    result = run("sync", "--format", "json")
    assert (result.status, result.codes) == (3, ["service-unreachable"])


@pytest.mark.parametrize("page", [{"nextPageToken": "again"}, {"tables": [{}]}])
def test_a_listing_that_never_ends_or_names_nothing_is_a_failure(server, page):
    server.answer = 200, page
    with pytest.raises(ServiceError, match="not as its API does"):
        list(BigQuery(BigQuerySettings(retry_seconds=0)).list_tables("acme", "crm"))


def test_an_expired_credential_gives_the_cause_and_the_remedy_but_no_secret(server, run, monkeypatch):
    server.answer = 400, {"error": "invalid_grant", "error_description": "Token has been expired or revoked."}
    expired = Credentials(None, "secret-token", token_uri=server.url, client_id="id", client_secret="secret-key")
    monkeypatch.setattr("governance.bigquery.api.AnonymousCredentials", lambda: expired)
    result = run("plan", "--format", "json")
    assert (result.status, result.codes) == (3, ["credentials-missing"])
    assert "expired or revoked" in result.stdout and "secret-" not in result.stdout
