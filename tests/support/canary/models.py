"""Kinds of model, the tables that they leave beside them, and the ways in which their columns are hidden."""

from support.canary.constructs import construct, for_each
from support.canary.pipeline import PEOPLE
from support.canary.queries import select
from support.canary.scripts import any_query
from support.canary.worlds import HEALTH, HIDDEN
from support.estate import action, rule
from support.pipelines import model

HIDES_B = {"b": {"meta": {"hidden": True}}}
SUFFIXES = {
    "dbt's temporary table": "__dbt_tmp",
    "dbt's temporary table with a time": "__dbt_tmp093015123456",
    "dbt's backup table": "__dbt_backup",
}


def depend(pipeline, table, parent):
    pipeline.nodes[table]["depends_on"] = {"nodes": [pipeline.nodes[parent]["unique_id"]]}


def disable(pipeline, node):
    node["config"] = {"materialized": "table", "enabled": False}
    pipeline.disabled[node["unique_id"]] = [node]


def add_renamed_model(pipeline, setting):
    former, query = pipeline.name("model"), any_query(pipeline)
    pipeline.worlds.run(f"CREATE TABLE `acme.marts.{former}` AS {query}")
    node = pipeline.nodes[pipeline.add_model(query)]
    node["name"], node["config"]["alias"] = former, node["alias"]
    node["raw_code"] = f"{{{{ config(alias={setting.format(alias=node['alias'])}) }}}} {query}"


@construct()
def view(pipeline):
    name = pipeline.add_model(any_query(pipeline), kind="view")
    pipeline.add_model(f"SELECT * FROM `{name}`")


@construct()
def two_tags_in_order(pipeline):
    column, patients = pipeline.pick(), pipeline.name("acme.raw.patients")
    pipeline.add_source(patients, HEALTH)
    query = "SELECT id, CONCAT(m.{x}, p.b) AS a, p.b, p.c FROM {table} m JOIN `{patients}` p USING (id)"
    pipeline.add_model(column.fill(query, patients=patients))


@construct()
def exact_copy_that_a_glob_exempts(pipeline):
    pipeline.rules.append(rule("*", "email", not_pii="An office's address."))
    pipeline.add_model(f"SELECT id, b AS email FROM `{PEOPLE}`")


@construct(only="dbt")
def column_that_a_convention_hides(pipeline):
    table = pipeline.name("acme.raw.staff")
    pipeline.settings["conventions"] = {"hidden_keys": ["pii"], "hidden_tags": ["pii"]}
    pipeline.worlds.load(table, HIDDEN)
    pipeline.declare(table, {"b": pipeline.dice.choice([{"meta": {"pii": True}}, {"tags": ["pii"]}])})
    pipeline.add_model(f"SELECT * FROM `{table}`")
    pipeline.rules.append({"match": table, "primary_key": ["id"]})


@construct(only="dbt")
def meta_that_fusion_copies_to_columns(pipeline):
    pipeline.metadata["dbt_version"] = "2.0.0-preview.200"
    meta = {"not_pii": "Totals."}
    node = pipeline.nodes[pipeline.add_model(select(pipeline))]
    node["meta"] = node["config"]["meta"] = meta
    node["columns"] = {name: {"name": name, "meta": meta, "config": {}} for name in "abc"}


@construct(only="dbt")
def version_that_lists_a_column_again(pipeline):
    short = pipeline.name("versioned")
    for number, columns in enumerate((HIDES_B, {"b": {"description": "Again."}}), 1):
        alias = f"{short}_v{number}"
        keys = {"unique_id": f"model.shop.{short}.v{number}", "alias": alias, "version": number}
        pipeline.nodes[alias] = model(short, columns, compiled_code="SELECT '1' id, '' a, '' b, '' c", **keys)
        pipeline.worlds.load(f"acme.marts.{alias}", HIDDEN)


@construct(only="dbt")
def table_from_before_an_alias(pipeline):
    add_renamed_model(pipeline, "'{alias}'")


@construct(only="dbt")
def stored_test_failures(pipeline):
    short, query = pipeline.name("unique"), pipeline.pick().fill("SELECT id, {x} AS unique_field FROM {table}")
    keys = {"schema": "audit", "relation_name": f"`acme`.`audit`.`{short}`", "config": {"store_failures": True}}
    pipeline.nodes[short] = model(short, role="test", compiled_code=query, **keys)
    pipeline.worlds.run(f"CREATE TABLE `acme.audit.{short}` AS {query}")


