"""The stand-in's taxonomies and policy tags, as dictionaries with the fields of the service's messages."""

import re
from collections.abc import Callable
from itertools import count
from threading import RLock

from governance.sandbox.names import canonical, container
from governance.sandbox.protocol import Json, duplicate, invalid, not_found, without_empty

_ENFORCED = "FINE_GRAINED_ACCESS_CONTROL"
_DISPLAY_NAME = re.compile(r"(?! )[\w -]+(?<! )")
_MAX_BYTES = {"display_name": 200, "description": 2000}
_MAX_DEPTH = 5
_MAX_TAGS = 100
_MAX_TAXONOMIES = 40


class Taxonomies:
    def __init__(self) -> None:
        self.page_size = 1000
        """The most that one page holds, whatever the caller asks for. Version 1 of data policies obeys it too."""
        self.project_numbers = False
        """Whether the service answers with a project's number in place of its id. It always accepts both."""
        self.on_delete: list[Callable[[str], None]] = []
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

        `name` dictates that resource name, and with it the project and location. `enforced` applies only to a new
        taxonomy. No limit is checked.
        """
        taxonomy_title, *ancestors, tag_title = title.split("/")
        taxonomy = {"display_name": taxonomy_title, "activated_policy_types": [_ENFORCED] if enforced else []}
        with self._lock:
            if name:
                taxonomy_name = container(name)
                self._items.setdefault(canonical(taxonomy_name), {**taxonomy, "name": taxonomy_name})
            else:
                taxonomy_name = self._ensure(f"projects/{project}/locations/{location.lower()}", taxonomy)
            parent_tag = ""
            for ancestor in ancestors:
                parent_tag = self._ensure(taxonomy_name, {"display_name": ancestor, "parent_policy_tag": parent_tag})
            tag = {"display_name": tag_title, "parent_policy_tag": parent_tag}
            if name:
                self._items[canonical(name)] = {**tag, "name": name}
            return name or self._ensure(taxonomy_name, tag)

    def create(self, parent: str, item: Json) -> Json:
        """Make a taxonomy in a location, or a tag in a taxonomy."""
        with self._lock:
            item = {**item, "name": self._new_name(parent)}
            self._check(item)
            self._check_room(parent)
            return self._put(item)

    def update(self, name: str, changes: Json) -> Json:
        with self._lock:
            item = without_empty(self.get(name) | changes)
            self._check(item)
            return self._put(item)

    def get(self, name: str) -> Json:
        with self._lock:
            if canonical(name) not in self._items:
                raise not_found(name)
            return self._items[canonical(name)]

    def has_tag(self, name: str) -> bool:
        return "/policyTags/" in name and canonical(name) in self._items

    def children(self, parent: str) -> list[Json]:
        """The taxonomies of a location, or the tags of a taxonomy at every depth."""
        with self._lock:
            if "/taxonomies/" in parent:
                self.get(parent)
            wanted = canonical(parent)
            return [item for key, item in self._items.items() if container(key) == wanted]

    def ancestry(self, name: str) -> list[str]:
        """A tag, then each tag above it, by their canonical names."""
        with self._lock:
            parent = self.get(name).get("parent_policy_tag")
            above = self.ancestry(parent) if parent else []
            return [canonical(name), *above]

    def delete(self, name: str) -> None:
        """Delete a taxonomy or a tag with all that is under it, and take those tags off every column."""
        with self._lock:
            self.get(name)
            root = canonical(name)
            deleted = [key for key in self._items if root in (container(key), *self.ancestry(key))]
            for key in deleted:
                del self._items[key]
        for key in deleted:
            for listener in self.on_delete:
                listener(key)

    def check_usable(self, tag: str, location: str) -> None:
        """Refuse, as BigQuery would, a tag that a table in this location cannot have."""
        if not self.has_tag(tag):
            raise invalid(f"Policy tag {tag} does not exist.")
        if tag.split("/")[3].lower() != location.lower():
            raise invalid(f"Policy tag {tag} is not in the location of the table, {location}.")

    def as_answered(self, item: Json) -> Json:
        names = [key for key in ("name", "parent_policy_tag") if self.project_numbers and item.get(key)]
        return item | {key: canonical(item[key]) for key in names}

    def _ensure(self, parent: str, item: Json) -> str:
        for child in self.children(parent):
            if child["display_name"] == item["display_name"]:
                return str(child["name"])
        return str(self._put({**item, "name": self._new_name(parent)})["name"])

    def _new_name(self, parent: str) -> str:
        collection = "policyTags" if "/taxonomies/" in parent else "taxonomies"
        return f"{parent}/{collection}/{next(self._ids)}"

    def _put(self, item: Json) -> Json:
        self._items[canonical(item["name"])] = item
        return item

    def _check(self, item: Json) -> None:
        name, title = canonical(item["name"]), item.get("display_name", "")
        if not _DISPLAY_NAME.fullmatch(title):
            raise invalid("A display name is required, of letters, digits, underscores, dashes and inner spaces.")
        for field, limit in _MAX_BYTES.items():
            if len(item.get(field, "").encode()) > limit:
                raise invalid(f"The {field} can be at most {limit} bytes long.")
        for key, other in self._items.items():
            if key != name and other["display_name"] == title and _namespace(key) == _namespace(name):
                raise duplicate(f"{title} in {container(other['name'])}")
        if item.get("parent_policy_tag"):
            self._check_parent(name, item["parent_policy_tag"])

    def _check_parent(self, tag: str, parent: str) -> None:
        above = self.ancestry(parent)
        if container(above[0]) != container(tag) or tag in above:
            raise invalid("A policy tag's parent must be in the same taxonomy, and not under the tag itself.")
        # A tag that moves takes its descendants along.
        paths = [self.ancestry(each["name"]) for each in self.children(container(tag))]
        levels_below = max((path.index(tag) for path in paths if tag in path), default=0)
        if len(above) + 1 + levels_below > _MAX_DEPTH:
            raise invalid(f"A hierarchy of policy tags can be at most {_MAX_DEPTH} levels deep.")

    def _check_room(self, parent: str) -> None:
        if "/taxonomies/" in parent:
            if len(self.children(parent)) >= _MAX_TAGS:
                raise invalid(f"A taxonomy can have at most {_MAX_TAGS} policy tags.")
            return
        project = container(canonical(parent))
        if sum(container(container(key)) == project for key in self._items) >= _MAX_TAXONOMIES:
            raise invalid(f"A project can have at most {_MAX_TAXONOMIES} taxonomies.")


def is_activated(taxonomy: Json) -> bool:
    return _ENFORCED in (taxonomy.get("activated_policy_types") or [])


def _namespace(key: str) -> str:
    """Where a display name must be unique: a tag's taxonomy, or a taxonomy's location in every project."""
    return container(key) if "/policyTags/" in key else key.split("/")[3]
