"""Facts in DataHub's aspects: reading them out, and writing changes as a whole aspect or as a patch."""

import json
from collections.abc import Iterator, Mapping
from copy import deepcopy
from datetime import datetime
from typing import Any, NamedTuple

from governance.catalogue import facts
from governance.catalogue.facts import Fact, Facts
from governance.catalogue.proposals import Json
from governance.catalogue.urns import type_of
from governance.config.meta_mapping import SYSTEM_TYPE

Edits = dict[Fact, str | None]
"""A fact's new value, or None to remove it."""

STAMP = {"time": 0, "actor": "urn:li:corpuser:__datahub_system"}
FIELDS = "editableSchemaMetadata"
LINEAGE = "upstreamLineage"

_FIELD_LIST = "editableSchemaFieldInfo"
_EDGES = "fineGrainedLineages"
_CERTAIN = {"confidenceScore": 1.0}
_NOT_DEPRECATED = {"deprecated": False, "note": "", "actor": STAMP["actor"]}
_SOURCE = "attribution␟source"


class _List(NamedTuple):
    """Where a kind of fact is an item of a list."""

    aspect: str
    field: str
    key: str
    patch_keys: tuple[str, ...] = ()


_LISTS = {
    facts.TAG: _List("globalTags", "tags", "tag", (_SOURCE, "tag")),
    facts.TERM: _List("glossaryTerms", "terms", "urn", ("urn", _SOURCE)),
    facts.OWNER: _List("ownership", "owners", "owner", ("owner", "type", "typeUrn", _SOURCE)),
    facts.STRUCTURED: _List("structuredProperties", "properties", "propertyUrn", ("propertyUrn", _SOURCE)),
    facts.LINK: _List("institutionalMemory", "elements", "url"),
    facts.UPSTREAM: _List(LINEAGE, "upstreams", "dataset"),
}
_ON_FIELD = {on_field: kind for kind, on_field in facts.ON_FIELD.items()}
_ASPECTS = {
    **{kind: place.aspect for kind, place in _LISTS.items()},
    facts.DOMAIN: "domains",
    facts.DEPRECATION: "deprecation",
    facts.FIELD_UPSTREAM: LINEAGE,
    **dict.fromkeys((*_ON_FIELD, facts.FIELD_DESCRIPTION), FIELDS),
}
_SHARED = ("globalTags", "glossaryTerms", "ownership", "structuredProperties", "institutionalMemory", "domains")
WRITTEN = {
    "dataset": (*_SHARED, "datasetProperties", FIELDS, LINEAGE, "container", "deprecation"),
    "container": (*_SHARED, "containerProperties", "container", "subTypes", "dataPlatformInstance"),
    "schemaField": ("structuredProperties",),
}
"""The aspects that we may write, by entity type. A schema is never among them."""


def aspect_of(fact: Fact, entity: str) -> str:
    return _ASPECTS.get(fact.kind) or f"{type_of(entity)}Properties"


def deprecation(date: datetime) -> str:
    """The value of a deprecation's fact, which is its whole aspect."""
    aspect = {"deprecated": True, "decommissionTime": int(date.timestamp() * 1000), "actor": STAMP["actor"]}
    return json.dumps({**aspect, "note": f"The pipeline deprecates it from {date:%Y-%m-%d}."}, sort_keys=True)


def owner_type(spelt: str) -> str:
    """The UI spells a built-in type as a URN. It is the same owner, and adding ours would show it twice."""
    return spelt.removeprefix(SYSTEM_TYPE).upper() if spelt.startswith(SYSTEM_TYPE) else spelt


