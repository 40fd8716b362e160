"""Pydantic's errors as findings, in plain words and with their lines."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from governance.codes import config as codes
from governance.config.base import as_list
from governance.config.variables import UnsetVariable
from governance.files import KeyPath, YamlFile
from governance.findings import Cause, Finding

_MAPPING = "Expected keys with values"
_PLAIN_WORDS = {
    "missing": "This key is required",
    "model_type": _MAPPING,
    "model_attributes_type": _MAPPING,
    "dict_type": _MAPPING,
    "tuple_type": "Expected a list",
    "bool_type": "Expected true or false",
    "string_type": "Expected text. Put it in quotes",
    "string_too_short": "This cannot be empty",
    "union_tag_not_found": 'The key "type" is required',
}


def validation_findings(error: ValidationError, file: YamlFile, *, has_variables: bool) -> list[Finding]:
    """Without `has_variables`, the settings that hold a ${VAR} are passed over."""
    findings = []
    for each in error.errors():
        keys = _keys_in_file(each["loc"], file)
        if not has_variables and _has_variable(file.data, keys):
            continue
        if each["type"] == "missing" and keys[-1:] != each["loc"][-1:]:
            keys = (*keys, each["loc"][-1])
        name = "".join(map(_step, keys)).lstrip(".")
        problem = _PLAIN_WORDS.get(each["type"]) or each["msg"].removeprefix("Value error, ")
        if problem == _MAPPING and isinstance(each["input"], str) and ":" in each["input"]:
            problem += ". Put a plain space after the colon"
        stop = "" if problem.endswith((".", "?")) else "."
        finding = codes.CONFIG_INVALID(f"{name or file.path.name}: {problem}{stop}", at=file.where(*keys))
        raised = each.get("ctx", {}).get("error")
        if isinstance(raised, UnsetVariable):
            finding = replace(finding, cause=Cause.UNSET_VARIABLE, about=raised.name)
        findings.append(finding)
    return sorted(findings, key=lambda finding: (finding.at and finding.at.line) or 0)


def _has_variable(data: Any, keys: KeyPath) -> bool:
    for key in keys:
        with suppress(LookupError, TypeError):
            data = data[key]
    return any(isinstance(each, str) and "${" in each for each in as_list(data))


def _step(key: str | int) -> str:
    if isinstance(key, int):
        return f"[{key}]"
    # With no space after its colon, a key runs on into its value, which may be a secret.
    name, colon, _ = key.partition(":")
    return f".{name}:..." if colon else f".{name}"


def _keys_in_file(loc: KeyPath, file: YamlFile) -> KeyPath:
    """Drop the steps that pydantic adds for the members of a union."""
    keys: KeyPath = ()
    for key in loc:
        if (*keys, key) in file.lines:
            keys = (*keys, key)
    return keys
