"""Writes the manual's reference pages from the code itself. `make docs` runs it."""

import json
from collections import Counter
from pathlib import Path

import typer

from governance import codes
from governance.cli import COMMANDS, app
from governance.config import Config

# Not from support.paths, which a script in this folder cannot import by that name.
DOCS = Path(__file__).parents[2] / "docs"
GIB = 2**30

COMMANDS_INTRODUCTION = """\
# Commands

`make docs` writes this page from the code. [Concepts](concepts.md#exit-status) gives the exit statuses.
`governance --install-completion` sets up your shell."""

CONFIG_INTRODUCTION = """\
# governance.yaml

`make docs` writes this page from the code. Defaults are in brackets, and paths are relative to the file.
[Rules](rules.md) has examples.

`governance schema` prints the [JSON Schema](governance.schema.json). For completion in an editor,
save it beside the config, and start the config with
`# yaml-language-server: $schema=governance.schema.json`."""

FINDINGS_INTRODUCTION = """\
# Findings

`make docs` writes this page from the code. Codes are stable, and the wording of messages is not.
You can [waive a finding, or change its severity](rules.md#severities-and-waivers),
unless it is marked *fixed* or *exit 3*. An error that *needs a reason* can only be waived."""


def commands_page():
    group = typer.main.get_command(app)
    commands = [group.get_command(None, name) for name in COMMANDS]
    lines = {command.name: _parameter_lines(command) for command in commands}
    uses = Counter(line for each in lines.values() for line in each.values())
    shared = [line for line, times in uses.items() if times > 1]
    sections = [COMMANDS_INTRODUCTION, "## Shared options", "\n".join(shared)]
    for command in commands:
        flags = [f"`{flag}`" for flag, line in lines[command.name].items() if line in shared and flag != "--debug"]
        takes = f" It takes {', '.join(flags)}." if flags else ""
        own = [line for line in lines[command.name].values() if line not in shared]
        sections += [f"## {command.name}", " ".join(command.help.split()) + takes, "\n".join(own)]
    return _page(sections)


def _parameter_lines(command):
    """By flag, with the words of --help."""
    context = typer.Context(command)
    records = {max(each.opts, key=len): each.get_help_record(context) for each in command.params}
    return {flag: f"- `{usage}`: {' '.join(text.split())}" for flag, (usage, text) in records.items()}


def config_page():
    schema = Config.model_json_schema()
    return _page([CONFIG_INTRODUCTION, *_sections("", schema, schema["$defs"], set())])


def _sections(path, section, definitions, seen):
    """Its own settings, and then each section within it that has not been shown."""
    lines, inner = [], []
    for key, setting in section["properties"].items():
        parts = list(_parts(setting, definitions))
        nested = [part for part in parts if "properties" in part]
        if "const" not in setting and (not nested or "description" in setting):
            lines.append(_setting_line(key, setting, parts, is_required=key in section.get("required", ())))
        inner += ((f"{path}.{key}".lstrip("."), part) for part in nested)
    kind = section["properties"].get("type", {}).get("const")
    yield f"## {path or 'Top level'}" + (f": {kind}" if kind else "")
    yield "\n".join(lines)
    for inner_path, part in inner:
        if part["title"] not in seen:
            seen.add(part["title"])
            yield from _sections(inner_path, part, definitions, seen)


def _parts(setting, definitions):
    """Every schema that its value, or an item of it, may have."""
    setting = definitions[setting["$ref"].rpartition("/")[2]] if "$ref" in setting else setting
    yield setting
    if "properties" not in setting:
        within = [setting.get("items"), setting.get("additionalProperties")]
        for each in (*setting.get("anyOf", ()), *setting.get("oneOf", ()), *within):
            if isinstance(each, dict):
                yield from _parts(each, definitions)


def _setting_line(key, setting, parts, *, is_required):
    default = setting.get("default")
    note = " (required)" if is_required else ""
    if default not in (None, [], ""):
        values = default if isinstance(default, list) else [default]
        note = f" ({', '.join(map(_value, values))})"
    text = " ".join(setting.get("description", "").split())
    choices = next((part["enum"] for part in parts if "enum" in part), ())
    if choices:
        listed = ", ".join(f"`{each}`" for each in choices)
        text = f"{text} One of {listed}.".lstrip()
    text = text.replace("*", r"\*")
    return f"- `{key}`{note}: {text}".removesuffix(": ")


def _value(value):
    if isinstance(value, int) and value >= GIB:
        return f"{value // GIB} GiB"
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def findings_page():
    sections = [FINDINGS_INTRODUCTION]
    for module, declared in codes.by_part().items():
        sections.append(f"## {module.__doc__.splitlines()[0].rstrip('.')}")
        sections.append("\n".join(f"- `{code.name}` ({_severity(code)}): {code.summary}" for code in declared))
    return _page(sections)


def _severity(code):
    if code.incomplete:
        return "exit 3"
    if code.fixed:
        return f"{code.severity}, fixed"
    if code.needs_reason:
        return f"{code.severity}, needs a reason"
    return code.severity


def _page(sections):
    return "\n\n".join(filter(None, sections)) + "\n"


PAGES = {"commands.md": commands_page, "config.md": config_page, "findings.md": findings_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page(), "utf-8")
