import pytest

from support.google_clients import READER

PEOPLE = {"id": "INT64", "email": "STRING", "home": "STRUCT<town STRING, phones ARRAY<STRING>>"}
ROWS = [
    {"id": 1, "email": "one@example.org", "home": {"town": "Hull", "phones": ["1", "2"]}},
    {"id": 2, "email": "two@example.org", "home": {"town": "Bath", "phones": []}},
]


@pytest.fixture
def analyst(sandbox):
    """A client that may write and read every tag, and acme.d.people, whose email is tagged."""
    tag = sandbox.policy_tags.create_tag("Personal/Hidden")
    sandbox.bigquery.create_table("acme.d.people", PEOPLE, ROWS, tags={"email": tag})
    sandbox.iam.grant("projects/acme", READER, "user:analyst@example.org")
    with sandbox.client("analyst@example.org") as client:
        yield client


@pytest.fixture
def run(analyst):
    """In this folder it runs SQL as the analyst, not a command, and gives the rows."""
    return lambda sql, **options: [row.values() for row in analyst.query_and_wait(sql, **options)]
