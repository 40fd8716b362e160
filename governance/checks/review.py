"""What a pull request changes about hidden values, from the resolutions of its base and its head."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from governance.codes import review as codes
from governance.codes.lineage import LINEAGE_UNKNOWN
from governance.files import read_text
from governance.findings import Finding, InputError, Severity, first_few
from governance.model import (
    ColumnRef,
    Decision,
    Location,
    Provenance,
    Reason,
    ResolvedColumn,
    ResolvedTable,
    Status,
    TableRef,
)
from governance.resolve import remedies
from governance.resolve.project import Project
from governance.resolve.resolution import Resolution
from governance.sql.text import line_of_column
from governance.tag_names import Strictness, parse_tag

_BY_CONFIG = (Reason.DECLARED, Reason.RECORD)
_ANY_TAG = "projects/PROJECT/locations/LOCATION/taxonomies/ID/policyTags/ID"


class Side:
    """The base, or the head."""

    def __init__(self, project: Project, resolution: Resolution) -> None:
        self.project, self.resolution = project, resolution
        self.tables = {table.ref: table for table in resolution.in_bigquery if not table.definition.is_deferred}

    def chain(self, column: ResolvedColumn) -> tuple[ColumnRef, ...]:
        """From a hidden origin to the column's nearest source. Empty unless it is a hidden copy."""
        decision = column.decision
        if decision.reason in (Reason.INHERITED, Reason.READ_THROUGH):
            return decision.chain if decision.is_hidden else ()
        for source in column.sources if decision.is_hidden else ():
            upstream = self.resolution.table(source.column.table).decision(source.column.path)
            if upstream.is_hidden:
                return (source.column,) if upstream.reason in _BY_CONFIG else (*upstream.chain, source.column)
        return ()

    def hidden_sources(self, column: ResolvedColumn) -> set[ColumnRef]:
        return {each for each in _sources(column) if self.resolution.table(each.table).decision(each.path).is_hidden}

    def is_built_with_its_tag(self, table: ResolvedTable, column: ResolvedColumn) -> bool:
        own = self.project.pipeline_tables.get(table.ref)
        declared = own.column(column.path) if own else None
        return bool(declared and declared.policy_tag and table.definition.applies_own_tags)


