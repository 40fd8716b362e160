"""Patches as DataHub's server applies them: keyed arrays become maps, the operations run, and they become arrays."""

from copy import deepcopy
from typing import Any

from governance.sandbox.protocol import Json

_AUDIT_STAMP = {"time": 0, "actor": "urn:li:corpuser:__datahub_system"}
# The server's own keys, for a patch that names none.
_KEYS = {
    "globalTags": {"tags": ["tag"]},
    "glossaryTerms": {"terms": ["urn"]},
    "ownership": {"owners": ["owner", "type"]},
    "structuredProperties": {"properties": ["propertyUrn"]},
    "upstreamLineage": {"upstreams": ["dataset"]},
    "editableSchemaMetadata": {"editableSchemaFieldInfo": ["fieldPath"]},
    "datasetProperties": {},
    "status": {},
}
_ON_FIELDS = ("globalTags", "glossaryTerms")
_EDGES = "fineGrainedLineages"


class BadPatch(Exception):
    pass


def apply_patch(name: str, current: Json | None, patch: Any, version: tuple[int, ...]) -> Json:
    """An old server has the faults that DataHub fixed in pull requests 17449 and 18334."""
    generic = isinstance(patch, dict)
    if not generic and name not in _KEYS:
        raise BadPatch(f"There is no patch template for {name}")
    keys = patch["arrayPrimaryKeys"] if generic else _KEYS[name]
    document = _to_maps(deepcopy(current or {}), keys)
    for operation in patch["patch"] if generic else patch:
        *parents, last = (part.replace("~1", "/").replace("~0", "~") for part in operation["path"].split("/")[1:])
        if version < (1, 6) and not last:
            raise BadPatch("jakarta.json.JsonException: contains no mapping for the name")
        node = _descend(document, parents)
        if operation["op"] == "remove":
            node.pop(last, None)
        else:
            node[last] = operation["value"]
    for path, field in document.get("editableSchemaFieldInfo", {}).items():
        if version < (1, 7) and "fieldPath" not in field:
            raise BadPatch("fieldPath is required")
        field["fieldPath"] = path
    return _to_arrays(document, keys)


def _to_maps(document: Json, keys: Json) -> Json:
    for array, fields in keys.items():
        tree: Json = {}
        for item in document.get(array, ()):
            item |= {name: _to_maps(item[name], _KEYS[name]) for name in _ON_FIELDS if name in item}
            *parents, last = (_key(item, field) for field in fields)
            _descend(tree, parents)[last] = item
        document[array] = tree
    if _EDGES in document:
        tree = {}
        for edge in document[_EDGES]:
            if len(edge["downstreams"]) != 1:
                raise BadPatch("Patching not supported on fine grained lineages with not exactly one downstream")
            steps = [edge.get("transformOperation", "NONE"), edge["downstreams"][0], edge.get("query", "NONE")]
            for upstream in edge["upstreams"]:
                _descend(tree, steps)[upstream] = {}
        document[_EDGES] = tree
    return document


def _to_arrays(document: Json, keys: Json) -> Json:
    for array, fields in keys.items():
        items = [document.get(array, {})]
        for _ in fields:
            items = [child for item in items for child in item.values()]
        for item in items:
            item |= {name: _to_arrays(item[name], _KEYS[name]) for name in _ON_FIELDS if name in item}
        document[array] = items
    if "terms" in keys:
        document.setdefault("auditStamp", _AUDIT_STAMP)
    if _EDGES in document:
        document[_EDGES] = [
            {"upstreamType": "FIELD_SET", "upstreams": list(upstreams), "transformOperation": operation}
            | {"downstreamType": "FIELD", "downstreams": [downstream]}
            | ({} if query == "NONE" else {"query": query})
            for operation, downstreams in document[_EDGES].items()
            for downstream, queries in downstreams.items()
            for query, upstreams in queries.items()
            if upstreams
        ]
    return document


def _key(item: Any, field: str) -> str:
    for step in field.split("␟"):
        item = (item or {}).get(step)
    return item or ""


def _descend(tree: Json, steps: list[str]) -> Json:
    """The map at this path, which is made if it is missing."""
    for step in steps:
        tree = tree.setdefault(step, {})
    return tree
