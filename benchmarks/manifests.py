"""A large compiled dbt manifest, shaped as dbt 1.10 writes it, for benchmarks to read."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PROJECT = "acme"
MODELS_PER_DATASET = 100
MODELS_PER_FILE = 20
CHAIN = 5
"""Each model reads the one before it, in chains this long that start at a source."""
HIDDEN_COLUMNS = ("email", "postcode")
"""Hidden by meta in each source and in the first model of each chain, so the other models inherit their tags."""
HIDDEN_TAG = "Personal data/Hidden"
CONFIG = f"""\
sources: [{{type: dbt, path: target/manifest.json}}]
policy_tags: {{hidden: {HIDDEN_TAG}}}
"""

_WORDS = ("status", "amount", "region", "channel", "created_at", "quantity", "category", "is_active")
_TYPES = ("string", "numeric", "string", "string", "timestamp", "int64", "string", "bool")


def table_name(index: int) -> str:
    return f"{PROJECT}.{_area(index)}.{_name(index)}"


def source_name(index: int) -> str:
    """The source of that model's dataset."""
    return f"{PROJECT}.raw.{_area(index)}"


def column_types(columns: int = 30) -> dict[str, str]:
    """The columns of every model."""
    types = {"id": "int64", "parent_id": "int64", **dict.fromkeys(HIDDEN_COLUMNS, "string")}
    types |= {f"{_WORDS[number % 8]}_{number}": _TYPES[number % 8] for number in range(len(types), columns)}
    return dict(list(types.items())[:columns])


