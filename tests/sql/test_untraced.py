"""Deep expressions are traced, and one that cannot be costs only its own column."""

import subprocess
import sys

import pytest

from governance.sql.nesting import MAX_NESTING
from support.lineage import Result, table
from support.tracing import columns, traced, uses

AROUND = [
    "REPLACE({}, 'a', 'b')",
    "({})",
    "STRUCT({} AS f).f",
    "STRUCT<a INT64, f STRING>(1, {}).f",
    "DATE({})",
    "CAST({} AS STRING)",
    "EXTRACT(DAY FROM {})",
    "ARRAY[{}][0]",
    "(SELECT {})",
    "(SELECT v FROM (SELECT {} AS v))",
    "(SELECT MAX(v) FROM UNNEST([{}]) v)",
    "(SELECT 1 AS a |> SELECT {})",
    "IF(TRUE, {}, 1)",
    "CASE WHEN TRUE THEN 1 ELSE {} END",
    "WITH(a AS {}, a)",
    "({}).LOWER()",
    "udf.f(a => {})",
]


def nested(around, levels):
    before, after = around.split("{}")
    return f"{before * levels}email{after * levels}"


@pytest.mark.parametrize("around", AROUND)
def test_deep_nesting_is_traced(around):
    sql = f"SELECT {nested(around, 500)} AS x, email, id FROM $members"
    found = columns(sql)
    assert found.pop("x") in ("email:copied", "email:computed")
    assert found == {"email": "email:copied", "id": "id:copied"}


def test_deep_nesting_fits_the_stack_of_a_small_thread():
    program = f"""
import threading
from support.tracing import columns
threading.stack_size(512 * 1024)
sql = "SELECT " + "REPLACE(" * {MAX_NESTING - 10} + "email" + ", 'a', 'b')" * {MAX_NESTING - 10} + " x FROM $members"
thread = threading.Thread(target=lambda: print(columns(sql)))
thread.start()
thread.join()
"""
    done = subprocess.run([sys.executable, "-c", f"import sys; sys.path = {sys.path}" + program], capture_output=True)
    assert (done.returncode, done.stdout.strip()) == (0, b"{'x': 'email:computed'}")


UNKNOWN = "NEW_SYNTAX(email USING 3)"
EMAIL = "email:untraced"
UNTRACEABLE = {
    "new syntax": (UNKNOWN, EMAIL),
    "a field": ("NEW_SYNTAX(m.carer.phone USING 3)", "carer.phone:untraced"),
    "a record": ("NEW_SYNTAX(carer USING 3)", "carer.branch_code:untraced carer.phone:untraced"),
    "a table": ("NEW_SYNTAX((SELECT * FROM d.towns) USING 3)", "id:untraced town:untraced"),
    "a table with a dash": ("(SELECT 1 FROM my-project.d.towns SOMEHOW (a) 3)", "id:untraced town:untraced"),
    "a CTE": ("NEW_SYNTAX((SELECT * FROM hidden) USING 3)", EMAIL),
    "a function that reads a table": ("NEW_SYNTAX(latest(1) USING 3)", EMAIL),
    "in a subquery": (f"(SELECT {UNKNOWN} FROM d.towns)", EMAIL),
    "at the bottom of a deep one": (nested("LOWER({})", 200).replace("email", UNKNOWN), EMAIL),
    "too deep": (nested("({})", MAX_NESTING + 1), EMAIL),
    "deep without brackets": ("NOT " * 5000 + "email", EMAIL),
    "too wide": (f"STRUCT({'email, ' * 20_000} 1)", EMAIL),
    "endless types": (f"CAST(email AS {'MAP<' * 20_000})", EMAIL),
}


@pytest.mark.parametrize("name", UNTRACEABLE)
def test_an_untraceable_expression_costs_only_its_own_column(name):
    expression, expected = UNTRACEABLE[name]
    sql = f"""CREATE TEMP FUNCTION latest(n INT64) AS ((SELECT MAX(email) FROM $members));
        WITH hidden AS (SELECT email FROM $members) SELECT {expression} AS x, email, country FROM $members m"""
    assert columns(sql) == {"x": expected, "email": "email:copied", "country": "country:copied"}
    assert len(traced(sql).untraced_expressions) == 1


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT {UNKNOWN} x, id FROM $members",
        f"SELECT * REPLACE ({UNKNOWN} AS x) FROM (SELECT 1 x, id, email FROM $members) |> DROP email",
        f"FROM $members |> EXTEND {UNKNOWN} AS x |> SELECT x, id",
        f"SELECT x, m.id FROM $members m, UNNEST({UNKNOWN}) x",
        f"CREATE TABLE d.out AS SELECT DISTINCT {UNKNOWN} AS x, id FROM $members",
        f"UPDATE d.out SET x = {UNKNOWN}, id = m.id FROM $members m WHERE TRUE",
        f"MERGE d.out USING $members ON FALSE WHEN NOT MATCHED THEN INSERT (x, id) VALUES ({UNKNOWN}, id)",
        f"CREATE TEMP FUNCTION f(email STRING) AS ({UNKNOWN}); SELECT f(email) x, id FROM $members",
    ],
)
def test_the_rest_of_any_statement_is_traced(sql):
    assert columns(sql) == {"x": EMAIL, "id": "id:copied"}


@pytest.mark.parametrize("clause", ["WHERE {}", "JOIN $towns ON {}, $towns t", "QUALIFY {}", "GROUP BY {} ORDER BY {}"])
def test_an_unparsable_filter_costs_nothing(clause):
    sql = f"SELECT country FROM $members {clause.replace('{}', UNKNOWN)}"
    assert (columns(sql), traced(sql).untraced_expressions) == ({"country": "country:copied"}, ())


@pytest.mark.parametrize("later", ["x", "x.a", "MD5(x)", "IF(x, 1, 2)", "SUM(x)", "TO_JSON(STRUCT(x)).x", "udf.f(x)"])
def test_untraced_survives_what_is_done_later(later):
    assert uses(traced(f"SELECT {later} FROM (SELECT {UNKNOWN} x FROM $members)").row) == EMAIL


def test_a_count_of_what_is_untraced_is_clean():
    assert columns(f"SELECT COUNT(x) n FROM (SELECT {UNKNOWN} x FROM $members)") == {"n": ""}


def test_only_the_untraced_column_is_unknown_here_and_downstream():
    first = table("first", sql=f"SELECT {UNKNOWN} x, {nested(AROUND[0], 174)} deep, email, id FROM d.members")
    second = table("second", sql="SELECT * FROM d.first")
    built = [table(name, "x deep email id") for name in ("first", "second")]
    result = Result([table("members", "id email!"), first, second], built)
    for name in ("first", "second"):
        statuses = {key: column.decision.status for key, column in result[name].columns.items()}
        assert statuses == {"x": "unknown", "deep": "hidden", "email": "hidden", "id": "visible"}
    assert [(each.code.name, each.column) for each in result.findings] == [("lineage-unknown", "x")]


def test_the_reason_gives_the_line_and_never_the_text():
    (reason,) = traced(f"SELECT 1;\nSELECT id,\n{UNKNOWN} x FROM $members").untraced_expressions
    assert reason == "an expression cannot be parsed near line 3 of a statement"
