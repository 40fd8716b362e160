"""Protection that a change takes away."""

from collections.abc import Iterator

from governance.checks.review.pair import BY_CONFIG, Pair, is_given, line_of, sources_of
from governance.codes import review as codes
from governance.findings import Finding, first_few
from governance.model import (
    ColumnRef,
    Provenance,
    ResolvedColumn,
    ResolvedTable,
    Status,
    TableRef,
)
from governance.resolve import remedies
from governance.tag_names import Strictness


def removals(pair: Pair) -> Iterator[Finding]:
    yield from _removed_protection(pair)
    yield from _renamed_columns(pair)
    yield from _renamed_tables(pair)


def _removed_protection(pair: Pair) -> Iterator[Finding]:
    """One finding for each edit, with the copies that lose their tags by it."""
    lost: dict[ColumnRef, tuple[ResolvedTable, ResolvedColumn, str]] = {}
    for before in pair.base.tables.values():
        for column in before.leaves:
            loss = _loss(pair, before, column) if column.decision.is_hidden else None
            if loss:
                lost[ColumnRef(before.ref, column.key)] = before, column, loss
    copies: dict[ColumnRef, list[ColumnRef]] = {}
    for place, (_, column, _) in lost.items():
        upstream = (ColumnRef(each.table, each.path.lower()) for each in column.decision.chain)
        cause = next((each for each in upstream if each in lost), place)
        copies.setdefault(cause, []).append(ColumnRef(pair.in_head(place.table), column.path))
    reported = set()
    for cause, affected in copies.items():
        before, column, loss = lost[cause]
        # One line can hide a column in many tables.
        edit = column.decision.declared_at, column.key, loss
        if edit not in reported and _is_an_edit(pair, before, column):
            ref = pair.in_head(before.ref)
            others = [each for each in affected if each != ColumnRef(ref, column.path)]
            also = f" So do its copies: {first_few(others, 5)}." if others else ""
            yield _removal(pair, ref, column.path, f"loses its protection: {loss}.{also}")
        if column.decision.declared_at and column.decision.declared_at.line and before.definition.is_generated:
            reported.add(edit)


def _loss(pair: Pair, before: ResolvedTable, column: ResolvedColumn) -> str | None:
    table = pair.head.tables.get(pair.in_head(before.ref))
    if table is None and before.ref in pair.abandoned and (column.is_output or not column.optional):
        return "its source has left the config"
    if table is None:
        # A deleted model's table keeps its tags. Any other table is rebuilt by someone else, and loses them.
        is_lost = before.definition.provenance in (Provenance.READ, Provenance.RULE) and not column.optional
        return "its table has left the config" if is_lost else None
    old, new = column.decision, table.decision(column.path)
    if table.has_all_columns and not is_given(table, column):
        return None
    if new.status is Status.EXEMPT:
        return f'it is now exempt, because "{new.exemption}"'
    if new.needs_protection and before.kind.holds_tags and not (table.kind.holds_tags or new.protected_upstream):
        return f"its table is now of a kind that cannot hold a tag ({table.kind})"
    if new.is_hidden:
        strictness = Strictness(pair.head.project.config.lineage.tag_order)
        is_weaker = old.tag and new.tag and not strictness.covers(new.tag, old.tag)
        return f'its tag "{old.tag}" becomes "{new.tag}"' if is_weaker else None
    if pair.is_out_of_sight(before, column):
        return None
    return "it is no longer hidden" if new.status is Status.VISIBLE or old.reason in BY_CONFIG else None


def _is_an_edit(pair: Pair, before: ResolvedTable, column: ResolvedColumn) -> bool:
    """A copy whose SQL has stopped reading the hidden value has nothing left to protect."""
    if column.decision.reason in BY_CONFIG:
        return True
    table = pair.head.tables.get(pair.in_head(before.ref))
    now = table.column(column.path) if table else None
    if now is None:
        return before.ref in pair.abandoned
    if now.decision.status is not Status.VISIBLE:
        return True
    nearest = column.decision.chain[-1]
    return ColumnRef(pair.in_head(nearest.table), nearest.path.lower()) in sources_of(now)


def _renamed_columns(pair: Pair) -> Iterator[Finding]:
    """A column or a model that is renamed leaves its `hidden` behind, under the old name."""
    gone = {}
    for before in pair.base.tables.values():
        table = pair.now(before)
        for column in before.leaves:
            is_gone = table is None or (table.has_all_columns and not is_given(table, column))
            if is_gone and column.sources and column.decision.is_hidden and column.decision.reason in BY_CONFIG:
                sources = frozenset(each._replace(table=pair.in_head(each.table)) for each in sources_of(column))
                gone[sources] = f"{before.ref}.{column.path}"
    if not gone:
        return
    for before, table in pair.tables():
        for column in table.leaves:
            old_name = gone.get(sources_of(column))
            if old_name and column.decision.status is Status.VISIBLE and not is_given(before, column):
                yield _removal(pair, table.ref, column.path, f"is not hidden, but has the values that {old_name} hid.")


def _renamed_tables(pair: Pair) -> Iterator[Finding]:
    """Where no columns are known, as in a seed, a new table of the same kind and inputs is taken for the old."""
    gone = [table for table in pair.before.values() if pair.now(table) is None and table.needs_protection]
    if not gone:
        return
    for ref, table in pair.head.tables.items():
        if ref in pair.before or table.has_all_columns or not table.is_built:
            continue
        for before in gone:
            inputs = set(map(pair.in_head, before.upstreams))
            if before.definition.role == table.definition.role and inputs == set(table.upstreams):
                problem = f"is not hidden, but was when the table was {before.ref}."
                for column in before.leaves:
                    if column.must_exist and not table.decision(column.path).is_hidden:
                        yield _removal(pair, ref, column.path, problem)


def _removal(pair: Pair, ref: TableRef, path: str, text: str) -> Finding:
    table = pair.head.tables.get(ref) or ResolvedTable(ref, declared_at=pair.head.project.config.where())
    at = table.decision(path).declared_at or line_of(table, table.column(path) or ResolvedColumn(path))
    remedy = "Hide it again. If the change is meant, say why." + remedies.waive(codes.PROTECTION_REMOVED, ref, path)
    return codes.PROTECTION_REMOVED(f"{ref}.{path} {text}", remedy, table=ref, column=path, at=at)
