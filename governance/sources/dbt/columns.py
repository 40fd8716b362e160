"""A node's columns, from wherever each dbt version puts their settings."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from sys import intern
from typing import Any

from governance.codes import config as config_codes
from governance.codes import sources as codes
from governance.findings import Finding
from governance.model import BIGQUERY, DeclaredColumn, Location, TableRef, by_key
from governance.resolve.merge import merge_columns
from governance.sources.dbt.hiding import DBT_KEYS, read_protection, reason_in, recover_from_yaml
from governance.sources.dbt.node import DbtNode
from governance.sources.dbt.places import NodePlace
from governance.sources.dbt.unset import has_no_settings
from governance.sources.json_fields import Json, named_objects, text
from governance.sources.protection import ProtectionReader, listed, means_no, shown, suggests_hiding
from governance.sql.ddl import column_type
from governance.tag_names import parse_tag

_NO_META: Json = {}


def column_path(name: str) -> str:
    return name.replace("`", "").replace('"', "").strip()


def is_undecided(column: DeclaredColumn) -> bool:
    return column.hidden is None and not column.not_pii


def read_meta(
    layers: Iterable[Any], table: TableRef, column: str | None, at: Location, findings: list[Finding]
) -> dict[str, Any]:
    """Later layers win, key by key, as in dbt."""
    meta: dict[str, Any] = {}
    malformed = None
    for layer in layers:
        if isinstance(layer, dict):
            meta.update(layer)
        elif layer:
            malformed = layer
    if malformed:
        name = f"{table}.{column}" if column else str(table)
        message = f"The meta of {name} is {shown(malformed)}, not keys with values."
        remedy = "Write it as `key: value` lines, with no dashes."
        findings.append(config_codes.META_MALFORMED(message, remedy, table=table, column=column, at=at))
    return meta


@dataclass(frozen=True)
class ColumnReader:
    platform: str
    has_default_tag: bool
    findings: list[Finding]
    is_dbt_core: bool

    def read(self, node: DbtNode, place: NodePlace, table_meta: Json) -> dict[str, DeclaredColumn]:
        columns: dict[str, DeclaredColumn] = {}
        for name, data in named_objects(node.data, "columns").items():
            own = data if self.is_dbt_core else _without_the_tables(node, table_meta, name, data, place)
            column = self._column(node.ref, name, own, place)
            key = intern(column.key)
            columns[key] = self._repeated(node.ref, columns[key], column) if key in columns else column
        for parent in {key.rpartition(".")[0] for key in columns if "." in key} & columns.keys():
            if columns[parent].type is None:
                columns[parent] = replace(columns[parent], type="STRUCT", may_repeat=not columns[parent].repeated)
        return columns | self._hidden_with_the_table(node, place, {**node.config, **table_meta}, columns)

    def _hidden_with_the_table(
        self, node: DbtNode, place: NodePlace, settings: Json, columns: dict[str, DeclaredColumn]
    ) -> dict[str, DeclaredColumn]:
        """Only columns can be hidden, and only those that are listed are known here. So this is a mistake."""
        asking = [key for key, value in settings.items() if suggests_hiding(key) and value and not means_no(value)]
        if not asking or reason_in(settings.get("not_pii")):
            return {}
        names = (name for key in asking for name in listed(settings[key]) if isinstance(name, str))
        tag = next((name for name in names if parse_tag(name)), None)
        can_hide = bool(tag) or self.has_default_tag
        meanwhile = "its listed columns are hidden, and no others" if can_hide else "it is NOT protected"
        self.findings.append(
            codes.HIDDEN_UNCLEAR(
                f'{node.ref} has "{asking[0]}" on the table itself, but only columns can be hidden.',
                "Move it to each column to protect or, if it is another tool's key, give the table's meta a "
                f"`not_pii` reason. Until then {meanwhile}.",
                table=node.ref,
                at=place.at,
            )
        )
        if not can_hide:
            return {}
        undecided = filter(is_undecided, columns.values())
        return by_key(replace(column, hidden=True, policy_tag=tag) for column in undecided)

    def _column(self, table: TableRef, name: str, data: Json, place: NodePlace) -> DeclaredColumn:
        at = place.column(name)
        path, kind, repeated, is_sized = _name_and_type(name, text(data, "data_type"), self.platform)
        description = intern(text(data, "description").strip()) or None  # BigQuery's copy then takes no room.
        is_plain = DBT_KEYS.issuperset(data) and has_no_settings(data)
        if is_plain and not place.protecting_keys(name):  # Most columns, quickly.
            return DeclaredColumn(path, description, kind, repeated, is_sized=is_sized, meta=_NO_META, declared_at=at)

        config = data.get("config")
        if not isinstance(config, dict):
            config = {}
        layers = (data.get("meta"), config.get("meta"))
        meta = read_meta(layers, table, path, at, self.findings) if any(layers) else {}
        reported = len(self.findings)
        protection = ProtectionReader(table, path, at, self.findings, self.has_default_tag)
        not_pii = reason_in(meta.get("not_pii"))
        if any(layers) or not (DBT_KEYS.issuperset(data) and DBT_KEYS.issuperset(config)):
            read_protection(protection, data, config, layers)
        if protection.hidden is None and not not_pii and len(self.findings) == reported:
            recover_from_yaml(protection, name, data, place)
        if meta.get("not_pii") and not not_pii:
            problem = f"has not_pii: {shown(meta['not_pii'])}, which is no reason, and so exempts it from nothing"
            protection.report(config_codes.META_MALFORMED, problem, "Say in words why it is not personal data.")
        tags = listed(data.get("tags")) + listed(config.get("tags"))
        return DeclaredColumn(
            path=path,
            description=description,
            type=kind,
            repeated=repeated,
            is_sized=is_sized,
            hidden=protection.hidden,
            policy_tag=protection.policy_tag,
            not_pii=None if protection.hidden else not_pii,
            meta=meta,
            tags=tuple(sorted({str(tag) for tag in tags if tag})) if tags else (),
            declared_at=at,
        )

    def _repeated(self, table: TableRef, first: DeclaredColumn, second: DeclaredColumn) -> DeclaredColumn:
        """Two entries whose names differ only in case or quotes."""
        protection = ProtectionReader(table, first.path, second.declared_at, self.findings, self.has_default_tag)
        protection.add_tags(first.policy_tag)
        protection.add_tags(second.policy_tag)
        return replace(merge_columns(second, first), policy_tag=protection.policy_tag, tag_alias=None)


@lru_cache(maxsize=1 << 14)  # Most columns recur in many tables.
def _name_and_type(name: str, data_type: str, platform: str) -> tuple[str, str | None, bool, bool]:
    """Its path and type, and whether it is repeated and sized."""
    data_type = data_type.strip()
    kind, repeated = column_type(data_type) if platform == BIGQUERY else (data_type or None, False)
    return column_path(name), kind, repeated, kind != "STRUCT" and "(" in data_type


def _without_the_tables(node: DbtNode, table_meta: Json, name: str, data: Json, place: NodePlace) -> Json:
    """dbt Fusion gives a column with no meta or tags of its own those of its table. Its own are under `config`."""
    config = data.get("config")
    config = dict(config) if isinstance(config, dict) else {}
    own = dict(data)
    for key, of_table in (("meta", table_meta), ("tags", node.data.get("tags"))):
        is_the_tables = data.get(key) and data[key] in (of_table, node.config.get(key), node.data.get(key))
        if is_the_tables and (not config.get(key) or (config[key] == data[key] and place.lacks_key(name, key))):
            del own[key]
            config.pop(key, None)
    return own | {"config": config}
