"""Metadata as single facts, the unit in which it is compared, added, removed and remembered."""

from typing import NamedTuple

TAG = "tag"
TERM = "term"
OWNER = "owner"
DOMAIN = "domain"
LINK = "link"
PROPERTY = "property"
STRUCTURED = "structured property"
DESCRIPTION = "description"
DEPRECATION = "deprecation"
FIELD_TAG = "column tag"
FIELD_TERM = "column term"
FIELD_DESCRIPTION = "column description"
UPSTREAM = "upstream"
FIELD_UPSTREAM = "column upstream"
ON_FIELD = {TAG: FIELD_TAG, TERM: FIELD_TERM}
"""The kind that a tag or a term has on a column."""
FROM_OTHER_TABLES = (FIELD_TAG, FIELD_DESCRIPTION, UPSTREAM, FIELD_UPSTREAM)
"""The kinds that lineage can give."""


class Fact(NamedTuple):
    kind: str
    name: str = ""
    """A URN, a property's key or a link's address."""
    on: str = ""
    """A column's field path, a downstream field's URN or an owner's type."""

    def __str__(self) -> str:
        return " ".join(filter(None, (self.kind, self.name, self.on and f"({self.on})")))


Facts = dict[Fact, str]
"""Each fact with its value, which is empty for those that are merely present, as a tag is."""
