"""The rules that turn meta into DataHub's tags, owners and the like."""

import re
from collections.abc import Callable, Collection
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, field_validator, model_validator

from governance.config.base import Settings, Text, Texts, as_list, not_one_of, one_of
from governance.hints import did_you_mean

Scalar = str | bool | int | float

OWNERSHIP_TYPES = (
    *("BUSINESS_OWNER", "TECHNICAL_OWNER", "DATA_STEWARD", "DATAOWNER", "DEVELOPER"),
    *("DELEGATE", "PRODUCER", "CONSUMER", "STAKEHOLDER", "NONE", "CUSTOM"),
)
SYSTEM_TYPE = "urn:li:ownershipType:__system__"
"""With this before it, a built-in type is spelt as a URN."""
# For each operation, the keys that its config needs and those that it may have.
_OPERATIONS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "add_tag": (("tag",), ()),
    "add_term": (("term",), ()),
    "add_terms": ((), ("separator",)),
    "add_owner": ((), ("owner_type", "owner_category")),
    "add_domain": (("domain",), ()),
    "add_doc_link": (("link", "description"), ()),
    "add_structured_property": (("structured_property_urn",), ("value", "value_type")),
    "add_property": ((), ("key", "value")),
    "add_slack_link": ((), ("workspace", "key")),
}
_OWN_OPERATIONS = ("add_property", "add_slack_link")
_OWN_KEYS = ("lookup", "default")
META_PSEUDO_KEYS = ("$folder", "$path", "$project", "$dataset", "$table", "$tags")


def ownership_type(name: str) -> str:
    """A built-in type in capitals, or the URN of a custom one."""
    name = name.removeprefix(SYSTEM_TYPE)
    if re.fullmatch(r"urn:li:ownershipType:[^(),␟]*[^\s(),␟]", name):
        return name
    return one_of(name.upper(), OWNERSHIP_TYPES, "a built-in ownership type or urn:li:ownershipType:NAME")


OwnershipType = Annotated[Text, AfterValidator(ownership_type)]


def _is_typo(key: str, known: Collection[str], given: Collection[str]) -> bool:
    return bool(did_you_mean(key, [name for name in known if name not in given]))


class MappingRule(Settings):
    match: Scalar | None = None
    """A regular expression, a number or a boolean. Without it, any value matches."""
    operation: Annotated[Text, AfterValidator(str.lower)] = Field(json_schema_extra={"enum": list(_OPERATIONS)})
    """What to make of a value that matches."""
    config: dict[str, Any] = Field(default_factory=dict)
    """The operation's settings."""
    lookup: dict[Scalar, Texts] | None = None
    """Replaces what matched, in any letter case. An unlisted value takes the default, or does not match."""
    default: Scalar | None = None
    """Stands in when the key is absent."""

    @cached_property
    def is_stock(self) -> bool:
        """Whether DataHub's dbt source could run it too, so that it must give the same result here."""
        has_additions = self.lookup is not None or self.default is not None or self.operation in _OWN_OPERATIONS
        return self.match is not None and not has_additions

    @cached_property
    def is_idle(self) -> bool:
        """Stock skips a rule with an empty config. It refuses an add_owner with none at all, so that one runs."""
        is_bare_owner = self.operation == "add_owner" and "config" not in self.model_fields_set
        return self.is_stock and not self.config and not is_bare_owner

    @cached_property
    def mistake(self) -> str | None:
        """Why it cannot run. Stock skips such a rule and runs the others, so a pasted mapping may have one."""
        try:
            required, optional = _OPERATIONS[one_of(self.operation, tuple(_OPERATIONS), "an operation")]
            for key, value in self.config.items():
                if key in required + optional:
                    _check_setting(key, value)
        except ValueError as error:
            return str(error)
        missing = [f"config.{key}" for key in required if key not in self.config]
        if missing and not self.is_idle:
            return self.ignored_setting or f"{self.operation} needs {' and '.join(missing)}"
        return None

    @cached_property
    def ignored_setting(self) -> str | None:
        """Stock ignores the settings that it does not know. In its rules, only a near miss is worth a word."""
        required, optional = _OPERATIONS.get(self.operation, ((), ()))
        known = required + optional
        unknown = [key for key in self.config if key not in known]
        for key in unknown:
            if not self.is_stock or _is_typo(key, known, self.config):
                return not_one_of(key, known, f"a setting of {self.operation}")
        return None

    @model_validator(mode="wrap")
    @classmethod
    def _drop_notes(cls, data: Any, handler: Callable[[Any], Self]) -> Self:
        """Stock ignores the keys that it does not know, so a pasted rule may have some."""
        known = cls.model_fields
        if isinstance(data, dict) and "match" in data and data.keys() - known:
            kept = {key: value for key, value in data.items() if key in known or _is_typo(str(key), _OWN_KEYS, data)}
            rule = handler(kept)
            if rule.is_stock:
                return rule
        return handler(data)

    @field_validator("match")
    @classmethod
    def _compiles(cls, match: Scalar | None) -> Scalar | None:
        try:
            re.compile(str(match))
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"This is not a regular expression: {error}") from None
        return match

    @model_validator(mode="after")
    def _own_rule_has_no_mistake(self) -> Self:
        if self.is_stock:
            return self
        problem = self.mistake or self.ignored_setting
        if problem:
            raise ValueError(problem)
        return self


def _check_setting(key: str, value: Any) -> None:
    may_be_empty = key in ("owner_category", "value_type") or (key == "separator" and value is None)
    if key == "value" or (may_be_empty and not value):
        return
    is_text = isinstance(value, str) and (value if key == "separator" else value.strip())
    if not is_text:
        raise ValueError(f"config.{key} must be text, and not empty")
    if key == "owner_type":
        one_of(value.lower(), ("user", "group"), "an owner_type")
    if key == "owner_category":
        ownership_type(value)
    if key == "workspace" and not re.fullmatch(r"[\w-]+", value, re.ASCII):
        raise ValueError("config.workspace is the first part of the Slack address, as acme is of acme.slack.com")


MappingRules = Annotated[
    tuple[MappingRule, ...], BeforeValidator(as_list, json_schema_input_type=MappingRule | list[MappingRule])
]


class KeyRule(Settings):
    required: StrictBool | Literal["opted-in"] = False
    """true: on every table that the pipeline builds. opted-in: on those in the catalogue."""
    allowed: tuple[Scalar, ...] | None = None
    """The only values that it may have."""
