"""A tree of event schemas (JSON Schema in YAML) as tables."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from governance.codes import event_schema as codes
from governance.config import Config
from governance.config.event_schema import EventSchemaSource
from governance.findings import Finding, InputError
from governance.model import DeclaredTable, Definition, Owner, Provenance, TableRef, by_key
from governance.sources import Declared
from governance.sources.event_schema.columns import columns_of
from governance.sources.event_schema.events import Event, read_events, without_repeats
from governance.sources.event_schema.fields import Field
from governance.sources.event_schema.lint import newly_required, open_objects
from governance.sources.protection import listed


def read(source: EventSchemaSource, config: Config) -> Declared:
    events, findings = read_events(config.resolve(source.path), source.shared)
    by_table: dict[TableRef, list[Event]] = defaultdict(list)
    for event in events:
        by_table[TableRef(source.project, source.dataset, source.table_name(event.category, event.name))].append(event)
    tables = tuple(_table(ref, members, source, findings) for ref, members in by_table.items())
    findings += open_objects(events)
    if source.previous:
        try:
            older, _ = read_events(config.resolve(source.previous), source.shared)
            findings += newly_required(events, older)
        except InputError as error:
            # A broken older tree must not cost today's tables their tags.
            cause = error.findings[0]
            findings.append(codes.NOT_COMPARED(f"The older tree was not compared. {cause.message}", at=cause.at))
    return Declared(tables, tuple(without_repeats(findings)))


def _table(ref: TableRef, events: list[Event], source: EventSchemaSource, findings: list[Finding]) -> DeclaredTable:
    roots = [event.root for event in events]
    shared_base = events[0].base if len({event.category for event in events}) == 1 else None
    subject = roots[0] if source.layout == "event" else shared_base
    title = _own(subject, "title")
    opt_ins = {root.get("x-catalogue") for root in roots} - {None}
    meta: dict[str, Any] = {key: value for root in roots for key, value in root.meta.items()}
    columns = by_key(columns_of(ref, roots, source, findings))
    # A forgotten allOf must not leave readable what a base hides.
    for column in columns_of(ref, [base for event in events for base in event.missed_bases], source, []):
        if column.hidden:
            kept = columns.get(column.key) or replace(column, optional=True)
            columns[column.key] = replace(kept, hidden=True)
    return DeclaredTable(
        ref,
        platform=source.platform,
        description=_own(subject, "description") or title,
        columns=columns,
        owners=tuple(dict.fromkeys(Owner(name.strip()) for root in roots for name in listed(root.get("x-owner")))),
        # One event's opt-out keeps the table that it shares out of the catalogue.
        catalogue=all(opt_ins) if opt_ins else None,
        meta={**({"title": title} if title else {}), "events": ", ".join(event.name for event in events), **meta},
        definition=Definition(Provenance.BUILT, how_to_hide="Add `x-hidden: true` to the field"),
        skip_sql_lineage=True,
        declared_at=(subject or roots[0]).schema.at._replace(line=1),
    )


def _own(field: Field | None, keyword: str) -> str | None:
    """A base's title and description are about the base, so a table does not inherit them."""
    word = field.keywords.get(keyword) if field else None
    return str(word.value).strip() if field and word and word.file is field.schema.file else None
