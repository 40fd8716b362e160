"""Headers, hooks, scripts and routines."""

from support.canary.constructs import construct, for_each
from support.canary.flags import FLAGS
from support.canary.pipeline import PEOPLE
from support.canary.queries import QUERIES, filled, select

FIRST_VALUE = "(SELECT MIN({x}) FROM {table} WHERE id = '1')"
VALUE_BY_ID = "(SELECT MIN({x}) FROM {table} WHERE id = arg)"
BLANK = f"CREATE TABLE {{out}} AS SELECT id, a, 'blank' AS b FROM `{PEOPLE}`"

SCRIPTS = {
    "temporary table": "CREATE TEMP TABLE {tmp} AS {query}; CREATE TABLE {out} AS SELECT * FROM {tmp}",
    "default dataset": "SET @@dataset_id = 'bk'; CREATE TABLE {short} AS {query}",
    "renamed table": "CREATE TABLE `acme.bk.{short}_new` AS {query}; "
    "ALTER TABLE `acme.bk.{short}_new` RENAME TO {short}",
    "variable": f"DECLARE {{var}} STRING DEFAULT 'blank'; SET {{var}} = {FIRST_VALUE}; "
    f"CREATE TABLE {{out}} AS SELECT id, a, {{var}} AS b FROM `{PEOPLE}`",
    "loop": f"{BLANK}; FOR {{var}} IN (SELECT id, {{x}} AS held FROM {{table}}) "
    "DO UPDATE {out} o SET b = {var}.held WHERE o.id = {var}.id; END FOR",
    "INSERT": f"{BLANK} WHERE id = '2'; INSERT {{out}} (id, a, b) SELECT id, 'new' AS b, {{x}} AS a FROM {{table}} "
    "WHERE id = '1'",
    "UPDATE": f"{BLANK}; UPDATE {{out}} o SET b = m.{{x}} FROM {{table}} m WHERE m.id = o.id",
    "MERGE": f"{BLANK}; MERGE {{out}} o USING {{table}} m ON m.id = o.id WHEN MATCHED THEN UPDATE SET b = m.{{x}}",
    "EXECUTE IMMEDIATE": "DECLARE {var} STRING DEFAULT "
    "FORMAT('CREATE TABLE %s.bk.{short} AS SELECT * FROM {table}', @@project_id); EXECUTE IMMEDIATE {var}",
}


def any_query(pipeline):
    if pipeline.dice.random() < 0.5:
        return select(pipeline)
    return filled(pipeline, pipeline.dice.choice([*QUERIES.values(), *FLAGS.values()]))


def backup(pipeline):
    """A new table's name, and the statement that fills it."""
    table = pipeline.name("acme.bk.copy")
    return table, f"CREATE TABLE `{table}` AS {any_query(pipeline)}"


def showing(value):
    return f"SELECT id, a, {value} AS b FROM `{PEOPLE}`"


@construct()
def function_in_a_header(pipeline):
    function = pipeline.name("fn")
    header = f"CREATE TEMP FUNCTION {function}(arg STRING) AS ({pipeline.pick().fill(VALUE_BY_ID)});"
    pipeline.add_model(showing(f"{function}(id)"), header)


@construct()
def variable_in_a_header(pipeline):
    variable = pipeline.name("var")
    pipeline.add_model(showing(variable), f"DECLARE {variable} STRING DEFAULT {pipeline.pick().fill(FIRST_VALUE)};")


@construct(is_clean=True)
def constant_in_a_header(pipeline):
    variable = pipeline.name("var")
    pipeline.add_model(showing(variable), f"DECLARE {variable} STRING DEFAULT 'plain';")


@construct()
def table_in_a_header(pipeline):
    table = pipeline.name("tmp")
    pipeline.add_model(f"SELECT * FROM {table}", f"CREATE TEMP TABLE {table} AS {any_query(pipeline)};")


@construct()
def hook(pipeline):
    table, statement = backup(pipeline)
    pipeline.add_hook(statement)
    pipeline.offer(table)


@construct(only="dbt")
def pre_hook(pipeline):
    _, statement = backup(pipeline)
    config = pipeline.nodes[pipeline.add_hook(statement)]["config"]
    config["pre-hook"] = config.pop("post-hook")


@construct()
def operation(pipeline):
    table, statement = backup(pipeline)
    pipeline.add_operation(statement)
    pipeline.offer(table)


@for_each(SCRIPTS)
def script(pipeline, template):
    names = {"short": pipeline.name("copy"), "tmp": pipeline.name("tmp"), "var": pipeline.name("var")}
    table = f"acme.bk.{names['short']}"
    pipeline.add_script(pipeline.pick().fill(template, out=f"`{table}`", query=any_query(pipeline), **names))
    pipeline.offer(table)


@construct(is_clean=True)
def export_of_other_columns(pipeline):
    pipeline.add_script(pipeline.pick().fill("EXPORT DATA OPTIONS (uri = 'gs://out/*.csv') AS SELECT id FROM {table}"))


@construct()
def stored_function(pipeline):
    function = pipeline.store_function(pipeline.pick().fill(VALUE_BY_ID))
    pipeline.add_model(showing(f"{function}(id)"))


@construct()
def argument_of_a_stored_function(pipeline):
    function = pipeline.store_function("UPPER(arg)")
    pipeline.add_model(select(pipeline, f"{function}({{x}})"))


@construct()
def deployed_function(pipeline):
    function = pipeline.name("acme.util.fn")
    pipeline.add_operation(f"CREATE FUNCTION {function}(arg STRING) AS ({pipeline.pick().fill(VALUE_BY_ID)})")
    pipeline.add_model(showing(f"{function}(id)"))


@construct()
def stored_procedure(pipeline):
    table, statement = backup(pipeline)
    pipeline.add_script(f"CALL {pipeline.store_procedure(statement)}()")
    pipeline.offer(table)


@construct()
def procedure_that_others_call(pipeline):
    procedure, (_, statement) = pipeline.name("acme.util.proc"), backup(pipeline)
    pipeline.add_operation(f"CREATE PROCEDURE {procedure}() BEGIN {statement}; END")
    pipeline.worlds.run(f"CALL {procedure}()")
