"""Persistent functions, whose bodies are not in the SQL that calls them."""

import pytest

from governance.findings import Severity
from support.lineage import Result, table

PEOPLE = table("people", "id mail!")
DEFINITIONS = """
CREATE OR REPLACE FUNCTION `p.fn.mail_of`(who INT64) AS ((SELECT mail FROM `p.d.people` WHERE id = who));
CREATE FUNCTION IF NOT EXISTS fn.contact(who INT64) RETURNS STRING AS (LOWER(fn.mail_of(who)));
CREATE TABLE FUNCTION `p`.fn.everyone() AS (SELECT mail FROM d.people)
"""
OPERATION = table("fn.mail_of", sql=DEFINITIONS, upstreams=["people"])
CALLS = ["SELECT `p.fn.mail_of`(1) x", "SELECT 1-fn.contact(1) x", "SELECT mail x FROM p.fn.everyone()"]


@pytest.mark.parametrize("select", [[], ["people"]])
@pytest.mark.parametrize("sql", CALLS)
def test_a_function_that_the_project_defines_is_followed(sql, select):
    result = Result([PEOPLE, OPERATION, table("out", sql=sql)], [table("out", "x")], select=select)
    assert (result.hidden("out"), result.codes) == ({"x"}, [])


def test_a_function_is_followed_when_its_operation_declares_no_table():
    result = Result([PEOPLE, table("out", sql=CALLS[0], routines=(DEFINITIONS,))], select=["people"])
    assert (result.hidden("out"), result.codes) == ({"x"}, [])


@pytest.mark.parametrize("call", ["fn.f()", "1-fn.f()"])
def test_a_body_that_cannot_be_traced_is_an_error_for_its_callers(call):
    operation = table("fn.f", sql="CREATE FUNCTION fn.f() AS ((SELECT mail FROM d.people WHERE (")
    result = Result([PEOPLE, operation, table("out", sql=f"SELECT {call} x")], [table("out", "x")])
    assert ("lineage-unknown", "out") in {(each.code.name, each.table.name) for each in result.findings}


def test_functions_that_cannot_be_fetched_get_one_error_between_them():
    models = [table(f"m{n}", sql=f"SELECT udf.f{n}(mail) x FROM d.people") for n in range(7)]
    built = [table(f"m{n}", "x") for n in range(7)]
    result = Result([PEOPLE, *models], built)
    assert (result.hidden("m0"), result.codes) == ({"x"}, ["lineage-unseen"])
    assert result.findings[0].severity is Severity.ERROR
    assert "p.udf.f4 and 2 more" in result.findings[0].message
    assert Result([PEOPLE, *models], built, lineage={"checked_functions": "udf.*"}).codes == []


def test_no_finding_for_built_in_or_public_functions_or_for_a_filter():
    sql = "SELECT NET.HOST(mail) a, bqutil.fn.typeof(id) b FROM d.people WHERE udf.is_real(id)"
    assert Result([PEOPLE, table("out", sql=sql)], [table("out", "a b")]).codes == []
