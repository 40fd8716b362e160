"""Runs dbt-bigquery's own adapter as its persist_docs macro does, for each model of target/manifest.json.

Started by benchmarks.sync, in dbt's environment. Arguments: a policy tag, then the columns to give it to.
"""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace

from dbt.adapters.bigquery import BigQueryAdapter, BigQueryCredentials
from dbt_common.context import set_invocation_context

THREADS = 8

tag, *hidden = sys.argv[1:]
endpoint = os.environ["BIGQUERY_EMULATOR_HOST"]
profile = {
    "method": "oauth-secrets",
    "token": "unused",
    "database": "acme",
    "schema": "unused",
    "api_endpoint": endpoint,
}
config = SimpleNamespace(
    credentials=BigQueryCredentials.from_dict(profile),
    flags={},
    log_cache_events=False,
    query_comment=None,
    threads=THREADS,
)
adapter = BigQueryAdapter(config, get_context("spawn"))


def persist_docs(model: dict) -> None:
    set_invocation_context({})
    relation = adapter.Relation.create(model["database"], model["schema"], model["alias"])
    tags = {name: [tag] for name in hidden}
    columns = {name: {**column, "policy_tags": tags.get(name, [])} for name, column in model["columns"].items()}
    with adapter.connection_named(model["unique_id"]):
        adapter.update_table_description(model["database"], model["schema"], model["alias"], model["description"])
        adapter.get_columns_in_relation(relation)
        adapter.update_columns(relation, columns)


nodes = json.loads(Path("target/manifest.json").read_text())["nodes"].values()
with ThreadPoolExecutor(THREADS) as pool:
    list(pool.map(persist_docs, (node for node in nodes if node["resource_type"] == "model")))
print(json.dumps({"version": version("dbt-bigquery")}))
