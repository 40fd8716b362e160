"""The YAML that gives a dbt node's columns their policy tags."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from governance.model import ResolvedColumn


@dataclass(frozen=True, slots=True)
class DbtTemplate:
    section: str
    name: str
    """Which, with an alias or a version, is not the table's name."""
    version: str | None = None

    def __call__(self, heading: str, columns: Sequence[ResolvedColumn]) -> str:
        lines = [f"# {heading}", f"{self.section}:", f"  - name: {_quoted(self.name)}"]
        settings = ["config:", "  persist_docs: {columns: true}", "columns:"]
        if self.version:
            lines += [
                "    versions:",
                f"      - v: {self.version if self.version.isdecimal() else _quoted(self.version)}",
            ]
            settings.append("  - include: all")
        for column in columns:
            settings.append(f"  - name: {_quoted(column.path)}")
            # dbt writes a column's description with its tag, and would blank one that it does not know.
            if column.description:
                settings.append(f"    description: {_quoted(column.description)}")
            settings.append(f"    policy_tags: [{_quoted(column.decision.tag or '')}]")
        indent = " " * (8 if self.version else 4)
        return "\n".join([*lines, *(indent + line for line in settings)])


def _quoted(text: str) -> str:
    """A scalar that dbt, which renders its YAML as Jinja, reads back as this text."""
    quoted = json.dumps(text.replace("{", '{{ "{" }}'), ensure_ascii=False)
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in quoted)
