"""Schemas drift, so a shard may have a hidden column under another name."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from governance.codes.bigquery import HIDDEN_COLUMN_MISSING
from governance.findings import Finding, count, first_few
from governance.model import ColumnRef, LiveColumn, TableRef
from governance.resolve import remedies
from governance.resolve.declarations import Declarations
from governance.resolve.nodes import TableNode
from governance.resolve.renames import has_leaf, stand_ins
from governance.resolve.shards import Families, is_wildcard
from governance.resolve.tag_order import TagOrder


class Drift(NamedTuple):
    family: TableRef
    hidden: LiveColumn
    tag: str | None
    others: dict[str, list[TableNode]]
    """The keys that the hidden column may have, each with the shards that have it."""


class _Suspect(NamedTuple):
    hidden: LiveColumn
    tag: str | None
    key: str
    shards: list[TableNode]

    @property
    def is_retyped(self) -> bool:
        return self.shards[0].live_columns[self.key].type != self.hidden.type


def neighbours(nodes: Iterable[TableNode], declarations: Declarations) -> Iterator[TableRef]:
    """For a run on a few shards. One that has all its family's hidden columns needs no listing."""
    first: dict[TableRef, TableRef] = {}
    for node in filter(_stores_values, nodes):
        if any(column.is_hidden and key not in node.live_columns for key, column in node.declared_columns.items()):
            first[series_of(node.ref)] = min(node.ref, first.get(series_of(node.ref), node.ref))
    for ref in first.values():
        family = declarations.families.widest(ref)
        others = sorted(set(declarations.under(family)) - {ref}) if is_wildcard(family) else []
        # The one before it may have the new name already, so the oldest is read too.
        yield from others[:1]
        yield from [each for each in others if each < ref][-1:]


def find_drift(nodes: Iterable[TableNode], judged: Container[TableRef], families: Families) -> Iterator[Drift]:
    """In the `judged` shards. The others are only compared with."""
    by_family: dict[TableRef, list[TableNode]] = {}
    for node in filter(_stores_values, nodes):
        by_family.setdefault(families.widest(node.ref), []).append(node)
    for family, tables in by_family.items():
        for shards in _by_kind(tables) if len(tables) > 1 else ():
            yield from _drift_among(shards, judged, family)


def _drift_among(shards: Sequence[TableNode], judged: Container[TableRef], family: TableRef) -> Iterable[Drift]:
    """Each readable column is put down to one hidden column, of its own type if possible. A record is one cause."""
    suspects = [
        _Suspect(hidden, tag, key, having)
        for hidden, tag in _hidden_columns(shards)
        for key, having in _other_names(hidden, shards, judged).items()
    ]
    by_cause: dict[tuple[str, str | None], Drift] = {}
    reported: set[str] = set()
    for hidden, tag, key, having in sorted(suspects, key=lambda each: each.is_retyped):
        if key not in reported:
            reported.add(key)
            cause = hidden.key.partition(".")[0], tag
            by_cause.setdefault(cause, Drift(family, hidden, tag, {})).others[key] = having
    return by_cause.values()


def series_of(ref: TableRef) -> TableRef:
    """The same for tables whose names differ only in their numbers."""
    return ref._replace(name=re.sub(r"\d+", "0", ref.name))


def _stores_values(node: TableNode) -> bool:
    return bool(node.live) and node.stores_values and not node.past_of


def _by_kind(tables: Iterable[TableNode]) -> list[list[TableNode]]:
    """A wildcard may also read another kind of table, which has other columns by design."""
    by_series: dict[TableRef, list[TableNode]] = {}
    for node in sorted(tables, key=lambda each: each.ref):
        by_series.setdefault(series_of(node.ref), []).append(node)
    kinds: list[list[TableNode]] = []
    for series in by_series.values():
        kind = next((each for each in kinds if _share_half(each[-1], series[-1])), None)
        if kind:
            kind += series
        else:
            kinds.append(series)
    return kinds


def _share_half(one: TableNode, other: TableNode) -> bool:
    shared = one.live_columns.keys() & other.live_columns.keys()
    return 2 * len(shared) >= max(len(one.live_columns), len(other.live_columns))


def _hidden_columns(shards: Sequence[TableNode]) -> Iterable[tuple[LiveColumn, str | None]]:
    """Each with its tag."""
    found = {}
    for node in shards:
        for key, flow in node.flows.items():
            if flow.outgoing and has_leaf(node.live_columns, key):
                found[key] = node.live_columns[key], flow.outgoing.tag
    return found.values()


def _other_names(
    hidden: LiveColumn, shards: Sequence[TableNode], judged: Container[TableRef]
) -> dict[str, list[TableNode]]:
    """The readable columns that can hold it, less those that are always beside it, each with its shards."""
    lacking = [node for node in shards if not has_leaf(node.live_columns, hidden.key) and node.ref in judged]
    if not lacking:
        return {}
    beside = set.intersection(*(_leaf_keys(node) for node in shards if has_leaf(node.live_columns, hidden.key)))
    found: dict[str, list[TableNode]] = {}
    for node in lacking:
        others = (node.live_columns[key] for key in sorted(_leaf_keys(node) - beside))
        for leaf in stand_ins(hidden, node.live_columns, others):
            if _is_unexplained(node, leaf.key):
                found.setdefault(leaf.key, []).append(node)
    return found


def _leaf_keys(node: TableNode) -> set[str]:
    return {key for key, column in node.live_columns.items() if not column.is_record}


def _is_unexplained(node: TableNode, key: str) -> bool:
    is_traced = key in node.outputs.columns or node.flow(key).outgoing
    return not (is_traced or node.setting(key) or node.live_columns[key].is_protected)


def drift_finding(drift: Drift, tag_order: TagOrder) -> Finding:
    family, hidden, tag, others = drift
    paths = [shards[0].live_columns[key].path for key, shards in others.items()]
    shards = next(iter(others.values()))
    finding = HIDDEN_COLUMN_MISSING(
        f"{family}.{hidden.path} is hidden, and may have another name in {count(len(shards), 'shard')}, "
        f"such as {shards[0].ref.name}: {first_few(paths, 5)}.",
        "Hide any that has its values, and give the others not_pii."
        + remedies.hide(family, paths[0], tag_order.unless_default(tag)),
        table=family,
        column=paths[0],
        at=shards[0].declared_at,
    )
    return replace(finding, also=tuple(ColumnRef(family, path) for path in paths[1:]))
