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
from support.resolved_flows import FIELDS, TABLES, Rejected, flat, flows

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
    return list(differences(traced.row, [value for _, value in expected]))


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


def test_a_tracer_that_forgets_the_right_side_of_a_union_is_caught(analysed, monkeypatch):
    monkeypatch.setattr(set_operations, "merge", lambda left, right: left)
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
