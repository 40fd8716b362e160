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
from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.node import DbtNode
from governance.sources.dbt.outdated import OutdatedFiles
from governance.sources.dbt.places import PropertyFiles
from governance.sources.dbt.project_scripts import project_scripts
from governance.sources.dbt.scripts import ScriptReader
from governance.sources.dbt.side_tables import left_over_tables
from governance.sources.dbt.state import State
from governance.sources.dbt.tables import NodeReader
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

        outdated = OutdatedFiles(manifest, path, folder, config.conventions)
        places = PropertyFiles(folder, manifest, locate(path), outdated.compare)
        cache = Cache(partial(open_cache, config))
        sql = ScriptReader(manifest, cache, differing, renders_models=is_review)
        tables = NodeReader(manifest, places, sql, config, findings).tables()
        cache.save()
        tables |= {each: replace(tables[each], optional=True) for each in deferral.not_built}
        tables = state.annotated(tables)

        scripts: list[Script] = []
        hiding: list[DbtNode] = []
        unseen: list[Finding] = []
        if manifest.platform == BIGQUERY:
            findings += carry_protection(manifest, tables, sql, config, cache)
            hiding = [node for node in manifest.nodes.values() if node.ephemeral and tables[node.id].hides_something]
            scripts = project_scripts(manifest, tables, sql, places, folder, set(hiding))
            certain, unseen = outdated.findings()
            findings += certain
        own = _with_a_table(manifest, tables, deferral)
        merged = merge((*own, *left_over_tables(manifest, tables), *deferral.tables(tables, locate(path))))
    if not merged:
        findings.append(codes.SOURCE_EMPTY(f"{path.name} declares no table.", WANTED, at=locate(path)))
    return Declared(
        tuple(merged.values()),
        tuple(findings),
        scripts=tuple(scripts),
        unseen=tuple(unseen),
        inlined=tuple(tables[node.id] for node in hiding),
        absent_files=frozenset(folder.absent),
    )


def _manifest(path: File) -> Manifest:
    with reading(path.name, locate(path), WANTED):
        return Manifest(read_artifact(path, WANTED, without_unset))


def _with_a_table(manifest: Manifest, tables: dict[str, DeclaredTable], deferral: Deferral) -> Iterator[DeclaredTable]:
    for node in manifest.nodes.values():
        if node.ephemeral or node.id in deferral.only_read:
            continue
        own = tables[node.id]
        yield production_table(own, own.ref, own.sql) if node.is_deferred else own
