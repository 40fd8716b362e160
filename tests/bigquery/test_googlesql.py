"""Every query that the product writes, before Google's own analyser."""

import ast
import json
import re
from collections import Counter
from datetime import date
from pathlib import Path

import pytest
from google.api_core.exceptions import BadRequest
from typer.testing import CliRunner
from yaml import safe_dump

import governance
from governance.bigquery.information_schema import datasets_with
from governance.bigquery.queries import QueryRunner
from governance.bigquery.warehouse import Warehouse
from governance.cli import app
from governance.config import BigQuerySettings
from governance.sandbox import Sandbox
from support.audit import LAST, PAIRS, at
from support.google_clients import bigquery_client
from support.googlesql import analyse, evaluate, with_values

SCALARS = ("INT64", "FLOAT64", "NUMERIC", "BIGNUMERIC", "BOOL", "BYTES", "DATE", "DATETIME", "TIME", "INTERVAL")
# Keywords, the queries' own aliases, and what a flexible column name may hold.
NAMES = ("select", "t", "item", "entry", "day", "event", "json_key", "_row_", "value", "it's odd", "größe", "1st")
COLUMNS = {
    "id": "STRING",
    "at": "TIMESTAMP",
    "on": "DATE",
    "local": "DATETIME",
    "n": "INT64",
    **dict.fromkeys(NAMES, "STRING"),
    **{f"a_{kind.lower()}": kind for kind in (*SCALARS, "GEOGRAPHY", "RANGE")},
    "body": "JSON",
    "bodies": "ARRAY<JSON>",
    "words": "ARRAY<STRING>",
    "pairs": PAIRS,
    "typed": "ARRAY<STRUCT<name STRING, value STRUCT<string_value STRING, int_value INT64, raw JSON>>>",
    "app": "STRUCT<`from` STRING, deep ARRAY<STRUCT<list ARRAY<STRING>, `order` STRUCT<n INT64>>>>",
}
ROWS = [
    {
        "id": f"id{number % 3}",
        "at": f"{LAST} {hour}:30:00",
        "on": str(LAST),
        "n": number,
        "_PARTITIONTIME": str(LAST),
        "select": name,
        "t": '{"a b": 1, "jo%40example.org": true}',
        "body": {"size": 1.5, "SW1A 1AA": "x"},
        "pairs": [{"key": name, "value": ["12"]}],
        "words": ["Zoë", "9434765919", "0x7FFFFFFFFFFFFFFF", "ßßßßßßßßßßß", "😀", "GB82WEST12345698765432"],
    }
    for number, (hour, name) in enumerate([("00", "Zoë"), ("23", "opened"), ("23", "SW1A 1AA"), ("12", None)])
]
SHARD = "acme.logs.day_20260101"
REQUIRED = {"requirePartitionFilter": True}


def hive(key):
    options = {"mode": "AUTO", "fields": [key], **REQUIRED}
    return {"externalDataConfiguration": {"sourceFormat": "PARQUET", "hivePartitioningOptions": options}}


LAYOUTS = {
    "plain": {},
    "large": {"numBytes": str(2**31)},
    "by_timestamp": {"timePartitioning": {"type": "DAY", "field": "at"}, **REQUIRED},
    "by_date": {"timePartitioning": {"type": "DAY", "field": "on", **REQUIRED}},
    "by_datetime": {"timePartitioning": {"type": "HOUR", "field": "local"}, **REQUIRED},
    "by_ingestion": {"timePartitioning": {"type": "MONTH"}, **REQUIRED},
    "by_range": {"rangePartitioning": {"field": "n", "range": {"start": 0, "end": 9, "interval": 1}}, **REQUIRED},
    "hive_text": hive("day"),
    "hive_date": hive("on"),
}
STREAM = {
    "occurred_at": "TIMESTAMP",
    **dict.fromkeys(("event_type", "entity_table_name", "namespace"), "STRING"),
    **dict.fromkeys(("data", "hidden_data"), PAIRS),
}
EVENT = {"event_type": "create_entity", "entity_table_name": "members", "namespace": "o'shop"}
EVENTS = [
    {**EVENT, "occurred_at": when, "data": [{"key": key} for key in ("email", "Line_12345", "jo%40example.org")]}
    for when in (f"{LAST} 23:30:00", f"{LAST} 00:30:00", at(-1))
]
CALL = {
    "eventSourceName": "shop",
    "bqProjectName": "acme",
    "bqDatasetName": "raw",
    "bqEventsTableName": "events",
    "bqEventsTableNameSpace": "o'shop",
    "expirationDays": False,
    "dataSchema": [
        {"entityTableName": "members", "keys": [{"keyName": "line_12345", "pastKeyNames": ["it's `odd`\\"]}]}
    ],
}


