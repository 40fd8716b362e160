"""Where in the project a node and its columns are written.

A YAML parser would take longer than all the rest of a large project's load, so this follows indentation instead.
What it cannot place falls back to the enclosing entry's line.
"""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field

from governance.model import DeclaredColumn, Location
from governance.sources.dbt.manifest import DbtNode, Manifest
from governance.sources.json_fields import Json, text
from governance.sources.project_folder import ProjectFolder
from governance.sources.protection import means_no, suggests_hiding
from governance.tag_names import parse_tag

_LINE = re.compile(
    r"""\n(?:(?P<section>\w+):"""
    r"""|(?P<indent>[ ]*+)(?:(?P<dash>-(?!\S)[ ]*+)(?P<anchor>&\S+[ ]*+)?|(?=name:))"""
    r"""(?:(?:\{(?:[^{}\n]*?,)??[ ]*)?name:[ ]+(?P<name>"[^"\n]*"|'[^'\n]*'|[^\r\n,}#]+))?)"""
)
_BRACKETED_COLUMNS = re.compile(r"columns:\s*+\[")
_BRACKET = re.compile(r"""[\[\]{}]|"[^"\n]*+"|(?<!\w)'[^'\n]*+'""")
_DEPTH = {"[": 1, "{": 1, "]": -1, "}": -1}
_NAME = re.compile(r"[{,]\s*+name: ++([^,}\n]++)")
_COMMENT = re.compile(r"(?<!\S)#.*")
_SETTING = re.compile(r"""(?:^|[{,])[ ]*+['"]?(?P<key>\w++)['"]?:[ ]*+['"]?(?P<value>\[[ ]*\]|\w*)""", re.M)
_TAGS = re.compile(r"\btags:(\s*+\[[^\]]*+|(?:\s*+- [^\n]*+)++|[^\n]*+)")
_TAG = re.compile(r"""^[^#\n]*\bpolicy_tags:[\s\['"-]*(projects/[\w.:/-]+)(?![^\s'",\]}])""", re.M)


@dataclass(slots=True)
class _ListItem:
    """One item of a YAML list."""

    indent: int
    key_indent: int
    start: int
    line: int
    end: int | None = None
    name: str | None = None
    children: list[_ListItem] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class _PropertyFile:
    name: str
    content: str
    entries: dict[tuple[str | None, ...], _ListItem]
    """By section, source and name."""
    anchored: dict[str | None, _ListItem]
    """Items that are written once and used through YAML aliases."""


@dataclass(frozen=True, slots=True)
class NodePlace:
    at: Location
    _columns: dict[str | None, _ListItem] = field(default_factory=dict)
    _file: _PropertyFile | None = None

    def column(self, name: str) -> Location:
        entry = self._columns.get(name) or (self._file and self._file.anchored.get(name))
        return Location(self.at.file, entry.line) if entry else self.at

    def protecting_keys(self, name: str) -> list[str]:
        """The keys by which the column's own YAML seems to ask for protection."""
        written = self._written(name)
        lower = written.lower()
        if "hid" not in lower and "pol" not in lower:
            return []  # Most columns, so this keeps a large project quick.
        return [
            key
            for key, value in _SETTING.findall(_COMMENT.sub("", written))
            if suggests_hiding(key) and not means_no(value) and not value.startswith("[")
        ]

    def marks(self, name: str) -> DeclaredColumn:
        """Each key that the column's own YAML gives a value, as meta, and each word of its tags."""
        written = _COMMENT.sub("", self._written(name))
        tags = (tag for listed in _TAGS.findall(written) for tag in re.findall(r"[\w:-]*\w", listed))
        return DeclaredColumn(name, meta=dict(_SETTING.findall(written)), tags=tuple(tags))

    def written_tag(self, name: str) -> str | None:
        """The resource name that comes first in the column's own `policy_tags`, unless Jinja builds it."""
        found = _TAG.search(self._written(name))
        return found[1] if found and parse_tag(found[1]) else None

    def lacks_key(self, name: str, key: str) -> bool:
        """Whether the column's own YAML is at hand, and neither has this key nor takes any from an alias."""
        written = self._written(name)
        return bool(written) and key not in written and "*" not in written

    def _written(self, name: str) -> str:
        entry = self._columns.get(name)
        return self._file.content[entry.start : entry.end] if entry and self._file else ""


