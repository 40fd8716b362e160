"""A view's column is only as safe as the stored columns that it reads."""

from dataclasses import replace
from typing import NamedTuple

from governance.model import (
    ColumnRef,
    Decision,
    LiveColumn,
    LiveTable,
    Reason,
    ResolvedColumn,
    ResolvedTable,
    Status,
    TableRef,
)
from governance.resolve.resolution import Resolution
from governance.resolve.shards import is_wildcard


class StoredColumn(NamedTuple):
    table: LiveTable
    column: LiveColumn
    decision: Decision


class ViewBases(NamedTuple):
    columns: list[StoredColumn]
    untraced: TableRef | None
    """A table on the way that is missing, unreadable or not fully traced. If there is one, there may be more."""

    @property
    def tagged(self) -> dict[ColumnRef, LiveTable]:
        """By key."""
        return {
            ColumnRef(each.table.ref, each.column.key): each.table for each in self.columns if each.column.policy_tag
        }

    def are_protected_after(self, run: Resolution) -> bool:
        """One protected column is enough, since BigQuery then refuses the query."""
        return any(each.column.is_protected or _is_tagged_by(run, each) for each in self.columns)


def _is_tagged_by(run: Resolution, stored: StoredColumn) -> bool:
    """Or else the run fails, over that column."""
    table = run.table(stored.table.ref)
    is_judged = table.is_in_scope or (table.made_by and not table.is_read_only_copy)
    return bool(is_judged) and table.decision(stored.column.key).needs_protection


def view_paths(view: LiveTable, traced: ResolvedTable) -> list[str]:
    """A view's stored schema is from when it was made, but its star is expanded at each query."""
    columns = (*traced.columns.values(), *traced.unbuilt_columns.values())
    paths = {column.key: column.path for column in columns if column.is_output and not column.is_record}
    return list((paths | {leaf.key: leaf.path for leaf in view.leaves}).values())


def view_bases(resolution: Resolution, start: ColumnRef, seen: set[ColumnRef] | None = None) -> ViewBases:
    """The stored columns that a view's column reads, through any views and wildcards between.

    Calls that share `seen` leave out what an earlier one found.
    """
    stored: dict[ColumnRef, StoredColumn] = {}
    untraced = None
    seen = set() if seen is None else seen
    seen.add(start)
    pending = [start]
    for ref, path in pending:
        table, live = resolution.table(ref), resolution.live.get(ref)
        if live and not live.kind.is_view:
            for leaf in leaves_under(live, path):
                stored[ColumnRef(ref, leaf.key)] = StoredColumn(live, leaf, table.decision(leaf.key))
            continue
        reads = _reads(resolution, table, path)
        if table.blind_spot or not (live or (is_wildcard(ref) and reads)):
            untraced = untraced or ref
        pending += [each for each in reads if each not in seen]
        seen.update(reads)
    return ViewBases(list(stored.values()), untraced)


def _reads(resolution: Resolution, view: ResolvedTable, path: str) -> list[ColumnRef]:
    if not view.skip_sql_lineage:
        column = view.column(path) or view.unbuilt_columns.get(path.lower())
        return [source.column for source in column.sources if source.is_served] if column else []
    # Its SQL is not traced, so a hidden column may read any hidden column upstream.
    if not view.decision(path).is_hidden:
        return []
    return [
        ColumnRef(ref, column.path)
        for ref in view.upstreams
        for column in resolution.table(ref).columns.values()
        if column.decision.is_hidden
    ]


def leaves_under(table: LiveTable, path: str) -> list[LiveColumn]:
    column = table.column(path)
    if column and column.is_record:
        return [leaf for leaf in table.leaves if leaf.key.startswith(f"{column.key}.")]
    return [column] if column else []


def tables_to_judge(resolution: Resolution) -> list[ResolvedTable]:
    """A run's own tables, the unselected ones that they read, the columns that its views rely on, and origins.

    The last two may be protected only by someone else's tag.
    """
    upstreams = (table for table in resolution.upstreams.values() if table.is_in_scope and table.needs_protection)
    tables = {table.ref: table for table in (*resolution.in_bigquery, *upstreams)}
    relied_on: dict[TableRef, dict[str, ResolvedColumn]] = {}
    seen: set[ColumnRef] = set()
    for view in resolution.in_bigquery:
        if view.ref not in resolution.live or not view.kind.is_view:
            continue
        for column in view.columns.values():
            if not (column.decision.needs_protection and column.decision.protected_upstream):
                continue
            for base, leaf, decision in view_bases(resolution, ColumnRef(view.ref, column.path), seen).columns:
                is_judged_anyway = base.ref in tables and decision.needs_protection
                if (decision.is_hidden or leaf.is_marked) and not (decision.removes_tag or is_judged_anyway):
                    required = replace(decision, status=Status.HIDDEN, reason=Reason.UNDER_VIEW)
                    relied_on.setdefault(base.ref, {})[leaf.key] = ResolvedColumn(leaf.path, decision=required)
    for ref, key in sorted(resolution.tagged_by_hand):
        origin = resolution.live[ref].column(key) if ref in resolution.live else None
        if origin:
            required = replace(resolution.table(ref).decision(key), status=Status.HIDDEN, reason=Reason.ORIGIN)
            relied_on.setdefault(ref, {}).setdefault(key, ResolvedColumn(origin.path, decision=required))
    for ref, columns in relied_on.items():
        table = tables.get(ref) or ResolvedTable(ref, declared_at=resolution.table(ref).declared_at)
        tables[ref] = replace(table, columns={**table.columns, **columns})
    return list(tables.values())