def config():
    live = [f"acme.app_live.{name}" for name in LAYOUTS]
    roles = {"name": "select", "time": "at", "platform": "app.from", "version": "it's odd"}
    events = [{"table": "acme.app_live.*", **roles, "properties": ["*", "t"]}]
    events += [{"table": "acme.app_stable.by_ingestion"}, {"table": "acme.app_stable.by_datetime"}]
    events += [{"table": live[0], "name": f"a_{kind.lower()}", "time": "on", "properties": "body"} for kind in SCALARS]
    parent = {"columns": ["id", "n"], "references": ["id", "n"]}
    tables = [
        {"match": name, "primary_key": "id", "foreign_keys": [{**parent, "table": name.replace("_live", "_stable")}]}
        for name in live
    ]
    tables.append({"match": "acme.app_stable.plain", "primary_key": [f"a_{kind.lower()}" for kind in SCALARS]})
    tables.append({"match": SHARD, "columns": {"id": {"hidden": True}}})
    return {
        "policy_tags": {"hidden": "Personal data/Hidden"},
        "sources": [{"type": "dfe-analytics", "path": "calls.json", "project": "acme", "dataset": "out"}],
        "mirrors": [{"from": "*_live", "to": "*_stable", "project": "acme"}],
        "tables": tables,
        "copies": {"projects": "acme"},
        "audit": {"events": events, "mirrors": {"id": "id", "time": "at"}},
    }


@pytest.fixture(scope="module")
def warehouse():
    """Collated tables of every layout, in a project whose days begin 13 hours before UTC's."""
    with Sandbox() as sandbox:
        sandbox.jobs.default_time_zone = "Pacific/Auckland"
        sandbox.bigquery.create_dataset("acme.app_live", defaultCollation="und:ci")
        sandbox.bigquery.create_table("acme.raw.events", STREAM, EVENTS, defaultCollation="und:ci")
        sandbox.bigquery.create_table(SHARD, {"id": "STRING"})
        sandbox.policy_tags.create_tag("Personal data/Hidden")
        for name, layout in LAYOUTS.items():
            sandbox.bigquery.create_table(f"acme.app_live.{name}", COLUMNS, ROWS, **layout)
            sandbox.bigquery.create_table(f"acme.app_stable.{name}", COLUMNS, ROWS[:2], **layout)
        yield sandbox


@pytest.fixture(scope="module")
def queries(warehouse, tmp_path_factory):
    folder = tmp_path_factory.mktemp("googlesql")
    (folder / "governance.yaml").write_text(safe_dump(config()))
    (folder / "calls.json").write_text(json.dumps([CALL]))
    for command in (
        ["audit", "--until", str(LAST), "--dry-run"],
        ["audit", "--until", str(LAST), "--dry-run", "--whole-tables", "--check", "keys,hidden-fields"],
        ["scan", "acme", "--sample", "--include", "app_live"],
        ["scan", "acme", "--information-schema"],
        ["plan"],
    ):
        arguments = [*command, "-c", str(folder / "governance.yaml")]
        result = CliRunner().invoke(app, arguments, env=warehouse.env, catch_exceptions=False)
        assert result.exit_code in (0, 1), result.output[:600]
    with pytest.MonkeyPatch.context() as patch:  # A run sends it only in a project with hundreds of datasets.
        for name, value in warehouse.env.items():
            patch.setenv(name, value)
        datasets_with(
            QueryRunner(Warehouse.connect(BigQuerySettings()).api, "acme", 2**30, 60), "acme", "europe-west2", ["a"]
        )
    sent = (call.body["configuration"]["query"] for call in warehouse.calls.of("jobs.insert"))
    return {each["query"]: each.get("queryParameters", ()) for each in sent}


