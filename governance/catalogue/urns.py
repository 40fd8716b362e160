"""Names in DataHub, as its stock sources make them. Tests hold each one against the SDK's own."""

import hashlib
import json
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import quote_plus, unquote

from governance.config.datahub import DataHubSettings
from governance.model import BIGQUERY, Column, TableRef, ancestors

_MAX_URN_BYTES = 512
_ESCAPED_BYTE = len("%2C")
_RESERVED = str.maketrans({",": "%2C", "(": "%28", ")": "%29", "␟": "%E2%90%9F"})
_WILDCARD = re.compile(r"(_\d*)?\*$")
_SHARD = re.compile(r"(.+\D)?\d{4}(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])")
_ANNOTATION = re.compile(r"\[[^\]]*\]\.")
_TWO_LEVEL_PLATFORMS = frozenset({"athena", "glue", "hive", "mysql", "clickhouse"})
_AVRO_TYPES = {
    "STRUCT": "struct",
    "STRING": "string",
    "INT64": "long",
    "BIGNUMERIC": "long",
    "FLOAT64": "double",
    "BOOL": "boolean",
    "BYTES": "bytes",
    "NUMERIC": "bytes",
    "DATE": "int",
    "DATETIME": "int",
    "TIMESTAMP": "int",
    **dict.fromkeys(("TIME", "INTERVAL", "RANGE", "JSON", "GEOGRAPHY"), "null"),
}
"""Every BigQuery type, by the name that it has in the stock source's field paths."""


@lru_cache(maxsize=4096)
def _escaped(name: str) -> str:
    return name.translate(_RESERVED)


def urn(entity_type: str, name: str) -> str:
    prefix = f"urn:li:{entity_type}:"
    return name if name.startswith(prefix) else prefix + _escaped(name)


def type_of(entity: str) -> str:
    return entity.split(":", 3)[2]


def id_of(entity: str) -> str:
    return entity.split(":", 3)[3]


def is_storable(entity: str) -> bool:
    """The server skips a longer URN, and still answers that all is well."""
    is_short = len(entity.encode(errors="replace")) * _ESCAPED_BYTE <= _MAX_URN_BYTES
    return is_short or len(quote_plus(entity, safe="*", errors="replace").replace("~", "%7E")) <= _MAX_URN_BYTES


def parse_dataset(entity: str, platform_instance: str | None) -> tuple[TableRef, str]:
    """The table and the platform that a dataset's URN stands for. A name of two parts has no project."""
    platform, _, rest = id_of(entity).removeprefix("(urn:li:dataPlatform:").partition(",")
    name = unquote(rest.rpartition(",")[0])
    if platform_instance and name.lower().startswith(f"{platform_instance.lower()}."):
        name = name[len(platform_instance) + 1 :]
    parts = name.rsplit(".", 2)
    missing = [""] * (3 - len(parts))
    return TableRef(*missing, *parts), platform


def is_on_platform(dataset: str, platform: str) -> bool:
    return dataset.startswith(f"urn:li:dataset:({urn('dataPlatform', platform)},")


def field_urn(dataset: str, path: str) -> str:
    return f"urn:li:schemaField:({dataset},{_escaped(path)})"


@lru_cache(maxsize=4096)
def guid(**key: str) -> str:
    text = json.dumps(key, separators=(",", ":"), sort_keys=True)
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()


def column_key(field_path: str) -> str:
    """The Column.key that a field path of either version stands for."""
    return _ANNOTATION.sub("", field_path).lower()


def shard_family(ref: TableRef) -> str | None:
    """The name that a date shard or a wildcard is folded into."""
    name = _WILDCARD.sub("", ref.name)
    shard = _SHARD.fullmatch(name)
    if shard:
        name = (shard[1] or "").rstrip("_")
    if name == ref.name:
        return None
    return name or ref.dataset


