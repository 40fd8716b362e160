"""`datahub.define`: what the metadata refers to, to be created where DataHub lacks it."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from governance.config.base import ANY_CASE, Settings, Text


def _from_description(value: Any) -> Any:
    return value if isinstance(value, dict) else {"description": value}


class EntityDefinition(Settings):
    name: Text | None = None
    """As DataHub shows it. By default, the key."""
    description: Text | None = None


class PropertyDefinition(EntityDefinition):
    type: Annotated[Literal["string", "number", "date", "urn", "rich_text"], ANY_CASE] = "string"
    allowed: tuple[str | float, ...] = ()
    """The only values that it may have."""
    multiple: StrictBool = False
    """Whether it may have several values."""

    @model_validator(mode="after")
    def _allows_its_own_type(self) -> Self:
        if any(isinstance(value, str) == (self.type == "number") for value in self.allowed):
            raise ValueError("Each allowed value must be a number if the type is number, and otherwise text in quotes")
        return self


Entity = Annotated[
    EntityDefinition, BeforeValidator(_from_description, json_schema_input_type=EntityDefinition | str | None)
]
Property = Annotated[
    PropertyDefinition, BeforeValidator(_from_description, json_schema_input_type=PropertyDefinition | str | None)
]


class Definitions(Settings):
    """Each is by its id, with its description or its settings."""

    domains: dict[Text, Entity] = Field(default_factory=dict)
    """Each has a description, or settings."""
    terms: dict[Text, Entity] = Field(default_factory=dict)
    """Glossary terms, written as domains are."""
    tags: dict[Text, Entity] = Field(default_factory=dict)
    """The same."""
    ownership_types: dict[Text, Entity] = Field(default_factory=dict)
    """The same."""
    structured_properties: dict[Text, Property] = Field(default_factory=dict)
