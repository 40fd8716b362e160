"""Reading one of a call's parameters as the type that it should have."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from governance.codes import dfe_analytics as codes
from governance.codes.sources import BAD_TAG_NAME
from governance.findings import Code, Finding
from governance.hints import did_you_mean
from governance.sources.dfe_analytics.lines import ScriptPlace
from governance.tag_names import tag_name_problem

_NAME = re.compile(r"[^./`\\\x00-\x1f]{1,1024}")


@dataclass
class ParameterObject:
    """One object of the parameters. A wrong value is reported and read as absent."""

    values: dict[str, Any]
    subject: str
    place: ScriptPlace
    findings: list[Finding]

    def report(self, code: Code, parameter: str, problem: str, remedy: str | None = None) -> None:
        self.findings.append(code(f"{self.subject}: {problem}.", remedy, at=self.place.of(parameter)))

    def wrong(self, parameter: str, expected: str, remedy: str | None = None) -> None:
        value = self.values.get(parameter)
        containers: dict[type, str] = {dict: "an object or function", list: "a list"}
        shown = containers.get(type(value)) or json.dumps(value)[:80]
        problem = f"must be {expected}, not {shown}" if parameter in self.values else "is missing"
        self.report(codes.PARAMETER_INVALID, parameter, f"{parameter} {problem}", remedy)

    def unknown(self, known: Collection[str]) -> Iterator[tuple[str, str, str | None]]:
        for name in self.values:
            if name not in known:
                yield name, f"{json.dumps(name[:80])} is not a known parameter", did_you_mean(name[:80], known)

    def flag(self, parameter: str) -> bool | None:
        value = self.values.get(parameter)
        if isinstance(value, bool):
            return value
        if parameter in self.values:
            self.wrong(parameter, "true or false, without quotes")
        return None

    def text(self, parameter: str) -> str | None:
        value = self.values.get(parameter)
        if isinstance(value, str):
            # JavaScript allows half of a surrogate pair, which nothing downstream can encode.
            return value.encode(errors="replace").decode() if value.strip() else None
        if value is not None and value is not False:
            self.wrong(parameter, "text")
        return None

    def required(self, parameter: str) -> str | None:
        value = self.values.get(parameter)
        if not isinstance(value, str) or not value.strip():
            self.wrong(parameter, "a name")
            return None
        return self.text(parameter)

    def name(self, parameter: str, *, required: bool = False, pattern: re.Pattern[str] = _NAME) -> str | None:
        value = self.required(parameter) if required else self.text(parameter)
        if value and not (pattern.fullmatch(value) and value == value.strip()):
            self.wrong(parameter, "a name that BigQuery allows")
        return value

    def choice(self, parameter: str, choices: Collection[str]) -> str | None:
        value = self.text(parameter)
        if value and value not in choices:
            self.wrong(parameter, f"one of {', '.join(choices)}", did_you_mean(value[:80], choices))
        return value

    def tag(self) -> str | None:
        value = (self.text("hiddenPolicyTagLocation") or "").strip()
        problem = value and tag_name_problem(value)
        if problem:
            self.report(BAD_TAG_NAME, "hiddenPolicyTagLocation", problem)
        return value or None

    def days(self, parameter: str) -> int | None:
        value = self.values.get(parameter)
        if isinstance(value, int | float) and value is not True and value >= 0 and value % 1 == 0:
            return int(value) or None
        if value is not None:
            self.wrong(parameter, "a whole number of days, or false")
        return None

    def items(self, parameter: str, kind: type, expected: str) -> list[Any]:
        value = self.values.get(parameter)
        # A doubled comma leaves a hole in a list, which the package passes over too.
        if isinstance(value, list) and all(item is None or isinstance(item, kind) for item in value):
            return [item for item in value if item is not None]
        if value is not None:
            self.report(codes.PARAMETER_INVALID, parameter, f"{parameter} must be a list of {expected}")
        return []

    def part(self, parameter: str) -> ParameterObject:
        value = self.values.get(parameter)
        if value is not None and not isinstance(value, dict):
            self.wrong(parameter, "an object")
        values = value if isinstance(value, dict) else {}
        return ParameterObject(
            values, f"{self.subject}, {parameter}", ScriptPlace(self.place.of(parameter)), self.findings
        )
