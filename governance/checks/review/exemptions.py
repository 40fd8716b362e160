"""Exemptions that are new, or that now let a hidden value through."""

from collections.abc import Container, Iterator

from governance.checks.review.pair import Pair, is_given, line_of
from governance.codes import review as codes
from governance.findings import Finding, first_few
from governance.model import (
    ColumnRef,
    Decision,
    Reason,
    ResolvedColumn,
    ResolvedTable,
    Status,
)


def exemptions(pair: Pair) -> Iterator[Finding]:
    yield from _new_exemptions(pair)
    for before, table in pair.tables():
        for column in table.leaves:
            yield from _newly_let_through(pair, table, column, before)


def _new_exemptions(pair: Pair) -> Iterator[Finding]:
    """One finding for each line, as a glob's can hold in many tables."""
    in_base = (column for table in pair.base.tables.values() for column in table.columns.values())
    known = {(column.key, column.decision.exemption) for column in in_base if column.decision.exemption}
    found: dict[object, list[tuple[ColumnRef, Decision]]] = {}
    for before, table in pair.tables():
        for column in table.columns.values():
            decision = column.decision
            is_own = decision.status is Status.EXEMPT and decision.reason is Reason.DECLARED
            exists = is_given(table, column) or not table.has_all_columns
            if is_own and exists and _is_new_exemption(before, column, known):
                place = decision.declared_at, column.key, decision.exemption
                found.setdefault(place, []).append((ColumnRef(table.ref, column.path), decision))
    for columns in found.values():
        first, decision = columns[0]
        yield codes.NEW_EXEMPTION(
            f'{first_few([each for each, _ in columns], 5)}: newly exempt, because "{decision.exemption}"',
            table=first.table,
            column=first.path,
            at=decision.declared_at,
        )


def _is_new_exemption(before: ResolvedTable, column: ResolvedColumn, known: Container[object]) -> bool:
    old = before.decision(column.path)
    if old.status in (Status.EXEMPT, Status.HIDDEN):
        return False
    # A glob speaks of a column in every table, a new one included, which need not have it.
    return column.is_output or not column.optional or (column.key, column.decision.exemption) not in known


def _newly_let_through(
    pair: Pair, table: ResolvedTable, column: ResolvedColumn, before: ResolvedTable
) -> Iterator[Finding]:
    """An exemption that was given for other values now stops a tag."""
    old = before.column(column.path)
    if old is None or not (column.decision.status is old.decision.status is Status.EXEMPT):
        return
    known = {each._replace(table=pair.in_head(each.table)) for each in pair.base.hidden_sources(old)}
    new = sorted(pair.head.hidden_sources(column) - known)
    if new:
        yield codes.NEW_EXEMPTION(
            f"{table.ref}.{column.path} now holds values of {first_few(new, 3)}, and stays readable, "
            f'because "{column.decision.exemption}"',
            "If that is no longer true, take the exemption away.",
            table=table.ref,
            column=column.path,
            at=line_of(table, column),
        )
