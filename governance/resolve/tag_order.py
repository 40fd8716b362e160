"""Where several tags meet in one column, which holds only one."""

from collections.abc import Sequence

from governance.model import ColumnRef
from governance.resolve.nodes import CarriedTag
from governance.resolve.reader import Offline, TableReader
from governance.tag_names import Strictness, parse_tag, same_tag


class TagOrder(Strictness):
    def __init__(self, strictest_first: Sequence[str], default_tag: str | None, reader: TableReader) -> None:
        super().__init__(strictest_first, self.title)
        self._default_tag = default_tag
        self._reader = reader

    def unless_default(self, tag: str | None) -> str | None:
        return None if self.is_same(tag, self._default_tag) else tag

    def can_compare(self, *tags: str) -> bool:
        """Without the service, a resource name cannot be told from a display name, here or in the order."""
        kinds = {parse_tag(self.title(each)) is None for each in (*tags, *self._order)}
        return len(kinds) == 1 or not isinstance(self._reader, Offline)

    def ranked(self, tags: Sequence[CarriedTag], live_tag: str | None) -> list[CarriedTag]:
        """One for each tag. Where the order is silent the column keeps its tag, so that a second run agrees.

        Then the default tag wins, and then the first origin by name. Neither needs the service, so `check` agrees too.
        """
        if len({each.tag for each in tags}) < 2:
            return list(tags[:1])

        def strictness(each: CarriedTag) -> tuple[bool, int, bool, bool, ColumnRef]:
            is_live = self.is_same(each.tag, live_tag)
            is_default = same_tag(each.tag, self._default_tag)
            return each.tag is None, self.rank(each.tag), not is_live, not is_default, each.chain[0]

        by_tag: dict[str, CarriedTag] = {}
        for each in sorted(tags, key=strictness):
            by_tag.setdefault(self.identity(each.tag or ""), each)
        return list(by_tag.values())

    def title(self, name: str) -> str:
        info = self._reader.find_tag(name)
        return info.title if info and info.title else name
