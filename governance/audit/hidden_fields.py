"""Whether each dfe-analytics key arrives in the array that its config says: `data` or `hidden_data`."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from functools import partial

from governance.audit.probe import NEEDS_READER, AuditRun, Gap, Outcome, Probe, Row, percent
from governance.audit.screening import WITHHELD, screened
from governance.audit.sql import LIMIT, AuditTable, Query, Unchecked, Window
from governance.audit.streams import BUILT_IN, ENTITY_EVENTS, TIME, Feed, feeds, one_of
from governance.bigquery.sql import uncollated
from governance.codes import audit as codes
from governance.events import EventKey
from governance.findings import Finding, Severity, count

NEEDS = "It needs a dfe-analytics source."

# Every entity is given these without asking, so one that has none could not mark them historic.
_IMPLIED = ("created_at", "updated_at")
_EPOCH = date(1970, 1, 1)

Subject = tuple[str, str]
"""The kind, "entity" or "custom event", and the name."""
Configured = dict[Subject, list[EventKey]]


def plan(run: AuditRun) -> Iterator[Probe | Gap]:
    window = run.window(run.config.audit.days, with_today=True)
    if run.whole_tables:
        window = window._replace(first=_EPOCH)
    for feed in feeds(run):
        subject = f"the keys in {feed}"
        try:
            probe = partial(_probe, subject, feed, run.table(feed.table), window)
            # Leaks are in `data`, so an account that is refused `hidden_data` can still find them.
            yield replace(probe(["data", "hidden_data"]), if_refused=probe(["data"]))
        except Unchecked as reason:
            # A leak could be going on unseen, which must not pass as a success.
            yield Gap(subject, reason, feed.table, feed.declared_at, Severity.ERROR)


def _probe(subject: str, feed: Feed, table: AuditTable, window: Window, places: list[str]) -> Probe:
    configured = _configured(feed)
    query = Query(table, _sql(feed, table, window, configured, places))
    return Probe(subject, window, [query], partial(_judge, feed, table, window, configured, places))


def _configured(feed: Feed) -> Configured:
    configured: Configured = defaultdict(list)
    for stream in feed.streams:
        for kind, by_name in (("entity", stream.entities), ("custom event", stream.custom_events)):
            for name, keys in by_name.items():
                configured[kind, name] += keys
    return dict(configured)


def _sql(feed: Feed, table: AuditTable, window: Window, configured: Configured, places: list[str]) -> str:
    event_type, entity = table.label("event_type"), table.label("entity_table_name")
    is_entity = one_of(table.value("event_type"), ENTITY_EVENTS)

    def part(place: str, key: str, join: str = "") -> str:
        return f"""
  SELECT {is_entity} AS is_entity,
    IF({is_entity}, {entity}, {event_type}) AS subject,
    '{place}' AS place, {key} AS key_name, {table.day(TIME)} AS day
  FROM {table.source}{join}
  WHERE {feed.rows(table, window)}
    AND ({is_entity} OR NOT {one_of(event_type, BUILT_IN)})"""

    # Only `key` is read, never `value`. An older table has no hidden_data.
    table.column("data.key")  # Raises Unchecked if it is missing.
    places = [place for place in places if table.live.column(f"{place}.key")]
    parts = [part("event", "''")]
    parts += (part(each, uncollated("item.key"), f" CROSS JOIN UNNEST(t.{each}) AS item") for each in places)
    names = [name for keys in configured.values() for key in keys for name in _names(key)]
    arrivals = "\n  UNION ALL".join(parts)
    return f"""WITH arrivals AS ({arrivals}
)
SELECT is_entity,
  {screened("subject", (name for _, name in configured))} AS subject_shown,
  {screened("key_name", names)} AS key_shown,
  place, COUNT(*) AS events, CAST(MAX(day) AS STRING) AS last_day
