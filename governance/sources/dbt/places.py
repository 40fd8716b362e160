"""Where in the project a node and its columns are written. Failing that, the line of the enclosing entry."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from governance.model import DeclaredColumn, Location
from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.node import DbtNode
from governance.sources.dbt.property_index import ListItem, PropertyFile, columns_of, index
from governance.sources.json_fields import Json, text
from governance.sources.project_folder import ProjectFolder
from governance.sources.protection import means_no, suggests_hiding
from governance.tag_names import parse_tag

_COMMENT = re.compile(r"(?<!\S)#.*")
_SETTING = re.compile(r"""(?:^|[{,])[ ]*+['"]?(?P<key>\w++)['"]?:[ ]*+['"]?(?P<value>\[[ ]*\]|\w*)""", re.M)
_TAGS = re.compile(r"\btags:(\s*+\[[^\]]*+|(?:\s*+- [^\n]*+)++|[^\n]*+)")
_TAG = re.compile(r"""^[^#\n]*\bpolicy_tags:[\s\['"-]*(projects/[\w.:/-]+)(?![^\s'",\]}])""", re.M)


@dataclass(frozen=True, slots=True)
class NodePlace:
    at: Location
    _columns: dict[str | None, ListItem] = field(default_factory=dict)
    _file: PropertyFile | None = None

    def column(self, name: str) -> Location:
        entry = self._columns.get(name) or (self._file and self._file.anchored.get(name))
        return Location(self.at.file, entry.line) if entry else self.at

    def protecting_keys(self, name: str) -> list[str]:
        """The keys by which the column's own YAML seems to ask for protection."""
        written = self.written(name)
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
        written = _COMMENT.sub("", self.written(name))
        tags = (tag for listed in _TAGS.findall(written) for tag in re.findall(r"[\w:-]*\w", listed))
        return DeclaredColumn(name, meta=dict(_SETTING.findall(written)), tags=tuple(tags))

    def written_tag(self, name: str) -> str | None:
        """The resource name that comes first in the column's own `policy_tags`, unless Jinja builds it."""
        found = _TAG.search(self.written(name))
        return found[1] if found and parse_tag(found[1]) else None

    def lacks_key(self, name: str, key: str) -> bool:
        """Whether the column's own YAML is at hand, and neither has this key nor takes any from an alias."""
        written = self.written(name)
        return bool(written) and key not in written and "*" not in written

    def written(self, name: str) -> str:
        """The column's own YAML."""
        entry = self._columns.get(name)
        return self._file.content[entry.start : entry.end] if entry and self._file else ""


class PropertyFiles:
    def __init__(
        self, folder: ProjectFolder, manifest: Manifest, at: Location, on_index: Callable[[str, PropertyFile], None]
    ) -> None:
        """`on_index` is given each YAML file that is read, with its path in the project."""
        self._on_index = on_index
        self._folder, self._project = folder, manifest.project
        self.of_manifest = at
        nodes = (*manifest.nodes.values(), *manifest.disabled)
        self._unplaced = Counter(property_file(self._project, node) for node in nodes)
        self._files: dict[str, PropertyFile] = {}
        self._locations: dict[tuple[str, str], Location] = {}

    def file_of(self, data: Json) -> Location:
        """For what has no entry of its own to look for, such as a test."""
        package, path = text(data, "package_name"), text(data, "original_file_path")
        if not path:
            return self.of_manifest
        if (package, path) not in self._locations:
            self._locations[package, path] = Location(self._folder.name(in_package(self._project, package, path)))
        return self._locations[package, path]

    def of(self, node: DbtNode, *, of_version: bool = True) -> NodePlace:
        """Without `of_version`, its columns are those that all versions of the model share."""
        name = property_file(self._project, node)
        if not name:
            return NodePlace(self.of_manifest)
        if not name.endswith((".yml", ".yaml")):
            return NodePlace(Location(self._folder.name(name), 1))
        if name not in self._files:
            self._files[name] = index(self._folder.name(name), "\n" + self._folder.read(name))
            self._on_index(name, self._files[name])
        self._unplaced[name] -= 1
        # The indexes of a large project take much room, so each goes with its last node.
        file = self._files[name] if self._unplaced[name] else self._files.pop(name)
        entry = file.entries.get((f"{node.role}s", text(node.data, "source_name") or None, node.name))
        if not entry:
            if node.data.get("columns"):
                self._folder.expect(name)
            return NodePlace(Location(file.name))
        version = node.data.get("version") if of_version else None
        return NodePlace(Location(file.name, entry.line), columns_of(entry, version, file.content), file)


def in_package(project: str, package: str, name: str) -> str:
    is_own = not (project and package) or package == project
    return name if is_own else f"dbt_packages/{package}/{name}"


def property_file(project: str, node: DbtNode) -> str:
    package, _, name = text(node.data, "patch_path").rpartition("://")
    name = (name or text(node.data, "original_file_path")).replace("\\", "/")
    return name and in_package(project, package or node.package, name)
