"""The nodes of a manifest that are, or stand for, tables, and the links between them."""

import posixpath
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from governance.model import BIGQUERY, TableRef
from governance.sources.artifacts import (
    MANIFEST,
    Json,
    WrongFile,
    is_information_schema,
    mapping,
    named_objects,
    objects,
    platform,
    recognise,
    text,
    texts,
)
from governance.sql.text import mentions_functions, template_copies_data

SCHEMA_VERSIONS = ("v11", "v12")

_CALL = re.compile(r"\b(ref|source)\s*\(([^()]*)\)")
_ARGUMENT = re.compile(r"""\s*(?:(\w+)\s*=\s*)?['"]?(.*?)['"]?\s*""", re.S)


@dataclass(frozen=True, slots=True)
class DbtNode:
    id: str
    role: str
    ref: TableRef
    data: Json
    config: Json

    @property
    def ephemeral(self) -> bool:
        return self.config.get("materialized") == "ephemeral"

    @property
    def folder(self) -> str | None:
        if self.role == "source":
            return "/".join(texts(self.data, "fqn")[1:-2]) or None
        return posixpath.dirname(text(self.data, "path").replace("\\", "/")) or None


class Manifest:
    def __init__(self, data: Any) -> None:
        _check_schema(data)
        metadata = mapping(data, "metadata")
        self.platform = platform(metadata, "adapter_type")
        self.project = text(metadata, "project_name")
        self.groups = {text(group, "name"): group for group in named_objects(data, "groups").values()}
        self._functions = list(named_objects(data, "functions").values())
        self._macros = named_objects(data, "macros")
        self.nodes: dict[str, DbtNode] = {}
        self.tests: list[Json] = []
        self.run_hooks: list[Json] = []
        """on-run-start and on-run-end."""
        self._by_name: dict[tuple[str, str], list[DbtNode]] = {}
        self.by_ref: dict[TableRef, DbtNode] = {}
        for section in ("nodes", "sources"):
            for unique_id, node in named_objects(data, section).items():
                self._add(unique_id, node)

    def _add(self, unique_id: str, data: Json) -> None:
        role = text(data, "resource_type") or unique_id.partition(".")[0]
        config = mapping(data, "config")
        if config.get("enabled") is False:
            return
        if role == "test":
            self.tests.append(data)
        if role == "operation":
            self.run_hooks.append(data)
        if role not in ("model", "seed", "snapshot", "source"):
            return
        name = text(data, "identifier" if role == "source" else "alias") or text(data, "name")
        ref = TableRef(*(part.strip('`"') for part in (text(data, "database"), text(data, "schema"), name)))
        if not (ref.name and ref.dataset and (ref.project or self.platform != BIGQUERY)):
            raise WrongFile(f"is damaged: {unique_id} has no database, schema or name")
        if is_information_schema(ref):
            return
        # A model of another project in a mesh is only read here, like a source.
        is_external = data.get("original_file_path") == ""
        node = self.nodes[unique_id] = DbtNode(unique_id, "source" if is_external else role, ref, data, config)
        self.by_ref.setdefault(ref, node)
        self._by_name.setdefault((text(data, "source_name"), text(data, "name")), []).append(node)

    @cached_property
    def routines(self) -> tuple[str, ...]:
        """The SQL that defines persistent functions: run hooks, and from dbt 1.11 its own `functions`."""
        hooks = (text(hook, "compiled_code") for hook in self.run_hooks)
        in_sql = (each for each in self._functions if each.get("compiled_code") and each.get("language") != "python")
        return *filter(mentions_functions, hooks), *map(_definition, in_sql)

    @cached_property
    def copying_macros(self) -> frozenset[str]:
        """The names of the macros that fill a table from a query, by themselves or through others."""
        found = {key for key, macro in self._macros.items() if template_copies_data(text(macro, "macro_sql"))}
        callers: dict[str, list[str]] = {}
        for key, macro in self._macros.items():
            for called in texts(mapping(macro, "depends_on"), "macros"):
                callers.setdefault(called, []).append(key)
        pending = list(found)
        while pending:
            new = set(callers.get(pending.pop(), ())) - found
            found |= new
            pending += new
        return frozenset(key.rpartition(".")[2] for key in found)

    def upstreams(self, node: DbtNode) -> list[DbtNode]:
        """The tables that it reads, through any ephemeral models."""
        return [parent for parent in self.inputs(node) if not parent.ephemeral]

    def inputs(self, node: DbtNode) -> list[DbtNode]:
        """The ephemeral models that are compiled into its query, and the tables that they or it read."""
        found: dict[str, DbtNode] = {}
        pending = [node]
        while pending:
            for parent_id in texts(mapping(pending.pop().data, "depends_on"), "nodes"):
                parent = self.nodes.get(parent_id)
                if parent and parent_id not in found:
                    found[parent_id] = parent
                    if parent.ephemeral:
                        pending.append(parent)
        return sorted(found.values(), key=lambda parent: parent.ref)

    def resolve(self, expression: str, package: str) -> DbtNode | None:
        """The node that the ref() or source() call in this text names."""
        call = _CALL.search(expression)
        if not call:
            return None
        arguments = [found.groups() for found in map(_ARGUMENT.fullmatch, call[2].split(",")) if found and found[2]]
        names = [value for keyword, value in arguments if keyword not in ("v", "version")]
        version = next((value for keyword, value in arguments if keyword in ("v", "version")), None)
        if not names:
            return None
        candidates = self._by_name.get((names[0] if call[1] == "source" else "", names[-1]), [])
        if call[1] == "ref" and len(names) > 1:
            candidates = [node for node in candidates if node.data.get("package_name") == names[0]]
        candidates = [
            node
            for node in candidates
            if str(node.data.get("version")) == (version or str(node.data.get("latest_version")))
        ]
        return min(candidates, key=lambda node: node.data.get("package_name") != package, default=None)


def _definition(function: Json) -> str:
    name = ".".join(text(function, key) for key in ("database", "schema", "alias"))
    arguments = ", ".join(f"{text(argument, 'name')} ANY TYPE" for argument in objects(function, "arguments"))
    return f"CREATE FUNCTION `{name}`({arguments}) AS (\n{text(function, 'compiled_code')}\n)"


def _check_schema(data: Any) -> None:
    kind = recognise(data)
    if kind != MANIFEST:
        raise WrongFile(f"is {kind}, not a dbt manifest" if kind else "is not a dbt manifest")
    metadata = mapping(data, "metadata")
    schema = text(metadata, "dbt_schema_version").rpartition("/")[2].removesuffix(".json")
    if schema and schema not in SCHEMA_VERSIONS:
        known = " and ".join(SCHEMA_VERSIONS)
        writer = text(metadata, "dbt_version") or "of an unknown version"
        raise WrongFile(f"has manifest schema {schema}, from dbt {writer}, but only {known} can be read")
    if not isinstance(data.get("nodes", data.get("sources")), dict):
        raise WrongFile('is damaged: it has no "nodes"')
