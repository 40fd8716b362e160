"""Columns that a query fills with a constant. One is a flag once its rows meet rows that failed the query's tests."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from governance.sql import row_tests
from governance.sql.gaps import with_sources
from governance.sql.scopes import Scope
from governance.sql.values import Source, Value, merge, record

_KEEP_CONSTANTS = (exp.Cast, exp.Paren, exp.Max, exp.Min, exp.AnyValue, exp.LogicalOr)
_NULL = "NULL"
_ADD_UP_TO_COUNTS = {"0", "1", "True", "False", _NULL}

_Label = dict[int, Value]
"""One column, by the number of each branch that gives it."""
_Tested = dict[int, frozenset[Source]]
"""By the number of each branch."""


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


def unfilled(shape: Value) -> Value:
    """The row of a table that has only been declared."""
    return record((name, Value(literal=_NULL) if each.is_plain else each) for name, each in shape.fields or ())


def refilled(earlier: Value, added: Value) -> Value:
    """A column of a temporary table is a constant while only constants are put in it."""
    if earlier.is_plain and earlier.literal == _NULL:
        return added
    either = merge(earlier, added)
    return either if None in (earlier.literal, added.literal) else replace(either, literal=earlier.literal)


def as_flag(value: Value, tested: Value) -> Value:
    """This or NULL, by whether a row has passed some tests."""
    if value.literal == _NULL:
        return value
    return replace(value, sources=value.sources | tested.sources, is_flag=_adds_up_to_count(value), literal=None)


def _adds_up_to_count(value: Value) -> bool:
    """One with neither sources nor a constant is a count."""
    return value.is_flag or value.literal in _ADD_UP_TO_COUNTS or (value.is_plain and value.literal is None)


def in_union(row: Value, branches: Sequence[Branch], scope: Scope, *, by_name: bool) -> Value:
    """Where branches split one table's rows, a constant that only some of them give says which test a row passed."""
    labels = _labels(branches, by_name=by_name)
    tested = _split_by(branches, scope) if labels else {}
    if not (any(tested.values()) and row.fields):
        return row
    fields = list(row.fields)
    for position, (name, value) in enumerate(fields):
        given = labels.get(name.lower() if by_name else position, {})
        shown = _shown_by(given, tested)
        if shown:
            constants = (each for each in given.values() if each.literal is not None)
            is_flag = not value.all_sources() and all(map(_adds_up_to_count, constants))
            fields[position] = name, replace(with_sources(value, shown), is_flag=is_flag, literal=value.literal)
    return record(fields, [row])


def _shown_by(label: _Label, tested: _Tested) -> frozenset[Source]:
    constants = {each.literal for each in label.values() if each.literal is not None}  # NULL is one too.
    if len(constants) > 1:
        return frozenset().union(*tested.values())
    # One constant beside a column is mostly a default. It is a label if their branches part on the same column.
    with_constant = {source for branch, each in label.items() if each.literal is not None for source in tested[branch]}
    with_column = {source.column for branch, each in label.items() if each.literal is None for source in tested[branch]}
    return frozenset(source for source in with_constant if source.column in with_column)


def _labels(branches: Sequence[Branch], *, by_name: bool) -> dict[str | int, _Label]:
    """By name or by position, the columns that have a constant in one branch, and something else in another."""
    columns: dict[str | int, _Label] = defaultdict(dict)
    for number, branch in enumerate(branches):
        for position, (name, value) in enumerate(branch.row.fields or ()):
            columns[name.lower() if by_name else position][number] = value
    return {place: column for place, column in columns.items() if _is_label(column.values())}


def _is_label(values: Collection[Value]) -> bool:
    return any(map(is_constant, values)) and len({each.literal for each in values}) > 1


def _has_totals(branch: Branch) -> bool:
    """Then its label says what was counted."""
    selects = (each.clauses for each in branch.filters if each.clauses and each.clauses.args.get("group"))
    return any(item.find(exp.Count, exp.CountIf) for select in selects for item in select.expressions)


def _split_by(branches: Sequence[Branch], scope: Scope) -> _Tested:
    """What each tests, if another gives columns of the same table, less what all such branches test."""
    tables = [{source.column.table for source in branch.row.all_sources()} for branch in branches]
    readers = Counter(table for each in tables for table in each)
    tests = {
        number: row_tests.upstream(branch.filters, scope)
        for number, branch in enumerate(branches)
        if any(readers[each] > 1 for each in tables[number]) and not _has_totals(branch)
    }
    shared, *others = tests.values() or [[]]
    for own in others:
        lacking = set(row_tests.not_among(shared, own))
        shared = [each for each in shared if each not in lacking]
    apart = (row_tests.not_among(tests.get(number, ()), shared) for number in range(len(branches)))
    return {number: row_tests.passed(own).sources for number, own in enumerate(apart)}
