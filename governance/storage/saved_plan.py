"""A plan on disk: the changes that a reviewer saw, and what it takes to tell whether they were enough."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from governance import codes
from governance.codes.bigquery import HIDDEN_COLUMN_EXPOSED, HIDDEN_COLUMN_MISSING, TAG_UNENFORCED
from governance.files import read_json, write_text
from governance.findings import Code, Finding, Severity
from governance.model import Decision, Reason, ResolvedColumn, ResolvedTable, Status, TableRef, by_key
from governance.plan.changes import Change
from governance.storage import formats

VERSION = 1
_WANTED = "Give the file that `governance plan --out FILE` wrote."
_JUDGED_AGAIN = (HIDDEN_COLUMN_EXPOSED, HIDDEN_COLUMN_MISSING, TAG_UNENFORCED)


@dataclass(frozen=True)
class SavedPlan:
    changes: tuple[Change, ...]
    hidden: tuple[ResolvedTable, ...]
    """Every hidden column, changed or not: a table may be rebuilt between the plan and the apply."""
    errors: tuple[Finding, ...]
    """What the plan could not mend, and applying it therefore does not."""


def _full_name(name: str) -> str:
    return str(TableRef.parse(name))


_TableName = Annotated[str, AfterValidator(_full_name)]


class _StoredColumn(formats.Stored):
    path: str
    optional: bool = False
    protected_upstream: bool = False
    hidden: bool = True
    """False for an exception to a hidden record."""


class _StoredError(formats.Stored):
    code: str
    message: str
    remedy: str | None
    table: _TableName | None
    column: str | None


class _StoredPlan(formats.Stored):
    format: str
    version: int
    changes: tuple[formats.StoredChange, ...]
    hidden: dict[_TableName, tuple[_StoredColumn, ...]]
    errors: tuple[_StoredError, ...]


def save_plan(
    path: Path, changes: Iterable[Change], tables: Iterable[ResolvedTable], findings: Iterable[Finding]
) -> None:
    hidden = {str(table.ref): list(_stored_columns(table)) for table in tables if table.needs_protection}
    errors = [
        {"code": each.code.name, "message": each.message, "remedy": each.remedy}
        | {"table": each.table and str(each.table), "column": each.column}
        for each in findings
        if each.severity is Severity.ERROR and each.code not in _JUDGED_AGAIN
    ]
    content = formats.header("plan", VERSION) | {
        "changes": [formats.change_as_json(change) for change in changes],
        "hidden": hidden,
        "errors": errors,
    }
    write_text(path, json.dumps(content, indent=1) + "\n")


def _stored_columns(table: ResolvedTable) -> Iterator[dict[str, object]]:
    for key, column in table.columns.items():
        decision = column.decision
        is_in_hidden_record = table.decision(key.rpartition(".")[0]).needs_protection
        if decision.needs_protection or is_in_hidden_record:
            yield {
                "path": column.path,
                "optional": not column.must_exist,
                "protected_upstream": decision.protected_upstream,
                "hidden": decision.needs_protection,
            }


def _resolved_column(stored: _StoredColumn) -> ResolvedColumn:
    status = Status.HIDDEN if stored.hidden else Status.VISIBLE
    decision = Decision(status, Reason.DECLARED, protected_upstream=stored.protected_upstream)
    return ResolvedColumn(stored.path, optional=stored.optional, decision=decision)


def load_plan(path: Path) -> SavedPlan:
    data = read_json(path, _WANTED)
    formats.require_header(data, "plan", VERSION, path, _WANTED)
    file = formats.parse(_StoredPlan, data, path)
    hidden = tuple(
        ResolvedTable(TableRef.parse(name), columns=by_key(map(_resolved_column, columns)))
        for name, columns in file.hidden.items()
    )
    known = codes.by_name()
    errors = (
        known.get(each.code, Code(each.code, Severity.ERROR, ""))(
            each.message,
            each.remedy,
            table=TableRef.parse(each.table) if each.table else None,
            column=each.column,
            severity=Severity.ERROR,
        )
        for each in file.errors
    )
    return SavedPlan(tuple(stored.change() for stored in file.changes), hidden, tuple(errors))