def read_facts(aspects: Mapping[str, Json]) -> Facts:
    found = {fact: value for kind in _LISTS for fact, value in _listed(kind, aspects)}
    properties = aspects.get("datasetProperties") or aspects.get("containerProperties") or {}
    found |= {Fact(facts.PROPERTY, key): value for key, value in properties.get("customProperties", {}).items()}
    if properties.get("description"):
        found[Fact(facts.DESCRIPTION)] = properties["description"]
    found |= {Fact(facts.DOMAIN, domain): "" for domain in aspects.get("domains", {}).get("domains", ())}
    if aspects.get("deprecation", _NOT_DEPRECATED) != _NOT_DEPRECATED:
        found[Fact(facts.DEPRECATION)] = json.dumps(aspects["deprecation"], sort_keys=True)
    for field in aspects.get(FIELDS, {}).get(_FIELD_LIST, ()):
        path = field["fieldPath"]
        for on_field, kind in _ON_FIELD.items():
            if _LISTS[kind].aspect in field:
                found |= {Fact(on_field, fact.name, path): "" for fact, _ in _listed(kind, field)}
        if field.get("description"):
            found[Fact(facts.FIELD_DESCRIPTION, on=path)] = field["description"]
    for edge in aspects.get(LINEAGE, {}).get(_EDGES, ()):
        for downstream in edge.get("downstreams", ()):
            for upstream in edge.get("upstreams", ()):
                found[Fact(facts.FIELD_UPSTREAM, upstream, downstream)] = ""
    return found


def edited(current: Json, edits: Edits) -> Json:
    """The aspect with these edits, and with all else that it holds, known to us or not."""
    aspect = deepcopy(current)
    fields = {field["fieldPath"]: field for field in aspect.get(_FIELD_LIST, ())}
    edges: dict[tuple[str, ...], list[Json]] = {}
    for edge in aspect.get(_EDGES, ()):
        if "query" not in edge:  # One with a query is another source's.
            edges.setdefault(tuple(edge.get("downstreams", ())), []).append(edge)
    for fact, value in edits.items():
        if fact.kind in _LISTS:
            _edit_list(aspect, fact, value)
        elif fact.kind == facts.PROPERTY:
            _put(aspect.setdefault("customProperties", {}), fact.name, value)
        elif fact.kind == facts.DESCRIPTION:
            _put(aspect, "description", value)
        elif fact.kind == facts.DEPRECATION:
            aspect = json.loads(value) if value else dict(_NOT_DEPRECATED)
        elif fact.kind == facts.DOMAIN:
            _edit_domains(aspect, fact.name, value)
        elif fact.kind == facts.FIELD_UPSTREAM:
            _edit_field_lineage(aspect, edges.setdefault((fact.on,), []), fact, value)
        else:
            if fact.on not in fields:
                fields[fact.on] = {"fieldPath": fact.on}
                aspect.setdefault(_FIELD_LIST, []).append(fields[fact.on])
            _edit_field(fields[fact.on], fact, value)
    return aspect


def as_patch(edits: Edits) -> Json | list[Json]:
    """Edits to one aspect, as the SDK's patch builder would write them."""
    operations: list[Json] = []
    keys: dict[str, tuple[str, ...]] = {}
    named_fields: set[str] = set()
    for fact, value in edits.items():
        item: Any
        if fact.kind in _LISTS:
            place = _LISTS[fact.kind]
            item = _item(fact, value or "")
            path = [place.field, *(item.get(key, "") for key in place.patch_keys or [place.key])]
            keys = {place.field: place.patch_keys} if place.patch_keys else {}
        elif fact.kind in _ON_FIELD:
            kind = _ON_FIELD[fact.kind]
            if fact.on not in named_fields:
                # Without this, older servers answer 422 for a column that has no entry yet.
                named_fields.add(fact.on)
                operations.append(_operation("add", [_FIELD_LIST, fact.on, "fieldPath"], fact.on))
            item = _item(Fact(kind, fact.name), "")
            path = [_FIELD_LIST, fact.on, _LISTS[kind].aspect, _LISTS[kind].field, fact.name]
        elif fact.kind == facts.FIELD_UPSTREAM:
            item, path = _CERTAIN, [_EDGES, "NONE", fact.on, "NONE", fact.name]
        elif fact.kind == facts.PROPERTY:
            item, path = value, ["customProperties", fact.name]
        else:
            item, path = value, ["description"]
        operations.append(_operation("remove", path, {}) if value is None else _operation("add", path, item))
    return {"arrayPrimaryKeys": keys, "patch": operations} if keys else operations


