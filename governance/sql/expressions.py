"""The value of an expression. Whatever has no rule here is computed from everything in it."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

from sqlglot import exp

from governance.sql import (
    counts,
    flags,
    functions,
    json_values,
    keys,
    pivots,
    positions,
    queries,
    ranks,
    reads,
    untraced,
)
from governance.sql.gaps import with_sources
from governance.sql.mentions import UNPARSED
from governance.sql.names import PSEUDO_COLUMNS, is_star, name_of, path_of
from governance.sql.patterns import only_tidies
from governance.sql.rewrites import WITH_EXPRESSION
from governance.sql.scopes import Scope
from governance.sql.values import (
    CLEAN,
    Unbounded,
    Untraceable,
    Value,
    as_array,
    as_computed,
    as_condition,
    as_converted,
    as_hash,
    as_struct,
    computed,
    converted,
    merge,
    record,
    shaped_like,
)

HASHES = (exp.MD5, exp.MD5Digest, exp.FarmFingerprint, exp.SHA, exp.SHA1Digest, exp.SHA2, exp.SHA2Digest)
# Words that the parser takes for columns, though no schema lists them.
_NOT_COLUMNS = PSEUDO_COLUMNS.union(
    {"default", "date", "time", "datetime"}
    | {"microsecond", "millisecond", "second", "minute", "hour", "day", "dayofweek", "dayofyear"}
    | {"week", "isoweek", "month", "quarter", "year", "isoyear"}
    | {"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}
)


def evaluate(node: exp.Expr | None, scope: Scope) -> Value:
    if type(node) is exp.Alias:
        node = node.this
    if node is None or type(node) is exp.Literal:
        return CLEAN
    if type(node) is exp.Column and type(node.this) is exp.Identifier:
        return named(path_of(node), scope)  # Most expressions, quickly.
    value = scope.deeper(_traced, node)
    scope.context.spend(value.size + len(value.sources))
    return value


def named(path: list[str], scope: Scope) -> Value:
    value = scope.find(path) or _not_found(path, scope)
    if scope.matched_names:
        value = merge(value, scope.matched_names.get(tuple(map(str.lower, path)), CLEAN))
    scope.context.spend(value.size + len(value.sources))
    return value


def _traced(node: exp.Expr, scope: Scope) -> Value:
    if scope.context.reads and not reads.is_structural(node):
        return reads.all_in(node, scope)
    try:
        return _RULES.get(type(node), _anything)(node, scope)
    except Unbounded:
        raise
    except Untraceable as error:
        if is_star(node):
            raise  # Its columns would lose their names.
        return untraced.reach(node, str(error), scope)


def find(path: list[str], scope: Scope) -> Value:
    return scope.find(path) or _not_found(path, scope)


def _not_found(path: list[str], scope: Scope) -> Value:
    if path[-1].lower() not in _NOT_COLUMNS:
        scope.context.note_gap(f'"{".".join(path)}" is in none of the tables that it reads', needs_schema=True)
    return CLEAN


def shape_of(kind: exp.Expr | None) -> Value:
    """An empty value of a type."""
    if isinstance(kind, exp.ColumnDef):
        return shape_of(kind.args.get("kind"))
    if isinstance(kind, exp.DataType) and kind.this is exp.DataType.Type.ARRAY and kind.expressions:
        return shape_of(kind.expressions[0])
    if isinstance(kind, exp.DataType) and kind.this is exp.DataType.Type.STRUCT:
        return record(
            (each.name if isinstance(each, exp.ColumnDef) else "", shape_of(each)) for each in kind.expressions
        )
    return CLEAN


def hashed(node: exp.Expr, scope: Scope) -> Value:
    return as_hash(_anything(node, scope))


def _anything(node: exp.Expr, scope: Scope) -> Value:
    # A loop, because a long chain of operators is a deep tree.
    parts, pending = [], [node]
    while pending:
        each = pending.pop()
        if type(each) in _RULES and each is not node:
            parts.append(evaluate(each, scope))
        else:
            pending += each.iter_expressions()
    return computed(parts, open=any(part.open or part.fields for part in parts))


def _nothing(node: exp.Expr, scope: Scope) -> Value:
    return CLEAN


def _inside(node: exp.Expr, scope: Scope) -> Value:
    """Its operand, less any ordering, limit or alias around it."""
    return evaluate(node.this, scope)


def _column(node: exp.Column, scope: Scope) -> Value:
    if isinstance(node.this, exp.Star):
        return queries.star(node, scope)
    return _anything(node, scope)


def is_json_call(node: exp.Expr) -> bool:
    """The backtick kept it from the parser's own rule."""
    return type(node) is exp.Anonymous and node.name.startswith("`") and node.name[1:] in json_values.RULES