class Review:
    def __init__(self, base: Side, head: Side) -> None:
        self._base, self._head = base, head
        self._strictness = Strictness(head.project.config.lineage.tag_order)

    def in_head(self, ref: TableRef) -> TableRef:
        """The name that one of the base's tables has now, which differs on another target."""
        return self._moves.get(ref, ref)

    @cached_property
    def _moves(self) -> dict[TableRef, TableRef]:
        by_id = {table.definition.id: ref for ref, table in self._head.tables.items() if table.definition.id}
        return {
            ref: by_id[table.definition.id] for ref, table in self._base.tables.items() if table.definition.id in by_id
        }

    @cached_property
    def _before(self) -> dict[TableRef, ResolvedTable]:
        return {self.in_head(ref): table for ref, table in self._base.tables.items()}

    def is_as_it_was(self, ref: TableRef, path: str) -> bool:
        """Whether the base has the column too, with the same status and description."""
        old, new = (
            table.column(path) if table else None for table in (self._before.get(ref), self._head.tables.get(ref))
        )
        return bool(old and new and (old.decision.status, old.description) == (new.decision.status, new.description))

    def findings(self) -> Iterator[Finding]:
        yield from self._removed_protection()
        yield from self._renamed_protection()
        yield from self._renamed_tables()
        for ref, table in self._head.tables.items():
            before = self._before.get(ref) or ResolvedTable(ref)
            for column in table.leaves:
                yield from self._new_copy(table, column, before)
                yield from self._newly_let_through(table, column, before)
            yield from _changed_unseen(table, before)
        yield from self._new_exemptions()

    def _new_copy(self, table: ResolvedTable, column: ResolvedColumn, before: ResolvedTable) -> Iterator[Finding]:
        """A rebuild wipes a tag that the pipeline does not declare, so such a copy is readable until the next sync."""
        chain = self._head.chain(column)
        if not column.decision.is_hidden:
            return
        old = before.column(column.path)
        was_copy = bool(old and old.decision.is_hidden)
        was_safe = bool(old and (before.kind.is_view or self._base.is_built_with_its_tag(before, old)))
        is_safe = table.kind.is_view or self._head.is_built_with_its_tag(table, column)
        is_reopened = was_copy and was_safe and not is_safe
        if not (is_reopened or (chain and not was_copy)):
            return
        name, way = f"{table.ref}.{column.path}", " -> ".join(map(str, chain))
        if is_reopened:
            code, remedy = codes.NEW_COPY, _declare_tag(table, column)
            message = f"{name} is no longer built with its tag. It is readable from each rebuild until the next sync."
        elif is_safe:
            how = "BigQuery enforces the tag through the view" if table.kind.is_view else "It is built with its tag"
            code, message, remedy = codes.NEW_COPY_PROTECTED, f"{name} is a new copy of {way}. {how}.", None
        else:
            code, remedy = codes.NEW_COPY, _declare_tag(table, column)
            message = f"{name} is a new copy of {way}. It is readable from each rebuild until the next sync."
        at = _line_of(table, column)
        yield code(message, remedy, table=table.ref, column=column.path, at=at, chain=list(map(str, chain)))

    def _newly_let_through(
        self, table: ResolvedTable, column: ResolvedColumn, before: ResolvedTable
    ) -> Iterator[Finding]:
        """An exemption that was given for other values now stops a tag."""
        old = before.column(column.path)
        if old is None or not (column.decision.status is old.decision.status is Status.EXEMPT):
            return
        known = {each._replace(table=self.in_head(each.table)) for each in self._base.hidden_sources(old)}
        new = sorted(self._head.hidden_sources(column) - known)
        if new:
            yield codes.NEW_EXEMPTION(
                f"{table.ref}.{column.path} now holds values of {first_few(new, 3)}, and stays readable, "
                f'because "{column.decision.exemption}"',
                "If that is no longer true, take the exemption away.",
                table=table.ref,
                column=column.path,
                at=_line_of(table, column),
            )

    def _renamed_tables(self) -> Iterator[Finding]:
        """Where no columns are known, as in a seed, a new table of the same kind and inputs is taken for the old."""
        gone = [table for ref, table in self._before.items() if ref not in self._head.tables and table.needs_protection]
        for ref, table in self._head.tables.items() if gone else ():
            if ref in self._before or table.has_all_columns or table.definition.provenance is not Provenance.BUILT:
                continue
            for before in gone:
                inputs = set(map(self.in_head, before.upstreams))
                if before.definition.role == table.definition.role and inputs == set(table.upstreams):
                    hidden = (each for each in before.leaves if each.must_exist)
                    for column in (each for each in hidden if not table.decision(each.path).is_hidden):
                        yield self._removal(
                            ref, column.path, f"is not hidden, but was when the table was {before.ref}."
                        )

    def _removed_protection(self) -> Iterator[Finding]:
        """One finding for each edit, with the copies that lose their tags by it."""
        lost: dict[ColumnRef, tuple[ResolvedTable, ResolvedColumn, str]] = {}
        for before in self._base.tables.values():
            for column in before.leaves:
                loss = self._loss(before, column) if column.decision.is_hidden else None
                if loss:
                    lost[ColumnRef(before.ref, column.key)] = before, column, loss
        copies: dict[ColumnRef, list[ColumnRef]] = {}
        for place, (_, column, _) in lost.items():
            upstream = (ColumnRef(each.table, each.path.lower()) for each in column.decision.chain)
            cause = next((each for each in upstream if each in lost), place)
            copies.setdefault(cause, []).append(ColumnRef(self.in_head(place.table), column.path))
        told = set()
        for cause, affected in copies.items():
            before, column, loss = lost[cause]
            # One line can hide a column in many tables.
            edit = column.decision.declared_at, column.key, loss
            if edit not in told and self._is_an_edit(before, column):
                ref = self.in_head(before.ref)
                others = [each for each in affected if each != ColumnRef(ref, column.path)]
                also = f" So do its copies: {first_few(others, 5)}." if others else ""
                yield self._removal(ref, column.path, f"loses its protection: {loss}.{also}")
            if column.decision.declared_at and column.decision.declared_at.line and before.definition.is_generated:
                told.add(edit)

    def _loss(self, before: ResolvedTable, column: ResolvedColumn) -> str | None:
        table = self._head.tables.get(self.in_head(before.ref))
        if table is None:
            # A deleted model's table keeps its tags. Any other table is rebuilt by someone else, and loses them.
            is_lost = before.definition.provenance in (Provenance.READ, Provenance.RULE) and not column.optional
            return "its table has left the config" if is_lost else None
        old, new = column.decision, table.decision(column.path)
        if table.has_all_columns and not _is_given(table, column):
            return None
        if new.status is Status.EXEMPT:
            return f'it is now exempt, because "{new.exemption}"'
        if new.needs_protection and before.kind.holds_tags and not (table.kind.holds_tags or new.protected_upstream):
            return f"its table is now of a kind that cannot hold a tag ({table.kind})"
        if new.is_hidden:
            is_weaker = old.tag and new.tag and not self._strictness.covers(new.tag, old.tag)
            return f'its tag "{old.tag}" becomes "{new.tag}"' if is_weaker else None
        return "it is no longer hidden" if new.status is Status.VISIBLE or old.reason in _BY_CONFIG else None

    def _is_an_edit(self, before: ResolvedTable, column: ResolvedColumn) -> bool:
        """A copy whose SQL has stopped reading the hidden value has nothing left to protect."""
        table = self._head.tables.get(self.in_head(before.ref))
        now = table.column(column.path) if table else None
        if column.decision.reason in _BY_CONFIG or now is None or now.decision.status is not Status.VISIBLE:
            return column.decision.reason in _BY_CONFIG or now is not None
        nearest = column.decision.chain[-1]
        return ColumnRef(self.in_head(nearest.table), nearest.path.lower()) in _sources(now)

    def _renamed_protection(self) -> Iterator[Finding]:
        """A column or a model that is renamed leaves its `hidden` behind, under the old name."""
        gone = {}
        for before in self._base.tables.values():
            table = self._head.tables.get(self.in_head(before.ref))
            for column in before.leaves:
                is_gone = table is None or (table.has_all_columns and not _is_given(table, column))
                if is_gone and column.sources and column.decision.is_hidden and column.decision.reason in _BY_CONFIG:
                    sources = frozenset(each._replace(table=self.in_head(each.table)) for each in _sources(column))
                    gone[sources] = f"{before.ref}.{column.path}"
        for ref, table in self._head.tables.items() if gone else ():
            before = self._before.get(ref) or ResolvedTable(ref)
            for column in table.leaves:
                old_name = gone.get(_sources(column))
                if old_name and column.decision.status is Status.VISIBLE and not _is_given(before, column):
                    yield self._removal(ref, column.path, f"is not hidden, but has the values that {old_name} hid.")

    def _removal(self, ref: TableRef, path: str, text: str) -> Finding:
        table = self._head.tables.get(ref) or ResolvedTable(ref, declared_at=self._head.project.config.where())
        at = table.decision(path).declared_at or _line_of(table, table.column(path) or ResolvedColumn(path))
        remedy = "Hide it again. If the change is meant, say why." + remedies.waive(codes.PROTECTION_REMOVED, ref, path)
        return codes.PROTECTION_REMOVED(f"{ref}.{path} {text}", remedy, table=ref, column=path, at=at)

    def _new_exemptions(self) -> Iterator[Finding]:
        """One finding for each line, as a glob's can hold in many tables."""
        found: dict[object, list[tuple[ColumnRef, Decision]]] = {}
        for ref, table in self._head.tables.items():
            before = self._before.get(ref) or ResolvedTable(ref)
            for column in table.columns.values():
                decision = column.decision
                is_own = decision.status is Status.EXEMPT and decision.reason is Reason.DECLARED
                exists = _is_given(table, column) or not table.has_all_columns
                if is_own and exists and self._is_new_exemption(before, column):
                    place = decision.declared_at, column.key, decision.exemption
                    found.setdefault(place, []).append((ColumnRef(ref, column.path), decision))
        for columns in found.values():
            first, decision = columns[0]
            yield codes.NEW_EXEMPTION(
                f'{first_few([each for each, _ in columns], 5)}: newly exempt, because "{decision.exemption}"',
                table=first.table,
                column=first.path,
                at=decision.declared_at,
            )

    def _is_new_exemption(self, before: ResolvedTable, column: ResolvedColumn) -> bool:
        old = before.decision(column.path)
        if old.status in (Status.EXEMPT, Status.HIDDEN):
            return False
        # A glob speaks of a column in every table, a new one included, which need not have it.
        return column.is_output or not column.optional or (column.key, column.decision.exemption) not in self._known

    @cached_property
    def _known(self) -> set[tuple[str, str | None]]:
        columns = (column for table in self._base.tables.values() for column in table.columns.values())
        return {(column.key, column.decision.exemption) for column in columns if column.decision.exemption}


