"""Tables and scripts from a dbt manifest."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from governance.codes import sources as codes
from governance.config import Config
from governance.config.dbt import DbtSource, DbtSourceUnderReview
from governance.files import File, locate
from governance.findings import Finding
from governance.model import BIGQUERY, DeclaredTable, Script
from governance.resolve.cache import Cache
from governance.resolve.cache_file import open_cache
from governance.resolve.merge import merge
from governance.sources import Declared
from governance.sources.artifacts import read_artifact, reading
from governance.sources.dbt.deferral import Deferral, production_table
from governance.sources.dbt.ephemeral import carry_protection
from governance.sources.dbt.manifest import DbtNode, Manifest
from governance.sources.dbt.out_of_sight import OutOfSight
from governance.sources.dbt.places import PropertyFiles
from governance.sources.dbt.scripts import ScriptReader
from governance.sources.dbt.side_tables import SideTables, protection_only
from governance.sources.dbt.state import State
from governance.sources.dbt.tables import read_tables
from governance.sources.dbt.unset import without_unset
from governance.sources.project_folder import ProjectFolder

WANTED = "Point path at target/manifest.json, as `dbt compile` or `dbt build` writes it in dbt 1.7 to 1.12 or Fusion."


def read(source: DbtSource, config: Config) -> Declared:
    path = config.file(source.path)
    folder = ProjectFolder.find(config, source.project_dir, path, "dbt_project.yml")
    findings: list[Finding] = []
    with reading(path.name, locate(path), WANTED):
        manifest = _manifest(path)
        is_review = isinstance(source, DbtSourceUnderReview)
        production = config.file(source.state) if source.state else None
        state = State(manifest, production, _manifest, folder, is_review=is_review)
        deferral = Deferral(manifest, state)
        differing = state.supply_sql() if source.state else set()
        places = PropertyFiles(folder, manifest, locate(path))
        cache = Cache(partial(open_cache, config))
        sql = ScriptReader(manifest, cache, differing, renders_models=is_review)
        tables = read_tables(manifest, places, sql, config, findings)
        cache.save()
        tables |= {each: replace(tables[each], optional=True) for each in deferral.not_built}
        tables = state.annotated(tables)
        scripts = []
        if manifest.platform == BIGQUERY:
            findings += carry_protection(manifest, tables, config, cache)
            scripts = _scripts(manifest, tables, sql, places, folder)
        own = (table for table in _with_a_table(manifest, tables) if table.definition.id not in deferral.only_read)
        merged = merge((*own, *deferral.tables(tables, locate(path))))
    if not merged:
        findings.append(codes.SOURCE_EMPTY(f"{path.name} declares no table.", WANTED, at=locate(path)))
    ephemeral = (tables[node.id] for node in manifest.nodes.values() if node.ephemeral)
    inlined = tuple(table for table in ephemeral if table.hides_something and table.platform == BIGQUERY)
    absent = frozenset(folder.absent)
    return Declared(
        tuple(merged.values()), tuple(findings), scripts=tuple(scripts), inlined=inlined, absent_files=absent
    )


def _manifest(path: File) -> Manifest:
    with reading(path.name, locate(path), WANTED):
        return Manifest(read_artifact(path, WANTED, without_unset))


def _with_a_table(manifest: Manifest, tables: dict[str, DeclaredTable]) -> Iterator[DeclaredTable]:
    for node in manifest.nodes.values():
        own = tables[node.id]
        # dbt 1.7 puts production's node in the place of one that it defers.
        if node.data.get("deferred") is True and not node.ephemeral:
            yield production_table(own, own.ref, own.sql)
        elif not node.ephemeral:
            yield own
    for node in (*manifest.left_behind, *manifest.tests):
        if node.id in tables and _may_need_tags(node, tables[node.id], manifest):
            yield protection_only(tables[node.id])


def _may_need_tags(node: DbtNode, table: DeclaredTable, manifest: Manifest) -> bool:
    """For a table that is left over. Only a disabled node has yet to meet the rules."""
    if node.ephemeral and node.enabled:
        return table.hides_something
    has_settings = any(column.is_hidden or column.not_pii for column in table.columns.values())
    awaits_rules = not node.enabled and manifest.platform == BIGQUERY and node.ref not in manifest.with_tables
    return has_settings or awaits_rules


def _scripts(
    manifest: Manifest,
    tables: dict[str, DeclaredTable],
    sql: ScriptReader,
    places: PropertyFiles,
    folder: ProjectFolder,
) -> list[Script]:
    """Those of the tables' own hooks and headers, and all else that the project runs."""
    place, at = places.file_of, places.manifest
    hiding = {node.id for node in manifest.nodes.values() if node.ephemeral and tables[node.id].hides_something}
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
    return [*sql.scripts, *scripts, *sql.unreadable.scripts()]