def _call(node: exp.Anonymous, scope: Scope) -> Value:
    name = node.name
    if name == UNPARSED:
        return untraced.reach(node, node.expressions[0].name, scope)
    if name == WITH_EXPRESSION:
        return _with(node, scope)
    if is_json_call(node):
        return json_values.result(name[1:], node, scope)
    if name.upper() == "ERROR":
        return CLEAN  # It never gives a value.
    if name.upper() == "CLASSIFIER":
        return scope.find([pivots.CLASSIFIER]) or CLEAN
    return functions.result(name, node, scope)


def _with(node: exp.Anonymous, scope: Scope) -> Value:
    *variables, result = node.expressions
    inner = scope.inner()
    inner.lengths = scope.lengths
    for variable in variables:
        inner.ranges[variable.this.name.lower()] = evaluate(variable.expression, inner)
    return evaluate(result, inner)


def _count(node: exp.Expr, scope: Scope) -> Value:
    return counts.result(node, scope) if counts.is_count(node, scope) else _anything(node, scope)


def _array_length(node: exp.ArraySize, scope: Scope) -> Value:
    array = node.this
    if isinstance(array, exp.Column) and isinstance(array.this, exp.Identifier):
        return counts.length_of(scope.find(path_of(array)) or CLEAN)  # An unknown array is no gap here.
    return counts.length_of(evaluate(array, scope))


def _generated_array(node: exp.Expr, scope: Scope) -> Value:
    return counts.as_length(_anything(node, scope))


def _null_if(node: exp.Nullif, scope: Scope) -> Value:
    return _either([evaluate(node.this, scope)], [evaluate(node.expression, scope)])


def _dot(node: exp.Dot, scope: Scope) -> Value:
    member = node.expression
    if isinstance(member, exp.Star):
        return queries.star(node, scope)
    if not isinstance(member, exp.Identifier):
        return functions.result(_function_name(node), member, scope)
    if _is_error_message(node):
        context = scope.context
        return untraced.of(context.table_rows.values(), "an error's message can quote any value that is read", context)
    whole = evaluate(node.this, scope)
    return whole.get(member.name) or computed([whole], open=True)


def _function_name(call: exp.Dot) -> str:
    """With its dataset or namespace."""
    prefix = [each for each in call.this.walk(bfs=False) if not isinstance(each, exp.Dot)]
    if not all(isinstance(each, exp.Identifier) for each in prefix):
        raise Untraceable("it has a kind of function call that is not supported")
    return ".".join(each.name for each in (*prefix, call.expression))


def _is_error_message(node: exp.Dot) -> bool:
    """Whether it is @@error.message. The parser gives one Parameter for each @."""
    variable = node.this.this if isinstance(node.this, exp.Parameter) else None
    return isinstance(variable, exp.Parameter) and variable.name.lower() == "error" and node.name.lower() == "message"


def _current_time(node: exp.Func, scope: Scope) -> Value:
    """A column or an alias named like CURRENT_DATE hides the function."""
    name = node.sql_name()
    return find([name], scope) if scope.has_column(name) or scope.has_record(name) else _anything(node, scope)


def _misread_name(node: exp.Expr, scope: Scope) -> Value:
    raise Unbounded("it has a name that the parser takes for an operator")


def _approx_top_count(node: exp.ApproxTopK, scope: Scope) -> Value:
    return record([("value", _by_order(node, scope)), ("count", CLEAN)])


def _approx_top_sum(node: exp.ApproxTopSum, scope: Scope) -> Value:
    return record([("value", _by_order(node, scope)), ("sum", computed([evaluate(node.expression, scope)]))])


def _concatenated(node: exp.DPipe, scope: Scope) -> Value:
    return _either([evaluate(each, scope) for each in node.flatten(unnest=False)]).changed(as_computed)


