"""Who a request comes from. A client says so in a header, and is believed."""

from google.auth.credentials import AnonymousCredentials
from google.auth.transport.requests import AuthorizedSession
from google.cloud import bigquery

from governance.sandbox.protocol import USER_HEADER


def client_for(user: str, project: str, endpoint: str) -> bigquery.Client:
    credentials = AnonymousCredentials()
    http = AuthorizedSession(credentials)
    http.headers[USER_HEADER] = user
    return bigquery.Client(project, credentials, _http=http, client_options={"api_endpoint": endpoint})
