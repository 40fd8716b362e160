"""The other end of each foreign key."""

from collections.abc import Iterator

from governance.codes import checks as codes
from governance.codes.bigquery import KEY_UNSUPPORTED
from governance.findings import Code, Finding
from governance.hints import did_you_mean
from governance.model import BIGQUERY, DatasetRef, ForeignKey, Provenance, ResolvedTable, ResolvedTables, TableRef

_SUGGESTIONS = 20
"""Each one compares a name with all those in its dataset, so only the first few keys get one."""


def check_keys(tables: ResolvedTables) -> Iterator[Finding]:
    """BigQuery refuses a key to nowhere after the deploy, and DataHub draws it as a link to nothing."""
    filled: dict[DatasetRef, list[str]] = {}
    for table in tables.values():
        if table.definition.provenance in (Provenance.BUILT, Provenance.FOUND):
            filled.setdefault(table.ref.dataset_ref, []).append(table.ref.name)
    suggested = 0
    for table in tables.values():
        for key in table.foreign_keys:
            names = filled.get(key.parent.dataset_ref)
            if key.parent in tables:
                yield from _fits_parent(table, key, tables[key.parent])
            elif names:
                suggested += 1
                close = did_you_mean(key.parent.name, names) if suggested <= _SUGGESTIONS else None
                problem = "the pipeline that fills that dataset has no such table"
                yield _fault(codes.KEY_TO_NOWHERE, table, key, problem, close or _declare(key.parent))
            else:
                yield _fault(codes.KEY_UNCONFIRMED, table, key, "no source declares that table", _declare(key.parent))


def _fits_parent(table: ResolvedTable, key: ForeignKey, parent: ResolvedTable) -> Iterator[Finding]:
    """Of the warehouses, only BigQuery insists that the other end is a primary key."""
    if table.platform != BIGQUERY or parent is table:
        return
    if parent.kind.is_view:
        problem = f"that is a {parent.kind}, so BigQuery cannot hold the key"
        yield _fault(KEY_UNSUPPORTED, table, key, problem, "Make it a table, or remove the key.")
    elif not parent.primary_key:
        problem = "no primary key is declared for that table, and BigQuery needs one"
        yield _fault(codes.KEY_UNCONFIRMED, table, key, problem, f"Declare the primary key of {parent.ref}.")
    elif set(map(str.lower, key.parent_columns)) != set(map(str.lower, parent.primary_key)):
        problem = f"the primary key of that table is ({', '.join(parent.primary_key)})"
        yield _fault(codes.KEY_TO_NOWHERE, table, key, problem, "Refer to the whole primary key, or remove the key.")


def _declare(parent: TableRef) -> str:
    return f"Correct the name or, if the table exists, declare it in a rule: {{match: {parent}, primary_key: ...}}."


def _fault(code: Code, table: ResolvedTable, key: ForeignKey, problem: str, remedy: str) -> Finding:
    return code(
        f"{table.ref} has a foreign key to {key.parent}({', '.join(key.parent_columns)}), but {problem}.",
        remedy,
        table=table.ref,
        column=key.columns[0] if len(key.columns) == 1 else None,
        at=key.declared_at or table.declared_at,
    )
