"""Where the marks of a chart go. The HTML template draws them as SVG."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from governance.report.model import BarChart, LineChart

_MEANINGS = {
    "protected": "good",
    "unprotected": "bad",
    "unenforced": "doubtful",
    "exempt": "neutral",
    "undescribed": "neutral",
}
_OTHER_COLOURS = 5

# The plot's edges, inside the template's view box of 560 by 220.
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 548, 12, 192


class Segment(NamedTuple):
    colour: str
    start: float
    width: float
    """Like start, in percent of the longest bar."""


class Bar(NamedTuple):
    label: str
    counts: list[int]
    segments: list[Segment]


@dataclass(frozen=True)
class BarLayout:
    title: str
    colours: dict[str, str]
    """By segment name."""
    bars: list[Bar]


class Point(NamedTuple):
    label: str
    value: str
    expected: str
    marked: bool
    x: float
    y: float


@dataclass(frozen=True)
class LineLayout:
    title: str
    unit: str
    points: list[Point]
    actual: str
    expected: str
    """Like actual, the points of an SVG polyline."""
    ticks: list[tuple[str, float]]
    left: int = _LEFT
    right: int = _RIGHT


def lay_out_bars(chart: BarChart) -> BarLayout:
    named = dict.fromkeys(name for counts in chart.bars.values() for name in counts)
    colours = {
        name: _MEANINGS.get(name.lower(), f"c{index % _OTHER_COLOURS}")
        for index, name in enumerate(named)
        if any(counts.get(name) for counts in chart.bars.values())
    }
    scale = 100 / max([1, *(sum(counts.values()) for counts in chart.bars.values())])
    bars = []
    for label, by_name in chart.bars.items():
        counts = [by_name.get(name, 0) for name in colours]
        segments = [
            Segment(colour, round(sum(counts[:index]) * scale, 2), round(counts[index] * scale, 2))
            for index, colour in enumerate(colours.values())
            if counts[index]
        ]
        bars.append(Bar(label, counts, segments))
    return BarLayout(chart.title, colours, bars)


def lay_out_lines(chart: LineChart) -> LineLayout:
    known = [value for value in (*chart.values, *chart.expected) if math.isfinite(value)]
    ticks = _ticks(min([0, *known]), max([0, *known]))

    def x(index: int) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * index / max(len(chart.labels) - 1, 1), 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * (value - ticks[0]) / (ticks[-1] - ticks[0]), 1)

    def line(values: tuple[float, ...]) -> str:
        return " ".join(f"{x(index)},{y(value)}" for index, value in enumerate(values) if math.isfinite(value))

    expected = {index: _in_full(value) for index, value in enumerate(chart.expected) if math.isfinite(value)}
    points = [
        Point(label, _in_full(value), expected.get(index, ""), index in chart.marked, x(index), y(value))
        for index, (label, value) in enumerate(zip(chart.labels, chart.values, strict=True))
        if math.isfinite(value)
    ]
    axis = [(_in_short(tick), y(tick)) for tick in ticks]
    return LineLayout(chart.title, chart.unit, points, line(chart.values), line(chart.expected), axis)


def _ticks(low: float, high: float) -> list[float]:
    """At most six round numbers that take in the range."""
    if high - low < 1e-9:
        return [0, 1]
    rough = (high - low) / 4
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= rough)
    return [step * index for index in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _in_full(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _in_short(value: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"