def _operation(op: str, path: list[str], value: Any) -> Json:
    pointer = "/".join(path)
    needs_escaping = "~" in pointer or pointer.count("/") >= len(path)
    if needs_escaping:
        pointer = "/".join(part.replace("~", "~0").replace("/", "~1") for part in path)
    return {"op": op, "path": f"/{pointer}", "value": value}


def _listed(kind: str, aspects: Mapping[str, Json]) -> Iterator[tuple[Fact, str]]:
    place = _LISTS[kind]
    for item in aspects.get(place.aspect, {}).get(place.field, ()):
        if kind == facts.OWNER:
            yield _owner(item), ""
        elif kind == facts.STRUCTURED:
            yield Fact(kind, item[place.key]), json.dumps(item["values"])
        elif kind == facts.LINK:
            yield Fact(kind, item[place.key]), item["description"]
        else:
            yield Fact(kind, item[place.key]), ""


def _owner(item: Json) -> Fact:
    return Fact(facts.OWNER, item["owner"], owner_type(item.get("typeUrn") or item["type"]))


def _item(fact: Fact, value: str) -> Json:
    item: Json = {_LISTS[fact.kind].key: fact.name}
    match fact.kind:
        case facts.OWNER if fact.on.startswith("urn:"):
            item |= {"type": "CUSTOM", "typeUrn": fact.on}
        case facts.OWNER:
            item["type"] = fact.on
        case facts.STRUCTURED:
            item["values"] = json.loads(value or "[]")
        case facts.LINK:
            item |= {"description": value, "createStamp": STAMP}
        case facts.UPSTREAM:
            item |= {"type": "TRANSFORMED", "auditStamp": STAMP}
    return item


def _edit_list(aspect: Json, fact: Fact, value: str | None) -> None:
    place, ours = _LISTS[fact.kind], _item(fact, value or "")

    def is_ours(item: Json) -> bool:
        is_same = _owner(item) == fact if fact.kind == facts.OWNER else item.get(place.key) == fact.name
        # A copy that another source has put its name to has an attribution, and stays.
        return is_same and not item.get("attribution")

    others = [item for item in aspect.get(place.field, ()) if not is_ours(item)]
    aspect[place.field] = others if value is None else [*others, ours]
    if fact.kind == facts.TERM:
        aspect.setdefault("auditStamp", STAMP)


def _edit_field(field: Json, fact: Fact, value: str | None) -> None:
    if fact.kind in _ON_FIELD:
        kind = _ON_FIELD[fact.kind]
        _edit_list(field.setdefault(_LISTS[kind].aspect, {}), Fact(kind, fact.name), value)
    else:
        _put(field, "description", value)


def _edit_domains(aspect: Json, domain: str, value: str | None) -> None:
    domains = [each for each in aspect.get("domains", ()) if each != domain]
    aspect["domains"] = domains if value is None else [*domains, domain]
    if "domainAssociations" in aspect:
        others = [each for each in aspect["domainAssociations"] if each["domain"] != domain]
        aspect["domainAssociations"] = others if value is None else [*others, {"domain": domain}]


def _edit_field_lineage(aspect: Json, edges: list[Json], fact: Fact, value: str | None) -> None:
    """The edges are those of the aspect that lead to this fact's column."""
    aspect.setdefault("upstreams", [])
    if value is None:
        for edge in [edge for edge in edges if fact.name in edge.get("upstreams", ())]:
            edge["upstreams"].remove(fact.name)
            if not edge["upstreams"]:
                aspect[_EDGES].remove(edge)
                edges.remove(edge)
        return
    if not edges:
        edges.append({"upstreamType": "FIELD_SET", "downstreamType": "FIELD", "downstreams": [fact.on]})
        aspect.setdefault(_EDGES, []).append(edges[0])
    edges[0].setdefault("upstreams", []).append(fact.name)


def _put(mapping: Json, key: str, value: str | None) -> None:
    if value is None:
        mapping.pop(key, None)
    else:
        mapping[key] = value
