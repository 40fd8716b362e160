"""Which of its tables' columns a statement reads.

Tests hold the product's lineage against this, so the two share no code. A column that a view or subquery selects is
not read unless something then uses it.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from sqlglot import exp

from governance.sandbox.protocol import Json

_SHAPE = "sandbox_shape"
_NOT_CLAUSES = ("with_", "this", "expression", "expressions", "from_", "joins", "alias", "pivots")


@dataclass(frozen=True)
class Shape:
    """A value or a row. An array has the shape of its elements."""

    needs: frozenset[str] = frozenset()
    """The columns that any use of it reads. For a query's row, those that decide which rows there are."""
    members: tuple[tuple[str, Shape], ...] = ()

    @property
    def reads(self) -> frozenset[str]:
        """The columns that are read when it is used whole."""
        return self.needs.union(*(member.reads for _, member in self.members))

    def has(self, name: str) -> bool:
        return any(name == held for held, _ in self.members)

    def member(self, name: str) -> Shape:
        found = [member for held, member in self.members if held == name]
        member = found[0] if len(found) == 1 else Shape(_reads(found))
        return member.needing(self.needs)

    def needing(self, columns: frozenset[str]) -> Shape:
        return replace(self, needs=self.needs | columns)


@dataclass
class _Names:
    """What one level of a query can name."""

    outer: _Names | None = None
    ctes: dict[str, Shape] = field(default_factory=dict)
    sources: list[tuple[str, Shape]] = field(default_factory=list)
    join_keys: list[str] = field(default_factory=list)
    """The columns of USING."""

    def inner(self, *sources: tuple[str, Shape]) -> _Names:
        return _Names(self, dict(self.ctes), list(sources))

    @property
    def row(self) -> Shape:
        """What * stands for."""
        columns = [column for alias, source in self.sources for column in source.members or [(alias, source)]]
        keys = [(name, Shape()) for name in dict.fromkeys(self.join_keys)]
        return Shape(members=(*keys, *(column for column in columns if column[0] not in self.join_keys)))

    def find(self, name: str) -> Shape:
        for level in (Shape(members=tuple(self.sources)), self.row):
            if level.has(name):
                return level.member(name)
        return self.outer.find(name) if self.outer else Shape()


def mark_table(node: exp.Expr, table: str, fields: list[Json]) -> None:
    """Say that the node stands for a table's rows."""
    node.meta[_SHAPE] = _record(table, fields)


def columns_read(statement: exp.Expr) -> frozenset[str]:
    """The leaves of marked tables that a query or DML reads, each as the table's name, a dot and a lower-case path."""
    names = _with_ctes(statement, _Names())
    if isinstance(statement, exp.Insert):
        return _value(statement.expression, names).reads
    if isinstance(statement, exp.Update | exp.Delete | exp.Merge):
        return _change(statement, names)
    return _query(statement, names).reads


def _record(path: str, fields: list[Json]) -> Shape:
    if not fields:
        return Shape(frozenset([path]))
    named = {each["name"].lower(): each.get("fields", []) for each in fields}
    return Shape(members=tuple((name, _record(f"{path}.{name}", inner)) for name, inner in named.items()))


def _reads(shapes: Iterable[Shape]) -> frozenset[str]:
    return frozenset().union(*(shape.reads for shape in shapes))


def _with_ctes(node: exp.Expr, outer: _Names) -> _Names:
    names = outer.inner()
    clause = node.args.get("with_")
    if not clause:
        return names
    for cte in clause.expressions:
        row = _query(cte.this, names)
        # A recursive query can pass a value from any column to any other.
        names.ctes[cte.alias.lower()] = row.needing(row.reads) if clause.args.get("recursive") else row
    return names


def _query(node: exp.Expr, outer: _Names) -> Shape:
    if _SHAPE in node.meta:
        marked: Shape = node.meta[_SHAPE]
        return marked
    names = _with_ctes(node, outer)
    if isinstance(node, exp.Select):
        row = _select(node, names)
    elif isinstance(node, exp.SetOperation):
        row = _set_operation(node, names)
    elif isinstance(node, exp.Subquery):
        row = _query(node.this, names)
    else:
        return names.ctes.get(node.name.lower(), Shape())
    for clause in node.iter_expressions():
        if clause.arg_key not in _NOT_CLAUSES:
            row = row.needing(_clause(clause, row, names))
    return row


def _select(node: exp.Select, names: _Names) -> Shape:
    needs = _add_sources([node.args.get("from_"), *node.args.get("joins", [])], names)
    members: list[tuple[str, Shape]] = []
    for selected in node.expressions:
        if isinstance(selected, exp.Star | exp.Column | exp.Dot) and selected.is_star:
            expanded = _star(selected, names)
            needs |= expanded.needs
            members += expanded.members
        else:
            members.append((selected.output_name.lower(), _value(selected, names)))
    row = Shape(needs, tuple(members))
    return row.needing(row.reads) if node.args.get("kind") == "VALUE" else row


def _clause(clause: exp.Expr, row: Shape, names: _Names) -> frozenset[str]:
    if isinstance(clause, exp.Distinct) or clause.args.get("all"):
        return row.reads
    if isinstance(clause, exp.Where | exp.Window):
        return _value(clause, names).reads
    # The other clauses also see what is selected, by name or by position.
    keys = [key.this if isinstance(key, exp.Ordered) else key for key in clause.expressions]
    positions = {int(key.name) for key in keys if key.is_int}
    numbered = [member for position, (_, member) in enumerate(row.members, 1) if position in positions]
    return _reads([*numbered, _value(clause, names.inner(*row.members))])


