"""Tables and scripts from a dbt manifest."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from sys import intern
from typing import Any

from governance.codes import sources as codes
from governance.config import Config
from governance.config.dbt import DbtSource, DbtSourceUnderReview
from governance.files import File, locate
from governance.findings import Finding
from governance.model import (
    BIGQUERY,
    DeclaredColumn,
    DeclaredTable,
    Definition,
    Kind,
    Location,
    Owner,
    Provenance,
    Script,
)
from governance.resolve.cache import Cache
from governance.resolve.cache_file import open_cache
from governance.resolve.merge import merge
from governance.sources import Declared
from governance.sources.artifacts import (
    Json,
    ProjectFolder,
    WrongFile,
    mapping,
    read_artifact,
    reading,
    text,
    texts,
    whole_days,
)
from governance.sources.dbt.columns import ColumnReader, read_meta
from governance.sources.dbt.deferral import Deferral, production_table
from governance.sources.dbt.ephemeral import carry_protection
from governance.sources.dbt.keys import KeyReader
from governance.sources.dbt.manifest import DbtNode, Manifest
from governance.sources.dbt.out_of_sight import OutOfSight
from governance.sources.dbt.places import PropertyFiles
from governance.sources.dbt.queries import SIDE_SUFFIXES, staging_columns
from governance.sources.dbt.scripts import ScriptReader
from governance.sources.dbt.side_tables import SideTables, protection_only
from governance.sources.dbt.state import State
from governance.sources.dbt.template import DbtTemplate
from governance.sources.dbt.versions import share_protection

WANTED = "Point path at target/manifest.json, as `dbt compile` or `dbt build` writes it in dbt 1.7 to 1.12 or Fusion."

_KINDS = {"view": Kind.VIEW, "materialized_view": Kind.MATERIALIZED_VIEW}
_CONTACT_KEYS = ("email", "slack", "slack_channel", "teams", "github", "pagerduty")
_UNSET = {"meta": {}, "tags": [], "constraints": [], "doc_blocks": [], "config": {"meta": {}, "tags": []}}
_ALL_UNSET = _UNSET | {"quote": None, "granularity": None}


def read(source: DbtSource, config: Config) -> Declared:
    path = config.file(source.path)
    folder = ProjectFolder.find(config, source.project_dir, path, "dbt_project.yml")
    findings: list[Finding] = []
    with reading(path.name, locate(path), WANTED):
        manifest = _manifest(path)
        state = State(manifest, partial(_manifest, config.file(source.state)) if source.state else None)
        deferral = Deferral(manifest, state)
        if source.state:
            manifest.supply_sql(state.sql)
        places = PropertyFiles(folder, manifest, locate(path))
        cache = Cache(partial(open_cache, config))
        sql = ScriptReader(manifest, cache, renders_models=isinstance(source, DbtSourceUnderReview))
        tables = _tables(manifest, places, sql, config, findings)
        cache.save()
        scripts = []
        if manifest.platform == BIGQUERY:
            findings += carry_protection(manifest, tables, config)
            scripts = _scripts(manifest, tables, sql, places, folder)
        tables |= {each: replace(tables[each], optional=True) for each in deferral.not_built}
        for each, ref in state.moved().items():
            tables[each] = replace(tables[each], definition=replace(tables[each].definition, in_production=ref))
        merged = merge((*_with_a_table(manifest, tables), *deferral.tables(tables, locate(path))))
    if not merged:
        findings.append(codes.SOURCE_EMPTY(f"{path.name} declares no table.", WANTED, at=locate(path)))
    return Declared(tuple(merged.values()), tuple(findings), scripts=tuple(scripts))


def _manifest(path: File) -> Manifest:
    with reading(path.name, locate(path), WANTED):
        return Manifest(read_artifact(path, WANTED, _without_unset))


def _tables(
    manifest: Manifest, places: PropertyFiles, sql: ScriptReader, config: Config, findings: list[Finding]
) -> dict[str, DeclaredTable]:
    """By node id, ephemeral and disabled nodes included."""
    has_default_tag = config.policy_tags.hidden is not None
    columns = ColumnReader(manifest.platform, has_default_tag, findings, manifest.version.startswith("1."))
    keys = KeyReader(manifest, findings)
    tables = {node.id: _table(node, manifest, places, columns, keys, sql, findings) for node in manifest.nodes.values()}
    for node in manifest.disabled:
        place = places.of(node)
        own = columns.read(node, place, _meta(node, place.at, []))
        definition = _definition(node, manifest, places, sql)
        tables[node.id] = DeclaredTable(
            node.ref, _kind(node), columns=own, platform=manifest.platform, definition=definition, declared_at=place.at
        )
    findings += share_protection(manifest, tables, places, has_default_tag)
    return tables


def _with_a_table(manifest: Manifest, tables: dict[str, DeclaredTable]) -> Iterator[DeclaredTable]:
    for node in manifest.nodes.values():
        own = tables[node.id]
        # dbt 1.7 puts production's node in the place of one that it defers.
        if node.data.get("deferred") is True and not node.ephemeral:
            yield production_table(own, own.ref, own.sql)
        elif not node.ephemeral:
            yield own
    for node in (*manifest.left_behind, *manifest.tests):
        table = protection_only(tables[node.id]) if node.id in tables else None
        if table and table.columns:
            yield table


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
        if node.role in ("model", "snapshot"):
            scripts += side_tables.disabled(node, tables[node.id].declared_at or at)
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


def _without_unset(entry: dict[str, Any]) -> Json:
    """Most of a manifest's objects are its columns' empty settings. Dropped as they are parsed, they take no room."""
    if "data_type" not in entry or "name" not in entry:
        return entry
    name, data_type = entry["name"], entry["data_type"]
    is_plain = len(entry) == len(_ALL_UNSET) + 3 and entry.items() >= _ALL_UNSET.items() and "description" in entry
    if is_plain and isinstance(name, str):
        data_type = intern(data_type) if isinstance(data_type, str) else data_type
        # A new one, since a dict does not shrink.
        return {"name": intern(name), "description": entry["description"], "data_type": data_type}
    for key, unset in _UNSET.items():
        if entry.get(key) == unset:
            del entry[key]
    return entry


def _table(
    node: DbtNode,
    manifest: Manifest,
    places: PropertyFiles,
    reader: ColumnReader,
    keys: KeyReader,
    sql: ScriptReader,
    findings: list[Finding],
) -> DeclaredTable:
    place = places.of(node)
    meta = _meta(node, place.at, findings)
    group = text(node.data, "group") or text(node.config, "group")
    columns = reader.read(node, place, meta)
    for name in staging_columns(node):
        columns.setdefault(name, DeclaredColumn(name, optional=True))
    declared = keys.declared(node, place)
    inferred = keys.inferred(node, place, declared)
    labels = node.config.get("labels")
    return DeclaredTable(
        ref=node.ref,
        kind=_kind(node),
        platform=manifest.platform,
        description=text(node.data, "description").strip() or None,
        columns=columns,
        primary_key=declared.primary,
        foreign_keys=declared.foreign,
        inferred_primary_key=inferred.primary,
        inferred_foreign_keys=inferred.foreign,
        labels={key: _label(value) for key, value in labels.items()} if isinstance(labels, dict) else {},
        owners=(Owner(group, "technical", is_group=True),) if group else (),
        meta={**_contact(group, manifest, meta), **meta} if group else meta,
        tags=tuple(sorted({*texts(node.data, "tags"), *texts(node.config, "tags")})),
        retention_days=whole_days(node.config.get("partition_expiration_days")),
        upstreams=tuple(dict.fromkeys(parent.ref for parent in manifest.upstreams(node))),
        sql=sql.sql(node, place.at),
        definition=_definition(node, manifest, places, sql),
        side_suffixes=() if node.role == "source" else SIDE_SUFFIXES,
        folder=node.folder,
        deprecation_date=_deprecation_date(node),
        routines=manifest.routines,
        optional=node.ref.name.endswith("*"),
        declared_at=place.at,
    )


def _meta(node: DbtNode, at: Location, findings: list[Finding]) -> dict[str, Any]:
    # Weakest first. dbt 1.7 to 1.9 leave a source's meta spread over these three.
    layers = (node.config.get("meta"), node.data.get("source_meta"), node.data.get("meta"))
    return read_meta(layers, node.ref, None, at, findings)


def _definition(node: DbtNode, manifest: Manifest, places: PropertyFiles, sql: ScriptReader) -> Definition:
    version = node.data.get("version")
    template = DbtTemplate(f"{node.role}s", text(node.data, "name"), None if version is None else str(version))
    return Definition(
        Provenance.READ if node.role == "source" else Provenance.BUILT,
        node.role,
        id=node.id,
        sql_file=places.file_of(node.data).file if text(node.data, "original_file_path").endswith(".sql") else None,
        checksum=sql.checksum(node),
        is_from_package=bool(manifest.project and node.package) and node.package != manifest.project,
        applies_own_tags=_applies_own_tags(node),
        how_to_hide="Add `hidden: true` to the column's meta",
        tag_template=template if node.role in ("model", "snapshot", "seed") else None,
        needs_compiling=node.role not in ("source", "seed") and not node.is_python,
    )


def _deprecation_date(node: DbtNode) -> datetime | None:
    written = text(node.data, "deprecation_date")
    try:
        moment = datetime.fromisoformat(written) if written else None
    except ValueError:
        raise WrongFile(f'is damaged: the "deprecation_date" of {node.id} should be a date') from None
    return moment and moment.replace(tzinfo=moment.tzinfo or UTC)


def _applies_own_tags(node: DbtNode) -> bool:
    """dbt-bigquery sets policy tags as it writes column descriptions."""
    persist_docs = node.config.get("persist_docs")
    return node.role != "source" and (not isinstance(persist_docs, dict) or bool(persist_docs.get("columns")))


def _kind(node: DbtNode) -> Kind:
    external = mapping(node.data, "external")
    if external.get("location"):
        options = external.get("options")
        return Kind.BIGLAKE if isinstance(options, dict) and options.get("connection_name") else Kind.EXTERNAL
    return Kind.TABLE if node.role == "source" else _KINDS.get(text(node.config, "materialized"), Kind.TABLE)


def _label(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def _contact(name: str, manifest: Manifest, model_meta: Json) -> dict[str, Any]:
    group = manifest.groups.get(name, {})
    # From 1.10 a group's config can be that of the models folder of its name, so only contact details are trusted.
    meta = mapping(group, "config").get("meta")
    meta = meta if isinstance(meta, dict) else {}
    details = {key: meta[key] for key in _CONTACT_KEYS if key in meta and meta[key] != model_meta.get(key)}
    details |= {key: value for key, value in mapping(group, "owner").items() if value}
    return {"group": name} | {f"group_{key}": value for key, value in details.items()}