def unparsed_records(keys: Iterable[str]) -> set[str]:
    """The stock source cannot parse a record with a space in a field's name, and lists it as one column."""
    parts = (key.partition(".") for key in keys if " " in key)
    return {top for top, _, inner in parts if " " in inner}


class Container(NamedTuple):
    urn: str
    name: str
    sub_type: str
    platform: str
    parent: "Container | None" = None

    def aspects(self) -> dict[str, dict[str, Any]]:
        """What it needs in order to be seen, where no other source has made it."""
        aspects: dict[str, dict[str, Any]] = {
            "containerProperties": {"name": self.name, "customProperties": {}},
            "subTypes": {"typeNames": [self.sub_type]},
            "dataPlatformInstance": {"platform": urn("dataPlatform", self.platform)},
        }
        if self.parent:
            aspects["container"] = {"container": self.parent.urn}
        return aspects


@dataclass(frozen=True)
class Naming:
    settings: DataHubSettings
    server_lowers_case: bool = False

    def dataset(self, ref: TableRef, platform: str) -> str:
        settings = self.settings
        parts = list(ref) if ref.project and self._has_database(platform) else [ref.dataset, ref.name]
        family = shard_family(ref)
        if family and platform == BIGQUERY:
            parts[-1] = family if settings.enable_legacy_sharded_table_support else f"{family}_yyyymmdd"
        name = ".".join(parts)
        lower = settings.convert_urns_to_lowercase
        if self.server_lowers_case or lower or (lower is None and platform != BIGQUERY):
            name = name.lower()
        if settings.platform_instance and platform != BIGQUERY:
            # A stock source lowers its instance too, but only where its recipe asks for lower case.
            instance = settings.platform_instance.lower() if lower else settings.platform_instance
            name = f"{instance}.{name}"
        return f"urn:li:dataset:({urn('dataPlatform', platform)},{_escaped(name)},{settings.env})"

    def container(self, ref: TableRef, platform: str) -> Container:
        """The container of the table's dataset or schema."""
        instance = self.settings.platform_instance
        if platform == BIGQUERY:
            instance, levels = None, [("project_id", ref.project, "Project"), ("dataset_id", ref.dataset, "Dataset")]
        elif ref.project and self._has_database(platform):
            levels = [("database", ref.project, "Database"), ("schema", ref.dataset, "Schema")]
        else:
            levels = [("database", ref.dataset, "Database")]
        lower = platform != BIGQUERY and self.settings.convert_urns_to_lowercase is not False
        key, container = {"platform": platform, "instance": instance or self.settings.env}, None
        for field, name, sub_type in levels:
            key[field] = name.lower() if lower else name
            container = Container(urn("container", guid(**key)), name, sub_type, platform, container)
        assert container
        return container

    def plain_path(self, path: str) -> str:
        return path.lower() if self.settings.convert_column_urns_to_lowercase else path

    def field_path(self, column: Column, typed: Mapping[str, Column], unparsed: Collection[str]) -> str | None:
        """The stock BigQuery source's path. In records and arrays it spells out types, and is None without them."""
        known = typed.get(column.key, column)
        if "." not in known.path and not known.repeated and not known.is_record:
            return self.plain_path(known.path)
        keys = [*reversed(list(ancestors(known.key))), known.key]
        top = typed.get(keys[0])
        if top and top.key in unparsed:
            return top.path if known.key == top.key else None
        path = "[version=2.0].[type=struct]"
        for key in keys:
            step = typed.get(key)
            if not step or step.type not in _AVRO_TYPES or step.may_repeat:
                return None
            if step.repeated:
                path += ".[type=array]"
            name = step.path if step is top else key.rpartition(".")[2]
            # NUMERIC is the only type that the stock source recognises with a size.
            kind = "null" if step.is_sized and step.type != "NUMERIC" else _AVRO_TYPES[step.type]
            path += f".[type={kind}].{name}"
        return path

    def _has_database(self, platform: str) -> bool:
        wanted = self.settings.include_database_name
        return platform not in _TWO_LEVEL_PLATFORMS if wanted is None else wanted
