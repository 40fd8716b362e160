"""Schemas drift, so a date shard may have a hidden column under another name."""

from collections.abc import Iterable, Iterator, Sequence

from governance.codes.bigquery import HIDDEN_COLUMN_MISSING
from governance.findings import Finding, count, first_few
from governance.model import LiveColumn, TableRef
from governance.resolve import remedies
from governance.resolve.nodes import TableNode
from governance.resolve.shards import family_of


def drift_findings(nodes: Iterable[TableNode]) -> Iterator[Finding]:
    families: dict[TableRef, list[TableNode]] = {}
    for node in nodes:
        if node.live and node.stores_values and node.ref.name[-1].isdigit():
            families.setdefault(family_of(node.ref), []).append(node)
    for family, shards in families.items():
        reported: set[str] = set()
        for hidden in _hidden_columns(shards) if len(shards) > 1 else ():
            others = {key: found for key, found in _other_names(hidden, shards).items() if key not in reported}
            reported.update(others)
            if others:
                yield _finding(family, hidden, others)


def _hidden_columns(shards: Sequence[TableNode]) -> Iterable[LiveColumn]:
    passed_on = ((node, key) for node in shards for key, flow in node.flows.items() if flow.outgoing)
    return {key: node.live_columns[key] for node, key in passed_on if key in node.live_columns}.values()


def _other_names(hidden: LiveColumn, shards: Sequence[TableNode]) -> dict[str, list[TableNode]]:
    """The readable columns of its type that no shard has beside it, each with the shards that have it."""
    lacking = [node for node in shards if hidden.key not in node.live_columns]
    if not lacking:
        return {}
    beside = set[str]().union(*(node.live_columns for node in shards if hidden.key in node.live_columns))
    found: dict[str, list[TableNode]] = {}
    for node in lacking:
        for key in sorted(node.live_columns.keys() - beside):
            if node.live_columns[key].type == hidden.type != "RECORD" and _is_unexplained(node, key):
                found.setdefault(key, []).append(node)
    return found


def _is_unexplained(node: TableNode, key: str) -> bool:
    is_traced = key in node.outputs.columns or node.flow(key).outgoing
    return not (is_traced or node.setting(key) or node.live_columns[key].is_protected)


def _finding(family: TableRef, hidden: LiveColumn, others: dict[str, list[TableNode]]) -> Finding:
    paths = [shards[0].live_columns[key].path for key, shards in others.items()]
    shards = next(iter(others.values()))
    return HIDDEN_COLUMN_MISSING(
        f"{family}.{hidden.path} is hidden, and may have another name in {count(len(shards), 'shard')}, "
        f"such as {shards[0].ref.name}: {first_few(paths, 5)}.",
        "Hide any that has its values, and give the others not_pii." + remedies.hide(family, paths[0]),
        table=family,
        column=paths[0],
        at=shards[0].declared_at,
    )