def _changed_unseen(table: ResolvedTable, before: ResolvedTable) -> Iterator[Finding]:
    """An edit to SQL that cannot be traced must not pass for one that copies nothing."""
    spot = table.blind_spot
    if spot and spot.hidden_input and table.definition.checksum != before.definition.checksum:
        yield LINEAGE_UNKNOWN(
            f"{table.ref} has changed, and reads {spot.hidden_input}, which has protected columns. "
            f"What it copies is not known: {spot.reason}.",
            "Review its SQL, or check a manifest in which it is compiled.",
            table=table.ref,
            at=Location(table.definition.sql_file, 1) if table.definition.sql_file else table.declared_at,
            severity=Severity.WARNING,
        )


def _is_given(table: ResolvedTable, column: ResolvedColumn) -> bool:
    own = table.column(column.path)
    return bool(own and (own.is_output or own.is_record))


def _sources(column: ResolvedColumn) -> frozenset[ColumnRef]:
    return frozenset(ColumnRef(each.column.table, each.column.path.lower()) for each in column.sources)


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


def _line_of(table: ResolvedTable, column: ResolvedColumn) -> Location | None:
    """Where its SQL names it, if that file is here."""
    file = table.definition.sql_file
    try:
        line = line_of_column(read_text(Path(file)), column.path) if file else None
    except InputError:
        return column.declared_at or table.declared_at
    return Location(file, line or 1) if file else column.declared_at or table.declared_at
