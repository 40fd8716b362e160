"""The stand-in's taxonomies and policy tags, as dictionaries with the fields of the service's messages."""

import re
from collections.abc import Callable
from itertools import count
from threading import RLock
from zlib import crc32

from governance.sandbox.protocol import Json, duplicate, invalid, not_found

_NAME = re.compile(r"projects/([^/]+)/locations/([^/]+)((?:/taxonomies/[^/]+(?:/policyTags/[^/]+)?)?)")
_ENFORCED = ["FINE_GRAINED_ACCESS_CONTROL"]
_MAX_DEPTH = 5


class Taxonomies:
    def __init__(self) -> None:
        self.page_size = 1000
        """The most that one page of a listing holds, whatever the caller asks for."""
        self.project_numbers = False
        """Whether the service answers with a project's number in place of its id. It always accepts both."""
        self.on_delete: Callable[[str], None] = lambda _: None
        self._items: dict[str, Json] = {}
        self._ids = count(1001)
        self._lock = RLock()

    def create_tag(
        self,
        title: str,
        project: str = "acme",
        location: str = "europe-west2",
        enforced: bool = True,
        name: str | None = None,
    ) -> str:
        """Make "Taxonomy/Tag" or "Taxonomy/Parent/Tag", and whatever it lacks above it. Returns its resource name.

        `name` dictates that resource name, and with it the project and location.
        """
        taxonomy_title, *ancestors, tag_title = title.split("/")
        taxonomy = {"display_name": taxonomy_title, "activated_policy_types": _ENFORCED if enforced else []}
        with self._lock:
            if name:
                taxonomy_name = name.rsplit("/", 2)[0]
                self._items.setdefault(_key(taxonomy_name), {**taxonomy, "name": taxonomy_name})
            else:
                taxonomy_name = self._ensure(f"projects/{project}/locations/{location.lower()}", taxonomy)
            parent_tag = ""
            for ancestor in ancestors:
                parent_tag = self._ensure(taxonomy_name, {"display_name": ancestor, "parent_policy_tag": parent_tag})
            tag = {"display_name": tag_title, "parent_policy_tag": parent_tag}
            if name:
                self._items[_key(name)] = {**tag, "name": name}
            return name or self._ensure(taxonomy_name, tag)

    def create(self, parent: str, item: Json) -> Json:
        """Make a taxonomy in a location, or a tag in a taxonomy."""
        with self._lock:
            if not item["display_name"].strip():
                raise invalid("A display name is required.")
            if self._find_child(parent, item["display_name"]):
                raise duplicate(f"{item['display_name']} in {parent}")
            depth, ancestor = 1, item
            while ancestor.get("parent_policy_tag"):
                ancestor = self.get(ancestor["parent_policy_tag"])
                depth += 1
            if depth > _MAX_DEPTH:
                raise invalid(f"A hierarchy of policy tags can be at most {_MAX_DEPTH} levels deep.")
            collection = "policyTags" if "/taxonomies/" in parent else "taxonomies"
            name = f"{parent}/{collection}/{next(self._ids)}"
            self._items[_key(name)] = {**item, "name": name}
            return self.get(name)

    def get(self, name: str) -> Json:
        with self._lock:
            if _key(name) not in self._items:
                raise not_found(name)
            return self._items[_key(name)]

    def children(self, parent: str) -> list[Json]:
        """The taxonomies of a location, or the tags of a taxonomy at every depth."""
        with self._lock:
            if "/taxonomies/" in parent:
                self.get(parent)
            wanted = _key(parent)
            return [item for key, item in self._items.items() if key.rsplit("/", 2)[0] == wanted]

    def delete(self, name: str) -> None:
        """Delete a taxonomy or a tag with all that is under it, and take those tags off every column."""
        with self._lock:
            self.get(name)
            deleted = [_key(name)]
            for key, item in self._items.items():
                if _key(item.get("parent_policy_tag") or key.rsplit("/", 2)[0]) in deleted:
                    deleted.append(key)
            for key in deleted:
                del self._items[key]
        for key in deleted:
            self.on_delete(key)

    def check_usable(self, tag: str, location: str) -> None:
        """Refuse, as BigQuery would, a tag that a table in this location cannot have."""
        if "/policyTags/" not in tag or _key(tag) not in self._items:
            raise invalid(f"Policy tag {tag} does not exist.")
        if tag.split("/")[3].lower() != location.lower():
            raise invalid(f"Policy tag {tag} is not in the location of the table, {location}.")

    def as_answered(self, item: Json) -> Json:
        names = [key for key in ("name", "parent_policy_tag") if self.project_numbers and item.get(key)]
        return item | {key: _key(item[key]) for key in names}

    def _find_child(self, parent: str, title: str) -> Json | None:
        return next((item for item in self.children(parent) if item["display_name"] == title), None)

    def _ensure(self, parent: str, item: Json) -> str:
        return str((self._find_child(parent, item["display_name"]) or self.create(parent, item))["name"])


def _key(name: str) -> str:
    """The name with its project as a number, so that both spellings find one resource."""
    found = _NAME.fullmatch(name)
    if not found:
        raise invalid(f'"{name}" is not a valid resource name.')
    return f"projects/{project_number(found[1])}/locations/{found[2].lower()}{found[3]}"


def project_number(project: str) -> str:
    return project if project.isdecimal() else str(10**11 + crc32(project.encode()))
