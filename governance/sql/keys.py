"""Queries that pick from an array of keys and values by literal name, as queries on dfe-analytics events do.

A test of `key` says something about `value` only if both come from the same element, so elements are numbered.
"""

from collections.abc import Iterator

from sqlglot import exp

from governance.model import TableRef
from governance.sql.scopes import Context, Scope
from governance.sql.values import MIXED, UNBOUND, Source, Use, Value, as_struct

_MAX_ELEMENTS = 16
_ENTITY_COLUMNS = ("entity_table_name", "event_type")


def as_element(array: Value, context: Context) -> Value:
    """One element of an array."""
    if array.json:
        return array  # To number its elements would forget what it is the JSON of.
    if array.fields is None and any(source.element != UNBOUND for source in array.sources):
        return array  # Such as UNNEST(item.value), which still belongs to the item.
    if not (array.fields or array.open):
        return array
    return as_struct(_renumbered(array, context, UNBOUND))  # BigQuery has no arrays of arrays.


def as_another_read(row: Value, context: Context) -> Value:
    """A row of a CTE, whose elements are not those of any other read of it."""
    return _renumbered(row, context, UNBOUND + 1)


def mixed(value: Value) -> Value:
    """The value as taken from some other row or element."""
    return value.changed(lambda source: source._replace(element=MIXED))


def equality(one: exp.Expr, other: exp.Expr) -> exp.Expr | None:
    """The condition that these are equal, if it is one that could pick a key."""
    if all(isinstance(side, exp.Column | exp.Literal) for side in (one, other)):
        return exp.EQ(this=one.copy(), expression=other.copy())
    return None


def picked_by(condition: exp.Expr | None, value: Value, scope: Scope, only: Value | None = None) -> Value:
    """The value, given that the condition holds. With `only`, the condition binds just that part of the row."""
    for path, literals in _literal_tests(condition):
        tested = scope.find(path)
        keys = tested.sources if tested and tested.fields is None else frozenset()
        picked = {
            (key.element, key.column.table, key.column.path.lower().removesuffix("key") + "value")
            for key in keys
            if only is None or any(source.element == key.element for source in only.all_sources())
            if key.element > 0 and key.use is Use.COPIED and key.column.path.lower().endswith(".key")
        }
        if picked:
            value = _with_keys(value, picked, literals)
    return value


def of_entities(condition: exp.Expr | None, row: Value, alias: str) -> Value:
    """A table's row, given a condition that may name the entities or the event types that it is about."""
    for path, literals in _literal_tests(condition):
        is_own = [name.lower() for name in path[:-1]] in ([], [alias.lower()])
        if not is_own or path[-1].lower() not in _ENTITY_COLUMNS:
            continue
        tested = row.get(path[-1])
        if tested:
            names = frozenset(f"{path[-1].lower()}={literal}" for literal in literals)
            row = _with_entities(row, {source.column.table for source in tested.sources}, names)
    return row


def _with_keys(value: Value, picked: set[tuple[int, TableRef, str]], keys: frozenset[str]) -> Value:
    def narrow(source: Source) -> Source:
        if (source.element, source.column.table, source.column.path.lower()) not in picked:
            return source
        return source._replace(keys=keys if source.keys is None else keys & source.keys)

    return value.changed(narrow)


def _with_entities(row: Value, tables: set[TableRef], names: frozenset[str]) -> Value:
    def narrow(source: Source) -> Source:
        if source.column.table not in tables:
            return source
        return source._replace(entities=names.union(source.entities or ()))

    return row.changed(narrow)


def _renumbered(value: Value, context: Context, lowest: int) -> Value:
    old = sorted({source.element for source in value.all_sources() if source.element >= lowest})
    if not old:
        return value
    if len(old) > _MAX_ELEMENTS:  # Or they would double with each CTE that reads the one before it twice.
        return mixed(value)
    new = {element: next(context.elements) for element in old}
    return value.changed(lambda source: source._replace(element=new.get(source.element, source.element)))


def _literal_tests(condition: exp.Expr | None) -> Iterator[tuple[list[str], frozenset[str]]]:
    """Each `column = 'text'` or `column IN ('text', ...)` that must hold for the condition to."""
    pending = [condition] if condition else []
    while pending:
        node = pending.pop()
        if isinstance(node, exp.Where | exp.Paren | exp.And):
            pending += node.iter_expressions()
            continue
        test = _literal_test(node)
        if test:
            yield test


def _literal_test(node: exp.Expr) -> tuple[list[str], frozenset[str]] | None:
    if isinstance(node, exp.Or):
        tests = [_literal_test(each) for each in node.flatten()]
        known = [test for test in tests if test]
        if len(known) < len(tests) or any(path != known[0][0] for path, _ in known):
            return None
        return known[0][0], frozenset().union(*(literals for _, literals in known))
    if isinstance(node, exp.EQ):
        column, *options = sorted((node.this, node.expression), key=lambda side: not isinstance(side, exp.Column))
    elif isinstance(node, exp.In):
        column, options = node.this, node.expressions
    else:
        return None
    if isinstance(column, exp.Column) and options and all(option.is_string for option in options):
        return [part.name for part in column.parts], frozenset(option.name for option in options)
    return None
