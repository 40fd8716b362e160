"""The columns that `tables` rules hide in an ephemeral model, which has no schema to say whether it has them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from governance.config import Config
from governance.model import DeclaredColumn, DeclaredTable, by_key
from governance.resolve.rules import Rules
from governance.sources.dbt.manifest import DbtNode, Manifest
from governance.sources.dbt.tracing import trace
from governance.sql.text import mentions_word


def hide_by_rule(manifest: Manifest, tables: dict[str, DeclaredTable], rules: Rules, config: Config) -> None:
    """Changes `tables`, which is by node id."""
    if not any(rule.hidden_paths for rule in rules.all):
        return
    steps = [node for node in manifest.nodes.values() if node.ephemeral]
    names = Counter(table.ref.name.lower() for table in tables.values()) if steps else Counter()
    for node in steps:
        own = tables[node.id]
        ruled = rules.applied_to(own, is_name_unique=names[own.ref.name.lower()] == 1)
        hidden = [column for column in ruled.columns.values() if _is_hidden_anew(column, own)]
        if hidden:
            upstreams = [rules.applied_to(tables[parent.id]) for parent in manifest.upstreams(node)]
            needed = by_key(_needed(hidden, node, own, upstreams, config))
            tables[node.id] = replace(own, columns={**own.columns, **needed})


def _is_hidden_anew(column: DeclaredColumn, own: DeclaredTable) -> bool:
    before = own.columns.get(column.key)
    return column.is_hidden and not (before and before.is_hidden and before.policy_tag == column.policy_tag)


def _needed(
    hidden: list[DeclaredColumn], node: DbtNode, own: DeclaredTable, upstreams: list[DeclaredTable], config: Config
) -> Iterator[DeclaredColumn]:
    """A rule for many tables needs nothing of a model that lacks the column, or that takes it from a hidden one."""
    yield from (column for column in hidden if not column.optional)
    code = node.query or node.code
    possible = [column for column in hidden if column.optional and _may_give(code, column, upstreams)]
    if not (possible and own.sql):
        yield from possible
        return
    traced = trace([*(replace(table, sql=()) for table in upstreams), own], config).table(own.ref)
    columns = {**traced.columns, **traced.unbuilt_columns}
    outputs = {key.partition(".")[0] for key, column in columns.items() if column.is_output}
    for column in possible:
        is_absent = traced.has_all_columns and column.key.partition(".")[0] not in outputs
        is_inherited = traced.decision(column.key).is_hidden and not column.policy_tag
        if not (is_absent or is_inherited):
            yield column


def _may_give(code: str, column: DeclaredColumn, upstreams: list[DeclaredTable]) -> bool:
    """Whether it names the column, or has a star that may bring one that is not hidden already."""
    if mentions_word(code, column.key.partition(".")[0]):
        return True
    theirs = [table.column(column.path) for table in upstreams]
    is_hidden_already = bool(theirs) and all(
        each and each.policy_tag == column.policy_tag and each.is_hidden for each in theirs
    )
    may_unpack_record = ".*" in code
    return may_unpack_record or ("*" in code and not is_hidden_already)
