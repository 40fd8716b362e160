"""What every part of governance.yaml has in common."""

from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StringConstraints,
    ValidationError,
    model_validator,
)
from pydantic_core import InitErrorDetails, PydanticCustomError

from governance.config.docstrings import describe_fields
from governance.config.variables import expand
from governance.hints import did_you_mean


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _not_empty(items: tuple[str, ...]) -> tuple[str, ...]:
    if not items:
        raise ValueError("This cannot be empty")
    return items


def is_project_id(name: str) -> bool:
    return name[-1:].isalnum() and all(character.isalnum() or character in "-_.:" for character in name)


def _project_id(name: str) -> str:
    if not is_project_id(name):
        raise ValueError(f'"{name}" is not the id of a project')
    return name.lower()


NOT_EMPTY = AfterValidator(_not_empty)
_ONE_OR_LIST = BeforeValidator(as_list, json_schema_input_type=str | list[str])
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Texts = Annotated[tuple[Text, ...], _ONE_OR_LIST]
"""One text, or a list of them."""
EXPANDED = BeforeValidator(lambda value: expand(value) if isinstance(value, str) else value)
Name = Annotated[Text, EXPANDED]
"""A path, a name or a glob, in which ${VAR} comes from the environment. Prose is Text, and stays as it is typed."""
Names = Annotated[tuple[Name, ...], _ONE_OR_LIST]
ProjectId = Annotated[Name, AfterValidator(_project_id)]
ProjectIds = Annotated[tuple[ProjectId, ...], _ONE_OR_LIST]
ANY_CASE = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


class Settings(BaseModel):
    """A frozen section that refuses unknown keys. An attribute's docstring is its help in the JSON Schema."""

    model_config = ConfigDict(extra="forbid", frozen=True, json_schema_extra=describe_fields, defer_build=True)

    @model_validator(mode="wrap")
    @classmethod
    def _read_as_typed(cls, data: Any, handler: Any) -> Any:
        if not isinstance(data, dict):
            return handler(data)
        known = {field.alias or name for name, field in cls.model_fields.items()}
        try:
            # A key with nothing after it says nothing.
            return handler({key: value for key, value in data.items() if value is not None or key not in known})
        except ValidationError as error:
            details = [_with_suggestion(each, known) for each in error.errors()]
            raise ValidationError.from_exception_data(error.title, details) from None


def _with_suggestion(error: Any, known: set[str]) -> InitErrorDetails:
    message = error["msg"]
    if error["type"] == "extra_forbidden" and len(error["loc"]) == 1:
        hint = did_you_mean(str(error["loc"][0]), known) or f"The keys here are: {', '.join(sorted(known))}."
        message = f"Unknown key. {hint}"
    # The message goes in last, or pydantic would fill in any {error} that it quotes.
    context = {"error": error.get("ctx", {}).get("error"), "message": message}
    kind = PydanticCustomError(error["type"], "{message}", context)
    return InitErrorDetails(type=kind, loc=error["loc"], input=error["input"])


def one_of(word: str, choices: tuple[str, ...], what: str) -> str:
    if word not in choices:
        raise ValueError(not_one_of(word, choices, what))
    return word


def not_one_of(word: str, choices: tuple[str, ...], what: str) -> str:
    hint = did_you_mean(word, choices) or f"Use one of: {', '.join(choices)}."
    return f'"{word}" is not {what}. {hint}'
