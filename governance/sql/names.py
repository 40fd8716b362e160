"""What an expression is called, and what it names, by its syntax alone."""

from collections.abc import Iterable, Iterator

from sqlglot import exp

PSEUDO_COLUMNS = frozenset({"_table_suffix", "_partitiontime", "_partitiondate", "_file_name"})
"""A star does not give them."""

_MAY_BE_STAR = frozenset({exp.Star, exp.Column, exp.Dot})


def is_star(node: exp.Expr) -> bool:
    return type(node) in _MAY_BE_STAR and node.is_star


def unwrapped(nodes: Iterable[exp.Expr | None], wrappers: tuple[type[exp.Expr], ...]) -> Iterator[exp.Expr]:
    """What is inside these kinds of node, at any depth. A loop, because a long chain of operators is a deep tree."""
    pending = list(filter(None, nodes))
    while pending:
        node = pending.pop()
        if isinstance(node, wrappers):
            pending += node.iter_expressions()
        else:
            yield node


def name_of(node: exp.Expr) -> str:
    """The name that BigQuery gives a select item or a field."""
    if type(node) is exp.Alias:
        return node.alias
    while isinstance(node, exp.Paren):
        node = node.this
    if isinstance(node, exp.Dot):
        return node.expression.name if isinstance(node.expression, exp.Identifier) else ""
    return node.name if isinstance(node, exp.Column | exp.PropertyEQ) else ""


def alias_of(item: exp.Expr) -> str:
    """Of an item of a FROM clause. Empty if it has none."""
    if isinstance(item, exp.Unnest):
        return next(iter(item.alias_column_names), "")
    if isinstance(item, exp.Table):
        return item.alias or item.parts[-1].name
    return item.alias


def range_name(item: exp.Expr) -> str:
    """Its alias in lower case, after any PIVOT. One that has none gets a name that no query can spell."""
    aliases = [alias_of(item), *(pivot.alias for pivot in item.args.get("pivots") or ())]
    return next(filter(None, reversed(aliases)), f"`{id(item)}").lower()


def lower_path_of(column: exp.Expr) -> tuple[str, ...]:
    return tuple(map(str.lower, path_of(column)))


def path_of(column: exp.Expr) -> list[str]:
    """Much quicker than sqlglot's own `parts`."""
    parts = column.args
    name, table = parts["this"].args["this"], parts.get("table")
    if table is None:
        return [name]
    if parts.get("db") is None:
        return [table.args["this"], name]
    return [part.args["this"] for part in map(parts.get, ("catalog", "db", "table", "this")) if part is not None]
