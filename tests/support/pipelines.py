"""Small dbt manifests and Dataform graphs, and ways to read and damage them."""

import copy
import json
from pathlib import Path

from hypothesis import strategies as st

from governance.config import Config
from governance.files import YamlFile
from governance.sources import read_source
from support.paths import EXAMPLES

TAG = "projects/acme/locations/europe-west2/taxonomies/1/policyTags/2"
OTHER_TAG = "projects/acme/locations/europe-west2/taxonomies/1/policyTags/3"
CONVENTIONS = {"conventions": {"hidden_keys": ["pii"], "hidden_tags": ["pii"]}}
MARKS = [{"meta": {"pii": True}}, {"tags": ["pii"]}]
"""Columns that those conventions hide."""


def model(name, columns=None, role="model", reads=(), **keys):
    node = {
        "unique_id": f"{role}.shop.{name}",
        "resource_type": role,
        "package_name": "shop",
        "database": "acme",
        "schema": "marts",
        "name": name,
        "alias": name,
        "path": f"{name}.sql",
        "original_file_path": f"models/{name}.sql",
        "columns": {path: {"name": path, **column} for path, column in (columns or {}).items()},
        "depends_on": {"nodes": [parent["unique_id"] for parent in reads]},
    }
    return node | keys


def source(name, columns=None, **keys):
    defaults = {"source_name": "raw", "schema": "raw", "identifier": name, "original_file_path": "models/sources.yml"}
    return model(name, columns, "source", **defaults | keys)


def manifest(*nodes, adapter="bigquery", version=12, **keys):
    schema = f"https://schemas.getdbt.com/dbt/manifest/v{version}.json"
    return {
        "metadata": {"dbt_schema_version": schema, "adapter_type": adapter, "project_name": "shop"},
        "nodes": {node["unique_id"]: node for node in nodes if node["resource_type"] != "source"},
        "sources": {node["unique_id"]: node for node in nodes if node["resource_type"] == "source"},
        **keys,
    }


def macros(package="shop", **bodies):
    """Each takes one argument, `table`."""
    return {
        f"macro.{package}.{name}": {"macro_sql": f"{{% macro {name}(table) %}}{body}{{% endmacro %}}"}
        for name, body in bodies.items()
    }


def target(name, dataset="marts"):
    return {"database": "acme", "schema": dataset, "name": name}


def action(name, **keys):
    return {"target": target(name), "fileName": f"definitions/{name}.sqlx", **keys}


def graph(**sections):
    return {"projectConfig": {"warehouse": "bigquery", "defaultDatabase": "acme"}, **sections}


class Read:
    """What one source declares, with its tables by name."""

    def __init__(self, kind, path=None, hidden="Personal data/Hidden", settings=None, **keys):
        source = {"type": kind, "path": path and str(path), **keys}
        data = {"sources": [source], "policy_tags": {"hidden": hidden}, **(settings or {})}
        config = Config.parse(YamlFile(Path("governance.yaml"), data, {}))
        declared = read_source(config.sources[0], config)
        self.tables = {table.ref.name: table for table in declared.tables}
        self.findings = declared.findings
        self.scripts = declared.scripts
        self.codes = [finding.code.name for finding in declared.findings]

    def __getitem__(self, name):
        return self.tables[name]


def example(name):
    return json.loads((EXAMPLES / name).read_text())


def _paths(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from _paths(child, (*path, key))


_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2) | st.text("a.`(/*\x00 ", max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["name", "hidden", "type"]), inner),
    max_leaves=3,
)


def damaged(document):
    """The document with any one value replaced by any other."""
    paths = list(_paths(document))

    def put(path, value):
        parent = result = copy.copy(document)
        for key in path[:-1]:
            parent[key] = copy.copy(parent[key])
            parent = parent[key]
        parent[path[-1]] = value
        return result

    return st.builds(put, st.sampled_from(paths), _VALUES)