def test_every_query_analyses(warehouse, queries):
    for sql, parameters in queries.items():
        analyse(warehouse, with_values(sql, parameters))
    assert len(queries) > 70


def test_every_piece_of_sql_in_the_source_is_in_one_of_those_queries(queries):
    pieces = {piece for path in modules_that_write_sql() for piece in sql_pieces(path)}
    assert len(pieces) > 50
    assert {piece for piece in pieces if not any(piece in sql for sql in queries)} == set()


def modules_that_write_sql():
    """No query is sent but by QueryRunner, and no name or string gets into one but through the quoting functions."""
    root = Path(governance.__file__).parent
    for path in root.rglob("*.py"):
        text = path.read_text("utf-8")
        if re.search(r"client\.query(_and_wait)?\(", text):
            assert path == root / "bigquery/queries.py" or root / "sandbox" in path.parents
        if re.search(r"governance\.(bigquery\.(sql|queries|partitions)|audit\.(sql|probe|screening)) import", text):
            yield path


def sql_pieces(path):
    nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
            pieces = re.split(r"\{\w+\}", node.value)
            yield from (each for each in pieces if re.search(r"\b(SELECT|FROM|WHERE|AND|OR)\b|[A-Z_]{2}\(", each))


@pytest.mark.parametrize(
    ("marker", "table", "collated"),
    [
        ("AS matches_0", "app_live.by_timestamp", True),
        ("AS matches_0", "app_live.by_range", True),
        ("AS key_shown", "raw.events", False),
        ("AS signature", "app_live.by_ingestion", True),
        ("AS day_shown, COUNT", "app_live.by_date", True),
        ("AS live_rows", "app_live.by_timestamp", False),
        ("AS orphans", "app_live.by_timestamp", False),
        ("AS repeated_keys", "app_live.hive_text", False),
    ],
)
def test_zetasql_gives_the_rows_that_the_sandbox_gives(warehouse, queries, marker, table, collated):
    chosen = [sql for sql in queries if marker in sql and f"{table}`" in sql]
    assert chosen
    for sql in chosen:
        rows = evaluate(warehouse, sql, collated=collated)
        assert rows
        assert Counter(rows) == Counter(row.values() for row in bigquery_client(warehouse).query_and_wait(sql))


def test_days_are_those_of_utc(warehouse, queries):
    (sql,) = (each for each in queries if "AS day_shown, COUNT" in each and "app_live.by_timestamp" in each)
    days = Counter()
    for *_, day, events in evaluate(warehouse, sql):
        days[date.fromisoformat(day)] += events
    assert days == {LAST: len(ROWS)}


@pytest.mark.parametrize(
    ("condition", "ours", "theirs"),
    [
        ("REGEXP_CONTAINS(UPPER(t.`select`), 'a')", "Collation is not allowed", "Collation is not allowed"),
        ("t.at >= '0001-01-01'", "Invalid timestamp", "Could not cast literal"),
        ("t.at >= TIMESTAMP '0001-01-01'", "Invalid timestamp", "Invalid TIMESTAMP literal"),
        ("t.n * t.n = 2 AND ASCII(SUBSTR(t.words[OFFSET(0)], 3)) > 0", "valid ASCII", "ASCII"),
    ],
)
def test_the_sandbox_refuses_what_zetasql_refuses(warehouse, condition, ours, theirs):
    sql = f"SELECT COUNTIF({condition}) FROM `acme.app_live.plain` AS t".replace("t.at", "t.`at`")
    with pytest.raises(BadRequest, match=ours):
        bigquery_client(warehouse).query_and_wait(sql)
    with pytest.raises(Exception, match=theirs):
        evaluate(warehouse, sql)
