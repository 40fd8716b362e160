"""PIVOT, UNPIVOT and MATCH_RECOGNIZE."""

from functools import reduce

from sqlglot import exp

from governance.sql import counts, expressions, groups, keys
from governance.sql.names import name_of
from governance.sql.rewrites import MATCH_RECOGNIZE
from governance.sql.scopes import Scope
from governance.sql.values import CLEAN, Field, Untraceable, Value, as_computed, as_condition, merge, record

CLASSIFIER = "`classifier"
"""The name, in a scope, of what CLASSIFIER() gives."""


def pivoted(pivot: exp.Pivot, row: Value, scope: Scope) -> Value:
    """`scope` has the columns of the row, and its aliases."""
    clauses = pivot.args.get("fields") or []
    if len(clauses) != 1 or not isinstance(clauses[0], exp.In):
        raise Untraceable("it has a kind of PIVOT that is not supported")
    if pivot.expressions[0].name == MATCH_RECOGNIZE:
        return _matched(pivot.expressions[0], row, scope)
    clause = clauses[0]
    is_unpivot = pivot.args.get("unpivot")
    read = clause.expressions if is_unpivot else [*pivot.expressions, clause.this]
    # A column leaves the row only if it is read whole. To read one of its fields keeps it.
    columns = [column for each in read for column in each.find_all(exp.Column)]
    used = {column.name.lower() for column in columns if not column.table or column.table.lower() in scope.ranges}
    kept = [each for each in row.fields or () if each[0].lower() not in used]
    added = _unpivoted(pivot, clause, scope) if is_unpivot else _pivoted(pivot, clause, record(kept), scope)
    return keys.mixed(record([*kept, *added], [row]))


def _matched(call: exp.Expr, row: Value, outer: Scope) -> Value:
    columns, conditions = call.expressions
    symbols = {name_of(each).lower(): row for each in conditions.expressions}
    scope = Scope(outer.context, outer.outer, ranges=outer.ranges | symbols, row=outer.row)
    scope.ranges[CLASSIFIER] = as_condition([expressions.evaluate(conditions, scope)])
    return keys.mixed(expressions.evaluate(columns, scope))


def _pivoted(pivot: exp.Pivot, clause: exp.In, kept: Value, scope: Scope) -> list[Field]:
    fields = []
    # It chooses the column that a value goes to, as the condition does in MAX(IF(...)).
    choice = as_condition([expressions.evaluate(clause.this, scope)])
    test_of_one_row = groups.of_one_row(choice, groups.keys_in(kept, scope))
    for option in clause.expressions:
        condition = keys.equality(clause.this, _bare(option))
        for aggregate in pivot.expressions:
            value = keys.picked_by(condition, expressions.evaluate(aggregate, scope), scope)
            decider = test_of_one_row if counts.is_count(aggregate.unalias(), scope) else choice
            if decider.sources:
                value = merge(value.changed(as_computed), decider)
            fields.append((_column_name(aggregate.alias, option), value))
    return fields


def _column_name(prefix: str, option: exp.Expr) -> str:
    if isinstance(option, exp.PivotAlias):
        name = option.alias
    elif isinstance(option, exp.Literal | exp.Column):
        name = option.name.replace(".", "_point_") if option.is_number else option.name
    elif isinstance(option, exp.Neg) and option.is_number:
        name = "minus_" + option.this.name.replace(".", "_point_")
    elif isinstance(option, exp.Null | exp.Boolean):
        name = option.sql()
    elif isinstance(option, exp.Cast) and option.is_type("date") and option.this.is_string:
        name = option.this.name.replace("-", "_")
    else:
        raise Untraceable("a PIVOT value needs an alias, to tell the name of its column")
    return f"{prefix}_{name}" if prefix or name[:1].isdigit() else name


def _unpivoted(pivot: exp.Pivot, clause: exp.In, scope: Scope) -> list[Field]:
    names = [each.name for group in pivot.expressions for each in _members(group)]
    groups = [_members(_bare(option)) for option in clause.expressions]
    if any(len(group) != len(names) for group in groups):
        raise Untraceable("the columns of an UNPIVOT cannot be lined up")
    fields = [
        (name, reduce(merge, (expressions.evaluate(group[index], scope) for group in groups), CLEAN))
        for index, name in enumerate(names)
    ]
    return [*fields, (clause.this.name, CLEAN)]


def _bare(option: exp.Expr) -> exp.Expr:
    return option.this if isinstance(option, exp.PivotAlias) else option


def _members(node: exp.Expr) -> list[exp.Expr]:
    return node.expressions if isinstance(node, exp.Tuple) else [node.unnest()]
