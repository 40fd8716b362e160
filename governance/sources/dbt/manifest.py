"""The nodes of a manifest that are, or stand for, tables, and the links between them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from governance.model import BIGQUERY, TableRef
from governance.reach import reachable
from governance.sources.artifacts import MANIFEST, WrongFile, require_kind
from governance.sources.dbt.node import DbtNode, depends_on
from governance.sources.json_fields import Json, is_information_schema, mapping, named_objects, objects, platform, text
from governance.sources.protection import listed
from governance.sql.text import mentions_functions

SCHEMA_VERSIONS = ("v11", "v12", "v20")
"""Some releases of dbt Fusion label v12's shape v20."""

_TABLE_ROLES = ("model", "seed", "snapshot", "source")
_NODE_SECTIONS = {"nodes": "", "sources": "source", "functions": "function"}
_SEMANTIC_SECTIONS = ("saved_queries", "metrics", "semantic_models")
_STORE_NOTHING = ("analysis", "unit_test", "metric", "semantic_model", "exposure", "doc", "group", "macro", "fixture")
"""dbt never runs an analysis, and a unit test reads only its fixtures."""
_SECTIONS = frozenset(
    {*_NODE_SECTIONS, *_SEMANTIC_SECTIONS, "disabled", "metadata", "macros", "docs", "exposures", "unit_tests"}
    | {"groups", "selectors", "parent_map", "child_map", "group_map"}
)

_CALL = re.compile(r"\b(ref|source)\s*\(([^()]*)\)")
_ARGUMENT = re.compile(r"""\s*(?:(\w+)\s*=\s*)?['"]?(.*?)['"]?\s*""", re.S)