class PropertyFiles:
    def __init__(self, folder: ProjectFolder, manifest: Manifest, at: Location) -> None:
        self._folder, self._project, self.manifest = folder, manifest.project, at
        self._unplaced = Counter(map(self._property_file, (*manifest.nodes.values(), *manifest.disabled)))
        self._files: dict[str, _PropertyFile] = {}
        self._locations: dict[tuple[str, str], Location] = {}

    def file_of(self, data: Json) -> Location:
        """For what has no entry of its own to look for, such as a test."""
        key = text(data, "package_name"), text(data, "original_file_path")
        if key not in self._locations:
            self._locations[key] = Location(self._folder.name(self._in_package(*key))) if key[1] else self.manifest
        return self._locations[key]

    def _in_package(self, package: str, name: str) -> str:
        is_own = not (self._project and package) or package == self._project
        return name if is_own else f"dbt_packages/{package}/{name}"

    def _property_file(self, node: DbtNode) -> str:
        package, _, name = text(node.data, "patch_path").rpartition("://")
        name = (name or text(node.data, "original_file_path")).replace("\\", "/")
        return name and self._in_package(package or node.package, name)

    def of(self, node: DbtNode, *, of_version: bool = True) -> NodePlace:
        """Without `of_version`, its columns are those that all versions of the model share."""
        name = self._property_file(node)
        if not name:
            return NodePlace(self.manifest)
        if not name.endswith((".yml", ".yaml")):
            return NodePlace(Location(self._folder.name(name), 1))
        if name not in self._files:
            self._files[name] = _index(self._folder.name(name), "\n" + self._folder.read(name))
        self._unplaced[name] -= 1
        # The indexes of a large project take much room, so each goes with its last node.
        file = self._files[name] if self._unplaced[name] else self._files.pop(name)
        entry = file.entries.get((f"{node.role}s", text(node.data, "source_name") or None, node.name))
        if not entry:
            if node.data.get("columns"):
                self._folder.expect(name)
            return NodePlace(Location(file.name))
        version = node.data.get("version") if of_version else None
        return NodePlace(Location(file.name, entry.line), _columns(entry, version, file.content), file)


def _columns(model: _ListItem, version: object, content: str) -> dict[str | None, _ListItem]:
    columns = _in_brackets(model, content) | {child.name: child for child in reversed(model.children)}
    if version is not None:
        this_version = re.compile(rf"""\bv: +['"]?{re.escape(str(version))}['"]?(?![\w.])""")
        for child in model.children:
            if child.name is None and this_version.search(content, child.start, child.end or len(content)):
                columns |= _in_brackets(child, content) | {column.name: column for column in child.children}
    return columns


def _in_brackets(parent: _ListItem, content: str) -> dict[str | None, _ListItem]:
    """Its columns, if they are written as `columns: [{name: ...}, ...]`."""
    end = parent.end or len(content)
    if content.find("[", parent.start, end) < 0:
        return {}
    lists = _BRACKETED_COLUMNS.finditer(content, parent.start, end)
    own = (each for each in lists if not any(_holds(child, each.start()) for child in parent.children))
    opening = next(own, None)
    if opening is None:
        return {}
    columns: dict[str | None, _ListItem] = {}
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
            columns[name[1].strip().strip("\"'")] = _ListItem(0, 0, start, line, mark.end())
    return columns


def _holds(item: _ListItem, position: int) -> bool:
    return item.start <= position and (item.end is None or position < item.end)


def _index(file: str, content: str) -> _PropertyFile:
    """The content starts with a line break, so that every line does."""
    sections: dict[str, _ListItem] = {}
    anchored: list[_ListItem] = []
    stack = [_ListItem(-1, -1, 0, 0)]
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
            stack = [sections.setdefault(section, _ListItem(-1, -1, start, line))]
        elif dash:
            entry = _ListItem(depth, depth + max(len(dash), 2), start, line, None, name)
            stack[-1].children.append(entry)
            stack.append(entry)
            if anchor:
                anchored.append(entry)
        elif name and stack[-1].name is None and stack[-1].key_indent == depth:
            stack[-1].name, stack[-1].line = name, line

    entries: dict[tuple[str | None, ...], _ListItem] = {}
    for section, root in sections.items():
        for entry in root.children:
            if section == "sources":
                entries |= {(section, entry.name, table.name): table for table in entry.children}
            else:
                entries[section, None, entry.name] = entry
    return _PropertyFile(file, content, entries, {entry.name: entry for entry in reversed(anchored)})
