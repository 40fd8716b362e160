"""A version that lists a column again replaces all that the model says of it, and so loses its protection."""

from collections.abc import Iterator
from dataclasses import replace

from governance.codes import sources as codes
from governance.config import Config
from governance.findings import Finding
from governance.model import DeclaredColumn, DeclaredTable
from governance.resolve.conventions import is_marked_hidden
from governance.sources.dbt.columns import is_undecided
from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.node import DbtNode
from governance.sources.dbt.places import PropertyFiles
from governance.sources.protection import ProtectionReader

_REPEAT = "Repeat `policy_tags` or `hidden` in the version's entry for the column, or give that a `not_pii` reason."


def share_protection(
    manifest: Manifest, tables: dict[str, DeclaredTable], places: PropertyFiles, config: Config
) -> list[Finding]:
    """Changes `tables`, which is by node id."""
    models: dict[tuple[str, str], list[DbtNode]] = {}
    for node in (*manifest.nodes.values(), *manifest.disabled):
        if node.role == "model" and node.data.get("version") is not None:
            models.setdefault((node.package, node.name), []).append(node)
    findings: list[Finding] = []
    for versions in models.values():
        columns = [column for node in versions for column in tables[node.id].columns.values()]
        hidden = {column.key: column for column in columns if column.is_hidden}
        for node in versions:
            table = tables[node.id]
            from_yaml = _only_in_yaml(node, table, columns, places, config, findings)
            tables[node.id] = _with_protection(table, {each.key: each for each in from_yaml} | hidden, findings)
    return findings


def _only_in_yaml(
    node: DbtNode,
    table: DeclaredTable,
    of_all_versions: list[DeclaredColumn],
    places: PropertyFiles,
    config: Config,
    findings: list[Finding],
) -> Iterator[DeclaredColumn]:
    """If every version lists a column again, the model's own entry for it is nowhere in the manifest."""
    shared = places.of(node, of_version=False)
    has_default_tag = config.policy_tags.hidden is not None
    in_manifest = {column.declared_at for column in of_all_versions}
    hidden = {column.key for column in of_all_versions if column.is_hidden}
    for column in filter(is_undecided, table.columns.values()):
        at = shared.column(column.path)
        if at in in_manifest or column.key in hidden:
            continue
        if not (shared.protecting_keys(column.path) or is_marked_hidden(shared.marks(column.path), config.conventions)):
            continue
        tag = shared.written_tag(column.path)
        if tag or has_default_tag:
            yield replace(column, hidden=True, policy_tag=tag, declared_at=at)
        else:
            protection = ProtectionReader(table.ref, column.path, column.declared_at, findings, has_default_tag)
            protection.report_typo(codes.HIDDEN_UNCLEAR, "is hidden on its model, but not in this version", _REPEAT)


def _with_protection(table: DeclaredTable, hidden: dict[str, DeclaredColumn], findings: list[Finding]) -> DeclaredTable:
    columns = dict(table.columns)
    for key, origin in hidden.items():
        own = columns.get(key)
        if own is None:  # `exclude` takes a column out of the YAML, but not out of the query.
            columns[key] = DeclaredColumn(
                origin.path, hidden=True, policy_tag=origin.policy_tag, optional=True, declared_at=origin.declared_at
            )
        elif is_undecided(own):
            columns[key] = replace(own, hidden=True, policy_tag=origin.policy_tag)
            message = (
                f"{table.ref}.{own.path} takes its tag from {origin.declared_at}, "
                "which dbt does not apply to this version of the model."
            )
            findings.append(
                codes.VERSION_DROPS_TAG(message, _REPEAT, table=table.ref, column=own.path, at=own.declared_at)
            )
    return replace(table, columns=columns)
