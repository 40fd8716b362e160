"""One table from several descriptions of it. docs/rules.md gives the order."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from governance.codes import sources as codes
from governance.findings import Finding, InputError
from governance.model import DeclaredColumn, DeclaredTable, ForeignKey, Provenance, TableRef
from governance.tag_names import parse_tag, same_tag

T = TypeVar("T")


def merge(tables: Iterable[DeclaredTable]) -> dict[TableRef, DeclaredTable]:
    """Tables come in the order of `sources`. Raises InputError, with every conflict, where no choice is safe."""
    descriptions: dict[TableRef, list[DeclaredTable]] = {}
    for table in tables:
        descriptions.setdefault(table.ref, []).append(table)

    merged: dict[TableRef, DeclaredTable] = {}
    conflicts: list[Finding] = []
    for ref, each in descriptions.items():
        so_far, *stronger = sorted(each, key=_rank)
        for table in stronger:
            conflicts.extend(_conflicts(so_far, table))
            so_far = _merge_tables(so_far, table)
        merged[ref] = so_far
    if conflicts:
        raise InputError(*conflicts)
    return merged


def _rank(table: DeclaredTable) -> int:
    """Whoever builds a table knows it better than whoever reads it, and a config better than its compiled form."""
    if table.definition.provenance is Provenance.READ:
        return 0
    return 2 if table.skip_sql_lineage else 1


def _conflicts(weak: DeclaredTable, strong: DeclaredTable) -> Iterator[Finding]:
    if weak.platform != strong.platform:
        yield codes.PLATFORM_CONFLICT(
            f"{strong.ref} is on {strong.platform} here, but on {weak.platform} in {_place(weak)}.",
            "Give each warehouse a governance.yaml of its own.",
            table=strong.ref,
            at=strong.declared_at,
        )
    for key, column in strong.columns.items():
        other = weak.columns.get(key)
        if not (column.policy_tag and other):
            continue
        for ours, theirs in zip(_tag_names(column), _tag_names(other), strict=True):
            if ours and theirs and not same_tag(ours, theirs):
                yield codes.TAG_CONFLICT(
                    f'{strong.ref}.{column.path} has the policy tag "{ours}" here, '
                    f'but "{theirs}" in {other.declared_at or _place(weak)}.',
                    "A column holds one policy tag. Name the same one in both places, or remove one.",
                    table=strong.ref,
                    column=column.path,
                    at=column.declared_at or strong.declared_at,
                )


def _tag_names(column: DeclaredColumn) -> tuple[str | None, str | None]:
    """Its tag's resource name and display name. Only names of one kind can be compared offline."""
    tag = column.policy_tag
    return (tag, column.tag_alias) if tag and parse_tag(tag) else (None, tag)


def _place(table: DeclaredTable) -> str:
    return str(table.declared_at or "another source")


def _merge_tables(weak: DeclaredTable, strong: DeclaredTable) -> DeclaredTable:
    roles = {owner.role for owner in strong.owners}
    return replace(
        strong,
        description=strong.description or weak.description,
        columns=_merge_column_sets(weak, strong),
        primary_key=strong.primary_key or weak.primary_key,
        foreign_keys=_merge_keys(weak.foreign_keys, strong.foreign_keys),
        inferred_primary_key=strong.inferred_primary_key or weak.inferred_primary_key,
        inferred_foreign_keys=_merge_keys(weak.inferred_foreign_keys, strong.inferred_foreign_keys),
        labels={**weak.labels, **strong.labels},
        owners=strong.owners + tuple(owner for owner in weak.owners if owner.role not in roles),
        catalogue=_mentioned(weak.catalogue, strong.catalogue),
        meta={**weak.meta, **strong.meta},
        tags=_union(weak.tags, strong.tags),
        retention_days=_mentioned(weak.retention_days, strong.retention_days),
        upstreams=_union(weak.upstreams, strong.upstreams),
        sql=strong.sql if strong.sql == weak.sql else strong.sql + weak.sql,
        routines=strong.routines or weak.routines,
        side_suffixes=_union(weak.side_suffixes, strong.side_suffixes),
        folder=strong.folder or weak.folder,
        deprecation_date=strong.deprecation_date or weak.deprecation_date,
        declared_at=strong.declared_at or weak.declared_at,
    )


def _merge_column_sets(weak: DeclaredTable, strong: DeclaredTable) -> dict[str, DeclaredColumn]:
    columns = dict(strong.columns)
    for key, column in weak.columns.items():
        if key in columns:
            columns[key] = merge_columns(column, columns[key])
        elif strong.skip_sql_lineage and not column.is_hidden:
            # The dfe-analytics package describes some columns that its queries do not output.
            columns[key] = replace(column, optional=True)
        else:
            columns[key] = column
    return columns


def merge_columns(weak: DeclaredColumn, strong: DeclaredColumn) -> DeclaredColumn:
    """Protection from either side stays, whatever the other side says."""
    is_hidden = weak.is_hidden or strong.is_hidden
    is_exempt_by_name = weak.is_exempt_by_name or strong.is_exempt_by_name
    is_unhidden_by_glob = not is_hidden and (weak.unhidden_by_glob or strong.unhidden_by_glob)
    resource, display = (ours or theirs for ours, theirs in zip(_tag_names(strong), _tag_names(weak), strict=True))
    typed = strong if strong.type else weak
    # A finding about the tag should point at the line that asks for it.
    first, second = (weak, strong) if weak.is_hidden and not strong.is_hidden else (strong, weak)
    return replace(
        strong,
        description=strong.description or weak.description,
        type=typed.type,
        repeated=typed.repeated or strong.repeated,
        is_sized=typed.is_sized,
        may_repeat=typed.may_repeat,
        hidden=True if is_hidden else _mentioned(weak.hidden, strong.hidden),
        policy_tag=resource or display,
        tag_alias=display if resource else None,
        not_pii=None if is_hidden else strong.not_pii or weak.not_pii,
        exempt_by_glob=(weak.exempt_by_glob or strong.exempt_by_glob) and not is_exempt_by_name,
        unhidden_by_glob=is_unhidden_by_glob and not (weak.is_unhidden_by_name or strong.is_unhidden_by_name),
        inlined_from=strong.inlined_from or (None if strong.policy_tag else weak.inlined_from),
        optional=first.optional,
        meta={**weak.meta, **strong.meta},
        tags=_union(weak.tags, strong.tags),
        declared_at=first.declared_at or second.declared_at,
    )


def _merge_keys(weak: tuple[ForeignKey, ...], strong: tuple[ForeignKey, ...]) -> tuple[ForeignKey, ...]:
    taken = {_folded(key.columns) for key in strong}
    return strong + tuple(key for key in weak if _folded(key.columns) not in taken)


def _folded(columns: tuple[str, ...]) -> frozenset[str]:
    return frozenset(column.lower() for column in columns)


def _mentioned(weak: T | None, strong: T | None) -> T | None:
    return weak if strong is None else strong


def _union(weak: tuple[T, ...], strong: tuple[T, ...]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(strong + weak))
