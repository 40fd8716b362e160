"""The rows that each statement puts in a table, and what a later statement then reads from it."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from functools import cache, partial

from sqlglot import exp

from governance.model import TableRef
from governance.sql import dynamic, equalities, expressions, flags, keys, literals, queries, row_tests, services
from governance.sql.gaps import with_sources
from governance.sql.lexer import FLAGS, Statement, Target, table_ref
from governance.sql.matches import only_matches
from governance.sql.names import range_name
from governance.sql.scopes import Context, Scope
from governance.sql.strings import UNKNOWN
from governance.sql.values import (
    ANY_COLUMNS,
    CLEAN,
    Source,
    Untraceable,
    Value,
    merge,
    merge_by_name,
    record,
    shaped_like,
)

_RENAME_COLUMN = re.compile(
    r"\bRENAME\s++COLUMN\b\s*+(?:IF\s++EXISTS\b\s*+)?(?P<old>\w++|`++)\s*+TO\b\s*+(?P<new>\w++|`++)", FLAGS
)
_INSERTS_COMPARED = 8
"""An INSERT is compared with only the last few, or a long script would be slow."""


class Tables:
    """Writes add up and never replace, so it does not matter which branches of an IF run."""

    def __init__(self, context: Context, before: Callable[[TableRef], Value]) -> None:
        self.context = context
        self.before = before
        """The row of a table as the script finds it."""
        self.written: dict[TableRef, Value] = {}
        self.gap_sources: dict[TableRef, frozenset[Source]] = {}
        """For the gaps in the statements that write to it, which may bear on any of its columns."""
        self.defined: set[TableRef] = set()
        self._inserts: dict[str | TableRef, deque[literals.Branch]] = defaultdict(
            partial(deque, maxlen=_INSERTS_COMPARED)
        )

    def read(self, ref: TableRef) -> Value:
        row = self.before(ref)
        covered = [ref]
        if ref.name.endswith("*"):
            covered = [each for each in self.written if str(each).startswith(str(ref)[:-1])]
        for each in covered:
            if each in self.written:
                added = keys.as_another_read(self.written[each], self.context)
                row = merge_by_name(row, added if added.sources else record(added.fields or ()))
                row = with_sources(row, self.gap_sources.get(each, frozenset()))
        return row

    def temporary_name(self, target: Target) -> str | None:
        """None if it is a permanent table."""
        dataset, _, name = target.name.lower().rpartition(".")
        if target.is_temporary or dataset == "_session":
            return name
        return name if not dataset and not target.is_created and name in self.context.temporary else None

    def shape(self, target: Target) -> Value:
        name = self.temporary_name(target)
        if name:
            return self.context.temporary.get(name, ANY_COLUMNS)
        ref = table_ref(target.name, self.context.home)
        return ANY_COLUMNS if UNKNOWN in str(ref) else self.context.created.get(ref) or self.before(ref)

    def add(self, ref: TableRef, row: Value) -> None:
        row = row if row.fields is not None else record([("", row)], [row])
        self.written[ref] = merge_by_name(self.written[ref], row) if ref in self.written else row

    def write(self, target: Target, row: Value) -> None:
        name = self.temporary_name(target)
        if name:
            earlier = self.context.temporary.get(name)
            self.context.temporary[name] = merge_by_name(earlier, row, literals.refilled) if earlier else row
            return
        ref = table_ref(target.name, self.context.home)
        self.add(ref, row)
        created = self.context.created.get(ref)
        if created and not set(row.names) <= {"", *created.names}:  # An ALTER TABLE has added a column.
            self.context.created[ref] = merge_by_name(created, row)

    def add_gaps(self, target: Target, sources: frozenset[Source]) -> None:
        name = self.temporary_name(target)
        if name:
            self.context.temporary[name] = with_sources(self.shape(target), sources)
        else:
            self.add_gaps_at(table_ref(target.name, self.context.home), sources)

    def add_gaps_at(self, ref: TableRef, sources: frozenset[Source]) -> None:
        if sources:
            self.written.setdefault(ref, ANY_COLUMNS)
            self.gap_sources[ref] = self.gap_sources.get(ref, frozenset()) | sources

    def rows_of(self, statement: Statement, target: Target, parse: Callable[[Statement], exp.Expr]) -> list[Value]:
        """What one statement writes to its target."""
        if dynamic.reads_no_table(statement):
            self.context.created.pop(table_ref(target.name, self.context.home), None)
            return [ANY_COLUMNS]
        if statement.outline.upper().startswith("ALTER"):
            return self._rename_columns(statement, target)
        node = parse(statement)
        scope = queries.with_ctes(node, Scope(self.context)).inner()
        if isinstance(node, exp.Create):
            return [self._create(node, target, scope)]
        if isinstance(node, exp.Insert):
            return self._insert(node, target, scope)
        if isinstance(node, exp.Merge):
            return self._merge(node, target, scope)
        if not isinstance(node, exp.Update):
            raise Untraceable("it has a kind of statement that is not supported")
        queries.add_from(node.this, scope)
        conditions, items = [node.args.get("where")], []
        if node.args.get("from_"):
            item = node.args["from_"].this
            joins = item.args.get("joins") or ()
            with self.context.looking_up():
                queries.add_from(item, scope)
            scope.row = equalities.matched(scope.row, joins, node.args.get("where"), scope)
            conditions += (join.args.get("on") for join in joins)
            items = [item, *(join.this for join in joins)]
        services.note_calls_in([*conditions, *node.expressions], scope)
        tested = partial(flags.of_conditions, conditions, items, scope)
        return self._assign(node.this, target, node.expressions, cache(tested), scope)

    def delete(self, node: exp.Expr, target: Target) -> None:
        scope = Scope(self.context)
        queries.add_from(node.this or node.args["tables"][0], scope)
        services.note_calls(node, CLEAN, scope)
        name = self.temporary_name(target)
        if name:
            row_tests.note_temporary(name, [row_tests.Filter(scope, node)], scope)

    def _rename_columns(self, statement: Statement, target: Target) -> list[Value]:
        renamed: dict[str, str] = {}
        for found in _RENAME_COLUMN.finditer(statement.outline):
            column = statement.name(found, "old").lower()
            if column in map(str.lower, renamed.values()):  # As in a swap. The row has no column of that name yet.
                raise Untraceable("it renames a column twice in one statement")
            renamed[column] = statement.name(found, "new")
        if not renamed or UNKNOWN in statement.sql or statement.find(r"RENAME\s++TO"):
            raise Untraceable("it has a kind of RENAME that is not supported")
        name, ref = self.temporary_name(target), table_ref(target.name, self.context.home)
        row = self.shape(target) if name else self.read(ref)
        shape = self.shape(target)
        after = record(((renamed.get(old.lower(), old), each) for old, each in shape.fields or ()), [shape])
        if name:
            self.context.temporary[name] = after
        elif ref in self.context.created:
            self.context.created[ref] = after
        return [record((new, row.get(old) or CLEAN) for old, new in renamed.items())]

    def _create(self, node: exp.Create, target: Target, scope: Scope) -> Value:
        shape = record((each.name, expressions.shape_of(each)) for each in _listed(node.this) if each.name)
        like = node.find(exp.LikeProperty)
        if like:
            shape = _emptied(queries.from_item(like.this, scope))
        if node.args.get("clone"):
            row = queries.from_item(node.args["clone"].this, scope)
        elif node.expression:
            row = queries.rows(node.expression, scope)
            row = self._lined_up(row, shape) if like or shape.fields else row
            self._inserts_into(target).clear()
            self._note_rows(literals.Branch(row, row_tests.of_query(node.expression, scope)), target, scope)
        elif like:
            row = shape
        elif shape.fields:
            row = literals.unfilled(shape)
        else:
            raise Untraceable("it creates a table with neither columns nor a query")
        if not self.temporary_name(target):
            ref = table_ref(target.name, self.context.home)
            self.defined.add(ref)
            if not node.args.get("exists") or self.shape(target).open:  # Or it keeps the columns that it has.
                self.context.created[ref] = row
        return row

    def _insert(self, node: exp.Insert, target: Target, scope: Scope) -> list[Value]:
        if isinstance(node.expression, exp.Values):
            rows = [expressions.evaluate(each, scope) for each in node.expression.expressions]
            return [self._inserted(target, _listed(node.this), row) for row in rows]
        row = self._inserted(target, _listed(node.this), queries.rows(node.expression, scope))
        return [self._beside_earlier(literals.Branch(row, row_tests.of_query(node.expression, scope)), target, scope)]

    def _beside_earlier(self, added: literals.Branch, target: Target, scope: Scope) -> Value:
        """The rows that statements add to one table meet as the branches of a union do."""
        branches = self._note_rows(added, target, scope)
        return literals.in_union(added.row, branches, scope, by_name=True)

    def _note_rows(self, added: literals.Branch, target: Target, scope: Scope) -> Sequence[literals.Branch]:
        if self.context.reads:
            return ()
        name = self.temporary_name(target)
        if name:
            row_tests.note_temporary(name, added.filters, scope)
        branches = self._inserts_into(target)
        branches.append(added)
        return branches

    def _inserts_into(self, target: Target) -> deque[literals.Branch]:
        return self._inserts[self.temporary_name(target) or table_ref(target.name, self.context.home)]

    def _inserted(self, target: Target, listed: list[exp.Expr], row: Value) -> Value:
        shape = self.shape(target)
        if listed:
            shape = record((each.name, shape.get(each.name) or CLEAN) for each in listed)
        return self._lined_up(row, shape)

    def _merge(self, node: exp.Merge, target: Target, scope: Scope) -> list[Value]:
        source_only = scope.inner()
        queries.add_from(node.args["using"], source_only)
        both = Scope(self.context, scope, ranges=dict(source_only.ranges), row=source_only.row)
        queries.add_from(node.this, both)
        both.row = equalities.matched(both.row, (), node.args.get("on"), both)
        services.note_calls_in([node.args.get("on")], both)
        rows = []
        for when in node.args["whens"].expressions:
            action = when.args["then"]
            services.note_calls_in([when], source_only if isinstance(action, exp.Insert) else both)
            if isinstance(action, exp.Update):
                conditions = [node.args.get("on"), when.args.get("condition")]
                tested = partial(flags.of_conditions, conditions, [node.args["using"]], both)
                rows += self._assign(node.this, target, action.expressions, cache(tested), both)
            elif isinstance(action, exp.Insert):
                before = row_tests.of_item(node.args["using"], scope)
                own = row_tests.Filter(source_only, None, before=before, condition=when.args.get("condition"))
                added = literals.Branch(self._merged_in(action, target, source_only), [own])
                rows.append(self._beside_earlier(added, target, scope))
        return rows

    def _merged_in(self, action: exp.Insert, target: Target, scope: Scope) -> Value:
        if isinstance(action.this, exp.Var):  # INSERT ROW
            return self._inserted(target, [], scope.row)
        # With no list of columns, the parser takes VALUES (...) for the list, and for a call.
        listed = action.this.expressions if action.this and action.expression else []
        items = (action.expression or action.this.expressions[0]).expressions
        row = record(("", literals.as_selected(each, expressions.evaluate(each, scope))) for each in items)
        return self._inserted(target, listed, row)

    def _assign(
        self,
        table: exp.Table,
        target: Target,
        assignments: list[exp.Expr],
        tested: Callable[[], Value],
        scope: Scope,
    ) -> list[Value]:
        rows = []
        for assignment in assignments:
            if not isinstance(assignment, exp.EQ) or not isinstance(assignment.this, exp.Column):
                raise Untraceable("it has a kind of assignment that is not supported")
            path = [part.name for part in assignment.this.parts]
            if len(path) > 1 and path[0].lower() == table.alias_or_name.lower():
                path = path[1:]
            shape = self.shape(target)
            for name in path:
                shape = shape.get(name) or CLEAN
            value = shaped_like(expressions.evaluate(assignment.expression, scope), shape)
            if flags.is_constant(assignment.expression) or literals.is_constant(value):
                value = merge(value, tested())
            for name in reversed(path):
                value = record([(name, value)], [Value(open=True)])
            rows.append(record(value.fields or ()))
        # The target's join column equals the source's, so it shows that column's values.
        replaced = {name for row in rows for name in row.names}
        matches = only_matches(scope.ranges[range_name(table)])
        kept = [each for each in matches if each[0].lower() not in replaced]
        return [*rows, record(kept)] if kept else rows

    def _lined_up(self, row: Value, shape: Value) -> Value:
        are_closed = not row.open and not shape.open
        if are_closed and row.fields is not None and len(row.fields) == len(shape.fields or ()):
            return shaped_like(row, shape)
        if not row.all_sources():
            return ANY_COLUMNS
        self.context.note_gap("its columns cannot be lined up with those of the table", needs_schema=True)
        return row


def _listed(node: exp.Expr) -> list[exp.Expr]:
    columns = node.expressions if isinstance(node, exp.Schema) else []
    return [each for each in columns if isinstance(each, exp.ColumnDef | exp.Identifier)]


def _emptied(value: Value) -> Value:
    return Value(fields=value.fields and tuple((name, _emptied(each)) for name, each in value.fields), open=value.open)
