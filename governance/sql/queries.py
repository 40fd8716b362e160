"""The row that a query gives. Clauses that choose or order rows are visited only where a column can show them."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from governance.sql import (
    counts,
    equalities,
    expressions,
    flags,
    keys,
    literals,
    outer_joins,
    pipes,
    pivots,
    ranks,
    reads,
    row_tests,
    services,
    set_operations,
    table_functions,
)
from governance.sql.lexer import table_ref
from governance.sql.matches import as_matched
from governance.sql.names import alias_of, is_star, name_of, path_of, range_name
from governance.sql.scopes import Scope, TraceGap
from governance.sql.text import is_metadata
from governance.sql.values import ANY_COLUMNS, CLEAN, Field, Untraceable, Value, computed, merge, record

Conditions = list[tuple[exp.Expr, Value]]
"""Each ON condition, with the side of the join that it binds."""


def rows(node: exp.Expr, scope: Scope) -> Value:
    return scope.deeper(_rows, node)


def _rows(node: exp.Expr, scope: Scope) -> Value:
    scope = with_ctes(node, scope)
    if "pipes" in node.args:
        return pipes.rows(node, scope)
    if isinstance(node, exp.Select):
        return _select(node, scope)
    if isinstance(node, exp.SetOperation):
        return set_operations.rows(node, scope)
    if isinstance(node, exp.Subquery | exp.Paren):
        return rows(node.this, scope)
    raise Untraceable(f"{node.key.upper()} is not supported as a query")


def is_value_table(node: exp.Expr) -> bool:
    """Of a query that has been traced."""
    while isinstance(node, exp.Subquery | exp.SetOperation | exp.Paren):
        node = node.this
    return bool(node.args.get("kind") or node.meta.get("is_value_table"))


def gives_values(item: exp.Expr, scope: Scope) -> bool:
    """Whether an item of a FROM clause is a value table."""
    if item.args.get("pivots"):
        return False
    if isinstance(item, exp.Table) and len(item.parts) > 1:
        return _array_path(item, scope) is not None
    if isinstance(item, exp.Table):
        cte = scope.cte_query(item.name)
        return cte is not None and is_value_table(cte)
    return isinstance(item, exp.Unnest) or is_value_table(item)


def with_ctes(node: exp.Expr, scope: Scope) -> Scope:
    clause = node.args.get("with_")
    if not clause:
        return scope
    scope = scope.inner()
    for cte in clause.expressions:
        name = cte.alias.lower()
        body = cte.this.unnest()
        if clause.args.get("recursive") and isinstance(body, exp.Union):
            # Each round can move a source one column further, so go on until none moves.
            row = keys.mixed(rows(body.this, with_ctes(body, scope)))
            while scope.ctes.get(name) != row:
                scope = scope.with_cte(name, row, None)
                row = merge(row, keys.mixed(rows(body, scope)))
        else:
            row = rows(body, scope)
        scope = scope.with_cte(name, row, body)
    return scope


def star(node: exp.Expr, scope: Scope) -> Value:
    """The record of the fields that *, t.* or f(x).* gives."""
    if isinstance(node, exp.Column):
        path = [part.name for part in node.parts[:-1]]
        whole = expanded(expressions.find(path, scope), scope.value_columns.get(".".join(path).lower(), set()))
        node = node.this
    elif isinstance(node, exp.Dot):
        whole, node = expressions.evaluate(node.this, scope), node.expression
    else:
        whole = expanded(scope.row, set().union(*scope.value_columns.values()))
    if whole.fields is None and not whole.open:
        whole = computed([whole], open=True)
    return modified(whole, node, scope)


def expanded(row: Value, value_columns: set[str]) -> Value:
    """With the fields of these columns in their places."""
    if not value_columns:
        return row
    fields: list[Field] = []
    rests = [row]
    for name, value in row.fields or ():
        is_value = name.lower() in value_columns
        fields += value.fields if is_value and value.fields else [(name, value)]
        if is_value:
            rests.append(value)
    return record(fields, rests)


def modified(whole: Value, node: exp.Expr, scope: Scope) -> Value:
    """A record after the EXCEPT, REPLACE and RENAME of a star."""
    dropped = {each.name.lower() for each in node.args.get("except_") or ()}
    replaced = {
        each.alias.lower(): (each.alias, expressions.evaluate(each, scope)) for each in node.args.get("replace") or ()
    }
    for each in node.args.get("rename") or ():
        replaced[each.this.name.lower()] = (each.alias, whole.get(each.this.name) or expressions.evaluate(each, scope))
    if whole.fields is not None and not dropped and not replaced:
        return whole
    fields = [replaced.pop(each[0].lower(), each) for each in whole.fields or () if each[0].lower() not in dropped]
    return record([*fields, *replaced.values()], [whole])


def add_from(node: exp.Expr, scope: Scope) -> None:
    """Bring an item of a FROM clause, and those joined to it, into scope."""
    scope.row = beside(scope.row, _joined(node, node.args.get("joins"), scope, None, []))


def from_item(node: exp.Expr, scope: Scope) -> Value:
    """The value of one row of a table, a CTE, a subquery or an array."""
    if isinstance(node, exp.Unnest):
        return keys.as_element(expressions.evaluate(node.expressions[0], scope), scope.context)
    if isinstance(node, exp.Subquery | exp.Select | exp.SetOperation):
        return rows(node, scope)
    if isinstance(node, exp.Table) and all(isinstance(part, exp.Identifier) for part in node.parts):
        array = _array_path(node, scope)
        return keys.as_element(array, scope.context) if array else _table([part.name for part in node.parts], scope)
    return table_functions.rows(node, scope)


def _array_path(node: exp.Table, scope: Scope) -> Value | None:
    parts = [part.name for part in node.parts]
    is_path = len(parts) > 1 and not node.meta.get("quoted_table") and scope.has_record(parts[0])
    return scope.find(parts) if is_path else None


def _select(node: exp.Select, outer: Scope) -> Value:
    scope = outer.inner()
    where = node.args.get("where")
    if any(map(node.args.get, ("laterals", "match", "pivots", "connect", "into"))):
        raise Untraceable("it has a clause that is not supported")
    conditions: Conditions = []
    clause = node.args.get("from_")
    joins = joins_of(node) if clause else []
    if clause:
        scope.row = _joined(clause.this, joins, scope, where, conditions)
        scope.row = equalities.matched(scope.row, joins, where, scope)
        scope.row = outer_joins.with_flags(node, joins, scope)
    own = scope.context.filters[id(node)] = row_tests.Filter(scope, node, joins)
    row = selected(node, scope)
    if scope.is_joined_to_subquery:  # The items before that subquery have yet to see its join.
        row = selected(node, scope)
    if scope.context.reads:
        reads.note_clauses(node, row, scope)
        return row
    own.row = row
    services.note_calls(node, row, scope)
    row = flags.in_expression(node, own)
    row = ranks.without_fixed(row, node, scope)
    for condition, side in conditions:
        row = keys.picked_by(condition, row, scope, only=side)
    return keys.picked_by(where, row, scope, only=scope.row)


def joins_of(node: exp.Select) -> list[exp.Join]:
    return [*(node.args["from_"].this.args.get("joins") or ()), *(node.args.get("joins") or ())]


def scope_of(node: exp.Select, outer: Scope) -> Scope:
    """What its WHERE clause sees."""
    with outer.context.looking_up():
        scope = with_ctes(node, outer).inner()
        scope.row = _joined(node.args["from_"].this, joins_of(node), scope, node.args.get("where"), [])
    return scope


def with_selected(scope: Scope, row: Value) -> Scope:
    """For HAVING and the like, which may also name what is selected. A name that is both is taken for either."""
    own = [(name, value) for name, value in row.fields or () if scope.row.listed(name) is not value]
    return replace(scope, row=beside(scope.row, record(own)))


def selected(node: exp.Expr, scope: Scope) -> Value:
    """The row that a select list gives."""
    fields: list[Field] = []
    stars = []
    for item in node.expressions:
        if type(item) is exp.Column and type(item.args["this"]) is exp.Identifier:
            path = path_of(item)  # Most items, quickly.
            fields.append((path[-1], expressions.named(path, scope)))
            continue
        value = expressions.evaluate(item, scope)
        if is_star(item):
            stars.append(value)
            fields += value.fields or ()
        elif value.sources:
            fields.append((name_of(item), counts.as_selected(item, value, scope)))
        else:
            fields.append((name_of(item), literals.as_selected(item, value)))
    if node.args.get("kind") == "VALUE" and len(fields) == 1:
        return fields[0][1]
    if len(stars) == len(node.expressions) == 1:
        return stars[0]
    # A name that is listed may also be among the unlisted fields only if the query is ambiguous, and so invalid.
    return record(fields, stars)


def _joined(
    first: exp.Expr, joins: list[exp.Join] | None, scope: Scope, where: exp.Expr | None, conditions: Conditions
) -> Value:
    before = scope.row
    *_, row = named_item(first, scope, where, conditions)
    for join in joins or ():
        scope.row = beside(before, row)  # An UNNEST may read what stands to its left.
        right = _joined(join.this, join.this.args.get("joins"), scope, where, conditions)
        conditions += conditions_of(join, right)
        if scope.context.reads:
            scope.row = beside(before, beside(row, right))
            reads.note_join(join, [row, right], scope)
        row = beside(row, right, shared_columns(join, row, right))
        scope.context.spend(row.size)
    scope.row = before
    return row


def named_item(
    node: exp.Expr, scope: Scope, where: exp.Expr | None, conditions: Conditions
) -> tuple[str, Value, Value]:
    """Name one item of a FROM clause in the scope. Gives its alias, its value, and the columns that it adds to *."""
    alias = alias_of(node)
    inner = node.this if isinstance(node, exp.Subquery) else None
    if inner and _is_join(inner):
        value = _joined(inner, inner.args.get("joins"), scope, where, conditions)
        value = equalities.matched(value, inner.args.get("joins") or (), None, scope)
    elif inner:
        value = from_item(node, scope.for_subquery())
        if not node.args.get("pivots"):
            scope.value_columns[alias.lower()] = inner.unnest().meta.get("value_columns") or set()
    else:
        value = from_item(node, scope)
    if id(value) in scope.context.table_rows and not node.args.get("pivots"):
        value = keys.of_entities(where, value, alias)
    for pivot in node.args.get("pivots") or ():
        ranges = {alias.lower(): value} if alias and not value.listed(alias) else {}
        value = pivots.pivoted(pivot, value, Scope(scope.context, scope.outer, ranges=ranges, row=value))
        alias = pivot.alias or alias
    scope.ranges[alias.lower() or range_name(node)] = value
    columns = value if value.fields is not None else record([(alias, value)], [value])
    if not isinstance(node, exp.Unnest):
        return alias, value, columns
    if scope.context.reads:
        scope.context.reads.filtered |= value.sources
    length = counts.length_of(value)
    scope.lengths = merge(scope.lengths, length)
    scope.context.row_counts |= length.sources
    offset = node.args.get("offset")
    if offset:
        name = offset.name if isinstance(offset, exp.Expr) else "offset"
        columns = beside(columns, record([(name, length)]))
    return alias, value, columns


def _is_join(node: exp.Expr) -> bool:
    """Whether what stands in brackets is part of the FROM clause, and not a query."""
    while isinstance(node, exp.Subquery):
        if node.args.get("joins") or node.alias:
            return True
        node = node.this
    return isinstance(node, exp.Table | exp.Unnest)


def conditions_of(join: exp.Join, right: Value) -> Conditions:
    """A right or a full join also keeps the rows of its right side that fail the condition."""
    condition = join.args.get("on")
    return [(condition, right)] if condition and join.side in ("", "LEFT") else []


def shared_columns(join: exp.Join, left: Value, right: Value) -> list[Field]:
    """Those of its USING clause."""
    if join.method or join.args.get("pivots"):
        raise Untraceable("it has a kind of join that is not supported")
    shared: list[Field] = []
    for column in join.args.get("using") or ():
        ours, theirs = (side.get(column.name) or CLEAN for side in (left, right))
        if join.side == "RIGHT":
            ours = Value(as_matched(ours))
        elif join.side == "LEFT":
            theirs = Value(as_matched(theirs))
        shared.append((column.name, merge(ours, theirs)))
    return shared


def beside(left: Value, right: Value, shared: Sequence[Field] = ()) -> Value:
    if not left.fields and not left.open:
        return right
    names = {name.lower() for name, _ in shared}
    others = [*(left.fields or ()), *(right.fields or ())]
    if names:
        others = [each for each in others if each[0].lower() not in names]
    return record([*shared, *others], [left, right])


def _table(parts: list[str], scope: Scope) -> Value:
    context = scope.context
    local = None
    if len(parts) == 1:
        local = scope.cte(parts[0]) or scope.parameter(parts[0])
    if len(parts) == 1 or parts[0].upper() == "_SESSION":
        local = local or context.temporary.get(parts[-1].lower())
    if local:
        return keys.as_another_read(local, context)
    path = ".".join(parts)
    if is_metadata(path):
        return ANY_COLUMNS
    if len(parts) == 1:
        context.gaps.append(TraceGap(f'it reads "{path}" without naming a dataset', bare_table=path))
    ref = table_ref(path, context.home)
    row = context.table(ref)
    if ref not in context.created:
        context.row_tables |= {ref}
    made = context.created.get(ref)
    if made and not made.open:
        # The script has just made it, so it has these columns whatever BigQuery shows between runs.
        row = record((name, merge(row.get(name) or CLEAN, value)) for name, value in made.fields or ())
    context.table_rows[id(row)] = row
    return row
