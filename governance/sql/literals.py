"""Columns that a query fills with a constant. One is a flag once its rows meet rows that failed the query's tests."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from sqlglot import exp

from governance.sql import row_tests
from governance.sql.gaps import with_sources
from governance.sql.scopes import Scope
from governance.sql.values import Value, record

_KEEP_CONSTANTS = (exp.Cast, exp.Paren, exp.Max, exp.Min, exp.AnyValue, exp.LogicalOr)
_NULL = "NULL"
_ADD_UP_TO_COUNTS = {"0", "1", "True", "False", _NULL}


class Branch(NamedTuple):
    row: Value
    filters: Sequence[row_tests.Filter]


def as_selected(item: exp.Expr, value: Value) -> Value:
    """Mark a select item that is a literal."""
    node = item.this if isinstance(item, exp.Alias) else item
    while isinstance(node, _KEEP_CONSTANTS):
        node = node.this
    if isinstance(node, exp.Literal | exp.Boolean | exp.Neg) and value.is_plain:
        return Value(literal=str(node.this))
    return Value(literal=_NULL) if isinstance(node, exp.Null) and value.is_plain else value


def is_constant(value: Value) -> bool:
    return value.literal not in (None, _NULL)


def as_flag(value: Value, tested: Value) -> Value:
    """This or NULL, by whether a row has passed some tests."""
    if value.literal == _NULL:
        return value
    return replace(value, sources=value.sources | tested.sources, is_flag=_adds_up_to_count(value), literal=None)


def _adds_up_to_count(value: Value) -> bool:
    return value.is_flag or value.literal in _ADD_UP_TO_COUNTS


def in_union(row: Value, branches: Sequence[Branch], scope: Scope, *, by_name: bool) -> Value:
    """Where branches split one table's rows, a column with another constant in each says which test a row passed."""
    labels = _labels(branches, by_name=by_name)
    tested = _split_by(branches, scope) if labels else None
    if not (tested and tested.sources and row.fields):
        return row
    fields = list(row.fields)
    for position, (name, value) in enumerate(fields):
        constants = labels.get(name.lower() if by_name else position)
        if constants:
            is_flag = not value.all_sources() and all(map(_adds_up_to_count, constants))
            fields[position] = name, replace(with_sources(value, tested.sources), is_flag=is_flag)
    return record(fields, [row])


def _labels(branches: Sequence[Branch], *, by_name: bool) -> dict[str | int, list[Value]]:
    """By name or by position, the columns whose constants differ."""
    constants: dict[str | int, list[Value]] = {}
    for branch in branches:
        for position, (name, value) in enumerate(branch.row.fields or ()):
            if value.literal is not None:
                constants.setdefault(name.lower() if by_name else position, []).append(value)
    return {place: values for place, values in constants.items() if len({each.literal for each in values}) > 1}


def _has_totals(branch: Branch) -> bool:
    """Then its label says what was counted."""
    selects = (each.clauses for each in branch.filters if each.clauses and each.clauses.args.get("group"))
    return any(item.find(exp.Count, exp.CountIf) for select in selects for item in select.expressions)


def _split_by(branches: Sequence[Branch], scope: Scope) -> Value:
    """The tests of the branches that give columns of the same table, less those that all of them have passed."""
    tables = [{source.column.table for source in branch.row.all_sources()} for branch in branches]
    readers = Counter(table for each in tables for table in each)
    parts = [branch for branch, own in zip(branches, tables, strict=True) if any(readers[each] > 1 for each in own)]
    parts = [branch for branch in parts if not _has_totals(branch)]
    tests = [row_tests.upstream(part.filters, scope) for part in parts]
    shared = tests[0] if tests else []
    for own in tests[1:]:
        lacking = set(row_tests.not_among(shared, own))
        shared = [each for each in shared if each not in lacking]
    return row_tests.passed(row_tests.not_among(dict.fromkeys(chain(*tests)), shared))
