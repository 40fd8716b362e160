"""New copies of hidden values."""

from collections.abc import Iterator
from dataclasses import replace

from governance.checks.review.pair import Pair, line_of
from governance.codes import review as codes
from governance.codes.lineage import LINEAGE_UNKNOWN
from governance.findings import Finding, Severity
from governance.model import (
    Location,
    ResolvedColumn,
    ResolvedTable,
    TableRef,
)
from governance.resolve import remedies
from governance.tag_names import parse_tag

_ANY_TAG = "projects/PROJECT/locations/LOCATION/taxonomies/ID/policyTags/ID"


def new_copies(pair: Pair) -> Iterator[Finding]:
    for before, table in pair.tables():
        for column in table.leaves:
            yield from _new_copy(pair, table, column, before)
        yield from _changed_unseen(table, before)
    yield from _stored_unseen(pair)


def _new_copy(pair: Pair, table: ResolvedTable, column: ResolvedColumn, before: ResolvedTable) -> Iterator[Finding]:
    """A rebuild wipes a tag that the pipeline does not declare, so such a copy is readable until the next sync."""
    if not column.decision.is_hidden:
        return
    chain = pair.head.chain(table, column)
    old = before.column(column.path)
    was_copy = bool(old and old.decision.is_hidden)
    was_safe = bool(old and (before.kind.is_view or pair.base.is_built_with_its_tag(before, old)))
    is_safe = table.kind.is_view or pair.head.is_built_with_its_tag(table, column)
    is_reopened = was_copy and was_safe and not is_safe
    is_new = bool(chain) and not was_copy
    if not (is_reopened or is_new):
        return
    name, way = f"{table.ref}.{column.path}", " -> ".join(map(str, chain))
    if is_safe:
        how = "BigQuery enforces the tag through the view" if table.kind.is_view else "It is built with its tag"
        code, remedy = codes.NEW_COPY_PROTECTED, None
        message = f"{name} is a new copy of {way}. {how}."
    else:
        what = "is no longer built with its tag" if is_reopened else f"is a new copy of {way}"
        code, remedy = codes.NEW_COPY, _declare_tag(table, column)
        message = f"{name} {what}. It is readable from each rebuild until the next sync."
    at = line_of(table, column)
    yield code(message, remedy, table=table.ref, column=column.path, at=at, chain=list(map(str, chain)))


def _changed_unseen(table: ResolvedTable, before: ResolvedTable) -> Iterator[Finding]:
    """An edit to SQL that cannot be traced must not pass for one that copies nothing."""
    spot = table.blind_spot
    hidden_input = spot and (spot.hidden_input or table.definition.hiding_inlined)
    if spot and hidden_input and table.definition.checksum != before.definition.checksum:
        change = f"{table.ref} has changed, and reads {hidden_input}, which has protected columns."
        at = Location(table.definition.sql_file, 1) if table.definition.sql_file else table.declared_at
        yield _unseen(change, spot.reason, table.ref, at)


def _stored_unseen(pair: Pair) -> Iterator[Finding]:
    """The same for a test that stores its failures, and is new to that or edited."""
    known = {script.checksum for script in pair.base.project.scripts if script.is_expected}
    for script in pair.head.project.scripts:
        if not (script.is_expected and script.unreadable) or script.checksum in known:
            continue
        tables = pair.head.tables.values() if script.reads is None else map(pair.head.resolution.table, script.reads)
        reads = [table.ref for table in tables if any(column.decision.is_hidden for column in table.leaves)]
        if script.reads is None:
            reads += pair.head.project.inlined
        if reads:
            change = f"{script.name} stores its failures, and may read {min(reads)}, which has protected columns."
            yield _unseen(change, script.unreadable, script.home, script.declared_at)


def _unseen(change: str, reason: str, ref: TableRef, at: Location | None) -> Finding:
    return LINEAGE_UNKNOWN(
        f"{change} What it copies is not known: {reason}.",
        "Check a manifest in which it is compiled. Or review its SQL, and say so. "
        "A waiver that the base's config has too must be reworded." + remedies.waive(LINEAGE_UNKNOWN, ref),
        table=ref,
        at=at,
        severity=Severity.WARNING,
    )


def _declare_tag(table: ResolvedTable, column: ResolvedColumn) -> str:
    template, tag = table.definition.tag_template, column.decision.tag
    if template is None:
        return "No pipeline config can set its tag. `governance serve` puts it back after each rebuild."
    sentence = "Declare the tag in the pipeline, so that the table is built with it."
    if not parse_tag(tag or ""):
        sentence += f' That takes the resource name of "{tag}".'
        column = replace(column, decision=replace(column.decision, tag=_ANY_TAG))
    heading = table.declared_at.file if table.declared_at else str(table.ref)
    return sentence + remedies.block(*template(heading, [column]).split("\n"))