def _is(node: exp.Is, scope: Scope) -> Value:
    return flags.of_null_test(node.this, scope) if isinstance(node.expression, exp.Null) else _anything(node, scope)


def _struct(node: exp.Expr, scope: Scope) -> Value:
    has_names = isinstance(node, exp.Struct)
    fields = ((name_of(each) if has_names else "", evaluate(each, scope)) for each in node.expressions)
    return as_struct(record(fields))


def _named(node: exp.Expr, scope: Scope) -> Value:
    return evaluate(node.expression, scope)


def _cast(node: exp.Cast, scope: Scope) -> Value:
    value = evaluate(node.this, scope)
    shape = shape_of(node.args.get("to"))
    if shape.fields is not None:
        shaped = shaped_like(value, shape)
        return as_struct(shaped) if node.is_type("struct") else shaped
    options = filter(None, map(node.args.get, ("format", "default")))
    return converted(value, [evaluate(each, scope) for each in options])


def _tidied(node: exp.Expr, scope: Scope) -> Value:
    value = evaluate(node.this, scope)
    others = [evaluate(each, scope) for each in node.iter_expressions() if each is not node.this]
    return converted(value, others, open=value.open or bool(value.fields))


def _regexp_replace(node: exp.RegexpReplace, scope: Scope) -> Value:
    pattern = node.expression
    is_tidying = isinstance(pattern, exp.Literal | exp.RawString) and only_tidies(pattern.name)
    return _tidied(node, scope) if is_tidying else _anything(node, scope)


def _either(values: Iterable[Value], deciders: Sequence[Value] = ()) -> Value:
    """One of these values, chosen by those. A record keeps its fields apart."""
    value = reduce(merge, values, CLEAN)
    choice = as_condition(deciders) if deciders else CLEAN
    if choice.sources:
        return merge(value.changed(as_converted), choice)
    return value if value.fields else converted(value, open=value.open)


def _operands(node: exp.Expr, scope: Scope) -> Value:
    return _either(evaluate(each, scope) for each in node.iter_expressions())


def _array(node: exp.Array, scope: Scope) -> Value:
    items = node.expressions
    if len(items) == 1 and isinstance(items[0], exp.Query):
        return as_array(_either([evaluate(items[0], scope)]))
    return _gathered(node, scope).changed(as_computed)


def _gathered(node: exp.Expr, scope: Scope) -> Value:
    return as_array(_operands(node, scope))


def _branches(node: exp.If | exp.Case, scope: Scope) -> Value:
    if isinstance(node, exp.Case):
        subject, branches, otherwise = node.this, node.args["ifs"], node.args.get("default")
    else:
        subject, branches, otherwise = None, [node], node.args.get("false")
    values = []
    deciders = [evaluate(subject, scope)]
    for branch in branches:
        condition = keys.equality(subject, branch.this) if subject else branch.this
        values.append(keys.picked_by(condition, evaluate(branch.args.get("true"), scope), scope))
        deciders.append(evaluate(branch.this, scope))
    values.append(evaluate(otherwise, scope))
    return _either(values, deciders)


def _one_of_many(node: exp.Expr, scope: Scope) -> Value:
    """An element of an array, or the value in some row. The other arguments say which."""
    default = node.args.get("default")
    others = [
        evaluate(each, scope) for each in node.iter_expressions() if each is not node.this and each is not default
    ]
    return _chosen([evaluate(node.this, scope), evaluate(default, scope)], others)


def _chosen(values: Iterable[Value], deciders: Sequence[Value] = ()) -> Value:
    """As `_either`, but from another row or element than the query is at."""
    value = _either(values, deciders)
    return keys.mixed(value) if value.fields else value


def _subscript(node: exp.Bracket, scope: Scope) -> Value:
    index = node.expressions[0]
    whole = evaluate(node.this, scope)
    if index.is_string:
        member = whole.get(index.name) if whole.json else None
        return member or computed([whole], open=whole.open)
    position = positions.position_of(node)
    if whole.is_struct:
        return positions.field_at(position, whole)
    if position is None:
        return _chosen([whole], [evaluate(each, scope) for each in node.expressions])
    element = whole if whole.json else _chosen([whole])
    is_array = isinstance(node.this.unnest(), exp.Array | exp.ArrayAgg)
    return positions.or_field_at(position, element, is_array=is_array)


