"""On generated queries, the trace has exactly the sources that Google's analyser shows, used in the same ways."""

import os
import re
from collections import Counter
from functools import partial

import pytest

from governance.model import TableRef
from governance.sql import nesting, set_operations
from governance.sql.script import trace
from governance.sql.values import Use, table_row
from support.random_queries import Queries
from support.resolved_flows import FIELDS, TABLES, Rejected, flat, flows, may_be_flagged

SEEDS = int(os.environ.get("LINEAGE_SEEDS", "400"))
USES = {Use.COPIED: "value", Use.COMPUTED: "value"}


def stored(ref, *, complete=True):
    paths = []
    for name in TABLES.get(ref.name, "").split():
        paths += [f"{name}.{field}" for field in FIELDS[name]] if name in FIELDS else [name]
    return table_row(ref, paths, complete=complete)


def sources(value):
    return {
        (f"{each.column.table.name}.{each.column.path}", USES.get(each.use, each.use)) for each in value.all_sources()
    }


def differences(ours, theirs):
    if isinstance(theirs, list) and len(ours.fields or ()) == len(theirs):
        for (_, field), expected in zip(ours.fields, theirs, strict=True):
            yield from differences(field, expected)
        return
    for expected in theirs if isinstance(theirs, list) else [theirs]:
        yield from (("missed", *each) for each in flat(expected) - sources(ours))
        yield from (("claimed", *each) for each in sources(ours) - flat(expected))


def faults(sql, expected):
    traced = trace([sql], TableRef("p", "d", "out"), stored)
    if traced.gaps or traced.untraced_expressions:
        return [("gap", traced.gaps, traced.untraced_expressions)]
    if traced.row.names != [name for name, _ in expected]:
        return [("columns", traced.row.names, [name for name, _ in expected])]
    found = list(differences(traced.row, [value for _, value in expected]))
    flags = {("claimed", *each) for each in may_be_flagged(sql)} if found else set()
    return [each for each in found if each not in flags]


@pytest.fixture(scope="module")
def analysed():
    found = {}
    for seed in range(SEEDS):
        sql, _ = Queries(seed).query(seed % 3)
        try:
            found[sql] = flows(sql)
        except Rejected:
            continue
    return found


@pytest.mark.parametrize("height", [nesting.PIECE_HEIGHT, 2], ids=["whole", "in pieces"])
def test_the_trace_agrees_with_the_resolved_tree(analysed, height, monkeypatch):
    monkeypatch.setattr(nesting, "PIECE_HEIGHT", height)
    found = {sql: faults(sql, expected) for sql, expected in analysed.items()}
    wrong = sorted((sql for sql in found if found[sql]), key=len)
    assert [(sql, found[sql]) for sql in wrong[:3]] == []


@pytest.mark.parametrize("position", ["OFFSET(0)", "OFFSET(1)", "ORDINAL(1)", "ORDINAL(2)", "1"])
@pytest.mark.parametrize(
    "query",
    [
        "SELECT STRUCT(a, b)[{}] x FROM `d.one`",
        "SELECT (a, r)[{}] x FROM `d.one`",
        "SELECT STRUCT<p STRING, q STRING>(a, b)[{}] x FROM `d.one`",
        "WITH t AS (SELECT STRUCT(a, MD5(b) AS h) s FROM `d.one`) SELECT s[{}] x FROM t",
        "SELECT s[{}] x FROM (SELECT (a, b) s FROM `d.one` UNION ALL SELECT (k, a) FROM `d.two`)",
        "SELECT s[OFFSET(1)][{}] x FROM (SELECT STRUCT(a, STRUCT(b, c)) s FROM `d.one`)",
        "SELECT ANY_VALUE(STRUCT(a, b))[{}] x FROM `d.one`",
        "SELECT (SELECT AS STRUCT a, b)[{}] x FROM `d.one`",
        "SELECT e[{}] x FROM `d.one`, UNNEST(l) e",
        "SELECT e[{}] x FROM `d.one`, UNNEST([STRUCT(a, b)]) e",
        "FROM `d.one` |> EXTEND STRUCT(a, b) AS s |> SELECT s[{}] x",
    ],
)
def test_a_position_picks_one_field_of_a_struct(query, position):
    sql = query.format(position)
    assert faults(sql, flows(sql)) == []


@pytest.mark.parametrize(
    "array",
    [
        "[STRUCT(a, b)]",
        "ARRAY<STRUCT<p STRING, q STRING>>[(a, b)]",
        "CAST([(a, b)] AS ARRAY<STRUCT<p STRING, q STRING>>)",
        "ARRAY(SELECT AS STRUCT a, b)",
        "ARRAY(SELECT STRUCT(a, b))",
        "ARRAY(SELECT AS VALUE STRUCT(a, b))",
        "ARRAY(SELECT e FROM UNNEST(l) e)",
        "ARRAY(SELECT AS STRUCT * FROM UNNEST(l))",
        "ARRAY(FROM UNNEST(l))",
        "ARRAY_AGG(STRUCT(a, b) IGNORE NULLS ORDER BY c LIMIT 1)",
        "ARRAY_AGG(STRUCT(a, b)) OVER ()",
        "(SELECT ARRAY_AGG(e) FROM UNNEST(l) e)",
    ],
)
def test_a_position_in_an_array_of_structs_picks_every_field(array):
    sql = f"SELECT s[OFFSET(0)] x FROM (SELECT {array} s FROM `d.one`)"
    assert faults(sql, flows(sql)) == []


def test_a_tracer_that_forgets_the_right_side_of_a_union_is_caught(analysed, monkeypatch):
    monkeypatch.setattr(set_operations, "_by_position", lambda left, *_: left)
    found = (fault for sql, expected in analysed.items() for fault in faults(sql, expected))
    assert "missed" in (kind for kind, *_ in found)


def lost(sql, expected, table):
    """The sources that the trace lacks, however they are used."""
    traced = trace([sql], TableRef("p", "d", "out"), table)
    if traced.gaps:
        return None
    missing = []
    for name, value in expected:
        ours = {f"{path}." for path, _ in sources(traced.row.get(name))}
        ours = tuple(path.replace("..", ".") for path in ours)
        missing += [(sql, name, path) for path, _ in flat(value) if not f"{path}.".startswith(ours)]
    return missing


def test_no_source_is_lost_around_an_expression_that_cannot_be_parsed(analysed):
    broken = {re.sub(r"(CONCAT|COALESCE|LAG|MD5)\(", r"\1(% ", sql): each for sql, each in analysed.items()}
    found = [lost(sql, expected, stored) for sql, expected in broken.items() if sql not in analysed]
    assert [each for each in found if each] == []
    assert found.count([]) > 0.8 * len(found)


def test_no_source_is_lost_without_schemas(analysed):
    found = [lost(sql, expected, partial(stored, complete=False)) for sql, expected in analysed.items()]
    assert [each for each in found if each] == []
    assert found.count([]) > len(found) / 2


def test_the_queries_are_varied_and_most_are_valid(analysed):
    assert len(analysed) > SEEDS / 2
    forms = [
        "|> EXTEND",
        "|> AGGREGATE",
        "|> WITH",
        "USING",
        "CORRESPONDING",
        "BY NAME",
        "RECURSIVE",
        "UNPIVOT",
        "OVER",
    ]
    counts = Counter(form for sql in analysed for form in forms if form in sql)
    assert min(counts[form] for form in forms) >= 3