@for_each(SUFFIXES, only="dbt")
def side_table(pipeline, template):
    query = any_query(pipeline)
    table = pipeline.add_model(query, kind="incremental")
    pipeline.worlds.run(f"CREATE TABLE `{table}{template}` AS {query}")


@construct(only="dbt")
def disabled_model_that_hides_a_column(pipeline):
    short = pipeline.name("retired")
    disable(pipeline, model(short, HIDES_B))
    pipeline.worlds.load(f"acme.marts.{short}", HIDDEN)


@construct(only="dbt")
def disabled_model_that_copied_a_column(pipeline):
    short, query = pipeline.name("retired"), any_query(pipeline)
    disable(pipeline, model(short, raw_code=query))
    pipeline.worlds.run(f"CREATE TABLE `acme.marts.{short}` AS {query}")


@construct(only="dbt")
def table_of_a_model_that_is_now_ephemeral(pipeline):
    table, query = pipeline.name("acme.marts.inlined"), any_query(pipeline)
    pipeline.list_model(table, query, kind="ephemeral")
    pipeline.worlds.run(f"CREATE TABLE `{table}` AS {query}")


@construct(only="dbt")
def copy_materialization(pipeline):
    parent = pipeline.add_model(any_query(pipeline))
    table = pipeline.add_model(f"SELECT * FROM `{parent}`", kind="copy")
    pipeline.nodes[table]["compiled_code"] = f"-- `{parent}`"
    depend(pipeline, table, parent)


@construct(only="dbt")
def model_that_dbt_cloned(pipeline):
    """Its base table has the tags of other columns."""
    table = pipeline.add_model(pipeline.pick().fill("SELECT id, {x} AS a, 'plain' AS b FROM {table}"))
    reference = {"projectId": "acme", "datasetId": "raw", "tableId": "people"}
    pipeline.resources[table] = {"cloneDefinition": {"baseTableReference": reference}}


@construct(only="dbt")
def latest_partition(pipeline):
    column, table = pipeline.pick(), pipeline.name("acme.marts.model")
    query = column.fill("SELECT id, {x} AS a, _dbt_max_partition AS b FROM {table}")
    pipeline.worlds.run(f"DECLARE _dbt_max_partition STRING DEFAULT (SELECT MAX(id) FROM `{column.table}`)")
    pipeline.add_model(query, kind="incremental", table=table)
    pipeline.nodes[table]["config"]["partition_by"] = {"field": "id"}


@construct(only="dbt")
def dbt_snapshot(pipeline):
    short, query = pipeline.name("history"), pipeline.pick().fill("SELECT id, {x} AS a FROM {table}")
    config = {"materialized": "snapshot", "unique_key": "a", "strategy": "check"}
    pipeline.nodes[short] = model(short, role="snapshot", compiled_code=query, config=config)
    pipeline.worlds.run(f"CREATE TABLE `acme.marts.{short}` AS SELECT *, TO_HEX(MD5(a)) AS dbt_scd_id FROM ({query})")


@construct(only="dataform")
def disabled_action(pipeline):
    pipeline.add_model(any_query(pipeline))
    pipeline.sections["tables"][-1]["disabled"] = True


@construct(only="dataform")
def incremental_query(pipeline):
    """Only its later runs copy the column."""
    pipeline.add_model(pipeline.pick().fill("SELECT id, {x} AS a FROM {table}"), kind="incremental")
    listed = pipeline.sections["tables"][-1]
    listed["incrementalQuery"], listed["query"] = listed["query"], f"SELECT id, a FROM `{PEOPLE}`"


@for_each({"data preparation": None, "data preparation from the API": "contentsSql"}, only="dataform")
def data_preparation(pipeline, template):
    table, errors, query = pipeline.name("acme.marts.prepared"), pipeline.name("acme.errors.failed"), select(pipeline)
    body = {"query": query, "errorTable": action(errors)["target"]}
    pipeline.sections["dataPreparations"].append(action(table, **{template: body} if template else body))
    for each in (table, errors):
        pipeline.worlds.run(f"CREATE TABLE `{each}` AS {query}")
    pipeline.offer(table)
