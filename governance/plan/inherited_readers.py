"""Readers whom a declared tag has from outside the config: an undeclared ancestor, the taxonomy or the project."""

from collections.abc import Iterator, Sequence

from governance.access import THE_PROJECT, Reader, Readers, Taxonomy, is_public, member_key
from governance.codes.access import READER_UNLISTED
from governance.config.taxonomies import TaxonomySettings
from governance.findings import Finding, first_few
from governance.model import Location

_DLP_AGENT = "@dlp-api.iam.gserviceaccount.com"
"""Google gives it a reader's role on each project that turns that service on."""


def inherited_readers(
    declared: TaxonomySettings, live: Taxonomy, others: Sequence[TaxonomySettings], at: Location
) -> Iterator[Finding]:
    """One warning for each grant. `others` are other environments' declarations of the same taxonomy."""
    # A grant on a declared tag is compared with that tag's own list.
    compared = {tag.label for tag in map(live.tag, declared.tags) if tag}
    parents = set(map(declared.parent, declared.tags))
    reach: dict[Reader, list[str]] = {}
    for title, settings in declared.tags.items():
        if title in parents and not settings.readers:
            continue  # It only groups other tags.
        for reader in Readers.of(live, title).found:
            if reader.through in compared or not _deserves_warning(reader):
                continue
            if not any(_lists(each, title, reader) for each in (declared, *others)):
                reach.setdefault(reader, []).append(f'"{live.place.title}/{title}"')
    for reader, titles in reach.items():
        what = f"masked values ({reader.rule}) of " if reader.rule else ""
        where = live.place.project if reader.through == THE_PROJECT else f"in {live.place.location}"
        yield READER_UNLISTED(
            f"{reader.member} can read {what}{first_few(titles, 3)}, by a grant on {reader.through} {where}, "
            "and is not in the config.",
            "List it, or revoke that grant by hand: --remove-readers changes only declared tags.",
            at=at,
        )


def _deserves_warning(reader: Reader) -> bool:
    """A public grant has an error of its own."""
    return reader.learns_values and not (is_public(reader.member) or reader.member.endswith(_DLP_AGENT))


def _lists(declared: TaxonomySettings, title: str, reader: Reader) -> bool:
    """For the tag or for an ancestor. One who is listed for a mask is not thereby listed for the values."""
    own = (each for each in declared.tags if each.lower() == title.lower())
    tags = [declared.tags[name] for each in own for name in declared.upwards(each)]
    listed = [member for tag in tags for member in tag.readers]
    listed += (member for tag in tags if tag.mask and reader.rule for member in tag.mask.readers)
    return member_key(reader.member) in map(member_key, listed)
