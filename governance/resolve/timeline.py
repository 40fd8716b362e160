"""The writes that jobs have made to each table, in time order."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from governance.jobs import NO_DATASET, Job
from governance.model import LiveTable, TableRef
from governance.sql.effects import Action, Effect, effect_of
from governance.sql.text import table_ref

_TICK = timedelta(microseconds=1)
_TIME_TRAVEL = timedelta(days=7)
_TAKES_AWAY = (Action.EMPTY, Action.DROP)
_STARTS_AFRESH = (Action.CREATE, Action.VIEW, Action.RENAME, Action.ALTER, *_TAKES_AWAY)


class Span(NamedTuple):
    start: datetime
    end: datetime


@dataclass(frozen=True, eq=False)
class Write:
    table: TableRef | None
    """None for an export."""
    at: datetime
    effect: Effect
    job: Job | None = None
    """None if something that is no job made the table, with values of its own."""
    replaces: bool = False
    copied: tuple[TableRef, ...] = ()
    """The tables that it takes whole, with no SQL to trace."""

    @property
    def is_repeated(self) -> bool:
        return self.job is not None and self.job.is_repeated

    @property
    def span(self) -> Span:
        """It may have read a table as it was at any time in this."""
        job = self.job
        if job is None:
            return Span(self.at, self.at)
        start = job.started - _TIME_TRAVEL if job.reads_past or self.effect.reads_past else job.started
        return Span(start, job.ended if job.is_repeated else self.at)


def writes_of(jobs: Iterable[Job], spelt: Callable[[TableRef], TableRef]) -> list[Write]:
    """Each at a time of its own. `spelt` gives the one spelling of a name."""
    writes: list[Write] = []
    for job in sorted(jobs, key=lambda job: (_counts_from(job), job.is_repeated, job.started)):
        for write in _writes(job, spelt):
            at = max(write.at, writes[-1].at + _TICK) if writes else write.at
            writes.append(replace(write, at=at))
    return writes


def _counts_from(job: Job) -> datetime:
    return job.started if job.is_repeated else job.ended


def _writes(job: Job, spelt: Callable[[TableRef], TableRef]) -> Iterator[Write]:
    at = _counts_from(job)
    is_sure = not (job.is_repeated or job.in_transaction)
    if job.sql is None:
        table = job.destination and spelt(job.destination)
        effect = Effect(Action.QUERY if table else Action.EXPORT)
        yield Write(table, at, effect, job, is_sure and job.replaces, tuple(map(spelt, job.reads)))
        return
    effect = effect_of(job.sql)
    action = effect.action
    if action is Action.EXPORT:
        yield Write(None, at, effect, job)
        return
    table = written_table(job, effect)
    if table is None or action is Action.NONE or (action in _TAKES_AWAY and not is_sure):
        return
    table = spelt(table)
    starts_afresh = job.replaces or (action in _STARTS_AFRESH and not effect.if_not_exists)
    if effect.new_name:
        renamed = spelt(table_ref(effect.new_name, table))
        yield Write(renamed, at, effect, job, is_sure, (table,))
        if is_sure:
            yield Write(table, at, Effect(Action.DROP), job, replaces=True)
    else:
        copied = (table,) if action in (Action.ALTER, Action.EMPTY) else ()
        yield Write(table, at, effect, job, is_sure and starts_afresh, copied)


def written_table(job: Job, effect: Effect) -> TableRef | None:
    """For a rename, the old name. BigQuery does not say which of the two it takes for the destination."""
    if effect.name is None or (job.destination and not effect.new_name):
        return job.destination
    named = table_ref(effect.name, job.destination or job.home)
    return None if named.dataset == NO_DATASET else named


class Timeline:
    """State n is what the table holds after its first n writes."""

    def __init__(self, writes: list[Write], live: LiveTable | None) -> None:
        self.writes = _with_creation(writes, live) if live else writes
        self._times = [write.at for write in self.writes]
        self._repeated = [write for write in self.writes if write.is_repeated]

    def states(self, span: Span) -> list[int]:
        """The one at the start, and then enough to cover all that the table held in this time."""
        last = bisect_left(self._times, span.end)
        first = min(bisect_right(self._times, span.start), last)
        return [n for n in range(first, last + 1) if n in (first, last) or self.writes[n].replaces]

    def adds_to_previous(self, state: int) -> bool:
        return state > 0 and not self.writes[state - 1].replaces

    def new_in(self, state: int) -> list[Write]:
        """A repeated job outlasts a replacement, since it runs again."""
        if state == 0:
            return []
        write = self.writes[state - 1]
        running = (each for each in self._repeated if each.at < write.at < each.span.end)
        return [write, *running] if write.replaces else [write]

    def after(self, write: Write) -> list[Write]:
        return self.writes[bisect_right(self._times, write.at) :]

    def keeps_columns_after(self, write: Write) -> bool:
        return all(each.effect.action is Action.CHANGE for each in self.after(write))

    def held_in(self, state: int) -> Iterator[Write]:
        yield from self.new_in(state)
        while self.adds_to_previous(state):
            state -= 1
            yield from self.new_in(state)


def _with_creation(writes: list[Write], live: LiveTable) -> list[Write]:
    """To delete a table and make another through the API takes no job, and shows only in its creation time."""
    created = live.created
    if created is None:
        return writes
    before = [write for write in writes if write.at < created]
    after = writes[len(before) :]
    first = after[0] if after else None
    may_create = first and first.effect.action is not Action.CHANGE and not first.is_repeated
    if first and first.job and may_create and first.job.started <= created:
        return [*before, replace(first, replaces=True), *after[1:]]
    if not before:
        return writes
    return [*before, Write(live.ref, created, Effect(Action.CREATE), replaces=True), *after]
