"""DeclaredTables from a dbt manifest."""

from typing import Any

from governance.codes import sources as codes
from governance.config import Config
from governance.config.dbt import DbtSource
from governance.files import locate
from governance.findings import Finding
from governance.model import BIGQUERY, DeclaredTable, Definition, Kind, Location, Owner, Provenance
from governance.resolve.merge import merge
from governance.sources import Declared
from governance.sources.artifacts import Json, ProjectFolder, mapping, read_artifact, reading, text, texts, whole_days
from governance.sources.dbt.columns import ColumnReader, read_meta
from governance.sources.dbt.ephemeral import carry_protection
from governance.sources.dbt.hooks import copying_hooks, follow_run_hooks
from governance.sources.dbt.keys import KeyReader
from governance.sources.dbt.manifest import DbtNode, Manifest
from governance.sources.dbt.places import PropertyFiles
from governance.sources.dbt.template import DbtTemplate

WANTED = "Point path at target/manifest.json, as `dbt compile` or `dbt build` writes it in dbt 1.7 to 1.12."

_KINDS = {"view": Kind.VIEW, "materialized_view": Kind.MATERIALIZED_VIEW}
_CONTACT_KEYS = ("email", "slack", "slack_channel", "teams", "github", "pagerduty")
_UNSET = {"meta": {}, "tags": [], "constraints": [], "doc_blocks": [], "config": {"meta": {}, "tags": []}}


def read(source: DbtSource, config: Config) -> Declared:
    path = config.resolve(source.path)
    folder = ProjectFolder.find(config, source.project_dir, path, "dbt_project.yml")
    findings: list[Finding] = []
    with reading(path.name, locate(path), WANTED):
        manifest = Manifest(read_artifact(path, WANTED, _without_unset))
        places = PropertyFiles(folder, manifest.project, locate(path))
        columns = ColumnReader(manifest.platform, config.policy_tags.hidden is not None, findings)
        keys = KeyReader(manifest, findings)
        tables = {node.id: _table(node, manifest, places, columns, keys, findings) for node in manifest.nodes.values()}
        in_bigquery = manifest.platform == BIGQUERY
        if in_bigquery:
            findings += carry_protection(manifest, tables, config)
        merged = merge(tables[node.id] for node in manifest.nodes.values() if not node.ephemeral)
        if in_bigquery:
            follow_run_hooks(manifest, merged, Location(folder.name("dbt_project.yml")))
        del manifest, keys, places  # Before the collector starts again.
    if not merged:
        findings.append(codes.SOURCE_EMPTY(f"{path.name} declares no table.", WANTED, at=locate(path)))
    return Declared(tuple(merged.values()), tuple(findings))


def _without_unset(entry: dict[str, Any]) -> Json:
    """Most of a manifest's objects are its columns' empty settings. Dropped as they are parsed, they take no room."""
    if "data_type" not in entry or "name" not in entry:
        return entry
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
    findings: list[Finding],
) -> DeclaredTable:
    place = places.of(node)
    # Weakest first. dbt 1.7 to 1.9 leave a source's meta spread over these three.
    layers = (node.config.get("meta"), node.data.get("source_meta"), node.data.get("meta"))
    meta = read_meta(layers, node.ref, None, place.at, findings)
    group = text(node.data, "group") or text(node.config, "group")
    columns = reader.read(node, place, meta)
    declared = keys.declared(node, place)
    inferred = keys.inferred(node, place, declared)
    labels = node.config.get("labels")
    is_python = text(node.data, "language") == "python"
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
        sql=() if is_python else _sql(node, manifest, place.at, findings),
        definition=_definition(node, is_python),
        folder=node.folder,
        routines=manifest.routines,
        optional=node.ref.name.endswith("*"),
        declared_at=place.at,
    )


def _definition(node: DbtNode, is_python: bool) -> Definition:
    version = node.data.get("version")
    template = DbtTemplate(f"{node.role}s", text(node.data, "name"), None if version is None else str(version))
    return Definition(
        Provenance.READ if node.role == "source" else Provenance.BUILT,
        node.role,
        how_to_hide="Add `hidden: true` to the column's meta",
        tag_template=template if node.role in ("model", "snapshot", "seed") else None,
        needs_compiling=not is_python,
    )


def _sql(node: DbtNode, manifest: Manifest, at: Location, findings: list[Finding]) -> tuple[str, ...]:
    """All that fills it, in running order."""
    query = text(node.data, "compiled_code")
    if not query.strip():
        return ()
    if manifest.platform != BIGQUERY:
        return (query,)
    before, after = (copying_hooks(node, key, manifest, at, findings) for key in ("pre-hook", "post-hook"))
    return *before, query, *after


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
