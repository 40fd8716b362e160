"""A pull request's base and head, side by side."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from governance.files import read_text
from governance.findings import InputError
from governance.model import (
    ColumnRef,
    DeclaredColumn,
    Location,
    Provenance,
    Reason,
    ResolvedColumn,
    ResolvedTable,
    Status,
    TableRef,
)
from governance.resolve.project import Project
from governance.resolve.resolution import Resolution
from governance.sql.text import line_of_column

BY_CONFIG = (Reason.DECLARED, Reason.RECORD)


class Side:
    """The base, or the head."""

    def __init__(self, project: Project, resolution: Resolution) -> None:
        self.project, self.resolution = project, resolution
        self.tables = {table.ref: table for table in resolution.in_bigquery if not table.definition.is_deferred}

    def chain(self, table: ResolvedTable, column: ResolvedColumn) -> tuple[ColumnRef, ...]:
        """From a hidden origin to the column's nearest source. Empty unless it is a hidden copy."""
        decision = column.decision
        if not decision.is_hidden:
            return ()
        if decision.reason in (Reason.INHERITED, Reason.READ_THROUGH):
            return decision.chain
        for source in column.sources:
            upstream = self.resolution.table(source.column.table).decision(source.column.path)
            if upstream.is_hidden:
                return (source.column,) if upstream.reason in BY_CONFIG else (*upstream.chain, source.column)
        origin = self.inlined_origin(table, column)
        return (origin,) if origin else ()

    def inlined_origin(self, table: ResolvedTable, column: ResolvedColumn) -> ColumnRef | None:
        declared = self._in_pipeline(table, column)
        return declared.inlined_from if declared else None

    def hidden_sources(self, column: ResolvedColumn) -> set[ColumnRef]:
        return {each for each in sources_of(column) if self.resolution.table(each.table).decision(each.path).is_hidden}

    def is_built_with_its_tag(self, table: ResolvedTable, column: ResolvedColumn) -> bool:
        declared = self._in_pipeline(table, column)
        return bool(
            declared and declared.policy_tag and not declared.inlined_from and table.definition.applies_own_tags
        )

    def _in_pipeline(self, table: ResolvedTable, column: ResolvedColumn) -> DeclaredColumn | None:
        own = self.project.pipeline_tables.get(table.ref)
        return own.column(column.path) if own else None


@dataclass(frozen=True)
class Pair:
    base: Side
    head: Side
    abandoned: frozenset[TableRef] = frozenset()
    """The base's tables whose whole source has left the config. Its pipeline may still rebuild them."""

    def now(self, before: ResolvedTable) -> ResolvedTable | None:
        """One of the base's tables as the head has it. A rule that still names a model's old table is not the model."""
        table = self.head.tables.get(self.in_head(before.ref))
        was_built = before.is_built
        return None if table and was_built and table.definition.provenance is Provenance.RULE else table

    def in_head(self, ref: TableRef) -> TableRef:
        """The name that one of the base's tables has now, which differs on another target."""
        return self._moves.get(ref, ref)

    @cached_property
    def _moves(self) -> dict[TableRef, TableRef]:
        by_id = {table.definition.id: ref for ref, table in self.head.tables.items() if table.definition.id}
        return {
            ref: by_id[table.definition.id] for ref, table in self.base.tables.items() if table.definition.id in by_id
        }

    @cached_property
    def before(self) -> dict[TableRef, ResolvedTable]:
        """The base's tables, by the names that they have now."""
        return {self.in_head(ref): table for ref, table in self.base.tables.items()}

    def is_as_it_was(self, ref: TableRef, path: str) -> bool:
        """Whether the base has the column too, with the same description, and a status that is not known to differ."""
        before, table = self.before.get(ref), self.head.tables.get(ref)
        if before is None or table is None:
            return False
        old, new = before.column(path), table.column(path)
        if old is None or new is None:
            return False
        if new.decision.status is Status.UNKNOWN or self.is_out_of_sight(before, old):
            return True  # A description is inherited through SQL too.
        return (old.decision.status, old.description) == (new.decision.status, new.description)

    def is_out_of_sight(self, before: ResolvedTable, column: ResolvedColumn) -> bool:
        """Whether it took its tag from an ephemeral model that still hides it, through SQL that is now untraced."""
        table = self.now(before)
        origin = self.base.inlined_origin(before, column)
        if not (origin and table and table.blind_spot and table.definition.hiding_inlined):
            return False
        model_id = self.base.project.inlined[origin.table].definition.id
        now = (
            each.column(origin.path) for each in self.head.project.inlined.values() if each.definition.id == model_id
        )
        return any(each and each.is_hidden for each in now)

    def tables(self) -> Iterator[tuple[ResolvedTable, ResolvedTable]]:
        """Each of the head's as it was and as it is. A new one was empty."""
        return ((self.before.get(ref) or ResolvedTable(ref), table) for ref, table in self.head.tables.items())


def is_given(table: ResolvedTable, column: ResolvedColumn) -> bool:
    own = table.column(column.path)
    return bool(own and (own.is_output or own.is_record))


def sources_of(column: ResolvedColumn) -> frozenset[ColumnRef]:
    return frozenset(ColumnRef(each.column.table, each.column.path.lower()) for each in column.sources)


def line_of(table: ResolvedTable, column: ResolvedColumn) -> Location | None:
    """Where its SQL names it, if that file is here."""
    file = table.definition.sql_file
    if file:
        with suppress(InputError):
            return Location(file, line_of_column(read_text(Path(file)), column.path) or 1)
    return column.declared_at or table.declared_at
