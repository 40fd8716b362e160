"""Which nodes read an ephemeral model. The resolver says what that hides in them."""

from governance.config import Config
from governance.findings import Finding
from governance.model import DeclaredTable
from governance.resolve.cache import Cache
from governance.resolve.inlined import InlinedModel
from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.node import DbtNode
from governance.sources.dbt.scripts import ScriptReader
from governance.sources.dbt.side_tables import stores_failures


def carry_protection(
    manifest: Manifest, tables: dict[str, DeclaredTable], sql: ScriptReader, config: Config, cache: Cache
) -> list[Finding]:
    """Changes `tables`, which is by node id and has the ephemeral models too. It adds the tests that take a tag."""
    ephemeral = [node for node in manifest.nodes.values() if node.ephemeral]
    if not ephemeral:
        return []
    from governance.resolve.inlining import Inlining  # It loads the whole resolver, which not every command needs.

    inlining = Inlining(config, tables.values(), cache)
    models = {node: inlining.with_rules(_model(node, manifest, tables)) for node in ephemeral}
    tables |= {node.id: model.table for node, model in models.items()}
    hiding = {node: model for node, model in models.items() if model.hidden}
    findings = [finding for model in hiding.values() for finding in model.misspelt()]
    for node in (*manifest.nodes.values(), *manifest.tests):
        read = [hiding[parent] for parent in manifest.inputs(node) if parent in hiding]
        if not read or node in models:
            continue
        if node.role != "test":
            tables[node.id] = inlining.protected(tables[node.id], read, findings)
            continue
        own = sql.test_queries(node, is_stored=stores_failures(node))
        if own and all(node.ref):
            failures = DeclaredTable(node.ref, sql=tuple(own), declared_at=read[0].table.declared_at)
            tables[node.id] = inlining.protected(failures, read, findings if stores_failures(node) else [])
    return findings


def _model(node: DbtNode, manifest: Manifest, tables: dict[str, DeclaredTable]) -> InlinedModel:
    cte_names = [f"__dbt__cte__{name}" for name in (node.ref.name, node.name)]
    upstreams = [tables[parent.id] for parent in manifest.upstreams(node)]
    return InlinedModel(tables[node.id], cte_names, node.query or node.code, upstreams)
