"""Trace the statements that fill a table. Each one is traced, is known to move no value, or is a gap."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import reduce

from sqlglot import exp

from governance.model import TableRef
from governance.sql import dynamic, expressions, functions, keys, queries, routines, row_tests, services
from governance.sql.assignments import parse_assignment
from governance.sql.gaps import GapSources, with_sources
from governance.sql.lexer import Statement, StatementKind, Target, check_size, table_ref
from governance.sql.matches import with_telling_matches, without_matches
from governance.sql.named_tables import tables_named
from governance.sql.nesting import TOO_DEEP
from governance.sql.parsing import parse
from governance.sql.scopes import Context, Reads, Scope, TraceGap
from governance.sql.set_up import LeftBehind, Surroundings
from governance.sql.shapes import RowKey
from governance.sql.steps import Call, Condition, OutOfSight, Repeat, Run, Step
from governance.sql.strings import UNKNOWN
from governance.sql.text import has_dotted_call
from governance.sql.traces import Trace
from governance.sql.values import (
    CLEAN,
    Match,
    Merge,
    Source,
    Untraceable,
    Value,
    computed,
    merge,
    merge_by_name,
    record,
    shaped_like,
)
from governance.sql.variables import assign, declare
from governance.sql.walk import steps
from governance.sql.writes import Tables

MAX_ROUNDS = 32

_BUILT = "it runs SQL that is built at run time"


def trace(
    sql: Iterable[str],
    target: TableRef,
    table: Callable[[TableRef], Value],
    *,
    home: TableRef | None = None,
    table_function: Callable[[TableRef], Value | None] = lambda ref: None,
    routine: Callable[[TableRef], str | None] = lambda ref: None,
    row_keys: Callable[[TableRef], tuple[RowKey, ...]] = lambda ref: (),
    within: Surroundings | None = None,
    reads: Reads | None = None,
    merge_branches: Merge = merge,
) -> Trace:
    """What these statements put in `target`, given the row of each table. A bare query fills `home`."""
    with closing(_Script(tuple(sql), home or target, table, table_function, routine, row_keys)) as script:
        if within:
            script.set_up(within)
        return script.trace_reads(target, reads) if reads else script.trace(target, merge_branches)


class _Script:
    def __init__(
        self,
        sql: tuple[str, ...],
        home: TableRef,
        table: Callable[[TableRef], Value],
        table_function: Callable[[TableRef], Value | None],
        routine: Callable[[TableRef], str | None],
        row_keys: Callable[[TableRef], tuple[RowKey, ...]],
    ) -> None:
        self._sql = sql
        self._home = home
        self._stored_table = table
        self._stored_routine = routine
        self._context = Context(home, lambda ref: self._tables.read(ref), table_function, self._routine, row_keys)
        self._context.may_send = any(map(has_dotted_call, sql))
        self._tables: Tables = Tables(self._context, self._table)
        self._sources = GapSources()
        self._escapes: list[TraceGap] = []
        self._exported = CLEAN
        self._unplaced: frozenset[Source] = frozenset()
        self._frames: dict[int, dict[str, Value]] = {}
        self._broken_functions: dict[str, list[TraceGap]] = {}
        """By the last part of its name, the gaps in the definition of each."""
        self._is_setting_up = False
        self._spliced: frozenset[Source] = frozenset()

    def set_up(self, within: Surroundings) -> None:
        """Start from what the script leaves behind."""
        left = within.left_for(self._sql, self._home, self._stored_routine, self._run_apart)
        self._sources = left.sources
        self._broken_functions = dict(left.broken_functions)
        self._spliced = within.spliced_into(self._sql, left)
        within.restore(left, self._context)

    def _run_apart(self, steps: list[Step], table: Callable[[TableRef], Value]) -> LeftBehind:
        context = self._context
        apart = _Script((), self._home, table, context.table_function, self._stored_routine, context.row_keys)
        return apart._leave_behind(steps)

    def _leave_behind(self, steps: list[Step]) -> LeftBehind:
        """Run only what sets variables, defines functions or fills temporary tables."""
        self._is_setting_up = True
        self._steps(steps)
        # The statement may be one of a procedure's.
        for variables in self._frames.values():
            for name, value in variables.items():
                assign(self._context.variables, [name], value)
        return LeftBehind(self._context, self._sources, self._broken_functions, self._escapes)

    def close(self) -> None:
        """The context and the tables refer back to it.

        That cycle would keep the caller's whole graph in memory until the collector ran.
        """
        self._context.forget()
        del self._context, self._tables

    def trace(self, target: TableRef, merge_branches: Merge = merge) -> Trace:
        self._context.merge_branches = merge_branches
        self._steps(steps(self._sql, self._home, self._stored_routine))
        row = self._tables.written.get(target)
        gaps = []
        matches: tuple[Match, ...] = ()
        if row:
            row, matches = without_matches(row, self._context)
            matches = tuple((position, self._sources.without(value)) for position, value in matches)
            row = with_sources(row, self._spliced)
            of_statements = self._tables.gap_sources.get(target, frozenset())
            gaps = self._sources.gaps_in(Value(row.all_sources() | of_statements))
            row = self._sources.without(row)
        if row and self._context.has_null_by:
            row = row.detached()
        if row and target not in self._tables.defined:
            row = record(row.fields or (), [row, Value(open=True)])  # The table may have columns that it does not set.
        exported = self._sources.without(self._exported).sources
        for gap in self._sources.gaps_in(self._exported):
            # Without schemas the columns may be out of line, but it is still seen that they are exported.
            gaps.append(gap._replace(escapes=not (gap.needs_schema and exported)))
        sent = self._sources.without(Value(self._context.row_counts | self._context.sent)).sources
        return Trace(
            row,
            gaps=tuple(dict.fromkeys([*gaps, *self._escapes])),
            unseen_functions=tuple(ref for ref in self._context.unseen_functions if UNKNOWN not in str(ref)),
            untraced_expressions=tuple(dict.fromkeys(self._context.untraced_expressions)),
            exported=with_telling_matches(exported, self._context),
            sent=with_telling_matches(sent, self._context),
            matches=matches,
            unplaced=with_telling_matches(self._unplaced, self._context),
            only_input=min(self._context.row_tables) if row and len(self._context.row_tables) == 1 else None,
        )

    def trace_reads(self, target: TableRef, reads: Reads) -> Trace:
        """All that it reads besides the target's row is noted."""
        context = self._context
        context.reads = reads
        traced = self.trace(target)
        others = (row for ref, row in self._tables.written.items() if ref != target)
        for value in (*others, *context.temporary.values(), *context.variables.values(), self._exported):
            reads.filtered |= self._sources.without(value).all_sources()
        reads.has_gaps |= bool(traced.gaps or self._tables.gap_sources)
        return traced

    def _table(self, ref: TableRef) -> Value:
        return self._anything() if UNKNOWN in str(ref) else self._stored_table(ref)

    def _routine(self, ref: TableRef) -> str | None:
        if UNKNOWN not in str(ref):
            return self._stored_routine(ref)
        self._context.note_gap(_BUILT, hides_reads=True)
        return None

    def _anything(self) -> Value:
        return Value(self._sources.standing_for([TraceGap(_BUILT, hides_reads=True)]), (), open=True)

    def _steps(self, steps: list[Step]) -> None:
        for step in steps:
            if isinstance(step, Run):
                self._run(step)
            elif isinstance(step, Condition):
                self._condition(step.run)
            elif isinstance(step, Repeat):
                self._repeat(step)
            elif isinstance(step, Call):
                self._call(step)
            elif isinstance(step, OutOfSight):
                self._escapes.append(TraceGap(step.reason, hides_reads=True, escapes=True))

    def _repeat(self, loop: Repeat) -> None:
        """Each round of a loop can move a value one variable further, so go on until none moves."""
        for _ in range(MAX_ROUNDS):
            before = self._state()
            self._steps(loop.steps)
            if self._state() == before:
                return
        self._escapes.append(TraceGap(f"its loop still moves values after {MAX_ROUNDS} rounds", escapes=True))

    def _state(self) -> list[object]:
        context, tables = self._context, self._tables
        # Each round gives array elements new numbers, so with those kept no two states would be equal.
        context.temporary |= {name: keys.mixed(row) for name, row in context.temporary.items()}
        written = {ref: keys.mixed(row) for ref, row in tables.written.items()}
        frames = {number: dict(variables) for number, variables in self._frames.items()}
        return [dict(context.variables), dict(context.temporary), written, dict(tables.gap_sources), frames]

    def _call(self, call: Call) -> None:
        context = self._context
        values = [self._value(each.value, each.value.statement) for each in call.arguments]
        caller = context.variables
        own = self._frames.setdefault(call.frame, {})
        context.variables = own
        for argument, value in zip(call.arguments, values, strict=True):
            declare(own, [argument.parameter], self._typed(argument.value, value, argument.type))
        self._steps(call.steps)
        context.variables = caller
        for argument in call.arguments:
            if argument.is_output:
                assign(caller, [argument.variable], own[argument.parameter])

    def _run(self, run: Run) -> None:
        kind, target = run.statement.kind, run.statement.target
        if self._is_setting_up and not self._leaves_something(run):
            return
        if kind is StatementKind.QUERY:
            self._query(run)
        elif kind is StatementKind.WRITE and target:
            self._write(run, target)
        elif kind is StatementKind.VARIABLE:
            self._assign(run)
        elif kind is StatementKind.FUNCTION:
            self._define(run)
        elif kind is StatementKind.EXPORT:
            self._export(run)
        elif kind is StatementKind.INDIRECT:  # What the procedure does is in the steps that follow.
            self._read_all(run)
        else:
            self._escape_by(run)

    def _leaves_something(self, run: Run) -> bool:
        kind, target = run.statement.kind, run.statement.target
        if kind is StatementKind.WRITE and target:
            return self._tables.temporary_name(target) is not None
        return kind not in (StatementKind.QUERY, StatementKind.EXPORT)

    @contextmanager
    def _attempt(self, run: Run) -> Iterator[list[TraceGap]]:
        """Gives a list that afterwards holds the gaps in this statement."""
        context = self._context
        context.home = run.home
        context.gaps = []
        if UNKNOWN in run.statement.outline:
            context.variables[UNKNOWN] = computed([self._anything()], open=True)
        context.note_names(run.statement.words() if context.variables or context.temporary else ())
        gaps: list[TraceGap] = []
        reason = None
        try:
            yield gaps
        except Untraceable as error:
            reason = str(error)
        except RecursionError:
            reason = TOO_DEEP
        except (AssertionError, AttributeError, IndexError, KeyError, TypeError, ValueError):
            # The parser is lenient: it turns some invalid SQL into trees with parts missing.
            reason = "its SQL is not valid, or has a form that is not supported"
        context.variables.pop(UNKNOWN, None)
        gaps += self._gaps_of(run, reason)

    def _gaps_of(self, run: Run, failure: str | None) -> list[TraceGap]:
        """Those of the statement that has just been attempted."""
        is_built = UNKNOWN in run.statement.sql
        found = [gap for gap in self._context.gaps if not _is_answered(gap, run)]
        if failure:
            found.append(TraceGap(failure, hides_reads=is_built))
        if is_built and dynamic.has_unknown_code(run.statement):
            found.append(TraceGap(_BUILT, hides_reads=True))
        gaps = [TraceGap(_BUILT, hides_reads=gap.hides_reads) if _is_built(gap, run) else gap for gap in found]
        if self._broken_functions:
            gaps += (gap for word in run.statement.words() for gap in self._broken_functions.get(word, ()))
        if gaps:
            gaps += self._read_all(run, only_gaps=all(gap.needs_schema for gap in gaps))
        return gaps

    def _read_all(self, run: Run, *, only_gaps: bool = False) -> list[TraceGap]:
        """Read whatever a statement that is not traced names, and give the gaps that came with those values."""
        context = self._context
        words = run.statement.words()
        values = [named[word] for word in words for named in (context.variables, context.temporary) if word in named]
        if not only_gaps:
            values += map(self._tables.read, tables_named(run, context, self._stored_routine))
        return [gap for value in values for gap in self._sources.gaps_in(value)]

    def _parse(self, statement: Statement, start: str = "") -> exp.Expr:
        check_size(statement.sql)
        return parse(start + statement.sql, statement.lines_before, self._context.temporary_functions)

    def _rows(self, query: Statement) -> Value:
        return queries.rows(self._parse(query), Scope(self._context))

    def _escape(self, gaps: Iterable[TraceGap]) -> None:
        self._escapes += (gap._replace(needs_schema=False, escapes=True) for gap in gaps)

    def _escape_by(self, run: Run) -> None:
        with self._attempt(run) as gaps:
            raise Untraceable("it has a kind of statement that is not supported")
        self._escape(gaps)

    def _query(self, run: Run) -> None:
        with self._attempt(run) as gaps:
            row = self._rows(run.statement)
            if run.is_own:
                self._tables.add(self._home, row)
                self._tables.defined.add(self._home)
        if run.is_own:
            self._tables.add_gaps_at(self._home, self._sources.standing_for(gaps))

    def _write(self, run: Run, target: Target) -> None:
        tables = self._tables
        row = None
        with self._attempt(run) as gaps:
            rows = tables.rows_of(run.statement, target, self._parse)
            row = reduce(merge_by_name, rows) if rows else record(())
            tables.write(target, row)
            if self._is_setting_up:  # A later statement has another context, which would miss their gaps.
                row_tests.passed(test for _, column in row.leaves() for test in column.null_by)
            if UNKNOWN in run.statement.sql and _has_unknown_names(row):
                self._context.note_gap(_BUILT)
        tables.add_gaps(target, self._sources.standing_for(gaps))
        may_move_values = gaps or (row and row.all_sources())
        if not may_move_values:
            return
        # Only a template leaves such a name in the script's own text. If all the values are known, they decide.
        is_left_out = run.is_own and UNKNOWN in target.name
        if is_left_out and row and all(gap.needs_schema for gap in gaps) and not self._sources.gaps_in(row):
            self._unplaced |= row.all_sources()
            return
        reason = self._why_not_named(run, target)
        if reason:
            gaps += self._sources.gaps_in(row or CLEAN)
            self._escape([TraceGap(reason, hides_reads=any(gap.hides_reads for gap in gaps))])

    def _condition(self, run: Run) -> None:
        """It moves no value, but it may filter a temporary table's rows, or send values out of BigQuery."""
        target, asserted = run.statement.deleted_from, run.statement.asserted
        is_needed = (target and self._tables.temporary_name(target)) or has_dotted_call(run.statement.sql)
        if not is_needed or self._is_setting_up or self._context.reads:
            return
        with self._attempt(run), self._context.looking_up():
            if target:
                self._tables.delete(self._parse(run.statement), target)
            elif asserted:
                services.note_calls_in(self._parse(asserted, "SELECT ").expressions, Scope(self._context))

    def _why_not_named(self, run: Run, target: Target) -> str | None:
        ref = table_ref(target.name, run.home)
        is_temporary = self._tables.temporary_name(target)
        if UNKNOWN in (target.name if is_temporary else str(ref)):
            return "it writes to a table that is named only at run time"
        if is_temporary:
            return None
        if "." not in target.name and not run.has_dataset:
            return f'it writes to "{target.name}" without naming a dataset'
        return None

    def _export(self, run: Run) -> None:
        before_query = run.statement.find("AS")
        row = CLEAN
        with self._attempt(run) as gaps:
            if before_query:
                row = self._rows(run.statement.part(before_query.end()))
            elif not run.statement.find("MODEL"):  # A remote or imported model is not trained.
                raise Untraceable("it has a kind of export that is not supported")
        self._exported = Value(self._exported.sources | row.all_sources() | self._sources.standing_for(gaps))

    def _define(self, run: Run) -> None:
        with self._attempt(run) as gaps:
            functions.define(run.statement, self._context)
        name = routines.defined_name(run.statement)
        if gaps and name:
            self._broken_functions[name.rpartition(".")[2].lower()] = list(dict.fromkeys(gaps))

    def _value(self, run: Run, expression: Statement) -> Value:
        value = Value(open=True)
        with self._attempt(run) as gaps:
            select = self._parse(expression, "SELECT ")
            value = expressions.evaluate(select.expressions[0], Scope(self._context))
            if UNKNOWN in expression.sql and _has_unknown_names(value):
                self._context.note_gap(_BUILT)
        return with_sources(value, self._sources.standing_for(gaps))

    def _assign(self, run: Run) -> None:
        assignment = parse_assignment(run.statement)
        names = assignment.names if assignment else []
        if not assignment or not names or any("." in name or UNKNOWN in name for name in names):
            self._escape_by(run)
            return
        value = self._value(run, assignment.expression) if assignment.expression else CLEAN
        variables = self._context.variables
        if assignment.is_declaration:
            declare(variables, names, self._typed(run, value, assignment.type))
        elif assignment.unpacks and len(names) == 1:
            assign(variables, names, computed([value], open=True))
        else:
            assign(variables, names, value)

    def _typed(self, run: Run, value: Value, kind: str) -> Value:
        if "STRUCT" not in kind.upper():
            return value
        with self._attempt(run):
            cast = parse(f"SELECT CAST(NULL AS {kind}\n)").expressions[0]
            return shaped_like(value, expressions.shape_of(cast.to))
        return computed([value], open=True)  # Without its shape, each field has the sources of all.


def _is_answered(gap: TraceGap, run: Run) -> bool:
    """A query cannot tell that the script has a default dataset, or that a whole name is made at run time."""
    return bool(gap.bare_table) and (run.has_dataset or UNKNOWN in gap.bare_table)


def _is_built(gap: TraceGap, run: Run) -> bool:
    """Whether the gap is only a sign that part of the statement is not known."""
    return UNKNOWN in gap.reason or (UNKNOWN in run.statement.sql and not gap.needs_schema)


def _has_unknown_names(value: Value) -> bool:
    paths = [path for path, _ in value.leaves()] + [source.column.path for source in value.all_sources()]
    return any(UNKNOWN in path for path in paths)
