"""The `findings` section: a team's own severities and waivers."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, field_validator
from pydantic_core import InitErrorDetails

from governance import codes
from governance.config.base import Name, Settings, Text
from governance.findings import Severity, did_you_mean


def _adjustable(name: str) -> str:
    known = codes.by_name()
    if name not in known:
        raise ValueError(f'There is no finding "{name}". {did_you_mean(name, known) or ""}'.strip())
    if known[name].fixed or known[name].incomplete:
        raise ValueError(f'"{name}" can be neither waived nor given another severity')
    return name


CodeName = Annotated[Text, AfterValidator(_adjustable)]
Level = Annotated[Literal["error", "warning", "info", "off"], BeforeValidator(lambda level: str(level).lower())]


class Waiver(Settings):
    code: CodeName
    reason: Text
    table: Name | None = None
    """A glob, as in a rule's `match`. Without it, the waiver holds everywhere."""
    column: Text | None = None
    """A glob on the dotted path."""


class FindingSettings(Settings):
    severity: dict[CodeName, Level] = Field(default_factory=dict)
    waive: tuple[Waiver, ...] = ()

    @field_validator("severity")
    @classmethod
    def _lowers_no_exposure(cls, levels: dict[str, str]) -> dict[str, str]:
        lowered = [name for name, level in levels.items() if level != "error" and _is_exposure(name)]
        if lowered:  # One error for each, at its own line.
            raise ValidationError.from_exception_data("severity", list(map(_needs_a_waiver, lowered)))
        return levels


def _is_exposure(name: str) -> bool:
    code = codes.by_name()[name]
    return code.needs_reason and code.severity is Severity.ERROR


def _needs_a_waiver(name: str) -> InitErrorDetails:
    error = ValueError(
        f'"{name}" means that a hidden value may be readable, so to lower it takes a reason. '
        f"Write this under findings instead: waive: [{{code: {name}, reason: REASON}}]"
    )
    return InitErrorDetails(type="value_error", loc=(name,), input=name, ctx={"error": error})
