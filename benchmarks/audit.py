"""All five checks of `governance audit` on generated dfe-analytics events. On the sandbox of benchmarks.sync."""

import json
import random
import sys
import time
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.harness import GOVERNANCE, measure, print_table
from benchmarks.sync import LATENCY
from governance import api
from governance.events import EventStream
from governance.model import DeclaredTable
from governance.sandbox import Sandbox
from tests.support.audit import LAST, PAIRS, RAW, at, by_day

SIZES = ((20, 5_000), (300, 200_000))
"""Entities and events."""

_DAYS = 63
_KEYS_AN_ENTITY = 12
_KEYS_AN_EVENT = 3
_ROWS_A_TABLE = 20
_TEXTS = ("event_type", "entity_table_name", "platform", "version", "request_uuid")
_COLUMNS = {"occurred_at": "TIMESTAMP", **dict.fromkeys(_TEXTS, "STRING"), "data": PAIRS, "hidden_data": PAIRS}
_CONFIG = """\
sources: [{type: dfe-analytics, path: calls.json, project: acme, dataset: dataform}]
mirrors: [{from: raw, to: stable}]
audit:
  mirrors: {id: request_uuid}
  events:
    - {table: acme.raw.events, name: entity_table_name, platform: platform, version: version, properties: [data]}
"""
_AUDIT = [*GOVERNANCE, "audit", "--until", str(LAST), "--format", "json"]
_CALL_API = f"import datetime, governance.api; raise SystemExit(governance.api.audit(until={LAST!r}).exit_status)"
_COMMANDS = {"`governance audit`": _AUDIT, "`api.audit()`": [sys.executable, "-c", _CALL_API]}

Json = dict[str, Any]


def _entity(number: int) -> Json:
    """It has two hidden keys and, unless it is the first, refers to an earlier entity."""
    keys: list[Json] = [{"keyName": f"field_{index}", "hidden": index < 2} for index in range(_KEYS_AN_ENTITY)]
    if number:
        keys.append({"keyName": "parent_id", "foreignKeyTable": f"entity_{number // 2}"})
    return {"entityTableName": f"entity_{number}", "keys": keys}


def _parameters(entities: int) -> Json:
    return {
        "eventSourceName": "app",
        "bqDatasetName": "raw",
        "hiddenPolicyTagLocation": "projects/acme/locations/europe-west2/taxonomies/1/policyTags/1",
        "dataSchema": [_entity(number) for number in range(entities)],
    }


def _events(stream: EventStream, total: int) -> Iterator[Json]:
    """An event has few of its entity's keys, so that the rows fit in the sandbox's memory."""
    chance = random.Random(0)
    for number, (entity, keys) in zip(range(total), cycle(stream.entities.items())):
        sent = chance.sample(keys, _KEYS_AN_EVENT)
        yield {
            "occurred_at": at(number * _DAYS // total),
            "event_type": "update_entity",
            "entity_table_name": entity,
            "platform": chance.choice(("web", "ios")),
            "version": chance.choice(("1.0", "1.1")),
            "request_uuid": str(number),
            "data": [{"key": key.name, "value": ["1"]} for key in sent if not key.hidden],
            "hidden_data": [{"key": key.name, "value": ["1"]} for key in sent if key.hidden],
        }


def _create_keyed(sandbox: Sandbox, table: DeclaredTable) -> None:
    """Every table has the same ids, so each key holds."""
    columns = {column.path: "STRING" for column in table.columns.values() if "." not in column.path}
    rows = [dict.fromkeys(columns, str(number)) for number in range(_ROWS_A_TABLE)]
    sandbox.bigquery.create_table(str(table.ref), columns, rows)


def deploy(sandbox: Sandbox, folder: Path, parameters: Json, events: int) -> None:
    (folder / "calls.json").write_text(json.dumps([parameters]))
    (folder / "governance.yaml").write_text(_CONFIG)
    project = api.read_project(folder / "governance.yaml")
    for table in project.tables.values():
        if table.primary_key or table.foreign_keys:
            _create_keyed(sandbox, table)
    rows = list(_events(project.streams[0], events))
    sandbox.bigquery.create_table(RAW, _COLUMNS, rows, **by_day("occurred_at"))
    copied = [row for row in rows if row["occurred_at"] >= at(7)]
    sandbox.bigquery.create_table("acme.stable.events", _COLUMNS, copied, **by_day("occurred_at"))


def rows_for(entities: int, events: int) -> Iterator[list[object]]:
    with TemporaryDirectory() as name, Sandbox(latency=LATENCY, quotas=True) as sandbox:
        folder = Path(name)
        deploy(sandbox, folder, _parameters(entities), events)
        # The sandbox loads a table's rows at its first query, which BigQuery does not have to.
        checks = json.loads(measure(_AUDIT, folder, sandbox.env).output)["checks"]
        assert [check["status"] for check in checks.values()] == ["checked"] * 5
        for work, command in _COMMANDS.items():
            sandbox.calls.clear()
            began = time.process_time()
            run = measure(command, folder, sandbox.env)
            in_sandbox = time.process_time() - began
            queries = len(sandbox.calls.of("jobs.insert")) // 2  # Each has a dry run first.
            counts = (entities, events, checks["keys"]["checked"], queries, len(sandbox.calls))
            times = (run.wall, run.cpu, in_sandbox)
            yield [work, *(f"{each:,}" for each in counts), *(f"{each:.1f} s" for each in times)]


def main() -> None:
    header = ["Work", "Entities", "Events", "Keys", "Queries", "Calls", "Wall time", "Our CPU", "The sandbox's CPU"]
    print_table(header, [row for size in SIZES for row in rows_for(*size)])


if __name__ == "__main__":
    main()
