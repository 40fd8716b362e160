"""A plan on disk: the changes that a reviewer saw, and what it takes to tell whether they were enough."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, AwareDatetime

from governance import codes
from governance.access import Place, Stamp
from governance.codes.access import TAG_PUBLIC
from governance.codes.bigquery import (
    GOVERNANCE_TAG_UNVERIFIED,
    HIDDEN_COLUMN_EXPOSED,
    HIDDEN_COLUMN_MISSING,
    HIDDEN_IN_BUCKET,
    TAG_UNENFORCED,
    TAG_WRONG_LOCATION,
)
from governance.config.lineage import Mirror
from governance.config.rules import TableRule
from governance.files import read_json, write_text
from governance.findings import Code, Finding, Severity
from governance.model import (
    ColumnRef,
    Decision,
    Reason,
    ResolvedColumn,
    ResolvedTable,
    ResolvedTables,
    Status,
    TableRef,
    by_key,
)
from governance.plan.access import AccessChange
from governance.plan.changes import Change
from governance.plan.readiness import DeclaredTag
from governance.storage import formats
from governance.storage.outline import Outline

VERSION = 1
_WANTED = "Give the file that `governance plan --out FILE` wrote."
_JUDGED_AGAIN = (
    HIDDEN_COLUMN_EXPOSED,
    HIDDEN_COLUMN_MISSING,
    TAG_UNENFORCED,
    TAG_PUBLIC,
    GOVERNANCE_TAG_UNVERIFIED,
    HIDDEN_IN_BUCKET,
)


@dataclass(frozen=True)
class SavedAccess:
    changes: tuple[AccessChange, ...] = ()
    tags: tuple[DeclaredTag, ...] = ()
    """Those that the plan sets or enforces, with the readers that it counts on."""
    stamps: Mapping[str, Stamp] = field(default_factory=dict)
    """By resource: the IAM policies as the plan saw them."""
    seen_at: datetime | None = None


@dataclass(frozen=True)
class SavedPlan:
    changes: tuple[Change, ...]
    hidden: tuple[ResolvedTable, ...]
    """Every hidden column, changed or not: a table may be rebuilt between the plan and the apply."""
    errors: tuple[Finding, ...]
    """What the plan could not mend, and applying it therefore does not."""
    outline: Outline | None
    """None in a plan that was saved by an early release."""
    access: SavedAccess
    history_read_at: datetime | None = None
    """None if the plan did not look for copies."""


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
    columns: tuple[str, ...] = ()
    """Those that a taxonomy in the wrong location leaves readable."""
    also: tuple[tuple[_TableName, str], ...] = ()
    """The other columns that a waiver must cover."""


class _StoredOutline(formats.Stored):
    rules: tuple[TableRule, ...]
    mirrors: tuple[Mirror, ...]
    side_suffixes: dict[_TableName, tuple[str, ...]]
    families: dict[_TableName, tuple[_StoredColumn, ...]]
    seen: dict[_TableName, frozenset[str]]
    fed_by_hidden: tuple[_TableName, ...]
    absent: tuple[_TableName, ...]


class _StoredTag(formats.Stored):
    project: str
    location: str
    taxonomy: str
    tag: str
    readers: tuple[tuple[str, ...], ...]


class _StoredPolicies(formats.Stored):
    seen_at: AwareDatetime
    stamps: dict[str, Stamp]


class _StoredPlan(formats.Stored):
    format: str
    version: int
    changes: tuple[formats.StoredChange, ...]
    hidden: dict[_TableName, tuple[_StoredColumn, ...]]
    errors: tuple[_StoredError, ...]
    outline: _StoredOutline | None = None
    access: tuple[formats.StoredAccessChange, ...] = ()
    tags: tuple[_StoredTag, ...] = ()
    policies: _StoredPolicies | None = None
    history_read_at: AwareDatetime | None = None


def save_plan(
    path: Path,
    changes: Iterable[Change],
    tables: Sequence[ResolvedTable],
    findings: Iterable[Finding],
    outline: Outline,
    access: SavedAccess,
    history_read_at: datetime | None,
) -> None:
    by_ref = {table.ref: table for table in tables}
    errors = [each for each in findings if each.severity is Severity.ERROR and not _is_judged_again(each, by_ref)]
    content = formats.header("plan", VERSION) | {
        **_stored_access(access),
        "changes": [formats.change_as_json(change) for change in changes],
        "hidden": _stored_tables(tables),
        "errors": list(map(_stored_error, errors)),
        "history_read_at": history_read_at and history_read_at.isoformat(),
        "outline": _stored_outline(outline),
    }
    write_text(path, json.dumps(content, indent=1) + "\n")


def _is_judged_again(error: Finding, tables: ResolvedTables) -> bool:
    """A column that only its tag calls hidden is not among the plan's hidden columns."""
    table = tables.get(error.table) if error.table else None
    if error.code not in _JUDGED_AGAIN or table is None:
        return False
    return table.decision(error.column or "").needs_protection


