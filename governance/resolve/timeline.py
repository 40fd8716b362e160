"""The writes that jobs have made to each table, in time order."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from governance.jobs import NO_DATASET, Job, is_anonymous
from governance.model import LiveTable, TableRef
from governance.sql.effects import Action, ColumnChange, Effect, effect_of, travels_in_time
from governance.sql.text import table_ref

_TICK = timedelta(microseconds=1)
_TIME_TRAVEL = timedelta(days=7)
_TAKES_AWAY = (Action.EMPTY, Action.DROP)
_KEEPS_TABLE = (Action.ALTER, Action.EMPTY)
_SETS_COLUMNS = (Action.CREATE, Action.VIEW, Action.RENAME, Action.ALTER, Action.DROP)


class Span(NamedTuple):
    start: datetime
    end: datetime

    def with_time_travel(self) -> Span:
        return Span(self.start - _TIME_TRAVEL, self.end)


@dataclass(frozen=True, eq=False)
class Write:
    table: TableRef | None
    """None for an export."""
    at: datetime
    effect: Effect
    job: Job | None = None
    """None if something that is no job made the table, with values of its own."""
    replaces: bool = False
    """It is sure to leave none of the earlier values, unless it reads them."""
    copied: tuple[TableRef, ...] = ()
    """The tables that it takes whole, with no SQL to trace."""
    keeps_columns: bool = False
    """It replaces the rows, and keeps the columns if the table exists."""

    @property
    def is_repeated(self) -> bool:
        return self.job is not None and self.job.is_repeated

    @property
    def may_set_columns(self) -> bool:
        """Afterwards the table may have just the columns that this gives it, in this order."""
        may_replace = self.replaces or (self.job is not None and self.job.replaces)
        return may_replace or self.effect.action in _SETS_COLUMNS

    @property
    def span(self) -> Span:
        """It may have read a table as it was at any time in this."""
        job = self.job
        if job is None:
            return Span(self.at, self.at)
        span = Span(job.started, job.ended if job.is_repeated else self.at)
        return span.with_time_travel() if job.reads_past or self.effect.reads_past else span

    def first_run(self) -> Write:
        """Of a repeated job."""
        return replace(self, job=self.job and replace(self.job, is_repeated=False))

    @property
    def script_span(self) -> Span:
        """The same for the statements that set its variables and filled its temporary tables."""
        script = self.job and self.job.script
        if not script:
            return self.span
        since = Span(script.started, self.span.end)
        since = since.with_time_travel() if travels_in_time(script.sql) else since
        return Span(min(since.start, self.span.start), since.end)


def writes_of(jobs: Iterable[Job], spelt: Callable[[TableRef], TableRef]) -> list[Write]:
    """Each at a time of its own. `spelt` gives the one spelling of a name."""
    writes: list[Write] = []
    for job in sorted(jobs, key=lambda job: (counts_from(job), job.is_repeated, job.started)):
        for write in _writes(job, spelt):
            at = max(write.at, writes[-1].at + _TICK) if writes else write.at
            writes.append(replace(write, at=at))
    return writes


def counts_from(job: Job) -> datetime:
    """When its writes take effect. A repeated job has been writing since its first run."""
    return job.started if job.is_repeated else job.ended


def _writes(job: Job, spelt: Callable[[TableRef], TableRef]) -> Iterator[Write]:
    at = counts_from(job)
    is_sure = not (job.is_repeated or job.in_transaction)
    if job.sql is None:
        table = job.destination and spelt(job.destination)
        effect = Effect(Action.QUERY if table else Action.EXPORT)
        copied = tuple(map(spelt, job.reads))
        yield Write(table, at, effect, job, is_sure and job.replaces, copied, job.keeps_columns)
        return
    effect = effect_of(job.sql)
    action = effect.action
    if action is Action.EXPORT:
        yield Write(None, at, effect, job)
        return
    table = _written_table(job, effect)
    if table is None or action is Action.NONE or (action in _TAKES_AWAY and not is_sure):
        return
    table = spelt(table)
    is_afresh = action in (*_SETS_COLUMNS, Action.EMPTY) and not (effect.if_not_exists or effect.if_exists)
    replaces = is_sure and (job.replaces or is_afresh or is_anonymous(table))
    if effect.new_name:
        yield Write(spelt(table_ref(effect.new_name, table)), at, effect, job, replaces, (table,))
        if is_sure:
            yield Write(table, at, Effect(Action.DROP), job, replaces=True)
    else:
        copied = (table,) if action in _KEEPS_TABLE else ()
        yield Write(table, at, effect, job, replaces, copied, job.keeps_columns and action is Action.QUERY)


def _written_table(job: Job, effect: Effect) -> TableRef | None:
    """For a rename, the old name. BigQuery does not say which of the two it takes for the destination."""
    if effect.name is None or (job.destination and not effect.new_name):
        return job.destination
    named = table_ref(effect.name, job.destination or job.home)
    return None if named.dataset == NO_DATASET else named


class Timeline:
    """State n is what the table holds after its first n writes."""

    def __init__(self, writes: list[Write], live: LiveTable | None) -> None:
        self.writes = list(_made_after_drops(_with_creation(writes, live) if live else writes))
        self.times = [write.at for write in self.writes]
        self._repeated = [write for write in self.writes if write.is_repeated]
        self._alterations = [write for write in self.writes if write.effect.columns]
        self._replaced = [state for state, write in enumerate(self.writes) if write.replaces]
        """The states that the next write puts an end to."""
        self._last_not_dml = self._last(lambda write: write.effect.action not in (Action.CHANGE, Action.EMPTY))
        self._last_remade = self._last(lambda write: write.may_set_columns and write.effect.action not in _KEEPS_TABLE)

    def _last(self, is_wanted: Callable[[Write], bool]) -> int:
        return max((state for state, write in enumerate(self.writes, 1) if is_wanted(write)), default=0)

    def state_after(self, write: Write) -> int:
        return bisect_right(self.times, write.at)

    def states(self, span: Span) -> list[int]:
        """The one at the start, and then enough to cover all that the table held in this time."""
        last = bisect_left(self.times, span.end)
        first = min(bisect_right(self.times, span.start), last)
        replaced = self._replaced[bisect_left(self._replaced, first) : bisect_left(self._replaced, last)]
        return sorted({first, *replaced, last})

    def adds_to_previous(self, state: int) -> bool:
        return state > 0 and not self.writes[state - 1].replaces

    def needs_previous(self, state: int) -> bool:
        return self.adds_to_previous(state) or (state > 0 and self.writes[state - 1].keeps_columns)

    def new_in(self, state: int) -> list[Write]:
        """A repeated job outlasts a replacement, since it runs again."""
        if state == 0:
            return []
        write = self.writes[state - 1]
        running = (each for each in self._repeated if each.at < write.at < each.span.end)
        return [write, *running] if write.replaces else [write]

    def held_in(self, state: int) -> Iterator[Write]:
        yield from self.new_in(state)
        while self.adds_to_previous(state):
            state -= 1
            yield from self.new_in(state)

    def has_last_columns(self, state: int) -> bool:
        return state >= self._last_not_dml

    def is_remade_after(self, state: int) -> bool:
        return state < self._last_remade

    def changes_after(self, state: int) -> list[tuple[ColumnChange, ...]]:
        """Those of each later ALTER TABLE."""
        return [write.effect.columns for write in self._alterations if self.state_after(write) > state]


def _with_creation(writes: list[Write], live: LiveTable) -> list[Write]:
    """To delete a table and make another through the API takes no job, and shows only in its creation time."""
    created = live.created
    if created is None:
        return writes
    before = [write for write in writes if write.at < created]
    after = writes[len(before) :]
    first = after[0] if after else None
    if first and first.job and _may_create(first) and first.job.started <= created:
        return [*before, _as_creation(first), *after[1:]]
    # A table that was renamed may have been made under another name, while this one was in use.
    if not before or any(write.effect.action is Action.RENAME for write in after):
        return writes
    return [*before, Write(live.ref, created, Effect(Action.CREATE), replaces=True), *after]


def _made_after_drops(writes: list[Write]) -> Iterator[Write]:
    """Whatever its disposition, a job that fills a dropped table gives it its columns."""
    is_dropped = False
    for write in writes:
        yield _as_creation(write) if is_dropped and _may_create(write) else write
        is_dropped = write.effect.action is Action.DROP


def _may_create(write: Write) -> bool:
    return write.effect.action in (Action.QUERY, Action.CREATE, Action.VIEW, Action.RENAME) and not write.is_repeated


def _as_creation(write: Write) -> Write:
    return replace(write, replaces=True, keeps_columns=False)
