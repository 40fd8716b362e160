"""The entries of one of dbt's YAML files, and their lines.

A YAML parser would take longer than all the rest of a large project's load, so this follows indentation instead.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field

_LINE = re.compile(
    r"""\n(?:(?P<section>\w+):"""
    r"""|(?P<indent>[ ]*+)(?:(?P<dash>-(?!\S)[ ]*+)(?P<anchor>&\S+[ ]*+)?|(?=name:))"""
    r"""(?:(?:\{(?:[^{}\n]*?,)??[ ]*)?name:[ ]+(?P<name>"[^"\n]*"|'[^'\n]*'|[^\r\n,}#]+))?)"""
)
_BRACKETED_COLUMNS = re.compile(r"columns:\s*+\[")
_BRACKET = re.compile(r"""[\[\]{}]|"[^"\n]*+"|(?<!\w)'[^'\n]*+'""")
_DEPTH = {"[": 1, "{": 1, "]": -1, "}": -1}
_NAME = re.compile(r"[{,]\s*+name: ++([^,}\n]++)")


@dataclass(slots=True)
class ListItem:
    """One item of a YAML list."""

    indent: int
    key_indent: int
    start: int
    line: int
    end: int | None = None
    name: str | None = None
    children: list[ListItem] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class PropertyFile:
    name: str
    content: str
    entries: dict[tuple[str | None, ...], ListItem]
    """By section, source and name."""
    anchored: dict[str | None, ListItem]
    """Items that are written once and used through YAML aliases."""


def columns_of(model: ListItem, version: object, content: str) -> dict[str | None, ListItem]:
    """By name. A version's entry takes the place of the model's."""
    columns = _in_brackets(model, content) | {child.name: child for child in reversed(model.children)}
    if version is not None:
        this_version = re.compile(rf"""\bv: +['"]?{re.escape(str(version))}['"]?(?![\w.])""")
        for child in model.children:
            if child.name is None and this_version.search(content, child.start, child.end or len(content)):
                columns |= _in_brackets(child, content) | {column.name: column for column in child.children}
    return columns


def _in_brackets(parent: ListItem, content: str) -> dict[str | None, ListItem]:
    """Its columns, if they are written as `columns: [{name: ...}, ...]`."""
    end = parent.end or len(content)
    if content.find("[", parent.start, end) < 0:
        return {}
    lists = _BRACKETED_COLUMNS.finditer(content, parent.start, end)
    own = (each for each in lists if not any(_holds(child, each.start()) for child in parent.children))
    opening = next(own, None)
    if opening is None:
        return {}
    columns: dict[str | None, ListItem] = {}
    depth, start, line = 0, parent.start, parent.line
    for mark in _BRACKET.finditer(content, opening.end(), end):
        if depth == 0 and mark[0] == "{":
            line += content.count("\n", start, mark.start())
            start = mark.start()
        depth += _DEPTH.get(mark[0], 0)
        if depth < 0:
            break
        name = _NAME.search(content, start, mark.end()) if depth == 0 and mark[0] == "}" else None
        if name:
            columns[name[1].strip().strip("\"'")] = ListItem(0, 0, start, line, mark.end())
    return columns


def _holds(item: ListItem, position: int) -> bool:
    return item.start <= position and (item.end is None or position < item.end)


def index(file: str, content: str) -> PropertyFile:
    """The content starts with a line break, so that every line does."""
    sections: dict[str, ListItem] = {}
    anchored: list[ListItem] = []
    stack = [ListItem(-1, -1, 0, 0)]
    line = position = 0
    for found in _LINE.finditer(content):
        section, indent, dash, anchor, name = found.groups()
        name = name and name.strip().strip("\"'")
        start = found.start() + 1
        line += content.count("\n", position, start)
        position = start
        depth = len(indent or "")
        while stack[-1].indent >= depth:
            stack.pop().end = start
        if section:
            stack = [sections.setdefault(section, ListItem(-1, -1, start, line))]
        elif dash:
            entry = ListItem(depth, depth + max(len(dash), 2), start, line, None, name)
            stack[-1].children.append(entry)
            stack.append(entry)
            if anchor:
                anchored.append(entry)
        elif name and stack[-1].name is None and stack[-1].key_indent == depth:
            stack[-1].name, stack[-1].line = name, line

    entries: dict[tuple[str | None, ...], ListItem] = {}
    for section, root in sections.items():
        for entry in root.children:
            if section == "sources":
                entries |= {(section, entry.name, table.name): table for table in entry.children}
            else:
                entries[section, None, entry.name] = entry
    return PropertyFile(file, content, entries, {entry.name: entry for entry in reversed(anchored)})
