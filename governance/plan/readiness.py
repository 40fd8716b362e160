"""Whether a declared tag can close a column without locking out the readers that the config gives it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from governance.access import Place, Taxonomy, member_key
from governance.config.taxonomies import TaxonomySettings
from governance.plan.access import AccessChange, Part, after

_BEFORE_ENFORCEMENT = (Part.TAXONOMY, Part.TAG, Part.READER)


class DeclaredTag(NamedTuple):
    place: Place
    title: str
    readers: tuple[tuple[str, ...], ...]
    """Its own, and then each ancestor's."""

    def locked_out(self, live: Taxonomy) -> list[str]:
        members = dict.fromkeys(member for level in self.readers for member in level)
        return [member for member in members if not live.lets_read(member, self.title)]

    def admits_pipeline(self, live: Taxonomy) -> bool:
        """For a run that cannot make the missing grants, and must tell a new reader from a tag that has none yet.

        A tag's first readers are granted in one write, so one of them stands for all. The pipeline is a service
        account, if the config lists any. A policy that cannot be read is no reason to leave a column readable.
        """
        if any(tag.grants is None for tag in live.upwards(self.title)):
            return True
        accounts = [tuple(filter(is_service_account, level)) for level in self.readers]
        levels = accounts if any(accounts) else self.readers
        return all(any(live.lets_read(member, self.title) for member in level) for level in levels if level)


def is_service_account(member: str) -> bool:
    return member.startswith("serviceAccount:")


def declared_tags(declared: TaxonomySettings, place: Place) -> Iterator[DeclaredTag]:
    for title in declared.tags:
        yield DeclaredTag(place, title, tuple(declared.tags[each].readers for each in declared.upwards(title)))


def locking_removals(
    changes: Sequence[AccessChange], tags: Iterable[DeclaredTag], live: Taxonomy
) -> list[AccessChange]:
    """Those of a reader whom the config has moved to a parent that the tag is not really under."""
    will_be = after(live, changes)
    needed = {
        (holder.title.lower(), member_key(member))
        for tag in tags
        for member in tag.locked_out(will_be)
        for holder in will_be.upwards(tag.title)
    }
    removals = (each for each in changes if each.part is Part.READER and each.removes)
    return [each for each in removals if ((each.tag or "").lower(), member_key(each.member or "")) in needed]


def without_enforcement(changes: Iterable[AccessChange], places: Collection[Place]) -> list[AccessChange]:
    """A mask enforces its taxonomy too."""
    return [each for each in changes if each.place not in places or each.part in _BEFORE_ENFORCEMENT]
