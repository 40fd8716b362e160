"""Whether each group of an aggregate, or each partition of a window, has only one row of some table.

It does if it is grouped by plain copies of every column of that table's key.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from sqlglot import exp

from governance.model import ColumnRef, TableRef
from governance.sql import equalities
from governance.sql.names import is_star, name_of, path_of, range_name, unwrapped
from governance.sql.scopes import Scope
from governance.sql.shapes import RowKey
from governance.sql.values import CLEAN, COPIED, Source, Value, record

_Columns = list[exp.Expr]
"""Columns and stars, as the query names them."""

_KEEP_COLUMNS = (exp.Alias, exp.Paren, exp.Tuple, exp.Struct, exp.PropertyEQ, exp.Group, exp.Rollup, exp.Cube)


class GroupedKey(NamedTuple):
    table: TableRef
    key: RowKey

    def is_among(self, copies: set[ColumnRef]) -> bool:
        """A column with no path stands for all those of a table whose schema is not at hand."""
        return all(any(ColumnRef(self.table, path) in copies for path in (*part, "")) for part in self.key.copies)


def of_one_row(value: Value, keys: Sequence[GroupedKey]) -> Value:
    """With only the sources that are from the row that one of these keys picks out."""

    def is_picked(source: Source) -> bool:
        return any(table == source.column.table and key.picks(source.column.path.lower()) for table, key in keys)

    return Value(frozenset(filter(is_picked, value.sources)))


def grouped_keys(aggregate: exp.Expr, scope: Scope) -> list[GroupedKey]:
    """Those by which the aggregate reads one row at a time."""
    select = aggregate.find_ancestor(exp.Select, exp.Pivot)
    if not isinstance(select, exp.Select):
        return []
    found = []
    for grouping in _groupings(aggregate, select):
        grouping = _with_equals(grouping, select)
        for key in _keys_among(_copies(grouping, scope), scope):
            if not _counts_other_rows(aggregate, select, grouping, key, scope):
                found.append(key)
    return found


def keys_in(grouped: Value, scope: Scope) -> list[GroupedKey]:
    """For a PIVOT, which groups by all the columns that it keeps, and for those that pick a subquery's rows."""
    return list(_keys_among(_copied_by([grouped]), scope))


def _keys_among(copies: set[ColumnRef], scope: Scope) -> Iterator[GroupedKey]:
    for table in sorted({column.table for column in copies}):  # A recording keeps the order of its questions.
        keys = (GroupedKey(table, key) for key in scope.context.row_keys(table))
        yield from (key for key in keys if key.is_among(copies))


def _with_equals(grouping: _Columns, select: exp.Select) -> _Columns:
    """A column that a join holds equal to a grouped one is as good as grouped."""
    names = {".".join(path_of(each)).lower() for each in grouping if not each.is_star}

    def is_grouped(column: exp.Expr) -> bool:
        return not names.isdisjoint((".".join(path_of(column)).lower(), column.name.lower()))

    equal = [other for one, other in _equalities(select) if is_grouped(one)]
    return [*grouping, *equal]


def _equalities(select: exp.Select) -> Iterator[tuple[exp.Expr, exp.Expr]]:
    """The pairs of plain columns that its joins and its WHERE hold equal, each in both orders."""
    joins = select.args.get("joins") or ()
    for sides in chain(_using_sides(joins), equalities.equal_sides(joins, select.args.get("where"))):
        if all(isinstance(side, exp.Column) for side in sides):
            yield from (sides, sides[::-1])


def _using_sides(joins: Iterable[exp.Expr]) -> Iterator[tuple[exp.Expr, exp.Expr]]:
    for join in joins:
        for column in join.args.get("using") or ():
            yield exp.column(column.name), exp.column(column.name, range_name(join.this))


def _groupings(aggregate: exp.Expr, select: exp.Select) -> list[_Columns]:
    window = aggregate.parent
    if isinstance(window, exp.Window):
        return [_plain_columns(window_clause(window, "partition_by", select) or [])]
    if "groupings" not in select.meta:  # A wide select may have hundreds of counts.
        select.meta["groupings"] = _grouping_sets(select)
    groupings: list[_Columns] = select.meta["groupings"]
    return groupings