class Manifest:
    def __init__(self, data: Any) -> None:
        _check_schema(data)
        metadata = mapping(data, "metadata")
        self.platform = platform(metadata, "adapter_type")
        self.project = text(metadata, "project_name")
        self.groups = {text(group, "name"): group for group in named_objects(data, "groups").values()}
        self.version = text(metadata, "dbt_version")
        self.macros = named_objects(data, "macros")
        self.nodes: dict[str, DbtNode] = {}
        self.disabled: list[DbtNode] = []
        """Models, seeds, snapshots and sources."""
        self.passed_over: list[DbtNode] = []
        """Those of these kinds that stand for no table, such as a source in INFORMATION_SCHEMA."""
        self.tests: list[DbtNode] = []
        self.functions: list[DbtNode] = []
        self.run_hooks: list[DbtNode] = []
        """on-run-start and on-run-end."""
        self.saved_queries = list(named_objects(data, "saved_queries").values())
        self.unknown: list[tuple[str, Any]] = [item for item in data.items() if item[0] not in _SECTIONS]
        """Sections and kinds of node, by name."""
        self._semantic = {key: each for name in _SEMANTIC_SECTIONS for key, each in named_objects(data, name).items()}
        self._by_name: dict[tuple[str, str], list[DbtNode]] = {}
        self._inputs: dict[DbtNode, tuple[DbtNode, ...]] = {}
        self.by_ref: dict[TableRef, DbtNode] = {}
        for section, role in _NODE_SECTIONS.items():
            for unique_id, node in named_objects(data, section).items():
                self._add(unique_id, role, node, mapping(node, "config"))
        disabled = mapping(data, "disabled")
        for unique_id in disabled:
            for number, node in enumerate(objects(disabled, unique_id)):  # Several can have one id.
                self._add(f"{unique_id}#{number}", "", node, {**mapping(node, "config"), "enabled": False})

    def _add(self, unique_id: str, role: str, data: Json, config: Json) -> None:
        role = role or text(data, "resource_type") or unique_id.partition(".")[0]
        name = text(data, "identifier" if role == "source" else "alias") or text(data, "name")
        ref = TableRef(text(data, "database").strip('`"'), text(data, "schema").strip('`"'), name.strip('`"'))
        node = DbtNode(unique_id, role, ref, data, config)
        if role in _TABLE_ROLES:
            self._add_table(node)
        elif role == "test":
            self.tests.append(node)
        elif role == "saved_query":
            self.saved_queries.append(data)
        elif not node.enabled or role in _STORE_NOTHING:
            return
        elif role == "function":
            self.functions.append(node)
        elif role == "operation":
            self.run_hooks.append(node)
        else:
            self.unknown.append((role, data))

    def _add_table(self, node: DbtNode) -> None:
        ref, data = node.ref, node.data
        if not (ref.name and ref.dataset and (ref.project or self.platform != BIGQUERY)):
            if node.enabled or data.get("columns"):
                raise WrongFile(f"is damaged: {node.id} has no database, schema or name")
            self.passed_over.append(node)
            return
        if is_information_schema(ref):
            self.passed_over.append(node)
            return
        # A model of another project in a mesh is only read here, like a source.
        if data.get("original_file_path") == "":
            node = replace(node, role="source")
        if node.enabled:
            self.nodes[node.id] = node
            self.by_ref.setdefault(ref, node)
        else:
            self.disabled.append(node)
        self._by_name.setdefault((text(data, "source_name"), text(data, "name")), []).append(node)

    @property
    def runnable(self) -> list[DbtNode]:
        """All that dbt can select."""
        return [*self.nodes.values(), *self.tests, *self.functions, *self.run_hooks]

    def supply_sql(self, supplied: Mapping[DbtNode, str]) -> None:
        """For the nodes that dbt has not compiled. It must come before any SQL is asked for."""
        for node, sql in supplied.items():
            if sql and isinstance(node.data, dict):
                node.data["compiled_code"] = sql

    @cached_property
    def routines(self) -> tuple[str, ...]:
        """The SQL that defines persistent functions: run hooks, and from dbt 1.11 its own `functions`."""
        hooks = (hook.query for hook in self.run_hooks)
        in_sql = (each for each in self.functions if each.query and text(each.data, "language") in ("", "sql"))
        return *filter(mentions_functions, hooks), *map(_definition, in_sql)

    @cached_property
    def target(self) -> dict[str, str]:
        """The profile's project and dataset are not in the manifest, but nodes that set none of their own get them."""
        built = [node for node in (*self.nodes.values(), *self.run_hooks) if node.role != "source"]
        tests = [test for test in self.tests if test.ref.project]  # They have a dataset of their own.
        target: dict[str, str] = {}
        for part, names, nodes in ((0, ("database", "project"), built + tests), (1, ("schema", "dataset"), built)):
            keys = (*names, *(f"target_{name}" for name in names))
            values = {node.ref[part] for node in nodes if not any(map(node.config.get, keys))}
            naming = text(self.macros.get(f"macro.{self.project}.generate_{names[0]}_name", {}), "macro_sql")
            follows_target = not naming or any(f"target.{name}" in naming for name in names)
            if len(values) == 1 and follows_target:
                target |= dict.fromkeys(names, values.pop())
        return target

    def job_home(self, node: DbtNode) -> TableRef:
        """What completes the partial names in its SQL. dbt runs every job in the target's project."""
        return node.ref._replace(project=self.target.get("project", node.ref.project))

    @cached_property
    def left_behind(self) -> list[DbtNode]:
        """The disabled and the ephemeral nodes that may still have a table, which no other node builds."""
        built = {node.ref for node in self.nodes.values() if node.role != "source" and not node.ephemeral}
        disabled = [node for node in self.disabled if not node.ephemeral and node.ref not in built]
        if self.platform != BIGQUERY:
            return disabled
        ephemeral = (node for node in (*self.nodes.values(), *self.disabled) if node.ephemeral)
        return [*disabled, *(node for node in ephemeral if node.ref not in self.with_tables)]

    @cached_property
    def with_tables(self) -> set[TableRef]:
        """Those that an enabled node builds or reads."""
        return {node.ref for node in self.nodes.values() if not node.ephemeral}

    def home(self, name: str) -> TableRef:
        """A name for a waiver to match, for something that has no table."""
        first = min((node.ref for node in self.nodes.values()), default=TableRef("dbt", "dbt", ""))
        return TableRef(self.target.get("project", first.project), self.target.get("dataset", first.dataset), name)

    def tables_behind(self, saved_query: Json) -> list[TableRef]:
        """Those of its metrics, and of the semantic models that it can join through the entities that it names."""
        words = set(re.findall(r"[a-z0-9]+(?:_[a-z0-9]+)*", str(saved_query.get("query_params")).lower()))
        starts = [*depends_on(saved_query, "nodes")]
        for key, each in self._semantic.items():
            entities = (text(each, "primary_entity"), *(text(entity, "name") for entity in objects(each, "entities")))
            if not words.isdisjoint(map(str.lower, entities)):
                starts.append(key)
        found = set(reachable(starts, lambda key: depends_on(self._semantic.get(key, {}), "nodes")))
        return [self.nodes[key].ref for key in found & self.nodes.keys()]

    def with_called(self, macro: str) -> list[str]:
        """The macro, and all that dbt records as called by it."""
        return reachable([macro], lambda each: depends_on(self.macros.get(each, {}), "macros"))

    def upstreams(self, node: DbtNode) -> list[DbtNode]:
        """The tables that it reads, through any ephemeral models."""
        return [parent for parent in self.inputs(node) if not parent.ephemeral]

    def upstream_refs(self, node: DbtNode) -> list[TableRef]:
        return [parent.ref for parent in self.upstreams(node)]

    def with_inlined(self, node: DbtNode) -> list[DbtNode]:
        """The node, and the ephemeral models that are compiled into its query."""
        return [node, *(parent for parent in self.inputs(node) if parent.ephemeral)]

    def inputs(self, node: DbtNode) -> tuple[DbtNode, ...]:
        """The ephemeral models that are compiled into its query, and the tables that they or it read."""
        if node not in self._inputs:
            found = reachable(self._parents(node), lambda parent: self._parents(parent) if parent.ephemeral else ())
            self._inputs[node] = tuple(sorted(found, key=lambda parent: parent.ref))
        return self._inputs[node]

    def _parents(self, node: DbtNode) -> Iterator[DbtNode]:
        found = list(map(self.nodes.get, depends_on(node.data, "nodes")))
        if not node.enabled:  # dbt leaves its references unresolved.
            for ref in objects(node.data, "refs"):
                names = [text(ref, key) for key in ("package", "name") if ref.get(key)]
                found.append(self.find("ref", names, ref.get("version"), node.package))
            sources = (each for each in listed(node.data.get("sources")) if isinstance(each, list))
            found += (self.find("source", list(map(str, each)), None, node.package) for each in sources)
        return filter(None, found)

    def resolve(self, expression: str, package: str) -> DbtNode | None:
        """The enabled node that the ref() or source() call in this text names."""
        call = _CALL.search(expression)
        if not call:
            return None
        function, written = call.groups()
        arguments = [found.groups() for found in map(_ARGUMENT.fullmatch, written.split(",")) if found and found[2]]
        names = [value for keyword, value in arguments if keyword not in ("v", "version")]
        version = next((value for keyword, value in arguments if keyword in ("v", "version")), None)
        node = self.find(function, names, version, package)
        return node if node and node.enabled else None

    def named(self, source: str, name: str) -> list[DbtNode]:
        """Of any package and version, enabled or not. `source` is empty for what ref() gives."""
        return self._by_name.get((source, name), [])

    def find(self, function: str, names: Sequence[str], version: object, package: str) -> DbtNode | None:
        """The node that ref() or source() gives for these arguments."""
        if not names:
            return None
        source_name = names[0] if function == "source" else ""
        candidates = self.named(source_name, names[-1])
        if function == "ref" and len(names) > 1:
            candidates = [node for node in candidates if node.package == names[0]]
        candidates = [node for node in candidates if node.is_version(version)]
        return min(candidates, key=lambda node: (not node.enabled, node.package != package), default=None)


def _definition(function: DbtNode) -> str:
    arguments = ", ".join(f"{text(argument, 'name')} ANY TYPE" for argument in objects(function.data, "arguments"))
    return f"CREATE FUNCTION `{function.ref}`({arguments}) AS (\n{function.query}\n)"


def _check_schema(data: Any) -> None:
    require_kind(data, MANIFEST, "a dbt manifest")
    metadata = mapping(data, "metadata")
    schema = text(metadata, "dbt_schema_version").rpartition("/")[2].removesuffix(".json")
    if schema and schema not in SCHEMA_VERSIONS:
        known = ", ".join(SCHEMA_VERSIONS)
        writer = text(metadata, "dbt_version") or "of an unknown version"
        raise WrongFile(f"has manifest schema {schema}, from dbt {writer}, but only {known} can be read")
    if not isinstance(data.get("nodes", data.get("sources")), dict):
        raise WrongFile('is damaged: it has no "nodes"')
