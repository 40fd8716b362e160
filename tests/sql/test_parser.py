"""What differs from one release of sqlglot to the next: its words, its functions and where it backtracks."""

import subprocess
import sys

import pytest
from sqlglot.dialects.bigquery import BigQuery

from governance.model import TableRef
from governance.sql.script import trace
from governance.sql.values import table_row
from support.tracing import columns, traced

KEYWORDS = [*BigQuery.tokenizer_class.KEYWORDS, *BigQuery.parser_class.NO_PAREN_FUNCTION_PARSERS]
WORDS = {word for keyword in KEYWORDS for word in keyword.lower().split() if word.isidentifier()}
NAMES = sorted(WORDS - BigQuery.generator_class.RESERVED_KEYWORDS)


def read_by(expression, names):
    """The columns that it is traced to, or None if it is a gap."""

    def table(ref):
        return table_row(ref, names, complete=True)

    result = trace([f"SELECT {expression} AS x FROM d.t"], TableRef("p", "d", "out"), table)
    return None if result.gaps else {source.column.path for source in result.row.all_sources()}


@pytest.mark.parametrize("form", ["{}", "CONCAT({}, 'a')", "{} - 1", "{}[OFFSET(0)]"])
def test_a_column_named_like_any_word_of_the_parser_is_traced_or_is_a_gap(form):
    found = {name: read_by(form.format(name), [name]) for name in NAMES}
    gaps = {name for name in NAMES if found[name] is None}
    assert [name for name in NAMES if name not in gaps and found[name] != {name}] == []
    assert gaps <= {"connect_by_root", "insert", "partitioned_by"}


@pytest.mark.parametrize(
    ("expression", "source"),
    [
        ("r.list[OFFSET(0)].element", "r.list.element"),  # As BigQuery loads a list from Parquet.
        ("t.r.array[0].element", "r.array.element"),
        ("deep.list[0].element.list[0].element", "deep.list.element.list.element"),
        ("`array`[0]", "array"),
        ("CAST(list AS ARRAY<STRING>)[0]", "list"),
        ("SPLIT('list', a)[0]", "a"),
        ("(SELECT list[0] FROM (SELECT ARRAY[a] AS list FROM list-1.list.list))", "a"),
    ],
)
def test_a_subscript_of_something_named_list_or_array_is_no_literal(expression, source):
    names = ["a", "list", "array", "r.list.element", "r.array.element", "deep.list.element.list.element"]
    assert read_by(expression, names) == {source}


CALLS = """
    ARRAY_TO_STRING(a, b, c); CONTAINS_SUBSTR(a, b, json_scope => c); DATE(a, b, c);
    DATE_BUCKET(a, INTERVAL b DAY, c); DATETIME(a, b); DATETIME_TRUNC(a, DAY, b);
    EDIT_DISTANCE(a, b, max_distance => c); EXTRACT(DAY FROM a AT TIME ZONE b); FORMAT(a, b, c);
    FORMAT_TIMESTAMP(a, b, c); GENERATE_DATE_ARRAY(a, b, INTERVAL c DAY); INITCAP(a, b); INSTR(a, b, c, d);
    JSON_KEYS(a, b, mode => c); JSON_SET(a, b, c, create_if_missing => d); LOG(a, b); LPAD(a, b, c);
    MAKE_INTERVAL(a, hour => b, minute => c); PARSE_DATETIME(a, b); PARSE_TIMESTAMP(a, b, c);
    REGEXP_EXTRACT(a, b, c, d); REGEXP_INSTR(a, b, c, d); ROUND(a, b, c); SEARCH(a, b, analyzer => c); SPLIT(a, b);
    STRING(a, b); STRING_AGG(a, b); SUBSTR(a, b, c); TIME(a, b, c); TIMESTAMP(a, b); TIMESTAMP_TRUNC(a, DAY, b);
    TRANSLATE(a, b, c); TRIM(a, b); AI.GENERATE(a, connection_id => b); CAST(a AS STRING FORMAT b AT TIME ZONE c);
    a IN ((SELECT b), c); a LIKE ANY (b, c)
"""


@pytest.mark.parametrize("call", [each.strip() for each in CALLS.split(";")])
def test_the_parser_drops_no_argument(call):
    names = set("abcd").intersection(token.text for token in BigQuery().tokenize(call))
    assert read_by(call, sorted(names)) == names


@pytest.mark.parametrize("join", ["JOIN", "LEFT JOIN", "LEFT OUTER JOIN"])
def test_a_long_chain_of_joins_without_conditions_is_traced(join):
    joins = " ".join(f"{join} m.pairs p{number}" for number in range(40))
    sql = f"SELECT p39.value, id FROM $members m {joins} RIGHT JOIN (SELECT town id FROM $towns) USING (id)"
    assert columns(sql) == {"value": "pairs.value:copied", "id": "town:copied"}


def test_a_join_keeps_a_condition_that_follows_those_nested_in_it():
    arrays = " ".join(f"JOIN m.pairs p{number}" for number in range(5))
    nested = "RIGHT JOIN (SELECT town id FROM $towns) JOIN (SELECT 1 n) ON TRUE USING (id)"
    assert columns(f"SELECT id FROM $members m {arrays} {nested}") == {"id": "town:copied"}


BACKTRACKING = {
    "joins": "SELECT 1 FROM $members" + " JOIN a" * 40 + " b c" + " ON TRUE" * 40,
    "expressions": f"SELECT 1 FROM $members LIMIT {'(SELECT 1 LIMIT ' * 14}1{')' * 14}",
}


@pytest.mark.parametrize("name", BACKTRACKING)
def test_a_parser_that_goes_round_in_circles_is_stopped(name):
    assert traced(BACKTRACKING[name]).gaps


def test_the_dialect_that_datahub_shares_is_left_as_it_was():
    code = """if True:
        from sqlglot.dialects.bigquery import BigQuery

        def settings():
            classes = (BigQuery, BigQuery.tokenizer_class, BigQuery.parser_class, BigQuery.generator_class)
            return [repr(getattr(each, name)) for each in classes for name in dir(each) if name.isupper()]

        before = settings()
        from governance.sql.parsing import parse
        parse("SELECT 1")
        assert settings() == before
    """
    subprocess.run([sys.executable, "-c", code], check=True)
