"""What DataHub's server checks in a proposal, and what it adds to one."""

from collections.abc import Callable
from datetime import date
from typing import Any, NamedTuple
from urllib.parse import quote_plus

from governance.sandbox.protocol import Json

Read = Callable[[str, str], Json]

EDITOR_MAY_EDIT = frozenset({"dataset", "container", "tag", "domain", "glossaryTerm"})
_MAX_URN_BYTES = 512
_MAX_VALUE_BYTES = 32_766


class Invalid(Exception):
    """A validator refuses the proposal."""


class Write(NamedTuple):
    urn: str
    aspect: str
    change: str
    value: Any
    headers: Json

    @property
    def key(self) -> tuple[str, str]:
        return self.urn, self.aspect

    @property
    def entity_type(self) -> str:
        return self.urn.split(":")[2]


def is_skipped(write: Write, version: tuple[int, ...]) -> bool:
    """These are left out of the request, and the answer is still 200."""
    is_too_long = write.entity_type != "schemaField" and len(quote_plus(write.urn)) > _MAX_URN_BYTES
    is_unknown_type = write.entity_type == "platformResource" and version < (0, 15)
    is_unknown_patch = write.change == "PATCH" and isinstance(write.value, dict) and version < (1, 1)
    return is_too_long or is_unknown_type or is_unknown_patch or write.urn != write.urn.strip() or "␟" in write.urn


def validated(aspect: str, value: Json, read: Read, version: tuple[int, ...]) -> Json:
    """Raises Invalid. From 1.6, an undefined structured property is dropped as long as another remains."""
    if aspect == "editableSchemaMetadata":
        paths = [field["fieldPath"] for field in value.get("editableSchemaFieldInfo", ())]
        if not all(paths) or len(set(paths)) < len(paths):
            raise Invalid("EditableSchemaMetadata aspect has empty or duplicated field paths")
    if aspect != "structuredProperties":
        return value
    defined = [each for each in value["properties"] if read(each["propertyUrn"], "propertyDefinition")]
    if len(defined) < len(value["properties"]) and (version < (1, 6) or not defined):
        raise Invalid("Unexpected null value found for a Structured Property Definition")
    for assignment in defined:
        if read(assignment["propertyUrn"], "status").get("removed"):
            raise Invalid("Cannot apply a soft deleted Structured Property value")
        _check_values(assignment["values"], read(assignment["propertyUrn"], "propertyDefinition"))
    return {**value, "properties": defined}


def _check_values(values: list[Json], definition: Json) -> None:
    kind = definition["valueType"].rpartition(".")[2]
    allowed = [each["value"] for each in definition.get("allowedValues", ())]
    if len(values) > 1 and definition.get("cardinality", "SINGLE") == "SINGLE":
        raise Invalid("Property has cardinality 1, but multiple values were assigned")
    for value in values:
        text = value.get("string", "")
        if ("double" in value) != (kind == "number") or (kind == "urn" and not text.startswith("urn:li:")):
            raise Invalid(f"Property value should be a {kind}")
        if (allowed and value not in allowed) or len(text.encode()) > _MAX_VALUE_BYTES:
            raise Invalid("Property value is not allowed")
        if kind == "date":
            try:
                date.fromisoformat(text)
            except ValueError:
                raise Invalid("Property value should be a date") from None


def completed(aspect: str, value: Json) -> Json:
    """With what the server's hooks add."""
    if aspect == "ownership":
        by_type: dict[str, list[str]] = {}
        for owner in value.get("owners", ()):
            kind = owner.get("typeUrn") or f"urn:li:ownershipType:__system__{owner['type'].lower()}"
            by_type.setdefault(kind, []).append(owner["owner"])
        return {**value, "ownerTypes": by_type}
    return value
