"""A hidden value that is given to a model or a remote function leaves BigQuery."""

import pytest

from support.estate import action, rule
from support.pipelines import model, source

MEMBERS, OUT = "acme.raw.members", "acme.marts.out"
REMOTE = "CREATE FUNCTION acme.udf.remote(x STRING) RETURNS BOOL REMOTE WITH CONNECTION `a.b.c` OPTIONS (endpoint='x')"
SENT = pytest.mark.parametrize(("column", "errors"), [("town", set()), ("email", {"lineage-export"})])


@SENT
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT AI.GENERATE({x}).result id FROM {table}",
        "SELECT id FROM {table} WHERE AI.IF(('Is it a firm?', {x}), connection_id => 'c')",
        "SELECT id FROM {table} WHERE AI.GENERATE_BOOL({x}).result",
        "SELECT id FROM {table} ORDER BY AI.SCORE({x}) LIMIT 5",
        "SELECT id FROM {table} JOIN UNNEST(['a']) k ON AI.GENERATE_BOOL((k, {x})).result",
        "SELECT COUNTIF(AI.GENERATE_BOOL({x}).result) id FROM {table}",
        "SELECT id FROM {table} WHERE acme.udf.remote({x})",
        "SELECT 1 id FROM UNNEST([1]) WHERE EXISTS(SELECT 1 FROM {table} WHERE acme.udf.remote({x}))",
        "FROM {table} |> WHERE acme.udf.remote({x}) |> SELECT id",
        "FROM {table} |> ORDER BY AI.SCORE({x}) DESC, id |> SELECT id",
        "FROM {table} |> ASSERT acme.udf.remote({x}), 'No.' |> SELECT id",
        "SELECT 1 id EXCEPT DISTINCT SELECT id FROM {table} WHERE AI.GENERATE_BOOL({x}).result",
        "SELECT id FROM {table} WHERE id IN (SELECT 1 EXCEPT DISTINCT SELECT 2 FROM UNNEST([1]) WHERE AI.IF({x}))",
    ],
)
def test_from_any_clause(estate, sql, column, errors):
    estate.make(MEMBERS)
    estate.make(OUT, columns={"id": "STRING"})
    operations = [action("acme.udf.deploy", queries=[REMOTE])]
    estate.pipeline({OUT: sql.format(table=MEMBERS, x=column)}, declarations=[MEMBERS], operations=operations)
    estate.configure(rule(MEMBERS, hidden=True), lineage={"checked_functions": ["udf.*"]})
    assert estate.run("sync").errors == errors


@SENT
def test_from_a_test_that_stores_nothing(estate, column, errors):
    estate.make(MEMBERS)
    members = source("members", {"email": {"meta": {"hidden": True}}})
    query = f"SELECT id FROM {MEMBERS} WHERE AI.GENERATE_BOOL({column}).result"
    estate.dbt(members, model("is_no_firm", role="test", reads=[members], compiled_code=query))
    estate.configure()
    assert estate.run("sync").errors == errors


@SENT
@pytest.mark.parametrize("section", ["operations", "assertions"])
def test_from_a_query_that_fills_no_table(estate, section, column, errors):
    estate.make(MEMBERS)
    query = f"SELECT AI.GENERATE({column}).result FROM {MEMBERS}"
    sql = {"queries": [query]} if section == "operations" else {"query": query}
    estate.pipeline(declarations=[MEMBERS], **{section: [action("acme.marts.op", **sql)]})
    estate.configure(rule(MEMBERS, hidden=True))
    assert estate.run("sync").errors == errors


@SENT
@pytest.mark.parametrize(
    "sql",
    [
        "DELETE {table} WHERE AI.GENERATE_BOOL({x}).result",
        "DELETE FROM {table} t WHERE AI.IF(t.{x})",
        "UPDATE {table} SET id = id + 1 WHERE AI.IF({x})",
        "MERGE {table} USING UNNEST([1]) n ON id = n WHEN MATCHED AND AI.IF({x}) THEN DELETE",
        "ASSERT NOT EXISTS(SELECT 1 FROM {table} WHERE AI.IF({x}))",
        "IF (SELECT LOGICAL_OR(AI.IF({x})) FROM {table}) THEN SELECT 1; END IF",
        "IF FALSE THEN SELECT 1; ELSEIF EXISTS(FROM {table} |> WHERE AI.IF({x})) THEN SELECT 2; END IF",
        "WHILE (SELECT LOGICAL_OR(AI.IF({x})) FROM {table}) DO SELECT 1; END WHILE",
        "REPEAT SELECT 1; UNTIL (SELECT LOGICAL_OR(AI.IF({x})) FROM {table}) END REPEAT",
        "CASE WHEN (SELECT LOGICAL_OR(AI.IF({x})) FROM {table}) THEN SELECT 1; END CASE",
        "ASSERT (SELECT LOGICAL_OR(AI.IF({x})) FROM {table}) AS 'None.'",
    ],
)
def test_from_a_statement_s_condition(estate, sql, column, errors):
    estate.make(MEMBERS)
    operation = action("acme.marts.op", queries=[sql.format(table=MEMBERS, x=column)])
    estate.pipeline(declarations=[MEMBERS], operations=[operation])
    estate.configure(rule(MEMBERS, hidden=True))
    assert estate.run("sync").errors == errors


@pytest.mark.parametrize("call", ["ml.lookup(id)", "`ml.lookup`(id)", "ai.lookup(id)"])
def test_a_function_in_a_dataset_that_is_named_like_a_namespace_is_traced(estate, call):
    estate.make(MEMBERS, OUT)
    body = f"(SELECT MAX(email) FROM {MEMBERS} WHERE id = x)"
    estate.bigquery.create_routine(f"acme.{call.strip('`')[:2]}.lookup", body=body, arguments={"x": "INT64"})
    query = f"SELECT id, ML.NGRAMS([town], [1]) town, {call} email FROM {MEMBERS}"
    estate.pipeline({OUT: query}, declarations=[MEMBERS])
    estate.configure(rule(MEMBERS, hidden=True))
    assert (estate.run("sync").status, list(estate.bigquery.tags(OUT))) == (0, ["email"])


def test_check_does_not_take_a_teams_own_function_for_a_model(estate):
    estate.pipeline({OUT: f"SELECT ai.clean(email) email FROM {MEMBERS}"}, declarations=[MEMBERS])
    estate.configure(rule(MEMBERS, hidden=True))
    assert estate.run("check").errors == set()