def _stored_error(error: Finding) -> dict[str, object]:
    stored: dict[str, object] = {
        "code": error.code.name,
        "message": error.message,
        "remedy": error.remedy,
        "table": error.table and str(error.table),
        "column": error.column,
    }
    if error.code is TAG_WRONG_LOCATION:
        stored["columns"] = error.details.get("columns", ())
    if error.also:
        stored["also"] = [(str(table), path) for table, path in error.also]
    return stored


def _error(stored: _StoredError) -> Finding:
    code = codes.by_name().get(stored.code, Code(stored.code, Severity.ERROR, ""))
    table = TableRef.parse(stored.table) if stored.table else None
    details = {"columns": list(stored.columns)} if stored.columns else {}
    also = tuple(ColumnRef(TableRef.parse(name), path) for name, path in stored.also)
    return Finding(code, Severity.ERROR, stored.message, stored.remedy, table, stored.column, None, details, also)


def _stored_access(access: SavedAccess) -> dict[str, object]:
    tags = [{**formats.place_as_json(tag.place), "tag": tag.title, "readers": tag.readers} for tag in access.tags]
    policies = access.seen_at and {"seen_at": access.seen_at.isoformat(), "stamps": access.stamps}
    return {"access": list(map(formats.access_change_as_json, access.changes)), "tags": tags, "policies": policies}


def _saved_access(file: _StoredPlan) -> SavedAccess:
    changes = tuple(stored.change() for stored in file.access)
    tags = tuple(
        DeclaredTag(Place(each.project, each.location, each.taxonomy), each.tag, each.readers) for each in file.tags
    )
    if file.policies is None:
        return SavedAccess(changes, tags)
    return SavedAccess(changes, tags, file.policies.stamps, file.policies.seen_at)


def _stored_outline(outline: Outline) -> dict[str, object]:
    return {
        # `match` is needed even where it is the default.
        "rules": [
            {"match": rule.match} | rule.model_dump(mode="json", exclude_defaults=True) for rule in outline.rules
        ],
        "mirrors": [each.model_dump(mode="json", exclude_defaults=True, by_alias=True) for each in outline.mirrors],
        "side_suffixes": {str(ref): suffixes for ref, suffixes in outline.side_suffixes.items()},
        "families": _stored_tables(outline.families),
        "seen": {str(ref): sorted(keys) for ref, keys in sorted(outline.seen.items())},
        "fed_by_hidden": sorted(map(str, outline.fed_by_hidden)),
        "absent": sorted(map(str, outline.absent)),
    }


def _outline(stored: _StoredOutline) -> Outline:
    return Outline(
        stored.rules,
        stored.mirrors,
        {TableRef.parse(name): suffixes for name, suffixes in stored.side_suffixes.items()},
        _resolved_tables(stored.families),
        {TableRef.parse(name): keys for name, keys in stored.seen.items()},
        frozenset(map(TableRef.parse, stored.fed_by_hidden)),
        frozenset(map(TableRef.parse, stored.absent)),
    )


def _stored_tables(tables: Iterable[ResolvedTable]) -> dict[str, object]:
    return {str(table.ref): list(_stored_columns(table)) for table in tables if table.needs_protection}


def _resolved_tables(stored: Mapping[str, Iterable[_StoredColumn]]) -> tuple[ResolvedTable, ...]:
    return tuple(
        ResolvedTable(TableRef.parse(name), columns=by_key(map(_resolved_column, columns)))
        for name, columns in stored.items()
    )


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
    changes = tuple(stored.change() for stored in file.changes)
    outline = _outline(file.outline) if file.outline else None
    errors = tuple(map(_error, file.errors))
    return SavedPlan(changes, _resolved_tables(file.hidden), errors, outline, _saved_access(file), file.history_read_at)
