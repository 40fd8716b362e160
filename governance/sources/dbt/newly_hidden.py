"""Whether a YAML file hides a column that the manifest does not."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from governance.config import Conventions
from governance.files import read_yaml
from governance.findings import InputError
from governance.model import DeclaredColumn, Location
from governance.resolve.conventions import is_marked_hidden
from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.node import DbtNode
from governance.sources.dbt.places import NodePlace, property_file
from governance.sources.dbt.property_index import ListItem, PropertyFile, columns_of
from governance.sources.json_fields import Json, mapping, text
from governance.sources.protection import listed, means_no, suggests_hiding

_SECTIONS = ("models", "seeds", "snapshots")


class NewlyHidden:
    def __init__(self, manifest: Manifest, conventions: Conventions) -> None:
        self._manifest, self._conventions = manifest, conventions
        self._marks = [_folded(each) for each in (*conventions.hidden_keys, *conventions.hidden_tags)]

    def is_in(self, name: str, file: PropertyFile) -> bool:
        """The index is quick but rough, so a parser has the last word."""
        if not any(self._seems_to_hide_more(name, file, key, entry) for key, entry in file.entries.items()):
            return False
        try:
            written = read_yaml(Path(file.name), last_key_wins=True).data
        except InputError:
            return True
        return any(self._hides_more(*each) for each in _tables(written))

    def _nodes(self, section: str | None, source: str | None, name: str | None) -> list[DbtNode]:
        return [node for node in self._manifest.named(source or "", name or "") if f"{node.role}s" == section]

    def _seems_to_hide_more(self, name: str, file: PropertyFile, key: tuple[str | None, ...], entry: ListItem) -> bool:
        nodes = self._nodes(*key)
        if (not nodes and key[0] != "sources") or self._is_all_listed(name, file, entry, nodes):
            return False
        # Where the manifest has a column from this file, its reader has looked for `hidden` and `policy_tags`.
        from_here = [
            mapping(each.data, "columns") for each in nodes if property_file(self._manifest.project, each) == name
        ]
        for version in {node.data.get("version") and str(node.data["version"]) for node in nodes} or {None}:
            columns = columns_of(entry, version, file.content)
            place = NodePlace(Location(file.name), columns, file)
            if any(self._may_hide(place, each) for each in set(columns).difference(*from_here) if each):
                return True
            marked = (each for each in columns if each and self._is_marked(place, each)) if self._marks else ()
            if not all(self._is_hidden_in(nodes, each) for each in marked):
                return True
        return False

    def _is_all_listed(self, name: str, file: PropertyFile, entry: ListItem, nodes: list[DbtNode]) -> bool:
        """Most entries, quickly."""
        if len(nodes) != 1 or self._marks or file.content.find("[", entry.start, entry.end) >= 0:
            return False
        known = mapping(nodes[0].data, "columns")
        lacking = [child for child in entry.children if child.name not in known]
        return not lacking and property_file(self._manifest.project, nodes[0]) == name

    def _may_hide(self, place: NodePlace, column: str) -> bool:
        return bool(place.protecting_keys(column)) or " *" in place.written(column)

    def _is_marked(self, place: NodePlace, column: str) -> bool:
        written = _folded(place.written(column))
        return any(mark in written for mark in self._marks) and is_marked_hidden(place.marks(column), self._conventions)

    def _hides_more(self, section: str, source: str, table: Json) -> bool:
        name = str(table.get("name"))
        nodes = self._nodes(section, source, name)
        # dbt passes over the YAML of a model that has gone.
        if not (nodes or self._is_new_source(source, name)):
            return False
        hidden = (str(column.get("name")) for column in _columns(table) if self._hides(column))
        return not all("{" in column or self._is_hidden_in(nodes, column) for column in hidden)

    def _is_new_source(self, source: str, name: str) -> bool:
        known = ((text(each.data, "source_name"), each.name) for each in self._manifest.passed_over)
        return bool(source) and "{" not in source + name and (source, name) not in known

    def _is_hidden_in(self, nodes: list[DbtNode], column: str) -> bool:
        return any(self._hides(_block(mapping(node.data, "columns"), column)) for node in nodes)

    def _hides(self, column: Json) -> bool:
        """YAML and the manifest give a column the same shape."""
        config = _block(column, "config")
        meta = {str(key): value for each in (column, config) for key, value in _block(each, "meta").items()}
        settings = (each for each in (*column.items(), *meta.items()) if not _is_jinja(each[1]))
        if any(suggests_hiding(str(key)) and not means_no(value) for key, value in settings):
            return True
        tags = tuple(str(tag) for each in (column, config) for tag in listed(each.get("tags")))
        return is_marked_hidden(DeclaredColumn("", meta=meta, tags=tags), self._conventions)


def _is_jinja(value: Any) -> bool:
    """Only dbt knows whether it says yes or no."""
    return isinstance(value, str) and "{{" in value


def _tables(written: Any) -> Iterator[tuple[str, str, Json]]:
    """Each with its section and its source."""
    for section in _SECTIONS:
        yield from ((section, "", table) for table in _items(written, section))
    for source in _items(written, "sources"):
        yield from (("sources", str(source.get("name")), table) for table in _items(source, "tables"))


def _columns(table: Json) -> Iterator[Json]:
    """Less those of a model that none of its versions takes as they are."""
    shared = _items(table, "columns")
    for version in _items(table, "versions") or [{}]:
        own = _items(version, "columns")
        choice = next((each for each in own if "name" not in each), {})
        included = choice.get("include")
        left_out = [*listed(choice.get("exclude")), *(each.get("name") for each in own)]
        yield from own
        for column in shared:
            if column.get("name") not in left_out and (
                not isinstance(included, list) or column.get("name") in included
            ):
                yield column


def _items(parent: Any, key: str) -> list[Json]:
    found = listed(parent.get(key)) if isinstance(parent, dict) else []
    return [each for each in found if isinstance(each, dict)]


def _block(parent: Json, key: str) -> Json:
    found = parent.get(key)
    return found if isinstance(found, dict) else {}


def _folded(words: str) -> str:
    return words.lower().replace("_", "").replace("-", "")
