"""Trace the statements that fill a table."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from sqlglot import exp

from governance.model import TableRef
from governance.sql import expressions, functions, keys, queries
from governance.sql.lexer import FLAGS, Statement, StatementKind, parsable_statements
from governance.sql.parsing import parse
from governance.sql.scopes import Context, Scope, TraceGap
from governance.sql.text import table_ref
from governance.sql.values import (
    CLEAN,
    Source,
    Untraceable,
    Value,
    computed,
    merge,
    merge_by_name,
    record,
    shaped_like,
)

MAX_ROUNDS = 32

_ENDS_LOOP = re.compile(r"(?:END\s++(?:LOOP|WHILE|FOR)|UNTIL)\b", FLAGS)
_SET = re.compile(r"SET\b(?P<names>[^=]++)=", FLAGS)
_DEFAULT = re.compile(r"DECLARE\b.*?(?P<keyword>\bDEFAULT\b)", FLAGS)


class Trace(NamedTuple):
    row: Value | None
    """What the statements put in the table, if anything."""
    gaps: tuple[TraceGap, ...]
    """If there are any, the row is only as much as could be traced."""
    unseen_functions: tuple[TableRef, ...]
    untraced_expressions: tuple[str, ...] = ()
    exported: frozenset[Source] = frozenset()
    """The sources of the values that leave BigQuery's tables, as by EXPORT DATA."""


def trace(
    sql: Iterable[str],
    target: TableRef,
    table: Callable[[TableRef], Value],
    *,
    home: TableRef | None = None,
    table_function: Callable[[TableRef], Value | None] = lambda ref: None,
    routine: Callable[[TableRef], str | None] = lambda ref: None,
) -> Trace:
    """What these statements put in `target`, given the row of each table. A bare query fills `home`."""
    context = Context(home or target, table, table_function, routine)
    script = _Script(target, context)
    for text in sql:
        script.run(text)
    row = script.row
    if row and not script.defines_target:
        row = record(row.fields or (), [row, Value(open=True)])  # The table may have columns that it does not set.
    gaps = tuple(dict.fromkeys(context.gaps))
    return Trace(row, gaps, tuple(context.unseen_functions), tuple(context.untraced_expressions))


