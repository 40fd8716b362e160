import pytest

from governance.bigquery.warehouse import Warehouse
from governance.config import BigQuerySettings
from governance.model import TableRef

ROUTINE = TableRef("acme", "util", "f")
HEAD = "`acme.util.f`"
STRING = {"typeKind": "STRING"}
TABLE_FUNCTION, PROCEDURE = {"kind": "TABLE_VALUED_FUNCTION"}, {"kind": "PROCEDURE"}

ROUTINES = [
    ("LOWER(x) -- a note", {"arguments": {"x": "ANY TYPE"}}, "FUNCTION {}(`x` ANY TYPE) AS (LOWER(x) -- a note\n)"),
    (
        "RANGE_START(span)",
        {"arguments": [{"name": "span", "dataType": {"typeKind": "RANGE", "rangeElementType": {"typeKind": "DATE"}}}]},
        "FUNCTION {}(`span` RANGE<DATE>) AS (RANGE_START(span)\n)",
    ),
    (
        "x[0].a",
        {"arguments": {"x": "ARRAY<STRUCT<a INT64>>"}, "returns": "INT64", "language": None},
        "FUNCTION {}(`x` ARRAY<STRUCT<`a` INT64>>) RETURNS INT64 AS (x[0].a\n)",
    ),
    (
        "MAX(x) || tail",
        {
            "kind": "AGGREGATE_FUNCTION",
            "arguments": [
                {"name": "x", "dataType": STRING},
                {"name": "tail", "dataType": STRING, "isAggregate": False},
            ],
        },
        "AGGREGATE FUNCTION {}(`x` STRING, `tail` STRING NOT AGGREGATE) AS (MAX(x) || tail\n)",
    ),
    (
        "SELECT a FROM t",
        {**TABLE_FUNCTION, "arguments": {"t": "TABLE<a STRING>", "u": "ANY TABLE"}, "returns": "TABLE<a STRING>"},
        "TABLE FUNCTION {}(`t` TABLE<`a` STRING>, `u` ANY TABLE) RETURNS TABLE<`a` STRING> AS (SELECT a FROM t\n)",
    ),
    (
        "BEGIN SET n = 1; END",
        {**PROCEDURE, "arguments": {"OUT n": "INT64", "day": "DATE"}},
        "PROCEDURE {}(OUT `n` INT64, `day` DATE) BEGIN BEGIN SET n = 1; END\n;\nEND",
    ),
    ("SELECT 1; SELECT 2;\n", PROCEDURE, "PROCEDURE {}() BEGIN SELECT 1; SELECT 2;\nEND"),
    (
        "return 'a';\nb",
        {"language": "JAVASCRIPT", "returns": "STRING"},
        r"FUNCTION {}() RETURNS STRING LANGUAGE js AS 'return \'a\';\x0ab'",
    ),
    (None, {"language": None, "remoteFunctionOptions": {}}, "FUNCTION {}() LANGUAGE REMOTE AS ''"),
    (None, {**PROCEDURE, "language": "PYTHON", "sparkOptions": {}}, "PROCEDURE {}() LANGUAGE PYTHON AS ''"),
    ("run()", {**PROCEDURE, "language": None, "sparkOptions": {}}, "PROCEDURE {}() LANGUAGE SPARK AS 'run()'"),
]


@pytest.fixture
def warehouse(sandbox):
    return Warehouse.connect(BigQuerySettings(retry_seconds=0))


@pytest.mark.parametrize(("body", "options", "statement"), ROUTINES)
def test_a_routine_is_given_as_the_statement_that_would_create_it(sandbox, warehouse, body, options, statement):
    sandbox.bigquery.create_routine(ROUTINE, body, **options)
    assert warehouse.routines([ROUTINE]) == {ROUTINE: f"CREATE {statement.format(HEAD)}"}


def test_each_is_fetched_once_and_a_missing_one_is_none(sandbox, warehouse):
    sandbox.bigquery.create_routine(ROUTINE, "1")
    absent = [ROUTINE._replace(name="F"), ROUTINE._replace(dataset="none"), ROUTINE._replace(name="a/b")]
    first = warehouse.routines([ROUTINE, ROUTINE, *absent])
    assert [ref for ref, statement in first.items() if statement is None] == absent
    assert (warehouse.routines([ROUTINE, *absent]), len(sandbox.calls), warehouse.failures) == (first, 3, [])


def test_one_that_cannot_be_read_is_left_out_and_is_no_failure(sandbox, warehouse):
    denied, withheld, strange = (ROUTINE._replace(name=name) for name in ("denied", "withheld", "strange"))
    sandbox.bigquery.create_routine(denied, "1")
    sandbox.bigquery.create_routine(withheld, None)
    sandbox.bigquery.create_routine(strange, "1", kind="A_LATER_KIND")
    sandbox.faults.deny("bigquery.routines.get", str(denied))
    assert warehouse.routines([denied, withheld, strange]) == warehouse.routines([denied]) == {}
    assert (warehouse.failures, len(sandbox.calls)) == ([], 3)


@pytest.mark.parametrize(("fault", "code"), [("backendError", "service-failed"), ("quotaExceeded", "quota-exhausted")])
def test_any_other_failure_is_put_on_record(sandbox, warehouse, fault, code):
    sandbox.bigquery.create_routine(ROUTINE, "1")
    sandbox.faults.fail(fault, "routines.get", times=None)
    assert (warehouse.routines([ROUTINE]), [each.code.name for each in warehouse.failures]) == ({}, [code])
