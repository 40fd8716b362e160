"""What would follow if the readable origins of hidden columns were hidden.

A waiver can close an origin's own dataset. Whatever is made from it elsewhere is still readable, and must be named.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from governance.codes.copies import COPY_EXPORTED, COPY_EXPOSED
from governance.codes.lineage import LINEAGE_EXPORT, LINEAGE_UNKNOWN
from governance.findings import Finding
from governance.model import (
    ColumnRef,
    DeclaredColumn,
    DeclaredTable,
    Definition,
    LiveTable,
    Provenance,
    Reason,
    ResolvedTable,
)
from governance.resolve.origins import in_family
from governance.resolve.project import Project
from governance.resolve.resolution import Resolution

_ESCAPES = (LINEAGE_EXPORT, LINEAGE_UNKNOWN, COPY_EXPORTED, COPY_EXPOSED)


def with_hidden(project: Project, tags: Mapping[ColumnRef, str | None]) -> Project:
    tables = dict(project.tables)
    any_tag = project.config.policy_tags.hidden or "Any/Tag"
    for (ref, key), tag in tags.items():
        table = tables.get(ref) or DeclaredTable(ref, definition=Definition(Provenance.READ))
        column = replace(table.column(key) or DeclaredColumn(key), hidden=True, policy_tag=tag or any_tag, not_pii=None)
        tables[ref] = replace(table, columns={**table.columns, key: column})
    return replace(project, tables=tables)


def readable_by_origin(trial: Resolution, actual: Resolution) -> dict[ColumnRef, list[ColumnRef]]:
    """By key, and for an origin's whole family. A copy that no run may tag has a finding of its own."""
    found: dict[ColumnRef, list[ColumnRef]] = {}
    for ref, table in trial.tables.items():
        if ref not in trial.live or table.is_read_only_copy:
            continue
        for leaf in trial.live[ref].leaves:
            decision = table.decision(leaf.key)
            if decision.reason is not Reason.INHERITED or not decision.is_hidden:
                continue
            if not (leaf.is_protected or actual.table(ref).decision(leaf.key).is_hidden):
                origin = decision.chain[0]
                key = in_family(ColumnRef(origin.table, origin.path.lower()))
                found.setdefault(key, []).append(ColumnRef(ref, leaf.key))
    return found


def made_by_jobs(trial: Resolution, actual: Resolution) -> Iterator[tuple[ResolvedTable, LiveTable]]:
    for ref, table in trial.tables.items():
        if table.made_by and ref not in actual.tables and ref in trial.live:
            yield table, trial.live[ref]


def further_escapes(trial: Resolution, known: Iterable[Finding]) -> Iterator[Finding]:
    reported = {(finding.code, finding.table, finding.column) for finding in known}
    escapes = (finding for finding in trial.findings if finding.code in _ESCAPES)
    return (finding for finding in escapes if (finding.code, finding.table, finding.column) not in reported)