class _Script:
    """Writes add up and never replace, so it does not matter which branches of an IF run."""

    def __init__(self, target: TableRef, context: Context) -> None:
        self.target = target
        self.context = context
        self.row: Value | None = None
        self.defines_target = False

    def run(self, text: str) -> None:
        try:
            statements = list(parsable_statements(text))
        except Untraceable as error:
            self.context.note_gap(str(error))
            return
        loops = any(_ENDS_LOOP.match(each.outline) for each in statements)
        # Each round of a loop can move a value one variable further, so go on until none moves.
        for _ in range(MAX_ROUNDS):
            before = self._state() if loops else None
            for statement in statements:
                self._attempt(statement)
            if not loops or self._state() == before:
                return
        self.context.note_gap(f"its loop still moves values after {MAX_ROUNDS} rounds")

    def _state(self) -> tuple[dict[str, Value], dict[str, Value]]:
        temporary = self.context.temporary
        temporary |= {name: keys.mixed(row) for name, row in temporary.items()}  # Or each round numbers them anew.
        return dict(self.context.variables), dict(temporary)

    def _attempt(self, statement: Statement) -> None:
        try:
            self._step(statement)
        except Untraceable as error:
            self.context.note_gap(str(error))
        except RecursionError:
            self.context.note_gap("its SQL is nested too deeply")
        except (AssertionError, AttributeError, IndexError, KeyError, TypeError, ValueError):
            # The parser is lenient: it turns some invalid SQL into trees with parts missing.
            self.context.note_gap("its SQL is not valid, or has a form that is not supported")

    def _step(self, statement: Statement) -> None:
        sql, outline, _ = statement
        kind = statement.kind
        if kind is StatementKind.NO_FLOW:
            return
        assignment = _SET.match(outline)
        default = _DEFAULT.match(outline)
        if kind is StatementKind.INDIRECT:
            verb = "CALL" if outline.upper().startswith("CALL") else "EXECUTE IMMEDIATE"
            self.context.note_gap(f"it uses {verb}", hides_reads=True)
        # The parser reads only some expressions in these two, and takes a bare variable for a keyword.
        elif assignment:
            names = parse(sql[slice(*assignment.span("names"))])
            self._set(names, self._value(statement.part(assignment.end())))
        elif default:
            declaration = parse(sql[: default.start("keyword")])
            self._declare(declaration, self._value(statement.part(default.end())))
        else:
            self._statement(self._parse(statement))

    def _parse(self, statement: Statement, start: str = "") -> exp.Expr:
        return parse(start + statement.sql, statement.lines_before, self.context.temporary_functions)

    def _value(self, expression: Statement) -> Value:
        return expressions.evaluate(self._parse(expression, "SELECT ").expressions[0], Scope(self.context))

    def _statement(self, node: exp.Expr) -> None:
        scope = Scope(self.context)
        if isinstance(node, exp.Query):
            row = queries.rows(node, scope)
            if self.context.home == self.target:
                self.defines_target = True
                self._fill(row)
            return
        scope = queries.with_ctes(node, scope).inner()
        if isinstance(node, exp.Create):
            self._create(node, scope)
        elif isinstance(node, exp.Insert):
            self._insert(node, scope)
        elif isinstance(node, exp.Update):
            queries.add_from(node.this, scope)
            if node.args.get("from_"):
                queries.add_from(node.args["from_"].this, scope)
            self._assign(node.this, node.expressions, scope)
        elif isinstance(node, exp.Merge):
            self._merge(node, scope)
        elif isinstance(node, exp.Declare):
            self._declare(node, CLEAN)
        else:
            raise Untraceable("it has a kind of statement that is not supported")

    def _declare(self, node: exp.Expr, value: Value) -> None:
        variables = self.context.variables
        for item in node.expressions:
            typed = shaped_like(value, expressions.shape_of(item.args.get("kind")))
            for name in item.this:
                earlier = variables.get(name.name.lower(), typed)
                if earlier.names != typed.names:  # Another block used the name, so fields cannot be lined up.
                    variables[name.name.lower()] = computed([earlier], open=True)
                    typed = computed([typed], open=True)
                self._set(name, typed)

    def _set(self, target: exp.Expr, value: Value) -> None:
        if isinstance(target, exp.Tuple):
            names = target.expressions
            parts = shaped_like(value, record((name.name, CLEAN) for name in names))
            for name, (_, part) in zip(names, parts.fields or (), strict=True):
                self._set(name, part)
        elif isinstance(target, exp.Paren):
            self._set(target.this, computed([value], open=True))
        elif isinstance(target, exp.Column) and target.table:
            raise Untraceable("it has a kind of assignment that is not supported")
        else:
            earlier = self.context.variables.get(target.name.lower(), CLEAN)
            self.context.variables[target.name.lower()] = merge(earlier, keys.mixed(shaped_like(value, earlier)))

    def _create(self, node: exp.Create, scope: Scope) -> None:
        if node.kind == "FUNCTION":
            functions.define(node, self.context)
            return
        if node.kind not in ("TABLE", "VIEW"):
            raise Untraceable(f"it creates a {str(node.kind).lower()}")
        table, listed = _table_and_columns(node.this)
        shape = record((each.name, expressions.shape_of(each)) for each in listed if each.name)
        if node.args.get("clone"):
            row = queries.from_item(node.args["clone"].this, scope)
        elif node.expression:
            row = queries.rows(node.expression, scope)
            row = self._lined_up(row, shape) if shape.fields else row
        else:
            like = node.find(exp.LikeProperty)
            row = _emptied(queries.from_item(like.this, scope)) if like else shape
        if _is_local(table) and (node.find(exp.TemporaryProperty) or self._ref(table) != self.target):
            earlier = self.context.temporary.get(table.name.lower())
            self.context.temporary[table.name.lower()] = merge_by_name(row, earlier) if earlier else row
        else:
            self.context.created[self._ref(table)] = row
            self.defines_target |= self._ref(table) == self.target
            self._write(table, row)

    def _insert(self, node: exp.Insert, scope: Scope) -> None:
        table, listed = _table_and_columns(node.this)
        if isinstance(node.expression, exp.Values):
            rows = [expressions.evaluate(each, scope) for each in node.expression.expressions]
        else:
            rows = [queries.rows(node.expression, scope)]
        for row in rows:
            self._insert_row(table, listed, row)

    def _insert_row(self, table: exp.Table, listed: list[exp.Expr], row: Value) -> None:
        shape = self._shape(table)
        if listed:
            shape = record((each.name, shape.get(each.name) or CLEAN) for each in listed)
        self._write(table, self._lined_up(row, shape))

    def _merge(self, node: exp.Merge, scope: Scope) -> None:
        source_only = scope.inner()
        queries.add_from(node.args["using"], source_only)
        both = Scope(self.context, scope, ranges=dict(source_only.ranges), row=source_only.row)
        queries.add_from(node.this, both)
        for when in node.args["whens"].expressions:
            action = when.args["then"]
            if isinstance(action, exp.Update):
                self._assign(node.this, action.expressions, both)
            elif isinstance(action, exp.Insert) and isinstance(action.this, exp.Var):  # INSERT ROW
                self._insert_row(node.this, [], source_only.row)
            elif isinstance(action, exp.Insert):
                # With no list of columns, the parser takes VALUES (...) for the list, and for a call.
                listed = action.this.expressions if action.this and action.expression else []
                values = (action.expression or action.this.expressions[0]).expressions
                row = record(("", expressions.evaluate(each, source_only)) for each in values)
                self._insert_row(node.this, listed, row)

    def _assign(self, table: exp.Table, assignments: list[exp.Expr], scope: Scope) -> None:
        for assignment in assignments:
            if not isinstance(assignment, exp.EQ) or not isinstance(assignment.this, exp.Column):
                raise Untraceable("it has a kind of assignment that is not supported")
            path = [part.name for part in assignment.this.parts]
            if len(path) > 1 and path[0].lower() == table.alias_or_name.lower():
                path = path[1:]
            shape = self._shape(table)
            for name in path:
                shape = shape.get(name) or CLEAN
            value = shaped_like(expressions.evaluate(assignment.expression, scope), shape)
            for name in reversed(path):
                value = record([(name, value)], [Value(open=True)])
            self._write(table, record(value.fields or ()))

    def _lined_up(self, row: Value, shape: Value) -> Value:
        if row.fields is None or row.open or shape.open or len(row.fields) != len(shape.fields or ()):
            self.context.note_gap("its columns cannot be lined up with those of the table", needs_schema=True)
            return row
        return shaped_like(row, shape)

    def _shape(self, table: exp.Table) -> Value:
        ref = self._ref(table)
        return self._temporary(table) or self.context.created.get(ref) or self.context.table(ref)

    def _write(self, table: exp.Table, row: Value) -> None:
        earlier = self._temporary(table)
        if earlier:
            self.context.temporary[table.name.lower()] = merge_by_name(earlier, row)
        elif self._ref(table) == self.target:
            self._fill(row)
        elif _is_local(table):
            self.context.note_gap(f'it writes to "{table.name}" without naming a dataset')

    def _fill(self, row: Value) -> None:
        row = row if row.fields is not None else record([("", row)], [row])
        self.row = merge_by_name(self.row, row) if self.row else row

    def _temporary(self, table: exp.Table) -> Value | None:
        return self.context.temporary.get(table.name.lower()) if _is_local(table) else None

    def _ref(self, table: exp.Table) -> TableRef:
        return table_ref(".".join(part.name for part in table.parts), self.context.home)


def _table_and_columns(node: exp.Expr) -> tuple[exp.Table, list[exp.Expr]]:
    table, listed = (node.this, node.expressions) if isinstance(node, exp.Schema) else (node, [])
    if not isinstance(table, exp.Table):
        raise Untraceable("it writes to something other than a table")
    return table, [each for each in listed if isinstance(each, exp.ColumnDef | exp.Identifier)]


def _is_local(table: exp.Table) -> bool:
    return table.db.upper() in ("", "_SESSION")


def _emptied(value: Value) -> Value:
    return Value(fields=value.fields and tuple((name, _emptied(each)) for name, each in value.fields), open=value.open)
