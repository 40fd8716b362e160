"""Scripts that belong to no one table, and can fill any."""

from collections.abc import Collection
from dataclasses import replace

from governance.model import Table, TableRef
from governance.sql.text import reads_tables


def note_writes(
    tables: dict[TableRef, Table], written: Table, scripts: tuple[str, ...], own_projects: Collection[str]
) -> None:
    """Give the scripts to the table that they write to, so that lineage can follow hidden values into it.

    `written` stands in for that table if nothing declares it.
    """
    ref = written.ref
    # A shared log in another project is not ours to look at, unless values from tables can reach it.
    if ref in tables or ref.project in own_projects or any(map(reads_tables, scripts)):
        table = tables.get(ref, written)
        tables[ref] = replace(table, sql=table.sql + scripts)
