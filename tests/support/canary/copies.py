"""Clones, snapshots, dated backups and date shards."""

from support.canary.constructs import construct, for_each
from support.canary.scripts import any_query
from support.canary.worlds import HIDDEN
from support.estate import rule

COPIES = {
    "clone in a script": "CREATE TABLE {out} CLONE {table}",
    "snapshot in a script": "CREATE SNAPSHOT TABLE {out} CLONE {table}",
    "COPY in a script": "CREATE TABLE {out} COPY {table}",
}
DEFINITIONS = {"declared clone": "cloneDefinition", "declared table snapshot": "snapshotDefinition"}
DATED_BACKUPS = {
    "daily backup": "acme.bk.{short}_of_2026010{n}",
    "monthly backup": "acme.bk.{short}_of_2026_0{n}",
    "backup in a dated dataset": "acme.bk_2026010{n}.{short}",
}
DATED_MODELS = {
    "dated model": "acme.marts.{short}_of_2026_01_0{n}",
    "sharded model": "acme.marts.{short}_of_2026010{n}",
}


def add_clone(pipeline, definition):
    """Someone else makes it, so only BigQuery knows of its base table."""
    base, clone = pipeline.pick_stored().table, pipeline.name("acme.bk.clone")
    pipeline.worlds.run(f"CREATE TABLE `{clone}` CLONE `{base}`")
    reference = dict(zip(("projectId", "datasetId", "tableId"), base.split("."), strict=True))
    pipeline.resources[clone] = {definition: {"baseTableReference": reference}}
    return clone


@for_each(COPIES)
def copy_in_a_script(pipeline, template):
    table = pipeline.name("acme.bk.copy")
    pipeline.add_script(pipeline.pick_stored().fill(template, out=f"`{table}`"))
    pipeline.offer(table)


@for_each(DEFINITIONS)
def declared_clone(pipeline, template):
    clone = add_clone(pipeline, template)
    pipeline.declare(clone)
    pipeline.offer(clone)


@for_each(DATED_BACKUPS)
def dated_backup(pipeline, template):
    short, query = pipeline.name("copy"), any_query(pipeline)
    earlier, latest = (f"CREATE TABLE `{template.format(short=short, n=n)}` AS {query}" for n in (1, 2))
    pipeline.worlds.run(earlier)
    pipeline.add_script(latest)


@for_each(DATED_MODELS)
def dated_model(pipeline, template):
    short, query = pipeline.name("model"), any_query(pipeline)
    pipeline.worlds.run(f"CREATE TABLE `{template.format(short=short, n=1)}` AS {query}")
    pipeline.add_model(query, table=template.format(short=short, n=2))


@construct()
def sharded_source(pipeline):
    stem = f"{pipeline.name('acme.raw.events')}_of_"
    for person in "12":
        pipeline.worlds.load(f"{stem}2026010{person}", HIDDEN, ids=person)
    pipeline.declare(f"{stem}*")
    pipeline.rules.append(rule(f"{stem}*", "b", hidden=True) | {"primary_key": ["id"]})
    pipeline.add_model(f"SELECT * FROM `{stem}*`")
