"""Whether each stable table holds its live table's ids, once a day."""

from collections.abc import Iterator
from functools import partial

from governance.audit.probe import LOOKS_MASKED, NEEDS_READER, AuditRun, Gap, Measured, Outcome, Probe, Row, percent
from governance.audit.sql import AuditTable, Query, Unchecked, Window
from governance.codes import audit as codes
from governance.findings import count
from governance.model import BIGQUERY, TableRef
from governance.resolve.mirrors import live_origins, mirror_table_of, origin_of

NEEDS = "It needs `mirrors` in the config, and a pair of tables that one of them matches."

# One retry on a quiet day is a high rate, and no fault.
_MIN_DUPLICATES = 5
_COPY_AGAIN = "Copy that day again."


def plan(run: AuditRun) -> Iterator[Probe | Gap]:
    pairs = [pair for pair in dict.fromkeys(_pairs(run)) if run.selects(*pair)]
    run.live.read(ref for pair in pairs for ref in pair)
    window, settings = run.window(run.config.audit.days), run.config.audit.mirrors
    for source, copy in pairs:
        subject = f"{source} against {copy}"
        try:
            live, stable = run.table(source), run.table(copy)
            if live.column(settings.id).type != stable.column(settings.id).type:
                raise Unchecked(f"{settings.id} has a different type in each.")
            query = Query(live, _sql(run, live, stable, window))
            protected = live.protects(settings.id) or stable.protects(settings.id)
            yield Probe(subject, window, [query], partial(_judge, run, source, copy, window, protected), protected)
        except Unchecked as reason:
            yield Gap(subject, reason, copy, run.config.where("mirrors"))


def _pairs(run: AuditRun) -> Iterator[tuple[TableRef, TableRef]]:
    declared = [ref for ref, table in run.declared.items() if table.platform == BIGQUERY]
    for mirror in run.config.mirrors:
        existing = live_origins(mirror, dict.fromkeys(ref.project for ref in declared), run.live)
        for origin in (*declared, *filter(None, (origin_of(mirror, ref) for ref in declared)), *existing):
            mirror_table = mirror_table_of(mirror, origin)
            if mirror_table:
                yield origin, mirror_table


def _sql(run: AuditRun, live: AuditTable, stable: AuditTable, window: Window) -> str:
    settings = run.config.audit.mirrors

    def side(table: AuditTable, is_live: str) -> str:
        return (
            f"SELECT {table.day(settings.time)} AS day, {table.value(settings.id)} AS id, {is_live} AS is_live\n"
            f"    FROM {table.source}\n    WHERE {table.within(window, settings.time)}"
        )

    return f"""SELECT CAST(day AS STRING) AS day_shown, SUM(in_live) AS live_rows, SUM(in_stable) AS stable_rows,
  COUNTIF(has_id AND in_live > 0) AS live_ids,
  COUNTIF(has_id AND in_stable > 0) AS stable_ids,
  COUNTIF(has_id AND in_stable = 0) AS missing,
  COUNTIF(has_id AND in_stable > 1) AS repeated
FROM (
  SELECT day, id IS NOT NULL AS has_id, COUNTIF(is_live) AS in_live, COUNTIF(NOT is_live) AS in_stable
  FROM (
    {side(live, "TRUE")}
    UNION ALL
    {side(stable, "FALSE")}
  )
  GROUP BY day, id
)
GROUP BY 1
ORDER BY 1"""


def _looks_masked(rows: list[Row], side: str) -> bool:
    most_ids = max(row[f"{side}_ids"] for row in rows)
    most_rows = max(row[f"{side}_rows"] for row in rows)
    return bool(most_ids <= 1 and most_rows >= LOOKS_MASKED)


def _judge(
    run: AuditRun, live: TableRef, stable: TableRef, window: Window, protected: bool, rows: list[Row]
) -> Iterator[Outcome]:
    if not any(row["live_ids"] for row in rows):
        raise Unchecked(f"The live table has no ids in {window}.")
    if protected and (_looks_masked(rows, "live") or _looks_masked(rows, "stable")):
        raise Unchecked("Every row gave the same protected id, as it does when the column is masked.", NEEDS_READER)
    if run.until is None and rows[-1]["day_shown"] == str(window.last) and not rows[-1]["stable_rows"]:
        reason = Unchecked("Nothing of that day has been copied yet.", "Run the audit after the nightly copy.")
        yield Gap(f"{stable} on {window.last}", reason, stable).finding
        rows = rows[:-1]
    at, limit = run.config.where("mirrors"), run.config.audit.mirrors.max_duplicate_percent
    rates = {}
    for row in rows:
        day, dropped = row["day_shown"], row["live_rows"] - row["stable_rows"]
        if row["live_rows"]:
            rates[day] = round(100 * dropped / row["live_rows"], 4)
        if row["missing"]:
            share = percent(row["missing"], row["live_ids"])
            message = f"{stable} lacks {count(row['missing'], 'id')} ({share}) that {live} has for {day}."
            yield codes.MIRROR_MISSING(message, _COPY_AGAIN, table=stable, at=at, day=day, ids=row["missing"])
        elif dropped >= _MIN_DUPLICATES and rates[day] > limit:
            message = f"{percent(dropped, row['live_rows'])} of the rows of {live} on {day} were duplicates."
            yield codes.MIRROR_DUPLICATES(message, "Look for a sender that retries.", table=live, at=at, day=day)
        if row["repeated"]:
            message = f"{stable} has {count(row['repeated'], 'id')} more than once on {day}."
            yield codes.MIRROR_REPEATED(message, _COPY_AGAIN, table=stable, at=at, day=day, ids=row["repeated"])
    daily = ", ".join(f"{day[5:]} {rate:.3g}%" for day, rate in rates.items())
    yield Measured(f"{stable}: duplicate rate {daily or 'unknown'}", {"duplicate_percent": rates})
