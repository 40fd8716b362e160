"""Flags, ranks and counts. They hold no mark, but show whether one person's value passed a test."""

from support.canary.constructs import for_each
from support.canary.pipeline import PEOPLE
from support.canary.queries import filled

TEST = "m.{x} = {first}"
OWN_ROW = f"FROM {{table}} m WHERE m.id = o.id AND {TEST}"
PASSED = f"SELECT id FROM {{table}} m WHERE {TEST}"

FLAGS = {
    "IF": f"SELECT id, IF({TEST}, 'yes', 'no') AS a FROM {{table}} m",
    "CASE": f"SELECT id, CASE WHEN {TEST} THEN '0' ELSE id END AS a FROM {{table}} m",
    "EXISTS": f"SELECT id, CAST(EXISTS(SELECT 1 {OWN_ROW}) AS STRING) AS a, c FROM {{people}} o",
    "IN": f"SELECT id, CAST(id IN ({PASSED}) AS STRING) AS a, c FROM {{people}}",
    "LEFT JOIN under a test": "SELECT o.id, CAST(m.id IS NOT NULL AS STRING) AS a, o.c FROM {people} o "
    f"LEFT JOIN {{table}} m ON m.id = o.id AND {TEST}",
    "LEFT JOIN to a filtered CTE": f"WITH passed AS ({PASSED}) "
    "SELECT o.id, IF(passed.id IS NULL, 'no', 'yes') AS a, o.c FROM {people} o LEFT JOIN passed ON passed.id = o.id",
    "LEFT JOIN to an EXCEPT": f"WITH failed AS (SELECT id FROM {{table}} EXCEPT DISTINCT {PASSED}) "
    "SELECT o.id, IF(failed.id IS NULL, 'yes', 'no') AS a, o.c FROM {people} o LEFT JOIN failed ON failed.id = o.id",
    "NULL test of a lookup": "SELECT id, CAST(found IS NULL AS STRING) AS a FROM (SELECT o.id, m.found FROM {people} o "
    f"LEFT JOIN (SELECT id, id || '!' AS found FROM {{table}} m WHERE {TEST}) m ON m.id = o.id)",
    "constant beside a column": f"SELECT id, 'yes' AS a FROM {{table}} m WHERE {TEST} "
    "UNION ALL SELECT id, id FROM {table} m WHERE m.{x} != {first}",
    "constant of a filtered CTE": f"WITH passed AS (SELECT id, 'yes' AS flag FROM {{table}} m WHERE {TEST}) "
    "SELECT id, COALESCE(flag, 'no') AS a, c FROM {people} LEFT JOIN passed USING (id)",
    "literals of a UNION": f"SELECT id, 'yes' AS a, 'plain' AS b FROM {{table}} m WHERE {TEST} "
    "UNION ALL SELECT id, 'no', 'plain' FROM {table} m WHERE m.{x} != {first}",
    "constant of a correlated subquery": f"SELECT id, COALESCE((SELECT 'yes' {OWN_ROW}), 'no') AS a, c "
    "FROM {people} o",
}
COUNTS = {
    "COUNTIF by person": f"SELECT id, CAST(COUNTIF({TEST}) AS STRING) AS n FROM {{table}} m GROUP BY id",
    "SUM of flags by person": f"SELECT id, CAST(SUM(IF({TEST}, 1, 0)) AS STRING) AS n FROM {{table}} m GROUP BY 1",
    "count in a person's partition": f"SELECT id, CAST(COUNTIF({TEST}) OVER (PARTITION BY id) AS STRING) AS n "
    "FROM {table} m",
    "pivot by person": "SELECT id, CAST(n AS STRING) AS n FROM (SELECT id, {x} AS held FROM {table}) "
    "PIVOT (COUNT(*) FOR held IN ({first} AS n))",
    "COUNT of a correlated subquery": f"SELECT id, CAST((SELECT COUNT(*) {OWN_ROW}) AS STRING) AS n FROM {{people}} o",
    "COUNTIF of a correlated subquery": f"SELECT id, (SELECT CAST(COUNTIF({TEST}) AS STRING) "
    "FROM {table} m WHERE m.id = o.id) AS n FROM {people} o",
}
RANKS = {
    "RANK": "RANK()",
    "DENSE_RANK": "DENSE_RANK()",
    "NTILE": "NTILE(2)",
    "PERCENT_RANK": "PERCENT_RANK()",
    "CUME_DIST": "CUME_DIST()",
}
WRITTEN_FLAGS = {
    "UPDATE to a constant": f"UPDATE {{out}} o SET flag = 'yes' FROM {{table}} m WHERE m.id = o.id AND {TEST}",
    "UPDATE of those in a list": f"UPDATE {{out}} o SET flag = 'yes' WHERE o.id IN ({PASSED})",
    "MERGE of a constant": f"MERGE {{out}} o USING {{table}} m ON m.id = o.id WHEN MATCHED AND {TEST} "
    "THEN UPDATE SET flag = 'yes'",
    "two INSERTs": f"INSERT {{out}} (id, a, flag) SELECT id, 'plain' a, 'yes' flag FROM {{table}} m WHERE {TEST}; "
    "INSERT {out} (id, a, flag) SELECT id, 'plain' a, 'not' flag FROM {table} m WHERE m.{x} != {first}",
}


@for_each(FLAGS | COUNTS)
def flag(pipeline, template):
    pipeline.add_model(filled(pipeline, template))


def ascends(values):
    return values == sorted(values)


@for_each(RANKS)
def rank(pipeline, template):
    def changes_order_if_at_all(table, name):
        real, *others = pipeline.worlds.values(table, name)
        has_ties = any(one == other for one, other in (real, *others))
        return not has_ties and all(ascends(each) != ascends(real) for each in others if each != real)

    query = f"SELECT id, CAST({template} OVER (ORDER BY {{x}}) AS STRING) AS n FROM {{table}}"
    pipeline.add_model(pipeline.pick(changes_order_if_at_all).fill(query))


@for_each(WRITTEN_FLAGS)
def written_flag(pipeline, template):
    out = pipeline.name("acme.bk.flags")
    create = f"CREATE TABLE `{out}` AS SELECT id, a, 'no' AS flag FROM `{PEOPLE}`"
    pipeline.add_script(f"{create}; {pipeline.pick().fill(template, out=f'`{out}`')}")
    if "INSERT" not in template:  # Or each person has two rows, and a later test of the first never varies.
        pipeline.offer(out)
