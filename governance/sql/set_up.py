"""What a script leaves behind for one of its jobs to use: variables, functions and temporary tables."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import NamedTuple

from governance.model import TableRef
from governance.reach import reachable
from governance.sql.gaps import GapSources, with_sources
from governance.sql.lexer import Statement, StatementKind
from governance.sql.scopes import Context, TraceGap
from governance.sql.steps import Run, Step, flattened
from governance.sql.strings import UNKNOWN
from governance.sql.text import is_part_of
from governance.sql.values import Source, Use, Value, computed
from governance.sql.walk import EXECUTE_VARIABLE, steps

_COPIED_FROM_CONTEXT = (
    *("variables", "temporary", "temporary_functions", "functions", "table_rows"),
    *("unseen_functions", "unseen_table_functions", "untraced_expressions", "has_null_by"),
)


class LeftBehind(NamedTuple):
    context: Context
    sources: GapSources
    broken_functions: dict[str, list[TraceGap]]
    escapes: list[TraceGap]


class _SetUp(NamedTuple):
    left: LeftBehind
    rows: dict[TableRef, Value]
    """It holds for as long as the tables that it read are the same."""


@dataclass
class WholeScript:
    """It keeps what was worked out for one of its statements, for the next."""

    sql: str
    steps: _SetUpSteps | None = None
    set_ups: dict[tuple[int, ...], list[_SetUp]] = field(default_factory=dict)
    """The latest, by the positions of their steps."""


class Surroundings(NamedTuple):
    """The script that a statement ran in."""

    script: WholeScript
    table: Callable[[TableRef], Value]
    unseen: frozenset[Source] = frozenset()
    """What the script read in a way that its text does not show. Anything that it leaves behind may hold it."""
    listed: tuple[TableRef, ...] = ()
    """What the statement read. A temporary table may have taken the name of one only afterwards."""

    def left_for(
        self,
        statements: Sequence[str],
        home: TableRef,
        routine: Callable[[TableRef], str | None],
        run: Callable[[list[Step], Callable[[TableRef], Value]], LeftBehind],
    ) -> LeftBehind:
        """`run` traces the steps that these statements need, unless that has been done."""
        whole = self.script
        whole.steps = whole.steps or _SetUpSteps(steps([whole.sql], home, routine))
        positions = whole.steps.needed_by(word for sql in statements for word in Statement.of(sql).words())
        earlier = whole.set_ups.get(positions, [])
        for each in earlier:
            if all(self.table(ref) == row for ref, row in each.rows.items()):
                return each.left
        rows: dict[TableRef, Value] = {}

        def read(ref: TableRef) -> Value:
            rows[ref] = self.table(ref)
            return rows[ref]

        left = run([whole.steps.steps[position] for position in positions], read)
        # A statement may be traced twice, with and without its tables' columns.
        whole.set_ups[positions] = [_SetUp(left, rows), *earlier[:1]]
        return left

    def spliced_into(self, statements: Sequence[str], left: LeftBehind) -> frozenset[Source]:
        """What EXECUTE IMMEDIATE put into a statement shows there only as a literal or a parameter."""
        given = [value for name, value in left.context.variables.items() if name.startswith(EXECUTE_VARIABLE)]
        if not given or all(is_part_of(sql, self.script.sql) for sql in statements):
            return frozenset()
        return _as_untraced(computed(given).sources)

    def restore(self, left: LeftBehind, context: Context) -> None:
        """Put it in the statement's context, with all else that it may hold."""
        for name in _COPIED_FROM_CONTEXT:
            setattr(context, name, copy(getattr(left.context, name)))
        context.elements = left.context.elements
        unseen = self.unseen | left.sources.standing_for(gap._replace(escapes=False) for gap in left.escapes)
        if unseen:
            for named in (context.variables, context.temporary):
                named |= {name: with_sources(value, unseen) for name, value in named.items()}
        for ref in self.listed:
            name = ref.name.lower()
            if name in context.temporary:
                stored = _as_untraced(self.table(ref).all_sources())
                context.temporary[name] = with_sources(context.temporary[name], stored)


class _SetUpSteps:
    """A script's steps, by what each may leave behind."""

    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps
        self._always: list[int] = []
        self._by_table: dict[str, list[int]] = {}
        self._words: dict[str, set[str]] = {}
        """For a table that may be temporary, those of the statements that fill it."""
        self._words_always: set[str] = set()
        for position, step in enumerate(steps):
            self._note(position, step)

    def needed_by(self, words: Iterable[str]) -> tuple[int, ...]:
        """Their positions. A temporary table is left out unless these words lead to its name."""
        wanted = reachable([*words, *self._words_always], lambda word: self._words.get(word, ()))
        filling = (position for word in wanted for position in self._by_table.get(word, ()))
        return tuple(sorted([*self._always, *filling]))

    def _note(self, position: int, step: Step) -> None:
        if isinstance(step, Run):
            statement = step.statement
            kind, target = statement.kind, statement.target
            if kind in (StatementKind.QUERY, StatementKind.EXPORT):
                return
            name = target.name.lower().removeprefix("_session.") if target and kind is StatementKind.WRITE else ""
            if "." in name:
                return
            if name.isidentifier() and UNKNOWN not in statement.sql:
                self._by_table.setdefault(name, []).append(position)
                self._words.setdefault(name, set()).update(statement.words())
                return
        self._always.append(position)
        self._words_always.update(_words_of(step))


def _as_untraced(sources: Iterable[Source]) -> frozenset[Source]:
    return frozenset(source._replace(use=Use.UNTRACED) for source in sources)


def _words_of(step: Step) -> Iterator[str]:
    for each in flattened([step]):
        if isinstance(each, Run):
            yield from each.statement.words()
