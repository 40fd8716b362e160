"""What will break when columns are tagged. It informs a reviewer, and holds nothing back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from governance.access import Readers, ReadLevel
from governance.bigquery.history import JobHistory
from governance.bigquery.warehouse import Warehouse
from governance.model import ColumnRef, TableRef
from governance.plan.access import AccessChange, Part
from governance.plan.changes import Change
from governance.reach import reachable
from governance.report.impact import DAYS, Impact, Usage
from governance.resolve.column_reads import ColumnReads, Needed
from governance.resolve.project import Project
from governance.resolve.resolution import Resolution
from governance.resolve.shards import covers, is_wildcard
from governance.sql.text import in_dataset, mentions
from governance.tag_names import same_tag


@dataclass
class _Use:
    tables: list[TableRef] = field(default_factory=list)
    accounts: Counter[str] = field(default_factory=Counter)
    is_join_key: bool = False


def impacts(
    project: Project,
    resolution: Resolution,
    changes: Sequence[Change],
    access_changes: Sequence[AccessChange],
    warehouse: Warehouse,
    history: JobHistory | None,
) -> list[Impact]:
    """One for each column that is about to be closed, and that something is seen to depend on. The worst is first."""
    tags = dict(_newly_closed(resolution, changes, access_changes, warehouse))
    if not tags:
        return []
    tables = {column.table for column in tags}
    column_reads = ColumnReads(warehouse, tables)
    keys = {column: ColumnRef(column.table, column.path.lower()) for column in tags}
    uses = {key: _Use() for key in keys.values()}

    def used_by(needed: Needed) -> Iterator[_Use]:
        for column in needed.columns & uses.keys():
            uses[column].is_join_key |= column in needed.join_keys
            yield uses[column]

    for ref, sql in _readers_of(tables, project, resolution).items():
        for use in used_by(column_reads.of(sql, ref)):
            use.tables.append(ref)
    for job, times in history.queries_of(tables, DAYS) if history else ():
        for use in used_by(column_reads.of([in_dataset(job.sql or "", job.home)], job.home, job.reads)):
            use.accounts[job.account] += times

    queried = (tag for column, tag in tags.items() if uses[keys[column]].accounts)
    readers = warehouse.taxonomies.readers(queried)
    found = [
        _impact(column, uses[keys[column]], readers.get(tag, Readers()), resolution)
        for column, tag in sorted(tags.items())
    ]
    found.sort(key=lambda each: (-len(each.accounts), -len(each.roles), -len(each.tables)))
    return [each for each in found if each.tables or each.accounts or each.roles]


def _newly_closed(
    resolution: Resolution, changes: Iterable[Change], access_changes: Iterable[AccessChange], warehouse: Warehouse
) -> Iterator[tuple[ColumnRef, str]]:
    """With its tag. A column that has one is closed too when enforcement is turned on."""
    places = {change.place for change in access_changes if change.part is Part.ENFORCEMENT}
    enforced = [tag.name for each in warehouse.taxonomies.planned if each.place in places for tag in each.tags.values()]
    for live in resolution.live.values() if enforced else ():
        for column in live.leaves:
            if column.policy_tag and any(same_tag(column.policy_tag, name) for name in enforced):
                yield ColumnRef(live.ref, column.path), column.policy_tag
    for change in changes:
        if change.new_tag and change.target:
            yield ColumnRef(change.table, change.target), change.new_tag


def _readers_of(tables: set[TableRef], project: Project, resolution: Resolution) -> dict[TableRef, tuple[str, ...]]:
    """The SQL of each model and view that names one of the tables, or a view of one."""
    texts: dict[TableRef, tuple[str, ...]] = {
        ref: (live.view_query,) for ref, live in resolution.live.items() if live.view_query
    }
    views = set(texts)
    texts |= {ref: table.sql for ref, table in project.tables.items() if table.sql}
    readers: dict[TableRef, list[TableRef]] = {}
    for ref, sql in texts.items():
        for named in {each.ref for text in sql for each in mentions(text, ref)} - {ref}:
            read = [each for each in tables if covers(named, each)] if is_wildcard(named) else [named]
            for table in read:
                readers.setdefault(table, []).append(ref)
    shown = reachable(tables, lambda ref: views.intersection(readers.get(ref, ())))
    return {ref: texts[ref] for ref in sorted({reader for table in shown for reader in readers.get(table, ())})}


def _impact(column: ColumnRef, use: _Use, readers: Readers, resolution: Resolution) -> Impact:
    levels = {account: readers.level_of(account) for account in use.accounts}
    accounts = tuple(
        Usage(account, times, levels[account] is ReadLevel.MASKED)
        for account, times in sorted(use.accounts.items(), key=lambda each: (-each[1], each[0]))
        if levels[account] is not ReadLevel.RAW
    )
    roles = [role for role, has_role in _roles(column, use, resolution).items() if has_role]
    return Impact(column, tuple(use.tables), accounts, tuple(roles), tuple(readers.groups), readers.is_whole)


def _roles(column: ColumnRef, use: _Use, resolution: Resolution) -> Mapping[str, bool]:
    """Queries name such a column even when they do not want its values."""
    key, live, table = column.path.lower(), resolution.live[column.table], resolution.table(column.table)
    foreign_keys = (*table.foreign_keys, *table.inferred_foreign_keys, *live.foreign_keys)
    keys = [
        *(table.primary_key or ()),
        *(live.primary_key or ()),
        *(name for each in foreign_keys for name in each.columns),
    ]
    return {
        "partition column": key == (live.partition_column or "").lower() or key == (live.range_column or "").lower(),
        "clustering column": key in map(str.lower, live.clustering),
        "join key": use.is_join_key or key in map(str.lower, keys),
    }
