"""Everything that a project runs or has run, beside the queries of its tables."""

from governance.model import DeclaredTable, Script
from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.node import DbtNode
from governance.sources.dbt.out_of_sight import OutOfSight
from governance.sources.dbt.places import PropertyFiles
from governance.sources.dbt.scripts import ScriptReader
from governance.sources.dbt.side_tables import SideTables
from governance.sources.project_folder import ProjectFolder
from governance.sql.projects import script_in


def project_scripts(
    manifest: Manifest,
    tables: dict[str, DeclaredTable],
    sql: ScriptReader,
    places: PropertyFiles,
    folder: ProjectFolder,
    hiding: set[DbtNode],
) -> list[Script]:
    """`sql` must have read every table. `hiding` has the ephemeral models that hide something."""
    place, at = places.file_of, places.of_manifest
    sql.allow_for_ephemeral(hiding)
    side_tables = SideTables(manifest, sql, hiding)
    out_of_sight = OutOfSight(manifest, sql, folder)
    scripts: list[Script] = []
    for node in manifest.nodes.values():
        if node.role != "source":
            out_of_sight.node(node, tables[node.id].declared_at or at)
    for node in manifest.left_behind:
        scripts += side_tables.left_behind(node, tables[node.id].declared_at or at)
    for test in manifest.tests:
        scripts += side_tables.test(test, place(test.data))
        if test.enabled:
            out_of_sight.node(test, place(test.data))
    for hook in manifest.run_hooks:
        scripts += sql.hooks.run_hook(hook, place(hook.data))
    for function in manifest.functions:
        for kind in ("pre-hook", "post-hook"):
            scripts += sql.hooks.node_hooks(function, kind, place(function.data))
    for saved_query in manifest.saved_queries:
        side_tables.exports(saved_query, place(saved_query))
    out_of_sight.overrides()
    out_of_sight.unknown(at)
    project = manifest.target.get("project")
    return [script_in(project, each) for each in (*sql.scripts, *scripts, *sql.unreadable.scripts())]
