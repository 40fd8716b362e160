"""The `findings` section: a team's own severities and waivers."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from governance import codes
from governance.config.base import Name, Settings, Text
from governance.hints import did_you_mean


def _adjustable(name: str) -> str:
    known = codes.by_name()
    if name not in known:
        raise ValueError(f'There is no finding "{name}". {did_you_mean(name, known) or ""}'.strip())
    if not known[name].is_adjustable:
        raise ValueError(f'"{name}" can be neither waived nor given another severity')
    return name


CodeName = Annotated[Text, AfterValidator(_adjustable)]
Level = Annotated[Literal["error", "warning", "info", "off"], BeforeValidator(lambda level: str(level).lower())]


class Waiver(Settings):
    code: CodeName
    """The finding to accept."""
    reason: Text
    """Why. Reports show it."""
    table: Name | None = None
    """A glob, as in a rule's `match`. Without it, the waiver holds everywhere."""
    column: Text | None = None
    """A glob on the dotted path."""


class FindingSettings(Settings):
    severity: dict[CodeName, Level] = Field(default_factory=dict)
    """By code."""
    waive: tuple[Waiver, ...] = ()
    """Findings that do not count towards the exit status."""
