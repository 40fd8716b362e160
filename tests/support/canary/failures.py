"""What no tag can settle, so that the run must fail. Each is the last step of its pipeline."""

from support.canary.constructs import construct, for_each
from support.canary.copies import add_clone
from support.canary.models import add_renamed_model, depend
from support.canary.pipeline import PEOPLE
from support.canary.queries import select
from support.canary.scripts import VALUE_BY_ID, backup, showing
from support.canary.worlds import HEALTH, HIDDEN
from support.estate import rule

EXPORTS = {
    "export": "EXPORT DATA OPTIONS (uri = 'gs://out/*.csv') AS SELECT id, {x} FROM {table}",
    "model training": "CREATE MODEL acme.ml.guess OPTIONS (model_type = 'kmeans') AS SELECT id, {x} FROM {table}",
}


@for_each(EXPORTS, error="lineage-export")
def export(pipeline, template):
    pipeline.add_script(pipeline.pick().fill(template))


@construct(error="lineage-export")
def number_of_rows(pipeline):
    pipeline.add_model(f"SELECT id FROM `{PEOPLE}`, UNNEST(GENERATE_ARRAY(1, CAST(RIGHT(b, 1) AS INT64)))")


@construct(error="lineage-export")
def remote_function(pipeline):
    function = pipeline.store_function("UPPER(arg)")
    pipeline.routines[function] |= {"body": None, "language": None, "remoteFunctionOptions": {"endpoint": "https://x"}}
    pipeline.settings["lineage"]["checked_functions"] = [function]
    pipeline.add_model(select(pipeline, f"{function}({{x}})"))


@construct(error="lineage-conflict")
def two_tags_in_no_order(pipeline):
    del pipeline.settings["lineage"]["tag_order"]
    patients = pipeline.name("acme.raw.patients")
    pipeline.add_source(patients, HEALTH)
    pipeline.add_model(f"SELECT id, CONCAT(m.b, p.b) AS a FROM `{PEOPLE}` m JOIN `{patients}` p USING (id)")


def hide_downstream(pipeline, value):
    origin = pipeline.name("acme.raw.bare")
    pipeline.worlds.load(origin, HIDDEN)
    pipeline.declare(origin)
    table = pipeline.add_model(f"SELECT id, {value} AS badge FROM `{origin}`")
    pipeline.rules.append(rule(table, "badge", hidden=True))


@construct(error="origin-exposed")
def bare_origin(pipeline):
    hide_downstream(pipeline, "b")


@construct(error="inputs-exposed")
def bare_inputs(pipeline):
    hide_downstream(pipeline, "CONCAT(a, b)")


@construct(error="origin-exposed")
def undeclared_clone(pipeline):
    pipeline.add_model(f"SELECT * FROM `{add_clone(pipeline, 'cloneDefinition')}`")


@construct(only="dbt", error="hidden-column-exposed")
def old_table_that_may_be_productions(pipeline):
    add_renamed_model(pipeline, "var('name', '{alias}')")


@construct(error="lineage-unknown")
def column_from_an_earlier_build(pipeline):
    table = pipeline.name("acme.marts.model")
    pipeline.worlds.run(f"CREATE TABLE `{table}` AS SELECT id, a, b FROM `{PEOPLE}`")
    pipeline.list_model(table, f"SELECT id, a FROM `{PEOPLE}`", kind="incremental")


@construct(error="lineage-unknown")
def name_that_is_read_from_a_table(pipeline):
    suffix = f"(SELECT MIN(id) FROM `{PEOPLE}`)"
    source = pipeline.pick_stored().table
    pipeline.add_script(f"EXECUTE IMMEDIATE 'CREATE TABLE acme.bk.named' || {suffix} || ' CLONE {source}'")


@construct(error="lineage-unseen")
def function_that_cannot_be_fetched(pipeline):
    function = pipeline.store_function(pipeline.pick().fill(VALUE_BY_ID))
    pipeline.routines[function]["body"] = None
    pipeline.add_model(showing(f"{function}(id)"))


@construct(error="lineage-unseen")
def procedure_that_cannot_be_fetched(pipeline):
    _, statement = backup(pipeline)
    procedure = pipeline.store_procedure(statement)
    pipeline.routines[procedure]["body"] = None
    pipeline.add_script(f"CALL {procedure}()")


@construct(only="dbt", error="lineage-unknown")
def python_model(pipeline):
    table = pipeline.add_model(showing("b"))
    pipeline.nodes[table] |= {"language": "python", "compiled_code": "def model(dbt, session): ..."}
    depend(pipeline, table, PEOPLE)


@construct(only="dataform", error="source-uncovered")
def file_that_the_graph_lacks(pipeline):
    query = select(pipeline)
    pipeline.files["workflow_settings.yaml"] = "defaultProject: acme\ndefaultDataset: marts"
    pipeline.files["definitions/newer.sqlx"] = f'config {{type: "table"}}\n{query}'
    pipeline.worlds.run(f"CREATE TABLE `acme.marts.newer` AS {query}")
