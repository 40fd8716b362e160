"""Whether events of one name look alike, on every platform and in every version."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from governance.audit.events import EventTables, entries, entry_queries
from governance.audit.issues import find_issues
from governance.audit.probe import AuditRun, Gap, Measured, Outcome, Probe, Row, percent
from governance.audit.screening import WITHHELD
from governance.audit.signatures import Variant, is_protected, matches, property_columns, signature_sql, variants
from governance.audit.sql import Query, Unchecked, Window
from governance.codes import audit as codes
from governance.config.audit import ConsistencySettings
from governance.findings import Severity, count

NEEDS = "It needs tables under audit.events, with the columns for name, time, platform and version."


def plan(run: AuditRun) -> Iterator[Probe | Gap]:
    settings = run.config.audit.consistency
    window = run.window(settings.days)
    for entry in entries(run):
        queries, gaps = entry_queries(run, entry, partial(signature_sql, entry, window))
        yield from gaps
        if queries:
            yield Probe(f"the events in {entry.ref}", window, queries, partial(_judge, entry, window, settings))
            yield from _left_out(entry, queries)


def _left_out(entry: EventTables, queries: Sequence[Query]) -> Iterator[Gap]:
    columns = [(table, column) for table, _ in queries for column in property_columns(entry, table)]
    protected = sorted({column.path for table, column in columns if is_protected(table, column)})
    if protected:
        reason = Unchecked("Protected columns are not read for their types or keys.", severity=Severity.INFO)
        yield Gap(f"{', '.join(protected)} in {entry.ref}", reason, entry.ref, entry.at)
    for pattern in entry.settings.properties:
        if not any(matches(column, [pattern]) for _, column in columns):
            reason = Unchecked("No column matches it.", "Correct `properties`.")
            yield Gap(f'the properties "{pattern}" in {entry.ref}', reason, entry.ref, entry.at)
    for role in ("platform", "version"):
        if getattr(entry.settings, role) is None:
            reason = Unchecked(f"No `{role}` column is named.", severity=Severity.INFO)
            yield Gap(f"differences between {role}s in {entry.ref}", reason, entry.ref, entry.at)


def _has_withheld_name(variant: Variant) -> bool:
    return any(WITHHELD in name for name in (variant.event, variant.platform, variant.version, *variant.properties))


def _judge(entry: EventTables, window: Window, settings: ConsistencySettings, rows: list[Row]) -> Iterator[Outcome]:
    seen = variants(rows)
    if not seen:
        raise Unchecked(f"No event arrived in {window}.", "Check the stream, or give --until.")
    total = sum(each.events for each in seen)
    withheld = sum(each.events for each in seen if _has_withheld_name(each))
    if withheld:
        yield codes.NAME_WITHHELD(
            f"{count(withheld, 'event')} in {entry.ref} ({percent(withheld, total)}) had a name, platform, version "
            "or key that looks like a value, which was not fetched or compared.",
            "See whether the sender puts values into names.",
            table=entry.ref,
            at=entry.at,
        )
    yield from (replace(finding, table=entry.ref, at=entry.at) for finding in find_issues(seen, settings))
    names = len({each.event for each in seen})
    signatures = len({(each.event, *each.properties.items()) for each in seen})
    line = f"{entry.ref}: {count(total, 'event')}, {count(names, 'name')}, {count(signatures, 'signature')}"
    yield Measured(line, {"events": total, "names": names, "signatures": signatures})
