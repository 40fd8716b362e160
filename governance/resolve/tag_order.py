"""Where several tags meet in one column, which holds only one."""

from collections.abc import Sequence
from functools import cache

from governance.model import ColumnRef
from governance.resolve.nodes import CarriedTag
from governance.resolve.reader import TableReader
from governance.tag_names import parse_tag, same_tag, tag_identity


class TagOrder:
    def __init__(self, strictest_first: Sequence[str], default_tag: str | None, reader: TableReader) -> None:
        self._order = strictest_first
        self._default_tag = default_tag
        self._reader = reader
        self._identity = cache(self._look_up_identity)

    def is_same(self, one: str | None, other: str | None) -> bool:
        return one == other or bool(one and other and self._identity(one) == self._identity(other))

    def can_compare(self, *tags: str) -> bool:
        """Without the service, a resource name cannot be told from a display name, here or in the order."""
        return len({parse_tag(self.title(each)) is None for each in (*tags, *self._order)}) == 1

    def is_stricter(self, one: str | None, other: str | None) -> bool:
        """False unless the order lists both."""
        return self._rank(one) < self._rank(other) < len(self._order)

    def ranked(self, tags: Sequence[CarriedTag], live_tag: str | None) -> list[CarriedTag]:
        """One for each tag. Where the order is silent the column keeps its tag, so that a second run agrees.

        Then the default tag wins, and then the first origin by name. Neither needs the service, so `check` agrees too.
        """
        if len({each.tag for each in tags}) < 2:
            return list(tags[:1])

        def strictness(each: CarriedTag) -> tuple[bool, int, bool, bool, ColumnRef]:
            is_live = self.is_same(each.tag, live_tag)
            is_default = same_tag(each.tag, self._default_tag)
            return each.tag is None, self._rank(each.tag), not is_live, not is_default, each.chain[0]

        by_tag: dict[str, CarriedTag] = {}
        for each in sorted(tags, key=strictness):
            by_tag.setdefault(self._identity(each.tag or ""), each)
        return list(by_tag.values())

    def _rank(self, tag: str | None) -> int:
        return next((index for index, each in enumerate(self._order) if self.is_same(each, tag)), len(self._order))

    def _look_up_identity(self, name: str) -> str:
        """Equal for all names of one policy tag, its display name included."""
        return tag_identity(self.title(name))

    def title(self, name: str) -> str:
        info = self._reader.find_tag(name)
        return info.title if info and info.title else name