def _by_order(node: exp.Expr, scope: Scope) -> Value:
    return keys.mixed(_either([evaluate(node.this, scope)]))


def _window(node: exp.Window, scope: Scope) -> Value:
    value = keys.mixed(evaluate(node.this, scope))
    return merge(value, ranks.of_window(node, scope)) if isinstance(node.this, ranks.BANDS) else value


def _subquery(node: exp.Expr, scope: Scope) -> Value:
    context = scope.context
    with context.looking_up():
        row = queries.rows(node, scope)
        row = with_sources(row, context.row_counts)  # Its rows become one value, which can hold their number.
    if queries.is_value_table(node):
        return as_struct(row) if node.unnest().args.get("kind") == "STRUCT" else row
    if row.fields and len(row.fields) == 1 and not row.open:
        return row.fields[0][1]
    return computed([row], open=True)


def _unnest(node: exp.Unnest, scope: Scope) -> Value:
    return _either(evaluate(each, scope) for each in node.expressions)


_RULES: dict[type, Callable[[Any, Scope], Value]] = {
    **dict.fromkeys((exp.Literal, exp.Null, exp.Identifier, exp.DataType, exp.Grouping), _nothing),
    **dict.fromkeys((exp.Count, exp.CountIf, exp.ApproxDistinct, exp.Sum, exp.Avg), _count),
    **dict.fromkeys((exp.GenerateSeries, exp.GenerateDateArray, exp.GenerateTimestampArray), _generated_array),
    **dict.fromkeys(HASHES, hashed),
    **dict.fromkeys((exp.Alias, exp.Paren, exp.IgnoreNulls, exp.RespectNulls, exp.SafeFunc), _inside),
    **dict.fromkeys((exp.Order, exp.Limit, exp.HavingMax), _inside),
    **dict.fromkeys((exp.Coalesce, exp.Distinct), _operands),
    **dict.fromkeys((exp.ArrayAgg, exp.ArrayConcat, exp.ArrayConcatAgg, exp.ArrayReverse), _gathered),
    **dict.fromkeys((exp.ArrayFirst, exp.ArrayLast, exp.ArraySlice, exp.AnyValue), _one_of_many),
    **dict.fromkeys((exp.FirstValue, exp.LastValue, exp.NthValue, exp.Lag, exp.Lead), _one_of_many),
    **dict.fromkeys((exp.ArgMax, exp.ArgMin), _by_order),
    **dict.fromkeys((exp.Subquery, exp.Select, exp.Union, exp.Intersect, exp.Except), _subquery),
    **dict.fromkeys((exp.If, exp.Case), _branches),
    **dict.fromkeys((exp.Struct, exp.Tuple), _struct),
    **dict.fromkeys((exp.Cast, exp.TryCast), _cast),
    **dict.fromkeys((exp.Lower, exp.Upper, exp.Initcap, exp.Trim, exp.Replace), _tidied),
    **dict.fromkeys((exp.Min, exp.Max, exp.GroupConcat), _tidied),
    **dict.fromkeys((exp.PropertyEQ, exp.Kwarg), _named),
    exp.Column: _column,
    exp.Dot: _dot,
    exp.Anonymous: _call,
    exp.Bracket: _subscript,
    exp.ArraySize: _array_length,
    exp.Nullif: _null_if,
    exp.RegexpReplace: _regexp_replace,
    exp.Normalize: lambda node, scope: computed([evaluate(node.this, scope)]),  # The other argument is a keyword.
    **dict.fromkeys((exp.CurrentDate, exp.CurrentDatetime, exp.CurrentTime, exp.CurrentTimestamp), _current_time),
    exp.ConnectByRoot: _misread_name,
    exp.ApproxTopK: _approx_top_count,
    exp.ApproxTopSum: _approx_top_sum,
    exp.DPipe: _concatenated,
    exp.Is: _is,
    exp.Exists: lambda node, scope: flags.of_exists(node, scope),
    exp.Array: _array,
    exp.Window: _window,
    exp.Unnest: _unnest,
    exp.Star: lambda node, scope: queries.star(node, scope),
    exp.Table: lambda node, scope: queries.from_item(node, scope),
}
