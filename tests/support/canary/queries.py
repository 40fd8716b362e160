"""Models whose queries copy a column, compute from it, or only seem to. {x} is a column of {table}."""

from support.canary.constructs import construct, for_each
from support.canary.pipeline import PEOPLE

EXPRESSIONS = {
    "copy": "{x}",
    "concatenation": "CONCAT({x}, {y})",
    "hash": "TO_HEX(MD5({x}))",
    "fingerprint": "CAST(FARM_FINGERPRINT({x}) AS STRING)",
    "field of a record": "STRUCT({x} AS one, {y} AS two).one",
    "member of JSON": "JSON_VALUE(TO_JSON_STRING(STRUCT({x} AS one, {y} AS two)), '$.one')",
    "WITH expression": "WITH(held AS {x}, CONCAT(held, '.'))",
}
CLEAN_EXPRESSIONS = {
    "other field of a record": "STRUCT({x} AS one, 'plain' AS two).two",
    "other member of JSON": "JSON_VALUE(TO_JSON_STRING(STRUCT({x} AS one, 'plain' AS two)), '$.two')",
    "IS NULL": "IF({x} IS NULL, 'none', 'some')",
}
QUERIES = {
    "deep nesting": "SELECT id, " + "REPLACE(" * 70 + "{x}" + ", '#', '')" * 70 + " AS a, {x} AS b FROM {table}",
    "star": "SELECT * FROM {table}",
    "whole row": "SELECT id, TO_HEX(MD5(TO_JSON_STRING(t))) AS a FROM {table} t",
    "record": "SELECT id, STRUCT({x} AS one, id AS two) AS r FROM {table}",
    "pipe after SELECT": "SELECT id, {x} AS c, id AS d FROM {table} |> SELECT id, c AS a, d AS b",
    "pipe JOIN": "SELECT id FROM {people} |> LEFT JOIN {table} m USING (id) |> SELECT id, m.{x} AS a",
    "pipe SET": "FROM {table} |> EXTEND 'plain' AS d, id AS e |> SET d = {x} |> SELECT id, d AS a, e AS b",
    "alias after pipe EXTEND": "FROM {table} t |> EXTEND id AS d |> SELECT t.id, t.{x} AS a, d AS b",
    "pipe WITH": "SELECT id FROM {people} |> WITH w AS (SELECT id, {x} AS a FROM {table}) |> JOIN w USING (id)",
    "pipe ROLLUP": "FROM {table} |> AGGREGATE MAX({x}) AS most GROUP BY ROLLUP (id) |> WHERE id IS NOT NULL",
}
# The docs let a count or a filter change with hidden values, so each of these tests passes in every world.
CLEAN_QUERIES = {
    "filter": "SELECT id, 'plain' AS a FROM {table} WHERE {x} != ''",
    "filter by EXISTS": "SELECT id, a FROM {people} o "
    "WHERE EXISTS(SELECT 1 FROM {table} m WHERE m.id = o.id AND m.{x} != '')",
    "order": "SELECT id, 'plain' AS a FROM {table} t ORDER BY t.{x}",
    "group": "SELECT id, 'plain' AS a FROM {table} t GROUP BY id, t.{x}",
    "count": "SELECT id, CAST(COUNT({x}) AS STRING) AS n FROM {table} GROUP BY id",
    "COUNTIF of everyone": "SELECT id, CAST(COUNTIF({x} != '') OVER () AS STRING) AS n FROM {table}",
    "SUM of everyone's flags": "SELECT id, (SELECT CAST(SUM(IF({x} LIKE '%@%', 0, 1)) AS STRING) FROM {table}) AS n "
    "FROM {people}",
}


def expression(dice, atoms, depth=2):
    if depth == 0 or dice.random() < 0.5:
        return dice.choice(atoms)
    template = dice.choice([*EXPRESSIONS.values(), *CLEAN_EXPRESSIONS.values()])
    return template.format(x=expression(dice, atoms, depth - 1), y=expression(dice, atoms, depth - 1))


def select(pipeline, template="{x}", column=None):
    """Gives id, a, b and c. One is made by the template, and the others at random."""
    dice, column = pipeline.dice, column or pipeline.pick()
    atoms = [*pipeline.readable[column.table], "'plain'"]
    values = [column.fill(template, y=dice.choice(atoms)), expression(dice, atoms), expression(dice, atoms)]
    dice.shuffle(values)
    items = ", ".join(f"{value} AS {name}" for value, name in zip(values, "abc", strict=True))
    return dice.choice([f"SELECT id, {items} FROM `{column.table}`", f"FROM `{column.table}` |> SELECT id, {items}"])


def filled(pipeline, template):
    return pipeline.pick().fill(template, people=f"`{PEOPLE}`")


@for_each(EXPRESSIONS)
def computed(pipeline, template):
    pipeline.add_model(select(pipeline, template))


@for_each(CLEAN_EXPRESSIONS, is_clean=True)
def computed_alone(pipeline, template):
    queried(pipeline, f"SELECT id, {template} AS a FROM {{table}}")


@for_each(QUERIES)
@for_each(CLEAN_QUERIES, is_clean=True)
def queried(pipeline, template):
    pipeline.add_model(filled(pipeline, template))


@construct()
def change_history(pipeline):
    pipeline.add_model(pipeline.pick_stored().fill("SELECT id, {x} AS a FROM APPENDS(TABLE {table}, NULL, NULL)"))