FROM arrivals
GROUP BY 1, 2, 3, 4
ORDER BY 1, 2, 3, 4
{LIMIT}"""


def _names(key: EventKey) -> tuple[str, ...]:
    return (key.name, *key.past_names)


def _looks_masked(table: AuditTable, rows: list[Row]) -> bool:
    """A mask gives a null, an empty string, a hash or a row of Xs."""
    shown = {row["key_shown"] or "" for row in rows if row["place"] == "hidden_data"}
    masked = {name for name in shown if name in ("", WITHHELD) or "XXXXX" in name}
    return table.protects("hidden_data.key") and bool(shown) and shown == masked


def _judge(
    feed: Feed, table: AuditTable, window: Window, configured: Configured, places: list[str], rows: list[Row]
) -> Iterator[Outcome]:
    if not rows:
        # A wrong namespace or row-level security looks the same as silence.
        hides_something = any(key.hidden for keys in configured.values() for key in keys)
        remedy = "Check the stream, its namespace and any row access policy, or give --until."
        severity = Severity.ERROR if hides_something else None
        raise Unchecked(f"No entity or custom event arrived in {window}.", remedy, severity)
    saw_hidden = "hidden_data" in places and not _looks_masked(table, rows)
    rows = [row for row in rows if saw_hidden or row["place"] != "hidden_data"]
    arrived: dict[Subject, list[Row]] = defaultdict(list)
    for row in rows:
        kind = "entity" if row["is_entity"] else "custom event"
        arrived[kind, row["subject_shown"] or "(no name)"].append(row)
    at = feed.declared_at
    if not saw_hidden:
        # A key that only the app hides is copied into columns that get no tag.
        message = "The account may not read hidden_data, or sees it masked. Leaks into data were checked."
        reason = Unchecked(message, NEEDS_READER, Severity.ERROR)
        yield Gap(f"misplaced, unknown and stopped keys in hidden_data of {feed}", reason, feed.table, at).finding
    in_any_case = {(kind, name.lower()): keys for (kind, name), keys in configured.items()}
    for (kind, name), seen in arrived.items():
        total = sum(row["events"] for row in seen if row["place"] == "event")
        keys = configured.get((kind, name))
        if keys is None:
            message = f'The {kind} "{name}" is not in the config, but arrived in {count(total, "event")}.'
            yield codes.EVENT_UNCONFIGURED(message, "Configure it, or stop sending it.", table=feed.table, at=at)
            keys = in_any_case.get((kind, name.lower()))
        if keys is not None:
            yield from _judge_keys(feed, name, keys, [row for row in seen if row["place"] != "event"], total)
            yield from _stopped(feed, name, [key for key in keys if saw_hidden or not key.hidden], seen, total)
    quiet = [name for kind, name in configured if (kind, name) not in arrived]
    if quiet:
        reason = Unchecked(f"No event of theirs arrived in {window}.", "Widen audit.days to see them.", Severity.INFO)
        yield Gap(f"the keys of {', '.join(quiet)}", reason, feed.table, at).finding


def _judge_keys(feed: Feed, subject: str, keys: list[EventKey], rows: list[Row], total: int) -> Iterator[Finding]:
    # A key is hidden if any entry hides it, under any of its names, in any letter case.
    hidden = {name.lower(): key for key in keys if key.hidden for name in _names(key)}
    known = {name: key for key in keys for name in _names(key)}
    hidden_by_app = {row["key_shown"] for row in rows if row["place"] == "hidden_data"}
    for row in rows:
        name, place = row["key_shown"] or "", row["place"]
        key = hidden.get(name.lower()) or known.get(name)
        share = percent(min(row["events"], total), total)
        how = f"in {place} in {count(row['events'], 'event')} ({share}), last on {row['last_day']}"
        severity = None
        if name == WITHHELD:
            code, remedy = codes.NAME_WITHHELD, "See whether the sender puts values into keys."
            message = f"Keys of {subject} that look like values arrived {how}."
        elif key is None:
            code, remedy = codes.KEY_UNCONFIGURED, "Configure it, hidden if it is personal, or stop sending it."
            message = f"{subject}.{name} is not in the config, but arrived {how}."
            if place == "data" and name in hidden_by_app:
                severity = Severity.ERROR
                message += " The app hides it in other events."
        elif key.hidden and place == "data":
            code = codes.HIDDEN_KEY_LEAKED
            message = f"{subject}.{name} is hidden, but arrived {how}. Whoever can read the table can read it."
            remedy = "Hide it in the app's dfe-analytics settings, then move the stored values to hidden_data."
        elif not key.hidden and place == "hidden_data":
            code = codes.VISIBLE_KEY_HIDDEN
            remedy = "If it is personal, set hidden: true, or else unhide it in the app."
            message = f"{subject}.{name} is not hidden in the config, so its columns get no tag, but it arrived {how}."
        else:
            continue
        at = key.declared_at if key else feed.declared_at
        column = f"{subject}.{name}"
        yield code(message, remedy, table=feed.table, column=column, at=at, severity=severity, events=row["events"])


def _stopped(feed: Feed, subject: str, keys: list[EventKey], rows: list[Row], total: int) -> Iterator[Finding]:
    seen = {row["key_shown"] for row in rows}
    for key in keys:
        if not key.historic and key.name not in _IMPLIED and seen.isdisjoint(_names(key)):
            yield codes.KEY_STOPPED(
                f"{subject}.{key.name} is configured, but was in none of {count(total, 'event')}.",
                "Send it again, or mark it historic: true.",
                table=feed.table,
                column=f"{subject}.{key.name}",
                at=key.declared_at,
            )
