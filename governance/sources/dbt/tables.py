"""The table that each node of a manifest declares."""

from datetime import UTC, datetime
from typing import Any

from governance.config import Config
from governance.findings import Finding
from governance.model import DeclaredColumn, DeclaredTable, Definition, Kind, Location, Owner, Provenance
from governance.resolve.conventions import with_marked_hidden
from governance.sources.artifacts import WrongFile
from governance.sources.dbt.columns import ColumnReader, read_meta
from governance.sources.dbt.key_tests import KeyTests
from governance.sources.dbt.keys import KeyReader
from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.node import DbtNode
from governance.sources.dbt.places import PropertyFiles
from governance.sources.dbt.queries import SIDE_SUFFIXES, staging_columns
from governance.sources.dbt.scripts import ScriptReader
from governance.sources.dbt.template import DbtTemplate
from governance.sources.dbt.versions import share_protection
from governance.sources.json_fields import Json, mapping, text, texts, whole_days

_KINDS = {"view": Kind.VIEW, "materialized_view": Kind.MATERIALIZED_VIEW}
_CONTACT_KEYS = ("email", "slack", "slack_channel", "teams", "github", "pagerduty")


class NodeReader:
    def __init__(
        self, manifest: Manifest, places: PropertyFiles, sql: ScriptReader, config: Config, findings: list[Finding]
    ) -> None:
        self._manifest, self._places, self._sql, self._config = manifest, places, sql, config
        self._findings = findings
        has_default_tag = config.policy_tags.hidden is not None
        is_dbt_core = manifest.version.startswith("1.")
        self._columns = ColumnReader(manifest.platform, has_default_tag, findings, is_dbt_core)
        self._keys = KeyReader(manifest, findings)
        self._tests = KeyTests(manifest)

    def tables(self) -> dict[str, DeclaredTable]:
        """By node id, ephemeral and disabled nodes included."""
        tables = {node.id: self._enabled(node) for node in self._manifest.nodes.values()}
        tables |= {node.id: self._disabled(node) for node in self._manifest.disabled}
        tables = {each: with_marked_hidden(table, self._config.conventions) for each, table in tables.items()}
        self._findings += share_protection(self._manifest, tables, self._places, self._config)
        return tables

    def _enabled(self, node: DbtNode) -> DeclaredTable:
        place = self._places.of(node)
        meta = _meta(node, place.at, self._findings)
        group = text(node.data, "group") or text(node.config, "group")
        columns = self._columns.read(node, place, meta)
        for name in staging_columns(node):
            columns.setdefault(name, DeclaredColumn(name, optional=True))
        declared = self._keys.declared(node, place)
        inferred = self._tests.inferred(node, place, declared)
        labels = node.config.get("labels")
        return DeclaredTable(
            ref=node.ref,
            kind=_kind(node),
            platform=self._manifest.platform,
            description=text(node.data, "description").strip() or None,
            columns=columns,
            primary_key=declared.primary,
            foreign_keys=declared.foreign,
            inferred_primary_key=inferred.primary,
            inferred_foreign_keys=inferred.foreign,
            labels={key: _label(value) for key, value in labels.items()} if isinstance(labels, dict) else {},
            owners=(Owner(group, "technical", is_group=True),) if group else (),
            meta={**_contact(group, self._manifest, meta), **meta} if group else meta,
            tags=_tags(node),
            retention_days=whole_days(node.config.get("partition_expiration_days")),
            upstreams=tuple(dict.fromkeys(self._manifest.upstream_refs(node))),
            sql=self._sql.sql(node, place.at),
            definition=self._definition(node),
            side_suffixes=() if node.role == "source" else SIDE_SUFFIXES,
            folder=node.folder,
            deprecation_date=_deprecation_date(node),
            routines=self._manifest.routines,
            optional=node.ref.name.endswith("*"),
            declared_at=place.at,
        )

    def _disabled(self, node: DbtNode) -> DeclaredTable:
        """Only what it hides, and what a rule can select it by."""
        place = self._places.of(node)
        return DeclaredTable(
            node.ref,
            _kind(node),
            columns=self._columns.read(node, place, _meta(node, place.at, [])),
            platform=self._manifest.platform,
            tags=_tags(node),
            folder=node.folder,
            definition=self._definition(node),
            declared_at=place.at,
        )

    def _definition(self, node: DbtNode) -> Definition:
        version = node.data.get("version")
        template = DbtTemplate(f"{node.role}s", node.name, None if version is None else str(version))
        has_sql_file = text(node.data, "original_file_path").endswith(".sql")
        project = self._manifest.project
        return Definition(
            Provenance.READ if node.role == "source" else Provenance.BUILT,
            node.role,
            id=node.id,
            own_name=text(node.config, "alias") or node.name,
            sql_file=self._places.file_of(node.data).file if has_sql_file else None,
            checksum=self._sql.checksum(node),
            may_have_fixed_dataset=node.role == "snapshot",
            is_from_package=bool(project and node.package) and node.package != project,
            applies_own_tags=_applies_own_tags(node),
            how_to_hide="Add `hidden: true` to the column's meta",
            tag_template=template if node.role in ("model", "snapshot", "seed") else None,
            needs_compiling=node.role not in ("source", "seed") and not node.is_python,
        )


def _meta(node: DbtNode, at: Location, findings: list[Finding]) -> dict[str, Any]:
    # Weakest first. dbt 1.7 to 1.9 leave a source's meta spread over these three.
    layers = (node.config.get("meta"), node.data.get("source_meta"), node.data.get("meta"))
    return read_meta(layers, node.ref, None, at, findings)


def _tags(node: DbtNode) -> tuple[str, ...]:
    return tuple(sorted({*texts(node.data, "tags"), *texts(node.config, "tags")}))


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
    return Kind.TABLE if node.role == "source" else _KINDS.get(node.materialized, Kind.TABLE)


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
