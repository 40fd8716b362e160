"""Spikes and drops in each event's share of its platform's day."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from governance.audit.events import NO_TEXT, EventTables, entries, entry_queries
from governance.audit.probe import AuditRun, Gap, Outcome, Probe, Row, percent
from governance.audit.screening import screened
from governance.audit.series import MIN_DAYS, Day, judge_series, judge_traffic
from governance.audit.sql import LIMIT, AuditTable, Query, Unchecked, Window
from governance.audit.streams import MANUAL_EVENTS, TIME, Feed, feeds, one_of
from governance.codes import audit as codes
from governance.config.audit import VolumeSettings
from governance.findings import Severity, count
from governance.model import Location, TableRef
from governance.report.model import LineChart

NEEDS = "It needs a dfe-analytics source, or tables under audit.events."


def plan(run: AuditRun) -> Iterator[Probe | Gap]:
    settings = run.config.audit.volume
    window = run.window(settings.days + settings.history_days)
    configured = set()
    for entry in entries(run):
        configured.add(entry.ref)
        queries, gaps = entry_queries(run, entry, partial(_entry_sql, entry, window))
        yield from gaps
        if queries:
            yield Probe(f"the volume of {entry.ref}", window, queries, _Judge(entry.ref, entry.at, window, settings))
    for feed in feeds(run):
        if feed.table in configured:
            continue
        subject, at = f"the volume of {feed}", feed.declared_at
        try:
            table = run.table(feed.table)
            query = Query(table, _feed_sql(feed, window, table))
            yield Probe(subject, window, [query], _Judge(feed.table, at, window, settings))
        except Unchecked as reason:
            yield Gap(subject, reason, feed.table, at)


def _entry_sql(entry: EventTables, window: Window, table: AuditTable) -> str:
    time = entry.settings.time
    return _sql(table, entry.name(table), entry.platform(table), time, table.within(window, time))


def _feed_sql(feed: Feed, window: Window, table: AuditTable) -> str:
    known = [name for stream in feed.streams for name in (*stream.entities, *stream.custom_events)]
    event_type, entity = (screened(table.label(path), known) for path in ("event_type", "entity_table_name"))
    name = f"CONCAT({event_type},\n    COALESCE(CONCAT(' ', {entity}), ''))"
    rows = f"{feed.rows(table, window)}\n    AND NOT {one_of(table.value('event_type'), MANUAL_EVENTS)}"
    return _sql(table, name, NO_TEXT, TIME, rows)


def _sql(table: AuditTable, name: str, platform: str, time: str | None, rows: str) -> str:
    return f"""SELECT event, platform, CAST(day AS STRING) AS day_shown, COUNT(*) AS events
FROM (
  SELECT {name} AS event,
    {platform} AS platform,
    {table.day(time)} AS day
  FROM {table.source}
  WHERE {rows}
)
GROUP BY 1, 2, 3
{LIMIT}"""


@dataclass(frozen=True)
class _Judge:
    table: TableRef
    at: Location | None
    window: Window
    settings: VolumeSettings

    def __call__(self, rows: list[Row]) -> Iterator[Outcome]:
        positions = {str(day): index for index, day in enumerate(self.window.days)}
        platforms: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(lambda: [0] * len(positions)))
        for row in rows:
            if row["day_shown"] in positions:
                platforms[row["platform"]][row["event"]][positions[row["day_shown"]]] += row["events"]
        active = len({row["day_shown"] for row in rows})
        if active < MIN_DAYS:
            reason = f"It has events on {count(active, 'day')} of {self.window}, and {MIN_DAYS} are needed."
            raise Unchecked(reason, severity=Severity.INFO if active else None)
        unjudged = 0
        for platform, by_event in sorted(platforms.items()):
            where = f" on {platform}" if platform else ""
            totals = [sum(day) for day in zip(*by_event.values(), strict=True)]
            traffic = judge_traffic(totals, self.settings)
            yield from self._report(f"All traffic{where}", totals, None, traffic, platform=platform)
            for event, counts in sorted(by_event.items()):
                days = judge_series(counts, totals, self.settings)
                unjudged += not days
                yield from self._report(f'"{event}"{where}', counts, totals, days, event=event, platform=platform)
        if unjudged:
            reason = f"They have fewer than {MIN_DAYS} days of history, or their platform had no traffic."
            subject = f"{count(unjudged, 'series', 'series')} in {self.table}"
            yield Gap(subject, Unchecked(reason, severity=Severity.INFO), self.table, self.at).finding

    def _report(
        self, what: str, counts: Sequence[int], totals: Sequence[int] | None, days: list[Day], **details: Any
    ) -> Iterator[Outcome]:
        dates = [str(day) for day in self.window.days]
        for verdict, code, verb in (("spike", codes.VOLUME_SPIKE, "spiked"), ("drop", codes.VOLUME_DROP, "dropped")):
            marked = [day for day in days if day.verdict == verdict]
            if not marked:
                continue
            first, last = marked[0], marked[-1]
            start = dates[first.position]
            when = f"on {start}" if first == last else f"on {len(marked)} days from {start}"
            if verdict == "drop" and not any(counts[last.position :]):
                code, verb = codes.VOLUME_VANISHED, "has vanished"
                last_seen = max(index for index, each in enumerate(counts) if each)
                when = f"after {dates[last_seen]}"
            seen = f"{count(counts[last.position], 'event')} against a usual {last.expected:,.0f}"
            if totals:
                usual = percent(last.expected, _usual_total(last, counts, totals))
                seen += f", or {percent(counts[last.position], totals[last.position])} of the day against {usual}"
            yield code(
                f"{what} {verb} {when}. On {dates[last.position]} it had {seen}.",
                "Compare it with the releases of those days.",
                table=self.table,
                column=details.get("event"),
                at=self.at,
                days=[dates[day.position] for day in marked],
                **details,
            )
            yield LineChart(
                f"{what} in {self.table} {verb}",
                tuple(dates[day.position] for day in days),
                tuple(counts[day.position] * (100 / totals[day.position] if totals else 1) for day in days),
                tuple(day.expected * (100 / _usual_total(day, counts, totals) if totals else 1) for day in days),
                tuple(index for index, day in enumerate(days) if day.verdict == verdict),
                "% of the day's events" if totals else "events",
            )


def _usual_total(day: Day, counts: Sequence[int], totals: Sequence[int]) -> float:
    """The day's total, had this event been as usual."""
    return max(totals[day.position] - counts[day.position] + day.expected, 1)
