"""The two ways to name a policy tag: by resource name, or as taxonomy/tag by display name."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple
from unicodedata import normalize

EXAMPLE_TAG = "Personal data/Hidden"
"""For config that is suggested to a team with no tag yet."""

_RESOURCE = re.compile(r"projects/([^/\s]+)/locations/([^/\s]+)/taxonomies/([^/\s]+)/policyTags/([^/\s]+)")


class TagId(NamedTuple):
    project: str
    location: str
    taxonomy: str
    tag: str

    @property
    def taxonomy_name(self) -> str:
        return f"projects/{self.project}/locations/{self.location}/taxonomies/{self.taxonomy}"


class TagInfo(NamedTuple):
    """A tag as the policy tag service knows it."""

    name: str
    title: str | None
    """Taxonomy/Tag, by display name. None if the service could not be asked."""
    enforced: bool


def parse_tag(name: str) -> TagId | None:
    """The parts of a resource name; None for a display name."""
    found = _RESOURCE.fullmatch(name)
    return TagId(found[1], found[2].lower(), found[3], found[4]) if found else None


def tag_identity(name: str) -> str:
    """Equal for two spellings of one tag: the service may answer with the project's number for its id."""
    parsed = parse_tag(name)
    if parsed:
        return "/".join(parsed[1:])
    # A tag's display name is unique in its taxonomy, so the parents between them add nothing.
    parts = normalize("NFC", name).lower().split("/")
    return f"{parts[0].strip()}/{parts[-1].strip()}"


def same_tag(one: str | None, other: str | None) -> bool:
    return one == other or (one is not None and other is not None and tag_identity(one) == tag_identity(other))


class Strictness:
    """lineage.tag_order. `title` gives a tag's display name, so that either kind of name can stand in the order."""

    def __init__(self, strictest_first: Sequence[str], title: Callable[[str], str | None] = str) -> None:
        self._order = strictest_first
        self.identity = cache(lambda name: tag_identity(title(name) or name))

    def is_same(self, one: str | None, other: str | None) -> bool:
        return one == other or bool(one and other and self.identity(one) == self.identity(other))

    def is_stricter(self, one: str | None, other: str | None) -> bool:
        """False unless the order lists both."""
        return self.rank(one) < self.rank(other) < len(self._order)

    def covers(self, held: str | None, wanted: str | None) -> bool:
        """Whether a value that should be under one tag is as safe under the other."""
        return self.is_same(held, wanted) or self.is_stricter(held, wanted)

    def rank(self, tag: str | None) -> int:
        return next((index for index, each in enumerate(self._order) if self.is_same(each, tag)), len(self._order))


def tag_name_problem(name: str) -> str | None:
    parts = name.split("/")
    by_display_name = len(parts) >= 2 and all(part.strip() for part in parts) and parts[0] != "projects"
    if parse_tag(name) or by_display_name:
        return None
    return (
        f'"{name}" is not a policy tag. Write projects/P/locations/L/taxonomies/T/policyTags/N, '
        "or Taxonomy/Tag by display name"
    )
