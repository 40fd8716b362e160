"""The row that a pipe query gives, operator by operator."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from governance.sql import (
    equalities,
    flags,
    keys,
    literals,
    outer_joins,
    pivots,
    queries,
    ranks,
    row_tests,
    services,
    set_operations,
)
from governance.sql.pipe_syntax import INPUT, Operator
from governance.sql.scopes import Scope
from governance.sql.values import CLEAN, Untraceable, Value, record


def rows(node: exp.Expr, outer: Scope) -> Value:
    # Brackets around a pipe query keep its aliases for the operators that follow.
    chain = [(node, outer)]
    while "pipes" in chain[-1][0].this.unnest().args:
        inner = chain[-1][0].this.unnest()
        chain.append((inner, queries.with_ctes(inner, chain[-1][1])))
    table = _first_table(*chain[-1], _uses([each for pipeline, _ in chain for each in pipeline.args["pipes"]]))
    for pipeline, scope in reversed(chain):
        table.scope.outer = scope
        for operator in pipeline.args["pipes"]:
            table.apply(operator)
            outer.context.spend(table.columns.size)
    # Only the trace can tell these.
    node.meta["is_value_table"] = table.is_value
    node.meta["value_columns"] = table.value_columns
    own = outer.context.filters[id(node)] = row_tests.Filter(table.scope, node, before=table.filters)
    own.row = table.output()
    return own.row if outer.context.reads else flags.in_expression(node, own)


def _uses(operators: Sequence[exp.Expr]) -> outer_joins.Uses:
    """The expressions that give columns. Until there is a SELECT, every column is passed on."""
    kinds = {each.meta["operator"] for each in operators}
    making = (each for each in operators if each.meta["operator"] in (Operator.SELECT, Operator.EXTEND))
    passed_on = [] if Operator.SELECT in kinds else [exp.Star()]
    return outer_joins.Uses([*(item for each in making for item in each.expressions), *passed_on])


def _first_table(pipeline: exp.Expr, outer: Scope, uses: outer_joins.Uses) -> _Table:
    table = _Table(outer, uses)
    query, operators = pipeline.this, pipeline.args["pipes"]
    if not pipeline.args["starts_with_from"]:
        table.replace(queries.rows(query, outer), is_value=queries.is_value_table(query))
        table.filters = row_tests.of_query(query, outer)
        return table
    where = operators[0].args.get("where") if operators else None
    table.join(query.args["from_"].this, None, where)
    for join in query.args.get("joins") or ():
        table.join(join.this, join, where)
    return table


class _Table:
    """What one operator hands to the next.

    The row of a value table, such as an UNNEST, stays one column, though its fields can be named and * gives them.
    """

    def __init__(self, outer: Scope, uses: outer_joins.Uses) -> None:
        self.scope = outer.inner()
        self.uses = uses
        self.filters: Sequence[row_tests.Filter] = ()
        self.columns = record(())
        self.values: set[str] = set()
        """The names of those columns, in lower case. One that starts with a backtick is made up."""

    @property
    def is_value(self) -> bool:
        names = self.columns.names
        return len(names) == 1 and names[0] in self.values

    @property
    def value_columns(self) -> set[str]:
        if self.is_value:
            return set()
        return {_shown(name) for name in self.values}.union(*self.scope.value_columns.values())

    def output(self) -> Value:
        if self.is_value and self.columns.fields:
            return self.columns.fields[0][1]
        return _with_shown_names(self.columns)

    def apply(self, node: exp.Expr) -> None:
        scope = self.scope
        if node.meta["operator"] is not Operator.JOIN:
            services.note_calls(node, scope.row, scope)
        match node.meta["operator"]:
            case Operator.SELECT:
                self.replace(queries.selected(node, scope), is_value=queries.is_value_table(node))
            case Operator.EXTEND:
                self._set_columns(queries.beside(self.columns, queries.selected(node, scope)))
            case Operator.MODIFY:
                self._set_columns(queries.modified(self.columns, node.expressions[0], scope))
            case Operator.WHERE:
                self._narrow(node.args["where"], scope.row)
                self._match((), node.args["where"])
                self.filters = [row_tests.Filter(scope.as_it_stands(), node, before=self.filters)]
                self._set_columns(ranks.without_fixed(self.columns, node, scope))
            case Operator.JOIN:
                for join in node.args["joins"]:
                    self.join(join.this, join, None)
                services.note_calls(node, scope.row, scope)
            case Operator.SET_OPERATION:
                first = literals.Branch(self.output(), self.filters)
                row = set_operations.combined(node, first, self.scope.for_ctes(), are_values=self.is_value)
                self.replace(row, is_value=self.is_value)
                self.filters = [*self.filters, *row_tests.of_query(node, scope)]
            case Operator.FROM_ITEM:
                self._from_item(node.args["from_"].this)
            case Operator.AS:
                alias, value_columns = node.expressions[0].name, self.value_columns
                self.replace(self.output(), alias, is_value=self.is_value)
                scope.value_columns[alias.lower()] = value_columns
            case Operator.UNSEEN:
                pass  # Its calls are all that matters.
            case Operator.WITH:
                scope.outer = queries.with_ctes(node, scope.for_ctes())

    def replace(self, row: Value, alias: str = "", *, is_value: bool = False) -> None:
        """A new table, which the aliases so far do not name."""
        self.scope.ranges = {alias.lower(): row} if alias else {}
        self.scope.lengths = CLEAN
        self.scope.value_columns = {}
        self.values = set()
        self._set_columns(self._as_value(alias, row) if is_value else row)

    def join(self, item: exp.Expr, join: exp.Join | None, where: exp.Expr | None) -> None:
        if item.args.get("joins"):
            raise Untraceable("it has a kind of join that is not supported")
        conditions: queries.Conditions = []
        left = self.scope.row
        earlier = outer_joins.Side(list(self.scope.ranges), self.filters)
        alias, value, right = queries.named_item(item, self.scope, where, conditions)
        columns = right
        if queries.gives_values(item, self.scope):
            offset = (right.fields or ())[-1:] if item.args.get("offset") else ()
            columns = queries.beside(self._as_value(alias, value), record(offset))
        shared = queries.shared_columns(join, left, right) if join else []
        self._set_columns(queries.beside(self.columns, columns, shared))
        added = outer_joins.side_of(item, self.scope)
        if join:
            conditions += queries.conditions_of(join, right)
            self._match([join], where)
            self._set_columns(outer_joins.joined(self.columns, join, earlier, added, self.uses, self.scope))
        if not (join and join.side):
            before = [*self.filters, *added.filters]
            self.filters = [row_tests.Filter(self.scope.as_it_stands(), None, [join] if join else (), before=before)]
        for condition, side in conditions:
            self._narrow(condition, side)

    def _match(self, joins: Sequence[exp.Expr], where: exp.Expr | None) -> None:
        self._set_columns(equalities.matched(self.columns, joins, where, self.scope))

    def _as_value(self, alias: str, value: Value) -> Value:
        name = alias or f"`{len(self.values)}"
        self.values.add(name.lower())
        return record([(name, value)])

    def _set_columns(self, columns: Value) -> None:
        self.columns = columns
        row = queries.expanded(columns, self.values)
        self.scope.row = _with_shown_names(row) if self.values else row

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


def _with_shown_names(row: Value) -> Value:
    return record(((_shown(name), value) for name, value in row.fields or ()), [row])


def _shown(name: str) -> str:
    return "" if name.startswith("`") else name
