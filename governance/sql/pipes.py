"""The row that a pipe query gives, operator by operator."""

from collections.abc import Iterable

from sqlglot import exp

from governance.sql import expressions, keys, pivots, queries
from governance.sql.pipe_syntax import INPUT, Operator
from governance.sql.scopes import Scope
from governance.sql.values import CLEAN, Field, Untraceable, Value, record


def rows(node: exp.Expr, outer: Scope) -> Value:
    table = _Table(outer)
    operators = node.args["pipes"]
    if node.args["starts_with_from"]:
        source = node.this.args["from_"].this
        where = operators[0].args.get("where") if operators else None
        table.join(source, None, where)
        for join in node.this.args.get("joins") or ():
            table.join(join.this, join, where)
    else:
        table.replace(queries.rows(node.this, outer), is_value=queries.is_value_table(node.this))
    for operator in operators:
        table.apply(operator)
        outer.context.spend(table.columns.size)
    node.meta["is_value_table"] = table.is_value  # Which only the trace can tell.
    return table.output()


class _Table:
    """What one operator hands to the next.

    The row of a value table, such as an UNNEST, stays one column, though its fields can be named and * gives them.
    """

    def __init__(self, outer: Scope) -> None:
        self.scope = outer.inner()
        self.columns = record(())
        self.values: set[str] = set()
        """The names of those columns, in lower case. One that starts with a backtick is made up."""

    @property
    def is_value(self) -> bool:
        names = self.columns.names
        return len(names) == 1 and names[0] in self.values

    def output(self) -> Value:
        fields = self.columns.fields or ()
        if self.is_value:
            return fields[0][1]
        return record((("" if name.startswith("`") else name, value) for name, value in fields), [self.columns])

    def apply(self, node: exp.Expr) -> None:
        scope = self.scope
        match node.meta["operator"]:
            case Operator.SELECT:
                self.replace(queries.selected(node, scope), is_value=queries.is_value_table(node))
            case Operator.AGGREGATE:
                self.replace(record(map(self._grouped, node.expressions)))
            case Operator.EXTEND:
                self._set_columns(queries.beside(self.columns, queries.selected(node, scope)))
            case Operator.MODIFY:
                self._modify(node.expressions[0])
            case Operator.WHERE:
                self._narrow(node.args["where"], scope.row)
            case Operator.JOIN:
                for join in node.args["joins"]:
                    self.join(join.this, join, None)
            case Operator.SET_OPERATION:
                row = queries.combined(node, self.output(), self.scope.for_ctes(), are_values=self.is_value)
                self.replace(row, is_value=self.is_value)
            case Operator.FROM_ITEM:
                self._from_item(node.args["from_"].this)
            case Operator.AS:
                self.replace(self.output(), node.expressions[0].name, is_value=self.is_value)
            case Operator.WITH:
                scope.outer = queries.with_ctes(node, scope.for_ctes())

    def replace(self, row: Value, alias: str = "", *, is_value: bool = False) -> None:
        """A new table, which the aliases so far do not name."""
        self.scope.ranges = {alias.lower(): row} if alias else {}
        self.scope.lengths = CLEAN
        self.values = set()
        self._set_columns(self._as_value(alias, row) if is_value else row)

    def join(self, item: exp.Expr, join: exp.Join | None, where: exp.Expr | None) -> None:
        if item.args.get("joins"):
            raise Untraceable("it has a kind of join that is not supported")
        conditions: queries.Conditions = []
        left = self.scope.row
        alias, value, right = queries.named_item(item, self.scope, where, conditions)
        columns = right
        if queries.gives_values(item, self.scope):
            offset = (right.fields or ())[-1:] if item.args.get("offset") else ()
            columns = queries.beside(self._as_value(alias, value), record(offset))
        shared = queries.shared_columns(join, left, right) if join else []
        self._set_columns(queries.beside(self.columns, columns, shared))
        if join and join.args.get("on") and join.side in ("", "LEFT"):
            conditions.append((join.args["on"], right))
        for condition, side in conditions:
            self._narrow(condition, side)

    def _as_value(self, alias: str, value: Value) -> Value:
        name = alias or f"`{len(self.values)}"
        self.values.add(name.lower())
        return record([(name, value)])

    def _set_columns(self, columns: Value) -> None:
        self.columns = self.scope.row = columns
        if not self.values:
            return
        fields: list[Field] = []
        rests = [columns]
        for name, value in columns.fields or ():
            is_value = name.lower() in self.values
            if is_value and value.fields is not None:
                fields += value.fields
            else:
                fields.append(("" if name.startswith("`") else name, value))
            if is_value:
                rests.append(value)
        self.scope.row = record(fields, rests)

    def _grouped(self, item: exp.Expr) -> Field:
        """GROUP BY 1 means the first column of the input."""
        if not item.unalias().is_int:
            return expressions.name_of(item), expressions.evaluate(item, self.scope)
        if self.columns.open:
            raise Untraceable("it groups by the position of a column in a table whose columns are not known")
        name, value = (self.columns.fields or ())[int(item.unalias().name) - 1]
        return item.alias or name, value

    def _modify(self, star: exp.Expr) -> None:
        columns = queries.modified(self.columns, star, self.scope)
        renamed = [each.this for each in star.args.get("rename") or ()]
        dropped = star.args.get("except_") or ()
        self._forget(each.name for each in (*renamed, *dropped))
        self._forget(each.alias for each in star.args.get("replace") or ())
        self._set_columns(columns)

    def _forget(self, names: Iterable[str]) -> None:
        """An alias goes with the column of the same name."""
        for name in names:
            self.scope.ranges.pop(name.lower(), None)
            self.values.discard(name.lower())

    def _narrow(self, condition: exp.Expr, side: Value) -> None:
        scope = self.scope
        columns = keys.picked_by(condition, self.columns, scope, only=side)
        scope.ranges = {name: keys.picked_by(condition, row, scope, only=side) for name, row in scope.ranges.items()}
        self._set_columns(columns)

    def _from_item(self, item: exp.Expr) -> None:
        if item.name == INPUT:
            (pivot,) = item.args["pivots"]
            row = self.scope.row if self.is_value else self.output()
            self.replace(pivots.pivoted(pivot, row, self.scope), pivot.alias)
            return
        source = self.scope.for_ctes()
        source.ctes[INPUT] = self.output()
        alias, value, _ = queries.named_item(item, source.inner(), None, [])
        self.replace(value, alias)
