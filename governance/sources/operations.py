"""Scripts that belong to no one table, and can fill any."""

from collections.abc import Collection
from dataclasses import replace

from governance.model import DeclaredTable, Definition, Location, Provenance, TableRef
from governance.sql.text import reads_tables


def note_writes(
    tables: dict[TableRef, DeclaredTable],
    ref: TableRef,
    at: Location,
    scripts: tuple[str, ...],
    own_projects: Collection[str],
) -> None:
    """Give the scripts to the table that they write to, so that lineage can follow hidden values into it."""
    # A shared log in another project is not ours to look at, unless values from tables can reach it.
    if ref in tables or ref.project in own_projects or any(map(reads_tables, scripts)):
        table = tables.get(ref) or DeclaredTable(
            ref, optional=True, definition=Definition(Provenance.READ), declared_at=at
        )
        tables[ref] = replace(table, sql=table.sql + scripts)