def _set_operation(node: exp.SetOperation, names: _Names) -> Shape:
    row = _stacked(_query(node.this, names), _query(node.expression, names))
    compares_rows = node.args.get("distinct") or not isinstance(node, exp.Union)
    return row.needing(row.reads) if compares_rows or node.args.get("by_name") else row


def _stacked(top: Shape, bottom: Shape) -> Shape:
    if len(top.members) != len(bottom.members):
        return top.needing(bottom.reads)
    pairs = zip(top.members, bottom.members, strict=True)
    return Shape(top.needs | bottom.needs, tuple((name, _stacked(above, below)) for (name, above), (_, below) in pairs))


def _star(node: exp.Expr, names: _Names) -> Shape:
    if isinstance(node, exp.Column):
        star, row = node.this, _path(node.parts[:-1], names)
    elif isinstance(node, exp.Dot):
        star, row = node.expression, _value(node.this, names)
    else:
        star, row = node, names.row
    dropped = {each.name.lower() for each in star.args.get("except_") or []}
    replaced = {each.alias.lower(): _value(each, names) for each in star.args.get("replace") or []}
    kept = [(name, replaced.get(name, member)) for name, member in row.members if name not in dropped]
    return Shape(row.needs, tuple(kept))


def _add_sources(nodes: Iterable[exp.Expr | None], names: _Names) -> frozenset[str]:
    """Put what a FROM clause lists in scope, and return the columns that decide which rows it has."""
    needs: frozenset[str] = frozenset()
    for node in filter(None, nodes):
        is_bracketed_join = (
            isinstance(node, exp.Subquery) and not isinstance(node.this, exp.Select) and node.this.args.get("joins")
        )
        if isinstance(node, exp.From | exp.Join) or is_bracketed_join:
            needs |= _add_sources([node.this], names)
        else:
            needs |= _add_source(node, names)
        needs |= _add_sources(node.args.get("joins") or [], names)
        if isinstance(node, exp.Join):
            keys = [key.name.lower() for key in node.args.get("using") or []]
            needs |= _reads(source.member(key) for key in keys for _, source in names.sources)
            needs |= _value(node.args.get("on"), names).reads
            names.join_keys += keys
    return needs


def _add_source(node: exp.Expr, names: _Names) -> frozenset[str]:
    alias = node.alias_or_name.lower()
    listed = [name.lower() for name in node.alias_column_names]
    if isinstance(node, exp.Unnest):
        row = _value(node.expressions[0], names)
        alias = "".join(listed)
    else:
        # Only UNNEST sees the sources before it.
        row = _query(node, replace(names, sources=[], join_keys=[]))
        if listed:
            row = replace(row, members=tuple(zip(listed, (member for _, member in row.members), strict=False)))
    for pivot in node.args.get("pivots") or []:
        # PIVOT groups by every column that it does not name.
        used = _value(pivot, names.inner((alias, row))) if pivot.args.get("unpivot") else row
        row = row.needing(used.reads)
        alias = pivot.alias.lower() or alias
    names.sources.append((alias, row))
    if node.args.get("offset") and isinstance(node, exp.Unnest):
        names.sources.append((node.text("offset").lower(), Shape()))
    return row.needs


def _value(node: exp.Expr | None, names: _Names) -> Shape:
    match node:
        case None:
            return Shape()
        case exp.Column():
            return _path(node.parts, names)
        case exp.Alias() | exp.Paren():
            return _value(node.this, names)
        case exp.Dot() if isinstance(node.expression, exp.Identifier):
            return _value(node.this, names).member(node.name.lower())
        case exp.Bracket():
            return _value(node.this, names).needing(_reads(_value(each, names) for each in node.expressions))
        case exp.Anonymous(name="struct_update") if not isinstance(node.expressions[0], exp.Anonymous):
            # The sandbox's own way to set a field, which reads nothing of the record that it goes into.
            return _value(node.expressions[1], names)
        case exp.Exists():
            return Shape(_query(node.this, names).needs)
        case exp.Query():
            return Shape(_query(node, names).reads)
    return Shape(_reads(_value(part, names) for part in node.iter_expressions()))


def _path(parts: Iterable[exp.Expr], names: _Names) -> Shape:
    first, *rest = (part.name.lower() for part in parts)
    shape = names.find(first)
    for name in rest:
        shape = shape.member(name)
    return shape


def _change(statement: exp.Expr, names: _Names) -> frozenset[str]:
    """A column that is only written is not read."""
    sources = [statement.this, statement.args.get("from_"), statement.args.get("using") or None]
    needs = _add_sources(sources, names)
    conditions = [statement.args.get("where"), statement.args.get("on")]
    conditions += (when.args.get("condition") for when in statement.find_all(exp.When))
    values = [assignment.expression for update in statement.find_all(exp.Update) for assignment in update.expressions]
    needs |= _reads(_value(each, names) for each in [*conditions, *values])
    # MERGE inserts from its source alone, and INSERT ROW takes all of it.
    source = replace(names, sources=names.sources[1:])
    for insert in statement.find_all(exp.Insert):
        needs |= (_value(insert.expression, source) if insert.expression else source.row).reads
    return needs