def write_manifest(path: Path, models: int, columns: int = 30) -> Path:
    """Each model has an owner, a group, meta, the opt-in tag, documented columns, compiled SQL and two tests."""
    types = column_types(columns)
    areas = range(0, models, MODELS_PER_DATASET)
    sections = {
        "nodes": (node for index in range(models) for node in (_model(index, types), *_tests(index))),
        "sources": (_source(index, types) for index in areas),
        "groups": (_group(index) for index in areas),
    }
    metadata = {
        "dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json",
        "dbt_version": "1.10.0",
        "generated_at": "2026-01-01T00:00:00.000000Z",
        "project_name": "shop",
        "adapter_type": "bigquery",
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    # Node by node, so that writing it does not set the peak memory of whoever measures reading it.
    with path.open("w", encoding="utf-8") as file:
        file.write(f'{{"metadata": {json.dumps(metadata)}')
        for section, nodes in sections.items():
            file.write(f', "{section}": {{')
            for number, node in enumerate(nodes):
                separator = ", " if number else ""
                file.write(f'{separator}"{node["unique_id"]}": {json.dumps(node)}')
            file.write("}")
        file.write(', "macros": {}, "docs": {}, "exposures": {}, "metrics": {}, "selectors": {}, "disabled": {}}')
    return path


def write_project(folder: Path, models: int, columns: int = 30) -> Path:
    """The manifest, in target/, and the YAML files that it points at. Returns the manifest's path."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "dbt_project.yml").write_text("name: shop\n")
    types = column_types(columns)
    for first in range(0, models, MODELS_PER_FILE):
        lines = ["version: 2", "models:"]
        for index in range(first, min(first + MODELS_PER_FILE, models)):
            lines += [f"  - name: {_name(index)}", f"    description: {_description(index)}", "    columns:"]
            for name, kind in types.items():
                lines += [f"      - name: {name}", f"        description: {_column_description(index, name)}"]
                lines += [f"        data_type: {kind}"]
                if _is_hidden(index, name):
                    lines += ["        config: {meta: {hidden: true}}"]
        path = folder / _yaml_file(first)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(lines) + "\n")
    return write_manifest(folder / "target" / "manifest.json", models, columns)


def _area(index: int) -> str:
    return f"area_{index // MODELS_PER_DATASET:03}"


def _name(index: int) -> str:
    return f"orders_{index:05}_daily"


def _yaml_file(index: int) -> str:
    return f"models/{_area(index)}/models_{index // MODELS_PER_FILE}.yml"


def _description(index: int) -> str:
    return f"One row for each order in step {index} of the pipeline."


def _column_description(index: int, name: str) -> str:
    return f"The {name.replace('_', ' ')} of the order, as known at step {index}."


def _is_hidden(index: int, name: str) -> bool:
    return index % CHAIN == 0 and name in HIDDEN_COLUMNS


def _relation(table: str) -> str:
    return ".".join(f"`{part}`" for part in table.split("."))


def _node(kind: str, name: str, index: int, file: str) -> dict[str, Any]:
    return {
        "database": PROJECT,
        "schema": _area(index),
        "name": name,
        "resource_type": kind,
        "package_name": "shop",
        "path": file.removeprefix("models/"),
        "original_file_path": file,
        "unique_id": f"{kind}.shop.{name}",
        "fqn": ["shop", _area(index), name],
        "tags": [],
        "description": "",
        "columns": {},
        "meta": {},
        "created_at": 1767225600.0,
    }


def _model(index: int, types: dict[str, str]) -> dict[str, Any]:
    name, area = _name(index), _area(index)
    if index % CHAIN:
        parent, relation, call = f"model.shop.{_name(index - 1)}", table_name(index - 1), f"ref('{_name(index - 1)}')"
    else:
        parent, relation, call = f"source.shop.raw.{area}", source_name(index), f"source('raw', '{area}')"
    select = "select\n    " + ",\n    ".join(types) + "\nfrom "
    tags = ["dc_display_in_catalogue", "daily"]
    meta = {
        "dc_owner_id": f"owner.{index % 40}",
        "dc_slack_channel": f"#ask-{area}",
        "dc_where_to_access_dataset": "BigQuery",
        "support": {"tier": "gold" if index % 3 else "silver"},
        "contact": [{"type": "slack", "channel": f"#ask-{area}"}],
    }
    config = {
        "enabled": True,
        "alias": None,
        "schema": area,
        "database": None,
        "tags": tags,
        "meta": meta,
        "group": area,
        "materialized": "table",
        "incremental_strategy": None,
        "persist_docs": {},
        "post-hook": [],
        "pre-hook": [],
        "quoting": {},
        "column_types": {},
        "full_refresh": None,
        "unique_key": None,
        "on_schema_change": "ignore",
        "grants": {},
        "packages": [],
        "access": "protected",
        "docs": {"show": True, "node_color": None},
        "contract": {"enforced": False, "alias_types": True},
    }
    return _node("model", name, index, f"models/{area}/{name}.sql") | {
        "alias": name,
        "checksum": {"name": "sha256", "checksum": f"{index:064x}"},
        "config": config,
        "tags": tags,
        "description": _description(index),
        "columns": {column: _column(index, column, kind) for column, kind in types.items()},
        "meta": meta,
        "group": area,
        "patch_path": f"shop://{_yaml_file(index)}",
        "unrendered_config": {"materialized": "table", "meta": meta, "schema": area, "group": area, "tags": tags},
        "relation_name": _relation(table_name(index)),
        "raw_code": f"{select}{{{{ {call} }}}}",
        "language": "sql",
        "depends_on": {"macros": [], "nodes": [parent]},
        "compiled_path": f"target/compiled/shop/models/{area}/{name}.sql",
        "compiled": True,
        "compiled_code": select + _relation(relation),
        "access": "protected",
        "constraints": [],
        "version": None,
        "latest_version": None,
    }


def _column(index: int, name: str, kind: str) -> dict[str, Any]:
    meta = {"hidden": True} if _is_hidden(index, name) else {}
    return {
        "name": name,
        "description": _column_description(index, name),
        "meta": meta,
        "data_type": kind,
        "constraints": [{"type": "primary_key", "name": None, "expression": None}] if name == "id" else [],
        "quote": None,
        "config": {"meta": meta, "tags": []},
        "tags": [],
        "granularity": None,
        "doc_blocks": [],
    }


def _tests(index: int) -> Iterator[dict[str, Any]]:
    model = _name(index)
    for test in ("unique", "not_null"):
        name = f"{test}_{model}_id"
        arguments = {"column_name": "id", "model": f"{{{{ get_where_subquery(ref('{model}')) }}}}"}
        yield _node("test", name, index, _yaml_file(index)) | {
            "alias": name,
            "checksum": {"name": "none", "checksum": ""},
            "config": {"enabled": True, "materialized": "test", "severity": "ERROR", "where": None, "tags": []},
            "raw_code": f"{{{{ test_{test}(**_dbt_generic_test_kwargs) }}}}",
            "language": "sql",
            "depends_on": {"macros": [f"macro.dbt.test_{test}"], "nodes": [f"model.shop.{model}"]},
            "column_name": "id",
            "attached_node": f"model.shop.{model}",
            "test_metadata": {"name": test, "kwargs": arguments, "namespace": None},
        }


def _source(index: int, types: dict[str, str]) -> dict[str, Any]:
    area = _area(index)
    return _node("source", area, index, "models/sources.yml") | {
        "schema": "raw",
        "unique_id": f"source.shop.raw.{area}",
        "fqn": ["shop", "raw", area],
        "source_name": "raw",
        "identifier": area,
        "description": "Orders, as they are loaded.",
        "columns": {name: _column(index, name, kind) for name, kind in types.items() if name in HIDDEN_COLUMNS},
        "source_meta": {},
        "config": {"enabled": True},
        "relation_name": _relation(source_name(index)),
    }


def _group(index: int) -> dict[str, Any]:
    area = _area(index)
    owner = {"name": f"Team {area}", "email": f"{area}@example.org"}
    return {"name": area, "resource_type": "group", "unique_id": f"group.shop.{area}", "owner": owner}
