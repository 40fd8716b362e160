"""The invented library service of the demo: its repository, and its tables as a deploy leaves them."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from governance.config import Config
from governance.files import read_yaml
from governance.model import DeclaredTable
from governance.sandbox import Sandbox
from governance.sandbox.datahub import DataHubStandIn
from governance.sandbox.protocol import Json
from governance.sources import read_source

EXAMPLE = Path(__file__).with_name("example")
MEMBERS = "acme.dataform.members_latest_lending"
LIBRARIAN = "librarian@example.org"

_PAIRS = "ARRAY<STRUCT<key STRING, value ARRAY<STRING>>>"
_EVENTS = {
    "occurred_at": "TIMESTAMP",
    **dict.fromkeys(("event_type", "entity_table_name", "namespace"), "STRING"),
    **dict.fromkeys(("data", "hidden_data"), _PAIRS),
}
_OTHER_TABLES = {
    "acme.reports.overdue_notices": {"loan_id": "STRING", "due_on": "DATE", "send_to": "STRING"},
    # A spreadsheet that someone uploaded, and that no config knows.
    "acme.uploads.volunteers": {"surname": "STRING", "mobile": "STRING", "branch_name": "STRING", "shift": "STRING"},
}


@dataclass(frozen=True)
class StandIns:
    google: Sandbox
    datahub: DataHubStandIn

    @property
    def env(self) -> dict[str, str]:
        return {**self.google.env, "DATAHUB_GMS_URL": self.datahub.url}


@contextmanager
def library_service(bigquery_port: int = 0, policy_tags_port: int = 0) -> Iterator[StandIns]:
    with Sandbox(bigquery_port=bigquery_port, policy_tags_port=policy_tags_port) as google, DataHubStandIn() as datahub:
        google.iam.add_to_group("group:lending-team@example.org", f"user:{LIBRARIAN}")
        datahub.put("urn:li:corpuser:lending-team@example.org", "corpUserInfo", {"active": True})
        config = Config.parse(read_yaml(EXAMPLE / "governance.yaml"))
        declared = read_source(config.sources[0], config)
        for table in declared.tables:
            google.bigquery.create_table(table.ref, _column_types(table))
        partitioning = {"type": "DAY", "field": "occurred_at"}
        google.bigquery.create_table(declared.streams[0].table, _EVENTS, _events(), timePartitioning=partitioning)
        for name, columns in _OTHER_TABLES.items():
            google.bigquery.create_table(name, columns)
        google.bigquery.create_dataset("acme.scratch")
        google.jobs.record(f"SELECT * FROM `{MEMBERS}`", user="dashboard@example.org", referenced=[MEMBERS])
        yield StandIns(google, datahub)


def copy_repository(folder: Path) -> None:
    shutil.copytree(EXAMPLE, folder, copy_function=shutil.copyfile)


def _column_types(table: DeclaredTable) -> dict[str, str]:
    top_level = (column for column in table.columns.values() if "." not in column.path)
    columns = {column.path: _PAIRS if column.is_record else column.type or "STRING" for column in top_level}
    return columns or {"checked_at": "TIMESTAMP"}


def _events() -> Iterator[Json]:
    """A new member a day. On one day, the application forgot to hide the email address."""
    for days_ago in range(1, 31):
        visible, hidden = {"id": str(days_ago), "branch_id": "1"}, {"full_name": "A member"}
        holds_email = visible if days_ago == 1 else hidden
        holds_email["email"] = f"member-{days_ago}@example.org"
        yield {
            "occurred_at": datetime.now(UTC) - timedelta(days=days_ago),
            "event_type": "create_entity",
            "entity_table_name": "members",
            "data": [{"key": key, "value": [value]} for key, value in visible.items()],
            "hidden_data": [{"key": key, "value": [value]} for key, value in hidden.items()],
        }
