"""The readers that a change to `taxonomies` adds. A grant widens access, so a reviewer should see each."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from governance.codes.review import NEW_READER
from governance.config import Config
from governance.config.taxonomies import TagSettings
from governance.findings import Finding, InputError, first_few
from governance.model import Location


class _Tag(NamedTuple):
    """In lower case, since it is found in any."""

    project: str
    location: str
    title: str


class _Reader(NamedTuple):
    member: str
    rule: str | None
    """Of the mask that it reads through."""


class _Grant(NamedTuple):
    title: str
    """Of the tag that it opens, as it is written."""
    is_inherited: bool
    at: Location


def new_readers(base: Config, head: Config) -> Iterator[Finding]:
    before = _grants(base)
    added: dict[_Reader, list[tuple[_Tag, _Grant]]] = {}
    for tag, grants in _grants(head).items():
        for reader, grant in grants.items():
            # A new tag under an old one opens nothing that the old one's readers were kept from.
            is_new = reader not in before[tag] if tag in before else not grant.is_inherited
            if is_new:
                added.setdefault(reader, []).append((tag, grant))
    for (member, rule), opened in added.items():
        titles = list(dict.fromkeys(f'"{grant.title}"' for _, grant in opened))
        locations = ", ".join(dict.fromkeys(tag.location for tag, _ in opened))
        what = f"masked values ({rule}) of " if rule else ""
        _, first = opened[0]
        yield NEW_READER(f"{member} can newly read {what}{first_few(titles, 10)} in {locations}.", at=first.at)


def _grants(config: Config) -> dict[_Tag, dict[_Reader, _Grant]]:
    found: dict[_Tag, dict[_Reader, _Grant]] = {}
    for settings in _in_each_environment(config):
        for index, taxonomy in enumerate(settings.taxonomies):
            for name in taxonomy.tags:
                title = f"{taxonomy.name}/{name}"
                grants = {
                    reader: _Grant(title, holder != name, settings.where("taxonomies", index, "tags", holder))
                    for holder in reversed(taxonomy.upwards(name))
                    for reader in _readers(taxonomy.tags[holder])
                }
                for location in taxonomy.locations:
                    found.setdefault(_Tag(taxonomy.project, location, title.lower()), {}).update(grants)
    return found


def _readers(tag: TagSettings) -> Iterator[_Reader]:
    yield from (_Reader(member, None) for member in tag.readers)
    if tag.mask:
        yield from (_Reader(member, tag.mask.rule) for member in tag.mask.readers)


def _in_each_environment(config: Config) -> Iterator[Config]:
    """The one that runs pull requests often has no taxonomy, and production makes the grant all the same."""
    for name in (None, *config.declared_environments):
        # It may need variables that this job lacks. An edit to its own settings is then reported as not reviewed.
        with suppress(InputError):
            yield config.in_environment(name)