def window_clause(window: exp.Window, clause: str, select: exp.Select) -> Any:
    """A window may build on a named one, and that on an earlier one."""
    for named in reversed(select.args.get("windows") or ()):
        if named.name.lower() == window.alias.lower() and not window.args.get(clause):
            window = named
    return window.args.get(clause)


def _grouping_sets(select: exp.Select) -> list[_Columns]:
    """A ROLLUP or a CUBE counts as its finest set."""
    group = select.args.get("group")
    if not group:
        return []
    sets = group.find(exp.GroupingSets)
    if sets:
        return [_grouped_columns([*group.expressions, each], select) for each in sets.expressions]
    # A query is valid only if each column that it selects is grouped. That covers GROUP BY ALL.
    return [[*_plain_columns(select.expressions), *_grouped_columns([group], select)]]


def _grouped_columns(items: list[exp.Expr], select: exp.Select) -> _Columns:
    return _plain_columns(each for item in _members(items) for each in _meant_by(item, select))


def _meant_by(item: exp.Expr, select: exp.Select) -> list[exp.Expr]:
    """GROUP BY may give a select item's position, or its alias, which hides a column of that name."""
    selected: list[exp.Expr] = select.expressions
    if item.is_int:
        position = item.to_py()
        follows_star = any(map(is_star, selected[:position]))
        return selected if follows_star else selected[position - 1 : position]
    if isinstance(item, exp.Column) and not item.table:
        return [each for each in selected if name_of(each).lower() == item.name.lower()] or [item]
    return [item]


def _plain_columns(items: Iterable[exp.Expr]) -> _Columns:
    return [each for each in _members(items) if isinstance(each, exp.Column | exp.Star)]


def _members(items: Iterable[exp.Expr]) -> Iterator[exp.Expr]:
    """Out of their brackets and lists."""
    return unwrapped(items, _KEEP_COLUMNS)


def _copies(columns: Iterable[exp.Expr], scope: Scope) -> set[ColumnRef]:
    return _copied_by(_value(column, scope) for column in columns)


def _copied_by(values: Iterable[Value]) -> set[ColumnRef]:
    """The stored columns, in lower case, that these are plain copies of."""
    sources = (source for value in values for source in value.all_sources())
    return {ColumnRef(source.column.table, source.column.path.lower()) for source in sources if source.use is COPIED}


def _value(column: exp.Expr, scope: Scope) -> Value:
    """Not by evaluating it: an unknown name is no gap here, and a star's REPLACE may hold the aggregate itself."""
    if not column.is_star:
        return scope.find(path_of(column)) or CLEAN
    star, whole = column, scope.row
    if isinstance(column, exp.Column):
        star, whole = column.this, scope.find([part.name for part in column.parts[:-1]]) or CLEAN
    changed = [*(star.args.get("except_") or ()), *(star.args.get("replace") or ())]
    names = {each.alias_or_name.lower() for each in changed}
    return record((each for each in whole.fields or () if each[0].lower() not in names), [whole])


def _counts_other_rows(
    aggregate: exp.Expr, select: exp.Select, grouping: _Columns, key: GroupedKey, scope: Scope
) -> bool:
    """Whether a table is joined to itself, and grouped by the key of one side to count many rows of the other."""
    counted = {_alias(column, scope) for column in aggregate.find_all(exp.Column)}
    if not select.args.get("joins") or "" in counted:
        return False
    sides = (_copies([exp.column(alias)], scope) for alias in counted)
    if not all(map(key.is_among, sides)):  # Such as an UNNEST of the grouped row's own array.
        return False
    # A join on the key of the counted side may pick one row of it.
    compared = chain.from_iterable(_equalities(select))
    own = (column for column in chain(grouping, compared) if _alias(column, scope) in ("", *counted))
    return not key.is_among(_copies(own, scope))


def _alias(column: exp.Expr, scope: Scope) -> str:
    """Of the item of the FROM clause that the column is from. Empty if its name does not say."""
    first = column.parts[0].name.lower() if isinstance(column, exp.Column) else ""
    return first if first in scope.ranges else ""
