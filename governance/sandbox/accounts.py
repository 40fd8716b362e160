"""Who a request comes from. A client says so in a header, and is believed."""

from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery
from requests import Session

from governance.sandbox.protocol import USER_HEADER


def client_for(user: str, project: str, endpoint: str) -> bigquery.Client:
    http = Session()
    http.headers[USER_HEADER] = user
    return bigquery.Client(project, AnonymousCredentials(), _http=http, client_options={"api_endpoint": endpoint})
