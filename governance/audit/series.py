"""Spikes and drops in one event's daily counts. docs/audit.md gives the method and its error rates."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, median
from typing import Literal, NamedTuple

from governance.config.audit import VolumeSettings

MIN_DAYS = 8

_WEEK = 7
_COUNTING_SIGMAS = 5.5
_VOLATILITY_SIGMAS = 4.5
_OUTLIER_SIGMAS = 3
_IRREGULAR_CHANGES = 4
_MAD_TO_SIGMA = 1.4826


class Day(NamedTuple):
    position: int
    expected: float
    verdict: Literal["spike", "drop"] | None


def judge_series(counts: Sequence[int], totals: Sequence[int], settings: VolumeSettings) -> list[Day]:
    """The last `settings.days` days, from the event's counts and its platform's. Empty if it is too new to judge."""
    first_seen = next((index for index, count in enumerate(counts) if count), len(counts))
    active_days = [index for index in range(first_seen, len(counts)) if totals[index]]
    if len(active_days) < MIN_DAYS:
        return []
    rest = [total - count + 0.5 for count, total in zip(counts, totals, strict=True)]
    odds = [count / others for count, others in zip(counts, rest, strict=True)]
    logs = {day: math.log(odds[day]) for day in active_days if counts[day]}
    irregular = _is_intermittent(counts, active_days)
    days: list[Day] = []
    usual = dict.fromkeys(active_days)
    for index in active_days:
        if index < len(counts) - settings.days:
            continue
        reference = [other for other in usual if other < index]
        if len(reference) < _WEEK:
            reference = [other for other in active_days if other != index]
        volatility = _volatility({day: logs[day] for day in reference if day in logs})
        ratio = max(settings.min_ratio, math.exp(_VOLATILITY_SIGMAS * volatility))
        by_share = [value * rest[index] for value in _usual(odds, index, reference)]
        # The count must move as well as the share, or one event's spike would be a drop in all the others.
        plausible = [*by_share, *_usual(counts, index, reference)]
        if irregular:
            plausible += [counts[other] for other in active_days if other != index]
        verdict: Literal["spike", "drop"] | None = None
        if stands_out(counts[index], max(plausible), ratio, settings.min_events):
            verdict = "spike"
        elif stands_out(min(plausible), counts[index], ratio, settings.min_events):
            verdict = "drop"
        if verdict:
            del usual[index]
        days.append(Day(index, by_share[0], verdict))
    return _mark_vanished(days, counts, rest, active_days, settings)


def judge_traffic(totals: Sequence[int], settings: VolumeSettings) -> list[Day]:
    """A day with no traffic has no shares, so it is judged by the counts of the same weekday."""
    active_days = [index for index, total in enumerate(totals) if total]
    if len(active_days) < MIN_DAYS:
        return []
    first, last = active_days[0], active_days[-1]
    usual = {}
    for index in range(max(first, len(totals) - settings.days), len(totals)):
        same_weekday = [totals[day] for day in range(first, min(index, last + 1)) if (index - day) % _WEEK == 0]
        usual[index] = median(same_weekday or [0])
    # The empty days at the end add up, so that a small platform can vanish too.
    since_last = sum(expected for index, expected in usual.items() if index > last)
    missing = {index: since_last if index > last else usual[index] for index in usual if not totals[index]}
    return [
        Day(index, expected, "drop" if expected and missing.get(index, 0) >= settings.min_events else None)
        for index, expected in usual.items()
    ]


def stands_out(more: float, less: float, ratio: float, min_events: int) -> bool:
    """Larger by the ratio, and by more than chance. The square root of a count varies by a half, whatever its size."""
    return more >= max(min_events, ratio * less) and 2 * (math.sqrt(more) - math.sqrt(less)) >= _COUNTING_SIGMAS


def _usual(values: Sequence[float], index: int, reference: list[int]) -> list[float]:
    """What this weekday usually has. With too few of them to take a median, each one is plausible."""
    same_weekday = [values[other] for other in reference if (index - other) % _WEEK == 0]
    if len(same_weekday) >= 3:
        return [median(same_weekday)]
    return [median(values[other] for other in reference), *same_weekday]


def _volatility(logs: Mapping[int, float]) -> float:
    """The standard deviation of the event's log odds on one weekday, unmoved by a few odd days."""
    span = max(logs, default=0) - min(logs, default=0)
    lags = (_WEEK, 2 * _WEEK, 3 * _WEEK) if span >= 2 * _WEEK else (1,)
    steps = [abs(logs[day] - logs[day - lag]) for lag in lags for day in logs if day - lag in logs]
    if not steps:
        return 0
    # The median finds the odd steps. Without them, the mean square is the steadier estimate.
    limit = _OUTLIER_SIGMAS * _MAD_TO_SIGMA * median(steps)
    return min(math.sqrt(fmean(step**2 for step in steps if step <= limit) / 2), 2)


def _is_intermittent(counts: Sequence[int], days: list[int]) -> bool:
    """It often starts or stops on a day when it did not the week before, as the events of a batch job do."""
    arrived = {day: counts[day] > 0 for day in days}
    changes = (day for day in days if arrived.get(day - 1) == arrived.get(day - _WEEK) == (not arrived[day]))
    return len(list(changes)) >= _IRREGULAR_CHANGES


def _mark_vanished(
    days: list[Day], counts: Sequence[int], rest: Sequence[float], active_days: list[int], settings: VolumeSettings
) -> list[Day]:
    """An event too small for one empty day to count has vanished once its empty days add up."""
    last = max(day for day in active_days if counts[day])
    before = [day for day in active_days if day <= last]
    silent = [day for day in active_days if day > last]
    if len(before) < _WEEK or sum(counts[day] > 0 for day in before) < 0.9 * len(before):
        return days
    odds = median(counts[day] / rest[day] for day in before)
    each_day = median(counts[day] for day in before)
    expected = {day: min(odds * rest[day], each_day) for day in silent}
    if sum(expected.values()) < settings.min_events:
        return days
    return [
        Day(day.position, day.expected or expected[day.position], "drop") if day.position > last else day
        for day in days
    ]
