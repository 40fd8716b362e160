"""False alarm and detection rates of the volume check, on seeded simulated series."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.harness import print_table
from governance.audit.series import judge_series
from governance.config.audit import VolumeSettings

SERIES = 1000
SIZES = (1, 10, 100, 1_000, 100_000)

_SETTINGS = VolumeSettings()
_DAYS = _SETTINGS.days + _SETTINGS.history_days
_OTHER_EVENTS = 1_000_000


@dataclass(frozen=True)
class Scenario:
    name: str
    factor: float = 1
    """What the planted fault multiplies the event by. 1 plants nothing."""
    lasting: int = 1
    """A fault of one day falls on any judged day. A longer one runs to the end."""
    days: int = _DAYS
    others: float = 1
    """What one day's other events are multiplied by."""
    noise: tuple[float, float] = (0.02, 0.2)
    absent: float = 0
    """The chance that the event does not arrive on a day, with nothing wrong."""


SCENARIOS = (
    Scenario("No fault"),
    Scenario("No fault, only 15 days of data", days=15),
    Scenario("No fault, very noisy", noise=(0.3, 0.5)),
    Scenario("No fault, other events spike 5x", others=5),
    Scenario("No fault, arrives on half the days", absent=0.5),
    Scenario("Spike 2x", 2),
    Scenario("Spike 3x", 3),
    Scenario("3x for the last 10 days", 3, lasting=10),
    Scenario("Spike 10x", 10),
    Scenario("Spike 10x, only 15 days of data", 10, days=15),
    Scenario("Drop to 50%", 0.5),
    Scenario("Drop to 20%", 0.2),
    Scenario("Gone for 1 day", 0),
    Scenario("Gone for the last 7 days", 0, lasting=7),
)


def _poisson(draw: random.Random, mean: float) -> int:
    if mean > 50:
        return max(0, round(draw.gauss(mean, math.sqrt(mean))))
    arrivals, clock = 0, draw.expovariate(1)
    while clock < mean:
        arrivals, clock = arrivals + 1, clock + draw.expovariate(1)
    return arrivals


def _week(draw: random.Random, quietest: float, busiest: float) -> Callable[[int], float]:
    weekend = math.exp(draw.uniform(math.log(quietest), math.log(busiest)))
    factors = [draw.uniform(0.9, 1.1) * (weekend if day >= 5 else 1) for day in range(7)]
    return lambda day: factors[day % 7]


def alarm_rate(scenario: Scenario, size: int, series: int = SERIES, seed: str = "measure") -> float:
    """With no fault, the share of series with any alarm. With one, the share with the right alarm on its days."""
    alarms = 0
    for number in range(series):
        draw = random.Random(f"{seed} {size} {number}")
        traffic, habit = _week(draw, 0.3, 1.2), _week(draw, 1 / 3, 3)
        phase, growth, noise = draw.randrange(7), draw.uniform(-0.005, 0.005), draw.uniform(*scenario.noise)
        days_ago = draw.randint(1, _SETTINGS.days) if scenario.lasting == 1 else scenario.lasting
        start = scenario.days - days_ago
        faulty = range(start, start + scenario.lasting)
        counts, totals = [], []
        for day in range(scenario.days):
            busy = traffic(day + phase) * draw.lognormvariate(0, 0.1)
            mean = size * busy * habit(day + phase) * draw.lognormvariate(growth * day, noise)
            if scenario.absent and draw.random() < scenario.absent:
                mean = 0
            counts.append(_poisson(draw, mean * (scenario.factor if day in faulty else 1)))
            totals.append(counts[-1] + _poisson(draw, _OTHER_EVENTS * busy * (scenario.others if day in faulty else 1)))
        verdicts = {day.position: day.verdict for day in judge_series(counts, totals, _SETTINGS) if day.verdict}
        if scenario.factor == 1:
            alarms += bool(verdicts)
        else:
            wanted = "spike" if scenario.factor > 1 else "drop"
            alarms += any(verdicts.get(day) == wanted for day in faulty)
    return alarms / series


def main() -> None:
    header = [f"Series with an alarm, of {SERIES:,}", *(f"{size:,} a day" for size in SIZES)]
    rows = [[scenario.name, *(f"{alarm_rate(scenario, size):.1%}" for size in SIZES)] for scenario in SCENARIOS]
    print_table(header, rows)


if __name__ == "__main__":
    main()
