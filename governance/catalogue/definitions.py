"""Tags, terms, domains, ownership types and structured properties, which are created only where they are absent."""

from collections.abc import Collection, Mapping

from governance.catalogue import facts
from governance.catalogue.aspects import STAMP
from governance.catalogue.proposals import Json, Proposal, create
from governance.catalogue.urns import id_of, type_of, urn
from governance.config.datahub import DataHubSettings
from governance.config.definitions import EntityDefinition, PropertyDefinition

ASPECTS = {
    "tag": "tagProperties",
    "ownershipType": "ownershipTypeInfo",
    "domain": "domainProperties",
    "glossaryTerm": "glossaryTermInfo",
    "structuredProperty": "propertyDefinition",
}
_MAY_HOLD_PROPERTIES = ("dataset", "container", "schemaField")


def configured(settings: DataHubSettings) -> dict[str, EntityDefinition]:
    """By URN."""
    define = settings.define
    sections: dict[str, Mapping[str, EntityDefinition]] = {
        "tag": define.tags,
        "ownershipType": define.ownership_types,
        "domain": define.domains,
        "glossaryTerm": define.terms,
        "structuredProperty": define.structured_properties,
    }
    return {urn(kind, key): each for kind, section in sections.items() for key, each in section.items()}


def implied_by(wanted: Collection[facts.Fact]) -> set[str]:
    """Tags and ownership types need no settings, and DataHub cannot search for or name one until it exists."""
    tags = {fact.name for fact in wanted if fact.kind in (facts.TAG, facts.FIELD_TAG)}
    custom = {fact.on for fact in wanted if fact.kind == facts.OWNER and fact.on.startswith("urn:")}
    return tags | custom


def creating(entity: str, definition: EntityDefinition | None, settings: DataHubSettings) -> Proposal:
    definition = definition or EntityDefinition(description=settings.tag_descriptions.get(id_of(entity)))
    return create(entity, ASPECTS[type_of(entity)], aspect_for(entity, definition))


def aspect_for(entity: str, definition: EntityDefinition) -> Json:
    name = definition.name or id_of(entity)
    described = {"description": definition.description} if definition.description else {}
    if isinstance(definition, PropertyDefinition):
        return {"qualifiedName": id_of(entity), "displayName": name, **described, **_property_settings(definition)}
    if type_of(entity) == "glossaryTerm":
        return {"name": name, "definition": definition.description or "", "termSource": "INTERNAL"}
    stamps = {"created": STAMP, "lastModified": STAMP} if type_of(entity) == "ownershipType" else {}
    return {"name": name, **described, **stamps}


def _property_settings(definition: PropertyDefinition) -> Json:
    settings: Json = {
        "valueType": f"urn:li:dataType:datahub.{definition.type}",
        "cardinality": "MULTIPLE" if definition.multiple else "SINGLE",
        "entityTypes": [f"urn:li:entityType:datahub.{each}" for each in _MAY_HOLD_PROPERTIES],
    }
    key = "double" if definition.type == "number" else "string"
    allowed = [{"value": {key: value}} for value in definition.allowed]
    return settings | {"allowedValues": allowed} if allowed else settings
